use std::process::Command;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use kube::ResourceExt;
use occ::format::{FormatExt, YamlDocuments, decode};
use serde_json::{Value, json};
use testkit::{Process, free_port, openstack, program};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    examples::{example, project_file, run},
    space::{Space, eventually, until},
};

pub(super) fn printed(flag: &str) -> String {
    run(Command::new(example("openstack-operator")).arg(flag)).1
}

/// The chart's objects, for a release with the name of its namespace.
pub(super) fn chart(home: &Space, values: &Value) -> Vec<Value> {
    release(home, &home.name, values)
}

/// The chart's objects, for a release with this name.
pub(super) fn release(home: &Space, name: &str, values: &Value) -> Vec<Value> {
    let values = home
        .cluster
        .folder()
        .write(&format!("{name}.values.json"), values.to_string())
        .unwrap();
    let mut helm = Command::new(program("helm").unwrap());
    helm.args([
        "template",
        name,
        &project_file("examples/openstack-operator/chart"),
        "--namespace",
        &home.name,
        "--values",
        &values,
    ]);
    let (status, output, errors) = run(helm
        .args(["--kube-version", "1.34.0"])
        .env("KUBECONFIG", home.cluster.kubeconfig()));
    assert_eq!(status, 0, "{errors}");
    decode(&YamlDocuments.parse(&output).unwrap()).unwrap()
}

pub(super) fn install(home: &Space, values: &Value) {
    home.cluster.apply(&printed("--print-crds")).unwrap();
    home.apply(json!({"apiVersion": "v1", "kind": "List", "items": chart(home, values)}));
    home.kubectl("wait --for condition=established crd --all")
        .unwrap();
}

pub(super) struct Operator {
    pub(super) process: Process,
    port: u16,
}

impl Operator {
    pub(super) fn kubeconfig(home: &Space, shard: &str) -> String {
        home.cluster
            .kubeconfig_of(
                &home.name,
                &format!("{}-{shard}", home.name),
                home.cluster.port(),
            )
            .unwrap()
    }

    /// Runs a shard's container as a process, on loopback.
    pub(super) async fn start(home: &Space, shard: &str, kubeconfig: &str) -> Self {
        let (name, port) = (format!("{}-{shard}", home.name), free_port().unwrap());
        let container = home
            .get::<Deployment>(&name)
            .await
            .unwrap()
            .spec
            .unwrap()
            .template
            .spec
            .unwrap()
            .containers
            .remove(0);
        let webhook_port = free_port().unwrap();
        let mut arguments = vec!["--lease-seconds=6".to_owned()];
        for argument in container.args.unwrap() {
            arguments.push(match argument.split('=').next().unwrap() {
                "--listen" => format!("--listen=127.0.0.1:{port}"),
                "--webhook-listen" => format!("--webhook-listen=127.0.0.1:{webhook_port}"),
                "--webhook-service" => format!("--webhook-url=https://127.0.0.1:{webhook_port}"),
                _ => argument,
            });
        }
        let variables = container
            .env
            .unwrap()
            .into_iter()
            .map(|variable| (variable.name, variable.value.unwrap_or_default()));
        let log = home.cluster.folder().file(&format!("{name}.log"));
        Self {
            process: Process::start(example("openstack-operator"), arguments, log, |command| {
                _ = command.envs(variables).env("KUBECONFIG", kubeconfig)
            })
            .unwrap(),
            port,
        }
    }

    /// How many passes it has made.
    pub(super) async fn passes(&self) -> u64 {
        let metrics = self.get("/metrics").await;
        let counts = metrics
            .lines()
            .filter(|line| line.starts_with("occ_passes_total"));
        counts
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum()
    }

    pub(super) async fn get(&self, path: &str) -> String {
        let mut connection = eventually(async || {
            tokio::net::TcpStream::connect(("127.0.0.1", self.port))
                .await
                .ok()
        })
        .await;
        let mut answer = String::new();
        connection
            .write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())
            .await
            .unwrap();
        connection.read_to_string(&mut answer).await.unwrap();
        answer
    }
}

/// One service object, named after its kind.
pub(super) struct Service<'a> {
    pub(super) space: &'a Space,
    pub(super) name: String,
}

impl<'a> Service<'a> {
    pub(super) fn create(space: &'a Space, kind: &str, annotations: Value) -> Self {
        let name = kind.to_lowercase();
        let metadata = json!({"name": name, "annotations": annotations});
        let object = json!({"apiVersion": format!("{name}.openstack.c5c3.io/v1alpha1"), "kind": kind, "metadata": metadata, "spec": openstack::spec(kind)});
        let mut items = [&openstack::secrets()[..], &[object]].concat();
        items
            .iter_mut()
            .for_each(|item| item["metadata"]["namespace"] = space.name.as_str().into());
        space.apply(json!({"apiVersion": "v1", "kind": "List", "items": items}));
        Self { space, name }
    }

    pub(super) fn object(&self) -> Value {
        serde_json::from_str(
            &self
                .space
                .kubectl(&format!("get {0} {0} --output json", self.name))
                .unwrap(),
        )
        .unwrap()
    }

    pub(super) fn patch(&self, spec: Value) -> anyhow::Result<String> {
        self.space.cluster.kubectl(&[
            "-n",
            &self.space.name,
            "patch",
            &self.name,
            &self.name,
            "--type=merge",
            "-p",
            &json!({"spec": spec}).to_string(),
        ])
    }

    pub(super) async fn change(&self, spec: Value, reason: &str) {
        self.patch(spec).unwrap();
        self.reports(reason).await;
    }

    #[track_caller]
    pub(super) fn reports(&self, reason: &str) -> impl Future<Output = ()> {
        until(async move || {
            let object = self.object();
            let applied = &object["status"]["conditions"][0];
            applied["observedGeneration"] == object["metadata"]["generation"]
                && applied["reason"] == reason
        })
    }

    /// All that the API's pods would get: their containers, and the text of every file.
    pub(super) async fn mounted(&self) -> Option<String> {
        let pod = json!(
            self.space
                .get::<Deployment>(&format!("{}-api", self.name))
                .await?
                .spec?
                .template
                .spec
        );
        let sources = &pod["volumes"][1]["projected"]["sources"];
        let public = self
            .space
            .get::<ConfigMap>(sources[0]["configMap"]["name"].as_str()?)
            .await?
            .data?
            .into_values();
        let secret = self
            .space
            .get::<Secret>(sources[1]["secret"]["name"].as_str()?)
            .await?
            .data?
            .into_values();
        Some(
            public
                .chain(secret.map(|bytes| String::from_utf8(bytes.0).unwrap()))
                .chain([pod["containers"].to_string()])
                .collect(),
        )
    }

    #[track_caller]
    pub(super) fn pods_get(&self, text: &str) -> impl Future<Output = ()> {
        until(async move || {
            self.mounted()
                .await
                .is_some_and(|mounted| mounted.contains(text))
        })
    }

    /// How often the API's pod template has changed.
    pub(super) async fn rollouts(&self) -> u32 {
        let observed = async || {
            let deployment = self
                .space
                .get::<Deployment>(&format!("{}-api", self.name))
                .await?;
            let revision = deployment
                .annotations()
                .get("deployment.kubernetes.io/revision")?
                .parse()
                .ok();
            revision.filter(|_| {
                deployment.status.is_some_and(|status| {
                    status.observed_generation == deployment.metadata.generation
                })
            })
        };
        eventually(observed).await
    }

    pub(super) async fn target(&self) -> String {
        self.space
            .get::<ConfigMap>(&format!("{}-config", self.name))
            .await
            .unwrap()
            .data
            .unwrap()
            .remove(&format!("{}.conf", self.name))
            .unwrap()
    }

    pub(super) async fn append_by_hand(&self, text: &str) -> kube::Result<ConfigMap> {
        let data = json!({format!("{}.conf", self.name): self.target().await + text});
        self.space
            .patch(&format!("{}-config", self.name), json!({"data": data}))
            .await
    }
}
