//! A snapshot as a ConfigMap and a Secret.

use std::{collections::BTreeMap, fmt};

use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use occ_driver::snapshot::{Snapshot, SnapshotPart};
use serde::{Serialize, de::DeserializeOwned};

use crate::object::marks::new_metadata;

/// A snapshot as plain objects, for authors who apply everything themselves.
///
/// ```
/// use occ::{driver::{SnapshotObjects, snapshot::Series}, files::Files};
///
/// let rendered = Files::new().text("app.conf", "workers = 2\n").render()?;
/// let series = Series::new("shop".parse()?, "app-config".parse()?);
/// let objects = SnapshotObjects::from(&series.snapshot(rendered.files().clone(), None)?);
/// assert_eq!(objects.config_map.unwrap().immutable, Some(true));
/// assert!(objects.secret.is_none());
/// # Ok::<(), occ::Error>(())
/// ```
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
        let reference = snapshot.reference();
        Self {
            config_map: reference
                .public
                .as_ref()
                .map(|part| ConfigMap::for_part(snapshot, part)),
            secret: reference
                .secret
                .as_ref()
                .map(|part| Secret::for_part(snapshot, part)),
        }
    }
}

/// Shows no secret file.
impl fmt::Debug for SnapshotObjects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let secret = self.secret.as_ref().map(ResourceExt::name_any);
        f.debug_struct("SnapshotObjects")
            .field("config_map", &self.config_map)
            .field("secret", &secret)
            .finish()
    }
}

/// A kind that holds one part of a snapshot: a ConfigMap the public files, and a Secret the secret ones.
pub(super) trait PartObject:
    Resource<DynamicType = ()> + Serialize + DeserializeOwned
{
    fn for_part(snapshot: &Snapshot, part: &SnapshotPart) -> Self;

    fn is_immutable(&self) -> bool;

    /// Takes the content out of the object, by key.
    fn take_content(&mut self) -> BTreeMap<String, Vec<u8>>;
}

impl PartObject for ConfigMap {
    fn for_part(snapshot: &Snapshot, part: &SnapshotPart) -> Self {
        let mut data = BTreeMap::new();
        for (name, text) in snapshot.files.public() {
            data.insert(name.to_key(), text.clone());
        }
        Self {
            metadata: metadata_for(snapshot, part),
            data: Some(data),
            immutable: Some(true),
            ..Self::default()
        }
    }

    fn is_immutable(&self) -> bool {
        self.immutable == Some(true)
    }

    fn take_content(&mut self) -> BTreeMap<String, Vec<u8>> {
        let mut content = BTreeMap::new();
        for (key, text) in self.data.take().unwrap_or_default() {
            content.insert(key, text.into_bytes());
        }
        for (key, bytes) in self.binary_data.take().unwrap_or_default() {
            content.insert(key, bytes.0);
        }
        content
    }
}

impl PartObject for Secret {
    fn for_part(snapshot: &Snapshot, part: &SnapshotPart) -> Self {
        let mut data = BTreeMap::new();
        for (name, content) in snapshot.files.secret() {
            data.insert(name.to_key(), ByteString(content.expose().into()));
        }
        Self {
            metadata: metadata_for(snapshot, part),
            data: Some(data),
            immutable: Some(true),
            ..Self::default()
        }
    }

    fn is_immutable(&self) -> bool {
        self.immutable == Some(true)
    }

    fn take_content(&mut self) -> BTreeMap<String, Vec<u8>> {
        let data = self.data.take().unwrap_or_default();
        data.into_iter()
            .map(|(key, bytes)| (key, bytes.0))
            .collect()
    }
}

fn metadata_for(snapshot: &Snapshot, part: &SnapshotPart) -> ObjectMeta {
    new_metadata(
        snapshot.namespace.as_str(),
        part.name.as_str(),
        &snapshot.marks,
    )
}
