//! How the folder of a plugin's source is known.

use std::fs;
use std::path::Path;

use crate::error::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Language {
    Rust,
    Go,
    #[cfg_attr(feature = "cli", value(alias = "py"))]
    Python,
    #[cfg_attr(feature = "cli", value(alias = "javascript"))]
    Js,
    #[cfg_attr(feature = "cli", value(alias = "ts"))]
    Typescript,
    C,
    Zig,
    /// Go without the SDK for components. It builds to a WASI command.
    #[cfg_attr(feature = "cli", value(skip))]
    GoCommand,
}

/// The file that marks a language's folder, and words that it must have. The first row that fits decides. A folder that
/// does not use Weft's helper is none of Weft's to build.
const MARKERS: [(Language, &str, &str); 8] = [
    (Language::Rust, "Cargo.toml", ""),
    (Language::Python, "plugin.py", ""),
    (Language::Js, "plugin.js", ""),
    (Language::Go, "go.mod", "weft.dev/weft"),
    (Language::GoCommand, "go.mod", ""),
    (Language::Typescript, "plugin.ts", "./weft"),
    (Language::Zig, "build.zig", "weft/weft.zig"),
    (Language::C, "plugin.c", "weft.h"),
];

impl Language {
    /// The language of a plugin's folder.
    pub fn of(folder: &Path) -> Option<Self> {
        let fits = |(_, name, words): &(Self, &str, &str)| {
            let file = folder.join(name);
            file.is_file() && fs::read(file).is_ok_and(|bytes| memchr::memmem::find(&bytes, words.as_bytes()).is_some())
        };
        MARKERS.into_iter().find(fits).map(|(language, ..)| language)
    }
}

/// What to say of a folder that has a plugin's source and no Wasm.
pub fn not_built(folder: &Path) -> Error {
    let folder = folder.display();
    Error::invalid(format!("{folder} has not been built")).advise(format!("run `weft plugin build {folder}`"))
}
