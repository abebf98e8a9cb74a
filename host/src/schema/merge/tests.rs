//! What kubectl and kustomize cannot be asked about. tests/e2e/merging.rs compares the rest with them.

use serde_json::json;

use super::*;

fn merged(type_name: &str, old: Value, patch: Value) -> Result<Value, String> {
    merge(Some(&old), &patch, Shape::of_type(type_name), &Pointer::default()).map(|merged| merged.value.unwrap())
}

#[test]
fn a_port_that_is_there_for_two_protocols_is_told_apart() {
    let old = json!({"ports": [{"port": 53, "name": "tcp"}, {"port": 53, "protocol": "UDP", "name": "udp"}]});
    let patched = |port: Value| merged("core.v1.ServiceSpec", old.clone(), json!({"ports": [port]})).unwrap();
    assert_eq!(
        patched(json!({"port": 53, "protocol": "UDP", "name": "dns"}))["ports"],
        json!([{"port": 53, "name": "tcp"}, {"port": 53, "protocol": "UDP", "name": "dns"}])
    );
    assert_eq!(patched(json!({"port": 53, "protocol": "TCP", "$patch": "delete"}))["ports"], json!([old["ports"][1]]));
    let both = json!({"ports": [{"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP"}]});
    assert_eq!(merged("core.v1.ServiceSpec", json!({}), both.clone()), Ok(both));
}

#[test]
fn a_crd_merges_the_lists_that_it_gives_keys_and_reports_the_others() {
    let keyed = json!({
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["port", "protocol"],
        "items": {"properties": {"protocol": {"default": "TCP"}}},
    });
    let schema = json!({"properties": {"keyed": keyed, "set": {"x-kubernetes-list-type": "set"}}});
    let old = json!({"keyed": [{"port": 1, "a": 1}], "set": ["a"], "plain": [{"name": "a"}], "words": ["a"]});
    let patch = json!({
        "keyed": [{"port": 1, "protocol": "TCP", "b": 2}, {"port": 1, "protocol": "UDP"}],
        "set": ["b", "a"],
        "plain": [{"name": "b"}],
        "words": ["b"],
    });
    let value = json!({
        "keyed": [{"port": 1, "a": 1, "protocol": "TCP", "b": 2}, {"port": 1, "protocol": "UDP"}],
        "set": ["b", "a"],
        "plain": [{"name": "b"}],
        "words": ["b"],
    });
    assert_eq!(
        merge(Some(&old), &patch, Some(Shape::of_schema(&schema)), &Pointer::default()),
        Ok(Merged { value: Some(value), replaced_lists: vec![Pointer::parse("/plain").unwrap()] })
    );
}

#[test]
fn a_patch_that_only_removes_adds_nothing() {
    let patch = json!({"securityContext": {"runAsUser": null}, "volumes": [{"name": "a", "$patch": "delete"}]});
    assert_eq!(merged("core.v1.PodSpec", json!({}), patch), Ok(json!({})));
}

#[test]
fn a_patch_that_cannot_mean_what_it_says_is_refused() {
    let old = json!({"containers": [{"name": "a"}], "tolerations": [{"key": "a"}], "nodeSelector": {}});
    for (patch, problem) in [
        (json!({"containers": [{"image": "b"}]}), "at /containers, each item of the patch needs `name`"),
        (json!({"containers": {"name": "a"}}), "the object has a list and the patch has a map"),
        (json!({"nodeSelector": [{"a": "b"}]}), "the object has a map and the patch has a list"),
        (json!({"containers": [{"name": "a", "$pacth": "delete"}]}), "at /containers/0, `$pacth` is no directive"),
        (json!({"containers": [{"name": "a", "$patch": "remove"}]}), "`$patch` must be"),
        (json!({"tolerations": [{"key": "a", "$patch": "delete"}]}), "cannot pick an item"),
        (json!({"tolerations": [{"$patch": "merge"}, {"key": "b"}]}), "no key to merge its items by"),
        (json!({"$retainKeys": "containers"}), "`$retainKeys` must be a list"),
    ] {
        let error = merged("core.v1.PodSpec", old.clone(), patch).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
    assert_eq!(merged("none", json!({}), json!({"$ref": "a", "$id": "b"})), Ok(json!({"$ref": "a", "$id": "b"})));
}
