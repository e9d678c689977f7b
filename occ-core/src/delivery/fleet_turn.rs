//! One owner's part in the fleet: waiting for its turn, and telling how it fares on the operator's change.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    ChangePart, Fleet, Hindrance, Holds, Look, Plan, Source, Workload, holds::fingerprints_of,
    survey::Survey, time_between,
};
use crate::{
    management::{Event, Reason, Rollout},
    model::Digest,
};

/// All objects that wait for the fleet together make about this many passes in a second.
const WAITING_PASSES_PER_SECOND: u64 = 50;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Turn {
    /// A digest of the operator's parts.
    change: String,
    /// When the operator that first wanted them began to work.
    operator_started: Timestamp,
    stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Stage {
    Waiting {
        /// Its files had been rolled back, so the change may carry a bad value of the user's.
        was_rolled_back: bool,
    },
    Trying {
        spec: String,
        /// The fingerprints of the operator's parts.
        parts: BTreeSet<String>,
        /// Since when the change has been in all templates, and all workloads have been rolled out.
        calm_since: Option<Timestamp>,
    },
    Failed,
}

impl Turn {
    pub(super) fn is_open(&self) -> bool {
        self.stage != Stage::Failed
    }
}

impl Holds {
    fn name_in_the_ledger(&self) -> String {
        Digest::of_bytes(&self.uid).short(8)
    }
}

impl Plan {
    pub(super) fn obstacle_in_the_fleet(
        &mut self,
        look: &Look,
        fleet: Result<&mut Fleet, &str>,
    ) -> Option<String> {
        let seconds = look.holds.fleet_size as u64 / WAITING_PASSES_PER_SECOND;
        self.look_within(Duration::from_secs(seconds.clamp(2, 60)));
        let fleet = match fleet {
            Ok(fleet) => fleet,
            Err(why) => {
                return Some(format!(
                    "the fleet, whose ledger the operator cannot use ({why})"
                ));
            }
        };
        let is_admitted = if self.is_well(look) {
            fleet.admit(&look.holds.name_in_the_ledger(), look.now, &look.timing)
        } else {
            fleet.admit_unwell(look.now, &look.timing)
        };
        let obstacle = match fleet.stopped_at {
            Some(_) => {
                "an administrator, since it comes from the operator, and an object has failed on it \
                 (the operator's ConfigMap whose name ends in `-fleet` says which)"
            }
            None => "its turn in the fleet, since it comes from the operator",
        };
        (!is_admitted).then(|| obstacle.to_owned())
    }

    /// The change goes out. If it `is_braked` and the owner is well, the fleet is told how that ends.
    pub(super) fn end_the_wait(&mut self, look: &Look, parts: &[&ChangePart], is_braked: bool) {
        let is_watched = is_braked && self.is_well(look);
        let waiting = self
            .holds
            .turn
            .take_if(|turn| matches!(turn.stage, Stage::Waiting { .. }));
        if let Some(turn) = waiting.filter(|_| is_watched) {
            let stage = Stage::Trying {
                spec: look.holds.spec.clone(),
                parts: fingerprints_of(parts),
                calm_since: None,
            };
            self.holds.turn = Some(Turn { stage, ..turn });
        }
    }

    /// Whether the owner can show what a change does.
    fn is_well(&self, look: &Look) -> bool {
        let stage = self.holds.turn.as_ref().map(|turn| &turn.stage);
        let is_unhindered =
            |workload: &Workload| workload.is_rolled_out() && workload.hold.is_none();
        stage
            != Some(&Stage::Waiting {
                was_rolled_back: true,
            })
            && look.workloads.iter().all(is_unhindered)
            && look
                .workloads
                .iter()
                .any(|workload| workload.wanted_pods > 0)
    }

    /// Tells the fleet how the owner fares on the change that it was given.
    pub(super) fn follow_the_trial(
        &mut self,
        look: &Look,
        surveys: &[Survey<'_>],
        fleet: &mut Fleet,
    ) {
        let holds = &look.holds;
        let has_failed = self.has_failed(look, surveys);
        let Some(Turn { stage, .. }) = &mut self.holds.turn else {
            return;
        };
        let Stage::Trying {
            spec,
            parts,
            calm_since,
        } = stage
        else {
            return;
        };
        let name = holds.name_in_the_ledger();
        if *spec != holds.spec {
            fleet.leave(&name);
            self.holds.turn = None;
            return;
        }
        if has_failed {
            fleet.fail(&name, &holds.owner, look.now);
            self.holds.failed.append(parts);
            *stage = Stage::Failed;
            let message = "the operator's change has failed here, so no further object gets it";
            self.events
                .push(Event::warning(Reason::FleetStopped, message));
            return;
        }

        let is_calm = holds.has_seen_all
            && self
                .rollouts
                .iter()
                .all(|rollout| *rollout == Rollout::Done);
        *calm_since = is_calm.then(|| calm_since.unwrap_or(look.now));
        let Some(since) = *calm_since else {
            return;
        };
        let left = look
            .timing
            .healthy_after
            .saturating_sub(time_between(since, look.now));
        if left.is_zero() && surveys.iter().all(|survey| survey.record.trial.is_none()) {
            fleet.pass(&name, look.now);
            self.holds.turn = None;
        } else {
            self.look_within(left.max(Duration::from_secs(1)));
        }
    }

    fn has_failed(&self, look: &Look, surveys: &[Survey<'_>]) -> bool {
        let is_rejected = |survey: &Survey<'_>| {
            survey.record.is_rejected() || survey.target.source == Source::LastHealthy
        };
        // An image that cannot be pulled is no fault of the files, but it is one of the change.
        let cannot_start = look
            .workloads
            .iter()
            .flat_map(Workload::lasting_pods)
            .any(|pod| {
                let patience = match pod.hindrance {
                    Some(Hindrance::CannotSchedule) => look.timing.ready_within,
                    _ => look.timing.healthy_after,
                };
                pod.is_updated
                    && pod.hindrance.is_some()
                    && time_between(pod.created, look.now) >= patience
            });
        cannot_start
            || !self.refusals.is_empty()
            || surveys.iter().any(is_rejected)
            || self
                .rollouts
                .iter()
                .any(|rollout| matches!(rollout, Rollout::Failed(_)))
    }

    /// Begins a turn for a new change of the operator's, and ends that of one which it has withdrawn.
    pub(super) fn note_the_operators_change(
        &mut self,
        look: &Look,
        parts: &[&ChangePart],
        fleet: &mut Fleet,
    ) {
        let holds = &look.holds;
        let change = Digest::of(&json!(fingerprints_of(parts))).short(8);
        if let Some(turn) = &mut self.holds.turn {
            let is_waiting = matches!(turn.stage, Stage::Waiting { .. });
            if parts.is_empty() && !(is_waiting && holds.has_seen_all) {
                return;
            }
            if holds.blames_operator && turn.change != change {
                fleet.withdraw(holds.operator_started, look.now);
                self.holds.failed.clear();
            } else if is_waiting && !parts.is_empty() {
                // The user may have set some of the same keys meanwhile.
                turn.change = change;
                fleet.notice(turn.operator_started, look.now);
                return;
            }
        }

        fleet.leave(&holds.name_in_the_ledger());
        self.holds.turn = None;
        if !parts.is_empty() {
            fleet.notice(holds.operator_started, look.now);
            self.holds.turn = Some(Turn {
                change,
                operator_started: holds.operator_started,
                stage: Stage::Waiting {
                    was_rolled_back: holds.was_rolled_back,
                },
            });
        }
    }
}
