use serde_json::json;

use super::*;

/// Each manager comes with its field set under `spec`.
fn live(spec: Value, managers: &[(&str, Value)]) -> Value {
    let entry = |(manager, fields): &(&str, Value)| json!({"manager": manager, "operation": "Apply", "apiVersion": "v1", "fieldsV1": {"f:spec": fields}});
    json!({"apiVersion": "v1", "metadata": {"managedFields": managers.iter().map(entry).collect::<Value>()}, "spec": spec})
}

fn merged(live: &Value, spec: Value, without: &[Extra]) -> Merged {
    let mut merged = merge(live, &json!({"apiVersion": "v1", "metadata": live["metadata"], "spec": spec}), without);
    merged.object = merged.object["spec"].take();
    merged
}

fn listed(merged: &Merged) -> Vec<String> {
    merged.extras.iter().map(|extra| format!("{} {}", extra.place, extra.managers.join(","))).collect()
}

fn items(names: &[&str]) -> Value {
    names.iter().map(|name| (format!(r#"k:{{"name":"{name}"}}"#), json!({".": {}, "f:name": {}}))).collect()
}

#[test]
fn what_is_not_wefts_stays_unless_it_is_left_out() {
    let live = live(
        json!({"mine": 1, "default": 2, "theirs": 3, "list": [{"name": "a", "default": 1}, {"name": "x"}, {"name": "b"}]}),
        &[
            ("weft", json!({"f:mine": {}, "f:list": items(&["a", "b"])})),
            ("operator", json!({"f:theirs": {}, "f:list": items(&["x"])})),
        ],
    );
    let spec = json!({"list": [{"name": "b"}, {"name": "a"}]});
    let all = merged(&live, spec.clone(), &[]);
    assert_eq!(
        all.object,
        json!({"default": 2, "theirs": 3, "list": [{"name": "b"}, {"name": "a", "default": 1}, {"name": "x"}]})
    );
    assert_eq!(
        listed(&all),
        ["spec.default ", "spec.theirs operator", "spec.list[name=a].default ", "spec.list[name=x] operator"]
    );
    assert_eq!(merged(&live, spec.clone(), &all.extras).object, spec);
    let since_changed = Extra { value: 4.into(), ..all.extras[1].clone() };
    assert_eq!(merged(&live, spec, &[since_changed]).object, all.object);
}

#[test]
fn a_dropped_item_stays_only_for_a_manager_that_is_no_deployment_tool_and_has_all_of_it() {
    let only_a_field = json!({r#"k:{"name":"a"}"#: {"f:image": {}}});
    // The other manager and what it has of the list; whether the item stays; whether an apply would differ.
    let cases = [
        ("kubectl", items(&["a"]), false, true),
        ("kubectl-client-side-apply", items(&["a"]), false, true),
        ("operator", items(&["a"]), true, false),
        ("kubectl-set", only_a_field, false, false),
    ];
    for (manager, fields, stays, drops_shared) in cases {
        let managers = [("weft", json!({"f:list": items(&["a"])})), (manager, json!({"f:list": fields}))];
        let found = merged(&live(json!({"list": [{"name": "a", "image": "i"}]}), &managers), json!({"list": []}), &[]);
        assert_eq!((found.object["list"].items().len() == 1, found.drops_shared), (stays, drops_shared), "{manager}");
    }
}

#[test]
fn a_dropped_map_takes_its_defaults_along_unless_someone_has_a_field_in_it() {
    let live = live(
        json!({"probe": {"port": 80, "period": 5, "timeout": 1}}),
        &[("weft", json!({"f:probe": {"f:port": {}}})), ("kubectl-edit", json!({"f:probe": {"f:period": {}}}))],
    );
    let all = merged(&live, json!({}), &[]);
    assert_eq!(all.object, json!({"probe": {"period": 5, "timeout": 1}}));
    assert_eq!(merged(&live, json!({}), &all.extras[..1]).object, json!({}));
}

#[test]
fn a_value_may_be_that_of_a_manager_whose_version_has_other_names() {
    for (field, expected) in [("f:oldName", "spec.newName operator"), ("f:same", "spec.newName ")] {
        let mut live = live(json!({"newName": 1, "same": 2}), &[("operator", json!({field: {}}))]);
        live["metadata"]["managedFields"][0]["apiVersion"] = "v1beta1".into();
        assert_eq!(listed(&merged(&live, json!({"same": 2}), &[])), [expected]);
    }
}
