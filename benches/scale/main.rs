//! `openstack-operator` beside a hand-written peer, each on a new cluster. `scripts/bench scale` runs it, on Linux.

mod cloud;
mod kubelet;
mod operator;
mod peer;
#[path = "../../examples/openstack-operator/resources.rs"]
mod resources;
mod statuses;
#[allow(dead_code, reason = "the peer runs no migrations")]
#[path = "../../examples/openstack-operator/workloads.rs"]
mod workloads;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use cloud::{Cloud, OBJECTS_PER_NAMESPACE};
use futures::future::try_join_all;
use operator::{Contestant, Operator};
use statuses::Statuses;
use testkit::Request;
use tokio::time::sleep;

const NAMESPACES: usize = 200;
/// One object in this many is changed. It has no factor in common with ten, so that all kinds have their turn.
const CHANGED_SHARE: usize = 21;
/// The operator keeps three old snapshots, so the last two changes prune.
const CHANGES: usize = 5;
const RESTART_SAMPLES: u32 = 20;
const BETWEEN_SAMPLES: Duration = Duration::from_millis(250);
/// occ looks at an object's pods once more when they have been ready for 30 seconds.
const UNTIL_THE_LAST_LOOK: Duration = Duration::from_secs(35);

/// What some piece of work took.
struct Cost {
    /// Until the last status said so.
    time: Duration,
    /// Until the operator had come to rest.
    cpu: Duration,
}

struct Costs {
    converging: Cost,
    changing: Cost,
    peak_mebibytes: u64,
}

/// One operator at work on one cluster.
struct Run {
    operator: Operator,
    applied: Statuses,
    ready: Statuses,
    cloud: Cloud,
    objects: usize,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let namespaces = match std::env::args().nth(1).as_deref() {
        Some("peer") => return peer::run().await,
        Some("--bench") | None => NAMESPACES,
        Some(number) => number.parse()?,
    };
    let ours = measure(Contestant::Occ, namespaces).await?;
    let peers = measure(Contestant::Peer, namespaces).await?;
    print_ratios("converge", &ours.converging, &peers.converging);
    print_ratios("changes", &ours.changing, &peers.changing);
    let memory = ours.peak_mebibytes as f64 / peers.peak_mebibytes as f64;
    println!("memory {memory:.2}");
    Ok(())
}

fn print_ratios(name: &str, ours: &Cost, peers: &Cost) {
    println!("{name} {:.2}", ours.time.div_duration_f64(peers.time));
    println!("{name}-cpu {:.2}", ours.cpu.div_duration_f64(peers.cpu));
}

async fn measure(contestant: Contestant, namespaces: usize) -> Result<Costs> {
    let objects = namespaces * OBJECTS_PER_NAMESPACE;
    println!("{contestant:?}, with {objects} objects in {namespaces} namespaces");
    let cloud = Cloud::new(contestant, namespaces).await?;
    let run = Run {
        applied: Statuses::watch(&cloud, "ConfigApplied"),
        ready: Statuses::watch(&cloud, "Ready"),
        operator: Operator::start(contestant, &cloud)?,
        cloud,
        objects,
    };
    let costs = Costs {
        converging: measure_converging(&run).await?,
        changing: measure_changes(&run).await?,
        peak_mebibytes: run.operator.peak_mebibytes()?,
    };
    println!("  peak memory {} MiB", costs.peak_mebibytes);

    if contestant == Contestant::Occ {
        let requests = run.cloud.requests()?;
        let has_pruned = requests.iter().any(|request| request.verb == "delete");
        ensure!(has_pruned, "nothing was pruned");
        measure_other_pods(&run).await?;
        run.operator.stop()?;
        measure_restart(&run.cloud, &run.applied).await?;
    }
    Ok(costs)
}

/// Waits until an operator that has just been started reports every object as ready.
async fn measure_converging(run: &Run) -> Result<Cost> {
    let start = Instant::now();
    run.ready.wait_for_all(run.objects).await?;
    let time = start.elapsed();
    sleep(UNTIL_THE_LAST_LOOK).await;
    run.operator.wait_for_rest().await?;
    let cpu = run.operator.cpu()?;
    let memory = run.operator.peak_mebibytes()?;
    println!("  all were ready after {time:.1?}, for {cpu:.1?} of CPU and {memory} MiB");
    print_requests(&run.cloud.requests()?, run.objects);
    Ok(Cost { time, cpu })
}

/// Changes some of the objects at once, several times over.
async fn measure_changes(run: &Run) -> Result<Cost> {
    let cpu_before = run.operator.cpu()?;
    let requests_before = run.cloud.requests()?.len();
    let changed: Vec<usize> = (0..run.objects).step_by(CHANGED_SHARE).collect();
    let mut until_applied = Duration::ZERO;
    let mut until_ready = Duration::ZERO;
    for value in 1..=CHANGES {
        let start = Instant::now();
        let changes = changed
            .iter()
            .map(|number| run.cloud.change(*number, value));
        let objects = try_join_all(changes).await?;
        try_join_all(objects.iter().map(|object| run.applied.wait_for(object))).await?;
        until_applied += start.elapsed();
        try_join_all(objects.iter().map(|object| run.ready.wait_for(object))).await?;
        until_ready += start.elapsed();
        run.operator.wait_for_rest().await?;
    }
    sleep(UNTIL_THE_LAST_LOOK).await;
    run.operator.wait_for_rest().await?;
    let cpu = run.operator.cpu()? - cpu_before;
    let changes = changed.len() * CHANGES;
    println!(
        "  {changes} changes were applied after {until_applied:.1?} and ready after {until_ready:.1?}, for {cpu:.1?} of CPU"
    );
    print_requests(&run.cloud.requests()?[requests_before..], changes);
    Ok(Cost {
        time: until_applied,
        cpu,
    })
}

/// Prints how many requests of each sort there were for each of `count` objects or changes.
fn print_requests(requests: &[Request], count: usize) {
    let share = 1.0 / count as f64;
    let mut by_sort = BTreeMap::new();
    for request in requests {
        let resource = match request.resource.split_once('/') {
            Some((_kind, subresource)) => subresource,
            None => &request.resource,
        };
        *by_sort.entry((&request.verb, resource)).or_insert(0.0) += share;
    }
    println!("    {:.1} requests for each", requests.len() as f64 * share);
    for ((verb, resource), each) in by_sort {
        if each >= 0.05 {
            println!("      {each:.1} {verb} {resource}");
        }
    }
}

/// Starts as many pods of somebody else's as there are objects, in the same namespaces.
async fn measure_other_pods(run: &Run) -> Result<()> {
    let cpu_before = run.operator.cpu()?;
    let requests_before = run.cloud.requests()?.len();
    for number in 0..run.objects {
        run.cloud.add_other_pod(number).await?;
    }
    let cpu = run.operator.cpu()? - cpu_before;
    let requests = run.cloud.requests()?.len() - requests_before;
    println!(
        "  while {} other pods started, it used {cpu:.1?} of CPU and sent {requests} requests",
        run.objects
    );
    Ok(())
}

/// Times changes after a restart. The first is made as the process starts, and the others follow at a steady pace.
async fn measure_restart(cloud: &Cloud, applied: &Statuses) -> Result<()> {
    let start = Instant::now();
    let operator = Operator::start(Contestant::Occ, cloud)?;
    let sample = async |number: u32| {
        sleep(BETWEEN_SAMPLES * number).await;
        let start = Instant::now();
        let object = cloud.change(usize::try_from(number)? * 2 + 1, 0).await?;
        applied.wait_for(&object).await?;
        Ok::<_, anyhow::Error>(start.elapsed())
    };
    let mut latencies = try_join_all((0..RESTART_SAMPLES).map(sample)).await?;
    let at_rest = operator.wait_for_rest().await? - start;
    println!(
        "  at rest {at_rest:.1?} after a restart, with a peak of {} MiB",
        operator.peak_mebibytes()?
    );
    println!("    changes made meanwhile were applied after {latencies:.2?}");
    latencies.sort();
    let p95 = latencies[(latencies.len() * 95).div_ceil(100) - 1];
    println!("    that is {p95:.2?} at p95");
    Ok(())
}
