//! Compiles components, and checks that they are Weft plugins.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine, WasmBacktraceDetails};

use super::bindings::{self, PluginPre};
use super::cache::Cache;
use super::sandbox::Sandbox;

/// How often a running guest yields, so that its time limit and Ctrl-C are noticed.
const EPOCH: Duration = Duration::from_millis(10);
const INTERCEPTOR: &str = "weft:plugin/interceptor@";

/// The compiler, and everything that plugins may import.
#[derive(Clone)]
pub struct Runtime {
    linker: Arc<Linker<Sandbox>>,
    cache: Option<Arc<Cache>>,
}

/// A compiled plugin. Each call to it runs in a fresh instance.
#[derive(Clone)]
pub struct Plugin {
    pub(super) pre: PluginPre<Sandbox>,
}

impl Runtime {
    pub fn new() -> Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true).wasm_backtrace_details(WasmBacktraceDetails::Disable);
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        bindings::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |sandbox| sandbox)?;
        // Held weakly, so that the thread ends with the engine.
        let weak = engine.weak();
        let tick = move || {
            while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(EPOCH);
            }
        };
        std::thread::Builder::new().name("weft-epoch".into()).spawn(tick).context("cannot start a thread")?;
        Ok(Self { linker: Arc::new(linker), cache: Cache::of_user(&engine).map(Arc::new) })
    }

    /// Compiles a plugin, or takes it from the cache. This blocks, for seconds if the plugin is large.
    pub fn load(&self, bytes: &[u8], sha256: &str) -> Result<Plugin> {
        let engine = self.linker.engine();
        let component = match self.cache.as_ref().and_then(|cache| cache.load(engine, sha256)) {
            Some(component) => component,
            None => {
                check_header(bytes)?;
                let component =
                    Component::new(engine, bytes).map_err(|error| anyhow!("it is not valid Wasm: {error:#}"))?;
                if let Some(cache) = &self.cache {
                    _ = cache.store(sha256, &component);
                }
                component
            }
        };
        check_exports(&component)?;
        let linked = self.linker.instantiate_pre(&component).map_err(|error| {
            anyhow!("it imports what Weft does not offer: {error:#}\n help: a plugin may import only Weft's interfaces and WASI 0.2")
        })?;
        let pre =
            PluginPre::new(linked).map_err(|error| anyhow!("its exports do not match Weft's interface: {error:#}"))?;
        Ok(Plugin { pre })
    }
}

fn check_header(bytes: &[u8]) -> Result<()> {
    match bytes {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', ..] => {
            bail!(
                "it is a core Wasm module, not a component\n help: build it for `wasm32-wasip2`, or wrap it with `wasm-tools component new`"
            )
        }
        _ if bytes.starts_with(b"version https://git-lfs") => {
            bail!("it is a Git LFS pointer, not a WebAssembly component\n help: run `git lfs pull`")
        }
        _ => bail!("it is not a WebAssembly component"),
    }
}

fn check_exports(component: &Component) -> Result<()> {
    let shape = component.component_type();
    let version = shape.exports(component.engine()).find_map(|(name, _)| name.strip_prefix(INTERCEPTOR));
    let version =
        version.context("it is a component but no Weft plugin: it does not export `weft:plugin/interceptor`")?;
    ensure!(
        version.starts_with("1."),
        "it is built for version {version} of the plugin interface, and this Weft has 1.x"
    );
    Ok(())
}
