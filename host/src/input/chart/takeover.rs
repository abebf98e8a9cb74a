//! Helm's own record of a release that Weft takes over.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::Moment;
use super::output::{Output, fingerprint, objects_in};
use crate::error::{Error, ErrorKind};
use crate::input::destination::{Reads, ServedKind};
use crate::manifest::fields::Fields;
use crate::manifest::limits::MAX_INPUT_BYTES;
use crate::manifest::{GroupKind, Object};
use crate::report::Reporter;
use crate::suggest::abridged;

/// Helm finds its records by this label, whose value is `helm`.
pub const OWNER: &str = "owner";
/// Its value once Weft has taken the release over.
pub const RETIRED: &str = "retired-by-weft";
const SHOWN_OBJECTS: usize = 5;

/// The latest revision.
pub struct HelmRelease {
    revision: u32,
    pub values: Value,
    /// Without hooks.
    objects: Vec<Object>,
}

impl HelmRelease {
    pub async fn find(reads: &dyn Reads, name: &str, namespace: &str) -> Result<Self> {
        let secrets = ServedKind {
            kind: GroupKind::named("Secret"),
            version: "v1".into(),
            plural: "secrets".into(),
            namespaced: true,
        };
        let selector = format!("name={name},{OWNER} in (helm,{RETIRED})");
        let records = reads.list(&secrets, Some(namespace), &selector).await.context("cannot read Helm's record")?;
        let revision_of = |record: &Value| record.label("version").and_then(|number| number.parse::<u32>().ok());
        let Some((revision, latest)) = records
            .iter()
            .filter_map(|record| revision_of(record).zip(Some(record)))
            .max_by_key(|(revision, _)| *revision)
        else {
            let problem = format!("there is no Helm release `{name}` in namespace `{namespace}`");
            bail!(
                Error::new(ErrorKind::NotFound, problem)
                    .advise("`helm list -A` shows them; Weft reads only those that are stored in Secrets")
            );
        };
        let status = latest.label("status").unwrap_or_default();
        ensure!(
            status == "deployed",
            Error::new(
                ErrorKind::Blocked,
                format!("revision {revision} of the Helm release `{name}` is `{status}`, and not `deployed`")
            )
            .advise("finish it with Helm first, or run `helm rollback`")
        );
        // The parser's own message could quote a password.
        let mut release = decode(latest["data"]["release"].text()).ok_or_else(|| {
            Error::new(ErrorKind::Unreadable, format!("Helm's record in the Secret `{}` is damaged", latest.name()))
        })?;
        Ok(Self {
            revision,
            values: release.take_key("config").filter(Value::is_object).unwrap_or(json!({})),
            objects: objects_in(release["manifest"].text()),
        })
    }

    pub(super) fn moment(&self) -> Moment {
        Moment { is_upgrade: self.revision > 1, revision: self.revision }
    }

    pub(super) fn next_moment(&self) -> Moment {
        Moment { is_upgrade: true, revision: self.revision.saturating_add(1) }
    }

    pub(super) fn has_the_objects_of(&self, output: &Output) -> bool {
        fingerprint(&self.objects) == fingerprint(output.deployed().filter(|object| !object.is_hook()))
    }

    /// Tells the user how the chart's `output` stands to what Helm has applied.
    pub(super) fn compare(&self, output: &Output, is_same: bool, namespace: &str, reporter: &Reporter) {
        let revision = self.revision;
        if is_same {
            return reporter
                .note(format!("the chart gives the same objects as Helm's revision {revision}, so no hook runs"));
        }
        reporter.warn(format!(
            "the chart does not give the same objects as Helm's revision {revision}, so this is also an upgrade; to keep the two apart, give the chart's version that `helm list` shows"
        ));
        let place = |object: &Object| {
            (object.id.kind.clone(), object.id.namespace().unwrap_or(namespace).to_string(), object.id.name.clone())
        };
        let is_gone = |old: &&Object| !output.deployed().any(|new| place(new) == place(old));
        let left: Vec<_> = self.objects.iter().filter(is_gone).map(|object| &object.id).collect();
        if !left.is_empty() {
            reporter.warn(format!(
                "the chart no longer has these of Helm's objects, which stay and belong to no release: {}",
                abridged(left, SHOWN_OBJECTS)
            ));
        }
    }
}

/// Helm stores gzipped JSON in base64, and a Secret puts that in base64 again.
fn decode(data: &str) -> Option<Value> {
    let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(data).ok()?).ok()?;
    let mut json = Vec::new();
    GzDecoder::new(packed.as_slice()).take(MAX_INPUT_BYTES).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
