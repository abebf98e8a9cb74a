//! Runs the `weft` binary as its users do: with real plugins, on a real API server. tests/run.sh sets it all up.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../control-plane/kubelet.rs"]
mod kubelet;
#[path = "../support/lab.rs"]
mod lab;
#[path = "../support/objects.rs"]
mod objects;
#[path = "../control-plane/plane.rs"]
mod plane;

mod fleet;
mod proxy;
mod tier;

mod adoption;
mod applying;
mod approval;
mod authoring;
mod commands;
mod controller;
mod controller_approval;
mod controller_replicas;
mod controller_tenants;
mod corpus;
mod faults;
mod formats;
mod fuzz;
mod hooks;
mod interop;
mod languages;
mod library;
mod limits;
mod live_steps;
mod locking;
mod package_files;
mod package_releases;
mod package_values;
mod pipelines;
mod plans;
mod properties;
mod pruning;
mod reading;
mod registries;
mod revisions;
mod rights;
mod sandbox;
mod secrets;
mod standard_steps;
mod waiting;
