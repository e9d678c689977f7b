//! What the conditions say of secret files. They never enter a target, so its outcome cannot know.

use occ_core::management::{Condition, ConditionKind, Outcome, Reason};

use super::amend;
use crate::status::SecretChange;

/// Reports that the pods have today's secret files.
pub(super) fn report_current(outcome: &mut Outcome, under_seed: bool) {
    let mut message = "the secret files for the pods are up to date".to_owned();
    if under_seed {
        message += "; a rotated Secret reaches the pods although the management policy is Seed";
        outcome.applied_mut().message += "; a rotated Secret still reaches the pods";
    }
    outcome.secrets = Some(Condition::new(
        ConditionKind::SecretsSynced,
        true,
        Reason::Synced,
        message,
    ));
}

/// Reports that Seed keeps these secret files as they are.
pub(super) fn report_held(outcome: &mut Outcome, change: SecretChange, files: &[String]) {
    let files = files.join(", ");
    let message = if change == SecretChange::Spec {
        format!(
            "the spec would change {files}, which Seed does not apply; switch the management \
                 policy to Enforce to apply it"
        )
    } else {
        format!(
            "both the spec and a Secret have changed, and {files} cannot take one change without the other, \
                 so the pods get neither; switch the management policy to Enforce to apply both"
        )
    };
    outcome.secrets = Some(Condition::new(
        ConditionKind::SecretsSynced,
        false,
        Reason::Held,
        &message,
    ));
    if change == SecretChange::Spec {
        outcome.applied_mut().message += &format!("; {message}");
    } else {
        amend::report_problem(outcome, Reason::Held, message);
    }
}

/// Reports, under Observe, that the pods have other secret files than these.
pub(super) fn report_drifted(outcome: &mut Outcome, files: &[String]) {
    let message = format!(
        "the spec and its Secrets would change the pods' secret files {}; switch the \
             management policy to Enforce to apply that",
        files.join(", ")
    );
    outcome.secrets = Some(Condition::new(
        ConditionKind::SecretsSynced,
        false,
        Reason::Drifted,
        &message,
    ));
    amend::report_problem(outcome, Reason::Drifted, message);
}

/// Reports that today's secret files did not reach a snapshot.
pub(super) fn report_blocked(outcome: &mut Outcome) {
    outcome.secrets = Some(secrets_blocked());
}

/// Reports that the pods keep their last good values, and get each rotated Secret with them.
pub(super) fn report_carried(outcome: &mut Outcome) {
    let mut condition = secrets_blocked();
    condition.message =
        "a rotated Secret still reaches the pods, but no other change of the secret files \
                             does until the problem in the condition ConfigApplied is solved"
            .to_owned();
    outcome.secrets = Some(condition);
}

/// `SecretsSynced` while nothing can be said of the secrets.
pub(super) fn secrets_blocked() -> Condition {
    let message =
        "the secrets are not updated until the problem in the condition ConfigApplied is solved";
    Condition::new(ConditionKind::SecretsSynced, None, Reason::Blocked, message)
}
