//! Applying the objects that run on a configuration.

use std::fmt::Debug;

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    batch::v1::{CronJob, Job},
    core::v1::{Pod, Secret},
};
use kube::{
    Resource, ResourceExt,
    api::{ApiResource, DynamicObject, TypeMeta},
    core::discovery::Scope,
};
use occ_core::{
    drift::{Differ, Rule},
    format::{Formats, decode},
    management::Rollout,
};
use occ_driver::{Error as DriverError, ErrorKind, Marks, Ownership};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    Pass,
    applied::{AppliedWorkload, ObjectId},
    closing::WHILE_IN_PROGRESS,
    managed_fields,
    untyped::{digest_of, settable_metadata, typed, untyped, without_managed_fields},
};
use crate::{
    Error, Progress,
    api::Objects,
    object::{
        Kind,
        marks::{OWNER_LABEL, mark, marks_of, was_written_by, with_extras},
        texts_in,
    },
    workload::{FollowedKind, is_built_in, objects_in, progress_of_job, remount},
};

/// Holds a digest of the object as it was applied. A comparison of fields would miss one that we have stopped setting.
const APPLIED_ANNOTATION: &str = "occ.dev/applied";
/// Stands in for the owner reference, which a cluster-scoped object cannot have to a namespaced one.
const OWNER_ANNOTATION: &str = "occ.dev/owner";
/// No object has this version. An apply that names it creates the object if there is none, and conflicts otherwise.
const ONLY_IF_ABSENT: &str = "1";
/// Each pod gets a label with this name and 11 further characters, and a label's value has at most 63.
const LONGEST_STATEFUL_SET_NAME: usize = 52;

fn has_too_long_a_name(kind: &Kind, object: &DynamicObject) -> bool {
    kind.is::<StatefulSet>() && object.name_any().len() > LONGEST_STATEFUL_SET_NAME
}

impl Pass {
    /// Applies an object server-side, in the owner's namespace unless its kind has none, and owned by the owner. It
    /// sends no write if the object is as it was last applied. `Ready` waits for each Deployment, StatefulSet, DaemonSet
    /// and Job to roll out. A Job whose content has changed is replaced.
    ///
    /// A new pod template for an existing workload is written once your closure has ended without an error, and once
    /// the owner's other workloads let it have its turn. If more than its files has changed, it is tried here in a dry run.
    ///
    /// While the spec is invalid, an existing object that mounts the last good snapshot is left as it is, so that it
    /// stays in step with its files.
    ///
    /// It gives the object as the server has it or will have it, with its status. `None` means that the pass does
    /// nothing, or that a Job must wait: for a valid spec, or for an earlier one of its name to go. It needs [`rbac::apply`](crate::rbac::apply).
    ///
    /// # Errors
    ///
    /// Fails if a request does. It refuses a Secret: make that a secret file, or [generate](Self::generate_secret) it.
    /// An object of this name that is not ours is left alone, with an error of the kind [`Foreign`](ErrorKind::Foreign).
    pub async fn apply<K>(&self, object: K) -> Result<Option<K>, Error>
    where
        K: Resource<DynamicType = (), Scope: 'static>
            + Clone
            + Debug
            + Serialize
            + DeserializeOwned,
    {
        match self.apply_as(&Kind::of::<K>(), untyped(&object)?).await? {
            Some(stored) => Ok(Some(typed(stored)?)),
            None => Ok(None),
        }
    }

    /// As [`apply`](Self::apply), for a kind that has no Rust type.
    ///
    /// # Errors
    ///
    /// Fails as [`apply`](Self::apply) does.
    pub async fn apply_dynamic(
        &self,
        resource: &ApiResource,
        scope: Scope,
        object: DynamicObject,
    ) -> Result<Option<DynamicObject>, Error> {
        Ok(self
            .apply_as(&Kind::dynamic(resource, scope), object)
            .await?)
    }

    async fn apply_as(
        &self,
        kind: &Kind,
        mut object: DynamicObject,
    ) -> Result<Option<DynamicObject>, DriverError> {
        if kind.is::<Secret>() {
            let message = format!(
                "the Secret {} cannot be applied, since an annotation would show a digest of its values; the \
                 operator's author must use `Files::secret` or `generate_secret` for it",
                object.name_any()
            );
            return Err(DriverError::new(ErrorKind::Invalid, message));
        }
        if !self.owner.is_current() {
            return Ok(None);
        }
        if kind.is::<Job>() || kind.is::<CronJob>() || kind.is::<Pod>() {
            self.mount_snapshots_for_live_copies(&mut object.data);
        }
        self.refuse_mounts_that_cannot_reload(kind, &object)?;
        self.refuse_pods_without_files(kind, &object)?;
        let id = ObjectId::new(kind, &object.name_any());
        self.applied().named.insert(id);

        let applied = Box::pin(self.bring_up_to_date(kind, object)).await;
        match &applied {
            Ok(Some(stored)) => self.note_progress(kind, stored),
            // The author may go on despite the error, but the object is not ready without its workload.
            Err(error) if is_built_in(kind) || self.occ.settings.followed(kind).is_some() => self
                .draft()
                .verdict
                .add_rollout(Rollout::Failed(error.to_string())),
            _ => {}
        }
        applied
    }

    /// A pod that is never asked to reload gets the snapshot. It then runs the new files before any live copy has them.
    pub(super) fn mount_snapshots_for_live_copies(&self, document: &mut Value) {
        for name in self
            .records
            .targets
            .keys()
            .filter(|name| self.has_live_copy(name))
        {
            if let Some(snapshot) = self.active_snapshot(name) {
                remount(document, snapshot);
            }
        }
    }

    fn note_progress(&self, kind: &Kind, stored: &DynamicObject) {
        let description = self
            .objects_of_kind::<DynamicObject>(kind)
            .describe(&stored.name_any());
        let followed = self.occ.settings.followed(kind);
        let view = followed.and_then(|followed| followed.view(stored));
        let is_workload = view.is_some() || kind.is::<Job>();
        let progress = match view {
            _ if is_workload && stored.metadata.deletion_timestamp.is_some() => {
                Rollout::Pending(format!("{description} is being deleted"))
            }
            Some(view)
                if view.state.progress != Progress::Done && has_too_long_a_name(kind, stored) =>
            {
                Rollout::Failed(format!(
                    "{description} can make no pod, since its name is longer than {LONGEST_STATEFUL_SET_NAME} \
                     characters; create the object again under a shorter name"
                ))
            }
            Some(view) => view.state.progress.described_for(&description),
            None if kind.is::<Job>() => progress_of_job(&description, &stored.data["status"]),
            None => Rollout::Done,
        };
        let generation = stored.metadata.generation;
        let state = format!("{description} {generation:?} {progress:?}");
        self.applied().states.insert(state);
        if !is_built_in(kind) {
            for published in self.published.values() {
                let mounted = objects_in(&stored.data, &published.snapshot.series);
                self.applied().mounted.extend(mounted);
            }
        }

        let context = self.occ.server.context.as_ref();
        let is_watched =
            context.is_some_and(|context| context.owned_kinds.contains(&kind.resource));
        let mut draft = self.draft();
        if matches!(progress, Rollout::Pending(_)) && !is_watched {
            draft.look_within(WHILE_IN_PROGRESS);
        }
        draft.verdict.add_rollout(progress);
    }

    /// Creates or changes the object if that is needed, and gives it as the server has it or will have it.
    async fn bring_up_to_date(
        &self,
        kind: &Kind,
        mut object: DynamicObject,
    ) -> Result<Option<DynamicObject>, DriverError> {
        let objects: Objects<DynamicObject> = self.objects_of_kind(kind);
        let name = object.name_any();
        let live = objects.get(&name).await?;
        if kind.is::<StatefulSet>() {
            self.claim_restarts(&mut object, live.as_ref());
        }
        let followed = self.occ.settings.followed(kind);
        let is_stale = self.mounts_stale_snapshot(&object.data);
        // The plan may have the workload mount another live copy, so it needs what the author gave.
        let mut wanted = followed.filter(|_| !is_stale).map(|_| object.clone());
        let mut desired = self.with_marks(kind, object);
        let Some(mut live) = live else {
            if is_stale && kind.is::<Job>() {
                return Ok(None);
            }
            return self.create(kind, desired, wanted).await.map(Some);
        };
        // The cache may have it from a list, whose items do not say what they are.
        live.types.clone_from(&desired.types);
        self.check_that_it_is_ours(kind, &live, &objects.describe(&name))?;
        if is_stale || self.is_as_applied(&desired, &live)? {
            self.follow(followed, &live, wanted, None)?;
            return Ok(Some(live));
        }
        let would_adopt =
            self.marks_for(kind).owner.is_some() && marks_of(&live.metadata).owner.is_none();
        if would_adopt {
            self.check_that_owner_may_adopt().await?;
        }

        let live = self.drop_rolling_update(&objects, &desired, live).await?;
        self.take_over_fields(&objects, &live).await?;
        // With the uid, the apply fails if another object has taken the name meanwhile.
        desired.metadata.uid = live.uid();
        let manager = self.occ.settings.operator.as_str();
        if let Some(followed) = followed
            && live.metadata.deletion_timestamp.is_none()
        {
            if let Some(object) = &wanted
                && let Some(kept) = self
                    .without_held_template(followed, object, &desired, &live)
                    .await?
            {
                desired = self.with_marks(kind, kept.clone());
                wanted = Some(kept);
                if self.is_as_applied(&desired, &live)? {
                    self.follow(Some(followed), &live, wanted, None)?;
                    return Ok(Some(live));
                }
                desired.metadata.uid = live.uid();
            }
            let tried = self
                .try_workload(followed, wanted.as_ref(), &desired, &live)
                .await?;
            if self.is_for_the_plan(followed, &live, &tried) {
                self.follow(Some(followed), &live, wanted, Some(&tried))?;
                return Ok(Some(tried));
            }
        }
        match objects.apply(&desired, manager).await {
            Err(error) if kind.is::<Job>() && error.to_string().contains("field is immutable") => {
                self.replace_job(&objects, &live, desired).await
            }
            applied => {
                let applied = applied?;
                self.follow(followed, &applied, wanted, None)?;
                Ok(Some(applied))
            }
        }
    }

    /// Whether the plan must say when this change of a workload is written. Further pods wait for their own files.
    fn is_for_the_plan(
        &self,
        kind: &FollowedKind,
        live: &DynamicObject,
        tried: &DynamicObject,
    ) -> bool {
        let (Some(old), Some(new)) = (kind.view(live), kind.view(tried)) else {
            return false;
        };
        old.template != new.template
            || (new.state.wanted_pods > old.state.wanted_pods && self.has_files_for_each_pod(tried))
    }

    /// Creates an object. A workload whose files the program must check first is only tried, and left to the plan.
    async fn create(
        &self,
        kind: &Kind,
        desired: DynamicObject,
        wanted: Option<DynamicObject>,
    ) -> Result<DynamicObject, DriverError> {
        let objects = self.objects_of_kind(kind);
        let followed = self.occ.settings.followed(kind);
        let view = followed
            .filter(|_| wanted.is_some())
            .and_then(|followed| followed.view(&desired));
        if !view.is_some_and(|view| self.has_check_for(&view.template)) {
            let created = self.create_by_applying(&objects, desired).await?;
            self.follow(followed, &created, wanted, None)?;
            return Ok(created);
        }
        let tried = objects
            .try_applying(&desired, self.occ.settings.operator.as_str())
            .await?;
        self.follow(followed, &tried, wanted, Some(&tried))?;
        if let Some(workload) = self.applied().workloads.last_mut() {
            workload.is_absent = true;
        }
        Ok(tried)
    }

    /// Hands a workload to the plan at the end of the pass. It does nothing for an object of any other kind.
    fn follow(
        &self,
        kind: Option<&FollowedKind>,
        live: &DynamicObject,
        wanted: Option<DynamicObject>,
        tried: Option<&DynamicObject>,
    ) -> Result<(), DriverError> {
        let Some(kind) = kind.filter(|_| live.metadata.deletion_timestamp.is_none()) else {
            return Ok(());
        };
        let name = live.name_any();
        if !is_built_in(&kind.kind) && kind.view(live).is_none() {
            let message = format!(
                "the operator cannot find the pods of the {} {name}; its author must check the type against the \
                 kind's schema, and implement `Workload::rollout`",
                kind.kind.resource.kind
            );
            return Err(DriverError::new(ErrorKind::Invalid, message));
        }
        let mut applied = self.applied();
        applied
            .workloads
            .retain(|earlier| earlier.kind.id(&earlier.live.name_any()) != kind.id(&name));
        applied.workloads.push(AppliedWorkload {
            kind: kind.clone(),
            live: without_managed_fields(live),
            wanted,
            tried: tried.map(without_managed_fields),
            is_absent: false,
        });
        Ok(())
    }

    /// Writes an object over the one that the server has, whose ownership has been checked, or else creates it.
    pub(super) async fn apply_over(
        &self,
        kind: &Kind,
        object: DynamicObject,
        live: Option<&DynamicObject>,
    ) -> Result<DynamicObject, DriverError> {
        let objects = self.objects_of_kind(kind);
        let mut desired = self.with_marks(kind, object);
        let Some(live) = live else {
            return self.create_by_applying(&objects, desired).await;
        };
        desired.metadata.uid = live.uid();
        objects
            .apply(&desired, self.occ.settings.operator.as_str())
            .await
    }

    /// Creates the object, and conflicts if somebody else has just made one of this name.
    pub(super) async fn create_by_applying(
        &self,
        objects: &Objects<DynamicObject>,
        mut desired: DynamicObject,
    ) -> Result<DynamicObject, DriverError> {
        desired.metadata.uid = None;
        desired.metadata.resource_version = Some(ONLY_IF_ABSENT.to_owned());
        objects
            .apply(&desired, self.occ.settings.operator.as_str())
            .await
    }

    /// What shows that an applied object of this kind is ours.
    pub(super) fn marks_for(&self, kind: &Kind) -> Marks {
        // Only the records of a cluster-scoped owner name a namespace.
        let has_namespaced_owner = self.records.pass.namespace.is_none();
        if kind.is_cluster_scoped && has_namespaced_owner {
            return self
                .marks()
                .owned_by(None)
                .annotation(OWNER_ANNOTATION, self.owner.identity());
        }
        self.marks()
    }

    /// The object as it is sent: with its type, namespace, owner, labels and digest.
    pub(super) fn with_marks(&self, kind: &Kind, mut object: DynamicObject) -> DynamicObject {
        object.types = Some(TypeMeta {
            api_version: kind.resource.api_version.clone(),
            kind: kind.resource.kind.clone(),
        });
        object.metadata.namespace = kind.place_for(self.namespace.as_str()).map(str::to_owned);
        // The object's own labels and annotations beat those that the whole pass sets.
        let authors = with_extras(&marks_of(&object.metadata), &self.extra_marks);
        let ours = self.marks_for(kind).label(OWNER_LABEL, &self.owner.id.uid);
        mark(&mut object.metadata, &with_extras(&ours, &authors));
        let digest = digest_of(&mut object);
        object
            .annotations_mut()
            .insert(APPLIED_ANNOTATION.into(), digest.short(16));
        object
    }

    fn check_that_it_is_ours(
        &self,
        kind: &Kind,
        live: &DynamicObject,
        description: &str,
    ) -> Result<(), DriverError> {
        let settings = &self.occ.settings;
        let former_managers = settings.former_field_managers.iter().map(String::as_str);
        let was_written_by_us = former_managers
            .chain([settings.operator.as_str()])
            .any(|manager| was_written_by(&live.metadata, manager));
        let why = match self.marks_for(kind).ownership_of(&marks_of(&live.metadata)) {
            Ownership::Ours | Ownership::Orphaned => return Ok(()),
            Ownership::Unmarked(_) if was_written_by_us => return Ok(()),
            Ownership::Unmarked(why) => {
                format!("{why}; delete it, or add what it lacks so that the operator takes it over")
            }
            Ownership::Foreign(why) => why,
        };
        let message = format!("{description} is left alone, since {why}");
        Err(DriverError::new(ErrorKind::Foreign, message))
    }

    /// Whether the object mounts files that are behind the spec. Any text in it that names their snapshot counts.
    pub(super) fn mounts_stale_snapshot(&self, document: &Value) -> bool {
        let stale = &self.stale_snapshots;
        !stale.is_empty() && texts_in(document).any(|text| stale.contains(text))
    }

    /// Whether an apply would change nothing, so that the write can be saved.
    pub(super) fn is_as_applied(
        &self,
        desired: &DynamicObject,
        live: &DynamicObject,
    ) -> Result<bool, DriverError> {
        if desired.annotations().get(APPLIED_ANNOTATION)
            != live.annotations().get(APPLIED_ANNOTATION)
        {
            return Ok(false);
        }
        let owned =
            managed_fields::owned_by(live.managed_fields(), self.occ.settings.operator.as_str());
        let rules = [
            Rule::subset(""),
            Rule::empty_is_absent(""),
            Rule::quantity("/**/resources/*/*"),
            Rule::ignore("/status"),
        ];
        let differ = Differ::new(rules, &Formats::default())?;
        let is_in_sync = |desired: &Value, live: &Value| {
            if differ.diff(desired, live).report.is_in_sync() {
                return true;
            }
            // Some differences would outlast an apply. It takes copies to leave those out, so this comes second.
            let mut desired = desired.clone();
            let mut live = live.clone();
            managed_fields::drop_items_of_others(&mut live, owned);
            managed_fields::drop_omitted_zeros(&mut desired, &live, owned);
            differ.diff(&desired, &live).report.is_in_sync()
        };
        let desired_metadata = settable_metadata(&desired.metadata);
        let live_metadata = settable_metadata(&live.metadata);
        Ok(is_in_sync(&desired_metadata, &live_metadata) && is_in_sync(&desired.data, &live.data))
    }

    /// Makes the operator the manager of the fields that it set under a former name, so that an apply can remove them.
    async fn take_over_fields(
        &self,
        objects: &Objects<DynamicObject>,
        live: &DynamicObject,
    ) -> Result<(), DriverError> {
        let settings = &self.occ.settings;
        let Some(entries) = managed_fields::taken_over(
            live.managed_fields(),
            settings.operator.as_str(),
            &settings.former_field_managers,
        ) else {
            return Ok(());
        };
        let patch = decode(&json!([
            {"op": "add", "path": "/metadata/resourceVersion", "value": live.resource_version()},
            {"op": "add", "path": "/metadata/managedFields", "value": entries},
        ]))?;
        objects
            .patch_as(settings.operator.as_str(), &live.name_any(), patch)
            .await?;
        Ok(())
    }
}
