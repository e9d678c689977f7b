//! Running pods. Each runs the one program that the test has described, on the files that it last loaded.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::PodSpec, apimachinery::pkg::apis::meta::v1::Time};
use occ_core::{format::decode, jiff::Timestamp};
use occ_driver::{Error, ErrorKind};
use serde_json::{Value, json};

use super::{
    store::{Collection, Part, Store},
    volumes::{Files, mounted_files},
};

/// What a program does on the files that it has loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Behaviour {
    /// It runs, and is ready.
    Serves,
    /// It runs, and is not ready.
    Hangs,
    /// It ends with the exit code 1. It is then started again, on the files that are on its disk by then.
    Crashes,
}

pub(super) type Program = Box<dyn Fn(&str, &Files) -> Behaviour + Send>;

#[derive(Default)]
pub(super) struct Kubelet {
    /// Without one, every pod serves.
    pub(super) program: Option<Program>,
    /// By the uids of their pods.
    processes: BTreeMap<String, Process>,
}

struct Process {
    loaded: Files,
    started: Timestamp,
    restarts: u32,
    has_ended: bool,
    /// How the run before this one has ended, or this one once it has.
    last_end: Value,
}

impl Kubelet {
    /// Starts what is not running, and reports each pod's state.
    pub(super) fn step(&mut self, store: &mut Store) {
        let uids = store.uids_of_pods();
        self.processes.retain(|uid, _| uids.contains(uid));
        for mut pod in store.list(&Collection::pods_in(None)) {
            let Some(behaviour) = self.run(store, &pod) else {
                continue;
            };
            pod["status"] = self.status_of(&pod, behaviour, store.now());
            if pod["spec"]["restartPolicy"] == "Never" && behaviour != Behaviour::Hangs {
                end_for_good(&mut pod["status"], behaviour);
            }
            let name = pod["metadata"]["name"]
                .as_str()
                .unwrap_or_default()
                .to_owned();
            let namespace = pod["metadata"]["namespace"].as_str().map(str::to_owned);
            // The pod was just read under the same lock, so this cannot fail.
            let _ = store.update(&Collection::pods_in(namespace), &name, Part::Status, pod);
        }
    }

    /// It gives `None` if the pod cannot start, since something that it mounts is missing.
    fn run(&mut self, store: &Store, pod: &Value) -> Option<Behaviour> {
        let uid = uid_of(pod);
        match self.processes.get_mut(uid) {
            Some(process) if process.has_ended => {
                // A running pod keeps the files on its disk if their object is deleted.
                if let Ok(files) = files_on_disk(store, pod) {
                    process.loaded = files;
                }
                process.started = store.now();
                process.restarts += 1;
                process.has_ended = false;
            }
            Some(_) => {}
            None => {
                let process = Process {
                    loaded: files_on_disk(store, pod).ok()?,
                    started: store.now(),
                    restarts: 0,
                    has_ended: false,
                    last_end: Value::Null,
                };
                self.processes.insert(uid.to_owned(), process);
            }
        }
        let process = self.processes.get_mut(uid)?;
        let behaviour = match &self.program {
            Some(program) => program(pod["metadata"]["name"].as_str()?, &process.loaded),
            None => Behaviour::Serves,
        };
        if behaviour == Behaviour::Crashes {
            process.end(store.now());
        }
        Some(behaviour)
    }

    fn status_of(&self, pod: &Value, behaviour: Behaviour, now: Timestamp) -> Value {
        let process = &self.processes[uid_of(pod)];
        let is_ready = behaviour == Behaviour::Serves;
        let status = if is_ready { "True" } else { "False" };
        let mut ready = pod["status"]["conditions"][0].clone();
        if ready["status"] != status {
            ready = json!({"type": "Ready", "status": status, "lastTransitionTime": Time(now)});
        }
        let first = &pod["spec"]["containers"][0];
        let mut container = json!({
            "name": first["name"],
            "image": first["image"].as_str().unwrap_or_default(),
            "imageID": "",
            "ready": is_ready,
            "restartCount": process.restarts,
            "state": {"running": {"startedAt": Time(process.started)}},
        });
        if process.has_ended {
            container["state"] = process.last_end.clone();
        } else if !process.last_end.is_null() {
            container["lastState"] = process.last_end.clone();
        }
        json!({"phase": "Running", "conditions": [ready], "containerStatuses": [container]})
    }

    /// Ends the pod's program once, and reports that at once.
    pub(super) fn crash(
        &mut self,
        store: &mut Store,
        collection: &Collection,
        mut pod: Value,
    ) -> Result<(), Error> {
        self.process_of(&pod)?.end(store.now());
        pod["status"] = self.status_of(&pod, Behaviour::Crashes, store.now());
        let name = pod["metadata"]["name"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        super::typed::<Value>(store.update(collection, &name, Part::Status, pod)).map(drop)
    }

    pub(super) fn reload(&mut self, store: &Store, pod: &Value) -> Result<(), Error> {
        self.process_of(pod)?.loaded = files_on_disk(store, pod)?;
        Ok(())
    }

    pub(super) fn loaded_files(&mut self, pod: &Value) -> Result<Files, Error> {
        Ok(self.process_of(pod)?.loaded.clone())
    }

    fn process_of(&mut self, pod: &Value) -> Result<&mut Process, Error> {
        let process = self.processes.get_mut(uid_of(pod));
        process.filter(|process| !process.has_ended).ok_or_else(|| {
            let name = pod["metadata"]["name"].as_str().unwrap_or_default();
            let message = format!("the program of the pod {name} is not running");
            Error::new(ErrorKind::Unavailable, message)
        })
    }
}

impl Process {
    fn end(&mut self, now: Timestamp) {
        self.has_ended = true;
        let end = json!({"exitCode": 1, "reason": "Error", "startedAt": Time(self.started), "finishedAt": Time(now)});
        self.last_end = json!({"terminated": end});
    }
}

/// A pod that is never restarted, such as one for the program's check, succeeds on files that the program serves on.
fn end_for_good(status: &mut Value, behaviour: Behaviour) {
    let (phase, exit_code, reason) = match behaviour {
        Behaviour::Serves => ("Succeeded", 0, "Completed"),
        _ => ("Failed", 1, "Error"),
    };
    status["phase"] = phase.into();
    status["conditions"][0]["status"] = "False".into();
    status["containerStatuses"][0]["state"] =
        json!({"terminated": {"exitCode": exit_code, "reason": reason}});
}

fn uid_of(pod: &Value) -> &str {
    pod["metadata"]["uid"].as_str().unwrap_or_default()
}

fn files_on_disk(store: &Store, pod: &Value) -> Result<Files, Error> {
    let spec: PodSpec = decode(&pod["spec"])?;
    let namespace = pod["metadata"]["namespace"].as_str().unwrap_or_default();
    mounted_files(store, namespace, &spec)
}
