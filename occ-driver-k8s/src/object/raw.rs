//! Objects that are read no further than their metadata.

use std::{borrow::Cow, collections::BTreeMap};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use kube::{
    Resource,
    api::{ApiResource, DynamicObject, ObjectMeta},
    core::DynamicResourceScope,
};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned},
};
use serde_json::value::RawValue;

/// kubectl copies an object's content into this annotation, even a Secret's.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// An object as the server has sent it. Nothing that a user can store makes reading one fail, so one bad object
/// cannot spoil a list. With `METADATA_ONLY`, the server is asked for nothing else.
#[derive(Clone)]
pub(crate) struct RawObject<const METADATA_ONLY: bool = false> {
    pub(crate) metadata: ObjectMeta,
    json: Box<RawValue>,
}

impl<const METADATA_ONLY: bool> RawObject<METADATA_ONLY> {
    pub(crate) fn json(&self) -> &str {
        self.json.get()
    }

    /// The status, or the default if it has none or that cannot be read.
    pub(crate) fn status<Status: Default + DeserializeOwned>(&self) -> Status {
        #[derive(Deserialize)]
        struct WithStatus<Status> {
            status: Status,
        }
        match serde_json::from_str(self.json()) {
            Ok(WithStatus { status }) => status,
            Err(_) => Status::default(),
        }
    }

    #[cfg(feature = "runtime")]
    pub(crate) fn into_plain(self) -> RawObject {
        RawObject {
            metadata: self.metadata,
            json: self.json,
        }
    }
}

/// The metadata in an object's JSON.
pub(crate) fn metadata_in(json: &[u8]) -> serde_json::Result<ObjectMeta> {
    #[derive(Deserialize)]
    struct WithMetadata {
        #[serde(default)]
        metadata: LeanMetadata,
    }
    let WithMetadata { mut metadata } = serde_json::from_slice(json)?;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove(LAST_APPLIED);
    }
    Ok(metadata.into())
}

/// All but `managedFields`, which are nested as deeply as the object itself.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LeanMetadata {
    name: Option<String>,
    generate_name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    deletion_grace_period_seconds: Option<i64>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    owner_references: Option<Vec<OwnerReference>>,
    finalizers: Option<Vec<String>>,
}

impl From<LeanMetadata> for ObjectMeta {
    fn from(metadata: LeanMetadata) -> Self {
        Self {
            name: metadata.name,
            generate_name: metadata.generate_name,
            namespace: metadata.namespace,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generation: metadata.generation,
            creation_timestamp: metadata.creation_timestamp,
            deletion_timestamp: metadata.deletion_timestamp,
            deletion_grace_period_seconds: metadata.deletion_grace_period_seconds,
            labels: metadata.labels,
            annotations: metadata.annotations,
            owner_references: metadata.owner_references,
            finalizers: metadata.finalizers,
            ..Self::default()
        }
    }
}

impl<'de, const METADATA_ONLY: bool> Deserialize<'de> for RawObject<METADATA_ONLY> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let metadata = metadata_in(json.get().as_bytes()).map_err(de::Error::custom)?;
        Ok(Self { metadata, json })
    }
}

impl<const METADATA_ONLY: bool> Resource for RawObject<METADATA_ONLY> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }

    fn metadata_api() -> bool {
        METADATA_ONLY
    }
}

/// Shows no content, which may be a Secret's.
impl<const METADATA_ONLY: bool> std::fmt::Debug for RawObject<METADATA_ONLY> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RawObject")
            .field("name", &self.metadata.name)
            .finish_non_exhaustive()
    }
}
