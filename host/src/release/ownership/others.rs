//! Lists the fields that managers other than Weft hold on a live object.

use serde::Serialize;
use serde_json::Value;

use crate::manifest::fields::Fields;
use crate::manifest::managers::{FIELD_MANAGER, entries, has_key, is_leaf};
use crate::manifest::pointer::escape;

/// Scripts rely on these keys.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct OtherManager {
    pub manager: String,
    /// JSON pointers into the live object.
    pub fields: Vec<String>,
}

/// The status is left out, since it is never Weft's.
pub fn of(live: &Value) -> Vec<OtherManager> {
    let mut others: Vec<OtherManager> = Vec::new();
    for entry in entries(live).filter(|entry| entry["manager"] != FIELD_MANAGER) {
        let (manager, mut fields) = (entry["manager"].text(), Vec::new());
        collect(&entry["fieldsV1"], live, "", &mut fields);
        match others.iter_mut().find(|other| other.manager == manager) {
            Some(same) => same.fields.extend(fields),
            None if fields.is_empty() => {}
            None => others.push(OtherManager { manager: manager.into(), fields }),
        }
    }
    others
}

fn collect(set: &Value, live: &Value, at: &str, found: &mut Vec<String>) {
    for (mark, children) in set.entries().filter(|(mark, _)| !(at.is_empty() && *mark == "f:status")) {
        let (segment, value) = match mark.split_once(':') {
            Some(("f", key)) => (escape(key), &live[key]),
            Some((_, key)) => {
                let key: Value = serde_json::from_str(key).unwrap_or_default();
                let Some(index) = live.items().iter().position(|item| has_key(item, &key)) else { continue };
                (index.to_string(), &live[index])
            }
            None => continue,
        };
        let at = format!("{at}/{segment}");
        if is_leaf(children) { found.push(at) } else { collect(children, value, &at, found) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_managers_fields_are_pointers_into_the_live_object() {
        let entry = |manager: &str, fields: Value| json!({"manager": manager, "fieldsV1": fields});
        let managed = [
            entry("weft", json!({"f:spec": {"f:mine": {}}})),
            entry("injector", json!({"f:spec": {"f:list": {".": {}, r#"k:{"name":"b"}"#: {".": {}, "f:a/b": {}}}}})),
            entry("injector", json!({"f:metadata": {"f:finalizers": {r#"v:"x""#: {}}}})),
            entry("operator", json!({"f:status": {"f:phase": {}}})),
        ];
        let live = json!({"metadata": {"managedFields": managed, "finalizers": ["x"]}, "spec": {"list": [{"name": "a"}, {"name": "b"}]}});
        let fields = vec!["/spec/list/1/a~1b".into(), "/metadata/finalizers/0".into()];
        assert_eq!(of(&live), [OtherManager { manager: "injector".into(), fields }]);
    }
}
