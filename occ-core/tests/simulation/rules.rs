//! The rules that hold in every run. Each is checked against the model, never against the planner's own view.

use std::collections::BTreeMap;

use occ_core::{
    delivery::{Plan, Step},
    management::Rollout,
};

use crate::{
    cluster::{Cluster, Kind, Pod},
    files::{Files, Value},
    operator::{Operator, TARGET},
    run::Run,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    ABadChangeCostsOnePod,
    ReadyPodsGoOneAtATimeByEviction,
    HoldsHold,
    TheStatusIsTrue,
    ItComesToRest,
    TheProgramHasItsSay,
    NoPodGetsWhatTheCheckRefuses,
    NoRestartWithoutApproval,
}

#[derive(Clone, Debug)]
pub(crate) struct Violation {
    pub(crate) rule: Rule,
    pub(crate) what: String,
}

fn require(holds: bool, rule: Rule, what: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds {
        return Ok(());
    }
    Err(Violation { rule, what: what() })
}

/// A pod that was down before does not count. If it has ended by itself, it starts again on what its live copy holds,
/// which no operator can prevent.
pub(crate) fn check_pods(cluster: &Cluster) -> Result<(), Violation> {
    let mut reached: BTreeMap<(Value, &str), Vec<&str>> = BTreeMap::new();
    for workload in &cluster.workloads {
        let counted_with = if workload.is_out_of_turn {
            &workload.name
        } else {
            "all"
        };
        for pod in &workload.pods {
            let values = [
                pod.template.image,
                pod.loaded.for_start,
                pod.loaded.reloadable,
            ];
            for value in values.into_iter().filter(|value| value.is_bad()) {
                if pod.deleted.is_none() && !pod.was_lost_before {
                    reached
                        .entry((value, counted_with))
                        .or_default()
                        .push(&pod.name);
                }
            }
        }
    }
    for ((value, _), pods) in reached {
        require(pods.len() <= 1, Rule::ABadChangeCostsOnePod, || {
            format!("{pods:?} run {value:?}")
        })?;
    }
    Ok(())
}

pub(crate) fn check_what_has_gone_out(run: &Run) -> Result<(), Violation> {
    for pod in run.cluster.pods() {
        let in_volume = run.cluster.objects[&pod.template.mounts].files;
        let is_refused = in_volume.keep_from_starting() || pod.template.image.keeps_from_starting();
        require(
            !(run.operator.checks && is_refused),
            Rule::NoPodGetsWhatTheCheckRefuses,
            || format!("{pod:?}"),
        )?;
        let is_allowed = [in_volume.for_start, pod.template.image]
            .iter()
            .all(|value| run.allowed.contains(value));
        require(
            is_allowed || !run.operator.needs_approval,
            Rule::NoRestartWithoutApproval,
            || format!("{pod:?}"),
        )?;
    }
    Ok(())
}

/// A ready pod of a clustered program goes only by the program's choice, and only while all others have caught up.
fn check_the_programs_say(step: &Step, cluster: &Cluster) -> Result<(), Violation> {
    let rule = Rule::TheProgramHasItsSay;
    for workload in cluster
        .workloads
        .iter()
        .filter(|workload| workload.kind == Kind::ClusteredSet)
    {
        for pod in &workload.pods {
            let what = || format!("{step:?} while the pod {} is as it is", pod.name);
            match step {
                Step::Evict { pod: name, .. } => require(pod.name != *name, rule, what)?,
                Step::RestartOneOf { pods, .. } if cluster.now < pod.behind_until => {
                    require(*pods == [pod.name.clone()], rule, what)?
                }
                _ => {}
            }
        }
    }
    Ok(())
}

pub(crate) fn check_step(step: &Step, files: Files, cluster: &Cluster) -> Result<(), Violation> {
    check_the_programs_say(step, cluster)?;
    for workload in &cluster.workloads {
        for pod in &workload.pods {
            let is_reached = match step {
                Step::Evict { pod: name, .. } | Step::Delete { pod: name, .. } => pod.name == *name,
                Step::Ask { pod: name, .. } => pod.name == *name && pod.loaded != files,
                Step::WriteCopy { name, .. } => {
                    pod.template.mounts == *name
                        && pod.deleted.is_none()
                        && cluster.objects[name].files != files
                }
                _ => false,
            };
            require(!is_reached || !workload.holds(pod), Rule::HoldsHold, || {
                format!(
                    "{step:?} reaches {}, which {:?} holds",
                    pod.name, workload.hold
                )
            })?;
            check_taking_down(step, pod, workload.min_ready, cluster.now)?;
        }
        let is_short = matches!(step, Step::Evict { .. } | Step::RestartOneOf { .. })
            && workload.pods.len() < workload.replicas;
        require(!is_short, Rule::ReadyPodsGoOneAtATimeByEviction, || {
            format!("{step:?} while {} lacks a pod", workload.name)
        })?;
    }
    Ok(())
}

fn check_taking_down(step: &Step, pod: &Pod, min_ready: i64, now: i64) -> Result<(), Violation> {
    let rule = Rule::ReadyPodsGoOneAtATimeByEviction;
    let what = || format!("{step:?} while the pod {} is as it is", pod.name);
    match step {
        Step::Delete { pod: name, .. } => require(pod.name != *name || !pod.is_ready, rule, what),
        Step::Evict { .. } | Step::RestartOneOf { .. } => {
            require(pod.is_available(now, 0), rule, what)?;
            require(pod.is_available(now, min_ready), Rule::HoldsHold, what)
        }
        _ => Ok(()),
    }
}

pub(crate) fn check_status(plan: &Plan, files: Files, cluster: &Cluster) -> Result<(), Violation> {
    let lasting = || cluster.pods().filter(|pod| pod.deleted.is_none());
    let running = lasting().filter(|pod| pod.loaded == files).count();
    let claimed = plan.counts[TARGET].current;
    require(claimed <= running, Rule::TheStatusIsTrue, || {
        format!("it claims {claimed} pods on {files:?}, and {running} run them")
    })?;
    let claims_all = plan.conditions[TARGET].status == Some(true) || is_ready(plan);
    require(
        !claims_all || running == lasting().count(),
        Rule::TheStatusIsTrue,
        || format!("it claims all pods on {files:?}, and {running} run them"),
    )
}

fn is_ready(plan: &Plan) -> bool {
    plan.rollouts
        .iter()
        .all(|rollout| *rollout == Rollout::Done)
}

/// `plan` is the last one, long after the disturbances have ended.
pub(crate) fn check_end(
    plan: &Plan,
    operator: &Operator,
    cluster: &Cluster,
) -> Result<(), Violation> {
    let rule = Rule::ItComesToRest;
    let writes = |step: &&Step| !matches!(step, Step::Ask { .. });
    require(plan.steps.iter().find(writes).is_none(), rule, || {
        format!("it still takes {:?}", plan.steps)
    })?;

    require(cluster.checking_pods.is_empty(), rule, || {
        format!("{:?} are left", cluster.checking_pods)
    })?;

    let files = operator.chosen;
    if files.is_bad() || operator.spec.image.is_bad() {
        // Without evidence nothing goes back, and then a person must be told.
        let has_failed = |rollout: &Rollout| matches!(rollout, Rollout::Failed(_));
        return require(
            plan.rollouts.iter().any(has_failed) || !plan.refusals.is_empty(),
            rule,
            || format!("a bad spec is not reported: {:?}", plan.rollouts),
        );
    }
    for pod in cluster.pods() {
        let is_right = pod.is_ready && pod.loaded == files && pod.on_disk == files;
        require(
            is_right && pod.template.image == operator.spec.image,
            rule,
            || format!("{} does not serve on {files:?}", pod.name),
        )?;
    }
    let is_quiet = is_ready(plan) && plan.steps.is_empty() && plan.next_look.is_none();
    require(is_quiet, rule, || {
        format!("all is well, and the plan is not quiet: {plan:?}")
    })
}
