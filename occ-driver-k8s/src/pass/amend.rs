//! What a pass finds out about a target's files after the target has been reconciled.

use std::time::Duration;

use occ_core::management::{Condition, ConditionKind, Event, Outcome, Reason};

/// How soon to try again after an outage.
const RETRY: Duration = Duration::from_secs(10);

/// Reports that the settled revision cannot be put to use, such as an edit that breaks protection.
pub(super) fn report_unusable(outcome: &mut Outcome, reason: Reason, message: impl Into<String>) {
    let message = message.into();
    // No watch tells when one of these problems ends.
    let needs_retry = matches!(
        reason,
        Reason::Unavailable | Reason::NotOwned | Reason::Refused | Reason::Throttled
    );
    if needs_retry {
        outcome.next_look = outcome.next_look.min(RETRY);
    }
    report_withheld(outcome, reason, message.clone());
    outcome.announce(Event::warning(reason, message));
}

/// Adds a problem to `ConfigApplied`. A problem that it has already stays first.
pub(super) fn report_problem(outcome: &mut Outcome, reason: Reason, message: String) {
    let applied = outcome.applied_mut();
    if applied.status == Some(false) {
        applied.message += &format!("\nAlso, {message}");
    } else {
        *applied = Condition::new(ConditionKind::ConfigApplied, false, reason, &message);
    }
    outcome.announce(Event::warning(reason, message));
}

/// Reports that the pods do not get the target's files, for a cause that has its own event: they wait for those of
/// another target, or were rolled back.
pub(super) fn report_withheld(outcome: &mut Outcome, reason: Reason, message: String) {
    *outcome.applied_mut() = Condition::new(ConditionKind::ConfigApplied, false, reason, message);
    outcome.settled = None;
}
