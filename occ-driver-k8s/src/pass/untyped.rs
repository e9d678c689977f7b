//! Objects between their Rust type and kube's dynamic one. Every pass does this for every workload, so nothing here
//! copies more than it must.

use kube::{
    Resource,
    api::{DynamicObject, ObjectMeta},
};
use occ_core::model::Digest;
use occ_driver::{Error, ErrorKind};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// The fields that a `DynamicObject` keeps outside its `data`.
const HEAD: [&str; 3] = ["apiVersion", "kind", "metadata"];

fn unfit(what: &str) -> Error {
    Error::new(
        ErrorKind::Invalid,
        format!("{what}; the operator's author must check its Rust type against the kind's schema"),
    )
}

/// The result has no `apiVersion` and `kind`, which the caller adds.
pub(super) fn untyped(object: &(impl Resource + Serialize)) -> Result<DynamicObject, Error> {
    let mut data = serde_json::to_value(object)
        .map_err(|_| unfit("an object to apply cannot be written as JSON"))?;
    remove_head(&mut data);
    Ok(DynamicObject {
        types: None,
        metadata: object.meta().clone(),
        data,
    })
}

pub(super) fn typed<K: Resource + DeserializeOwned>(mut object: DynamicObject) -> Result<K, Error> {
    let managed_fields = object.metadata.managed_fields.take();
    add_head(&mut object);
    let mut typed: K = serde_json::from_value(object.data)
        .map_err(|_| unfit("an applied object cannot be read back"))?;
    typed.meta_mut().managed_fields = managed_fields;
    Ok(typed)
}

/// A copy for the plan, which never reads `managedFields`. They are often larger than all the rest.
pub(super) fn without_managed_fields(object: &DynamicObject) -> DynamicObject {
    let metadata = &object.metadata;
    DynamicObject {
        types: object.types.clone(),
        metadata: ObjectMeta {
            name: metadata.name.clone(),
            namespace: metadata.namespace.clone(),
            uid: metadata.uid.clone(),
            resource_version: metadata.resource_version.clone(),
            generation: metadata.generation,
            creation_timestamp: metadata.creation_timestamp.clone(),
            deletion_timestamp: metadata.deletion_timestamp.clone(),
            labels: metadata.labels.clone(),
            annotations: metadata.annotations.clone(),
            owner_references: metadata.owner_references.clone(),
            finalizers: metadata.finalizers.clone(),
            ..ObjectMeta::default()
        },
        data: object.data.clone(),
    }
}

/// The digest of the whole object's JSON. The object ends up as it was.
pub(super) fn digest_of(object: &mut DynamicObject) -> Digest {
    add_head(object);
    let digest = Digest::of(&object.data);
    remove_head(&mut object.data);
    digest
}

/// The parts of the metadata that an apply can set, in their place within the object.
pub(super) fn settable_metadata(metadata: &ObjectMeta) -> Value {
    let settable = ObjectMeta {
        labels: metadata.labels.clone(),
        annotations: metadata.annotations.clone(),
        owner_references: metadata.owner_references.clone(),
        finalizers: metadata.finalizers.clone(),
        ..ObjectMeta::default()
    };
    json!({"metadata": settable})
}

fn add_head(object: &mut DynamicObject) {
    if !object.data.is_object() {
        object.data = json!({});
    }
    if let Some(types) = &object.types {
        object.data["apiVersion"] = json!(types.api_version);
        object.data["kind"] = json!(types.kind);
    }
    object.data["metadata"] = json!(object.metadata);
}

fn remove_head(data: &mut Value) {
    if let Some(fields) = data.as_object_mut() {
        fields.retain(|name, _| !HEAD.contains(&name.as_str()));
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Service;
    use kube::api::TypeMeta;

    use super::*;

    #[test]
    fn the_shortcuts_give_what_serde_gives() {
        let document = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": "a", "managedFields": [{"manager": "b"}]},
            "spec": {"ports": [{"port": 80}]},
        });
        let service: Service = serde_json::from_value(document.clone()).unwrap();
        let mut object = untyped(&service).unwrap();
        object.types = Some(TypeMeta::resource::<Service>());
        assert_eq!(digest_of(&mut object), Digest::of(&document));
        assert_eq!(json!(object), document);
        assert_eq!(typed::<Service>(object).unwrap(), service);
    }
}
