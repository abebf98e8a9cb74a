//! The objects that a pipeline works on, each with a journal of the edits made to it.

use std::sync::Arc;

use crate::manifest::{FieldChange, Object, Scopes};

/// Cheap to clone: an entry is copied only when one of the clones edits it.
#[derive(Clone, Default)]
pub struct Set {
    pub entries: Vec<Arc<Entry>>,
    pub scopes: Scopes,
}

#[derive(Clone)]
pub struct Entry {
    pub object: Object,
    pub edits: Vec<Edit>,
    pub added_by: Option<Arc<str>>,
    pub discarded_by: Option<Arc<str>>,
    /// The step that asked for a recreate, and its reason.
    pub recreate: Option<(Arc<str>, String)>,
    /// Whether the object's kind, namespace and name come from the user or a built-in plugin. If not, a user's plugin
    /// needs a `read` grant to see its live version. Otherwise a plugin could read any live object by adding or
    /// renaming one to match it.
    pub has_trusted_identity: bool,
}

/// One changed field. A Secret's values are masked before they get here.
#[derive(Clone)]
pub struct Edit {
    pub step: Arc<str>,
    pub change: FieldChange,
}

impl Entry {
    pub fn new(object: Object) -> Self {
        Self {
            object,
            edits: Vec::new(),
            added_by: None,
            discarded_by: None,
            recreate: None,
            has_trusted_identity: true,
        }
    }
}

impl Set {
    /// The entries that have not been discarded, each with its index.
    pub fn present(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.entries.iter().map(Arc::as_ref).enumerate().filter(|(_, entry)| entry.discarded_by.is_none())
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.present().map(|(_, entry)| &entry.object)
    }

    pub fn entry_mut(&mut self, index: usize) -> &mut Entry {
        Arc::make_mut(&mut self.entries[index])
    }
}
