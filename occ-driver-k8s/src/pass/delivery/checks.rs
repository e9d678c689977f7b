//! The program's own check: describing the checks for the planner, and running their pods.

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{
    ResourceExt,
    api::{DeleteParams, Preconditions},
};
use occ_core::{
    delivery::{Check, CheckOutcome, Look},
    format::decode,
    management::Rollout,
    model::{Digest, SecretValue},
};
use occ_driver::{Error, ErrorKind};
use serde_json::{Value, json};

use super::look::Seen;
use super::redaction::hide_secrets;
use crate::{
    Pass,
    api::absent_as_none,
    object::marks::{annotation, mark, marks_of, with_extras},
    pass::applied::AppliedWorkload,
    workload::{
        checking_pod, container_with, is_of_series, names_of, outcome_of, remount, secrets_of,
    },
};

/// Names the container that runs the command, since a webhook may add others.
const CONTAINER_ANNOTATION: &str = "occ.dev/checking-container";
/// The end of what the program has printed goes into the status and an event, which must have room for more.
const LONGEST_WORDS: usize = 700;

impl Pass {
    /// Has the program check each new version of the target's files, before any serving pod can see them. Call it before
    /// [`sync`](Self::sync). It needs [`rbac::check`](crate::rbac::check).
    ///
    /// The command runs in a pod of its own, with the image, the variables and the files of the first container that
    /// mounts them. It accepts them with the exit code 0.
    pub fn check_with(&mut self, name: &str, command: impl IntoIterator<Item = impl Into<String>>) {
        let is_late = !self.applied().workloads.is_empty();
        if is_late {
            self.refuse_late_call("check_with", "apply");
        }
        self.checks.insert(
            name.to_owned(),
            command.into_iter().map(Into::into).collect(),
        );
    }

    /// Whether some check would run on this template.
    pub(in crate::pass) fn has_check_for(&self, template: &Value) -> bool {
        self.checks.keys().any(|name| {
            let published = self.published.get(name);
            published.is_some_and(|published| {
                container_with(template, &published.snapshot.series).is_some()
            })
        })
    }

    pub(super) async fn describe_checks(
        &self,
        look: &mut Look,
        seen: &mut Seen,
    ) -> Result<(), Error> {
        for workload in &look.workloads {
            for (target, command) in &self.checks {
                let (Some(published), Some(mut template)) = (
                    self.published.get(target),
                    seen.workloads[&workload.id].next_template(),
                ) else {
                    continue;
                };
                // The live copies get the files only afterwards.
                let mut files = Vec::new();
                for mounted in workload
                    .files
                    .keys()
                    .filter_map(|name| self.published.get(name))
                {
                    remount(&mut template, &mounted.snapshot);
                    files.push(names_of(&mounted.snapshot));
                }
                let Some(container) = container_with(&template, &published.snapshot.series) else {
                    continue;
                };
                let id = Digest::of(&json!([
                    files,
                    container["image"],
                    command,
                    self.owner.retry
                ]))
                .short(12);
                seen.checking_pods
                    .entry(id.clone())
                    .or_insert_with(|| checking_pod(&template, container, command));
                look.wanted_checks.push(Check {
                    id,
                    target: target.clone(),
                    workload: workload.id.clone(),
                });
            }
        }

        look.check_records.clone_from(&self.records.pass.checks);
        for record in self
            .records
            .pass
            .checks
            .iter()
            .filter(|record| record.has_pod)
        {
            if let Some(pod) = self.our_checking_pod(&record.id).await? {
                let container = annotation(&pod.metadata, CONTAINER_ANNOTATION).unwrap_or_default();
                let outcome = match outcome_of(&pod, container) {
                    CheckOutcome::Refused(words) => {
                        let is_wanted = seen.checking_pods.contains_key(&record.id);
                        self.without_secrets(&words, &pod, is_wanted).await
                    }
                    outcome => outcome,
                };
                look.checking_pods.insert(record.id.clone(), outcome);
            }
        }
        Ok(())
    }

    async fn our_checking_pod(&self, id: &str) -> Result<Option<Pod>, Error> {
        let name = self.object_name(&format!("check-{id}"))?;
        let pod = self.objects::<Pod>().fresh().get(name.as_str()).await?;
        Ok(pod.filter(|pod| self.marks().mismatch(&marks_of(&pod.metadata)).is_none()))
    }

    /// A refusal in the program's words. `is_wanted` says whether the pod has had this pass's files, whose secrets are known.
    async fn without_secrets(&self, words: &str, pod: &Pod, is_wanted: bool) -> CheckOutcome {
        if !is_wanted {
            return CheckOutcome::Running;
        }
        let mut secrets: Vec<SecretValue> = self.secret_values().values().cloned().collect();
        for published in self.published.values() {
            secrets.extend(published.rendered.secrets());
        }
        for name in secrets_of(pod) {
            if self
                .published
                .values()
                .any(|published| is_of_series(&name, &published.snapshot.series))
            {
                continue;
            }
            let Ok(secret) = self.objects::<Secret>().get(&name).await else {
                let why = format!(
                    "its words are left out, since they may quote the Secret {name}, which the operator cannot read"
                );
                return CheckOutcome::Refused(why);
            };
            let entries = secret.into_iter().flat_map(|secret| secret.data).flatten();
            secrets.extend(entries.map(|(_, content)| SecretValue::new(content.0)));
        }
        let words = hide_secrets(&secrets, words);
        let start = words.ceil_char_boundary(words.len().saturating_sub(LONGEST_WORDS));
        CheckOutcome::Refused(words[start..].to_owned())
    }

    pub(super) async fn start_check(&self, id: &str, seen: &Seen) -> Result<(), Error> {
        let document = &seen.checking_pods[id];
        let mut pod: Pod = decode(document)?;
        pod.metadata.name = Some(self.object_name(&format!("check-{id}"))?.to_string());
        let container = document["spec"]["containers"][0]["name"]
            .as_str()
            .unwrap_or_default();
        let marks = self.marks().annotation(CONTAINER_ANNOTATION, container);
        mark(&mut pod.metadata, &with_extras(&marks, &self.extra_marks));
        // The author's labels may be those that a Service selects.
        pod.labels_mut()
            .retain(|key, _| !self.extra_marks.labels.contains_key(key));
        if let Err(error) = self.objects::<Pod>().create(&pod).await {
            let why = format!("the program's check cannot run, and is tried again: {error}");
            let mut draft = self.draft();
            draft.verdict.add_rollout(Rollout::Pending(why));
            if error.kind() != ErrorKind::Conflict {
                draft.pause_for(Some(crate::Error::from(error).pause()));
            }
        }
        Ok(())
    }

    pub(super) async fn end_check(&self, id: &str) -> Result<(), Error> {
        if let Some(pod) = self.our_checking_pod(id).await? {
            let only_this_pod = Preconditions {
                uid: pod.uid(),
                resource_version: None,
            };
            let params = DeleteParams::default().preconditions(only_this_pod);
            absent_as_none(
                self.objects::<Pod>()
                    .delete_with(&pod.name_any(), &params)
                    .await,
            )?;
        }
        Ok(())
    }

    /// Lets files that a check has refused be tried with a new image, and says whether there were such files.
    pub(super) fn lift_refusals_of_other_images(&mut self) -> bool {
        let has_refusal = self
            .records
            .targets
            .keys()
            .any(|name| self.refused_images(name).is_some());
        if !has_refusal || self.applied().workloads.is_empty() {
            return false;
        }
        let images = digest_of_images(self.applied().workloads.iter());
        let mut names: Vec<String> = self.published.keys().cloned().collect();
        names.retain(|name| {
            self.refused_images(name)
                .is_some_and(|refused| *refused != images)
        });
        for name in &names {
            if let Some(delivery) = self.records.delivery_mut(name) {
                delivery.rejected = None;
            }
        }
        !names.is_empty()
    }

    fn refused_images(&self, target: &str) -> Option<&String> {
        self.records
            .delivery(target)?
            .rejected
            .as_ref()?
            .by_check_on
            .as_ref()
    }
}

pub(super) fn digest_of_images<'a>(workloads: impl Iterator<Item = &'a AppliedWorkload>) -> String {
    let mut images = std::collections::BTreeSet::new();
    for workload in workloads {
        let view = workload
            .kind
            .view(workload.tried.as_ref().unwrap_or(&workload.live));
        images.extend(view.iter().flat_map(|view| view.images()));
    }
    Digest::of(&json!(images)).short(8)
}
