//! How long a change takes to be in force in the real PostgreSQL, with the default settings of `postgres-operator`.
//! The baseline is a changed ConfigMap that only the kubelet brings to a pod.

use std::{
    env,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testkit::{Node, PostgresServers};

const ROUNDS: usize = 5;

fn main() -> Result<()> {
    Node::move_program_into_private_namespaces()?;
    let operator =
        PathBuf::from(env::var_os("OCC_OPERATOR").context("run `scripts/bench delivery`")?);
    let node = PostgresServers::start_node(&operator)?;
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
    Ok(())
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
