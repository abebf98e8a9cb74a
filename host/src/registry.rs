//! Pushes and pulls plugins and packages as OCI artifacts. What is pulled is checked, and cached by its digest.

mod access;
mod blobs;
mod login;
mod pull;
mod session;
mod signature;
mod tenant;

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use oci_spec::distribution::Reference;
use serde_json::{Value, json};

use self::blobs::digest_of;
use self::pull::Pull;
use self::session::OCI_MANIFEST;
use crate::error::Error;

pub use access::is_loopback;
pub use signature::Signers;
pub use tenant::Tenant;

pub const SCHEME: &str = "oci://";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
const PACKAGE_CONFIG_TYPE: &str = "application/vnd.weft.package.config.v1+json";
const PACKAGE_LAYER_TYPE: &str = "application/vnd.weft.package.v1.tar+gzip";
const MAX_LAYER_BYTES: usize = 256 << 20;

#[derive(Clone, Default)]
pub struct Registry {
    /// Talks HTTP to hosts other than loopback too.
    pub plain_http: bool,
    /// A PEM file of authorities to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    pub cache: Option<PathBuf>,
    pub tenant: Option<Tenant>,
    /// What is pulled needs a signature from each of these.
    pub signers: Vec<Signers>,
}

#[derive(Clone, Copy)]
pub enum Artifact {
    Plugin,
    Package,
}

/// The names that a component imports and exports.
pub struct World {
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

/// An `oci://` address.
pub struct Address(Reference);

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let parsed = text.strip_prefix(SCHEME).and_then(|rest| Some((rest, rest.parse::<Reference>().ok()?)));
        // The parser would take an address with no host to mean Docker Hub.
        let names_host = |(rest, _): &(&str, Reference)| {
            rest.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost")
        };
        let (_, reference) = parsed.filter(names_host).with_context(|| {
            format!("`{text}` is not an address such as oci://registry.example.com/plugins/mine:1.0")
        })?;
        Ok(Self(reference))
    }

    /// The last part of its repository.
    pub fn name(&self) -> &str {
        self.0.repository().rsplit('/').next().unwrap_or_default()
    }

    pub fn has_digest(&self) -> bool {
        self.0.digest().is_some()
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{SCHEME}{}", self.0)
    }
}

impl Registry {
    /// `world` is `None` for a WASI command.
    pub async fn push(&self, address: &Address, wasm: Vec<u8>, world: Option<World>) -> Result<()> {
        let mut config = json!({
            "created": humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            "architecture": "wasm",
            "os": if world.is_some() { "wasip2" } else { "wasip1" },
            "layerDigests": [digest_of(&wasm)],
        });
        if let Some(World { imports, exports }) = world {
            config["component"] = json!({"exports": exports, "imports": imports});
        }
        let title = format!("{}.wasm", address.name());
        self.upload(address, (CONFIG_TYPE, config), (LAYER_TYPE, wasm), &title).await.map(drop)
    }

    /// Returns the digest of its manifest.
    pub async fn push_package(&self, address: &Address, packed: Vec<u8>, name: &str, version: &str) -> Result<String> {
        let config = (PACKAGE_CONFIG_TYPE, json!({"name": name, "version": version}));
        self.upload(address, config, (PACKAGE_LAYER_TYPE, packed), &format!("{name}-{version}.tgz")).await
    }

    /// The config and the layer come with their media types.
    async fn upload(
        &self,
        address: &Address,
        config: (&str, Value),
        layer: (&str, Vec<u8>),
        title: &str,
    ) -> Result<String> {
        let push = async {
            ensure!(!address.has_digest(), Error::invalid("it has a digest").advise("give a tag in its place"));
            ensure!(layer.1.len() <= MAX_LAYER_BYTES, too_large());
            let session = self.open(&address.0, "pull,push").await?;
            let put = async |media_type: &str, bytes: Vec<u8>| {
                let descriptor = json!({"mediaType": media_type, "digest": digest_of(&bytes), "size": bytes.len()});
                session.put_blob(bytes.into()).await.map(|()| descriptor)
            };
            let (config, mut layer) = (put(config.0, config.1.to_string().into()).await?, put(layer.0, layer.1).await?);
            layer["annotations"] = json!({"org.opencontainers.image.title": title});
            let mut manifest =
                json!({"schemaVersion": 2, "mediaType": OCI_MANIFEST, "config": config, "layers": [layer]});
            // The same package keeps its digest from one version of Weft to the next.
            manifest.sort_all_objects();
            session.put_manifest(address.0.tag().unwrap_or("latest"), manifest.to_string()).await?;
            Ok(digest_of(manifest.to_string().as_bytes()))
        };
        push.await.with_context(|| format!("cannot push {address}"))
    }

    /// With the file's own `sha256`, or a digest in the address, a cached one needs no network.
    pub async fn pull(&self, address: &Address, artifact: Artifact, sha256: Option<&str>) -> Result<Vec<u8>> {
        Box::pin(Pull::new(self, address).run(artifact, sha256)).await.with_context(|| format!("cannot pull {address}"))
    }
}

fn too_large() -> String {
    format!("it is larger than {} MiB, the limit for what is in a registry", MAX_LAYER_BYTES >> 20)
}
