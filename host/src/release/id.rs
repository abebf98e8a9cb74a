//! What names a release, and the names that follow from it.

use std::fmt;

use anyhow::Result;

use super::marks;
use crate::manifest::{ObjectId, check_dns_label};

/// The same as Helm's, so that any of its releases can be adopted under its own name.
const MAX_NAME_LENGTH: usize = 53;

/// It displays as `namespace/name`.
#[derive(Debug, Clone)]
pub struct ReleaseId {
    pub name: String,
    pub namespace: String,
    /// The value of the `part-of` label on its members.
    pub apply_set: String,
}

impl ReleaseId {
    pub fn new(name: &str, namespace: &str) -> Result<Self> {
        check_dns_label("release name", name, MAX_NAME_LENGTH)?;
        check_dns_label("namespace", namespace, 63)?;
        let apply_set = marks::apply_set_id(&record_name(name), namespace);
        Ok(Self { name: name.into(), namespace: namespace.into(), apply_set })
    }

    /// The name of the record's head Secret, and of the Lease.
    pub fn record_name(&self) -> String {
        record_name(&self.name)
    }

    /// The Namespace that holds the record.
    pub fn own_namespace(&self) -> ObjectId {
        ObjectId::new("Namespace", None, &self.namespace)
    }

    pub fn is_own_namespace(&self, id: &ObjectId) -> bool {
        id.kind.is("Namespace") && id.name == self.namespace
    }

    /// Selects the objects that bear the release's label.
    pub fn label_selector(&self) -> String {
        format!("{}={}", marks::PART_OF, self.apply_set)
    }
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

fn record_name(release: &str) -> String {
    format!("weft.{release}")
}
