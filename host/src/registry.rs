//! Pushes and pulls plugins and packages as OCI artifacts. What is pulled is checked, and cached by its digest.

mod access;
mod blobs;
mod tenant;

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::TryStreamExt;
use oci_client::Reference;
use oci_client::client::{Config, ImageLayer};
use oci_client::manifest::{IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use serde_json::json;

use self::blobs::{Blobs, digest_of};
use crate::error::Error;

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
        let names_host =
            |(rest, reference): &(&str, Reference)| rest.starts_with(&format!("{}/", reference.registry()));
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
        let layer = titled(wasm, LAYER_TYPE, format!("{}.wasm", address.name()));
        self.upload(address, layer, Config::new(config.to_string(), CONFIG_TYPE.into(), None)).await.map(drop)
    }

    /// Returns the digest of its manifest.
    pub async fn push_package(&self, address: &Address, packed: Vec<u8>, name: &str, version: &str) -> Result<String> {
        let config =
            Config::new(json!({"name": name, "version": version}).to_string(), PACKAGE_CONFIG_TYPE.into(), None);
        self.upload(address, titled(packed, PACKAGE_LAYER_TYPE, format!("{name}-{version}.tgz")), config).await
    }

    async fn upload(&self, address: &Address, layer: ImageLayer, config: Config) -> Result<String> {
        let push = async {
            ensure!(!address.has_digest(), Error::invalid("it has a digest").advise("give a tag in its place"));
            ensure!(layer.data.len() <= MAX_LAYER_BYTES, too_large());
            let layers = [layer];
            let manifest = OciImageManifest {
                media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
                ..OciImageManifest::build(&layers, &config, None)
            };
            let (client, login) = self.open(&address.0).await?;
            client.push(&address.0, &layers, config, &login, Some(manifest)).await.map_err(access::explain)?;
            client.fetch_manifest_digest(&address.0, &login).await.map_err(access::explain)
        };
        push.await.with_context(|| format!("cannot push {address}"))
    }

    /// With the file's own `sha256`, or a digest in the address, a cached one needs no network.
    pub async fn pull(&self, address: &Address, artifact: Artifact, sha256: Option<&str>) -> Result<Vec<u8>> {
        let blobs = Blobs(self.cache.clone());
        // The cache stands in only for an address that has given these bytes. Otherwise a step whose tag was changed, and
        // whose pin was not, would run the old plugin here and fail on a machine with no cache.
        let receipt = |digest: &str| format!("{address} {digest}").into_bytes();
        let pinned = sha256
            .map(|sha256| format!("sha256:{sha256}"))
            .filter(|digest| blobs.get(&digest_of(&receipt(digest))).is_some());
        if let Some(bytes) = pinned.and_then(|digest| self.without_asking(&blobs, &digest)) {
            return Ok(bytes);
        }
        let bytes =
            self.download(&address.0, artifact, &blobs).await.with_context(|| format!("cannot pull {address}"))?;
        let receipt = receipt(&digest_of(&bytes));
        blobs.check_and_put(&digest_of(&receipt), &receipt)?;
        Ok(bytes)
    }

    /// Tenants share the cache, so each has to show the registry that it may have what another has pulled.
    fn without_asking(&self, blobs: &Blobs, digest: &str) -> Option<Vec<u8>> {
        self.tenant.is_none().then(|| blobs.get(digest)).flatten()
    }

    async fn download(&self, reference: &Reference, artifact: Artifact, blobs: &Blobs) -> Result<Vec<u8>> {
        self.tenant.iter().try_for_each(|tenant| tenant.check(reference))?;
        let session = tokio::sync::OnceCell::new();
        let open = || session.get_or_try_init(|| self.open(reference));
        let manifest = match reference.digest().and_then(|digest| self.without_asking(blobs, digest)) {
            Some(manifest) => manifest,
            None => {
                let (client, login) = open().await?;
                let pulled = client
                    .pull_manifest_raw(reference, login, &[OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE])
                    .await;
                let manifest = pulled.map_err(access::explain)?.0.to_vec();
                reference.digest().map_or(Ok(()), |digest| blobs.check_and_put(digest, &manifest))?;
                manifest
            }
        };
        let manifest: OciImageManifest =
            serde_json::from_slice(&manifest).map_err(|_| anyhow!("it is not a plugin or a package"))?;
        let layer = match manifest.layers.as_slice() {
            [only] => only,
            layers => bail!("it has {} layers, and should have one", layers.len()),
        };
        let size = usize::try_from(layer.size).ok().filter(|size| *size <= MAX_LAYER_BYTES);
        let size = size.with_context(too_large)?;
        let (magic, noun): (&[u8], _) = match artifact {
            Artifact::Plugin => (b"\0asm", "WebAssembly"),
            Artifact::Package => (b"\x1f\x8b", "a package"),
        };
        if let Some(bytes) = blobs.get(&layer.digest).filter(|bytes| bytes.starts_with(magic)) {
            return Ok(bytes);
        }
        let (client, login) = open().await?;
        client.store_auth_if_needed(reference.resolve_registry(), login).await;
        let (mut chunks, mut bytes) =
            (client.pull_blob_stream(reference, layer).await.map_err(access::explain)?, Vec::new());
        while let Some(chunk) =
            chunks.try_next().await.context("the download was cut short, or does not match its digest")?
        {
            bytes.extend_from_slice(&chunk);
            ensure!(bytes.len() <= size, "the download is longer than its manifest says");
        }
        ensure!(bytes.starts_with(magic), "its layer, of type {}, is not {noun}", layer.media_type);
        blobs.check_and_put(&layer.digest, &bytes)?;
        Ok(bytes)
    }
}

fn titled(bytes: Vec<u8>, media_type: &str, title: String) -> ImageLayer {
    ImageLayer::new(bytes, media_type.into(), Some([("org.opencontainers.image.title".into(), title)].into()))
}

fn too_large() -> String {
    format!("it is larger than {} MiB, the limit for what is in a registry", MAX_LAYER_BYTES >> 20)
}
