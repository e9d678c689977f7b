//! What the planner knows about one pod.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use jiff::Timestamp;

use super::{Note, Objects, time_between};

/// One pod of a workload.
#[derive(Clone, Debug)]
pub struct Pod {
    /// Its name.
    pub name: String,
    /// Whether its successor takes over its name and its data, as in a StatefulSet.
    pub keeps_its_name: bool,
    /// When it was created, in whole seconds.
    pub created: Timestamp,
    /// When it should have ended, if it has been deleted.
    pub ends_by: Option<Timestamp>,
    /// Whether its workload's [hold](super::Hold) covers it.
    pub is_held: bool,
    /// Whether it was made from the template that its workload has now.
    pub is_updated: bool,
    /// Whether its successor would be made from that template.
    pub returns_updated: bool,
    /// Whether it serves.
    pub readiness: Readiness,
    /// Why its program is not back, although the pod is ready.
    pub lag: Option<Lag>,
    /// How often one of its containers has ended.
    pub ends: u32,
    /// How a container last ended, if the pod is not ready and has just failed to start again. The text is for people, and
    /// leaves out the program's last words, since they may quote a secret.
    pub crash: Option<String>,
    /// What keeps it from starting, whatever its files are.
    pub hindrance: Option<Hindrance>,
    /// The images of its containers.
    pub images: BTreeSet<String>,
    /// A digest of all that its template gave it, apart from the files.
    pub shape: String,
    /// By the target's name, what it mounts.
    pub files: BTreeMap<String, Objects>,
    /// By the target's name, what it was last asked to reload.
    pub notes: BTreeMap<String, Note>,
}

/// Whether a pod serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// None of its containers has started.
    NotStarted,
    /// It has been running since this time, and is not ready.
    NotReadySince(Timestamp),
    /// It has been ready since this time.
    ReadySince(Timestamp),
}

/// What the author's test of recovery has said about a ready pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lag {
    /// Its program has yet to catch up.
    Behind,
    /// Its program cannot be asked, for this reason.
    Unknown(String),
}

/// What keeps a pod from starting. It displays as the rest of a sentence about the pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// An image cannot be pulled.
    CannotPull,
    /// No node takes the pod.
    CannotSchedule,
    /// A container cannot be created, as when a Secret for its variables is missing.
    CannotCreate,
}

impl Pod {
    /// The place in its workload that it shares with its predecessors. Pods without lasting names all share one.
    pub(super) fn seat(&self) -> &str {
        if self.keeps_its_name { &self.name } else { "*" }
    }

    pub(super) fn is_ending(&self) -> bool {
        self.ends_by.is_some()
    }

    pub(super) fn is_ready(&self) -> bool {
        matches!(self.readiness, Readiness::ReadySince(_))
    }

    /// `None` if it is not ready.
    pub(super) fn time_ready(&self, now: Timestamp) -> Option<Duration> {
        match self.readiness {
            Readiness::ReadySince(since) => Some(time_between(since, now)),
            _ => None,
        }
    }

    /// Whether it was created at this time or later. Its own time of creation lacks the fraction of a second.
    pub(super) fn is_newer_than(&self, time: Timestamp) -> bool {
        self.created.as_second() >= time.as_second()
    }

    /// How it has failed, as the rest of a sentence about the pod.
    pub(super) fn failure(&self, now: Timestamp, ready_within: Duration) -> Option<String> {
        if self.hindrance.is_some() {
            return None;
        }
        if let Some(crash) = &self.crash {
            return Some(format!("keeps crashing: {crash}"));
        }
        match self.readiness {
            Readiness::NotReadySince(since) if time_between(since, now) >= ready_within => {
                Some(format!("was not ready within {} s", ready_within.as_secs()))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CannotPull => "cannot pull its image",
            Self::CannotSchedule => "cannot be scheduled",
            Self::CannotCreate => "cannot create one of its containers",
        })
    }
}
