//! An apply removes only the fields that its manager held. All others stay in the object that a policy sees.

use weft_sdk::{Value as Json, json, serde_json};

use crate::documents::items;

/// The managers whose fields Weft takes over when it adopts an object.
const ADOPTED: [&str; 4] = ["helm", "kubectl", "kubectl-client-side-apply", "kubectl-create"];

/// Fields that are never one value, though a field set says the same of one that was applied empty.
const GRANULAR: [&str; 4] = ["spec", "data", "labels", "annotations"];

/// Without `managedFields`, as in a file that stands for live state, the manifest is taken for the whole object.
pub fn keep_foreign_fields(manifest: &mut Json, live: &Json, manager: &str) {
    let entries = items(&live["metadata"]["managedFields"]);
    let held_by = |managers: &[&str]| -> Vec<&Json> {
        let is_theirs = |entry: &&Json| {
            entry["subresource"].is_null() && managers.iter().any(|manager| entry["manager"] == *manager)
        };
        entries.iter().filter(is_theirs).map(|entry| &entry["fieldsV1"]).collect()
    };
    if !entries.is_empty() {
        let own = Some(held_by(&[manager])).filter(|own| !own.is_empty()).unwrap_or_else(|| held_by(&ADOPTED));
        keep(manifest, live, &own, &entries.iter().map(|entry| &entry["fieldsV1"]).collect::<Vec<_>>());
    }
}

/// `own` and `all` are the parts of field sets that describe this place: Weft's, and every manager's.
fn keep(manifest: &mut Json, live: &Json, own: &[&Json], all: &[&Json]) {
    match (manifest, live) {
        (Json::Object(fields), Json::Object(live)) => {
            for (key, live) in live {
                let member = format!("f:{key}");
                let (own, all) = (below(own, &member), below(all, &member));
                match fields.get_mut(key).filter(|field| !field.is_null()) {
                    Some(_) if is_atomic(&all) && !GRANULAR.contains(&key.as_str()) => {}
                    Some(field) => {
                        keep(field, live, &own, &all);
                        // An apply that takes the last item from a list or a map removes the field.
                        if !own.is_empty() && is_empty(field) && !is_empty(live) {
                            fields.remove(key);
                        }
                    }
                    None => fields.extend(remainder(live, &own, &all).map(|rest| (key.clone(), rest))),
                }
            }
        }
        (Json::Array(list), Json::Array(live)) => {
            let members = all.iter().filter_map(|set| set.as_object()).flat_map(|set| set.keys());
            let members: Vec<(&String, Json)> =
                members.filter_map(|member| Some((member, serde_json::from_str(member.get(2..)?).ok()?))).collect();
            for live in live {
                let Some((member, identity)) = members.iter().find(|(_, identity)| identifies(identity, live)) else {
                    continue;
                };
                let (own, all) = (below(own, member), below(all, member));
                match list.iter_mut().find(|item| identifies(identity, item)) {
                    Some(item) => keep(item, live, &own, &all),
                    None => list.extend(remainder(live, &own, &all)),
                }
            }
        }
        _ => {}
    }
}

/// What is left of a live field that the manifest lacks.
fn remainder(live: &Json, own: &[&Json], all: &[&Json]) -> Option<Json> {
    if own.is_empty() {
        return Some(live.clone());
    }
    // The defaults within a field go with it, unless another manager holds a part.
    if is_atomic(own) || own.len() == all.len() {
        return (own.len() < all.len()).then(|| live.clone());
    }
    let mut rest = if live.is_array() { json!([]) } else { json!({}) };
    keep(&mut rest, live, own, all);
    (!is_empty(&rest)).then_some(rest)
}

fn is_empty(value: &Json) -> bool {
    *value == json!([]) || *value == json!({})
}

fn below<'a>(sets: &[&'a Json], member: &str) -> Vec<&'a Json> {
    sets.iter().filter_map(|set| set.get(member)).collect()
}

fn is_atomic(sets: &[&Json]) -> bool {
    !sets.is_empty() && sets.iter().all(|set| set.as_object().is_some_and(serde_json::Map::is_empty))
}

/// `identity` has the keys of an item of a keyed list, or is an item of a set. A manifest may leave a key to its default.
fn identifies(identity: &Json, item: &Json) -> bool {
    match identity.as_object() {
        Some(keys) => keys
            .iter()
            .all(|(key, value)| item.get(key).map_or(key != "protocol" || value == "TCP", |own| own == value)),
        None => identity == item,
    }
}
