//! The pod in which the program checks its files, and what that pod shows.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use occ_core::{delivery::CheckOutcome, model::ObjectName};
use serde_json::{Value, json};

use super::{items_under, mount::POD_INDEX_LABEL, objects_in, pod_health::hindrance_of};

/// The time for pulling the image counts too.
const LONGEST_CHECK_SECONDS: u32 = 300;

/// What a checking pod has of its workload's. All else could make it wait for a serving pod, or act as one.
const FIELDS_OF_THE_POD: [&str; 12] = [
    "automountServiceAccountToken",
    "dnsConfig",
    "enableServiceLinks",
    "hostAliases",
    "hostUsers",
    "imagePullSecrets",
    "nodeSelector",
    "os",
    "runtimeClassName",
    "securityContext",
    "serviceAccountName",
    "tolerations",
];
const FIELDS_OF_THE_CONTAINER: [&str; 9] = [
    "env",
    "envFrom",
    "image",
    "imagePullPolicy",
    "name",
    "resources",
    "securityContext",
    "volumeMounts",
    "workingDir",
];
/// A volume of any other kind may hold data, so the check gets an empty one in its place.
const HARMLESS_VOLUMES: [&str; 6] = [
    "configMap",
    "downwardAPI",
    "emptyDir",
    "image",
    "projected",
    "secret",
];

/// The first container of a template that mounts files of the series.
pub(crate) fn container_with<'a>(template: &'a Value, series: &ObjectName) -> Option<&'a Value> {
    let mut volumes = items_under(&template["spec"], "volumes");
    volumes.retain(|volume| !objects_in(volume, series).is_empty());
    let mut containers = template["spec"]["containers"].as_array()?.iter();
    containers.find(|container| {
        let mut mounts = container["volumeMounts"].as_array().into_iter().flatten();
        mounts.any(|mount| volumes.iter().any(|volume| volume["name"] == mount["name"]))
    })
}

/// A pod that runs the command once, in that container alone. It has none of the template's labels, so that no Service
/// and no disruption budget counts it.
pub(crate) fn checking_pod(template: &Value, container: &Value, command: &[String]) -> Value {
    let template = &template["spec"];
    let mut volumes = Vec::new();
    let mut names = BTreeSet::new();
    for mount in container["volumeMounts"].as_array().into_iter().flatten() {
        let mut known = template["volumes"].as_array().into_iter().flatten();
        let harmless = known.find(|volume| {
            volume["name"] == mount["name"]
                && HARMLESS_VOLUMES.iter().any(|kind| !volume[kind].is_null())
        });
        if names.insert(mount["name"].as_str()) {
            volumes.push(
                harmless
                    .cloned()
                    .unwrap_or_else(|| json!({"name": mount["name"], "emptyDir": {}})),
            );
        }
    }

    let mut container = only(container, &FIELDS_OF_THE_CONTAINER);
    container["command"] = json!(command);
    container["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
    let mut spec = only(template, &FIELDS_OF_THE_POD);
    spec["containers"] = json!([container]);
    spec["volumes"] = volumes.into();
    spec["restartPolicy"] = "Never".into();
    spec["activeDeadlineSeconds"] = LONGEST_CHECK_SECONDS.into();
    spec["terminationGracePeriodSeconds"] = 1.into();
    if let Some(nodes) = template.pointer("/affinity/nodeAffinity") {
        spec["affinity"] = json!({"nodeAffinity": nodes});
    }
    json!({"metadata": {"labels": {POD_INDEX_LABEL: "0"}}, "spec": spec})
}

fn only(object: &Value, fields: &[&str]) -> Value {
    let mut object = object.as_object().cloned().unwrap_or_default();
    object.retain(|field, _| fields.contains(&field.as_str()));
    object.into()
}

/// The Secrets that a pod has in its volumes and variables.
pub(crate) fn secrets_of(pod: &Pod) -> BTreeSet<String> {
    let spec = json!(pod.spec);
    let mut names = BTreeSet::new();
    for (list, place) in [
        ("volumes", "/secret/secretName"),
        ("sources", "/secret/name"),
        ("env", "/valueFrom/secretKeyRef/name"),
        ("envFrom", "/secretRef/name"),
    ] {
        for item in items_under(&spec, list) {
            names.extend(
                item.pointer(place)
                    .and_then(Value::as_str)
                    .map(str::to_owned),
            );
        }
    }
    names
}

/// A refusal has the program's own words, which may hold secrets.
///
/// An injected sidecar may keep the pod from ending, so it is the container with the command that counts.
pub(crate) fn outcome_of(pod: &Pod, container: &str) -> CheckOutcome {
    let status = json!(pod.status);
    if pod.metadata.deletion_timestamp.is_some() {
        // A program that is told to end may give any exit code.
        return CheckOutcome::Mishap("its pod was deleted".to_owned());
    }
    if let Some(reason) = status["reason"]
        .as_str()
        .filter(|_| status["phase"] == "Failed")
    {
        return CheckOutcome::Mishap(format!("its pod was stopped ({reason})"));
    }
    let mut containers = status["containerStatuses"].as_array().into_iter().flatten();
    let ours = containers
        .find(|status| status["name"] == container)
        .unwrap_or(&Value::Null);
    let end = &ours["state"]["terminated"];
    let reason = end["reason"].as_str().unwrap_or("Error");
    match (end["exitCode"].as_i64(), hindrance_of(pod)) {
        (Some(0), _) => CheckOutcome::Passed,
        // A shell gives 126 and 127 for a command that it cannot run, and 128 and a number for a signal.
        (Some(code @ (1..=125 | 255)), _) if reason == "Error" => {
            let words = end["message"]
                .as_str()
                .filter(|words| !words.trim().is_empty());
            CheckOutcome::Refused(words.map_or_else(|| format!("exit code {code}"), str::to_owned))
        }
        (Some(code), _) => CheckOutcome::Mishap(format!(
            "its command ended with exit code {code} ({reason})"
        )),
        (None, Some(hindrance)) => CheckOutcome::Hindered(format!("its pod {hindrance}")),
        (None, None) if status["phase"] == "Failed" => {
            CheckOutcome::Mishap("its pod has failed".to_owned())
        }
        (None, None) => CheckOutcome::Running,
    }
}

#[cfg(test)]
mod tests {
    use occ_core::format::decode;

    use super::*;

    #[test]
    fn a_checking_pod_has_the_files_and_neither_the_data_nor_the_labels() {
        let mounts = json!([{"name": "config"}, {"name": "claim"}, {"name": "host"}]);
        let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {
            "hostNetwork": true,
            "initContainers": [{"name": "migrate"}],
            "containers": [{"name": "proxy"}, {"name": "web", "args": ["serve"], "readinessProbe": {}, "volumeMounts": mounts}],
            "volumes": [{"name": "config", "configMap": {"name": "web-0123456789abcdef"}}, {"name": "host", "hostPath": {}}],
        }});
        let container = container_with(&template, &"web".parse().unwrap()).unwrap();
        let pod = checking_pod(&template, container, &["test".to_owned()]);
        let expected = json!([{
            "name": "web", "command": ["test"], "volumeMounts": mounts, "terminationMessagePolicy": "FallbackToLogsOnError",
        }]);
        assert_eq!(pod["spec"]["containers"], expected);
        assert_eq!(
            pod["spec"]["volumes"][1],
            json!({"name": "claim", "emptyDir": {}})
        );
        assert_eq!(
            pod["spec"]["volumes"][2],
            json!({"name": "host", "emptyDir": {}})
        );
        for absent in [
            "/metadata/labels/app",
            "/spec/hostNetwork",
            "/spec/initContainers",
        ] {
            assert_eq!(pod.pointer(absent), None);
        }
    }

    #[test]
    fn only_the_programs_own_exit_is_a_verdict() {
        let outcome = |mut status: Value, code: i32, reason: &str| {
            let end = json!({"exitCode": code, "reason": reason, "message": "line 3"});
            let ours = json!({"name": "web", "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": {"terminated": end}});
            status["containerStatuses"] = json!([ours]);
            outcome_of(&decode(&json!({"status": status})).unwrap(), "web")
        };
        let with_a_sidecar = json!({"phase": "Running"});
        assert_eq!(
            outcome(with_a_sidecar.clone(), 0, "Completed"),
            CheckOutcome::Passed
        );
        assert_eq!(
            outcome(with_a_sidecar, 1, "Error"),
            CheckOutcome::Refused("line 3".into())
        );
        for (status, code, reason) in [
            (json!({}), 127, "Error"),
            (json!({}), 128, "StartError"),
            (json!({}), 137, "OOMKilled"),
            (
                json!({"phase": "Failed", "reason": "DeadlineExceeded"}),
                1,
                "Error",
            ),
            (
                json!({"phase": "Failed", "reason": "Evicted"}),
                0,
                "Completed",
            ),
        ] {
            assert!(
                matches!(outcome(status, code, reason), CheckOutcome::Mishap(_)),
                "{code}"
            );
        }
    }
}
