//! A target, an operator that keeps it, and a clock.

use std::time::Duration;

use occ_core::{
    format::decode,
    jiff::Timestamp,
    management::{Desired, ManagementPolicy, Outcome, Planner, Reason, Record},
    model::DigestKey,
};
use occ_driver::Reconciler;
use occ_driver_memory::MemoryTarget;
use serde_json::{Value, json};

pub(crate) struct World {
    pub(crate) target: MemoryTarget,
    pub(crate) planner: Planner,
    pub(crate) desired: Desired,
    pub(crate) record: Record,
    now: Timestamp,
}

impl World {
    pub(crate) fn new(document: Value) -> Self {
        let planner =
            Planner::new("operator".parse().unwrap()).digest_key(DigestKey::new([1; 32]).unwrap());
        Self {
            target: MemoryTarget::new(),
            planner,
            desired: Desired::new(document),
            record: Record::default(),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    pub(crate) async fn pass(&mut self, policy: ManagementPolicy) -> Outcome {
        let now = self.now;
        let reconciler = Reconciler::from(self.planner.clone()).clock(move || now);
        let outcome = reconciler
            .reconcile(&self.target, policy, &self.desired, &self.record)
            .await;
        self.record = decode(&json!(outcome.record())).unwrap();
        outcome
    }

    /// The reason, whether the document was written, and the events' reasons.
    pub(crate) async fn step(&mut self, policy: ManagementPolicy) -> (Reason, bool, Vec<Reason>) {
        let outcome = self.pass(policy).await;
        (
            outcome.applied().reason,
            outcome.wrote(),
            outcome.events().iter().map(|event| event.reason).collect(),
        )
    }

    pub(crate) fn wait(&mut self, time: Duration) {
        self.now += time;
    }
}
