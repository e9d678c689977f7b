//! Keeping a target's document, with the history and the secrets that go with it.

use occ_core::management::{
    Event, Failure, ManagementPolicy, Outcome, Pending, Plan, Reason, Revision, Situation, Write,
};
use serde_json::Value;

use super::{abilities, inputs::Inputs, secrets::SecretPlan};
use crate::{Error, ErrorKind};

/// How one round of reading, planning and writing ended.
struct Attempt {
    outcome: Outcome,
    /// Whether someone else wrote between our read and our write.
    was_overtaken: bool,
}

impl From<Outcome> for Attempt {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            was_overtaken: false,
        }
    }
}

pub(super) struct DocumentKeeper<'a> {
    inputs: &'a Inputs<'a>,
    /// It is present once the secrets have been stored, which a second attempt does not repeat.
    secrets: Option<SecretPlan<'a>>,
    /// The history's latest failure, which is reported and stops nothing.
    history_problem: Option<Error>,
}

impl<'a> DocumentKeeper<'a> {
    pub(super) fn new(inputs: &'a Inputs<'a>) -> Self {
        Self {
            inputs,
            secrets: None,
            history_problem: None,
        }
    }

    pub(super) async fn run(mut self) -> Outcome {
        let mut attempt = self.attempt().await;
        // One more try settles an unlucky race. A rival that keeps writing is left to the next pass.
        if attempt.was_overtaken {
            attempt = self.attempt().await;
        }

        let mut outcome = attempt.outcome;
        let policy = self.inputs.policy;
        // Observe can do without the history, and its account may not be allowed to read it.
        if let Some(problem) = &self.history_problem
            && policy != ManagementPolicy::Observe
        {
            let message = format!(
                "the history of applied configurations and undone edits is incomplete: {problem}"
            );
            outcome.applied_mut().message += &format!("\nAlso, {message}");
            outcome.announce(Event::warning(Reason::HistoryIncomplete, message));
        }
        if let Some(mut secrets) = self.secrets {
            // An older document may still refer to a secret that is no longer wanted.
            if policy == ManagementPolicy::Enforce && outcome.applied().status == Some(true) {
                abilities::delete_leftover_secrets(self.inputs, &mut secrets).await;
            }
            secrets.report_in(&mut outcome);
        }
        outcome
    }

    async fn attempt(&mut self) -> Attempt {
        let inputs = self.inputs;
        let planner = inputs.planner;
        let now = (inputs.clock)();
        let (live, unreadable) = match inputs.read("read", inputs.target.read()).await {
            Ok(live) => (live, None),
            Err(error) => (None, Some(error.to_failure())),
        };
        let mut last_applied = None;
        if unreadable.is_none() {
            last_applied = self.read_last_applied().await;
        }
        let situation = Situation {
            policy: inputs.policy,
            desired: inputs.desired,
            record: inputs.record,
            now,
            live: live.as_ref(),
            unreadable: unreadable.as_ref(),
            base: last_applied.as_ref(),
            target_name: inputs.description.as_deref(),
        };

        let plan = planner.plan(situation, &uuid::Uuid::new_v4().to_string());
        let is_ours =
            unreadable.is_none() && live.as_ref().is_none_or(|live| live.why_not_ours.is_none());
        let is_enforced = inputs.policy == ManagementPolicy::Enforce && is_ours;
        if self.secrets.is_none() && (is_enforced || matches!(plan, Plan::Write(_))) {
            self.secrets = Some(abilities::store_secrets(inputs).await);
        }
        let attempt: Attempt = match plan {
            Plan::Done(outcome) => outcome.into(),
            Plan::DryRun(pending) => self.dry_run(pending).await.into(),
            Plan::Write(pending) => self.carry_out(pending).await,
        };
        if !attempt.was_overtaken {
            self.keep_applied(&attempt.outcome, last_applied.as_ref())
                .await;
        }
        attempt
    }

    async fn dry_run(&self, pending: Pending<'_>) -> Outcome {
        let call = self.inputs.target.dry_run(&pending.write);
        match self.inputs.read("try a write to", call).await {
            Ok(()) => pending.tried(None),
            Err(error) => pending.tried(Some(&error.to_failure())),
        }
    }

    async fn carry_out(&mut self, pending: Pending<'_>) -> Attempt {
        if let Some(problem) = self.secrets.as_ref().and_then(SecretPlan::problem) {
            let name = self.inputs.target_name();
            let message = format!("{name} is not written until its secrets are stored: {problem}");
            return pending.failed(&Failure::Unavailable(message)).into();
        }
        if let Some(edit) = pending.overwrites {
            self.keep_overwritten(edit).await;
        }
        match self.write(&pending.write).await {
            Ok(stored) => pending.written(stored).into(),
            Err(error) => Attempt {
                outcome: pending.failed(&error.to_failure()),
                was_overtaken: error.is_conflict(),
            },
        }
    }

    /// Writes the document. If the answer leaves doubt, the stored stamp tells whether the write happened.
    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        let inputs = self.inputs;
        let doubt = match inputs.write("write", inputs.target.write(write)).await {
            Err(error) if error.may_have_written() => error,
            answer => return answer,
        };
        let Ok(Some(live)) = inputs.read("read back", inputs.target.read()).await else {
            return Err(doubt);
        };
        if live.stamp.as_ref() != Some(write.stamp()) {
            return Err(doubt);
        }
        if !live.is_result_of(write) {
            // The write happened and was then edited. A conflict makes the caller take a fresh look.
            let name = inputs.target_name();
            let message = format!("someone changed {name} right after it was written");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        Ok(live)
    }

    async fn read_last_applied(&mut self) -> Option<Value> {
        let call = self.inputs.target.history()?.applied();
        match self.inputs.read("read the history of", call).await {
            Ok(document) => document,
            Err(error) => {
                self.history_problem = Some(error);
                None
            }
        }
    }

    async fn keep_overwritten(&mut self, edit: &Revision) {
        let Some(history) = self.inputs.target.history() else {
            return;
        };
        let call = history.keep_overwritten(edit);
        if let Err(error) = self.inputs.write("save the edit of", call).await {
            self.history_problem = Some(error);
        }
    }

    async fn keep_applied(&mut self, outcome: &Outcome, last_applied: Option<&Value>) {
        let Some(history) = self.inputs.target.history() else {
            return;
        };
        let (Ok(document), Some(settled)) = (&self.inputs.desired.document, &outcome.settled)
        else {
            return;
        };
        // This also repairs a history that an earlier pass failed to write.
        let is_applied =
            self.inputs.policy == ManagementPolicy::Enforce || settled.document == *document;
        let is_missing =
            is_applied && outcome.record().has_written() && last_applied != Some(document);
        if !outcome.wrote && !is_missing {
            return;
        }
        let call = history.keep_applied(document);
        if let Err(error) = self.inputs.write("update the history of", call).await {
            self.history_problem = Some(error);
        }
    }
}
