use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Condition, ConditionKind, Desired, Event, Failure, ManagementPolicy, Outcome, Plan, Reason,
    Record, Revision, Stamp, Write, record::Applied,
};
use crate::{
    Finding, Findings,
    drift::{Difference, Report, describe},
    model::{Digest, DigestKey, WriterId},
};

/// Decides what a management policy does with a target.
#[derive(Clone, Debug)]
#[must_use]
pub struct Planner {
    writer: WriterId,
    pub(super) key: Option<DigestKey>,
    interval: Duration,
    pub(super) reseeds: bool,
}

/// Everything that one decision depends on.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Situation<'a> {
    pub(super) policy: ManagementPolicy,
    pub(super) desired: &'a Desired,
    pub(super) record: &'a Record,
    pub(super) now: Timestamp,
    pub(super) live: Option<&'a Revision>,
    base: Option<Hidden<'a>>,
    pub(super) target: Option<&'a str>,
}

/// Keeps a document out of `Debug` output.
#[derive(Clone, Copy)]
struct Hidden<'a>(&'a Value);

impl std::fmt::Debug for Hidden<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl<'a> Situation<'a> {
    /// A situation with an empty target.
    pub fn new(
        policy: ManagementPolicy,
        desired: &'a Desired,
        record: &'a Record,
        now: Timestamp,
    ) -> Self {
        Self {
            policy,
            desired,
            record,
            now,
            live: None,
            base: None,
            target: None,
        }
    }

    /// What messages call the target, such as `the ConfigMap shop/app-config`.
    pub fn target_named(self, target: Option<&'a str>) -> Self {
        Self { target, ..self }
    }

    /// What the target holds.
    pub fn live(self, live: Option<&'a Revision>) -> Self {
        Self { live, ..self }
    }

    /// The desired document that was last applied. It is used only if the stamp or the record confirms it.
    pub fn base(self, base: Option<&'a Value>) -> Self {
        Self {
            base: base.map(Hidden),
            ..self
        }
    }
}

impl Planner {
    /// A planner that writes as `writer`, and looks again every five minutes.
    pub fn new(writer: WriterId) -> Self {
        Self {
            writer,
            key: None,
            interval: Duration::from_secs(300),
            reseeds: false,
        }
    }

    /// The key for fingerprints of secrets, and for digests of documents that have `secret` rules.
    pub fn digest_key(self, key: DigestKey) -> Self {
        Self {
            key: Some(key),
            ..self
        }
    }

    /// How long to wait between looks when nothing changes.
    pub fn interval(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// Lets Seed fill a target again after it was emptied. By default "once" means once.
    pub fn reseed_when_wiped(self) -> Self {
        Self {
            reseeds: true,
            ..self
        }
    }

    /// Who this planner writes as.
    pub fn writer(&self) -> &WriterId {
        &self.writer
    }

    /// Decides. `operation` is a unique id for the write, should there be one.
    pub fn plan<'a>(&'a self, situation: Situation<'a>, operation: &str) -> Plan<'a> {
        let view = View::new(self, situation);
        let document = match &situation.desired.document {
            Ok(_) if situation.desired.differ.has_secrets() && self.key.is_none() => {
                return Plan::Done(view.invalid(&no_key().into()));
            }
            Ok(document) => document,
            Err(findings) => return Plan::Done(view.invalid(findings)),
        };
        match (
            situation.policy,
            situation.live.and_then(Revision::why_not_ours),
        ) {
            (ManagementPolicy::Observe, _) => view.observe(document, operation),
            (_, Some(why)) => Plan::Done(view.failed(&Failure::NotOwned(why.to_owned()))),
            (ManagementPolicy::Enforce, None) => view.enforce(document, operation),
            (ManagementPolicy::Seed, None) => view.seed(document, operation),
        }
    }

    /// The outcome of a pass that could not read the target.
    pub fn unreadable(&self, situation: Situation<'_>, failure: &Failure) -> Outcome {
        let mut outcome = View::new(self, situation).failed(failure);
        outcome.parts.clear();
        outcome
    }
}

pub(super) fn no_key() -> Finding {
    Finding::error(
        "digest-key",
        "secrets need a keyed digest, and there is no key",
        "give the planner a `DigestKey`",
    )
}

/// A situation, with what follows from the stamp and the record.
pub(super) struct View<'a> {
    pub(super) planner: &'a Planner,
    pub(super) at: Situation<'a>,
    /// Our latest write, by the stamp or the record, whichever is newer.
    pub(super) last: Option<Applied>,
    /// Whether digests of this target's documents need the key.
    is_keyed: bool,
    /// The digest of the live document.
    pub(super) served: Option<Digest>,
    /// Whether live is what our latest write left there.
    pub(super) live_is_ours: bool,
    pub(super) base: Option<&'a Value>,
}

impl<'a> View<'a> {
    fn new(planner: &'a Planner, at: Situation<'a>) -> Self {
        if at.desired.document.is_ok() || at.desired.differ.has_secrets() {
            return Self::with_digests(planner, at, at.desired.differ.has_secrets());
        }
        // An invalid document brings no rules, so only the stored digests show whether they are keyed.
        let unkeyed = Self::with_digests(planner, at, false);
        if planner.key.is_none() || unkeyed.confirms_a_stored_digest() {
            unkeyed
        } else {
            Self::with_digests(planner, at, true)
        }
    }

    fn confirms_a_stored_digest(&self) -> bool {
        let stamped = self.at.live.and_then(Revision::stamp).map(Stamp::digest);
        let is_served_known =
            self.served.is_some() && [stamped, self.at.record.served].contains(&self.served);
        is_served_known || self.base.is_some()
    }

    fn with_digests(planner: &'a Planner, at: Situation<'a>, is_keyed: bool) -> Self {
        let mut view = Self {
            planner,
            at,
            last: None,
            is_keyed,
            served: None,
            live_is_ours: false,
            base: None,
        };
        view.served = at.live.and_then(|live| view.digest(live.document()));
        let stamp = at
            .live
            .and_then(Revision::stamp)
            .filter(|stamp| *stamp.writer() == planner.writer);
        let (stamped, recorded) = (
            stamp.and_then(|stamp| stamp.applied.as_ref()),
            at.record.applied.as_ref(),
        );
        let last = recorded
            .into_iter()
            .chain(stamped)
            .max_by_key(|applied| applied.revision);

        // An older stamp than the record's means that someone put an old copy back.
        let is_intact = |stamp: &Stamp| {
            at.live.is_some_and(|live| live.stamp_is_proof) || Some(stamp.digest()) == view.served
        };
        let by_stamp = stamped.is_some() && stamped == last && stamp.is_some_and(is_intact);
        let by_record =
            recorded == last && view.served.is_some() && at.record.served == view.served;
        view.live_is_ours = by_stamp || by_record;
        view.base = at
            .base
            .map(|base| base.0)
            .filter(|base| last.is_some_and(|last| Some(last.desired) == view.digest(base)));
        view.last = last.cloned();
        view
    }

    /// `None` if the document may hold secrets and there is no key.
    pub(super) fn digest(&self, document: &Value) -> Option<Digest> {
        if self.is_keyed {
            self.planner.key.as_ref().map(|key| key.digest(document))
        } else {
            Some(Digest::of(document))
        }
    }

    /// What messages call the target.
    pub(super) fn target(&self) -> &str {
        self.at.target.unwrap_or("the target")
    }

    /// Says that someone else changed these places.
    pub(super) fn edit_at(&self, places: &str) -> String {
        match self.at.target {
            Some(target) => format!("someone else changed {places} in {target}"),
            None => format!("someone else changed {places}"),
        }
    }

    pub(super) fn write(
        &self,
        document: Value,
        applied: Option<Applied>,
        operation: &str,
    ) -> Result<Write, Findings> {
        let digest = self.digest(&document).ok_or_else(no_key)?;
        let mut stamp = Stamp::new(self.planner.writer.clone(), operation, digest);
        stamp.applied = applied;
        Ok(Write::new(
            document,
            self.at.live.map(|live| live.version().clone()),
            stamp,
        ))
    }

    /// An outcome with this `ConfigApplied`, and the record as it stands if nothing is written.
    pub(super) fn outcome(
        &self,
        holds: bool,
        reason: Reason,
        message: impl Into<String>,
    ) -> Outcome {
        let (at, revision) = (self.at, self.last.as_ref().map_or(0, |last| last.revision));
        let mut record = Record {
            applied: self.last.clone(),
            announced: Vec::new(),
            ..at.record.clone()
        };
        if record.applied != at.record.applied {
            // Without rules, a digest that nothing confirms might be an unkeyed one of secrets.
            let is_safe = at.desired.document.is_ok() || self.confirms_a_stored_digest();
            record.served = self.served.filter(|_| self.live_is_ours && is_safe);
        }
        record.released_at = match at.policy {
            ManagementPolicy::Enforce => {
                record.released_at.filter(|released| *released >= revision)
            }
            _ => Some(revision),
        };
        record.seeded |= at.policy != ManagementPolicy::Observe
            && at.live.is_some_and(|live| live.claim.is_none());

        let not_managed = format!("under {} the target's secrets are left alone", at.policy);
        let secrets = Condition::new(
            ConditionKind::SecretsSynced,
            None,
            Reason::NotManaged,
            not_managed,
        );
        let mut outcome = Outcome {
            policy: at.policy,
            applied: Condition::new(ConditionKind::ConfigApplied, holds, reason, message),
            secrets: (at.policy != ManagementPolicy::Enforce).then_some(secrets),
            lock: None,
            parts: BTreeMap::new(),
            switches: BTreeMap::new(),
            events: Vec::new(),
            record,
            next_look: self.planner.interval,
            retry_after: None,
            report: None,
            settled: None,
            last_applied: None,
            wrote: false,
            already_announced: at.record.announced.clone(),
        };
        if at.desired.document.is_err() && at.policy == ManagementPolicy::Enforce {
            outcome.secrets = Some(Condition::secrets_blocked());
        }
        let surprises = at.desired.warnings.surprises();
        if !surprises.is_empty() {
            outcome.announce(Event::warning(Reason::Questionable, surprises.to_string()));
        }
        outcome
    }

    /// A false outcome whose message is also sent as a warning, once.
    pub(super) fn problem(&self, reason: Reason, message: impl Into<String>) -> Outcome {
        let mut outcome = self.outcome(false, reason, message);
        outcome.announce(Event::warning(reason, &outcome.applied.message));
        outcome
    }

    /// Gives every object that rendered a part the same `Applied` condition.
    pub(super) fn set_parts(
        &self,
        outcome: &mut Outcome,
        holds: bool,
        reason: Reason,
        message: &str,
    ) {
        let condition = Condition::new(ConditionKind::Applied, holds, reason, message);
        outcome.parts = self
            .at
            .desired
            .owners
            .iter()
            .map(|(_, object)| (object.to_owned(), condition.clone()))
            .collect();
    }

    /// Gives `reason` to the objects whose part differs, and `InRevision` to the others.
    pub(super) fn set_parts_by(&self, outcome: &mut Outcome, report: &Report, reason: Reason) {
        self.set_parts(
            outcome,
            true,
            Reason::InRevision,
            "the target holds this part",
        );
        let mut by_owner = BTreeMap::<&str, Vec<&Difference>>::new();
        for difference in report.drift() {
            // Where a whole subtree differs, so does every part within it.
            let within = self
                .at
                .desired
                .owners
                .within(difference.path())
                .filter(|_| difference.covers_subtree());
            for object in within
                .chain(difference.owner())
                .collect::<std::collections::BTreeSet<_>>()
            {
                by_owner.entry(object).or_default().push(difference);
            }
        }
        for (object, differences) in by_owner {
            let message = format!("the target differs at {}", places(differences));
            outcome.parts.insert(
                object.to_owned(),
                Condition::new(ConditionKind::Applied, false, reason, message),
            );
        }
    }

    /// With no document to write, Enforce still says when the target was edited.
    pub(super) fn invalid(&self, findings: &Findings) -> Outcome {
        let mut outcome = self.problem(Reason::Invalid, findings.to_string());
        self.set_parts(
            &mut outcome,
            false,
            Reason::Blocked,
            "the desired document is invalid",
        );
        if self.at.policy != ManagementPolicy::Enforce || self.last.is_none() || self.live_is_ours {
            return outcome;
        }
        let (differ, live) = (
            &self.at.desired.differ,
            self.at.live.map_or(&Value::Null, Revision::document),
        );
        let edit = match self.base.map(|base| differ.diff(base, live).into_report()) {
            Some(report) if report.is_in_sync() => return outcome,
            Some(report) => self.edit_at(&places(report.drift())),
            None => format!("someone else changed {}", self.target()),
        };
        let message = format!("{edit}, which is undone once the desired document is valid");
        outcome.applied.message += &format!("\nAlso, {message}");
        outcome.announce(Event::warning(Reason::Drifted, message));
        outcome
    }
}

/// Up to five places, and a count of the rest.
pub(super) fn places<'d>(differences: impl IntoIterator<Item = &'d Difference>) -> String {
    let mut places: Vec<&str> = differences
        .into_iter()
        .map(|difference| describe(difference.path()))
        .collect();
    places.dedup();
    let rest = places.split_off(places.len().min(5));
    let named = crate::diagnostic::OneLine(&places.join(", ")).to_string();
    if rest.is_empty() {
        named
    } else {
        format!("{named} and {} more", rest.len())
    }
}
