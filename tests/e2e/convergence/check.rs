//! What has to hold after each upgrade.

use serde_json::{Value, json};

use super::compare::{as_held, content, describe, differences, holds, managed};
use super::{Sequence, World};
use crate::api::path;

/// What the plan showed has happened, and nothing else has.
pub fn check_plan(change: &Value, before: Option<&Value>, after: &Value) -> Result<(), String> {
    let (Some(fields), Some(before)) = (change["fields"].as_array(), before) else { return Ok(()) };
    let at = |field: &Value| field["path"].as_str().unwrap().to_string();
    for field in fields.iter().filter(|field| !field["new"].is_null() && after["kind"] != "Secret") {
        let is_open = ["(to be allocated)", "***"].iter().any(|words| field["new"].to_string().contains(words))
            || at(field).starts_with("/metadata/annotations");
        if !is_open && after.pointer(&at(field)) != Some(&field["new"]) {
            return Err(format!("the plan showed {field}, and it is {:?}", after.pointer(&at(field))));
        }
    }
    // A plan numbers a list's items in its own way, so the paths are compared up to the first list.
    let stem =
        |path: &str| path.split('/').take_while(|key| key.parse::<usize>().is_err()).collect::<Vec<_>>().join("/");
    let (before, after) = (content(before), content(after));
    let is_shown = |path: &str| {
        fields.iter().any(|field| stem(&at(field)).starts_with(&stem(path)) || path.starts_with(&at(field)))
    };
    match differences(&before, &after, "").into_iter().find(|(path, ..)| !is_shown(path)) {
        Some((path, old, new)) => Err(format!("the plan did not show {path}: {old} -> {new}")),
        None => Ok(()),
    }
}

pub fn check_result(world: &World, sequence: &Sequence, upgraded: &Value) -> Result<(), String> {
    let (manifest, held) = (sequence.manifest(), content(upgraded));
    let fresh = content(&world.live(&world.fresh, manifest));
    if held == fresh || sequence.is_warned_of || cannot_change(world, upgraded, &fresh) {
        return Ok(());
    }
    if !sequence.is_edited || !holds(&held, &as_held(manifest, &fresh)) {
        return Err(format!("from the fresh install to it: {}", describe(&fresh, &held)));
    }
    // What others have set stays. Beside that, a changed manifest leaves nothing that a new object would not have.
    let entries = upgraded["metadata"]["managedFields"].as_array().unwrap();
    let is_readable =
        entries.iter().all(|entry| entry["apiVersion"] == manifest["apiVersion"] || entry["subresource"] == "status");
    // No new Job can have the selector that was generated for this one.
    let keeps_its_selector = upgraded["spec"]["manualSelector"] == true && manifest["spec"]["selector"].is_null();
    if !is_readable || keeps_its_selector || sequence.manifests.iter().nth_back(1) == Some(manifest) {
        return Ok(());
    }
    let expected = world
        .api
        .dry_run_create(&world.empty.ns, &managed(upgraded))
        .map_err(|error| format!("no new object can have its managed fields: {error}"))?;
    // No field set has an empty list, not even the manifest's own.
    let is_as_applied = |(at, _, value): &(String, &Value, &Value)| {
        **value == json!([]) && manifest.pointer(at) == Some(value) || is_in_anothers_item(at, &held, manifest)
    };
    if differences(&content(&expected), &held, "").iter().all(is_as_applied)
        || cannot_change(world, upgraded, &content(&expected))
    {
        return Ok(());
    }
    Err(format!("from a new object with its managed fields to it: {}", describe(&content(&expected), &held)))
}

/// Whether the server calls every field immutable in which a live object differs from the expected content.
fn cannot_change(world: &World, live: &Value, expected: &Value) -> bool {
    let held = content(live);
    differences(&held, expected, "").into_iter().all(|(at, _, wanted)| {
        let patch = json!([{"op": if wanted.is_null() { "remove" } else { "add" }, "path": at, "value": wanted}]);
        let answer = world.api.send("PATCH", &(path(&world.lab.ns, live) + "?dryRun=All"), "json-patch+json", &patch);
        answer.is_err_and(|refusal| refusal.contains("immutable"))
    })
}

/// Whether a JSON pointer into `held` leads through a list item whose name the manifest does not have there.
fn is_in_anothers_item(at: &str, mut held: &Value, mut manifest: &Value) -> bool {
    for key in at.split('/').skip(1) {
        let Some(item) = key.parse::<usize>().ok().and_then(|index| held.get(index)) else {
            (held, manifest) = (&held[key], &manifest[key]);
            continue;
        };
        match manifest.as_array().into_iter().flatten().find(|own| own["name"] == item["name"]) {
            Some(own) => (held, manifest) = (item, own),
            None => return item["name"].is_string(),
        }
    }
    false
}
