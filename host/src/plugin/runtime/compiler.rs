//! One of wasmtime's compilers, with its cache and everything that plugins may import.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine, Module, OptLevel, Strategy, WasmBacktraceDetails};

use super::cache::{Cache, Compiled};
use crate::plugin::bindings::PluginWithHooks;
use crate::plugin::sandbox::Sandbox;

/// How often a running guest yields, so that its time limit and Ctrl-C are noticed.
const EPOCH: Duration = Duration::from_millis(10);

pub struct Compiler {
    pub linker: Linker<Sandbox>,
    cache: Option<Cache>,
}

pub fn config(strategy: Strategy) -> Config {
    let mut config = Config::new();
    config.strategy(strategy).epoch_interruption(true).wasm_backtrace_details(WasmBacktraceDetails::Disable);
    // Wasmtime walks a plugin's stack without it. Windows requires it.
    config.native_unwind_info(cfg!(windows));
    if strategy == Strategy::Winch {
        // This is for the entry code of each exported function, which Winch leaves to Cranelift.
        config.cranelift_opt_level(OptLevel::None);
    }
    config
}

impl Compiler {
    pub fn new(strategy: Strategy) -> Result<Self> {
        #[allow(unused_mut, reason = "only a build with the webhooks has a pool")]
        let mut config = config(strategy);
        #[cfg(feature = "admission")]
        if let (super::workload::Workload::Requests { at_once }, _) = super::workload::Workload::chosen() {
            config.allocation_strategy(super::pool::for_calls(at_once));
        }
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        PluginWithHooks::add_to_linker::<_, HasSelf<_>>(&mut linker, |sandbox| sandbox)?;
        // Held weakly, so that the thread ends with the engine.
        let weak = engine.weak();
        let tick = move || {
            while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(EPOCH);
            }
        };
        std::thread::Builder::new().name("weft-epoch".into()).spawn(tick).context("cannot start a thread")?;
        Ok(Self { linker, cache: Cache::of_user(&engine) })
    }

    pub fn has_cached(&self, sha256: &str) -> bool {
        self.cache.as_ref().is_some_and(|cache| cache.has(sha256))
    }

    pub fn cached(&self, sha256: &str, is_component: bool) -> Option<Compiled> {
        self.cache.as_ref()?.load(self.linker.engine(), sha256, is_component)
    }

    /// Compiles a plugin, and keeps it in the cache.
    pub fn compile(&self, bytes: &[u8], is_component: bool, sha256: &str) -> Result<Compiled> {
        let engine = self.linker.engine();
        let compiled = match is_component {
            true => Component::new(engine, bytes).map(Compiled::Component),
            false => Module::new(engine, bytes).map(Compiled::Module),
        };
        let compiled = compiled.map_err(|error| anyhow!("it is not valid Wasm: {error:#}"))?;
        if let Some(cache) = &self.cache {
            _ = cache.store(sha256, &compiled);
        }
        Ok(compiled)
    }
}
