//! Compiled rules, and the verdict that they give together.

use weft_cel::Variables;
use weft_sdk::{Result, Value, Verdict};

use crate::config;
use crate::expression::{Answer, Expression};
use crate::summary::with_status;

pub struct Rules<'a> {
    rules: Vec<Rule<'a>>,
}

struct Rule<'a> {
    kinds: &'a [String],
    ready: Expression,
    failed: Option<Expression>,
}

impl<'a> Rules<'a> {
    pub fn compile(rules: &'a [config::Rule]) -> Result<Self> {
        let compile = |(index, rule): (usize, &'a config::Rule)| {
            check_kinds(&rule.kinds).map_err(|problem| format!("rules[{index}].kinds: {problem}"))?;
            let expression = |key, source| Expression::compile(format!("rules[{index}].{key}"), source);
            Ok(Rule {
                kinds: &rule.kinds,
                ready: expression("ready", &rule.ready)?,
                failed: rule.failed.as_deref().map(|source| expression("failed", source)).transpose()?,
            })
        };
        let rules = rules.iter().enumerate().map(compile).collect::<Result<_>>()?;
        Ok(Self { rules })
    }

    /// Every rule that names the kind counts: any of them can fail the object, and all must call it ready.
    pub fn judge(&self, is_of_kind: impl Fn(&str) -> bool, object: &Value) -> Result<Verdict> {
        let rules: Vec<&Rule> =
            self.rules.iter().filter(|rule| rule.kinds.iter().any(|kind| is_of_kind(kind))).collect();
        if rules.is_empty() {
            return Ok(Verdict::NoOpinion);
        }
        let variables = Variables::default().with("self", weft_cel::Value::from_json(object));
        for failed in rules.iter().filter_map(|rule| rule.failed.as_ref()) {
            if let Answer::Yes = failed.ask(&variables)? {
                return Ok(Verdict::Failed(with_status(format!("{failed} is true"), object)));
            }
        }
        // Each is asked, so that a broken rule is reported at once and not after a wait for another.
        let mut reasons = Vec::new();
        for Rule { ready, .. } in rules {
            match ready.ask(&variables)? {
                Answer::Yes => {}
                Answer::No => reasons.push(format!("{ready} is false")),
                Answer::Missing(part) => reasons.push(format!("{ready} needs the {part}, which is missing")),
            }
        }
        Ok(if reasons.is_empty() { Verdict::Ready } else { Verdict::Waiting(with_status(reasons.join("; "), object)) })
    }
}

/// A kind that can match nothing would leave its objects to the built-in rules in silence.
fn check_kinds(kinds: &[String]) -> std::result::Result<(), String> {
    if kinds.is_empty() {
        return Err("it is empty; name at least one kind, as `Kind.group`".into());
    }
    let is_kind = |text: &str| {
        let is_spelt = text.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '.' | '-'));
        is_spelt && text.starts_with(|first: char| first.is_ascii_uppercase()) && !text.ends_with('.')
    };
    match kinds.iter().find(|kind| !is_kind(kind)) {
        Some(kind) => Err(format!("`{kind}` is not a `Kind.group`, such as `Certificate.cert-manager.io`")),
        None => Ok(()),
    }
}
