//! Counting a pass for the metrics.

use occ_core::management::{ConditionKind, Reason};

use super::Pass;
use crate::operator::meters::PassSummary;

impl Pass {
    /// Call it before the events are sent.
    pub(super) fn measure(&self) {
        let draft = self.draft();
        let applied = draft.verdict.condition(ConditionKind::ConfigApplied);
        let reason = applied.map_or(Reason::Applied, |applied| applied.reason);
        // A target that was written has sent its events already.
        let sent = self
            .outcomes
            .values()
            .filter(|outcome| outcome.wrote)
            .flat_map(|outcome| &outcome.events);
        let summary = PassSummary {
            reason: draft.verdict.failure().is_none().then_some(reason),
            is_held: draft.verdict.is_held(),
            events: sent
                .chain(&draft.events)
                .map(|event| event.reason)
                .collect(),
            reloads: draft.reloads,
            time: self.began.elapsed(),
        };
        self.occ
            .meters
            .count_pass(&self.owner.id.kind, &self.owner.id.uid, &summary);
    }
}
