//! Holds and the fleet brake, in the example `postgres-operator` on the real PostgreSQL.

use std::{thread, time::Duration};

use occ::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use testkit::{Node, PostgresServers, in_private_namespaces};

use super::with_postgres::{QUICK, await_ready, set};
use crate::examples::example;

fn one_server<'a>(node: &'a Node, namespace: &'a str, rollout: Value) -> PostgresServers<'a> {
    let spec = json!({"instances": 1, "rollout": rollout});
    let db = PostgresServers::create(node, namespace, example("postgres-operator"), QUICK, spec)
        .unwrap();
    db.wait_until_healthy().unwrap();
    db
}

fn await_value(db: &PostgresServers, pod: &str, name: &str, value: &str) {
    db.wait_for(|_| {
        db.sql(pod, &format!("SHOW {name}"))
            .is_ok_and(|shown| shown == value)
    })
    .unwrap();
}

/// It gives the annotation that lets the change go.
fn await_hold(db: &PostgresServers, object: &str, obstacle: &str) -> String {
    let is_held = |status: &Value| {
        let applied = &status["ConfigApplied"];
        applied["reason"] == "Held" && applied["message"].as_str().unwrap().contains(obstacle)
    };
    let status = db.wait_for_status_of(object, is_held).unwrap();
    status["ConfigApplied"]["message"]
        .as_str()
        .unwrap()
        .rsplit(' ')
        .next()
        .unwrap()
        .to_owned()
}

fn a_restart_waits_for_its_approval_and_then_for_its_window(node: &Node) {
    let db = one_server(node, "held", json!({"approval": "Manual"}));
    set(&db, json!({"shared_buffers": "16MB"}));
    let approval = await_hold(&db, "postgres/db", "an approval");

    set(&db, json!({"work_mem": "8MB"}));
    await_value(&db, "db-0", "work_mem", "8MB");
    db.restart_operator_after(|| db.kubectl(&["delete", "pod/db-0"]).map(drop))
        .unwrap();
    db.kubectl(&[
        "patch",
        "secret/db-password",
        "--patch",
        r#"{"stringData": {"password": "second"}}"#,
    ])
    .unwrap();
    let log_in = [
        "exec",
        "db-0",
        "--",
        "psql",
        "postgresql://postgres:second@127.0.0.1/postgres",
        "-c",
        "",
    ];
    db.wait_for(|_| db.kubectl(&log_in).is_ok()).unwrap();
    assert_eq!(db.sql("db-0", "SHOW shared_buffers").unwrap(), "128MB");
    assert_eq!(await_hold(&db, "postgres/db", "an approval"), approval);

    db.kubectl(&["annotate", "postgres/db", &approval]).unwrap();
    await_value(&db, "db-0", "shared_buffers", "16MB");
    await_ready(&db);
    set(&db, json!({"shared_buffers": "24MB"}));
    assert_ne!(await_hold(&db, "postgres/db", "an approval"), approval);

    let window = |hours_from_now: i64| {
        let time = |hours| {
            (Timestamp::now() + SignedDuration::from_hours(hours))
                .strftime("%H:%M")
                .to_string()
        };
        json!({"rollout": {"approval": "Automatic", "windows": [{"from": time(hours_from_now), "to": time(hours_from_now + 2)}]}})
    };
    db.change(window(1)).unwrap();
    await_hold(&db, "postgres/db", "the window that opens on");
    assert_eq!(db.sql("db-0", "SHOW shared_buffers").unwrap(), "16MB");
    db.change(window(-1)).unwrap();
    await_value(&db, "db-0", "shared_buffers", "24MB");
}

fn a_bad_default_harms_one_pod_of_five_and_a_good_one_reaches_all(node: &Node) {
    const NAMES: [&str; 5] = ["db", "b", "c", "d", "e"];
    let mut db = one_server(node, "fleet", json!({}));
    for name in &NAMES[1..] {
        let metadata = json!({"name": name, "namespace": "fleet"});
        let spec = &db.get("postgres/db").unwrap()["spec"];
        let object = json!({"apiVersion": "example.occ.dev/v1", "kind": "Postgres", "metadata": metadata, "spec": spec});
        node.cluster().apply(&object.to_string()).unwrap();
    }
    let objects = NAMES.map(|name| format!("postgres/{name}"));
    for object in &objects {
        db.wait_for_status_of(object, |status| {
            status["occ"]["config"]["delivery"]["lastHealthy"].is_object()
        })
        .unwrap();
    }
    let uids = |db: &PostgresServers| {
        NAMES.map(|name| db.get(&format!("pod/{name}-0")).unwrap()["metadata"]["uid"].clone())
    };
    let before = uids(&db);

    db.replace_arguments(&[
        "--healthy-seconds=2",
        "--lease-seconds=4",
        "--default=shared_preload_libraries=nonesuch",
    ])
    .unwrap();
    let ledger = |db: &PostgresServers| {
        db.get("configmap/postgres-operator-fleet")
            .unwrap_or_default()["data"]["state"]
            .to_string()
    };
    db.wait_for(|_| ledger(&db).contains("Stopped")).unwrap();
    db.restart_operator_after(|| Ok(())).unwrap();
    let mut spared = Vec::new();
    for (name, object) in NAMES.iter().zip(&objects) {
        if ledger(&db).contains(&format!("/{name} ")) {
            let is_back = |status: &Value| {
                status["ConfigApplied"]["reason"] == "RolledBack"
                    && status["PodsCurrent"]["status"] == "True"
            };
            db.wait_for_status_of(object, is_back).unwrap();
        } else {
            await_hold(&db, object, "an administrator");
            spared.push(name);
        }
    }
    // A user's own change goes out meanwhile, and without the bad default.
    let patch = json!({"spec": {"parameters": {"work_mem": "8MB"}}}).to_string();
    db.kubectl(&[
        "patch",
        "postgres",
        spared[0],
        "--type=merge",
        "--patch",
        &patch,
    ])
    .unwrap();
    await_value(&db, &format!("{}-0", spared[0]), "work_mem", "8MB");
    thread::sleep(Duration::from_secs(3));
    assert_eq!(
        before
            .iter()
            .zip(uids(&db))
            .filter(|(old, new)| *old != new)
            .count(),
        1
    );

    db.replace_arguments(&[
        "--healthy-seconds=2",
        "--lease-seconds=4",
        "--default=lock_timeout=7s",
    ])
    .unwrap();
    for name in NAMES {
        await_value(&db, &format!("{name}-0"), "lock_timeout", "7s");
    }
}

#[test]
#[ignore = "needs a node and PostgreSQL"]
fn changes_wait_for_the_user_and_for_the_fleet() {
    in_private_namespaces(|| {
        let node = PostgresServers::start_node(example("postgres-operator")).unwrap();
        thread::scope(|threads| {
            threads.spawn(|| a_restart_waits_for_its_approval_and_then_for_its_window(&node));
            threads.spawn(|| a_bad_default_harms_one_pod_of_five_and_a_good_one_reaches_all(&node));
        });
    })
    .unwrap();
}
