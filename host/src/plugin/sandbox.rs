//! Calls a plugin in a fresh store.

use std::collections::{BTreeSet, HashMap, HashSet};

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;
use wasmtime::Store;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::access::gate::MAX_VALUE_BYTES;
use super::runtime::Linked;
use super::runtime::limits::{self, Budget, Limits, Stop, within_deadline};
use super::runtime::output::Output;
use super::trace::Trace;
use super::{Admission, Assumptions, Gate, LiveState, Plugin, Reserve, ReviewedPlan, krm};
use crate::error::{Error, ErrorKind};
use crate::manifest::GroupKind;
use crate::report::Reporter;

/// The words of the warning about a plugin that takes no notice of a refused edit.
pub const AFTER_A_REFUSAL: &str = "went on after a refusal";

/// What a plugin can learn about the run.
#[derive(Clone, Default)]
pub struct Facts {
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub version: Option<String>,
    pub live: Option<Arc<dyn LiveState>>,
    pub unmanaged: bool,
    pub assumptions: Arc<Assumptions>,
    /// Findings that are errors do not make the step fail.
    pub goes_on_after_errors: bool,
    /// No object of the set has a live version, as after the deletion in a recreate.
    pub treats_objects_as_new: bool,
    /// How far the plugin's wall clock is ahead of the real one. Only the determinism check sets it.
    pub clock_shift: Duration,
    pub admission: Option<Arc<Admission>>,
    pub reserve: Option<Reserve>,
    /// Edits are checked, and then not made. So a step's checks see the object as it is.
    pub ignores_edits: bool,
}

/// The set after a step, whether or not the step succeeded.
pub struct Outcome {
    pub gate: Gate,
    pub result: Result<()>,
}

/// What a plugin says about itself.
#[derive(Debug, Clone, Default)]
pub struct Description {
    pub name: String,
    pub version: String,
    pub summary: String,
    pub config_schema: Option<String>,
}

/// Fails if a plugin that ran to its end has reported any errors.
pub fn check_findings(errors: &[String]) -> Result<(), Error> {
    match errors {
        [] => Ok(()),
        [only] => Err(Error::new(ErrorKind::Rejected, only)),
        many => Err(Error::new(ErrorKind::Rejected, format!("{} errors\n  {}", many.len(), many.join("\n  ")))),
    }
}

/// The host's side of one instance.
pub struct Sandbox {
    pub gate: Gate,
    pub facts: Facts,
    pub output: Output,
    pub trace: Trace,
    pub table: ResourceTable,
    /// The entry that the plugin last asked about.
    pub current: Option<usize>,
    /// The live object whose identity the plugin last asked for.
    pub last_named: Option<Arc<Value>>,
    /// Empty outside a review.
    pub plan: ReviewedPlan,
    /// Those of the live objects that a hook is given. It may read there, as a step may beside its manifests.
    pub hook_namespaces: BTreeSet<String>,
    /// The first edit that was denied, in case the plugin goes on without it.
    pub denied_edit: Option<String>,
    /// Whether RBAC refused one of the plugin's reads. If the plugin then fails, the error is classed as `Forbidden`.
    pub has_met_forbidden_read: bool,
    pub has_prefetched: bool,
    pub readable_namespaces: Option<BTreeSet<String>>,
    /// The kinds of which it has been said that a search did not cover every namespace.
    pub partly_searched: HashSet<String>,
    /// The memory addresses of the live objects that already count against the step's memory limit.
    pub charged_reads: HashSet<usize>,
    /// The CRDs that have been looked for.
    pub definitions: HashMap<GroupKind, Option<Arc<Value>>>,
    /// When the call times out. It is `None` while the host prefetches live objects.
    pub deadline: watch::Sender<Option<Instant>>,
    wasi: WasiCtx,
    limits: Limits,
    host_limit: usize,
    budget: Budget,
}

impl Sandbox {
    /// The error of a plugin that has returned a `message`, after reporting `errors`.
    pub fn failure(&self, errors: Vec<String>, message: String) -> Error {
        let kind = if self.has_met_forbidden_read { ErrorKind::Forbidden } else { ErrorKind::PluginFailed };
        Error::new(kind, errors.into_iter().chain([message]).collect::<Vec<_>>().join("\n  "))
    }

    pub fn check_host_memory(&mut self) -> Result<(), Stop> {
        if self.gate.spent > self.host_limit {
            return Err(Stop::HostMemory(self.limits.memory));
        }
        self.budget.check_reserve(self.gate.spent)
    }
}

impl WasiView for Sandbox {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl Plugin {
    /// Gives the plugin's description to `check`, and then returns what its `configure` answers.
    /// A command module has neither, and asks for nothing.
    pub async fn configure(
        &self,
        step: &str,
        config: &Value,
        check: impl FnOnce(Description) -> Result<()>,
        limits: Limits,
        reporter: &Reporter,
    ) -> Result<String> {
        let Self::Component(linked) = self else { return Ok("{}".into()) };
        let mut store = store(linked, Gate::default(), Facts::default(), limits, 0);
        let clock = store.data().deadline.subscribe();
        let calls = async {
            let instance = linked.pre.instantiate_async(&mut store).await?;
            let guest = linked.interceptor.load(&mut store, &instance)?;
            let said = guest.call_describe(&mut store).await?;
            let description = Description {
                name: said.name,
                version: said.version,
                summary: said.summary,
                config_schema: said.config_schema,
            };
            if let Err(error) = check(description) {
                return Ok(Err(error));
            }
            let needs = guest.call_configure(&mut store, &config.to_string()).await?;
            Ok(needs.map_err(|text| anyhow!("the plugin refused its config: {text}")))
        };
        let answer = within_deadline(calls, clock, limits).await;
        let errors = store.data().output.deliver(step, reporter);
        let needs = answer.map_err(|error| linked.explain(&error))??;
        check_findings(&errors).map_err(|error| error.with_kind(ErrorKind::Invalid))?;
        Ok(needs)
    }

    /// Runs the plugin on the objects behind a gate.
    pub async fn intercept(&self, config: &Value, mut gate: Gate, facts: Facts, limits: Limits) -> Outcome {
        let linked = match self {
            Self::Component(linked) => linked,
            Self::Command(pre) => {
                let result = krm::run(pre, config, &mut gate, &facts, limits).await;
                return Outcome { gate, result };
            }
        };
        let objects = gate.set.entries.len();
        let mut store = store(linked, gate, facts, limits, objects);
        let clock = store.data().deadline.subscribe();
        let call = async {
            let instance = linked.pre.instantiate_async(&mut store).await?;
            linked.interceptor.load(&mut store, &instance)?.call_intercept(&mut store, &config.to_string()).await
        };
        let answer = within_deadline(call, clock, limits).await;
        let sandbox = store.into_data();
        let Sandbox { gate, current, denied_edit, .. } = &sandbox;
        let errors = sandbox.deliver();
        let result = match answer {
            Ok(Ok(())) if sandbox.facts.goes_on_after_errors => Ok(()),
            Ok(Ok(())) => check_findings(&errors),
            Ok(Err(message)) => Err(sandbox.failure(errors, message)),
            Err(error) => Err(match current.map(|index| gate.object(index)) {
                Some(object) => {
                    linked.explain(&error).within(format!("at {} ({})", object.id, object.origin)).about(&object.id)
                }
                None => linked.explain(&error).within("before any object"),
            }),
        };
        if let (Ok(()), Some(denial)) = (&result, denied_edit) {
            gate.reporter.warn(format!("step `{}` {AFTER_A_REFUSAL}: {denial}", gate.step));
        }
        Outcome { gate: sandbox.gate, result: result.map_err(Into::into) }
    }
}

/// Its limits grow with the number of `objects` that the call is about.
pub fn store(linked: &Linked, gate: Gate, facts: Facts, limits: Limits, objects: usize) -> Store<Sandbox> {
    let (output, handles) = (limits::output_for(objects), limits::handles_for(objects));
    let mut table = ResourceTable::new();
    table.set_max_capacity(handles);
    let sandbox = Sandbox {
        wasi: limits::bare_wasi(&output, facts.clock_shift).build(),
        budget: Budget::new(limits, facts.reserve.clone()),
        gate,
        facts,
        output,
        trace: Trace::default(),
        table,
        current: None,
        last_named: None,
        plan: ReviewedPlan::default(),
        hook_namespaces: BTreeSet::new(),
        denied_edit: None,
        has_met_forbidden_read: false,
        has_prefetched: false,
        readable_namespaces: None,
        partly_searched: HashSet::new(),
        charged_reads: HashSet::new(),
        definitions: HashMap::new(),
        deadline: limits.clock(),
        limits,
        host_limit: limits.host_bytes(objects),
    };
    let mut store = limits::bounded_store(linked.pre.engine(), sandbox, |sandbox| &mut sandbox.budget);
    store.set_hostcall_fuel(4 * MAX_VALUE_BYTES);
    // This also counts borrows, and the handles that a component makes for itself.
    store.set_max_component_handles(2 * handles);
    store
}
