//! A namespace of its own for each test.

use std::{
    fmt::Debug,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use k8s_openapi::api::{core::v1::ConfigMap, events::v1::Event, rbac::v1::PolicyRule};
use kube::{
    Api, Client, Config, Resource,
    api::{Patch, PatchParams},
    config::Kubeconfig,
    core::NamespaceResourceScope,
};
use occ_driver_k8s::{occ_core::model::NamespaceName, rbac};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use testkit::{Cluster, Request};

pub(crate) fn new_cluster() -> Cluster {
    let cluster = Cluster::start().unwrap();
    if testkit::program("kube-controller-manager").is_ok() {
        cluster.with_controllers().unwrap()
    } else {
        cluster
    }
}

static SHARED: LazyLock<Arc<Cluster>> = LazyLock::new(|| Arc::new(new_cluster()));

pub(crate) trait Object:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
{
}
impl<
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned,
> Object for K
{
}

pub(crate) async fn client_of(kubeconfig: &str) -> Client {
    let mut config = Config::from_custom_kubeconfig(
        Kubeconfig::read_from(kubeconfig).unwrap(),
        &Default::default(),
    )
    .await
    .unwrap();
    config.proxy_url = None;
    config.try_into().unwrap()
}

/// Polls until `probe` gives something. The limit only ends a test that would hang.
#[track_caller]
pub(crate) fn eventually<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> impl Future<Output = T> {
    let (caller, start) = (std::panic::Location::caller(), Instant::now());
    async move {
        loop {
            if let Some(found) = probe().await {
                return found;
            }
            assert!(
                start.elapsed() < Duration::from_secs(120),
                "what {caller} waits for never happened"
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

#[track_caller]
pub(crate) fn until(mut holds: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    eventually(async move || holds().await.then_some(()))
}

pub(crate) struct Space {
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) name: String,
    pub(crate) admin: Client,
}

impl Space {
    pub(crate) async fn new() -> Self {
        Self::on(SHARED.clone()).await
    }

    pub(crate) async fn on(cluster: Arc<Cluster>) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let space = Self {
            admin: client_of(&cluster.kubeconfig()).await,
            cluster,
            name,
        };
        space.apply(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": space.name}}),
        );
        space
    }

    /// The old client's connections died with the API server.
    pub(crate) async fn reconnected(self) -> Self {
        Self {
            admin: client_of(&self.cluster.kubeconfig()).await,
            ..self
        }
    }

    pub(crate) fn namespace(&self) -> NamespaceName {
        self.name.parse().unwrap()
    }

    pub(crate) fn apply(&self, object: impl Serialize) {
        self.cluster.apply(&json!(object).to_string()).unwrap();
    }

    pub(crate) fn kubectl(&self, arguments: &str) -> anyhow::Result<String> {
        self.cluster.kubectl(
            &["--namespace", &self.name]
                .into_iter()
                .chain(arguments.split(' '))
                .collect::<Vec<_>>(),
        )
    }

    pub(crate) fn apply_file(&self, path: &str) {
        self.cluster
            .kubectl(&["--namespace", &self.name, "apply", "--filename", path])
            .unwrap();
    }

    pub(crate) fn api<K: Object>(&self) -> Api<K> {
        Api::namespaced(self.admin.clone(), &self.name)
    }

    pub(crate) async fn get<K: Object>(&self, name: &str) -> Option<K> {
        self.api().get_opt(name).await.unwrap()
    }

    pub(crate) async fn all<K: Object>(&self) -> Vec<K> {
        self.api().list(&Default::default()).await.unwrap().items
    }

    pub(crate) async fn create<K: Object>(&self, name: &str, mut fields: Value) -> K {
        (fields["apiVersion"], fields["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
        fields["metadata"]["name"] = name.into();
        // A new CRD takes a moment to be served.
        let object = serde_json::from_value(fields).unwrap();
        eventually(
            async || match self.api().create(&Default::default(), &object).await {
                Err(kube::Error::Api(status)) if status.code == 404 => None,
                created => Some(created.unwrap()),
            },
        )
        .await
    }

    pub(crate) async fn patch<K: Object>(&self, name: &str, changes: Value) -> kube::Result<K> {
        self.api()
            .patch(name, &PatchParams::default(), &Patch::Merge(changes))
            .await
    }

    /// The collector learns of a new CRD only every 30 seconds. Until then it orphans nothing properly.
    pub(crate) async fn await_garbage_collector<K: Object>(&self) {
        let owner = self.create::<K>("probe", json!({"spec": {}})).await;
        self.create::<ConfigMap>(
            "probe",
            json!({"metadata": {"ownerReferences": [owner.owner_ref(&())]}}),
        )
        .await;
        self.api::<K>()
            .delete("probe", &kube::api::DeleteParams::foreground())
            .await
            .unwrap();
        until(async || {
            self.get::<K>("probe").await.is_none() && self.get::<ConfigMap>("probe").await.is_none()
        })
        .await;
    }

    /// Each event as `Reason: note`.
    pub(crate) async fn events(&self) -> Vec<String> {
        let mut events = self.all::<Event>().await;
        events.retain(|event| event.action.as_deref() == Some("Reconcile"));
        events.sort_by_key(|event| event.event_time.clone());
        events
            .into_iter()
            .map(|event| format!("{}: {}", event.reason.unwrap(), event.note.unwrap()))
            .collect()
    }

    /// Makes a ServiceAccount with exactly these rules here, and gives its kubeconfig.
    pub(crate) async fn account(&self, account: &str, rules: Vec<PolicyRule>) -> String {
        self.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account, "namespace": self.name}}));
        self.grant(&self.name, account, rules).await;
        self.cluster
            .kubeconfig_of(&self.name, account, self.cluster.port())
            .unwrap()
    }

    /// Gives these rules here to a ServiceAccount in `home`, and waits until they are in force.
    pub(crate) async fn grant(&self, home: &str, account: &str, rules: Vec<PolicyRule>) {
        let Some(rule) = rules.first().cloned() else {
            return;
        };
        let items = (
            rbac::role(&self.name, account, rules),
            rbac::role_binding(&self.name, account, [(home, account)]),
        );
        self.apply(json!({"apiVersion": "v1", "kind": "List", "items": items}));
        let first = |names: Option<Vec<String>>| names.unwrap_or_default().into_iter().next();
        let attributes = json!({"namespace": self.name, "verb": rule.verbs[0], "group": first(rule.api_groups), "resource": first(rule.resources), "name": first(rule.resource_names)});
        let spec = json!({"user": format!("system:serviceaccount:{home}:{account}"), "resourceAttributes": attributes});
        let review: k8s_openapi::api::authorization::v1::SubjectAccessReview =
            serde_json::from_value(json!({"spec": spec})).unwrap();
        until(async || {
            Api::all(self.admin.clone())
                .create(&Default::default(), &review)
                .await
                .unwrap()
                .status
                .unwrap()
                .allowed
        })
        .await;
    }

    /// Gives these rules everywhere to a ServiceAccount here.
    pub(crate) fn bind_cluster_wide(&self, account: &str, rules: Vec<PolicyRule>) {
        let name = format!("{}-{account}", self.name);
        let subjects = json!([{"kind": "ServiceAccount", "namespace": self.name, "name": account}]);
        let binding = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": name}, "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}, "subjects": subjects});
        self.apply(
            json!({"apiVersion": "v1", "kind": "List", "items": (rbac::cluster_role(&name, rules), binding)}),
        );
    }

    pub(crate) async fn client(&self, account: &str, rules: Vec<PolicyRule>) -> Client {
        client_of(&self.account(account, rules).await).await
    }

    pub(crate) fn requests(&self, account: &str) -> Vec<Request> {
        self.cluster.requests_of(&self.name, account).unwrap()
    }

    /// How many requests of an account may have changed something.
    pub(crate) fn writes(&self, account: &str) -> usize {
        self.requests(account)
            .iter()
            .filter(|request| request.is_write())
            .count()
    }
}
