//! What one rule does with one object. Nothing is changed here.

use std::collections::BTreeMap;

use weft_cel::Value as Cel;
use weft_sdk::{Error, Result, Value};

use crate::document::{Document, Source};
use crate::path::{Path, Step, type_name};
use crate::places::{self, Place};
use crate::rule::{Action, Rule};
use crate::scope::Scope;
use crate::surroundings::Surroundings;
use crate::template::Template;
use crate::{append, secret};

#[derive(Debug, PartialEq)]
pub enum Effect {
    Set(Value),
    Merge(Value),
    Remove,
    Add(Value),
    Warn(String),
    Deny(String),
}

/// In the order in which they are to be carried out.
pub type Effects = Vec<(Path, Effect)>;

/// Every place sees the object as it was before the rule. An error comes with the place at which it arose.
pub fn decide(rule: &Rule, object: &dyn Source, surroundings: &Surroundings) -> Result<Effects, (Path, Error)> {
    let document = Document::new(object);
    let at_root = |error| (Path::default(), error);
    let mut places = places::find(&rule.at, &document).map_err(|error| at_root(format!("`at`: {error}").into()))?;
    if rule.action.creates_its_field() {
        put_inner_places_first(&mut places);
    }
    let mut decision = Decision { rule, document: &document, surroundings, effects: Vec::new() };
    for place in &places {
        decision.visit(place).map_err(|error| (place.path.clone(), error))?;
    }
    match rule.action {
        Action::Remove => order_removals(decision.effects, &document).map_err(at_root),
        _ => Ok(decision.effects),
    }
}

/// An edit of a list may move its items, so a place within another goes before it.
fn put_inner_places_first(places: &mut [Place]) {
    places.sort_by_key(|place| std::cmp::Reverse(place.path.0.len()));
}

/// Later items go first, so that no index shifts. A list that would be left empty goes as a whole.
fn order_removals(effects: Effects, document: &Document) -> Result<Effects> {
    let mut paths = Vec::new();
    let mut items: BTreeMap<Path, Vec<Path>> = BTreeMap::new();
    for (path, _) in effects {
        match (path.0.last(), path.parent()) {
            (Some(Step::Index(_)), Some(list)) if !document.hides(&list) => items.entry(list).or_default().push(path),
            _ => paths.push(path),
        }
    }
    for (list, removed) in items {
        let length = document.with(&list, |value| value.and_then(Value::as_array).map(Vec::len))?;
        if length == Some(removed.len()) && list.last_key().is_some() {
            paths.push(list);
        } else {
            paths.extend(removed);
        }
    }
    paths.sort();
    Ok(paths.into_iter().rev().map(|path| (path, Effect::Remove)).collect())
}

struct Decision<'a> {
    rule: &'a Rule,
    document: &'a Document<'a>,
    surroundings: &'a Surroundings,
    effects: Effects,
}

impl Decision<'_> {
    fn visit(&mut self, place: &Place) -> Result<()> {
        if self.document.hides(&place.path) || self.document.has(&place.path)? {
            return self.act(place, None);
        }
        let Some(stand_in) = &self.rule.missing_self else { return Ok(()) };
        self.act(place, Some(stand_in.clone())).map_err(|error| format!("{error} (this field is missing)").into())
    }

    fn act(&mut self, place: &Place, stand_in: Option<Cel>) -> Result<()> {
        let (rule, at) = (self.rule, &place.path);
        let scope = Scope::new(&rule.names, self.surroundings, self.document, place, stand_in);
        if let Some(when) = &rule.when
            && !when.test(&scope)?
        {
            return Ok(());
        }
        let writes_blind = matches!(rule.action, Action::Set(_) | Action::Merge(_) | Action::Remove);
        if self.document.hides(at) && !writes_blind {
            return Err(secret::REFUSAL.into());
        }
        if place.is_ambiguous && rule.action.creates_its_field() {
            return Err("a number needs a list or a map that exists; use `append`, or `merge` at the parent".into());
        }
        let value_of = |template: &Template| match template.evaluate(&scope)? {
            Some(Value::Null) => Err(Error::from("the value is null; to do nothing, give `optional.none()`")),
            value => Ok(value),
        };
        match &rule.action {
            Action::Set(value) => self.push(at, value_of(value)?.map(Effect::Set)),
            Action::Merge(patch) => self.push(at, value_of(patch)?.map(Effect::Merge)),
            Action::Default(value) => value_of(value)?.map_or(Ok(()), |value| self.fill(at, value))?,
            Action::Append { items, by } => self.append(at, each(value_of(items)?), by.as_deref())?,
            Action::Remove => self.push(at, [Effect::Remove]),
            Action::Add(objects) => self.push(at, each(value_of(objects)?).into_iter().map(Effect::Add)),
            Action::Warn(message) => self.push(at, [Effect::Warn(message.message(&scope)?)]),
            Action::Deny(message) => self.push(at, [Effect::Deny(message.message(&scope)?)]),
        }
        Ok(())
    }

    fn push(&mut self, at: &Path, effects: impl IntoIterator<Item = Effect>) {
        self.effects.extend(effects.into_iter().map(|effect| (at.clone(), effect)));
    }

    fn fill(&mut self, at: &Path, default: Value) -> Result<()> {
        let found = match at.is_root() {
            true => Some((true, "a map")),
            false => self.document.with(at, |value| value.map(|value| (value.is_object(), type_name(value))))?,
        };
        match (found, default) {
            (_, Value::Null) => {}
            (None, default) => self.push(at, [Effect::Set(default)]),
            (Some((true, _)), Value::Object(defaults)) => {
                for (key, default) in defaults {
                    self.fill(&at.join(&key), default)?;
                }
            }
            (Some((false, found)), Value::Object(_)) => {
                return Err(format!("`default` has a map for `{at}`, which is {found}").into());
            }
            (Some((true, _)), default) => {
                return Err(format!("`default` has {} for `{at}`, which is a map", type_name(&default)).into());
            }
            (Some((false, _)), _) => {}
        }
        Ok(())
    }

    fn append(&mut self, at: &Path, items: Vec<Value>, by: Option<&[String]>) -> Result<()> {
        if items.contains(&Value::Null) {
            return Err("an item to append is null; to leave it out, give `optional.none()`".into());
        }
        let new = self.document.with(at, |list| match list {
            None => append::missing(at.last_key().unwrap_or_default(), &[], items, by),
            Some(Value::Array(existing)) => append::missing(at.last_key().unwrap_or_default(), existing, items, by),
            Some(other) => Err(format!("`append` needs a list, and this is {}", type_name(other))),
        })??;
        self.push(&at.join("-"), new.into_iter().map(Effect::Set));
        Ok(())
    }
}

/// A list stands for its items.
fn each(value: Option<Value>) -> Vec<Value> {
    match value {
        Some(Value::Array(items)) => items,
        other => other.into_iter().collect(),
    }
}
