//! A copy of each target's record on its active snapshot. A status may be wiped, as by a restore from a backup, and
//! what has crashed or is healthy cannot be read from the pods once they have gone back.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Resource, ResourceExt, api::ObjectMeta, core::PartialObjectMeta};
use occ_core::{
    delivery::Duty,
    format::decode,
    jiff::Timestamp,
    management::ManagementPolicy,
    model::{FileName, ObjectName},
};
use occ_driver::{
    Error,
    snapshot::{Series, SnapshotRef},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    Pass, clock,
    object::marks::{annotation, marks_of, selector_of},
    pass::closing::AFTER_A_SIDE_PROBLEM,
    snapshots::{SnapshotLog, StoredFiles},
    status::{
        SecretSources,
        records::{DeliveryRecord, LiveCopy, TargetRecord},
    },
    workload::is_live_copy,
};

const BACKUP_ANNOTATION: &str = "occ.dev/record";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Backup {
    /// Earlier snapshots keep their copies, so the latest one counts.
    written: Timestamp,
    active: SnapshotRef,
    /// The objects of the snapshots before it that pruning keeps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<Vec<ObjectName>>,
    delivery: DeliveryRecord,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secret_sources: Option<SecretSources>,
    #[serde(default)]
    workloads: BTreeSet<String>,
}

impl Backup {
    fn on(object: &ObjectMeta) -> Option<Self> {
        serde_json::from_str(annotation(object, BACKUP_ANNOTATION)?).ok()
    }

    /// It gives `None` while the target has had only one snapshot, which then says all that there is to know.
    fn of(record: &TargetRecord, workloads: &BTreeSet<String>) -> Option<Self> {
        let mut delivery = record.delivery.as_deref()?.clone();
        if !delivery.needs_backup && delivery.rejected.is_none() {
            return None;
        }
        // The next look finds these out again, so a change of one is not worth a write.
        delivery.pods = None;
        delivery.warned = None;
        delivery.next_start = None;
        delivery.duty = delivery.duty.or(Some(Duty::Author));
        if let Some(copy) = &mut delivery.live_copy {
            *copy = LiveCopy::new(copy.objects.clone());
        }
        let mut secret_sources = record.secret_sources.clone();
        if let Some(sources) = &mut secret_sources {
            sources.generation = None;
        }
        Some(Self {
            written: clock::now(),
            active: record.snapshots.active()?.clone(),
            earlier: record.snapshots.earlier().to_vec(),
            workloads: workloads.clone(),
            delivery,
            secret_sources,
        })
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        let at_the_same_time = Self {
            written: other.written,
            ..self.clone()
        };
        at_the_same_time == *other
    }
}

impl Pass {
    /// A failure is reported, and holds nothing back.
    pub(super) async fn back_up_records(&self) {
        if self.policy == ManagementPolicy::Observe {
            return;
        }
        for record in self.records.targets.values() {
            let Some(backup) = Backup::of(record, &self.records.pass.workloads) else {
                continue;
            };
            let stored = match (&backup.active.public, &backup.active.secret) {
                (Some(part), _) => {
                    self.put_backup::<ConfigMap>(part.name.as_str(), &backup)
                        .await
                }
                (_, Some(part)) => self.put_backup::<Secret>(part.name.as_str(), &backup).await,
                (None, None) => Ok(()),
            };
            if let Err(error) = stored {
                let mut draft = self.draft();
                draft.verdict.remark(format!(
                    "the operator could not yet note on a snapshot how the pods fare, and will try again: {error}"
                ));
                draft.look_within(AFTER_A_SIDE_PROBLEM);
            }
        }
    }

    async fn put_backup<K>(&self, name: &str, backup: &Backup) -> Result<(), Error>
    where
        K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
    {
        let Some(found) = self.objects::<PartialObjectMeta<K>>().get(name).await? else {
            return Ok(());
        };
        let is_ours = self.marks().mismatch(&marks_of(&found.metadata)).is_none();
        if !is_ours || Backup::on(&found.metadata).is_some_and(|old| old.says_the_same_as(backup)) {
            return Ok(());
        }
        // The copy undoes nothing that a user has done, so it is right even if the spec has just changed.
        let objects = self.objects::<K>().without_spec_check();
        if let Some(mut object) = objects.get(name).await? {
            let text = json!(backup).to_string();
            object
                .annotations_mut()
                .insert(BACKUP_ANNOTATION.into(), text);
            objects.save(&object).await?;
        }
        Ok(())
    }

    /// Makes a target's record again from its snapshots, if the status has none.
    pub(in crate::pass) async fn recover_record(&mut self, name: &str) -> Result<(), Error> {
        if self.records.targets.contains_key(name) {
            return Ok(());
        }
        let series = self.series(name, None)?;
        let mut config_maps = self.objects_of_series::<ConfigMap>(&series).await?;
        let mut secrets = self.objects_of_series::<Secret>(&series).await?;
        let backups = config_maps.iter().chain(&secrets).filter_map(Backup::on);
        if let Some(backup) = backups.max_by_key(|backup| backup.written) {
            self.records.pass.workloads.extend(backup.workloads);
            let record = self.records.target_mut(name);
            record.snapshots = SnapshotLog::new(backup.active, backup.earlier);
            record.delivery = Some(Box::new(backup.delivery));
            record.secret_sources = backup.secret_sources;
            return Ok(());
        }

        for objects in [&mut config_maps, &mut secrets] {
            objects.retain(|object| !object.name.as_ref().is_some_and(|name| is_live_copy(name)));
        }
        if config_maps.len() > 1 || secrets.len() > 1 {
            return Ok(());
        }
        let only = StoredFiles {
            config_map: config_maps.pop().and_then(|object| object.name),
            secret: secrets.pop().and_then(|object| object.name),
        };
        if let Some(snapshot) = self.reference_to(name, &only).await? {
            self.records.target_mut(name).snapshots = SnapshotLog::new(snapshot, Vec::new());
        }
        Ok(())
    }

    /// It gives `None` if there are no such objects.
    async fn reference_to(
        &self,
        name: &str,
        stored: &StoredFiles,
    ) -> Result<Option<SnapshotRef>, Error> {
        let files = stored
            .read(&self.occ.server, self.namespace.as_str())
            .await?;
        let Some(files) = files.filter(|_| stored.names().next().is_some()) else {
            return Ok(None);
        };
        let part = |object: &Option<String>, files: Vec<&FileName>| {
            Some(json!({"name": object.as_ref()?, "files": files}))
        };
        Ok(Some(decode(&json!({
            "series": self.object_name(name)?,
            "public": part(&stored.config_map, files.public().keys().collect()),
            "secret": part(&stored.secret, files.secret().keys().collect()),
        }))?))
    }

    /// The snapshots and live copies of this kind that are ours, or that an earlier owner of this name has left.
    pub(super) async fn objects_of_series<K>(
        &self,
        series: &Series,
    ) -> Result<Vec<ObjectMeta>, Error>
    where
        K: Resource<DynamicType = ()> + Clone,
    {
        let mut found = Vec::new();
        if K::kind(&()) == Secret::kind(&()) && !self.occ.settings.uses_secrets {
            return Ok(found);
        }
        let objects = self.objects::<PartialObjectMeta<K>>();
        for object in objects.list(&selector_of(&series.marks)).await? {
            if series.marks.mismatch(&marks_of(&object.metadata)).is_none() {
                found.push(object.metadata);
            }
        }
        Ok(found)
    }
}
