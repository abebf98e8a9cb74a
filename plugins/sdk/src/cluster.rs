//! Live objects other than a selected object's own twin. Their kind must be in the `read` grant.

use crate::glue::host::{cluster, context};
use crate::{Result, Snapshot};

/// Whether this run has live state.
pub fn is_online() -> bool {
    context::online()
}

/// One live object, or `None` if it does not exist. `namespace` is `None` for a cluster-wide kind.
pub fn lookup(kind: &str, namespace: Option<&str>, name: &str) -> Result<Option<Snapshot>> {
    Ok(cluster::lookup(kind, namespace, name)?.map(Snapshot))
}

/// The live objects that match a label selector; an empty one matches all.
pub fn search(kind: &str, namespace: Option<&str>, label_selector: &str) -> Result<Vec<Snapshot>> {
    Ok(cluster::search(kind, namespace, label_selector)?.into_iter().map(Snapshot).collect())
}
