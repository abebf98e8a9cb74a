//! Calls a plugin in a fresh store, within limits on time and memory, and explains how a call ended.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;
use wasmtime::component::{ResourceTable, ResourceTableError};
use wasmtime::{ResourceLimiter, Store, Trap};
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxView, WasiView};

use super::bindings;
use super::gate::MAX_VALUE_BYTES;
use super::output::Output;
use super::{Gate, LiveState, Plugin};
use crate::manifest::Reporter;

/// A step's allowances grow with the set, so that honest work on a large one fits.
const HOST_BYTES_PER_OBJECT: usize = 8 << 10;
const OUTPUT_BYTES: usize = 1 << 20;
const OUTPUT_BYTES_PER_OBJECT: usize = 1 << 10;
const HANDLES: usize = 100_000;
const HANDLES_PER_OBJECT: usize = 8;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// Instances, memories and tables in one component. A Python guest has a few dozen.
const MAX_PARTS: usize = 256;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub timeout: Duration,
    /// Bounds the guest's own memory, and separately what its edits take in the host.
    pub memory: usize,
}

/// What a plugin can learn about the run.
#[derive(Clone, Default)]
pub struct Facts {
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub version: Option<String>,
    pub live: Option<Arc<dyn LiveState>>,
}

/// The set after a step, whether or not the step succeeded.
pub struct Outcome {
    pub gate: Gate,
    pub result: Result<()>,
}

/// Why the host ended a call.
#[derive(Debug)]
pub enum Stop {
    Time(Duration),
    Memory(usize),
    HostMemory(usize),
    Output(usize),
    Aborted(String),
    /// The cluster could not be read. The plugin is not at fault.
    Read(String),
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mib = |bytes: &usize| (*bytes as f64 / f64::from(1 << 20) * 10.0).round() / 10.0;
        let raise = |key: &str| format!("\n help: if it needs more, raise `{key}` for this step in pipeline.yaml");
        match self {
            Self::Time(limit) => {
                write!(f, "ran past its time limit of {}{}", humantime::format_duration(*limit), raise("timeout"))
            }
            Self::Memory(limit) => write!(f, "went past its memory limit of {} MiB{}", mib(limit), raise("memory")),
            Self::HostMemory(limit) => {
                write!(f, "made the host hold more than its memory limit of {} MiB{}", mib(limit), raise("memory"))
            }
            Self::Output(limit) => write!(f, "logged and reported more than its limit of {} MiB", mib(limit)),
            Self::Aborted(message) => write!(f, "crashed: {message}"),
            Self::Read(message) => write!(f, "needed live state: {message}"),
        }
    }
}

impl std::error::Error for Stop {}

/// The host's side of one instance.
pub struct Sandbox {
    pub gate: Gate,
    pub facts: Facts,
    pub output: Output,
    pub table: ResourceTable,
    /// The entry that the plugin last asked about.
    pub current: Option<usize>,
    /// The first edit that was denied, in case the plugin goes on without it.
    pub denied_edit: Option<String>,
    pub has_prefetched: bool,
    pub readable_namespaces: Option<BTreeSet<String>>,
    /// The addresses of the live objects that the step has been charged for.
    pub charged_reads: HashSet<usize>,
    /// `None` while the clock is stopped.
    pub deadline: watch::Sender<Option<Instant>>,
    wasi: WasiCtx,
    limits: Limits,
    host_limit: usize,
    guest_bytes: usize,
}

impl Sandbox {
    pub fn check_host_memory(&self) -> Result<(), Stop> {
        if self.gate.spent > self.host_limit { Err(Stop::HostMemory(self.limits.memory)) } else { Ok(()) }
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.guest_bytes = self.guest_bytes.saturating_add(bytes);
        if self.guest_bytes > self.limits.memory { Err(Stop::Memory(self.limits.memory).into()) } else { Ok(true) }
    }
}

/// One budget for all of a component's memories and tables.
impl ResourceLimiter for Sandbox {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        MAX_PARTS
    }

    fn tables(&self) -> usize {
        MAX_PARTS
    }

    fn memories(&self) -> usize {
        MAX_PARTS
    }
}

impl WasiView for Sandbox {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl Plugin {
    /// Gives the plugin's config schema to `check`, and then returns what its `configure` answers.
    pub async fn configure(
        &self,
        step: &str,
        config: &Value,
        check: impl FnOnce(&str) -> Result<()>,
        limits: Limits,
        reporter: &Reporter,
    ) -> Result<String> {
        let mut store = self.store(Gate::default(), Facts::default(), limits);
        let clock = store.data().deadline.subscribe();
        let calls = async {
            let instance = self.pre.instantiate_async(&mut store).await?;
            let guest = instance.weft_plugin_interceptor();
            let description = guest.call_describe(&mut store).await?;
            if let Err(error) = description.config_schema.as_deref().map_or(Ok(()), check) {
                return Ok(Err(error));
            }
            Ok(guest
                .call_configure(&mut store, &config.to_string())
                .await?
                .map_err(|text| anyhow!("the plugin refused its config: {text}")))
        };
        let answer = within_deadline(calls, clock, limits).await;
        let errors = store.data().output.deliver(step, reporter);
        let needs = answer.map_err(|error| anyhow!("the plugin {}", explain(&error)))??;
        fail_on(&errors).map(|()| needs)
    }

    /// Runs the plugin on the objects behind a gate.
    pub async fn intercept(&self, config: &Value, gate: Gate, facts: Facts, limits: Limits) -> Outcome {
        let mut store = self.store(gate, facts, limits);
        let clock = store.data().deadline.subscribe();
        let call = async {
            let instance: bindings::Plugin = self.pre.instantiate_async(&mut store).await?;
            instance.weft_plugin_interceptor().call_intercept(&mut store, &config.to_string()).await
        };
        let answer = within_deadline(call, clock, limits).await;
        let Sandbox { gate, output, current, denied_edit, .. } = store.into_data();
        let errors = output.deliver(&gate.step, &gate.reporter);
        let result = match answer {
            Ok(Ok(())) => fail_on(&errors),
            Ok(Err(message)) => Err(anyhow!(errors.into_iter().chain([message]).collect::<Vec<_>>().join("\n  "))),
            Err(error) => Err(anyhow!("the plugin {}", explain(&error))).with_context(|| match current {
                Some(index) => format!("at {} ({})", gate.object(index).id, gate.object(index).origin),
                None => "before any object".into(),
            }),
        };
        if let (Ok(()), Some(denial)) = (&result, denied_edit) {
            gate.reporter.warn(format!("step `{}` went on after a refusal: {denial}", gate.step));
        }
        Outcome { gate, result }
    }

    fn store(&self, gate: Gate, facts: Facts, limits: Limits) -> Store<Sandbox> {
        let objects = gate.set.entries.len();
        let output = Output::new(OUTPUT_BYTES + objects * OUTPUT_BYTES_PER_OBJECT);
        let mut table = ResourceTable::new();
        let handles = HANDLES + objects * HANDLES_PER_OBJECT;
        table.set_max_capacity(handles);
        let mut wasi = WasiCtx::builder();
        wasi.stdout(output.clone()).stderr(output.clone()).max_random_size(MAX_RANDOM_BYTES);
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        let sandbox = Sandbox {
            gate,
            facts,
            output,
            table,
            current: None,
            denied_edit: None,
            has_prefetched: false,
            readable_namespaces: None,
            charged_reads: HashSet::new(),
            deadline: watch::Sender::new(Instant::now().checked_add(limits.timeout)),
            wasi: wasi.build(),
            limits,
            host_limit: limits.memory.saturating_add(objects * HOST_BYTES_PER_OBJECT),
            guest_bytes: 0,
        };
        let mut store = Store::new(self.pre.engine(), sandbox);
        store.limiter(|sandbox| sandbox);
        store.set_hostcall_fuel(4 * MAX_VALUE_BYTES);
        // This also counts borrows, and the handles that a component makes for itself.
        store.set_max_component_handles(2 * handles);
        store.set_epoch_deadline(1);
        store.epoch_deadline_async_yield_and_update(1);
        store
    }
}

/// Dropping the call ends a guest that computes and one that sleeps in a host call alike.
async fn within_deadline<T>(
    call: impl Future<Output = wasmtime::Result<T>>,
    mut clock: watch::Receiver<Option<Instant>>,
    limits: Limits,
) -> wasmtime::Result<T> {
    let mut call = std::pin::pin!(call);
    loop {
        let deadline = *clock.borrow_and_update();
        tokio::select! {
            biased;
            _ = clock.changed() => {}
            () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                return Err(Stop::Time(limits.timeout).into());
            }
            answer = &mut call => return answer,
        }
    }
}

fn explain(error: &wasmtime::Error) -> String {
    if let Some(stop) = error.downcast_ref::<Stop>() {
        stop.to_string()
    } else if let Some(ResourceTableError::Full) = error.downcast_ref() {
        "holds more handles than its limit\n help: it must drop the handles that it has finished with".into()
    } else if let Some(I32Exit(status)) = error.downcast_ref() {
        format!("exited with status {status} and did not return")
    } else if let Some(trap) = error.downcast_ref::<Trap>() {
        format!("crashed: {trap}")
    } else {
        format!("crashed: {}", error.root_cause())
    }
}

fn fail_on(errors: &[String]) -> Result<()> {
    match errors {
        [] => Ok(()),
        [only] => bail!("{only}"),
        many => bail!("{} errors\n  {}", many.len(), many.join("\n  ")),
    }
}
