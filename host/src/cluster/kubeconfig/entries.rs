//! The entries of a kubeconfig. As in client-go, a field that is empty is the same as one that is absent.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::Value;

use super::file::is_given;
use crate::error::Error;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Context {
    pub cluster: String,
    pub user: String,
    pub namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Server {
    pub server: String,
    pub certificate_authority: PathBuf,
    pub certificate_authority_data: String,
    pub insecure_skip_tls_verify: bool,
    pub tls_server_name: String,
    pub proxy_url: String,
    pub extensions: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct User {
    #[serde(skip)]
    pub name: String,
    /// The kubeconfig that defines it.
    #[serde(skip)]
    pub origin: PathBuf,
    pub token: String,
    #[serde(rename = "tokenFile")]
    pub token_file: PathBuf,
    pub username: String,
    pub password: String,
    pub client_certificate: PathBuf,
    pub client_certificate_data: String,
    pub client_key: PathBuf,
    pub client_key_data: String,
    pub exec: Option<Exec>,
    pub auth_provider: Option<AuthProvider>,
    pub r#as: String,
    pub as_uid: String,
    pub as_groups: Vec<String>,
    pub as_user_extra: HashMap<String, Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exec {
    pub api_version: String,
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<Variable>,
    pub install_hint: String,
    pub interactive_mode: String,
    pub provide_cluster_info: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AuthProvider {
    pub name: String,
    pub config: HashMap<String, String>,
}

impl Server {
    pub fn authorities(&self) -> Result<Option<Vec<u8>>, Error> {
        data_or_file("certificate-authority", &self.certificate_authority_data, &self.certificate_authority)
    }
}

/// What is given as base64 in `FIELD-data`, or else as a path in `FIELD`.
pub fn data_or_file(field: &str, data: &str, file: &Path) -> Result<Option<Vec<u8>>, Error> {
    if !data.is_empty() {
        let decoded = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
        return decoded.map(Some).map_err(|_| Error::invalid(format!("`{field}-data` is not base64")));
    }
    let read = is_given(file).then(|| std::fs::read(file)).transpose();
    read.map_err(|error| Error::invalid(format!("cannot read the `{field}` {}: {error}", file.display())))
}
