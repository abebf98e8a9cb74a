//! Rules for well-known kinds, each written from its project's own API.

mod argo_cd;
mod argo_rollouts;
mod cert_manager;
mod cloudnative_pg;
mod cluster_api;
mod crossplane;
mod external_secrets;
mod flux;
mod gateway_api;
mod keda;
mod knative;
mod prometheus;
mod strimzi;

use crate::Check;
use crate::resource::Resource;

pub enum Rule {
    /// Its controller always writes a status, and the function judges that.
    GetsStatus(fn(&Resource) -> Check),
    /// The function judges its status, if it has one.
    MayGetStatus(fn(&Resource) -> Check),
    /// It is only configuration, or its controller has been told to leave it alone.
    NothingToWaitFor,
}

/// `None` leaves the object to the conventions.
pub fn rule_for(resource: &Resource) -> Option<Rule> {
    let is_under = |domain: &str| resource.group.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.'));
    match resource.group {
        "argoproj.io" => argo_cd::rule(resource).or_else(|| argo_rollouts::rule(resource)),
        "cert-manager.io" | "acme.cert-manager.io" => cert_manager::rule(resource),
        "postgresql.cnpg.io" => cloudnative_pg::rule(resource),
        "external-secrets.io" => external_secrets::rule(resource),
        "generators.external-secrets.io" => Some(Rule::NothingToWaitFor),
        "gateway.networking.k8s.io" => gateway_api::rule(resource),
        "keda.sh" => keda::rule(resource),
        "monitoring.coreos.com" => prometheus::rule(resource),
        "kafka.strimzi.io" => strimzi::rule(resource),
        "cluster.x-k8s.io" => cluster_api::rule(resource),
        _ if is_under("cluster.x-k8s.io") => cluster_api::rule(resource),
        _ if is_under("toolkit.fluxcd.io") => flux::rule(resource),
        _ if is_under("knative.dev") => knative::rule(resource),
        _ if is_under("crossplane.io") => crossplane::rule(resource),
        _ => crossplane::rule_by_shape(resource),
    }
}

fn require_ready(resource: &Resource) -> Check {
    resource.conditions.require(&["Ready"])
}
