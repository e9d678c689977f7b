//! What `postgres-operator` does when a value, a server or a DBA gets in the way, and when it takes over from the
//! released operator.

use std::{env, path::Path, thread};

use serde_json::{Value, json};
use testkit::{Node, Operated, PostgresServers, in_private_namespaces};

use super::{
    wait_until,
    with_postgres::{QUICK, await_ready, await_rollback, create, on_both, set, start_times},
};
use crate::examples::example;

fn await_message(db: &PostgresServers, condition: &str, part: &str) -> Value {
    let has_it = |status: &Value| {
        status[condition]["message"]
            .as_str()
            .is_some_and(|text| text.contains(part))
    };
    db.wait_for(has_it).unwrap()
}

fn a_restart_keeps_tables_and_logical_slots(db: &PostgresServers) {
    db.sql("db-0", "CREATE TABLE kept AS SELECT 7 AS number")
        .unwrap();
    db.sql(
        "db-0",
        "SELECT pg_create_logical_replication_slot('kept', 'pgoutput')",
    )
    .unwrap();
    set(db, json!({"shared_buffers": "16MB"}));
    db.wait_until_healthy().unwrap();
    assert_eq!(on_both(db, "SHOW shared_buffers"), ["16MB", "16MB"]);
    assert_eq!(db.sql("db-0", "SELECT number FROM kept").unwrap(), "7");
}

fn a_value_that_locks_clients_out_reaches_one_server_and_restarts_none(db: &PostgresServers) {
    let started = start_times(db);
    let loaded = db.sql("db-0", "SELECT pg_conf_load_time()").unwrap();
    set(
        db,
        json!({"session_preload_libraries": "pg_stat_statement"}),
    );
    let message = await_rollback(db);
    assert!(message.contains("db-1 stopped being ready"), "{message}");
    assert_eq!(
        db.sql("db-0", "SELECT pg_conf_load_time()").unwrap(),
        loaded
    );
    assert_eq!(start_times(db), started);
    set(db, json!({"session_preload_libraries": null}));
    db.wait_until_healthy().unwrap();
}

fn a_refused_value_leaves_every_disk_and_restarts_no_server(
    db: &PostgresServers,
    change: Value,
    reason: &str,
) {
    let started = start_times(db);
    let name = change.as_object().unwrap().keys().next().unwrap().clone();
    set(db, change);
    let message = await_rollback(db);
    assert!(message.contains(reason), "{message}");
    let on_disk = format!("SELECT count(*) FROM pg_file_settings WHERE lower(name) = '{name}'");
    assert_eq!(on_both(db, &on_disk), ["0", "0"]);
    assert_eq!(start_times(db), started);
    set(db, json!({name: null}));
    db.wait_until_healthy().unwrap();
}

fn a_server_that_cannot_be_asked_is_left_running(db: &PostgresServers) {
    let started = start_times(db);
    db.sql("db-1", "ALTER ROLE reloader CONNECTION LIMIT 0")
        .unwrap();
    set(db, json!({"work_mem": "9MB"}));
    await_message(
        db,
        "PodsCurrent",
        "1 of 2 pods run the current files; 1 must still reload; the pod db-1 cannot be asked",
    );
    db.sql("db-1", "ALTER ROLE reloader CONNECTION LIMIT -1")
        .unwrap();
    await_ready(db);
    assert_eq!(on_both(db, "SHOW work_mem"), ["9MB", "9MB"]);
    assert_eq!(start_times(db), started);
}

fn alter_system_is_forbidden_or_reported_and_restarts_nothing(db: &PostgresServers) {
    let started = start_times(db);
    db.sql("db-1", "ALTER SYSTEM SET work_mem = '1MB'")
        .unwrap_err();
    // This is what a DBA may have left from before it was forbidden. The second line waits for a restart.
    let alter_system = |lines: &str| {
        let script = format!(
            "cd $PGDATA; rm -f postgresql.auto.conf; printf '{lines}' >postgresql.auto.conf"
        );
        db.kubectl(&["exec", "db-1", "--", "sh", "-c", &script])
            .unwrap();
    };
    alter_system("work_mem = 1MB\nmax_connections = 77\n");
    set(db, json!({"work_mem": "10MB"}));
    await_message(db, "Ready", "ALTER SYSTEM overrides work_mem");
    alter_system("max_connections = 77\n");
    db.sql("db-1", "SELECT pg_reload_conf()").unwrap();
    await_ready(db);
    assert_eq!(on_both(db, "SHOW work_mem"), ["10MB", "10MB"]);
    assert_eq!(start_times(db), started);
}

fn an_empty_password_is_refused(db: &PostgresServers) {
    let empty = r#"{"data": {"password": ""}}"#;
    db.kubectl(&["patch", "secret/db-password", "--patch", empty])
        .unwrap();
    await_message(db, "ConfigApplied", "the password is empty");
}

#[test]
#[ignore = "needs a node and PostgreSQL"]
fn bad_values_and_busy_servers_cost_no_restart_and_no_data() {
    in_private_namespaces(|| {
        let node = PostgresServers::start_node(example("postgres-operator")).unwrap();
        thread::scope(|threads| {
            threads.spawn(|| {
                let db = create(&node, "values", QUICK, json!({"wal_level": "logical"}));
                db.wait_until_healthy().unwrap();
                a_restart_keeps_tables_and_logical_slots(&db);
                a_value_that_locks_clients_out_reaches_one_server_and_restarts_none(&db);
                let cases = [
                    (json!({"timezone": "Europe/Berln"}), "does not accept"),
                    (json!({"ssl": true}), "could not turn TLS on"),
                ];
                for (change, reason) in cases {
                    a_refused_value_leaves_every_disk_and_restarts_no_server(&db, change, reason);
                }
            });
            threads.spawn(|| {
                let db = create(&node, "busy", QUICK, json!({}));
                db.wait_until_healthy().unwrap();
                a_server_that_cannot_be_asked_is_left_running(&db);
                alter_system_is_forbidden_or_reported_and_restarts_nothing(&db);
                an_empty_password_is_refused(&db);
            });
        });
    })
    .unwrap();
}

/// The servers of the released operator, once they are healthy.
fn released_servers<'a>(
    node: &'a Node,
    namespace: &'a str,
    released: &'a Path,
    spec: Value,
) -> PostgresServers<'a> {
    let db = PostgresServers::create(node, namespace, released, QUICK, spec).unwrap();
    db.wait_until_healthy().unwrap();
    db
}

fn await_takeover(node: &Node, namespace: &str, db: &PostgresServers) {
    wait_until(node, namespace, || {
        let status = db.wait_for(|_| true).unwrap();
        status["DataKept"].is_object()
            && status["occ"]["config"]["delivery"]["pods"]["current"] == 2
    });
}

#[test]
#[ignore = "needs a node, PostgreSQL and the released operator"]
fn with_release_an_upgrade_takes_over_every_object_and_restarts_no_server() {
    in_private_namespaces(|| {
        let released = env::var("OCC_RELEASED_OPERATOR").unwrap();
        let released = Path::new(&released);
        let node = PostgresServers::start_node(released).unwrap();
        let (mut rolled_back, mut on_empty_dir) = thread::scope(|threads| {
            let rolled_back = threads.spawn(|| {
                let db =
                    released_servers(&node, "rolled-back", released, json!({"storage": "2Gi"}));
                set(&db, json!({"shared_preload_libraries": "nonesuch"}));
                await_rollback(&db);
                db
            });
            let db = released_servers(&node, "on-empty-dir", released, json!({}));
            set(&db, json!({"work_mem": "8MB"}));
            db.wait_until_healthy().unwrap();
            (rolled_back.join().unwrap(), db)
        });
        let before = [&rolled_back, &on_empty_dir].map(start_times);

        // Under its old role, the new operator names the right that it lacks, and leaves everything as it is.
        rolled_back
            .replace_operator(example("postgres-operator"))
            .unwrap();
        on_empty_dir
            .replace_operator(example("postgres-operator"))
            .unwrap();
        wait_until(&node, "rolled-back", || {
            rolled_back
                .operator_log()
                .contains("may not create pods/eviction")
        });
        Operated::install(&node, example("postgres-operator")).unwrap();
        for (namespace, db) in [
            ("rolled-back", &rolled_back),
            ("on-empty-dir", &on_empty_dir),
        ] {
            db.restart_operator_after(|| Ok(())).unwrap();
            await_takeover(&node, namespace, db);
        }

        await_rollback(&rolled_back);
        set(
            &rolled_back,
            json!({"shared_preload_libraries": null, "work_mem": "8MB"}),
        );
        await_message(&on_empty_dir, "DataKept", "pg_dumpall");
        set(&on_empty_dir, json!({"work_mem": "9MB"}));
        await_ready(&on_empty_dir);
        set(&on_empty_dir, json!({"shared_buffers": "16MB"}));
        await_message(&on_empty_dir, "Ready", "would lose the data");
        await_ready(&rolled_back);
        assert_eq!(on_both(&rolled_back, "SHOW work_mem"), ["8MB", "8MB"]);
        assert_eq!([&rolled_back, &on_empty_dir].map(start_times), before);
    })
    .unwrap();
}
