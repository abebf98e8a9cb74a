use weft_sdk::json;

use super::{COPY, Stored, pod};

fn secret() -> Stored {
    Stored::new(json!({
        "kind": "Secret",
        "metadata": {"name": "db", "annotations": {COPY: "copy", "a": "b"}},
        "stringData": {"password": "x"},
    }))
}

#[test]
fn a_rule_reads_only_what_it_names_and_each_part_once() {
    for (rule, reads) in [
        (json!({"when": "object.kind == 'Job'", "deny": "${object.spec} ${live}"}), vec!["/kind"]),
        (json!({"at": "pod-spec/containers/*/args/*", "warn": "${self} ${container.name}"}), vec!["/spec/containers"]),
        (json!({"at": "pod-spec/volumes/*", "remove": true}), vec!["/spec/volumes"]),
        (json!({"at": "/spec/containers/*/args/*", "warn": "${live}"}), vec!["/spec/containers", "live"]),
    ] {
        let pod = pod();
        assert!(!pod.outcome(&rule).starts_with("error"), "{rule}");
        assert_eq!(*pod.reads.borrow(), reads, "{rule}");
    }
}

#[test]
fn no_way_of_reading_a_secret_takes_hidden_values_for_missing() {
    let copy = format!("'{COPY}' in object.metadata.annotations");
    for when in [
        "has(object.stringData)",
        "has(self.data)",
        "object.?stringData.password.hasValue()",
        "'data' in object",
        "object['string' + 'Data'] == {}",
        "object.exists(field, field == 'data')",
        "size(object) > 9",
        "object == {'kind': 'Secret', 'metadata': object.metadata}",
        &copy,
    ] {
        secret().fails(json!({"when": when, "deny": "x"}), "allow: {secrets: true}");
    }
    for rule in [
        json!({"at": "/stringData", "deny": "x"}),
        json!({"at": "/stringData/*", "remove": true}),
        json!({"at": "/*/password", "deny": "x"}),
        json!({"at": "/stringData/password", "set": "${self}!"}),
        json!({"at": "/stringData/password", "default": "x"}),
        json!({"at": "/stringData/a", "set": "${size(parent)}"}),
        json!({"default": {"stringData": {"password": "x"}}}),
        json!({"at": "/metadata", "default": {"annotations": {COPY: "x"}}}),
        json!({"at": "/type", "when": "has(parent.data)", "set": "x"}),
        json!({"add": "${object}"}),
    ] {
        secret().fails(rule, "allow: {secrets: true}");
    }
}

#[test]
fn the_rest_of_a_secret_needs_no_grant() {
    let secret = secret();
    secret.gives(json!({"when": "object.kind == 'ConfigMap' && has(object.data.a)", "deny": "x"}), "");
    secret.gives(json!({"when": "!has(self.type)", "warn": "${self.metadata.annotations}"}), r#"warn  {"a":"b"}"#);
    secret.gives(json!({"at": "/stringData/user", "set": "x"}), r#"set /stringData/user "x""#);
    secret.gives(json!({"at": "/data/1", "remove": true}), "remove /data/1");
    secret.gives(json!({"default": {"immutable": true}}), "set /immutable true");
}
