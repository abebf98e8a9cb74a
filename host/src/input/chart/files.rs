//! A chart's files, and what can be told from them without rendering.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex::bytes::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use super::Chart;
use crate::input::package::archive;
use crate::input::tools::CHART;
use crate::manifest::{self, ConfigFile, Object, Text};
use crate::report::Reporter;

const LOOKUP: &str = r#"\blookup\s+["$.(`]"#;
/// The template functions that give another result each time.
const RANDOM: &str = r"[({|=]-?\s*(rand[A-Z]\w*|uuidv4|now|ago|shuffle|bcrypt|htpasswd|encryptAES|gen[A-Z]\w*)\b";
/// How deep packed subcharts are looked into.
const MAX_DEPTH: usize = 8;

#[derive(Default)]
pub struct Files {
    /// By the path from the chart's folder.
    pub contents: BTreeMap<PathBuf, Vec<u8>>,
    pub digest: String,
    pub name: String,
    pub version: String,
    pub uses_lookup: bool,
    pub may_be_random: bool,
    /// Those in a `crds/` folder, whether or not its subchart is enabled.
    pub crds: Vec<Object>,
}

impl Files {
    pub fn read(chart: &Chart) -> Result<Self> {
        let contents = contents_of(&chart.folder).with_context(|| format!("cannot read the chart {}", chart.label))?;
        let mut digest = Sha256::new();
        for (path, bytes) in &contents {
            digest.update(path.to_string_lossy().replace('\\', "/"));
            digest.update(Sha256::digest(bytes));
        }
        // Helm says what is wrong with this file.
        let described =
            contents.get(Path::new(CHART)).and_then(|bytes| ConfigFile::parse(CHART, bytes, &Reporter::default()).ok());
        let [name, version] = ["name", "version"].map(|key| match described.as_ref().map(|file| &file.value[key]) {
            Some(Value::String(text)) => text.clone(),
            other => other.map(Value::to_string).unwrap_or_default(),
        });
        let mut files = Self { digest: hex::encode(digest.finalize()), name, version, ..Self::default() };
        files.scan(&contents, &[Regex::new(LOOKUP)?, Regex::new(RANDOM)?], 0);
        Ok(Self { contents, ..files })
    }

    fn scan(&mut self, contents: &BTreeMap<PathBuf, Vec<u8>>, patterns: &[Regex; 2], depth: usize) {
        for (path, bytes) in contents {
            let is_under = |folder: &str| path.parent().is_some_and(|parent| parent.iter().any(|part| part == folder));
            if is_under("templates") {
                self.uses_lookup |= patterns[0].is_match(bytes);
                self.may_be_random |= patterns[1].is_match(bytes);
            } else if is_under("charts") && path.extension().is_some_and(|ending| ending == "tgz") {
                let unpack = || archive::unpack(bytes.as_slice()).and_then(|folder| contents_of(folder.path())).ok();
                match (depth < MAX_DEPTH).then(unpack).flatten() {
                    Some(subchart) => self.scan(&subchart, patterns, depth + 1),
                    // A second render then shows whether it is.
                    None => self.may_be_random = true,
                }
            } else if is_under("crds") && manifest::is_manifest(path) {
                let text = Text::Bytes { name: path.display().to_string(), bytes: bytes.clone() };
                let objects = manifest::read_texts_unchecked(vec![text], &Reporter::default()).unwrap_or_default();
                self.crds.extend(objects.into_iter().filter(|object| object.id.kind.is_crd()));
            }
        }
    }
}

/// Helm follows links too. A chart at the top of a repository has folders that are none of its own.
fn contents_of(folder: &Path) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let is_own = |entry: &DirEntry| {
        let is_foreign = entry.file_name() == ".git" || entry.file_name() == "node_modules";
        entry.depth() == 0 || !is_foreign && !entry.path().join("CACHEDIR.TAG").exists()
    };
    let mut found = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_own) {
        let entry = entry?;
        if entry.file_type().is_file() {
            found.push((entry.metadata()?.len(), entry.into_path()));
        }
    }
    archive::check_size(found.iter().map(|(length, _)| *length))?;
    found.into_iter().map(|(_, path)| Ok((path.strip_prefix(folder)?.into(), fs::read(&path)?))).collect()
}
