//! The files that a pod gets from its volumes.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, KeyToPath, PodSpec, Secret, Volume};
use kube::Resource;
use occ_core::format::decode;
use occ_driver::{Error, ErrorKind};
use serde::de::DeserializeOwned;

use super::store::{Collection, Store};

pub(super) type Files = BTreeMap<String, String>;

pub(super) fn mounted_files(store: &Store, namespace: &str, pod: &PodSpec) -> Result<Files, Error> {
    let mut files = Files::new();
    let containers = pod.init_containers.iter().flatten().chain(&pod.containers);
    for mount in containers.flat_map(|container| container.volume_mounts.iter().flatten()) {
        let mut volumes = pod.volumes.iter().flatten();
        let Some(volume) = volumes.find(|volume| volume.name == mount.name) else {
            continue;
        };
        for (path, text) in files_of_volume(store, namespace, volume)? {
            if mount.sub_path.is_none() {
                let folder = mount.mount_path.trim_end_matches('/');
                files.insert(format!("{folder}/{path}"), text);
            } else if mount.sub_path == Some(path) {
                files.insert(mount.mount_path.clone(), text);
            }
        }
    }
    Ok(files)
}

fn files_of_volume(store: &Store, namespace: &str, volume: &Volume) -> Result<Files, Error> {
    let mut files = Files::new();
    if let Some(source) = &volume.config_map {
        let data = config_map_data(store, namespace, &source.name)?;
        files.extend(chosen(data, source.items.as_deref()));
    }
    if let Some(source) = &volume.secret {
        let data = secret_data(
            store,
            namespace,
            source.secret_name.as_deref().unwrap_or_default(),
        )?;
        files.extend(chosen(data, source.items.as_deref()));
    }
    for projection in volume
        .projected
        .iter()
        .flat_map(|projected| projected.sources.iter().flatten())
    {
        if let Some(source) = &projection.config_map {
            let data = config_map_data(store, namespace, &source.name)?;
            files.extend(chosen(data, source.items.as_deref()));
        }
        if let Some(source) = &projection.secret {
            let data = secret_data(store, namespace, &source.name)?;
            files.extend(chosen(data, source.items.as_deref()));
        }
    }
    Ok(files)
}

/// The entries that `items` names, under their paths. Without `items`, all are mounted.
fn chosen(data: Files, items: Option<&[KeyToPath]>) -> Files {
    let Some(items) = items else { return data };
    items
        .iter()
        .filter_map(|item| Some((item.path.clone(), data.get(&item.key)?.clone())))
        .collect()
}

fn config_map_data(store: &Store, namespace: &str, name: &str) -> Result<Files, Error> {
    let config_map: ConfigMap = mounted_object(store, namespace, name)?;
    Ok(config_map.data.unwrap_or_default())
}

fn secret_data(store: &Store, namespace: &str, name: &str) -> Result<Files, Error> {
    let secret: Secret = mounted_object(store, namespace, name)?;
    Ok(secret
        .data
        .into_iter()
        .flatten()
        .map(|(key, bytes)| (key, String::from_utf8_lossy(&bytes.0).into_owned()))
        .collect())
}

fn mounted_object<K>(store: &Store, namespace: &str, name: &str) -> Result<K, Error>
where
    K: Resource<DynamicType = ()> + DeserializeOwned,
{
    let collection = Collection {
        group: String::new(),
        plural: K::plural(&()).into_owned(),
        namespace: Some(namespace.to_owned()),
    };
    let Ok(object) = store.get(&collection, name) else {
        let kind = K::kind(&());
        let message = format!("no pod could start, since the {kind} {name} does not exist");
        return Err(Error::new(ErrorKind::NotFound, message));
    };
    Ok(decode(&object)?)
}
