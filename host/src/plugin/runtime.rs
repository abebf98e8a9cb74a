//! Compiles components and command modules, and checks that they are Weft plugins.

pub mod cache;
mod compiler;
pub mod limits;
pub mod lines;
pub mod output;
#[cfg(feature = "admission")]
mod pool;
pub mod precompiled;
pub mod reserve;
pub mod workload;

use std::sync::{Arc, OnceLock, Weak};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use wasmtime::component::{self, Component, Linker};
use wasmtime::{InstancePre, Module, Strategy};

use self::cache::Compiled;
use self::compiler::Compiler;
use self::workload::{Demand, Unoptimised, Workload};
use super::bindings::exports::weft::plugin::{interceptor, readiness, review};
use super::krm::Process;
use super::sandbox::Sandbox;
use super::sections;
use crate::error::Error;

const INTERCEPTOR: &str = "weft:plugin/interceptor@";
const OFFERED: [&str; 7] =
    ["weft:plugin/", "wasi:cli/", "wasi:clocks/", "wasi:filesystem/", "wasi:io/", "wasi:random/", "wasi:sockets/"];
/// A plugin of this size takes about a second to optimise.
const SLOW_BYTES: usize = 1 << 20;
/// How many compiled plugins stay in memory, and how much Wasm they may be compiled from.
const MAX_LOADED: usize = 64;
const MAX_LOADED_BYTES: usize = 64 << 20;

/// Holds a plugin once it is compiled. A second step that needs the same plugin awaits the first compile, without
/// blocking a thread.
type Slot = Arc<OnceCell<Plugin>>;

/// The compilers, and the plugins that they have compiled.
pub struct Runtime {
    optimising: Compiler,
    /// `None` on a processor that it does not support.
    baseline: OnceLock<Option<Compiler>>,
    loaded: Mutex<Loaded>,
}

/// An LRU cache of compiled plugins by sha256, with the most recently used last. Each has the size of its Wasm.
#[derive(Default)]
struct Loaded(IndexMap<String, (Slot, usize)>);

impl Loaded {
    fn slot(&mut self, sha256: &str, size: usize) -> Slot {
        let slot = self.0.shift_remove(sha256).map(|(slot, _)| slot).unwrap_or_default();
        while self.0.len() >= MAX_LOADED
            || self.0.values().map(|(_, size)| size).sum::<usize>() + size > MAX_LOADED_BYTES
        {
            if self.0.shift_remove_index(0).is_none() {
                break;
            }
        }
        self.0.insert(sha256.into(), (slot.clone(), size));
        slot
    }
}

/// A compiled plugin. Each call to it runs in a fresh instance.
#[derive(Clone)]
pub enum Plugin {
    Component(Arc<Linked>),
    /// A WASI preview 1 program, which is run as a KRM function.
    Command(InstancePre<Process>),
}

/// A component, and where its exports are.
pub struct Linked {
    pub(super) pre: component::InstancePre<Sandbox>,
    pub(super) interceptor: interceptor::GuestIndices,
    pub(super) readiness: Option<readiness::GuestIndices>,
    pub(super) review: Option<review::GuestIndices>,
    /// That of the interface which it was built against.
    version: String,
    /// The table of [`lines`], which is empty if the plugin has none.
    lines: Vec<u8>,
}

impl Linked {
    /// Why a call did not return, with the author's own part of the stack.
    pub(super) fn explain(&self, error: &wasmtime::Error) -> Error {
        let explained = limits::explain(error);
        let trace = if explained.is_a_crash() { lines::stack_trace(&self.lines, error) } else { String::new() };
        explained.map_message(|message| format!("{message}{trace}"))
    }
}

impl Plugin {
    /// The names of a component's imports, and of its exports.
    pub fn world(&self) -> Option<[Vec<String>; 2]> {
        let Self::Component(linked) = self else { return None };
        let pre = &linked.pre;
        let component_type = pre.component().component_type();
        Some([
            component_type.imports(pre.engine()).map(|(name, _)| name.into()).collect(),
            component_type.exports(pre.engine()).map(|(name, _)| name.into()).collect(),
        ])
    }

    pub fn interface(&self) -> String {
        match self {
            Self::Component(linked) => format!("weft:plugin@{}", linked.version),
            Self::Command(_) => "WASI command (KRM function)".into(),
        }
    }
}

impl Runtime {
    /// The process's runtime. It lasts, with what it has compiled, for as long as anyone holds it.
    pub fn shared() -> Result<Arc<Self>> {
        static SHARED: Mutex<Weak<Runtime>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock();
        let runtime = shared.upgrade().map_or_else(|| Self::new().map(Arc::new), Ok)?;
        *shared = Arc::downgrade(&runtime);
        Ok(runtime)
    }

    fn new() -> Result<Self> {
        let optimising = Compiler::new(Strategy::Cranelift)?;
        Ok(Self { optimising, baseline: OnceLock::new(), loaded: Mutex::default() })
    }

    /// Compiles a plugin, or takes it from a cache. It calls `on_slow_compile` first if that will take seconds.
    pub async fn load(
        self: &Arc<Self>,
        wasm: impl AsRef<[u8]> + Send + 'static,
        sha256: &str,
        demand: Demand,
        on_slow_compile: impl FnOnce() + Send + 'static,
    ) -> Result<Plugin> {
        let demand = if Workload::chosen().0 == Workload::Brief { demand } else { Demand::Heavy };
        let slot = self.loaded.lock().slot(&format!("{sha256} {demand:?}"), wasm.as_ref().len());
        let (runtime, sha256) = (self.clone(), sha256.to_string());
        let build = move || runtime.build(wasm.as_ref(), &sha256, demand, on_slow_compile);
        slot.get_or_try_init(|| async move { tokio::task::spawn_blocking(build).await? }).await.cloned()
    }

    fn build(&self, bytes: &[u8], sha256: &str, demand: Demand, on_slow_compile: impl FnOnce()) -> Result<Plugin> {
        let (is_component, is_large) = (is_component(bytes)?, bytes.len() > SLOW_BYTES);
        let link = |compiler: &Compiler, compiled| match compiled {
            Compiled::Component(component) => link_component(&compiler.linker, &component, bytes),
            Compiled::Module(module) => link_module(&module),
        };
        let ((workload, precompiled), optimising) = (Workload::chosen(), &self.optimising);
        let precompiled = precompiled::load(precompiled, optimising.linker.engine(), sha256).map(Compiled::Component);
        if let Some(compiled) = precompiled.or_else(|| optimising.cached(sha256, is_component)) {
            return link(optimising, compiled);
        }
        let mut on_slow_compile = is_large.then_some(on_slow_compile);
        let mut compile_with = |compiler: &Compiler| {
            if let Some(announce) = on_slow_compile.take() {
                announce();
            }
            compiler.compile(bytes, is_component, sha256)
        };
        // In a debug build, the optimising compiler takes minutes over a Python or JavaScript plugin.
        let is_too_slow_to_optimise = cfg!(debug_assertions) && is_large;
        // Wasmtime gives its baseline compiler full support on this architecture alone.
        let may_be_quick = cfg!(target_arch = "x86_64") && workload == Workload::Brief;
        if (is_too_slow_to_optimise || may_be_quick)
            && let Some(baseline) = self.baseline.get_or_init(|| Compiler::new(Strategy::Winch).ok())
        {
            let plugin = Unoptimised { is_large, has_baseline_code: baseline.has_cached(sha256) };
            // It lacks some of Wasm, such as exceptions, so it may refuse a plugin that is valid.
            if (is_too_slow_to_optimise || workload.prefers_baseline(demand, plugin))
                && let Some(compiled) = baseline.cached(sha256, is_component).or_else(|| compile_with(baseline).ok())
            {
                return link(baseline, compiled);
            }
        }
        link(optimising, compile_with(optimising)?)
    }
}

fn link_component(linker: &Linker<Sandbox>, component: &Component, wasm: &[u8]) -> Result<Plugin> {
    let (component_type, engine) = (component.component_type(), component.engine());
    let version = component_type.exports(engine).find_map(|(name, _)| name.strip_prefix(INTERCEPTOR));
    let linked = linker.instantiate_pre(component);
    if let Some(version) = version {
        ensure!(
            version.starts_with("1."),
            "it is built for version {version} of the plugin interface, and this Weft has 1.x"
        );
    }
    let linked = linked.map_err(|error| {
        let names = component_type.imports(engine).map(|(name, _)| name);
        let foreign =
            names.filter(|name| name.contains(':') && !OFFERED.iter().any(|package| name.starts_with(package)));
        lacking(foreign.map(Into::into).collect(), &error, "Weft's interfaces and WASI 0.2, without HTTP")
    })?;
    let version =
        version.context("it is a component but no Weft plugin: it does not export `weft:plugin/interceptor`")?;
    let exports =
        |hook: &str| component_type.exports(engine).any(|(name, _)| name.starts_with(&format!("weft:plugin/{hook}@")));
    let mismatch = |error: wasmtime::Error| anyhow!("its exports do not match Weft's interface: {error:#}");
    Ok(Plugin::Component(Arc::new(Linked {
        interceptor: interceptor::GuestIndices::new(&linked).map_err(mismatch)?,
        readiness: exports("readiness").then(|| readiness::GuestIndices::new(&linked)).transpose().map_err(mismatch)?,
        review: exports("review").then(|| review::GuestIndices::new(&linked)).transpose().map_err(mismatch)?,
        version: version.into(),
        lines: sections::find(wasm, lines::SECTION).unwrap_or_default().into(),
        pre: linked,
    })))
}

fn link_module(module: &Module) -> Result<Plugin> {
    ensure!(
        module.get_export("_start").is_some(),
        Error::invalid("it is a core Wasm module, but no WASI command: it has no `_start`")
            .advise("if it implements Weft's interface, make it a component with `weft plugin build`")
    );
    let mut linker = wasmtime::Linker::new(module.engine());
    wasmtime_wasi::p1::add_to_linker_async(&mut linker, |process: &mut Process| &mut process.wasi)?;
    linker.instantiate_pre(module).map(Plugin::Command).map_err(|error| {
        let foreign = module.imports().filter(|import| import.module() != "wasi_snapshot_preview1");
        lacking(
            foreign.map(|import| format!("{}::{}", import.module(), import.name())).collect(),
            &error,
            "WASI preview 1",
        )
    })
}

/// The error for imports that Weft does not offer. It lists all of `foreign`, because the linker's own error names only
/// the first.
fn lacking(foreign: Vec<String>, error: &wasmtime::Error, offered: &str) -> anyhow::Error {
    let what = if foreign.is_empty() { format!("{error:#}") } else { format!("`{}`", foreign.join("`, `")) };
    anyhow!(
        Error::invalid(format!("it imports what Weft does not offer: {what}"))
            .advise(format!("it may import only {offered}"))
    )
}

fn is_component(bytes: &[u8]) -> Result<bool> {
    match bytes {
        [0, b'a', b's', b'm', _, _, layer, ..] => Ok(*layer == 1),
        _ if bytes.starts_with(b"version https://git-lfs") => {
            bail!(Error::invalid("it is a Git LFS pointer, not a WebAssembly component").advise("run `git lfs pull`"))
        }
        _ => bail!("it is not a WebAssembly component or module"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plugins_that_were_used_longest_ago_make_room() {
        let mut loaded = Loaded::default();
        let first = loaded.slot("first", 1);
        for number in 0..2 * MAX_LOADED {
            loaded.slot(&number.to_string(), 1);
            assert!(Arc::ptr_eq(&first, &loaded.slot("first", 1)));
        }
        assert_eq!(loaded.0.len(), MAX_LOADED);
        loaded.slot("large", MAX_LOADED_BYTES - 1);
        assert_eq!(loaded.0.keys().collect::<Vec<_>>(), ["first", "large"]);
    }
}
