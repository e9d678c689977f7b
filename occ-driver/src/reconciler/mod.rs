//! Carrying out the planner's decisions on a [`Target`].

mod abilities;
mod document;
mod inputs;
mod secrets;
mod switches;

use std::{fmt, sync::Arc, time::Duration};

use occ_core::{
    jiff::Timestamp,
    management::{Desired, ManagementPolicy, Outcome, Planner, Record},
    model::WriterId,
};

use self::{document::DocumentKeeper, inputs::Inputs};
use crate::{Deadline, Target};

/// How soon to try again after one of a target's abilities has failed.
const RETRY: Duration = Duration::from_secs(10);

/// Keeps a [`Target`] under a management policy: it reads, asks the [`Planner`], and carries the plan out.
///
/// It holds no state between passes. Store each outcome's record, and give it to the next pass.
/// [The crate's page](crate) has an example.
#[derive(Clone)]
#[must_use]
pub struct Reconciler {
    planner: Planner,
    /// How long each call to the target may take.
    pub deadline: Deadline,
    /// What tells the time. A test may replace it.
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

impl From<Planner> for Reconciler {
    fn from(planner: Planner) -> Self {
        Self {
            planner,
            deadline: Deadline::default(),
            clock: Arc::new(Timestamp::now),
        }
    }
}

impl Reconciler {
    /// A reconciler with the default [`Planner`]. For other settings, use `Reconciler::from(planner)`.
    pub fn new(writer: WriterId) -> Self {
        Planner::new(writer).into()
    }

    /// Makes one pass. It cannot fail: an outage or a refusal is an outcome too.
    pub async fn reconcile(
        &self,
        target: &dyn Target,
        policy: ManagementPolicy,
        desired: &Desired,
        record: &Record,
    ) -> Outcome {
        let inputs = Inputs {
            planner: &self.planner,
            deadline: self.deadline,
            clock: &*self.clock,
            target,
            description: target.description(),
            policy,
            desired,
            record,
        };
        let mut outcome = DocumentKeeper::new(&inputs).run().await;
        abilities::keep_lock(&inputs, &mut outcome).await;
        abilities::keep_switches(&inputs, &mut outcome).await;
        tracing::debug!(%policy, applied = %outcome.applied(), wrote = outcome.wrote, "reconciled a target");
        outcome
    }
}

impl fmt::Debug for Reconciler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reconciler")
            .field("planner", &self.planner)
            .field("deadline", &self.deadline)
            .finish()
    }
}
