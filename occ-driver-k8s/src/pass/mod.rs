//! One reconcile's work. This file has the [`Pass`] itself, and each of the others adds one group of methods to it.
//!
//! A pass goes through three stages:
//!
//! 1. [`Pass::begin`] reads the owner (`owner`), and the records that the previous pass left in its status.
//! 2. The author's code calls the pass: for files (`sync`, `targets`), for objects (`apply`, `trying`, `jobs`) and for
//!    Secrets (`generate`). These write nothing that a running pod can see.
//! 3. `closing` takes the files to the pods by one plan (`delivery`), deletes what is no longer wanted (`retire`), and
//!    turns the `draft` into a status (`report`).

mod active;
mod adopt;
mod amend;
mod applied;
mod apply;
mod closing;
mod delivery;
mod draft;
mod entry;
#[cfg(feature = "runtime")]
mod from_outside;
mod generate;
mod jobs;
mod managed_fields;
#[cfg(feature = "metrics")]
mod measuring;
mod owner;
mod report;
mod retire;
mod secret_files;
mod secret_reports;
mod sync;
mod targets;
mod trying;
mod untyped;
mod verdict;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use applied::AppliedObjects;
use delivery::{PartsSoFar, Published};
use draft::StatusDraft;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition as KubeCondition, Time};
use kube::{Resource, api::ApiResource};
use occ_core::{
    files::{Inputs, References},
    management::{Event, ManagementPolicy, Outcome, Reason},
    model::{NamespaceName, ObjectName, SecretValue, WriterId},
};
use occ_driver::{Error as DriverError, Marks};
use owner::OwnerState;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Occ, Reload, Restart,
    api::{Objects, references},
    cache::ReconcileContext,
    clock,
    object::{
        Kind,
        marks::{MANAGER_LABEL, owner_of},
    },
    snapshots::CheckedSnapshots,
    status::{self, Records},
};

pub use active::Active;
pub use generate::GeneratedSecret;
#[cfg(feature = "runtime")]
pub(crate) use {
    closing::{PANIC_MESSAGE, too_slow},
    from_outside::report_failure,
};

/// One round of work on one object, its owner. A pass fetches references, keeps files under the management policy,
/// applies workloads, and reports all of that in the owner's status. [`Occ::reconcile`] gives you one.
///
/// A pass over an object that is being deleted, or whose spec has changed since it was cached, does nothing.
///
/// ```
/// use k8s_openapi::api::apps::v1::Deployment;
/// use occ::{Pass, Error};
/// use occ::files::{Files, SecretKeyRef};
///
/// async fn work(pass: &mut Pass, token: &SecretKeyRef, mut deployment: Deployment) -> Result<(), Error> {
///     let inputs = pass.resolve(token).await?;
///     let files = Files::new().secret("token", inputs.secret(token));
///     let Some(config) = pass.sync("config", files.render()).await? else {
///         // There are no good files yet, and the status says why.
///         return Ok(());
///     };
///     config.mount_at("/etc/app").apply_to(&mut deployment)?;
///     pass.apply(deployment).await?;
///     Ok(())
/// }
/// ```
#[derive(Debug)]
pub struct Pass {
    occ: Occ,
    #[cfg(feature = "metrics")]
    began: std::time::Instant,
    owner: OwnerState,
    namespace: NamespaceName,
    policy: ManagementPolicy,
    /// What the previous pass left in the status, with this pass's changes so far.
    records: Records,
    /// The result for each target, by its name.
    outcomes: BTreeMap<String, Outcome>,
    /// The author's labels and annotations.
    extra_marks: Marks,
    checked_snapshots: CheckedSnapshots,
    /// The targets that the author has asked for. Any other may be retired.
    named_targets: BTreeSet<String>,
    /// For each target that changes only together with others, the name of the first of them.
    groups: BTreeMap<String, String>,
    /// The author's calls for each target whose pods reload.
    reloads: BTreeMap<String, Arc<dyn Reload>>,
    restart: Option<Arc<dyn Restart>>,
    /// The command with which the program checks each target's files.
    checks: BTreeMap<String, Vec<String>>,
    /// The files that each target's pods are to get.
    published: BTreeMap<String, Published>,
    /// The objects of snapshots that are behind the spec. Whatever mounts one must not move on without its files.
    stale_snapshots: BTreeSet<String>,
    /// Whether the author's code has said that it has named everything.
    has_named_everything: bool,
    /// Whether the author's code has asked for a guard only after the call that it should guard.
    has_late_call: bool,
    /// Whether this pass has compared all that an earlier operator has left with what this one wants.
    has_compared_all: bool,
    /// Whether the plan has given a workload a new template, and will look at its pods again.
    has_written_a_template: bool,
    // The rest are behind locks, so that the author can make several calls at once.
    parts: Mutex<PartsSoFar>,
    /// The values of all Secrets that were resolved, each named `SECRET/KEY`.
    secret_values: Mutex<BTreeMap<String, SecretValue>>,
    applied: Mutex<AppliedObjects>,
    draft: Mutex<StatusDraft>,
}

impl Pass {
    pub(crate) async fn begin<K: Resource<DynamicType = ()>>(
        occ: &Occ,
        object: &K,
        namespace: NamespaceName,
        policy: ManagementPolicy,
    ) -> Result<Self, DriverError> {
        let mut occ = occ.clone();
        let uid = owner_of(object)?.uid;
        occ.server.context = ReconcileContext::current_for(&uid);
        if let Some(context) = &occ.server.context {
            context.pass_begins();
        }
        let owner =
            OwnerState::read(&occ.server, &ApiResource::erase::<K>(&()), object.meta()).await?;
        // This spec has been reported on, so something else has caused the pass, such as an edit of the target. The cache
        // may show that edit and not yet a newer spec. So the server is asked for the spec before anything is written.
        if occ.server.context.is_some() && owner.has_reported_this_generation() {
            occ.server.spec_check = Some(Arc::new(owner.spec_check(object.meta())));
        }
        let records = owner.records().clone();
        let checked_snapshots = CheckedSnapshots::default();
        for record in records.targets.values() {
            for (name, uid) in &record.snapshot_uids {
                checked_snapshots.add(name, Some(uid));
            }
        }
        let mut pass = Self {
            occ,
            #[cfg(feature = "metrics")]
            began: std::time::Instant::now(),
            records,
            checked_snapshots,
            owner,
            namespace,
            policy,
            outcomes: BTreeMap::new(),
            extra_marks: Marks::default(),
            named_targets: BTreeSet::new(),
            groups: BTreeMap::new(),
            reloads: BTreeMap::new(),
            restart: None,
            checks: BTreeMap::new(),
            published: BTreeMap::new(),
            stale_snapshots: BTreeSet::new(),
            has_named_everything: false,
            has_late_call: false,
            has_compared_all: false,
            has_written_a_template: false,
            parts: Mutex::default(),
            secret_values: Mutex::default(),
            applied: Mutex::default(),
            draft: Mutex::default(),
        };
        if object.meta().namespace.is_none() {
            pass.follow_change_of_namespace();
        }
        if pass.owner.is_current() {
            pass.begin_holds(pass.occ.fleet.is_inherited(object.meta()));
        }
        Ok(pass)
    }

    /// Forgets the records if a cluster-scoped owner's objects have moved to another namespace, since the records
    /// describe only those in the old one.
    fn follow_change_of_namespace(&mut self) {
        let namespace = self.namespace.to_string();
        if let Some(former) = self.records.pass.namespace.take()
            && former != namespace
        {
            self.records = Records::default();
            let message = format!(
                "the namespace has changed from {former} to {namespace}, where everything is made anew; \
                 delete what is left in {former} once you no longer need it"
            );
            self.draft()
                .events
                .push(Event::warning(Reason::Questionable, message));
        }
        self.records.pass.namespace = Some(namespace);
    }

    /// Fetches Secrets and ConfigMaps from the owner's namespace. A missing one becomes a finding when it is used.
    ///
    /// # Errors
    ///
    /// Fails if a request does, as when the operator may not read Secrets. A missing object is no error.
    pub async fn resolve(&self, references: impl Into<References>) -> Result<Inputs, Error> {
        let references = references.into();
        // It costs a request to confirm that an object is missing. That is saved if the status says so already.
        let has_reported_absence = self.owner.has_reported_this_generation()
            && self.owner.has_reported("missing-reference");
        let confirms_absence = !has_reported_absence;
        let namespace = self.namespace.as_str();
        let inputs =
            references::fetch(&self.occ.server, namespace, &references, confirms_absence).await?;
        self.note_secret_values(&inputs);
        self.note_inputs(&inputs);
        Ok(inputs)
    }

    /// Reads an object in the owner's namespace, or a cluster-scoped one. Under a `Manager` that watches its kind,
    /// it comes from the cache, which may not show yet what you have just written with a client of your own.
    ///
    /// # Errors
    ///
    /// Fails if the request does, or if the object cannot be read as a `K`. A missing object gives `None`.
    pub async fn get<K>(&self, name: &str) -> Result<Option<K>, Error>
    where
        K: Resource<DynamicType = (), Scope: 'static> + DeserializeOwned,
    {
        let mut objects = self.objects_of_kind::<K>(&Kind::of::<K>());
        // The cache keeps only some of the metadata, so a caller who asks for just that gets it from the server.
        if K::metadata_api() {
            objects = objects.fresh();
        }
        Ok(objects.get(name).await?)
    }

    /// Puts a label on all that the pass makes from here on, and on what earlier passes have made. Pod templates do not
    /// get it, so it rolls no pod.
    pub fn label(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.extra_marks.labels.insert(key.into(), value.into());
    }

    /// As [`label`](Self::label), for an annotation.
    pub fn annotate(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.extra_marks
            .annotations
            .insert(key.into(), value.into());
    }

    /// Sets a condition of your own, in the same write as occ's. A `status` of `None` is `Unknown`. If you set `Ready`,
    /// occ reports none.
    pub fn set_condition(
        &self,
        kind: &str,
        status: impl Into<Option<bool>>,
        reason: &str,
        message: impl Into<String>,
    ) {
        let condition = KubeCondition {
            type_: kind.to_owned(),
            status: status::spelt_for_kube(status.into()),
            reason: reason.to_owned(),
            message: message.into(),
            observed_generation: self.owner.generation,
            last_transition_time: Time(clock::now()),
        };
        self.draft()
            .own_conditions
            .insert(kind.to_owned(), condition);
    }

    /// Sets a field of the status, in the same write as the conditions. `field` is its name as the CRD spells it.
    /// `None` removes the field, and one that a pass does not set stays as it is.
    ///
    /// # Errors
    ///
    /// It refuses the fields `conditions` and `occ`, and a value that cannot be written as JSON.
    pub fn set_status(&self, field: &str, value: impl Serialize) -> Result<(), Error> {
        let refuse = |problem: &str| {
            Error::invalid(format!(
                "the operator's code cannot set `status.{field}`: {problem}"
            ))
        };
        if field == "conditions" || field == "occ" {
            let problem = "occ writes that field; the operator's author must choose another, or call `set_condition`";
            return Err(refuse(problem));
        }
        let value = serde_json::to_value(value).map_err(|error| refuse(&error.to_string()))?;
        self.draft().own_fields.insert(field.to_owned(), value);
        Ok(())
    }

    /// Says that you leave part of the work for a later pass, as when a database is not up yet. The object is then not
    /// ready, nothing is retired, and the next pass comes within 30 seconds.
    pub fn wait(&self, why: impl Into<String>) {
        self.draft().verdict.wait(why.into());
    }

    /// Reports an error as if it had ended the pass, and lets you go on with the parts that it does not concern.
    pub fn fail(&self, error: impl Into<Error>) {
        self.draft().fail(&error.into());
    }

    /// Where the targets, the snapshots and the references are.
    pub fn namespace(&self) -> &NamespaceName {
        &self.namespace
    }

    /// What this pass found and did in one target. After a rollback, its `ConfigApplied` says so.
    pub fn outcome(&self, name: &str) -> Option<&Outcome> {
        self.outcomes.get(name)
    }

    /// Who this pass writes targets as: the operator, on behalf of this very owner.
    ///
    /// # Errors
    ///
    /// Fails if the owner's uid makes no valid [`WriterId`]. One from an API server always does.
    pub(super) fn writer(&self) -> Result<WriterId, Error> {
        let id = format!("{}/{}", self.occ.settings.operator, self.owner.id.uid);
        Ok(WriterId::new(id)?)
    }

    /// Reports the author's mistake, and keeps this pass's change from the pods.
    fn refuse_late_call(&mut self, call: &str, earlier_call: &str) {
        self.has_late_call = true;
        self.fail(Error::invalid(format!(
            "no change goes out, since the operator's code calls `{call}` after `{earlier_call}`; its author must \
             change that order"
        )));
    }

    /// The objects of one type in the pass's namespace.
    fn objects<K: Resource<DynamicType = ()>>(&self) -> Objects<K> {
        self.occ.server.objects(self.namespace.as_str())
    }

    /// The objects of one kind, read as `K`. They are in the pass's namespace unless the kind is cluster-scoped.
    fn objects_of_kind<K>(&self, kind: &Kind) -> Objects<K> {
        self.occ.server.of_kind(kind, self.namespace.as_str())
    }

    fn draft(&self) -> MutexGuard<'_, StatusDraft> {
        self.draft.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn applied(&self) -> MutexGuard<'_, AppliedObjects> {
        self.applied.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn secret_values(&self) -> MutexGuard<'_, BTreeMap<String, SecretValue>> {
        self.secret_values
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn note_secret_values(&self, inputs: &Inputs) {
        let mut values = self.secret_values();
        for (secret, data) in &inputs.secrets {
            for (key, value) in data {
                values.insert(format!("{secret}/{key}"), value.clone());
            }
        }
    }

    /// `OWNER-NAME`, which is how a target or a generated Secret is named in the cluster.
    fn object_name(&self, name: &str) -> Result<ObjectName, DriverError> {
        Ok(ObjectName::new(&self.owner.id.name)?.with_suffix(name)?)
    }

    /// What shows that an object in the pass's namespace is ours.
    fn marks(&self) -> Marks {
        Marks::default()
            .label(MANAGER_LABEL, self.occ.settings.operator.as_str())
            .owned_by(self.owner.id.clone())
    }
}
