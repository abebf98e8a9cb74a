//! cert-manager.

use super::{Rule, require_ready};
use crate::resource::{Resource, text};
use crate::{Check, fail, wait};

pub fn rule(resource: &Resource) -> Option<Rule> {
    Some(Rule::GetsStatus(match resource.kind {
        "Certificate" => certificate,
        "Issuer" | "ClusterIssuer" => require_ready,
        "CertificateRequest" => request,
        "Order" | "Challenge" => acme,
        _ => return None,
    }))
}

/// A failed issuance is retried, and a renewal leaves a valid certificate in place.
fn certificate(certificate: &Resource) -> Check {
    let ready = require_ready(certificate);
    match certificate.conditions.get("Issuing") {
        // `Ready` says only that the Secret is missing, and this says why.
        Some(issuing) if ready.is_err() && issuing.holds == Some(false) => issuing.wait(),
        _ => ready,
    }
}

/// A request is tried only once.
fn request(request: &Resource) -> Check {
    request.conditions.fail_on(&["Denied", "InvalidRequest"])?;
    match request.conditions.get("Ready") {
        Some(ready) if !ready.is_true() && matches!(ready.reason, "Failed" | "Denied") => ready.fail(),
        _ => require_ready(request),
    }
}

fn acme(resource: &Resource) -> Check {
    match text(&resource.status["state"]) {
        "valid" => Ok(()),
        "invalid" | "expired" | "errored" => fail(resource.describe("state")),
        _ => wait(resource.describe("state")),
    }
}
