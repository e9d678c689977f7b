use std::{fmt, sync::Arc};

use occ_core::{
    jiff::Timestamp,
    management::{
        Desired, Failure, ManagementPolicy, Outcome, Pending, Plan, Planner, Record, Revision,
        SecretPlan, Situation, SwitchPlan, Write,
    },
    model::WriterId,
};
use serde_json::Value;

use crate::{Deadline, Error, ErrorKind, Target};

/// Keeps a [`Target`] under a management policy: it reads, asks the [`Planner`], and carries the plan out.
///
/// It holds no state between passes. Store each outcome's record, and give it to the next pass.
#[derive(Clone)]
#[must_use]
pub struct Reconciler {
    planner: Planner,
    deadline: Deadline,
    clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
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
    /// A reconciler with the default [`Planner`]. For other settings, convert a planner with `into`.
    pub fn new(writer: WriterId) -> Self {
        Planner::new(writer).into()
    }

    /// How long each call to the target may take.
    pub fn deadline(self, deadline: impl Into<Deadline>) -> Self {
        Self {
            deadline: deadline.into(),
            ..self
        }
    }

    /// Takes the time from `clock`, for tests.
    pub fn clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self {
            clock: Arc::new(clock),
            ..self
        }
    }

    /// Makes one pass. It cannot fail: an outage or a refusal is an outcome too.
    pub async fn reconcile(
        &self,
        target: &dyn Target,
        policy: ManagementPolicy,
        desired: &Desired,
        record: &Record,
    ) -> Outcome {
        let mut pass = Pass {
            reconciler: self,
            target,
            policy,
            desired,
            record,
            secrets: None,
            history_problem: None,
        };
        let mut outcome = pass.keep_document().await;
        if let Some(problem) = &pass.history_problem {
            outcome.report_history(&problem.to_string());
        }
        if let Some(secrets) = pass.prune_secrets(&outcome).await {
            outcome.report_secrets(secrets);
        }
        pass.keep_lock(&mut outcome).await;
        pass.keep_switches(&mut outcome).await;
        tracing::debug!(%policy, applied = %outcome.applied(), wrote = outcome.wrote(), "reconciled a target");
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

struct Pass<'a> {
    reconciler: &'a Reconciler,
    target: &'a dyn Target,
    policy: ManagementPolicy,
    desired: &'a Desired,
    record: &'a Record,
    /// Present once the secrets were pushed.
    secrets: Option<SecretPlan<'a>>,
    /// The latest failure of the history.
    history_problem: Option<Error>,
}

impl<'a> Pass<'a> {
    /// Starts over from a fresh read if someone wrote in between, but only once.
    async fn keep_document(&mut self) -> Outcome {
        match self.attempt().await {
            Ok(outcome) => outcome,
            Err(_) => self.attempt().await.unwrap_or_else(|overtaken| *overtaken),
        }
    }

    /// The error is the outcome of a write that someone else's overtook.
    async fn attempt(&mut self) -> Result<Outcome, Box<Outcome>> {
        let Reconciler {
            planner,
            clock,
            deadline,
        } = self.reconciler;
        let description = self.target.description();
        let situation = Situation::new(self.policy, self.desired, self.record, clock())
            .target_named(description.as_deref());
        let live = match deadline.read("read the target", self.target.read()).await {
            Ok(live) => live,
            Err(error) => return Ok(planner.unreadable(situation, &error.to_failure())),
        };
        let base = self.read_base().await;
        let situation = situation.live(live.as_ref()).base(base.as_ref());
        let plan = planner.plan(situation, &uuid::Uuid::new_v4().to_string());
        if situation.stores_secrets_before(&plan) {
            self.push_secrets().await;
        }
        let outcome = match plan {
            Plan::Done(outcome) => outcome,
            Plan::DryRun(pending) => {
                match deadline
                    .read("try the document", self.target.dry_run(pending.write()))
                    .await
                {
                    Ok(()) => pending.tried(None),
                    Err(error) => pending.tried_in_vain(&error.to_failure()),
                }
            }
            Plan::Write(pending) => self.carry_out(pending).await?,
            _ => planner.unreadable(
                situation,
                &Failure::Unavailable("the plan is of an unknown kind".into()),
            ),
        };
        self.keep_base(&outcome, base.as_ref()).await;
        Ok(outcome)
    }

    async fn read_base(&mut self) -> Option<Value> {
        let history = self.target.history()?;
        match self
            .reconciler
            .deadline
            .read("read the target's history", history.applied())
            .await
        {
            Ok(base) => base,
            Err(error) => {
                self.history_problem = Some(error);
                None
            }
        }
    }

    async fn carry_out(&mut self, pending: Pending<'_>) -> Result<Outcome, Box<Outcome>> {
        if let Some(problem) = self.secrets.as_ref().and_then(SecretPlan::problem) {
            return Ok(pending.failed(&Failure::Unavailable(format!(
                "the document waits for its secrets: {problem}"
            ))));
        }
        if let (Some(history), Some(edit)) = (self.target.history(), pending.overwrites()) {
            let kept = self.reconciler.deadline.write(
                "keep the edit in the history",
                history.keep_overwritten(edit),
            );
            if let Err(error) = kept.await {
                self.history_problem = Some(error);
            }
        }
        match self.write(pending.write()).await {
            Ok(stored) => Ok(pending.written(stored)),
            Err(error) if error.is_conflict() => Err(pending.failed(&error.to_failure()).into()),
            Err(error) => Ok(pending.failed(&error.to_failure())),
        }
    }

    /// When the reply leaves doubt, the stamp says whether the write landed.
    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        let deadline = self.reconciler.deadline;
        match deadline
            .write("write the target", self.target.write(write))
            .await
        {
            Err(error) if error.may_have_written() => {
                let live = deadline
                    .read("read the target back", self.target.read())
                    .await
                    .ok()
                    .flatten();
                match live.filter(|live| live.stamp() == Some(write.stamp())) {
                    Some(live) if live.is_result_of(write) => Ok(live),
                    // It landed and has been edited since, which a fresh look will find.
                    Some(_) => Err(Error::new(
                        ErrorKind::Conflict,
                        "the target changed right after it was written",
                    )),
                    None => Err(error),
                }
            }
            result => result,
        }
    }

    async fn keep_base(&mut self, outcome: &Outcome, base: Option<&Value>) {
        if let Some(history) = self.target.history()
            && let Some(document) = outcome.document_to_keep(self.desired, base)
        {
            let kept = self
                .reconciler
                .deadline
                .write("keep the applied document", history.keep_applied(document));
            if let Err(error) = kept.await {
                self.history_problem = Some(error);
            }
        }
    }

    async fn push_secrets(&mut self) {
        if self.secrets.is_some() {
            return;
        }
        let Reconciler {
            planner, deadline, ..
        } = self.reconciler;
        let stored = match self.target.secret_store() {
            Some(store) => deadline
                .read("list the secrets", store.versions())
                .await
                .map_err(|error| error.to_string()),
            None => Err("the target has no secret store".to_owned()),
        };
        let plan = self
            .secrets
            .insert(planner.plan_secrets(self.desired, self.record, stored));
        let Some(store) = self.target.secret_store() else {
            return;
        };
        for (name, value) in plan.puts() {
            match deadline
                .write("store a secret", store.put(name, value))
                .await
            {
                Ok(version) => plan.stored(name, version),
                Err(error) => return plan.failed(format!("the secret {name}: {error}")),
            }
        }
    }

    async fn prune_secrets(&mut self, outcome: &Outcome) -> Option<SecretPlan<'a>> {
        let mut plan = self.secrets.take()?;
        let Some(store) = self
            .target
            .secret_store()
            .filter(|_| outcome.may_delete_secrets())
        else {
            return Some(plan);
        };
        for name in plan.leftovers() {
            match self
                .reconciler
                .deadline
                .write("delete a secret", store.delete(&name))
                .await
            {
                Ok(()) => plan.deleted(&name),
                Err(error) => plan.failed(format!("the secret {name}: {error}")),
            }
        }
        Some(plan)
    }

    async fn keep_lock(&self, outcome: &mut Outcome) {
        if let Some(lock) = self.target.writer_lock()
            && let Some(locked) = outcome.wanted_lock()
        {
            let state = self
                .reconciler
                .deadline
                .write("set the writer lock", lock.set_locked(locked))
                .await;
            outcome.report_lock(state.map_err(|error| error.to_string()));
        }
    }

    async fn keep_switches(&self, outcome: &mut Outcome) {
        let (deadline, switches) = (self.reconciler.deadline, self.target.switches());
        let live = match switches {
            Some(switches) => deadline
                .read("read the switches", switches.states())
                .await
                .map_err(|error| error.to_string()),
            None => Err("the target has no switches".to_owned()),
        };
        let mut plan = SwitchPlan::new(self.policy, self.desired, &live);
        if let Some(switches) = switches {
            for (name, on) in plan.changes() {
                let set = deadline.write("set a switch", switches.set(name, on)).await;
                plan.set(name, set.map(|()| on).map_err(|error| error.to_string()));
            }
        }
        outcome.report_switches(plan);
    }
}
