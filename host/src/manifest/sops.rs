//! Files that SOPS has encrypted. Read as they are, their ciphertext would be applied as the values.

use anyhow::{Result, bail};
use serde_json::Value;

use super::fields::Fields;
use super::{GroupKind, Origin, split_api_version};
use crate::error::Error;

fn is_encrypted(document: &Value) -> bool {
    document["sops"]["mac"].text().starts_with("ENC[")
}

/// The name as one word of a shell command.
fn quoted(name: &str) -> String {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
    if is_plain { name.into() } else { format!("'{}'", name.replace('\'', r"'\''")) }
}

pub fn refuse_values(document: &Value, name: &str) -> Result<()> {
    if is_encrypted(document) {
        let advice = format!("decrypt it on the way in: sops -d {} | weft ... --values -", quoted(name));
        bail!(Error::invalid(format!("{name} is encrypted with SOPS")).advise(advice));
    }
    Ok(())
}

/// A custom resource may be meant for an operator that decrypts it.
pub fn refuse_manifest(document: &Value, origin: &Origin) -> Result<()> {
    let (group, kind) = (split_api_version(document["apiVersion"].text()).0, document["kind"].text());
    if is_encrypted(document)
        && (kind.starts_with("ENC[") || kind.is_empty() || GroupKind::new(group, kind).is_built_in())
    {
        let file = origin.position().map(|(file, _)| file).filter(|file| !file.starts_with('<'));
        let advice = format!(
            "decrypt it on the way in: sops -d {} | weft ... -f -",
            file.as_deref().map_or("FILE".into(), quoted)
        );
        bail!(Error::invalid(format!("{origin}: this document is encrypted with SOPS")).advise(advice));
    }
    Ok(())
}
