//! Observe and Seed: the policies under which the target owns its document.

use serde_json::Value;

use super::{
    Outcome, Pending, Plan, Reason, Revision,
    planner::{View, places},
    record::Cause,
};
use crate::drift::Report;

impl<'a> View<'a> {
    pub(super) fn observe(self, document: &'a Value, operation: &str) -> Plan<'a> {
        let desired = self.at.desired;
        let live = self.at.live.map_or(&Value::Null, Revision::document);
        let diff = desired.differ.diff_since(document, live, self.base);
        let report = diff.report().clone().attributed(&desired.owners);
        match diff
            .corrected()
            .and_then(|corrected| self.write(corrected, None, operation))
        {
            Ok(write) => Plan::DryRun(Pending {
                view: self,
                write,
                report,
                drift: None,
            }),
            Err(findings) => Plan::Done(Outcome {
                report: Some(report),
                ..self.invalid(&findings)
            }),
        }
    }

    pub(super) fn observed(&self, report: Report) -> Outcome {
        let masked = match report.unverifiable().next() {
            Some(_) => format!(
                "; it masks {}, which cannot be compared",
                places(report.unverifiable())
            ),
            None => String::new(),
        };
        let mut outcome = match (self.at.live, report.is_in_sync()) {
            (None, _) => self.problem(Reason::Drifted, format!("{} is empty", self.target())),
            (Some(_), true) => self.outcome(
                true,
                Reason::InSync,
                format!("{} matches{masked}", self.target()),
            ),
            (Some(_), false) => self.problem(
                Reason::Drifted,
                format!(
                    "{} differs at {}{masked}",
                    self.target(),
                    places(report.drift())
                ),
            ),
        };
        self.set_parts_by(&mut outcome, &report, Reason::Drifted);
        Outcome {
            report: Some(report),
            ..outcome
        }
    }

    pub(super) fn seed(self, document: &'a Value, operation: &str) -> Plan<'a> {
        if let Some(live) = self.at.live {
            return Plan::Done(self.seeded(live.clone()));
        }
        if self.at.record.seeded && !self.planner.reseeds {
            let message = format!(
                "{} was emptied, and Seed fills it only once; restore it, or switch to Enforce",
                self.target()
            );
            return Plan::Done(self.leave_parts(self.problem(Reason::Wiped, message)));
        }
        let diff = self.at.desired.differ.diff(document, &Value::Null);
        match diff
            .corrected()
            .and_then(|corrected| self.next_write(document, corrected, Cause::Seed, 0, operation))
        {
            Ok(write) => Plan::Write(Pending {
                view: self,
                write,
                report: diff.into_report(),
                drift: None,
            }),
            Err(findings) => Plan::Done(self.invalid(&findings)),
        }
    }

    pub(super) fn seeded(&self, live: Revision) -> Outcome {
        let message = format!(
            "{} was seeded, and later changes to the spec are not applied",
            self.target()
        );
        let outcome = self.outcome(true, Reason::Seeded, message);
        // Without a history, a target that nobody has edited still shows what we wrote.
        let unedited = Some(live.document()).filter(|_| self.live_is_ours);
        let written = self.base.or(unedited);
        let last_applied =
            written.map(|document| Revision::new(document.clone(), live.version().clone()));
        Outcome {
            last_applied,
            settled: Some(live),
            ..self.leave_parts(outcome)
        }
    }

    fn leave_parts(&self, mut outcome: Outcome) -> Outcome {
        self.set_parts(
            &mut outcome,
            false,
            Reason::NotManaged,
            "under Seed, changes to this object are not applied",
        );
        outcome
    }
}
