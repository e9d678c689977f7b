//! A control plane with the controller manager, and tenants that have services of all six kinds.

use std::process::Command;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
    config::Kubeconfig,
};
use occ::rbac;
use serde_json::{Value, json};
use testkit::{Cluster, Request, openstack, output_of};
use tokio::task::JoinSet;

use crate::{
    kubelet,
    operator::{Contestant, openstack_operator},
};

pub(crate) const OBJECTS_PER_NAMESPACE: usize = 10;
const HOME: &str = "default";
const ACCOUNT: &str = "operator";

pub(crate) struct Cloud {
    /// Dropping this stops the stand-in for the kubelet.
    tasks: JoinSet<()>,
    cluster: Cluster,
    client: Client,
    pub(crate) operator_kubeconfig: String,
}

fn namespace(number: usize) -> String {
    format!("tenant-{number}")
}

fn kind_of(position: usize) -> &'static str {
    openstack::KINDS[position % openstack::KINDS.len()]
}

fn api_version_of(kind: &str) -> String {
    format!("{}.openstack.c5c3.io/v1alpha1", kind.to_lowercase())
}

/// Each service has one pod for its API. Neutron also has one for each of its three workers.
fn service(position: usize) -> Value {
    let kind = kind_of(position);
    let mut spec = openstack::spec(kind);
    spec["replicas"] = match kind {
        "Nova" => json!({"api": 1, "scheduler": 0, "conductor": 0}),
        "Cinder" => json!({"api": 1, "scheduler": 0, "volume": 0}),
        _ => json!(1),
    };
    let metadata = json!({"name": format!("service-{position}")});
    json!({"apiVersion": api_version_of(kind), "kind": kind, "metadata": metadata, "spec": spec})
}

/// Applies the CRDs, and makes the ServiceAccount. occ gets only the rights that it prints, and the peer gets all.
fn install_operator(cluster: &Cluster, contestant: Contestant) -> Result<()> {
    let printed = |flag| output_of(Command::new(openstack_operator()?).arg(flag));
    cluster.apply(&printed("--print-crds")?)?;
    cluster.kubectl(&["wait", "--for=condition=established", "crd", "--all"])?;

    let rules: Value = serde_json::from_str(&printed("--print-rules")?)?;
    let mut granted = Vec::new();
    for name in ["namespace", "home"] {
        granted.push(serde_json::from_value(rules[name].clone())?);
    }
    cluster.apply(&json!(rbac::cluster_role(ACCOUNT, rbac::merge(granted))).to_string())?;
    let role = match contestant {
        Contestant::Occ => ACCOUNT,
        Contestant::Peer => "cluster-admin",
    };
    let account = format!("--serviceaccount={HOME}:{ACCOUNT}");
    cluster.kubectl(&["create", "serviceaccount", ACCOUNT])?;
    cluster.kubectl(&[
        "create",
        "clusterrolebinding",
        ACCOUNT,
        "--clusterrole",
        role,
        &account,
    ])?;
    Ok(())
}

impl Cloud {
    pub(crate) async fn new(contestant: Contestant, namespaces: usize) -> Result<Self> {
        let cluster = Cluster::start()?;
        install_operator(&cluster, contestant)?;

        let admin = Kubeconfig::read_from(cluster.kubeconfig())?;
        let mut cloud = Self {
            tasks: JoinSet::new(),
            client: Config::from_custom_kubeconfig(admin, &Default::default())
                .await?
                .try_into()?,
            operator_kubeconfig: cluster.kubeconfig_of(HOME, ACCOUNT, cluster.port())?,
            cluster: cluster.with_controllers()?,
        };
        cloud.tasks.spawn(kubelet::run(cloud.client.clone()));
        let tenants = stream::iter(0..namespaces).map(|number| cloud.add_tenant(number));
        tenants.buffer_unordered(8).try_collect::<()>().await?;
        Ok(cloud)
    }

    fn api(&self, api_version: &str, kind: &str, namespace: Option<&str>) -> Api<DynamicObject> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => Api::all_with(self.client.clone(), &resource),
        }
    }

    pub(crate) fn services(&self, kind: &str, namespace: Option<&str>) -> Api<DynamicObject> {
        self.api(&api_version_of(kind), kind, namespace)
    }

    async fn create(&self, namespace: Option<&str>, object: Value) -> Result<()> {
        let text = |field: &str| object[field].as_str().unwrap_or_default();
        let objects = self.api(text("apiVersion"), text("kind"), namespace);
        objects
            .create(&Default::default(), &serde_json::from_value(object)?)
            .await?;
        Ok(())
    }

    async fn add_tenant(&self, number: usize) -> Result<()> {
        let name = namespace(number);
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        self.create(None, namespace).await?;
        for secret in openstack::secrets() {
            self.create(Some(&name), secret).await?;
        }
        for position in 0..OBJECTS_PER_NAMESPACE {
            self.create(Some(&name), service(position)).await?;
        }
        Ok(())
    }

    /// Creates a pod that has nothing to do with the operator, beside one of its objects.
    pub(crate) async fn add_other_pod(&self, number: usize) -> Result<()> {
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": format!("other-{number}")},
            "spec": {"containers": [{"name": "other", "image": "other"}]},
        });
        self.create(Some(&namespace(number / OBJECTS_PER_NAMESPACE)), pod)
            .await
    }

    /// Sets an option of one of all the objects, which gives its pods new files.
    pub(crate) async fn change(&self, number: usize, value: usize) -> Result<DynamicObject> {
        let position = number % OBJECTS_PER_NAMESPACE;
        let namespace = namespace(number / OBJECTS_PER_NAMESPACE);
        let services = self.services(kind_of(position), Some(&namespace));
        let option = format!(
            "[oslo_middleware]\nmax_request_body_size = {}",
            200_000 + value
        );
        let patch = Patch::Merge(json!({"spec": {"customConfig": option}}));
        let name = format!("service-{position}");
        Ok(services
            .patch(&name, &PatchParams::default(), &patch)
            .await?)
    }

    pub(crate) fn log(&self) -> String {
        self.cluster.folder().file("operator.log")
    }

    /// The operator's requests so far, without watches, access reviews and those for the Lease.
    pub(crate) fn requests(&self) -> Result<Vec<Request>> {
        let mut requests = self.cluster.requests_of(HOME, ACCOUNT)?;
        requests.retain(|request| {
            request.verb != "watch"
                && request.resource != "leases"
                && !request.resource.ends_with("reviews")
        });
        Ok(requests)
    }
}
