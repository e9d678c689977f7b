//! What a pod's annotation says about its latest reload.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Pod, Timing, time_between};

/// A nudged kubelet refreshes a pod's files in about half a second. Until this time has passed, what a program says of
/// the files on its disk may be about the earlier ones.
pub(super) const FILES_ARRIVE_WITHIN: Duration = Duration::from_secs(4);

/// One pod's turn to reload. It is stored on the pod, and storing it also has the kubelet refresh the pod's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Note {
    /// This tells the change apart from an earlier one to the same settings.
    pub(super) files_changed: Timestamp,
    /// When the turn began.
    pub(super) asked: Timestamp,
    pub(super) proved: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) proved_at: Option<Timestamp>,
    /// Whether the pod was ready when the turn began.
    #[serde(default)]
    pub(super) was_ready: bool,
    /// Whether no pod of its workload had served on the files by then.
    #[serde(default)]
    pub(super) was_canary: bool,
    /// How often its containers had ended by then.
    #[serde(default)]
    pub(super) ends: u32,
    /// Whether the turn has cut short an earlier one, whose files may yet make the pod fail.
    #[serde(default)]
    pub(super) runs_untried_files: bool,
    /// Whether the program has answered at all, and so may have loaded the files.
    #[serde(default)]
    pub(super) was_reached: bool,
    /// Whether the program has been seen on its earlier files after the time for a reload.
    #[serde(default)]
    pub(super) is_overdue: bool,
    /// What the program said last, unless it has loaded the files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) answer: Option<Answer>,
}

/// What has come of asking a program to reload. Each text is a reason for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    /// It reports the wanted digest.
    Loaded,
    /// It was reached, and has not shown that it runs the files.
    NotYet(String),
    /// It was told to reload, and has not answered since.
    Silent(String),
    /// It does not accept the files.
    Refused(String),
    /// It can take the files only when it starts.
    NeedsRestart(String),
    /// It could not be asked.
    Unreachable(String),
}

impl Note {
    pub(super) fn new(pod: &Pod, files_changed: Timestamp, now: Timestamp) -> Self {
        Self {
            files_changed,
            asked: now,
            proved: false,
            proved_at: None,
            was_ready: pod.is_ready(),
            was_canary: false,
            ends: pod.ends,
            runs_untried_files: false,
            was_reached: false,
            is_overdue: false,
            answer: None,
        }
    }

    /// The note to store once the program has given this answer.
    #[must_use]
    pub fn after(&self, answer: Answer, now: Timestamp, timing: &Timing) -> Self {
        let mut note = self.clone();
        let waited = time_between(self.asked, now);
        if !matches!(answer, Answer::Unreachable(_)) {
            note.was_reached = true;
        }
        note.answer = match answer {
            Answer::Loaded => {
                note.proved = true;
                note.proved_at = Some(now);
                None
            }
            Answer::Refused(reason) | Answer::NeedsRestart(reason)
                if waited < FILES_ARRIVE_WITHIN =>
            {
                Some(Answer::NotYet(reason))
            }
            // A program may need a moment after it was told, so one such answer after a long pause proves nothing.
            Answer::NotYet(reason) if self.is_overdue => {
                let seconds = timing.reload_within.as_secs();
                Some(Answer::Refused(format!("after {seconds} s, {reason}")))
            }
            Answer::NotYet(reason) => {
                note.is_overdue = waited >= timing.reload_within;
                Some(Answer::NotYet(reason))
            }
            other => Some(other),
        };
        note
    }

    /// Whether every try has failed before it got to the program.
    pub(super) fn is_unreachable(&self) -> bool {
        !self.was_reached && self.answer.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn asked_at_zero() -> Note {
        let stored = r#"{"filesChanged": "1970-01-01T00:00:00Z", "asked": "1970-01-01T00:00:00Z", "proved": false}"#;
        serde_json::from_str(stored).unwrap()
    }

    #[test]
    fn a_refusal_counts_only_once_the_files_have_had_time_to_arrive() {
        let refusal = Answer::Refused("line 3".into());
        let timing = Timing::default();
        let early = asked_at_zero().after(refusal.clone(), at(1), &timing);
        assert_eq!(early.answer, Some(Answer::NotYet("line 3".into())));
        let late = early.after(refusal.clone(), at(5), &timing);
        assert_eq!(late.answer, Some(refusal));
    }

    #[test]
    fn a_program_that_stays_on_its_earlier_files_has_refused_at_the_second_late_answer() {
        let not_yet = Answer::NotYet("it runs others".into());
        let timing = Timing::default();
        let first = asked_at_zero().after(not_yet.clone(), at(500), &timing);
        assert_eq!(first.answer, Some(not_yet.clone()));
        let second = first.after(not_yet, at(501), &timing);
        let refusal = Answer::Refused("after 120 s, it runs others".into());
        assert_eq!(second.answer, Some(refusal));
    }
}
