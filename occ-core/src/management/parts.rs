//! Where several objects render parts of one document, each gets an `Applied` condition of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Condition, ConditionKind, Outcome, Reason, assessment::Assessment, places::list_places,
};
use crate::{
    Findings,
    drift::{Difference, Report},
    model::Pointer,
};

impl Assessment<'_> {
    /// Tells every object that the target holds its part.
    pub(super) fn mark_parts_applied(&self, outcome: &mut Outcome) {
        self.mark_all_parts(outcome, true, Reason::InRevision, |target| {
            format!("{target} holds this object's settings")
        });
    }

    /// Tells every object that its part is not applied. `message` is given the target's name.
    pub(super) fn mark_parts_not_applied(
        &self,
        outcome: &mut Outcome,
        reason: Reason,
        message: fn(&str) -> String,
    ) {
        self.mark_all_parts(outcome, false, reason, message);
    }

    /// Most targets have no parts, so the message is made only when there is one.
    fn mark_all_parts(
        &self,
        outcome: &mut Outcome,
        is_applied: bool,
        reason: Reason,
        message: fn(&str) -> String,
    ) {
        outcome.parts.clear();
        for (_, object) in self.situation.desired.owners.iter() {
            let message = message(self.target_name());
            let condition = Condition::new(ConditionKind::Applied, is_applied, reason, message);
            outcome.parts.insert(object.to_owned(), condition);
        }
    }

    /// Gives `reason` to the objects whose part differs, and marks the others as applied.
    pub(super) fn mark_differing_parts(
        &self,
        outcome: &mut Outcome,
        report: &Report,
        reason: Reason,
    ) {
        self.mark_parts_applied(outcome);
        let mut by_object = BTreeMap::<&str, Vec<&Difference>>::new();
        for difference in report.drift() {
            let mut objects = BTreeSet::new();
            objects.extend(difference.owner.as_deref());
            // Where a whole subtree differs, so does every part within it.
            if difference.covers_subtree() {
                objects.extend(self.situation.desired.owners.within(&difference.path));
            }
            for object in objects {
                by_object.entry(object).or_default().push(difference);
            }
        }
        for (object, differences) in by_object {
            let message = format!(
                "{} differs from this object's settings at {}",
                self.target_name(),
                list_places(differences)
            );
            let condition = Condition::new(ConditionKind::Applied, false, reason, message);
            outcome.parts.insert(object.to_owned(), condition);
        }
    }

    /// Gives each of the target's objections to the object that rendered the place in question.
    pub(super) fn mark_rejected_parts(&self, outcome: &mut Outcome, findings: &Findings) {
        for finding in findings.iter() {
            if let Some(place) = finding.place()
                && let Ok(pointer) = place.parse::<Pointer>()
                && let Some(object) = self.situation.desired.owners.of(&pointer)
            {
                let message = finding.to_string();
                let condition =
                    Condition::new(ConditionKind::Applied, false, Reason::Invalid, message);
                outcome.parts.insert(object.to_owned(), condition);
            }
        }
    }
}
