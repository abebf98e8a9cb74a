//! `weft plugin list` and `weft plugin inspect`

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::authoring::{self, Hook};
use crate::cli::Console;
use crate::cli::flags::Format;
use crate::cli::pipeline::{grants, phases};
use crate::manifest::fields::Fields;
use crate::pipeline::{LoadOptions, Pipeline, Step};
use crate::plugin::Hooks;
use crate::report::Reporter;
use crate::show::json::document;
use crate::show::{self, BOLD, paint, printable};

pub async fn list(directories: &[PathBuf], output: Format, loading: &LoadOptions, console: &Console) -> Result<()> {
    let steps = of_directories(directories, loading, &console.reporter()).await?;
    let row = |step: &Value| {
        let keys: Vec<&str> = step["config"].entries().map(|(key, _)| key.as_str()).collect();
        [
            step["name"].text().into(),
            source(step),
            phases(step),
            format!("{:.12}", step["sha256"].text()),
            keys.join(","),
            grants(step),
        ]
    };
    match output {
        Format::Json => console.emit(&document(&steps.into())),
        Format::Text => console
            .print(&show::table(["STEP", "PLUGIN", "PHASE", "SHA256", "CONFIG", "GRANTS"], steps.iter().map(row))),
    }
}

pub async fn inspect(path: &Path, output: Format, loading: &LoadOptions, console: &Console) -> Result<()> {
    let reporter = console.reporter();
    let described = match authoring::plugin_file(path)? {
        Some(file) => {
            let mut step = authoring::unrestricted_step(&file)?;
            // A WASI command cannot ask for grants, so show the grants that it gets by default.
            step.is_unrestricted = step.load(&reporter).await?.world().is_some();
            describe(&step, &reporter).await?
        }
        None => of_directories(&[path.into()], loading, &reporter).await?.into(),
    };
    match output {
        Format::Json => console.emit(&document(&described)),
        Format::Text if described.is_array() => {
            console.print(&described.items().iter().map(details).collect::<Vec<_>>().join("\n"))
        }
        Format::Text => console.print(&details(&described)),
    }
}

async fn of_directories(directories: &[PathBuf], loading: &LoadOptions, reporter: &Reporter) -> Result<Vec<Value>> {
    let pipeline = Pipeline::load_all(directories, loading, reporter).await?;
    futures::future::try_join_all(pipeline.steps().iter().map(|step| describe(step, reporter))).await
}

/// Describes a step as JSON. Grants and hooks depend on the config, so they are null if the plugin cannot be
/// configured, as when it needs a config and has none.
async fn describe(step: &Step, reporter: &Reporter) -> Result<Value> {
    let plugin = step.load(reporter).await?;
    let ready = match step.ready(reporter).await {
        Err(_) if step.description.initialized() => None,
        ready => Some(ready?),
    };
    let knows_hooks = ready.is_some() || step.code.path().is_none() || plugin.hooks() == Hooks::default();
    let hooks = Hook::ALL.map(Hook::role).into_iter().filter(|role| step.has_role(*role));
    let description = step.description.get();
    let schema =
        description.and_then(|description| serde_json::from_str::<Value>(description.config_schema.as_ref()?).ok());
    Ok(json!({
        "name": step.name,
        "plugin": step.plugin,
        "file": step.code.path().map(|path| path.display().to_string()),
        "sha256": step.sha256,
        "interface": plugin.interface(),
        "version": description.map(|description| &description.version),
        "summary": description.map(|description| &description.summary),
        "phase": step.phase,
        "hooks": knows_hooks.then(|| hooks.collect::<Vec<_>>()),
        "kinds": ready.and_then(|ready| ready.select.kinds.as_ref()),
        "grants": ready.map(|ready| &ready.grants),
        "config": step.shown_config(reporter),
        "configSchema": schema,
    }))
}

fn source(step: &Value) -> String {
    step["file"].as_str().map_or_else(|| format!("{} (built in)", step["plugin"].text()), Into::into)
}

fn hooks(step: &Value) -> String {
    match step["hooks"].as_array() {
        Some(hooks) => hooks.iter().map(Fields::text).collect::<Vec<_>>().join(", "),
        None => "depend on its config".into(),
    }
}

fn details(step: &Value) -> String {
    let mut out = format!("{} {}\n", paint(BOLD, step["name"].text()), printable(step["version"].text()));
    let kinds = step["kinds"].items().iter().map(Fields::text).collect::<Vec<_>>().join(", ");
    let facts = [
        ("Summary", step["summary"].text().into()),
        ("Plugin", source(step)),
        ("Interface", step["interface"].text().into()),
        ("sha256", step["sha256"].text().into()),
        ("Kinds", kinds),
        ("Hooks", hooks(step)),
        ("Grants", grants(step)),
    ];
    for (name, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
        _ = writeln!(out, "  {:10} {}", format!("{name}:"), printable(value));
    }
    for (number, line) in config_lines(&step["configSchema"]).iter().enumerate() {
        _ = writeln!(out, "  {:10} {}", if number == 0 { "Config:" } else { "" }, printable(line));
    }
    out
}

/// The keys of a map, or of a list's items, are indented under it.
fn config_lines(schema: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for (key, property) in schema["properties"].entries() {
        let is_required = schema["required"].items().iter().any(|required| required == key.as_str());
        let default = property.get("default").map(|default| format!(" (default {default})"));
        let note = if is_required { " (required)".into() } else { default.unwrap_or_default() };
        let line = format!("{key}{note}: {}", property["description"].text().replace('\n', " "));
        lines.push(line.trim_end_matches(": ").into());
        lines.extend([property, &property["items"]].into_iter().flat_map(config_lines).map(|line| format!("  {line}")));
    }
    lines
}
