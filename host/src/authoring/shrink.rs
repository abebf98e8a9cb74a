//! Cuts an object down to what it takes to make a step fail.

use serde_json::Value;

use super::soundness::{checker, errors};
use crate::manifest::fields::Fields;
use crate::manifest::pointer::escape;
use crate::manifest::{Object, Pointer};

const MAX_TRIES: usize = 200;
const IDENTITY: [&str; 5] = ["/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"];

/// Removes each field and item without which the object `still_fails`, and is as valid as it was.
pub async fn shrink(mut object: Object, still_fails: impl AsyncFn(&Object) -> bool) -> Object {
    let checker = checker(&[]);
    let earlier: Vec<String> = errors(&checker, &object).into_iter().map(|problem| problem.at).collect();
    // The last item of a list goes first, so that no removal moves a place that is still to be tried.
    let (mut places, mut tries) = (children("", &object.value), 0);
    while let Some(at) = places.pop().filter(|_| tries < MAX_TRIES) {
        let mut smaller = object.clone();
        Pointer::parse(&at).map(|at| at.remove(&mut smaller.value)).ok();
        if !IDENTITY.contains(&at.as_str())
            && errors(&checker, &smaller).iter().all(|problem| earlier.contains(&problem.at))
        {
            tries += 1;
            if still_fails(&smaller).await {
                object = smaller;
                continue;
            }
        }
        places.extend(object.value.pointer(&at).map(|value| children(&at, value)).unwrap_or_default());
    }
    object
}

fn children(parent: &str, value: &Value) -> Vec<String> {
    let keys = value.entries().map(|(key, _)| escape(key));
    keys.chain((0..value.items().len()).map(|index| index.to_string()))
        .map(|segment| format!("{parent}/{segment}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn only_the_cause_and_what_the_server_demands_are_left() {
        let env = json!([{"name": "A", "value": "a"}, {"name": "B", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]);
        let containers = json!([{"name": "a", "image": "a"}, {"name": "b", "image": "b", "args": ["x"], "env": env}]);
        let pod = |metadata: Value, containers: Value| json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers}});
        let object = Object::new(pod(json!({"name": "p", "labels": {"a": "b"}}), containers)).unwrap();
        let small = shrink(object, async |object| object.value.to_string().contains("valueFrom")).await;
        assert_eq!(small.value, pod(json!({"name": "p"}), json!([{"name": "b", "image": "b", "env": [env[1]]}])));
    }
}
