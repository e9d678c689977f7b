//! A stand-in for the kubelets of many nodes. It runs nothing, and reports each new pod as ready.

use futures::{StreamExt, future::ready};
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::json;

const PODS_AT_ONCE: usize = 8;

/// It never returns. Its pods are bound to no node, so the API server deletes them without waiting for it.
pub(crate) async fn run(client: Client) {
    let pending = watcher::Config::default().fields("status.phase=Pending");
    watcher(Api::<Pod>::all(client.clone()), pending)
        .default_backoff()
        .applied_objects()
        .filter_map(|pod| ready(pod.ok()))
        .for_each_concurrent(PODS_AT_ONCE, async |pod| {
            if let Err(error) = start(&client, &pod).await {
                eprintln!("the pod {} was not started: {error}", pod.name_any());
            }
        })
        .await;
}

async fn start(client: &Client, pod: &Pod) -> kube::Result<Pod> {
    let now = Timestamp::now().strftime("%FT%TZ").to_string();
    let mut containers = Vec::new();
    for container in pod.spec.iter().flat_map(|spec| &spec.containers) {
        containers.push(json!({
            "name": container.name,
            "image": container.image,
            "imageID": container.image,
            "ready": true,
            "restartCount": 0,
            "state": {"running": {"startedAt": now}},
        }));
    }
    let changes = json!({"status": {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}],
        "containerStatuses": containers,
    }});
    Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default())
        .patch_status(
            &pod.name_any(),
            &PatchParams::default(),
            &Patch::Merge(changes),
        )
        .await
}
