//! `weft status`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::flags::{Format, Globals, READ_TIMEOUT};
use super::{Answer, Console};
use crate::release::{Action, ObjectStatus, Release, Status};
use crate::show::{self, BOLD, YELLOW, json, paint, printable, text};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the release
    release: String,
    /// A plugin directory, whose steps run in place of those that the revision keeps; repeatable
    #[arg(long, value_name = "DIR")]
    plugins: Vec<PathBuf>,
    /// `json` also has the sha256 of each plugin
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Exit with 1 unless the latest revision succeeded, and all its objects are ready and in sync
    #[arg(long)]
    exit_code: bool,
    /// Also list the fields that other managers hold
    #[arg(long)]
    show_managers: bool,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<Answer> {
    let reporter = console.reporter();
    let sources = globals.step_sources(&args.plugins, &reporter).await?;
    let release = globals.release(&args.release, READ_TIMEOUT, &reporter).await?.with_step_sources(sources);
    let mut status = release.status().await?;
    status.objects.sort_by_key(|object| text::component_rank(status.revision.recipe.package.as_ref(), &object.change));
    match args.output {
        Format::Text => console.print(&as_text(&release, &status, args.show_managers))?,
        Format::Json => console.emit(&json::document(&as_json(&release, &status)))?,
    }
    Ok(if args.exit_code && !is_healthy(&status) { Answer::No } else { Answer::Yes })
}

pub fn is_healthy(status: &Status) -> bool {
    status.revision.outcome.is_success()
        && status.objects.iter().all(|object| object.state == "ready" && !object.has_drifted())
}

fn as_text(release: &Release, Status { revision, objects, other_managers }: &Status, show_managers: bool) -> String {
    let mut out = format!(
        "{} revision {}, {} at {}\n",
        paint(BOLD, &format!("Release {release}:")),
        revision.number,
        revision.outcome,
        revision.time
    );
    out.extend(
        revision.message.iter().flat_map(|message| message.lines()).map(|line| format!("  {}\n", printable(line))),
    );
    let row = |object: &ObjectStatus| {
        let drift = if object.has_drifted() { "drifted" } else { "in sync" };
        [object.change.id.to_string(), object.state.into(), drift.into(), object.reason.clone().unwrap_or_default()]
    };
    out.extend(
        revision
            .recipe
            .package
            .iter()
            .map(|package| format!("Package {}\n", printable(&text::describe_package(package)))),
    );
    for group in objects.chunk_by(|one, other| one.change.component == other.change.component) {
        let heading =
            group[0].change.component.as_ref().map(|name| format!("{}\n", paint(BOLD, &format!("Component {name}"))));
        out.push_str(&format!(
            "\n{}{}",
            heading.unwrap_or_default(),
            show::table(["OBJECT", "STATE", "DRIFT", "REASON"], group.iter().map(row))
        ));
    }
    for change in objects.iter().filter(|object| is_altered(object)).map(|object| &object.change) {
        out.push_str(&format!(
            "\n{}\n",
            paint(YELLOW, &format!("{} is not as revision {} has it:", change.id, revision.number))
        ));
        out.extend(
            change.reason.iter().flat_map(|reason| reason.lines()).map(|line| format!("    {}\n", printable(line))),
        );
        out.push_str(&text::coloured_diff(change));
    }
    out.extend(show_managers.then(|| text::managers_section(&text::manager_lines(other_managers))));
    let ready = objects.iter().filter(|object| object.state == "ready").count();
    out + &format!(
        "\n{ready} of {} ready, {} drifted\n",
        objects.len(),
        objects.iter().filter(|object| object.has_drifted()).count()
    )
}

pub fn as_json(release: &Release, Status { revision, objects, other_managers }: &Status) -> Value {
    let object = |object: &ObjectStatus| {
        let diff = if is_altered(object) { json::diff_text(&object.change) } else { String::new() };
        let others = other_managers.get(&object.change.id).map_or(&[][..], Vec::as_slice);
        json::object(
            &object.change,
            json!({"state": object.state, "reason": object.reason, "drifted": object.has_drifted(), "diff": diff, "otherManagers": others}),
        )
    };
    let mut status = json::revision(release, revision);
    status["ready"] = objects.iter().all(|object| object.state == "ready").into();
    status["drifted"] = objects.iter().any(ObjectStatus::has_drifted).into();
    status["objects"] = objects.iter().map(object).collect();
    status
}

/// A missing object has no fields to compare.
fn is_altered(object: &ObjectStatus) -> bool {
    object.has_drifted() && object.change.action != Action::Create
}
