//! The requests for one Configuration's ConfigMap, which share one deadline.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use occ_core::{
    management::Version,
    model::{NamespaceName, ObjectName},
};
use occ_driver::{Deadline, Error, Marks, configuration::Entry};
use serde::Deserialize;
use tokio::time::Instant;

use crate::{
    api::{Objects, Server},
    object::{
        LeanMetadata,
        marks::{marks_of, new_metadata},
    },
};

/// A ConfigMap as it was read.
pub(super) struct Found {
    entry: Entry,
    version: Version,
    /// The rest of the ConfigMap, such as its finalizers, which a write must carry over. Its data is in `entry`.
    remainder: ConfigMap,
}

impl Found {
    /// The form in which a layout takes a stored object.
    pub(super) fn parts(&self) -> (&Entry, &Version) {
        (&self.entry, &self.version)
    }
}

impl From<ConfigMap> for Found {
    fn from(mut object: ConfigMap) -> Self {
        let data = object.data.take().unwrap_or_default();
        let mut entry = Entry {
            marks: marks_of(&object.metadata),
            data,
            has_binary_data: false,
        };
        entry.has_binary_data = object
            .binary_data
            .as_ref()
            .is_some_and(|data| !data.is_empty());
        let version = object.metadata.resource_version.clone().unwrap_or_default();
        Self {
            entry,
            version: Version::new(version),
            remainder: object,
        }
    }
}

/// A ConfigMap without its `managedFields`, which take long to parse. A write that sends none leaves the server's.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LeanConfigMap {
    metadata: LeanMetadata,
    data: Option<BTreeMap<String, String>>,
    binary_data: Option<BTreeMap<String, ByteString>>,
    immutable: Option<bool>,
}

impl From<LeanConfigMap> for ConfigMap {
    fn from(object: LeanConfigMap) -> Self {
        Self {
            metadata: object.metadata.into(),
            data: object.data,
            binary_data: object.binary_data,
            immutable: object.immutable,
        }
    }
}

pub(super) struct Operation {
    /// Its deadline is that of the whole operation.
    pub(super) server: Server,
    pub(super) namespace: NamespaceName,
    pub(super) name: ObjectName,
    pub(super) start: Instant,
}

impl Operation {
    pub(super) async fn get(&self) -> Result<Option<Found>, Error> {
        let objects = self.objects_within(self.time_left());
        let found: Option<LeanConfigMap> = objects.get_as(self.name.as_str()).await?;
        match found.map(ConfigMap::from) {
            // An object that only waits for someone's finalizer is gone for our purposes.
            Some(object) if object.metadata.deletion_timestamp.is_none() => Ok(Some(object.into())),
            _ => Ok(None),
        }
    }

    /// Replaces the very object that was found, or without one creates it.
    pub(super) async fn save(&self, entry: Entry, replaces: Option<Found>) -> Result<Found, Error> {
        let mut object = match replaces {
            Some(found) => found.remainder,
            None => ConfigMap {
                metadata: new_metadata(
                    self.namespace.as_str(),
                    self.name.as_str(),
                    &Marks::default(),
                ),
                ..ConfigMap::default()
            },
        };
        object.metadata.labels = Some(entry.marks.labels);
        object.metadata.annotations = Some(entry.marks.annotations);
        object.data = Some(entry.data);
        if !entry.has_binary_data {
            object.binary_data = None;
        }
        let objects = self.objects_within(self.time_for_write());
        Ok(objects.save(&object).await?.into())
    }

    /// Deletes the very object that was found.
    pub(super) async fn delete(&self, found: &Found) -> Result<(), Error> {
        let objects = self.objects_within(self.time_for_write());
        objects.delete(&found.remainder).await
    }

    fn time_left(&self) -> Deadline {
        self.server
            .deadline
            .0
            .saturating_sub(self.start.elapsed())
            .into()
    }

    /// A quarter of the time is held back, so that a write which gets no answer can still be read back.
    fn time_for_write(&self) -> Deadline {
        let left = self.time_left();
        (left.0 / 4 * 3).into()
    }

    fn objects_within(&self, deadline: Deadline) -> Objects<ConfigMap> {
        let mut server = self.server.clone();
        server.deadline = deadline;
        server.objects(self.namespace.as_str())
    }
}
