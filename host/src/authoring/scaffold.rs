//! Makes the folder of a new plugin, with all that it needs to build.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Hook;
use crate::error::Error;
use crate::manifest::check_dns_label;
use crate::plugin::Language;

type Files = &'static [(&'static str, &'static str)];

macro_rules! files {
    ($from:literal: $($path:literal),*) => {
        &[$(($path, include_str!(concat!("../../", $from, "/", $path)))),*]
    };
}

pub(super) const WIT: (&str, &str) = ("wit/plugin.wit", include_str!("../../wit/plugin.wit"));
const README: Files = files!("templates/common": "README.md");
const SDK: Files = files!("templates": "sdk/src/cluster.rs", "sdk/src/context.rs", "sdk/src/error.rs", "sdk/src/glue.rs", "sdk/src/lib.rs", "sdk/src/metadata.rs", "sdk/src/needs.rs", "sdk/src/object.rs", "sdk/src/pointer.rs", "sdk/src/quantity.rs", "sdk/src/readiness.rs", "sdk/src/review.rs", "sdk/src/snapshot.rs", "sdk/src/system.rs");
const IGNORED: &str = "*.wasm\n.venv/\n.zig-cache/\n__pycache__/\nnode_modules/\ntarget/\ntypings/\n";

/// What a new plugin does.
struct Example {
    /// Main sources, which replace those of [`Language::own_files`].
    sources: Files,
    cases: Files,
    summary: &'static str,
    /// A command that shows it at work.
    trial: &'static str,
}

impl Example {
    fn of(hook: Option<Hook>) -> Self {
        match hook {
            None => Self {
                sources: &[],
                cases: files!("templates/common": "tests/adds-the-label/input.yaml", "tests/adds-the-label/step.yaml",
                    "tests/adds-the-label/expected.yaml"),
                summary: "Gives every object a label, unless it has that one",
                trial: "weft render -f tests/adds-the-label/input.yaml --plugins . --explain",
            },
            Some(Hook::Readiness) => Self {
                sources: files!("templates/readiness": "src/lib.rs", "main.go", "plugin.py", "plugin.js", "plugin.ts",
                    "plugin.c", "plugin.zig"),
                cases: files!("templates/readiness": "tests/judges-the-phase/input.yaml",
                    "tests/judges-the-phase/step.yaml", "tests/judges-the-phase/expected-readiness.yaml"),
                summary: "Waits for a Backup until its phase is Completed",
                trial: "weft readiness -f tests/judges-the-phase/input.yaml --plugins .",
            },
            Some(Hook::Review) => Self {
                sources: files!("templates/review": "src/lib.rs", "main.go", "plugin.py", "plugin.js", "plugin.ts",
                    "plugin.c", "plugin.zig"),
                cases: files!("templates/review": "tests/allows-what-runs-already/input.yaml",
                    "tests/allows-what-runs-already/live.yaml", "tests/allows-what-runs-already/step.yaml",
                    "tests/allows-what-runs-already/expected-plan.yaml", "tests/refuses-another-registry/input.yaml",
                    "tests/refuses-another-registry/step.yaml", "tests/refuses-another-registry/error.txt"),
                summary: "Refuses a plan that brings in an image from another registry",
                trial: "weft plan trial -f tests/refuses-another-registry/input.yaml --plugins .   # needs a cluster",
            },
        }
    }
}

impl Language {
    pub(super) fn source(self) -> &'static str {
        self.own_files()[0].0
    }

    /// The helper library's main file.
    pub(super) fn helper(self) -> &'static str {
        self.helpers()[0].0
    }

    /// The files that the plugin's author edits, with the main source first.
    ///
    /// `Cargo.toml` is stored as `Cargo.toml.in`, because Cargo does not package a folder that has its own manifest.
    fn own_files(self) -> Files {
        match self {
            Self::Rust => files!("templates/rust": "src/lib.rs", "Cargo.toml.in", "sdk/Cargo.toml.in"),
            Self::Go | Self::GoCommand => files!("templates/go": "main.go", "go.mod.in"),
            Self::Python => files!("templates/python": "plugin.py", "pyproject.toml"),
            Self::Js => files!("templates/js": "plugin.js", "package.json"),
            Self::Typescript => files!("templates/typescript": "plugin.ts", "package.json", "tsconfig.json"),
            Self::C => files!("templates/c": "plugin.c", "compile_flags.txt"),
            Self::Zig => files!("templates/zig": "plugin.zig", "build.zig"),
        }
    }

    /// The support code that Weft provides, which the author does not edit.
    fn helpers(self) -> Files {
        match self {
            Self::Rust => SDK,
            Self::Python => files!("templates/python": "weft.py"),
            Self::Js => files!("templates/js": "weft.js"),
            Self::Typescript => files!("templates/js": "weft.js", "weft.d.ts"),
            Self::Go => files!("templates/go": "weft/plugin.go", "weft/exports_wasip1.go", "weft/go.mod.in",
                "weft/hooks.go", "weft/imports_other.go", "weft/imports_wasip1.go", "weft/object.go", "weft/reply.go",
                "weft/run.go", "weft/schema.go"),
            Self::GoCommand => files!("templates/go-command": "weft.go"),
            Self::C => files!("templates/c": "weft/weft.h", "weft/calls.c", "weft/exports.c", "weft/host.h",
                "weft/json.c", "weft/memory.c"),
            Self::Zig => files!("templates/zig": "weft/weft.zig", "weft/abi.zig", "weft/host.zig", "weft/object.zig",
                "weft/plan.zig", "weft/plugin.zig", "weft/schema.zig"),
        }
    }

    /// Writes the WIT and the helper into a folder that lacks them, so that they need not be committed.
    pub(super) fn supply(self, folder: &Path) -> Result<()> {
        // A helper comes whole or not at all, because files from two releases may not fit together.
        let parts = [self.helpers(), &[WIT]];
        let mut missing = parts.into_iter().filter(|files| !folder.join(files[0].0).exists()).flatten();
        // Point the Rust SDK at the `wit` folder of the plugin, so that it needs no copy of its own.
        let relocated = |text: &str| text.replace("        world: ", "        path: \"../wit\",\n        world: ");
        missing.try_for_each(|(path, text)| write(&folder.join(path.trim_end_matches(".in")), &relocated(text)))
    }
}

/// Creates a plugin named after `folder`. The files are written elsewhere and moved into place, so a failure leaves no
/// partial plugin.
pub fn scaffold(folder: &Path, language: Language, hook: Option<Hook>) -> Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    check_dns_label("plugin name", &name, 63)?;
    ensure!(
        name.starts_with(|c: char| c.is_ascii_lowercase()),
        Error::invalid(format!("`{name}` is not a valid plugin name")).advise("start it with a letter")
    );
    ensure!(
        folder.symlink_metadata().is_err(),
        Error::invalid(format!("{} exists already", folder.display())).advise("choose another name")
    );
    let parent = folder.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let make = || {
        fs::create_dir_all(parent)?;
        let scratch = tempfile::tempdir_in(parent)?;
        let draft = scratch.path().join(&*name);
        let Example { sources, cases, summary, trial } = Example::of(hook);
        let own = language.own_files().iter().map(|own| sources.iter().find(|(path, _)| *path == own.0).unwrap_or(own));
        for (path, text) in own.chain(README).chain(cases).chain(&[(".gitignore", IGNORED)]) {
            let text = text.replace("plugin-summary", summary).replace("plugin-trial", trial);
            let text = text.replace("plugin-source", language.source()).replace("plugin-name", &name);
            write(&draft.join(path.trim_end_matches(".in")), &text)?;
        }
        language.supply(&draft)?;
        anyhow::Ok(fs::rename(draft, folder)?)
    };
    make().with_context(|| format!("cannot make {}", folder.display()))
}

pub(super) fn write(path: &Path, text: &str) -> Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}
