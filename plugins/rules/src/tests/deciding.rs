use weft_sdk::json;

use super::{Stored, pod};

#[test]
fn an_edit_creates_its_field_and_a_star_matches_only_what_exists() {
    let pod = pod();
    pod.gives(json!({"at": "pod-metadata/annotations/a~1b", "set": "x"}), r#"set /metadata/annotations/a~1b "x""#);
    pod.gives(json!({"at": "/spec/a/b", "default": {"c": 1}}), r#"set /spec/a/b {"c":1}"#);
    pod.gives(json!({"at": "/spec/a", "merge": {"c": null}}), r#"merge /spec/a {"c":null}"#);
    pod.gives(json!({"at": "/spec/a", "append": [1, 2]}), "set /spec/a/- 1; set /spec/a/- 2");
    pod.gives(json!({"at": "/spec/nodeSelector/443", "set": 1}), "set /spec/nodeSelector/443 1");
    for at in ["pod-spec/volumes/*", "pod-spec/volumes/*/a", "pod-spec/volumes/1/a", "pod-spec/containers/1/a"] {
        pod.gives(json!({"at": at, "set": 1}), "");
    }
    for (action, value) in [("remove", json!(true)), ("deny", json!("x")), ("warn", json!("x")), ("add", json!({}))] {
        pod.gives(json!({"at": "/spec/a", "when": "object.kind == 'Pod'", action: value}), "");
    }
}

#[test]
fn a_question_about_a_missing_field_is_answered_and_a_calculation_is_not_made() {
    let pod = pod();
    for when in [
        "self == null",
        "self == null || self > 1",
        "self != 'Always'",
        "!(self in ['a'])",
        "!has(self.team)",
        "!('team' in self)",
        "self.?team.orValue('') == ''",
        "size(self) == 0",
        "self == []",
        "!self.exists(item, true)",
        "self.filter(item, true) == []",
        "lacksTeam",
    ] {
        let rule = json!({"at": "/spec/a", "let": {"lacksTeam": "${!has(self.team)}"}, "when": when, "deny": "x"});
        pod.gives(rule, "deny /spec/a x");
    }
    for when in ["self > 1", "!self.startsWith('a')", "self.path != 'a'", "self != null && self.size() < 9"] {
        pod.gives(json!({"at": "/spec/a", "when": when, "set": 1}), "");
    }
    pod.gives(json!({"at": "/spec/a", "set": "a-${self}"}), "");
    pod.gives(json!({"at": "/spec/a", "set": "${self.map(item, item)}"}), "");
    pod.gives(json!({"at": "/spec/a", "set": "${self == null ? 1 : self + 1}"}), "set /spec/a 1");
    pod.gives(json!({"at": "/spec/a", "append": "${size(self + [0])}"}), "set /spec/a/- 1");
    pod.gives(json!({"at": "/spec/a", "when": "self != 1", "deny": "is ${self}"}), "deny /spec/a is null");
    pod.fails(json!({"at": "/spec/a", "when": "self != 1", "set": "a-${self}"}), "(this field is missing)");
    pod.fails(json!({"at": "/spec/a", "when": "self == null && object.nope", "set": 1}), "no such key: nope");
}

#[test]
fn what_does_not_fit_the_object_is_an_error() {
    let pod = pod();
    pod.fails(json!({"at": "pod-spec/containers/image", "deny": "x"}), "`/spec/containers` is a list");
    pod.fails(json!({"at": "pod-spec/containers/env/*", "deny": "x"}), "`/spec/containers` is a list");
    pod.fails(json!({"at": "/spec/priority/a", "set": 1}), "`/spec/priority` is a number, so it has no `a`");
    pod.fails(json!({"at": "/spec/a/1", "set": 1}), "a number needs a list or a map that exists");
    pod.fails(json!({"at": "/spec/containers", "default": {"a": 1}}), "a map for `/spec/containers`, which is a list");
    pod.fails(json!({"default": {"spec": 1}}), "a number for `/spec`, which is a map");
    pod.fails(json!({"at": "/spec/priority", "append": 1}), "`append` needs a list, and this is a number");
    pod.fails(json!({"at": "/spec/a", "append": ["${null}"]}), "an item to append is null");
    pod.fails(json!({"at": "/spec/a", "set": "${null}"}), "the value is null");
    pod.fails(json!({"at": "/spec/a", "set": "a ${[1]}"}), "`set` fails in `[1]`: it gives a list");
    pod.fails(json!({"at": "/spec/a", "set": "a ${object.?b}"}), "no value to put in the text");
    pod.fails(json!({"at": "/spec/a", "set": {"k": 1, "${'k'}": 2}}), "two keys of one map come out as `k`");
    pod.fails(json!({"when": "object.kind", "deny": "x"}), "not a bool");
    pod.fails(json!({"at": "/spec/priority", "deny": "${container}"}), "this place is not in one");
    pod.fails(json!({"at": "pod-containers/*", "deny": "${image.tag}"}), "error /spec/initContainers/0: ");
}

#[test]
fn default_fills_only_what_is_missing() {
    let default = json!({"metadata": {"annotations": {"a": "b"}, "name": "other"}, "spec": {"containers": [], "x": 0}});
    pod().gives(json!({"default": default}), r#"set /metadata/annotations {"a":"b"}; set /spec/x 0"#);
}

#[test]
fn removals_go_from_the_last_item_and_take_an_emptied_list() {
    let numbers = Stored::new(json!({"list": (0..12).collect::<Vec<_>>(), "map": {"0": 1}, "nested": [[1], [2]]}));
    let some = json!({"at": "/list/*", "when": "self in [2, 9, 10]", "remove": true});
    numbers.gives(some, "remove /list/10; remove /list/9; remove /list/2");
    numbers.gives(json!({"at": ["/list/*", "/list/3"], "remove": true}), "remove /list");
    numbers.gives(json!({"at": "/map/*", "remove": true}), "remove /map/0");
    numbers.gives(json!({"at": "/nested/*/*", "remove": true}), "remove /nested/1/0; remove /nested/0/0");
}

#[test]
fn one_expression_keeps_its_type_and_an_empty_optional_is_left_out() {
    let pod = pod();
    let set = |value| json!({"at": "/a", "set": value});
    pod.gives(set(json!("${object.spec.priority}")), "set /a 5");
    pod.gives(set(json!("${object.spec.priority}${true}")), r#"set /a "5true""#);
    pod.gives(set(json!("$${object}")), r#"set /a "${object}""#);
    pod.gives(set(json!(["${object.?b}", "${object.?kind}", "", {}, []])), r#"set /a ["Pod","",{},[]]"#);
    pod.gives(set(json!({"b": {"c": ["${object.?b}"]}, "d": 1})), r#"set /a {"d":1}"#);
    pod.gives(set(json!({"b": {"c": "${object.?b}"}})), "");
}

#[test]
fn the_variables_say_where_the_place_is() {
    let pod = pod();
    let last = json!({"at": "pod-containers/*/args/2", "warn": "${self} ${key} ${parent.name} ${container.image}"});
    pod.gives(last, "warn /spec/containers/0/args/2 c 0 app app:1");
    pod.gives(json!({"at": "/spec/nodeSelector/*", "warn": "${[key]}"}), r#"warn /spec/nodeSelector/80 ["80"]"#);
    pod.gives(json!({"at": "/spec/a/b", "set": "${parent}"}), "set /spec/a/b {}");
    let whole = json!({"warn": "${containers.map(container, container.name)} ${podSpec.priority} ${podMetadata.name}"});
    pod.gives(whole, r#"warn  ["setup","app"] 5 web"#);
    Stored::new(json!({})).gives(json!({"warn": "${[containers, podSpec, podMetadata]}"}), "warn  [[],null,null]");
}

#[test]
fn a_variable_may_use_a_later_one_and_fails_only_where_it_is_read() {
    let names = json!({"a": "${image + 1}", "image": 1, "broken": "${object.nope}"});
    pod().gives(json!({"let": names, "when": "a == 2 || broken", "warn": "${a}"}), "warn  2");
    pod().fails(json!({"let": names, "warn": "${broken}"}), "`let.broken` fails in `object.nope`: no such key");
}
