//! Jobs, which cannot be changed and so are run anew.

use std::time::Duration;

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use kube::{
    ResourceExt,
    api::{DeleteParams, DynamicObject, Preconditions},
};
use occ_core::model::Digest;
use occ_driver::Error as DriverError;
use serde_json::{Value, json};

use super::{Pass, applied::ObjectId};
use crate::{
    Error, Workload,
    api::{Objects, absent_as_none},
    object::{
        Kind,
        marks::{annotation, marks_of},
    },
    workload::{SpecField, objects_in},
};

/// Holds the digest of a Job's work. It is on the pod template, so that new work needs a new Job.
const WORK_ANNOTATION: &str = "occ.dev/work";
/// How soon to look again while an old Job is being deleted.
const WHILE_A_JOB_GOES: Duration = Duration::from_secs(2);

impl Pass {
    /// Runs a Job once for each new content, the snapshots that it mounts included, and says whether it has succeeded.
    /// Until then the pass [waits](Self::wait), so you may return early.
    ///
    /// The status remembers a success, so the Job may be deleted afterwards. It gets its `ttlSecondsAfterFinished` only
    /// then. A Job with other content is deleted first, and its pods end before the new one starts. No Job starts while
    /// the spec is invalid, and no pod reloads files before a Job that mounts them has succeeded.
    ///
    /// ```
    /// # use k8s_openapi::api::{apps::v1::Deployment, batch::v1::Job};
    /// # use occ::{Pass, Error};
    /// # async fn work(pass: &mut Pass, migration: Job, deployment: Deployment) -> Result<(), Error> {
    /// if pass.run_job(migration).await? {
    ///     pass.apply(deployment).await?;
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Fails as [`apply`](Self::apply) does. A Job that fails is no error here: `Ready` reports it.
    pub async fn run_job(&mut self, job: Job) -> Result<bool, Error> {
        let as_given = json!(job.spec);
        let mut content = as_given.clone();
        self.mount_snapshots_for_live_copies(&mut content);
        // In a stored status, the work may be known by the name of a live copy. It was done on the files that the
        // pods have, so it still counts as long as those are the wanted ones.
        if !self.has_new_files()
            && let Some(done) = self.records.pass.jobs.get_mut(&job.name_any())
            && *done == digest_of(&as_given)
        {
            *done = digest_of(&content);
        }
        self.run_job_for(job, &content).await
    }

    /// As [`run_job`](Self::run_job), but after a success the Job runs again only when `work` changes. A migration's
    /// work might be the image and the database's name. It must hold no secret, since its digest is stored.
    ///
    /// # Errors
    ///
    /// Fails as [`run_job`](Self::run_job) does.
    pub async fn run_job_for(&mut self, mut job: Job, work: &Value) -> Result<bool, Error> {
        let name = job.name_any();
        let digest = digest_of(work);
        let id = ObjectId::new(&Kind::of::<Job>(), &name);
        self.applied().named.insert(id);
        // A Job that vanished before a pass had seen it end would run again.
        let time_to_live = take_time_to_live(&mut job);
        if self.records.pass.jobs.get(&name) == Some(&digest) {
            self.let_job_expire(&name, time_to_live).await?;
            return Ok(true);
        }

        let spec = json!(job.spec);
        let mut mounted_targets: Vec<String> = self.published.keys().cloned().collect();
        mounted_targets
            .retain(|name| !objects_in(&spec, &self.published[name].snapshot.series).is_empty());
        let is_held = self.mounts_stale_snapshot(&spec)
            || (mounted_targets.is_empty() && !self.stale_snapshots.is_empty());
        if is_held {
            self.wait(format!("the Job {name} starts once the spec is valid"));
            return Ok(false);
        }
        // The new work may undo the old, so going back to that must run it again.
        self.records.pass.jobs.remove(&name);

        let (pod_metadata, _) = job.pod_mut();
        pod_metadata
            .annotations
            .get_or_insert_default()
            .insert(WORK_ANNOTATION.into(), digest.clone());
        let live = self.apply(job).await?;
        if live.is_some_and(|live| has_done(live, &digest)) {
            self.records.pass.jobs.insert(name.clone(), digest);
            if time_to_live.is_some() {
                self.store_records_ahead().await?;
                self.let_job_expire(&name, time_to_live).await?;
            }
            return Ok(true);
        }
        for (target, published) in &mut self.published {
            published.awaits_job |= mounted_targets.contains(target);
        }
        self.wait(format!(
            "waiting for the Job {name} to succeed before anything further is applied"
        ));
        Ok(false)
    }

    /// Gives a Job whose success is stored the time after which Kubernetes deletes it.
    async fn let_job_expire(&self, name: &str, seconds: Option<i32>) -> Result<(), DriverError> {
        let Some(seconds) = seconds else {
            return Ok(());
        };
        let jobs = self.objects::<Job>();
        if let Some(mut job) = jobs.get(name).await?
            && take_time_to_live(&mut job) != Some(seconds)
            && self.marks().mismatch(&marks_of(&job.metadata)).is_none()
        {
            let changes = json!({"metadata": {"uid": job.uid()}, "spec": {"ttlSecondsAfterFinished": seconds}});
            absent_as_none(jobs.merge(name, &changes).await)?;
        }
        Ok(())
    }

    /// Gives the new Job, or `None` while the old one is still there.
    pub(super) async fn replace_job(
        &self,
        jobs: &Objects<DynamicObject>,
        old: &DynamicObject,
        new: DynamicObject,
    ) -> Result<Option<DynamicObject>, DriverError> {
        let name = old.name_any();
        if old.metadata.deletion_timestamp.is_none() {
            // In the foreground, the Job stays until its pods have ended, so two never run at once.
            let only_this_job = Preconditions {
                uid: old.uid(),
                resource_version: None,
            };
            let params = DeleteParams::foreground().preconditions(only_this_job);
            absent_as_none(jobs.delete_with(&name, &params).await)?;
        }
        if jobs.get(&name).await?.is_none() {
            return self.create_by_applying(jobs, new).await.map(Some);
        }
        self.wait(format!(
            "{} runs again once its earlier pods have ended",
            jobs.describe(&name)
        ));
        self.draft().look_within(WHILE_A_JOB_GOES);
        Ok(None)
    }
}

fn digest_of(work: &Value) -> String {
    Digest::of(work).short(16)
}

fn take_time_to_live(job: &mut Job) -> Option<i32> {
    SpecField::<JobSpec>::or_default(&mut job.spec)
        .ttl_seconds_after_finished
        .take()
}

/// Whether the Job has succeeded, and was made for the work with this digest.
fn has_done(mut job: Job, digest: &str) -> bool {
    let has_succeeded = job
        .status
        .as_ref()
        .is_some_and(|status| status.completion_time.is_some());
    let (pod_metadata, _) = job.pod_mut();
    has_succeeded && annotation(pod_metadata, WORK_ANNOTATION) == Some(digest)
}
