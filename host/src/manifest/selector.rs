//! Label selectors, in kubectl's syntax.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde_json::Value;

use super::fields::Fields;

/// Requirements that must all hold. With none, it matches everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct LabelSelector(Vec<Requirement>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Requirement {
    key: String,
    /// `None` asks only whether the label exists.
    values: Option<Vec<String>>,
    negated: bool,
}

impl LabelSelector {
    pub fn matches(&self, object: &Value) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let is_listed =
                |value: &str| values.as_ref().is_none_or(|values| values.iter().any(|listed| listed == value));
            object.label(key).is_some_and(is_listed) != *negated
        })
    }
}

impl FromStr for LabelSelector {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let parts = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        let requirements: Option<Vec<Requirement>> = parts.map(|part| requirement(part.trim())).collect();
        requirements
            .map(Self)
            .ok_or_else(|| anyhow!("`{text}` is not a label selector such as `tier=web,env in (a,b),!old`"))
    }
}

fn requirement(text: &str) -> Option<Requirement> {
    let (key, values, negated) = if let Some((head, set)) = text.strip_suffix(')').and_then(|text| text.split_once('('))
    {
        let (key, operator) = head.trim_end().split_once(char::is_whitespace)?;
        let negated = ["in", "notin"].iter().position(|known| *known == operator.trim())? == 1;
        (key, Some(set.split(',').collect()), negated)
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, Some(vec![value]), true)
    } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
        (key, Some(vec![value]), false)
    } else {
        (text.strip_prefix('!').unwrap_or(text), None, text.starts_with('!'))
    };
    let is_value = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let key = key.trim();
    let values: Option<Vec<String>> = values.map(|values| values.iter().map(|value| value.trim().into()).collect());
    let is_valid = key.splitn(2, '/').all(|part| !part.is_empty() && is_value(part))
        && values.iter().flatten().all(|value| is_value(value));
    is_valid.then(|| Requirement { key: key.into(), values, negated })
}

impl TryFrom<String> for LabelSelector {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |Requirement { key, values, negated }: &Requirement| match values {
            Some(values) => format!("{key} {} ({})", if *negated { "notin" } else { "in" }, values.join(",")),
            None => format!("{}{key}", if *negated { "!" } else { "" }),
        };
        f.write_str(&self.0.iter().map(part).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_matches_as_kubectls_does() {
        let object = serde_json::json!({"metadata": {"labels": {"tier": "web", "a.io/env": "prod", "blank": ""}}});
        let cases = [
            ("", true),
            ("tier=web", true),
            ("tier == web , a.io/env in (dev, prod)", true),
            ("tier!=db,absent!=x,absent notin (x),!absent,tier,blank=", true),
            ("tier=db", false),
            ("tier=web,absent", false),
            ("tier notin (web,db)", false),
            ("!tier", false),
        ];
        for (text, expected) in cases {
            let selector: LabelSelector = text.parse().unwrap();
            assert_eq!(selector.matches(&object), expected, "{text}");
            assert_eq!(selector.to_string().parse::<LabelSelector>().unwrap(), selector);
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["tier: web", "a,", "=x", "a=b=c", "a in b", "a on (b)", "a in (b", "a=b&watch=1", "a/b/c"] {
            assert!(text.parse::<LabelSelector>().is_err(), "{text}");
        }
    }
}
