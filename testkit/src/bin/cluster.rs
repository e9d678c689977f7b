//! Runs a local control plane until it is interrupted. `scripts/cluster` installs what it needs.

fn main() -> anyhow::Result<()> {
    let cluster = testkit::Cluster::start()?;
    let cluster = if testkit::program("kube-controller-manager").is_ok() {
        cluster.with_controllers()?
    } else {
        cluster
    };
    println!("export KUBECONFIG={}", cluster.kubeconfig());
    println!("export PATH={}:$PATH", testkit::program("kubectl")?.with_file_name("").display());
    eprintln!("Paste those lines into another terminal. Ctrl-C stops the cluster and deletes its data.");
    loop {
        std::thread::park();
    }
}
