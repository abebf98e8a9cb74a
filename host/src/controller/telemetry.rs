//! What an operator sees of the controller: its health and its metrics.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::scheduler::Key;
use crate::error::Error;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Telemetry {
    registry: Registry,
    is_ready: AtomicBool,
    pub leader: Gauge,
    readiness: Family<Labels<2>, Gauge>,
    operations: Family<Labels<2>, Counter>,
    failures: Family<Labels<1>, Counter>,
    reconciliations: Histogram,
}

impl Telemetry {
    pub fn new() -> Self {
        let (leader, reconciliations) = (Gauge::default(), Histogram::new(exponential_buckets(0.01, 3.0, 11)));
        let (readiness, operations, failures) = (Family::default(), Family::default(), Family::default());
        let mut registry = Registry::with_prefix("weft");
        registry.register("leader", "Whether this replica leads", leader.clone());
        registry.register("release_ready", "Whether a Release is Ready", readiness.clone());
        registry.register("operations", "Installs, upgrades, rollbacks, uninstalls and repairs", operations.clone());
        registry.register("failures", "Passes that failed, by the reason in the conditions", failures.clone());
        registry.register(
            "reconcile_duration_seconds",
            "How long a pass over one Release took",
            reconciliations.clone(),
        );
        Self { registry, is_ready: AtomicBool::new(false), leader, readiness, operations, failures, reconciliations }
    }

    /// Serves for as long as the process lasts, and returns the address that it has got.
    pub async fn serve(self: &Arc<Self>, address: SocketAddr) -> Result<SocketAddr> {
        let listener = tokio::net::TcpListener::bind(address).await;
        let listener = listener.map_err(|error| {
            Error::from(format!("cannot listen on {address}: {error}")).advise("give `--listen` another address")
        })?;
        let ready = async |State(telemetry): State<Arc<Self>>| match telemetry.is_ready.load(Ordering::Relaxed) {
            true => (StatusCode::OK, "ok\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
        };
        let metrics = async |State(telemetry): State<Arc<Self>>| {
            let mut text = String::new();
            _ = prometheus_client::encoding::text::encode(&mut text, &telemetry.registry);
            ([(header::CONTENT_TYPE, OPEN_METRICS)], text)
        };
        let routes =
            Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).route("/metrics", get(metrics));
        let address = listener.local_addr().context("cannot listen")?;
        tokio::spawn(axum::serve(listener, routes.with_state(self.clone())).into_future());
        Ok(address)
    }

    /// A replica that stands by is ready too, or a rollout would wait for it.
    pub fn declare_ready(&self) {
        self.is_ready.store(true, Ordering::Relaxed);
    }

    pub fn note_reconciliation(&self, duration: Duration) {
        self.reconciliations.observe(duration.as_secs_f64());
    }

    pub fn note_operation(&self, operation: &str, result: &str) {
        self.operations.get_or_create(&[("operation", operation.into()), ("result", result.into())]).inc();
    }

    pub fn note_failure(&self, reason: &str) {
        self.failures.get_or_create(&[("reason", reason.into())]).inc();
    }

    pub fn note_readiness(&self, key: &Key, is_ready: bool) {
        self.readiness.get_or_create(&labels(key)).set(is_ready.into());
    }

    pub fn forget(&self, key: &Key) {
        self.readiness.remove(&labels(key));
    }
}

fn labels(key: &Key) -> Labels<2> {
    [("namespace", key.namespace.clone()), ("name", key.name.clone())]
}
