//! Turns one step of a real run into a test case.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use super::new_case::NewCase;
use super::scaffold::write;
use super::{case, test};
use crate::error::Error;
use crate::input::Loaded;
use crate::manifest::{GroupKind, LabelSelector, Object, ObjectId, Origin};
use crate::pipeline::{Live, LoadOptions, RunOptions, Trial};
use crate::plugin::{LiveState, ServedApis};
use crate::report::Reporter;
use crate::suggest::suggest;

/// Writes a case with the objects that the step called `name` is given, the live objects that it reads, and its result.
/// If the step crashes, the case expects nothing yet.
pub async fn capture(
    loaded: Loaded,
    options: &RunOptions,
    name: &str,
    folder: &Path,
    reporter: &Reporter,
) -> Result<()> {
    ensure!(
        !folder.exists(),
        Error::invalid(format!("{} exists already", folder.display())).advise("name a new folder for the case")
    );
    let steps = loaded.pipeline.steps();
    let position = steps.iter().position(|step| &*step.name == name).ok_or_else(|| {
        Error::invalid(format!("there is no step `{name}`{}", suggest(name, steps.iter().map(|step| &*step.name))))
    })?;
    let step = &steps[position];
    ensure!(
        step.phase.sees_objects(),
        Error::invalid(format!("step `{name}` is only a hook, so a render does not run it"))
            .advise("write its case by hand")
    );
    let earlier = loaded.pipeline.before(position);
    let input = earlier
        .run(loaded.objects, &RunOptions { is_a_check: true, ..options.clone() }, reporter)
        .await?
        .into_objects();

    let recorder = options.live.clone().map(|Live(live)| Arc::new(Recorder { live, seen: Mutex::default() }));
    let live = recorder.clone().map(|recorder| Live(recorder));
    let trial = step.trial(input.clone(), &RunOptions { live, ..options.clone() }, Duration::ZERO, reporter).await?;
    let live = recorder.map(|recorder| recorder.objects()).transpose()?;
    NewCase { step, input: &input, live: live.as_deref(), options }.write(folder, reporter)?;
    if let Trial::Crashed(error) = trial
        && Error::of(&error).is_a_crash()
    {
        reporter.warn(format!("{error:#}\nThe case fails in the same way. Once it does not, run it with `--update`."));
        return Ok(());
    }
    // The result is that of the case as it is written, with its stand-ins for Secret values.
    write(&folder.join(case::FINDINGS), "")?;
    let checks = test(folder, &[], "", true, &LoadOptions::default(), &reporter.muted()).await?;
    let failure = checks.into_iter().find_map(|check| check.failure);
    failure
        .map_or(Ok(()), |failure| Err(Error::from(failure)))
        .with_context(|| format!("the case in {} does not run", folder.display()))
}

/// Passes reads on, and remembers what they gave.
struct Recorder {
    live: Arc<dyn LiveState>,
    seen: Mutex<BTreeMap<ObjectId, Arc<Value>>>,
}

impl Recorder {
    fn remember<'a>(&self, objects: impl IntoIterator<Item = &'a Arc<Value>>) {
        self.seen
            .lock()
            .extend(objects.into_iter().filter_map(|object| Some((ObjectId::of(object).ok()?, object.clone()))));
    }

    fn objects(&self) -> Result<Vec<Object>> {
        self.seen
            .lock()
            .values()
            .map(|object| Object::from_origin(Value::clone(object), Origin::described("live state")))
            .collect()
    }
}

#[async_trait]
impl LiveState for Recorder {
    fn default_namespace(&self) -> &str {
        self.live.default_namespace()
    }

    async fn is_namespaced(&self, kind: &GroupKind) -> Result<Option<bool>> {
        self.live.is_namespaced(kind).await
    }

    async fn prefetch(&self, wanted: Vec<(ObjectId, String)>) -> Result<()> {
        self.live.prefetch(wanted).await
    }

    async fn get(&self, id: &ObjectId, version: Option<&str>) -> Result<Option<Arc<Value>>> {
        self.live.get(id, version).await.inspect(|found| self.remember(found))
    }

    async fn search(
        &self,
        kind: &GroupKind,
        namespace: Option<&str>,
        labels: &LabelSelector,
    ) -> Result<Vec<Arc<Value>>> {
        self.live.search(kind, namespace, labels).await.inspect(|found| self.remember(found))
    }

    async fn definition(&self, kind: &GroupKind) -> Result<Option<Arc<Value>>> {
        self.live.definition(kind).await.inspect(|found| self.remember(found))
    }

    async fn apis(&self) -> Result<Option<Arc<ServedApis>>> {
        self.live.apis().await
    }
}
