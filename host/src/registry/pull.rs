//! One pull: from an address to a manifest, its signatures, and its layer. The cache stands in where it safely can.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::blobs::{Blobs, check_digest, digest_of, is_digest};
use super::session::{MAX_DOCUMENT_BYTES, Session};
use super::signature::{Form, Signature};
use super::{Address, Artifact, MAX_LAYER_BYTES, Registry, too_large};
use crate::error::{Error, ErrorKind};

const HELM_PROVENANCE: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
/// Of each form. Anyone who can push can add more.
const MAX_SIGNATURES: usize = 100;
const MAX_SIGNATURE_BYTES: usize = 256 << 10;

/// An image's manifest, or an index of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    layers: Vec<Descriptor>,
    manifests: Vec<Descriptor>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
    size: usize,
    platform: Value,
    annotations: Value,
}

pub struct Pull<'a> {
    registry: &'a Registry,
    address: &'a Address,
    blobs: Blobs,
    session: OnceCell<Session>,
}

impl<'a> Pull<'a> {
    pub fn new(registry: &'a Registry, address: &'a Address) -> Self {
        Self { registry, address, blobs: Blobs(registry.cache.clone()), session: OnceCell::new() }
    }

    pub async fn run(&self, artifact: Artifact, sha256: Option<&str>) -> Result<Vec<u8>> {
        let (reference, tenant) = (&self.address.0, self.registry.tenant.as_ref());
        tenant.map_or(Ok(()), |tenant| tenant.check(reference))?;
        // The cache stands in only for an address that has given these bytes. Otherwise a step whose tag was changed, and
        // whose pin was not, would run the old plugin here and fail on a machine with no cache.
        let receipt = |digest: &str| format!("{} {digest}", self.address);
        let noted = sha256.and_then(|sha256| self.blobs.note(&receipt(&format!("sha256:{sha256}"))));
        // Tenants share the cache, so each has to show the registry that it may have what another has pulled.
        let known = reference.digest().or(noted.as_deref()).filter(|_| tenant.is_none());
        let (top, is_cached) = match known.and_then(|digest| self.blobs.get(digest)) {
            Some(cached) => (cached, true),
            None => {
                let name = reference.digest().or(reference.tag()).unwrap_or("latest");
                (self.session().await?.manifest(name).await?.ok_or_else(absent)?, false)
            }
        };
        let digest = digest_of(&top);
        reference.digest().map_or(Ok(()), |wanted| check_digest(wanted, &top))?;
        self.check_signatures(&digest, is_cached).await?;
        let bytes = self.layer(parse(&top)?, artifact).await?;
        if !is_cached {
            self.blobs.put(&top);
            self.blobs.put_note(&receipt(&digest_of(&bytes)), &digest);
        }
        Ok(bytes)
    }

    async fn session(&self) -> Result<&Session> {
        self.session.get_or_try_init(|| self.registry.open(&self.address.0, "pull")).await
    }

    async fn layer(&self, mut manifest: Manifest, artifact: Artifact) -> Result<Vec<u8>> {
        if !manifest.manifests.is_empty() {
            manifest = self.child(sole_image(&manifest.manifests)?).await?;
        }
        manifest.layers.retain(|layer| layer.media_type != HELM_PROVENANCE);
        let [layer] = manifest.layers.as_slice() else {
            bail!("it has {} layers, and should have one", manifest.layers.len())
        };
        ensure!(layer.size <= MAX_LAYER_BYTES, too_large());
        let (magic, noun): (&[u8], _) = match artifact {
            Artifact::Plugin => (b"\0asm", "WebAssembly"),
            Artifact::Package => (b"\x1f\x8b", "a package"),
        };
        let bytes = self.content(layer, false).await?;
        ensure!(bytes.starts_with(magic), "its layer, of type {}, is not {noun}", layer.media_type);
        Ok(bytes)
    }

    async fn child(&self, entry: &Descriptor) -> Result<Manifest> {
        ensure!(entry.size <= MAX_DOCUMENT_BYTES, "its index lists a manifest of {} bytes", entry.size);
        parse(&self.content(entry, true).await?)
    }

    async fn content(&self, Descriptor { digest, size, .. }: &Descriptor, is_manifest: bool) -> Result<Vec<u8>> {
        ensure!(is_digest(digest), "its manifest names {digest:.80}, which is no sha256 digest");
        let cached = self.blobs.get(digest);
        if self.registry.tenant.is_some() && cached.is_some() && !is_manifest {
            // Some registries take a manifest that names the layer of a repository which its author may not read.
            ensure!(self.session().await?.has_blob(digest).await?, absent());
        }
        if let Some(bytes) = cached {
            return Ok(bytes);
        }
        let session = self.session().await?;
        let found = if is_manifest { session.manifest(digest).await? } else { session.blob(digest, *size).await? };
        let bytes = found.ok_or_else(absent)?;
        check_digest(digest, &bytes)?;
        self.blobs.put(&bytes);
        Ok(bytes)
    }

    /// Signatures from the cache are checked like any others, against the keys that count now.
    async fn check_signatures(&self, digest: &str, may_be_offline: bool) -> Result<()> {
        let check =
            |found: &[Signature]| self.registry.signers.iter().try_for_each(|signers| signers.check(digest, found));
        let note = format!("the signatures of {digest}");
        let noted = || serde_json::from_str::<Vec<Signature>>(&self.blobs.note(&note)?).ok();
        if self.registry.signers.is_empty() || may_be_offline && noted().is_some_and(|noted| check(&noted).is_ok()) {
            return Ok(());
        }
        let mut found = self.simple_signatures(digest).await.context("cannot get its signatures")?;
        if check(&found).is_err() {
            found.extend(self.bundles(digest).await.context("cannot get its signatures")?);
        }
        check(&found)?;
        self.blobs.put_note(&note, &serde_json::to_string(&found)?);
        Ok(())
    }

    async fn simple_signatures(&self, digest: &str) -> Result<Vec<Signature>> {
        let manifest = self.session().await?.manifest(&format!("{}.sig", tag_for(digest))).await?;
        let mut found = Vec::new();
        for layer in small(manifest.as_deref().map(parse).transpose()?.unwrap_or_default().layers) {
            if let Some(signature) = layer.annotations[SIGNATURE_ANNOTATION].as_str() {
                let payload = BASE64_STANDARD.encode(self.content(&layer, false).await?);
                found.push(Signature { form: Form::Simple, payload, signature: signature.into() });
            }
        }
        Ok(found)
    }

    /// The index at the tag calls a bundle an empty artifact, so each referrer is opened.
    async fn bundles(&self, digest: &str) -> Result<Vec<Signature>> {
        let session = self.session().await?;
        let index = match session.referrers(digest).await? {
            Some(index) => Some(index),
            None => session.manifest(&tag_for(digest)).await?,
        };
        let mut found = Vec::new();
        for entry in small(index.as_deref().map(parse).transpose()?.unwrap_or_default().manifests) {
            let layers = self.child(&entry).await?.layers;
            let Some(layer) = small(layers).into_iter().find(|layer| layer.media_type.starts_with(BUNDLE_TYPE)) else {
                continue;
            };
            let bundle: Value = serde_json::from_slice(&self.content(&layer, false).await?).unwrap_or_default();
            let envelope = &bundle["dsseEnvelope"];
            if let Some((payload, signature)) =
                envelope["payload"].as_str().zip(envelope["signatures"][0]["sig"].as_str())
            {
                found.push(Signature { form: Form::Bundle, payload: payload.into(), signature: signature.into() });
            }
        }
        Ok(found)
    }
}

fn parse(bytes: &[u8]) -> Result<Manifest> {
    serde_json::from_slice(bytes).ok().context("it is not a plugin or a package")
}

fn absent() -> Error {
    Error::new(ErrorKind::NotFound, "the registry does not have it").advise("check the repository's name and the tag")
}

fn tag_for(digest: &str) -> String {
    digest.replace(':', "-")
}

/// The newest come first.
fn small(parts: Vec<Descriptor>) -> Vec<Descriptor> {
    parts.into_iter().rev().filter(|part| part.size <= MAX_SIGNATURE_BYTES).take(MAX_SIGNATURES).collect()
}

/// The one that is for Wasm, or else the only one that is no attestation.
fn sole_image(entries: &[Descriptor]) -> Result<&Descriptor> {
    let has_wasm = entries.iter().any(|entry| entry.platform["architecture"] == "wasm");
    let is_candidate = |entry: &&Descriptor| match entry.platform["architecture"].as_str() {
        Some("wasm") => true,
        architecture => !has_wasm && architecture != Some("unknown"),
    };
    match entries.iter().filter(is_candidate).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        ref others => {
            bail!(Error::invalid(format!("it is an index of {} images", others.len())).advise("name one by its digest"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_signatures_are_read_up_to_each_limit() {
        let read = |sizes: Vec<usize>| -> Vec<usize> {
            let parts = sizes.into_iter().map(|size| Descriptor { size, ..Descriptor::default() });
            small(parts.collect()).iter().map(|part| part.size).collect()
        };
        assert_eq!(read(vec![256 << 10, (256 << 10) + 1]), [256 << 10]);
        assert_eq!(read((0..=100).collect()), (1..=100).rev().collect::<Vec<_>>());
    }
}
