//! Where a field is, as a field manager sees it: a list's item is known by its key, wherever it stands.

use std::fmt;

use serde_json::Value;

use crate::manifest::fields::Fields;
use crate::manifest::managers::has_key;

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Key(String),
    /// A map of the item's key fields, or in a list of scalars, the item itself.
    Item(Value),
}

/// It displays as `spec.containers[name=web].image`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Place(pub Vec<Step>);

impl Place {
    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(object, |parent, step| match step {
            Step::Key(key) => parent.get(key),
            Step::Item(key) => parent.items().iter().find(|item| has_key(item, key)),
        })
    }

    /// The names of the fields on the way to it.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None })
    }

    pub fn is_item(&self) -> bool {
        matches!(self.0.last(), Some(Step::Item(_)))
    }

    pub fn is_replicas(&self) -> bool {
        self.keys().eq(["spec", "replicas"])
    }

    pub fn is_beside(&self, other: &Self) -> bool {
        self.0.split_last().map(|(_, parent)| parent) == other.0.split_last().map(|(_, parent)| parent)
    }

    /// Whether it is, holds or lies under a field that a refusal names, such as `spec.ports[1].name`.
    ///
    /// The index there counts in a list that only the server has seen, so it stands for every item.
    pub fn overlaps(&self, field: &str) -> bool {
        let named = field.split('.').map(|key| key.split('[').next().unwrap_or_default());
        self.keys().zip(named).all(|(own, named)| own == named)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        for (depth, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) => write!(f, "{}{key}", if depth == 0 { "" } else { "." })?,
                Step::Item(Value::Object(key)) => {
                    let fields: Vec<String> =
                        key.iter().map(|(field, value)| format!("{field}={}", plain(value))).collect();
                    write!(f, "[{}]", fields.join(","))?;
                }
                Step::Item(value) => write!(f, "[{}]", plain(value))?,
            }
        }
        Ok(())
    }
}
