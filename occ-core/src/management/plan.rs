//! What the planner asks its caller to do, and how the caller says what came of it.

use std::{fmt, time::Duration};

use super::{
    Event, Outcome, Reason, Revision, Write, assessment::Assessment, outcome::announcement_key,
};
use crate::{Findings, drift::Report};

/// What to do next.
#[derive(Debug)]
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
#[non_exhaustive]
pub struct Pending<'a> {
    pub(super) assessment: Assessment<'a>,
    /// The write.
    pub write: Write,
    /// The revision that the write would destroy, if it is not ours. Keep it in the history first.
    pub overwrites: Option<&'a Revision>,
    pub(super) report: Report,
    /// The warning to send, if the write undoes someone else's edit.
    pub(super) drift: Option<Event>,
}

impl Pending<'_> {
    /// The outcome after a dry run, given its failure if it had one. Only a refusal says something about the document.
    pub fn tried(self, failure: Option<&Failure>) -> Outcome {
        match failure {
            Some(failure @ (Failure::Rejected(_) | Failure::Refused(_))) => self.failed(failure),
            _ => self.assessment.observed(self.report),
        }
    }

    /// The outcome after the write, given the revision as the target now serves it.
    pub fn written(self, stored: Revision) -> Outcome {
        let mut outcome = self.assessment.after_write(&self.write, stored);
        // An earlier attempt that failed may have sent this warning already.
        if let Some(drift) = self.drift
            && !outcome
                .already_announced
                .contains(&announcement_key(&drift))
        {
            outcome.events.insert(0, drift);
        }
        outcome.report = Some(self.report);
        outcome
    }

    /// The outcome when the write did not happen, or may not have.
    pub fn failed(self, failure: &Failure) -> Outcome {
        let mut outcome = self.assessment.failed(failure);
        self.assessment
            .mark_differing_parts(&mut outcome, &self.report, Reason::Blocked);
        if let Failure::Rejected(findings) = failure {
            self.assessment.mark_rejected_parts(&mut outcome, findings);
        }
        // If the write did land, the next pass finds no drift, so it is reported now.
        if let Some(drift) = self.drift {
            outcome.announce(drift);
        }
        outcome.report = Some(self.report);
        outcome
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
