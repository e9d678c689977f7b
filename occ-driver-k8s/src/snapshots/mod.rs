//! Snapshots as immutable ConfigMaps and Secrets.

mod pruning;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{Client, Resource, ResourceExt, api::ObjectMeta, core::PartialObjectMeta};
use occ_core::model::ObjectName;
use occ_driver::{
    Deadline, Error, ErrorKind, Marks,
    snapshot::{Series, Snapshot, SnapshotDriver, SnapshotPart},
};
pub(crate) use pruning::{HeldSnapshots, mounting_kinds, texts_in};

use crate::{
    api::Server,
    marks::{mark, marks_of, new_metadata, with_extras},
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
    /// Only a pass has these, since only there does a name stand for one content.
    pub(crate) checked: Option<CheckedSnapshots>,
    pub(crate) held: HeldSnapshots,
    /// It changes whenever something may have let go of a snapshot. With `None`, that is not known.
    pub(crate) circumstances: Option<String>,
}

impl KubeSnapshots {
    /// A driver that uses this client.
    pub fn new(client: Client) -> Self {
        Self {
            server: Server::new(client),
            prunes_secrets: true,
            extra_marks: Marks::new(),
            checked: None,
            held: HeldSnapshots::default(),
            circumstances: None,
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
        if let Some((mut wanted, part)) = objects.config_map.zip(reference.public.as_ref())
            && !self.is_checked::<ConfigMap>(snapshot, part).await?
        {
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
            self.note_as_checked(&found.metadata);
        }
        if let Some((mut wanted, part)) = objects.secret.zip(reference.secret.as_ref())
            && !self.is_checked::<Secret>(snapshot, part).await?
        {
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
            self.note_as_checked(&found.metadata);
        }
        Ok(())
    }

    async fn prune(&self, series: &Series, keep: &[ObjectName]) -> Result<Vec<ObjectName>, Error> {
        Ok(self.delete_unused(series, keep).await?.deleted)
    }
}

impl KubeSnapshots {
    fn note_as_checked(&self, object: &ObjectMeta) {
        if let (Some(checked), Some(name)) = (&self.checked, &object.name) {
            checked.add(name, object.uid.as_deref());
        }
    }

    /// Whether the object is the very one whose content was once found right. An immutable one cannot have changed.
    async fn is_checked<K: Resource<DynamicType = ()>>(
        &self,
        snapshot: &Snapshot,
        part: &SnapshotPart,
    ) -> Result<bool, Error> {
        let Some(uid) = self
            .checked
            .as_ref()
            .and_then(|checked| checked.uid_of(part.name.as_str()))
        else {
            return Ok(false);
        };
        let objects = self
            .server
            .objects::<PartialObjectMeta<K>>(snapshot.namespace().as_str());
        let Some(found) = objects.get(part.name.as_str()).await? else {
            return Ok(false);
        };
        Ok(found.metadata.uid == Some(uid)
            && found.metadata.deletion_timestamp.is_none()
            && snapshot
                .marks()
                .mismatch(&marks_of(&found.metadata))
                .is_none())
    }
}

/// The uids of the snapshots' objects whose content was found right, by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct CheckedSnapshots(Arc<Mutex<BTreeMap<String, String>>>);

impl CheckedSnapshots {
    fn uids(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn uid_of(&self, name: &str) -> Option<String> {
        self.uids().get(name).cloned()
    }

    pub(crate) fn add(&self, name: &str, uid: Option<&str>) {
        self.uids()
            .extend(uid.map(|uid| (name.to_owned(), uid.to_owned())));
    }
}
