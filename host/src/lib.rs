//! Weft applies Kubernetes manifests through a pipeline of sandboxed WebAssembly plugins.
//!
//! ```
//! use weft::pipeline::{Pipeline, RunOptions};
//! use weft::{Reporter, manifest};
//!
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! let reporter = Reporter::new(|event| eprintln!("{event:?}"));
//! let objects = manifest::parse("example", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", &reporter)?;
//! let pipeline = Pipeline::load(None, &reporter).await?;
//! let rendered = pipeline.run(objects, &RunOptions::default(), &reporter).await?;
//! assert!(manifest::to_yaml(&rendered.into_objects()).contains("app.kubernetes.io/managed-by: weft"));
//! # Ok(())
//! # }
//! ```

mod authoring;
#[doc(hidden)]
pub mod cli;
pub mod cluster;
mod controller;
mod error;
mod files;
#[cfg(test)]
#[path = "../../tests/fuzz/parsers.rs"]
mod fuzz;
mod id;
pub mod input;
pub mod manifest;
pub mod pipeline;
mod plugin;
mod redact;
mod registry;
pub mod release;
mod report;
mod show;

pub use error::{Error, ErrorKind};
pub use report::{Event, Reporter};
