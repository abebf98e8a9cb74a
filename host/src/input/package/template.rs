//! Evaluates templates and expressions, strictly and within a budget.

mod flow;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, Serde, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, ErrorKind, OutputSpanKind, UndefinedBehavior};
use parking_lot::Mutex;
use serde_json::Value;

use self::flow::Decoys;
use crate::error::Error;
use crate::input::Processes;
use crate::input::tools::RenderOptions;
use crate::manifest::limits::check_documents;
use crate::manifest::{Filler, Text, as_text};
use crate::report::Reporter;

/// MiniJinja's limit on the work of one template. It amounts to about a second and 128 MB.
const FUEL: u64 = 2_000_000;
/// For all the templates and expressions of a package, with its dependencies.
const MAX_TIME: Duration = Duration::from_secs(30);
/// A placeholder for an expression whose output is empty. Without it, the output would not show where the value goes.
const EMPTY: &str = "\u{10fff2}";
/// What these filters make of a secret counts towards the hash of a revision, so the list never changes.
const RESPELLING: [&str; 8] = ["b64encode", "capitalize", "lower", "replace", "reverse", "title", "trim", "upper"];

/// What the templates of one package share: its limits, and the strings that they derive from secret values.
#[derive(Clone)]
pub struct Renderer {
    pub reporter: Reporter,
    pub encoded: Arc<Mutex<BTreeSet<String>>>,
    pub derived: Arc<Mutex<BTreeSet<String>>>,
    spent: Arc<Mutex<Spent>>,
    max_objects: Option<usize>,
    processes: Processes,
}

#[derive(Default)]
struct Spent {
    time: Duration,
    documents: usize,
}

impl Renderer {
    pub fn new(options: &RenderOptions, reporter: &Reporter) -> Self {
        Self {
            reporter: reporter.clone(),
            encoded: Arc::default(),
            derived: Arc::default(),
            spent: Arc::default(),
            max_objects: options.max_objects,
            processes: options.processes.clone(),
        }
    }

    pub fn check_limits(&self) -> Result<()> {
        let spent = self.spent.lock();
        ensure!(!self.processes.is_closed(), "the render was given up");
        ensure!(
            spent.time < MAX_TIME,
            Error::invalid(format!(
                "the package's templates take more than {}s, which is their limit",
                MAX_TIME.as_secs()
            ))
        );
        Ok(check_documents(spent.documents, self.max_objects)?)
    }

    /// Refuses too many objects before they are parsed, which is what takes the memory.
    pub fn counted(&self, text: Text) -> Result<Text> {
        self.spent.lock().documents += text.documents();
        self.check_limits().map(|()| text)
    }

    /// `work` runs a template in the environment and the context that it is given, and pushes each value that it makes.
    fn run<T>(
        &self,
        context: &Value,
        work: impl Fn(Environment<'static>, &Value, &mut Vec<Value>) -> Result<T>,
    ) -> Result<T> {
        self.check_limits()?;
        let (started, mut made, mut with_decoys) = (Instant::now(), Vec::new(), Vec::new());
        let result = work(environment(self)?, context, &mut made);
        let redact = |text: &str| self.reporter.redact(text);
        if let Some(decoys) = Decoys::of(context, &redact) {
            let apart = Self::new(&RenderOptions::default(), &Reporter::default());
            // If it fails, all that it has not made counts as secret.
            _ = work(environment(&apart)?, &decoys.context, &mut with_decoys);
            for text in decoys.derived(&made, &with_decoys, &redact) {
                self.reporter.learn_secret_value(&text.as_str().into());
                self.derived.lock().insert(text);
            }
        }
        self.spent.lock().time += started.elapsed();
        result
    }

    /// Records `made` as a secret if it was derived from text that contains one.
    fn follow(&self, from: &str, made: &str) {
        if from != made && self.reporter.redact(from) != from {
            self.reporter.learn_secret_value(&made.into());
            self.encoded.lock().insert(made.into());
        }
    }
}

/// The original filters, which the secret-tracking wrappers in `environment` call.
static PLAIN: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut plain = Environment::new();
    plain.set_undefined_behavior(UndefinedBehavior::Strict);
    plain.set_fuel(Some(FUEL));
    plain.add_filter("b64encode", |text: &str| BASE64_STANDARD.encode(text.replace(EMPTY, "")));
    plain
});

fn environment(renderer: &Renderer) -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_debug(true);
    environment.set_fuel(Some(FUEL));
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build()?);
    for name in RESPELLING {
        let renderer = renderer.clone();
        environment.add_filter(name, move |arguments: Rest<ValueOrKwargs>| {
            let arguments = arguments.into_values();
            let made = PLAIN.empty_state().apply_filter(name, &arguments)?;
            if let Some((from, made)) = arguments.first().and_then(minijinja::Value::as_str).zip(made.as_str()) {
                renderer.follow(from, made);
            }
            Ok::<_, minijinja::Error>(made)
        });
    }
    environment.add_filter("tojson", |value: &minijinja::Value| to_json(value).map(|value| value.to_string()));
    Ok(environment)
}

fn to_json(value: &minijinja::Value) -> Result<Value, minijinja::Error> {
    // Serialising would silently turn an undefined value inside a list or a map into a null.
    fn has_undefined(value: &minijinja::Value) -> bool {
        let is_map = value.kind() == minijinja::value::ValueKind::Map;
        let mut children = value.as_object().and_then(|object| object.try_iter()).into_iter().flatten();
        children.any(|child| {
            let child = if is_map { value.get_item(&child).unwrap_or_default() } else { child };
            child.is_undefined() || has_undefined(&child)
        })
    }
    if has_undefined(value) {
        return Err(minijinja::Error::new(ErrorKind::UndefinedError, "a list or a map holds an undefined name"));
    }
    serde_json::to_value(value).map_err(|error| minijinja::Error::new(ErrorKind::BadSerialization, error.to_string()))
}

fn describe(error: &minijinja::Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => "the template does more work than its limit allows".into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

/// Renders a template file. Each `{{ }}` becomes a placeholder, which gets its value after the YAML is parsed.
pub fn render(name: String, bytes: &[u8], context: &Value, renderer: &Renderer) -> Result<Filler> {
    let mut filler = Filler::new(name, bytes)?;
    let source = filler.template().to_string();
    let ((output, spans), emitted) = renderer.run(context, |mut environment, context, made| {
        let emitted: Arc<Mutex<Vec<(String, Value)>>> = Arc::default();
        let recorder = emitted.clone();
        environment.set_formatter(move |output, _, value| {
            let value = to_json(value)?;
            let text = Some(as_text(&value)).filter(|text| !text.is_empty()).unwrap_or_else(|| EMPTY.into());
            output.write_str(&text)?;
            recorder.lock().push((text, value));
            Ok(())
        });
        let rendered =
            environment.template_from_str(&source).and_then(|template| template.render_with_spans(Serde(context)));
        let emitted = std::mem::take(&mut *emitted.lock());
        made.extend(emitted.iter().map(|(_, value)| value.clone()));
        let (output, spans) = rendered.map_err(|error| filler.error(error.line().unwrap_or(1), describe(&error)))?;
        // A `filter` block changes what was emitted within it.
        let filled = spans.iter().filter(|span| span.kind() != OutputSpanKind::Raw);
        made.extend(filled.map(|span| output[span.output_range()].replace(EMPTY, "").into()));
        Ok(((output, spans), emitted))
    })?;
    let mut emitted = emitted.into_iter();
    let known = format!("{source}{context}");
    for span in spans {
        let text = &output[span.output_range()];
        if span.kind() == OutputSpanKind::Raw {
            let kept = without_tag_lines(&source, span.source_range());
            filler.push_text(
                &source[kept.clone()],
                span.line() + source[span.source_range().start..kept.start].matches('\n').count(),
            );
            continue;
        }
        check_spelling(text, &known).map_err(|error| filler.error(span.line(), error))?;
        // Values that a `set` or `filter` block captured were emitted but have no span, so `find` skips them.
        let value =
            emitted.find(|(written, _)| written == text).map(|(_, value)| value).filter(|value| !value.is_string());
        filler.push_value(value.unwrap_or_else(|| text.replace(EMPTY, "").into()), span.line());
    }
    Ok(filler)
}

/// Narrows a range of literal text, so that a line with only `{% %}` or `{# #}` tags leaves no indentation or line
/// break in the output.
fn without_tag_lines(source: &str, Range { mut start, mut end }: Range<usize>) -> Range<usize> {
    let line_around = |at: usize| {
        source[..at].rfind('\n').map_or(0, |before| before + 1)
            ..source[at..].find('\n').map_or(source.len(), |after| at + after + 1)
    };
    let is_only_tags = |line: &Range<usize>| {
        let mut rest = source[line.clone()].trim();
        let has_tag = !rest.is_empty();
        while let Some(close) =
            [("{%", "%}"), ("{#", "#}")].iter().find(|(open, _)| rest.starts_with(open)).map(|(_, close)| close)
        {
            rest = rest.split_once(close).map_or("", |(_, after)| after.trim_start());
        }
        has_tag && rest.is_empty()
    };
    let (first, last) = (line_around(start), line_around(end));
    if end < last.end && source[last.start..end].trim().is_empty() && is_only_tags(&last) {
        end = last.start.max(start);
    }
    if start > first.start && is_only_tags(&first) {
        start = first.end.min(end);
    }
    start..end
}

/// Refuses `True`, `False` or `None` in the output, unless the word is in `known` (the template and its values).
/// MiniJinja writes booleans and nulls that way when it joins strings, which is never what a manifest needs.
fn check_spelling(text: &str, known: &str) -> Result<()> {
    let is_made =
        |word: &&str| text.split(|c: char| !c.is_alphanumeric()).any(|part| part == *word) && !known.contains(word);
    match ["True", "False", "None"].into_iter().find(is_made) {
        Some(word) => Err(anyhow!(
            Error::invalid(format!("`~`, or a filter such as `join`, has made the text `{word}`"))
                .advise("write `flag={{ value }}`, or use `value | tojson`")
        )),
        None => Ok(()),
    }
}

/// The value of an expression, with or without braces around it.
pub fn evaluate(expression: &str, context: &Value, renderer: &Renderer) -> Result<Value> {
    let bare = sole_expression(expression).unwrap_or(expression);
    renderer.run(context, |environment, context, made| {
        let result = environment.compile_expression(bare).and_then(|compiled| compiled.eval(Serde(context)));
        let result = result.and_then(|value| match value.is_undefined() {
            true => Err(ErrorKind::UndefinedError.into()),
            false => to_json(&value),
        });
        result
            .inspect(|value| made.push(value.clone()))
            .map_err(|error| anyhow!("in `{expression}`: {}", describe(&error)))
    })
}

/// Renders every string within a value as a template. A string that is a single `{{ }}` keeps the type of its result.
pub fn expand(value: &Value, context: &Value, renderer: &Renderer) -> Result<Value> {
    let expanded = match value {
        Value::String(text) if sole_expression(text).is_some() => evaluate(text, context, renderer)?,
        Value::String(text) => renderer.run(context, |mut environment, context, made| {
            environment.set_formatter(|output, _, value| Ok(output.write_str(&as_text(&to_json(value)?))?));
            let result = environment.render_str(text, Serde(context)).map(Value::from);
            result
                .inspect(|value| made.push(value.clone()))
                .map_err(|error| anyhow!("in `{text}`: {}", describe(&error)))
        })?,
        Value::Array(items) => items.iter().map(|item| expand(item, context, renderer)).collect::<Result<_>>()?,
        Value::Object(map) => map
            .iter()
            .map(|(key, child)| Ok((key.clone(), expand(child, context, renderer)?)))
            .collect::<Result<_>>()?,
        other => other.clone(),
    };
    if let (Value::String(template), Value::String(text)) = (value, &expanded) {
        check_spelling(text, &format!("{template}{context}"))?;
    }
    Ok(expanded)
}

fn sole_expression(text: &str) -> Option<&str> {
    text.trim().strip_prefix("{{")?.strip_suffix("}}").filter(|inner| !inner.contains("{{"))
}
