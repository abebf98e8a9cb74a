//! Stands in for the registry client in a build without the `registry` feature. Every `oci://` address is refused.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::error::Error;

pub const SCHEME: &str = "oci://";

pub struct Registry {
    pub plain_http: bool,
    pub ca_file: Option<PathBuf>,
    pub cache: Option<PathBuf>,
    pub tenant: Option<Tenant>,
    pub signers: Vec<Signers>,
}

pub enum Artifact {
    Plugin,
    Package,
}

/// There is none, since only the controller has tenants.
#[derive(Debug, Clone)]
pub enum Tenant {}

#[derive(Debug, Clone)]
pub struct Signers;

impl Signers {
    pub fn parse(_: &[(String, String)], _: &'static str) -> Result<Self> {
        Ok(Self)
    }
}

/// There is none, since parsing one always fails.
pub enum Address {}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let error = Error::invalid(format!("`{text}` is in a registry, and this build of Weft has no registry client"));
        bail!(error.advise("turn on the `registry` feature of `weft-host`"))
    }

    pub fn name(&self) -> &str {
        match *self {}
    }

    pub fn has_digest(&self) -> bool {
        match *self {}
    }
}

impl fmt::Display for Address {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

impl Registry {
    pub async fn pull(&self, address: &Address, _: Artifact, _: Option<&str>) -> Result<Vec<u8>> {
        match *address {}
    }
}
