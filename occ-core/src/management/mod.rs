//! Management policies: who owns a target, and what to do when it differs.
//!
//! The [`Planner`] decides from values alone, the time among them. `occ-driver`'s `Reconciler` reads the
//! target, asks the planner, and carries the plan out; most operators use only that.

mod desired;
mod enforce;
mod observe_seed;
mod outcome;
mod plan;
mod planner;
mod policy;
mod record;
mod revision;
mod secret_files;
mod secrets;
mod steps;
mod switches;
mod verdict;

pub use desired::Desired;
pub use outcome::{Condition, ConditionKind, Event, LockState, Outcome, Reason};
pub use plan::{Failure, Pending, Plan};
pub use planner::{Planner, Situation};
pub use policy::ManagementPolicy;
pub use record::Record;
pub use revision::{Revision, Stamp, Version, Write};
pub use secret_files::{SecretChange, SecretSources};
pub use secrets::SecretPlan;
pub use switches::SwitchPlan;
pub use verdict::{Rollout, Verdict};
