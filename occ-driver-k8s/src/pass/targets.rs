//! `keep`, which is for targets of the author's own, and the steps that `sync` shares with it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::core::PartialObjectMeta;
use occ_core::{
    files::Rendered,
    management::{Condition, ConditionKind, Desired, Event, ManagementPolicy, Outcome, Reason},
    model::{DigestKey, WriterId},
};
use occ_driver::{
    Error as DriverError, Reconciler, Target,
    snapshot::{Series, SnapshotRef},
};

use super::{Active, Pass};
use crate::{
    ConfigMapTarget, Error, object::marks::MANAGER_LABEL, operator::digest_key,
    snapshots::Publisher, workload::names_of,
};

/// What `apply` does with an existing object that mounts the last good snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MountingObjects {
    /// The files are behind the spec, so the object must not move on without them.
    Hold,
    /// The policy keeps the files from following the spec, which is no reason to hold the object.
    Apply,
}

impl Pass {
    /// Keeps a target of your own under the policy. `name` is its key in the status.
    ///
    /// ```
    /// use occ::management::Desired;
    /// use serde_json::json;
    /// use occ::{Pass, Error, driver::Target};
    ///
    /// async fn work(pass: &mut Pass, gateway: &dyn Target) -> Result<(), Error> {
    ///     pass.keep("gateway", gateway, &Desired::new(json!({"timeout": 30}))).await?;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the digest key cannot be loaded. Problems of the target are no errors: the conditions report them.
    pub async fn keep(
        &mut self,
        name: &str,
        target: &dyn Target,
        desired: &Desired,
    ) -> Result<Option<&Outcome>, Error> {
        if self.owner.is_current() {
            self.keep_own_target(name, target, desired).await?;
        }
        Ok(self.outcome(name))
    }

    async fn keep_own_target(
        &mut self,
        name: &str,
        target: &dyn Target,
        desired: &Desired,
    ) -> Result<(), DriverError> {
        self.named_targets.insert(name.to_owned());
        let key = self.key_for(desired, false).await?;
        let outcome = self
            .reconcile(name, target, desired, self.writer()?, key)
            .await;
        self.report_outcome(name, outcome).await;
        Ok(())
    }

    /// The digest key, if this document or its secret files need one.
    pub(super) async fn key_for(
        &mut self,
        desired: &Desired,
        has_secret_files: bool,
    ) -> Result<Option<DigestKey>, DriverError> {
        if desired.document.is_err() {
            // The stored digests may be keyed, and an invalid document does not tell.
            return Ok(self.occ.existing_digest_key().await);
        }
        if !has_secret_files && !desired.needs_digest_key() {
            return Ok(None);
        }
        if self.policy == ManagementPolicy::Observe {
            // Loading the key may create it. Observe stores no digest, so any key will do.
            return match self.occ.existing_digest_key().await {
                Some(key) => Ok(Some(key)),
                None => Ok(Some(DigestKey::new(digest_key::random()?)?)),
            };
        }
        let key = self
            .occ
            .digest_key_expecting(self.records.pass.key_id.as_deref())
            .await?;
        self.records.pass.key_id = Some(digest_key::id_of(&key));
        Ok(Some(key))
    }

    pub(super) fn config_map_target(&self, name: &str) -> Result<ConfigMapTarget, DriverError> {
        let record = self.records.targets.get(name);
        let known_uid = record.and_then(|record| record.uid.clone());
        let mut target = self
            .occ
            .target(self.namespace.clone(), self.object_name(name)?);
        target.owner = Some(self.owner.id.clone());
        Ok(target
            .with_extra_marks(self.extra_marks.clone())
            .known_by_uid(known_uid))
    }

    /// The series that a target's snapshots belong to. Without `rendered`, it has the default limits.
    pub(super) fn series(
        &self,
        name: &str,
        rendered: Option<&Rendered>,
    ) -> Result<Series, DriverError> {
        let mut series = Series::new(self.namespace.clone(), self.object_name(name)?);
        series.marks = series
            .marks
            .label(MANAGER_LABEL, self.occ.settings.operator.as_str())
            .owned_by(self.owner.id.clone());
        series.limits = rendered.map(|rendered| rendered.limits).unwrap_or_default();
        Ok(series)
    }

    pub(super) fn publisher(&self, series: Series, key: Option<DigestKey>) -> Publisher {
        let mut snapshots = self.occ.snapshots();
        snapshots.extra_marks = self.extra_marks.clone();
        snapshots.checked = Some(self.checked_snapshots.clone());
        if self.occ.server.context.is_some() {
            // While these stay the same, a snapshot that was in use a moment ago is taken to be in use still.
            let states = &self.applied().states;
            snapshots.circumstances = Some(format!("{:?} {states:?}", self.owner.generation));
        }
        Publisher::new(snapshots, series)
            .digest_key(key)
            .keep_last(self.occ.settings.kept_snapshots)
    }

    /// Notes targets as wanted. A new one that could be retired is stored first, or a crash might leave objects that
    /// no record names.
    pub(super) async fn name_targets(&mut self, names: &[String]) -> Result<(), DriverError> {
        self.named_targets.extend(names.iter().cloned());
        let has_new = names
            .iter()
            .any(|name| !self.records.targets.contains_key(name));
        for name in names {
            // This adds the record if there is none.
            self.records.target_mut(name);
        }
        if has_new && self.occ.settings.retires_targets {
            self.store_records_ahead().await?;
        }
        Ok(())
    }

    /// Brings one target in line with the policy.
    pub(super) async fn reconcile(
        &self,
        name: &str,
        target: &dyn Target,
        desired: &Desired,
        writer: WriterId,
        key: Option<DigestKey>,
    ) -> Outcome {
        let settings = &self.occ.settings;
        let record = self
            .records
            .targets
            .get(name)
            .map(|record| record.target.clone())
            .unwrap_or_default();
        let mut reconciler = Reconciler::from(settings.planner(writer, key));
        reconciler.deadline = settings.deadline;
        reconciler
            .reconcile(target, self.policy, desired, &record)
            .await
    }

    /// Puts a target's outcome into the records, the conditions and the events.
    pub(super) async fn report_outcome(&mut self, name: &str, outcome: Outcome) {
        self.records.target_mut(name).target = outcome.record().clone();
        {
            let mut draft = self.draft();
            for condition in outcome.conditions() {
                draft.verdict.add(name, condition.clone());
            }
            draft.look_within(outcome.next_look);
            draft.pause_for(outcome.retry_after);
        }
        if outcome.wrote {
            // These go out at once. If the operator crashed before the end of this pass, no later one would send them.
            self.owner
                .announce(&self.occ, outcome.events.to_vec())
                .await;
        } else {
            self.draft().events.extend_from_slice(&outcome.events);
        }
        self.outcomes.insert(name.to_owned(), outcome);
    }

    /// Reports a problem of a target that its outcome does not hold, with an event unless it is known already.
    pub(super) fn report_problem(&self, name: &str, reason: Reason, message: String) {
        let mut draft = self.draft();
        if !self.owner.has_reported(&message) {
            draft.events.push(Event::warning(reason, &message));
        }
        draft.verdict.add(
            name,
            Condition::new(ConditionKind::ConfigApplied, false, reason, message),
        );
    }

    pub(super) fn active_snapshot(&self, name: &str) -> Option<&SnapshotRef> {
        self.records.snapshots(name)?.active()
    }

    /// The active snapshot, or its live copy if the pods reload.
    fn mounted_objects(&self, name: &str) -> Option<SnapshotRef> {
        match self.published.get(name) {
            Some(published) => Some(published.to_mount.clone()),
            None => self.records.targets.get(name)?.mounted().cloned(),
        }
    }

    /// Reports that new files did not get as far as the pods, and gives the last good ones.
    pub(super) async fn keep_last_good(
        &mut self,
        name: &str,
        error: DriverError,
    ) -> Option<Active> {
        self.report_problem(name, error.reason(), error.to_string());
        self.draft().pause_for(error.retry_after);
        self.draft().look_within(Error::from(error).pause());
        self.last_good_active(name, MountingObjects::Hold).await
    }

    /// Keeps the pods on their last good values, but not on old secrets or on files that they fail on. It says whether
    /// it could. `today` is the spec's rendering, which may have been refused.
    pub(super) async fn carry_on(&mut self, name: &str, today: Option<&Rendered>) -> bool {
        if let Some(rejected) = self.rejection_of(name)
            && self.policy != ManagementPolicy::Observe
        {
            self.draft().verdict.remark(rejected.message.clone());
        }
        let Some(today) = today else { return false };
        match Box::pin(self.give_last_good_to_pods(name, today)).await {
            Ok(is_given) => is_given,
            Err(error) => {
                self.draft().verdict.remark(error.to_string());
                false
            }
        }
    }

    /// Stores new active snapshots before the author's code can act on them. An owner with workloads whose pods are
    /// followed has them stored with its plan, which saves a write.
    pub(super) async fn store_new_snapshots_ahead(&mut self) -> Result<(), DriverError> {
        if self.records.pass.workloads.is_empty() && self.has_replaced_a_snapshot() {
            self.store_records_ahead().await?;
        }
        Ok(())
    }

    /// The snapshot that this pass has just published.
    pub(super) fn fresh_active(&mut self, name: &str) -> Option<Active> {
        let snapshot = self.active_snapshot(name)?.clone();
        let mut uids = BTreeMap::new();
        for object in snapshot.names() {
            if let Some(uid) = self.checked_snapshots.uid_of(object.as_str()) {
                uids.insert(object.to_string(), uid);
            }
        }
        self.records.target_mut(name).snapshot_uids = uids;
        Some(Active {
            snapshot: self.mounted_objects(name)?,
            rendered: Some(self.published.get(name)?.rendered.clone()),
        })
    }

    /// The snapshot of an earlier pass, for when this one has published none. It is reported if it has been deleted.
    pub(super) async fn last_good_active(
        &mut self,
        name: &str,
        mounting_objects: MountingObjects,
    ) -> Option<Active> {
        let snapshot = self.mounted_objects(name)?;
        if mounting_objects == MountingObjects::Hold {
            self.stale_snapshots.extend(names_of(&snapshot));
            self.stale_snapshots
                .extend(self.active_snapshot(name).map(names_of).unwrap_or_default());
        }
        match self.missing_part(&snapshot).await {
            Ok(None) => {}
            Ok(Some(object)) => {
                let message = format!(
                    "{object}, which the pods mount, was deleted, so no new pod can start; \
                     the operator makes it again once the spec is valid and the management policy is Enforce"
                );
                self.report_problem(name, Reason::SnapshotMissing, message);
            }
            Err(error) => self.draft().verdict.remark(error.to_string()),
        }
        Some(Active {
            snapshot,
            rendered: None,
        })
    }

    /// An object of the snapshot that does not exist, in words.
    async fn missing_part(&self, snapshot: &SnapshotRef) -> Result<Option<String>, DriverError> {
        let config_maps = self.objects::<PartialObjectMeta<ConfigMap>>();
        if let Some(part) = &snapshot.public
            && config_maps.get(part.name.as_str()).await?.is_none()
        {
            return Ok(Some(config_maps.describe(part.name.as_str())));
        }
        let secrets = self.objects::<PartialObjectMeta<Secret>>();
        if let Some(part) = &snapshot.secret
            && secrets.get(part.name.as_str()).await?.is_none()
        {
            return Ok(Some(secrets.describe(part.name.as_str())));
        }
        Ok(None)
    }
}
