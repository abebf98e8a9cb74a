mod content;

use std::collections::BTreeMap;

use content::Content;
use weft_sdk::{Needs, Object, Plugin, Result, Snapshot, add, context, inputs, metadata};

/// The API server's limit on the values together. Keys do not count, and a binary value counts as decoded.
const MAX_BYTES: usize = 1 << 20;
const MAX_NAME: usize = 253;
const MAX_NAMESPACE: usize = 63;

type Strings = BTreeMap<String, String>;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct ConfigMap {
    /// The ConfigMap's name.
    name: String,
    /// Its namespace. By default, the release's.
    namespace: Option<String>,
    /// Its keys, each with a text or with `{base64: ...}`. Through `configFrom`, a folder gives a key for each file.
    #[serde(default)]
    data: BTreeMap<String, Content>,
    /// Its labels.
    #[serde(default)]
    labels: Strings,
    /// Its annotations.
    #[serde(default)]
    annotations: Strings,
}

/// The object to add. A struct keeps its fields in the usual order, where a JSON map would sort them.
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Manifest<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: Metadata<'a>,
    #[serde(skip_serializing_if = "Strings::is_empty")]
    data: Strings,
    #[serde(skip_serializing_if = "Strings::is_empty")]
    binary_data: Strings,
}

#[derive(serde::Serialize)]
struct Metadata<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    #[serde(skip_serializing_if = "Strings::is_empty")]
    labels: &'a Strings,
    #[serde(skip_serializing_if = "Strings::is_empty")]
    annotations: &'a Strings,
}

impl Plugin for ConfigMap {
    fn needs(&self) -> Result<Needs> {
        if self.name.len() > MAX_NAME || !self.name.split('.').all(is_dns_label) {
            let rule = "lower-case letters, digits, `-` and `.`, with a letter or digit at each end";
            return Err(format!("`{}` cannot be a ConfigMap's name: use at most {MAX_NAME} {rule}", self.name).into());
        }
        if let Some(namespace) =
            self.namespace.as_ref().filter(|name| name.len() > MAX_NAMESPACE || !is_dns_label(name))
        {
            return Err(format!("`{namespace}` cannot be the name of a namespace").into());
        }
        metadata::check_labels(&self.labels)?;
        // The server checks an annotation's key in lower case.
        self.annotations.keys().try_for_each(|key| metadata::check_key(&key.to_ascii_lowercase()))?;
        self.data.keys().try_for_each(|key| check_key(key))?;
        self.check_size()?;
        Ok(Needs::default().kinds(["ConfigMap"]).add())
    }

    /// It leaves a ConfigMap that is already as it would add it, so that it can run on its own output.
    fn run(&self, _: &[Object]) -> Result<()> {
        let namespace = self.namespace.clone().or_else(context::namespace);
        let is_namesake = |other: &Snapshot| {
            let identity = other.identity();
            identity.name == self.name && identity.namespace == namespace
        };
        match inputs("ConfigMap").into_iter().find(is_namesake) {
            None => add(self.manifest()).map(drop),
            Some(present) if self.is_all_in(&present)? => Ok(()),
            Some(present) => {
                let remedy = "remove that one, or change this step's `name`";
                context::error(format!("there is already a {} with other contents; {remedy}", present.identity()));
                Ok(())
            }
        }
    }
}

impl ConfigMap {
    fn check_size(&self) -> Result<()> {
        let mut sizes = Vec::new();
        for (key, content) in &self.data {
            sizes.push((content.size().ok_or_else(|| format!("the value of `{key}` is not base64"))?, key));
        }
        let total: usize = sizes.iter().map(|(size, _)| size).sum();
        match sizes.iter().max() {
            Some((size, key)) if total > MAX_BYTES => Err(format!(
                "its values have {total} bytes, and a ConfigMap holds at most {MAX_BYTES} (1 MiB); the largest is \
                 `{key}`, with {size}"
            )
            .into()),
            _ => Ok(()),
        }
    }

    /// The values of `data`, and those of `binaryData`.
    fn values(&self) -> [Strings; 2] {
        let [mut text, mut binary] = [Strings::new(), Strings::new()];
        for (key, content) in &self.data {
            match content {
                Content::Text(value) => text.insert(key.clone(), value.clone()),
                Content::Binary { base64 } => binary.insert(key.clone(), base64.clone()),
            };
        }
        [text, binary]
    }

    fn manifest(&self) -> Manifest<'_> {
        let ([data, binary_data], Self { name, namespace, labels, annotations, .. }) = (self.values(), self);
        let metadata = Metadata { name, namespace: namespace.as_deref(), labels, annotations };
        Manifest { api_version: "v1", kind: "ConfigMap", metadata, data, binary_data }
    }

    /// Later steps may have given it more labels and annotations.
    fn is_all_in(&self, present: &Snapshot) -> Result<bool> {
        let read = |at: &str| present.get::<Strings>(at).map(Option::unwrap_or_default);
        let has = |held: Strings, wanted: &Strings| wanted.iter().all(|(key, value)| held.get(key) == Some(value));
        Ok([read("/data")?, read("/binaryData")?] == self.values()
            && has(read("/metadata/labels")?, &self.labels)
            && has(read("/metadata/annotations")?, &self.annotations))
    }
}

fn is_dns_label(text: &str) -> bool {
    let is_spelt = text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    is_spelt && !text.is_empty() && !text.starts_with('-') && !text.ends_with('-')
}

/// A key becomes the name of a file in a pod.
fn check_key(key: &str) -> Result<()> {
    let is_spelt = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_spelt && (1..=MAX_NAME).contains(&key.len()) && key != "." && !key.starts_with("..") {
        return Ok(());
    }
    let rule = format!("at most {MAX_NAME} letters, digits, `-`, `_` and `.`, and cannot be `.` or start with `..`");
    Err(format!("`{key}` cannot be a ConfigMap's key, which has {rule}; rename the key or its file").into())
}

weft_sdk::export!(ConfigMap);
