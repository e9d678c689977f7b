//! An operator whose pods reload, and the program that they run.
//!
//! The program reads the words in its file. It does not start on `crash`, and refuses to reload it. It takes `hang`,
//! and then neither serves nor answers. It asks for a restart when it is told to reload `static`. It takes a certificate
//! that is `corrupt`, and then crashes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{Pod, Secret},
};
use kube::{CustomResource, ResourceExt};
use occ::{
    Reload,
    driver::async_trait,
    files::FileOverride,
    json_patch,
    memory::{Behaviour, MemoryCluster, StoredKind},
    parameters::{Parameter, Parameters},
    prelude::*,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const FILE: &str = "/etc/app/app.yaml";

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "test.occ.dev",
    version = "v1",
    kind = "Pool",
    namespaced,
    status = "ReadyStatus"
)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PoolSpec {
    pub(crate) policy: ManagementPolicy,
    /// `level` and `tls` reload, `size` needs a restart, and `cluster` is fixed once set.
    pub(crate) settings: BTreeMap<String, String>,
    pub(crate) image: String,
    pub(crate) user: i64,
    pub(crate) replicas: i32,
    /// Each has a StatefulSet.
    pub(crate) groups: Vec<String>,
    pub(crate) pod_management_policy: String,
    pub(crate) rollout: RolloutPolicy,
}

impl Default for PoolSpec {
    fn default() -> Self {
        Self {
            policy: ManagementPolicy::Enforce,
            settings: [
                ("level".into(), "info".into()),
                ("size".into(), "small".into()),
            ]
            .into(),
            image: "app:1".into(),
            user: 1000,
            replicas: 3,
            groups: vec!["a".into()],
            pod_management_policy: "OrderedReady".into(),
            rollout: RolloutPolicy::default(),
        }
    }
}

pub(crate) fn certificate() -> SecretKeyRef {
    SecretKeyRef::new("tls", "certificate")
}

impl Pool {
    pub(crate) fn files(&self, inputs: &Inputs) -> Files {
        let catalogue = Parameters::new()
            .with("level", Parameter::text().reloads())
            .with("tls", Parameter::text().reloads())
            .with("size", Parameter::text())
            .with("cluster", Parameter::text().fixed_once_set());
        let file = File::new("app.yaml", Yaml)
            .layer("defaults", &json!({"size": "small"}))
            .protect(["/data"])
            .parameters(catalogue)
            .digest_at("/digest");
        let mut changes = FileOverride::new();
        for (key, value) in &self.spec.settings {
            changes = changes.set(key, value.as_str());
        }
        Files::new()
            .file(file)
            .secret("certificate", inputs.secret(&certificate()))
            .reloads(["certificate"])
            .overrides(
                "settings",
                &ConfigOverrides::new().with("app.yaml", changes),
            )
    }

    pub(crate) fn template(&self, group: &str) -> Value {
        let probe = json!({"tcpSocket": {"port": 80}, "periodSeconds": 2});
        let container = json!({"name": "app", "image": self.spec.image, "readinessProbe": probe});
        let pod =
            json!({"containers": [container], "securityContext": {"runAsUser": self.spec.user}});
        json!({"metadata": {"labels": {"group": group}}, "spec": pod})
    }

    pub(crate) fn stateful_set(&self, group: &str) -> StatefulSet {
        let spec = json!({
            "replicas": self.spec.replicas,
            "podManagementPolicy": self.spec.pod_management_policy,
            "selector": {"matchLabels": {"group": group}},
            "template": self.template(group),
        });
        decode(&json!({"metadata": {"name": group}, "spec": spec})).unwrap()
    }

    pub(crate) async fn sync(&self, pass: &mut Pass) -> Result<Option<Active>, Error> {
        let inputs = pass.resolve(&certificate()).await?;
        pass.sync("config", self.files(&inputs).render()).await
    }

    pub(crate) async fn deliver(&self, pass: &mut Pass) -> Result<(), Error> {
        match self.sync(pass).await? {
            Some(config) => self.apply_groups(pass, &config).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn apply_groups(&self, pass: &Pass, config: &Active) -> Result<(), Error> {
        for group in &self.spec.groups {
            let mut set = self.stateful_set(group);
            config.mount_at("/etc/app").apply_to(&mut set)?;
            pass.apply(set).await?;
        }
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct AdminApi {
    cluster: MemoryCluster,
    /// The pods that do not answer.
    pub(crate) busy: Arc<Mutex<BTreeSet<String>>>,
}

impl AdminApi {
    fn loaded(&self, pod: &Pod) -> Result<String, Error> {
        let loaded = self
            .cluster
            .loaded_files(&pod.name_any())?
            .remove(FILE)
            .unwrap();
        if loaded.contains("hang") || self.busy.lock().unwrap().contains(&pod.name_any()) {
            return Err(Error::other("too many clients"));
        }
        Ok(loaded)
    }
}

#[async_trait]
impl Reload for AdminApi {
    async fn reload(&self, pod: &Pod) -> Result<(), Error> {
        let loaded = self.loaded(pod)?;
        let on_disk = &self.cluster.files_in::<Pod>(&pod.name_any())?[FILE];
        if on_disk.contains("crash") {
            return Err(Error::invalid("line 2 is wrong"));
        }
        if on_disk.contains("static") != loaded.contains("static") {
            return Err(Error::needs_restart("the level is static"));
        }
        Ok(self.cluster.reload(&pod.name_any())?)
    }

    async fn running_digest(&self, pod: &Pod) -> Result<String, Error> {
        let loaded = Yaml.parse(&self.loaded(pod)?)?;
        Ok(loaded["digest"].as_str().unwrap().to_owned())
    }
}

/// The Pool `p`, its operator and its cluster.
pub(crate) struct Pools {
    pub(crate) cluster: MemoryCluster,
    pub(crate) occ: Occ,
    pub(crate) admin_api: AdminApi,
    pub(crate) reloads: bool,
}

pub(crate) fn settings() -> Settings {
    Settings::new("pools").unwrap()
}

impl Pools {
    /// No pass has been made yet.
    pub(crate) fn new(settings: Settings, spec: Value) -> Self {
        let cluster = MemoryCluster::new();
        cluster.set_program(|_, files| match &files[FILE] {
            text if text.contains("crash") => Behaviour::Crashes,
            text if text.contains("hang") => Behaviour::Hangs,
            _ if files.values().any(|text| text.contains("corrupt")) => Behaviour::Crashes,
            _ => Behaviour::Serves,
        });
        let secret = json!({"metadata": {"name": "tls"}, "stringData": {"certificate": "first"}});
        cluster.create::<Secret>(decode(&secret).unwrap()).unwrap();
        cluster
            .create(Pool::new("p", decode(&spec).unwrap()))
            .unwrap();
        Self {
            occ: Occ::new(cluster.client(), settings),
            admin_api: AdminApi {
                cluster: cluster.clone(),
                busy: Arc::default(),
            },
            reloads: true,
            cluster,
        }
    }

    /// With default settings, once the first files have become healthy.
    pub(crate) async fn healthy(spec: Value) -> Self {
        let pools = Self::new(settings(), spec);
        pools.run(45).await;
        pools.expect("Ready", "True", &[]);
        pools
    }

    pub(crate) async fn run(&self, seconds: u64) {
        self.run_with(seconds, async |pass, pool| pool.deliver(pass).await)
            .await;
    }

    pub(crate) async fn run_with(
        &self,
        seconds: u64,
        work: impl AsyncFn(&mut Pass, &Pool) -> Result<(), Error>,
    ) {
        let reconcile = async || {
            let pool: Pool = self.cluster.get("p").unwrap();
            let passed = self.occ.reconcile(&pool, pool.spec.policy, async |pass| {
                pass.hold(&pool.spec.rollout);
                if self.reloads {
                    pass.reload_with("config", self.admin_api.clone());
                }
                work(pass, &pool).await
            });
            Box::pin(passed).await
        };
        self.cluster
            .run_for(Duration::from_secs(seconds), reconcile)
            .await;
    }

    /// Lets this time pass, and gives the fewest pods that were ready at any moment.
    pub(crate) async fn fewest_ready_during(&self, seconds: u64) -> usize {
        let mut fewest = usize::MAX;
        for _ in 0..seconds {
            self.run(1).await;
            let pods = self.cluster.list::<Pod>();
            let is_ready = |pod: &&Pod| json!(pod)["status"]["conditions"][0]["status"] == "True";
            fewest = fewest.min(pods.iter().filter(is_ready).count());
        }
        fewest
    }

    pub(crate) fn patch<K: StoredKind>(&self, name: &str, changes: Value) {
        let edited = self.cluster.edit(name, |object: &mut K| {
            let mut document = json!(object);
            json_patch::merge(&mut document, &changes);
            *object = decode(&document).unwrap();
        });
        edited.unwrap();
    }

    pub(crate) fn change(&self, spec: Value) {
        self.patch::<Pool>("p", json!({"spec": spec}));
    }

    pub(crate) fn set(&self, key: &str, value: &str) {
        self.change(json!({"settings": {key: value}}));
    }

    pub(crate) fn renew_certificate(&self, text: &str) {
        self.patch::<Secret>("tls", json!({"stringData": {"certificate": text}}));
    }

    pub(crate) fn wipe_status(&self) {
        self.cluster
            .edit_status("p", |pool: &mut Pool| pool.status = None)
            .unwrap();
    }

    /// The value that each pod's program has, in the order of the pods' names. It is `-` if the program is not running.
    pub(crate) fn loaded(&self, key: &str) -> Vec<String> {
        let mut values = Vec::new();
        for pod in self.cluster.list::<Pod>() {
            values.push(match self.cluster.loaded_files(&pod.name_any()) {
                Ok(files) => Yaml.parse(&files[FILE]).unwrap()[key]
                    .as_str()
                    .unwrap_or("unset")
                    .to_owned(),
                Err(_) => "-".to_owned(),
            });
        }
        values
    }

    pub(crate) fn on_disk(&self, pod: &str) -> String {
        self.cluster
            .files_in::<Pod>(pod)
            .unwrap()
            .remove(FILE)
            .unwrap()
    }

    pub(crate) fn uids(&self) -> Vec<String> {
        self.cluster
            .list::<Pod>()
            .iter()
            .filter_map(ResourceExt::uid)
            .collect()
    }

    /// Asserts that a condition starts so, as in `False RolledBack`, and that its message has each of `parts`.
    #[track_caller]
    pub(crate) fn expect(&self, kind: &str, start: &str, parts: &[&str]) {
        let condition = self.cluster.condition::<Pool>("p", kind).unwrap();
        let text = format!(
            "{} {}: {}",
            condition.status, condition.reason, condition.message
        );
        let is_as_expected =
            text.starts_with(start) && parts.iter().all(|part| text.contains(part));
        assert!(
            is_as_expected,
            "{kind} is `{text}`, and not `{start}` with {parts:?}"
        );
    }

    /// Sets the annotation with which the condition's message ends, as a user who runs that command would.
    #[track_caller]
    pub(crate) fn run_the_command_in(&self, kind: &str) {
        let message = self.cluster.condition::<Pool>("p", kind).unwrap().message;
        let (_, annotation) = message
            .split_once("kubectl annotate --overwrite pool.test.occ.dev/p --namespace default ")
            .unwrap();
        let (key, id) = annotation.lines().next().unwrap().split_once('=').unwrap();
        self.patch::<Pool>("p", json!({"metadata": {"annotations": {key: id}}}));
    }

    pub(crate) fn images(&self) -> Vec<String> {
        let pods = self.cluster.list::<Pod>();
        pods.into_iter()
            .filter_map(|pod| pod.spec?.containers.remove(0).image)
            .collect()
    }

    pub(crate) fn count_events(&self, reason: &str) -> usize {
        let events = self.cluster.events();
        events
            .iter()
            .filter(|event| event.starts_with(reason))
            .count()
    }
}
