//! What one pass over one target reports: its conditions, its events, and when to look again.

use std::{collections::BTreeMap, fmt, time::Duration};

use super::{Record, Revision};
use crate::{drift::Report, model::Digest};

/// What a [`Condition`] is about. It displays as the condition's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ConditionKind {
    /// The target holds what the policy asks for.
    ConfigApplied,
    /// The target's secret store holds the desired secrets.
    SecretsSynced,
    /// The target refuses other writers.
    WriterLocked,
    /// The target holds the part that one object rendered.
    Applied,
    /// One switch is on.
    SwitchedOn,
    /// The files are applied, and the workloads have rolled out.
    Ready,
    /// Every pod runs the current files.
    PodsCurrent,
}

/// Why a condition or event is what it is. It displays as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// Our revision is in the target.
    Applied,
    /// Our revision is in the target, and it replaced someone else's edit.
    DriftCorrected,
    /// Under Observe, the target matches.
    InSync,
    /// The target differs.
    Drifted,
    /// The target has its document, and Seed leaves it alone.
    Seeded,
    /// The target was seeded, and has been emptied since.
    Wiped,
    /// The desired document could not be made, or the target rejects it.
    Invalid,
    /// The input was accepted, with warnings.
    Questionable,
    /// The target changes what we write, so writing again would not help soon.
    NotConverging,
    /// Another writer keeps undoing our writes.
    Contested,
    /// The target belongs to someone else.
    NotOwned,
    /// The target cannot be reached or used just now.
    Unavailable,
    /// An edit of the target breaks protection, so it does not reach the pod.
    EditRefused,
    /// This object's part is in the target.
    InRevision,
    /// This object's part waits for a problem elsewhere.
    Blocked,
    /// The policy leaves this to others.
    NotManaged,
    /// Secrets or a switch are as desired.
    Synced,
    /// Someone else had changed a secret, and it was written back.
    SecretOverwritten,
    /// The writer lock is in force.
    Locked,
    /// The writer lock is wanted, but the target does not enforce it.
    LockInactive,
    /// An admission policy, a webhook or a quota refuses a write.
    Refused,
    /// The server has too many requests, and asks us to wait.
    Throttled,
    /// The snapshot that pods mount is gone, and cannot be made again just now.
    SnapshotMissing,
    /// A change waits for a window, an approval or the fleet, or Seed keeps the secret files as they are.
    Held,
    /// An overwritten edit or the applied document could not be kept.
    HistoryIncomplete,
    /// Something that the spec no longer asks for was deleted.
    Retired,
    /// The object is ready.
    FilesRolledOut,
    /// The object is not ready, for the reason that `ConfigApplied` gives.
    FilesNotApplied,
    /// The object is not ready, since a workload is still on its way.
    WorkloadsPending,
    /// The object is not ready, since a rollout or a Job has failed.
    WorkloadFailed,
    /// Pods failed on the files that the spec asks for, so they get the last healthy ones.
    RolledBack,
    /// Pods fail or cannot start, and going back is forbidden or would not help.
    NotRolledBack,
    /// Every pod runs the current files.
    AllPodsCurrent,
    /// Some pods have yet to reload or to restart.
    PodsBehind,
    /// A pod was evicted or deleted, so that its workload makes a new one.
    PodReplaced,
    /// The object has failed on a change that the operator caused, so no further object gets that.
    FleetStopped,
    /// A program that was asked to reload can take its files only when it starts.
    RestartNeeded,
}

impl fmt::Display for ConditionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

/// A state to report, in the shape of a Kubernetes condition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Condition {
    /// What it is about.
    pub kind: ConditionKind,
    /// Whether it holds. `None` is unknown.
    pub status: Option<bool>,
    /// Why.
    pub reason: Reason,
    /// For people. It names places, never values.
    pub message: String,
}

impl Condition {
    /// A condition with these parts.
    pub fn new(
        kind: ConditionKind,
        status: impl Into<Option<bool>>,
        reason: Reason,
        message: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            status: status.into(),
            reason,
            message: message.into(),
        }
    }

    /// The status as Kubernetes spells it: `True`, `False` or `Unknown`.
    fn status_text(&self) -> &'static str {
        match self.status {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}={} {}: {}",
            self.kind,
            self.status_text(),
            self.reason,
            self.message
        )
    }
}

/// Something that happened, in the shape of a Kubernetes event.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Whether it needs attention.
    pub is_warning: bool,
    /// What happened.
    pub reason: Reason,
    /// For people. It names places, never values.
    pub message: String,
}

impl Event {
    /// An event of normal work.
    pub fn normal(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            is_warning: false,
            reason,
            message: message.into(),
        }
    }

    /// An event that needs attention.
    pub fn warning(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            is_warning: true,
            reason,
            message: message.into(),
        }
    }
}

/// The result of one pass over one target.
#[derive(Clone, Debug)]
#[must_use = "it holds any failure, and the record for the next pass"]
#[non_exhaustive]
pub struct Outcome {
    pub(super) applied: Condition,
    /// The condition `SecretsSynced`, if there is something to say of secrets.
    pub secrets: Option<Condition>,
    /// The condition `WriterLocked`, if the target has a lock.
    pub lock: Option<Condition>,
    /// The `Applied` condition of each object that rendered a part. It is empty while the target cannot
    /// be read: leave those objects as they are.
    pub parts: BTreeMap<String, Condition>,
    /// The `SwitchedOn` condition of each switch.
    pub switches: BTreeMap<String, Condition>,
    /// The events to send. A warning that the previous pass sent is not among them.
    pub events: Vec<Event>,
    pub(super) record: Record,
    /// When to look again, if nothing changes before. A longer `retry_after` comes first.
    pub next_look: Duration,
    /// The pause that the target's server has asked for, if it has.
    pub retry_after: Option<Duration>,
    /// How the target differed when it was compared, before any write.
    pub report: Option<Report>,
    /// The revision of the target that pods should get: ours under Enforce, whatever the target holds under Seed, and
    /// none under Observe. It is also `None` after a problem.
    pub settled: Option<Revision>,
    /// Under Seed, the revision that we last wrote, if it is known. The rest of the target is other people's doing.
    pub last_applied: Option<Revision>,
    /// Whether this pass wrote the document.
    pub wrote: bool,
    /// The [keys](announcement_key) of the warnings that the previous pass sent.
    pub(super) already_announced: Vec<String>,
}

/// How soon to try again after an outage.
pub(super) const RETRY: Duration = Duration::from_secs(10);

impl Outcome {
    /// An outcome with this `ConfigApplied`, for files that have no target. `previous` is the record of the last pass.
    pub fn new(applied: Condition, previous: &Record, next_look: Duration) -> Self {
        Self {
            applied,
            secrets: None,
            lock: None,
            parts: BTreeMap::new(),
            switches: BTreeMap::new(),
            events: Vec::new(),
            record: Record {
                announced: Vec::new(),
                ..previous.clone()
            },
            next_look,
            retry_after: None,
            report: None,
            settled: None,
            last_applied: None,
            wrote: false,
            already_announced: previous.announced.clone(),
        }
    }

    /// The `ConfigApplied` condition.
    pub fn applied(&self) -> &Condition {
        &self.applied
    }

    /// The same, for a driver that has more to say in it.
    pub fn applied_mut(&mut self) -> &mut Condition {
        &mut self.applied
    }

    /// The conditions for the owner: `ConfigApplied`, and `SecretsSynced` and `WriterLocked` where known.
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        std::iter::once(&self.applied)
            .chain(&self.secrets)
            .chain(&self.lock)
    }

    /// What to store, and to give to the next pass.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The record, for a driver that has more to remember in it.
    pub fn record_mut(&mut self) -> &mut Record {
        &mut self.record
    }

    /// Sends a warning about a lasting state, unless the previous pass sent the same.
    pub fn announce(&mut self, event: Event) {
        let key = announcement_key(&event);
        if !self.already_announced.contains(&key) {
            self.events.push(event);
        }
        if !self.record.announced.contains(&key) {
            self.record.announced.push(key);
        }
    }

    pub(super) fn look_within(&mut self, wait: Duration) {
        self.next_look = self.next_look.min(wait);
    }
}

/// A short digest by which the record remembers that a warning was sent.
pub(super) fn announcement_key(event: &Event) -> String {
    Digest::of_bytes(format!("{}: {}", event.reason, event.message)).short(12)
}
