//! Plugins as people first write them, and sound ones that are out of the ordinary. The config picks one.

mod right;
mod wrong;

use weft_sdk::{Needs, Object, Plugin, Result};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Gallery {
    Wrong(wrong::Wrong),
    Right(right::Right),
}

impl Plugin for Gallery {
    fn needs(&self) -> Result<Needs> {
        Ok(match self {
            Self::Wrong(plugin) => plugin.needs(),
            Self::Right(plugin) => plugin.needs(),
        })
    }

    fn visit(&self, object: &Object) -> Result<()> {
        match self {
            Self::Wrong(plugin) => plugin.visit(object),
            Self::Right(plugin) => plugin.visit(object),
        }
    }
}

weft_sdk::export!(Gallery);
