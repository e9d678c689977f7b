use std::{fmt, time::Duration};

use super::{
    Condition, ConditionKind, Event, Outcome, Reason, Revision, Write,
    outcome::{RETRY, announcement_key},
    planner::View,
};
use crate::{Findings, drift::Report, model::Pointer};

/// What to do next.
#[derive(Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "one lives at a time, briefly")]
#[must_use]
pub enum Plan<'a> {
    /// Nothing: the pass is over.
    Done(Outcome),
    /// Ask the target whether it would take the write, then call [`Pending::tried`].
    DryRun(Pending<'a>),
    /// Carry the write out, then call [`Pending::written`] or [`Pending::failed`].
    Write(Pending<'a>),
}

/// Why a target did not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// It does not accept the document. Places that are JSON Pointers are attributed to their objects.
    Rejected(Findings),
    /// It belongs to someone else.
    NotOwned(String),
    /// It cannot be reached or used just now.
    Unavailable(String),
    /// A rule of its server's, such as an admission policy or a quota, forbids the write.
    Refused(String),
    /// Its server has too many requests.
    Throttled {
        /// What could not be done.
        message: String,
        /// How long the server asks us to wait.
        retry_after: Duration,
    },
}

/// A write that was decided on, and waits for its result.
#[must_use]
pub struct Pending<'a> {
    pub(super) view: View<'a>,
    pub(super) write: Write,
    pub(super) report: Report,
    /// Names the edit of someone else's that the write undoes.
    pub(super) drift: Option<Event>,
}

impl Pending<'_> {
    /// The write.
    pub fn write(&self) -> &Write {
        &self.write
    }

    /// The revision that the write would destroy, if it is not ours. Keep it in the history first.
    pub fn overwrites(&self) -> Option<&Revision> {
        self.view.at.live.filter(|_| !self.view.live_is_ours)
    }

    /// The outcome after a dry run, given the findings if the target rejected it.
    pub fn tried(self, rejection: Option<Findings>) -> Outcome {
        match rejection {
            Some(findings) => self.failed(&Failure::Rejected(findings)),
            None => self.view.observed(self.report),
        }
    }

    /// The outcome after a dry run that failed. Only a refusal says something about the document.
    pub fn tried_in_vain(self, failure: &Failure) -> Outcome {
        match failure {
            Failure::Rejected(_) | Failure::Refused(_) => self.failed(failure),
            _ => self.tried(None),
        }
    }

    /// The outcome after the write, given the revision as the target now serves it.
    pub fn written(self, stored: Revision) -> Outcome {
        let mut outcome = self.view.after_write(&self.write, stored);
        let is_news = |drift: &Event| !outcome.already_announced.contains(&announcement_key(drift));
        let drift = self.drift.filter(is_news);
        outcome.events.splice(0..0, drift);
        Outcome {
            report: Some(self.report),
            ..outcome
        }
    }

    /// The outcome when the write did not happen, or may not have.
    pub fn failed(self, failure: &Failure) -> Outcome {
        let mut outcome = self.view.failed(failure);
        self.view
            .set_parts_by(&mut outcome, &self.report, Reason::Blocked);
        for finding in if let Failure::Rejected(findings) = failure {
            &findings[..]
        } else {
            &[]
        } {
            let place = finding
                .place()
                .and_then(|place| place.parse::<Pointer>().ok());
            if let Some(culprit) = place.and_then(|place| self.view.at.desired.owners.of(&place)) {
                let invalid = Condition::new(
                    ConditionKind::Applied,
                    false,
                    Reason::Invalid,
                    finding.to_string(),
                );
                outcome.parts.insert(culprit.to_owned(), invalid);
            }
        }
        // If the write did land, the next pass finds no drift, so it is reported now.
        self.drift
            .into_iter()
            .for_each(|drift| outcome.announce(drift));
        Outcome {
            report: Some(self.report),
            ..outcome
        }
    }
}

impl fmt::Debug for Pending<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending")
            .field("write", &self.write)
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}

impl View<'_> {
    pub(super) fn failed(&self, failure: &Failure) -> Outcome {
        let mut outcome = match failure {
            Failure::Rejected(findings) => self.problem(Reason::Invalid, findings.to_string()),
            Failure::NotOwned(why) => self.problem(Reason::NotOwned, why),
            Failure::Refused(why) => {
                let mut outcome = self.problem(Reason::Refused, why);
                outcome.look_within(RETRY);
                outcome
            }
            Failure::Unavailable(why) => self.outage(Reason::Unavailable, why),
            Failure::Throttled {
                message,
                retry_after,
            } => Outcome {
                retry_after: Some(*retry_after),
                ..self.outage(Reason::Throttled, message)
            },
        };
        self.set_parts(
            &mut outcome,
            false,
            Reason::Blocked,
            "the target cannot be written",
        );
        outcome
    }

    fn outage(&self, reason: Reason, message: &str) -> Outcome {
        let mut outcome = self.outcome(false, reason, message);
        // An outage settles nothing, so what was announced before it still stands.
        let earlier = self
            .at
            .record
            .announced
            .iter()
            .filter(|key| !outcome.record.announced.contains(key));
        let earlier: Vec<String> = earlier.take(8).cloned().collect();
        outcome.record.announced.extend(earlier);
        outcome.record.announced.sort();
        outcome.look_within(RETRY);
        outcome
    }
}
