//! A local cluster for trying things by hand. `scripts/cluster` installs what it needs, and says how to call it.

use std::{env, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use testkit::{Cluster, Node, openstack::Backends};

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.split_first() {
        Some((mode, command)) => run_beside_a_node(mode == "--openstack", command),
        None => run_control_plane(),
    }
}

fn run_control_plane() -> Result<()> {
    let mut cluster = Cluster::start()?;
    if testkit::program("kube-controller-manager").is_ok() {
        cluster = cluster.with_controllers()?;
    }
    println!("export KUBECONFIG={}", cluster.kubeconfig());
    println!(
        "export PATH={}:$PATH",
        testkit::program("kubectl")?.with_file_name("").display()
    );
    eprintln!(
        "Paste those lines into another terminal. Ctrl-C stops the cluster and deletes its data."
    );
    loop {
        std::thread::park();
    }
}

fn run_beside_a_node(with_openstack: bool, command: &[String]) -> Result<()> {
    Node::move_program_into_private_namespaces()?;
    let mut installations: Vec<PathBuf> = Vec::new();
    if let Some(folders) = env::var_os("OCC_INSTALLATIONS") {
        installations.extend(env::split_paths(&folders));
    }
    if with_openstack {
        installations.push(testkit::openstack::installation()?);
    }
    let node = Node::start(&installations)?;
    eprintln!(
        "The node is ready. Its images are {} and {}.",
        Node::BUSYBOX_IMAGE,
        Node::MACHINE_IMAGE
    );
    let backends = if with_openstack {
        Some(Backends::start()?)
    } else {
        None
    };
    if backends.is_some() {
        eprintln!(
            "MariaDB, memcached, RabbitMQ and OVN listen at {}.",
            Node::ADDRESS
        );
    }

    let shell = env::var("SHELL").unwrap_or("sh".to_owned());
    let (program, arguments) = command.split_first().unwrap_or((&shell, &[]));
    if command.is_empty() {
        eprintln!("Only this shell can reach the cluster. Leaving it deletes the cluster.");
    }
    let mut child = Command::new(program);
    child
        .args(arguments)
        .env("KUBECONFIG", node.cluster().kubeconfig());
    let status = child
        .status()
        .with_context(|| format!("cannot start {program}"))?;
    // This also ends every server and pod, which live in this program's namespaces.
    std::process::exit(status.code().unwrap_or(1))
}
