//! A label selector, over labels of which some may be unknown.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::matching::Match;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// `label` gives a label's value, or the reason why it is unknown.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Result<Option<&'a str>, String>) -> Match {
        let exact = self.match_labels.iter().map(|(key, value)| (key, Operator::In, std::slice::from_ref(value)));
        let others = self.match_expressions.iter().map(|other| (&other.key, other.operator, other.values.as_slice()));
        let answers = exact.chain(others).map(|(key, operator, values)| {
            let value = match label(key) {
                Ok(value) => value,
                Err(reason) => return Match::Unknown(reason),
            };
            let is_listed = values.iter().any(|listed| Some(listed.as_str()) == value);
            Match::from(match operator {
                Operator::In => is_listed,
                Operator::NotIn => !is_listed,
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
            })
        });
        answers.fold(Match::Yes, Match::and)
    }
}
