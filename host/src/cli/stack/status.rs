//! `weft stack status`

use anyhow::Result;
use serde_json::{Value, json};

use super::{Selection, connect};
use crate::cli::flags::{Format, Globals, READ_TIMEOUT};
use crate::cli::{Answer, Console, status};
use crate::cluster::concurrently;
use crate::error::{Error, ErrorKind};
use crate::release::{Release, Status, StepSources};
use crate::show::{json, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Exit with 1 unless every release is installed, ready and in sync
    #[arg(long)]
    exit_code: bool,
}

struct Row {
    target: String,
    label: String,
    release: Release,
    /// `None` if it is not installed.
    status: Option<Status>,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<Answer> {
    let targets = args.selection.read(globals, console)?;
    let mut jobs = Vec::new();
    for (target, cluster) in targets.iter().zip(connect(&targets, READ_TIMEOUT, globals, console).await?) {
        for member in target.selected() {
            let (label, target) = (target.label(&member.name), target.name.clone());
            let namespace = member.namespace.as_deref().unwrap_or(cluster.default_namespace());
            let release = Release::new(&cluster, &member.name, namespace, &console.reporter_for(&label))?;
            jobs.push(async move {
                let release =
                    release.clone().with_step_sources(StepSources::of(&member.input, release.reporter()).await?);
                match release.status().await.map_err(|error| Error::of(&error)) {
                    Err(error) if error.kind() != ErrorKind::NotFound => Err(error.within(label).into()),
                    status => Ok(Row { target, label, release, status: status.ok() }),
                }
            });
        }
    }
    let rows = concurrently(jobs).await?;
    match args.output {
        Format::Text => console.print(&table(
            ["RELEASE", "NAMESPACE", "REVISION", "OUTCOME", "READY", "DRIFTED"],
            rows.iter().map(cells),
        ))?,
        Format::Json => {
            console.emit(&json::document(&json!({"releases": rows.iter().map(as_json).collect::<Value>()})))?
        }
    }
    let is_healthy = rows.iter().all(|row| row.status.as_ref().is_some_and(status::is_healthy));
    Ok(if args.exit_code && !is_healthy { Answer::No } else { Answer::Yes })
}

fn cells(Row { label, release, status, .. }: &Row) -> [String; 6] {
    let (label, namespace) = (label.clone(), release.namespace().into());
    let Some(Status { revision, objects, .. }) = status else {
        return [label, namespace, String::new(), "not installed".into(), String::new(), String::new()];
    };
    let ready = objects.iter().filter(|object| object.state == "ready").count();
    let drifted = objects.iter().filter(|object| object.has_drifted()).count();
    [
        label,
        namespace,
        revision.number.to_string(),
        revision.outcome.to_string(),
        format!("{ready}/{}", objects.len()),
        drifted.to_string(),
    ]
}

fn as_json(Row { target, release, status, .. }: &Row) -> Value {
    let absent =
        || json!({"release": release.name(), "namespace": release.namespace(), "revision": null, "ready": false});
    let mut row = status.as_ref().map_or_else(absent, |status| status::as_json(release, status));
    row["target"] = target.as_str().into();
    row
}
