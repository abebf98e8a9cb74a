//! What a lab has in this tier alone: a control plane, the installed tools and the probe plugin.

use std::ffi::OsString;
use std::sync::LazyLock;

use serde_json::Value;

use crate::lab::{Lab, Ran, repository};
use crate::plane::ControlPlane;

static SHARED: LazyLock<ControlPlane> = LazyLock::new(|| ControlPlane::start().unwrap());

/// Where a lab finds programs other than `weft`, as for PATH.
pub fn programs() -> OsString {
    std::env::var_os("PATH").unwrap_or_default()
}

pub fn probe(name: &str) -> Vec<u8> {
    std::fs::read(repository(&format!("target/guests/wasm32-unknown-unknown/plugin/{}.wasm", name.replace('-', "_"))))
        .expect("plugins/build.sh builds the probe")
}

impl Lab {
    pub fn new() -> Self {
        let lab = Self::without_namespace();
        lab.kubectl("create namespace $NS");
        lab
    }

    pub fn without_namespace() -> Self {
        Self::on(&SHARED)
    }

    /// For a sample that names its namespace, which does not exist yet.
    pub fn named(namespace: &str) -> Self {
        let mut lab = Self::offline();
        lab.ns = namespace.into();
        lab.joined_to(&SHARED)
    }

    pub fn on(plane: &ControlPlane) -> Self {
        Self::offline().joined_to(plane)
    }

    fn joined_to(self, plane: &ControlPlane) -> Self {
        self.file("kubeconfig", plane.kubeconfig_for(&self.ns));
        std::os::unix::fs::symlink(plane.kubeconfig().with_file_name("kubectl-cache"), self.path("kubectl-cache"))
            .unwrap();
        self
    }

    /// Applies the input as the release `r`.
    pub fn apply(&self, input: &str, flags: &str) -> Ran {
        self.run(&format!("weft apply r -f - --yes {flags}"), input)
    }

    /// What the plan would do, apart from what it leaves unchanged: sorted, and each as `action Kind/name`.
    #[track_caller]
    pub fn actions(&self, input: &str, flags: &str) -> Vec<String> {
        let plan = self.plan(input, &format!("-o json {flags}")).json();
        let changes = plan["changes"].as_array().unwrap().iter().filter(|change| change["action"] != "unchanged");
        let word = |change: &Value, key: &str| change[key].as_str().unwrap().replace(&self.ns, "$NS");
        let mut actions: Vec<String> =
            changes.map(|c| format!("{} {}/{}", word(c, "action"), word(c, "kind"), word(c, "name"))).collect();
        actions.sort();
        actions
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> Ran {
        self.run(&format!("kubectl {arguments}"), "").ok()
    }

    /// Makes objects that are someone else's.
    #[track_caller]
    pub fn create(&self, input: &str) {
        self.run("kubectl create -f -", input).ok();
    }

    /// `target` may have flags after it.
    #[track_caller]
    pub fn patch(&self, target: &str, patch: &str) {
        self.run(&format!("kubectl patch {target} --type merge --patch-file /dev/stdin"), patch).ok();
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Value {
        self.kubectl(&format!("get {target} -o json --show-managed-fields")).json()
    }

    #[track_caller]
    pub fn uid(&self, target: &str) -> Value {
        self.get(target)["metadata"]["uid"].clone()
    }

    #[track_caller]
    pub fn exists(&self, target: &str) -> bool {
        !self.kubectl(&format!("get {target} --ignore-not-found -o name")).out.is_empty()
    }

    /// The names of the namespace's ConfigMaps, without the one that Kubernetes adds.
    #[track_caller]
    pub fn config_maps(&self) -> Vec<String> {
        let names = self.kubectl("get configmaps -o name").out;
        names.lines().map(|line| line.replace("configmap/", "")).filter(|name| name != "kube-root-ca.crt").collect()
    }

    #[track_caller]
    pub fn outcomes(&self) -> Vec<String> {
        let history = self.weft("history r -o json").ok().json();
        history.as_array().unwrap().iter().map(|revision| revision["outcome"].as_str().unwrap().into()).collect()
    }
}
