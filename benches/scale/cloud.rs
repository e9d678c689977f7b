//! A cluster with tenants, and the operator under its chart's rules in selector mode.

use std::{
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
    config::Kubeconfig,
};
use occ_driver_k8s::rbac;
use serde_json::{Value, json};
use testkit::{Cluster, Process, Request, free_port, openstack};

pub(crate) const OBJECTS_PER_NAMESPACE: usize = 10;
const HOME: &str = "default";
const ACCOUNT: &str = "operator";

pub(crate) struct Cloud {
    cluster: Cluster,
    client: Client,
    port: u16,
}

pub(crate) fn namespace(number: usize) -> String {
    format!("tenant-{number}")
}

impl Cloud {
    pub(crate) async fn new(operator: &Path) -> Result<Self> {
        let cluster = Cluster::start()?;
        let print = |flag| {
            Ok::<_, anyhow::Error>(String::from_utf8(
                Command::new(operator).arg(flag).output()?.stdout,
            )?)
        };
        cluster.apply(&print("--print-crds")?)?;
        let rules: Value = serde_json::from_str(&print("--print-rules")?)?;
        for name in ["namespace", "home", "discovery"] {
            cluster.apply(
                &json!(rbac::cluster_role(
                    name,
                    serde_json::from_value(rules[name].clone())?
                ))
                .to_string(),
            )?;
        }
        let account = format!("--serviceaccount={HOME}:{ACCOUNT}");
        cluster.kubectl(&["create", "serviceaccount", ACCOUNT])?;
        cluster.kubectl(&[
            "create",
            "rolebinding",
            "home",
            "--clusterrole=home",
            &account,
        ])?;
        cluster.kubectl(&[
            "create",
            "clusterrolebinding",
            "discovery",
            "--clusterrole=discovery",
            &account,
        ])?;
        cluster.kubectl(&["wait", "--for=condition=established", "crd", "--all"])?;
        let config = Config::from_custom_kubeconfig(
            Kubeconfig::read_from(cluster.kubeconfig())?,
            &Default::default(),
        )
        .await?;
        Ok(Self {
            cluster,
            client: config.try_into()?,
            port: free_port()?,
        })
    }

    pub(crate) fn api(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Api<DynamicObject> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => Api::all_with(self.client.clone(), &resource),
        }
    }

    pub(crate) fn services(&self, kind: &str, namespace: Option<&str>) -> Api<DynamicObject> {
        self.api(
            &format!("{}.openstack.c5c3.io/v1alpha1", kind.to_lowercase()),
            kind,
            namespace,
        )
    }

    pub(crate) async fn patch(
        &self,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
        changes: Value,
    ) -> Result<DynamicObject> {
        Ok(self
            .api("v1", kind, namespace)
            .patch(name, &PatchParams::default(), &Patch::Merge(changes))
            .await?)
    }

    /// Namespaces with their RoleBinding, Secrets and services of all six kinds, but without the label.
    pub(crate) async fn add_tenants(
        &self,
        numbers: std::ops::Range<usize>,
        objects: usize,
    ) -> Result<()> {
        let add = async |number| {
            let namespace = namespace(number);
            let create = async |namespace: Option<&str>, object: Value| {
                let api = self.api(
                    object["apiVersion"].as_str().unwrap_or_default(),
                    object["kind"].as_str().unwrap_or_default(),
                    namespace,
                );
                Ok::<_, anyhow::Error>(
                    api.create(&Default::default(), &serde_json::from_value(object)?)
                        .await?,
                )
            };
            create(
                None,
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
            )
            .await?;
            let mut binding = rbac::role_binding(&namespace, "namespace", [(HOME, ACCOUNT)]);
            binding.role_ref.kind = "ClusterRole".into();
            let services = (0..objects).zip(openstack::KINDS.iter().cycle()).map(|(index, kind)| {
                let api_version = format!("{}.openstack.c5c3.io/v1alpha1", kind.to_lowercase());
                json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": format!("service-{index}")}, "spec": openstack::spec(kind)})
            });
            for object in openstack::secrets()
                .into_iter()
                .chain([json!(binding)])
                .chain(services)
            {
                create(Some(&namespace), object).await?;
            }
            Ok(())
        };
        stream::iter(numbers)
            .map(add)
            .buffer_unordered(8)
            .try_collect()
            .await
    }

    pub(crate) async fn label(&self, number: usize) -> Result<()> {
        self.patch(
            "Namespace",
            None,
            &namespace(number),
            json!({"metadata": {"labels": {"cloud": "yes"}}}),
        )
        .await
        .map(drop)
    }

    pub(crate) fn start(&self, operator: &Path) -> Result<Process> {
        let (kubeconfig, listen) = (
            self.cluster
                .kubeconfig_of(HOME, ACCOUNT, self.cluster.port())?,
            format!("--listen=127.0.0.1:{}", self.port),
        );
        let variables = [
            ("KUBECONFIG", kubeconfig.as_str()),
            ("WATCH_NAMESPACE_SELECTOR", "cloud=yes"),
        ];
        let mut process = Process::start(
            operator,
            [&listen, "--debounce-millis=0"],
            self.cluster.folder().file("operator.log"),
            |command| _ = command.envs(variables),
        )?;
        process.wait_until(|| self.passes().is_ok())?;
        Ok(process)
    }

    /// How many passes the operator has made.
    pub(crate) fn passes(&self) -> Result<u64> {
        let (mut connection, mut metrics) =
            (TcpStream::connect(("127.0.0.1", self.port))?, String::new());
        connection.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
        connection.read_to_string(&mut metrics)?;
        let counts = metrics
            .lines()
            .filter(|line| line.starts_with("occ_passes_total"));
        counts
            .map(|line| {
                Ok(line
                    .rsplit(' ')
                    .next()
                    .context("no count")?
                    .parse::<u64>()?)
            })
            .sum()
    }

    /// All but those for the Lease, which go by time.
    pub(crate) fn requests(&self) -> Result<Vec<Request>> {
        Ok(self
            .cluster
            .requests_of(HOME, ACCOUNT)?
            .into_iter()
            .filter(|request| request.resource != "leases")
            .collect())
    }
}
