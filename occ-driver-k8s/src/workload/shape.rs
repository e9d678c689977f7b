//! What is left of a pod or a template without occ's files. Two that differ in nothing else have the same shape.

use occ_core::model::{Digest, ObjectName};
use serde_json::{Map, Value, json};

use super::mounted::{is_of_series, objects_in};

/// The API server gives each pod a volume whose name starts so, and ends at random.
const TOKEN_VOLUME: &str = "kube-api-access-";
const RESTART_ANNOTATION: &str = "kubectl.kubernetes.io/restartedAt";

/// The template without the volumes and the names of these series.
pub(crate) fn without_files(template: &Value, all_series: &[ObjectName]) -> Value {
    let mut template = template.clone();
    if let Some(Value::Array(volumes)) = template.pointer_mut("/spec/volumes") {
        volumes.retain(|volume| {
            let mut all_series = all_series.iter();
            all_series.all(|series| objects_in(volume, series).is_empty())
        });
    }
    blank_names(&mut template, all_series);
    template
}

fn blank_names(value: &mut Value, all_series: &[ObjectName]) {
    match value {
        Value::String(text) if all_series.iter().any(|series| is_of_series(text, series)) => {
            text.clear();
        }
        Value::Array(items) => {
            for item in items {
                blank_names(item, all_series);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                blank_names(field, all_series);
            }
        }
        _ => {}
    }
}

/// A digest of what could make a pod fail, apart from its files.
///
/// It is read from the pod, since the template may have changed again by now. The template only says which containers
/// and annotations are the author's, so that what an admission webhook adds to each pod does not count.
pub(super) fn shape_of(pod: &Value, template: &Value, all_series: &[ObjectName]) -> String {
    let pod = without_files(pod, all_series);
    let mut containers = Vec::new();
    for mut container in authors_containers(&pod, template) {
        if let Some(Value::Array(mounts)) = container.get_mut("volumeMounts") {
            mounts.retain(|mount| !is_token_volume(mount));
        }
        containers.push(container);
    }

    let mut volumes = Vec::new();
    for volume in pod["spec"]["volumes"].as_array().into_iter().flatten() {
        // The name of a StatefulSet's claim has the pod's ordinal in it.
        if !is_token_volume(volume) && volume["persistentVolumeClaim"].is_null() {
            volumes.push(volume);
        }
    }

    let mut annotations = Map::new();
    let of_template = template["metadata"]["annotations"].as_object();
    for key in of_template.into_iter().flat_map(Map::keys) {
        let value = &pod["metadata"]["annotations"][key];
        if key != RESTART_ANNOTATION && !key.starts_with("occ.dev/") && !value.is_null() {
            annotations.insert(key.clone(), value.clone());
        }
    }

    let spec = &pod["spec"];
    let parts = json!([
        containers,
        volumes,
        annotations,
        spec["securityContext"],
        spec["serviceAccountName"],
        spec["hostNetwork"],
    ]);
    Digest::of(&parts).short(12)
}

/// The containers and init containers of a pod or a template that the template has too.
pub(super) fn authors_containers(pod: &Value, template: &Value) -> Vec<Value> {
    let names: Vec<&Value> = containers_in(template)
        .map(|container| &container["name"])
        .collect();
    let containers = containers_in(pod).filter(|container| names.contains(&&container["name"]));
    containers.cloned().collect()
}

pub(super) fn containers_in(pod: &Value) -> impl Iterator<Item = &Value> {
    let lists = ["initContainers", "containers"].map(|list| pod["spec"][list].as_array());
    lists.into_iter().flatten().flatten()
}

fn is_token_volume(volume: &Value) -> bool {
    volume["name"]
        .as_str()
        .is_some_and(|name| name.starts_with(TOKEN_VOLUME))
}
