//! When a change that waits for a window, an approval or the fleet may go.
//!
//! A change is a set of [parts](ChangePart). The pass leaves out each part that [`Holds::keeps`] as it chooses the files
//! and the templates, so the rest of the planner never sees it. This module then *clears* parts, for the next pass.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Caution, Fleet, Look, Obstacle, Plan, Source, fleet_turn::Turn, pace::AT_ONCE, status::listed,
    survey::Survey, templates::is_a_reload_on_trial, time_between,
};
use crate::{
    management::{Rollout, RolloutPolicy, Wait},
    model::Digest,
};

const WHILE_A_RELOAD_IS_TRIED: Duration = Duration::from_secs(5);

/// One setting with its new value, or one pod template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangePart {
    /// A digest of what it is to become.
    pub fingerprint: String,
    /// What messages call it.
    pub name: String,
    /// Whether the pods must restart for it.
    pub needs_restart: bool,
    /// Whether it is known to be a person's doing, as an edit under Seed is.
    pub is_by_hand: bool,
}

/// All that decides whether one owner's change waits.
#[derive(Clone, Debug, Default)]
pub struct Holds {
    /// What the last plan left.
    pub record: HoldRecord,
    /// The user's windows and approval.
    pub policy: RolloutPolicy,
    /// The id that the user has approved.
    pub approval: Option<String>,
    /// The owner's uid.
    pub uid: String,
    /// How kubectl names the owner, with its namespace.
    pub owner: String,
    /// A digest of what the user has asked for.
    pub spec: String,
    /// Whether this is a new operator's first look at an unchanged spec, so that any new part is the operator's doing.
    pub blames_operator: bool,
    /// Whether the spec, or a ConfigMap that it refers to, has changed since the last whole pass.
    pub has_new_inputs: bool,
    /// Whether the owner's files were rolled back when the pass began.
    pub was_rolled_back: bool,
    /// When this operator began to work.
    pub operator_started: Timestamp,
    /// The parts that this pass has left out.
    pub kept: Vec<ChangePart>,
    /// The fingerprints of the parts that it has let through.
    pub let_through: BTreeSet<String>,
    /// Whether it has come across every part. It has not after an error or a rollback.
    pub has_seen_all: bool,
    /// The fleet's ledger if it is [needed](Self::needs_fleet), or why it cannot be read.
    pub fleet: Option<Result<Fleet, String>>,
    /// How many objects the operator has.
    pub fleet_size: usize,
}

/// What one plan leaves for the next about parts that wait. Each set holds fingerprints.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HoldRecord {
    /// The user's own parts that wait.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub users: BTreeSet<String>,
    /// The parts that wait, and that the operator has caused.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub operators: BTreeSet<String>,
    /// The operator's parts on which this owner has failed. They stay out of the user's next change.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) failed: BTreeSet<String>,
    /// The parts that are on their way. A change that has begun is finished, even if its window closes.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub cleared: BTreeSet<String>,
    /// The id of the change that was cleared last. It goes into the next id, so that no approval counts twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_cleared: Option<String>,
    /// The digest of the spec at that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleared_for: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) turn: Option<Turn>,
}

impl HoldRecord {
    /// Forgets which parts the operator has caused, for when its brake is off.
    pub fn leave_the_fleet(&mut self) {
        self.operators.clear();
        self.failed.clear();
        self.turn = None;
    }
}

impl Holds {
    /// Whether any part could be kept. If not, the pass need not look for parts.
    pub fn may_keep_any(&self) -> bool {
        self.blames_operator
            || self.policy.is_restrictive()
            || !self.record.users.is_empty()
            || !self.record.operators.is_empty()
            || (self.has_new_inputs && !self.record.failed.is_empty())
    }

    /// Whether the pass must leave this part out.
    pub fn keeps(&self, part: &ChangePart) -> bool {
        // A part that has waited stays out until a plan clears it, even if the user has just dropped the policy.
        let is_restricted =
            self.policy.is_restrictive() || self.record.users.contains(&part.fingerprint);
        let waits_for_the_user = part.needs_restart && is_restricted;
        !self.record.cleared.contains(&part.fingerprint)
            && (waits_for_the_user || self.is_the_operators(part))
    }

    fn is_the_operators(&self, part: &ChangePart) -> bool {
        self.record.operators.contains(&part.fingerprint)
            || (self.has_new_inputs && self.record.failed.contains(&part.fingerprint))
            || (self.blames_operator
                && !part.is_by_hand
                && !self.record.users.contains(&part.fingerprint))
    }

    /// Whether the plan needs the fleet's ledger.
    pub fn needs_fleet(&self) -> bool {
        let has_open_turn = self.record.turn.as_ref().is_some_and(Turn::is_open);
        has_open_turn || self.kept.iter().any(|part| self.is_the_operators(part))
    }

    fn id_of(&self, parts: &[&ChangePart]) -> String {
        Digest::of(&json!([
            self.uid,
            self.record.last_cleared,
            fingerprints_of(parts)
        ]))
        .short(10)
    }
}

pub(super) fn fingerprints_of(parts: &[&ChangePart]) -> BTreeSet<String> {
    parts.iter().map(|part| part.fingerprint.clone()).collect()
}

/// The restart that a program asks for when it is told to reload. Going back and new secrets do not wait.
fn requested_restart(survey: &Survey<'_>) -> Option<ChangePart> {
    let is_asked_for = survey.workloads().any(|workload| {
        let mut pods = workload.lasting_pods();
        pods.any(|pod| survey.restart_request(workload, pod).is_some())
    });
    let is_exempt = survey.record.is_going_back()
        || survey.target.source == Source::LastHealthy
        || survey.target.way_back == Err(Obstacle::SameSettings);
    (is_asked_for && !is_exempt && survey.look.holds.policy.is_restrictive()).then(|| ChangePart {
        fingerprint: fingerprint_of_restart(survey),
        name: "a restart that the program asks for".to_owned(),
        needs_restart: true,
        is_by_hand: false,
    })
}

fn fingerprint_of_restart(survey: &Survey<'_>) -> String {
    Digest::of(&json!([survey.target.name, survey.record.digest])).short(12)
}

pub(super) fn keeps_from_restarting(survey: &Survey<'_>) -> bool {
    requested_restart(survey)
        .is_some_and(|part| !survey.look.holds.record.cleared.contains(&part.fingerprint))
}

impl Plan {
    /// Clears the parts that may go now, and says what the others wait for.
    pub(super) fn decide_holds(&mut self, look: &Look, surveys: &[Survey<'_>]) {
        let holds = &look.holds;
        let (operators, mut users): (Vec<&ChangePart>, Vec<&ChangePart>) = holds
            .kept
            .iter()
            .partition(|part| holds.is_the_operators(part));
        let restarts: Vec<ChangePart> = surveys
            .iter()
            .filter(|survey| keeps_from_restarting(survey))
            .filter_map(requested_restart)
            .collect();
        users.extend(&restarts);

        let record = &mut self.holds;
        if holds.has_seen_all {
            record.users.clear();
            record.operators.clear();
            let waiting = fingerprints_of(&operators);
            record.failed.retain(|failed| waiting.contains(failed));
        }
        // What is left of a change that was rolled back is another change, and needs its own approval.
        if holds.has_seen_all
            || surveys
                .iter()
                .any(|survey| survey.target.source == Source::LastHealthy)
        {
            record.cleared.retain(|cleared| {
                surveys
                    .iter()
                    .any(|survey| *cleared == fingerprint_of_restart(survey))
            });
        }
        record.users.extend(fingerprints_of(&users));
        record.operators.extend(fingerprints_of(&operators));
        record.cleared.extend(holds.let_through.iter().cloned());

        let mut fleet = holds.fleet.clone().and_then(Result::ok);
        if let Some(fleet) = &mut fleet {
            self.follow_the_trial(look, surveys, fleet);
            self.note_the_operators_change(look, &operators, fleet);
        }
        if !users.is_empty() {
            self.decide_on(look, surveys, &users, None);
        }
        if !operators.is_empty() {
            let is_brake_off = look.workloads.is_empty() || look.caution < Caution::JudgePods;
            let brake = match &holds.fleet {
                Some(Err(why)) if !is_brake_off => Some(Err(why.as_str())),
                _ => fleet.as_mut().filter(|_| !is_brake_off).map(Ok),
            };
            self.decide_on(look, surveys, &operators, brake);
        }
        self.fleet = fleet.filter(|fleet| {
            holds.fleet.as_ref().and_then(|read| read.as_ref().ok()) != Some(fleet)
        });
    }

    /// `brake` is the fleet that these parts must wait for, or why its ledger cannot be read.
    fn decide_on(
        &mut self,
        look: &Look,
        surveys: &[Survey<'_>],
        parts: &[&ChangePart],
        brake: Option<Result<&mut Fleet, &str>>,
    ) {
        let holds = &look.holds;
        let id = holds.id_of(parts);
        let is_braked = brake.is_some();
        let obstacle = if holds.approval.as_ref() == Some(&id) {
            None
        } else if !self.holds.failed.is_disjoint(&fingerprints_of(parts)) {
            Some("an approval, since it comes from the operator, and has failed here".to_owned())
        } else {
            self.obstacle_in_the_policy(look, parts)
                .or_else(|| self.obstacle_in_the_fleet(look, brake?))
        };

        let mut names: Vec<String> = parts.iter().map(|part| part.name.clone()).collect();
        names.sort();
        names.dedup();
        let what = listed(&names);
        if let Some(obstacle) = obstacle {
            self.held.push(format!(
                "a change of {what} waits for {obstacle}; to let it go now, run: \
                 kubectl annotate --overwrite {} occ.dev/approve={id}",
                holds.owner
            ));
            return;
        }

        // A restart would give a second pod the values that the first is still trying. One that the program has asked
        // for is that very try.
        let requested: Vec<ChangePart> = surveys.iter().filter_map(requested_restart).collect();
        let brings_a_change = parts.iter().any(|part| !requested.contains(part));
        if brings_a_change && is_a_reload_on_trial(look, surveys) {
            self.rollouts.push(Rollout::Pending(format!(
                "a change of {what} goes out once a first pod has stayed ready after its reload"
            )));
            self.look_within(WHILE_A_RELOAD_IS_TRIED);
            return;
        }

        for fingerprint in fingerprints_of(parts) {
            self.holds.users.remove(&fingerprint);
            self.holds.operators.remove(&fingerprint);
            self.holds.cleared.insert(fingerprint);
        }
        self.holds.last_cleared = Some(id);
        self.holds.cleared_for = Some(holds.spec.clone());
        if self.holds.operators.is_empty() {
            self.end_the_wait(look, parts, is_braked);
        }
        self.rollouts.push(Rollout::Pending(format!(
            "a change of {what} is about to go out"
        )));
        self.look_within(AT_ONCE);
    }

    fn obstacle_in_the_policy(&mut self, look: &Look, parts: &[&ChangePart]) -> Option<String> {
        if !parts.iter().any(|part| part.needs_restart) {
            return None;
        }
        let wait = look.holds.policy.wait(look.now)?;
        if let Wait::Window { opens, .. } = wait {
            self.look_within(time_between(look.now, opens));
        }
        Some(wait.in_words().to_owned())
    }
}
