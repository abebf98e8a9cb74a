//! Write Weft plugins in Rust.
//!
//! A plugin is its config: a struct that implements [`Plugin`]. Weft checks a step's config against
//! the struct's schema, and the struct then visits each selected object.
//!
//! ```
//! use weft_sdk::{Object, Plugin, Result};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! #[serde(deny_unknown_fields)]
//! struct RequireLabel {
//!     /// The label that every object must have.
//!     key: String,
//! }
//!
//! impl Plugin for RequireLabel {
//!     fn visit(&self, object: &Object) -> Result<()> {
//!         if object.label(&self.key)?.is_none() {
//!             object.error("/metadata/labels", format!("missing label `{}`", self.key));
//!         }
//!         Ok(())
//!     }
//! }
//!
//! weft_sdk::export!(RequireLabel);
//! ```
//!
//! The same struct can also implement [`Readiness`], to say when an object is ready, and [`Review`],
//! to refuse a plan.

pub mod cluster;
pub mod context;
mod error;
#[doc(hidden)]
pub mod glue;
pub mod metadata;
mod needs;
mod object;
mod pointer;
mod quantity;
mod readiness;
mod review;
mod snapshot;
pub mod system;

pub use error::{Error, Result};
pub use needs::Needs;
pub use object::{Container, Identity, Keep, Object, add, inputs};
pub use pointer::{escape, pointer, strings};
pub use quantity::Quantity;
pub use readiness::{Readiness, Verdict};
pub use review::{Action, Change, FieldChange, Operation, Plan, Review, matches_labels};
pub use serde_json::{self, Value, json};
pub use snapshot::Snapshot;

/// A transform or a policy. The implementing type is the step's config.
pub trait Plugin: serde::de::DeserializeOwned + schemars::JsonSchema {
    /// Checks the config further than its schema can, and says what the plugin needs with it.
    /// By default a plugin sees every kind and may only read and report.
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default())
    }

    /// Handles one selected object.
    fn visit(&self, _object: &Object) -> Result<()> {
        Ok(())
    }

    /// Handles all selected objects. Override it when the work is about the set as a whole.
    fn run(&self, objects: &[Object]) -> Result<()> {
        visit_each(objects, |object| self.visit(object))
    }
}

/// Calls `visit` for each object, and names the object in any error or panic.
pub fn visit_each(objects: &[Object], mut visit: impl FnMut(&Object) -> Result<()>) -> Result<()> {
    objects.iter().try_for_each(|object| {
        // Asking first also tells the host which object a trap belongs to.
        let identity = object.identity();
        visit(object).map_err(|error| Error::Other(format!("{identity}: {error}")))
    })
}

/// Makes a [`Plugin`] the export of this crate, with [`Readiness`] and [`Review`] if it implements them.
/// Its name, version and summary are the package's.
#[macro_export]
macro_rules! export {
    ($plugin:ty) => {
        /// What the component exports.
        #[doc(hidden)]
        pub struct WeftExport;

        impl WeftExport {
            const HOOKS: $crate::glue::Hooks = {
                #[allow(unused_imports)]
                use $crate::glue::NoHooks;
                $crate::glue::Hooks {
                    assess: $crate::glue::HooksOf::<$plugin>::ASSESS,
                    review: $crate::glue::HooksOf::<$plugin>::REVIEW,
                }
            };
        }

        impl $crate::glue::ReadinessGuest for WeftExport {
            fn assess(config: String, objects: Vec<$crate::glue::RawSnapshot>) -> $crate::glue::Verdicts {
                Self::HOOKS.assess.map_or(Ok(Vec::new()), |assess| assess(&config, objects))
            }
        }

        impl $crate::glue::ReviewGuest for WeftExport {
            fn review(config: String) -> ::core::result::Result<(), String> {
                Self::HOOKS.review.map_or(Ok(()), |review| review(&config))
            }
        }

        impl $crate::glue::Guest for WeftExport {
            fn describe() -> $crate::glue::Description {
                $crate::glue::describe::<$plugin>(
                    env!("CARGO_PKG_NAME"),
                    env!("CARGO_PKG_VERSION"),
                    env!("CARGO_PKG_DESCRIPTION"),
                )
            }

            fn configure(config: String) -> ::core::result::Result<String, String> {
                $crate::glue::configure::<$plugin>(&config, Self::HOOKS.assess.is_some(), Self::HOOKS.review.is_some())
            }

            fn intercept(config: String) -> ::core::result::Result<(), String> {
                $crate::glue::intercept::<$plugin>(&config)
            }
        }

        // Only Wasm has these exports, so a plugin's helpers can be tested with plain `cargo test`.
        #[cfg(target_arch = "wasm32")]
        $crate::glue::export_component!(WeftExport with_types_in $crate::glue::bindings);
    };
}
