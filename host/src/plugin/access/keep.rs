//! Finds the fields that `object.keep` leaves as they are live.

mod items;

use serde_json::Value;

use super::write_pattern::ANY;
use crate::manifest::Pointer;
use crate::manifest::fields::{FILLED, Fields};
use crate::manifest::managers::{FIELD_MANAGER, entries, is_former_tools, is_leaf, is_wefts, item_fields};
use crate::redact;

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
    /// The manifest has a placeholder for it.
    pub is_filled: bool,
}

#[derive(Default)]
pub struct Found {
    pub kept: Vec<Kept>,
    /// Items of the manifest that may have a value to keep, but that cannot be told from the others in the live list.
    pub unmatched: Vec<Pointer>,
}

/// Whether someone else may have written to a live object, so that the standard `keep` step has work to do.
pub fn may_have_others_fields(manifest: &Value, live: &Value) -> bool {
    // A selector has one manager, so the last apply may have made others' keys Weft's.
    let has_more_keys = live["kind"] == "Service"
        && live["spec"]["selector"].entries().any(|(key, _)| manifest["spec"]["selector"].get(key).is_none());
    has_more_keys
        || live.annotation(FILLED).is_some()
        || entries(live).next().is_none()
        || entries(live).any(|entry| entry["manager"] != FIELD_MANAGER)
}

/// The fields at or under `pattern` that differ, and that the rule keeps.
pub fn fields(manifest: &Value, live: &Value, pattern: &[String], rule: &KeepRule) -> Found {
    let claims: Vec<Claim<'_>> = entries(live).map(|entry| Claim { entry, fields: &entry["fieldsV1"] }).collect();
    let mut walk = Walk {
        rule,
        has_managers: !claims.is_empty(),
        is_applied_by_weft: entries(live).any(is_wefts),
        is_secret: redact::is_secret(live),
        filled: live.annotation(FILLED).and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default(),
        path: Vec::new(),
        live_path: Vec::new(),
        found: Found::default(),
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

    /// The key of one of the list's items, if they have keys.
    fn example_key(&self) -> Option<Value> {
        let mut marks = self.claims.iter().flat_map(|claim| claim.fields.entries());
        marks.find_map(|(mark, _)| serde_json::from_str(mark.strip_prefix("k:")?).ok())
    }
}

fn is_placeholder(value: &Value) -> bool {
    PLACEHOLDERS.iter().any(|text| value == text)
}

fn has_placeholder(value: &Value) -> bool {
    value.entries().any(|(_, child)| is_placeholder(child) || has_placeholder(child))
        || value.items().iter().any(has_placeholder)
}

struct Walk<'a> {
    rule: &'a KeepRule,
    /// False for a file that stands for a live object, and lacks `managedFields`.
    has_managers: bool,
    is_applied_by_weft: bool,
    is_secret: bool,
    /// The pointers that the annotation [`FILLED`] lists.
    filled: Vec<String>,
    path: Vec<String>,
    live_path: Vec<String>,
    found: Found,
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
            self.visit_items(spot, pattern);
        } else if let Some(key) = segment.filter(|segment| *segment != ANY) {
            self.descend([key, key], &spot.key(key), rest);
        } else if segment.is_some() || has_parts && live.is_object() && (manifest.is_object() || manifest.is_null()) {
            let new_keys = manifest.entries().filter(|(key, _)| segment.is_none() && live.get(key).is_none());
            for (key, _) in live.entries().chain(new_keys) {
                self.descend([key, key], &spot.key(key), rest);
            }
        } else if self.keeps(spot) {
            let (at, is_theirs) = (Pointer::from_segments(&self.path), self.is_theirs(spot));
            self.found.kept.push(Kept {
                at,
                value: spot.live.cloned(),
                is_theirs,
                is_filled: *self.rule == KeepRule::Placeholder,
            });
        }
    }

    fn visit_items(&mut self, list: &Spot<'_>, pattern: &[String]) {
        let [wanted, held] = [list.manifest, list.live].map(|list| list.map_or(&[][..], Fields::items));
        let (example, is_always) = (list.example_key(), *self.rule == KeepRule::Always);
        let twins: Vec<Option<usize>> =
            (0..wanted.len()).map(|index| items::twin(wanted, index, held, example.as_ref(), pattern)).collect();
        let has_leftovers = example.is_none() && (0..held.len()).any(|index| !twins.contains(&Some(index)));
        for (index, (item, twin)) in wanted.iter().zip(twins).enumerate() {
            let segment = index.to_string();
            // An empty string in a list is an argument, and no placeholder.
            if pattern.first().is_some_and(|named| named != ANY && *named != segment) || !is_always && !item.is_object()
            {
                continue;
            }
            if let Some(twin) = twin {
                let spot = list.child(Some(item), Some(&held[twin]), |fields| item_fields(fields, &held[twin]));
                self.descend([&segment, &twin.to_string()], &spot, pattern.get(1..).unwrap_or_default());
            } else if has_leftovers
                && !items::has_name(item)
                && (is_always || has_placeholder(item) && self.may_be_filled(list))
            {
                self.found.unmatched.push(Pointer::from_segments(self.path.iter().chain([&segment])));
            }
        }
    }

    fn may_be_filled(&self, list: &Spot<'_>) -> bool {
        *self.rule == KeepRule::Placeholder
            && (!self.filled.is_empty() || list.claims.iter().any(|claim| self.is_lasting(claim)))
    }

    /// The `segments` lead to the spot in the manifest and in the live object.
    fn descend(&mut self, segments: [&str; 2], spot: &Spot<'_>, pattern: &[String]) {
        self.path.push(segments[0].into());
        self.live_path.push(segments[1].into());
        self.visit(spot, pattern);
        self.path.pop();
        self.live_path.pop();
    }

    fn keeps(&self, spot: &Spot<'_>) -> bool {
        match self.rule {
            // An apply leaves alone what a controller or the server has set outside an atom.
            KeepRule::Always => {
                let stays_anyway =
                    self.has_managers && !spot.is_in_atom && spot.claims.iter().all(Claim::is_controllers);
                spot.manifest.is_some() || !stays_anyway
            }
            KeepRule::ManagedBy(manager) => spot.claims.iter().any(|claim| claim.entry["manager"] == **manager),
            KeepRule::Placeholder => {
                spot.manifest.is_some_and(is_placeholder)
                    && spot.live.is_some_and(Value::is_string)
                    && self.is_filled(spot)
            }
        }
    }

    /// A value that Weft has applied itself, or that it is about to adopt, is one that the user now blanks. A Secret's
    /// is spared in an adoption, since the plan could not show its loss.
    fn is_filled(&self, spot: &Spot<'_>) -> bool {
        let is_fillers = |claim: &Claim<'_>| self.is_lasting(claim) || self.is_secret && !claim.is_wefts();
        !self.has_managers
            || spot.claims.iter().any(is_fillers) && (spot.is_in_atom || !spot.claims.iter().any(Claim::is_wefts))
            || self.filled.contains(&Pointer::from_segments(&self.live_path).to_string())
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
