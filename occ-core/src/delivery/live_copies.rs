//! Which live copy the pods of a target mount, and whether it may be changed under them.
//!
//! All pods that mount a copy get its content on their disks, whether they are asked to reload or not. So a copy is
//! changed in place only if each of them may have the change.

use super::{
    Content, Duty, Hold, LiveCopy, Look, Objects, Pod, Record, Reloading, Source, Target, Workload,
    Writing,
};

/// The copy that a target's pods should mount.
#[derive(Clone, Debug)]
pub(super) struct ChosenCopy {
    pub(super) name: String,
    /// It is `None` if nothing mounts the copy yet.
    pub(super) state: Option<LiveCopy>,
    pub(super) writing: CopyWriting,
    /// Whether it is to get values that no running pod needs.
    pub(super) takes_values_for_the_next_start: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CopyWriting {
    NotNeeded,
    Now,
    /// The author's code has not come as far as the workloads.
    AwaitsAuthor,
    /// A pause or a partition covers a pod that mounts it.
    Held,
}

pub(super) fn choose(
    look: &Look,
    target: &Target,
    reloading: &Reloading,
    record: &Record,
) -> ChosenCopy {
    let workloads: Vec<&Workload> = look
        .workloads
        .iter()
        .filter(|workload| workload.files.contains_key(&target.name))
        .collect();
    let may_write = may_write(look, target, record, &workloads);
    let if_allowed = if may_write {
        CopyWriting::Now
    } else {
        CopyWriting::AwaitsAuthor
    };
    let Some((name, copy)) = best_copy(target, reloading, &workloads) else {
        return ChosenCopy {
            name: reloading.shared_name.clone(),
            state: None,
            writing: if_allowed,
            takes_values_for_the_next_start: false,
        };
    };
    let mut chosen = ChosenCopy {
        name: name.clone(),
        state: Some(*copy),
        writing: if_allowed,
        takes_values_for_the_next_start: may_write
            && copy.content != Content::Other
            && copy.lacks_values_for_the_next_start,
    };
    match copy.content {
        Content::Wanted => chosen.writing = CopyWriting::NotNeeded,
        // Mending is no change, so it waits for nothing.
        Content::Damaged if !look.only_observes && target.source != Source::Record => {
            chosen.writing = CopyWriting::Now;
        }
        Content::Damaged => {}
        Content::Other if !may_write => {}
        Content::Other => {
            let needs_own_copy = !record.is_going_back()
                && workloads
                    .iter()
                    .any(|workload| needs_own_copy(workload, target, name));
            let is_on_delete = workloads
                .iter()
                .any(|workload| workload.hold == Some(Hold::OnDelete));
            let is_mounted = has_pod(&workloads, |pod| mounts(pod, target, name));
            if is_mounted && (needs_own_copy || is_on_delete) && *name != reloading.own_name {
                chosen.name.clone_from(&reloading.own_name);
                chosen.state = reloading.copies.get(&reloading.own_name).copied();
            } else if has_pod(&workloads, |pod| pod.is_held && mounts(pod, target, name)) {
                chosen.writing = CopyWriting::Held;
            }
        }
    }
    chosen
}

fn may_write(look: &Look, target: &Target, record: &Record, workloads: &[&Workload]) -> bool {
    if look.only_observes || target.source == Source::Record || record.is_rejected() {
        return false;
    }
    if record.duty == Some(Duty::Occ) {
        return true;
    }
    // The targets of a group move together, so each waits for the workloads and the Jobs of all.
    for member in &look.targets {
        let is_left_out = |workload: &Workload| {
            workload.files.contains_key(&member.name) && workload.writing == Writing::NotAsked
        };
        if member.group == target.group
            && (member.awaits_job || look.workloads.iter().any(is_left_out))
        {
            return false;
        }
    }
    !workloads.is_empty()
}

/// A copy that has the wanted files comes first, so that going back restarts no pod that has never left it.
fn best_copy<'a>(
    target: &Target,
    reloading: &'a Reloading,
    workloads: &[&Workload],
) -> Option<(&'a String, &'a LiveCopy)> {
    let is_in_a_template = |name: &String| {
        workloads
            .iter()
            .any(|workload| workload.files[&target.name].present.contains(name))
    };
    reloading.copies.iter().max_by_key(|(name, copy)| {
        let is_wanted = copy.content != Content::Other;
        (is_wanted, is_in_a_template(name))
    })
}

/// Whether pods of this workload are replaced anyway. The change then goes with the new pods, and the old ones, which
/// may have an older image, never see it.
fn needs_own_copy(workload: &Workload, target: &Target, copy: &str) -> bool {
    if workload.writing == Writing::OtherTemplate {
        return true;
    }
    let template = &workload.files[&target.name].present;
    for pod in workload.lasting_pods() {
        let is_outdated = if mounts(pod, target, copy) {
            // A pod that is outdated only since the template has another copy is up to date once it has this one again.
            !pod.is_updated && (template.contains(copy) || pod.images != workload.images)
        } else {
            true
        };
        if is_outdated && pod.is_ready() {
            return true;
        }
    }
    false
}

fn has_pod(workloads: &[&Workload], test: impl Fn(&Pod) -> bool) -> bool {
    let mut pods = workloads
        .iter()
        .flat_map(|workload| workload.lasting_pods());
    pods.any(test)
}

fn mounts(pod: &Pod, target: &Target, copy: &str) -> bool {
    pod.files
        .get(&target.name)
        .is_some_and(|objects| objects.contains(copy))
}

impl ChosenCopy {
    pub(super) fn objects(&self) -> Objects {
        Objects::from([self.name.clone()])
    }

    /// Whether it had the wanted files when the look was taken.
    pub(super) fn is_up_to_date(&self) -> bool {
        self.writing == CopyWriting::NotNeeded
    }
}
