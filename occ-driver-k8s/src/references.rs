//! Fetching and watching the Secrets and ConfigMaps that a spec refers to.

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

use crate::{api::Server, marks::MANAGER_LABEL};

pub(crate) async fn fetch(
    server: &Server,
    namespace: &str,
    references: &References,
) -> Result<Inputs, Error> {
    let (secrets, config_maps) = (
        server.objects::<Secret>(namespace),
        server.objects::<ConfigMap>(namespace),
    );
    // A user's text goes into a URL here. Nothing has an invalid name, so it is simply missing.
    let is_valid = |name: &&String| ObjectName::new(*name).is_ok();
    let selector = |(label, value): &(String, String)| format!("{label}={value}").parse().ok();
    let selectors: Vec<LabelSelector> = references.labels().iter().filter_map(selector).collect();
    let (secrets, named, labelled) = try_join3(
        try_join_all(
            references
                .secrets()
                .iter()
                .filter(is_valid)
                .map(|name| secrets.get(name)),
        ),
        try_join_all(
            references
                .config_maps()
                .iter()
                .filter(is_valid)
                .map(|name| config_maps.get(name)),
        ),
        try_join_all(
            selectors
                .iter()
                .map(|selector| config_maps.list(selector.as_str())),
        ),
    )
    .await?;

    let inputs = secrets
        .into_iter()
        .flatten()
        .fold(Inputs::new(), |inputs, secret| {
            inputs.with_secret(
                secret.name_any(),
                secret
                    .data
                    .into_iter()
                    .flatten()
                    .map(|(key, bytes)| (key, bytes.0)),
            )
        });
    Ok(named
        .into_iter()
        .flatten()
        .chain(labelled.into_iter().flatten())
        .fold(inputs, |inputs, object| {
            let name = object.name_any();
            let binary = object
                .binary_data
                .into_iter()
                .flatten()
                .map(|(key, bytes)| (key, bytes.0));
            let texts = object
                .data
                .into_iter()
                .flatten()
                .map(|(key, text)| (key, text.into_bytes()));
            let labels = object.metadata.labels.into_iter().flatten();
            labels.fold(
                inputs.with_config_map(&name, texts.chain(binary)),
                |inputs, (label, value)| inputs.with_label(&name, label, value),
            )
        }))
}

/// Whether a change of this Secret or ConfigMap may matter to a spec in its namespace.
pub(crate) fn concerns<Changed: Resource<DynamicType = ()>>(
    references: &References,
    changed: &Changed,
) -> bool {
    if Changed::kind(&()) == "Secret" {
        return references.secrets().contains(&changed.name_any());
    }
    // An event does not say which labels the object had before, so any ConfigMap may have just lost one.
    references.config_maps().contains(&changed.name_any())
        || (!references.labels().is_empty() && !changed.labels().contains_key(MANAGER_LABEL))
}

/// A mapper for `Controller::watches` on Secrets or ConfigMaps, or on their metadata alone: it names the
/// objects in `store` that refer to the changed one, or that own it, as they do their snapshots.
pub fn referrers<K, Changed>(
    store: Store<K>,
    references: impl Fn(&K) -> References + Send + Sync + 'static,
) -> impl Fn(Changed) -> Vec<ObjectRef<K>> + Send + Sync + 'static
where
    K: Resource<DynamicType = ()> + Clone + Send + Sync + 'static,
    Changed: Resource<DynamicType = ()>,
{
    move |changed| {
        // A cluster-scoped object may take its references from any namespace.
        let is_near = |namespace: &Option<String>| {
            namespace.is_none() || *namespace == changed.meta().namespace
        };
        let neighbours = store.state_filter(|object| is_near(&object.meta().namespace));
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
