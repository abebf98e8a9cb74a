//! The one way in: files, packages, charts and kustomizations become objects, with the pipeline that they go through.
//!
//! ```no_run
//! use weft::Reporter;
//! use weft::input::Input;
//!
//! # async fn load() -> anyhow::Result<()> {
//! let mut input = Input::default();
//! input.paths.push("charts/shop".into());
//! input.sets.push("replicas=3".into());
//! input.plugins.push("platform".into());
//! let loaded = input.load(&Reporter::default()).await?;
//! # Ok(())
//! # }
//! ```

pub(crate) mod chart;
mod chart_setting;
mod destination;
mod fetch;
mod load;
pub(crate) mod package;
mod processes;
mod source;
pub(crate) mod tools;

pub(crate) use destination::{Capabilities, Destination, Reads, ServedKind};
pub use load::{Input, Loaded};
pub(crate) use processes::Processes;
pub(crate) use source::Source;
#[cfg(test)]
pub(crate) use tools::RenderOptions;
pub(crate) use tools::file_behind;
