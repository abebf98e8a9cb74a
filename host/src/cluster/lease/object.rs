//! The Lease as the server stores it.

use std::time::Duration;

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::timing::SHORTEST;
use super::{Lock, leases};
use crate::cluster::request::{JSON, Request};
use crate::error::ApiError;
use crate::manifest::fields::Fields;
use crate::plugin::FIELD_MANAGER;

impl Lock {
    pub(super) async fn read(&self) -> Result<Option<Value>, ApiError> {
        self.cluster.get(&leases(), Some(&self.namespace), &self.name).await
    }

    /// Takes or renews the Lease. It is a conflict if the Lease has changed since `current` was read.
    pub(super) async fn claim(
        &self,
        holder: &str,
        duration: Duration,
        current: Option<&Value>,
    ) -> Result<Value, ApiError> {
        let mut lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": self.name, "namespace": self.namespace, "labels": self.labels},
            "spec": {
                "holderIdentity": holder,
                "leaseDurationSeconds": duration.as_secs(),
                "renewTime": MicroTime(Timestamp::now()),
            },
        });
        let request = match current {
            Some(current) => {
                for precondition in ["uid", "resourceVersion"] {
                    lease["metadata"][precondition] = current["metadata"][precondition].clone();
                }
                Request::new(Method::PUT, self.path())
            }
            None => Request::new(Method::POST, leases().path(Some(&self.namespace), None)),
        };
        let request = request.param("fieldManager", FIELD_MANAGER).unfenced().body(JSON, &lease);
        Ok(self.cluster.send(request).await?.body)
    }

    pub(super) fn path(&self) -> String {
        leases().path(Some(&self.namespace), Some(&self.name))
    }
}

/// Empty if nobody holds it.
pub fn holder_of(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].text()
}

pub fn duration_of(lease: &Value) -> Duration {
    lease["spec"]["leaseDurationSeconds"].as_u64().map_or(SHORTEST, Duration::from_secs)
}

/// Whether it was written within its duration before `now`, which is the server's time.
pub fn is_fresh(lease: &Value, now: Timestamp) -> bool {
    // The server sets the times of the managed fields, while `renewTime` is by the holder's clock.
    let time = |value: &Value| value.text().parse::<Timestamp>().ok();
    let written = lease["metadata"]["managedFields"].items().iter().filter_map(|entry| time(&entry["time"])).max();
    let age = written.or(time(&lease["spec"]["renewTime"])).and_then(|time| now.duration_since(time).try_into().ok());
    age.is_none_or(|age: Duration| age < duration_of(lease))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_of_the_holder_does_not_decide_whether_a_lease_is_fresh() {
        let at = |time: &str| format!("2026-01-01T{time}Z");
        let is_fresh_when = |written, renewed| {
            let lease =
                json!({"metadata": {"managedFields": [{"time": at(written)}]}, "spec": {"renewTime": at(renewed)}});
            is_fresh(&lease, at("12:00:00").parse().unwrap())
        };
        assert!(is_fresh_when("11:59:58", "11:53:58"));
        assert!(is_fresh_when("12:00:01", "12:00:01"));
        assert!(!is_fresh_when("11:59:45", "12:05:45"));
    }
}
