use std::fmt;

use weft_sdk::Result;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Limit {
    Count(u32),
    Text(String),
}

impl Limit {
    /// How many of the `existing` objects may go. A percentage is rounded down.
    pub fn allowed(&self, existing: usize) -> Result<usize> {
        let text = self.to_string();
        let allowed = match text.strip_suffix('%') {
            Some(percent) => {
                percent.parse().ok().filter(|percent| *percent <= 100).map(|percent: usize| existing * percent / 100)
            }
            None => text.parse().ok(),
        };
        allowed.ok_or_else(|| {
            format!("`maxDeletions` is `{text}`, and must be a number or a percentage such as `25%`").into()
        })
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}
