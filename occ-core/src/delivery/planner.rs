//! From a look to a plan.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Caution, CheckRecord, Content, Fleet, HoldRecord, Lead, Look, Note, Objects, Obstacle, PodList,
    Record, Source, Target, Workload,
    checks::Refusal,
    evidence,
    live_copies::{self, ChosenCopy, CopyWriting},
    pace::{FIRST_LOOK, next_look},
    reloads, replacing, restarts,
    status::{Counts, listed, report_on},
    survey::Survey,
    templates::{self, Turns},
    time_between,
};
use crate::{
    management::{Condition, ConditionKind, Event, Reason, Rollout},
    model::Digest,
};

/// What to do for one owner. Store the records before any step is taken.
#[derive(Clone, Debug)]
pub struct Plan {
    /// By the target's name, what the next look needs.
    pub records: BTreeMap<String, Record>,
    /// Which workload the others wait for from now on.
    pub lead: Lead,
    /// By the target's name, why its files are rejected in this plan. The next pass must choose the last healthy ones.
    pub rejections: BTreeMap<String, String>,
    /// By the target's name, what the program's check has said in refusing its files.
    pub refusals: BTreeMap<String, String>,
    /// What is known of the checks from now on.
    pub checks: Vec<CheckRecord>,
    /// What waits, and what is cleared for the next pass.
    pub holds: HoldRecord,
    /// For each change that waits, what for.
    pub held: Vec<String>,
    /// The fleet's ledger, if it has changed. Store it before the records.
    pub fleet: Option<Fleet>,
    /// Why no pod restarts, if the user could overrule that.
    pub gate: Option<String>,
    /// What to do, in this order. Once one of the writes has failed, the later ones must be left out.
    pub steps: Vec<Step>,
    /// By the target's name, its condition `PodsCurrent`.
    pub conditions: BTreeMap<String, Condition>,
    /// By the target's name, how many pods run its files.
    pub counts: BTreeMap<String, Counts>,
    /// What keeps the owner from being ready.
    pub rollouts: Vec<Rollout>,
    /// Why a change cannot go out, if that makes the pass fail.
    pub failure: Option<String>,
    /// The events to send.
    pub events: Vec<Event>,
    /// How soon to look again, unless nothing is under way.
    pub next_look: Option<Duration>,
}

/// One thing to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Give a live copy the target's files.
    WriteCopy {
        /// The target's name.
        target: String,
        /// The copy's name.
        name: String,
        /// Whether a pod may have loaded what it held before.
        is_mounted: bool,
    },
    /// Write a workload as the author has applied it.
    Apply {
        /// The workload's id.
        id: String,
        /// By the target's name, what its template is to mount.
        files: BTreeMap<String, Objects>,
    },
    /// Change only which files a workload's template mounts.
    Remount {
        /// The workload's id.
        id: String,
        /// By the target's name, what its template is to mount.
        files: BTreeMap<String, Objects>,
    },
    /// Store a note on a pod, which begins its turn and has the kubelet refresh its files.
    Nudge {
        /// The target's name.
        target: String,
        /// The pod's name.
        pod: String,
        /// What to store.
        note: Note,
    },
    /// Ask a pod's program to reload, and store what [comes of it](Note::after).
    Ask {
        /// The target's name.
        target: String,
        /// The pod's name.
        pod: String,
        /// What the pod has now.
        note: Note,
        /// Whether to tell it even if it reports the wanted digest already.
        insists: bool,
    },
    /// Evict a ready pod, which its disruption budget may refuse.
    Evict {
        /// The pod's name.
        pod: String,
        /// A clause that can follow "since".
        why: String,
    },
    /// Ask the program which of these ready pods goes first and whether it may, prepare that one, and evict it.
    RestartOneOf {
        /// The pods' names, in the order that holds unless the program has another.
        pods: Vec<String>,
        /// A clause that can follow "since".
        why: String,
    },
    /// Create the pod for one of the wanted checks.
    StartCheck {
        /// The check's id.
        id: String,
    },
    /// Delete a checking pod.
    EndCheck {
        /// The check's id.
        id: String,
    },
    /// Delete a pod that is down, unless it has changed since the look.
    Delete {
        /// The pod's name.
        pod: String,
        /// A clause that can follow "since".
        why: String,
    },
}

/// Whether a plan needs the pods. It does not while nothing is under way, so that a quiet pass sends no request.
pub fn needs_pods(look: &Look) -> bool {
    let judges = look.caution >= Caution::JudgePods;
    for workload in &look.workloads {
        let is_new = time_between(workload.created, look.now) < FIRST_LOOK;
        let has_trouble = !workload.is_rolled_out() && !is_new;
        if (judges || workload.is_restarted_by_occ)
            && (has_trouble || workload.has_unwritten_template())
        {
            return true;
        }
    }
    for target in &look.targets {
        let mut workloads = look.workloads.iter();
        if !workloads.any(|workload| workload.files.contains_key(&target.name)) {
            continue;
        }
        if has_reload_under_way(target) || (judges && has_change_under_way(look, target)) {
            return true;
        }
    }
    false
}

fn has_reload_under_way(target: &Target) -> bool {
    let Some(reloading) = &target.reloading else {
        return false;
    };
    reloading.copies.values().any(|copy| {
        let is_known_loaded = target
            .record
            .as_ref()
            .is_some_and(|record| record.is_loaded && record.changed_in_place == copy.changed);
        copy.content != Content::Wanted || (copy.changed.is_some() && !is_known_loaded)
    })
}

fn has_change_under_way(look: &Look, target: &Target) -> bool {
    let Some(record) = &target.record else {
        return false;
    };
    if record.digest != target.digest {
        return true;
    }
    let has_pods = look
        .workloads
        .iter()
        .any(|workload| workload.wanted_pods > 0 && workload.files.contains_key(&target.name));
    let may_have_served = time_between(record.since, look.now) >= look.timing.healthy_after;
    let is_unproven = record.healthy.as_ref() != Some(&record.digest);
    has_pods && (record.trial.is_some() || (is_unproven && may_have_served))
}

/// Decides every step for all of one owner's workloads.
pub fn plan(look: &Look) -> Plan {
    let mut plan = Plan {
        records: BTreeMap::new(),
        lead: look.lead.clone(),
        rejections: BTreeMap::new(),
        refusals: BTreeMap::new(),
        checks: look.check_records.clone(),
        holds: look.holds.record.clone(),
        held: Vec::new(),
        fleet: None,
        gate: None,
        steps: Vec::new(),
        conditions: BTreeMap::new(),
        counts: BTreeMap::new(),
        rollouts: Vec::new(),
        failure: None,
        events: Vec::new(),
        next_look: None,
    };
    if let PodList::Unreadable(why) = &look.pods {
        plan.wait_for_pods(look, why);
        return plan;
    }

    let mut surveys: Vec<Survey<'_>> = look
        .targets
        .iter()
        .map(|target| survey(look, target))
        .collect();
    if look.caution == Caution::GoBack && !look.only_observes {
        plan.reject_failed_changes(&mut surveys);
    }
    for refusal in plan.run_checks(look, &mut surveys) {
        plan.refuse(refusal, &mut surveys);
    }
    plan.write_copies(&surveys);
    let turns = templates::take_turns(look, &surveys);
    plan.steps.extend(turns.steps.iter().cloned());
    plan.lead = turns.lead.clone();
    if look.pods == PodList::Read {
        if !look.only_observes {
            plan.steps.extend(reloads::steps(look, &surveys));
        }
        // The next plan sees what has come of a new template, before it takes a pod down.
        if turns.written.is_empty() {
            plan.replace_a_pod(look, &surveys);
        }
    }

    plan.report_targets(&mut surveys);
    plan.report_workloads(look, &mut surveys, &turns);
    plan.decide_holds(look, &surveys);
    plan.next_look = next_look(look, &surveys, &plan);
    for survey in surveys {
        plan.records
            .insert(survey.target.name.clone(), survey.record);
    }
    plan
}

fn survey<'a>(look: &'a Look, target: &'a Target) -> Survey<'a> {
    let mut record = evidence::record_for(look, target);
    let copy = target
        .reloading
        .as_ref()
        .map(|reloading| live_copies::choose(look, target, reloading, &record));
    let changed = copy.as_ref().and_then(|copy| copy.state?.changed);
    if record.changed_in_place != changed {
        record.follows_a_loaded_change = record.is_loaded;
        record.changed_in_place = changed;
        record.is_loaded = false;
    }
    record.objects = copy
        .as_ref()
        .map_or_else(|| target.snapshot.clone(), ChosenCopy::objects);

    let mut survey = Survey {
        look,
        target,
        record,
        copy,
        awaits_check: false,
    };
    let is_written = survey.copy.as_ref().is_none_or(ChosenCopy::is_up_to_date);
    if is_written
        && survey
            .workloads()
            .all(|workload| survey.is_in_template_of(workload))
    {
        survey.record.duty = None;
    }
    if look.caution >= Caution::JudgePods {
        survey.weigh_evidence();
    } else {
        survey.record.healthy = None;
        survey.record.trial = None;
    }
    survey
}

impl Plan {
    /// Without the pods nothing can be judged, so no change goes out.
    fn wait_for_pods(&mut self, look: &Look, why: &str) {
        for target in &look.targets {
            if let Some(record) = &target.record {
                self.records.insert(target.name.clone(), record.clone());
            }
            let message = format!("the operator cannot see the pods: {why}");
            let condition = Condition::new(
                ConditionKind::PodsCurrent,
                None,
                Reason::PodsBehind,
                message,
            );
            self.conditions.insert(target.name.clone(), condition);
        }
        let has_change = look.workloads.iter().any(Workload::has_unwritten_template)
            || look.targets.iter().any(has_reload_under_way);
        if has_change {
            self.failure = Some(format!(
                "no change goes out until the operator can see the pods: {why}"
            ));
        }
        for workload in &look.workloads {
            self.rollouts.push(workload.progress.clone());
        }
        self.next_look = Some(FIRST_LOOK);
    }

    /// Targets that change only together also go back only together. A target that awaits the very change that has
    /// failed is not given it, since that would cost another pod.
    fn reject_failed_changes(&mut self, surveys: &mut [Survey<'_>]) {
        for index in 0..surveys.len() {
            let Some(failure) = surveys[index].failure_of_the_change() else {
                continue;
            };
            let group = surveys[index].target.group.clone();
            let Some(keys) = keys_to_take_back(surveys, &group) else {
                continue;
            };
            let message = format!(
                "the pods go back to the last healthy files, since {failure}; what had changed: {}; \
                 correct the spec, or give the annotation occ.dev/retry a new value to try it again",
                listed(&keys)
            );
            let mut groups = vec![group];
            for other in surveys.iter() {
                let group = &other.target.group;
                let mut members = surveys
                    .iter()
                    .filter(|member| member.target.group == *group);
                if members.all(|member| member.awaits_the_same_change_as(&surveys[index])) {
                    groups.push(group.clone());
                }
            }
            for survey in surveys.iter_mut() {
                if groups.contains(&survey.target.group) && survey.target.way_back.is_ok() {
                    self.give_up(survey, &message);
                }
            }
            self.events
                .push(Event::warning(Reason::RolledBack, message));
        }
    }

    /// Files that the check refuses are given up as failed ones are, so that new secrets still reach the pods.
    fn refuse(&mut self, refusal: Refusal, surveys: &mut [Survey<'_>]) {
        let Survey { look, target, .. } = surveys[refusal.survey];
        let message = format!(
            "the pods keep the files that they have, since the program's check refuses the new ones: {}",
            refusal.words
        );
        self.refusals.insert(target.name.clone(), message.clone());
        let may_give_up = refusal.is_of_the_files_alone && look.caution == Caution::GoBack;
        if !may_give_up || keys_to_take_back(surveys, &target.group).is_none() {
            return;
        }
        for survey in surveys {
            if survey.target.group == target.group && survey.target.way_back.is_ok() {
                self.give_up(survey, &message);
            }
        }
    }

    fn give_up(&mut self, survey: &mut Survey<'_>, message: &str) {
        if let Some(trial) = &mut survey.record.trial {
            trial.given_up = Some(survey.record.digest.clone());
            self.rejections
                .insert(survey.target.name.clone(), message.to_owned());
        }
    }

    fn write_copies(&mut self, surveys: &[Survey<'_>]) {
        for survey in surveys {
            let Some(copy) = survey
                .copy
                .as_ref()
                .filter(|_| !survey.record.is_rejected())
            else {
                continue;
            };
            let is_due = copy.writing == CopyWriting::Now || copy.takes_values_for_the_next_start;
            if is_due && !survey.awaits_check {
                self.steps.push(Step::WriteCopy {
                    target: survey.target.name.clone(),
                    name: copy.name.clone(),
                    is_mounted: copy.state.is_some(),
                });
            }
        }
    }

    fn replace_a_pod(&mut self, look: &Look, surveys: &[Survey<'_>]) {
        if let Some(step) = replacing::step(look, surveys).or_else(|| restarts::step(look, surveys))
        {
            self.steps.push(step);
        } else if let Some(delay) = restarts::delay(look) {
            if delay.is_the_gates {
                self.gate = Some(delay.message);
            } else {
                self.rollouts.push(Rollout::Pending(delay.message));
            }
        }
    }

    fn report_targets(&mut self, surveys: &mut [Survey<'_>]) {
        for survey in surveys {
            let is_followed = survey.look.caution >= Caution::JudgePods || survey.copy.is_some();
            if !is_followed || survey.workloads().next().is_none() {
                continue;
            }
            let counts = survey.counts();
            let condition = survey.pods_current(counts);
            // While a change waits to be written, the record is still about the one before it.
            if survey.copy.as_ref().is_some_and(ChosenCopy::is_up_to_date) {
                survey.record.is_loaded = counts.reloading == 0 && counts.current == counts.total;
            }
            let is_watching = survey
                .workloads()
                .any(|workload| survey.needs_canary(workload));
            let lacks_a_template = survey
                .workloads()
                .any(|workload| !survey.is_in_template_of(workload));
            if counts.reloading > 0 {
                self.rollouts
                    .push(Rollout::Pending(condition.message.clone()));
            } else if is_watching {
                let why = "the first pod has reloaded, and must stay ready for as long as its probe needs to fail";
                self.rollouts.push(Rollout::Pending(why.to_owned()));
            } else if lacks_a_template && survey.target.source != Source::Record {
                self.rollouts
                    .push(Rollout::Pending(condition.message.clone()));
            }
            let name = &survey.target.name;
            self.counts.insert(name.clone(), counts);
            self.conditions.insert(name.clone(), condition);
        }
    }

    fn report_workloads(&mut self, look: &Look, surveys: &mut [Survey<'_>], turns: &Turns<'_>) {
        for (workload, obstacle) in &turns.waiting {
            self.rollouts.push(Rollout::Pending(format!(
                "{} gets its new pod template once {obstacle}",
                workload.description
            )));
        }
        let mut warnings = Vec::new();
        for workload in &look.workloads {
            if turns
                .written
                .iter()
                .any(|written| written.id == workload.id)
            {
                self.rollouts
                    .push(Rollout::under_way(&workload.description));
            } else {
                self.rollouts.push(workload.progress.clone());
            }
            let mut mounted: Vec<&Survey<'_>> = surveys.iter().collect();
            mounted.retain(|survey| workload.files.contains_key(&survey.target.name));
            let report = report_on(look, workload, &mounted);
            self.rollouts.extend(report.lines);
            if let (Some(warning), Some(survey)) = (report.warning, mounted.first()) {
                warnings.push((survey.target.name.clone(), warning));
            }
        }

        // A pod that crashes also runs now and then, so the conditions cannot tell whether a warning is news.
        for survey in surveys {
            let Some((_, warning)) = warnings
                .iter()
                .find(|(name, _)| *name == survey.target.name)
            else {
                continue;
            };
            let digest = Some(Digest::of_bytes(warning).short(8));
            if survey.record.warned != digest {
                survey.record.warned = digest;
                self.events
                    .push(Event::warning(Reason::NotRolledBack, warning));
            }
        }
    }
}

/// The keys that the targets of one group have changed. It is `None` if one of those targets cannot go back.
fn keys_to_take_back(surveys: &[Survey<'_>], group: &str) -> Option<Vec<String>> {
    let mut keys = Vec::new();
    for survey in surveys {
        if survey.target.group != group || survey.record.trial.is_none() {
            continue;
        }
        match &survey.target.way_back {
            Ok(changed) => keys.extend(changed.iter().cloned()),
            Err(Obstacle::SameSettings) => {}
            Err(_) => return None,
        }
    }
    // The targets of a group often share a file.
    keys.sort();
    keys.dedup();
    (!keys.is_empty()).then_some(keys)
}
