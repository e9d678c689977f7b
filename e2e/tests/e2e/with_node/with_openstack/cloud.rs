//! A node with OpenStack's backends, and `openstack-operator` under the rules that it prints.

use std::process::Command;

use occ_driver_k8s::rbac;
use serde_json::{Value, json};
use testkit::{
    Node, Process, free_port,
    openstack::{Backends, installation},
    output_of,
};

use crate::{examples::example, with_node::wait_until};

const NAMESPACE: &str = "cloud";

pub(super) struct Cloud {
    _operator: Process,
    pub(super) backends: Backends,
    node: Node,
}

impl Cloud {
    pub(super) fn start() -> Self {
        let node = Node::start(&[installation().unwrap()]).unwrap();
        let backends = Backends::start().unwrap();
        Self {
            _operator: start_operator(&node),
            backends,
            node,
        }
    }

    pub(super) fn kubectl(&self, arguments: &[&str]) -> anyhow::Result<String> {
        self.node
            .cluster()
            .kubectl(&[&["--namespace", NAMESPACE], arguments].concat())
    }

    /// An object, or a list of them. It is null if there is none.
    pub(super) fn get(&self, what: &str) -> Value {
        self.kubectl(&["get", what, "--output=json"])
            .map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
    }

    pub(super) fn apply(&self, mut object: Value) {
        object["metadata"]["namespace"] = NAMESPACE.into();
        self.node.cluster().apply(&object.to_string()).unwrap();
    }

    pub(super) fn set_secret(&self, name: &str, data: Value) {
        self.apply(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}),
        );
    }

    /// Makes a service object that is named after its kind.
    pub(super) fn create(&self, kind: &str, spec: Value) {
        let name = kind.to_lowercase();
        let version = format!("{name}.openstack.c5c3.io/v1alpha1");
        self.apply(
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}),
        );
    }

    pub(super) fn patch(&self, service: &str, spec: Value) {
        let patch = json!({"spec": spec}).to_string();
        self.kubectl(&["patch", service, service, "--type=merge", "--patch", &patch])
            .unwrap();
    }

    /// The reason and the message of a service's `ConfigApplied` condition.
    pub(super) fn report_of(&self, service: &str) -> String {
        let object = self.get(&format!("{service}/{service}"));
        let mut conditions = object["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        let Some(applied) = conditions.find(|condition| condition["type"] == "ConfigApplied")
        else {
            return String::new();
        };
        format!(
            "{}: {}",
            applied["reason"].as_str().unwrap(),
            applied["message"].as_str().unwrap()
        )
    }

    #[track_caller]
    pub(super) fn wait_until(&self, holds: impl FnMut() -> bool) {
        wait_until(&self.node, NAMESPACE, holds);
    }

    pub(super) fn generation_of(&self, deployment: &str) -> u64 {
        self.get(&format!("deployment/{deployment}"))["metadata"]["generation"]
            .as_u64()
            .unwrap_or(0)
    }

    /// Waits until a Deployment is past a generation, and has only ready pods of its newest template.
    #[track_caller]
    pub(super) fn await_rollout(&self, deployment: &str, past_generation: u64) {
        self.wait_until(|| {
            self.generation_of(deployment) > past_generation
                && self
                    .kubectl(&[
                        "rollout",
                        "status",
                        "deployment",
                        deployment,
                        "--timeout=10s",
                    ])
                    .is_ok()
                && self.pods_of(deployment).len() == 1
        });
    }

    /// Makes a change, and waits for the rollout that it causes.
    #[track_caller]
    pub(super) fn roll(&self, deployment: &str, change: impl FnOnce()) {
        let before = self.generation_of(deployment);
        change();
        self.await_rollout(deployment, before);
    }

    fn pods_of(&self, workload: &str) -> Vec<String> {
        let pods = self.kubectl(&["get", "pods", "--output=name"]).unwrap();
        pods.lines()
            .filter(|pod| pod.starts_with(&format!("pod/{workload}-")))
            .map(str::to_owned)
            .collect()
    }

    /// The log of the pods of a Deployment or Job.
    pub(super) fn log_of(&self, workload: &str) -> String {
        self.pods_of(workload)
            .iter()
            .filter_map(|pod| self.kubectl(&["logs", pod]).ok())
            .collect()
    }

    pub(super) fn exec(&self, deployment: &str, command: &[&str]) -> String {
        self.node
            .exec(NAMESPACE, &format!("deployment/{deployment}"), command)
            .unwrap()
    }

    /// The address of an API's Service, once it answers. The node has no DNS.
    #[track_caller]
    pub(super) fn url_of(&self, api: &str) -> String {
        self.await_rollout(api, 0);
        let spec = &self.get(&format!("service/{api}"))["spec"];
        let url = format!(
            "http://{}:{}",
            spec["clusterIP"].as_str().unwrap(),
            spec["ports"][0]["port"]
        );
        self.wait_until(|| super::http::Request::get(&url).send().status != 0);
        url
    }
}

fn start_operator(node: &Node) -> Process {
    let cluster = node.cluster();
    let program = example("openstack-operator");
    let print = |flag: &str| output_of(Command::new(program).arg(flag)).unwrap();
    cluster.apply(&print("--print-crds")).unwrap();
    cluster
        .kubectl(&["wait", "--for=condition=established", "crd", "--all"])
        .unwrap();
    cluster
        .kubectl(&["create", "namespace", NAMESPACE])
        .unwrap();
    cluster
        .kubectl(&[
            "create",
            "serviceaccount",
            "operator",
            "--namespace",
            NAMESPACE,
        ])
        .unwrap();

    let rules: Value = serde_json::from_str(&print("--print-rules")).unwrap();
    for name in ["namespace", "home"] {
        let role = rbac::role(
            NAMESPACE,
            name,
            serde_json::from_value(rules[name].clone()).unwrap(),
        );
        let binding = rbac::role_binding(NAMESPACE, name, [(NAMESPACE, "operator")]);
        cluster
            .apply(
                &json!({"apiVersion": "v1", "kind": "List", "items": [role, binding]}).to_string(),
            )
            .unwrap();
    }
    let kubeconfig = cluster
        .kubeconfig_of(NAMESPACE, "operator", cluster.port())
        .unwrap();
    let flags = [
        "--migrate".to_owned(),
        format!("--listen=127.0.0.1:{}", free_port().unwrap()),
        "--lease-seconds=60".into(),
    ];
    Process::start(
        program,
        flags,
        cluster.folder().file("operator.log"),
        |command| {
            command
                .env("KUBECONFIG", kubeconfig)
                .env("WATCH_NAMESPACE", NAMESPACE);
        },
    )
    .unwrap()
}
