//! What an earlier Weft has applied. Upgrading Weft must change no object, so a correction leaves that as it is.

use weft_sdk::{Error, Object, Result, Value};

/// How the user asks for the correction. It completes a sentence.
pub const CORRECT: &str = "give the step `correctExisting: true` in its config";

pub struct Released<'a> {
    pub object: &'a Object,
    /// The user has asked for corrections.
    pub is_ignored: bool,
}

impl Released<'_> {
    /// The live value at a pointer, or null. `None` if the object is not in a release yet.
    pub fn get(&self, at: &str) -> Result<Option<Value>> {
        if self.is_ignored {
            return Ok(None);
        }
        match self.object.live() {
            Ok(Some(live)) if live.annotation("weft.dev/release")?.is_some() => {
                Ok(Some(live.get(at)?.unwrap_or_default()))
            }
            // Weft cannot apply what it may not read, so a later step must rename this one.
            Ok(_) | Err(Error::Forbidden(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
