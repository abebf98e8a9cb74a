//! The functions that an expression can call.

pub mod lists;
mod regex;
mod standard;
mod strings;
pub mod time;

use crate::failure::Outcome;
use crate::{Failure, Value, operators};

const LIBRARIES: &[Library] =
    &[operators::LIBRARY, standard::LIBRARY, strings::LIBRARY, lists::LIBRARY, regex::LIBRARY];

/// Gives `None` if the function has no overload in this library for arguments of these types.
type Call = fn(name: &str, arguments: &[Value]) -> Option<Outcome>;

pub struct Library {
    /// Each as `name/N`, for N arguments, or `name/*`. A method has a leading dot, and its receiver counts.
    pub signatures: &'static str,
    pub call: Call,
}

fn signatures() -> impl Iterator<Item = (&'static str, &'static str, Call)> {
    LIBRARIES.iter().flat_map(|library| {
        let signatures = library.signatures.split_ascii_whitespace().filter_map(|text| text.rsplit_once('/'));
        signatures.map(|(name, count)| (name, count, library.call))
    })
}

/// A function, with its overloads from every library.
pub struct Function {
    name: &'static str,
    overloads: Vec<Call>,
}

impl Function {
    pub fn exists(name: &str) -> bool {
        signatures().any(|(known, ..)| known == name)
    }

    pub fn is_namespace(name: &str) -> bool {
        signatures().any(|(known, ..)| known.split_once('.').is_some_and(|(namespace, _)| namespace == name))
    }

    pub fn find(name: &str, arguments: usize) -> Option<Self> {
        let fits = |count: &str| count.parse().map_or(arguments > 0, |count: usize| count == arguments);
        let found: Vec<_> = signatures().filter(|(known, count, _)| *known == name && fits(count)).collect();
        Some(Self { name: found.first()?.0, overloads: found.iter().map(|(.., call)| *call).collect() })
    }

    pub fn call(&self, arguments: &[Value]) -> Outcome {
        self.overloads.iter().find_map(|call| call(self.name, arguments)).unwrap_or_else(|| {
            let types: Vec<_> = arguments.iter().map(Value::type_name).collect();
            Err(Failure::Error(format!(
                "no such overload: {}({})",
                self.name.trim_start_matches('.'),
                types.join(", ")
            )))
        })
    }
}

/// A value of a type that a library brings.
pub enum Opaque {}

impl Opaque {
    pub(crate) fn type_name(&self) -> &'static str {
        match *self {}
    }

    pub(crate) fn equals(&self, _: &Self) -> bool {
        match *self {}
    }

    pub(crate) fn text(&self) -> String {
        match *self {}
    }
}
