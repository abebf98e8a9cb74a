//! How the folder of a plugin's source is known.

use std::path::Path;

use crate::error::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Language {
    Rust,
    #[cfg_attr(feature = "cli", value(alias = "py"))]
    Python,
    #[cfg_attr(feature = "cli", value(alias = "javascript"))]
    Js,
    Go,
}

impl Language {
    /// The language of a plugin's folder.
    pub fn of(folder: &Path) -> Option<Self> {
        [Self::Rust, Self::Python, Self::Js, Self::Go]
            .into_iter()
            .find(|language| folder.join(language.marker()).is_file())
    }

    fn marker(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "plugin.py",
            Self::Js => "plugin.js",
            Self::Go => "go.mod",
        }
    }
}

/// What to say of a folder that has a plugin's source and no Wasm.
pub fn not_built(folder: &Path) -> Error {
    let folder = folder.display();
    Error::invalid(format!("{folder} has not been built")).advise(format!("run `weft plugin build {folder}`"))
}
