//! Judging the change under way: whether pods have served on it, or have shown that it is to blame.
//!
//! A rollback can undo a revoked access, so a false one is worse than none. Only a *witness* can speak against a
//! change: a pod that was healthy before, and on which nothing but the files has changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    Answer, Duty, Lag, Look, Obstacle, Pod, PodList, Readiness, Record, Source, Target, Trial,
    Workload,
    record::{Harm, Witnesses},
    survey::{Runs, Survey, has_loaded, note_on, time_ready_on_files, watch_time},
    time_between,
};

/// A program that ends is unready for a moment before the kubelet says that it has ended.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(5);
/// The status names no more keys than this.
const MOST_KEYS: usize = 50;

/// The target's record, moved on to the files that the pods are to run now.
pub(super) fn record_for(look: &Look, target: &Target) -> Record {
    let Some(mut record) = target.record.clone() else {
        return Record::new(target.digest.clone(), target.snapshot.clone(), look.now);
    };
    if target.source == Source::Spec
        && record.is_rejected()
        && let Some(trial) = &mut record.trial
    {
        // The user has asked for another try before the pods went back.
        trial.given_up = None;
    }
    if record.digest == target.digest {
        return record;
    }

    let was_rejected = record.is_rejected();
    if !was_rejected && do_pods_serve_on(look, target, &record) {
        end_trial(&mut record);
    }
    if record.trial.is_none() && record.healthy.is_some() {
        record.trial = Some(Trial {
            began: look.now,
            from: record.objects.clone(),
            witnesses: BTreeMap::new(),
            keys: Vec::new(),
            given_up: None,
        });
    }
    if let Some(trial) = &mut record.trial {
        if record.healthy.as_ref() == Some(&target.digest) {
            trial.given_up = Some(record.digest.clone());
        } else if target.source == Source::Spec {
            trial.given_up = None;
        }
    }
    record.digest.clone_from(&target.digest);
    record.since = look.now;
    record.warned = None;
    record.duty = match target.source {
        Source::LastGood => Some(Duty::Occ),
        Source::LastHealthy if record.is_going_back() => Some(Duty::Occ),
        _ => Some(Duty::Author),
    };
    record
}

/// Whether the files that a new change replaces count as healthy, although no plan has said so yet.
///
/// If every pod is ready on them, they need not have lasted for long. Going back to them undoes less than going back
/// to the files before.
fn do_pods_serve_on(look: &Look, target: &Target, record: &Record) -> bool {
    if record.duty.is_some() && record.trial.is_some() {
        return false;
    }
    let mut serving = 0;
    let mut wanted = 0;
    for workload in &look.workloads {
        if !workload.files.contains_key(&target.name) {
            continue;
        }
        wanted += workload.wanted_pods;
        for pod in workload.lasting_pods() {
            let objects = pod.files.get(&target.name);
            let mounts_them = objects.is_some_and(|objects| objects.is_subset(&record.objects));
            let note = note_on(pod, target, record);
            let Some(time) = time_ready_on_files(pod, note, look.now) else {
                continue;
            };
            if !mounts_them
                || !has_loaded(look, target, record, pod)
                || pod.lag == Some(Lag::Behind)
            {
                continue;
            }
            let has_lasted = time >= look.timing.healthy_after;
            if has_lasted && record.trial.is_none() {
                return true;
            }
            let is_steady = match note {
                Some(_) => time >= watch_time(workload),
                None => has_lasted || pod.ends == 0,
            };
            if is_steady {
                serving += 1;
            }
        }
    }
    wanted > 0 && serving >= wanted
}

fn end_trial(record: &mut Record) {
    record.healthy = Some(record.digest.clone());
    let Some(trial) = record.trial.take() else {
        return;
    };
    if trial.from != record.objects {
        // The pods have started on these files.
        record.reloaded_keys.clear();
    } else if trial.given_up.is_none() {
        record.reloaded_keys.extend(trial.keys);
        while record.reloaded_keys.len() > MOST_KEYS {
            record.reloaded_keys.pop_last();
        }
    }
}

impl Survey<'_> {
    /// Brings the record up to date with what the pods show, short of a failure.
    pub(super) fn weigh_evidence(&mut self) {
        if self.look.pods != PodList::Read {
            return;
        }
        self.note_witnesses();
        self.note_harm();
        if let (Some(trial), Ok(keys)) = (&mut self.record.trial, &self.target.way_back) {
            trial.keys = keys.iter().take(MOST_KEYS).cloned().collect();
        }
        let is_open = self.record.trial.is_some()
            || self.record.healthy.as_ref() != Some(&self.record.digest);
        if is_open && !self.record.is_rejected() && self.is_change_over() {
            end_trial(&mut self.record);
        }
        if self.has_a_pod_started_on_the_files() {
            self.record.reloaded_keys.clear();
        }
    }

    /// Notes which pods are healthy, for as long as the change has not reached them.
    fn note_witnesses(&mut self) {
        let Some(mut trial) = self.record.trial.clone() else {
            return;
        };
        for workload in self.workloads() {
            let mut witnesses = trial.witnesses.remove(&workload.id).unwrap_or_default();
            let mut lost_seats = Vec::new();
            for pod in workload.lasting_pods() {
                let has_failed = pod.failure(self.look.now, self.look.timing.ready_within);
                if self.is_untouched(pod, &trial) {
                    if self.is_healthy(pod) {
                        witnesses.add(pod);
                    } else if self.is_down_for_its_own_reasons(pod, &trial) {
                        lost_seats.push(pod.seat());
                    }
                } else if self.record.is_going_back_exactly()
                    && has_failed.is_some()
                    && self.has_tried_to_start_on_the_files(workload, pod)
                {
                    lost_seats.push(pod.seat());
                }
            }
            for seat in lost_seats {
                witnesses.seats.remove(seat);
                if self.record.is_going_back_exactly() {
                    witnesses.harmed.remove(seat);
                }
                witnesses.down.insert(seat.to_owned());
            }
            trial.witnesses.insert(workload.id.clone(), witnesses);
        }
        self.record.trial = Some(trial);
    }

    /// Notes which pods the change has brought down, so that further tries are made on those and on no other.
    fn note_harm(&mut self) {
        let Some(mut trial) = self.record.trial.clone() else {
            return;
        };
        let harm = match self.target.way_back {
            Err(Obstacle::SameSettings) if !self.record.is_going_back() => Harm::OnlySecrets,
            _ => Harm::Values,
        };
        for workload in self.workloads() {
            let witnesses = trial.witnesses.entry(workload.id.clone()).or_default();
            for pod in workload.lasting_pods() {
                if self.has_passed_its_watch(workload, pod) {
                    witnesses.harmed.remove(pod.seat());
                } else if self.why_it_is_no_witness(workload, pod).is_none()
                    && self.failure_on_the_files(workload, pod).is_some()
                {
                    let seat = pod.seat().to_owned();
                    witnesses.harmed.entry(seat).or_insert(harm);
                }
            }
        }
        self.record.trial = Some(trial);
    }

    /// Whether this pod, or the one that it succeeds, has failed on files of the change under way.
    pub(super) fn was_harmed(&self, workload: &Workload, pod: &Pod) -> bool {
        let Some(trial) = &self.record.trial else {
            return false;
        };
        let witnesses = trial.witnesses.get(&workload.id);
        witnesses.is_some_and(|witnesses| witnesses.harmed.contains_key(pod.seat()))
            && !self.is_untouched(pod, trial)
    }

    /// Whether this target has a change that began with that of `failed`, is about all of its keys, and has reached no pod.
    pub(super) fn awaits_the_same_change_as(&self, failed: &Survey<'_>) -> bool {
        let (Some(trial), Some(failed_trial)) = (&self.record.trial, &failed.record.trial) else {
            return false;
        };
        let (Ok(keys), Ok(failed_keys)) = (&self.target.way_back, &failed.target.way_back) else {
            return false;
        };
        let keys: BTreeSet<&String> = keys.iter().collect();
        let mut pods = self.workloads().flat_map(Workload::lasting_pods);
        trial.began == failed_trial.began
            && trial.given_up.is_none()
            && failed_keys.iter().all(|key| keys.contains(key))
            && pods.all(|pod| self.is_untouched(pod, trial))
    }

    /// Whether the pod runs what it ran before the change.
    fn is_untouched(&self, pod: &Pod, trial: &Trial) -> bool {
        let objects = pod.files.get(&self.target.name);
        if !objects.is_some_and(|objects| objects.is_subset(&trial.from)) {
            return false;
        }
        let note = pod.notes.get(&self.target.name);
        if note.is_some_and(|note| note.asked >= trial.began) {
            return false;
        }
        // A new pod starts on whatever its live copy holds by then.
        self.copy.is_none() || !pod.is_newer_than(trial.began) || !self.was_changed_in_place(trial)
    }

    fn was_changed_in_place(&self, trial: &Trial) -> bool {
        self.record.changed_in_place >= Some(trial.began)
    }

    /// A pod that keeps crashing is also ready now and then.
    pub(super) fn is_healthy(&self, pod: &Pod) -> bool {
        pod.time_ready(self.look.now)
            .is_some_and(|time| pod.ends == 0 || time >= self.look.timing.healthy_after)
    }

    fn is_down_for_its_own_reasons(&self, pod: &Pod, trial: &Trial) -> bool {
        if pod.is_ready() {
            return false;
        }
        if pod.is_newer_than(trial.began) {
            // It may only be starting.
            return pod
                .failure(self.look.now, self.look.timing.ready_within)
                .is_some();
        }
        // Among pods without lasting names, one that no node takes says nothing about the others.
        pod.keeps_its_name || pod.readiness != Readiness::NotStarted
    }

    /// Whether the pod was created when its volume had the wanted files.
    fn has_tried_to_start_on_the_files(&self, workload: &Workload, pod: &Pod) -> bool {
        let has_the_files = matches!(self.runs(workload, pod), Runs::Wanted | Runs::AwaitsReload);
        let changed = self.record.changed_in_place;
        has_the_files && changed.is_none_or(|changed| pod.is_newer_than(changed))
    }

    fn has_a_pod_started_on_the_files(&self) -> bool {
        self.workloads().any(|workload| {
            workload.lasting_pods().any(|pod| {
                self.has_tried_to_start_on_the_files(workload, pod)
                    && self.runs(workload, pod) == Runs::Wanted
                    && pod.is_ready()
            })
        })
    }

    fn is_change_over(&self) -> bool {
        let mut has_served = false;
        let mut has_served_for_long = false;
        let mut is_all_in_place = true;
        let mut is_any_reached = false;
        for workload in self.workloads() {
            is_all_in_place &= workload.is_rolled_out() && self.is_in_template_of(workload);
            for pod in workload.lasting_pods() {
                let time = time_ready_on_files(pod, self.note(pod), self.look.now);
                let (Runs::Wanted, Some(time)) = (self.runs(workload, pod), time) else {
                    is_all_in_place = false;
                    continue;
                };
                let trial = self.record.trial.as_ref();
                if trial.is_some_and(|trial| self.is_untouched(pod, trial)) {
                    continue;
                }
                is_any_reached = true;
                if pod.lag == Some(Lag::Behind) {
                    is_all_in_place = false;
                    continue;
                }
                let has_only_reloaded = self.note(pod).is_some()
                    && !self.has_tried_to_start_on_the_files(workload, pod);
                let enough = if has_only_reloaded {
                    watch_time(workload)
                } else {
                    self.look.timing.healthy_after
                };
                has_served |= time >= enough;
                has_served_for_long |= time >= enough + self.look.timing.reload_within;
            }
        }
        if self.record.is_going_back() {
            return is_all_in_place;
        }
        if !is_any_reached {
            // No pod mounts the part of the files that has changed. If there is no pod at all, they are still untried.
            let has_pods = self.workloads().any(|workload| workload.wanted_pods > 0);
            return has_pods && is_all_in_place && self.record.trial.is_some();
        }
        // Another workload may run another program, so its first pod is heard too, unless it cannot be asked.
        let awaits_a_first_pod = self.workloads().any(|workload| self.needs_canary(workload));
        has_served_for_long || (has_served && !awaits_a_first_pod)
    }

    /// Whether the pod's failure is no reason to keep the change from the others.
    pub(super) fn was_down_before(&self, workload: &Workload, pod: &Pod) -> bool {
        let Some(trial) = &self.record.trial else {
            return true;
        };
        let witnesses = trial.witnesses.get(&workload.id);
        witnesses.is_some_and(|witnesses| witnesses.down.contains(pod.seat()))
    }

    /// How a pod has shown that the change under way is bad, as a clause that can follow "since".
    pub(super) fn failure_of_the_change(&self) -> Option<String> {
        if self.record.is_going_back() || self.record.is_rejected() {
            return None;
        }
        for workload in self.workloads() {
            for pod in workload.lasting_pods() {
                if self.why_it_is_no_witness(workload, pod).is_none()
                    && let Some(failure) = self.failure_on_the_files(workload, pod)
                {
                    return Some(format!("the pod {} {failure}", pod.name));
                }
            }
        }
        None
    }

    /// How the pod has failed since it got the wanted files, as the rest of a sentence about it.
    pub(super) fn failure_on_the_files(&self, workload: &Workload, pod: &Pod) -> Option<String> {
        if matches!(self.runs(workload, pod), Runs::Older | Runs::AwaitsCopy) {
            return None;
        }
        let Look { now, timing, .. } = self.look;
        let note = self.note(pod);
        if let Some(Answer::Refused(reason)) = note.and_then(|note| note.answer.as_ref()) {
            return Some(format!("refuses the files: {reason}"));
        }
        let failure = pod.failure(*now, timing.ready_within);
        if self.has_tried_to_start_on_the_files(workload, pod) {
            if failure.is_some() {
                return failure;
            }
            let is_overdue = pod.time_ready(*now) >= Some(timing.ready_within);
            if pod.lag == Some(Lag::Behind) && is_overdue && self.record.trial.is_some() {
                return Some(format!(
                    "has not caught up within {} s",
                    timing.ready_within.as_secs()
                ));
            }
        }

        let (Some(note), Readiness::NotReadySince(since)) = (note, pod.readiness) else {
            return None;
        };
        if !self.fell_during_its_turn(workload, pod)
            || (note.runs_untried_files && !note.was_reached)
        {
            return None;
        }
        // One end may be bad luck. The next start, which is on the new files, will tell.
        let has_ended = pod.ends > note.ends;
        if has_ended || note.is_unreachable() {
            return failure.filter(|_| pod.crash.is_none() || pod.ends >= note.ends + 2);
        }
        let has_lasted = time_between(since, *now) >= LONGEST_SHUTDOWN;
        has_lasted.then(|| "stopped being ready when it reloaded the files".to_owned())
    }

    /// Why a failure of this pod says nothing about the files, as a clause that can follow "since".
    pub(super) fn why_it_is_no_witness(
        &self,
        workload: &Workload,
        pod: &Pod,
    ) -> Option<&'static str> {
        let Some(trial) = &self.record.trial else {
            return Some(match &self.record.healthy {
                None => "no earlier files were ever healthy",
                Some(healthy) if *healthy == self.record.digest => {
                    "pods have served on these files"
                }
                Some(_) => "that pod was not known to be healthy before the change",
            });
        };
        if self.is_untouched(pod, trial) {
            return Some("the change has not reached that pod");
        }
        let no_witnesses = Witnesses::default();
        let witnesses = trial.witnesses.get(&workload.id).unwrap_or(&no_witnesses);
        let note = self.note(pod);
        let was_ready_for_its_turn = note.is_some_and(|note| note.was_ready);
        if !was_ready_for_its_turn && !witnesses.seats.contains(pod.seat()) {
            return Some("that pod was not known to be healthy before the change");
        }
        let fell_on_secrets = witnesses.harmed.get(pod.seat()) == Some(&Harm::OnlySecrets);
        if fell_on_secrets && !was_ready_for_its_turn && self.target.way_back.is_ok() {
            return Some("that pod failed when only secrets had changed");
        }
        if let Readiness::NotReadySince(since) = pod.readiness
            && note.is_none()
            && time_between(pod.created, since) > self.look.timing.ready_within
            && pod.crash.is_some()
        {
            return Some("that pod has served on these files");
        }
        let has_only_reloaded = was_ready_for_its_turn && !pod.is_newer_than(trial.began);
        if has_only_reloaded || witnesses.shapes.contains(&pod.shape) {
            return None;
        }
        if pod.images.is_subset(&witnesses.images) {
            Some("its pod template has changed in more than the files")
        } else {
            Some("the image has changed too")
        }
    }
}

impl Witnesses {
    fn add(&mut self, pod: &Pod) {
        self.seats.insert(pod.seat().to_owned());
        self.down.remove(pod.seat());
        self.shapes.insert(pod.shape.clone());
        self.images.extend(pod.images.iter().cloned());
    }
}
