//! The planner that takes files to running pods. [`plan`] turns a [`Look`] at one owner into a [`Plan`].
//!
//! It is pure: even the time is an input. `occ-driver-k8s` takes the look and carries the steps out, so an operator's
//! author needs nothing of this module. A seeded simulation holds every plan to these rules:
//!
//! 1. A change that fails has reached at most one pod, or as many as the workload's own strategy replaces at once.
//! 2. No ready pod is taken down while another of the owner's pods is down, and then only by an eviction.
//! 3. What a person has set on a workload holds: a pause, a partition, `OnDelete` and `minReadySeconds`.
//! 4. The status never claims more than the pods run.
//! 5. Once the disturbances end, the pods reach the wanted files or the last healthy ones, and no step follows.

// To follow a plan, start at `planner`. It has `live_copies` choose what the pods mount, and `survey` say what each pod
// runs. `evidence` judges the change under way, `checks`, `reloads`, `templates`, `replacing` and `restarts` add steps,
// and `status` reports. `holds` decides when a change that the pass has kept back may go, and asks the `fleet`.
mod checks;
mod evidence;
mod fleet;
mod fleet_turn;
mod holds;
mod live_copies;
mod look;
mod note;
mod pace;
mod planner;
mod pod;
mod record;
mod reloads;
mod replacing;
mod restarts;
mod status;
mod survey;
mod templates;

use std::time::Duration;

pub use checks::{Check, CheckOutcome, CheckRecord};
pub use fleet::Fleet;
pub use holds::{ChangePart, HoldRecord, Holds};
use jiff::Timestamp;
pub use look::{
    Caution, Content, Hold, LiveCopy, Look, Mounted, Objects, Obstacle, PodList, Reloading, Source,
    Target, Timing, Workload, Writing,
};
pub use note::{Answer, Note};
pub use planner::{Plan, Step, needs_pods, plan};
pub use pod::{Hindrance, Lag, Pod, Readiness};
pub use record::{Duty, Lead, Record, Trial};
pub use status::Counts;

/// This is zero if another machine's clock puts `earlier` in the future.
fn time_between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}
