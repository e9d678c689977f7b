//! Which pods are asked to reload. In each workload one pod, the *canary*, goes first, and only one canary of the owner
//! is at risk at a time.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Answer, Look, Note, Pod, Readiness, Step, Workload,
    note::FILES_ARRIVE_WITHIN,
    replacing::is_stuck,
    survey::{Runs, Survey, watch_time},
    time_between,
};

/// For this long a pod that cannot be reached is tried, before another gets its turn.
const TURN: Duration = Duration::from_secs(10);
/// A try that begins at the end of a turn is over after this time.
const LONGEST_TRY: Duration = Duration::from_secs(15);

pub(super) fn steps(look: &Look, surveys: &[Survey<'_>]) -> Vec<Step> {
    let mut reloading: Vec<&Survey<'_>> = surveys.iter().collect();
    reloading.retain(|survey| survey.can_ask(surveys));
    let canary = canary(look, &reloading);

    let mut steps = Vec::new();
    for survey in reloading {
        for workload in survey.workloads() {
            let needs_canary = survey.needs_canary(workload);
            for pod in survey.pods_to_ask(workload) {
                if !pod.is_ready() {
                    if survey.may_ask_while_down(workload, pod) {
                        steps.extend(survey.next_step(workload, pod, Turn::GoesOn));
                    }
                } else if !needs_canary || survey.was_created_after_the_change(pod) {
                    steps.extend(survey.next_step(workload, pod, Turn::GoesOn));
                } else if let Some(canary) = &canary
                    && canary.pod.name == pod.name
                {
                    steps.extend(survey.next_step(workload, pod, canary.turn));
                }
            }
        }
    }
    // Pods that never answer must not keep the others from being asked.
    steps.sort_by_key(|step| matches!(step, Step::Ask { note, .. } if note.answer.is_some()));
    steps
}

struct Canary<'a> {
    pod: &'a Pod,
    turn: Turn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Turn {
    GoesOn,
    /// The pod could not be reached in its last turn, and gets another.
    BeginsAnew,
}

/// What a pod of a workload that needs a canary means for the choice of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Risk {
    /// It is the canary, and is asked until it has an answer.
    BeingAsked,
    /// It may have loaded the files, so no other is asked until its probe has had the time to fail.
    BeingWatched,
    None,
}

/// The one pod that may be given files on which no pod of its workload has served.
fn canary<'a>(look: &'a Look, surveys: &[&Survey<'a>]) -> Option<Canary<'a>> {
    let mut watched: Vec<&str> = Vec::new();
    let mut awaits_a_new_pod = false;
    let mut candidates: Vec<(Option<Timestamp>, &Pod)> = Vec::new();
    for workload in &look.workloads {
        for survey in surveys {
            if !workload.files.contains_key(&survey.target.name) {
                continue;
            }
            if survey.is_proven() && !survey.needs_canary(workload) {
                continue;
            }
            awaits_a_new_pod |= survey.is_about_to_start_a_pod(workload);
            for pod in &workload.pods {
                match survey.risk_of(workload, pod) {
                    Risk::BeingAsked => {
                        let turn = Turn::GoesOn;
                        return Some(Canary { pod, turn });
                    }
                    Risk::BeingWatched => watched.push(&pod.name),
                    Risk::None => {}
                }
            }
            // The last pod goes first, as in a StatefulSet's own update.
            for pod in survey.pods_to_ask(workload).into_iter().rev() {
                if pod.is_ready() && !survey.was_created_after_the_change(pod) {
                    candidates.push((survey.note(pod).map(|note| note.asked), pod));
                }
            }
        }
    }
    let (_, pod) = candidates
        .iter()
        .min_by_key(|(last_asked, _)| *last_asked)?;
    let turn = Turn::BeginsAnew;
    if watched.is_empty() && !awaits_a_new_pod {
        return Some(Canary { pod, turn });
    }
    // The pod that is being watched may have other targets to load, or may be the only one to ask.
    let is_only_candidate = candidates.iter().all(|(_, other)| other.name == pod.name);
    let is_the_watched_one = watched.iter().all(|name| *name == pod.name);
    (is_only_candidate && is_the_watched_one && !awaits_a_new_pod).then_some(Canary { pod, turn })
}

impl<'a> Survey<'a> {
    /// Pods are asked only once every live copy of the group has its files, so that the targets move together.
    fn can_ask(&self, all: &[Survey<'_>]) -> bool {
        let has_calls = self
            .target
            .reloading
            .as_ref()
            .is_some_and(|reloading| reloading.can_ask);
        let is_group_written = all.iter().all(|other| {
            other.target.group != self.target.group
                || other.copy.as_ref().is_none_or(|copy| copy.is_up_to_date())
        });
        has_calls && is_group_written && !self.record.is_rejected()
    }

    fn pods_to_ask(&self, workload: &'a Workload) -> Vec<&'a Pod> {
        let mut pods = Vec::new();
        for pod in workload.lasting_pods() {
            // A held pod that is new has started on the files, and only has to say so.
            let changed = self.record.changed_in_place;
            let is_new = changed.is_some_and(|changed| pod.is_newer_than(changed));
            let is_free = !pod.is_held || is_new || self.was_mended();
            if is_free && self.runs(workload, pod) == Runs::AwaitsReload {
                pods.push(pod);
            }
        }
        pods
    }

    /// Such a pod has started on the files, so asking it risks nothing.
    pub(super) fn was_created_after_the_change(&self, pod: &Pod) -> bool {
        self.record
            .changed_in_place
            .is_some_and(|changed| pod.created > changed)
    }

    fn was_mended(&self) -> bool {
        let state = self.copy.as_ref().and_then(|copy| copy.state);
        state.is_some_and(|state| state.was_mended)
    }

    /// Whether the workload has ready pods that reload, and none of them has shown yet that the change is harmless.
    pub(super) fn needs_canary(&self, workload: &Workload) -> bool {
        if self.record.changed_in_place.is_none() || self.is_known_good() {
            return false;
        }
        let mut has_pod_at_stake = false;
        for pod in workload.lasting_pods() {
            if self.has_passed_its_watch(workload, pod) {
                return false;
            }
            let runs = self.runs(workload, pod);
            let has_had_a_turn = self.note(pod).is_some_and(|note| note.was_ready);
            has_pod_at_stake |=
                has_had_a_turn || (runs == Runs::AwaitsReload && pod.is_ready() && !pod.is_held);
        }
        has_pod_at_stake
    }

    fn risk_of(&self, workload: &Workload, pod: &Pod) -> Risk {
        let Some(note) = self.note(pod).filter(|note| note.was_ready) else {
            return self.risk_without_a_turn(workload, pod);
        };
        if pod.is_ending() || self.fell_during_its_turn(workload, pod) {
            return Risk::BeingWatched;
        }
        if !pod.is_ready() {
            return Risk::None;
        }
        if note.proved {
            return Risk::BeingWatched;
        }
        let waited = time_between(note.asked, self.look.now);
        if !note.is_unreachable() || waited < TURN {
            Risk::BeingAsked
        } else if waited < TURN + LONGEST_TRY + watch_time(workload) {
            // A call that seemed to fail may have got through.
            Risk::BeingWatched
        } else {
            Risk::None
        }
    }

    /// A pod that starts on the new files is a canary too, such as the successor of one that had to restart for them.
    fn risk_without_a_turn(&self, workload: &Workload, pod: &Pod) -> Risk {
        if self.has_yet_to_recover(workload, pod) {
            let can_be_asked = pod.is_ready() && self.runs(workload, pod) == Runs::AwaitsReload;
            return if can_be_asked {
                Risk::BeingAsked
            } else {
                Risk::BeingWatched
            };
        }
        let changed = self.record.changed_in_place;
        let is_new = changed.is_some_and(|changed| pod.is_newer_than(changed));
        if !is_new || pod.is_ending() || self.runs(workload, pod) == Runs::Older {
            return Risk::None;
        }
        if pod.is_ready() {
            return match self.runs(workload, pod) {
                Runs::AwaitsReload => Risk::BeingAsked,
                _ => Risk::BeingWatched,
            };
        }
        if pod.hindrance.is_some() || self.was_down_before(workload, pod) {
            Risk::None
        } else {
            Risk::BeingWatched
        }
    }

    /// Whether an earlier try has brought this pod down. It then stays the canary, so that no second pod is lost.
    fn has_yet_to_recover(&self, workload: &Workload, pod: &Pod) -> bool {
        if pod.is_held || pod.hindrance.is_some() || self.runs(workload, pod) == Runs::Older {
            return false;
        }
        let was_down_for_its_turn = self.note(pod).is_some_and(|note| !note.was_ready);
        let is_unwell = was_down_for_its_turn || !self.is_healthy(pod);
        is_unwell && self.was_harmed(workload, pod)
    }

    /// Whether the workload's controller will soon make a pod, which starts on the new files. A controller that is stuck
    /// is waited for only as long as a reload may take.
    fn is_about_to_start_a_pod(&self, workload: &Workload) -> bool {
        let is_recent = self.record.changed_in_place.is_some_and(|changed| {
            time_between(changed, self.look.now) < self.look.timing.reload_within
        });
        let is_outdated = |pod: &Pod| !pod.is_held && self.runs(workload, pod) == Runs::Older;
        let lacks_a_pod = workload.lasting_pods().count() < workload.wanted_pods;
        is_recent && (lacks_a_pod || workload.lasting_pods().any(is_outdated))
    }

    /// A pod that is down may be about to serve again, so it gets untried files only if they are its best hope.
    fn may_ask_while_down(&self, workload: &Workload, pod: &Pod) -> bool {
        let Look { now, timing, .. } = self.look;
        let has_failed = pod.failure(*now, timing.ready_within).is_some();
        let mut all_pods = self.workloads().flat_map(Workload::lasting_pods);
        let is_all_down = !all_pods.any(Pod::is_ready);
        has_failed
            || (is_all_down && is_stuck(self.look, pod))
            || self.is_proven()
            || self.has_yet_to_recover(workload, pod)
    }

    /// Whether the files are known to do no harm to at least one kind of pod.
    pub(super) fn is_proven(&self) -> bool {
        let has_passed = |workload: &Workload| {
            let mut pods = workload.lasting_pods();
            pods.any(|pod| self.has_passed_its_watch(workload, pod))
        };
        self.is_known_good() || self.workloads().any(has_passed)
    }

    fn is_known_good(&self) -> bool {
        self.record.is_going_back_exactly() || (self.was_mended() && self.record.trial.is_none())
    }

    /// Whether the pod may have loaded files in an earlier turn, and has not shown that it can serve on them.
    fn may_run_untried_files(&self, workload: &Workload, pod: &Pod) -> bool {
        let Some(earlier) = pod.notes.get(&self.target.name) else {
            return false;
        };
        let Some(proved) = earlier.proved_at else {
            return earlier.runs_untried_files || (earlier.was_canary && !earlier.is_unreachable());
        };
        let served_until = match pod.readiness {
            Readiness::NotReadySince(since) => since,
            _ => self.look.now,
        };
        earlier.was_canary && time_between(proved, served_until) <= watch_time(workload)
    }

    fn next_step(&self, workload: &Workload, pod: &Pod, turn: Turn) -> Option<Step> {
        let target = self.target.name.clone();
        let note = self.note(pod);
        // A turn that began while the pod was down would not show what the reload does to it.
        let has_come_up = pod.is_ready() && note.is_some_and(|note| !note.was_ready);
        let begins_anew = turn == Turn::BeginsAnew || (has_come_up && self.needs_canary(workload));
        let Some(note) = note.filter(|_| !begins_anew) else {
            let mut note = Note::new(pod, self.record.changed_in_place?, self.look.now);
            note.was_canary = pod.is_ready()
                && self.needs_canary(workload)
                && !self.was_created_after_the_change(pod);
            note.runs_untried_files = self.may_run_untried_files(workload, pod);
            let pod = pod.name.clone();
            return Some(Step::Nudge { target, pod, note });
        };
        // After a mend the digest proves nothing. After a change that not all pods took, an early reload could load
        // that one. Either way the program is told only once its files have surely arrived.
        let insists = self.was_mended();
        let must_wait = insists || !self.record.follows_a_loaded_change;
        let is_too_early =
            must_wait && time_between(note.asked, self.look.now) < FILES_ARRIVE_WITHIN;
        let awaits_restart = matches!(note.answer, Some(Answer::NeedsRestart(_)));
        let is_running = pod.readiness != Readiness::NotStarted;
        if is_too_early || !is_running || (awaits_restart && self.record.trial.is_some()) {
            return None;
        }
        Some(Step::Ask {
            target,
            pod: pod.name.clone(),
            note: note.clone(),
            insists,
        })
    }
}
