//! All that the planner knows about one owner.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use jiff::Timestamp;

use super::{Check, CheckOutcome, CheckRecord, Holds, Lead, Pod, Record};
use crate::management::Rollout;

/// The names of the ConfigMap and the Secret that hold one version of a target's files.
pub type Objects = BTreeSet<String>;

/// One owner's targets, workloads and pods at one moment.
#[derive(Clone, Debug)]
pub struct Look {
    /// When the look was taken.
    pub now: Timestamp,
    /// How long each stage may take.
    pub timing: Timing,
    /// How much the operator wants done for its pods.
    pub caution: Caution,
    /// Whether the management policy is Observe. Only the author's own workloads are then written.
    pub only_observes: bool,
    /// The targets whose files pods may mount.
    pub targets: Vec<Target>,
    /// Every workload of the owner, in the order in which they take a change.
    pub workloads: Vec<Workload>,
    /// Whether the workloads have their pods filled in.
    pub pods: PodList,
    /// Which workload the others wait for.
    pub lead: Lead,
    /// What the pass has kept back for a window, an approval or the fleet.
    pub holds: Holds,
    /// The program's own checks of the files and the images that the pods are to run.
    pub wanted_checks: Vec<Check>,
    /// What the last plan left of checks, oldest first.
    pub check_records: Vec<CheckRecord>,
    /// By the check's id, what each checking pod that exists shows.
    pub checking_pods: BTreeMap<String, CheckOutcome>,
    /// Whether a user has said that the program's say in restarts does not count for this change.
    pub skips_gate: bool,
}

/// How long each stage of a rollout may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// A pod has served on new files once it has been ready on them for this long.
    pub healthy_after: Duration,
    /// A running pod that is not ready after this long has failed.
    pub ready_within: Duration,
    /// A program that answers, and still has its earlier files after this long, has refused the new ones.
    pub reload_within: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            healthy_after: Duration::from_secs(30),
            ready_within: Duration::from_secs(600),
            // Even a kubelet that ignores the nudge refreshes the files within this time.
            reload_within: Duration::from_secs(120),
        }
    }
}

/// How much is done for the pods. Each variant includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caution {
    /// Pods are looked at only to reload them.
    None,
    /// Workloads take a change in turn, failures are reported, and stuck pods are replaced.
    JudgePods,
    /// Files on which pods fail are also taken back.
    GoBack,
}

/// What is known of the pods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodList {
    /// They were not listed, since [`needs_pods`](super::needs_pods) saw no need.
    Skipped,
    /// They were listed just now.
    Read,
    /// They could not be listed, for this reason.
    Unreadable(String),
}

/// One target, with the files that its pods are to run.
#[derive(Clone, Debug)]
pub struct Target {
    /// The name that the author has given it.
    pub name: String,
    /// Targets that change only together have the same text here.
    pub group: String,
    /// What the last plan left. It is `None` for a new target.
    pub record: Option<Record>,
    /// The digest of the settings that the pods are to run.
    pub digest: String,
    /// The snapshot that holds them.
    pub snapshot: Objects,
    /// Where they come from.
    pub source: Source,
    /// The keys in which they differ from the last healthy files, or what forbids going back to those.
    pub way_back: Result<Vec<String>, Obstacle>,
    /// The keys in which they differ from the files of pods that must restart.
    pub keys_awaiting_restart: Vec<String>,
    /// Whether a Job must succeed on them before any pod sees them.
    pub awaits_job: bool,
    /// It is `None` unless the pods reload.
    pub reloading: Option<Reloading>,
}

/// Where a target's files come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// They are what the spec asks for.
    Spec,
    /// The spec's files were rejected, so these are the last healthy values with today's secrets.
    LastHealthy,
    /// The spec is invalid, so these are earlier values with today's secrets.
    LastGood,
    /// This pass has made no files, so those of the record stand.
    Record,
}

/// Why failed files are not rolled back. It displays as a clause that can follow "since".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// There is nothing to go back to.
    NeverHealthy,
    /// This key must not be changed back.
    OneWayKey(String),
    /// Going back would give the pods the very settings that they have.
    SameSettings,
    /// The last healthy files cannot be made again, for this reason.
    CannotRestore(String),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeverHealthy => f.write_str("no earlier files were ever healthy"),
            Self::OneWayKey(key) => write!(f, "the change of `{key}` cannot be undone"),
            Self::SameSettings => {
                f.write_str("only secrets have changed, and the earlier ones may have been revoked")
            }
            Self::CannotRestore(why) => {
                write!(f, "the last healthy files cannot be restored ({why})")
            }
        }
    }
}

/// The live copies of a target whose pods reload.
#[derive(Clone, Debug)]
pub struct Reloading {
    /// The name that all files with these settings for the program's start share.
    pub shared_name: String,
    /// A name for these very files, for when they must not reach the pods of another copy.
    pub own_name: String,
    /// By name, each copy that a pod or a template mounts, and whose settings for the start are the wanted ones.
    pub copies: BTreeMap<String, LiveCopy>,
    /// Whether the author has given the calls with which pods are asked.
    pub can_ask: bool,
}

/// The mutable objects that pods which reload mount in place of a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveCopy {
    /// What they hold.
    pub content: Content,
    /// When they were last changed in place, if ever.
    pub changed: Option<Timestamp>,
    /// Whether that change undid an edit. A program may then report the right digest while it runs other values.
    pub was_mended: bool,
    /// Whether they lack values that no running pod needs, although they have all others that are wanted.
    pub lacks_values_for_the_next_start: bool,
}

/// What a live copy holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// The files that the pods are to run.
    Wanted,
    /// Another version of the files.
    Other,
    /// Somebody has edited or deleted it.
    Damaged,
}

/// A Deployment, or anything else that keeps pods running from a template.
#[derive(Clone, Debug)]
pub struct Workload {
    /// It is unique among the owner's workloads, such as `StatefulSet/db`.
    pub id: String,
    /// What messages call it.
    pub description: String,
    /// When it was created.
    pub created: Timestamp,
    /// How far its controller says that it has got.
    pub progress: Rollout,
    /// Whether its controller has seen its newest template.
    pub is_observed: bool,
    /// How many pods it should have.
    pub wanted_pods: usize,
    /// What a person has set to keep changes from its pods.
    pub hold: Option<Hold>,
    /// Whether its controller waits for a pod that is down, even if that pod is outdated.
    pub waits_for_unready_pods: bool,
    /// Whether its controller leaves it to occ to replace outdated pods.
    pub is_restarted_by_occ: bool,
    /// Its `minReadySeconds`.
    pub min_ready: Duration,
    /// How long its pods' readiness probes need to fail.
    pub probe_time: Duration,
    /// The images in its template.
    pub images: BTreeSet<String>,
    /// What the author's code has asked for in this pass.
    pub writing: Writing,
    /// By the target's name, the files in its template.
    pub files: BTreeMap<String, Mounted>,
    /// Its pods, in the order of their ordinals.
    pub pods: Vec<Pod>,
}

/// What a person has set on a workload to keep changes from its pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// Its rollout is paused.
    Paused,
    /// Its pods are updated only when a person deletes them.
    OnDelete,
    /// This many of its first pods are left as they are.
    Partition(usize),
}

/// What the author's code has asked for a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writing {
    /// It has not applied it, or the pass has failed, or the spec is invalid.
    NotAsked,
    /// It has applied the template that the workload has.
    SameTemplate,
    /// It has applied a template that differs only in the files that it mounts. That is not written yet.
    OtherFiles,
    /// It has applied a template that differs in more, such as the image. That is not written yet.
    OtherTemplate,
}

/// One target's files in a workload's template.
#[derive(Clone, Debug)]
pub struct Mounted {
    /// What the template on the server has.
    pub present: Objects,
    /// The parts of the target's snapshot that it should have. If the pods reload, the plan chooses a copy instead.
    pub wanted: Objects,
}

impl Workload {
    /// Its pods, without those that have been deleted and have yet to end.
    pub(super) fn lasting_pods(&self) -> impl DoubleEndedIterator<Item = &Pod> {
        self.pods.iter().filter(|pod| !pod.is_ending())
    }

    pub(super) fn is_rolled_out(&self) -> bool {
        self.progress == Rollout::Done
    }

    pub(super) fn has_unwritten_template(&self) -> bool {
        matches!(self.writing, Writing::OtherFiles | Writing::OtherTemplate)
    }
}
