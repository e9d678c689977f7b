//! Enforce: apply every change, undo every edit, and back off when a write does not last.

use std::time::Duration;

use serde_json::Value;

use super::{
    Event, Outcome, Pending, Plan, Reason, Revision, Write,
    assessment::Assessment,
    places::list_places,
    record::{Applied, Cause},
};
use crate::drift::{ChangedBy, Report};

const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// A person may edit a few times in a row. Each of these corrections is immediate; the next ones wait.
const PROMPT_CORRECTIONS: i32 = 3;

/// Once a write has lasted this much longer than its back-off, repeats are counted afresh.
const CALM_PERIOD: Duration = Duration::from_secs(60);

/// The wait starts at two seconds, and doubles with each repeat.
fn back_off(repeats: i32) -> Duration {
    Duration::from_secs(2 << repeats.clamp(0, 8)).min(LONGEST_WAIT)
}

impl<'a> Assessment<'a> {
    pub(super) fn enforce(self, document: &'a Value, operation: &str) -> Plan<'a> {
        let desired = self.situation.desired;
        let diff = desired
            .differ
            .diff_since(document, self.situation.live_document(), self.base);
        let report = diff.report.clone().attributed(&desired.owners);

        let mut repeats = 0;
        if let Some(earlier) = self.earlier_write_of(document) {
            if let Some(live) = self.situation.live
                && self.is_known_to_match(&report)
            {
                let mut outcome = self.in_force(earlier, live.clone());
                outcome.record.served = self.live_digest;
                outcome.report = Some(report);
                return Plan::Done(outcome);
            }
            if let Some(wait) = self.time_to_wait(earlier) {
                return Plan::Done(match self.situation.live {
                    Some(live) if self.live_is_ours => {
                        self.not_converging(report, wait, live.clone())
                    }
                    _ => self.contested(report, wait),
                });
            }
            repeats = self.repeats_after(earlier);
        }

        let drift = self.edit_by_others(&report);
        let cause = if drift.is_some() {
            Cause::Drift
        } else {
            Cause::Change
        };
        let write = diff
            .corrected()
            .and_then(|corrected| self.next_write(document, corrected, cause, repeats, operation));
        match write {
            Ok(write) => Plan::Write(Pending {
                overwrites: self.situation.live.filter(|_| !self.live_is_ours),
                assessment: self,
                write,
                report,
                drift,
            }),
            Err(findings) => Plan::Done(self.invalid(&findings)),
        }
    }

    /// Our last write, if Enforce made it, of this very document, and has not been left since.
    fn earlier_write_of(&self, document: &Value) -> Option<&Applied> {
        let last = self.last_write.as_ref()?;
        let released_at = self.situation.record.released_at;
        let was_left_since = released_at.is_some_and(|released| released >= last.revision);
        if last.cause == Cause::Seed || was_left_since {
            return None;
        }
        (self.digest(document)? == last.desired).then_some(last)
    }

    /// Where the target masks values, someone else's edit may differ although nothing shows.
    fn is_known_to_match(&self, report: &Report) -> bool {
        let has_masked_values = report.unverifiable().next().is_some();
        report.is_in_sync() && (self.live_is_ours || !has_masked_values)
    }

    /// The warning to send, if the write will undo someone else's edit.
    fn edit_by_others(&self, report: &Report) -> Option<Event> {
        let theirs: Vec<_> = report
            .drift()
            .filter(|difference| difference.changed_by != ChangedBy::Ours)
            .collect();
        let message = match self.situation.live {
            None if self.last_write.is_some() => format!(
                "someone else deleted or emptied {}; the operator restores it from the spec",
                self.target_name()
            ),
            Some(_) if !self.live_is_ours && !theirs.is_empty() => format!(
                "{}; the operator undoes such edits, so make the change in the spec",
                self.describe_edit(&list_places(theirs))
            ),
            _ => return None,
        };
        Some(Event::warning(Reason::Drifted, message))
    }

    /// `None` if the clock puts the write in the future.
    fn time_since(&self, write: &Applied) -> Option<Duration> {
        self.situation.now.duration_since(write.at).try_into().ok()
    }

    /// The count of repeats for a write of the same document as `earlier`.
    fn repeats_after(&self, earlier: &Applied) -> i32 {
        match self.time_since(earlier) {
            Some(elapsed) if elapsed > back_off(earlier.repeats) + CALM_PERIOD => 1,
            _ => earlier.repeats.saturating_add(1),
        }
    }

    /// How long until the same document may be written again. `None` if it may be written now.
    fn time_to_wait(&self, earlier: &Applied) -> Option<Duration> {
        let mut repeats = earlier.repeats;
        if !self.live_is_ours {
            repeats = repeats.saturating_sub(PROMPT_CORRECTIONS);
        }
        if repeats < 0 {
            return None;
        }
        let wait = back_off(repeats).saturating_sub(self.time_since(earlier)?);
        if wait.is_zero() { None } else { Some(wait) }
    }

    /// The target itself has altered what we wrote, and now holds `altered`.
    fn not_converging(&self, report: Report, wait: Duration, altered: Revision) -> Outcome {
        let message = format!(
            "{} does not keep what the operator writes at {}; write those values in the spec as they \
             are stored, or ask the operator's author for a drift rule that accepts the difference",
            self.target_name(),
            disputed_places(&report)
        );
        let mut outcome = self.backing_off(Reason::NotConverging, message, report, wait);
        outcome.settled = Some(altered);
        outcome
    }

    /// Another writer keeps undoing our writes.
    fn contested(&self, report: Report, wait: Duration) -> Outcome {
        let message = format!(
            "another writer keeps changing {} at {}; stop that writer, or switch the management \
             policy to Observe to leave the configuration to it",
            self.target_name(),
            disputed_places(&report)
        );
        self.backing_off(Reason::Contested, message, report, wait)
    }

    fn backing_off(
        &self,
        reason: Reason,
        message: String,
        report: Report,
        wait: Duration,
    ) -> Outcome {
        let mut outcome = self.problem(reason, message);
        self.mark_differing_parts(&mut outcome, &report, reason);
        outcome.look_within(wait);
        outcome.report = Some(report);
        outcome
    }

    /// The target holds `write`. This reads the same right after the write and in every later pass.
    fn in_force(&self, write: &Applied, live: Revision) -> Outcome {
        let target = self.target_name();
        let number = write.revision;
        let mut outcome = match write.cause {
            Cause::Seed => return self.seeded(live),
            Cause::Change => self.success(
                Reason::Applied,
                format!("{target} matches the spec (update {number})"),
            ),
            Cause::Drift => self.success(
                Reason::DriftCorrected,
                format!(
                    "{target} matches the spec again; update {number} undid someone else's edit"
                ),
            ),
        };
        self.mark_parts_applied(&mut outcome);
        outcome.settled = Some(live);
        outcome
    }

    /// The outcome after a write of Enforce's or Seed's, given what the target holds now.
    pub(super) fn after_write(&self, write: &Write, stored: Revision) -> Outcome {
        let Some(applied) = write.stamp().applied.clone() else {
            return self.seeded(stored);
        };
        let stored_digest = self.digest(&stored.document);
        let mut outcome = match self.differences_left(&applied, &stored) {
            Some(report) => self.not_converging(report, back_off(applied.repeats), stored),
            None => {
                let message = format!(
                    "wrote the configuration from the spec to {} (update {})",
                    self.target_name(),
                    applied.revision
                );
                let mut outcome = self.in_force(&applied, stored);
                outcome.events.push(Event::normal(Reason::Applied, message));
                outcome
            }
        };
        outcome.wrote = true;
        outcome.record.released_at = (applied.cause == Cause::Seed).then_some(applied.revision);
        outcome.record.applied = Some(applied);
        outcome.record.served = stored_digest;
        outcome.record.seeded = true;
        outcome
    }

    /// How the target still differs right after a write, if it does. Seed accepts whatever is stored.
    fn differences_left(&self, write: &Applied, stored: &Revision) -> Option<Report> {
        if write.cause == Cause::Seed {
            return None;
        }
        let desired = self.situation.desired;
        let document = desired.document.as_ref().ok()?;
        let report = desired
            .differ
            .diff(document, &stored.document)
            .into_report();
        if report.is_in_sync() {
            return None;
        }
        Some(report.attributed(&desired.owners))
    }
}

/// The places that differ. If none is seen to, the difference must be in those that the target masks.
fn disputed_places(report: &Report) -> String {
    if report.is_in_sync() {
        list_places(report.unverifiable())
    } else {
        list_places(report.drift())
    }
}
