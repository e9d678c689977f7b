//! A control plane on loopback.

use std::{
    fs,
    process::{Command, Output},
    sync::{Mutex, PoisonError},
};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{Process, Request, Scratch, audit, free_port, program};

const CONTROLLERS: &str = "garbage-collector-controller,namespace-controller,deployment-controller,\
    replicaset-controller,statefulset-controller";
/// Pods that really run also need these.
const NODE_CONTROLLERS: &str = "job-controller,daemonset-controller,endpointslice-controller,\
    node-lifecycle-controller,pod-garbage-collector-controller,persistentvolume-binder-controller,\
    persistentvolumeclaim-protection-controller,disruption-controller";

/// etcd and kube-apiserver, with RBAC and an audit log. Without a [`Node`](crate::Node), Pods stay Pending.
///
/// ```no_run
/// let cluster = testkit::Cluster::start()?;
/// cluster.kubectl(&["create", "namespace", "shop"])?;
/// # anyhow::Ok(())
/// ```
#[derive(Debug)]
pub struct Cluster {
    controllers: Option<Process>,
    api_server: Mutex<Option<Process>>,
    _etcd: Process,
    etcd_url: String,
    port: u16,
    folder: Scratch,
}

impl Cluster {
    /// Starts the control plane, and waits until it is ready.
    ///
    /// # Errors
    ///
    /// Fails if etcd, kube-apiserver or kubectl is missing, or if the server does not get ready in time.
    pub fn start() -> Result<Self> {
        let folder = Scratch::new()?;
        let port = free_port()?;
        let etcd_url = loopback_url()?;
        let peers = loopback_url()?;
        let flags = [
            format!("--data-dir={}", folder.file("etcd")),
            format!("--listen-client-urls={etcd_url}"),
            format!("--advertise-client-urls={etcd_url}"),
            format!("--listen-peer-urls={peers}"),
            format!("--initial-advertise-peer-urls={peers}"),
            format!("--initial-cluster=default={peers}"),
            "--unsafe-no-fsync".to_owned(),
        ];
        let etcd = Process::start(&program("etcd")?, flags, folder.file("etcd.log"), |_| {})?;

        let token = uuid::Uuid::new_v4().to_string();
        folder.write(
            "tokens.csv",
            format!("{token},admin,admin,system:masters\n"),
        )?;
        folder.write("audit-policy.json", audit::policy().to_string())?;
        let cluster = Self {
            controllers: None,
            api_server: Mutex::default(),
            _etcd: etcd,
            etcd_url,
            port,
            folder,
        };
        cluster.write_kubeconfig("admin", &token, "default", port)?;
        cluster.start_api_server()?;
        Ok(cluster)
    }

    /// Adds kube-controller-manager, which collects garbage, deletes namespaces and runs workloads.
    ///
    /// # Errors
    ///
    /// Fails if the program is missing or cannot be started.
    pub fn with_controllers(self) -> Result<Self> {
        self.start_controllers(CONTROLLERS)
    }

    pub(crate) fn with_controllers_for_a_node(self) -> Result<Self> {
        self.start_controllers(&format!("{CONTROLLERS},{NODE_CONTROLLERS}"))
    }

    fn start_controllers(mut self, controllers: &str) -> Result<Self> {
        let flags = [
            &format!("--kubeconfig={}", self.kubeconfig()),
            &format!("--controllers={controllers}"),
            "--secure-port=0",
            "--leader-elect=false",
            "--use-service-account-credentials",
            "--kube-api-qps=200",
        ];
        let log = self.folder.file("controllers.log");
        self.controllers = Some(Process::start(
            &program("kube-controller-manager")?,
            flags,
            log,
            |_| {},
        )?);
        Ok(self)
    }

    /// Kills the API server. The data stays.
    pub fn stop_api_server(&self) {
        *self
            .api_server
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Starts the API server on its old port, and waits until it is ready.
    ///
    /// # Errors
    ///
    /// Fails if it exits, or does not get ready in time.
    pub fn start_api_server(&self) -> Result<()> {
        let file = |name| self.folder.file(name);
        let flags = [
            &format!("--etcd-servers={}", self.etcd_url),
            &format!("--secure-port={}", self.port),
            &format!("--cert-dir={}", file("certs")),
            // The server makes this key for its own certificate before it looks for the signing key.
            &format!("--service-account-key-file={}", file("certs/apiserver.key")),
            &format!(
                "--service-account-signing-key-file={}",
                file("certs/apiserver.key")
            ),
            &format!("--token-auth-file={}", file("tokens.csv")),
            &format!("--audit-policy-file={}", file("audit-policy.json")),
            &format!("--audit-log-path={}", file("audit.log")),
            "--audit-log-maxsize=4096",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=198.18.0.0/16",
            "--kubelet-preferred-address-types=InternalIP",
            "--disable-admission-plugins=ServiceAccount",
            // OpenShift has it on, and it asks for more rights than the default server does.
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            // With etcd 3.4, the cache fails watches that have no resourceVersion.
            "--watch-cache=false",
        ];
        let mut server = Process::start(
            &program("kube-apiserver")?,
            flags,
            file("apiserver.log"),
            |_| {},
        )?;
        // Without kubectl, the wait below would only time out.
        program("kubectl")?;
        server.wait_until(|| self.kubectl(&["get", "--raw=/readyz"]).is_ok())?;
        *self
            .api_server
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(server);
        Ok(())
    }

    /// The API server's port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// A folder that lasts as long as the cluster.
    pub fn folder(&self) -> &Scratch {
        &self.folder
    }

    /// The path of the administrator's kubeconfig.
    pub fn kubeconfig(&self) -> String {
        self.folder.file("admin.kubeconfig")
    }

    /// The path of a kubeconfig with a real token of an existing ServiceAccount. `port` is the API server's,
    /// or that of a proxy in front of it.
    ///
    /// # Errors
    ///
    /// Fails if there is no such ServiceAccount, or if the file cannot be written.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str, port: u16) -> Result<String> {
        let token = self.kubectl(&["create", "token", account, "--namespace", namespace])?;
        self.write_kubeconfig(
            &format!("{namespace}.{account}.{port}"),
            token.trim(),
            namespace,
            port,
        )
    }

    fn write_kubeconfig(
        &self,
        name: &str,
        token: &str,
        namespace: &str,
        port: u16,
    ) -> Result<String> {
        let server = json!({
            "server": format!("https://127.0.0.1:{port}"),
            "certificate-authority": self.folder.file("certs/apiserver.crt"),
        });
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        });
        self.folder
            .write(&format!("{name}.kubeconfig"), config.to_string())
    }

    /// Runs kubectl as the administrator, and gives its output.
    ///
    /// # Errors
    ///
    /// Fails if kubectl is missing or fails. The error holds what it printed on standard error.
    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        let Output {
            status,
            stdout,
            stderr,
        } = self.kubectl_command()?.args(arguments).output()?;
        ensure!(
            status.success(),
            "kubectl {arguments:?}: {}",
            String::from_utf8_lossy(&stderr)
        );
        Ok(String::from_utf8(stdout)?)
    }

    /// kubectl as the administrator, for a caller who needs its warnings or its exit status.
    ///
    /// # Errors
    ///
    /// Fails if kubectl is missing.
    pub fn kubectl_command(&self) -> Result<Command> {
        let mut kubectl = Command::new(program("kubectl")?);
        kubectl
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.folder.file("cache"))
            .env("KUBERC", "off");
        Ok(kubectl)
    }

    /// Applies YAML or JSON as the administrator.
    ///
    /// # Errors
    ///
    /// Fails if the server refuses the manifest.
    pub fn apply(&self, manifest: &str) -> Result<()> {
        let file = self
            .folder
            .write(&format!("{}.yaml", uuid::Uuid::new_v4()), manifest)?;
        self.kubectl(&[
            "apply",
            "--server-side",
            "--force-conflicts",
            "--filename",
            &file,
        ])
        .map(drop)
    }

    /// Every request that a ServiceAccount has sent, in order.
    ///
    /// # Errors
    ///
    /// Fails if the audit log cannot be read.
    pub fn requests_of(&self, namespace: &str, account: &str) -> Result<Vec<Request>> {
        let log = fs::read_to_string(self.folder.file("audit.log"))?;
        Ok(audit::requests(
            &log,
            &format!("system:serviceaccount:{namespace}:{account}"),
        ))
    }
}

fn loopback_url() -> Result<String> {
    Ok(format!("http://127.0.0.1:{}", free_port()?))
}
