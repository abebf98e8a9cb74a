//! The documents of a file as they are written, for a reader that does not take them for objects.

use std::sync::atomic::AtomicUsize;

use anyhow::Result;

use super::{ConfigFile, pieces};
use crate::manifest::source::{Document, Source};
use crate::manifest::{Origin, Pointer, yaml};
use crate::report::Reporter;

impl ConfigFile {
    /// Each document of a YAML or JSON file. `name` stands for the bytes in messages. Aliases draw on `alias_budget`.
    pub fn parse_all(name: &str, bytes: &[u8], alias_budget: &AtomicUsize, reporter: &Reporter) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for piece in pieces(&Source::decode(name.into(), bytes)?)? {
            for Document { value, origin, warnings } in piece.parse(alias_budget)? {
                for warning in &warnings {
                    reporter.warn(warning);
                }
                files.push(Self { value, origin });
            }
        }
        files.into_iter().map(Self::without_stray_tags).collect()
    }

    /// Refuses a value that starts with an unquoted `!`.
    pub fn without_stray_tags(self) -> Result<Self> {
        match &self.origin {
            Origin::File { chunk, .. } if chunk.text().contains('!') => yaml::refuse_stray_tags(chunk).map(|()| self),
            _ => Ok(self),
        }
    }
}

impl Origin {
    /// The file, and the line of the field at a pointer. It is for Weft's own files, which are no templates or Lists.
    pub fn position_in_config(&self, at: &str) -> Option<(String, usize)> {
        let Self::File { chunk, line, .. } = self else { return None };
        let found = Pointer::parse(at).ok().and_then(|at| yaml::locate(chunk.text(), *line, &at));
        Some((chunk.source.name.clone(), chunk.lines_before + found.unwrap_or(*line)))
    }
}
