//! Which pod that is down occ replaces, where its workload's controller would not. It is never more than one in a plan.

use std::time::Duration;

use super::{
    Caution, Look, Pod, Readiness, Step, Workload,
    survey::{Runs, Survey, watch_time},
    time_between,
};

/// For this long a pod that is down may recover by itself on new files, and keep what it has in an `emptyDir`.
const TIME_TO_RECOVER: Duration = Duration::from_secs(10);

pub(super) fn step(look: &Look, surveys: &[Survey<'_>]) -> Option<Step> {
    for workload in &look.workloads {
        if !workload.is_observed || workload.pods.iter().any(|pod| pod.is_ending()) {
            continue;
        }
        // Under Observe the author's workloads are still written, and nobody else would replace the pods of this one.
        if look.only_observes && !workload.is_restarted_by_occ {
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
            .or_else(|| pod_that_cannot_reload(workload, &surveys));
        if step.is_some() {
            return step;
        }
    }
    None
}

/// A StatefulSet waits for a pod that is down before it replaces any, even if only a new template can help that pod.
fn stuck_pod(look: &Look, workload: &Workload, surveys: &[&Survey<'_>]) -> Option<Step> {
    let is_up_to_occ = look.caution >= Caution::JudgePods || workload.is_restarted_by_occ;
    if !is_up_to_occ || !workload.waits_for_unready_pods {
        return None;
    }
    // An updated pod that is down is either the last replacement, or shows that a replacement would fail too.
    let is_going_back = surveys.iter().any(|survey| survey.record.is_going_back());
    let is_an_updated_pod_down = workload
        .lasting_pods()
        .any(|pod| pod.is_updated && !pod.is_ready());
    if is_an_updated_pod_down && !is_going_back && !may_only_lack_a_quorum(look, workload) {
        return None;
    }
    let mut stuck: Vec<&Pod> = workload.lasting_pods().collect();
    stuck.retain(|pod| {
        !pod.is_updated && !pod.is_held && pod.returns_updated && is_stuck(look, pod)
    });
    // Of a clustered program, a pod that runs may be needed for the quorum. And its StatefulSet may make a pod again
    // only when those before it are ready.
    let pod = if workload.is_restarted_by_occ {
        stuck
            .into_iter()
            .min_by_key(|pod| pod.crash.is_none() && pod.hindrance.is_none())?
    } else {
        stuck.pop()?
    };
    Some(Step::Delete {
        pod: pod.name.clone(),
        why: "it is outdated and not ready, and its StatefulSet would wait for it forever".into(),
    })
}

/// Whether all pods of a clustered program are down, and those that were replaced run steadily and wait for their peers.
fn may_only_lack_a_quorum(look: &Look, workload: &Workload) -> bool {
    let runs_steadily = |pod: &Pod| {
        matches!(pod.readiness, Readiness::NotReadySince(_))
            && pod.ends == 0
            && pod.hindrance.is_none()
            && is_stuck(look, pod)
    };
    let mut pods = workload.lasting_pods();
    workload.is_restarted_by_occ
        && pods.all(|pod| !pod.is_ready() && (!pod.is_updated || runs_steadily(pod)))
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
