//! A pass fails or crashes at each of its calls in turn, and then the user does something else.

use std::collections::BTreeMap;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use occ::{
    management::ManagementPolicy,
    memory::{Fault, MemoryCluster},
};
use proptest::{prelude::*, sample::select};
use serde_json::json;
use testkit::arbitrary::seeded;

use crate::scenarios::{
    gadget::Gadget,
    world::{Backend, World, settings},
};

#[derive(Clone, Copy, Debug)]
enum Step {
    MoreWorkers,
    Rotate,
    Policy(ManagementPolicy),
    Invalid,
    Groups(&'static [&'static str]),
}

#[derive(Clone, Debug)]
struct Mishap {
    fault: Fault,
    /// After a crash no later call gets through, and the operator starts anew.
    is_crash: bool,
}

/// Both numbers only grow, so a smaller one means older files.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Version {
    workers: i32,
    password: i32,
}

struct Run {
    world: World,
    cluster: MemoryCluster,
    wanted: Version,
    mounted: BTreeMap<String, Version>,
}

impl Run {
    async fn start() -> Self {
        let world = World::in_memory().await;
        let Backend::Memory(cluster) = &world.backend else {
            panic!()
        };
        let mut run = Self {
            cluster: cluster.clone(),
            world,
            wanted: Version {
                workers: 1,
                password: 1,
            },
            mounted: BTreeMap::new(),
        };
        run.restart();
        run.take(Step::Groups(&["a", "b"])).await;
        run.settle().await;
        run
    }

    fn restart(&mut self) {
        self.world
            .restart(settings().retire_targets().retire::<Deployment>());
    }

    async fn take(&mut self, step: Step) {
        match step {
            Step::MoreWorkers => {
                self.wanted.workers += 1;
                self.world
                    .set(json!({"workers": self.wanted.workers}))
                    .await;
            }
            Step::Rotate => {
                self.wanted.password += 1;
                self.world
                    .rotate(&format!("secret-{}", self.wanted.password))
                    .await;
            }
            Step::Policy(policy) => self.world.set(json!({"policy": policy})).await,
            Step::Invalid => self.world.set(json!({"invalid": ["a", "b"]})).await,
            Step::Groups(groups) => self.world.set(json!({"groups": groups})).await,
        }
    }

    /// Says whether the pass had that many calls.
    async fn pass_failing_at(&mut self, position: usize, mishap: Mishap) -> bool {
        let is_crash = mishap.is_crash;
        let mut calls = 0;
        self.cluster.take_calls();
        self.cluster.inject(move |_| {
            calls += 1;
            if calls == position {
                return Some(mishap.fault.clone());
            }
            (is_crash && calls > position).then_some(Fault::Unreachable)
        });
        let gadget = self.cluster.get::<Gadget>("g").unwrap();
        let _ = self
            .world
            .try_pass_over(gadget, async |pass, gadget| gadget.run(pass).await)
            .await;
        self.cluster.inject(|_| None);
        if is_crash {
            self.restart();
        }
        self.cluster.take_calls().len() >= position
    }

    async fn settle(&mut self) {
        self.world.pass().await;
        self.check().await;
        self.cluster.roll_out();
        self.world.pass().await;
        self.check().await;
    }

    async fn check(&mut self) {
        for name in self.world.names::<Deployment>().await {
            let files = self.cluster.files_in::<Deployment>(&name).unwrap();
            let last_number = |path: &str| {
                files[path]
                    .trim()
                    .rsplit([' ', '-'])
                    .next()
                    .unwrap()
                    .parse()
                    .unwrap()
            };
            let now = Version {
                workers: last_number("/etc/app/app.yaml"),
                password: last_number("/etc/app/db.yaml"),
            };
            let before = self.mounted.insert(name.clone(), now).unwrap_or_default();
            assert!(
                now.workers >= before.workers && now.password >= before.password,
                "{name} went from {before:?} to {now:?}"
            );
        }

        let spec = self.world.gadget().await.spec;
        let is_ready = self.world.condition("Ready").await.starts_with("True");
        let is_applied = self
            .world
            .condition("ConfigApplied")
            .await
            .starts_with("True Applied");
        for group in &spec.groups {
            let name = format!("g-{group}");
            if is_applied {
                assert_eq!(
                    self.mounted[&name].workers, spec.workers,
                    "{name} is said to be applied"
                );
            }
            if is_ready {
                let deployment = self.world.json::<Deployment>(&name).await;
                assert!(spec.invalid.is_empty() && !deployment.is_null());
                assert_eq!(
                    deployment["status"]["observedGeneration"],
                    deployment["metadata"]["generation"],
                    "{name} is said to be ready"
                );
            }
        }
    }

    async fn converge(&mut self) {
        self.world
            .set(json!({"policy": "Enforce", "invalid": [], "groups": ["a"]}))
            .await;
        self.settle().await;
        self.world.expect("Ready", "True", &[]).await;
        assert_eq!(self.mounted["g-a"], self.wanted);
        let mut names = [
            self.world.names::<ConfigMap>().await,
            self.world.names::<Secret>().await,
            self.world.names::<Deployment>().await,
        ]
        .concat();
        names.retain(|name| name.starts_with("g-b") || name.starts_with("g-c"));
        assert_eq!(names, [""; 0]);
    }
}

async fn fail_at_every_call(first: Step, mishap: Mishap, second: Step) {
    for position in 1.. {
        let mut run = Run::start().await;
        run.take(first).await;
        if !run.pass_failing_at(position, mishap.clone()).await {
            assert!(position > 10);
            return;
        }
        run.check().await;
        run.take(second).await;
        run.settle().await;
        run.converge().await;
    }
}

fn run(first: Step, mishap: Mishap, second: Step) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    runtime.block_on(fail_at_every_call(first, mishap, second));
}

const CHANGES: [Step; 4] = [
    Step::MoreWorkers,
    Step::Rotate,
    Step::Groups(&["a"]),
    Step::Groups(&["a", "b", "c"]),
];
const REACTIONS: [Step; 5] = [
    Step::Policy(ManagementPolicy::Observe),
    Step::Policy(ManagementPolicy::Seed),
    Step::Invalid,
    Step::MoreWorkers,
    Step::Groups(&["a", "b"]),
];

#[test]
fn a_crash_at_any_call_and_then_observe_moves_no_pod_back() {
    let crash = Mishap {
        fault: Fault::AnswerLost,
        is_crash: true,
    };
    for change in [Step::MoreWorkers, Step::Rotate] {
        run(
            change,
            crash.clone(),
            Step::Policy(ManagementPolicy::Observe),
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(10) })]

    #[test]
    fn pods_never_go_back_and_the_status_never_claims_too_much(
        first in select(&CHANGES[..]),
        fault in select(vec![Fault::Unreachable, Fault::AnswerLost, Fault::Refused("no".into())]),
        is_crash in any::<bool>(),
        second in select(&REACTIONS[..]),
    ) {
        run(first, Mishap { fault, is_crash }, second);
    }
}
