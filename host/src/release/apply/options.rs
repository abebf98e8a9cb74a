//! How a plan is applied, and how that went.

use std::time::Duration;

use crate::release::wait::grace;

/// How a plan is applied.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ApplyOptions {
    /// Goes on without waiting for objects to be ready or gone. CRDs and hooks are still waited for.
    pub no_wait: bool,
    /// How long it may all take; five minutes by default. A rollback after a failure gets as long again.
    pub timeout: Duration,
    /// On a failure, returns to the last revision that succeeded.
    pub rollback_on_failure: bool,
    /// Nobody has reviewed the plan, so a field that moves during the apply is overwritten rather than refused.
    pub unattended: bool,
    /// How long a new custom resource may take to get its first status, once the release's workloads are ready. It then
    /// counts as ready, with a warning. Fifteen seconds by default.
    pub status_grace: Duration,
    /// The commit that the input came from, for the history.
    pub commit: Option<String>,
    /// How much of `timeout` loading and planning have taken already.
    pub(crate) elapsed: Duration,
}

impl Default for ApplyOptions {
    fn default() -> Self {
        Self {
            no_wait: false,
            timeout: Duration::from_secs(300),
            rollback_on_failure: false,
            unattended: false,
            status_grace: grace::DEFAULT_PERIOD,
            commit: None,
            elapsed: Duration::ZERO,
        }
    }
}

/// How an apply went.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// The revision that the release is now at; `None` if it has been deleted.
    pub revision: Option<u32>,
}
