//! Snapshots as immutable ConfigMaps and Secrets.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use k8s_openapi::{
    ByteString,
    api::{
        apps::v1::{ControllerRevision, DaemonSet, Deployment, ReplicaSet, StatefulSet},
        batch::v1::{CronJob, Job},
        core::v1::{ConfigMap, Pod, ReplicationController, Secret},
    },
};
use kube::{Client, Resource, ResourceExt, api::ApiResource, core::PartialObjectMeta};
use occ_core::model::ObjectName;
use occ_driver::{
    Deadline, Error, ErrorKind, Marks,
    snapshot::{Series, Snapshot, SnapshotDriver, SnapshotPart},
};
use serde_json::Value;

use crate::{
    api::{Server, absent_as_none},
    marks::{mark, marks_of, new_metadata, selector_of, with_extras},
};

/// A snapshot as plain objects, for authors who apply everything themselves.
#[derive(Clone)]
#[non_exhaustive]
pub struct SnapshotObjects {
    /// The public files, if there are any.
    pub config_map: Option<ConfigMap>,
    /// The secret files, if there are any.
    pub secret: Option<Secret>,
}

impl From<&Snapshot> for SnapshotObjects {
    fn from(snapshot: &Snapshot) -> Self {
        let (files, reference) = (snapshot.files(), snapshot.reference());
        let metadata = |part: &SnapshotPart| {
            new_metadata(
                snapshot.namespace().as_str(),
                part.name.as_str(),
                snapshot.marks(),
            )
        };
        let config_map = reference.public.as_ref().map(|part| ConfigMap {
            metadata: metadata(part),
            data: Some(
                files
                    .public()
                    .iter()
                    .map(|(name, text)| (name.to_key(), text.clone()))
                    .collect(),
            ),
            immutable: Some(true),
            ..ConfigMap::default()
        });
        let secret = reference.secret.as_ref().map(|part| Secret {
            metadata: metadata(part),
            data: Some(
                files
                    .secret()
                    .iter()
                    .map(|(name, content)| (name.to_key(), ByteString(content.expose().into())))
                    .collect(),
            ),
            immutable: Some(true),
            ..Secret::default()
        });
        Self { config_map, secret }
    }
}

/// Shows no secret file.
impl std::fmt::Debug for SnapshotObjects {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let secret = self.secret.as_ref().map(ResourceExt::name_any);
        f.debug_struct("SnapshotObjects")
            .field("config_map", &self.config_map)
            .field("secret", &secret)
            .finish()
    }
}

/// The [`SnapshotDriver`] for Kubernetes. The [`rbac`](crate::rbac) module has the rules for each of its jobs.
#[derive(Clone, Debug)]
#[must_use]
pub struct KubeSnapshots {
    pub(crate) server: Server,
    pub(crate) prunes_secrets: bool,
    /// The author's labels and annotations for new snapshots.
    pub(crate) extra_marks: Marks,
}

impl KubeSnapshots {
    /// A driver that uses this client.
    pub fn new(client: Client) -> Self {
        Self {
            server: Server::new(client),
            prunes_secrets: true,
            extra_marks: Marks::new(),
        }
    }

    /// How long each request may take.
    pub fn deadline(mut self, deadline: impl Into<Deadline>) -> Self {
        self.server.deadline = deadline.into();
        self
    }

    /// Prunes ConfigMaps alone, for operators that have no secret files and no rights on Secrets.
    pub fn without_secrets(self) -> Self {
        Self {
            prunes_secrets: false,
            ..self
        }
    }

    /// Which of the names some pod, or something that can make one, holds anywhere.
    async fn in_use<'a>(
        &self,
        namespace: &str,
        names: &BTreeSet<&'a str>,
    ) -> Result<BTreeSet<&'a str>, Error> {
        let mut used = BTreeSet::new();
        for kind in mounting_kinds() {
            for object in self.server.dynamic(&kind, Some(namespace)).list("").await? {
                used.extend(texts_in(&object.data).filter_map(|text| names.get(text)));
            }
        }
        Ok(used)
    }
}

/// Every text in a document. A pod can name a snapshot in many places, and all of them count.
pub(crate) fn texts_in(document: &Value) -> impl Iterator<Item = &str> {
    let mut pending = vec![document];
    std::iter::from_fn(move || {
        while let Some(value) = pending.pop() {
            match value {
                Value::Object(map) => pending.extend(map.values()),
                Value::Array(items) => pending.extend(items),
                Value::String(text) => return Some(text.as_str()),
                _ => {}
            }
        }
        None
    })
}

/// Owners come before what they make, so a template that is handed down meanwhile is seen in one of them.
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

fn check_stable(object: &impl ResourceExt, immutable: Option<bool>) -> Result<(), Error> {
    let (kind, problem) = match object.meta().deletion_timestamp {
        Some(_) => (ErrorKind::Unavailable, "is being deleted"),
        None if immutable != Some(true) => (
            ErrorKind::Foreign,
            "exists, but is not immutable; delete it",
        ),
        None => return Ok(()),
    };
    Err(Error::new(
        kind,
        format!("the snapshot {} {problem}", object.name_any()),
    ))
}

fn bytes(data: Option<BTreeMap<String, ByteString>>) -> impl Iterator<Item = (String, Vec<u8>)> {
    data.into_iter()
        .flatten()
        .map(|(key, bytes)| (key, bytes.0))
}

#[async_trait]
impl SnapshotDriver for KubeSnapshots {
    async fn publish(&self, snapshot: &Snapshot) -> Result<(), Error> {
        let (objects, reference, namespace) = (
            SnapshotObjects::from(snapshot),
            snapshot.reference(),
            snapshot.namespace().as_str(),
        );
        let marks = with_extras(snapshot.marks(), &self.extra_marks);
        if let Some((mut wanted, part)) = objects.config_map.zip(reference.public.as_ref()) {
            mark(&mut wanted.metadata, &marks);
            let found = self
                .server
                .objects(namespace)
                .get_or_create(&wanted)
                .await?;
            check_stable(&found, found.immutable)?;
            let texts = found
                .data
                .into_iter()
                .flatten()
                .map(|(key, text)| (key, text.into_bytes()));
            snapshot.accepts(
                part,
                &marks_of(&found.metadata),
                &texts.chain(bytes(found.binary_data)).collect(),
            )?;
        }
        if let Some((mut wanted, part)) = objects.secret.zip(reference.secret.as_ref()) {
            mark(&mut wanted.metadata, &marks);
            let found = self
                .server
                .objects(namespace)
                .get_or_create(&wanted)
                .await?;
            check_stable(&found, found.immutable)?;
            snapshot.accepts(
                part,
                &marks_of(&found.metadata),
                &bytes(found.data).collect(),
            )?;
        }
        Ok(())
    }

    async fn prune(&self, series: &Series, keep: &[ObjectName]) -> Result<Vec<ObjectName>, Error> {
        Ok(self.delete_unused(series, keep).await?.deleted)
    }
}

/// What became of the snapshots that were not to be kept.
#[derive(Debug, Default)]
pub(crate) struct Pruned {
    pub(crate) deleted: Vec<ObjectName>,
    pub(crate) in_use: Vec<ObjectName>,
}

impl KubeSnapshots {
    pub(crate) async fn delete_unused(
        &self,
        series: &Series,
        keep: &[ObjectName],
    ) -> Result<Pruned, Error> {
        let namespace = series.namespace().as_str();
        let old_public = self.old_objects::<ConfigMap>(series, keep).await?;
        let mut old_secret = Vec::new();
        if self.prunes_secrets {
            old_secret = self.old_objects::<Secret>(series, keep).await?;
        }
        let public_names = old_public.iter().map(ResourceExt::name_any);
        let names: Vec<String> = public_names
            .chain(old_secret.iter().map(ResourceExt::name_any))
            .collect();
        let mut pruned = Pruned::default();
        if names.is_empty() {
            return Ok(pruned);
        }

        let used = self
            .in_use(namespace, &names.iter().map(String::as_str).collect())
            .await?;
        self.delete_unless_used(namespace, &old_public, &used, &mut pruned)
            .await?;
        self.delete_unless_used(namespace, &old_secret, &used, &mut pruned)
            .await?;
        Ok(pruned)
    }

    async fn old_objects<K: Resource<DynamicType = ()> + Clone>(
        &self,
        series: &Series,
        keep: &[ObjectName],
    ) -> Result<Vec<PartialObjectMeta<K>>, Error> {
        let objects = self
            .server
            .objects::<PartialObjectMeta<K>>(series.namespace().as_str());
        let mut listed = objects.list(&selector_of(series.marks())).await?;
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
        used: &BTreeSet<&str>,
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
