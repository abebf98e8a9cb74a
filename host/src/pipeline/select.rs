//! A step's `select` and `exclude`: which objects it works on.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifest::{AnnotationSelector, GroupKind, LabelSelector, Object, ObjectId};

/// An object must match every key that is given, and any one entry of a list.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Select {
    /// Each as `Kind.group`, or alone for the core group.
    #[schemars(with = "Option<Vec<String>>")]
    pub kinds: Option<Vec<GroupKind>>,
    pub names: Option<Vec<String>>,
    pub namespaces: Option<Vec<String>>,
    /// A label selector, such as `tier=web,env in (a,b)`.
    #[schemars(with = "Option<String>")]
    pub labels: Option<LabelSelector>,
    /// A selector on annotations, such as `example.com/owner=payments,!example.com/skip`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub annotations: Option<AnnotationSelector>,
    /// The `exclude` of a step, in the selection that it runs with. No file has this key.
    #[serde(skip)]
    pub except: Option<Box<Select>>,
}

impl Select {
    pub fn matches(&self, object: &Object) -> bool {
        self.matches_value(&object.id, &object.value)
    }

    pub fn matches_value(&self, id: &ObjectId, object: &Value) -> bool {
        let is_listed = |list: &Option<Vec<String>>, value: Option<&str>| {
            list.as_ref().is_none_or(|list| list.iter().any(|listed| Some(listed.as_str()) == value))
        };
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&id.kind))
            && is_listed(&self.names, Some(&id.name))
            && is_listed(&self.namespaces, id.namespace())
            && self.labels.as_ref().is_none_or(|labels| labels.matches(object))
            && self.annotations.as_ref().is_none_or(|annotations| annotations.matches(object))
            && !self.except.as_ref().is_some_and(|except| except.matches_value(id, object))
    }

    /// Whether no key narrows it.
    pub fn matches_everything(&self) -> bool {
        let Self { kinds, names, namespaces, labels, annotations, except } = self;
        (kinds.is_none() && names.is_none() && namespaces.is_none() && except.is_none())
            && labels.as_ref().is_none_or(|labels| *labels == LabelSelector::default())
            && annotations.as_ref().is_none_or(|annotations| *annotations == AnnotationSelector::default())
    }

    /// A listed name or namespace that is written as a pattern. It is taken literally, so it can hardly match.
    pub fn wildcard(&self) -> Option<&str> {
        self.names.iter().chain(&self.namespaces).flatten().map(String::as_str).find(|name| name.contains(['*', '?']))
    }

    pub fn goes_by_kind_alone(&self) -> bool {
        *self == Self { kinds: self.kinds.clone(), ..Self::default() }
    }

    /// Restricts the selection to the kinds that a plugin handles. An empty `handled` means that it handles every kind.
    pub fn narrow(&mut self, handled: &[GroupKind]) {
        if !handled.is_empty() {
            self.kinds.get_or_insert_with(|| handled.to_vec()).retain(|kind| handled.contains(kind));
        }
    }

    /// Finds a likely typo in `kinds`. Returns a listed kind that no object has, and a kind among the objects that
    /// differs from it only in case or group.
    pub fn near_miss<'a>(&self, objects: impl Iterator<Item = &'a Object>) -> Option<(&GroupKind, &'a GroupKind)> {
        let listed = self.kinds.as_deref()?;
        let present: IndexSet<&GroupKind> = objects.map(|object| &object.id.kind).collect();
        listed.iter().filter(|wanted| !present.contains(wanted)).find_map(|wanted| {
            let is_near = |kind: &&&GroupKind| !listed.contains(kind) && wanted.kind.eq_ignore_ascii_case(&kind.kind);
            Some((wanted, *present.iter().find(is_near)?))
        })
    }
}
