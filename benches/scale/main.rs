//! `openstack-operator` with 200 and with 2,000 objects. `scripts/bench scale` runs it, on Linux.

mod cloud;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use cloud::{Cloud, OBJECTS_PER_NAMESPACE, namespace};
use serde_json::json;
use testkit::openstack::KINDS;
use tokio::time::sleep;

const SAMPLES: usize = 20;
const QUIET: Duration = Duration::from_secs(4);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let operator =
        PathBuf::from(std::env::var_os("OCC_OPERATOR").context("run scripts/bench scale")?);
    for namespaces in [20, 200] {
        run(&operator, namespaces).await?;
    }
    Ok(())
}

async fn run(program: &Path, namespaces: usize) -> Result<()> {
    let (cloud, objects) = (
        Cloud::new(program).await?,
        namespaces * OBJECTS_PER_NAMESPACE,
    );
    cloud
        .add_tenants(0..namespaces, OBJECTS_PER_NAMESPACE)
        .await?;
    cloud
        .add_tenants(namespaces..namespaces + SAMPLES, 1)
        .await?;
    for number in 0..namespaces {
        cloud.label(number).await?;
    }
    let per_object = |total: f64| total / objects as f64;
    println!("{objects} objects in {namespaces} namespaces");

    let (start, operator) = (Instant::now(), cloud.start(program)?);
    let converged = until_quiet(&cloud, objects as u64).await? - start;
    ensure!(
        applied(&cloud).await? == objects,
        "some objects are not applied"
    );
    let requests = cloud.requests()?;
    println!(
        "  time to converge          {converged:.1?}, {:.1} ms per object",
        per_object(1e3 * converged.as_secs_f64())
    );
    println!(
        "  operator CPU              {:.1} ms per object",
        per_object(cpu_millis(operator.id()?)?)
    );
    println!(
        "  requests                  {:.1} per object",
        per_object(requests.len() as f64)
    );

    let passes = cloud.passes()?;
    for number in 0..namespaces {
        cloud
            .patch(
                "Secret",
                Some(&namespace(number)),
                "login",
                json!({"metadata": {"labels": {"touched": "yes"}}}),
            )
            .await?;
    }
    until_quiet(&cloud, passes + objects as u64).await?;
    let writes = cloud
        .requests()?
        .iter()
        .skip(requests.len())
        .filter(|request| request.is_write())
        .count();
    println!("  writes in a steady pass   {writes}");

    let (mut corrections, mut enrolments) = (Vec::new(), Vec::new());
    for number in 0..SAMPLES {
        let (start, config_maps) = (
            Instant::now(),
            cloud.api("v1", "ConfigMap", Some(&namespace(number))),
        );
        cloud
            .patch(
                "ConfigMap",
                Some(&namespace(number)),
                "service-1-config",
                json!({"data": {"nova.conf": ""}}),
            )
            .await?;
        while config_maps.get("service-1-config").await?.data["data"]["nova.conf"] == "" {
            sleep(Duration::from_millis(10)).await;
        }
        corrections.push(start.elapsed());

        let (start, config_maps) = (
            Instant::now(),
            cloud.api("v1", "ConfigMap", Some(&namespace(namespaces + number))),
        );
        cloud.label(namespaces + number).await?;
        while config_maps.get_opt("service-0-config").await?.is_none() {
            sleep(Duration::from_millis(10)).await;
        }
        enrolments.push(start.elapsed());
    }
    println!(
        "  hand edit to correction   {:.0?} at p95",
        p95(corrections)
    );
    println!("  label to first write      {:.0?} at p95", p95(enrolments));
    println!(
        "  peak memory               {} MiB",
        peak_kib(operator.id()?)? / 1024
    );
    Ok(())
}

/// When the last pass ended, once there have been at least so many and no more come.
async fn until_quiet(cloud: &Cloud, at_least: u64) -> Result<Instant> {
    let (mut passes, mut since) = (0, Instant::now());
    while passes < at_least || since.elapsed() < QUIET {
        ensure!(
            since.elapsed() < Duration::from_secs(180),
            "the operator is stuck after {passes} passes"
        );
        sleep(Duration::from_millis(100)).await;
        if std::mem::replace(&mut passes, cloud.passes()?) != passes {
            since = Instant::now();
        }
    }
    Ok(since)
}

async fn applied(cloud: &Cloud) -> Result<usize> {
    let mut count = 0;
    for kind in KINDS {
        let objects = cloud.services(kind, None).list(&Default::default()).await?;
        count += objects
            .iter()
            .filter(|object| object.data["status"]["conditions"][0]["reason"] == "Applied")
            .count();
    }
    Ok(count)
}

fn p95(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[(times.len() * 95).div_ceil(100) - 1]
}

fn cpu_millis(process: u32) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let ticks: Result<Vec<f64>, _> = stat.split(' ').skip(13).take(2).map(str::parse).collect();
    Ok(10.0 * ticks?.iter().sum::<f64>())
}

fn peak_kib(process: u32) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .context("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}
