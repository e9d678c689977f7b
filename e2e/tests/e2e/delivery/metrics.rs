//! What the metrics say of delivery, and the alerts on them.

use std::{fs, process::Command};

use occ::{Metrics, prelude::*, runtime::Discovery, scope::Scope};
use serde_json::json;
use testkit::output_of;

use super::pool::{Pool, Pools};
use crate::examples::project_file;

#[tokio::test]
async fn reloads_restarts_rollbacks_and_holds_are_counted_and_each_alert_has_its_metric() {
    let pools = Pools::healthy(json!({"replicas": 2})).await;
    let mut manager = Manager::new(Discovery::new(pools.cluster.client(), Scope::All));
    let _ = manager.controller::<Pool>();
    let metrics = Metrics::new(&pools.occ, &manager);
    assert!(
        metrics
            .text()
            .contains(r#"occ_held_objects{kind="Pool"} 0"#)
    );
    pools.set("level", "debug");
    pools.run(15).await;
    pools.set("size", "crash");
    pools.run(15).await;
    pools.change(json!({"rollout": {"approval": "Manual"}, "settings": {"size": "large"}}));
    pools.run(2).await;

    let text = metrics.text();
    for line in [
        r#"occ_passes_total{kind="Pool",reason="Held"} 2"#,
        r#"occ_pass_duration_seconds_count{kind="Pool"} 77"#,
        r#"occ_drift_total{kind="Pool"} 0"#,
        r#"occ_restarts_total{kind="Pool"} 1"#,
        r#"occ_rollbacks_total{kind="Pool"} 1"#,
        r#"occ_held_objects{kind="Pool"} 1"#,
        r#"occ_queued_objects{kind="Pool"} 0"#,
    ] {
        assert!(text.lines().any(|shown| shown == line), "{line}\n{text}");
    }
    assert!(
        !text.contains(r#"occ_reloads_total{kind="Pool"} 0"#),
        "{text}"
    );

    let rules = fs::read_to_string(project_file("examples/alerts/rules.yaml")).unwrap();
    let words = rules.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
    for name in words.filter(|word| word.starts_with("occ_")) {
        assert!(
            text.contains(&format!("# TYPE {} ", name.trim_end_matches("_total"))),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs promtool"]
fn with_promtool_each_alert_fires_when_it_should() {
    let tests = project_file("examples/alerts/tests.yaml");
    let printed = output_of(Command::new("promtool").args(["test", "rules", &tests])).unwrap();
    assert!(printed.contains("SUCCESS"), "{printed}");
}
