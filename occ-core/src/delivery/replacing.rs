//! Which pod occ replaces, where a workload's own controller would not. It is never more than one in a plan.

use std::time::Duration;

use super::{
    Answer, Caution, Look, Pod, Readiness, Step, Workload,
    survey::{Runs, Survey, watch_time},
    time_between,
};

/// For this long a pod that is down may recover by itself on new files, and keep what it has in an `emptyDir`.
const TIME_TO_RECOVER: Duration = Duration::from_secs(10);

/// `is_writing_templates` says whether the same plan gives a workload a new template.
pub(super) fn step(
    look: &Look,
    surveys: &[Survey<'_>],
    is_writing_templates: bool,
) -> Option<Step> {
    // The next plan sees what has come of the last step, before it takes another.
    if is_writing_templates {
        return None;
    }
    for workload in &look.workloads {
        if !workload.is_observed || workload.pods.iter().any(|pod| pod.is_ending()) {
            continue;
        }
        let surveys: Vec<&Survey<'_>> = surveys
            .iter()
            .filter(|survey| workload.files.contains_key(&survey.target.name))
            .collect();
        if surveys.iter().any(|survey| survey.record.is_rejected()) {
            continue;
        }
        let step = stuck_pod(look, workload, &surveys)
            .or_else(|| pod_that_cannot_reload(workload, &surveys))
            .or_else(|| pod_that_needs_a_restart(look, workload, &surveys));
        if step.is_some() {
            return step;
        }
    }
    None
}

/// A StatefulSet waits for a pod that is down before it replaces any, even if only a new template can help that pod.
fn stuck_pod(look: &Look, workload: &Workload, surveys: &[&Survey<'_>]) -> Option<Step> {
    if look.caution < Caution::JudgePods || !workload.waits_for_unready_pods {
        return None;
    }
    // An updated pod that is down is either the last replacement, or shows that a replacement would fail too.
    let is_going_back = surveys.iter().any(|survey| survey.record.is_going_back());
    let is_an_updated_pod_down = workload
        .lasting_pods()
        .any(|pod| pod.is_updated && !pod.is_ready());
    if is_an_updated_pod_down && !is_going_back {
        return None;
    }
    let pod = workload.lasting_pods().rev().find(|pod| {
        !pod.is_updated && !pod.is_held && pod.returns_updated && is_stuck(look, pod)
    })?;
    Some(Step::Delete {
        pod: pod.name.clone(),
        why: "it is outdated and not ready, and its StatefulSet would wait for it forever".into(),
    })
}

pub(super) fn is_stuck(look: &Look, pod: &Pod) -> bool {
    match pod.readiness {
        Readiness::ReadySince(_) => false,
        _ if pod.crash.is_some() || pod.hindrance.is_some() => true,
        Readiness::NotReadySince(since) => {
            time_between(since, look.now) >= look.timing.healthy_after
        }
        // It has done no work that could be lost, and may be waiting for a volume that will never come.
        Readiness::NotStarted => true,
    }
}

/// A pod that has failed on earlier files may be unable to reload those that would cure it.
fn pod_that_cannot_reload(workload: &Workload, surveys: &[&Survey<'_>]) -> Option<Step> {
    for survey in surveys {
        let Some(changed) = survey.record.changed_in_place else {
            continue;
        };
        let is_successor_down = workload
            .lasting_pods()
            .any(|pod| pod.is_newer_than(changed) && !pod.is_ready() && pod.hindrance.is_none());
        if is_successor_down && !survey.record.is_going_back() {
            continue;
        }
        // A StatefulSet makes a pod again only when those before it are ready, so the first one goes first.
        for pod in workload.lasting_pods() {
            if !pod.is_held && pod.returns_updated && survey.needs_a_new_start(workload, pod) {
                return Some(Step::Delete {
                    pod: pod.name.clone(),
                    why:
                        "it has failed on earlier files, and has not recovered on the current ones"
                            .into(),
                });
            }
        }
    }
    None
}

impl Survey<'_> {
    fn needs_a_new_start(&self, workload: &Workload, pod: &Pod) -> bool {
        let Some(note) = self.note(pod) else {
            return false;
        };
        let has_the_files = matches!(self.runs(workload, pod), Runs::Wanted | Runs::AwaitsReload);
        if !has_the_files || pod.is_ready() || self.was_created_after_the_change(pod) {
            return false;
        }
        if time_between(note.asked, self.look.now) < TIME_TO_RECOVER.max(watch_time(workload)) {
            return false;
        }
        if self.record.is_going_back() && self.was_harmed_by_the_rejected_files(workload, pod) {
            return true;
        }
        if self.runs(workload, pod) != Runs::AwaitsReload {
            return false;
        }
        let has_failed = pod
            .failure(self.look.now, self.look.timing.ready_within)
            .is_some();
        let fell_on_earlier_files = note.runs_untried_files && note.is_unreachable();
        fell_on_earlier_files || (has_failed && (!note.was_ready || self.is_proven()))
    }

    fn was_harmed_by_the_rejected_files(&self, workload: &Workload, pod: &Pod) -> bool {
        let (Some(trial), Readiness::NotReadySince(since)) = (&self.record.trial, pod.readiness)
        else {
            return false;
        };
        since.as_second() >= trial.began.as_second()
            && self.why_it_is_no_witness(workload, pod).is_none()
    }
}

fn pod_that_needs_a_restart(
    look: &Look,
    workload: &Workload,
    surveys: &[&Survey<'_>],
) -> Option<Step> {
    if what_holds_evictions(look).is_some() {
        return None;
    }
    for survey in surveys {
        // The successor of the last pod that was evicted must first prove the files, and be watched.
        let is_one_on_trial = survey.needs_canary(workload)
            && workload
                .lasting_pods()
                .any(|pod| survey.was_created_after_the_change(pod));
        if is_one_on_trial {
            continue;
        }
        for pod in workload.lasting_pods().rev() {
            if let Some(note) = survey.note(pod)
                && let Some(Answer::NeedsRestart(reason)) = &note.answer
                && survey.runs(workload, pod) == Runs::AwaitsReload
                && !pod.is_held
                && pod.is_updated
            {
                return Some(Step::Evict {
                    pod: pod.name.clone(),
                    why: format!("its program needs a restart: {reason}"),
                });
            }
        }
    }
    None
}

/// Why no ready pod may be taken down now, as a clause that can follow "until".
pub(super) fn what_holds_evictions(look: &Look) -> Option<String> {
    for workload in &look.workloads {
        for pod in &workload.pods {
            let is_available = pod.time_ready(look.now) >= Some(workload.min_ready);
            if pod.is_ending() || !is_available {
                return Some(format!("the pod {} is available", pod.name));
            }
        }
        let is_about_to_roll = !workload.is_observed
            || workload.has_unwritten_template()
            || (!workload.is_rolled_out() && workload.hold.is_none())
            || workload
                .pods
                .iter()
                .any(|pod| !pod.is_updated && !pod.is_held);
        if is_about_to_roll || workload.pods.len() < workload.wanted_pods {
            return Some(format!("{} has rolled out", workload.description));
        }
    }
    None
}
