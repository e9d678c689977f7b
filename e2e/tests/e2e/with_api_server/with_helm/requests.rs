//! What one Keystone costs the API server, as its audit log tells.

use std::time::Duration;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod},
};
use kube::{ResourceExt, api::Patch};
use serde_json::json;

use super::install::{Operator, Service, install};
use crate::space::{Space, until};

struct Meter<'a> {
    home: &'a Space,
    team: &'a Space,
    counted: usize,
}

impl Meter<'_> {
    /// The requests in the team's namespace since this was last asked, but for those of its watches. Other namespaces
    /// have the Lease, the key for digests and the access reviews, which do not grow with the objects.
    fn take(&mut self) -> Vec<String> {
        let mut requests = self.home.requests(&format!("{}-default", self.home.name));
        requests.retain(|request| request.namespace == self.team.name);
        let mut new = Vec::new();
        for (position, request) in requests.iter().enumerate().skip(self.counted) {
            let starts_a_watch = |later: &testkit::Request| {
                later.verb == "watch" && later.resource == request.resource
            };
            let is_of_a_watch = request.verb == "watch"
                || request.verb == "list" && requests[position..].iter().any(starts_a_watch);
            if !is_of_a_watch {
                new.push(format!(
                    "{} {} {}",
                    request.verb, request.resource, request.name
                ));
            }
        }
        self.counted = requests.len();
        new
    }

    /// Has each pod be ready, and seem to have been so for long.
    async fn play_the_kubelet(&self) {
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"});
        let status = Patch::Merge(json!({"status": {"phase": "Running", "conditions": [ready]}}));
        for pod in self.team.all::<Pod>().await {
            // An old pod may have gone meanwhile.
            let _ = self
                .team
                .api::<Pod>()
                .patch_status(&pod.name_any(), &Default::default(), &status)
                .await;
        }
    }

    /// As [`take`](Self::take), once the pods have served on their files and the operator has come to rest.
    async fn take_when_quiet(&mut self, operator: &Operator) -> Vec<String> {
        until(async || {
            self.play_the_kubelet().await;
            let keystone = self
                .team
                .kubectl("get keystone keystone --output json")
                .unwrap();
            let keystone: serde_json::Value = serde_json::from_str(&keystone).unwrap();
            let delivery = &keystone["status"]["occ"]["config"]["delivery"];
            let mut conditions = keystone["status"]["conditions"]
                .as_array()
                .into_iter()
                .flatten();
            let is_ready = conditions
                .any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
            is_ready && delivery["lastHealthy"]["digest"] == delivery["digest"]
        })
        .await;
        until(async || {
            let passes = operator.passes().await;
            tokio::time::sleep(Duration::from_secs(2)).await;
            passes > 0 && operator.passes().await == passes
        })
        .await;
        self.take()
    }
}

#[track_caller]
fn assert_at_most(limit: usize, what: &str, requests: &[String]) {
    // While a change is under way, the pods are listed once a second. How often that is depends on the machine.
    let (pod_lists, mut requests): (Vec<&String>, Vec<&String>) = requests
        .iter()
        .partition(|request| request.starts_with("list pods"));
    requests.extend(pod_lists.first());
    println!("{what}: {} requests", requests.len());
    assert!(
        requests.len() <= limit,
        "{what} took more than {limit} requests: {requests:#?}"
    );
}

fn quota(value: usize) -> serde_json::Value {
    json!({"configOverrides": {"keystone.conf": {"DEFAULT": {"list_limit": value}}}})
}

#[tokio::test]
#[ignore = "needs an API server, its controllers and helm"]
async fn with_controllers_a_keystone_stays_within_its_numbers_of_requests() {
    let home = Space::new().await;
    let team = Space::new().await;
    install(&home, &json!({"scope": {"namespaces": [team.name]}}));
    let kubeconfig = Operator::kubeconfig(&home, "default");
    let mut meter = Meter {
        home: &home,
        team: &team,
        counted: 0,
    };
    let keystone = Service::create(&team, "Keystone", json!({}));
    let operator = Operator::start(&home, "default", &kubeconfig).await;
    keystone.reports("Applied").await;
    assert_at_most(
        14,
        "the first convergence",
        &meter.take_when_quiet(&operator).await,
    );

    let passes = operator.passes().await;
    team.kubectl("annotate keystone keystone touched=1")
        .unwrap();
    until(async || operator.passes().await > passes).await;
    assert_at_most(
        0,
        "a pass that changes nothing",
        &meter.take_when_quiet(&operator).await,
    );

    let passes = operator.passes().await;
    team.create::<ConfigMap>("unrelated", json!({})).await;
    assert_at_most(
        0,
        "an unrelated ConfigMap",
        &meter.take_when_quiet(&operator).await,
    );
    assert_eq!(operator.passes().await, passes);

    let port = r#"[{"op":"add","path":"/spec/ports/0","value":{"port":9100,"name":"metrics"}}]"#;
    team.kubectl(&format!(
        "patch service keystone-api --type json --patch {port}"
    ))
    .unwrap();
    until(async || operator.passes().await > passes).await;
    assert_at_most(
        0,
        "somebody's own port",
        &meter.take_when_quiet(&operator).await,
    );

    // This replaces the pods, so the operator looks at them and reports. It must not write the Deployment.
    let passes = operator.passes().await;
    let sidecar =
        r#"{"spec":{"template":{"spec":{"containers":[{"name":"side","image":"side"}]}}}}"#;
    team.kubectl(&format!("patch deployment keystone-api --patch {sidecar}"))
        .unwrap();
    until(async || operator.passes().await > passes).await;
    let mut requests = meter.take_when_quiet(&operator).await;
    requests.retain(|request| !request.starts_with("list pods") && !request.contains("/status"));
    assert_at_most(0, "somebody's own sidecar", &requests);

    keystone.change(quota(1), "Applied").await;
    assert_at_most(12, "one change", &meter.take_when_quiet(&operator).await);

    assert!(operator.process.terminate().unwrap().success());
    let operator = Operator::start(&home, "default", &kubeconfig).await;
    assert_at_most(6, "a restart", &meter.take_when_quiet(&operator).await);

    // A ReplicaSet of somebody else's holds the current snapshot past its time.
    let template = json!(team.get::<Deployment>("keystone-api").await)["spec"]["template"].clone();
    let held =
        template["spec"]["volumes"][1]["projected"]["sources"][0]["configMap"]["name"].clone();
    let labels = json!({"app": "holder"});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": template["spec"]}});
    team.create::<k8s_openapi::api::apps::v1::ReplicaSet>("holder", json!({"spec": spec}))
        .await;
    for value in 2..7 {
        keystone.change(quota(value), "Applied").await;
    }
    meter.take_when_quiet(&operator).await;
    assert!(
        team.all::<ConfigMap>()
            .await
            .iter()
            .any(|snapshot| held == snapshot.name_any())
    );
    let passes = operator.passes().await;
    team.kubectl("annotate keystone keystone touched=2 --overwrite")
        .unwrap();
    until(async || operator.passes().await > passes).await;
    assert_at_most(
        0,
        "a pass with a held snapshot",
        &meter.take_when_quiet(&operator).await,
    );

    keystone.change(quota(7), "Applied").await;
    assert_at_most(
        20,
        "a change that prunes",
        &meter.take_when_quiet(&operator).await,
    );
}
