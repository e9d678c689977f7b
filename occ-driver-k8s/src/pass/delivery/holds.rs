//! Leaving the parts of a change that must wait out of the files and the templates. The plan says when they may go.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{MutexGuard, PoisonError},
};

use kube::{ResourceExt, api::DynamicObject};
use occ_core::{
    delivery::{self, ChangePart, HoldRecord, Holds, Look, Plan, Source, Writing},
    files::{Inputs, KeyChange, Rendered},
    management::{ManagementPolicy, Rollout, RolloutPolicy},
    model::{Digest, DigestKey, ObjectName},
    parameters::Effect,
};
use occ_driver::{Error, ErrorKind};
use serde_json::json;

use super::look::Seen;
use crate::{
    Pass,
    api::Objects,
    pass::sync::Prepared,
    workload::{FollowedKind, remount, without_files},
};

/// With the id that the status gives, this annotation on the owner lets one change go now.
pub(in crate::pass) const APPROVE_ANNOTATION: &str = "occ.dev/approve";
/// How often the ledger is read and written again when another shard has written it meanwhile.
const LEDGER_ATTEMPTS: usize = 4;

/// What one pass has found out so far about the parts of a change.
#[derive(Debug, Default)]
pub(in crate::pass) struct PartsSoFar {
    for_the_planner: Holds,
    /// A short digest of the spec, and of each ConfigMap that was resolved.
    inputs: BTreeSet<String>,
    /// Whether files that had to wait are going out in this very pass.
    has_cleared_files: bool,
    /// By the workload's id, the fingerprint of the author's template, unless that is kept back.
    templates: BTreeMap<String, String>,
    /// Whether this operator has yet to remember that it has seen the owner.
    is_inherited: bool,
}

impl Pass {
    /// Has every change that restarts pods wait for the user's window or approval. Call it before [`sync`](Self::sync).
    ///
    /// The pods keep their template and the values that need a restart, and get all others. A policy that is invalid is
    /// reported, and lets a change go only with an approval.
    pub fn hold(&mut self, policy: &RolloutPolicy) {
        let is_late = !self.named_targets.is_empty() || !self.applied().workloads.is_empty();
        if is_late {
            self.refuse_late_call("hold", "sync");
        }
        if let Err(findings) = policy.check() {
            self.fail(findings);
        }
        self.parts().for_the_planner.policy = policy.clone();
    }

    fn parts(&self) -> MutexGuard<'_, PartsSoFar> {
        self.parts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `is_inherited` says whether this is the operator's first look at what an earlier one has left.
    pub(in crate::pass) fn begin_holds(&self, is_inherited: bool) {
        let spec = Digest::of(&json!([self.owner.generation, self.owner.retry])).short(8);
        let recorded = &self.records.pass.inputs;
        let is_same_spec = if recorded.is_empty() {
            self.owner.has_reported_this_generation()
        } else {
            recorded.contains(&spec)
        };
        let blames_operator = is_inherited && is_same_spec && self.occ.settings.brakes_fleet;
        if is_inherited && !blames_operator {
            self.occ.fleet.note_seen(&self.owner.id.uid);
        }
        let mut record = self
            .records
            .pass
            .holds
            .as_deref()
            .cloned()
            .unwrap_or_default();
        if !self.occ.settings.brakes_fleet {
            record.leave_the_fleet();
        }
        let mut names = self.records.targets.keys();
        *self.parts() = PartsSoFar {
            for_the_planner: Holds {
                record,
                approval: self.owner.approval.clone(),
                uid: self.owner.id.uid.clone(),
                owner: self.owner.name_for_kubectl(),
                spec: spec.clone(),
                blames_operator,
                has_new_inputs: !is_same_spec,
                was_rolled_back: names.any(|name| self.rejection_of(name).is_some()),
                operator_started: self.occ.fleet.started(),
                ..Holds::default()
            },
            inputs: BTreeSet::from([spec]),
            is_inherited: blames_operator,
            ..PartsSoFar::default()
        };
    }

    /// A ConfigMap that has changed while no operator ran is the user's doing too.
    pub(in crate::pass) fn note_inputs(&self, inputs: &Inputs) {
        let recorded = &self.records.pass.inputs;
        let mut parts = self.parts();
        for (name, entries) in &inputs.config_maps {
            let mut content = vec![json!(name)];
            for (key, bytes) in entries {
                content.push(json!([key, Digest::of_bytes(bytes)]));
            }
            let digest = Digest::of(&content.into()).short(8);
            if !recorded.is_empty() && !recorded.contains(&digest) {
                parts.for_the_planner.blames_operator = false;
                parts.for_the_planner.has_new_inputs = true;
            }
            parts.inputs.insert(digest);
        }
    }

    /// The files without the changes that must wait.
    pub(super) async fn without_held_values(
        &self,
        prepared: &Prepared,
        wanted: Rendered,
    ) -> Result<Rendered, Error> {
        let Prepared {
            name, series, key, ..
        } = prepared;
        let key = key.as_ref();
        let may_keep_any = self.parts().for_the_planner.may_keep_any();
        let Some(active) = self.active_snapshot(name).filter(|_| may_keep_any) else {
            return Ok(wanted);
        };
        // This saves reading the snapshot of every object after each start of the operator.
        if series.snapshot(wanted.files().clone(), key)?.reference() == active {
            return Ok(wanted);
        }
        let Some(earlier) = self.files_of(active).await? else {
            return Ok(wanted);
        };
        let delivery = self.records.delivery(name);
        let places = delivery.map_or_else(
            || wanted.secret_places(),
            |delivery| delivery.secret_places.clone(),
        );
        let news = self
            .news_since_the_last_healthy_files(name, &wanted, key)
            .await?;

        let parts = &mut *self.parts();
        let is_held = |change: &KeyChange| {
            let part = self.part_for(prepared, change);
            let goes_back = news
                .as_ref()
                .is_some_and(|news| !news.contains(&part.fingerprint));
            if change.effect == Effect::NextStart || goes_back {
                return false;
            }
            let holds = &mut parts.for_the_planner;
            if holds.keeps(&part) {
                holds.kept.push(part);
                return true;
            }
            let is_cleared = holds.record.cleared.contains(&part.fingerprint);
            let has_same_spec = holds.record.cleared_for.as_ref() == Some(&holds.spec);
            parts.has_cleared_files |= is_cleared && has_same_spec;
            holds.let_through.insert(part.fingerprint);
            false
        };
        Ok(wanted.holding_back(&earlier, &places, is_held)?)
    }

    fn part_for(&self, prepared: &Prepared, change: &KeyChange) -> ChangePart {
        ChangePart {
            fingerprint: change.fingerprint(prepared.key.as_ref()),
            name: change.to_string(),
            needs_restart: change.effect > Effect::Reload
                || !self.reloads.contains_key(&prepared.name),
            is_by_hand: prepared.policy == ManagementPolicy::Seed,
        }
    }

    /// While a change is under way, the fingerprints of all in which the files differ from the last healthy ones. Any
    /// other change takes the one under way back, and must not wait.
    async fn news_since_the_last_healthy_files(
        &self,
        name: &str,
        wanted: &Rendered,
        key: Option<&DigestKey>,
    ) -> Result<Option<BTreeSet<String>>, Error> {
        let on_trial = self
            .records
            .delivery(name)
            .filter(|delivery| delivery.trial.is_some());
        let Some(healthy) = on_trial.and_then(|delivery| delivery.last_healthy.as_ref()) else {
            return Ok(None);
        };
        let Some(files) = self.files_of(&healthy.snapshot).await? else {
            return Ok(None);
        };
        let mut news = BTreeSet::new();
        // Nothing is held here. The call only goes through the changes that are not new values of secrets.
        wanted.holding_back(&files, &healthy.secret_places, |change| {
            news.insert(change.fingerprint(key));
            false
        })?;
        Ok(Some(news))
    }

    pub(in crate::pass) fn all_series(&self) -> Vec<ObjectName> {
        self.records
            .targets
            .keys()
            .filter_map(|name| self.object_name(name).ok())
            .collect()
    }

    fn fingerprint_of_template(
        &self,
        kind: &FollowedKind,
        object: &DynamicObject,
    ) -> Option<String> {
        let template = without_files(&kind.view(object)?.template, &self.all_series());
        Some(Digest::of(&json!([kind.id(&object.name_any()), template])).short(12))
    }

    /// If the author's pod template must wait, this gives the object with the one that `live` has, on today's files.
    /// `desired` is the author's `object` as it would be sent.
    pub(in crate::pass) async fn without_held_template(
        &self,
        kind: &FollowedKind,
        object: &DynamicObject,
        desired: &DynamicObject,
        live: &DynamicObject,
    ) -> Result<Option<DynamicObject>, Error> {
        let (Some(fingerprint), Some(present)) =
            (self.fingerprint_of_template(kind, object), kind.view(live))
        else {
            return Ok(None);
        };
        let objects: Objects<DynamicObject> = self.objects_of_kind(&kind.kind);
        let name = live.name_any();
        let part = ChangePart {
            name: format!("the pod template of the {} {name}", kind.kind.resource.kind),
            fingerprint,
            needs_restart: true,
            is_by_hand: false,
        };
        let was_waiting = {
            let mut parts = self.parts();
            let record = &parts.for_the_planner.record;
            let was_waiting = record.users.contains(&part.fingerprint)
                || record.operators.contains(&part.fingerprint);
            // The author may derive the template from the files, as with a port.
            let follows_the_files = parts.has_cleared_files && !was_waiting;
            let goes_back =
                self.records.pass.settled_templates.get(&kind.id(&name)) == Some(&part.fingerprint);
            if follows_the_files || goes_back || !parts.for_the_planner.keeps(&part) {
                parts.templates.insert(kind.id(&name), part.fingerprint);
                return Ok(None);
            }
            was_waiting
        };
        if !was_waiting {
            let tried = objects
                .try_applying(desired, self.occ.settings.operator.as_str())
                .await?;
            let all_series = self.all_series();
            let next = kind
                .view(&tried)
                .map(|view| without_files(&view.template, &all_series));
            if next == Some(without_files(&present.template, &all_series)) {
                return Ok(None);
            }
        }

        let mut template = present.template;
        for published in self.published.values() {
            remount(&mut template, &published.to_mount);
        }
        self.parts().for_the_planner.kept.push(part);
        let kept = kind.with_template(object, template).ok_or_else(|| {
            let message = format!(
                "the pod template of {} does not fit its type",
                objects.describe(&name)
            );
            Error::new(ErrorKind::Invalid, message)
        })?;
        Ok(Some(kept))
    }

    /// Whether the author's code has come across every part of a change.
    fn has_reached_all(&self, has_failed: bool) -> bool {
        !has_failed && self.stale_snapshots.is_empty() && self.draft().verdict.has_run_through()
    }

    pub(super) fn describe_holds(&self, look: &mut Look, has_failed: bool) {
        let is_rolled_back = look
            .targets
            .iter()
            .any(|target| target.source == Source::LastHealthy);
        let has_seen_all = self.has_reached_all(has_failed) && !is_rolled_back;
        let parts = self.parts();
        look.holds = Holds {
            has_seen_all,
            fleet_size: self.occ.fleet.size(),
            ..parts.for_the_planner.clone()
        };
        // A template may still wait for its turn when the next operator starts, which must not take it for its own.
        for workload in look
            .workloads
            .iter()
            .filter(|workload| workload.writing == Writing::OtherTemplate)
        {
            look.holds
                .let_through
                .extend(parts.templates.get(&workload.id).cloned());
        }
    }

    /// Makes the plan, and stores what it has changed in the fleet's ledger.
    pub(super) async fn plan_with_the_fleet(&self, look: &mut Look) -> Result<Plan, Error> {
        if !look.holds.needs_fleet() || look.workloads.is_empty() {
            return Ok(delivery::plan(look));
        }
        let mut ledger = self.occ.fleet.ledger.lock().await;
        let mut attempts = 0;
        loop {
            look.holds.fleet = Some(ledger.read(&self.occ).await);
            let plan = delivery::plan(look);
            let Some(fleet) = &plan.fleet else {
                return Ok(plan);
            };
            attempts += 1;
            match ledger.write(&self.occ, fleet).await {
                Ok(()) => return Ok(plan),
                Err(error) if attempts == LEDGER_ATTEMPTS => return Err(error),
                Err(_the_next_read_tells) => {}
            }
        }
    }

    pub(super) fn keep_hold_records(
        &mut self,
        look: &Look,
        plan: &Plan,
        seen: &Seen,
        has_failed: bool,
    ) {
        self.records.pass.holds =
            (plan.holds != HoldRecord::default()).then(|| Box::new(plan.holds.clone()));
        if self.has_reached_all(has_failed) {
            let inputs = self.parts().inputs.clone();
            self.records.pass.inputs = inputs;
            let is_inherited = self.parts().is_inherited;
            self.has_compared_all = is_inherited;
        }

        let mut settled = BTreeMap::new();
        for workload in look
            .workloads
            .iter()
            .filter(|_| look.holds.policy != RolloutPolicy::default())
        {
            let applied = &seen.workloads[&workload.id];
            let is_settled = workload.writing == Writing::SameTemplate
                && workload.progress == Rollout::Done
                && look.holds.kept.is_empty();
            let todays = applied.wanted.as_ref().filter(|_| is_settled);
            let fingerprint = match todays {
                Some(wanted) => self.fingerprint_of_template(&applied.kind, wanted),
                None => self
                    .records
                    .pass
                    .settled_templates
                    .get(&workload.id)
                    .cloned(),
            };
            settled.extend(fingerprint.map(|fingerprint| (workload.id.clone(), fingerprint)));
        }
        if !has_failed {
            self.records.pass.settled_templates = settled;
        }
    }
}
