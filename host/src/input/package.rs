//! A package: its parameters, templates, components and dependencies.

pub mod archive;
mod component;
mod file;
mod installed;
mod kube_version;
mod resolve;
mod template;
mod tree;
mod values;

use std::path::Path;

use anyhow::{Result, bail};

use crate::error::{Error, ErrorKind};
use crate::manifest::{self, GroupKind, split_api_version};

pub use file::{FILE_NAME, PackageFile};
pub use installed::{Installed, Setting, ValueChange};
pub use resolve::Choices;
pub use tree::{Tree, is_archive, is_package};
pub use values::Layer;

/// Whether a file's name marks it as a manifest, or as a `.j2` template of one.
pub fn is_manifest_or_template(file: &Path) -> bool {
    manifest::is_manifest(file.to_string_lossy().to_lowercase().trim_end_matches(".j2").as_ref())
}

/// The kind and the version in `GROUP/VERSION/KIND`, or in `v1/KIND`.
pub fn split_api(api: &str) -> Option<(GroupKind, &str)> {
    let (api_version, kind) = api.rsplit_once('/')?;
    let (group, version) = split_api_version(api_version);
    let is_valid = version.starts_with('v') && !version.contains(['.', '/']) && kind.starts_with(char::is_uppercase);
    is_valid.then(|| (GroupKind::new(group, kind), version))
}

/// Combines the problems into one error, so that the user sees them all at once. Succeeds if there are none.
fn report_all(mut problems: Vec<Error>) -> Result<()> {
    match problems.len() {
        0 => Ok(()),
        1 => bail!(problems.remove(0).or_kind(ErrorKind::Invalid)),
        count => bail!(problems.into_iter().fold(Error::invalid(format!("{count} problems")), Error::followed_by)),
    }
}
