//! The terms on which Weft pulls for someone other than the user who runs it.

use std::sync::Arc;

use anyhow::{Result, ensure};
use oci_spec::distribution::Reference;
use serde_json::Value;

use crate::error::{Error, ErrorKind};

#[derive(Clone)]
pub struct Tenant {
    /// Each is a host, or a host and the first parts of a repository.
    pub allowed: Arc<[String]>,
    /// The `auths` of a Docker config.
    pub logins: Value,
}

impl Tenant {
    pub(super) fn check(&self, reference: &Reference) -> Result<()> {
        let place = format!("{}/{}/", reference.registry(), reference.repository());
        ensure!(
            self.allowed.iter().any(|prefix| place.starts_with(&format!("{prefix}/"))),
            Error::new(ErrorKind::Refused, "it is not on the controller's allow-list")
                .advise(format!("the controller's operator can pass `--allow-registry {}`", reference.registry()))
        );
        Ok(())
    }
}

impl std::fmt::Debug for Tenant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tenant").field("allowed", &self.allowed).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_allows_only_whole_parts() {
        let tenant = Tenant { allowed: ["a.test".into(), "b.test/team".into()].into(), logins: Value::Null };
        let allows = |reference: &str| tenant.check(&reference.parse().unwrap()).is_ok();
        assert!(["a.test/x:1", "b.test/team:1", "b.test/team/x:1"].into_iter().all(allows));
        assert!(
            !["a.test.c.test/x:1", "a.test:5000/x:1", "b.test/teams/x:1", "c.test/a.test/x"].into_iter().any(allows)
        );
    }
}
