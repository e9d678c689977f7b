//! [`Marks`] as Kubernetes metadata.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, api::ObjectMeta};
use occ_core::Finding;
use occ_driver::{Marks, Owner};

/// Names the operator that wrote an object.
pub(crate) const MANAGER_LABEL: &str = "occ.dev/manager";
/// Holds the uid of the object that an applied one was made for, so that a list can find those to retire.
pub(crate) const OWNER_LABEL: &str = "occ.dev/owner-uid";
/// Marks a snapshot.
#[cfg(feature = "runtime")]
pub(crate) const SERIES_LABEL: &str = "occ.dev/series";
/// Holds a target's [`Stamp`](occ_core::management::Stamp).
pub(crate) const STAMP_ANNOTATION: &str = "occ.dev/stamp";

/// An object from the API server as an [`Owner`].
/// It fails if the object has no name or no uid, as one that was never stored.
pub(crate) fn owner_of<K: Resource<DynamicType = ()>>(object: &K) -> Result<Owner, Finding> {
    let metadata = object.meta();
    let (Some(name), Some(uid)) = (&metadata.name, &metadata.uid) else {
        return Err(Finding::error(
            "invalid-field",
            "the owner has no name or uid",
            "use an object from the API server",
        ));
    };
    Ok(Owner {
        api_version: K::api_version(&()).into(),
        kind: K::kind(&()).into(),
        name: name.clone(),
        uid: uid.clone(),
    })
}

/// An object's labels and annotations, and the owner that controls it.
pub(crate) fn marks_of(metadata: &ObjectMeta) -> Marks {
    let mut owners = metadata.owner_references.iter().flatten();
    let controller = owners
        .find(|owner| owner.controller == Some(true))
        .map(|owner| Owner {
            api_version: owner.api_version.clone(),
            kind: owner.kind.clone(),
            name: owner.name.clone(),
            uid: owner.uid.clone(),
        });
    let mut marks = Marks::default().owned_by(controller);
    marks.labels = metadata.labels.clone().unwrap_or_default();
    marks.annotations = metadata.annotations.clone().unwrap_or_default();
    marks
}

/// Adds the marks, and leaves other people's alone.
pub(crate) fn mark(metadata: &mut ObjectMeta, marks: &Marks) {
    if !marks.labels.is_empty() {
        let labels = metadata.labels.get_or_insert_default();
        labels.extend(marks.labels.clone());
    }
    if !marks.annotations.is_empty() {
        let annotations = metadata.annotations.get_or_insert_default();
        annotations.extend(marks.annotations.clone());
    }
    if let Some(owner) = marks.owner.clone() {
        let references = metadata.owner_references.get_or_insert_default();
        references.retain(|reference| reference.uid != owner.uid);
        references.push(OwnerReference {
            api_version: owner.api_version,
            kind: owner.kind,
            name: owner.name,
            uid: owner.uid,
            controller: Some(true),
            block_owner_deletion: None,
        });
    }
}

pub(crate) fn new_metadata(namespace: &str, name: &str, marks: &Marks) -> ObjectMeta {
    let mut metadata = ObjectMeta {
        name: Some(name.into()),
        namespace: Some(namespace.into()),
        ..ObjectMeta::default()
    };
    mark(&mut metadata, marks);
    metadata
}

pub(crate) fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

pub(crate) fn label<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.labels.as_ref()?.get(key).map(String::as_str)
}

/// Our marks, with the author's labels and annotations beside them. Only ours show whose an object is.
pub(crate) fn with_extras(ours: &Marks, extras: &Marks) -> Marks {
    let mut all = extras.clone().owned_by(ours.owner.clone());
    all.labels.extend(ours.labels.clone());
    all.annotations.extend(ours.annotations.clone());
    all
}

/// Selects the objects that have all of these labels.
pub(crate) fn selector_of(marks: &Marks) -> String {
    let terms: Vec<String> = marks
        .labels
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    terms.join(",")
}

/// Whether an object has ever been written under this field manager's name.
pub(crate) fn was_written_by(metadata: &ObjectMeta, manager: &str) -> bool {
    let mut entries = metadata.managed_fields.iter().flatten();
    entries.any(|entry| entry.manager.as_deref() == Some(manager))
}
