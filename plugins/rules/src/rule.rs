//! One rule, checked and compiled.

use weft_cel::{Map, Value as Cel};
use weft_sdk::{Result, Value};

use crate::config::{RuleConfig, Rules};
use crate::expression::{Expression, Need};
use crate::mentions::Use;
use crate::mistake::check_kind;
use crate::pattern::{Pattern, Segment};
use crate::template::{Template, Text};
use crate::variables::{BuiltIn, Names, Variable};

const ACTIONS: &str = "`set`, `default`, `merge`, `append`, `remove`, `add`, `warn` or `deny`";

pub struct Rule {
    /// `rules[2]`, and its name if it has one.
    pub label: String,
    pub name: Option<String>,
    pub kinds: Option<Vec<String>>,
    pub at: Vec<Pattern>,
    pub when: Option<Expression>,
    pub action: Action,
    pub names: Names,
    /// What `self` is where the field is missing. With `None`, the rule does not apply there.
    pub missing_self: Option<Cel>,
}

pub enum Action {
    Set(Template),
    Default(Template),
    Merge(Template),
    Append { items: Template, by: Option<Vec<String>> },
    Remove,
    Add(Template),
    Warn(Text),
    Deny(Text),
}

pub fn compile(config: &Rules) -> Result<Vec<Rule>> {
    let names = Names::default().with(&config.variables, &config.lookup)?;
    let compile = |(index, rule): (usize, &RuleConfig)| {
        let label = match &rule.name {
            Some(name) => format!("rules[{index}] ({name})"),
            None => format!("rules[{index}]"),
        };
        Rule::compile(label.clone(), rule, &names).map_err(|error| format!("{label}: {error}").into())
    };
    config.rules.iter().enumerate().map(compile).collect()
}

impl Rule {
    fn compile(label: String, config: &RuleConfig, outer: &Names) -> Result<Self> {
        if config.kinds.as_ref().is_some_and(Vec::is_empty) {
            return Err("`kinds` is empty; leave it out for every kind".into());
        }
        for kind in config.kinds.iter().flatten() {
            check_kind(kind).map_err(|problem| format!("`kinds`: {problem}"))?;
        }
        let at = patterns(config)?;
        let names = outer.with(&config.variables, &config.lookup)?;
        let when = config.when.as_ref().map(|when| Expression::compile("when", when, 0..when.len(), &names));
        let (when, action) = (when.transpose()?, Action::compile(config, &names)?);
        if at.iter().any(Pattern::is_object) && matches!(action, Action::Append { .. }) {
            return Err("`append` needs an `at` that names a list".into());
        }

        let [in_when, in_action] = [when.iter().collect(), action.expressions()].map(|part| names.needs_of(part));
        for need in in_when.iter().chain(&in_action) {
            check_is_there(need, &at)?;
        }
        let [in_when, in_action] = [in_when, in_action].map(|needs| {
            needs.iter().filter(|need| need.variable == Variable::BuiltIn(BuiltIn::Own)).map(|need| need.used).max()
        });
        let missing_self = missing_self(&action, in_when, in_action);
        let (name, kinds) = (config.name.clone(), config.kinds.clone());
        Ok(Self { label, name, kinds, at, when, action, names, missing_self })
    }

    pub fn expressions(&self) -> Vec<&Expression> {
        self.when.iter().chain(self.action.expressions()).collect()
    }
}

impl Action {
    fn compile(config: &RuleConfig, names: &Names) -> Result<Self> {
        let value = |key: &str, value: &Value| match value {
            Value::Null => Err(format!("`{key}` has no value; to take a field away, write `remove: true`").into()),
            _ => Template::compile(key, value, names),
        };
        let message = |key: &str, text: &str| match text.trim() {
            "" => Err(format!("`{key}` needs a message").into()),
            _ => Text::compile(key, text.trim_end(), names),
        };
        let append = |items| Self::Append { items, by: config.by.clone() };
        let remove = |is_meant| if is_meant { Ok(Self::Remove) } else { Err("`remove` can only be true".into()) };
        let given = [
            ("set", config.set.as_ref().map(|it| value("set", it).map(Self::Set))),
            ("default", config.default.as_ref().map(|it| value("default", it).map(Self::Default))),
            ("merge", config.merge.as_ref().map(|it| value("merge", it).map(Self::Merge))),
            ("append", config.append.as_ref().map(|it| value("append", it).map(append))),
            ("remove", config.remove.map(remove)),
            ("add", config.add.as_ref().map(|it| value("add", it).map(Self::Add))),
            ("warn", config.warn.as_ref().map(|it| message("warn", it).map(Self::Warn))),
            ("deny", config.deny.as_ref().map(|it| message("deny", it).map(Self::Deny))),
        ];
        let mut given = given.into_iter().filter_map(|(key, action)| Some((key, action?)));
        match (given.next(), given.next()) {
            (None, _) => Err(format!("a rule needs an action: {ACTIONS}").into()),
            (Some((first, _)), Some((second, _))) => {
                Err(format!("a rule has one action, and this has `{first}` and `{second}`; write two rules").into())
            }
            (Some((key, _)), None) if key != "append" && config.by.is_some() => {
                Err("`by` goes only with `append`".into())
            }
            (Some((_, action)), None) => action,
        }
    }

    fn expressions(&self) -> Vec<&Expression> {
        match self {
            Self::Set(value) | Self::Default(value) | Self::Merge(value) | Self::Add(value) => value.expressions(),
            Self::Append { items, .. } => items.expressions(),
            Self::Remove => Vec::new(),
            Self::Warn(message) | Self::Deny(message) => message.expressions(),
        }
    }

    pub fn creates_its_field(&self) -> bool {
        matches!(self, Self::Set(_) | Self::Default(_) | Self::Merge(_) | Self::Append { .. })
    }
}

fn patterns(config: &RuleConfig) -> Result<Vec<Pattern>> {
    let whole = [String::new()];
    let texts = config.at.as_ref().map_or(&whole[..], |at| at.as_slice());
    if texts.is_empty() {
        return Err("`at` is empty; leave it out for the whole object".into());
    }
    let mut patterns = Vec::new();
    for (index, text) in texts.iter().enumerate() {
        let key = if texts.len() == 1 { "at".into() } else { format!("at[{index}]") };
        patterns.extend(Pattern::parse(text).map_err(|mistake| mistake.describe(&key, text))?);
    }
    Ok(patterns)
}

/// Refuses a variable that cannot have a value at these places.
fn check_is_there(need: &Need, at: &[Pattern]) -> Result<()> {
    match need.variable {
        Variable::BuiltIn(BuiltIn::Key) if at.iter().any(|pattern| !pattern.segments.contains(&Segment::Any)) => {
            Err("`key` is what a `*` matched, and `at` has none".into())
        }
        Variable::BuiltIn(BuiltIn::Parent | BuiltIn::Container | BuiltIn::Image)
            if at.iter().any(Pattern::is_object) =>
        {
            Err(format!("the whole object has no `{}`; give the rule an `at`", need.name).into())
        }
        _ => Ok(()),
    }
}

/// Decides whether a rule applies to a missing field, from what its `when` and its action do with `self`.
///
/// A question about a missing value has an answer, so the rule runs. A calculation has nothing to start from.
fn missing_self(action: &Action, in_when: Option<Use>, in_action: Option<Use>) -> Option<Cel> {
    let is_append = matches!(action, Action::Append { .. });
    let used = match (in_when, in_action) {
        _ if matches!(action, Action::Remove) => return None,
        (Some(used), _) => used,
        (None, _) if !action.creates_its_field() => return None,
        (None, Some(Use::Transforms)) => Use::Computes,
        (None, Some(used)) => used,
        (None, None) => Use::Compares,
    };
    let empty_list = || std::iter::empty().collect();
    match used {
        Use::ComparesWithNull => Some(Cel::Null),
        _ if is_append => Some(empty_list()),
        Use::ComparesWithList => Some(empty_list()),
        Use::Transforms | Use::AsksWhatItHolds => Some(Map::default().into()),
        Use::Compares => Some(Cel::Null),
        Use::Computes => None,
    }
}
