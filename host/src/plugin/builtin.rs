//! The plugins that ship inside Weft. They are ordinary components, built by `plugins/build.sh`.

macro_rules! embed {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!("../../builtin/", $name, ".wasm")))),*]
    };
}

const BUILT_IN: &[(&str, &[u8])] = embed!(
    "namespace",
    "labels",
    "annotations",
    "services",
    "pvc",
    "finalizers",
    "hpa",
    "move-namespace",
    "images",
    "pod-defaults",
    "config-hash",
    "patch",
    "keep",
    "health",
    "guard",
    "config-map",
    "rules",
    "policy"
);

/// The part of `health` that runs a user's rules.
pub static HEALTH_RULES: &[u8] = include_bytes!("../../builtin/health-rules.wasm");

pub fn find(name: &str) -> Option<&'static [u8]> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, bytes)| *bytes)
}

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    BUILT_IN.iter().map(|(name, _)| *name)
}
