//! `weft readiness`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::flags::{Format, Globals};
use super::{Answer, Console};
use crate::error::Error;
use crate::manifest::{self, Object};
use crate::pipeline::{Pipeline, RunOptions};
use crate::release::{Judgement, judge_offline};
use crate::show::{self, json};

#[derive(clap::Args)]
pub struct Args {
    /// Objects as `kubectl get -o yaml` prints them: a file, a directory, or `-` for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true)]
    files: Vec<PathBuf>,
    /// A plugin directory, whose readiness steps come before the built-in rules; repeatable
    #[arg(long, value_name = "DIR")]
    plugins: Vec<PathBuf>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Exit with 1 unless all the objects are ready
    #[arg(long)]
    exit_code: bool,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<Answer> {
    let reporter = console.reporter();
    let pipeline = Pipeline::load_all(&args.plugins, &globals.loading(), &reporter).await?;
    let objects = manifest::read_excerpts(&args.files, &reporter).map_err(|error| reporter.redact_error(error))?;
    ensure!(
        !objects.is_empty(),
        Error::invalid("the input holds no objects")
            .advise("check the path, and that any command which produces it has succeeded")
    );
    pipeline.warn_of_missed_kinds(objects.iter(), &reporter);
    let options = RunOptions { namespace: globals.namespace.clone(), ..RunOptions::default() };
    let judgements = judge_offline(&pipeline, &objects, &options, &reporter).await?;
    let judged = objects.iter().zip(&judgements);
    match args.output {
        Format::Json => console.emit(&json::document(&judged.map(as_json).collect()))?,
        Format::Text => console.print(&show::table(["OBJECT", "STATE", "STEP", "REASON"], judged.map(row)))?,
    }
    let is_ready = judgements.iter().all(|judgement| judgement.verdict.reason().is_none());
    Ok(if args.exit_code && !is_ready { Answer::No } else { Answer::Yes })
}

fn row((object, Judgement { verdict, step, .. }): (&Object, &Judgement)) -> [String; 4] {
    let text = |text: Option<&str>| text.unwrap_or_default().into();
    [object.id.to_string(), verdict.state().into(), text(step.as_deref()), text(verdict.reason())]
}

fn as_json((object, Judgement { verdict, step, .. }): (&Object, &Judgement)) -> Value {
    json!({
        "apiVersion": object.value["apiVersion"],
        "kind": object.id.kind().kind(),
        "namespace": object.id.namespace(),
        "name": Some(object.id.name()).filter(|name| *name != manifest::UNNAMED),
        "state": verdict.state(),
        "reason": verdict.reason(),
        "step": step,
    })
}
