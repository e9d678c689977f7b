//! What a plan says about the pods.

use super::{
    Answer, Caution, Hold, Look, Pod, PodList, Workload,
    live_copies::CopyWriting,
    replacing::is_stuck,
    restarts::what_holds_evictions,
    survey::{Runs, Survey},
};
use crate::management::{Condition, ConditionKind, Reason, Rollout};

/// A message must fit in an event.
const MOST_KEYS_IN_A_MESSAGE: usize = 8;

/// How many pods run one target's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The pods that are ready on them.
    pub current: usize,
    /// The pods that should be.
    pub total: usize,
    pub(super) reloading: usize,
}

impl Survey<'_> {
    /// A pod that is not ready has shown nothing of what it runs, so it does not count as current.
    pub(super) fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for workload in self.workloads() {
            if self.look.pods != PodList::Read {
                counts.total += workload.wanted_pods;
                if self.has_surely_reached(workload) {
                    counts.current += workload.wanted_pods;
                }
                continue;
            }
            counts.total += workload.lasting_pods().count().max(workload.wanted_pods);
            for pod in workload.lasting_pods() {
                match self.runs(workload, pod) {
                    Runs::Wanted if pod.is_ready() => counts.current += 1,
                    Runs::AwaitsReload | Runs::AwaitsCopy => counts.reloading += 1,
                    _ => {}
                }
            }
        }
        counts
    }

    /// Whether the workload's own status is enough to show that its pods run the files.
    pub(super) fn has_surely_reached(&self, workload: &Workload) -> bool {
        let is_loaded = self.copy.as_ref().is_none_or(|copy| {
            copy.is_up_to_date()
                && (self.record.changed_in_place.is_none() || self.record.is_loaded)
        });
        is_loaded && workload.is_rolled_out() && self.is_in_template_of(workload)
    }

    pub(super) fn pods_current(&self, counts: Counts) -> Condition {
        let mut message = format!(
            "{} of {} pods run the current files",
            counts.current, counts.total
        );
        if counts.reloading > 0 {
            message += &format!("; {} must still reload", counts.reloading);
            if self.awaits_check {
                message += ", once the program's check has passed";
            } else if self.look.only_observes {
                message += ", and none is asked while the management policy is Observe";
            }
        }
        if !self.target.keys_awaiting_restart.is_empty() {
            let keys = listed(&self.target.keys_awaiting_restart);
            message += &format!("; waiting for a restart: {keys}");
        }
        if let Some(problem) = self.reload_problem() {
            message += &format!("; {problem}");
        }
        for workload in self.workloads() {
            if let Some(hold) = self.hold_on_the_files(workload) {
                message += &format!("; {hold}");
            }
        }
        if counts.current == counts.total {
            Condition::new(
                ConditionKind::PodsCurrent,
                true,
                Reason::AllPodsCurrent,
                message,
            )
        } else {
            Condition::new(
                ConditionKind::PodsCurrent,
                false,
                Reason::PodsBehind,
                message,
            )
        }
    }

    /// Why a ready pod has not reloaded. It is no news that one which is down does not answer.
    fn reload_problem(&self) -> Option<String> {
        for workload in self.workloads() {
            for pod in workload.lasting_pods().filter(|pod| pod.is_ready()) {
                let name = &pod.name;
                match self.note(pod).and_then(|note| note.answer.as_ref()) {
                    Some(Answer::Unreachable(reason) | Answer::Silent(reason)) => {
                        return Some(format!(
                            "the pod {name} cannot be asked ({reason}), so it keeps running and is asked again"
                        ));
                    }
                    Some(Answer::Refused(reason)) => {
                        return Some(format!("the pod {name} refuses the files: {reason}"));
                    }
                    Some(Answer::NeedsRestart(reason)) => {
                        let mut problem = format!("the pod {name} needs a restart ({reason})");
                        if let Some(obstacle) = what_holds_evictions(self.look) {
                            problem += &format!(", which waits until {obstacle}");
                        }
                        return Some(problem);
                    }
                    _ => {}
                }
            }
        }
        None
    }

    fn hold_on_the_files(&self, workload: &Workload) -> Option<String> {
        let mut held = Vec::new();
        for pod in workload.lasting_pods() {
            if pod.is_held && self.runs(workload, pod) != Runs::Wanted {
                held.push(pod);
            }
        }
        let mut text = describe_hold(workload, &held)?;
        let holds_the_copy = self
            .copy
            .as_ref()
            .is_some_and(|copy| copy.writing == CopyWriting::Held);
        if holds_the_copy && matches!(workload.hold, Some(Hold::Partition(_))) {
            text += "; the other pods share their files, so no pod reloads until then";
        }
        Some(text)
    }

    /// What is said of a failed pod whose files stay, as a clause that can follow "since".
    fn why_the_files_stay(&self, workload: &Workload, pod: &Pod) -> String {
        if self.look.only_observes {
            return "the management policy is Observe".to_owned();
        }
        if self.look.caution < Caution::GoBack {
            return "the operator has going back switched off".to_owned();
        }
        if self.record.is_going_back() {
            return "these are the last healthy values, and secret files always have today's content"
                .to_owned();
        }
        match (
            self.why_it_is_no_witness(workload, pod),
            &self.target.way_back,
        ) {
            (Some(why), _) => why.to_owned(),
            (None, Err(obstacle)) => obstacle.to_string(),
            (None, Ok(_)) => "nothing shows that the files are the cause".to_owned(),
        }
    }
}

/// What holds these pods back, and what a person must do to let them go.
fn describe_hold(workload: &Workload, held: &[&Pod]) -> Option<String> {
    let description = &workload.description;
    let first = &held.first()?.name;
    let pods = match held.len() {
        1 => format!("the pod {first}"),
        count => format!("{count} pods"),
    };
    Some(match workload.hold? {
        Hold::Paused => format!("{description} is paused, which holds back {pods}; resume it"),
        Hold::Partition(count) => format!(
            "{description} has a partition of {count}, which holds back {pods}; lower the partition"
        ),
        Hold::OnDelete => format!(
            "{description} has the strategy OnDelete, which holds back {pods}; delete each, as with \
             `kubectl delete pod {first}`"
        ),
    })
}

/// What `Ready` says of one workload beyond the word of its controller.
pub(super) struct WorkloadReport {
    pub(super) lines: Vec<Rollout>,
    /// A failure that a person must deal with.
    pub(super) warning: Option<String>,
}

/// `surveys` are those of the targets that the workload mounts.
pub(super) fn report_on(
    look: &Look,
    workload: &Workload,
    surveys: &[&Survey<'_>],
) -> WorkloadReport {
    let mut report = WorkloadReport {
        lines: Vec::new(),
        warning: None,
    };
    let mut held: Vec<&Pod> = workload.lasting_pods().collect();
    held.retain(|pod| pod.is_held && !pod.is_updated);
    if workload.is_observed
        && let Some(hold) = describe_hold(workload, &held)
    {
        report.lines.push(Rollout::Pending(hold));
    }
    if look.caution < Caution::JudgePods {
        return report;
    }

    // One pod is enough to say what is wrong, and keeps the message short however many there are.
    for pod in workload.lasting_pods() {
        if let Some(trouble) = trouble_of(look, workload, pod, surveys) {
            if let Trouble::NeedsAPerson(Rollout::Pending(text) | Rollout::Failed(text)) = &trouble
            {
                report.warning = Some(text.clone());
            }
            let (Trouble::NeedsAPerson(line) | Trouble::Passes(line)) = trouble;
            report.lines.push(line);
            break;
        }
    }
    report
}

enum Trouble {
    NeedsAPerson(Rollout),
    /// The pod is about to get other files, or to be replaced.
    Passes(Rollout),
}

fn trouble_of(
    look: &Look,
    workload: &Workload,
    pod: &Pod,
    surveys: &[&Survey<'_>],
) -> Option<Trouble> {
    let name = &pod.name;
    let is_outdated = !pod.is_updated && workload.is_observed;
    if is_outdated && is_stuck(look, pod) && (pod.is_held || !pod.returns_updated) {
        let failure = pod.failure(look.now, look.timing.ready_within)?;
        let remedy = if workload.hold == Some(Hold::OnDelete) {
            format!(
                "the strategy OnDelete keeps it from being replaced; run `kubectl delete pod {name}`"
            )
        } else if pod.is_held {
            format!("{} holds it back", workload.description)
        } else {
            format!(
                "it would come back on that template; give {} a `rollingUpdate` block in its update strategy",
                workload.description
            )
        };
        let text = format!("the pod {name} has an earlier template and {failure}, and {remedy}");
        return Some(Trouble::NeedsAPerson(Rollout::Failed(text)));
    }
    if let Some(hindrance) = pod.hindrance {
        return Some(Trouble::NeedsAPerson(Rollout::Pending(format!(
            "the pod {name} {hindrance}, which other files would not change, so nothing is rolled back; see \
             `kubectl describe pod`"
        ))));
    }

    let on_the_files = surveys
        .iter()
        .find_map(|survey| survey.failure_on_the_files(workload, pod));
    let failure = on_the_files.or_else(|| pod.failure(look.now, look.timing.ready_within))?;
    let mut text = format!("the pod {name} {failure}");
    let is_about_to_change = surveys.iter().any(|survey| {
        let is_on_the_files = match survey.runs(workload, pod) {
            Runs::Wanted => true,
            Runs::AwaitsReload => survey.failure_on_the_files(workload, pod).is_some(),
            Runs::Older | Runs::AwaitsCopy => false,
        };
        survey.record.is_rejected() || !is_on_the_files
    });
    if is_outdated || is_about_to_change {
        return Some(Trouble::Passes(Rollout::Failed(text)));
    }

    let changed = surveys.iter().find(|survey| survey.record.trial.is_some());
    if let Some(survey) = changed.or(surveys.first()) {
        let why = survey.why_the_files_stay(workload, pod);
        text += &format!("; nothing is rolled back, since {why}");
    }
    let mut reloaded_keys = Vec::new();
    for survey in surveys {
        reloaded_keys.extend(survey.record.reloaded_keys.iter().cloned());
    }
    if !reloaded_keys.is_empty() {
        let keys = listed(&reloaded_keys);
        text += &format!("; these have only been reloaded since the pods last started: {keys}");
    }
    text += "; read the pod's log, and correct the cause";
    Some(Trouble::NeedsAPerson(Rollout::Failed(text)))
}

/// The first few keys, for people.
pub(super) fn listed(keys: &[String]) -> String {
    let (shown, rest) = keys.split_at(keys.len().min(MOST_KEYS_IN_A_MESSAGE));
    let mut text = format!("`{}`", shown.join("`, `"));
    if !rest.is_empty() {
        text += &format!(" and {} more", rest.len());
    }
    text
}
