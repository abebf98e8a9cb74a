//! Gives each parameter its value.

use serde::Serialize;
use serde_json::{Map, Value};

use super::file::{PackageFile, Parameter, Type};
use super::{Installed, Setting};
use crate::manifest::ConfigFile;
use crate::manifest::fields::{Fields, type_name};
use crate::manifest::limits::{self, MAX_DEPTH};
use crate::report::Reporter;
use crate::suggest::suggest;

/// Builds one package's values from layers, where a later layer overrides an earlier one. Problems are collected until
/// `finish`.
pub struct Values<'a> {
    package: &'a PackageFile,
    /// The prefix of its keys in the release record: empty for the root, and `NAME/` for a dependency.
    prefix: String,
    values: Map<String, Value>,
    /// The parameters that have been given a value, other than their default.
    given: Vec<String>,
    /// The parameters that a secret layer has set.
    secret: Vec<String>,
    /// The values of the last revision.
    last: Map<String, Value>,
    problems: Vec<String>,
}

/// Values that come from neither a file nor a flag.
#[derive(Clone, Serialize)]
pub struct Layer {
    /// The name of this layer in messages.
    pub source: String,
    pub values: Map<String, Value>,
    /// Each value is text, which is read as `--set` reads it.
    pub is_text: bool,
    /// Makes each parameter that it sets a secret one.
    pub is_secret: bool,
}

/// The values for templates, and the settings for the release record.
type Finished = (Map<String, Value>, Vec<(String, Setting)>);

pub fn find<'a>(package: &'a PackageFile, name: &str) -> Result<&'a Parameter, String> {
    let known = package.parameters.keys().map(String::as_str);
    package
        .parameters
        .get(name)
        .ok_or_else(|| format!("package `{}` has no parameter `{name}`{}", package.name, suggest(name, known)))
}

pub fn check(name: &str, parameter: &Parameter, value: &Value) -> Result<(), String> {
    let (fits, wanted) = match parameter.r#type {
        Type::String => (
            value.is_string(),
            if value.is_number() || value.is_boolean() { "a string; put it in quotes" } else { "a string" },
        ),
        Type::Integer => (value.is_i64() || value.is_u64(), "an integer"),
        Type::Number => (value.is_number(), "a number"),
        Type::Boolean => (value.is_boolean(), "true or false"),
        Type::Array => (value.is_array(), "a list"),
        Type::Object => (value.is_object(), "a map"),
    };
    let shown = if parameter.secret || value.is_object() || value.is_array() {
        type_name(value).into()
    } else {
        value.to_string()
    };
    match parameter.r#enum.as_ref().filter(|allowed| !allowed.contains(value)) {
        _ if !fits => Err(format!("`{name}` is {shown}, and must be {wanted}")),
        Some(_) if parameter.secret => Err(format!("the secret value of `{name}` is not in its `enum`")),
        Some(allowed) => {
            let allowed: Vec<String> = allowed.iter().map(crate::manifest::as_text).collect();
            Err(format!(
                "`{name}` cannot be {shown}{}",
                suggest(&crate::manifest::as_text(value), allowed.iter().map(String::as_str))
            ))
        }
        None => Ok(()),
    }
}

/// Which of the last revision's values a new revision starts from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    All,
    ImmutableOnly,
}

impl<'a> Values<'a> {
    pub fn of_root(package: &'a PackageFile) -> Self {
        Self::new(package, String::new())
    }

    pub fn of_dependency(package: &'a PackageFile) -> Self {
        Self::new(package, format!("{}/", package.name))
    }

    fn new(package: &'a PackageFile, prefix: String) -> Self {
        let defaults =
            package.parameters.iter().filter_map(|(name, parameter)| Some((name.clone(), parameter.default.clone()?)));
        Self {
            package,
            prefix,
            values: defaults.collect(),
            given: Vec::new(),
            secret: Vec::new(),
            last: Map::new(),
            problems: Vec::new(),
        }
    }

    /// Takes the last revision's values: all of them, or only the immutable ones.
    pub fn carry_over(&mut self, previous: &Installed, reuse: Reuse, reporter: &Reporter) {
        for (name, parameter) in &self.package.parameters {
            let Some(last) = previous.settings.get(&format!("{}{name}", self.prefix)) else { continue };
            self.last.insert(name.clone(), last.value.clone());
            if reuse == Reuse::ImmutableOnly && !parameter.immutable {
                continue;
            }
            if parameter.immutable
                && last.default.as_ref() == Some(&last.value)
                && parameter.default.as_ref() != Some(&last.value)
            {
                reporter.note(format!(
                    "`{}{name}` has a new default, but it is immutable and keeps its first value",
                    self.prefix
                ));
            }
            let mut value = last.value.clone();
            if let (Some(default), false) = (&parameter.default, parameter.immutable) {
                add_new_keys(&mut value, last.default.as_ref().unwrap_or(&Value::Null), default);
            }
            self.values.insert(name.clone(), value);
        }
    }

    pub fn apply_profile(&mut self, name: &str) {
        match self.package.profiles.get(name) {
            Some(settings) => self.apply(&format!("profile `{name}`"), settings.iter().flatten()),
            None => self.problems.push(format!(
                "there is no profile `{name}`{}",
                suggest(name, self.package.profiles.keys().map(String::as_str))
            )),
        }
    }

    /// A map is merged into the value so far, and anything else replaces it.
    pub fn apply<'v>(&mut self, source: &str, settings: impl IntoIterator<Item = (&'v String, &'v Value)>) {
        for (name, value) in settings {
            self.given.push(name.clone());
            // `enum` is checked only in `finish`, since a later layer may replace this value.
            let fits = |parameter| {
                check(name, &Parameter { r#enum: None, ..self.effective_parameter(name, parameter) }, value)
            };
            match find(self.package, name).and_then(fits) {
                Ok(()) => merge(self.values.entry(name).or_insert(Value::Null), value),
                Err(problem) => self.problems.push(format!("{source}: {problem}")),
            }
        }
    }

    pub fn apply_layer(&mut self, Layer { source, values, is_text, is_secret }: &Layer, reporter: &Reporter) {
        for (path, value) in values {
            if *is_secret {
                self.secret.push(path.split('.').next().unwrap_or(path).into());
            }
            match is_text {
                true => self.apply_text(source, path, value.text(), reporter),
                false => self.apply(source, [(path, value)]),
            }
        }
    }

    fn effective_parameter(&self, name: &str, parameter: &Parameter) -> Parameter {
        Parameter { secret: parameter.secret || self.secret.iter().any(|secret| secret == name), ..parameter.clone() }
    }

    /// Takes `name=text`, or `name.key=text` for an object.
    pub fn set(&mut self, setting: &str, reporter: &Reporter) {
        let Some((path, text)) = setting.split_once('=') else {
            return self.problems.push("`--set` takes NAME=VALUE, and one has no `=`".into());
        };
        let starts_another = |piece: &str| {
            piece
                .split_once('=')
                .and_then(|(path, _)| path.split('.').next())
                .is_some_and(|name| self.package.parameters.contains_key(name))
        };
        if path.contains('[') || text.split(',').skip(1).any(starts_another) {
            return self.problems.push(format!(
                "`--set {path}=...`: give each value its own `--set`, and a list whole, as in `list=[a,b]`"
            ));
        }
        self.apply_text("`--set`", path, text, reporter);
    }

    /// The parameter's type says how the text is read.
    fn apply_text(&mut self, source: &str, path: &str, text: &str, reporter: &Reporter) {
        let mut keys: Vec<String> = path.replace("\\.", "\0").split('.').map(|key| key.replace('\0', ".")).collect();
        let name = keys.remove(0);
        if keys.len() > MAX_DEPTH {
            return self.problems.push(format!("{source}: {}", limits::too_deep()));
        }
        let so_far = nested(&self.values, &name, &keys);
        if text == "null"
            && let Some((key, parents)) = keys.split_last()
        {
            // An earlier Weft took the word for text there, and upgrading Weft must change no object.
            if !so_far.is_string() || nested(&self.last, &name, &keys) != "null" {
                return self.remove(source, &name, parents, key);
            }
            reporter.warn(format!(
                "{source}: `{path}` stays the text \"null\", as in the last revision; to remove the key, make it null in a file of values"
            ));
        }
        let is_text = self.package.parameters.get(&name).is_some_and(|parameter| parameter.r#type == Type::String)
            || so_far.is_string();
        let read = match serde_json::from_str::<Value>(text) {
            _ if is_text => None,
            _ if text.starts_with(['[', '{']) => {
                ConfigFile::parse("--set", text.as_bytes(), reporter).ok().map(|file| file.value)
            }
            // A key inside an object has no declared type. There, text such as `1.10` stays a string, because as a
            // number it would become `1.1`.
            Ok(value) if !value.is_string() && (keys.is_empty() || value.to_string().eq(text)) => Some(value),
            _ => None,
        };
        let value = keys
            .into_iter()
            .rev()
            .fold(read.unwrap_or_else(|| text.into()), |child, key| Value::from_iter([(key, child)]));
        self.apply(source, [(&name, &value)]);
    }

    /// Removes a key from within an object parameter. Parents that are missing are not made.
    fn remove(&mut self, source: &str, name: &String, parents: &[String], key: &str) {
        self.apply(source, [(name, &Value::Object(Map::new()))]);
        let root = self.values.get_mut(name);
        if let Some(parent) = root.and_then(|root| parents.iter().try_fold(root, |parent, key| parent.get_mut(key))) {
            parent.take_key(key);
        }
    }

    /// Gives each parameter that has no value a placeholder of its type, so that a package can be linted without
    /// values.
    pub fn invent_missing(&mut self) {
        for (name, parameter) in &self.package.parameters {
            let example = parameter.r#enum.iter().flatten().next().cloned().unwrap_or_else(|| match parameter.r#type {
                Type::String => "example".into(),
                Type::Integer | Type::Number => 1.into(),
                Type::Boolean => true.into(),
                Type::Array => Value::Array(Vec::new()),
                Type::Object => Value::Object(Map::new()),
            });
            self.values.entry(name).or_insert(example);
        }
    }

    /// Checks the final values. On failure it returns every problem, including those from earlier layers.
    pub fn finish(mut self, previous: Option<&Installed>, reporter: &Reporter) -> Result<Finished, Vec<String>> {
        let mut settings = Vec::new();
        for (name, parameter) in &self.package.parameters {
            let (key, parameter) = (format!("{}{name}", self.prefix), &self.effective_parameter(name, parameter));
            let Some(value) = self.values.get(name) else {
                let how = if self.prefix.is_empty() {
                    reporter.wording().parameter(name)
                } else {
                    "the component's `values`".into()
                };
                if !self.given.contains(name) {
                    self.problems.push(format!("`{key}` is required; give it in {how}"));
                }
                continue;
            };
            if parameter.secret {
                reporter.learn_secret_value(value);
            }
            let default = parameter.default.clone();
            let setting =
                Setting { value: value.clone(), immutable: parameter.immutable, secret: parameter.secret, default };
            self.problems.extend(check(&key, parameter, value).err().or_else(|| previous?.objection(&key, &setting)));
            settings.push((key, setting));
        }
        if self.problems.is_empty() { Ok((self.values, settings)) } else { Err(self.problems) }
    }
}

fn nested<'v>(values: &'v Map<String, Value>, name: &str, keys: &[String]) -> &'v Value {
    keys.iter().fold(values.get(name).unwrap_or(&Value::Null), |parent, key| &parent[key])
}

/// Adds the keys that a default has gained. One that the user removed stays out.
fn add_new_keys(value: &mut Value, old_default: &Value, new_default: &Value) {
    let Value::Object(map) = value else { return };
    for (key, child) in new_default.entries() {
        match map.get_mut(key) {
            Some(kept) => add_new_keys(kept, &old_default[key], child),
            None if old_default.get(key).is_none() => _ = map.insert(key.clone(), child.clone()),
            None => {}
        }
    }
}

/// Merges maps recursively, where a null removes a key. Any other value replaces the old one.
fn merge(into: &mut Value, value: &Value) {
    if !into.is_object() || !value.is_object() {
        return into.clone_from(value);
    }
    for (key, child) in value.entries() {
        if child.is_null() { _ = into.take_key(key) } else { merge(&mut into[key], child) }
    }
}
