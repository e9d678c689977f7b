//! Which workloads get their new pod template. They take a change in turn, so that a bad one costs a pod of only one.

use std::collections::BTreeMap;

use super::{
    Caution, Duty, Lead, Look, Objects, Pod, PodList, Source, Step, Workload, Writing,
    live_copies::CopyWriting, survey::Survey, time_between,
};

/// What happens to the templates in one plan.
pub(super) struct Turns<'a> {
    pub(super) steps: Vec<Step>,
    pub(super) lead: Lead,
    /// The workloads whose templates are written.
    pub(super) written: Vec<&'a Workload>,
    /// The workloads that must wait, each with what it waits for.
    pub(super) waiting: Vec<(&'a Workload, String)>,
}

/// A template that is to be written.
struct Due<'a> {
    workload: &'a Workload,
    step: Step,
    replaces_pods: bool,
}

pub(super) fn take_turns<'a>(look: &'a Look, surveys: &[Survey<'a>]) -> Turns<'a> {
    let mut turns = Turns {
        steps: Vec::new(),
        lead: Lead::Nobody,
        written: Vec::new(),
        waiting: Vec::new(),
    };
    let mut all_due = Vec::new();
    for workload in &look.workloads {
        match obstacle_in_the_files(workload, surveys) {
            Some(obstacle) if workload.has_unwritten_template() => {
                turns.waiting.push((workload, obstacle.to_owned()));
            }
            Some(_) => {}
            None => all_due.extend(due_template(look, workload, surveys)),
        }
    }
    all_due.sort_by_key(|due| place_in_line(due.workload, surveys));

    let mut leader = leader(look, &all_due);
    if let Some(workload) = leader {
        turns.lead = match &look.lead {
            Lead::Unknown => lead_from(workload, workload.created),
            known => known.clone(),
        };
    }
    let awaits_reload = is_a_reload_on_trial(look, surveys);
    for Due {
        workload,
        step,
        replaces_pods,
    } in all_due
    {
        let takes_turns = replaces_pods && look.caution >= Caution::JudgePods;
        // Those that occ restarts take their turn together, so that the program can put all their pods in one order.
        let is_leader = leader.is_some_and(|leader| {
            leader.id == workload.id || (leader.is_restarted_by_occ && workload.is_restarted_by_occ)
        });
        if takes_turns && let Some(pod) = pod_in_replacement(look, workload, surveys) {
            turns
                .waiting
                .push((workload, format!("the pod {} has been replaced", pod.name)));
            // The others must not overtake it meanwhile.
            leader = leader.or(Some(workload));
            continue;
        }
        if takes_turns && !is_leader && has_something_to_lose(workload) {
            if let Some(leader) = leader {
                let why = format!("{} has rolled out", leader.description);
                turns.waiting.push((workload, why));
                continue;
            }
            if awaits_reload {
                let why = "a first pod has reloaded the change".to_owned();
                turns.waiting.push((workload, why));
                continue;
            }
            leader = Some(workload);
        }
        let leads = leader.is_some_and(|leader| leader.id == workload.id);
        if takes_turns && leads && look.workloads.len() > 1 {
            turns.lead = lead_from(workload, look.now);
        }
        turns.steps.push(step);
        turns.written.push(workload);
    }
    turns
}

/// Workloads with the same place take their turns in the author's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// Going back repairs it.
    Harmed,
    /// One of its pods has reloaded values that are still on trial, and that the new files may have too.
    OnTrial,
    /// It shows best what a change does.
    Well,
    Unwell,
    /// None of its pods would take the change.
    Held,
}

fn place_in_line(workload: &Workload, surveys: &[Survey<'_>]) -> Place {
    let is_harmed = surveys.iter().any(|survey| {
        let mut pods = workload.lasting_pods();
        survey.record.is_going_back() && pods.any(|pod| survey.was_harmed(workload, pod))
    });
    let is_held_whole = workload.hold.is_some() && workload.lasting_pods().all(|pod| pod.is_held);
    // The edit that brings the change may also have set a partition, which the controller has yet to see.
    let is_only_unobserved = !workload.is_observed
        && workload
            .pods
            .iter()
            .all(|pod| pod.is_ready() && !pod.is_ending() && pod.is_updated);
    if is_held_whole {
        Place::Held
    } else if is_harmed {
        Place::Harmed
    } else if surveys
        .iter()
        .any(|survey| has_a_pod_on_trial(workload, survey))
    {
        Place::OnTrial
    } else if workload.is_rolled_out() || is_at_its_hold(workload) || is_only_unobserved {
        Place::Well
    } else {
        Place::Unwell
    }
}

fn has_a_pod_on_trial(workload: &Workload, survey: &Survey<'_>) -> bool {
    let Some(trial) = &survey.record.trial else {
        return false;
    };
    workload.lasting_pods().any(|pod| {
        let note = pod.notes.get(&survey.target.name);
        note.is_some_and(|note| note.was_ready && note.asked >= trial.began)
    })
}

fn lead_from(workload: &Workload, since: jiff::Timestamp) -> Lead {
    let id = workload.id.clone();
    Lead::Workload { id, since }
}

/// What keeps the workload's files from being fit for new pods, as a clause that can follow "until".
fn obstacle_in_the_files(workload: &Workload, surveys: &[Survey<'_>]) -> Option<&'static str> {
    for survey in surveys {
        if !workload.files.contains_key(&survey.target.name) || survey.look.only_observes {
            continue;
        }
        if survey.record.is_rejected() && survey.target.source != Source::Record {
            return Some("the last healthy files are back");
        }
        if survey.awaits_check {
            return Some("the program's check has passed");
        }
        let awaits_author = survey.copy.as_ref().is_some_and(|copy| {
            let lacks_values = copy.is_up_to_date()
                && copy
                    .state
                    .is_some_and(|state| state.lacks_values_for_the_next_start);
            copy.writing == CopyWriting::AwaitsAuthor
                || (lacks_values && !copy.takes_values_for_the_next_start)
        });
        if awaits_author && survey.target.source != Source::Record {
            return Some("the operator has applied all that uses the same files");
        }
    }
    None
}

fn due_template<'a>(
    look: &Look,
    workload: &'a Workload,
    surveys: &[Survey<'_>],
) -> Option<Due<'a>> {
    let mut files: BTreeMap<String, Objects> = BTreeMap::new();
    for survey in surveys {
        if !workload.files.contains_key(&survey.target.name) {
            continue;
        }
        let is_occs_duty = survey.record.duty == Some(Duty::Occ)
            && survey.target.source != Source::Record
            && !look.only_observes;
        let is_wanted = workload.writing != Writing::NotAsked || is_occs_duty;
        if is_wanted && (workload.has_unwritten_template() || !survey.is_in_template_of(workload)) {
            files.insert(survey.target.name.clone(), survey.wanted_objects(workload));
        }
    }
    if files.is_empty() && !workload.has_unwritten_template() {
        return None;
    }
    let changes_files = files
        .iter()
        .any(|(target, objects)| workload.files[target].present != *objects);
    let id = workload.id.clone();
    let step = if workload.writing == Writing::NotAsked {
        Step::Remount { id, files }
    } else {
        Step::Apply { id, files }
    };
    Some(Due {
        workload,
        step,
        replaces_pods: changes_files || workload.writing == Writing::OtherTemplate,
    })
}

/// A workload with no ready pod may need its new template to get one, so it waits for nobody.
fn has_something_to_lose(workload: &Workload) -> bool {
    workload.lasting_pods().any(Pod::is_ready)
}

/// The pod that a StatefulSet is just replacing. With a new template now, that pod's successor and the next pod to go
/// would both start on it. Going back does not wait.
fn pod_in_replacement<'a>(
    look: &Look,
    workload: &'a Workload,
    surveys: &[Survey<'_>],
) -> Option<&'a Pod> {
    let is_going_back = surveys.iter().any(|survey| {
        survey.record.is_going_back() && workload.files.contains_key(&survey.target.name)
    });
    if !workload.waits_for_unready_pods || is_going_back || !has_something_to_lose(workload) {
        return None;
    }
    workload
        .pods
        .iter()
        .find(|pod| pod.ends_by.is_some_and(|time| look.now < time))
}

/// The workload that the others still wait for.
fn leader<'a>(look: &'a Look, all_due: &[Due<'_>]) -> Option<&'a Workload> {
    let is_nothing_to_come = all_due.is_empty() && look.holds.kept.is_empty();
    let (mut workload, since) = match &look.lead {
        Lead::Nobody => return None,
        Lead::Unknown if look.workloads.len() < 2 || is_nothing_to_come => return None,
        Lead::Unknown => {
            let mut unsettled: Vec<&Workload> = look.workloads.iter().collect();
            unsettled.retain(|workload| !workload.is_rolled_out() && !is_at_its_hold(workload));
            // One that has its template already has taken the change first.
            let is_due =
                |workload: &&Workload| all_due.iter().any(|due| due.workload.id == workload.id);
            return unsettled.into_iter().min_by_key(is_due);
        }
        Lead::Workload { id, since } => {
            let mut workloads = look.workloads.iter();
            (workloads.find(|workload| workload.id == *id)?, *since)
        }
    };
    if workload.is_restarted_by_occ && workload.is_rolled_out() {
        let mut workloads = look.workloads.iter();
        workload = workloads.find(|other| other.is_restarted_by_occ && !other.is_rolled_out())?;
    }
    if workload.is_rolled_out() {
        return None;
    }
    if look.pods != PodList::Read {
        return Some(workload);
    }
    if is_at_its_hold(workload) {
        return None;
    }

    let mut is_a_new_pod_down = false;
    let mut has_a_new_pod_failed = false;
    for pod in workload.lasting_pods() {
        if pod.is_newer_than(since) && !pod.is_ready() {
            is_a_new_pod_down = true;
            let failure = pod.failure(look.now, look.timing.ready_within);
            has_a_new_pod_failed |= failure.is_some() || pod.hindrance.is_some();
        }
    }
    // A change that was this workload's alone must not hold up later changes of the others.
    let is_anyone_waiting = !look.holds.kept.is_empty()
        || look.workloads.iter().any(|other| {
            let is_due = all_due.iter().any(|due| due.workload.id == other.id);
            let may_be_due = other.has_unwritten_template() || other.writing == Writing::NotAsked;
            other.id != workload.id && (is_due || may_be_due)
        });
    if has_a_new_pod_failed && !is_anyone_waiting {
        return None;
    }
    if workload.is_restarted_by_occ && !is_a_new_pod_down && is_a_cure_waiting(look, all_due) {
        return None;
    }
    // A gate may wait for long, and what it waits for would only get worse with another workload's pods down.
    let is_stalled_by_something_else = !workload.is_restarted_by_occ
        && !is_a_new_pod_down
        && time_between(since, look.now) >= look.timing.ready_within;
    (!is_stalled_by_something_else).then_some(workload)
}

/// occ restarts no pod while another is down, so a workload whose failed pod needs its new template must go ahead.
fn is_a_cure_waiting(look: &Look, all_due: &[Due<'_>]) -> bool {
    let has_failed = |pod: &Pod| pod.failure(look.now, look.timing.ready_within).is_some();
    all_due
        .iter()
        .any(|due| !due.workload.is_restarted_by_occ && due.workload.lasting_pods().any(has_failed))
}

/// Whether the workload has come as far as a person lets it.
fn is_at_its_hold(workload: &Workload) -> bool {
    let mut pods = workload.pods.iter();
    workload.hold.is_some()
        && workload.is_observed
        && workload.pods.len() >= workload.wanted_pods
        && pods.all(|pod| !pod.is_ending() && pod.is_ready() && (pod.is_updated || pod.is_held))
}

/// A change that both reloads and restarts is tried by a reload first. A pod that cannot be asked holds the restarts
/// back only for the time of a reload.
pub(super) fn is_a_reload_on_trial(look: &Look, surveys: &[Survey<'_>]) -> bool {
    for survey in surveys {
        let Some(copy) = &survey.copy else { continue };
        // If a template is yet to get the copy, the pod that then starts on it goes first, and the reload waits.
        let is_mounted_by_all = survey
            .workloads()
            .all(|workload| survey.is_in_template_of(workload));
        if survey.record.is_going_back_exactly() || !is_mounted_by_all {
            continue;
        }
        if copy.writing == CopyWriting::Now && copy.state.is_some() {
            return true;
        }
        let is_recent = survey
            .record
            .changed_in_place
            .is_some_and(|changed| time_between(changed, look.now) < look.timing.reload_within);
        if is_recent
            && survey
                .workloads()
                .any(|workload| survey.needs_canary(workload))
        {
            return true;
        }
    }
    false
}
