//! The program's own check. It runs in a pod of its own, once for each pair of files and image, before any serving pod
//! can see them.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Content, Look, Plan, Source, Step, Writing, live_copies::CopyWriting, survey::Survey,
    time_between,
};
use crate::management::Rollout;

/// A check that could not run is tried again after this time.
const PAUSE_AFTER_A_MISHAP: Duration = Duration::from_secs(30);
/// Results stay for this many checks, so that going back and forth costs no further pod.
const MOST_RECORDS: usize = 8;

/// One run of the author's command.
#[derive(Clone, Debug)]
pub struct Check {
    /// A digest of the files, the image and the command.
    pub id: String,
    /// The target's name.
    pub target: String,
    /// The id of the workload whose template it runs on.
    pub workload: String,
}

/// What is remembered of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckRecord {
    /// The check's id.
    pub id: String,
    /// Whether its pod may exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_pod: bool,
    outcome: CheckOutcome,
    since: Timestamp,
}

/// How far a check has got. Each text is a reason for people, without secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CheckOutcome {
    /// It has not ended yet.
    Running,
    /// Its pod cannot start for now.
    Hindered(String),
    /// The program accepts the files.
    Passed,
    /// The program does not.
    Refused(String),
    /// Its pod has ended without a verdict.
    Mishap(String),
}

/// The program's refusal of one target's files.
pub(super) struct Refusal {
    pub(super) survey: usize,
    pub(super) words: String,
    /// Whether the files are all that is new, so that the pods lose nothing if only they are taken back.
    pub(super) is_of_the_files_alone: bool,
}

impl Plan {
    /// Starts and ends the checking pods, and keeps each group of targets from the pods until its checks have passed.
    pub(super) fn run_checks(&mut self, look: &Look, surveys: &mut [Survey<'_>]) -> Vec<Refusal> {
        let mut due = Vec::new();
        for check in &look.wanted_checks {
            let index = surveys
                .iter()
                .position(|survey| survey.target.name == check.target);
            if let Some(index) = index.filter(|index| surveys[*index].has_news_for(check)) {
                due.push((check, index));
            }
        }
        self.read_checking_pods(look, |id| due.iter().any(|(check, _)| check.id == id));

        let mut refusals = Vec::new();
        for (check, index) in due {
            let known = self.checks.iter().find(|record| record.id == check.id);
            let was_healthy = surveys[index].record.is_going_back_exactly();
            match known.map(|record| record.outcome.clone()) {
                Some(CheckOutcome::Passed) => continue,
                Some(CheckOutcome::Refused(words)) => {
                    let has_new_template = surveys[index]
                        .workloads()
                        .any(|workload| workload.writing == Writing::OtherTemplate);
                    let is_of_the_files_alone =
                        !has_new_template && surveys[index].target.source == Source::Spec;
                    refusals.push(Refusal {
                        survey: index,
                        words,
                        is_of_the_files_alone,
                    });
                }
                _ if was_healthy && !surveys[index].has_new_template(check) => continue,
                _ => self.keep_running(check, look.now),
            }
            let group = surveys[index].target.group.clone();
            for survey in surveys.iter_mut() {
                survey.awaits_check |= survey.target.group == group;
            }
        }

        while self.checks.len() > MOST_RECORDS + look.wanted_checks.len() {
            let is_spare = |record: &CheckRecord| {
                !record.has_pod && look.wanted_checks.iter().all(|check| check.id != record.id)
            };
            let Some(oldest) = self.checks.iter().position(is_spare) else {
                break;
            };
            self.checks.remove(oldest);
        }
        refusals
    }

    /// Takes the verdict of each pod that has ended, and deletes each pod that is no longer needed.
    fn read_checking_pods(&mut self, look: &Look, is_due: impl Fn(&str) -> bool) {
        for record in self.checks.iter_mut().filter(|record| record.has_pod) {
            let Some(outcome) = look.checking_pods.get(&record.id) else {
                record.has_pod = false;
                continue;
            };
            if !record.outcome.has_ended() && record.outcome != *outcome {
                record.outcome = outcome.clone();
                record.since = look.now;
            }
            if record.outcome.has_ended() || !is_due(&record.id) {
                self.steps.push(Step::EndCheck {
                    id: record.id.clone(),
                });
            }
        }
    }

    fn keep_running(&mut self, check: &Check, now: Timestamp) {
        let known = self
            .checks
            .iter()
            .find(|record| record.id == check.id)
            .cloned();
        let known = known.as_ref();
        let message = match known.map(|record| &record.outcome) {
            Some(CheckOutcome::Hindered(why) | CheckOutcome::Mishap(why)) => {
                format!(
                    "the change waits, since the program's check cannot run: {why}; it is tried again"
                )
            }
            _ => "the change waits for the program's check".to_owned(),
        };
        self.rollouts.push(Rollout::Pending(message));

        let is_pausing = |record: &CheckRecord| {
            record.outcome.has_ended() && time_between(record.since, now) < PAUSE_AFTER_A_MISHAP
        };
        let pause = known.map_or(Duration::ZERO, |record| {
            time_between(record.since, now) / 10
        });
        self.look_within(pause.clamp(Duration::from_secs(1), PAUSE_AFTER_A_MISHAP));
        if known.is_some_and(|record| record.has_pod || is_pausing(record)) {
            return;
        }
        self.checks.retain(|record| record.id != check.id);
        self.checks.push(CheckRecord {
            id: check.id.clone(),
            has_pod: true,
            outcome: CheckOutcome::Running,
            since: now,
        });
        self.steps.push(Step::StartCheck {
            id: check.id.clone(),
        });
    }
}

impl CheckOutcome {
    fn has_ended(&self) -> bool {
        !matches!(self, Self::Running | Self::Hindered(_))
    }
}

impl Survey<'_> {
    /// Whether a pod of the check's workload would get other files or another template in this plan.
    fn has_news_for(&self, check: &Check) -> bool {
        let changes_in_place = self.copy.as_ref().is_some_and(|copy| {
            let is_only_mended = copy
                .state
                .is_some_and(|state| state.content == Content::Damaged)
                && self.record.trial.is_none();
            copy.takes_values_for_the_next_start
                || (copy.writing == CopyWriting::Now && copy.state.is_some() && !is_only_mended)
        });
        let mut workloads = self.workloads();
        let gets_other_files = workloads
            .any(|workload| workload.id == check.workload && !self.is_in_template_of(workload));
        !self.record.is_rejected()
            && (changes_in_place || gets_other_files || self.has_new_template(check))
    }

    fn has_new_template(&self, check: &Check) -> bool {
        self.workloads().any(|workload| {
            workload.id == check.workload && workload.writing == Writing::OtherTemplate
        })
    }
}
