//! The real reconcile function, on a cluster in memory and an etcd that is little more than its list of members.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use k8s_openapi::api::core::v1::{Pod, Service};
use kube::ResourceExt;
use occ::{
    driver::async_trait,
    json_patch,
    memory::{Behaviour, MemoryCluster},
    prelude::*,
};
use serde_json::{Value, json};

use crate::{
    gateway::Gateway,
    reconcile::{Context, reconcile},
    settings,
    spec::Etcd,
};

struct FakeEtcd {
    cluster: MemoryCluster,
    state: Mutex<State>,
}

/// A member's id is its ordinal, and its URL is its name.
struct State {
    size: usize,
    leader: usize,
    elections: usize,
    cut_off: BTreeSet<String>,
}

#[async_trait]
impl Gateway for FakeEtcd {
    async fn call(&self, member: &str, call: &str, request: Value) -> Result<Value, Error> {
        let mut state = self.state.lock().unwrap();
        let is_the_service = member.contains("://");
        self.cluster
            .loaded_files(if is_the_service { "kv-0" } else { member })
            .or_else(|error| {
                if is_the_service {
                    self.cluster.loaded_files("kv-1")
                } else {
                    Err(error)
                }
            })?;
        match call {
            "cluster/member/list" => {
                let describe = |id| json!({"ID": format!("{id}"), "name": format!("kv-{id}"), "clientURLs": [format!("kv-{id}")]});
                return Ok(json!({"members": (0..state.size).map(describe).collect::<Vec<_>>()}));
            }
            "maintenance/status" => {
                let applied = if state.cut_off.contains(member) {
                    "1"
                } else {
                    "9000"
                };
                return Ok(
                    json!({"leader": state.leader.to_string(), "raftIndex": "9000", "raftAppliedIndex": applied}),
                );
            }
            "maintenance/transfer-leadership" => {
                state.leader = request["targetID"].as_str().unwrap().parse().unwrap();
                state.elections += 1;
            }
            "cluster/member/add" => state.size += 1,
            _ => {
                assert_eq!(request["ID"], (state.size - 1).to_string());
                state.size -= 1;
            }
        }
        Ok(json!({}))
    }
}

struct Kv {
    cluster: MemoryCluster,
    etcd: Arc<FakeEtcd>,
    context: Arc<Context>,
}

impl Kv {
    /// Three healthy members, of which `kv-2` leads.
    async fn new() -> Self {
        let cluster = MemoryCluster::new();
        cluster.set_program(|pod, files| {
            let own_file = format!(
                "/etc/etcd/occ-pod-{}.etcd.yaml",
                pod.strip_prefix("kv-").unwrap()
            );
            assert!(files[&own_file].contains(&format!("name: {pod}\n")));
            if files[&own_file].contains("election-timeout: 1\n") {
                Behaviour::Crashes
            } else {
                Behaviour::Serves
            }
        });
        cluster
            .create::<Etcd>(
                decode(&json!({"metadata": {"name": "kv"}, "spec": {"image": "etcd"}})).unwrap(),
            )
            .unwrap();
        let state = State {
            size: 3,
            leader: 2,
            elections: 0,
            cut_off: BTreeSet::new(),
        };
        let etcd = Arc::new(FakeEtcd {
            cluster: cluster.clone(),
            state: Mutex::new(state),
        });
        let context = Context {
            occ: Occ::new(cluster.client(), settings().unwrap()),
            gateway: etcd.clone(),
        };
        let kv = Self {
            cluster,
            etcd,
            context: Arc::new(context),
        };
        kv.run(50).await;
        assert_eq!(kv.condition("Ready").0, "True");
        kv
    }

    async fn run(&self, seconds: u64) {
        let pass = async || {
            // A cluster in memory gives a Service no address.
            for service in self.cluster.list::<Service>() {
                let address = Some(service.name_any());
                let edited = self
                    .cluster
                    .edit(&service.name_any(), |service: &mut Service| {
                        service.spec.get_or_insert_default().cluster_ip = address;
                    });
                edited.unwrap();
            }
            Box::pin(reconcile(
                Arc::new(self.cluster.get("kv").unwrap()),
                self.context.clone(),
            ))
            .await
        };
        self.cluster
            .run_for(Duration::from_secs(seconds), pass)
            .await;
    }

    fn change(&self, changes: Value) {
        let edited = self.cluster.edit("kv", |kv: &mut Etcd| {
            let mut spec = json!(kv.spec);
            json_patch::merge(&mut spec, &changes);
            kv.spec = decode(&spec).unwrap();
        });
        edited.unwrap();
    }

    /// Its status and its message.
    fn condition(&self, kind: &str) -> (String, String) {
        let condition = self.cluster.condition::<Etcd>("kv", kind).unwrap();
        (condition.status, condition.message)
    }

    fn replaced_pods(&self) -> Vec<String> {
        let events = self.cluster.events();
        let notes = events
            .iter()
            .filter_map(|event| event.strip_prefix("PodReplaced: the Pod default/"));
        notes.map(|note| note[.."kv-0".len()].to_owned()).collect()
    }

    fn uids(&self) -> Vec<Option<String>> {
        self.cluster
            .list::<Pod>()
            .iter()
            .map(ResourceExt::uid)
            .collect()
    }
}

#[tokio::test]
async fn the_leader_restarts_last_and_hands_over_once() {
    let kv = Kv::new().await;
    kv.change(json!({"settings": {"snapshot-count": 20000}}));
    kv.run(20).await;
    assert_eq!(kv.replaced_pods(), ["kv-1", "kv-0", "kv-2"]);
    assert_eq!(kv.etcd.state.lock().unwrap().elections, 1);
    assert_eq!(kv.condition("Ready").0, "True");
}

#[tokio::test]
async fn no_other_member_restarts_while_one_is_behind() {
    let kv = Kv::new().await;
    kv.etcd.state.lock().unwrap().cut_off.insert("kv-0".into());
    kv.change(json!({"settings": {"snapshot-count": 20000}}));
    kv.run(60).await;
    assert_eq!(kv.replaced_pods(), ["kv-0"]);
    assert!(
        kv.condition("Ready")
            .1
            .contains("until the pod kv-0 has caught up")
    );

    kv.etcd.state.lock().unwrap().cut_off.clear();
    kv.run(20).await;
    assert_eq!(kv.replaced_pods(), ["kv-0", "kv-1", "kv-2"]);
}

#[tokio::test]
async fn a_crashing_value_costs_one_member() {
    let kv = Kv::new().await;
    kv.change(json!({"settings": {"election-timeout": 1}}));
    kv.run(30).await;
    assert_eq!(kv.replaced_pods(), ["kv-1", "kv-1"]);
    assert!(
        kv.condition("ConfigApplied")
            .1
            .contains("what had changed: `etcd.yaml: election-timeout`;")
    );
    assert_eq!(kv.condition("PodsCurrent").0, "True");
}

#[tokio::test]
async fn growing_and_shrinking_restart_nobody() {
    let kv = Kv::new().await;
    let uids = kv.uids();
    kv.change(json!({"members": 5}));
    kv.run(20).await;
    assert_eq!((kv.uids().len(), &kv.uids()[..3]), (5, &uids[..]));
    let newest = kv
        .cluster
        .loaded_files("kv-4")
        .unwrap()
        .remove("/etc/etcd/occ-pod-4.etcd.yaml")
        .unwrap();
    let newest = Yaml.parse(&newest).unwrap();
    assert!(
        newest["initial-cluster"]
            .as_str()
            .unwrap()
            .ends_with(",kv-4=http://kv-4:2380")
    );
    assert_eq!(newest["initial-cluster-state"], "existing");

    kv.change(json!({"members": 2}));
    kv.run(20).await;
    assert_eq!(kv.uids(), uids[..2]);
    assert_eq!(kv.cluster.list::<Service>().len(), 3);
    assert_eq!(kv.condition("Ready").0, "True");
}

#[tokio::test]
async fn a_protected_key_is_refused_in_any_spelling_and_stops_growth() {
    let kv = Kv::new().await;
    kv.change(json!({"members": 5, "settings": {"Force-New-Cluster": true}}));
    kv.run(10).await;
    assert_eq!(
        kv.condition("ConfigApplied")
            .1
            .matches("protected-key")
            .count(),
        1
    );
    assert_eq!(kv.etcd.state.lock().unwrap().size, 3);
}
