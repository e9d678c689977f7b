//! What the passes of one operator have counted. No label names an object or a namespace, so their number is bounded.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use occ_core::{delivery::Fleet, management::Reason};
use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    histogram::{Histogram, exponential_buckets},
};

/// The names and the values of a metric's labels.
pub(crate) type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Debug)]
pub(crate) struct Meters {
    pub(crate) passes: Family<Labels<2>, Counter>,
    pub(crate) pass_seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
    pub(crate) drift: Family<Labels<1>, Counter>,
    pub(crate) reloads: Family<Labels<1>, Counter>,
    pub(crate) restarts: Family<Labels<1>, Counter>,
    pub(crate) rollbacks: Family<Labels<1>, Counter>,
    sightings: Mutex<Sightings>,
}

/// No pass says that an object has gone, so each of these counts only for as long as passes keep renewing it.
#[derive(Debug, Default)]
struct Sightings {
    /// By the uid of each object whose change waits, its kind.
    held: HashMap<String, (String, Instant)>,
    fleet: Option<(Fleet, Instant)>,
}

/// What one pass has come to.
#[derive(Debug, Default)]
pub(crate) struct PassSummary {
    /// The reason of `ConfigApplied`, or `None` after an error.
    pub(crate) reason: Option<Reason>,
    pub(crate) is_held: bool,
    pub(crate) events: Vec<Reason>,
    pub(crate) reloads: u64,
    pub(crate) time: Duration,
}

impl Default for Meters {
    fn default() -> Self {
        Self {
            passes: Family::default(),
            // The buckets go from a millisecond to about a minute.
            pass_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 9))
            }),
            drift: Family::default(),
            reloads: Family::default(),
            restarts: Family::default(),
            rollbacks: Family::default(),
            sightings: Mutex::default(),
        }
    }
}

impl Meters {
    fn sightings(&self) -> MutexGuard<'_, Sightings> {
        self.sightings
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn count_pass(&self, kind: &str, uid: &str, pass: &PassSummary) {
        let reason = pass
            .reason
            .map_or_else(|| "Failed".to_owned(), |reason| reason.to_string());
        self.passes
            .get_or_create(&[("kind", kind.to_owned()), ("reason", reason)])
            .inc();
        let labels = [("kind", kind.to_owned())];
        self.pass_seconds
            .get_or_create(&labels)
            .observe(pass.time.as_secs_f64());
        // Each counter shows a zero from the first pass on, so that `increase` sees its first step.
        self.reloads.get_or_create(&labels).inc_by(pass.reloads);
        for (counter, reason) in [
            (&self.drift, Reason::Drifted),
            (&self.restarts, Reason::PodReplaced),
            (&self.rollbacks, Reason::RolledBack),
        ] {
            let events = pass.events.iter().filter(|event| **event == reason);
            counter.get_or_create(&labels).inc_by(events.count() as u64);
        }

        let held = &mut self.sightings().held;
        if pass.is_held {
            held.insert(uid.to_owned(), (kind.to_owned(), Instant::now()));
        } else {
            held.remove(uid);
        }
    }

    pub(crate) fn note_fleet(&self, fleet: &Fleet) {
        self.sightings().fleet = Some((fleet.clone(), Instant::now()));
    }

    /// By kind, how many objects have been seen within this time with a change that waits.
    pub(crate) fn held_within(&self, time: Duration) -> BTreeMap<String, usize> {
        let held = &mut self.sightings().held;
        held.retain(|_, (_, seen)| seen.elapsed() < time);
        let mut counts = BTreeMap::new();
        for (kind, _) in held.values() {
            *counts.entry(kind.clone()).or_default() += 1;
        }
        counts
    }

    /// The fleet, if some object has asked for it within this time.
    pub(crate) fn fleet_within(&self, time: Duration) -> Fleet {
        let fleet = self.sightings().fleet.clone();
        fleet
            .filter(|(_, seen)| seen.elapsed() < time)
            .map(|(fleet, _)| fleet)
            .unwrap_or_default()
    }
}
