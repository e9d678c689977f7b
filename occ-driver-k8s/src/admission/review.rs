//! The review of one object: fetching what it needs, and then judging it off the runtime's threads.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use kube::{
    Resource, ResourceExt,
    api::{ApiResource, DynamicObject},
};
use occ_core::{Finding, files::Inputs, format::decode, management::ManagementPolicy};
use occ_driver::Error;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::Semaphore;

use super::{
    answer::Answer,
    judgement::{judge, render_with_made_up_secrets},
    preview::{Before, Published, describe_update},
    validator::Validator,
};
use crate::{
    api::{Server, references},
    clock,
    snapshots::StoredFiles,
    status::Records,
};

/// An object as a user wants it, and for an update as it was.
pub(super) struct Submission<'a> {
    pub(super) object: &'a DynamicObject,
    pub(super) old_object: Option<&'a DynamicObject>,
}

/// A [`Validator`] of any kind.
#[async_trait]
pub(super) trait AnyValidator: Send + Sync {
    fn resource(&self) -> ApiResource;

    /// Each rendering holds one permit of `renderings` for as long as it runs.
    async fn review(
        &self,
        server: &Server,
        renderings: Arc<Semaphore>,
        submission: Submission<'_>,
    ) -> Result<Answer, Error>;
}

/// All that has been fetched for one review.
struct Case<K> {
    object: K,
    inputs: Inputs,
    update: Option<Update<K>>,
}

/// What the passes have noted in an object's status.
struct StoredStatus {
    records: Records,
    /// Whether the pods lack a change of a Secret or of the spec's secret files.
    are_secrets_behind: bool,
}

/// What an update replaces.
struct Update<K> {
    /// This is `None` if the earlier object does not fit the Rust type.
    old_object: Option<K>,
    published: BTreeMap<String, Published>,
}

#[async_trait]
impl<K> AnyValidator for Validator<K>
where
    K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static,
{
    fn resource(&self) -> ApiResource {
        ApiResource::erase::<K>(&())
    }

    async fn review(
        &self,
        server: &Server,
        renderings: Arc<Semaphore>,
        submission: Submission<'_>,
    ) -> Result<Answer, Error> {
        let object: K = match typed(submission.object) {
            Ok(object) => object,
            Err(finding) => return Ok(Answer::refused(finding)),
        };
        let namespace = match (object.namespace(), &self.namespace) {
            (Some(own), _) => own,
            (None, Some(chosen)) => chosen(&object).to_string(),
            (None, None) => server.client.default_namespace().to_owned(),
        };

        let mut wanted = (self.references)(&object);
        let mut update = None;
        if let Some(old) = submission.old_object
            && let Some(stored) = stored_status(server, &self.resource(), old).await?
        {
            let old_object: Option<K> = typed(old).ok();
            if let Some(old_object) = &old_object {
                wanted = wanted.and((self.references)(old_object));
            }
            update = Some(Update {
                old_object,
                published: published_files(server, &namespace, &stored, old.metadata.generation)
                    .await?,
            });
        }
        let case = Case {
            object,
            inputs: references::fetch(server, &namespace, &wanted, true).await?,
            update,
        };

        let permit = renderings.acquire_owned().await.map_err(Error::other)?;
        let validator = self.clone();
        let rendering = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            decide(&validator, case)
        });
        // The text of a panic may hold a secret.
        rendering
            .await
            .map_err(|_| Error::other("the operator's rendering has crashed"))
    }
}

/// The status is left out, since no user can mend it.
fn typed<K: DeserializeOwned>(object: &DynamicObject) -> Result<K, Finding> {
    let mut document = json!(object);
    if let Some(fields) = document.as_object_mut() {
        fields.remove("status");
    }
    decode(&document)
}

/// The stored object's status, or `None` if the request does not describe the stored object.
///
/// A preview shows values, and an author's own server may pass on anyone's request. So it is only for a sender who knows
/// the object's uid, as the API server does.
async fn stored_status(
    server: &Server,
    resource: &ApiResource,
    claimed: &DynamicObject,
) -> Result<Option<StoredStatus>, Error> {
    let objects = server.dynamic(resource, claimed.metadata.namespace.as_deref());
    let Some(stored) = objects.get(&claimed.name_any()).await? else {
        return Ok(None);
    };
    if stored.metadata.uid != claimed.metadata.uid {
        return Ok(None);
    }
    let status = &stored.data["status"];
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    Ok(Some(StoredStatus {
        records: Records::from_json(&status["occ"]),
        are_secrets_behind: conditions
            .any(|condition| condition["type"] == "SecretsSynced" && condition["status"] != "True"),
    }))
}

async fn published_files(
    server: &Server,
    namespace: &str,
    stored: &StoredStatus,
    old_generation: Option<i64>,
) -> Result<BTreeMap<String, Published>, Error> {
    let mut all = BTreeMap::new();
    for (target, record) in &stored.records.targets {
        let Some(snapshot) = record.snapshots.active() else {
            continue;
        };
        let public_part = StoredFiles {
            secret: None,
            ..StoredFiles::from(snapshot)
        };
        if let Some(public_files) = public_part.read(server, namespace).await? {
            let is_of_old_generation = record
                .secret_sources
                .as_ref()
                .is_some_and(|sources| sources.generation == old_generation);
            let is_rolled_back = record
                .delivery
                .as_ref()
                .is_some_and(|delivery| delivery.rejected.is_some());
            let published = Published {
                follows_old_spec: is_of_old_generation
                    && !is_rolled_back
                    && !stored.are_secrets_behind,
                public_files,
                has_secret_files: snapshot.secret.is_some(),
                is_reloaded: record
                    .delivery
                    .as_ref()
                    .is_some_and(|delivery| delivery.live_copy.is_some()),
            };
            all.insert(target.clone(), published);
        }
    }
    Ok(all)
}

fn decide<K>(validator: &Validator<K>, case: Case<K>) -> Answer {
    let judgement = judge(validator, &case.object, &case.inputs);
    let mut answer = Answer {
        errors: judgement.errors,
        warnings: judgement.warnings.iter().map(Finding::to_string).collect(),
    };
    let rollout = (validator.rollout)(&case.object);
    answer.errors.keep(rollout.check());
    let Some(update) = case.update else {
        return answer;
    };
    if !answer.errors.is_empty() {
        return answer;
    }
    let Some(files) = judgement.files else {
        let why = "there is no preview, since the files depend on a missing ConfigMap or on what a Secret holds";
        answer.warnings.push(why.to_owned());
        return answer;
    };

    let policy = (validator.policy)(&case.object);
    let before = before_update(validator, update, &case.inputs, policy);
    match describe_update(&before, &files, policy) {
        Ok(mut lines) => {
            // The end may be cut off. What happens to the pods matters most, and then the findings.
            let details = lines.split_off(files.len().min(lines.len()));
            if let Some(obstacle) = rollout.obstacle(clock::now()) {
                lines.push(format!(
                    "any restart will wait for {obstacle}, and the status will say how to let it go"
                ));
            }
            answer.warnings = [lines, answer.warnings, details].concat();
        }
        Err(errors) => answer.errors = errors,
    }
    answer
}

fn before_update<K>(
    validator: &Validator<K>,
    update: Update<K>,
    inputs: &Inputs,
    new_policy: ManagementPolicy,
) -> BTreeMap<String, Before> {
    let mut all: BTreeMap<String, Before> = BTreeMap::new();
    for (target, published) in update.published {
        all.entry(target).or_default().published = Some(published);
    }
    let Some(old_object) = update.old_object else {
        return all;
    };
    let leaves_observe = (validator.policy)(&old_object) == ManagementPolicy::Observe
        && new_policy != ManagementPolicy::Observe;
    for (target, rendered) in render_with_made_up_secrets(validator, &old_object, inputs) {
        let before = all.entry(target).or_default();
        // Files that were only observed have never reached a pod.
        if leaves_observe && before.published.is_none() {
            continue;
        }
        before.from_old_spec = rendered.ok().map(|rendered| rendered.files().clone());
    }
    all
}
