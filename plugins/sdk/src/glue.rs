//! What [`export!`](crate::export) expands to. Not for direct use.

use std::marker::PhantomData;

use crate::{Object, Plan, Plugin, Readiness, Result, Review, Snapshot};

#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "plugin-with-hooks",
        pub_export_macro: true,
        export_macro_name: "export_component",
    });
}

pub use bindings::export_component;
pub use bindings::exports::weft::plugin::interceptor::{Description, Guest};
pub use bindings::exports::weft::plugin::readiness::{Guest as ReadinessGuest, Verdict as RawVerdict};
pub use bindings::exports::weft::plugin::review::Guest as ReviewGuest;
pub(crate) use bindings::weft::plugin as host;
pub use bindings::weft::plugin::cluster::Snapshot as RawSnapshot;

pub type Verdicts = Result<Vec<RawVerdict>, String>;
type AssessHook = fn(&str, Vec<RawSnapshot>) -> Verdicts;
type ReviewHook = fn(&str) -> Result<(), String>;

pub struct Hooks {
    pub assess: Option<AssessHook>,
    pub review: Option<ReviewHook>,
}

/// Finds the hooks of a type, so that its author cannot forget to export one. An inherent constant wins over that of
/// [`NoHooks`], and exists only if the type has the trait.
pub struct HooksOf<P>(PhantomData<P>);

pub trait NoHooks {
    const ASSESS: Option<AssessHook> = None;
    const REVIEW: Option<ReviewHook> = None;
}

impl<P> NoHooks for HooksOf<P> {}

impl<P: Readiness> HooksOf<P> {
    pub const ASSESS: Option<AssessHook> = Some(|config, objects| {
        let objects: Vec<Snapshot> = objects.into_iter().map(Snapshot).collect();
        with_plugin(config, |plugin: P| Ok(plugin.assess_all(&objects)?.into_iter().map(Into::into).collect()))
    });
}

impl<P: Review> HooksOf<P> {
    pub const REVIEW: Option<ReviewHook> = Some(|config| with_plugin(config, |plugin: P| plugin.review(&Plan::read())));
}

pub fn describe<P: Plugin>(name: &str, version: &str, summary: &str) -> Description {
    report_panics();
    Description {
        name: name.into(),
        version: version.into(),
        summary: summary.into(),
        config_schema: Some(schemars::schema_for!(P).as_value().to_string()),
    }
}

pub fn configure<P: Plugin>(config: &str, readiness: bool, review: bool) -> Result<String, String> {
    with_plugin(config, |plugin: P| Ok(plugin.needs()?.with_hooks(readiness, review).to_json()))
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
