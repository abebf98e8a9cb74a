//! What [`export!`](crate::export) expands to. Not for direct use.

use crate::{Object, Plugin, Result};

#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "plugin",
        pub_export_macro: true,
        export_macro_name: "export_component",
    });
}

pub use bindings::export_component;
pub use bindings::exports::weft::plugin::interceptor::{Description, Guest};
pub(crate) use bindings::weft::plugin as host;

pub fn describe<P: Plugin>(name: &str, version: &str, summary: &str) -> Description {
    report_panics();
    Description {
        name: name.into(),
        version: version.into(),
        summary: summary.into(),
        config_schema: Some(schemars::schema_for!(P).as_value().to_string()),
    }
}

pub fn configure<P: Plugin>(config: &str) -> Result<String, String> {
    with_plugin(config, |plugin: P| Ok(plugin.needs()?.to_json()))
}

pub fn intercept<P: Plugin>(config: &str) -> Result<(), String> {
    with_plugin(config, |plugin: P| {
        let objects: Vec<Object> = host::manifests::objects().into_iter().map(Object).collect();
        plugin.run(&objects)
    })
}

fn with_plugin<P: Plugin, T>(config: &str, work: impl FnOnce(P) -> Result<T>) -> Result<T, String> {
    report_panics();
    let plugin = serde_json::from_str(config).map_err(|error| format!("bad config: {error}"))?;
    work(plugin).map_err(|error| error.to_string())
}

/// Without this, a panic in Wasm is a bare trap and its message is lost.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| host::context::abort(&panic.to_string())));
}
