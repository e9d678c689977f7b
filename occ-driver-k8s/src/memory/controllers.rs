//! What the controllers of Deployments, StatefulSets, DaemonSets and Jobs would do.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use occ_core::model::Digest;
use serde_json::{Value, json};

use super::store::{Collection, Key, Part, Store};

const REVISION_LABEL: &str = "controller-revision-hash";

/// One workload and its pods, during one step of its controller.
struct Controller<'a> {
    store: &'a mut Store,
    key: Key,
    workload: Value,
    /// The label of the pods that have the workload's template.
    revision: String,
}

/// Has each controller take one step, and says whether any has made or deleted a pod.
pub(super) fn step(store: &mut Store) -> bool {
    let pods_before = store.uids_of_pods();
    for key in store.keys() {
        let Ok(workload) = store.get(&key.collection, &key.name) else {
            continue;
        };
        let kind = (key.collection.group.clone(), key.collection.plural.clone());
        if kind.0 != "apps" && kind.0 != "batch" {
            continue;
        }
        let mut controller = Controller {
            revision: Digest::of(&workload["spec"]["template"]).short(10),
            store,
            key,
            workload,
        };
        match kind.1.as_str() {
            "deployments" => controller.run_deployment(),
            "statefulsets" => controller.run_stateful_set(),
            "daemonsets" => controller.run_daemon_set(),
            "jobs" => controller.finish_job(),
            _ => {}
        }
    }
    store.uids_of_pods() != pods_before
}

pub(super) fn is_ready(pod: &Value) -> bool {
    pod["status"]["conditions"][0]["status"] == "True"
}

impl Controller<'_> {
    /// It adds one new pod at a time, and deletes an old one once that is ready.
    fn run_deployment(&mut self) {
        let wanted = self.replicas();
        let (new, old): (Vec<Value>, Vec<Value>) = self
            .pods()
            .into_iter()
            .partition(|pod| self.is_updated(pod));
        let ready = new.iter().chain(&old).filter(|pod| is_ready(pod)).count();
        let total = new.len() + old.len();
        let is_paused = self.workload["spec"]["paused"] == true;
        if new.len() > wanted {
            self.delete(&new[0]);
        } else if total < wanted {
            self.create(None, self.template());
        } else if !is_paused {
            if let Some(pod) = old.iter().find(|pod| !is_ready(pod) || ready > wanted) {
                self.delete(pod);
            } else if total == wanted && new.len() < wanted {
                self.create(None, self.template());
            }
        }
        self.report(self.counts());
    }

    fn run_stateful_set(&mut self) {
        self.step_through_ordinals();
        let mut status = self.counts();
        status["updateRevision"] = self.revision.as_str().into();
        self.report(status);
    }

    fn step_through_ordinals(&mut self) {
        let spec = self.workload["spec"].clone();
        let partition = spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64();
        let partition = usize::try_from(partition.unwrap_or(0)).unwrap_or(usize::MAX);
        let pods = self.pods();
        let names: Vec<String> = (0..self.replicas())
            .map(|ordinal| format!("{}-{ordinal}", self.key.name))
            .collect();
        let pod_named = |name: &str| pods.iter().find(|pod| pod["metadata"]["name"] == name);

        for (ordinal, name) in names.iter().enumerate() {
            match pod_named(name) {
                None => {
                    // Below the partition, a pod comes back on the template that all once had.
                    let mut template = self.template();
                    let earlier = self.store.settled_template(&self.key);
                    if let Some(earlier) = earlier.filter(|_| ordinal < partition) {
                        template = earlier;
                    }
                    return self.create(Some(name), template);
                }
                // This is where a real StatefulSet gets stuck, even if the pod is outdated.
                Some(pod) if !is_ready(pod) && spec["podManagementPolicy"] != "Parallel" => return,
                Some(_) => {}
            }
        }
        let is_surplus = |pod: &&Value| !names.iter().any(|name| pod["metadata"]["name"] == *name);
        if let Some(pod) = pods.iter().rfind(is_surplus) {
            return self.delete(pod);
        }
        if pods.iter().all(|pod| self.is_updated(pod)) {
            let template = self.template();
            return self.store.settle_template(&self.key, template);
        }
        if spec["updateStrategy"]["type"] == "OnDelete" {
            return;
        }
        for pod in names
            .iter()
            .skip(partition)
            .rev()
            .filter_map(|name| pod_named(name))
        {
            if !self.is_updated(pod) {
                return self.delete(pod);
            }
            if !is_ready(pod) {
                return;
            }
        }
    }

    /// The cluster has one node.
    fn run_daemon_set(&mut self) {
        let is_on_delete = self.workload["spec"]["updateStrategy"]["type"] == "OnDelete";
        match self.pods().first() {
            None => self.create(None, self.template()),
            Some(pod) if !self.is_updated(pod) && !is_on_delete => self.delete(pod),
            Some(_) => {}
        }
        let counts = self.counts();
        self.report(json!({
            "observedGeneration": counts["observedGeneration"],
            "desiredNumberScheduled": 1,
            "currentNumberScheduled": counts["replicas"],
            "updatedNumberScheduled": counts["updatedReplicas"],
            "numberMisscheduled": 0,
            "numberReady": counts["readyReplicas"],
            "numberAvailable": counts["readyReplicas"],
        }));
    }

    fn finish_job(&mut self) {
        if self.workload["status"]["conditions"].is_null() {
            self.report(json!({
                "succeeded": 1,
                "completionTime": Time(self.store.now()),
                "conditions": [{"type": "Complete", "status": "True"}],
            }));
        }
    }

    fn replicas(&self) -> usize {
        let replicas = self.workload["spec"]["replicas"].as_u64().unwrap_or(1);
        usize::try_from(replicas).unwrap_or(usize::MAX)
    }

    fn template(&self) -> Value {
        self.workload["spec"]["template"].clone()
    }

    fn pod_collection(&self) -> Collection {
        Collection::pods_in(self.key.collection.namespace.clone())
    }

    fn pods(&self) -> Vec<Value> {
        let mut pods = self.store.list(&self.pod_collection());
        pods.retain(|pod| {
            pod["metadata"]["ownerReferences"][0]["uid"] == self.workload["metadata"]["uid"]
        });
        pods
    }

    fn is_updated(&self, pod: &Value) -> bool {
        pod["metadata"]["labels"][REVISION_LABEL] == self.revision
    }

    fn counts(&self) -> Value {
        let pods = self.pods();
        let ready = pods.iter().filter(|pod| is_ready(pod)).count();
        json!({
            "observedGeneration": self.workload["metadata"]["generation"],
            "replicas": pods.len(),
            "updatedReplicas": pods.iter().filter(|pod| self.is_updated(pod)).count(),
            "readyReplicas": ready,
            "availableReplicas": ready,
        })
    }

    fn create(&mut self, name: Option<&str>, template: Value) {
        let revision = Digest::of(&template).short(10);
        let mut owner = json!({
            "apiVersion": "apps/v1",
            "kind": self.workload["kind"],
            "name": self.key.name,
            "uid": self.workload["metadata"]["uid"],
            "controller": true,
        });
        if self.key.collection.plural == "deployments" {
            // No ReplicaSet is stored. With the Deployment's uid, its pods are still deleted with it.
            owner["kind"] = "ReplicaSet".into();
            owner["name"] = format!("{}-{revision}", self.key.name).into();
        }
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        pod["metadata"]["name"] = name.into();
        pod["metadata"]["generateName"] = format!("{}-", self.key.name).into();
        pod["metadata"]["labels"][REVISION_LABEL] = revision.into();
        if let Some((_, ordinal)) = name.and_then(|name| name.rsplit_once('-')) {
            pod["metadata"]["labels"]["apps.kubernetes.io/pod-index"] = ordinal.into();
        }
        pod["metadata"]["ownerReferences"] = json!([owner]);
        // A real controller too only tries again if a pod of someone else's has the name.
        let _ = self.store.create(&self.pod_collection(), pod);
    }

    fn delete(&mut self, pod: &Value) {
        let name = pod["metadata"]["name"].as_str().unwrap_or_default();
        // The pod was just read under the same lock, so this cannot fail.
        let _ = self
            .store
            .delete(&self.pod_collection(), name, &Value::Null);
    }

    fn report(&mut self, status: Value) {
        let mut workload = self.workload.clone();
        workload["status"] = status;
        // The workload was just read under the same lock, so this cannot fail.
        let _ = self
            .store
            .update(&self.key.collection, &self.key.name, Part::Status, workload);
    }
}
