//! Which ready pod is taken down next, where that is up to occ. It is never more than one in a plan.

use super::{
    Answer, Lag, Look, Pod, Step, Workload, holds,
    survey::{Runs, Survey},
};

/// A ready pod that must restart.
struct DuePod<'a> {
    pod: &'a Pod,
    /// A clause that can follow "since".
    why: String,
    is_gated: bool,
}

pub(super) fn step(look: &Look, surveys: &[Survey<'_>]) -> Option<Step> {
    if what_holds_evictions(look).is_some() {
        return None;
    }
    let mut due = due_pods(look, surveys);
    let DuePod { pod, why, is_gated } = due.first()?;
    let why = why.clone();
    if !is_gated {
        let pod = pod.name.clone();
        return Some(Step::Evict { pod, why });
    }

    due.retain(|due| due.is_gated);
    match lagging_pods(look)[..] {
        [] => {}
        // No other may go before it is back, and a restart is its best hope.
        [lagging] => due.retain(|due| due.pod.name == lagging.name),
        _ => return None,
    }
    let pods: Vec<String> = due.iter().map(|due| due.pod.name.clone()).collect();
    (!pods.is_empty()).then_some(Step::RestartOneOf { pods, why })
}

/// In the order in which they go unless the program has another: in each workload the last pod first.
fn due_pods<'a>(look: &'a Look, surveys: &[Survey<'_>]) -> Vec<DuePod<'a>> {
    let mut due = Vec::new();
    for workload in &look.workloads {
        let mut surveys: Vec<&Survey<'_>> = surveys.iter().collect();
        surveys.retain(|survey| workload.files.contains_key(&survey.target.name));
        if workload.has_unwritten_template()
            || surveys.iter().any(|survey| survey.record.is_rejected())
        {
            continue;
        }
        for pod in workload.lasting_pods().rev() {
            let why = if workload.is_restarted_by_occ && !pod.is_updated {
                Some("its pod template has changed".to_owned())
            } else if look.only_observes {
                None
            } else {
                surveys
                    .iter()
                    .find_map(|survey| survey.why_it_must_restart(workload, pod))
            };
            if let Some(why) = why {
                let is_gated = workload.is_restarted_by_occ;
                due.push(DuePod { pod, why, is_gated });
            }
        }
    }
    due
}

impl Survey<'_> {
    /// The reason that the pod's program has given for taking the files only when it starts.
    pub(super) fn restart_request<'p>(&self, workload: &Workload, pod: &'p Pod) -> Option<&'p str> {
        match &self.note(pod)?.answer {
            Some(Answer::NeedsRestart(reason))
                if self.runs(workload, pod) == Runs::AwaitsReload =>
            {
                Some(reason)
            }
            _ => None,
        }
    }

    fn why_it_must_restart(&self, workload: &Workload, pod: &Pod) -> Option<String> {
        let reason = self.restart_request(workload, pod)?;
        // The successor of the last pod that was evicted must first prove the files, and be watched.
        let is_one_on_trial = self.needs_canary(workload)
            && workload
                .lasting_pods()
                .any(|pod| self.was_created_after_the_change(pod));
        let may_go = !is_one_on_trial
            && !pod.is_held
            && pod.is_updated
            && !holds::keeps_from_restarting(self);
        may_go.then(|| format!("its program needs a restart: {reason}"))
    }
}

fn lagging_pods(look: &Look) -> Vec<&Pod> {
    let mut pods: Vec<&Pod> = look
        .workloads
        .iter()
        .flat_map(Workload::lasting_pods)
        .collect();
    pods.retain(|pod| pod.lag.is_some() && !look.skips_gate);
    pods
}

/// Why no ready pod may be taken down now, as a clause that can follow "until".
pub(super) fn what_holds_evictions(look: &Look) -> Option<String> {
    let is_occs_turn = look.workloads.iter().any(has_pods_for_occ_to_replace);
    for workload in &look.workloads {
        for pod in &workload.pods {
            let is_available = pod.time_ready(look.now) >= Some(workload.min_ready);
            if pod.is_ending() || !is_available {
                return Some(format!("the pod {} is available", pod.name));
            }
        }
        let is_rolled_by_its_controller = !workload.is_restarted_by_occ
            && ((!workload.is_rolled_out() && workload.hold.is_none())
                || workload
                    .pods
                    .iter()
                    .any(|pod| !pod.is_updated && !pod.is_held));
        // A template that waits for its turn waits for these very evictions.
        let is_about_to_roll =
            !workload.is_observed || (workload.has_unwritten_template() && !is_occs_turn);
        if is_about_to_roll || is_rolled_by_its_controller {
            return Some(format!("{} has rolled out", workload.description));
        }
        let is_shrinking =
            workload.is_restarted_by_occ && workload.pods.len() > workload.wanted_pods;
        if is_shrinking || workload.pods.len() < workload.wanted_pods {
            return Some(format!(
                "{} has its {} pods",
                workload.description, workload.wanted_pods
            ));
        }
    }
    None
}

fn has_pods_for_occ_to_replace(workload: &Workload) -> bool {
    workload.is_restarted_by_occ && workload.lasting_pods().any(|pod| !pod.is_updated)
}

/// Why no outdated pod is restarted in this plan, and whether it is the program that says so.
pub(super) struct Delay {
    pub(super) message: String,
    pub(super) is_the_gates: bool,
}

pub(super) fn delay(look: &Look) -> Option<Delay> {
    let mut workloads = look.workloads.iter();
    let workload =
        workloads.find(|workload| workload.is_observed && has_pods_for_occ_to_replace(workload))?;
    let (until, is_the_gates) = match what_holds_evictions(look) {
        Some(until) => (until, false),
        None => {
            let pod = *lagging_pods(look).first()?;
            let until = match &pod.lag {
                Some(Lag::Unknown(reason)) => {
                    format!("the pod {} can be asked ({reason})", pod.name)
                }
                _ => format!("the pod {} has caught up", pod.name),
            };
            (until, true)
        }
    };
    let message = format!(
        "no further pod of {} restarts until {until}",
        workload.description
    );
    Some(Delay {
        message,
        is_the_gates,
    })
}
