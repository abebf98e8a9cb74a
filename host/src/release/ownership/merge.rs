//! Merges a body into a live object as an apply would, but without the server, and with a choice of what to leave out.
//!
//! The managers' field sets stand in for the schema: they show which lists have keys, and which maps are owned whole.

use serde_json::{Map, Value};

use super::managed_fields::{leaves_to_default, release};
use super::place::{Place, Step};
use crate::manifest::fields::Fields;
use crate::manifest::managers::{entries, has_key, is_former_tools, is_leaf, is_wefts, item_fields};
use crate::plugin::FIELD_MANAGER;

/// A live value that the body does not have, and that an apply leaves.
#[derive(Debug, Clone, PartialEq)]
pub struct Extra {
    pub place: Place,
    pub value: Value,
    /// Empty for a value that the server or a webhook filled in.
    pub managers: Vec<String>,
    /// Whether it has managers, and all of them are deployment tools such as `kubectl apply`.
    pub is_deployed: bool,
}

impl Extra {
    pub fn is_managed(&self) -> bool {
        !self.managers.is_empty()
    }
}

#[derive(Default)]
pub struct Merged {
    pub object: Value,
    /// Those that it still has, and those that it lacks only because their map looks atomic.
    pub extras: Vec<Extra>,
    /// The maps of the body that nobody manages yet. They are merged, although an apply may replace them whole.
    pub unmanaged_maps: Vec<Place>,
    /// A manager whose field set has the names of another API version.
    pub unreadable_manager: Option<String>,
    /// Each live scalar that the body replaces or drops.
    pub superseded: Vec<(Place, Value)>,
    /// Whether it lacks something that an apply would leave, because a deployment tool has applied that too.
    pub drops_shared: bool,
    /// Whether the body has nothing left in a live map or list, which an apply would then remove.
    pub empties: bool,
}

/// An extra is left out only while it has the place and the value of one in `without`.
pub fn merge(live: &Value, body: &Value, without: &[Extra]) -> Merged {
    let claims: Vec<Claim<'_>> = entries(live).map(Claim::of).collect();
    // Field names differ between versions, so what looks like nobody's may be what such a manager has set.
    let unreadable = entries(live).find(|entry| {
        entry["manager"] != FIELD_MANAGER
            && entry["apiVersion"] != live["apiVersion"]
            && !describes(&entry["fieldsV1"], live)
    });
    let presumed_managers = unreadable.map(|entry| entry["manager"].text().into()).into_iter().collect();
    let mut walk =
        Walk { place: Place::default(), without, presumed_managers, released: Vec::new(), found: Merged::default() };
    let mut object = match (live, body) {
        (Value::Object(live), Value::Object(body)) => walk.maps(live, body, &claims).into(),
        _ => body.clone(),
    };
    for place in &walk.released {
        release(&mut object, place);
    }
    Merged { object, unreadable_manager: walk.presumed_managers.pop(), ..walk.found }
}

/// Whether the object has every field that a field set names.
fn describes(fields: &Value, value: &Value) -> bool {
    let has = |(mark, children): (&String, &Value)| match mark.strip_prefix("f:") {
        Some(key) => value.get(key).is_some_and(|child| describes(children, child)),
        None => true,
    };
    fields.entries().all(has)
}

/// One manager's field set at one place.
#[derive(Clone, Copy)]
struct Claim<'a> {
    manager: &'a str,
    role: Role,
    fields: &'a Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Applied,
    /// What Weft has patched, in a write that was cut short.
    Patched,
    DeploymentTool,
    Other,
}

impl<'a> Claim<'a> {
    fn of(entry: &'a Value) -> Self {
        let manager = entry["manager"].text();
        let role = match manager {
            _ if is_wefts(entry) => Role::Applied,
            FIELD_MANAGER => Role::Patched,
            _ if is_former_tools(entry) => Role::DeploymentTool,
            _ => Role::Other,
        };
        Self { manager, role, fields: &entry["fieldsV1"] }
    }

    fn is_wefts(&self) -> bool {
        matches!(self.role, Role::Applied | Role::Patched)
    }

    /// Whether it holds the value itself, and not only fields in it.
    fn is_whole(&self) -> bool {
        is_leaf(self.fields) || self.fields.get(".").is_some()
    }
}

fn descend<'a>(claims: &[Claim<'a>], pick: impl Fn(&'a Value) -> Option<&'a Value>) -> Vec<Claim<'a>> {
    claims.iter().filter_map(|claim| Some(Claim { fields: pick(claim.fields)?, ..*claim })).collect()
}

fn is_atomic(claims: &[Claim<'_>]) -> bool {
    !claims.is_empty() && claims.iter().all(|claim| is_leaf(claim.fields))
}

/// What identifies each item of a list. `None` if the list is replaced whole.
fn item_keys(items: &[Value], claims: &[Claim<'_>]) -> Option<Vec<Value>> {
    let mut marks = claims.iter().flat_map(|claim| claim.fields.entries());
    let (kind, example) = marks.find_map(|(mark, _)| mark.split_once(':'))?;
    if kind == "v" {
        return Some(items.to_vec());
    }
    let example: Value = serde_json::from_str(example).ok()?;
    let key = |item: &Value| example.entries().map(|(field, _)| (field.clone(), item[field].clone())).collect();
    Some(items.iter().map(key).collect())
}

struct Walk<'a> {
    place: Place,
    without: &'a [Extra],
    /// Who is taken to manage a value that no field set names.
    presumed_managers: Vec<String>,
    /// What has been dropped or left out so far.
    released: Vec<Place>,
    found: Merged,
}

impl Walk<'_> {
    fn at<T>(&mut self, step: Step, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.place.0.push(step);
        let result = visit(self);
        self.place.0.pop();
        result
    }

    fn values(&mut self, live: &Value, wanted: &Value, claims: &[Claim<'_>]) -> Value {
        let is_empty = |value: &Value| is_leaf(value) || value.as_array().is_some_and(Vec::is_empty);
        self.found.empties |= is_empty(wanted) && claims.iter().any(|claim| claim.is_wefts() && !is_leaf(claim.fields));
        match (live, wanted) {
            _ if live == wanted => {}
            (Value::Object(live), Value::Object(wanted)) if !is_atomic(claims) => {
                if claims.is_empty() {
                    self.found.unmanaged_maps.push(self.place.clone());
                }
                return self.maps(live, wanted, claims).into();
            }
            // An applied `{}` looks like an atomic map, and then an apply keeps the defaults in it.
            (Value::Object(live), Value::Object(wanted)) => {
                for (key, value) in live.iter().filter(|(key, _)| !wanted.contains_key(*key)) {
                    let place = self.at(Step::Key(key.clone()), |walk| walk.place.clone());
                    self.found.extras.push(Extra {
                        place,
                        value: value.clone(),
                        managers: Vec::new(),
                        is_deployed: false,
                    });
                }
            }
            (Value::Array(live), Value::Array(wanted)) => {
                if let Some(keys) = item_keys(live, claims) {
                    return self.lists(live, &keys, wanted, claims).into();
                }
            }
            _ => self.supersede(live),
        }
        wanted.clone()
    }

    fn maps(
        &mut self,
        live: &Map<String, Value>,
        wanted: &Map<String, Value>,
        claims: &[Claim<'_>],
    ) -> Map<String, Value> {
        let mut merged = wanted.clone();
        for (key, held) in live {
            let mark = format!("f:{key}");
            let claims = descend(claims, |fields| fields.get(&mark));
            let value = self.at(Step::Key(key.clone()), |walk| match wanted.get(key) {
                Some(wanted) => Some(walk.values(held, wanted, &claims)),
                None => walk.unwanted(held, &claims),
            });
            merged.extend(value.map(|value| (key.clone(), value)));
        }
        merged
    }

    /// The body's items keep its order. Any other stays behind the item that it followed.
    fn lists(&mut self, live: &[Value], keys: &[Value], wanted: &[Value], claims: &[Claim<'_>]) -> Vec<Value> {
        let mut groups: Vec<Vec<Value>> = wanted.iter().map(|item| vec![item.clone()]).collect();
        let (mut leading, mut last_wanted) = (Vec::new(), None);
        for (held, key) in live.iter().zip(keys) {
            let claims = descend(claims, |fields| item_fields(fields, held));
            let is_default = |field: &str| {
                field == "protocol"
                    || claims.iter().any(|claim| claim.is_wefts() && leaves_to_default(claim.fields, field))
            };
            let is_same = |item: &Value| {
                has_key(item, key) && key.entries().all(|(field, held)| item[field] == *held || is_default(field))
            };
            self.at(Step::Item(key.clone()), |walk| match wanted.iter().position(is_same) {
                Some(index) => {
                    groups[index][0] = walk.values(held, &wanted[index], &claims);
                    last_wanted = Some(index);
                }
                None => {
                    last_wanted.map_or(&mut leading, |index| &mut groups[index]).extend(walk.unwanted(held, &claims))
                }
            });
        }
        leading.into_iter().chain(groups.into_iter().flatten()).collect()
    }

    /// What stays of a live value that the body does not have.
    fn unwanted(&mut self, live: &Value, claims: &[Claim<'_>]) -> Option<Value> {
        let is_dropped = claims.iter().any(Claim::is_wefts);
        let has_parts = !claims.is_empty() && !is_atomic(claims) && (live.is_object() || live.is_array());
        if has_parts && !self.place.is_item() {
            let (extras, released) = (self.found.extras.len(), self.released.len());
            let rest = self.parts_that_stay(live, claims);
            // Defaults go with the last field that anyone had set beside them.
            let is_claimed = self.found.extras[extras..].iter().any(Extra::is_managed);
            if is_claimed || !is_dropped && self.released.len() == released {
                return Some(rest);
            }
            self.found.extras.truncate(extras);
            return None;
        }
        let keeps_it = |claim: &&Claim<'_>| !is_dropped || claim.role == Role::Other && claim.is_whole();
        let mut managers: Vec<String> = claims.iter().filter(keeps_it).map(|claim| claim.manager.into()).collect();
        managers.dedup();
        if is_dropped && managers.is_empty() {
            self.found.drops_shared |= claims.iter().any(|claim| claim.role != Role::Applied && claim.is_whole());
            self.released.push(self.place.clone());
            self.supersede(live);
            return None;
        }
        if claims.is_empty() {
            managers.clone_from(&self.presumed_managers);
        }
        if self.without.iter().any(|extra| extra.place == self.place && extra.value == *live) {
            self.released.push(self.place.clone());
            return None;
        }
        // An item stays or goes as a whole, so what is in it is not listed.
        let extras = self.found.extras.len();
        let rest = if is_dropped && has_parts { self.parts_that_stay(live, claims) } else { live.clone() };
        self.found.extras.truncate(extras);
        let is_deployed = !claims.is_empty() && claims.iter().all(|claim| claim.role == Role::DeploymentTool);
        self.found.extras.push(Extra { place: self.place.clone(), value: live.clone(), managers, is_deployed });
        Some(rest)
    }

    fn parts_that_stay(&mut self, live: &Value, claims: &[Claim<'_>]) -> Value {
        match live {
            Value::Object(map) => {
                let key = match self.place.0.last() {
                    Some(Step::Item(Value::Object(key))) => key.clone(),
                    _ => Map::new(),
                };
                self.maps(map, &key, claims).into()
            }
            Value::Array(items) => match item_keys(items, claims) {
                Some(keys) => self.lists(items, &keys, &[], claims).into(),
                None => live.clone(),
            },
            _ => live.clone(),
        }
    }

    fn supersede(&mut self, live: &Value) {
        if !live.is_object() && !live.is_array() {
            self.found.superseded.push((self.place.clone(), live.clone()));
        }
    }
}

#[cfg(test)]
mod tests;
