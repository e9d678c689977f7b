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

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Clone, Default)]
pub(crate) struct Metrics {
    passes: Family<Labels<2>, Counter>,
    drift: Family<Labels<1>, Counter>,
}

impl Metrics {
    pub(crate) fn count_pass(&self, kind: &str, outcome: &Outcome) {
        self.passes
            .get_or_create(&[
                ("kind", kind.into()),
                ("reason", outcome.applied().reason.to_string()),
            ])
            .inc();
        for event in outcome.events() {
            tracing::info!(reason = %event.reason, note = event.message, "event");
            self.drift
                .get_or_create(&[("kind", kind.into())])
                .inc_by((event.reason == Reason::Drifted).into());
        }
    }

    pub(crate) fn count_failure(&self, kind: &str) {
        self.passes
            .get_or_create(&[("kind", kind.into()), ("reason", "Failed".into())])
            .inc();
    }

    fn text(&self, monitor: &Monitor) -> Result<String, StatusCode> {
        let (status, namespaces, leader) = (
            monitor.status(),
            Family::<Labels<1>, Gauge>::default(),
            <Gauge>::default(),
        );
        status.namespaces.values().for_each(|state| {
            _ = namespaces
                .get_or_create(&[("state", state.as_str().into())])
                .inc()
        });
        leader.set(status.is_leader.into());

        let (mut registry, mut text) = (Registry::with_prefix("occ"), String::new());
        registry.register(
            "passes",
            "Reconcile passes, by their result",
            self.passes.clone(),
        );
        registry.register(
            "drift",
            "Edits by others that were found",
            self.drift.clone(),
        );
        registry.register("namespaces", "Wanted namespaces, by state", namespaces);
        registry.register("leader", "Whether this replica leads", leader);
        encode(&mut text, &registry)
            .map(|()| text)
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    }
}

fn readiness(monitor: &Monitor) -> StatusCode {
    if monitor.status().is_ready() {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    }
}

pub(crate) async fn serve(
    address: SocketAddr,
    monitor: Monitor,
    metrics: Metrics,
) -> std::io::Result<()> {
    let (for_metrics, format) = (
        monitor.clone(),
        [(
            "content-type",
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
    );
    let routes = Router::new()
        .route("/healthz", get(async || "ok"))
        .route("/readyz", get(async move || readiness(&monitor)))
        .route(
            "/metrics",
            get(async move || (format, metrics.text(&for_metrics))),
        );
    tokio::spawn(axum::serve(tokio::net::TcpListener::bind(address).await?, routes).into_future());
    Ok(())
}
