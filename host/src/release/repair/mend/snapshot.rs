//! Makes a revision of the fields that Weft manages in the live objects, for a record that has lost its latest.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::Evidence;
use crate::manifest::fields::Fields;
use crate::manifest::{Object, ObjectId};
use crate::plugin::FIELD_MANAGER;
use crate::release::ownership;
use crate::release::plan::decide::namespace_labels;
use crate::release::store::parts;
use crate::release::store::record::{Operation, Outcome, Provenance, Recipe, Record, Revision};

pub struct Snapshot {
    pub packed: Vec<u8>,
    pub provenance: Provenance,
}

/// `lost` is the latest revision, which it stands in for. With none, it is the record's only revision.
pub fn take(evidence: &Evidence<'_>, record: &Record, lost: Option<&Revision>) -> Result<Snapshot> {
    let mut recipe = lost.map(|lost| lost.recipe.clone()).unwrap_or_else(|| Recipe {
        live_steps: evidence.standard_steps.clone(),
        adds_namespace: record.members.contains_key(&evidence.release.own_namespace()),
        ..Recipe::default()
    });
    recipe.is_partial = true;
    let mut objects = objects(evidence, record, lost.is_none())?;
    if let Some(package) = &mut recipe.package {
        for object in &mut objects {
            object.component.take_if(|name| package.component(name).is_none());
        }
        package.note_placement(objects.iter());
    }
    let packed = parts::pack(&objects.iter().map(Object::value).collect::<Vec<_>>())?;
    let operation = lost.map_or(Operation::Install, |lost| lost.operation);
    let outcome = match lost.map_or(Outcome::Installed, |lost| lost.outcome) {
        // A rollback to it would delete everything, so it must not be one that a rollback chooses by itself.
        _ if objects.iter().all(|object| object.id.kind.is("Namespace")) => Outcome::Interrupted,
        Outcome::InProgress => Outcome::Interrupted,
        outcome => outcome,
    };
    let revision = Revision {
        number: lost.map_or(1, |lost| lost.number.saturating_add(1)),
        operation,
        outcome,
        time: evidence.now.clone(),
        message: Some("read from the cluster by a repair".into()),
        adopts: lost.is_some_and(|lost| lost.adopts),
        content: String::new(),
        objects: parts::blob_of(&packed),
        skipped_review: false,
        user: None,
        commit: None,
        digest: None,
        has_delete_hooks: Some(false),
        recipe,
    };
    let provenance = Provenance { is_snapshot: true, ..Provenance::of(&revision, record, record.control.as_ref()) };
    Ok(Snapshot { packed, provenance })
}

/// The members that are no hooks, and the labels on other people's Namespaces.
fn objects(evidence: &Evidence<'_>, record: &Record, with_retained: bool) -> Result<Vec<Object>> {
    let (release, mut objects) = (evidence.release, Vec::new());
    for (id, member) in &record.members {
        let is_wanted = !member.handed_over && (with_retained || !member.retained);
        if is_wanted
            && let Some(live) = evidence.live.objects.get(id)
            && ownership::owns(release, record, id, live)
            && !live.is_hook()
            && let Some(value) = as_applied(id, live, FIELD_MANAGER)
        {
            objects.push(Object { component: member.component.clone(), ..Object::new(value)? });
        }
    }
    for name in &record.labelled_namespaces {
        let (id, manager) = (ObjectId::new("Namespace", None, name), namespace_labels::field_manager(release));
        let labels = evidence.live.objects.get(&id).and_then(|live| as_applied(&id, live, &manager));
        objects.extend(labels.map(Object::new).transpose()?);
    }
    Ok(objects)
}

/// The manifest whose apply by `manager` would change nothing. `None` if it has never applied the object.
fn as_applied(id: &ObjectId, live: &Value, manager: &str) -> Option<Value> {
    let is_its_apply = |entry: &&Value| entry["manager"] == manager && entry["operation"] == "Apply";
    let entry = live["metadata"]["managedFields"].items().iter().find(is_its_apply)?;
    let mut object = json!({"apiVersion": live["apiVersion"], "kind": live["kind"]});
    for (key, fields) in entry["fieldsV1"].entries().filter(|(key, _)| *key != "f:status") {
        if let Some((key, value)) = key.strip_prefix("f:").and_then(|key| Some((key, live.get(key)?))) {
            object[key] = extract(value, fields);
        }
    }
    let metadata = object.map_mut("metadata");
    metadata["name"] = id.name().into();
    if let Some(namespace) = id.namespace() {
        metadata["namespace"] = namespace.into();
    }
    Some(object)
}

/// The part of a value that a field set covers. An empty set covers all of it.
fn extract(value: &Value, fields: &Value) -> Value {
    match value {
        _ if fields.entries().next().is_none() => value.clone(),
        Value::Object(map) => {
            let owned = map
                .iter()
                .filter_map(|(key, child)| Some((key.clone(), extract(child, fields.get(format!("f:{key}"))?))));
            owned.collect::<Map<_, _>>().into()
        }
        Value::Array(items) => {
            let selectors: Vec<(&str, Value, &Value)> = fields
                .entries()
                .filter_map(|(key, fields)| Some((key.get(..2)?, serde_json::from_str(key.get(2..)?).ok()?, fields)))
                .collect();
            let owned = |item: &Value| {
                let selects = |(form, selector, _): &&(&str, Value, &Value)| match *form {
                    "k:" => selector.entries().all(|(key, wanted)| item[key] == *wanted),
                    _ => selector == item,
                };
                selectors.iter().find(selects).map(|(.., fields)| extract(item, fields))
            };
            items.iter().filter_map(owned).collect()
        }
        scalar => scalar.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_fields_of_the_set_are_extracted() {
        let live = json!({
            "replicas": 9,
            "selector": {"app": "web"},
            "finalizers": ["theirs", "ours"],
            "containers": [{"name": "sidecar"}, {"name": "main", "image": "app:1", "imagePullPolicy": "Always"}],
        });
        let fields = json!({
            "f:selector": {},
            "f:gone": {},
            "f:finalizers": {".": {}, r#"v:"ours""#: {}},
            "f:containers": {r#"k:{"name":"main"}"#: {".": {}, "f:name": {}, "f:image": {}}},
        });
        let expected = json!({"selector": {"app": "web"}, "finalizers": ["ours"], "containers": [{"name": "main", "image": "app:1"}]});
        assert_eq!(extract(&live, &fields), expected);
    }
}
