//! The planner's settings, and the choice among the policies.

use std::time::Duration;

use super::{Failure, ManagementPolicy, Plan, Situation, assessment::Assessment};
use crate::{
    Finding,
    model::{DigestKey, WriterId},
};

/// Decides what a management policy does with a target.
///
/// ```
/// use occ::jiff::Timestamp;
/// use serde_json::json;
/// use occ::management::{Desired, ManagementPolicy, Plan, Planner, Record, Revision, Situation, Version};
///
/// let planner = Planner::new("shop-operator".parse()?);
/// let desired = Desired::new(json!({"workers": 2}));
/// let record = Record::default();
/// let situation = Situation {
///     policy: ManagementPolicy::Enforce,
///     desired: &desired,
///     record: &record,
///     now: Timestamp::UNIX_EPOCH,
///     live: None,
///     unreadable: None,
///     base: None,
///     target_name: None,
/// };
///
/// // The target is empty, so Enforce asks for a write.
/// let Plan::Write(pending) = planner.plan(situation, "operation-1") else { unreachable!() };
/// let write = &pending.write;
///
/// // Carry the write out, and tell the planner what the target holds now.
/// let stored = Revision::new(write.document().clone(), Version::new("1"))
///     .written_with(Some(write.stamp().clone()));
/// let outcome = pending.written(stored);
/// assert_eq!(outcome.applied().status, Some(true));
/// # Ok::<(), occ::Finding>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
#[non_exhaustive]
pub struct Planner {
    /// Who it writes as.
    pub writer: WriterId,
    /// The key for fingerprints of secrets, and for digests of documents that have `secret` rules.
    pub digest_key: Option<DigestKey>,
    /// How long to wait between looks when nothing changes.
    pub interval: Duration,
    /// Whether Seed fills a target again after it was emptied. By default "once" means once.
    pub reseeds_when_wiped: bool,
}

impl Planner {
    /// A planner that writes as `writer`, and looks again every five minutes.
    pub fn new(writer: WriterId) -> Self {
        Self {
            writer,
            digest_key: None,
            interval: Duration::from_secs(300),
            reseeds_when_wiped: false,
        }
    }

    /// Decides what to do. `operation` is a unique id for the write, should there be one.
    pub fn plan<'a>(&'a self, situation: Situation<'a>, operation: &str) -> Plan<'a> {
        let assessment = Assessment::new(self, situation);
        if let Some(failure) = situation.unreadable {
            let mut outcome = assessment.failed(failure);
            outcome.parts.clear();
            return Plan::Done(outcome);
        }
        let document = match &situation.desired.document {
            Ok(document) => document,
            Err(findings) => return Plan::Done(assessment.invalid(findings)),
        };
        if situation.desired.differ.has_secrets() && self.digest_key.is_none() {
            return Plan::Done(assessment.invalid(&missing_key().into()));
        }
        // Observe writes nothing, so it may look at a target that is somebody else's.
        if situation.policy != ManagementPolicy::Observe
            && let Some(why) = situation.live.and_then(|live| live.why_not_ours.as_deref())
        {
            return Plan::Done(assessment.failed(&Failure::NotOwned(why.to_owned())));
        }
        match situation.policy {
            ManagementPolicy::Enforce => assessment.enforce(document, operation),
            ManagementPolicy::Observe => assessment.observe(document, operation),
            ManagementPolicy::Seed => assessment.seed(document, operation),
        }
    }
}

pub(super) fn missing_key() -> Finding {
    Finding::error(
        "digest-key",
        "the configuration holds secrets, and the operator has no key to fingerprint them with",
        "the operator's author must set `Planner::digest_key`",
    )
}
