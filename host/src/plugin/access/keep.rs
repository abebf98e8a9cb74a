//! Finds the fields that `object.keep` leaves as they are live.

use serde_json::Value;

use super::write_pattern::ANY;
use crate::manifest::Pointer;
use crate::manifest::fields::Fields;
use crate::manifest::managers::{FIELD_MANAGER, entries, has_key, is_former_tools, is_leaf, is_wefts, item_fields};

/// Charts put the second, a newline in base64, where the server refuses an empty `caBundle`.
const PLACEHOLDERS: [&str; 2] = ["", "Cg=="];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum KeepRule {
    Always,
    Placeholder,
    ManagedBy(String),
}

/// A field in which the manifest gives way to the live object.
#[derive(Debug, Clone, PartialEq)]
pub struct Kept {
    pub at: Pointer,
    /// `None` if the live object lacks it.
    pub value: Option<Value>,
    /// Another manager holds it, so that it stays if an apply leaves it out. Sending it would make it Weft's too, and
    /// that manager's next apply would conflict.
    pub is_theirs: bool,
}

/// Whether someone else may have written to a live object, so that the standard `keep` step has work to do.
pub fn may_have_others_fields(manifest: &Value, live: &Value) -> bool {
    // A selector has one manager, so the last apply may have made others' keys Weft's.
    let has_more_keys = live["kind"] == "Service"
        && live["spec"]["selector"].entries().any(|(key, _)| manifest["spec"]["selector"].get(key).is_none());
    has_more_keys || entries(live).next().is_none() || entries(live).any(|entry| entry["manager"] != FIELD_MANAGER)
}

/// The fields at or under `pattern` that differ, and that the rule keeps.
pub fn fields(manifest: &Value, live: &Value, pattern: &[String], rule: &KeepRule) -> Vec<Kept> {
    let claims: Vec<Claim<'_>> = entries(live).map(|entry| Claim { entry, fields: &entry["fieldsV1"] }).collect();
    let mut walk = Walk {
        rule,
        has_managers: !claims.is_empty(),
        is_applied_by_weft: entries(live).any(is_wefts),
        path: Vec::new(),
        found: Vec::new(),
    };
    walk.visit(&Spot { manifest: Some(manifest), live: Some(live), claims, is_in_atom: false }, pattern);
    walk.found
}

/// One manager's field set at one place.
#[derive(Clone, Copy)]
struct Claim<'a> {
    entry: &'a Value,
    fields: &'a Value,
}

impl Claim<'_> {
    fn is_wefts(&self) -> bool {
        self.entry["manager"] == FIELD_MANAGER
    }

    fn is_controllers(&self) -> bool {
        !self.is_wefts() && !is_former_tools(self.entry)
    }
}

/// One place in both objects.
struct Spot<'a> {
    manifest: Option<&'a Value>,
    live: Option<&'a Value>,
    claims: Vec<Claim<'a>>,
    /// It is a part of a map or list that is owned as a whole. The claims are then those on that.
    is_in_atom: bool,
}

impl<'a> Spot<'a> {
    fn is_atomic(&self) -> bool {
        !self.claims.is_empty() && self.claims.iter().all(|claim| is_leaf(claim.fields))
    }

    fn child(
        &self,
        manifest: Option<&'a Value>,
        live: Option<&'a Value>,
        pick: impl Fn(&'a Value) -> Option<&'a Value>,
    ) -> Self {
        let is_in_atom = self.is_atomic();
        let descend = |claim: &Claim<'a>| match is_in_atom {
            true => Some(*claim),
            false => Some(Claim { fields: pick(claim.fields)?, ..*claim }),
        };
        Self { manifest, live, claims: self.claims.iter().filter_map(descend).collect(), is_in_atom }
    }

    fn key(&self, key: &str) -> Self {
        let (mark, get) = (format!("f:{key}"), |map: Option<&'a Value>| map?.get(key));
        self.child(get(self.manifest), get(self.live), |fields| fields.get(&mark))
    }

    /// `None` if the live list has no such item.
    fn item(&self, index: usize) -> Option<Self> {
        let (wanted, held) = (self.manifest?.as_array()?, self.live?.as_array()?);
        let item = wanted.get(index)?;
        let mut marks = self.claims.iter().flat_map(|claim| claim.fields.entries());
        let example = marks.find_map(|(mark, _)| serde_json::from_str::<Value>(mark.strip_prefix("k:")?).ok());
        let twin = match example {
            Some(example) => {
                let key_of =
                    |live: &Value| example.entries().map(|(field, _)| (field.clone(), live[field].clone())).collect();
                held.iter().find(|live| has_key(item, &key_of(live)))?
            }
            None if item["name"].is_string() => held.iter().find(|live| live["name"] == item["name"])?,
            None if held.len() == wanted.len() => held.get(index)?,
            None => return None,
        };
        Some(self.child(Some(item), Some(twin), |fields| item_fields(fields, twin)))
    }
}

struct Walk<'a> {
    rule: &'a KeepRule,
    /// False for a file that stands for a live object, and lacks `managedFields`.
    has_managers: bool,
    is_applied_by_weft: bool,
    path: Vec<String>,
    found: Vec<Kept>,
}

impl Walk<'_> {
    fn visit(&mut self, spot: &Spot<'_>, pattern: &[String]) {
        let is_always = *self.rule == KeepRule::Always;
        if spot.manifest == spot.live || !is_always && (spot.manifest.is_none() || spot.live.is_none()) {
            return;
        }
        let (manifest, live) = (spot.manifest.unwrap_or(&Value::Null), spot.live.unwrap_or(&Value::Null));
        let (segment, rest) =
            pattern.split_first().map_or((None, pattern), |(first, rest)| (Some(first.as_str()), rest));
        let has_parts = *self.rule == KeepRule::Placeholder || !spot.is_atomic();
        if manifest.is_array() && (segment.is_some() || has_parts && !is_always) {
            let is_named = |index: &usize| segment.is_none_or(|segment| segment == ANY || segment == index.to_string());
            for index in (0..manifest.items().len()).filter(is_named) {
                // An empty string in a list is an argument, and no placeholder.
                if let Some(item) = spot.item(index).filter(|_| is_always || manifest[index].is_object()) {
                    self.descend(index.to_string(), &item, rest);
                }
            }
        } else if let Some(key) = segment.filter(|segment| *segment != ANY) {
            self.descend(key.into(), &spot.key(key), rest);
        } else if segment.is_some() || has_parts && live.is_object() && (manifest.is_object() || manifest.is_null()) {
            let new_keys = manifest.entries().filter(|(key, _)| segment.is_none() && live.get(key).is_none());
            for (key, _) in live.entries().chain(new_keys) {
                self.descend(key.clone(), &spot.key(key), rest);
            }
        } else if self.keeps(spot) {
            let (at, is_theirs) = (Pointer::from_segments(&self.path), self.is_theirs(spot));
            self.found.push(Kept { at, value: spot.live.cloned(), is_theirs });
        }
    }

    fn descend(&mut self, segment: String, spot: &Spot<'_>, pattern: &[String]) {
        self.path.push(segment);
        self.visit(spot, pattern);
        self.path.pop();
    }

    fn keeps(&self, spot: &Spot<'_>) -> bool {
        let is_placeholder =
            |value: Option<&Value>| PLACEHOLDERS.iter().any(|text| value.is_some_and(|value| value == text));
        match self.rule {
            // An apply leaves alone what a controller or the server has set outside an atom.
            KeepRule::Always => {
                let stays_anyway =
                    self.has_managers && !spot.is_in_atom && spot.claims.iter().all(Claim::is_controllers);
                spot.manifest.is_some() || !stays_anyway
            }
            KeepRule::ManagedBy(manager) => spot.claims.iter().any(|claim| claim.entry["manager"] == **manager),
            // A value that Weft has applied itself, or that it is about to adopt, is one that the user now blanks.
            KeepRule::Placeholder => {
                let is_filled = spot.claims.iter().any(|claim| self.is_lasting(claim))
                    && (spot.is_in_atom || !spot.claims.iter().any(Claim::is_wefts));
                is_placeholder(spot.manifest)
                    && spot.live.is_some_and(Value::is_string)
                    && (is_filled || !self.has_managers)
            }
        }
    }

    /// Whether it is another manager's, and no adoption takes it over.
    fn is_lasting(&self, claim: &Claim<'_>) -> bool {
        claim.is_controllers() || self.is_applied_by_weft && !claim.is_wefts()
    }

    /// An apply removes a field that it drops, if only deployment tools share it.
    fn is_theirs(&self, spot: &Spot<'_>) -> bool {
        let has_controller = spot.claims.iter().any(Claim::is_controllers);
        if spot.is_in_atom || spot.live.is_none() {
            false
        } else if spot.claims.iter().any(Claim::is_wefts) {
            has_controller && spot.is_atomic()
        } else {
            has_controller || spot.manifest.is_some() && spot.claims.iter().any(|claim| self.is_lasting(claim))
        }
    }
}

#[cfg(test)]
mod tests;
