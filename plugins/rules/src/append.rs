//! Which of the items to append are not in the list yet.

use weft_sdk::Value;

/// Lists whose order is their meaning, so that a word may well be there twice.
const COMMAND_LINES: [&str; 2] = ["args", "command"];

/// The items to add to `existing`, which is the field `list`. An item that is there already is left as it is.
pub fn missing(list: &str, existing: &[Value], items: Vec<Value>, by: Option<&[String]>) -> Result<Vec<Value>, String> {
    if by.is_none() && COMMAND_LINES.contains(&list) {
        let is_there = items.is_empty() || existing.windows(items.len()).any(|run| run == items);
        return Ok(if is_there { Vec::new() } else { items });
    }
    let mut new: Vec<Value> = Vec::new();
    for item in items {
        let keys: Vec<&str> = match by {
            Some(by) => by.iter().map(String::as_str).collect(),
            None => usual_keys(list).into(),
        };
        let has_key = keys.iter().any(|key| !item[key].is_null());
        if !has_key && by.is_some_and(|by| !by.is_empty()) {
            return Err(format!("an item has none of the fields in `by`: `{}`", keys.join("`, `")));
        }
        let is_same = |other: &Value| match has_key {
            true => keys.iter().all(|key| has_same_field(other, &item, key)),
            false => *other == item,
        };
        if !existing.iter().chain(&new).any(is_same) {
            new.push(item);
        }
    }
    Ok(new)
}

/// The fields that Kubernetes lets no two items of a list share.
fn usual_keys(list: &str) -> &'static [&'static str] {
    match list {
        "volumeMounts" => &["mountPath"],
        "volumeDevices" => &["devicePath"],
        "ports" => &["containerPort", "port", "endPort", "protocol"],
        "hostAliases" => &["ip"],
        "topologySpreadConstraints" => &["topologyKey", "whenUnsatisfiable"],
        "subjects" => &["kind", "namespace", "name"],
        "ownerReferences" => &["uid"],
        // The name in a reference is another object's, so several items may have it.
        _ if list.ends_with("Refs") => &[],
        _ => &["name"],
    }
}

fn has_same_field(one: &Value, other: &Value, key: &str) -> bool {
    match (&one[key], &other[key]) {
        (Value::Null, given) | (given, Value::Null) if key == "protocol" && given == "TCP" => true,
        (one, other) => one == other,
    }
}

#[cfg(test)]
mod tests {
    use weft_sdk::json;

    use super::*;

    fn added(list: &str, existing: Value, items: Value, by: Option<&[String]>) -> Result<Value, String> {
        let [existing, items] = [existing, items].map(|list| list.as_array().unwrap().clone());
        let new = missing(list, &existing, items.clone(), by)?;
        let again = missing(list, &[existing, new.clone()].concat(), items, by);
        assert_eq!(again, Ok(Vec::new()), "a second run adds more to {list}");
        Ok(new.into())
    }

    #[test]
    fn an_item_is_there_if_one_has_its_key() {
        for (list, old, new, is_added) in [
            ("env", json!({"name": "A", "value": "1"}), json!({"name": "A", "value": "2"}), false),
            ("env", json!({"name": "A"}), json!({"name": "B"}), true),
            ("volumeMounts", json!({"name": "a", "mountPath": "/x"}), json!({"name": "b", "mountPath": "/x"}), false),
            ("volumeMounts", json!({"name": "a", "mountPath": "/x"}), json!({"name": "a", "mountPath": "/y"}), true),
            ("ports", json!({"port": 53, "protocol": "TCP"}), json!({"port": 53, "name": "dns"}), false),
            ("ports", json!({"port": 53, "protocol": "UDP"}), json!({"port": 53}), true),
            ("subjects", json!({"kind": "User", "name": "a"}), json!({"kind": "Group", "name": "a"}), true),
            ("parentRefs", json!({"name": "a", "port": 80}), json!({"name": "a", "port": 443}), true),
            ("tolerations", json!({"key": "a", "effect": "NoSchedule"}), json!({"key": "a"}), true),
            ("tolerations", json!({"key": "a"}), json!({"key": "a"}), false),
            ("drop", json!("ALL"), json!("ALL"), false),
            ("drop", json!("KILL"), json!("ALL"), true),
        ] {
            let expected = if is_added { json!([new]) } else { json!([]) };
            assert_eq!(added(list, json!([old]), json!([new, new]), None), Ok(expected), "{list}: {new}");
        }
    }

    #[test]
    fn by_names_the_key() {
        let (old, new) = (json!([{"name": "a", "key": "k"}]), json!([{"name": "b", "key": "k"}, {"name": "a"}]));
        assert_eq!(added("x", old.clone(), json!([new[0]]), Some(&["key".into()])), Ok(json!([])));
        assert_eq!(added("x", old.clone(), new.clone(), Some(&[])), Ok(new.clone()));
        assert!(added("x", old, new, Some(&["key".into()])).unwrap_err().contains("none of the fields in `by`"));
    }

    #[test]
    fn arguments_are_added_as_one_run() {
        let flag = json!(["--b", "true"]);
        assert_eq!(added("args", json!(["--a", "true"]), flag.clone(), None), Ok(flag.clone()));
        assert_eq!(added("args", json!(["--b", "true", "--c"]), flag, None), Ok(json!([])));
    }
}
