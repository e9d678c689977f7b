//! An operator's metrics, as Prometheus reads them.

use std::fmt;

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, text},
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::{
    Occ,
    operator::meters::Labels,
    runtime::{Manager, Monitor},
};

/// The metrics of an operator's passes, queues and fleet. Serve their [`text`](Self::text), or register them as a
/// collector beside your own. Cloning is cheap.
///
/// ```
/// use occ::{Metrics, Occ, runtime::Manager};
///
/// fn answer_to_a_scrape(occ: &Occ, manager: &Manager) -> (&'static str, String) {
///     (Metrics::CONTENT_TYPE, Metrics::new(occ, manager).text())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Metrics {
    occ: Occ,
    monitor: Monitor,
}

impl Metrics {
    /// The content type of [`text`](Self::text).
    pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

    /// They count the passes of `occ` and its clones, from the first on.
    pub fn new(occ: &Occ, manager: &Manager) -> Self {
        Self {
            occ: occ.clone(),
            monitor: manager.monitor(),
        }
    }

    /// The answer to a scrape.
    pub fn text(&self) -> String {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(self.clone()));
        let mut answer = String::new();
        // Writing to a String cannot fail.
        let _ = text::encode(&mut answer, &registry);
        answer
    }
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut write = |name: &str, help: &str, metric: &dyn EncodeMetric| {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        };
        let meters = &self.occ.meters;
        write("occ_passes", "Passes, by their result.", &meters.passes)?;
        write(
            "occ_pass_duration_seconds",
            "How long passes take.",
            &meters.pass_seconds,
        )?;
        write(
            "occ_drift",
            "Edits by others that were found.",
            &meters.drift,
        )?;
        write(
            "occ_reloads",
            "Pods that have proved a reload.",
            &meters.reloads,
        )?;
        write(
            "occ_restarts",
            "Pods that the operator has evicted or deleted.",
            &meters.restarts,
        )?;
        write(
            "occ_rollbacks",
            "Changes that were taken back.",
            &meters.rollbacks,
        )?;

        // Every object has a pass within one interval.
        let lately = self.occ.settings.interval.saturating_mul(2);
        let status = self.monitor.status();
        let mut held = meters.held_within(lately);
        for kind in status.queued.keys() {
            held.entry(kind.clone()).or_default();
        }
        write(
            "occ_held_objects",
            "Objects whose change waits.",
            &gauges("kind", held),
        )?;
        let fleet = meters.fleet_within(lately);
        let progress = [("passed", fleet.passed), ("trying", fleet.trying.len())];
        write(
            "occ_fleet_objects",
            "Objects that have the operator's own change.",
            &gauges("state", progress),
        )?;
        write(
            "occ_fleet_wave",
            "The wave that the operator's own change is in.",
            &gauge(fleet.wave),
        )?;
        write(
            "occ_fleet_stopped",
            "Whether an object has failed on that change.",
            &gauge(fleet.stopped_at.is_some()),
        )?;

        let states = status.namespaces.values().map(|state| (state.as_ref(), 1));
        write(
            "occ_namespaces",
            "Wanted namespaces, by state.",
            &gauges("state", states),
        )?;
        write(
            "occ_queued_objects",
            "Objects that wait for their pass.",
            &gauges("kind", status.queued),
        )?;
        write(
            "occ_leader",
            "Whether this replica leads.",
            &gauge(status.is_leader),
        )
    }
}

fn gauge(value: impl Into<i64>) -> Gauge {
    let gauge: Gauge = Gauge::default();
    gauge.set(value.into());
    gauge
}

/// One gauge for each value of the label, with the sum of its counts.
fn gauges(
    label: &'static str,
    counts: impl IntoIterator<Item = (impl Into<String>, usize)>,
) -> Family<Labels<1>, Gauge> {
    let family: Family<Labels<1>, Gauge> = Family::default();
    for (value, count) in counts {
        family
            .get_or_create(&[(label, value.into())])
            .inc_by(count.try_into().unwrap_or(i64::MAX));
    }
    family
}
