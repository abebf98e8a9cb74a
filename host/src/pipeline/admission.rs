//! The steps of a pipeline that run at admission, on one object at a time.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::step::Ready;
use super::{LoadOptions, Phase, Pipeline, RunOptions, Step};
use crate::error::Error;
use crate::manifest::{GroupKind, Object, check_metadata, drop_server_fields, hash};
use crate::plugin::{AdmissionKind, Facts, Set};
use crate::report::Reporter;
use crate::schema::builtin;

/// What a pipeline has for admission. Every step is compiled.
pub struct AdmissionSteps {
    steps: Arc<[Step]>,
    /// Changes with anything that a step could do differently.
    pub hash: String,
}

impl AdmissionSteps {
    /// It warns of each listed step that has no part in admission, and refuses one that would go wrong there.
    pub async fn load(directories: &[PathBuf], options: &LoadOptions, reporter: &Reporter) -> Result<Self> {
        let load = async {
            let mut steps = super::steps(directories, None, options, reporter).await?;
            steps.retain(|step| !step.is_standard());
            let listed = Pipeline::of_steps(steps, None, reporter).await?;
            let mut steps = Vec::new();
            for step in listed.steps.iter() {
                match step.idleness_at_admission() {
                    Some(reason) => reporter.warn(reason),
                    None => steps.push(step.check_fits_admission().map(|()| step.clone())?),
                }
            }
            ensure!(
                !steps.is_empty(),
                Error::invalid("the pipeline has no step that runs at admission")
                    .advise("list an ordinary or a final step; a standard step runs there only if it is listed")
            );
            let hash = hash::short(&steps.iter().map(|step| json!(step.stored(step.phase))).collect::<Value>());
            Ok(Self { steps: steps.into(), hash })
        };
        load.await.map_err(|error| reporter.redact_error(error))
    }

    /// In the order in which they run.
    pub fn all(&self) -> impl Iterator<Item = (&Step, &Ready)> {
        self.steps.iter().filter_map(|step| Some((step, step.prepared()?)))
    }

    /// The kinds that some step may look up.
    pub fn read_kinds(&self) -> BTreeSet<GroupKind> {
        self.all().flat_map(|(_, ready)| ready.grants.read.iter().cloned()).collect()
    }
}

impl Step {
    /// Why a listed step does not run at admission, if it does not.
    pub fn idleness_at_admission(&self) -> Option<String> {
        let job = match self.phase {
            Phase::Review => "reviews plans",
            Phase::Readiness => "judges readiness",
            Phase::Live if self.code.path().is_none() => "keeps live values during Weft's own applies",
            Phase::Ordinary | Phase::Live | Phase::Final => return None,
        };
        Some(format!("step `{}` {job}, so it does nothing at admission", self.name))
    }

    /// Refuses a prepared step that cannot work on one object at a time, or that would never be sent one.
    pub fn check_fits_admission(&self) -> Result<()> {
        let Some(Ready { grants, needs_whole_set, select, admission_kinds, .. }) = self.prepared() else {
            return Ok(());
        };
        if let Some((field, problem)) = self.wildcard() {
            return Err(self.place.error(field, problem));
        }
        // A render warns of such a slip when it meets the kind that was meant. A webhook would never be sent that kind.
        let declared = admission_kinds.iter().flat_map(AdmissionKind::kinds);
        for kind in select.kinds.iter().flatten().chain(&grants.read).cloned().chain(declared) {
            if let Some(meant) = builtin::meant_by(&kind) {
                let problem = format!("step `{}`: there is no kind `{kind}`; did you mean `{meant}`?", self.name);
                return Err(self.place.error("/plugin", Error::invalid(problem)));
            }
        }
        let reason = if grants.add {
            "adds objects, and a webhook can only edit the one that it is sent"
        } else if grants.discard {
            "drops objects, and a webhook can only edit or refuse one"
        } else if grants.rename {
            "renames objects, and the API server has settled an object's kind, namespace and name by then"
        } else if *needs_whole_set {
            "needs the other objects of the input, and a webhook is sent only one"
        } else {
            return Ok(());
        };
        let problem = Error::invalid(format!("step `{}` cannot run at admission: it {reason}", self.name))
            .advise("move it to a plugin directory of its own, and give that one only to `render`, `plan` and `apply`");
        Err(self.place.error("/plugin", problem))
    }

    /// Runs it in silence, for what it does and not for what it says.
    pub async fn run_again(&self, set: &mut Set, options: &RunOptions, reporter: &Reporter) -> Result<()> {
        self.run(set, None, &Facts { goes_on_after_errors: true, ..options.facts() }, &reporter.muted()).await.map(drop)
    }

    /// Runs it on a set of one object, which it has to select.
    pub async fn admit(&self, set: &mut Set, facts: &Facts, reporter: &Reporter) -> Result<()> {
        if self.run_on_selected(set, vec![0], facts, reporter).await?.is_empty() {
            return Ok(());
        }
        let object: &mut Object = &mut set.entry_mut(0).object;
        drop_server_fields(&mut object.value);
        check_metadata(object).map_err(|error| error.context(format!("step `{}` left an invalid object", self.name)))
    }
}
