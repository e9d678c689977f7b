//! How many processes a service's pods run.

use crate::blueprint::Blueprint;

const MOST_BY_DEFAULT: u16 = 8;

/// How many processes one pod runs. Left to itself, a service starts one per core of the node, whatever the pod may use.
pub(super) fn process_count(workers: Option<u16>, replicas: Option<u16>) -> u16 {
    match workers {
        Some(workers) => workers,
        None => replicas.unwrap_or(1).clamp(1, MOST_BY_DEFAULT),
    }
}

pub(super) fn check_workers(blueprint: &mut Blueprint<'_>, field: &str, workers: Option<u16>) {
    if workers == Some(0) {
        blueprint.refuse(field, "a pod cannot run zero processes", "use 1 or more");
    }
}

/// Warns a user who sets the option of `DEFAULT` that held the number of API processes before the API ran under WSGI.
pub(super) fn warn_of_worker_option(blueprint: &mut Blueprint<'_>, key: &str, field: &str) {
    let reason = "the WSGI server starts the API's processes, and does not read this";
    blueprint.warn_if_set(key, reason, &format!("use spec.{field}"));
}
