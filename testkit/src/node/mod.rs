//! A cluster of one node, whose pods really run.

mod namespaces;
mod runtime;
mod turns;

use std::{
    env, fs,
    path::PathBuf,
    process::{self, Command},
    sync::Arc,
};

use anyhow::{Result, ensure};
pub use namespaces::in_private_namespaces;
use runtime::NodePrograms;
use serde_json::json;

use crate::{Cluster, Process, Scratch, output_of, program};

/// Like the node's address and the Services', this range is reserved for documentation.
const POD_NETWORK: &str = "203.0.113.0/24";
const VOLUMES: usize = 48;

/// A [`Cluster`] with a kubelet, containerd, the scheduler and kube-proxy.
///
/// The test reaches pods and Services at their addresses, and pods reach the test's own servers at
/// [`ADDRESS`](Self::ADDRESS). There is no DNS, and nothing outside can be reached.
///
/// ```no_run
/// use testkit::{Node, in_private_namespaces};
///
/// in_private_namespaces(|| {
///     let node = Node::start(&[]).unwrap();
///     let cluster = node.cluster();
///     cluster.kubectl(&["run", "box", "--image", Node::BUSYBOX_IMAGE]).unwrap();
///     cluster.kubectl(&["wait", "pod/box", "--for=condition=Ready"]).unwrap();
///     assert_eq!(node.exec("default", "box", &["hostname"]).unwrap(), "box\n");
/// })?;
/// # anyhow::Ok(())
/// ```
#[derive(Debug)]
pub struct Node {
    _daemons: Vec<Process>,
    cluster: Arc<Cluster>,
}

impl Node {
    /// Where pods reach the servers that a test starts.
    pub const ADDRESS: &str = "198.51.100.1";
    /// An image with BusyBox alone.
    pub const BUSYBOX_IMAGE: &str = "local/busybox:1";
    /// An image with this machine's `/usr`, and the installations that the node was started with.
    pub const MACHINE_IMAGE: &str = "local/machine:1";

    /// Starts everything, and waits until the node is ready. It works only [`in_private_namespaces`], and once.
    ///
    /// Each of `installations` is a folder such as a conda environment. In [`MACHINE_IMAGE`](Self::MACHINE_IMAGE)
    /// its `bin` is on the `PATH`, and the files of its `etc` are in `/etc`.
    ///
    /// # Errors
    ///
    /// Fails outside private namespaces, if a program is missing, or if one does not get ready in time.
    pub fn start(installations: &[PathBuf]) -> Result<Self> {
        ensure!(
            namespaces::is_inside(),
            "a node would change this machine; start it in `in_private_namespaces`"
        );
        let programs = NodePrograms::find()?;
        prepare_namespaces(&programs)?;
        let cluster = Cluster::start()?.with_controllers_for_a_node()?;
        let folder = cluster.folder();
        let containerd = runtime::start(&programs, folder, installations)?;

        let kubeconfig = format!("--kubeconfig={}", cluster.kubeconfig());
        let start = |name: &str, flags: &[&str]| {
            let flags = flags.iter().copied().chain([kubeconfig.as_str()]);
            let log = folder.file(&format!("{name}.log"));
            Process::start(&program(name)?, flags, log, |command| {
                programs.expose_to(command)
            })
        };
        let scheduler = start(
            "kube-scheduler",
            &["--secure-port=0", "--leader-elect=false"],
        )?;
        let mut kubelet = start(
            "kubelet",
            &[
                "--config",
                &kubelet_config(folder)?,
                "--node-ip",
                Self::ADDRESS,
            ],
        )?;
        let is_ready = ["wait", "node/node", "--for=condition=Ready", "--timeout=5s"];
        kubelet.wait_until(|| cluster.kubectl(&is_ready).is_ok())?;
        // The limits of connection tracking belong to the machine, and zero leaves them alone.
        let proxy_flags = [
            "--proxy-mode=nftables",
            "--masquerade-all",
            "--conntrack-max-per-core=0",
            "--conntrack-tcp-timeout-established=0",
            "--conntrack-tcp-timeout-close-wait=0",
        ];
        let mut proxy = start("kube-proxy", &proxy_flags)?;
        let mut list_rules = Command::new("nft");
        programs.expose_to(list_rules.args(["list", "table", "ip", "kube-proxy"]));
        proxy.wait_until(|| output_of(&mut list_rules).is_ok())?;

        provide_volumes(&cluster)?;
        Ok(Self {
            _daemons: vec![proxy, kubelet, scheduler, containerd],
            cluster: Arc::new(cluster),
        })
    }

    /// For a program that is no test: unless it is in private namespaces already, this runs it again there with the
    /// same arguments, and exits as that copy does.
    ///
    /// # Errors
    ///
    /// Fails if the namespaces cannot be made, which needs root.
    pub fn move_program_into_private_namespaces() -> Result<()> {
        if !namespaces::is_inside() {
            let status = namespaces::run_again_inside(env::args_os().skip(1))?;
            process::exit(status.code().unwrap_or(1));
        }
        Ok(())
    }

    /// The control plane.
    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.cluster
    }

    /// Runs a command in a pod, and gives its output. `pod` may also be a workload, such as `deployment/api`.
    ///
    /// # Errors
    ///
    /// Fails if there is no such pod, or if the command fails.
    pub fn exec(&self, namespace: &str, pod: &str, command: &[&str]) -> Result<String> {
        self.cluster
            .kubectl(&[&["exec", "--namespace", namespace, pod, "--"], command].concat())
    }

    /// The pods of a namespace, its warnings and the end of each pod's log, to explain a failure.
    pub fn describe(&self, namespace: &str) -> String {
        let kubectl = |arguments: &[&str]| {
            let output = self
                .cluster
                .kubectl(&[&["--namespace", namespace], arguments].concat());
            output.unwrap_or_else(|error| format!("{error}\n"))
        };
        let mut text = kubectl(&["get", "pods"])
            + &kubectl(&["get", "events", "--field-selector=type=Warning"]);
        for pod in kubectl(&["get", "pods", "--output=name"]).lines() {
            text += &format!("==> {pod}\n{}", kubectl(&["logs", pod, "--tail=25"]));
        }
        text
    }
}

/// Makes volumes for claims of any size up to 100Gi that name no storage class. Each is used only once.
fn provide_volumes(cluster: &Cluster) -> Result<()> {
    let on_the_node =
        json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]});
    let mut volumes = Vec::new();
    for number in 0..VOLUMES {
        let name = format!("volume-{number}");
        // Unlike a `hostPath`, a local volume is given to the pod's `fsGroup`.
        let path = format!("/var/lib/volumes/{name}");
        fs::create_dir_all(&path)?;
        let spec = json!({
            "capacity": {"storage": "100Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": path},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_the_node]}]}},
        });
        volumes.push(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}));
    }
    cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": volumes}).to_string())?;
    Ok(())
}

/// Gives the node its own state folders, name and network.
fn prepare_namespaces(programs: &NodePrograms) -> Result<()> {
    let mount = |arguments: &[&str]| output_of(Command::new("mount").args(arguments));
    mount(&["--make-rshared", "/"])?;
    for folder in ["/run", "/var/lib", "/var/log"] {
        mount(&["--types=tmpfs", "tmpfs", folder])?;
    }
    // The kubelet must read the machine's control groups, and must not change them.
    mount(&["--rbind", "/sys/fs/cgroup", "/sys/fs/cgroup"])?;
    mount(&["--options=remount,bind,ro", "/sys/fs/cgroup"])?;

    let busybox = |line: &str| output_of(Command::new(programs.busybox()).args(line.split(' ')));
    busybox("hostname node")?;
    busybox("ip link set lo up")?;
    busybox(&format!("ip address add {}/32 dev lo", Node::ADDRESS))?;
    // A connection to a Service needs some route before kube-proxy's rules can redirect it.
    busybox(&format!(
        "ip route add 198.18.0.0/16 dev lo src {}",
        Node::ADDRESS
    ))?;
    fs::write("/proc/sys/net/ipv4/ip_forward", "1")?;
    Ok(())
}

fn kubelet_config(folder: &Scratch) -> Result<String> {
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        // Only the node's own network can reach it.
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        // It must leave the machine's control groups, swap and firewall alone.
        "featureGates": {"KubeletInUserNamespace": true},
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "failSwapOn": false,
        "makeIPTablesUtilChains": false,
        // A disk that is nearly full must not cost a test its pods or images.
        "evictionHard": {"imagefs.available": "0%", "nodefs.available": "0%"},
        "imageGCHighThresholdPercent": 100,
        "localStorageCapacityIsolation": false,
        "resolvConf": "",
        "volumePluginDir": folder.file("volume-plugins"),
    });
    folder.write("kubelet.json", config.to_string())
}
