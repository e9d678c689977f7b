//! Deleting what a pass no longer names.

use std::time::Duration;

use k8s_openapi::api::{batch::v1::Job, core::v1::ConfigMap};
use kube::{
    ResourceExt,
    api::{DeleteParams, DynamicObject, Preconditions},
    core::PartialObjectMeta,
};
use occ_core::management::{Condition, ConditionKind, Event, ManagementPolicy, Reason};
use occ_driver::{Error, Marks, Owner, Ownership, Target};

use super::{Pass, applied::ObjectId};
use crate::{
    Occ,
    api::{Objects, absent_as_none},
    object::{
        Kind,
        marks::{MANAGER_LABEL, OWNER_LABEL, marks_of, selector_of},
    },
    status::records::TargetRecord,
};

/// Nothing that the operator watches says when the last pod of a retired workload has gone.
const WHILE_PODS_END: Duration = Duration::from_secs(5);

type Metadata = PartialObjectMeta<DynamicObject>;

/// An object that was applied for the owner, and that this pass has not named.
struct Unwanted {
    objects: Objects<Metadata>,
    object: Metadata,
}

impl Pass {
    /// Says that the pass has named everything that the spec asks for. Call it last in your closure, so that an early
    /// return deletes nothing.
    ///
    /// What [`Settings::retire`](crate::Settings::retire) and [`Settings::retire_targets`](crate::Settings::retire_targets)
    /// cover, and this pass has not named, is then deleted. Nothing is if the pass has an error, waits, or has a
    /// workload that has failed.
    pub fn retire_the_rest(&mut self) {
        self.has_named_everything = true;
    }

    /// Retires what the pass has not named. Under Observe it only reports that, and after a problem it does neither.
    pub(super) async fn retire_or_report(&mut self) -> Result<(), Error> {
        if !self.has_named_everything {
            return Ok(());
        }
        let verdict = self.draft().verdict.clone();
        if verdict.may_retire(self.policy) {
            return self.retire().await;
        }
        if self.policy == ManagementPolicy::Observe && verdict.is_complete() {
            return self.report_what_enforce_would_retire().await;
        }
        Ok(())
    }

    async fn report_what_enforce_would_retire(&self) -> Result<(), Error> {
        let mut unwanted = Vec::new();
        for Unwanted { objects, object } in self.unwanted_objects().await? {
            unwanted.push(objects.describe(&object.name_any()));
        }
        for name in self.unwanted_targets() {
            unwanted.push(format!(
                "the ConfigMaps and Secrets of the configuration `{name}`"
            ));
        }
        if !unwanted.is_empty() {
            let message = format!(
                "Enforce would delete {}, which the spec no longer asks for; restore the spec, or switch the \
                 management policy to Enforce",
                unwanted.join(", ")
            );
            let drifted = Condition::new(
                ConditionKind::ConfigApplied,
                false,
                Reason::Drifted,
                message,
            );
            self.draft().verdict.add("no longer in the spec", drifted);
        }
        Ok(())
    }

    async fn retire(&mut self) -> Result<(), Error> {
        let unwanted_objects = self.unwanted_objects().await?;
        let unwanted_targets = self.unwanted_targets();
        self.forget_unnamed_jobs();
        if unwanted_objects.is_empty() && unwanted_targets.is_empty() {
            return Ok(());
        }
        // A newer spec may want them again.
        if !self.owner.is_still_current().await? {
            return Ok(());
        }
        for Unwanted { objects, object } in unwanted_objects {
            delete_with_dependents(&objects, &object).await?;
            self.announce_retirement(&objects.describe(&object.name_any()));
        }
        for name in unwanted_targets {
            self.retire_target(&name).await?;
        }
        Ok(())
    }

    async fn unwanted_objects(&self) -> Result<Vec<Unwanted>, Error> {
        let mut unwanted = Vec::new();
        for kind in &self.occ.settings.retired_kinds {
            let objects: Objects<Metadata> = self.objects_of_kind(kind);
            let selector = applied_for(&self.occ, &self.owner.id);
            for object in objects.list(&selector).await? {
                let id = ObjectId::new(kind, &object.name_any());
                let is_named = self.applied().named.contains(&id);
                let ownership = self
                    .marks_for(kind)
                    .ownership_of(&marks_of(&object.metadata));
                let is_ours = ownership == Ownership::Ours;
                if is_ours && !is_named && object.metadata.deletion_timestamp.is_none() {
                    unwanted.push(Unwanted {
                        objects: objects.clone(),
                        object,
                    });
                }
            }
        }
        Ok(unwanted)
    }

    fn unwanted_targets(&self) -> Vec<String> {
        if !self.occ.settings.retires_targets {
            return Vec::new();
        }
        let named = &self.named_targets;
        self.records
            .targets
            .keys()
            .filter(|name| !named.contains(*name))
            .cloned()
            .collect()
    }

    fn forget_unnamed_jobs(&mut self) {
        let named = self.applied().named.clone();
        let kind = Kind::of::<Job>();
        self.records
            .pass
            .jobs
            .retain(|name, _| named.contains(&ObjectId::new(&kind, name)));
    }

    /// Deletes a target, its history and its snapshots. Its record goes last, so that the next pass takes up an
    /// interrupted retirement.
    async fn retire_target(&mut self, name: &str) -> Result<(), Error> {
        // The record may be that of an author's own kind of target. If its name is no valid object name,
        // there is nothing to delete.
        let Ok(target) = self.config_map_target(name) else {
            self.records.targets.remove(name);
            return Ok(());
        };
        let config_maps = self.objects::<PartialObjectMeta<ConfigMap>>();
        // The read makes `last_seen_as_ours` give the ConfigMap, if it exists and is ours.
        target.read().await?;
        if let Some(object) = target.last_seen_as_ours() {
            absent_as_none(config_maps.delete(&object).await)?;
            self.announce_retirement(&config_maps.describe(&object.name_any()));
        }
        let history = target.history_marks();
        for object in config_maps.list(&selector_of(&history)).await? {
            if history.ownership_of(&marks_of(&object.metadata)) == Ownership::Ours {
                absent_as_none(config_maps.delete(&object).await)?;
            }
        }

        // If the target is wanted again, it starts afresh: Seed fills it, and no deleted snapshot is mounted.
        *self.records.target_mut(name) = TargetRecord::default();
        let series = self.series(name, None)?;
        let pruned = self.occ.snapshots().delete_unused(&series, &[]).await?;
        if pruned.in_use.is_empty() {
            self.records.targets.remove(name);
        } else {
            self.draft().look_within(WHILE_PODS_END);
        }
        Ok(())
    }

    fn announce_retirement(&self, description: &str) {
        let message = format!("{description} was deleted, since the spec no longer asks for it");
        self.draft()
            .events
            .push(Event::normal(Reason::Retired, message));
    }
}

/// Deletes the owner's cluster-scoped objects, which Kubernetes does not delete with a namespaced owner.
pub(crate) async fn delete_cluster_scoped(occ: &Occ, owner: &Owner) -> Result<(), Error> {
    for kind in &occ.settings.retired_kinds {
        if kind.is_cluster_scoped {
            let objects: Objects<Metadata> = occ.server.of_kind(kind, "");
            for object in objects.list(&applied_for(occ, owner)).await? {
                delete_with_dependents(&objects, &object).await?;
            }
        }
    }
    Ok(())
}

/// Selects the objects that were applied for this owner.
fn applied_for(occ: &Occ, owner: &Owner) -> String {
    selector_of(
        &Marks::default()
            .label(MANAGER_LABEL, occ.settings.operator.as_str())
            .label(OWNER_LABEL, &owner.uid),
    )
}

/// Deletes this very object, whatever its version: a workload's version changes all the time, with its status.
async fn delete_with_dependents(
    objects: &Objects<Metadata>,
    object: &Metadata,
) -> Result<(), Error> {
    let only_this_object = Preconditions {
        uid: object.uid(),
        resource_version: None,
    };
    let params = DeleteParams::background().preconditions(only_this_object);
    absent_as_none(objects.delete_with(&object.name_any(), &params).await)?;
    Ok(())
}
