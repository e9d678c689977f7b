//! Reading a watched object as its Rust type. Each is read alone, so each fails alone.

use std::collections::BTreeMap;

use kube::{Resource, api::ObjectMeta, runtime::reflector::ObjectRef};
use occ_core::{Finding, format::decode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json, value::RawValue};

use crate::{
    api::{TOO_DEEP, is_too_deep},
    object::RawObject,
};

/// What a controller can reconcile. Every typed Kubernetes object has it, those from kube's derive included.
pub trait Reconciled:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Send + Sync + 'static
{
}

impl<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Send + Sync + 'static> Reconciled
    for K
{
}

pub(super) fn reference_to<K: Reconciled>(metadata: &ObjectMeta) -> ObjectRef<K> {
    let mut reference = ObjectRef::new(metadata.name.as_deref().unwrap_or_default());
    reference.namespace = metadata.namespace.clone();
    reference
}

pub(super) fn typed<K: Resource<DynamicType = ()> + DeserializeOwned>(
    object: &RawObject,
) -> Result<K, Finding> {
    let mut document = if K::metadata_api() {
        json!({"metadata": object.metadata})
    } else {
        without_managed_fields(object.json())?
    };
    // The items of a list do not say what they are.
    document["apiVersion"] = K::api_version(&()).into();
    document["kind"] = K::kind(&()).into();
    decode(&document)
}

/// Parses an object but skips its `managedFields`, which are often larger than all the rest.
fn without_managed_fields(json: &str) -> Result<Value, Finding> {
    let mut kept = Map::new();
    let fields: BTreeMap<String, &RawValue> =
        serde_json::from_str(json).map_err(|error| unreadable("", &error))?;
    for (name, field) in fields {
        let value = match name.as_str() {
            "managedFields" => continue,
            "metadata" => without_managed_fields(field.get())?,
            _ => serde_json::from_str(field.get()).map_err(|error| unreadable(&name, &error))?,
        };
        kept.insert(name, value);
    }
    Ok(Value::Object(kept))
}

fn unreadable(field: &str, error: &serde_json::Error) -> Finding {
    let finding = if is_too_deep(error) {
        Finding::error("too-deep", TOO_DEEP, "nest it less deeply")
    } else {
        Finding::error("invalid-field", error.to_string(), "correct the field")
    };
    finding.at(format!("/{field}"))
}

/// The newest generation that the status, or one of its conditions, reports on.
pub(super) fn observed_generation(object: &RawObject) -> Option<i64> {
    // This runs for every object before the first reconcile starts, so the rest of the status is not parsed.
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Status {
        observed_generation: Value,
        conditions: Value,
    }
    let status: Status = object.status();
    let mut latest = status.observed_generation.as_i64();
    for condition in status.conditions.as_array().into_iter().flatten() {
        latest = latest.max(condition["observedGeneration"].as_i64());
    }
    // `ReadyStatus` starts at -1, before any reconcile.
    latest.filter(|generation| *generation > 0)
}
