//! Deleting the snapshots that nothing mounts.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use k8s_openapi::api::{
    apps::v1::{ControllerRevision, DaemonSet, Deployment, ReplicaSet, StatefulSet},
    batch::v1::{CronJob, Job},
    core::v1::{ConfigMap, Pod, ReplicationController, Secret},
};
use kube::{Resource, ResourceExt, api::ApiResource, core::PartialObjectMeta};
use occ_core::model::ObjectName;
use occ_driver::{Error, snapshot::Series};

use super::KubeSnapshots;
use crate::{
    api::absent_as_none,
    object::marks::{marks_of, selector_of},
};

/// How long a snapshot that was found in use is taken to be so. Workloads that the pass does not see may
/// stop mounting it too.
const HOLD_LASTS: Duration = Duration::from_secs(3600);
/// The same if a Pod mounts it. The last old pod ends after its workload has stopped changing, so nothing
/// tells the pass.
const HOLD_OF_A_POD_LASTS: Duration = Duration::from_secs(60);

/// What became of the snapshots that were not to be kept.
#[derive(Debug, Default)]
pub(crate) struct Pruned {
    pub(crate) deleted: Vec<ObjectName>,
    pub(crate) in_use: Vec<ObjectName>,
}

/// The snapshots of a series that were found in use, and where.
#[derive(Clone, Debug)]
struct Hold {
    names: BTreeSet<String>,
    holding_kinds: Vec<ApiResource>,
    circumstances: Option<String>,
    found: Instant,
}

impl Hold {
    fn has_lapsed(&self) -> bool {
        let is_of_a_pod = self.holding_kinds.iter().any(|kind| kind.kind == "Pod");
        let lasts = if is_of_a_pod {
            HOLD_OF_A_POD_LASTS
        } else {
            HOLD_LASTS
        };
        self.found.elapsed() > lasts
    }
}

/// The last hold of each series that has one.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeldSnapshots(Arc<Mutex<HashMap<String, Hold>>>);

impl HeldSnapshots {
    fn by_series(&self) -> MutexGuard<'_, HashMap<String, Hold>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remember(&self, series: String, hold: Hold) {
        let mut holds = self.by_series();
        // Before the map grows, drop the holds of series that no longer exist.
        if holds.len() == holds.capacity() {
            holds.retain(|_, earlier| earlier.found.elapsed() < 2 * HOLD_LASTS);
        }
        if hold.names.is_empty() {
            holds.remove(&series);
        } else {
            holds.insert(series, hold);
        }
    }
}

/// The kinds that can mount a snapshot, in the order in which they are searched. Each comes before the kinds
/// that it creates, so a pod template that moves from one to the next during the search is not missed.
pub(crate) fn mounting_kinds() -> [ApiResource; 9] {
    [
        ApiResource::erase::<CronJob>(&()),
        ApiResource::erase::<Job>(&()),
        ApiResource::erase::<Deployment>(&()),
        ApiResource::erase::<StatefulSet>(&()),
        ApiResource::erase::<DaemonSet>(&()),
        ApiResource::erase::<ControllerRevision>(&()),
        ApiResource::erase::<ReplicaSet>(&()),
        ApiResource::erase::<ReplicationController>(&()),
        ApiResource::erase::<Pod>(&()),
    ]
}

impl KubeSnapshots {
    pub(crate) async fn delete_unused(
        &self,
        series: &Series,
        keep: &[ObjectName],
    ) -> Result<Pruned, Error> {
        let namespace = series.namespace.as_str();
        let old_public = self.old_objects::<ConfigMap>(series, keep).await?;
        let mut old_secret = Vec::new();
        if self.prunes_secrets {
            old_secret = self.old_objects::<Secret>(series, keep).await?;
        }
        let mut names: BTreeSet<String> = old_public.iter().map(ResourceExt::name_any).collect();
        names.extend(old_secret.iter().map(ResourceExt::name_any));
        let mut pruned = Pruned::default();
        if names.is_empty() {
            return Ok(pruned);
        }

        let used = self.in_use(series, names).await?;
        self.delete_unless_used(namespace, &old_public, &used, &mut pruned)
            .await?;
        self.delete_unless_used(namespace, &old_secret, &used, &mut pruned)
            .await?;
        Ok(pruned)
    }

    /// Which of the names some pod, or something that can make one, holds. Only a fresh look at every kind can show
    /// that a name is free, but less will do to show that all are still held.
    async fn in_use(
        &self,
        series: &Series,
        names: BTreeSet<String>,
    ) -> Result<BTreeSet<String>, Error> {
        let namespace = series.namespace.as_str();
        let key = format!("{namespace}/{}", selector_of(&series.marks));
        let earlier = self.held.by_series().get(&key).cloned();
        if let Some(earlier) = earlier.filter(|earlier| names.is_subset(&earlier.names)) {
            let is_unchanged =
                self.circumstances.is_some() && self.circumstances == earlier.circumstances;
            if is_unchanged && !earlier.has_lapsed() {
                return Ok(names);
            }
            let hold = self
                .search(namespace, &names, &earlier.holding_kinds)
                .await?;
            if hold.names == names {
                self.held.remember(key, hold);
                return Ok(names);
            }
        }
        let hold = self.search(namespace, &names, &mounting_kinds()).await?;
        self.held.remember(key, hold.clone());
        Ok(hold.names)
    }

    async fn search(
        &self,
        namespace: &str,
        names: &BTreeSet<String>,
        kinds: &[ApiResource],
    ) -> Result<Hold, Error> {
        let mut hold = Hold {
            names: BTreeSet::new(),
            holding_kinds: Vec::new(),
            circumstances: self.circumstances.clone(),
            found: Instant::now(),
        };
        for kind in kinds {
            let found_before = hold.names.len();
            // Parsing a namespace's workloads and pods would take many times their size.
            let objects = self.server.fresh().raw(kind, Some(namespace));
            for object in objects.list("").await? {
                let held = names
                    .iter()
                    .filter(|name| object.json().contains(&format!("\"{name}\"")));
                hold.names.extend(held.cloned());
            }
            if hold.names.len() > found_before {
                hold.holding_kinds.push(kind.clone());
            }
            if hold.names == *names {
                break;
            }
        }
        Ok(hold)
    }

    async fn old_objects<K: Resource<DynamicType = ()> + Clone>(
        &self,
        series: &Series,
        keep: &[ObjectName],
    ) -> Result<Vec<PartialObjectMeta<K>>, Error> {
        let objects = self
            .server
            .objects::<PartialObjectMeta<K>>(series.namespace.as_str());
        let mut listed = objects.list(&selector_of(&series.marks)).await?;
        listed.retain(|object| {
            let is_kept = keep.iter().any(|name| name.as_str() == object.name_any());
            !is_kept && series.includes(&marks_of(&object.metadata))
        });
        Ok(listed)
    }

    async fn delete_unless_used<K: Resource<DynamicType = ()>>(
        &self,
        namespace: &str,
        old: &[PartialObjectMeta<K>],
        used: &BTreeSet<String>,
        pruned: &mut Pruned,
    ) -> Result<(), Error> {
        let objects = self.server.objects::<PartialObjectMeta<K>>(namespace);
        for object in old {
            let name = ObjectName::new(object.name_any())?;
            if used.contains(name.as_str()) {
                pruned.in_use.push(name);
            } else {
                absent_as_none(objects.delete(object).await)?;
                pruned.deleted.push(name);
            }
        }
        Ok(())
    }
}
