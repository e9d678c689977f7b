//! The example `postgres-operator` on the real PostgreSQL.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use testkit::{Node, PostgresServers, in_private_namespaces};

use crate::examples::example;

const PODS: [&str; 2] = ["db-0", "db-1"];
pub(super) const QUICK: &[&str] = &["--healthy-seconds=2", "--lease-seconds=4"];

/// An operator that is killed may not get to send an event, or to report a state that soon passes.
#[derive(Clone, Copy, PartialEq)]
enum OperatorLife {
    Steady,
    KilledOften,
}

pub(super) fn create<'a>(
    node: &'a Node,
    namespace: &'a str,
    arguments: &'a [&'a str],
    parameters: Value,
) -> PostgresServers<'a> {
    PostgresServers::create(
        node,
        namespace,
        example("postgres-operator"),
        arguments,
        json!({"parameters": parameters}),
    )
    .unwrap()
}

pub(super) fn on_both(db: &PostgresServers, query: &str) -> [String; 2] {
    PODS.map(|pod| db.sql(pod, query).unwrap())
}

pub(super) fn start_times(db: &PostgresServers) -> [String; 2] {
    on_both(db, "SELECT pg_postmaster_start_time()")
}

pub(super) fn set(db: &PostgresServers, parameters: Value) {
    db.change(json!({"parameters": parameters})).unwrap();
}

pub(super) fn await_ready(db: &PostgresServers) -> Value {
    db.wait_for(|status| status["Ready"]["status"] == "True")
        .unwrap()
}

pub(super) fn await_rollback(db: &PostgresServers) -> String {
    let status = db.wait_for(|status| {
        status["ConfigApplied"]["reason"] == "RolledBack"
            && status["PodsCurrent"]["status"] == "True"
    });
    let applied = &status.unwrap()["ConfigApplied"];
    assert_eq!(applied["status"], "False");
    applied["message"].as_str().unwrap().to_owned()
}

fn log_in(db: &PostgresServers, pod: &str, user_and_password: &str) -> bool {
    let url = format!("postgresql://{user_and_password}@127.0.0.1/postgres");
    db.kubectl(&[
        "exec",
        pod,
        "--",
        "psql",
        "--no-password",
        &url,
        "-c",
        "SELECT 1",
    ])
    .is_ok()
}

fn a_reloadable_change_restarts_nothing(db: &PostgresServers) {
    let started = start_times(db);
    assert!(!log_in(db, "db-0", "postgres"));
    db.change(
        json!({"parameters": {"work_mem": "8MB"}, "hba": ["host all all 127.0.0.1/32 trust"]}),
    )
    .unwrap();
    let status = await_ready(db);
    assert_eq!(
        status["PodsCurrent"]["message"],
        "2 of 2 pods run the current files"
    );
    assert_eq!(on_both(db, "SHOW work_mem"), ["8MB", "8MB"]);
    assert!(log_in(db, "db-0", "postgres"));
    assert_eq!(start_times(db), started);
}

fn an_equal_or_a_wrong_value_reaches_no_pod(db: &PostgresServers) {
    let loaded = "SELECT pg_postmaster_start_time(), pg_conf_load_time()";
    let before = on_both(db, loaded);
    set(db, json!({"work_mem": "8192kB"}));
    await_ready(db);

    set(db, json!({"work_mem": "4mb"}));
    let status = db
        .wait_for(|status| status["ConfigApplied"]["reason"] == "Invalid")
        .unwrap();
    let message = status["ConfigApplied"]["message"].as_str().unwrap();
    assert!(
        message.contains("work_mem") && message.contains("write the unit as `MB`"),
        "{message}"
    );
    assert!(
        !db.kubectl(&["get", "configmaps", "--output=json"])
            .unwrap()
            .contains("4mb")
    );
    assert_eq!(on_both(db, loaded), before);
}

fn another_change_restarts_one_at_a_time(db: &PostgresServers, life: OperatorLife) {
    db.change(json!({"parameters": {"work_mem": "8MB", "shared_buffers": "16MB"}, "hba": []}))
        .unwrap();
    if life == OperatorLife::Steady {
        db.wait_for(|status| {
            let waiting = status["occ"]["config"]["delivery"]["pods"]["awaitingRestart"].as_array();
            waiting.is_some_and(|keys| keys.contains(&json!("postgresql.conf: shared_buffers")))
        })
        .unwrap();
    }
    db.wait_until_healthy().unwrap();
    assert_eq!(on_both(db, "SHOW shared_buffers"), ["16MB", "16MB"]);

    let second = db.get("pod/db-1").unwrap();
    let mut conditions = second["status"]["conditions"].as_array().unwrap().iter();
    let ready = conditions
        .find(|condition| condition["type"] == "Ready")
        .unwrap();
    let first = db.get("pod/db-0").unwrap();
    assert!(
        ready["lastTransitionTime"].as_str() <= first["metadata"]["creationTimestamp"].as_str()
    );
}

fn a_crash_is_rolled_back(db: &PostgresServers, life: OperatorLife) {
    let [first_started, _] = start_times(db);
    set(db, json!({"shared_preload_libraries": "nonesuch"}));
    let message = await_rollback(db);
    for part in [
        "`postgresql.conf: shared_preload_libraries`",
        "db-1",
        "exit code 1",
    ] {
        assert!(message.contains(part), "{message}");
    }
    if life == OperatorLife::Steady {
        let events = db.kubectl(&["get", "events", "--field-selector=reason=RolledBack"]);
        let events = events.unwrap();
        assert!(events.contains(&message), "{events}");
    }
    assert_eq!(on_both(db, "SHOW shared_preload_libraries"), ["", ""]);
    assert_eq!(start_times(db)[0], first_started);
}

fn another_try_goes_back_with_todays_password(db: &PostgresServers) {
    let digest_of = |status: &Value| status["occ"]["config"]["delivery"]["digest"].clone();
    let earlier = digest_of(&db.wait_for(|_| true).unwrap());
    db.restart_operator_after(|| {
        db.kubectl(&[
            "patch",
            "secret/db-password",
            "--patch",
            r#"{"stringData": {"password": "it's-new"}}"#,
        ])?;
        db.kubectl(&["annotate", "postgres/db", "occ.dev/retry=1"])?;
        Ok(())
    })
    .unwrap();
    db.wait_for(|status| {
        status["ConfigApplied"]["status"] == "True" && digest_of(status) != earlier
    })
    .unwrap();
    await_rollback(db);
    for pod in PODS {
        assert!(log_in(db, pod, "postgres:it's-new"));
        assert!(!log_in(db, pod, "postgres:wrong"));
    }
    assert!(
        !db.kubectl(&["get", "postgres,events,configmaps", "--output=json"])
            .unwrap()
            .contains("s-new")
    );
}

fn the_whole_story(db: &PostgresServers, life: OperatorLife) {
    db.wait_until_healthy().unwrap();
    a_reloadable_change_restarts_nothing(db);
    an_equal_or_a_wrong_value_reaches_no_pod(db);
    another_change_restarts_one_at_a_time(db, life);
    a_crash_is_rolled_back(db, life);
    another_try_goes_back_with_todays_password(db);

    set(
        db,
        json!({"shared_preload_libraries": null, "max_connections": 30}),
    );
    await_ready(db);
    assert_eq!(on_both(db, "SHOW max_connections"), ["30", "30"]);
}

/// Kills the operator as soon as it has written anything, until the story is over.
fn kill_after_each_write(node: &Node, db: &PostgresServers, is_over: impl Fn() -> bool) -> usize {
    let count_writes = || {
        let mut requests = node.cluster().requests_of("killed", "operator").unwrap();
        requests.retain(|request| {
            request.is_write()
                && !["leases", "selfsubjectaccessreviews"].contains(&&*request.resource)
        });
        requests.len()
    };
    let mut kills = 0;
    let mut writes_seen = 0;
    while !is_over() {
        thread::sleep(Duration::from_millis(100));
        if count_writes() > writes_seen {
            db.restart_operator_after(|| {
                // Most successors are spared the wait for the Lease, which only takes time.
                if kills % 10 != 0 {
                    db.kubectl(&["delete", "leases", "--all"])?;
                }
                writes_seen = count_writes();
                Ok(())
            })
            .unwrap();
            kills += 1;
        }
    }
    kills
}

fn a_broken_start_is_freed(db: &PostgresServers) {
    let status = db
        .wait_for(|status| status["Ready"]["reason"] == "WorkloadFailed")
        .unwrap();
    assert!(
        status["Ready"]["message"]
            .as_str()
            .unwrap()
            .contains("no earlier files were ever healthy")
    );
    set(db, json!({"shared_preload_libraries": null}));
    db.wait_until_healthy().unwrap();

    let events = db
        .kubectl(&["get", "events", "--field-selector=reason=PodReplaced"])
        .unwrap();
    assert!(events.contains("would wait for it forever"), "{events}");
}

#[test]
#[ignore = "needs a node and PostgreSQL"]
fn servers_reload_restart_and_go_back_even_if_the_operator_keeps_dying() {
    in_private_namespaces(|| {
        let node = PostgresServers::start_node(example("postgres-operator")).unwrap();
        let killed = create(&node, "killed", QUICK, json!({}));
        let is_over = AtomicBool::new(false);
        thread::scope(|threads| {
            threads.spawn(|| {
                the_whole_story(
                    &create(&node, "steady", QUICK, json!({})),
                    OperatorLife::Steady,
                )
            });
            threads.spawn(|| {
                let broken = create(
                    &node,
                    "broken",
                    QUICK,
                    json!({"shared_preload_libraries": "nonesuch"}),
                );
                a_broken_start_is_freed(&broken);
            });
            let killer = threads.spawn(|| {
                kill_after_each_write(&node, &killed, || is_over.load(Ordering::Relaxed))
            });
            let story = threads
                .spawn(|| the_whole_story(&killed, OperatorLife::KilledOften))
                .join();
            is_over.store(true, Ordering::Relaxed);
            assert!(story.is_ok());
            assert!(killer.join().unwrap() >= 15);
        });
    })
    .unwrap();
}
