//! How soon to look again.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Caution, Look, Plan, PodList, Step,
    survey::{Runs, Survey, time_ready_on_files, watch_time},
    time_between,
};

/// A rejection changes which files are chosen, which only the next pass can do.
pub(super) const AT_ONCE: Duration = Duration::from_millis(50);
/// A nudged kubelet needs about this long.
const AFTER_A_STEP: Duration = Duration::from_millis(400);
const WHILE_KUBERNETES_ROLLS: Duration = Duration::from_secs(5);
/// The kubelet pauses for 10 seconds before it starts a container again, so a new pod cannot prove a crash much sooner.
pub(super) const FIRST_LOOK: Duration = Duration::from_secs(15);

impl Plan {
    pub(super) fn look_within(&mut self, pause: Duration) {
        self.next_look = Some(self.next_look.map_or(pause, |other| other.min(pause)));
    }
}

/// Nothing watches the pods, so they are looked at often while much is at stake, and ever less as time goes by.
pub(super) fn next_look(look: &Look, surveys: &[Survey<'_>], plan: &Plan) -> Option<Duration> {
    if !plan.rejections.is_empty() {
        return Some(AT_ONCE);
    }
    let judges = look.caution >= Caution::JudgePods;
    let quiet_for = time_between(last_activity(look, surveys), look.now);
    let shortest = shortest_pause(look, quiet_for);
    let closely = (quiet_for / 10).clamp(shortest, Duration::from_secs(30));
    let mut pauses = Vec::from_iter(plan.next_look);

    for step in &plan.steps {
        pauses.push(match step {
            Step::WriteCopy {
                is_mounted: true, ..
            } => AT_ONCE,
            Step::Nudge { .. } => AFTER_A_STEP,
            Step::Ask { note, .. } if note.answer.is_none() => AFTER_A_STEP,
            Step::Ask { .. } | Step::Evict { .. } | Step::RestartOneOf { .. } => closely,
            Step::EndCheck { .. } => Duration::from_secs(1),
            Step::WriteCopy { .. } => continue,
            Step::Apply { .. } | Step::Remount { .. } if judges => shortest,
            _ if judges => Duration::from_secs(1),
            _ => continue,
        });
    }
    for survey in surveys {
        let counts = survey.counts();
        if counts.total == 0 {
            continue;
        }
        let has_canary = survey
            .workloads()
            .any(|workload| survey.needs_canary(workload));
        // Once the workloads have rolled out, a pod that fails shows in their status.
        let is_rolling_out = survey.workloads().any(|workload| !workload.is_rolled_out());
        if (survey.record.trial.is_some() && is_rolling_out) || counts.reloading > 0 || has_canary {
            pauses.push(closely);
        }
        pauses.extend(survey.end_of_a_watch());
        let is_unproven = survey.record.healthy.as_ref() != Some(&survey.record.digest);
        if judges && is_unproven && counts.current > 0 {
            pauses.push(
                survey
                    .time_until_it_has_served()
                    .max(Duration::from_secs(1)),
            );
        }
    }
    for workload in &look.workloads {
        if !judges && !workload.is_restarted_by_occ {
            continue;
        }
        let is_rolling = workload
            .pods
            .iter()
            .any(|pod| !pod.is_updated && !pod.is_held);
        if is_rolling || workload.has_unwritten_template() {
            pauses.push(closely);
        } else if !workload.is_rolled_out() && workload.pods.is_empty() {
            // Its controller is behind, and more looks would only slow the API server down further.
            pauses.push((3 * quiet_for).max(FIRST_LOOK));
        } else if !workload.is_rolled_out() {
            pauses.push(quiet_for.max(FIRST_LOOK));
        }
    }
    pauses.into_iter().min()
}

/// Pods that reload or that go one by one may wait for occ's next step. Others are only judged, and the end of their
/// rollout shows in the workload's status.
fn shortest_pause(look: &Look, quiet_for: Duration) -> Duration {
    let may_reload = look.targets.iter().any(|target| target.reloading.is_some());
    let goes_one_by_one = look
        .workloads
        .iter()
        .any(|workload| workload.waits_for_unready_pods);
    if may_reload || goes_one_by_one {
        Duration::from_secs(1)
    } else {
        FIRST_LOOK
            .saturating_sub(quiet_for)
            .max(WHILE_KUBERNETES_ROLLS)
    }
}

fn last_activity(look: &Look, surveys: &[Survey<'_>]) -> Timestamp {
    let mut times = Vec::new();
    for survey in surveys {
        times.push(survey.record.since);
        times.extend(survey.record.changed_in_place);
    }
    for workload in &look.workloads {
        times.push(workload.created);
        for pod in &workload.pods {
            times.push(pod.created);
            times.extend(pod.notes.values().filter_map(|note| note.proved_at));
        }
    }
    times.into_iter().max().unwrap_or(look.now)
}

impl Survey<'_> {
    /// When the first canary that is being watched will have passed.
    fn end_of_a_watch(&self) -> Option<Duration> {
        let mut left = Vec::new();
        for workload in self
            .workloads()
            .filter(|workload| self.needs_canary(workload))
        {
            for pod in workload.lasting_pods() {
                if self.runs(workload, pod) == Runs::Wanted
                    && let Some(time) = time_ready_on_files(pod, self.note(pod), self.look.now)
                {
                    left.push(watch_time(workload).saturating_sub(time));
                }
            }
        }
        left.into_iter().min()
    }

    fn time_until_it_has_served(&self) -> Duration {
        let mut longest = Duration::ZERO;
        if self.look.pods != PodList::Read {
            longest = time_between(self.record.since, self.look.now);
        }
        for workload in self.workloads() {
            for pod in workload.lasting_pods() {
                if self.runs(workload, pod) == Runs::Wanted {
                    longest = longest.max(pod.time_ready(self.look.now).unwrap_or_default());
                }
            }
        }
        match self.look.timing.healthy_after.checked_sub(longest) {
            Some(left) => left,
            // Something else keeps the change open, and has its own time to look.
            None => Duration::from_secs(30),
        }
    }
}
