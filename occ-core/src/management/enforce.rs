//! Enforce: apply every change, undo every edit, and back off when that does not hold.

use std::time::Duration;

use serde_json::Value;

use super::{
    Event, Outcome, Pending, Plan, Reason, Revision, Write,
    planner::{View, no_key, places},
    record::{Applied, Cause},
};
use crate::{
    Findings,
    drift::{ChangedBy, Report},
};

const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// A person may edit a few times in a row. Each of these corrections is immediate; the next ones wait.
const PROMPT_CORRECTIONS: i32 = 3;

/// A write that holds this much longer than its back-off ends a run of repeats.
const CALM: Duration = Duration::from_secs(60);

/// 2 s, doubling.
fn back_off(repeats: i32) -> Duration {
    Duration::from_secs(2 << repeats.clamp(0, 8)).min(LONGEST_WAIT)
}

impl<'a> View<'a> {
    pub(super) fn enforce(self, document: &'a Value, operation: &str) -> Plan<'a> {
        let desired = self.at.desired;
        let live = self.at.live.map_or(&Value::Null, Revision::document);
        let diff = desired.differ.diff_since(document, live, self.base);
        let report = diff.report().clone().attributed(&desired.owners);

        // Our last write, if it was Enforce's, in this term of Enforce, and of this very document.
        let current = self.last.clone().filter(|last| {
            last.cause != Cause::Seed
                && self
                    .at
                    .record
                    .released_at
                    .is_none_or(|released| released < last.revision)
                && Some(last.desired) == self.digest(document)
        });
        // Behind a mask, someone else's revision may differ although nothing shows.
        let is_vouched_for = self.live_is_ours || report.unverifiable().next().is_none();
        if let (Some(current), Some(live), true) = (
            &current,
            self.at.live,
            report.is_in_sync() && is_vouched_for,
        ) {
            let mut outcome = self.in_force(current, live.clone());
            outcome.record.served = self.served;
            return Plan::Done(Outcome {
                report: Some(report),
                ..outcome
            });
        }
        if let Some(wait) = current
            .as_ref()
            .and_then(|current| self.time_to_wait(current))
        {
            return Plan::Done(self.not_holding(
                report,
                wait,
                self.at.live.filter(|_| self.live_is_ours).cloned(),
            ));
        }

        let drift = self.edit_by_others(&report);
        let repeats = current.map_or(0, |current| match self.since(&current) {
            Some(elapsed) if elapsed > back_off(current.repeats) + CALM => 1,
            _ => current.repeats.saturating_add(1),
        });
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
                view: self,
                write,
                report,
                drift,
            }),
            Err(findings) => Plan::Done(self.invalid(&findings)),
        }
    }

    pub(super) fn next_write(
        &self,
        desired: &Value,
        document: Value,
        cause: Cause,
        repeats: i32,
        operation: &str,
    ) -> Result<Write, Findings> {
        let revision = self
            .last
            .as_ref()
            .map_or(0, |last| last.revision)
            .saturating_add(1);
        let applied = Applied {
            revision,
            desired: self.digest(desired).ok_or_else(no_key)?,
            cause,
            repeats,
            at: self.at.now,
        };
        self.write(document, Some(applied), operation)
    }

    fn edit_by_others(&self, report: &Report) -> Option<Event> {
        let theirs: Vec<_> = report
            .drift()
            .filter(|difference| difference.changed_by() != ChangedBy::Ours)
            .collect();
        let message = match self.at.live {
            None if self.last.is_some() => format!("someone else emptied {}", self.target()),
            Some(_) if !self.live_is_ours && !theirs.is_empty() => self.edit_at(&places(theirs)),
            _ => return None,
        };
        Some(Event::warning(Reason::Drifted, message))
    }

    /// `None` if the clock puts the write in the future.
    fn since(&self, applied: &Applied) -> Option<Duration> {
        self.at.now.duration_since(applied.at).try_into().ok()
    }

    /// How long until the same document may be written again.
    fn time_to_wait(&self, current: &Applied) -> Option<Duration> {
        let repeats = if self.live_is_ours {
            current.repeats
        } else {
            current.repeats.saturating_sub(PROMPT_CORRECTIONS)
        };
        let wait = (repeats >= 0)
            .then(|| back_off(repeats))?
            .checked_sub(self.since(current)?)?;
        Some(wait).filter(|wait| !wait.is_zero())
    }

    /// The target does not keep our document. `altered` is its revision if that is its own doing.
    fn not_holding(&self, report: Report, wait: Duration, altered: Option<Revision>) -> Outcome {
        let at = places(
            report
                .drift()
                .chain(report.unverifiable().filter(|_| report.is_in_sync())),
        );
        let (reason, message) = match altered {
            Some(_) => (
                Reason::NotConverging,
                format!(
                    "{} alters what we write at {at}; add a drift rule for it",
                    self.target()
                ),
            ),
            None => (
                Reason::Contested,
                format!(
                    "another writer keeps changing {} at {at}; stop it, or ignore these places",
                    self.target()
                ),
            ),
        };
        let mut outcome = self.problem(reason, message);
        self.set_parts_by(&mut outcome, &report, reason);
        outcome.look_within(wait);
        Outcome {
            report: Some(report),
            settled: altered,
            ..outcome
        }
    }

    /// The target holds `applied`. This reads the same right after the write and in every later pass.
    fn in_force(&self, applied: &Applied, live: Revision) -> Outcome {
        let revision = applied.revision;
        let mut outcome = match applied.cause {
            Cause::Seed => return self.seeded(live),
            Cause::Change => self.outcome(
                true,
                Reason::Applied,
                format!("revision {revision} is in {}", self.target()),
            ),
            Cause::Drift => self.outcome(
                true,
                Reason::DriftCorrected,
                format!(
                    "revision {revision} replaced someone else's edit of {}",
                    self.target()
                ),
            ),
        };
        self.set_parts(
            &mut outcome,
            true,
            Reason::InRevision,
            "the target holds this part",
        );
        Outcome {
            settled: Some(live),
            ..outcome
        }
    }

    pub(super) fn after_write(&self, write: &Write, stored: Revision) -> Outcome {
        let Some(applied) = write.stamp().applied.clone() else {
            return self.seeded(stored);
        };
        let desired = self.at.desired;
        let served = self.digest(stored.document());
        let left = desired
            .document
            .as_ref()
            .ok()
            .filter(|_| applied.cause != Cause::Seed)
            .map(|document| {
                desired
                    .differ
                    .diff(document, stored.document())
                    .into_report()
                    .attributed(&desired.owners)
            });
        let mut outcome = match left.filter(|left| !left.is_in_sync()) {
            Some(left) => self.not_holding(left, back_off(applied.repeats), Some(stored)),
            None => {
                let mut outcome = self.in_force(&applied, stored);
                outcome.events.push(Event::normal(
                    Reason::Applied,
                    format!("applied revision {}", applied.revision),
                ));
                outcome
            }
        };
        outcome.wrote = true;
        outcome.record.released_at = (applied.cause == Cause::Seed).then_some(applied.revision);
        (
            outcome.record.applied,
            outcome.record.served,
            outcome.record.seeded,
        ) = (Some(applied), served, true);
        outcome
    }
}
