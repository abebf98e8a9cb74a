use serde::de::DeserializeOwned;

use crate::glue::host;
use crate::{Error, Identity, Result, pointer};

/// An object that can only be read: a live one, or one of the [`inputs`](crate::inputs).
#[derive(Debug)]
pub struct Snapshot(pub(crate) host::cluster::Snapshot);

impl Snapshot {
    /// What names the object.
    pub fn identity(&self) -> Identity {
        self.0.identity().into()
    }

    /// The value at a pointer; `None` if it is absent or null.
    pub fn get<T: DeserializeOwned>(&self, at: &str) -> Result<Option<T>> {
        decode(at, self.0.get(at)?)
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Result<Option<String>> {
        self.get(&pointer(["metadata", "labels", key]))
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Result<Option<String>> {
        self.get(&pointer(["metadata", "annotations", key]))
    }
}

pub(crate) fn decode<T: DeserializeOwned>(at: &str, json: Option<String>) -> Result<Option<T>> {
    match json.as_deref() {
        None | Some("null") => Ok(None),
        Some(json) => serde_json::from_str(json)
            .map(Some)
            .map_err(|error| Error::Invalid(format!("unexpected value at `{at}`: {error}"))),
    }
}
