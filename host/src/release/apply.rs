//! Carries out a plan, in three steps.
//!
//! - **Prepare:** check rights, take the Lease, and make sure that the plan still fits the cluster.
//! - **Execute:** record the revision as begun, then write, wait and prune.
//! - **Commit:** record how the revision ended, whether it succeeded, failed or was cut short.

mod commit;
mod deadline;
pub mod executor;
mod gates;
mod helm;
mod hook;
mod inventory;
mod options;
mod prepare;
mod progress;
mod prune;
mod recheck;
pub mod record_only;
pub mod repetition;
mod roll_out;
mod run;
mod stateful_set;
mod write;

pub use options::{ApplyOptions, Report};
