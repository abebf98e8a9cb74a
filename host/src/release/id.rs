//! What names a release, and the names that follow from it.

use std::fmt;

use anyhow::{Result, ensure};

use super::marks;
use crate::error::Error;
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
        check_name(name)?;
        check_dns_label("namespace", namespace, 63)?;
        let apply_set = marks::apply_set_id(&record_name(name), namespace);
        Ok(Self { name: name.into(), namespace: namespace.into(), apply_set })
    }

    /// The name of the record's head Secret, and of the Lease.
    pub fn record_name(&self) -> String {
        record_name(&self.name)
    }

    /// How the name of each Secret of a pending plan begins. Its index follows.
    pub fn pending_plan_prefix(name: &str) -> String {
        format!("{}.plan.", record_name(name))
    }

    /// The command that mends the record, as a message quotes it.
    pub fn repair_command(&self) -> String {
        format!("`weft repair {} -n {}`", self.name, self.namespace)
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

fn check_name(name: &str) -> Result<()> {
    let is_label = |label| check_dns_label("release name", label, MAX_NAME_LENGTH).is_ok();
    ensure!(
        name.len() <= MAX_NAME_LENGTH && name.split('.').all(is_label),
        Error::invalid(format!("`{name}` is not a valid release name")).advise(format!(
            "use at most {MAX_NAME_LENGTH} lower-case letters and digits, with dashes or single dots between them"
        ))
    );
    Ok(())
}

/// A release's other Secrets add two segments to this name, of which the second is a number. A release whose own name
/// ends in a number could therefore pass for one of those. Its prefix has its count of dots, which says where it ends.
fn record_name(release: &str) -> String {
    match release.rsplit_once('.') {
        Some((_, last)) if last.bytes().all(|byte| byte.is_ascii_digit()) => {
            format!("weft-{}.{release}", release.matches('.').count())
        }
        _ => format!("weft.{release}"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn a_name_is_valid_if_helm_takes_it() {
        for name in ["r", "7", "my.app", "a-b.c-d.1", &"a".repeat(53)] {
            assert!(check_name(name).is_ok(), "{name}");
        }
        for name in ["", ".", "a.", ".a", "a..b", "a-.b", "a.-b", "My.app", "a_b", "a/b", &("a.".repeat(26) + "ab")] {
            assert!(check_name(name).is_err(), "{name}");
        }
    }

    #[test]
    fn no_two_releases_share_the_name_of_a_secret() {
        const HASH: &str = "0123456789abcdef0123";
        let (mut names, mut owners) = (vec!["a".to_string(), "0".into()], HashMap::new());
        for index in 0..700 {
            names.extend(["a", "0", "plan", HASH].map(|segment| format!("{}.{segment}", names[index])));
        }
        for name in &names {
            let head = record_name(name);
            for secret in [format!("{head}.{HASH}.0"), ReleaseId::pending_plan_prefix(name) + "0", head] {
                assert_eq!(owners.insert(secret, name), None, "{name}");
            }
        }
        assert_eq!(
            ["shop", "7", "my.app", "app.1"].map(record_name),
            ["weft.shop", "weft.7", "weft.my.app", "weft-1.app.1"]
        );
    }
}
