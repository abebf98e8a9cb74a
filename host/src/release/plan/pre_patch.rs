//! The patch that goes before an apply, where an apply alone would be refused or would leave too much behind.

use std::borrow::Cow;

use serde_json::Value;

use super::desired::{DesiredObject, WriteOptions};
use crate::release::ownership::managed_fields;
use crate::release::ownership::merge::{Extra, merge};

/// The patch gives the object the whole of its new content in one write, so a workload rolls out only once. The apply
/// that follows changes no value, and only makes the fields Weft's.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PrePatch {
    /// The live values that go, although the body never had them.
    pub without: Vec<Extra>,
    /// Moves the other managers' field sets to the body's API version.
    pub migrates_managers: bool,
}

impl PrePatch {
    /// As a JSON merge patch of the live object.
    pub fn body(&self, desired: &DesiredObject, live: &Value, options: WriteOptions) -> Value {
        let base = self.base(desired, live, options);
        merge_patch(live, &merge(&base, &desired.body, &self.without).object)
    }

    /// The live object, with the managers that it has once it is patched.
    pub fn base<'a>(&self, desired: &DesiredObject, live: &'a Value, options: WriteOptions) -> Cow<'a, Value> {
        let mut base = Cow::Borrowed(live);
        if self.migrates_managers {
            base.to_mut()["metadata"]["managedFields"] = managed_fields::migrated(live);
        }
        if options.adopt
            && let Some(managed) = managed_fields::taken_over(&base, &desired.body)
        {
            base.to_mut()["metadata"]["managedFields"] = managed;
        }
        base
    }
}

fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    changed
        .map(|(key, value)| (key.clone(), merge_patch(old.get(key).unwrap_or(&Value::Null), value)))
        .chain(removed)
        .collect()
}
