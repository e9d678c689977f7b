//! Tests whose pods really run.

mod etcd;
mod guards;
mod role_groups;
mod rollback;
mod with_nginx;
mod with_openstack;
mod with_postgres;
mod with_postgres_faults;
mod with_postgres_holds;

use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::json;
use testkit::{Node, in_private_namespaces};

/// Polls until `holds`. The limit only ends a test that would hang, and the failure shows the namespace's pods.
#[track_caller]
pub(crate) fn wait_until(node: &Node, namespace: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed() < Duration::from_secs(300),
            "it never happened\n{}",
            node.describe(namespace)
        );
        thread::sleep(Duration::from_millis(500));
    }
}

#[test]
#[ignore = "needs a node"]
fn a_pod_runs_and_reads_its_config_map() {
    in_private_namespaces(|| {
        let node = Node::start(&[]).unwrap();
        let config_map =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "text"}, "data": {"greeting": "hello"}});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "reader"}, "spec": {
            "containers": [{
                "name": "reader",
                "image": Node::BUSYBOX_IMAGE,
                "volumeMounts": [{"name": "text", "mountPath": "/text"}],
            }],
            "volumes": [{"name": "text", "configMap": {"name": "text"}}],
        }});
        node.cluster().apply(&config_map.to_string()).unwrap();
        wait_until(&node, "default", || node.cluster().apply(&pod.to_string()).is_ok());
        node.cluster().kubectl(&["wait", "pod/reader", "--for=condition=Ready", "--timeout=120s"]).unwrap();
        assert_eq!(node.exec("default", "reader", &["cat", "/text/greeting"]).unwrap(), "hello");
    })
    .unwrap();
}
