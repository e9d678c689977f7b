//! Running a service's database migration before its pods get a new image or new credentials.

use k8s_openapi::api::batch::v1::Job;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Preconditions},
};
use occ_driver_k8s::{Error, Occ, Pass, kube_error, occ_core::model::Digest};
use serde_json::json;

use crate::workloads::Workloads;

/// A digest of what calls for a new migration: the image, the command, and the secret files, which name the databases.
const WORK_ANNOTATION: &str = "openstack.c5c3.io/migration";
/// A digest of the whole Job. One that has not succeeded is replaced on any change, which may be the cure.
const JOB_ANNOTATION: &str = "openstack.c5c3.io/job";

/// Starts the migration if it is due, and says whether it is done.
pub(crate) async fn is_done(
    occ: &Occ,
    pass: &Pass,
    owner_uid: &str,
    workloads: &Workloads<'_>,
) -> Result<bool, Error> {
    let Some(command) = workloads.service.migration() else {
        return Ok(true);
    };
    let mut job = workloads.migration_job(&command)?;
    let secret_files = workloads
        .active
        .snapshot()
        .secret
        .as_ref()
        .map(|part| &part.name);
    let work_digest =
        Digest::of(&json!([workloads.service.image(), command, secret_files])).short(16);
    let job_digest = Digest::of(&json!(job)).short(16);
    job.annotations_mut()
        .insert(WORK_ANNOTATION.into(), work_digest.clone());
    job.annotations_mut()
        .insert(JOB_ANNOTATION.into(), job_digest.clone());

    let jobs: Api<Job> = Api::namespaced(occ.client().clone(), pass.namespace().as_str());
    let live = jobs.get_opt(&job.name_any()).await.map_err(kube_error)?;
    let is_ours = |live: &Job| {
        live.owner_references()
            .iter()
            .any(|owner| owner.uid == owner_uid)
    };
    let Some(live) = live.filter(is_ours) else {
        // This refuses to touch somebody else's Job of that name.
        pass.apply(job).await?;
        return Ok(false);
    };

    let has_succeeded = live
        .status
        .as_ref()
        .is_some_and(|status| status.completion_time.is_some());
    if has_succeeded && live.annotations().get(WORK_ANNOTATION) == Some(&work_digest) {
        return Ok(true);
    }
    let is_outdated = live.annotations().get(JOB_ANNOTATION) != Some(&job_digest);
    if is_outdated && live.metadata.deletion_timestamp.is_none() {
        // The Job stays until its pod has ended, so two migrations never run at once. Its end starts the next pass.
        let only_this_job = Preconditions {
            uid: live.uid(),
            resource_version: None,
        };
        let parameters = DeleteParams::foreground().preconditions(only_this_job);
        jobs.delete(&live.name_any(), &parameters)
            .await
            .map_err(kube_error)?;
    }
    Ok(false)
}
