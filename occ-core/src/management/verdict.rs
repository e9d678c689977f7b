//! What a whole pass over an object reports, and whether it may retire anything.

use super::{Condition, ConditionKind, ManagementPolicy, Reason};

/// All that one pass over an object found.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Verdict {
    conditions: Vec<TargetCondition>,
    failure: Option<Condition>,
    /// Why the author's code stopped before it had applied everything.
    waits: Vec<String>,
    /// What went wrong on the side, and holds nothing back.
    remarks: Vec<String>,
    pending_workloads: Vec<String>,
    failed_workloads: Vec<String>,
}

#[derive(Clone, Debug)]
struct TargetCondition {
    target: String,
    condition: Condition,
}

/// How far a workload has got with its newest template. The text says why, and names the workload.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rollout {
    /// All its pods run that template and are ready, or its Job has succeeded.
    Done,
    /// It is on its way.
    Pending(String),
    /// Its controller has given up.
    Failed(String),
}

/// How much attention a condition needs, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    False,
    /// The cause is with another target.
    Blocked,
    Unknown,
    EditUndone,
    True,
}

impl Urgency {
    fn of(condition: &Condition) -> Self {
        match (condition.status, condition.reason) {
            (Some(false), Reason::Blocked) => Self::Blocked,
            (Some(false), _) => Self::False,
            (None, _) => Self::Unknown,
            (Some(true), Reason::DriftCorrected) => Self::EditUndone,
            (Some(true), _) => Self::True,
        }
    }
}

impl Verdict {
    /// The reasons of occ's own `Ready`. A `Ready` with any other reason is the author's.
    pub const READY_REASONS: [Reason; 4] = [
        Reason::FilesRolledOut,
        Reason::FilesNotApplied,
        Reason::WorkloadsPending,
        Reason::WorkloadFailed,
    ];

    /// Adds a condition of one target.
    pub fn add(&mut self, target: &str, condition: Condition) {
        self.conditions.push(TargetCondition {
            target: target.to_owned(),
            condition,
        });
    }

    /// Adds the state of a workload that the pass applied.
    pub fn add_rollout(&mut self, rollout: Rollout) {
        match rollout {
            Rollout::Done => {}
            Rollout::Pending(why) => self.pending_workloads.push(why),
            Rollout::Failed(why) => self.failed_workloads.push(why),
        }
    }

    /// Notes that the pass leaves something for later.
    pub fn wait(&mut self, why: String) {
        self.waits.push(why);
    }

    /// Notes a problem that holds nothing back.
    pub fn remark(&mut self, problem: String) {
        self.remarks.push(problem);
    }

    /// Notes an error. The first one gives the reason.
    pub fn fail(&mut self, reason: Reason, message: String) {
        match &mut self.failure {
            Some(earlier) if earlier.message.lines().any(|line| line == message) => {}
            Some(earlier) => earlier.message += &format!("\n{message}"),
            None => {
                self.failure = Some(Condition::new(
                    ConditionKind::ConfigApplied,
                    false,
                    reason,
                    message,
                ))
            }
        }
    }

    /// The errors of the pass, as a condition.
    pub fn failure(&self) -> Option<&Condition> {
        self.failure.as_ref()
    }

    /// Whether some work is left for a later pass.
    pub fn is_waiting(&self) -> bool {
        !self.waits.is_empty()
    }

    /// Whether what the pass did not name is known to be unwanted. A pass that stopped early may not have got to it.
    pub fn is_complete(&self) -> bool {
        self.failure.is_none() && self.waits.is_empty() && self.failed_workloads.is_empty()
    }

    /// Whether the pass may delete what it did not name.
    pub fn may_retire(&self, policy: ManagementPolicy) -> bool {
        let is_applied = self
            .config_applied()
            .is_none_or(|applied| applied.status == Some(true));
        policy != ManagementPolicy::Observe && is_applied && self.is_complete()
    }

    /// The condition of this kind for the object: the worst of all targets', with all their messages.
    pub fn condition(&self, kind: ConditionKind) -> Option<Condition> {
        match kind {
            ConditionKind::ConfigApplied => {
                let mut applied = self.config_applied()?;
                for remark in &self.remarks {
                    applied.message += &format!("\nAlso, {remark}");
                }
                Some(applied)
            }
            ConditionKind::Ready => Some(self.ready()),
            _ => self.worst(kind),
        }
    }

    /// What takes the place of an earlier `SecretsSynced` if no target of this pass has one.
    pub fn in_place_of_secrets_synced(&self) -> Option<Condition> {
        (!self.is_complete()).then(Condition::secrets_blocked)
    }

    /// `ConfigApplied` for a pass that had no error and no target.
    pub fn in_place_of_config_applied(&self) -> Condition {
        let kind = ConditionKind::ConfigApplied;
        match self.waits.first() {
            Some(why) => {
                let message = format!("the files were not looked at: {why}");
                Condition::new(kind, None, Reason::Blocked, message)
            }
            None => Condition::new(kind, true, Reason::Applied, "there are no files to apply"),
        }
    }

    fn config_applied(&self) -> Option<Condition> {
        let of_targets = self.worst(ConditionKind::ConfigApplied);
        let Some(mut failure) = self.failure.clone() else {
            return of_targets;
        };
        if let Some(of_targets) = of_targets.filter(|condition| condition.status == Some(false)) {
            failure.message += &format!("\n{}", of_targets.message);
        }
        Some(failure)
    }

    fn ready(&self) -> Condition {
        let not_ready =
            |reason, message| Condition::new(ConditionKind::Ready, false, reason, message);
        if let Some(applied) = self
            .config_applied()
            .filter(|applied| applied.status != Some(true))
        {
            return not_ready(Reason::FilesNotApplied, applied.message);
        }
        if !self.failed_workloads.is_empty() {
            return not_ready(Reason::WorkloadFailed, self.failed_workloads.join("\n"));
        }
        if self.is_waiting() || !self.pending_workloads.is_empty() {
            let mut reasons = [&self.waits[..], &self.pending_workloads[..]].concat();
            reasons.sort();
            reasons.dedup();
            return not_ready(Reason::WorkloadsPending, reasons.join("\n"));
        }
        let message = "the files are applied, and the workloads have rolled out";
        Condition::new(ConditionKind::Ready, true, Reason::FilesRolledOut, message)
    }

    fn worst(&self, kind: ConditionKind) -> Option<Condition> {
        let mut all: Vec<&TargetCondition> = self
            .conditions
            .iter()
            .filter(|entry| entry.condition.kind == kind)
            .collect();
        all.sort_by_key(|entry| Urgency::of(&entry.condition));
        let mut worst = all.first()?.condition.clone();
        if all.len() > 1 {
            if worst.status != Some(true) {
                all.retain(|entry| entry.condition.status != Some(true));
            }
            let lines: Vec<String> = all
                .iter()
                .map(|entry| format!("{}: {}", entry.target, entry.condition.message))
                .collect();
            worst.message = lines.join("\n");
        }
        Some(worst)
    }
}
