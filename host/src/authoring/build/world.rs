//! Chooses the WIT and the world that a Python or JavaScript plugin is built for.
//!
//! A folder's helper and its `wit` may come from different releases, since each is supplied only if it is missing. The
//! helper decides, because the plugin's source is written against it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::authoring::Hook;
use crate::authoring::scaffold::{WIT, write};
use crate::plugin::Language;
use crate::report::Reporter;

const WITH_HOOKS: &str = "plugin-with-hooks";

pub struct World {
    /// The folder of the WIT.
    pub wit: PathBuf,
    /// The version of the WIT's package, if it states one.
    pub version: Option<String>,
    pub has_hooks: bool,
}

impl World {
    /// If the helper needs a later WIT than the folder has, Weft's own is written under `scratch`.
    pub fn of(folder: &Path, language: Language, scratch: &Path, reporter: &Reporter) -> Result<Self> {
        let read = |name: &str| {
            let path = folder.join(name);
            let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            anyhow::Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let (helper, (wit_file, current)) = (language.helper(), WIT);
        let (has_hooks, own) = (read(helper)?.contains(WITH_HOOKS), read(wit_file)?);
        if !has_hooks {
            let source = read(language.source())?;
            // This cannot be an error, because a plugin from before hooks may use such a name for something else.
            for name in Hook::ALL.map(Hook::function).into_iter().filter(|name| defines(&source, name)) {
                reporter.warn(format!(
                    "{helper} is too old for hooks, so Weft will not call `{name}`; if that is a hook, delete {helper} \
                     and wit/ in {}, and build again",
                    folder.display()
                ));
            }
        } else if !own.contains(WITH_HOOKS) {
            reporter.note(format!("{wit_file} is older than {helper}, so it is not used; delete wit/ to renew it"));
            write(&scratch.join(wit_file), current)?;
            return Ok(Self { wit: scratch.join("wit"), version: version_of(current), has_hooks });
        }
        Ok(Self { wit: folder.join("wit"), version: version_of(&own), has_hooks })
    }

    pub fn name(&self) -> &'static str {
        if self.has_hooks { WITH_HOOKS } else { "plugin" }
    }
}

fn version_of(wit: &str) -> Option<String> {
    let rest = wit.lines().find_map(|line| line.trim().strip_prefix("package weft:plugin@"))?;
    Some(rest.split_once(';')?.0.trim().into())
}

/// Whether a line of Python or JavaScript looks like the start of a method or a property of this name.
fn defines(source: &str, name: &str) -> bool {
    source.lines().any(|line| {
        let line = line.trim_start().trim_start_matches("async ").trim_start_matches("def ");
        line.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with(['(', ':', ',', '=']))
    })
}
