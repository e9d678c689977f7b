//! A target, an operator that keeps it, and a clock.

use std::time::Duration;

use occ_core::{
    format::decode,
    jiff::Timestamp,
    management::{Desired, ManagementPolicy, Outcome, Planner, Reason, Record},
    model::DigestKey,
};
use occ_driver::Reconciler;
use occ_driver_memory::{DriverFault, MemoryTarget};
use serde_json::{Value, json};

use crate::schedule::Schedule;

pub(crate) const ALL_FAULTS: [DriverFault; 5] = [
    DriverFault::Unavailable,
    DriverFault::RequestLost,
    DriverFault::ReplyLost,
    DriverFault::LandsLate,
    DriverFault::Stall,
];

/// Runs a property's case on a clock that jumps to the next deadline, so that stalled calls take no time.
pub(crate) fn with_paused_time(case: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    runtime.unwrap().block_on(case);
}

/// The gist of one pass.
#[derive(Debug, PartialEq)]
pub(crate) struct Summary {
    pub(crate) reason: Reason,
    pub(crate) wrote: bool,
    pub(crate) events: Vec<Reason>,
}

/// A pass that wrote the document, and ended with this reason and these events.
pub(crate) fn wrote(reason: Reason, events: &[Reason]) -> Summary {
    Summary {
        reason,
        wrote: true,
        events: events.to_vec(),
    }
}

/// A pass that did not write the document.
pub(crate) fn rested(reason: Reason, events: &[Reason]) -> Summary {
    Summary {
        reason,
        wrote: false,
        events: events.to_vec(),
    }
}

pub(crate) struct World {
    pub(crate) target: MemoryTarget,
    pub(crate) schedule: Schedule,
    pub(crate) planner: Planner,
    pub(crate) desired: Desired,
    pub(crate) record: Record,
    now: Timestamp,
}

impl World {
    pub(crate) fn new(document: Value) -> Self {
        let mut planner = Planner::new("operator".parse().unwrap());
        planner.digest_key = Some(DigestKey::new([1; 32]).unwrap());
        let target = MemoryTarget::default();
        Self {
            schedule: Schedule::of(&target.faults),
            target,
            planner,
            desired: Desired::new(document),
            record: Record::default(),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    pub(crate) async fn pass(&mut self, policy: ManagementPolicy) -> Outcome {
        let now = self.now;
        let mut reconciler = Reconciler::from(self.planner.clone());
        reconciler.clock = std::sync::Arc::new(move || now);
        let outcome = reconciler
            .reconcile(&self.target, policy, &self.desired, &self.record)
            .await;
        // The record passes through JSON, as it does in a status.
        self.record = decode(&json!(outcome.record())).unwrap();
        outcome
    }

    /// Makes a pass, and gives its gist.
    pub(crate) async fn step(&mut self, policy: ManagementPolicy) -> Summary {
        let outcome = self.pass(policy).await;
        Summary {
            reason: outcome.applied().reason,
            wrote: outcome.wrote,
            events: outcome.events.iter().map(|event| event.reason).collect(),
        }
    }

    pub(crate) fn wait(&mut self, time: Duration) {
        self.now += time;
    }
}
