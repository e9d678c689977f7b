//! From desired files, through their targets, to the snapshots that pods mount.
//!
//! Each target takes four steps: `prepare`, `stage`, `cut_snapshot` and `activate`. All targets of one call take a step before any
//! takes the next, so that a failure of one can still hold back the others.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use occ_core::{
    Findings,
    files::Rendered,
    management::{Condition, ConditionKind, Desired, Event, ManagementPolicy, Outcome, Reason},
    model::DigestKey,
};
use occ_driver::{Error as DriverError, ErrorKind, snapshot::Series};
use serde_json::Value;

use super::{Active, Pass, amend, delivery::ChosenFiles, secret_reports, targets::MountingObjects};
use crate::{
    ConfigMapTarget, Error,
    snapshots::SnapshotLog,
    status::SecretSources,
    target::{document, history::is_in_history_of},
};

/// One target before it is touched. All that could fail without a write has been done.
pub(super) struct Prepared {
    pub(super) name: String,
    rendered: Result<Rendered, Findings>,
    /// What has today's secrets, if the files are refused.
    refused: Option<Rendered>,
    desired: Desired,
    /// It is `None` for files that go straight into a snapshot.
    target: Option<ConfigMapTarget>,
    pub(super) policy: ManagementPolicy,
    pub(super) series: Series,
    pub(super) key: Option<DigestKey>,
}

/// Whether people get a ConfigMap that they can edit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MutableCopy {
    Kept,
    None,
}

/// A snapshot that is published, and not yet the active one.
pub(super) struct Candidate {
    pub(super) chosen: ChosenFiles,
    pub(super) log: SnapshotLog,
    pub(super) secret_sources: Option<SecretSources>,
}

/// One target after it was reconciled.
struct Staged {
    prepared: Prepared,
    outcome: Outcome,
    /// The files that the policy stands behind, until a snapshot is cut of them.
    in_target: Option<Rendered>,
    /// If this is `None`, the pods stay on the last good snapshot.
    candidate: Option<Candidate>,
}

impl Pass {
    /// Keeps the ConfigMap `OWNER-NAME` under the policy, and makes a snapshot of it. If owners of different
    /// kinds may share a name, give each kind its own `name`.
    ///
    /// It gives the snapshot that pods should mount: the last good one if `desired` is invalid, the target
    /// is unusable or the policy is Observe. `None` means that there is nothing to run yet.
    ///
    /// # Errors
    ///
    /// Problems of the files or the target are no errors: the conditions report them. It fails if `name` is invalid or
    /// clashes with another target's history, if the digest key cannot be loaded, or if the status cannot be stored.
    pub async fn sync(
        &mut self,
        name: &str,
        desired: Result<Rendered, Findings>,
    ) -> Result<Option<Active>, Error> {
        Ok(self.sync_all([(name, desired)]).await?.remove(name))
    }

    /// As [`sync`](Self::sync), for targets whose files belong together. Either all get their new snapshot, or all keep
    /// their last good one. A target with nothing to run yet is missing from the result.
    ///
    /// ```
    /// # use occ::{Pass, Error, files::Files};
    /// # async fn work(pass: &mut Pass, server: Files, proxy: Files) -> Result<(), Error> {
    /// let configs = pass.sync_all([("server", server.render()), ("proxy", proxy.render())]).await?;
    /// let (Some(server), Some(proxy)) = (configs.get("server"), configs.get("proxy")) else {
    ///     return Ok(());
    /// };
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Fails as [`sync`](Self::sync) does.
    pub fn sync_all<Name: Into<String>>(
        &mut self,
        targets: impl IntoIterator<Item = (Name, Result<Rendered, Findings>)>,
    ) -> impl Future<Output = Result<BTreeMap<String, Active>, Error>> + Send {
        // Collecting first keeps the caller's iterator out of the future, where its closures would not prove `Send`.
        let targets: BTreeMap<String, _> = targets
            .into_iter()
            .map(|(name, desired)| (name.into(), desired))
            .collect();
        async move { Ok(Box::pin(self.sync_together(targets, MutableCopy::Kept)).await?) }
    }

    /// Makes a snapshot straight from `desired`, for operators that want no mutable copy. It gives what
    /// [`sync`](Self::sync) does. Seed then acts as Enforce, and Observe publishes nothing.
    ///
    /// # Errors
    ///
    /// Fails as [`sync`](Self::sync) does.
    pub async fn publish_without_target(
        &mut self,
        name: &str,
        desired: Result<Rendered, Findings>,
    ) -> Result<Option<Active>, Error> {
        let targets = BTreeMap::from([(name.to_owned(), desired)]);
        let mut actives = Box::pin(self.sync_together(targets, MutableCopy::None)).await?;
        Ok(actives.remove(name))
    }

    async fn sync_together(
        &mut self,
        targets: BTreeMap<String, Result<Rendered, Findings>>,
        copy: MutableCopy,
    ) -> Result<BTreeMap<String, Active>, DriverError> {
        if !self.owner.is_current() {
            return Ok(BTreeMap::new());
        }
        let names: Vec<String> = targets.keys().cloned().collect();
        if copy == MutableCopy::Kept {
            self.refuse_clashes(&names)?;
        }
        for name in &names {
            self.groups.insert(name.clone(), names[0].clone());
        }
        let mut all_prepared = Vec::new();
        for (name, rendered) in targets {
            all_prepared.push(self.prepare(name, rendered, copy).await?);
        }
        self.name_targets(&names).await?;
        if !self.owner.is_current() {
            return Ok(BTreeMap::new());
        }

        // If the files of one target are invalid, the valid ones are not even written to their targets.
        let invalid = all_prepared
            .iter()
            .find(|prepared| prepared.rendered.is_err())
            .map(|prepared| prepared.name.clone());
        let mut actives = BTreeMap::new();
        let mut all_staged = Vec::new();
        for prepared in all_prepared {
            if let Some(culprit) = &invalid
                && prepared.rendered.is_ok()
            {
                let blocked = Condition::new(
                    ConditionKind::ConfigApplied,
                    false,
                    Reason::Blocked,
                    waits_for(culprit),
                );
                self.draft().verdict.add(&prepared.name, blocked);
                self.carry_on(&prepared.name, prepared.today()).await;
                if let Some(active) = self
                    .last_good_active(&prepared.name, MountingObjects::Hold)
                    .await
                {
                    actives.insert(prepared.name, active);
                }
            } else {
                all_staged.push(self.stage(prepared).await?);
            }
        }
        let mut wanted = Vec::new();
        for staged in &all_staged {
            wanted.extend(
                staged
                    .in_target
                    .iter()
                    .map(|files| (&*staged.prepared.name, files)),
            );
        }
        let key = all_staged
            .iter()
            .find_map(|staged| staged.prepared.key.as_ref());
        self.lift_rejections(&wanted, key);
        for staged in &mut all_staged {
            if let Some(files) = staged.in_target.take() {
                staged.candidate = self
                    .cut_snapshot(&staged.prepared, files, &mut staged.outcome)
                    .await;
            }
        }
        block_all_if_one_failed(&mut all_staged);

        for staged in all_staged {
            let name = staged.prepared.name.clone();
            if let Some(active) = self.activate(staged).await {
                actives.insert(name, active);
            }
        }
        self.take_back_unless_whole(&names, &mut actives).await;
        self.store_new_snapshots_ahead().await?;
        // Storing the records may have shown that the spec has changed.
        if !self.owner.is_current() {
            actives.clear();
        }
        Ok(actives)
    }

    /// The history of the target `a` is in ConfigMaps such as `OWNER-a-applied`, so no target may be named `a-applied`.
    fn refuse_clashes(&self, names: &[String]) -> Result<(), DriverError> {
        for name in names {
            for other in names.iter().chain(&self.named_targets) {
                let (short, long) = if name.len() < other.len() {
                    (name, other)
                } else {
                    (other, name)
                };
                if is_in_history_of(long, short) {
                    let message = format!(
                        "the configurations `{short}` and `{long}` clash, since both need the ConfigMap {}; rename one of them",
                        self.object_name(long)?
                    );
                    return Err(DriverError::new(ErrorKind::Invalid, message));
                }
            }
        }
        Ok(())
    }

    async fn prepare(
        &mut self,
        name: String,
        rendered: Result<Rendered, Findings>,
        copy: MutableCopy,
    ) -> Result<Prepared, DriverError> {
        self.recover_record(&name).await?;
        let mut rendered = rendered.and_then(check_size);
        let mut refused = rendered
            .as_ref()
            .err()
            .and_then(|findings| findings.unfinished.as_deref())
            .cloned();
        let (target, policy) = match (copy, self.policy) {
            (MutableCopy::Kept, policy) => (Some(self.config_map_target(&name)?), policy),
            // There is nothing for Seed to leave to people.
            (MutableCopy::None, ManagementPolicy::Seed) => (None, ManagementPolicy::Enforce),
            (MutableCopy::None, policy) => (None, policy),
        };
        if policy == ManagementPolicy::Enforce
            && let Ok(files) = &rendered
        {
            // Such a change makes the spec invalid, so that it does not reach the target either.
            let findings = self.changes_of_fixed_settings(&name, files).await?;
            if !findings.is_empty() {
                refused = Some(files.clone());
                rendered = Err(findings);
            }
        }
        let desired = Desired::from(&rendered);
        let has_secret_files = rendered
            .as_ref()
            .is_ok_and(|rendered| !rendered.files().secret().is_empty());
        Ok(Prepared {
            target,
            policy,
            series: self.series(&name, rendered.as_ref().ok())?,
            key: self.key_for(&desired, has_secret_files).await?,
            name,
            rendered,
            refused,
            desired,
        })
    }

    /// Reconciles the target, and reads the files that the pods should get from it.
    async fn stage(&mut self, prepared: Prepared) -> Result<Staged, DriverError> {
        let Prepared { name, target, .. } = &prepared;
        let mut outcome = match target {
            Some(target) => {
                let key = prepared.key.clone();
                let outcome = self
                    .reconcile(name, target, &prepared.desired, self.writer()?, key)
                    .await;
                if let Some(object) = target.last_seen_as_ours() {
                    self.records.target_mut(name).uid = object.metadata.uid;
                }
                outcome
            }
            None => self.outcome_without_target(&prepared),
        };
        self.adopt_earlier_objects(name, &prepared.series, target.as_ref())
            .await;

        let mut in_target = None;
        if let Ok(rendered) = &prepared.rendered {
            if self.policy == ManagementPolicy::Observe {
                self.observe_secret_files(name, rendered, &mut outcome)
                    .await;
            } else {
                in_target = self.settled_files(&prepared, rendered, &mut outcome).await;
            }
        } else if !self.occ.settings.uses_secrets {
            outcome.secrets = None;
        }
        Ok(Staged {
            prepared,
            outcome,
            in_target,
            candidate: None,
        })
    }

    fn outcome_without_target(&mut self, prepared: &Prepared) -> Outcome {
        let kind = ConditionKind::ConfigApplied;
        let applied = match &prepared.rendered {
            Ok(_) if prepared.policy == ManagementPolicy::Observe => {
                let message = "the management policy is Observe, so the pods get no new files; switch it to Enforce to \
                               apply the spec";
                Condition::new(kind, None, Reason::NotManaged, message)
            }
            Ok(rendered) => {
                let message = format!(
                    "the files for the pods are as the spec asks\n{}",
                    rendered.warnings
                );
                Condition::new(kind, true, Reason::Applied, message.trim_end())
            }
            Err(findings) => Condition::new(kind, false, Reason::Invalid, findings.to_string()),
        };
        let previous = &self.records.target_mut(&prepared.name).target;
        let mut outcome = Outcome::new(applied, previous, self.occ.settings.interval);
        if let Err(findings) = &prepared.rendered {
            outcome.announce(Event::warning(Reason::Invalid, findings.to_string()));
        }
        outcome
    }

    /// What the target holds, if pods may get that. If they may not, the outcome says why.
    async fn settled_files(
        &self,
        prepared: &Prepared,
        rendered: &Rendered,
        outcome: &mut Outcome,
    ) -> Option<Rendered> {
        if rendered.files().secret().is_empty() {
            outcome.secrets = None;
        } else {
            // This stands unless a snapshot is published.
            secret_reports::report_blocked(outcome);
        }
        let Some(target) = &prepared.target else {
            return Some(rendered.clone());
        };
        let settled = &outcome.settled.as_ref()?.document;
        let applied = outcome
            .last_applied
            .as_ref()
            .map(|revision| &revision.document);
        let checking = self.files_in_target(&prepared.name, rendered, settled, applied);
        match checking.await {
            Ok(live) => Some(live),
            Err(findings) => {
                let message = format!(
                    "the pods do not get the files in {}; correct them there, or switch the management policy \
                     to Enforce\n{findings}",
                    target.describe()
                );
                amend::report_unusable(outcome, Reason::EditRefused, message);
                None
            }
        }
    }

    /// Publishes a snapshot that no pod mounts yet. If it gives none, the outcome says why.
    async fn cut_snapshot(
        &self,
        prepared: &Prepared,
        files: Rendered,
        outcome: &mut Outcome,
    ) -> Option<Candidate> {
        let chosen = match self.choose_files(prepared, files).await {
            Ok(chosen) => chosen,
            Err(refusal) => {
                amend::report_unusable(outcome, refusal.reason, refusal.message);
                return None;
            }
        };
        let publishing = self.publish_with_secret_files(prepared, chosen, outcome);
        match publishing.await {
            Ok(candidate) => candidate,
            Err(error) => {
                self.draft().pause_for(error.retry_after);
                amend::report_unusable(outcome, error.reason(), error.to_string());
                None
            }
        }
    }

    /// The target's files, if they pass protection. `applied` is what the operator last wrote, if that is known.
    async fn files_in_target(
        &self,
        name: &str,
        rendered: &Rendered,
        live: &Value,
        applied: Option<&Value>,
    ) -> Result<Rendered, Findings> {
        let checked = rendered.with_live(live, applied);
        if checked.is_ok() || applied.is_some() {
            return checked;
        }
        // Without the history, the active snapshot shows what was seeded or has passed before.
        let active = self.active_snapshot(name);
        let Some(part) = active.and_then(|snapshot| snapshot.public.as_ref()) else {
            return checked;
        };
        match self.objects::<ConfigMap>().get(part.name.as_str()).await {
            Ok(Some(snapshot)) => rendered.with_live(live, Some(&document::read(&snapshot))),
            _ => checked,
        }
    }

    /// Reports the outcome, and makes the candidate the snapshot that pods should mount.
    async fn activate(&mut self, staged: Staged) -> Option<Active> {
        let Staged {
            prepared,
            mut outcome,
            candidate,
            ..
        } = staged;
        let name = &prepared.name;
        let is_blocked = outcome.applied().reason == Reason::Blocked;
        let is_observed = self.policy == ManagementPolicy::Observe && prepared.rendered.is_ok();
        if (candidate.is_some() || is_observed)
            && let Some(rejected) = self.rejection_of(name)
        {
            amend::report_withheld(&mut outcome, rejected.reason(), rejected.message.clone());
        }
        let Some(candidate) = candidate else {
            let has_secret_files = self
                .active_snapshot(name)
                .is_some_and(|active| active.secret.is_some());
            if self.carry_on(name, prepared.today()).await && has_secret_files {
                secret_reports::report_carried(&mut outcome);
            }
            self.report_outcome(name, outcome).await;
            // Under Observe and Seed the files do not follow the spec anyway.
            let is_behind_the_spec = prepared.rendered.is_err()
                || is_blocked
                || prepared.policy == ManagementPolicy::Enforce;
            let mounting_objects = if is_behind_the_spec {
                MountingObjects::Hold
            } else {
                MountingObjects::Apply
            };
            return self.last_good_active(name, mounting_objects).await;
        };
        self.report_outcome(name, outcome).await;
        let giving = self.give_to_pods(name, prepared.series, candidate.chosen, candidate.log);
        if let Err(error) = giving.await {
            return self.keep_last_good(name, error).await;
        }
        self.records.target_mut(name).secret_sources = candidate.secret_sources;
        self.fresh_active(name)
    }

    /// A live copy that cannot be made fails its target after the others of its group have been activated.
    async fn take_back_unless_whole(
        &mut self,
        names: &[String],
        actives: &mut BTreeMap<String, Active>,
    ) {
        let is_fresh = |name: &String| {
            actives
                .get(name)
                .is_some_and(|active| active.rendered.is_some())
        };
        let (fresh, failed): (Vec<&String>, Vec<&String>) =
            names.iter().partition(|name| is_fresh(name));
        let Some(culprit) = failed.first() else {
            return;
        };
        let stored = self.owner.records().clone();
        for name in fresh {
            let earlier = stored.targets.get(name).cloned().unwrap_or_default();
            let record = self.records.target_mut(name);
            record.snapshots = earlier.snapshots;
            record.secret_sources = earlier.secret_sources;
            record.delivery = earlier.delivery;
            self.published.remove(name);
            self.report_problem(name, Reason::Blocked, waits_for(culprit));
            match self.last_good_active(name, MountingObjects::Hold).await {
                Some(active) => actives.insert(name.clone(), active),
                None => actives.remove(name),
            };
        }
    }
}

impl Prepared {
    /// The spec's rendering, whether or not it may be used.
    fn today(&self) -> Option<&Rendered> {
        self.rendered.as_ref().ok().or(self.refused.as_ref())
    }
}

/// Takes every candidate away if one target has none, since the targets change only together.
fn block_all_if_one_failed(all_staged: &mut [Staged]) {
    let Some(failed) = all_staged.iter().find(|staged| staged.candidate.is_none()) else {
        return;
    };
    let message = waits_for(&failed.prepared.name);
    for staged in all_staged {
        if let Some(candidate) = staged.candidate.take() {
            amend::report_withheld(&mut staged.outcome, Reason::Blocked, message.clone());
            if !candidate.chosen.rendered.files().secret().is_empty() {
                secret_reports::report_blocked(&mut staged.outcome);
            }
        }
    }
}

fn waits_for(culprit: &str) -> String {
    format!(
        "these files change only together with those of `{culprit}`; correct the problem there first"
    )
}

/// Files that no snapshot could hold must not reach the target either.
fn check_size(rendered: Rendered) -> Result<Rendered, Findings> {
    rendered.files().check_size(&rendered.limits)?;
    Ok(rendered)
}
