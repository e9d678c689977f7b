//! How long a change takes to be in force in the real PostgreSQL, with the default settings of `postgres-operator`.
//! The baseline is a changed ConfigMap that only the kubelet brings to a pod.
//!
//! Then what a client of the real etcd sees of a restart by `etcd-operator`, beside Kubernetes' own rolling update.

use std::{
    env,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testkit::{EtcdWriter, Node, Operated, PostgresServers, installation_of};

const ROUNDS: usize = 5;

fn main() -> Result<()> {
    Node::move_program_into_private_namespaces()?;
    let operator =
        PathBuf::from(env::var_os("OCC_OPERATOR").context("run `scripts/bench delivery`")?);
    let etcd_operator = operator.with_file_name("etcd-operator");
    let node = Node::start(&[installation_of("initdb")?, installation_of("etcd")?])?;
    for program in [&operator, &etcd_operator] {
        Operated::install(&node, program)?;
    }
    let db = PostgresServers::create(&node, "bench", &operator, &[], json!({}))?;
    db.wait_until_healthy()?;

    let mut slowest = ReloadSeconds::default();
    for round in 0..ROUNDS {
        let seconds = seconds_to_reload(&db, &format!("{}MB", 8 + round))?;
        slowest.first = slowest.first.max(seconds.first);
        slowest.both = slowest.both.max(seconds.both);
    }
    let kubelet = seconds_for_the_kubelet_alone(&node)?;
    let rollback = seconds_to_roll_back(&db, "shared_preload_libraries")?;
    let lockout = seconds_to_roll_back(&db, "session_preload_libraries")?;

    println!("first-reload-seconds {:.1}", slowest.first);
    println!("reload-seconds {:.1}", slowest.both);
    println!("kubelet-alone-seconds {kubelet:.1}");
    println!("reload {:.3}", slowest.both / kubelet);
    println!("rollback-seconds {rollback:.1}");
    println!("lockout-seconds {lockout:.1}");
    db.kubectl(&["delete", "postgres/db"])?;
    restart_etcd(&node, &etcd_operator)
}

/// Each side restarts all three members twice.
fn restart_etcd(node: &Node, operator: &Path) -> Result<()> {
    let object =
        json!({"kind": "Etcd", "metadata": {"name": "kv"}, "spec": {"image": Node::MACHINE_IMAGE}});
    let kv = Operated::create(node, "etcd", operator, &[], object)?;
    let is_ready = |status: &Value| status["Ready"]["status"] == "True";
    kv.wait_for(is_ready)?;
    let mut writer = EtcdWriter::start(&kv, "http")?;
    let mut print = |side: &str| {
        let writes = writer.take_writes();
        println!("{side}-elections {}", writes.elections);
        println!(
            "{side}-failed-writes {} of {}",
            writes.failed.len(),
            writes.failed.len() + writes.acknowledged
        );
    };

    for count in [20000, 30000] {
        kv.change(json!({"settings": {"snapshot-count": count}}))?;
        kv.wait_for(is_ready)?;
    }
    print("in-order");
    kv.restart_operator_after(|| {
        kv.kubectl(&[
            "patch",
            "statefulset/kv",
            "--patch",
            r#"{"spec": {"updateStrategy": {"type": "RollingUpdate"}}}"#,
        ])?;
        for _ in 0..2 {
            kv.kubectl(&["rollout", "restart", "statefulset/kv"])?;
            kv.kubectl(&["rollout", "status", "statefulset/kv", "--timeout=300s"])?;
        }
        print("rolling-update");
        Ok(())
    })
}

/// From the start of kubectl until a value is in force.
#[derive(Default)]
struct ReloadSeconds {
    first: f64,
    both: f64,
}

fn seconds_until(start: Instant, mut holds: impl FnMut() -> Result<bool>) -> Result<f64> {
    while !holds()? {
        ensure!(
            start.elapsed() < Duration::from_secs(300),
            "it never happened"
        );
        thread::sleep(Duration::from_millis(100));
    }
    Ok(start.elapsed().as_secs_f64())
}

fn seconds_to_reload(db: &PostgresServers<'_>, work_mem: &str) -> Result<ReloadSeconds> {
    let start = Instant::now();
    db.change(json!({"parameters": {"work_mem": work_mem}}))?;
    let first = seconds_until(start, || Ok(db.sql("db-1", "SHOW work_mem")? == work_mem))?;
    let both = seconds_until(start, || Ok(db.sql("db-0", "SHOW work_mem")? == work_mem))?;
    db.wait_for(|status| status["Ready"]["status"] == "True")?;
    Ok(ReloadSeconds { first, both })
}

fn seconds_for_the_kubelet_alone(node: &Node) -> Result<f64> {
    let cluster = node.cluster();
    let config_map = |text: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "text"}, "data": {"text": text}});
    let container = json!({"name": "reader", "image": Node::BUSYBOX_IMAGE, "volumeMounts": [{"name": "text", "mountPath": "/text"}]});
    let spec = json!({"containers": [container], "volumes": [{"name": "text", "configMap": {"name": "text"}}]});
    cluster.apply(&config_map("old").to_string())?;
    cluster.apply(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "reader"}, "spec": spec})
            .to_string(),
    )?;
    cluster.kubectl(&[
        "wait",
        "pod/reader",
        "--for=condition=Ready",
        "--timeout=120s",
    ])?;
    // The kubelet looks at a pod a few more times just after it has started.
    thread::sleep(Duration::from_secs(10));

    let start = Instant::now();
    cluster.apply(&config_map("new").to_string())?;
    seconds_until(start, || {
        Ok(node.exec("default", "reader", &["cat", "/text/text"])? == "new")
    })
}

/// From the start of kubectl until both servers serve again, after a library that does not exist was named under this
/// parameter. It fails unless the first server answers every query meanwhile.
fn seconds_to_roll_back(db: &PostgresServers<'_>, parameter: &str) -> Result<f64> {
    db.wait_until_healthy()?;
    let start = Instant::now();
    db.change(json!({"parameters": {parameter: "nonesuch"}}))?;
    let seconds = seconds_until(start, || {
        db.sql("db-0", "SELECT 1")
            .context("both servers were down")?;
        let status = db.wait_for(|_| true)?;
        let is_back = status["ConfigApplied"]["reason"] == "RolledBack"
            && status["PodsCurrent"]["status"] == "True";
        Ok(is_back && db.sql("db-1", "SELECT 1").is_ok())
    })?;
    db.change(json!({"parameters": {parameter: null}}))?;
    Ok(seconds)
}
