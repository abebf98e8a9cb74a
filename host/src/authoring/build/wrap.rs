//! Makes a component of a core module, so that an author needs no tool beyond the language's compiler.

use anyhow::{Result, ensure};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use crate::authoring::Hook;
use crate::authoring::scaffold::WIT;
use crate::error::Error;

/// The module names its imports and exports as `wit-bindgen` does. It may also import WASI preview 1.
pub fn component(mut module: Vec<u8>) -> Result<Vec<u8>> {
    ensure!(
        Parser::is_core_wasm(&module),
        Error::invalid("it is not a core Wasm module").advise("a component needs no wrapping")
    );
    let exports = exports_of(&module)?;
    let has = |interface: &str| exports.iter().any(|name| name.starts_with(&format!("weft:plugin/{interface}@")));
    ensure!(
        has("interceptor"),
        Error::invalid("it exports nothing of `weft:plugin/interceptor`")
            .advise("register the plugin with its helper, as the source from `weft plugin new` does")
    );
    let hooks = Hook::ALL.into_iter().filter(|hook| has(&hook.to_string()));
    let hooks: String = hooks.map(|hook| format!("export {hook};")).collect();
    let mut resolve = Resolve::default();
    let wit = format!("{}\nworld wrapped {{ include plugin; import plan; {hooks} }}", WIT.1);
    let package = resolve.push_str(WIT.0, &wit)?;
    let world = resolve.select_world(&[package], Some("wrapped"))?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    ComponentEncoder::default()
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()
}

fn exports_of(module: &[u8]) -> Result<Vec<String>> {
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::ExportSection(exports) = payload? {
            return exports.into_iter().map(|export| Ok(export?.name.into())).collect();
        }
    }
    Ok(Vec::new())
}
