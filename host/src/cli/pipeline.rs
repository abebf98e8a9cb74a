//! `weft pipeline`

use std::path::{Path, PathBuf};

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::Console;
use super::flags::{Format, Globals};
use crate::manifest::fields::Fields;
use crate::pipeline::{Phase, Pipeline, Select, Step};
use crate::report::Reporter;
use crate::show::{self, json};

#[derive(clap::Args)]
pub struct Args {
    /// A plugin directory; repeatable [default: none, which leaves the standard steps]
    #[arg(long, value_name = "DIR")]
    plugins: Vec<PathBuf>,
    /// `json` also has each step's config and sha256
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<()> {
    let reporter = console.reporter();
    let pipeline = Pipeline::load_all(&args.plugins, &globals.loading(), &reporter).await?;
    let steps = pipeline.steps().iter().zip(1..).map(|(step, order)| describe(step, order, &reporter));
    let steps = try_join_all(steps).await.map_err(|error| reporter.redact_error(error))?;
    let heading = ["#", "STEP", "PHASE", "PLUGIN", "FROM", "SELECT", "GRANTS"];
    match args.output {
        Format::Json => console.emit(&json::document(&steps.into())),
        Format::Text => console.print(&show::table(heading, steps.iter().map(row))),
    }
}

async fn describe(step: &Step, order: usize, reporter: &Reporter) -> Result<Value> {
    let ready = step.ready(reporter).await?;
    let shown = |path: &Path| path.display().to_string();
    let (file, line) = step.position().unzip();
    let hooks: Vec<Phase> = [Phase::Readiness, Phase::Review].into_iter().filter(|role| step.has_role(*role)).collect();
    let config_from: serde_json::Map<String, Value> =
        step.config_sources.iter().map(|source| (source.key.clone(), shown(&source.path).into())).collect();
    Ok(json!({
        "order": order,
        "name": step.name,
        "phase": step.phase,
        "hooks": hooks,
        "plugin": step.plugin,
        "pluginFile": step.code.path().map(shown),
        "sha256": step.sha256,
        "standard": step.is_standard(),
        "directory": step.directory.as_deref().map(shown),
        "file": file,
        "line": line,
        "select": step.select.as_ref().map(written),
        "exclude": step.exclude.as_ref().map(written),
        "grants": ready.grants,
        "config": step.shown_config(reporter),
        "configFrom": config_from,
    }))
}

/// A selection with only the keys that it has.
fn written(select: &Select) -> Value {
    let all = json!(select);
    all.entries().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn row(step: &Value) -> [String; 7] {
    let from = match (step["file"].as_str(), step["directory"].as_str()) {
        (Some(file), _) => format!("{file}:{}", step["line"]),
        (None, Some(directory)) => directory.into(),
        (None, None) => "standard".into(),
    };
    let selection = match (in_words(&step["select"]), in_words(&step["exclude"])) {
        (selected, None) => selected.unwrap_or("all".into()),
        (selected, Some(excluded)) => format!("{} except {excluded}", selected.unwrap_or("all".into())),
    };
    let plugin = step["pluginFile"].as_str().unwrap_or(step["plugin"].text()).into();
    [step["order"].to_string(), step["name"].text().into(), phases(step), plugin, from, selection, grants(step)]
}

fn in_words(select: &Value) -> Option<String> {
    let key = |(key, value): (&String, &Value)| match value.as_str() {
        Some(selector) => format!("{key} {selector}"),
        None => format!("{key} {}", value.items().iter().map(Fields::text).collect::<Vec<_>>().join(",")),
    };
    Some(select.entries().map(key).collect::<Vec<_>>().join("; ")).filter(|words| !words.is_empty())
}

/// The step's phase, and then those in which its hooks are called: `ordinary+review`.
pub fn phases(step: &Value) -> String {
    let hooks = step["hooks"].items().iter().filter(|hook| **hook != step["phase"]);
    std::iter::once(&step["phase"]).chain(hooks).map(Fields::text).collect::<Vec<_>>().join("+")
}

pub fn grants(step: &Value) -> String {
    let grant = |(name, value): (&String, &Value)| {
        let places: Vec<&str> =
            value.items().iter().map(|place| if place == "" { "anything" } else { place.text() }).collect();
        (*value == true || !places.is_empty()).then(|| format!("{name} {}", places.join(",")).trim_end().to_string())
    };
    match step["grants"].entries().filter_map(grant).collect::<Vec<_>>().join("; ") {
        _ if step["grants"].is_null() => "depend on its config".into(),
        none if none.is_empty() => "read-only".into(),
        all => all,
    }
}
