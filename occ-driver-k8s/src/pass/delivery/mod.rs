//! From a snapshot to the running program.
//!
//! While the author's code runs, [`choice`] and [`last_good`] decide which files the pods are to get, and [`published`] notes
//! them. Nothing that a running pod can see is written until that code has ended. Then the pass takes one [`look`], has
//! `occ_core::delivery` make a plan of it, stores the [`record`] and its [`backup`], and [`acts`](act).

mod act;
mod backup;
mod choice;
mod fixed;
mod last_good;
mod live_copy;
mod look;
mod published;
mod record;
mod reload;
mod unfit_mounts;

pub(super) use choice::{ChosenFiles, RETRY_ANNOTATION};
use occ_core::delivery::{self, Plan, Step};
use occ_driver::Error;
pub(super) use published::Published;

use crate::Pass;

impl Pass {
    /// Looks, decides and acts. If the author's code `has_failed`, no template that it has applied is written.
    pub(super) async fn deliver(&mut self, has_failed: bool) -> Result<(), Error> {
        let (look, seen) = self.look(has_failed).await?;
        let plan = delivery::plan(&look);
        self.keep_records(&plan, &seen);

        // What was known before a change cannot be learnt afterwards, so it is stored first.
        let changes_something = |step: &Step| !matches!(step, Step::Ask { .. });
        if plan.steps.iter().any(changes_something) {
            self.store_records_ahead().await?;
        }
        if !self.owner.is_current() {
            return Ok(());
        }
        self.back_up_records().await;
        self.report_plan(&look, &plan);
        if let Some(failure) = plan.failure {
            return Err(Error::other(failure));
        }
        self.act(plan.steps, &seen).await
    }

    fn report_plan(&mut self, look: &delivery::Look, plan: &Plan) {
        self.keep_counts(look, plan);
        for (target, message) in &plan.rejections {
            self.report_rollback(target, message);
        }
        let mut draft = self.draft();
        for (target, condition) in &plan.conditions {
            draft.verdict.add(target, condition.clone());
        }
        for rollout in &plan.rollouts {
            draft.verdict.add_rollout(rollout.clone());
        }
        draft.events.extend_from_slice(&plan.events);
        if let Some(pause) = plan.next_look {
            draft.look_within(pause);
        }
    }
}
