use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::release::plan::decide::fixture::{Scene, invalid, refusal};

/// What a server makes of a `spec`. It is told whether the object is new.
type Server = fn(&mut Value, bool) -> Result<(), ApiError>;

/// Weft has applied the keys of the live `spec` that are in `applied`, and an operator those in `theirs`.
struct Case {
    live: Value,
    applied: &'static [&'static str],
    theirs: Value,
    manifest: Value,
}

/// The `spec` that the object gets, followed by any warnings; or why it gets none.
fn outcome(case: &Case, has_new_manifest: bool, server: Server) -> String {
    let mut scene = Scene::of("Gadget.test", "g");
    let applied: Value = case.applied.iter().map(|key| (format!("f:{key}"), json!({}))).collect();
    let entry = |manager: &str, fields: &Value| json!({"manager": manager, "operation": "Apply", "apiVersion": "test/v1", "fieldsV1": {"f:spec": fields}});
    scene.live()["metadata"]["managedFields"] = json!([entry("weft", &applied), entry("operator", &case.theirs)]);
    scene.live()["spec"] = case.live.clone();
    scene.manifest["spec"] = case.manifest.clone();
    let (desired, live, mut facts) = (scene.desired(), scene.live().clone(), Facts::default());
    let answer = |without: &[Extra], is_new: bool| {
        let mut object = merge(&live, &desired.body, without).object;
        server(&mut object["spec"], is_new).map(|()| Applied { object, warnings: Vec::new() })
    };
    loop {
        match decide(&desired, &live, WriteOptions::default(), has_new_manifest, &facts) {
            Ok(Update::Accepted(mut accepted)) => {
                let mut spec = accepted.result.object["spec"].clone();
                spec.sort_all_objects();
                accepted.warnings.insert(0, spec.to_string());
                return accepted.warnings.join("; ");
            }
            Ok(Update::Refused(refusal)) => return format!("refused: {refusal}"),
            Ok(Update::Obstructed(error)) => return error.message(),
            Err(Question::DryRunWrite(_)) => facts.dry_run_write = Some(answer(&[], false)),
            Err(Question::DryRunPatch(_, _, patch)) => {
                facts.dry_run_patches.push((patch.clone(), answer(&patch.without, false)))
            }
            Err(Question::DryRunCopy(_, _, patch)) => {
                facts.dry_run_copies.push((patch.clone(), answer(&patch.without, true).map(|new| new.object)))
            }
            Err(Question::EarlierManifest(_)) => facts.earlier_manifest = Some(Arc::default()),
            Err(_) => panic!("it asks what an update need not know"),
        }
    }
}

fn default(spec: &mut Value, key: &str, value: Value) {
    if spec[key].is_null() {
        spec[key] = value;
    }
}

fn refuse_if(is_invalid: bool, field: &str, problem: &str) -> Result<(), ApiError> {
    if is_invalid { Err(invalid(field, problem)) } else { Ok(()) }
}

#[test]
fn only_what_rules_out_the_manifest_is_removed() {
    let case = Case {
        live: json!({"http": 1, "other": 1, "id": 1, "filled": 1}),
        applied: &["http"],
        theirs: json!({"f:http": {}, "f:other": {}}),
        manifest: json!({"tcp": 1}),
    };
    let exclusive: Server = |spec, _| {
        refuse_if(spec["id"].is_null(), "spec.id", "field is immutable")?;
        refuse_if(!spec["http"].is_null(), "spec.tcp", "not both")
    };
    assert_eq!(
        outcome(&case, false, exclusive),
        r#"{"filled":1,"id":1,"other":1,"tcp":1}; spec.http, which `operator` set, is removed: the server refuses it beside the manifest"#
    );
    let either: Server =
        |spec, _| refuse_if(!spec["http"].is_null() && !spec["filled"].is_null(), "spec.tcp", "not all three");
    assert_eq!(outcome(&case, false, either), r#"{"http":1,"id":1,"other":1,"tcp":1}"#);
    assert_eq!(
        outcome(&case, false, |_, _| refuse_if(true, "spec.tcp", "field is immutable")),
        "refused: spec.tcp: field is immutable"
    );
}

#[test]
fn nothing_is_removed_to_make_room_and_a_container_never_is() {
    let case = Case {
        live: json!({"other": 1, "containers": [{"name": "proxy", "mounts": []}]}),
        applied: &["gone"],
        theirs: json!({"f:other": {}, "f:containers": {r#"k:{"name":"proxy"}"#: {}}}),
        manifest: json!({"own": 1}),
    };
    assert_eq!(
        outcome(&case, true, |spec, _| refuse_if(spec["other"] == 1, "spec", "Too long: at most 1")),
        "the server refuses it beside spec.other, which `operator` set: spec: Too long: at most 1"
    );
    assert_eq!(
        outcome(&case, true, |spec, _| refuse_if(spec["containers"].is_array(), "spec", "no such volume")),
        "the server refuses it beside spec.containers[name=proxy], which `operator` set: spec: no such volume"
    );
}

#[test]
fn an_alias_never_brings_back_a_dropped_value_whoever_manages_it() {
    let server: Server = |spec, _| {
        let name = if spec["name"].is_null() { spec["alias"].clone() } else { spec["name"].clone() };
        if !name.is_null() {
            (spec["name"], spec["alias"]) = (name.clone(), name);
        }
        Ok(())
    };
    for theirs in [json!({"f:alike": {}}), json!({"f:alike": {}, "f:alias": {}})] {
        let case = Case {
            live: json!({"name": "a", "alike": "a", "alias": "a"}),
            applied: &["name"],
            theirs,
            manifest: json!({}),
        };
        assert_eq!(outcome(&case, false, server), r#"{"alike":"a"}"#);
    }
}

#[test]
fn an_alias_that_cannot_be_removed_is_a_refusal_and_a_mere_lookalike_is_not() {
    let case = Case {
        live: json!({"name": "a", "alias": "a"}),
        applied: &["name"],
        theirs: json!({"f:alias": {}}),
        manifest: json!({}),
    };
    let aliased: Server = |spec, is_new| {
        default(spec, "name", spec["alias"].clone());
        refuse_if(!is_new && spec["name"] != "a", "spec", "field is immutable")
    };
    assert_eq!(outcome(&case, true, aliased), "refused: spec: field is immutable");
    let defaulted: Server = |spec, is_new| {
        default(spec, "name", "a".into());
        refuse_if(!is_new && spec["alias"] != "a", "spec.alias", "field is immutable")
    };
    assert_eq!(outcome(&case, true, defaulted), r#"{"alias":"a","name":"a"}"#);
}

#[test]
fn a_default_is_renewed_only_if_a_new_object_would_get_the_same() {
    let case = Case {
        live: json!({"image": "latest", "pull": "Always", "hooked": "webhook", "id": 7, "replicas": 5}),
        applied: &["image"],
        theirs: json!({"f:x": {}}),
        manifest: json!({"image": "fixed"}),
    };
    fn server(spec: &mut Value, is_new: bool) -> Result<(), ApiError> {
        default(spec, "pull", if spec["image"] == "latest" { "Always" } else { "Never" }.into());
        default(spec, "hooked", if is_new { "webhook" } else { "default" }.into());
        default(spec, "id", if is_new { 8 } else { 9 }.into());
        default(spec, "replicas", 1.into());
        Ok(())
    }
    let spec = |pull: &str| format!(r#"{{"hooked":"webhook","id":7,"image":"fixed","pull":"{pull}","replicas":5}}"#);
    assert_eq!(outcome(&case, true, server), spec("Never"));
    assert_eq!(outcome(&case, false, server), spec("Always"));
    assert_eq!(
        outcome(&case, true, |spec, is_new| if is_new { Err(refusal(403, "no quota")) } else { server(spec, false) }),
        spec("Always")
            + "; spec.pull may be left from an earlier manifest; it stays, since that cannot be checked: no quota"
    );
}
