//! Carrying out the steps of a plan. Nothing is decided here.

use std::{collections::BTreeMap, time::Duration};

use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::DynamicObject};
use occ_core::{
    delivery::{Answer, Note, Objects, Step},
    format::decode,
    management::{Event, Reason, Rollout},
    model::ObjectName,
};
use occ_driver::{Error, snapshot::SnapshotRef};
use serde_json::json;
use tokio::time::sleep;

use super::{live_copy::CopyChange, look::Seen, reload};
use crate::{
    Pass,
    api::{Eviction, absent_as_none},
    clock,
    pass::{applied::AppliedWorkload, managed_fields::REMOUNT_MANAGER},
    workload::{note_annotation, ordinal_of, remount},
};

pub(super) const PODS_AT_ONCE: usize = 32;
/// The pods that have not had their turn after this time are left for the next pass.
const LONGEST_ROUND: Duration = Duration::from_secs(25);
/// What a step has found out shows in the status only after the next look.
pub(super) const AFTER_NEWS: Duration = Duration::from_millis(50);

impl Pass {
    /// It fails if files or a template cannot be written. A step on one pod that fails is reported, and tried again.
    pub(super) async fn act(&self, steps: Vec<Step>, seen: &Seen) -> Result<(), Error> {
        let mut on_pods = Vec::new();
        for step in steps {
            match step {
                Step::WriteCopy {
                    target,
                    name,
                    is_mounted,
                } => {
                    let change = if seen.damaged_copies.contains(&name) {
                        CopyChange::Mending
                    } else if is_mounted {
                        CopyChange::InPlace
                    } else {
                        CopyChange::Unseen
                    };
                    if let Some(published) = self.published.get(&target)
                        && let Some(live) = &published.live
                    {
                        self.write_live_copy(&published.series, live, &name, change)
                            .await?;
                    }
                }
                Step::Apply { id, files } => {
                    self.write_workload(&seen.workloads[&id], &files).await?
                }
                Step::Remount { id, files } => {
                    self.remount_workload(&seen.workloads[&id], &files).await?
                }
                step => on_pods.push(self.act_on_pod(step, seen).boxed()),
            }
        }

        let round = stream::iter(on_pods)
            .buffer_unordered(PODS_AT_ONCE)
            .take_until(sleep(LONGEST_ROUND));
        let results: Vec<Result<(), Error>> = round.collect().await;
        if let Some(error) = results.into_iter().find_map(Result::err) {
            let mut draft = self.draft();
            draft
                .verdict
                .add_rollout(Rollout::Failed(error.to_string()));
            draft.pause_for(error.retry_after);
        }
        Ok(())
    }

    /// What a template must mount to have these objects of each target.
    fn references_to(&self, files: &BTreeMap<String, Objects>) -> Result<Vec<SnapshotRef>, Error> {
        let mut references = Vec::new();
        for (target, objects) in files {
            let Some(published) = self.published.get(target) else {
                continue;
            };
            match (&published.live, objects.first()) {
                (Some(live), Some(name)) => references.push(live.named(&ObjectName::new(name)?)),
                _ => references.push(published.snapshot.clone()),
            }
        }
        Ok(references)
    }

    async fn write_workload(
        &self,
        workload: &AppliedWorkload,
        files: &BTreeMap<String, Objects>,
    ) -> Result<(), Error> {
        let Some(mut wanted) = workload.wanted.clone() else {
            return Ok(());
        };
        for reference in self.references_to(files)? {
            remount(&mut wanted.data, &reference);
        }
        let live = Some(&workload.live).filter(|_| !workload.is_absent);
        self.apply_over(&workload.kind.kind, wanted, live).await?;
        Ok(())
    }

    async fn remount_workload(
        &self,
        workload: &AppliedWorkload,
        files: &BTreeMap<String, Objects>,
    ) -> Result<(), Error> {
        let live = &workload.live;
        let mut operations = vec![
            json!({"op": "test", "path": "/metadata/uid", "value": live.uid()}),
            json!({"op": "test", "path": "/metadata/generation", "value": live.metadata.generation}),
        ];
        let mut document = json!({"spec": live.data["spec"]});
        for reference in self.references_to(files)? {
            for path in remount(&mut document, &reference) {
                let value = document.pointer(&path);
                operations.push(json!({"op": "replace", "path": path, "value": value}));
            }
        }
        let objects = self.objects_of_kind::<DynamicObject>(&workload.kind.kind);
        let patch = decode(&operations.into())?;
        objects
            .patch_as(REMOUNT_MANAGER, &live.name_any(), patch)
            .await?;
        Ok(())
    }

    async fn act_on_pod(&self, step: Step, seen: &Seen) -> Result<(), Error> {
        match step {
            Step::Nudge { target, pod, note } => {
                self.store_note(&target, &seen.pods[&pod], &note).await
            }
            Step::Ask {
                target,
                pod,
                note,
                insists,
            } => self.ask(&target, &seen.pods[&pod], &note, insists).await,
            Step::Evict { pod, why } => self.evict(&seen.pods[&pod], &why).await,
            Step::RestartOneOf { pods, why } => self.restart_one_of(&pods, &why, seen).await,
            Step::StartCheck { id } => self.start_check(&id, seen).await,
            Step::EndCheck { id } => self.end_check(&id).await,
            Step::Delete { pod, why } => self.delete_pod(&seen.pods[&pod], &why).await,
            Step::WriteCopy { .. } | Step::Apply { .. } | Step::Remount { .. } => Ok(()),
        }
    }

    async fn ask(&self, target: &str, pod: &Pod, note: &Note, insists: bool) -> Result<(), Error> {
        let (Some(calls), Some(delivery)) =
            (self.reloads.get(target), self.records.delivery(target))
        else {
            return Ok(());
        };
        let keys = self.published.get(target).map(|published| {
            let mut keys = Vec::new();
            for (file, names) in &delivery.unloaded_keys {
                keys.extend(published.rendered.values_of(file, ordinal_of(pod), names));
            }
            keys
        });
        let answer = reload::ask(&**calls, pod, keys.as_deref(), &delivery.digest, insists).await;
        let is_decisive = matches!(
            answer,
            Answer::Loaded | Answer::Refused(_) | Answer::NeedsRestart(_)
        );
        self.draft().reloads += u64::from(answer == Answer::Loaded);
        let answered = note.after(answer, clock::now(), &self.occ.settings.timing);
        if answered == *note {
            return Ok(());
        }
        if is_decisive {
            self.draft().look_within(AFTER_NEWS);
        }
        self.store_note(target, pod, &answered).await
    }

    async fn store_note(&self, target: &str, pod: &Pod, note: &Note) -> Result<(), Error> {
        let key = note_annotation(&self.object_name(target)?);
        // The uid makes the patch fail on a StatefulSet's next pod, which has the same name.
        let changes =
            json!({"metadata": {"uid": pod.uid(), "annotations": {key: json!(note).to_string()}}});
        match absent_as_none(self.objects::<Pod>().merge(&pod.name_any(), &changes).await) {
            Err(error) if error.is_conflict() => Ok(()),
            stored => stored.map(drop),
        }
    }

    pub(super) async fn evict(&self, pod: &Pod, why: &str) -> Result<(), Error> {
        let pods = self.objects::<Pod>();
        match pods.evict(pod).await? {
            Eviction::Begun => self.announce_replacement(pod, why),
            Eviction::PodIsGone => {}
            Eviction::RefusedByBudget(details) => {
                self.draft().verdict.add_rollout(Rollout::Pending(format!(
                    "{} keeps running, since its disruption budget refuses the eviction: {details}",
                    pods.describe(&pod.name_any())
                )));
            }
        }
        Ok(())
    }

    async fn delete_pod(&self, pod: &Pod, why: &str) -> Result<(), Error> {
        // The pod is deleted only in the very state that was judged, so never one that has got ready meanwhile.
        match absent_as_none(self.objects::<Pod>().delete(pod).await) {
            Ok(_) => self.announce_replacement(pod, why),
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn announce_replacement(&self, pod: &Pod, why: &str) {
        let pod = self.objects::<Pod>().describe(&pod.name_any());
        let message = format!("{pod} is being replaced, since {why}");
        self.draft()
            .events
            .push(Event::normal(Reason::PodReplaced, message));
    }
}
