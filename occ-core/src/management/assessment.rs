//! What all three policies start from: whose document the target holds, and the outcomes they share.

use serde_json::Value;

use super::{
    Condition, ConditionKind, Event, Failure, ManagementPolicy, Outcome, Planner, Reason, Record,
    Situation, Stamp, Write,
    outcome::RETRY,
    places::list_places,
    planner::missing_key,
    record::{Applied, Cause},
};
use crate::{Findings, model::Digest};

/// How many earlier warnings a record keeps through an outage. The bound keeps the status small.
const MOST_KEPT_WARNINGS: usize = 8;

/// A situation, with what follows from the stamp and the record.
pub(super) struct Assessment<'a> {
    pub(super) planner: &'a Planner,
    pub(super) situation: Situation<'a>,
    /// Our latest write, by the stamp or the record, whichever is newer.
    pub(super) last_write: Option<Applied>,
    digests: Digests,
    pub(super) live_digest: Option<Digest>,
    /// Whether the target holds what our latest write left there.
    pub(super) live_is_ours: bool,
    /// The desired document of our latest write, if the caller has given the right one.
    pub(super) base: Option<&'a Value>,
}

/// How a target's documents are digested. A plain digest of a secret would let anyone test guesses.
#[derive(Clone, Copy)]
enum Digests {
    Plain,
    Keyed,
}

impl<'a> Assessment<'a> {
    pub(super) fn new(planner: &'a Planner, situation: Situation<'a>) -> Self {
        if situation.desired.differ.has_secrets() {
            return Self::with_digests(planner, situation, Digests::Keyed);
        }
        let plain = Self::with_digests(planner, situation, Digests::Plain);
        // An invalid document brings no rules, so only the stored digests show whether they are keyed.
        let may_be_keyed = situation.desired.document.is_err()
            && planner.digest_key.is_some()
            && !plain.confirms_a_stored_digest();
        if may_be_keyed {
            return Self::with_digests(planner, situation, Digests::Keyed);
        }
        plain
    }

    fn with_digests(planner: &'a Planner, situation: Situation<'a>, digests: Digests) -> Self {
        let mut assessment = Self {
            planner,
            situation,
            last_write: None,
            digests,
            live_digest: None,
            live_is_ours: false,
            base: None,
        };
        // Each of these needs those before it.
        assessment.live_digest = situation
            .live
            .and_then(|live| assessment.digest(&live.document));
        assessment.last_write = assessment.newest_known_write().cloned();
        assessment.live_is_ours =
            assessment.stamp_vouches_for_live() || assessment.record_vouches_for_live();
        assessment.base = assessment.confirmed_base();
        assessment
    }

    fn our_stamp(&self) -> Option<&'a Stamp> {
        let stamp = self.situation.live?.stamp.as_ref()?;
        (stamp.writer == self.planner.writer).then_some(stamp)
    }

    fn newest_known_write(&self) -> Option<&'a Applied> {
        let recorded = self.situation.record.applied.as_ref();
        let stamped = self.our_stamp().and_then(|stamp| stamp.applied.as_ref());
        match (recorded, stamped) {
            (Some(recorded), Some(stamped)) if recorded.revision > stamped.revision => {
                Some(recorded)
            }
            _ => stamped.or(recorded),
        }
    }

    fn stamp_vouches_for_live(&self) -> bool {
        let (Some(live), Some(stamp)) = (self.situation.live, self.our_stamp()) else {
            return false;
        };
        // An older stamp than the record's means that someone put an old copy back.
        let is_of_last_write = stamp.applied.is_some() && stamp.applied == self.last_write;
        let is_unedited = live.stamp_is_proof || Some(stamp.digest) == self.live_digest;
        is_of_last_write && is_unedited
    }

    fn record_vouches_for_live(&self) -> bool {
        let record = self.situation.record;
        record.applied == self.last_write
            && record.served.is_some()
            && record.served == self.live_digest
    }

    fn confirmed_base(&self) -> Option<&'a Value> {
        let base = self.situation.base?;
        let last_write = self.last_write.as_ref()?;
        (self.digest(base)? == last_write.desired).then_some(base)
    }

    /// Whether a digest that was made here equals a stored one, which shows that both are of one sort.
    fn confirms_a_stored_digest(&self) -> bool {
        let stamped = self
            .situation
            .live
            .and_then(|live| live.stamp.as_ref())
            .map(|stamp| stamp.digest);
        let recorded = self.situation.record.served;
        let is_live_known = self.live_digest.is_some()
            && (self.live_digest == stamped || self.live_digest == recorded);
        is_live_known || self.base.is_some()
    }

    /// `None` if the document may hold secrets and there is no key.
    pub(super) fn digest(&self, document: &Value) -> Option<Digest> {
        match self.digests {
            Digests::Plain => Some(Digest::of(document)),
            Digests::Keyed => self
                .planner
                .digest_key
                .as_ref()
                .map(|key| key.digest(document)),
        }
    }

    /// 0 if we have never written.
    fn last_write_number(&self) -> i64 {
        self.last_write.as_ref().map_or(0, |write| write.revision)
    }

    /// What messages call the target.
    pub(super) fn target_name(&self) -> &str {
        self.situation
            .target_name
            .unwrap_or("the live configuration")
    }

    /// Says that someone else changed these places.
    pub(super) fn describe_edit(&self, places: &str) -> String {
        format!("someone else changed {places} in {}", self.target_name())
    }

    /// The write that follows our last one. `corrected` is `desired` with the live values that stay.
    pub(super) fn next_write(
        &self,
        desired: &Value,
        corrected: Value,
        cause: Cause,
        repeats: i32,
        operation: &str,
    ) -> Result<Write, Findings> {
        let applied = Applied {
            revision: self.last_write_number().saturating_add(1),
            desired: self.digest(desired).ok_or_else(missing_key)?,
            cause,
            repeats,
            at: self.situation.now,
        };
        self.stamped_write(corrected, Some(applied), operation)
    }

    /// A write that replaces the live revision. A dry run has no `applied`, since it does not count.
    pub(super) fn stamped_write(
        &self,
        document: Value,
        applied: Option<Applied>,
        operation: &str,
    ) -> Result<Write, Findings> {
        let digest = self.digest(&document).ok_or_else(missing_key)?;
        let mut stamp = Stamp::new(self.planner.writer.clone(), operation, digest);
        stamp.applied = applied;
        let replaces = self.situation.live.map(|live| live.version().clone());
        Ok(Write::new(document, replaces, stamp))
    }

    /// An outcome whose `ConfigApplied` is true.
    pub(super) fn success(&self, reason: Reason, message: String) -> Outcome {
        self.outcome(Condition::new(
            ConditionKind::ConfigApplied,
            true,
            reason,
            message,
        ))
    }

    /// An outcome whose `ConfigApplied` is false. The message is also sent as a warning, once.
    pub(super) fn problem(&self, reason: Reason, message: impl Into<String>) -> Outcome {
        let mut outcome = self.outcome(Condition::new(
            ConditionKind::ConfigApplied,
            false,
            reason,
            message,
        ));
        outcome.announce(Event::warning(reason, &outcome.applied.message));
        outcome
    }

    fn outcome(&self, applied: Condition) -> Outcome {
        let mut outcome = Outcome::new(applied, self.situation.record, self.planner.interval);
        outcome.secrets = self.why_secrets_are_not_synced();
        outcome.record = self.record_without_a_write();
        let surprises = self.situation.desired.warnings.surprises();
        if !surprises.is_empty() {
            outcome.announce(Event::warning(Reason::Questionable, surprises.to_string()));
        }
        outcome
    }

    /// The record for the next pass, if this one writes nothing.
    fn record_without_a_write(&self) -> Record {
        let situation = &self.situation;
        let mut record = Record {
            applied: self.last_write.clone(),
            announced: Vec::new(),
            ..situation.record.clone()
        };

        let has_missed_a_write = situation.record.applied != self.last_write;
        if has_missed_a_write {
            // Without rules, a digest that nothing confirms might be an unkeyed one of secrets.
            let is_safe = situation.desired.document.is_ok() || self.confirms_a_stored_digest();
            record.served = if self.live_is_ours && is_safe {
                self.live_digest
            } else {
                None
            };
        }

        let last_number = self.last_write_number();
        if situation.policy != ManagementPolicy::Enforce {
            record.released_at = Some(last_number);
        } else if record
            .released_at
            .is_some_and(|released| released < last_number)
        {
            // Enforce has written since it returned.
            record.released_at = None;
        }

        let holds_a_document = situation
            .live
            .is_some_and(|live| live.why_not_ours.is_none());
        if holds_a_document && situation.policy != ManagementPolicy::Observe {
            record.seeded = true;
        }
        record
    }

    /// `SecretsSynced`, if it is clear before the secrets are looked at.
    fn why_secrets_are_not_synced(&self) -> Option<Condition> {
        let policy = self.situation.policy;
        if policy != ManagementPolicy::Enforce {
            let message = format!(
                "the management policy is {policy}, so the operator does not keep the secrets in sync"
            );
            return Some(Condition::new(
                ConditionKind::SecretsSynced,
                None,
                Reason::NotManaged,
                message,
            ));
        }
        if self.situation.desired.document.is_err() {
            let message = "the secrets are not updated until the problem in the condition ConfigApplied is solved";
            let kind = ConditionKind::SecretsSynced;
            return Some(Condition::new(kind, None, Reason::Blocked, message));
        }
        None
    }

    /// The outcome when there is no document to write. Enforce still says if the target was edited.
    pub(super) fn invalid(&self, findings: &Findings) -> Outcome {
        let mut outcome = self.problem(Reason::Invalid, findings.to_string());
        self.mark_parts_not_applied(&mut outcome, Reason::Blocked, |target| {
            format!(
                "the configuration for {target} has errors; see its owner's ConfigApplied condition"
            )
        });
        if let Some(edit) = self.edit_waiting_to_be_undone() {
            let message =
                format!("{edit}; that is undone once the errors in the spec are corrected");
            outcome.applied.message += &format!("\nAlso, {message}");
            outcome.announce(Event::warning(Reason::Drifted, message));
        }
        outcome
    }

    fn edit_waiting_to_be_undone(&self) -> Option<String> {
        let is_enforced = self.situation.policy == ManagementPolicy::Enforce;
        if !is_enforced || self.last_write.is_none() || self.live_is_ours {
            return None;
        }
        let Some(base) = self.base else {
            return Some(format!("someone else changed {}", self.target_name()));
        };
        let differ = &self.situation.desired.differ;
        let report = differ
            .diff(base, self.situation.live_document())
            .into_report();
        if report.is_in_sync() {
            return None;
        }
        Some(self.describe_edit(&list_places(report.drift())))
    }

    /// The outcome when the target could not be read or written.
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
        self.mark_parts_not_applied(&mut outcome, Reason::Blocked, |target| {
            format!("{target} cannot be written; see its owner's ConfigApplied condition")
        });
        outcome
    }

    /// An outage sends no event. It solves no earlier problem either, so the record keeps the warnings
    /// that were sent before it, and they are not sent again afterwards.
    fn outage(&self, reason: Reason, message: &str) -> Outcome {
        let mut outcome = self.outcome(Condition::new(
            ConditionKind::ConfigApplied,
            false,
            reason,
            message,
        ));
        let mut earlier = self.situation.record.announced.clone();
        earlier.retain(|key| !outcome.record.announced.contains(key));
        earlier.truncate(MOST_KEPT_WARNINGS);
        outcome.record.announced.extend(earlier);
        outcome.record.announced.sort();
        outcome.look_within(RETRY);
        outcome
    }
}
