use serde_json::json;

use super::*;

/// Each kept field of a `spec`, as `pointer=value`, with a `!` if it is left to its manager. An item that
/// cannot be matched is `pointer?`.
fn kept(manifest: Value, live: Value, managers: &[(&str, Value)], pattern: &str, rule: KeepRule) -> Vec<String> {
    let entry = |(manager, fields): &(&str, Value)| json!({"manager": manager, "operation": "Apply", "fieldsV1": {"f:spec": fields}});
    let live = json!({"metadata": {"managedFields": managers.iter().map(entry).collect::<Value>()}, "spec": live});
    let pattern = Pointer::parse(&format!("/spec{pattern}")).unwrap();
    let show = |Kept { at, value, is_theirs, .. }: Kept| {
        format!("{}={}{}", &at.to_string()[5..], value.unwrap_or_default(), if is_theirs { "!" } else { "" })
    };
    let found = fields(&json!({"spec": manifest}), &live, pattern.segments(), &rule);
    found
        .kept
        .into_iter()
        .map(show)
        .chain(found.unmatched.iter().map(|at| format!("{}?", &at.to_string()[5..])))
        .collect()
}

#[test]
fn a_placeholder_is_kept_only_if_someone_else_has_filled_it() {
    let (it, other) = (json!({"f:ca": {}}), json!({"f:other": {}}));
    let cases = [
        (vec![("weft", other.clone()), ("injector", it.clone())], vec![r#"/ca="pem"!"#]),
        (vec![("weft", other.clone()), ("kubectl", it.clone())], vec![r#"/ca="pem"!"#]),
        (vec![("helm", other.clone()), ("injector", it.clone())], vec![r#"/ca="pem"!"#]),
        (vec![], vec![r#"/ca="pem""#]),
        (vec![("weft", it.clone())], vec![]),
        (vec![("weft", it.clone()), ("injector", it.clone())], vec![]),
        (vec![("helm", it.clone())], vec![]),
        (vec![("weft", other.clone())], vec![]),
    ];
    for (managers, expected) in cases {
        for placeholder in PLACEHOLDERS {
            let found = kept(json!({"ca": placeholder}), json!({"ca": "pem"}), &managers, "", KeepRule::Placeholder);
            assert_eq!(found, expected, "{managers:?}");
        }
        assert_eq!(kept(json!({"ca": "own"}), json!({"ca": "pem"}), &managers, "", KeepRule::Placeholder), [""; 0]);
    }
}

#[test]
fn an_item_is_found_by_its_key_wherever_it_stands() {
    let manifest = json!({"hooks": [{"id": "new", "ca": ""}, {"id": "b", "ca": ""}], "args": [""]});
    let live = json!({"hooks": [{"id": "b", "ca": "of b"}, {"id": "a", "ca": "of a"}], "args": ["x"]});
    let theirs = json!({"f:hooks": {r#"k:{"id":"a"}"#: {"f:ca": {}}, r#"k:{"id":"b"}"#: {"f:ca": {}}}, "f:args": {}});
    let managers = [("injector", theirs)];
    for (pattern, rule) in
        [("", KeepRule::Placeholder), ("/hooks/*/ca", KeepRule::Always), ("/hooks/1/ca", KeepRule::Always)]
    {
        assert_eq!(kept(manifest.clone(), live.clone(), &managers, pattern, rule), [r#"/hooks/1/ca="of b"!"#]);
    }
    assert_eq!(
        kept(manifest, live, &managers, "", KeepRule::ManagedBy("injector".into())),
        [r#"/hooks/1/ca="of b"!"#, r#"/args=["x"]!"#]
    );
}

#[test]
fn an_item_with_no_key_never_gets_anothers_value() {
    let live = json!({"users": [{"user": "a", "pw": "of a", "default": 1}, {"user": "b", "pw": "of b"}]});
    let cases: [(&[&str], &[&str]); 4] = [
        (&["a", "b"], &[r#"/users/0/pw="of a""#, r#"/users/1/pw="of b""#]),
        (&["new", "b", "a"], &[r#"/users/1/pw="of b""#, r#"/users/2/pw="of a""#]),
        (&["b", "new"], &[r#"/users/0/pw="of b""#, "/users/1?"]),
        (&["b"], &[r#"/users/0/pw="of b""#]),
    ];
    for (users, expected) in cases {
        for (value, pattern, rule) in [("", "", KeepRule::Placeholder), ("initial", "/users/*/pw", KeepRule::Always)] {
            let manifest =
                json!({"users": users.iter().map(|user| json!({"user": user, "pw": value})).collect::<Value>()});
            assert_eq!(kept(manifest, live.clone(), &[("operator", json!({"f:users": {}}))], pattern, rule), expected);
        }
    }
}

#[test]
fn a_part_of_an_atom_is_always_sent() {
    let (manifest, live) = (json!({"selector": {"app": "new"}}), json!({"selector": {"app": "old", "hash": "1"}}));
    for manager in ["rollouts", "weft"] {
        let managers = [(manager, json!({"f:selector": {}}))];
        assert_eq!(
            kept(manifest.clone(), live.clone(), &managers, "/selector/hash", KeepRule::Always),
            [r#"/selector/hash="1""#]
        );
    }
}

#[test]
fn a_kept_map_stays_whole_and_a_wildcard_lets_new_keys_in() {
    let manifest = json!({"map": {"mine": 0, "theirs": 0, "shared": 0, "new": 0}});
    let live = json!({"map": {"mine": 1, "theirs": 2, "shared": 3, "dropped": 4, "added": 5, "default": 6}});
    let managers = [
        ("weft", json!({"f:map": {"f:mine": {}, "f:shared": {}, "f:dropped": {}}})),
        ("operator", json!({"f:map": {"f:theirs": {}, "f:added": {}}})),
        ("kubectl", json!({"f:map": {"f:shared": {}}})),
    ];
    let existing = ["/map/mine=1", "/map/theirs=2!", "/map/shared=3", "/map/dropped=4"];
    assert_eq!(kept(manifest.clone(), live.clone(), &managers, "/map/*", KeepRule::Always), existing);
    assert_eq!(
        kept(manifest, live, &managers, "/map", KeepRule::Always),
        [existing.as_slice(), &["/map/new=null"]].concat()
    );
}
