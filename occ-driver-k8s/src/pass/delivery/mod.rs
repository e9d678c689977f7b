//! From a snapshot to the running program.
//!
//! While the author's code runs, [`choice`], [`holds`] and [`last_good`] decide which files the pods are to get, and [`published`] notes
//! them. Nothing that a running pod can see is written until that code has ended. Then the pass takes one [`look`], has
//! `occ_core::delivery` make a plan of it, stores the [`record`] and its [`backup`], and [`acts`](act).

mod act;
mod authors_calls;
mod backup;
mod checks;
mod choice;
mod fixed;
mod holds;
mod last_good;
mod lineage;
mod live_copy;
mod look;
mod published;
mod record;
mod redaction;
mod reload;
mod restarts;
mod unfit_mounts;

pub(super) use choice::{ChosenFiles, RETRY_ANNOTATION};
pub(super) use holds::{APPROVE_ANNOTATION, PartsSoFar};
use occ_core::{
    delivery::{Look, Plan, Step},
    management::{Event, Reason},
};
use occ_driver::Error;
pub(super) use published::Published;
pub(super) use restarts::SKIP_GATE_ANNOTATION;

use self::{act::AFTER_NEWS, look::Seen};
use crate::Pass;

impl Pass {
    /// Looks, decides and acts. If the author's code `has_failed`, no template that it has applied is written.
    pub(super) async fn deliver(&mut self, mut has_failed: bool) -> Result<(), Error> {
        if !has_failed && self.lift_refusals_of_other_images() {
            // This pass still has the earlier files, and the new image must not go out with those.
            has_failed = true;
            self.draft().look_within(AFTER_NEWS);
        }
        let (mut look, seen) = self.look(has_failed).await?;
        let plan = self.plan_with_the_fleet(&mut look).await?;
        self.keep_records(&plan, &seen);
        self.keep_hold_records(&look, &plan, &seen, has_failed);

        // What was known before a change cannot be learnt afterwards, so it is stored first.
        let changes_something = |step: &Step| !matches!(step, Step::Ask { .. });
        if plan.steps.iter().any(changes_something) {
            self.store_records_ahead().await?;
        }
        if !self.owner.is_current() {
            return Ok(());
        }
        self.back_up_records().await;
        self.report_plan(&look, &plan, &seen);
        if let Some(failure) = plan.failure {
            return Err(Error::other(failure));
        }
        let writes_a_template =
            |step: &Step| matches!(step, Step::Apply { .. } | Step::Remount { .. });
        self.has_written_a_template =
            plan.next_look.is_some() && plan.steps.iter().any(writes_a_template);
        self.act(plan.steps, &seen).await
    }

    fn report_plan(&mut self, look: &Look, plan: &Plan, seen: &Seen) {
        self.keep_counts(look, plan);
        if let Some(obstacle) = &plan.gate {
            self.report_gate(obstacle, seen);
        }
        let mut draft = self.draft();
        for (target, message) in &plan.rejections {
            let reason = self
                .rejection_of(target)
                .map_or(Reason::RolledBack, |rejected| rejected.reason());
            draft.verdict.withhold(reason, message.clone());
        }
        for message in plan.refusals.values() {
            draft.verdict.withhold(Reason::Invalid, message.clone());
            if !self.owner.has_reported(message) {
                draft.events.push(Event::warning(Reason::Invalid, message));
            }
        }
        for message in &plan.held {
            draft.verdict.withhold(Reason::Held, message.clone());
        }
        for (target, condition) in &plan.conditions {
            let mut condition = condition.clone();
            if let Some(next) = self
                .records
                .delivery(target)
                .and_then(|delivery| delivery.next_start.as_ref())
            {
                condition.message += &format!(
                    "; those that started before {} get these only at their next start: `{}`",
                    next.since.strftime("%FT%TZ"),
                    Vec::from_iter(next.keys.iter().cloned()).join("`, `")
                );
            }
            draft.verdict.add(target, condition);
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
