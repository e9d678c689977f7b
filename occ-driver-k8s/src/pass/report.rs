//! What a pass puts in the status, as a pure function of the status that is there.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition as KubeCondition;
use occ_core::{
    format::decode,
    jiff::Timestamp,
    management::{Condition, ConditionKind, Reason},
};
use serde_json::{Map, Value, json};

use super::verdict::Verdict;
use crate::status::{self, Records};

const OBSERVED_GENERATION: &str = "observedGeneration";

/// One write of the status.
#[derive(Clone, Debug)]
pub(super) struct Report {
    pub(super) generation: Option<i64>,
    pub(super) records: Records,
    pub(super) reports_ready: bool,
    /// This is `None` for a write in the middle of a pass, which is only for the records.
    pub(super) verdict: Option<Verdict>,
    pub(super) own_conditions: Vec<KubeCondition>,
    pub(super) own_fields: BTreeMap<String, Value>,
}

impl Report {
    /// The new status, or `None` if nothing would change. All that the report does not name is carried over as it is.
    pub(super) fn applied_to(
        &self,
        present: &Value,
        present_records: &Records,
        now: Timestamp,
    ) -> Option<Value> {
        let before = present.as_object().cloned().unwrap_or_default();
        let mut status = before.clone();
        if self.records != *present_records {
            status.insert("occ".into(), json!(self.records));
        }

        let mut conditions = Conditions {
            list: present["conditions"]
                .as_array()
                .cloned()
                .unwrap_or_default(),
            generation: self.generation,
            now,
        };
        match &self.verdict {
            Some(verdict) => self.put_final_conditions(verdict, &mut conditions),
            None => self.withdraw_ready(&mut conditions),
        }
        let is_ready_current = conditions
            .find(ConditionKind::Ready)
            .is_some_and(|ready| ready[OBSERVED_GENERATION].as_i64() == self.generation);
        if !conditions.list.is_empty() || before.contains_key("conditions") {
            status.insert("conditions".into(), conditions.list.into());
        }

        // A CRD without `observedGeneration` drops it, so its absence alone is no reason to write.
        let may_be_stored = status != before || before.contains_key(OBSERVED_GENERATION);
        let has_ended = self.verdict.is_some();
        // With an author's `Ready` from an earlier generation, a new number would make that look current.
        if self.reports_ready
            && has_ended
            && is_ready_current
            && may_be_stored
            && let Some(generation) = self.generation
        {
            status.insert(OBSERVED_GENERATION.into(), generation.into());
        }
        self.put_own_fields(&mut status);
        if status == before {
            return None;
        }
        Some(status.into())
    }

    fn put_final_conditions(&self, verdict: &Verdict, conditions: &mut Conditions) {
        if let Some(applied) = verdict.condition(ConditionKind::ConfigApplied) {
            conditions.put_ours(&applied);
        } else if self.reports_ready || conditions.find(ConditionKind::ConfigApplied).is_some() {
            conditions.put_ours(&verdict.in_place_of_config_applied());
        }
        if let Some(secrets) = verdict.condition(ConditionKind::SecretsSynced) {
            conditions.put_ours(&secrets);
        } else if conditions.find(ConditionKind::SecretsSynced).is_some() {
            match verdict.in_place_of_secrets_synced() {
                Some(unknown) => conditions.put_ours(&unknown),
                None => conditions.remove(ConditionKind::SecretsSynced),
            }
        }
        if let Some(lock) = verdict.condition(ConditionKind::WriterLocked) {
            conditions.put_ours(&lock);
        }
        match verdict.condition(ConditionKind::PodsCurrent) {
            Some(pods) => conditions.put_ours(&pods),
            None if conditions.has_our_pods_current() => {
                conditions.remove(ConditionKind::PodsCurrent)
            }
            None => {}
        }

        // Once the author has set a `Ready`, in this pass or an earlier one, ours never takes its place.
        let sets_own_ready = self
            .own_conditions
            .iter()
            .any(|condition| condition.type_ == ConditionKind::Ready.to_string());
        if !sets_own_ready && !conditions.has_authors_ready() {
            match verdict.condition(ConditionKind::Ready) {
                Some(ready) if self.reports_ready => conditions.put_ours(&ready),
                _ => conditions.remove(ConditionKind::Ready),
            }
        }
        for condition in &self.own_conditions {
            conditions.put(condition.clone());
        }
    }

    /// Sets `Ready` to false while a change is under way. A rotated Secret changes no generation, so nothing else would
    /// show that the earlier `Ready` is out of date.
    fn withdraw_ready(&self, conditions: &mut Conditions) {
        let is_ready = conditions
            .find(ConditionKind::Ready)
            .is_some_and(|ready| ready["status"] == "True");
        if is_ready && !conditions.has_authors_ready() {
            conditions.put_ours(&Condition::new(
                ConditionKind::Ready,
                false,
                Reason::WorkloadsPending,
                "the operator is applying a change",
            ));
        }
    }

    fn put_own_fields(&self, status: &mut Map<String, Value>) {
        for (field, value) in &self.own_fields {
            if value.is_null() {
                status.remove(field);
            } else {
                status.insert(field.clone(), value.clone());
            }
        }
    }
}

/// The conditions stay JSON, so that other people's are carried over whatever their shape.
struct Conditions {
    list: Vec<Value>,
    generation: Option<i64>,
    now: Timestamp,
}

impl Conditions {
    fn find(&self, kind: ConditionKind) -> Option<&Value> {
        self.list
            .iter()
            .find(|present| present["type"] == kind.to_string())
    }

    fn has_authors_ready(&self) -> bool {
        self.find(ConditionKind::Ready)
            .is_some_and(|ready| !has_reason_among(ready, &Verdict::READY_REASONS))
    }

    fn has_our_pods_current(&self) -> bool {
        let our_reasons = [Reason::AllPodsCurrent, Reason::PodsBehind];
        self.find(ConditionKind::PodsCurrent)
            .is_some_and(|present| has_reason_among(present, &our_reasons))
    }

    fn remove(&mut self, kind: ConditionKind) {
        self.list
            .retain(|present| present["type"] != kind.to_string());
    }

    fn put_ours(&mut self, condition: &Condition) {
        self.put(status::to_kube(condition, self.generation, self.now));
    }

    fn put(&mut self, wanted: KubeCondition) {
        let position = self
            .list
            .iter()
            .position(|present| present["type"] == wanted.type_);
        // `put_condition` takes a typed list, so it gets one that holds only the condition of this type.
        let mut typed = Vec::new();
        if let Some(position) = position
            && let Ok(present) = decode(&self.list[position])
        {
            typed.push(present);
        }
        let has_changed = status::put_condition(&mut typed, wanted);
        if !has_changed {
            return;
        }
        let changed = json!(typed.first());
        match position {
            Some(position) => self.list[position] = changed,
            None => self.list.push(changed),
        }
    }
}

fn has_reason_among(condition: &Value, reasons: &[Reason]) -> bool {
    reasons
        .iter()
        .any(|reason| condition["reason"] == reason.to_string())
}
