//! The operator that an author would write by hand on kube's `Controller`. It has the renderer and the workloads of
//! `openstack-operator`, applies one ConfigMap and one Secret, and patches a status. Its author is careful: only a new
//! spec, the end of a rollout and somebody else's edit lead to a reconcile.

use std::{fmt::Debug, sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use futures::{
    FutureExt, Stream, StreamExt, TryStreamExt,
    future::{BoxFuture, ready},
};
use k8s_openapi::{
    ByteString,
    api::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Secret, Service},
    },
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
    core::{NamespaceResourceScope, PartialObjectMeta},
    runtime::{
        Controller, WatchStreamExt,
        controller::{self, Action},
        predicates,
        reflector::{self, ObjectRef},
        watcher::{self, Event},
    },
};
use occ::{
    files::Inputs,
    model::{DigestKey, FileSet, ObjectName},
    openstack::Renderer,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    resources::{ServiceResource, for_each_kind},
    workloads::Workloads,
};

const FIELD_MANAGER: &str = "peer";

struct Context {
    client: Client,
    renderer: Renderer,
}

pub(crate) async fn run() -> Result<()> {
    let context = Arc::new(Context {
        client: Client::try_default().await?,
        renderer: Renderer::new().self_contained(),
    });
    futures::future::join_all(for_each_kind!(controller(&context))).await;
    Ok(())
}

fn events<K>(context: &Context) -> impl Stream<Item = watcher::Result<Event<K>>> + use<K>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    watcher::watcher(Api::all(context.client.clone()), watcher::Config::default()).default_backoff()
}

/// The objects that were deleted, or that somebody else has written. Only their metadata is watched, which is the
/// cheapest that kube offers.
fn edits_by_others<K>(
    context: &Context,
) -> impl Stream<Item = watcher::Result<PartialObjectMeta<K>>> + use<K>
where
    K: Resource<DynamicType = ()> + Clone + Debug + Send + 'static,
{
    let is_news = |event: &Event<PartialObjectMeta<K>>| match event {
        Event::Apply(object) | Event::InitApply(object) => {
            let mut writers = object.managed_fields().iter();
            ready(writers.any(|writer| writer.manager.as_deref() != Some(FIELD_MANAGER)))
        }
        _ => ready(true),
    };
    events(context).try_filter(is_news).touched_objects()
}

/// The Deployments whose rollout has ended, and those that have lost or regained a pod since.
fn ends_of_rollouts(context: &Context) -> impl Stream<Item = watcher::Result<Deployment>> + use<> {
    let milestone = |deployment: &Deployment| {
        let generation = deployment.metadata.generation?.unsigned_abs();
        Some(generation * 2 + u64::from(is_available(deployment)))
    };
    events(context)
        .touched_objects()
        .try_filter(|deployment| ready(has_rolled_out(deployment)))
        .predicate_filter(milestone, Default::default())
}

fn has_rolled_out(deployment: &Deployment) -> bool {
    let Some(status) = &deployment.status else {
        return false;
    };
    let mut conditions = status.conditions.iter().flatten();
    status.observed_generation == deployment.metadata.generation
        && conditions.any(|condition| condition.reason.as_deref() == Some("NewReplicaSetAvailable"))
}

fn is_available(deployment: &Deployment) -> bool {
    let status = deployment.status.as_ref();
    status.is_some_and(|status| status.unavailable_replicas.is_none())
}

fn controller<K: ServiceResource + Debug>(context: &Arc<Context>) -> BoxFuture<'static, ()> {
    let (store, writer) = reflector::store();
    let new_specs = events::<K>(context)
        .reflect(writer)
        .applied_objects()
        .predicate_filter(predicates::generation, Default::default());
    let controller = Controller::for_stream(new_specs, store.clone());
    let renderer = context.renderer.clone();
    let users_of = move |secret: PartialObjectMeta<Secret>| {
        let uses_it = |object: &K| {
            object.meta().namespace == secret.metadata.namespace
                && renderer
                    .references(object.service())
                    .secrets
                    .contains(&secret.name_any())
        };
        store
            .state_filter(uses_it)
            .into_iter()
            .map(|object| ObjectRef::from_obj(&*object))
    };
    let reconcile = async |object: Arc<K>, context: Arc<Context>| {
        let reconciled = reconcile(&*object, &context).await;
        reconciled.map_err(|error| std::io::Error::other(format!("{error:#}")))
    };
    let retry = |_, error: &std::io::Error, _| {
        eprintln!("{error}");
        Action::requeue(Duration::from_secs(5))
    };
    controller
        .with_config(controller::Config::default().concurrency(4))
        .owns_stream(edits_by_others::<ConfigMap>(context))
        .owns_stream(edits_by_others::<Service>(context))
        .owns_stream(ends_of_rollouts(context))
        .watches_stream(edits_by_others::<Secret>(context), users_of)
        .run(reconcile, retry, context.clone())
        .for_each(async |_| ())
        .boxed()
}

async fn reconcile<K: ServiceResource>(object: &K, context: &Context) -> Result<Action> {
    let namespace = object.namespace().context("no namespace")?;
    let service = object.service();
    let secrets = Api::<Secret>::namespaced(context.client.clone(), &namespace);
    let mut inputs = Inputs::new();
    for name in context.renderer.references(service).secrets {
        let data = secrets.get(&name).await?.data.unwrap_or_default();
        inputs = inputs.with_secret(name, data.into_iter().map(|(key, bytes)| (key, bytes.0)));
    }
    let config = context
        .renderer
        .render(service, &namespace.parse()?, &inputs)?;

    let files = config.rendered().files();
    let name = format!("{}-config", object.name_any());
    store_files(context, object, &name, files).await?;

    // `Workloads` mounts a snapshot, so the two objects are described as one.
    let mounted = serde_json::from_value(json!({
        "series": name,
        "public": {"name": name, "files": files.public().keys().collect::<Vec<_>>()},
        "secret": {"name": name, "files": files.secret().keys().collect::<Vec<_>>()},
    }))?;
    let workloads = Workloads {
        name: ObjectName::new(object.name_any())?,
        service,
        config: &config,
        snapshot: &mounted,
    };
    let mut is_ready = true;
    for component in service.components() {
        let mut deployment = workloads.deployment(&component)?;
        occ::annotate_with_digest(&mut deployment, files, Some(&DigestKey::new([7; 32])?))?;
        let stored = apply(context, object, deployment).await?;
        if !has_rolled_out(&stored) || !is_available(&stored) {
            is_ready = false;
        }
        if let Some(api) = &component.api {
            apply(context, object, workloads.api_service(&component, api)?).await?;
        }
    }

    let conditions = [
        condition(object, "ConfigApplied", true),
        condition(object, "Ready", is_ready),
    ];
    let status = json!({"status": {"observedGeneration": object.meta().generation, "conditions": conditions}});
    Api::<K>::namespaced(context.client.clone(), &namespace)
        .patch_status(
            &object.name_any(),
            &PatchParams::default(),
            &Patch::Merge(status),
        )
        .await?;
    Ok(Action::requeue(Duration::from_secs(300)))
}

/// Puts the public files in a ConfigMap, and the secret ones in a Secret of the same name.
async fn store_files(
    context: &Context,
    owner: &impl ServiceResource,
    name: &str,
    files: &FileSet,
) -> Result<()> {
    let metadata = ObjectMeta {
        name: Some(name.to_owned()),
        ..ObjectMeta::default()
    };
    let public = files
        .public()
        .iter()
        .map(|(name, text)| (name.to_key(), text.clone()));
    let config_map = ConfigMap {
        metadata: metadata.clone(),
        data: Some(public.collect()),
        ..ConfigMap::default()
    };
    apply(context, owner, config_map).await?;
    let private = files
        .secret()
        .iter()
        .map(|(name, content)| (name.to_key(), ByteString(content.expose().into())));
    let secret = Secret {
        metadata,
        data: Some(private.collect()),
        ..Secret::default()
    };
    apply(context, owner, secret).await?;
    Ok(())
}

async fn apply<K>(context: &Context, owner: &impl ServiceResource, mut object: K) -> Result<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    K: Clone + Debug + Serialize + DeserializeOwned,
{
    object
        .owner_references_mut()
        .extend(owner.controller_owner_ref(&()));
    let objects = Api::<K>::namespaced(
        context.client.clone(),
        &owner.namespace().unwrap_or_default(),
    );
    let params = PatchParams::apply(FIELD_MANAGER).force();
    Ok(objects
        .patch(&object.name_any(), &params, &Patch::Apply(&object))
        .await?)
}

/// Its time never changes, so that a status that says the same is no write.
fn condition(object: &impl Resource, kind: &str, holds: bool) -> Value {
    json!({
        "type": kind,
        "status": if holds { "True" } else { "False" },
        "reason": "Applied",
        "message": "",
        "observedGeneration": object.meta().generation,
        "lastTransitionTime": object.meta().creation_timestamp,
    })
}
