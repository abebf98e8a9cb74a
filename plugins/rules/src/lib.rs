//! Edits and checks in CEL. docs/rules.md describes the language.
//!
//! `rule` compiles the config, `decide` works out what a rule does with an object, and `run` carries that out.

mod append;
mod config;
mod decide;
mod document;
mod expression;
mod grants;
mod image;
mod mentions;
mod mistake;
mod path;
mod pattern;
mod places;
mod rule;
mod run;
mod scope;
mod secret;
mod slips;
mod surroundings;
mod template;
#[cfg(test)]
mod tests;
mod text;
mod variables;

use config::Rules;
use weft_sdk::{Needs, Object, Plugin, Result, context};

impl Plugin for Rules {
    fn needs(&self) -> Result<Needs> {
        let rules = rule::compile(self)?;
        for rule in &rules {
            slips::of(rule)?.iter().for_each(|slip| context::warn(format!("{}: {slip}", rule.label)));
        }
        Ok(grants::of(&rules))
    }

    fn run(&self, objects: &[Object]) -> Result<()> {
        run::all(&rule::compile(self)?, objects);
        Ok(())
    }
}

weft_sdk::export!(Rules);
