//! Restarts in which the program has a say.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::DynamicObject};
use occ_core::{
    delivery::{Lag, Look, Readiness},
    format::decode,
    management::Rollout,
    model::Digest,
};
use occ_driver::Error as DriverError;
use serde_json::json;

use super::{
    act::PODS_AT_ONCE,
    authors_calls::{guarded, reason_in},
    look::Seen,
};
use crate::{
    Error, Pass, Restart, api::Objects, pass::managed_fields::REMOUNT_MANAGER,
    workload::RESTARTS_ANNOTATION,
};

/// With the id that the status gives, this annotation on the owner has one change go out without asking the program.
pub(in crate::pass) const SKIP_GATE_ANNOTATION: &str = "occ.dev/skip-gate";

impl Pass {
    /// Has occ replace the pods of the StatefulSets that you apply, one at a time across all of them, and ask `restart`
    /// before each. Call it before [`apply`](Self::apply). It needs [`rbac::restart`](crate::rbac::restart).
    ///
    /// They get the strategy `OnDelete`, which restarts no pod. One that has a partition is left to its controller.
    pub fn restart_with(&mut self, restart: impl Restart) {
        let is_late = !self.applied().workloads.is_empty();
        if is_late {
            self.refuse_late_call("restart_with", "apply");
        }
        self.restart = Some(Arc::new(restart));
    }

    /// Keeps a StatefulSet's controller from replacing its pods. `live` is the object as the server has it.
    pub(in crate::pass) fn claim_restarts(
        &self,
        set: &mut DynamicObject,
        live: Option<&DynamicObject>,
    ) {
        let has_partition = |set: &DynamicObject| {
            set.data["spec"]["updateStrategy"]["rollingUpdate"]["partition"].as_u64() > Some(0)
        };
        if self.restart.is_some() && !has_partition(set) && !live.is_some_and(has_partition) {
            set.data["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
            set.annotations_mut()
                .insert(RESTARTS_ANNOTATION.into(), "true".into());
        }
    }

    /// The server refuses `OnDelete` beside the `rollingUpdate` block that it once filled in, and no apply removes that.
    pub(in crate::pass) async fn drop_rolling_update(
        &self,
        sets: &Objects<DynamicObject>,
        desired: &DynamicObject,
        live: DynamicObject,
    ) -> Result<DynamicObject, DriverError> {
        let has_block = !live.data["spec"]["updateStrategy"]["rollingUpdate"].is_null();
        if !has_block || !desired.annotations().contains_key(RESTARTS_ANNOTATION) {
            return Ok(live);
        }
        let patch = decode(&json!([
            {"op": "add", "path": "/metadata/resourceVersion", "value": live.resource_version()},
            {"op": "add", "path": "/spec/updateStrategy", "value": {"type": "OnDelete"}},
            {"op": "add", "path": "/metadata/annotations", "value": with_our_claim(&live)},
        ]))?;
        sets.patch_as(REMOUNT_MANAGER, &live.name_any(), patch)
            .await
    }

    /// Asks the program in each ready pod that occ restarts whether it is back.
    pub(super) async fn ask_who_is_back(&self, look: &mut Look, seen: &Seen) {
        let Some(restart) = &self.restart else {
            return;
        };
        let mut questions = Vec::new();
        for workload in look
            .workloads
            .iter_mut()
            .filter(|workload| workload.is_restarted_by_occ)
        {
            for pod in &mut workload.pods {
                if matches!(pod.readiness, Readiness::ReadySince(_)) && pod.ends_by.is_none() {
                    let question = async move {
                        pod.lag = match guarded(restart.is_back(&seen.pods[&pod.name])).await {
                            Ok(true) => None,
                            Ok(false) => Some(Lag::Behind),
                            Err(error) => Some(Lag::Unknown(reason_in(&error))),
                        };
                    };
                    questions.push(question.boxed());
                }
            }
        }
        stream::iter(questions)
            .buffer_unordered(PODS_AT_ONCE)
            .count()
            .await;
    }

    /// Names the change under way, for [`SKIP_GATE_ANNOTATION`].
    pub(super) fn id_for_the_gate(&self, look: &Look, seen: &Seen) -> String {
        let mut parts = vec![json!(self.owner.id.uid)];
        for workload in look
            .workloads
            .iter()
            .filter(|workload| workload.is_restarted_by_occ)
        {
            parts.push(json!([
                workload.id,
                seen.workloads[&workload.id].live.metadata.generation
            ]));
        }
        parts.extend(look.targets.iter().map(|target| json!(target.digest)));
        Digest::of(&parts.into()).short(10)
    }

    pub(super) fn report_gate(&self, obstacle: &str, seen: &Seen) {
        self.draft().verdict.add_rollout(Rollout::Pending(format!(
            "{obstacle}; to go on without asking the program, run: kubectl annotate --overwrite {} \
             {SKIP_GATE_ANNOTATION}={}",
            self.owner.name_for_kubectl(),
            seen.gate_id
        )));
    }

    pub(super) async fn restart_one_of(
        &self,
        names: &[String],
        why: &str,
        seen: &Seen,
    ) -> Result<(), DriverError> {
        let skips_gate = self.owner.skip_gate.as_ref() == Some(&seen.gate_id);
        let mut due: Vec<Pod> = names.iter().map(|name| seen.pods[name].clone()).collect();
        let ordered = match &self.restart {
            Some(restart) => guarded(restart.order(&mut due)).await,
            None => Err(Error::other(
                "the operator's code has ended before it said how to ask",
            )),
        };
        if let (Err(error), false) = (ordered, skips_gate) {
            let reason = reason_in(&error);
            self.report_gate(
                &format!("no pod restarts until the program says which is next ({reason})"),
                seen,
            );
            return Ok(());
        }

        // The author's code has had the pods in its hands, so only their names are trusted.
        let Some(pod) = due.first().and_then(|pod| seen.pods.get(&pod.name_any())) else {
            return Ok(());
        };
        let name = pod.name_any();
        if let Err(error) = self.prepare_stop(pod, seen, skips_gate).await {
            let reason = reason_in(&error);
            self.report_gate(
                &format!("the pod {name} is next to restart, and waits: {reason}"),
                seen,
            );
            return Ok(());
        }
        self.draft().verdict.add_rollout(Rollout::Pending(format!(
            "the pod {name} is next to restart"
        )));
        self.evict(pod, why).await
    }

    async fn prepare_stop(&self, pod: &Pod, seen: &Seen, skips_gate: bool) -> Result<(), Error> {
        let Some(restart) = &self.restart else {
            return Ok(());
        };
        let mut others: Vec<Pod> = seen
            .members
            .iter()
            .map(|name| seen.pods[name].clone())
            .collect();
        others.retain(|other| other.metadata.name != pod.metadata.name);
        if !skips_gate {
            guarded(restart.may_stop(pod, &others)).await?;
        }
        match guarded(restart.before_stop(pod, &others)).await {
            Err(_) if skips_gate => Ok(()),
            prepared => prepared,
        }
    }
}

/// Without the claim, the strategy would be taken for a person's until the next apply.
fn with_our_claim(live: &DynamicObject) -> serde_json::Value {
    let mut annotations = json!(live.annotations());
    annotations[RESTARTS_ANNOTATION] = "true".into();
    annotations
}
