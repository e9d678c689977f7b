//! What a pass does about holds and checks: leaving out the parts that must wait, and describing the checks.

use occ_core::delivery::{ChangePart, Check, CheckOutcome, Holds, Look};
use serde_json::json;

use crate::{
    cluster::Cluster,
    files::{Files, Value},
    operator::{Operator, TARGET, at},
};

impl Operator {
    pub(crate) fn begin_holds(&self) -> Holds {
        let approval = if self.needs_approval {
            "Manual"
        } else {
            "Automatic"
        };
        Holds {
            record: self.holds.clone(),
            policy: serde_json::from_value(json!({"approval": approval})).unwrap(),
            approval: self.approval.clone(),
            uid: self.name.clone(),
            owner: self.name.clone(),
            blames_operator: self.is_new,
            was_rolled_back: self.status.rejected.is_some(),
            operator_started: at(self.started),
            has_seen_all: true,
            fleet_size: self.fleet_size,
            ..Holds::default()
        }
    }

    /// The spec's files without the values that must wait.
    pub(crate) fn without_held_values(&self, cluster: &Cluster, holds: &mut Holds) -> Files {
        let wanted = self.spec.files;
        let Some(record) = &self.status.record else {
            return wanted;
        };
        let active = cluster.objects[&format!("snapshot-{}", record.digest)].files;
        let healthy = self
            .last_healthy(cluster)
            .filter(|_| record.trial.is_some())
            .unwrap_or(active);
        let mut choose = |name: &str, value_in: fn(Files) -> Value, needs_restart: bool| {
            if value_in(wanted) == value_in(healthy) {
                return value_in(wanted);
            }
            either(
                holds,
                name,
                value_in(active),
                value_in(wanted),
                needs_restart,
            )
        };
        Files {
            for_start: choose("for_start", |files| files.for_start, true),
            reloadable: choose("reloadable", |files| files.reloadable, !self.reloads),
        }
    }

    pub(crate) fn describe_checks(&self, cluster: &Cluster, look: &mut Look) {
        for (workload, image) in cluster
            .workloads
            .iter()
            .zip(&self.images)
            .filter(|_| self.checks)
        {
            let id = format!("{}@{}", self.chosen.digest(), image.0);
            look.wanted_checks.push(Check {
                id,
                target: TARGET.into(),
                workload: workload.name.clone(),
            });
        }
        for (id, (end, outcome)) in &cluster.checking_pods {
            let outcome = if cluster.now >= *end {
                outcome.clone()
            } else {
                CheckOutcome::Running
            };
            look.checking_pods.insert(id.clone(), outcome);
        }
    }

    pub(crate) fn start_check(&self, id: &str, cluster: &mut Cluster) {
        let image = self
            .images
            .iter()
            .find(|image| id.ends_with(&format!("@{}", image.0)))
            .unwrap();
        let outcome = if cluster.now < cluster.checks_are_evicted_until {
            CheckOutcome::Mishap("evicted".into())
        } else if self.chosen.keep_from_starting() || image.keeps_from_starting() {
            CheckOutcome::Refused("a typo".into())
        } else {
            CheckOutcome::Passed
        };
        cluster
            .checking_pods
            .insert(id.to_owned(), (cluster.now + 3, outcome));
    }
}

/// The new value, unless it must wait.
pub(crate) fn either(
    holds: &mut Holds,
    name: &str,
    old: Value,
    new: Value,
    needs_restart: bool,
) -> Value {
    if old == new {
        return new;
    }
    let part = ChangePart {
        fingerprint: format!("{name}={}", new.0),
        name: name.to_owned(),
        needs_restart,
        is_by_hand: false,
    };
    if holds.keeps(&part) {
        holds.kept.push(part);
        return old;
    }
    holds.let_through.insert(part.fingerprint);
    new
}
