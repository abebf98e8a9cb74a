//! Gateway API. A refusal may end when another object appears, so nothing here fails.

use weft_sdk::{Value, Verdict};

use super::Rule;
use crate::condition::{Condition, Conditions, within};
use crate::resource::{Resource, items, text};
use crate::{Check, wait};

pub fn rule(resource: &Resource) -> Option<Rule> {
    match resource.kind {
        "GatewayClass" => Some(Rule::GetsStatus(class)),
        "Gateway" | "ListenerSet" => Some(Rule::GetsStatus(gateway)),
        "HTTPRoute" | "GRPCRoute" | "TLSRoute" | "TCPRoute" | "UDPRoute" => {
            let has_parents = !items(&resource.spec["parentRefs"]).is_empty();
            Some(if has_parents { Rule::GetsStatus(route) } else { Rule::MayGetStatus(route) })
        }
        // It gets a status only while a route uses its backend.
        "BackendTLSPolicy" => Some(Rule::MayGetStatus(policy)),
        "ReferenceGrant" => Some(Rule::NothingToWaitFor),
        _ => None,
    }
}

fn class(class: &Resource) -> Check {
    class.conditions.require(&["Accepted"])
}

fn gateway(gateway: &Resource) -> Check {
    gateway.conditions.require(&["Accepted", "Programmed"])?;
    gateway.conditions.require_if_present(&["ResolvedRefs"])?;
    for listener in items(&gateway.status["listeners"]) {
        let conditions = Conditions::of(listener, gateway.generation);
        let check = conditions.wait_while(&["Conflicted"]).and_then(|()| check_attachment(&conditions));
        within(&format!("listener {}", text(&listener["name"])), check)?;
    }
    Ok(())
}

fn route(route: &Resource) -> Check {
    let entries = items(&route.status["parents"]);
    if entries.is_empty() {
        return Err(Verdict::NoStatus);
    }
    let own_namespace = route.object["metadata"]["namespace"].as_str();
    for wanted in items(&route.spec["parentRefs"]) {
        let is_for_parent = |entry: &&Value| is_same_parent(wanted, &entry["parentRef"], own_namespace);
        let reports: Vec<_> =
            entries.iter().filter(is_for_parent).map(|entry| Conditions::of(entry, route.generation)).collect();
        let parent = format!("parent {}", text(&wanted["name"]));
        // A mesh need not report on a route whose parent is a Service.
        if reports.is_empty() && wanted["kind"] != "Service" {
            return wait(format!("{parent} has not reported on it; check that the parent exists"));
        }
        // Some controllers leave their entry for an earlier section or port behind.
        let is_stale = |report: &Conditions| report.all().iter().any(Condition::is_stale);
        let has_newer = !reports.iter().all(is_stale);
        for report in reports.iter().filter(|report| !(has_newer && is_stale(report))) {
            within(&parent, check_entry(report))?;
        }
    }
    Ok(())
}

fn is_same_parent(wanted: &Value, reported: &Value, own_namespace: Option<&str>) -> bool {
    let namespaces = [wanted, reported].map(|parent| parent["namespace"].as_str().or(own_namespace));
    wanted["name"] == reported["name"] && !matches!(namespaces, [Some(one), Some(other)] if one != other)
}

fn policy(policy: &Resource) -> Check {
    items(&policy.status["ancestors"]).iter().try_for_each(|entry| {
        let ancestor = format!("ancestor {}", text(&entry["ancestorRef"]["name"]));
        within(&ancestor, check_entry(&Conditions::of(entry, policy.generation)))
    })
}

fn check_entry(conditions: &Conditions) -> Check {
    check_attachment(conditions)?;
    conditions.wait_while(&["PartiallyInvalid"])?;
    conditions.require(&["Accepted"])
}

fn check_attachment(conditions: &Conditions) -> Check {
    conditions.require_if_present(&["Accepted", "ResolvedRefs", "Programmed"])
}
