//! The example `role-groups` in real pods, under the rules that it prints.

use std::process::Command;

use serde_json::{Value, json};
use testkit::{Node, Process, in_private_namespaces, output_of};

use super::wait_until;
use crate::examples::example;

struct Ensemble {
    _operator: Process,
    node: Node,
}

impl Ensemble {
    fn start(roles: Value) -> Self {
        let node = Node::start(&[]).unwrap();
        let cluster = node.cluster();
        let manifests = output_of(Command::new(example("role-groups")).arg("--print-manifests"));
        cluster.apply(&manifests.unwrap()).unwrap();
        for command in [
            "create serviceaccount operator",
            "create rolebinding operator --clusterrole role-groups --serviceaccount default:operator",
            "wait --for condition=established crd/ensembles.example.occ.dev",
        ] {
            cluster
                .kubectl(&command.split(' ').collect::<Vec<_>>())
                .unwrap();
        }
        let kubeconfig = cluster
            .kubeconfig_of("default", "operator", cluster.port())
            .unwrap();
        let log = cluster.folder().file("operator.log");
        let operator = Process::start(example("role-groups"), [""; 0], log, |command| {
            command
                .env("KUBECONFIG", &kubeconfig)
                .env("WATCH_NAMESPACE", "default");
        });
        let object = json!({
            "apiVersion": "example.occ.dev/v1",
            "kind": "Ensemble",
            "metadata": {"name": "zoo"},
            "spec": {"image": Node::BUSYBOX_IMAGE, "roles": roles},
        });
        cluster.apply(&object.to_string()).unwrap();
        Self {
            _operator: operator.unwrap(),
            node,
        }
    }

    fn kubectl(&self, arguments: &[&str]) -> String {
        self.node.cluster().kubectl(arguments).unwrap()
    }

    fn change_groups(&self, groups: Value) {
        let patch = json!({"spec": {"roles": {"server": {"groups": groups}}}}).to_string();
        self.kubectl(&["patch", "ensemble/zoo", "--type=merge", "--patch", &patch]);
    }

    /// Waits until `Ready` has this reason at this generation, and gives its message.
    fn await_ready_with(&self, reason: &str) -> String {
        let mut message = String::new();
        wait_until(&self.node, "default", || {
            let text = self.kubectl(&["get", "ensemble/zoo", "--output=json"]);
            let object: Value = serde_json::from_str(&text).unwrap();
            let status = &object["status"];
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            let Some(ready) = conditions.find(|condition| condition["type"] == "Ready") else {
                return false;
            };
            message = ready["message"].as_str().unwrap().to_owned();
            status["observedGeneration"] == object["metadata"]["generation"]
                && ready["reason"] == reason
        });
        message
    }

    /// The name of a group's pod, once it has exactly one.
    fn pod_of(&self, group: &str) -> String {
        let selector = format!("--selector=example.occ.dev/group=zoo-server-{group}");
        let mut names = String::new();
        wait_until(&self.node, "default", || {
            names = self.kubectl(&["get", "pods", &selector, "--output=name"]);
            names.lines().count() == 1
        });
        names.trim().to_owned()
    }

    fn file_of(&self, group: &str) -> String {
        let command = ["cat", "/etc/server/server.properties"];
        let file = self.node.exec("default", &self.pod_of(group), &command);
        file.unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[test]
#[ignore = "needs a node"]
fn only_a_changed_group_rolls_a_broken_one_shows_and_a_removed_one_leaves_nothing() {
    in_private_namespaces(|| {
        let zoo = Ensemble::start(json!({"server": {
            "config": {"tickTime": 3000},
            "overrides": {"log.level": "info"},
            "groups": {"plain": {}, "tuned": {"config": {"tickTime": 4000}, "overrides": {"log.level": "debug"}}},
        }}));
        zoo.kubectl(&["wait", "ensemble/zoo", "--for=condition=Ready", "--timeout=240s"]);
        assert_eq!(zoo.file_of("plain"), "dataDir=/data log.level=info maxClients=60 tickTime=3000");
        assert_eq!(zoo.file_of("tuned"), "dataDir=/data log.level=debug maxClients=60 tickTime=4000");

        let plain_pod = zoo.pod_of("plain");
        zoo.change_groups(json!({"tuned": {"config": {"maxClients": 99}}}));
        zoo.await_ready_with("FilesRolledOut");
        assert!(zoo.file_of("tuned").contains("maxClients=99"));
        assert_eq!(zoo.pod_of("plain"), plain_pod);

        let tuned_pod = zoo.pod_of("tuned");
        zoo.change_groups(json!({"plain": {"config": {"maxClients": 7}}, "tuned": {"overrides": {"dataDir": "/etc"}}}));
        let message = zoo.await_ready_with("FilesNotApplied");
        assert!(message.starts_with("server-tuned: error[protected-key]"), "{message}");
        zoo.kubectl(&["rollout", "status", "deployment/zoo-server-plain", "--timeout=240s"]);
        assert!(zoo.file_of("plain").contains("maxClients=7"));
        assert_eq!(zoo.pod_of("tuned"), tuned_pod);

        zoo.change_groups(json!({"tuned": null}));
        zoo.await_ready_with("FilesRolledOut");
        wait_until(&zoo.node, "default", || {
            let kinds = "ensembles,deployments,replicasets,pods,configmaps";
            !zoo.kubectl(&["get", kinds, "--output=json"]).contains("server-tuned")
        });
    })
    .unwrap();
}
