//! Waiting for objects to be ready, to complete or to go.

pub mod diagnose;
pub mod readiness;
pub mod tracker;
