//! The values that a user gives a chart.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::manifest::limits::MAX_INPUT_BYTES;
use crate::manifest::{ConfigFile, sops};
use crate::report::Reporter;

/// Later ones win. Each file is read once, since it may be a pipe and Helm runs several times.
#[derive(Clone, Default)]
pub struct Values {
    pub(super) files: Vec<File>,
    /// Each as a flag of Helm's, with its value.
    pub(super) sets: Vec<String>,
    pub(super) is_inherited: bool,
    /// All of them, if that is known without asking Helm.
    pub(super) merged: Option<Value>,
}

#[derive(Clone)]
pub struct File {
    pub name: String,
    /// `None` for a URL, which Helm fetches.
    pub bytes: Option<Vec<u8>>,
}

impl Values {
    /// `name` stands for them in messages. `is_inherited` says that they came from Helm's record.
    pub fn of(name: &str, values: Value, is_inherited: bool) -> Self {
        let file = File { name: name.into(), bytes: Some(values.to_string().into()) };
        Self { files: vec![file], sets: Vec::new(), is_inherited, merged: Some(values) }
    }

    /// This blocks while a pipe is read.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let name = path.display().to_string();
        let bytes =
            if name.contains("://") { None } else { Some(read(path).with_context(|| format!("cannot read {name}"))?) };
        // Any other fault is Helm's to find, since it reads YAML in its own way.
        if let Some(file) = bytes.as_ref().and_then(|bytes| ConfigFile::parse(&name, bytes, &Reporter::default()).ok())
        {
            sops::refuse_values(&file.value, &name)?;
        }
        self.files.push(File { name, bytes });
        self.merged = None;
        Ok(())
    }

    pub fn add_map(&mut self, name: &str, values: &Value) {
        self.files.push(File { name: name.into(), bytes: Some(values.to_string().into()) });
        self.merged = None;
    }

    /// `setting` is what Helm's `--set` takes.
    pub fn add_setting(&mut self, setting: &str) {
        self.add_flag(format!("--set={setting}"));
    }

    /// `key` is a path as in `--set`.
    pub fn add_value(&mut self, key: &str, value: &Value) {
        // Helm reads a number in JSON as a float, and would print a large one as `1e+06`.
        let flag = if value.is_i64() { "--set" } else { "--set-json" };
        self.add_flag(format!("{flag}={key}={value}"));
    }

    fn add_flag(&mut self, flag: String) {
        self.sets.push(flag);
        self.merged = None;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.sets.is_empty()
    }
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_INPUT_BYTES { Err(std::io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}
