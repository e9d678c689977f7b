//! The example `etcd-operator` on the real etcd, with a client that writes all the time.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use testkit::{
    EtcdWriter, Node, Operated, in_private_namespaces, installation_of, openstack::Certificates,
};

use super::with_postgres::QUICK;
use crate::examples::example;

fn renew_certificate(kv: &Operated) {
    let certificates = Certificates::new().unwrap();
    let entries =
        BTreeMap::from(["tls.crt", "tls.key"].map(|name| (name, certificates.text(name).unwrap())));
    kv.kubectl(&[
        "patch",
        "secret/tls",
        "--patch",
        &json!({"stringData": entries}).to_string(),
    ])
    .unwrap();
}

/// By the pod's name, its uid and how often its container has restarted.
fn lives(kv: &Operated) -> BTreeMap<String, Value> {
    let mut lives = BTreeMap::new();
    for pod in kv.get("pods").unwrap()["items"].as_array().unwrap() {
        let life = json!([
            pod["metadata"]["uid"],
            pod["status"]["containerStatuses"][0]["restartCount"]
        ]);
        lives.insert(pod["metadata"]["name"].as_str().unwrap().to_owned(), life);
    }
    lives
}

fn restarted_since(kv: &Operated, before: &BTreeMap<String, Value>) -> Vec<String> {
    let now = lives(kv);
    let mut names: Vec<String> = before.keys().cloned().collect();
    names.retain(|name| now.get(name) != before.get(name));
    names
}

fn await_ready(kv: &Operated) {
    kv.wait_for(|status| status["Ready"]["status"] == "True")
        .unwrap();
    kv.wait_until_healthy().unwrap();
}

#[track_caller]
fn assert_unnoticed(writer: &mut EtcdWriter, most_elections: u64) {
    let writes = writer.take_writes();
    assert!(
        writes.acknowledged > 0 && writes.elections <= most_elections,
        "{writes:?}"
    );
    assert_eq!(
        writes.failed.len(),
        writes.failed_in_an_election,
        "{writes:?}"
    );
}

fn a_change_restarts_all_three(kv: &Operated, writer: &mut EtcdWriter, change: impl FnOnce()) {
    let before = lives(kv);
    change();
    kv.wait_for(|_| restarted_since(kv, &before).len() == 3)
        .unwrap();
    await_ready(kv);
    assert_unnoticed(writer, 1);
}

fn a_change_waits_for_a_member_that_is_down(kv: &Operated, writer: &mut EtcdWriter) {
    // No pod can start on a cordoned node. `kv-0` or `kv-1` leads, since each hands over to the other.
    kv.kubectl(&["cordon", "node"]).unwrap();
    kv.kubectl(&["delete", "pod/kv-2"]).unwrap();
    let mut others = lives(kv);
    others.remove("kv-2");
    kv.change(json!({"settings": {"snapshot-count": 30000}}))
        .unwrap();
    kv.wait_for(|status| {
        status["Ready"]["message"]
            .as_str()
            .unwrap()
            .contains("until the pod kv-2 is available")
    })
    .unwrap();
    thread::sleep(Duration::from_secs(5));
    assert_eq!(restarted_since(kv, &others), [""; 0]);

    kv.kubectl(&["uncordon", "node"]).unwrap();
    await_ready(kv);
    assert_eq!(restarted_since(kv, &others).len(), 2);
    assert_unnoticed(writer, 1);
}

fn a_crashing_value_costs_one_member(kv: &Operated, writer: &mut EtcdWriter) {
    let before = lives(kv);
    kv.change(json!({"settings": {"election-timeout": 1}}))
        .unwrap();
    kv.wait_for(|status| {
        status["ConfigApplied"]["reason"] == "RolledBack"
            && status["PodsCurrent"]["status"] == "True"
    })
    .unwrap();
    kv.change(json!({"settings": {"election-timeout": null}}))
        .unwrap();
    await_ready(kv);
    assert_eq!(restarted_since(kv, &before).len(), 1);
    assert_unnoticed(writer, 0);
}

fn growing_and_shrinking_restart_nobody(kv: &Operated) {
    let before = lives(kv);
    for members in [4, 3] {
        kv.change(json!({"members": members})).unwrap();
        kv.wait_for(|status| status["members"] == members && status["Ready"]["status"] == "True")
            .unwrap();
        assert_eq!(lives(kv).len(), members);
    }
    assert_eq!(restarted_since(kv, &before), [""; 0]);
}

/// etcd has no leader from the moment that the second member is added until it has started.
fn a_single_member_grows(node: &Node) {
    let spec = json!({"image": Node::MACHINE_IMAGE, "members": 1});
    let object = json!({"kind": "Etcd", "metadata": {"name": "kv"}, "spec": spec});
    let kv = &Operated::create(node, "single", example("etcd-operator"), QUICK, object).unwrap();
    await_ready(kv);
    let before = lives(kv);
    kv.change(json!({"members": 2})).unwrap();
    kv.wait_for(|status| status["members"] == 2 && status["Ready"]["status"] == "True")
        .unwrap();
    assert_eq!(restarted_since(kv, &before), [""; 0]);
}

/// The pauses are uneven, so that the kills fall on other steps each time.
fn kill_now_and_then(kv: &Operated, is_over: &AtomicBool) -> usize {
    let mut kills = 0;
    for tenths in [13, 37, 21, 52, 9, 44].into_iter().cycle() {
        thread::sleep(Duration::from_millis(100 * tenths));
        if is_over.load(Ordering::Relaxed) {
            break;
        }
        kv.restart_operator_after(|| kv.kubectl(&["delete", "leases", "--all"]).map(drop))
            .unwrap();
        kills += 1;
    }
    kills
}

#[test]
#[ignore = "needs a node"]
fn etcd_keeps_its_quorum_and_its_data_even_if_the_operator_keeps_dying() {
    in_private_namespaces(|| {
        let operator = example("etcd-operator");
        let node = Node::start(&[installation_of("etcd").unwrap()]).unwrap();
        Operated::install(&node, operator).unwrap();
        a_single_member_grows(&node);
        let spec = json!({"image": Node::MACHINE_IMAGE, "tlsSecretName": "tls"});
        let object = json!({"kind": "Etcd", "metadata": {"name": "kv"}, "spec": spec});
        let kv = &Operated::create(&node, "etcd", operator, QUICK, object).unwrap();
        kv.kubectl(&["create", "secret", "generic", "tls"]).unwrap();
        renew_certificate(kv);
        await_ready(kv);
        let mut writer = EtcdWriter::start(kv, "https").unwrap();

        a_change_restarts_all_three(kv, &mut writer, || renew_certificate(kv));
        let is_over = AtomicBool::new(false);
        thread::scope(|threads| {
            let killer = threads.spawn(|| kill_now_and_then(kv, &is_over));
            let story = threads.spawn(|| {
                let change = || {
                    kv.change(json!({"settings": {"snapshot-count": 20000}}))
                        .unwrap()
                };
                a_change_restarts_all_three(kv, &mut writer, change);
                a_change_waits_for_a_member_that_is_down(kv, &mut writer);
                a_crashing_value_costs_one_member(kv, &mut writer);
                growing_and_shrinking_restart_nobody(kv);
            });
            let story = story.join();
            is_over.store(true, Ordering::Relaxed);
            assert!(story.is_ok(), "{}", kv.operator_log());
            assert!(killer.join().unwrap() >= 15);
        });
        assert_eq!(writer.lost_keys().unwrap(), [""; 0]);
    })
    .unwrap();
}
