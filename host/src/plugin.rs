//! Loads plugins and runs them in a sandbox. This is the only user of wasmtime.

mod access;
mod admission;
mod bindings;
pub mod builtin;
mod hooks;
mod krm;
mod language;
mod live;
mod runtime;
mod sandbox;
pub mod sections;
mod set;
pub mod sources;
mod trace;

pub use access::apis::Assumptions;
pub use access::gate::Gate;
pub use access::grants::{AdmissionKind, Allow, Grants, Needs, Trust};
pub use access::keep::{Kept, may_have_others_fields};
pub use admission::{Admission, UserInfo, Write};
pub use hooks::{Hooks, Opinion, PlannedChange, ReviewedPlan};
pub use krm::bookkeeping::take_tracking;
pub use language::{Language, not_built};
pub use live::{LiveFiles, LiveState, ServedApis};
pub use runtime::cache::cache_directory;
pub use runtime::limits::Limits;
pub use runtime::reserve::Reserve;
pub use runtime::workload::{Demand, Workload};
pub use runtime::{Plugin, Runtime};
#[cfg(feature = "authoring")]
pub use runtime::{lines, precompiled};
pub use sandbox::{AFTER_A_REFUSAL, Description, Facts, Outcome};
pub use set::{Edit, Entry, Set};

pub use crate::manifest::managers::FIELD_MANAGER;
