//! Management policies: who owns a target, and what to do when it differs.
//!
//! The [`Planner`] decides from values alone, the time among them. `occ-driver`'s `Reconciler` reads the
//! target, asks the planner, and carries the plan out; most operators use only that.
//!
//! | Word | Meaning here |
//! |---|---|
//! | Target | The one mutable copy of a configuration, such as a ConfigMap. People may edit it too |
//! | [`Desired`] | The document that the spec asks for |
//! | [`Revision`] | What the target holds at one moment. The current one is called *live* |
//! | [`Stamp`] | A note that is stored with each of our writes, and tells them from other people's |
//! | [`Record`] | What one pass leaves in the resource's status for the next |
//! | Part | The piece of a document that one object rendered, where several share a target |

mod assessment;
mod desired;
mod enforce;
mod observe_seed;
mod outcome;
mod parts;
mod places;
mod plan;
mod planner;
mod policy;
mod record;
mod revision;
mod rollout;
mod rollout_policy;
mod situation;

pub use desired::Desired;
pub use outcome::{Condition, ConditionKind, Event, Outcome, Reason};
pub use plan::{Failure, Pending, Plan};
pub use planner::Planner;
pub use policy::ManagementPolicy;
pub use record::{PushedSecret, Record};
pub use revision::{Revision, Stamp, Version, Write};
pub use rollout::Rollout;
pub use rollout_policy::RolloutPolicy;
pub(crate) use rollout_policy::Wait;
pub use situation::Situation;
