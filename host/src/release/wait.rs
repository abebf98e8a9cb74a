//! Waiting for objects to be ready, to complete or to go.

pub mod assessor;
pub mod diagnose;
pub mod expectation;
pub mod goal;
pub mod grace;
pub mod judge;
pub mod readiness;
pub mod tracker;
