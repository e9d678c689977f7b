//! Health endpoints and Prometheus metrics.

use std::net::SocketAddr;

use axum::{Router, http::StatusCode, routing::get};
use occ::{
    management::{Outcome, Reason},
    runtime::Monitor,
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

const METRICS_CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The names and values of a metric's `N` labels.
type Labels<const N: usize> = [(&'static str, String); N];

/// The counters. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Metrics {
    /// Passes, by kind and reason.
    passes: Family<Labels<2>, Counter>,
    /// Edits by others, by kind.
    drift: Family<Labels<1>, Counter>,
}

impl Metrics {
    /// Counts a pass that got as far as its target, and logs its events.
    pub(crate) fn count_pass(&self, kind: &str, outcome: &Outcome) {
        self.count_reason(kind, outcome.applied().reason.to_string());
        for event in &outcome.events {
            tracing::info!(reason = %event.reason, note = event.message, "event");
            // Any event creates the counter, so that it shows a zero before the first edit.
            let drift = self.drift.get_or_create(&[("kind", kind.into())]);
            if event.reason == Reason::Drifted {
                drift.inc();
            }
        }
    }

    /// Counts a pass that ended in an error.
    pub(crate) fn count_failure(&self, kind: &str) {
        self.count_reason(kind, "Failed".into());
    }

    fn count_reason(&self, kind: &str, reason: String) {
        let labels = [("kind", kind.into()), ("reason", reason)];
        self.passes.get_or_create(&labels).inc();
    }

    /// The answer to a scrape. The gauges are read from the monitor each time.
    fn text(&self, monitor: &Monitor) -> Result<String, StatusCode> {
        let status = monitor.status();
        let namespaces: Family<Labels<1>, Gauge> = Family::default();
        for state in status.namespaces.values() {
            let labels = [("state", state.as_str().into())];
            namespaces.get_or_create(&labels).inc();
        }
        let leader: Gauge = Gauge::default();
        leader.set(i64::from(status.is_leader));

        let Self { passes, drift } = self.clone();
        let mut registry = Registry::with_prefix("occ");
        registry.register("passes", "Reconcile passes, by their result", passes);
        registry.register("drift", "Edits by others that were found", drift);
        registry.register("namespaces", "Wanted namespaces, by state", namespaces);
        registry.register("leader", "Whether this replica leads", leader);

        let mut text = String::new();
        encode(&mut text, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
        Ok(text)
    }
}

fn readiness(monitor: &Monitor) -> StatusCode {
    if monitor.status().is_ready() {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    }
}

/// Starts to serve `/healthz`, `/readyz` and `/metrics` in the background.
pub(crate) async fn serve(
    address: SocketAddr,
    monitor: Monitor,
    metrics: Metrics,
) -> std::io::Result<()> {
    let monitor_for_readiness = monitor.clone();
    let ready = async move || readiness(&monitor_for_readiness);
    let scrape = async move || {
        let headers = [("content-type", METRICS_CONTENT_TYPE)];
        (headers, metrics.text(&monitor))
    };
    let routes = Router::new()
        .route("/healthz", get(async || "ok"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape));
    let listener = tokio::net::TcpListener::bind(address).await?;
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}
