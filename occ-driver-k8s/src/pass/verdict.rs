//! What a whole pass over an object reports, and whether it may retire anything.

use occ_core::management::{Condition, ConditionKind, ManagementPolicy, Reason, Rollout};

use super::secret_reports::secrets_blocked;

/// All that one pass over an object found.
#[derive(Clone, Debug, Default)]
pub(crate) struct Verdict {
    conditions: Vec<TargetCondition>,
    /// The errors of the pass, all in one condition.
    failure: Option<Condition>,
    /// Why the spec's change has not gone out, although its files are stored.
    withheld: Vec<Condition>,
    /// Why the author's code stopped before it had applied everything.
    waits: Vec<String>,
    /// Problems that are only mentioned in the message of `ConfigApplied`.
    remarks: Vec<String>,
    pending_workloads: Vec<String>,
    failed_workloads: Vec<String>,
}

#[derive(Clone, Debug)]
struct TargetCondition {
    target: String,
    condition: Condition,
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
    pub(crate) const READY_REASONS: [Reason; 4] = [
        Reason::FilesRolledOut,
        Reason::FilesNotApplied,
        Reason::WorkloadsPending,
        Reason::WorkloadFailed,
    ];

    /// Adds a condition of one target.
    pub(crate) fn add(&mut self, target: &str, condition: Condition) {
        self.conditions.push(TargetCondition {
            target: target.to_owned(),
            condition,
        });
    }

    /// Notes that a change is kept from the pods.
    pub(crate) fn withhold(&mut self, reason: Reason, message: String) {
        self.withheld.push(Condition::new(
            ConditionKind::ConfigApplied,
            false,
            reason,
            message,
        ));
    }

    /// Whether a change waits for a window, an approval or the fleet.
    #[cfg(feature = "metrics")]
    pub(crate) fn is_held(&self) -> bool {
        self.withheld
            .iter()
            .any(|condition| condition.reason == Reason::Held)
    }

    /// Whether the author's code has ended without an error, and has left nothing for later.
    pub(crate) fn has_run_through(&self) -> bool {
        self.failure.is_none() && self.waits.is_empty()
    }

    /// Adds the state of a workload that the pass applied.
    pub(crate) fn add_rollout(&mut self, rollout: Rollout) {
        match rollout {
            Rollout::Done => {}
            Rollout::Pending(why) => self.pending_workloads.push(why),
            Rollout::Failed(why) if self.failed_workloads.contains(&why) => {}
            Rollout::Failed(why) => self.failed_workloads.push(why),
        }
    }

    /// Notes that the pass leaves something for later.
    pub(crate) fn wait(&mut self, why: String) {
        self.waits.push(why);
    }

    /// Notes a problem that holds nothing back.
    pub(crate) fn remark(&mut self, problem: String) {
        self.remarks.push(problem);
    }

    /// Notes an error. The first one gives the reason.
    pub(crate) fn fail(&mut self, reason: Reason, message: String) {
        let Some(failure) = &mut self.failure else {
            let kind = ConditionKind::ConfigApplied;
            self.failure = Some(Condition::new(kind, false, reason, message));
            return;
        };
        let is_noted = failure.message.lines().any(|line| line == message);
        if !is_noted {
            failure.message += &format!("\n{message}");
        }
    }

    /// The errors of the pass, as a condition.
    pub(crate) fn failure(&self) -> Option<&Condition> {
        self.failure.as_ref()
    }

    /// Whether some work is left for a later pass.
    pub(crate) fn is_waiting(&self) -> bool {
        !self.waits.is_empty()
    }

    /// Whether the pass did all of its work. Only then is an object that it did not name known to be unwanted.
    pub(crate) fn is_complete(&self) -> bool {
        self.has_run_through() && self.failed_workloads.is_empty()
    }

    /// Whether nothing has given the author's code a reason to leave out a workload.
    pub(crate) fn has_reached_every_part(&self) -> bool {
        let is_applied = self
            .config_applied()
            .is_none_or(|applied| applied.status == Some(true));
        is_applied && self.waits.is_empty()
    }

    /// Whether the pass may delete what it did not name.
    pub(crate) fn may_retire(&self, policy: ManagementPolicy) -> bool {
        policy != ManagementPolicy::Observe && self.has_reached_every_part() && self.is_complete()
    }

    /// The condition of this kind for the object: the worst of all targets', with all their messages.
    pub(crate) fn condition(&self, kind: ConditionKind) -> Option<Condition> {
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

    /// What takes the place of an earlier `SecretsSynced` if no target of this pass has one. `None` means that the
    /// condition is removed, since a complete pass has found no secret files.
    pub(crate) fn in_place_of_secrets_synced(&self) -> Option<Condition> {
        if self.is_complete() {
            return None;
        }
        Some(secrets_blocked())
    }

    /// `ConfigApplied` for a pass that had no error and no target.
    pub(crate) fn in_place_of_config_applied(&self) -> Condition {
        let kind = ConditionKind::ConfigApplied;
        match self.waits.first() {
            Some(why) => {
                let message = format!("the operator has not checked the configuration yet: {why}");
                Condition::new(kind, None, Reason::Blocked, message)
            }
            None => Condition::new(kind, true, Reason::Applied, "there are no files to apply"),
        }
    }

    /// The errors of the pass come first, then the problems of the targets, and then what is withheld.
    fn config_applied(&self) -> Option<Condition> {
        let of_targets = self.worst(ConditionKind::ConfigApplied);
        let mut problems = self
            .failure
            .iter()
            .chain(&of_targets)
            .chain(&self.withheld)
            .filter(|condition| condition.status == Some(false));
        let Some(mut first) = problems.next().cloned() else {
            return of_targets;
        };
        for problem in problems {
            if !first.message.contains(&problem.message) {
                first.message += &format!("\n{}", problem.message);
            }
        }
        Some(first)
    }

    fn ready(&self) -> Condition {
        let not_ready =
            |reason, message| Condition::new(ConditionKind::Ready, false, reason, message);
        if let Some(applied) = self.config_applied()
            && applied.status != Some(true)
        {
            // A pod that fails must not be hidden by a problem of the spec.
            let mut message = applied.message;
            for failure in &self.failed_workloads {
                if !message.contains(failure) {
                    message += &format!("\n{failure}");
                }
            }
            return not_ready(Reason::FilesNotApplied, message);
        }
        if !self.failed_workloads.is_empty() {
            let lines = [&self.failed_workloads[..], &self.waits[..]].concat();
            return not_ready(Reason::WorkloadFailed, lines.join("\n"));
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

    /// The most urgent condition of this kind among the targets'. If several targets have one, the message has a line
    /// for each target with a problem, or for each target if none has a problem.
    fn worst(&self, kind: ConditionKind) -> Option<Condition> {
        let mut entries: Vec<&TargetCondition> = self.conditions.iter().collect();
        entries.retain(|entry| entry.condition.kind == kind);
        entries.sort_by_key(|entry| Urgency::of(&entry.condition));
        let mut worst = entries.first()?.condition.clone();
        if entries.len() == 1 {
            return Some(worst);
        }
        let all_hold = worst.status == Some(true);
        let mut lines = Vec::new();
        for TargetCondition { target, condition } in entries {
            if all_hold || condition.status != Some(true) {
                lines.push(format!("{target}: {}", condition.message));
            }
        }
        worst.message = lines.join("\n");
        Some(worst)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ready_names_a_problem_once_if_both_the_pass_and_a_workload_report_it() {
        let mut verdict = Verdict::default();
        verdict.fail(Reason::Invalid, "cannot read api".to_owned());
        verdict.add_rollout(Rollout::Failed("cannot read api".to_owned()));
        verdict.add_rollout(Rollout::Failed("worker keeps crashing".to_owned()));
        assert_eq!(
            verdict.ready().message,
            "cannot read api\nworker keeps crashing"
        );
    }
}
