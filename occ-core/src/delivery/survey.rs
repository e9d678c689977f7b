//! What each pod runs of one target's files.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Look, Note, Objects, Pod, Readiness, Record, Target, Workload, live_copies::ChosenCopy,
    time_between,
};

/// The time that a pod's status needs to get from its kubelet to the operator.
const STATUS_LAG: Duration = Duration::from_secs(1);

/// One target within a look, with its record as the plan has it so far.
pub(super) struct Survey<'a> {
    pub(super) look: &'a Look,
    pub(super) target: &'a Target,
    pub(super) record: Record,
    /// It is `None` unless the pods reload.
    pub(super) copy: Option<ChosenCopy>,
    /// Whether no pod may see the files until the program's own check has passed.
    pub(super) awaits_check: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Runs {
    Wanted,
    /// It mounts other objects, so it must be replaced.
    Older,
    /// It mounts the right live copy, which is yet to get the files.
    AwaitsCopy,
    /// The live copy has the files, and the pod has not proved that it has loaded them.
    AwaitsReload,
}

impl<'a> Survey<'a> {
    /// The workloads whose templates mount this target.
    pub(super) fn workloads(&self) -> impl Iterator<Item = &'a Workload> + use<'a> {
        let name = &self.target.name;
        let all = self.look.workloads.iter();
        all.filter(move |workload| workload.files.contains_key(name))
    }

    pub(super) fn wanted_objects(&self, workload: &Workload) -> Objects {
        match &self.copy {
            Some(copy) => copy.objects(),
            None => workload.files[&self.target.name].wanted.clone(),
        }
    }

    pub(super) fn is_in_template_of(&self, workload: &Workload) -> bool {
        workload.files[&self.target.name].present == self.wanted_objects(workload)
    }

    pub(super) fn runs(&self, workload: &Workload, pod: &Pod) -> Runs {
        if pod.files.get(&self.target.name) != Some(&self.wanted_objects(workload)) {
            return Runs::Older;
        }
        if self.copy.as_ref().is_some_and(|copy| !copy.is_up_to_date()) {
            return Runs::AwaitsCopy;
        }
        if has_loaded(self.look, self.target, &self.record, pod) {
            Runs::Wanted
        } else {
            Runs::AwaitsReload
        }
    }

    /// The pod's turn for the latest change in place.
    pub(super) fn note<'p>(&self, pod: &'p Pod) -> Option<&'p Note> {
        note_on(pod, self.target, &self.record)
    }

    /// Whether the pod has loaded the files, and has stayed ready since for as long as its probe needs to fail.
    pub(super) fn has_passed_its_watch(&self, workload: &Workload, pod: &Pod) -> bool {
        self.runs(workload, pod) == Runs::Wanted
            && time_ready_on_files(pod, self.note(pod), self.look.now) >= Some(watch_time(workload))
    }

    /// Whether the pod has stopped being ready so soon after its turn that the reload is the likely cause.
    pub(super) fn fell_during_its_turn(&self, workload: &Workload, pod: &Pod) -> bool {
        let (Some(note), Readiness::NotReadySince(since)) = (self.note(pod), pod.readiness) else {
            return false;
        };
        if !note.was_ready || since.as_second() < note.asked.as_second() {
            return false;
        }
        note.proved_at
            .is_none_or(|proved| time_between(proved, since) <= watch_time(workload))
    }
}

/// How long a pod must stay ready after a reload, before another is asked.
pub(super) fn watch_time(workload: &Workload) -> Duration {
    workload.probe_time + STATUS_LAG
}

pub(super) fn note_on<'p>(pod: &'p Pod, target: &Target, record: &Record) -> Option<&'p Note> {
    let note = pod.notes.get(&target.name)?;
    (Some(note.files_changed) == record.changed_in_place).then_some(note)
}

/// Whether a pod that mounts the record's objects runs what they hold.
pub(super) fn has_loaded(look: &Look, target: &Target, record: &Record, pod: &Pod) -> bool {
    let Some(changed) = record.changed_in_place else {
        return true;
    };
    // The margin covers clocks that differ, and a kubelet that is behind.
    let has_started_on_them = time_between(changed, pod.created) >= look.timing.reload_within;
    has_started_on_them || note_on(pod, target, record).is_some_and(|note| note.proved)
}

/// For how long a pod has been ready since it loaded its files. It is `None` if the pod is not ready.
pub(super) fn time_ready_on_files(
    pod: &Pod,
    note: Option<&Note>,
    now: Timestamp,
) -> Option<Duration> {
    let ready = pod.time_ready(now)?;
    match note.and_then(|note| note.proved_at) {
        Some(proved) => Some(ready.min(time_between(proved, now))),
        None => Some(ready),
    }
}
