//! Selectors on labels and on annotations, in kubectl's syntax.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::Fields;

/// Requirements that must all hold. With none, it matches everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LabelSelector(Vec<Requirement>);

/// Like a [`LabelSelector`]. A value may have any character that is no part of the syntax, since annotations can.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct AnnotationSelector(LabelSelector);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Requirement {
    key: String,
    operator: Operator,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Operator {
    Exists,
    DoesNotExist,
    In(Vec<String>),
    NotIn(Vec<String>),
    GreaterThan(i64),
    LessThan(i64),
}

impl LabelSelector {
    pub fn matches(&self, object: &Value) -> bool {
        self.0.iter().all(|Requirement { key, operator }| operator.matches(object.label(key)))
    }
}

impl AnnotationSelector {
    pub fn matches(&self, object: &Value) -> bool {
        self.0.0.iter().all(|Requirement { key, operator }| operator.matches(object.annotation(key)))
    }
}

impl Operator {
    /// A label that is absent, or is not an integer, is neither greater nor less than anything.
    fn matches(&self, label: Option<&str>) -> bool {
        let is_in = |values: &[String]| label.is_some_and(|label| values.iter().any(|value| value == label));
        let number = || label.and_then(|label| label.parse::<i64>().ok());
        match self {
            Self::Exists => label.is_some(),
            Self::DoesNotExist => label.is_none(),
            Self::In(values) => is_in(values),
            Self::NotIn(values) => !is_in(values),
            Self::GreaterThan(bound) => number().is_some_and(|number| number > *bound),
            Self::LessThan(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl FromStr for LabelSelector {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        requirements(text, is_value)
            .ok_or_else(|| anyhow!("`{text}` is not a label selector such as `tier=web,env in (a,b),!old`"))
    }
}

impl TryFrom<String> for AnnotationSelector {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        requirements(&text, |value| !value.contains([',', '(', ')', '=', '!', '<', '>'])).map(Self).ok_or_else(|| {
            anyhow!("`{text}` is not a selector such as `example.com/owner=payments,!skip`; a value cannot hold any of `,()=!<>`")
        })
    }
}

impl From<AnnotationSelector> for String {
    fn from(selector: AnnotationSelector) -> Self {
        selector.0.to_string()
    }
}

fn requirements(text: &str, is_allowed: fn(&str) -> bool) -> Option<LabelSelector> {
    if text.trim().is_empty() {
        return Some(LabelSelector::default());
    }
    let mut in_set = false;
    let parts = text.split(|c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    });
    parts.map(|part| requirement(part.trim(), is_allowed)).collect::<Option<_>>().map(LabelSelector)
}

/// `is_allowed` says which values it may have.
fn requirement(text: &str, is_allowed: fn(&str) -> bool) -> Option<Requirement> {
    let value = |text: &str| is_allowed(text.trim()).then(|| text.trim().to_string());
    let (key, operator) = if let Some((head, set)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        let (key, word) = head.trim_end().split_once(char::is_whitespace)?;
        let values = set.split(',').map(value).collect::<Option<_>>()?;
        match word.trim() {
            "in" => (key, Operator::In(values)),
            "notin" => (key, Operator::NotIn(values)),
            _ => return None,
        }
    } else if let Some((key, rest)) = text.split_once("!=") {
        (key, Operator::NotIn(vec![value(rest)?]))
    } else if let Some((key, rest)) = text.split_once("==").or_else(|| text.split_once('=')) {
        (key, Operator::In(vec![value(rest)?]))
    } else if let Some((key, rest)) = text.split_once('>') {
        (key, Operator::GreaterThan(bound(rest)?))
    } else if let Some((key, rest)) = text.split_once('<') {
        (key, Operator::LessThan(bound(rest)?))
    } else if let Some(key) = text.strip_prefix('!') {
        (key, Operator::DoesNotExist)
    } else {
        (text, Operator::Exists)
    };
    let key = key.trim();
    let is_valid = key.splitn(2, '/').all(|part| !part.is_empty() && is_value(part));
    is_valid.then(|| Requirement { key: key.into(), operator })
}

fn is_value(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// Kubernetes wants an integer that is also a label's value, so it cannot have a sign.
fn bound(text: &str) -> Option<i64> {
    let text = text.trim();
    if text.starts_with(['+', '-']) { None } else { text.parse().ok() }
}

impl TryFrom<String> for LabelSelector {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<LabelSelector> for String {
    fn from(selector: LabelSelector) -> Self {
        selector.to_string()
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |Requirement { key, operator }: &Requirement| match operator {
            Operator::Exists => key.clone(),
            Operator::DoesNotExist => format!("!{key}"),
            Operator::In(values) => format!("{key} in ({})", values.join(",")),
            Operator::NotIn(values) => format!("{key} notin ({})", values.join(",")),
            Operator::GreaterThan(bound) => format!("{key}>{bound}"),
            Operator::LessThan(bound) => format!("{key}<{bound}"),
        };
        f.write_str(&self.0.iter().map(part).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_matches_as_kubectls_does() {
        let object =
            serde_json::json!({"metadata": {"labels": {"tier": "web", "a.io/env": "prod", "blank": "", "num": "010"}}});
        let cases = [
            ("", true),
            ("tier=web", true),
            ("tier == web , a.io/env in (dev, prod)", true),
            ("tier!=db,absent!=x,absent notin (x),!absent,tier,blank=", true),
            ("tier=db", false),
            ("tier=web,absent", false),
            ("tier notin (web,db)", false),
            ("!tier", false),
            ("num>9, num < 11,num>03", true),
            ("num>10", false),
            ("num<10", false),
            ("tier>0", false),
            ("blank<1", false),
            ("absent<1", false),
        ];
        for (text, expected) in cases {
            let selector: LabelSelector = text.parse().unwrap();
            assert_eq!(selector.matches(&object), expected, "{text}");
            assert_eq!(selector.to_string().parse::<LabelSelector>().unwrap(), selector);
        }
    }

    #[test]
    fn annotations_are_matched_by_values_that_no_label_could_have() {
        let annotations = serde_json::json!({"a.io/docs": "https://a.test/x", "owner": "Ann Lee"});
        let object = serde_json::json!({"metadata": {"labels": {"tier": "web"}, "annotations": annotations}});
        for (text, expected) in
            [("a.io/docs=https://a.test/x, owner in (Bo, Ann Lee), !tier", true), ("owner=Ann", false), ("tier", false)]
        {
            let selector = AnnotationSelector::try_from(text.to_string()).unwrap();
            assert_eq!(selector.matches(&object), expected, "{text}");
            assert_eq!(AnnotationSelector::try_from(String::from(selector.clone())).unwrap(), selector);
        }
        for text in ["owner: me", "a=b=c", "a=(b"] {
            assert!(AnnotationSelector::try_from(text.to_string()).is_err(), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["tier: web", "a,", "=x", "a=b=c", "a in b", "a on (b)", "a in (b", "a=b&watch=1", "a/b/c"] {
            assert!(text.parse::<LabelSelector>().is_err(), "{text}");
        }
        for text in ["a>", ">1", "a>b", "a>1.5", "a>-1", "a>+1", "a>=1", "a<>1", "!a>1", "a>9223372036854775808"] {
            assert!(text.parse::<LabelSelector>().is_err(), "{text}");
        }
    }
}
