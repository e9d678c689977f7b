//! Observe and Seed: the policies under which the target, not the spec, is the source of truth.

use serde_json::Value;

use super::{
    Outcome, Pending, Plan, Reason, Revision, assessment::Assessment, places::list_places,
    record::Cause,
};
use crate::drift::Report;

impl<'a> Assessment<'a> {
    /// Asks for a dry run of what Enforce would write, so that a spec which would be rejected shows now.
    pub(super) fn observe(self, document: &'a Value, operation: &str) -> Plan<'a> {
        let desired = self.situation.desired;
        let diff = desired
            .differ
            .diff_since(document, self.situation.live_document(), self.base);
        let report = diff.report.clone().attributed(&desired.owners);
        let write = diff
            .corrected()
            .and_then(|corrected| self.stamped_write(corrected, None, operation));
        match write {
            Ok(write) => Plan::DryRun(Pending {
                overwrites: self.situation.live.filter(|_| !self.live_is_ours),
                assessment: self,
                write,
                report,
                drift: None,
            }),
            Err(findings) => {
                let mut outcome = self.invalid(&findings);
                outcome.report = Some(report);
                Plan::Done(outcome)
            }
        }
    }

    /// The outcome of Observe after its dry run.
    pub(super) fn observed(&self, report: Report) -> Outcome {
        let target = self.target_name();
        let masked = note_on_masked_values(&report);
        let mut outcome = if self.situation.live.is_none() {
            let message = format!(
                "{target} is missing or empty, and Observe writes nothing; switch the management \
                 policy to Enforce or Seed to fill it"
            );
            self.problem(Reason::Drifted, message)
        } else if report.is_in_sync() {
            self.success(Reason::InSync, format!("{target} matches the spec{masked}"))
        } else {
            let message = format!(
                "{target} differs from the spec at {}{masked}; change the spec to match, or switch \
                 the management policy to Enforce to apply the spec",
                list_places(report.drift())
            );
            self.problem(Reason::Drifted, message)
        };
        self.mark_differing_parts(&mut outcome, &report, Reason::Drifted);
        outcome.report = Some(report);
        outcome
    }

    pub(super) fn seed(self, document: &'a Value, operation: &str) -> Plan<'a> {
        if let Some(live) = self.situation.live {
            return Plan::Done(self.seeded(live.clone()));
        }
        if self.situation.record.seeded && !self.planner.reseeds_when_wiped {
            return Plan::Done(self.wiped());
        }
        let diff = self.situation.desired.differ.diff(document, &Value::Null);
        let write = diff
            .corrected()
            .and_then(|corrected| self.next_write(document, corrected, Cause::Seed, 0, operation));
        match write {
            Ok(write) => Plan::Write(Pending {
                overwrites: self.situation.live.filter(|_| !self.live_is_ours),
                assessment: self,
                write,
                report: diff.into_report(),
                drift: None,
            }),
            Err(findings) => Plan::Done(self.invalid(&findings)),
        }
    }

    /// The outcome of Seed while the target holds a document.
    pub(super) fn seeded(&self, live: Revision) -> Outcome {
        let message = format!(
            "{} was seeded; later changes to the spec are not applied unless you switch the \
             management policy to Enforce",
            self.target_name()
        );
        let mut outcome = self.success(Reason::Seeded, message);
        self.mark_parts_not_managed(&mut outcome);

        let mut written = self.base;
        // Without a history, a target that nobody has edited still shows what we wrote.
        if written.is_none() && self.live_is_ours {
            written = Some(&live.document);
        }
        outcome.last_applied =
            written.map(|document| Revision::new(document.clone(), live.version().clone()));
        outcome.settled = Some(live);
        outcome
    }

    fn wiped(&self) -> Outcome {
        let message = format!(
            "{} was deleted or emptied, and Seed fills it only once; restore it, or switch the \
             management policy to Enforce",
            self.target_name()
        );
        let mut outcome = self.problem(Reason::Wiped, message);
        self.mark_parts_not_managed(&mut outcome);
        outcome
    }

    fn mark_parts_not_managed(&self, outcome: &mut Outcome) {
        self.mark_parts_not_applied(outcome, Reason::NotManaged, |target| {
            format!("the management policy is Seed, so changes to this object are not applied to {target}")
        });
    }
}

/// The end of a message that names the values which the target hides. It is empty if there are none.
fn note_on_masked_values(report: &Report) -> String {
    if report.unverifiable().next().is_none() {
        return String::new();
    }
    format!(
        "; it masks {}, which cannot be compared",
        list_places(report.unverifiable())
    )
}
