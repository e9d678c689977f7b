//! Fetching and watching the Secrets and ConfigMaps that a spec refers to.

use std::collections::BTreeSet;

use futures::future::{try_join_all, try_join3};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Resource, ResourceExt,
    runtime::reflector::{ObjectRef, Store},
};
use occ_core::{
    files::{Inputs, References},
    model::ObjectName,
    scope::LabelSelector,
};
use occ_driver::Error;
use serde::de::DeserializeOwned;

use crate::{
    api::{Objects, Server},
    object::marks::MANAGER_LABEL,
};

/// Fetches what `references` names, and leaves out what does not exist.
///
/// With `confirms_absence`, the server is asked about an object that the cache lacks: it may have been made together
/// with the spec, and come through a slower watch.
pub(crate) async fn fetch(
    server: &Server,
    namespace: &str,
    references: &References,
    confirms_absence: bool,
) -> Result<Inputs, Error> {
    let secrets = server.objects::<Secret>(namespace);
    let config_maps = server.objects::<ConfigMap>(namespace);
    let (secrets, named, labelled) = try_join3(
        fetch_named(&secrets, &references.secrets, confirms_absence),
        fetch_named(&config_maps, &references.config_maps, confirms_absence),
        fetch_labelled(&config_maps, &references.labels),
    )
    .await?;

    let mut inputs = Inputs::new();
    for secret in secrets {
        let name = secret.name_any();
        let entries = secret.data.into_iter().flatten();
        inputs = inputs.with_secret(name, entries.map(|(key, bytes)| (key, bytes.0)));
    }
    for config_map in named.into_iter().chain(labelled) {
        inputs = with_config_map(inputs, config_map);
    }
    Ok(inputs)
}

async fn fetch_named<K: Resource + DeserializeOwned>(
    objects: &Objects<K>,
    names: &BTreeSet<String>,
    confirms_absence: bool,
) -> Result<Vec<K>, Error> {
    let mut reads = Vec::new();
    for name in names {
        // A user's text goes into a URL here. No object has an invalid name, so such a one counts as missing.
        if ObjectName::new(name).is_ok() {
            reads.push(async move {
                if confirms_absence {
                    return objects.get_or_confirm_absence(name).await;
                }
                objects.get(name).await
            });
        }
    }
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

async fn fetch_labelled(
    config_maps: &Objects<ConfigMap>,
    labels: &BTreeSet<(String, String)>,
) -> Result<Vec<ConfigMap>, Error> {
    let mut all = Vec::new();
    for (label, value) in labels {
        // No object has an invalid label, so such a one selects nothing.
        if let Ok(selector) = format!("{label}={value}").parse::<LabelSelector>() {
            all.extend(config_maps.list(&selector.to_string()).await?);
        }
    }
    Ok(all)
}

fn with_config_map(mut inputs: Inputs, config_map: ConfigMap) -> Inputs {
    let name = config_map.name_any();
    let mut entries = Vec::new();
    for (key, text) in config_map.data.into_iter().flatten() {
        entries.push((key, text.into_bytes()));
    }
    for (key, bytes) in config_map.binary_data.into_iter().flatten() {
        entries.push((key, bytes.0));
    }
    inputs
        .config_maps
        .insert(name.clone(), entries.into_iter().collect());
    inputs
        .labels
        .insert(name, config_map.metadata.labels.unwrap_or_default());
    inputs
}

/// Whether a change of this Secret or ConfigMap may matter to a spec in its namespace.
pub(crate) fn concerns<Changed: Resource<DynamicType = ()>>(
    references: &References,
    changed: &Changed,
) -> bool {
    if Changed::kind(&()) == "Secret" {
        return references.secrets.contains(&changed.name_any());
    }
    // An event does not say which labels the object had before, so any ConfigMap but an operator's own may have
    // just lost one that the spec selects.
    let may_have_had_label =
        !references.labels.is_empty() && !changed.labels().contains_key(MANAGER_LABEL);
    may_have_had_label || references.config_maps.contains(&changed.name_any())
}

/// A mapper for `Controller::watches` on Secrets or ConfigMaps, or on their metadata alone: it names the
/// objects in `store` that refer to the changed one, or that own it, as they do their snapshots.
///
/// ```no_run
/// use k8s_openapi::api::core::v1::Secret;
/// use occ::{files::References, referrers};
/// use kube::{Api, runtime::Controller};
/// # use k8s_openapi::api::core::v1::Service as App;
///
/// # fn build(client: kube::Client) {
/// let controller = Controller::new(Api::<App>::all(client.clone()), Default::default());
/// let mapper = referrers(controller.store(), |_app| References::new().secret("token"));
/// let controller = controller.watches(Api::<Secret>::all(client), Default::default(), mapper);
/// # }
/// ```
pub fn referrers<K, Changed>(
    store: Store<K>,
    references: impl Fn(&K) -> References + Send + Sync + 'static,
) -> impl Fn(Changed) -> Vec<ObjectRef<K>> + Send + Sync + 'static
where
    K: Resource<DynamicType = ()> + Clone + Send + Sync + 'static,
    Changed: Resource<DynamicType = ()>,
{
    move |changed| {
        let neighbours = store.state_filter(|object| {
            let namespace = &object.meta().namespace;
            // A cluster-scoped object may take its references from any namespace.
            namespace.is_none() || *namespace == changed.meta().namespace
        });
        neighbours
            .into_iter()
            .filter(|object| owns(&**object, &changed) || concerns(&references(object), &changed))
            .map(|object| ObjectRef::from_obj(&*object))
            .collect()
    }
}

fn owns(owner: &impl Resource, object: &impl Resource) -> bool {
    object
        .owner_references()
        .iter()
        .any(|reference| Some(&reference.uid) == owner.meta().uid.as_ref())
}
