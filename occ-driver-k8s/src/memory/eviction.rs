//! Evicting a pod, unless a disruption budget refuses.

use kube::core::response::{StatusCause, StatusDetails};
use serde_json::Value;

use super::{
    controllers::is_ready,
    store::{Answer, Collection, Store, failure},
};

pub(super) fn evict(store: &mut Store, pods: &Collection, name: &str, eviction: &Value) -> Answer {
    let pod = store.get(pods, name)?;
    let budgets = Collection {
        group: "policy".to_owned(),
        plural: "poddisruptionbudgets".to_owned(),
        namespace: pods.namespace.clone(),
    };
    for budget in store.list(&budgets) {
        if !selects(&budget, &pod) {
            continue;
        }
        let mut covered = store.list(pods);
        covered.retain(|pod| selects(&budget, pod));
        let ready = covered.iter().filter(|pod| is_ready(pod)).count();
        let needed = needed_by(&budget["spec"], covered.len());
        if ready <= needed {
            let budget = budget["metadata"]["name"].as_str().unwrap_or_default();
            let cause = StatusCause {
                reason: "DisruptionBudget".to_owned(),
                message: format!("the budget {budget} needs {needed} ready pods, and has {ready}"),
                field: String::new(),
            };
            let mut refusal = failure(
                429,
                "TooManyRequests",
                "the eviction would break a disruption budget",
            );
            refusal.details = Some(StatusDetails {
                name: String::new(),
                group: String::new(),
                kind: String::new(),
                uid: String::new(),
                causes: vec![cause],
                retry_after_seconds: 0,
            });
            return Err(refusal);
        }
    }
    store.delete(pods, name, &eviction["deleteOptions"])
}

fn selects(budget: &Value, pod: &Value) -> bool {
    let wanted = budget["spec"]["selector"]["matchLabels"].as_object();
    let mut wanted = wanted.into_iter().flatten();
    wanted.all(|(label, value)| pod["metadata"]["labels"][label] == *value)
}

/// How many of these pods must stay ready.
fn needed_by(spec: &Value, pods: usize) -> usize {
    match amount_of(&spec["maxUnavailable"], pods) {
        Some(most) => pods.saturating_sub(most),
        None => amount_of(&spec["minAvailable"], pods).unwrap_or(0),
    }
}

/// A number, or a percentage that is rounded up.
fn amount_of(value: &Value, pods: usize) -> Option<usize> {
    if let Some(text) = value.as_str() {
        let percent: usize = text.strip_suffix('%')?.parse().ok()?;
        return Some(pods.saturating_mul(percent).div_ceil(100));
    }
    usize::try_from(value.as_u64()?).ok()
}
