//! Reading a pod's status.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodCondition};
use occ_core::{
    delivery::{Hindrance, Readiness},
    jiff::Timestamp,
};

/// A run that was shorter than this is a start that has failed, even if the pod was ready for a moment.
const SHORT_RUN: Duration = Duration::from_secs(30);

fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|condition| condition.type_ == kind)
}

fn containers_of(pod: &Pod) -> Vec<&ContainerStatus> {
    let mut containers = Vec::new();
    if let Some(status) = &pod.status {
        containers.extend(status.init_container_statuses.iter().flatten());
        containers.extend(status.container_statuses.iter().flatten());
    }
    containers
}

fn last_change_of_readiness(pod: &Pod) -> Timestamp {
    let time = condition(pod, "Ready").and_then(|ready| ready.last_transition_time.as_ref());
    time.map_or(Timestamp::UNIX_EPOCH, |time| time.0)
}

fn is_ready(pod: &Pod) -> bool {
    condition(pod, "Ready").is_some_and(|ready| ready.status == "True")
}

pub(super) fn readiness_of(pod: &Pod) -> Readiness {
    let mut since = last_change_of_readiness(pod);
    if is_ready(pod) {
        return Readiness::ReadySince(since);
    }
    // The time that went into pulling an image is not the files' doing.
    let mut has_started = false;
    for container in containers_of(pod) {
        let running = container
            .state
            .as_ref()
            .and_then(|state| state.running.as_ref());
        if ends_of(container) > 0 {
            has_started = true;
        } else if let Some(start) = running.and_then(|running| running.started_at.as_ref()) {
            has_started = true;
            since = since.max(start.0);
        }
    }
    if has_started {
        Readiness::NotReadySince(since)
    } else {
        Readiness::NotStarted
    }
}

pub(super) fn hindrance_of(pod: &Pod) -> Option<Hindrance> {
    if is_ready(pod) {
        return None;
    }
    if condition(pod, "PodScheduled").is_some_and(|scheduled| scheduled.status == "False") {
        return Some(Hindrance::CannotSchedule);
    }
    for container in containers_of(pod) {
        let waiting = container
            .state
            .as_ref()
            .and_then(|state| state.waiting.as_ref());
        match waiting.and_then(|waiting| waiting.reason.as_deref()) {
            Some(
                "ErrImagePull"
                | "ImagePullBackOff"
                | "ErrImageNeverPull"
                | "InvalidImageName"
                | "RegistryUnavailable",
            ) => return Some(Hindrance::CannotPull),
            Some("CreateContainerConfigError" | "CreateContainerError") => {
                return Some(Hindrance::CannotCreate);
            }
            _ => {}
        }
    }
    None
}

/// How often the container that has ended most often has done so.
pub(super) fn most_ends_in(pod: &Pod) -> u32 {
    let ends = containers_of(pod).into_iter().map(ends_of);
    ends.max().unwrap_or(0)
}

/// The kubelet counts an end only once it has started the container again.
fn ends_of(container: &ContainerStatus) -> u32 {
    let is_running = container
        .state
        .as_ref()
        .is_some_and(|state| state.running.is_some());
    // An init container that has done its work counts as ready.
    let awaits_restart = !is_running && !container.ready && last_end_of(container).is_some();
    container.restart_count.unsigned_abs() + u32::from(awaits_restart)
}

fn last_end_of(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    let mut states = container.state.iter().chain(&container.last_state);
    states.find_map(|state| state.terminated.as_ref())
}

/// One end may be bad luck, so a container counts only once it has ended twice, the last time without having served.
pub(super) fn crash_of(pod: &Pod) -> Option<String> {
    if is_ready(pod) {
        return None;
    }
    for container in containers_of(pod) {
        let Some(end) = last_end_of(container) else {
            continue;
        };
        if container.ready || ends_of(container) < 2 || has_served(end, pod) {
            continue;
        }
        let reason = end.reason.as_deref().unwrap_or("Error");
        return Some(format!(
            "its container {} ended with exit code {} ({reason})",
            container.name, end.exit_code
        ));
    }
    None
}

/// Whether the run that has ended was a long one, which began before the pod last stopped being ready.
fn has_served(end: &ContainerStateTerminated, pod: &Pod) -> bool {
    let (Some(started), Some(finished)) = (&end.started_at, &end.finished_at) else {
        return false;
    };
    // A container that could not be started at all has the year 1970 here.
    started.0 > Timestamp::UNIX_EPOCH
        && started.0 + SHORT_RUN <= finished.0
        && started.0 < last_change_of_readiness(pod)
}

#[cfg(test)]
mod tests {
    use occ_core::format::decode;
    use serde_json::{Value, json};

    use super::*;

    fn unready_since_noon(restarts: u32, state: Value) -> Pod {
        let container = json!({"name": "app", "image": "", "imageID": "", "ready": false, "restartCount": restarts, "state": state});
        let ready = json!({"type": "Ready", "status": "False", "lastTransitionTime": "2026-01-01T12:00:00Z"});
        decode(&json!({"status": {"conditions": [ready], "containerStatuses": [container]}}))
            .unwrap()
    }

    fn ran(from: &str, to: &str) -> Value {
        let time = |clock: &str| format!("2026-01-01T{clock}Z");
        json!({"terminated": {"exitCode": 1, "startedAt": time(from), "finishedAt": time(to)}})
    }

    #[test]
    fn a_pod_that_restarted_long_ago_and_ends_once_more_does_not_crash() {
        let pod = unready_since_noon(1, ran("08:00:00", "12:00:00"));
        assert_eq!(most_ends_in(&pod), 2);
        assert_eq!(crash_of(&pod), None);
    }

    #[test]
    fn a_pod_crashes_from_its_second_failed_start_on_however_long_that_took() {
        assert_eq!(
            crash_of(&unready_since_noon(0, ran("12:00:01", "12:00:02"))),
            None
        );
        for end in ["12:00:04", "12:05:00"] {
            let pod = unready_since_noon(1, ran("12:00:03", end));
            assert!(crash_of(&pod).unwrap().contains("exit code 1 "));
        }
    }
}
