//! One reconcile's configuration work.

mod active;
mod apply;
mod subject;

use std::{collections::BTreeMap, time::Duration};

pub use active::Active;
use kube::{Resource, runtime::controller::Action};
use occ_core::{
    Findings,
    files::{Inputs, References, Rendered},
    management::{Condition, ConditionKind, Desired, Event, ManagementPolicy, Outcome, Reason},
    model::{DigestKey, NamespaceName, ObjectName, WriterId},
};
use occ_driver::{
    Error, Reconciler, Target,
    snapshot::{Publisher, Series},
};
use subject::Subject;

use crate::{Occ, digest_key, marks::MANAGER_LABEL, references, status::Records};

const RETRY: Duration = Duration::from_secs(10);
const CACHE_LAG: Duration = Duration::from_millis(500);

/// Fetches references, keeps targets under the management policy, cuts snapshots, and reports on the owner.
///
/// A pass over an object that is being deleted, or whose spec has changed since it was cached, does nothing.
#[derive(Debug)]
#[must_use = "`finish` stores the status"]
pub struct Pass {
    occ: Occ,
    subject: Subject,
    namespace: NamespaceName,
    policy: ManagementPolicy,
    records: Records,
    outcomes: BTreeMap<String, Outcome>,
    /// Each after its target's name.
    conditions: Vec<(String, Condition)>,
    events: Vec<Event>,
    to_prune: Vec<(String, Publisher)>,
    next_look: Duration,
}

impl Pass {
    pub(crate) async fn begin<K: Resource<DynamicType = ()>>(
        occ: &Occ,
        owner: &K,
        namespace: NamespaceName,
        policy: ManagementPolicy,
    ) -> Result<Self, Error> {
        let subject = Subject::read(occ, owner).await?;
        let (outcomes, conditions, events, to_prune) = Default::default();
        let (records, next_look) = (subject.records(), occ.settings.interval);
        Ok(Self {
            occ: occ.clone(),
            subject,
            namespace,
            policy,
            records,
            next_look,
            outcomes,
            conditions,
            events,
            to_prune,
        })
    }

    /// Fetches Secrets and ConfigMaps from the owner's namespace. A missing one becomes a finding when it is used.
    pub async fn resolve(&self, references: impl Into<References>) -> Result<Inputs, Error> {
        references::fetch(
            &self.occ.server,
            self.namespace.as_str(),
            &references.into(),
        )
        .await
    }

    /// Keeps the ConfigMap `OWNER-NAME` under the policy, and cuts a snapshot from it. If owners of different
    /// kinds may share a name, give each kind its own `name`.
    ///
    /// It gives the snapshot that pods should mount: the last good one if `desired` is invalid, the target
    /// is unusable or the policy is Observe. `None` means that there is nothing to run yet.
    pub async fn sync(
        &mut self,
        name: &str,
        desired: Result<Rendered, Findings>,
    ) -> Result<Option<Active>, Error> {
        if !self.subject.is_current() {
            return Ok(None);
        }
        let desired = desired.and_then(fitting);
        let target = self
            .occ
            .target(self.namespace.clone(), self.object_name(name)?)
            .owned_by(self.subject.owner.clone());
        let publisher = self.publisher(name, desired.as_ref().ok()).await?;
        let mut outcome = self
            .reconcile(name, &target, &Desired::from(&desired))
            .await?;

        let log = &mut self.records.0.entry(name.to_owned()).or_default().snapshots;
        let fresh = match &desired {
            Ok(rendered) => publisher.follow(&mut outcome, rendered, log).await,
            Err(_) => None,
        };
        self.report(name, outcome).await;
        Ok(self.activate(name, publisher, fresh))
    }

    /// Cuts a snapshot straight from `desired`, for operators that want no mutable copy. It gives what
    /// [`sync`](Self::sync) does. The policy matters only in that Observe publishes nothing.
    pub async fn publish(
        &mut self,
        name: &str,
        desired: Result<Rendered, Findings>,
    ) -> Result<Option<Active>, Error> {
        if !self.subject.is_current() {
            return Ok(None);
        }
        let publisher = self.publisher(name, desired.as_ref().ok()).await?;
        let log = &mut self.records.0.entry(name.to_owned()).or_default().snapshots;
        let published = match desired {
            Ok(_) if self.policy == ManagementPolicy::Observe => Ok(None),
            Ok(rendered) => publisher
                .publish(rendered.files(), log)
                .await
                .map(|_| Some(rendered)),
            Err(findings) => Err(findings.into()),
        };
        let (status, reason, message) = match &published {
            Ok(Some(rendered)) => (
                Some(true),
                Reason::Applied,
                format!("the snapshot is published\n{}", rendered.warnings()),
            ),
            Ok(None) => (
                None,
                Reason::NotManaged,
                "under Observe nothing is published".into(),
            ),
            Err(error) => (Some(false), error.reason(), error.to_string()),
        };
        let condition = Condition::new(
            ConditionKind::ConfigApplied,
            status,
            reason,
            message.trim_end(),
        );
        if status == Some(false) && !self.subject.has_reported(&condition) {
            self.events.push(Event::warning(reason, &condition.message));
        }
        if status == Some(false) && reason != Reason::Invalid {
            self.look_within(RETRY);
        }
        self.conditions.push((name.to_owned(), condition));
        Ok(self.activate(name, publisher, published.ok().flatten()))
    }

    /// Keeps a target of your own under the policy. `name` is its key in the status.
    pub async fn keep(
        &mut self,
        name: &str,
        target: &dyn Target,
        desired: &Desired,
    ) -> Result<Option<&Outcome>, Error> {
        if self.subject.is_current() {
            let outcome = self.reconcile(name, target, desired).await?;
            self.report(name, outcome).await;
        }
        Ok(self.outcome(name))
    }

    /// Where the targets, the snapshots and the references are.
    pub fn namespace(&self) -> &NamespaceName {
        &self.namespace
    }

    /// What this pass found and did in one target.
    pub fn outcome(&self, name: &str) -> Option<&Outcome> {
        self.outcomes.get(name)
    }

    /// Who this pass writes targets as: the operator, on behalf of this very owner.
    pub fn writer(&self) -> Result<WriterId, Error> {
        Ok(WriterId::new(format!(
            "{}/{}",
            self.occ.settings.operator, self.subject.owner.uid
        ))?)
    }

    /// Sends the events, stores the conditions if they changed, prunes, and says when to look again.
    /// Call it after the workloads are applied.
    pub async fn finish(mut self) -> Result<Action, Error> {
        if !self.subject.is_current() {
            return Ok(if self.subject.is_outdated() {
                Action::requeue(CACHE_LAG)
            } else {
                Action::await_change()
            });
        }
        self.subject
            .announce(&self.occ, std::mem::take(&mut self.events))
            .await;
        self.subject
            .store(&summarize(&self.conditions), &self.records)
            .await?;
        for (name, publisher) in std::mem::take(&mut self.to_prune) {
            if let Err(error) = publisher
                .prune(&self.records.snapshots(&name).cloned().unwrap_or_default())
                .await
            {
                tracing::warn!(%error, "old snapshots stay for now");
                self.look_within(6 * RETRY);
            }
        }
        Ok(Action::requeue(self.next_look))
    }

    fn object_name(&self, name: &str) -> Result<ObjectName, Error> {
        Ok(ObjectName::new(&self.subject.owner.name)?.with_suffix(name)?)
    }

    async fn key_if(&self, is_needed: bool) -> Result<Option<DigestKey>, Error> {
        match self.policy {
            _ if !is_needed => Ok(None),
            // Loading the key may create it. Observe stores no digest, so any key will do.
            ManagementPolicy::Observe => self
                .occ
                .loaded_key()
                .map_or_else(|| Ok(DigestKey::new(digest_key::random()?)?), Ok)
                .map(Some),
            _ => self.occ.digest_key().await.map(Some),
        }
    }

    async fn publisher(&self, name: &str, desired: Option<&Rendered>) -> Result<Publisher, Error> {
        let has_secrets = desired.is_some_and(|rendered| !rendered.files().secret().is_empty());
        let key = self.key_if(has_secrets).await?;
        let series = Series::new(self.namespace.clone(), self.object_name(name)?)
            .label(MANAGER_LABEL, self.occ.settings.operator.as_str())
            .owned_by(self.subject.owner.clone());
        let series = series.limits(
            desired
                .map(|rendered| *rendered.limits())
                .unwrap_or_default(),
        );
        Ok(Publisher::new(self.occ.snapshots(), series)
            .digest_key(key)
            .keep_last(self.occ.settings.kept_snapshots))
    }

    async fn reconcile(
        &self,
        name: &str,
        target: &dyn Target,
        desired: &Desired,
    ) -> Result<Outcome, Error> {
        let settings = &self.occ.settings;
        let planner = settings.planner(
            self.writer()?,
            self.key_if(desired.needs_digest_key()).await?,
        );
        let record = self
            .records
            .0
            .get(name)
            .map(|record| record.target.clone())
            .unwrap_or_default();
        Ok(Reconciler::from(planner)
            .deadline(settings.deadline)
            .reconcile(target, self.policy, desired, &record)
            .await)
    }

    async fn report(&mut self, name: &str, outcome: Outcome) {
        self.records.0.entry(name.to_owned()).or_default().target = outcome.record().clone();
        self.conditions.extend(
            outcome
                .conditions()
                .map(|condition| (name.to_owned(), condition.clone())),
        );
        self.look_within(outcome.next_look());
        // No later pass would tell of this write, and the author's own code may yet fail this one.
        match outcome.wrote() {
            true => {
                self.subject
                    .announce(&self.occ, outcome.events().to_vec())
                    .await
            }
            false => self.events.extend_from_slice(outcome.events()),
        }
        self.outcomes.insert(name.to_owned(), outcome);
    }

    fn activate(
        &mut self,
        name: &str,
        publisher: Publisher,
        fresh: Option<Rendered>,
    ) -> Option<Active> {
        self.to_prune
            .extend(fresh.is_some().then(|| (name.to_owned(), publisher)));
        Some(Active {
            snapshot: self.records.snapshots(name)?.active()?.clone(),
            rendered: fresh,
        })
    }

    fn look_within(&mut self, wait: Duration) {
        self.next_look = self.next_look.min(wait);
    }
}

/// Files that no snapshot could hold must not reach the target either.
fn fitting(rendered: Rendered) -> Result<Rendered, Findings> {
    rendered.files().check_size(rendered.limits())?;
    Ok(rendered)
}

/// One condition of each kind: the worst of all targets', with all their messages.
fn summarize(conditions: &[(String, Condition)]) -> Vec<Condition> {
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    conditions
        .iter()
        .for_each(|entry| by_kind.entry(entry.1.kind).or_default().push(entry));
    let worst = |mut all: Vec<&(String, Condition)>| {
        all.sort_by_key(|(_, condition)| {
            (
                condition.status.map_or(1, |holds| 2 * u8::from(holds)),
                condition.reason != Reason::DriftCorrected,
            )
        });
        let mut summary = all.first()?.1.clone();
        if all.len() > 1 {
            summary.message = all
                .iter()
                .map(|(name, condition)| format!("{name}: {}", condition.message))
                .collect::<Vec<_>>()
                .join("\n");
        }
        Some(summary)
    };
    by_kind.into_values().filter_map(worst).collect()
}
