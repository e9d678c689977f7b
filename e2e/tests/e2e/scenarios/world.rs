//! A gadget named `g` and its operator, on a cluster in memory or on the real API server.

use std::sync::{Arc, Mutex};

use axum::http::{Method, Request, Response};
use k8s_openapi::api::{
    apps::v1::Deployment,
    batch::v1::Job,
    core::v1::{ConfigMap, Secret},
};
use kube::{
    Api, Client, CustomResourceExt, ResourceExt,
    api::{Patch, PatchParams},
    client::Body,
    runtime::controller::Action,
};
use occ::Error;
use occ::memory::MemoryCluster;
use occ_driver_k8s::{Occ, Pass, Settings, rbac};
use serde_json::{Value, json};

use super::{
    cached::{Trouble, TroubledCache},
    gadget::Gadget,
};
use crate::space::{Object, Space, until};

pub(crate) enum Backend {
    Memory(MemoryCluster),
    Server(Space),
}

/// The server answers writes to a path with this status.
#[derive(Clone)]
struct Rejection {
    path: String,
    code: u16,
}

/// What goes on between the operator and the server. [`tap`] sees each request, and acts on this.
#[derive(Default)]
struct Wire {
    rejection: Option<Rejection>,
    /// The path of each write.
    writes: Vec<String>,
    /// The administrator creates this ConfigMap just before the operator first writes one of its name.
    interloper: Option<ConfigMap>,
}

pub(crate) struct World {
    pub(crate) backend: Backend,
    pub(crate) admin: Client,
    pub(crate) namespace: String,
    pub(crate) occ: Occ,
    wire: Arc<Mutex<Wire>>,
    cache: Option<TroubledCache>,
}

pub(crate) fn settings() -> Settings {
    Settings::new("gadgets").unwrap().prune_snapshots(0)
}

impl World {
    pub(crate) async fn in_memory() -> Self {
        let cluster = MemoryCluster::new();
        Self::new(cluster.client(), cluster.client(), Backend::Memory(cluster)).await
    }

    /// The operator has exactly the published rules.
    pub(crate) async fn on_server() -> Self {
        let space = Space::new().await;
        space.apply(Gadget::crd());
        space
            .kubectl("wait --for condition=established crd/gadgets.test.occ.dev")
            .unwrap();
        let rules = [
            settings().rules::<Gadget>(),
            settings().home_rules(),
            rbac::apply::<Deployment>(),
            rbac::apply::<Job>(),
            rbac::apply::<ConfigMap>(),
        ];
        let operator = space.client("operator", rbac::merge(rules)).await;
        Self::new(operator, space.admin.clone(), Backend::Server(space)).await
    }

    pub(crate) async fn cached(trouble: Trouble) -> Self {
        let mut world = Self::on_server().await;
        if let Backend::Server(space) = &world.backend {
            world.cache = Some(TroubledCache::start(space, trouble).await);
        }
        world
    }

    async fn new(operator: Client, admin: Client, backend: Backend) -> Self {
        let namespace = operator.default_namespace().to_owned();
        let wire = Arc::<Mutex<Wire>>::default();
        let config_maps = Api::namespaced(admin.clone(), &namespace);
        let shared = wire.clone();
        let tapped = tower::service_fn(move |request| {
            tap(
                shared.clone(),
                operator.clone(),
                config_maps.clone(),
                request,
            )
        });
        let occ = Occ::new(Client::new(tapped, &namespace), settings());
        let world = Self {
            backend,
            admin,
            namespace,
            occ,
            wire,
            cache: None,
        };
        world
            .create::<Secret>("database", json!({"stringData": {"password": "secret-1"}}))
            .await;
        world.create::<Gadget>("g", json!({"spec": {}})).await;
        world
    }

    /// Starts the operator anew, with these settings.
    pub(crate) fn restart(&mut self, settings: Settings) {
        self.occ = Occ::new(self.occ.client().clone(), settings);
    }

    pub(crate) async fn try_pass_with(
        &self,
        work: impl AsyncFnOnce(&mut Pass, &Gadget) -> Result<(), Error>,
    ) -> Result<Action, Error> {
        self.try_pass_over(self.gadget().await, work).await
    }

    pub(crate) async fn try_pass_over(
        &self,
        gadget: Gadget,
        work: impl AsyncFnOnce(&mut Pass, &Gadget) -> Result<(), Error>,
    ) -> Result<Action, Error> {
        let result = self
            .occ
            .reconcile(&gadget, gadget.spec.policy, async |pass| {
                work(pass, &gadget).await
            });
        let result = Box::pin(result);
        if let (Some(troubled), Backend::Server(space)) = (&self.cache, &self.backend) {
            troubled.prepare_pass(space).await;
            return troubled.cache.scope(result).await;
        }
        result.await
    }

    pub(crate) async fn pass_with(
        &self,
        work: impl AsyncFnOnce(&mut Pass, &Gadget) -> Result<(), Error>,
    ) {
        let _ = self.try_pass_with(work).await.unwrap();
    }

    pub(crate) async fn try_pass(&self) -> Result<Action, Error> {
        self.try_pass_with(async |pass, gadget| gadget.run(pass).await)
            .await
    }

    pub(crate) async fn pass(&self) {
        let _ = self.try_pass().await.unwrap();
    }

    pub(crate) async fn set(&self, spec: Value) {
        self.patch::<Gadget>("g", json!({"spec": spec})).await;
    }

    /// Changes the spec, and makes a pass.
    pub(crate) async fn change(&self, spec: Value) {
        self.set(spec).await;
        self.pass().await;
    }

    pub(crate) async fn rotate(&self, password: &str) {
        self.patch::<Secret>("database", json!({"stringData": {"password": password}}))
            .await;
    }

    pub(crate) async fn edit_target(&self, text: &str) {
        self.patch::<ConfigMap>("g-a", json!({"data": {"app.yaml": text}}))
            .await;
    }

    /// Waits until every Deployment has rolled out, which on the server takes one without replicas.
    pub(crate) async fn roll_out(&self) {
        if let Backend::Memory(cluster) = &self.backend {
            return cluster.roll_out();
        }
        let is_observed = |deployment: &Deployment| {
            json!(deployment)["status"]["observedGeneration"]
                == json!(deployment.metadata.generation)
        };
        until(async || self.all::<Deployment>().await.iter().all(is_observed)).await;
    }

    pub(crate) fn reject_writes(&self, path: &str, code: u16) {
        self.wire.lock().unwrap().rejection = Some(Rejection {
            path: path.to_owned(),
            code,
        });
    }

    pub(crate) fn accept_writes(&self) {
        self.wire.lock().unwrap().rejection = None;
    }

    pub(crate) fn create_just_before_the_operator(&self, config_map: ConfigMap) {
        self.wire.lock().unwrap().interloper = Some(config_map);
    }

    /// The paths that the operator has written since this was last asked.
    pub(crate) fn take_writes(&self) -> Vec<String> {
        std::mem::take(&mut self.wire.lock().unwrap().writes)
    }

    pub(crate) fn api<K: Object>(&self) -> Api<K> {
        Api::namespaced(self.admin.clone(), &self.namespace)
    }

    pub(crate) async fn create<K: Object>(&self, name: &str, mut fields: Value) -> K {
        fields["metadata"]["name"] = name.into();
        self.api()
            .create(
                &Default::default(),
                &serde_json::from_value(fields).unwrap(),
            )
            .await
            .unwrap()
    }

    pub(crate) async fn get<K: Object>(&self, name: &str) -> Option<K> {
        self.api().get_opt(name).await.unwrap()
    }

    pub(crate) async fn json<K: Object>(&self, name: &str) -> Value {
        json!(self.get::<K>(name).await)
    }

    pub(crate) async fn all<K: Object>(&self) -> Vec<K> {
        self.api().list(&Default::default()).await.unwrap().items
    }

    pub(crate) async fn names<K: Object>(&self) -> Vec<String> {
        self.all::<K>()
            .await
            .iter()
            .map(ResourceExt::name_any)
            .collect()
    }

    /// The metadata of every ConfigMap, Secret and Deployment whose name starts so.
    pub(crate) async fn metadata_of_all(&self, prefix: &str) -> Vec<Value> {
        let mut all = Vec::new();
        for object in self.all::<ConfigMap>().await {
            all.push(json!(object.metadata));
        }
        for object in self.all::<Secret>().await {
            all.push(json!(object.metadata));
        }
        for object in self.all::<Deployment>().await {
            all.push(json!(object.metadata));
        }
        all.retain(|metadata| metadata["name"].as_str().unwrap().starts_with(prefix));
        all
    }

    pub(crate) async fn patch<K: Object>(&self, name: &str, changes: Value) {
        self.api::<K>()
            .patch(name, &PatchParams::default(), &Patch::Merge(changes))
            .await
            .unwrap();
    }

    pub(crate) async fn patch_status<K: Object>(&self, name: &str, status: Value) {
        self.api::<K>()
            .patch_status(
                name,
                &PatchParams::default(),
                &Patch::Merge(json!({"status": status})),
            )
            .await
            .unwrap();
    }

    pub(crate) async fn delete<K: Object>(&self, name: &str) {
        self.api::<K>()
            .delete(name, &kube::api::DeleteParams::background())
            .await
            .unwrap();
    }

    pub(crate) async fn gadget(&self) -> Gadget {
        self.get("g").await.unwrap()
    }

    /// A condition as `Status Reason: message`, or nothing if there is none for this generation.
    pub(crate) async fn condition(&self, kind: &str) -> String {
        let gadget = self.json::<Gadget>("g").await;
        for condition in gadget["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten()
        {
            if condition["type"] == kind
                && condition["observedGeneration"] == gadget["metadata"]["generation"]
            {
                let text = |field: &str| condition[field].as_str().unwrap();
                return format!("{} {}: {}", text("status"), text("reason"), text("message"));
            }
        }
        String::new()
    }

    /// Asserts that a condition starts as `start` does, and has each of `parts`.
    pub(crate) async fn expect(&self, kind: &str, start: &str, parts: &[&str]) {
        let condition = self.condition(kind).await;
        let is_as_expected =
            condition.starts_with(start) && parts.iter().all(|part| condition.contains(part));
        assert!(
            is_as_expected,
            "{kind} is `{condition}`, and not `{start}` with {parts:?}"
        );
        assert!(!condition.contains("secret-"), "{condition}");
    }

    /// The name of the ConfigMap or Secret that a group's Deployment mounts. `source` is `configMap` or `secret`.
    pub(crate) async fn mounted(&self, group: &str, source: &str) -> String {
        let deployment = self.json::<Deployment>(&format!("g-{group}")).await;
        let sources = deployment["spec"]["template"]["spec"]["volumes"][0]["projected"]["sources"]
            .as_array()
            .unwrap();
        sources
            .iter()
            .find_map(|projection| projection[source]["name"].as_str())
            .unwrap()
            .to_owned()
    }

    pub(crate) async fn app_file(&self, group: &str) -> String {
        let snapshot = self
            .get::<ConfigMap>(&self.mounted(group, "configMap").await)
            .await;
        snapshot.unwrap().data.unwrap()["app.yaml"].clone()
    }

    pub(crate) async fn secret_file(&self, group: &str) -> String {
        let snapshot = self
            .get::<Secret>(&self.mounted(group, "secret").await)
            .await;
        String::from_utf8(snapshot.unwrap().data.unwrap()["db.yaml"].0.clone()).unwrap()
    }

    pub(crate) async fn warnings(&self) -> Vec<String> {
        let events = self.all::<k8s_openapi::api::events::v1::Event>().await;
        events
            .into_iter()
            .filter(|event| {
                event.type_.as_deref() == Some("Warning")
                    && event.action.as_deref() == Some("Reconcile")
            })
            .map(|event| event.note.unwrap())
            .collect()
    }
}

async fn tap(
    wire: Arc<Mutex<Wire>>,
    upstream: Client,
    config_maps: Api<ConfigMap>,
    request: Request<Body>,
) -> kube::Result<Response<Body>> {
    let is_dry_run = request.uri().to_string().contains("dryRun");
    let rejects_writes = wire.lock().unwrap().rejection.is_some();
    // A real server would reject a dry run too, so one counts as a write while writes are rejected.
    if request.method() == Method::GET || (is_dry_run && !rejects_writes) {
        return upstream.send(request).await;
    }
    let path = request.uri().path().to_owned();
    let interloper = wire
        .lock()
        .unwrap()
        .interloper
        .take_if(|config_map| path.ends_with(&config_map.name_any()));
    if let Some(config_map) = interloper {
        config_maps.create(&Default::default(), &config_map).await?;
    }
    wire.lock().unwrap().writes.push(path.clone());
    let rejection = wire.lock().unwrap().rejection.clone();
    match rejection {
        Some(rejection) if path.ends_with(&rejection.path) => {
            let status =
                json!({"status": "Failure", "code": rejection.code, "message": "exceeded quota"});
            let response = Response::builder()
                .status(rejection.code)
                .header("Retry-After", "40");
            Ok(response
                .body(Body::from(status.to_string().into_bytes()))
                .unwrap())
        }
        _ => upstream.send(request).await,
    }
}
