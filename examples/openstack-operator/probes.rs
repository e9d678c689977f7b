//! Health endpoints and Prometheus metrics.

use std::net::SocketAddr;

use axum::{Router, http::StatusCode, routing::get};
use occ::{Metrics, runtime::Monitor};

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
    let ready = async move || readiness(&monitor);
    let scrape = async move || ([("content-type", Metrics::CONTENT_TYPE)], metrics.text());
    let routes = Router::new()
        .route("/healthz", get(async || "ok"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape));
    let listener = tokio::net::TcpListener::bind(address).await?;
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}
