//! Someone else's Namespace, which a release only labels: under its own field manager, and never by force.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::change::{self, Action, Change};
use super::decide::lasting;
use super::planner::Planner;
use crate::cluster::{ApplyParams, Resource};
use crate::error::ApiError;
use crate::manifest::fields::Fields;
use crate::manifest::{FieldPath, ObjectId, Segment};
use crate::plugin::Entry;
use crate::release::Release;
use crate::release::ownership::{managed_fields, marks};

pub struct Labelling {
    pub change: Change,
    /// All the labels that the release wants there; none, to withdraw them.
    pub labels: Map<String, Value>,
    pub uid: String,
    pub needs_write: bool,
}

impl Release {
    fn namespace_manager(&self) -> String {
        format!("weft:{self}")
    }

    pub(in crate::release) async fn label(&self, labelling: &Labelling, dry_run: bool) -> Result<(), ApiError> {
        let namespaces = Resource::standard_cluster_wide("Namespace", "namespaces");
        let mut body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": labelling.change.id.name, "uid": labelling.uid}});
        if !labelling.labels.is_empty() {
            body["metadata"]["labels"] = labelling.labels.clone().into();
        }
        let params = ApplyParams { manager: &self.namespace_manager(), force: false, dry_run };
        self.cluster.apply(&namespaces, &body, params).await.map(drop)
    }
}

impl Planner<'_> {
    /// With no `entry`, the target has dropped the Namespace and the release's labels go.
    pub async fn labelling(&self, id: &ObjectId, entry: Option<&Entry>, live: &Value) -> Result<Labelling> {
        let manager = self.release.namespace_manager();
        let has_other_owner = |key: &str| {
            let path = FieldPath(["metadata", "labels", key].map(|key| Segment::Key(key.into())).into());
            managed_fields::owners(live, &path) != [manager.as_str()]
        };
        let component = entry.and_then(|entry| entry.object.component.clone());
        let mut change = Change { component, ..Change::new(id, "v1", Action::Unchanged) };
        let (mut labels, mut after) = (Map::new(), live.clone());
        for (key, value) in entry.iter().flat_map(|entry| entry.object.value["metadata"]["labels"].entries()) {
            match live.label(key) {
                _ if [marks::MANAGED_BY, marks::VERSION, marks::PART_OF].contains(&key.as_str()) => {}
                Some(held) if held != value.text() && has_other_owner(key) => {
                    change.warnings.push(format!("its label `{key}` stays `{held}`, since someone else set it"));
                }
                _ => {
                    labels.insert(key.clone(), value.text().into());
                    after.map_mut("metadata").map_mut("labels")[key] = value.text().into();
                }
            }
        }
        let owned: BTreeSet<&str> =
            managed_fields::owned_keys(live, &manager, &["metadata", "labels"]).into_iter().collect();
        for dropped in owned.iter().filter(|key| !labels.contains_key(**key) && !has_other_owner(key)) {
            after.map_mut("metadata").map_mut("labels").take_key(dropped);
        }
        let fields = change::between(live, &after);
        let needs_write = !fields.is_empty() || owned != labels.keys().map(String::as_str).collect();
        if !fields.is_empty() {
            change.action = Action::Update;
            change.notes.push("it is not this release's, so only its labels are set".into());
        }
        match entry {
            Some(entry) => change.show(fields, entry, Some(live)),
            None => change.show(fields, &Entry::new(crate::manifest::Object::new(after)?), Some(live)),
        }
        change.fields.iter_mut().for_each(|field| field.taken_from.clear());
        let mut labelling = Labelling { change, labels, uid: live.uid().into(), needs_write };
        if needs_write && !self.target.options.no_dry_run {
            self.check_labelling(&mut labelling).await.with_context(|| format!("cannot plan {id}"))?;
        }
        Ok(labelling)
    }

    async fn check_labelling(&self, labelling: &mut Labelling) -> Result<()> {
        let Err(error) = self.release.label(labelling, true).await else { return Ok(()) };
        let (error, id) = (lasting(error)?, labelling.change.id.clone());
        let is_incidental =
            labelling.labels.is_empty() || self.target.recipe.adds_namespace && self.release.is_own_namespace(&id);
        if error.is_forbidden() && is_incidental {
            labelling.change = Change::new(&id, "v1", Action::Unchanged);
            labelling.change.warnings.push("you may not label it, so it is left as it is".into());
            labelling.needs_write = false;
        } else {
            labelling.change.block(format!("it cannot be labelled: {error}"));
        }
        Ok(())
    }
}
