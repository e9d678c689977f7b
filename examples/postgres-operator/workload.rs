//! The StatefulSet.

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;
use occ::{model::ObjectName, prelude::*};
use serde_json::{Value, json};

use crate::{spec::Postgres, storage::Storage};

/// A start script that ignores the managed files cannot start a server whose data depends on one of these.
const NEEDED_AT_EVERY_START: [&str; 3] = [
    "wal_level",
    "max_replication_slots",
    "max_prepared_transactions",
];

pub(crate) fn stateful_set(
    db: &Postgres,
    storage: Storage,
    existing: Option<&StatefulSet>,
) -> Result<StatefulSet, Finding> {
    let labels = json!({"example.occ.dev/postgres": ObjectName::new(db.name_any())?.to_label()});
    let mut container = json!({
        "name": "postgres",
        "image": db.spec.image,
        // Kubernetes would expand `$(NAME)` in a command, and turns `$$` into `$`.
        "command": ["sh", "-c", include_str!("start.sh").replace('$', "$$")],
        "env": [{"name": "PGDATA", "value": "/data/postgres"}, {"name": "PGHOST", "value": "/run/postgresql"}],
        "ports": [{"name": "postgres", "containerPort": 5432}],
        "readinessProbe": {"exec": {"command": ["psql", "-U", "postgres", "-c", ""]}, "periodSeconds": 2, "timeoutSeconds": 2},
        // On SIGTERM alone, the server would wait for its clients to leave.
        "lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "kill -INT 1"]}}},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "socket", "mountPath": "/run/postgresql"}],
    });

    // A new script or probe is no reason to restart running servers. They get both with their next image.
    let existing = json!(existing);
    let running = &existing["spec"]["template"]["spec"]["containers"][0];
    let needs_todays_script = storage == Storage::Claimed
        && NEEDED_AT_EVERY_START.iter().any(|name| {
            let mut parameters = db.spec.parameters.keys();
            parameters.any(|parameter| parameter.eq_ignore_ascii_case(name))
        });
    if running["image"] == db.spec.image && !needs_todays_script {
        container["command"] = running["command"].clone();
        container["readinessProbe"]["timeoutSeconds"] =
            running["readinessProbe"]["timeoutSeconds"].clone();
    }

    let mut volumes = vec![json!({"name": "socket", "emptyDir": {}})];
    let mut claims = None;
    if storage == Storage::Claimed {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": db.spec.storage}}});
        claims = Some([json!({"metadata": {"name": "data"}, "spec": spec})]);
    } else {
        volumes.push(json!({"name": "data", "emptyDir": {}}));
    }
    let user = db.spec.run_as_user;
    let pod = json!({
        "automountServiceAccountToken": false,
        "securityContext": {"runAsUser": user, "fsGroup": user, "fsGroupChangePolicy": "OnRootMismatch"},
        "containers": [container],
        "volumes": volumes,
    });
    decode(&json!({
        "metadata": {"name": db.name_any()},
        "spec": {
            "replicas": db.spec.instances,
            // Each revision keeps its files, and with them an earlier password. The number cannot be changed later.
            "revisionHistoryLimit": existing["spec"]["revisionHistoryLimit"].as_u64().unwrap_or(1),
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
            "volumeClaimTemplates": claims,
        },
    }))
}

/// Whether the pods of `new` would differ in anything that the spec decides.
pub(crate) fn would_restart(existing: Option<&StatefulSet>, new: &StatefulSet) -> bool {
    let decided_by_the_spec = |set: Value| {
        let pod = &set["spec"]["template"]["spec"];
        let mut volumes = pod["volumes"].as_array().into_iter().flatten();
        let files = volumes.find_map(|volume| volume.pointer("/projected/sources"));
        json!([pod["containers"][0]["image"], pod["securityContext"], files])
    };
    decided_by_the_spec(json!(existing)) != decided_by_the_spec(json!(new))
}
