//! The program's own check, on the real nginx. occ has no parser for its file.

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod, Secret},
};
use kube::{CustomResource, CustomResourceExt, ResourceExt};
use occ::{
    Reload, driver::async_trait, files::FileOverride, prelude::*, runtime::Discovery, scope::Scope,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use testkit::{Node, in_private_namespaces, installation_of};

use crate::space::{Space, until};

const NGINX: [&str; 5] = ["nginx", "-e", "stderr", "-c", "/etc/web/nginx.conf"];
const CONFIGURATION: &str = r#"daemon off; user nobody nogroup; pid /run/web/pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path /run/web/a; proxy_temp_path /run/web/b; fastcgi_temp_path /run/web/c;
  uwsgi_temp_path /run/web/d; scgi_temp_path /run/web/e;
  server {
    listen 8080;
    location /digest { return 200 "DIGEST"; }
    location / { {{answer}} }
    include /etc/web/private.conf;
  }
}
"#;

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "test.occ.dev",
    version = "v1",
    kind = "Site",
    namespaced,
    status = "ReadyStatus"
)]
struct SiteSpec {
    answer: String,
}

fn get(pod: &Pod, path: &str) -> std::io::Result<String> {
    let address = json!(pod)["status"]["podIP"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    let mut stream = TcpStream::connect((address, 8080))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    let body = answer
        .split_once("\r\n\r\n")
        .filter(|(head, _)| head.contains(" 200 "));
    Ok(body.ok_or(std::io::ErrorKind::InvalidData)?.1.to_owned())
}

struct Hangup(Arc<Space>);

#[async_trait]
impl Reload for Hangup {
    async fn reload(&self, pod: &Pod) -> Result<(), Error> {
        self.0
            .kubectl(&format!(
                "exec {} -- {} -s reload",
                pod.name_any(),
                NGINX.join(" ")
            ))
            .map_err(Error::other)?;
        Ok(())
    }

    async fn running_digest(&self, pod: &Pod) -> Result<String, Error> {
        get(pod, "/digest").map_err(Error::other)
    }
}

async fn reconcile(site: Arc<Site>, context: Arc<(Occ, Arc<Space>)>) -> Result<Action, Error> {
    let (occ, space) = &*context;
    occ.reconcile(&*site, ManagementPolicy::Enforce, async |pass| {
        pass.reload_with("config", Hangup(space.clone()));
        pass.check_with("config", [&NGINX[..], &["-t"]].concat());
        let private = SecretKeyRef::new("private", "conf");
        let inputs = pass.resolve(&private).await?;
        let mut answer = FileOverride::new();
answer.slots.insert("answer".into(), site.spec.answer.clone());
        let files = Files::new()
            .text_with_slots("nginx.conf", CONFIGURATION, ["answer"])
            .secret("private.conf", inputs.secret(&private))
            .reloads(["nginx.conf", "private.conf"])
            .digest_in_text("nginx.conf", "DIGEST")
            .overrides("spec", &ConfigOverrides::new().with("nginx.conf", answer));
        let config = pass.sync("config", files.render()).await?.unwrap();
        let container = json!({
            "name": "nginx",
            "image": Node::MACHINE_IMAGE,
            "command": NGINX,
            "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
            "volumeMounts": [{"name": "run", "mountPath": "/run/web"}],
        });
        let labels = json!({"site": "web"});
        let pod = json!({"containers": [container], "volumes": [{"name": "run", "emptyDir": {}}]});
        let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
        let mut deployment: Deployment = decode(&json!({"metadata": {"name": "web"}, "spec": spec}))?;
        config.mount_at("/etc/web").apply_to(&mut deployment)?;
        pass.apply(deployment).await?;
        Ok(())
    })
    .await
}

async fn start_operator(space: &Arc<Space>) {
    let settings = Settings::new("sites")
        .unwrap()
        .healthy_after(Duration::from_secs(2));
    let rules = rbac::merge([
        settings.rules::<Site>(),
        rbac::reload(),
        rbac::check(),
        rbac::apply::<Deployment>(),
        rbac::watch::<Deployment>(),
    ]);
    let client = space.client("operator", rules).await;
    let mut manager = Manager::new(Discovery::new(
        client.clone(),
        Scope::Only([space.namespace()].into()),
    ));
    manager
        .controller::<Site>()
        .owns::<ConfigMap>()
        .owns_workload::<Deployment>()
        .refers_to::<Secret>(|_| References::new().secret("private"))
        .run(
            reconcile,
            occ::retry,
            Arc::new((Occ::new(client, settings), space.clone())),
        );
    tokio::spawn(manager.run_until(std::future::pending()));
}

/// It gives the whole object as text, once `Ready` says this and no checking pod is left.
async fn await_ready_message(space: &Space, part: &str) -> String {
    until(async || {
        let site = json!(space.get::<Site>("web").await);
        let mut conditions = site["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        let ready = conditions.find(|condition| condition["type"] == "Ready");
        site["status"]["observedGeneration"] == site["metadata"]["generation"]
            && ready.is_some_and(|ready| ready["message"].as_str().unwrap().contains(part))
            && space
                .all::<Pod>()
                .await
                .iter()
                .all(|pod| pod.labels().contains_key("site"))
    })
    .await;
    json!(space.get::<Site>("web").await).to_string()
}

async fn set_answer(space: &Space, answer: &str) {
    space
        .patch::<Site>("web", json!({"spec": {"answer": answer}}))
        .await
        .unwrap();
}

/// Until `is_over`, it asks both pods for their answer, and fails if one does not give it.
fn keep_asking(pods: &[Pod], is_over: &AtomicBool) {
    while !is_over.load(Ordering::Relaxed) {
        for pod in pods {
            get(pod, "/").unwrap();
        }
        thread::sleep(Duration::from_millis(20));
    }
}

fn writes_of_live_copies(space: &Space) -> usize {
    let requests = space.requests("operator");
    requests
        .iter()
        .filter(|request| request.verb == "update" && request.name.contains("-live-"))
        .count()
}

#[test]
#[ignore = "needs a node and nginx"]
fn nginx_refuses_a_bad_directive_before_any_serving_pod_has_it() {
    in_private_namespaces(|| {
        let node = Node::start(&[installation_of("nginx").unwrap()]).unwrap();
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let space = Arc::new(Space::on(node.cluster().clone()).await);
            space.apply(Site::crd());
            space
                .create::<Secret>("private", json!({"stringData": {"conf": "# nothing"}}))
                .await;
            start_operator(&space).await;
            space
                .create::<Site>("web", json!({"spec": {"answer": "retrun 200 one;"}}))
                .await;
            await_ready_message(&space, r#"unknown directive "retrun""#).await;
            assert!(space.all::<Deployment>().await.is_empty());

            set_answer(&space, "return 200 one;").await;
            await_ready_message(&space, "have rolled out").await;
            let pods = space.all::<Pod>().await;
            let is_over = Arc::new(AtomicBool::new(false));
            let client = thread::spawn({
                let (pods, is_over) = (pods.clone(), is_over.clone());
                move || keep_asking(&pods, &is_over)
            });

            let writes = writes_of_live_copies(&space);
            set_answer(&space, "gzipp on;").await;
            await_ready_message(
                &space,
                r#"unknown directive "gzipp" in /etc/web/nginx.conf:9"#,
            )
            .await;
            set_answer(&space, "return 200 one;").await;
            space
                .patch::<Secret>(
                    "private",
                    json!({"stringData": {"conf": "hunter2-xyzzy on;"}}),
                )
                .await
                .unwrap();
            let site = await_ready_message(&space, "unknown directive (hidden)").await;
            assert!(
                !site.contains("hunter2")
                    && !space.kubectl("get events").unwrap().contains("hunter2")
            );
            assert_eq!(writes_of_live_copies(&space), writes);

            space
                .patch::<Secret>("private", json!({"stringData": {"conf": "# nothing"}}))
                .await
                .unwrap();
            set_answer(&space, "return 200 two;").await;
            await_ready_message(&space, "have rolled out").await;
            is_over.store(true, Ordering::Relaxed);
            client.join().unwrap();
            for pod in &pods {
                assert_eq!(get(pod, "/").unwrap(), "two");
            }
            assert!(writes_of_live_copies(&space) > writes);
        });
    })
    .unwrap();
}
