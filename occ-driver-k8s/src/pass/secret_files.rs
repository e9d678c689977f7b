//! Secret files never enter a target, so the policy is applied to them here, against the active snapshot.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Secret;
use occ_core::{
    files::Rendered,
    management::{ManagementPolicy, Outcome, Reason},
    model::{DigestKey, FileName, FileSet, SecretValue},
};
use occ_driver::Error;

use super::{
    Pass, amend,
    delivery::ChosenFiles,
    secret_reports,
    sync::{Candidate, Prepared},
};
use crate::status::{SecretChange, SecretSources};

type SecretFiles = BTreeMap<FileName, SecretValue>;

impl Pass {
    /// Publishes the chosen files with today's secret files, or with the earlier ones where Seed holds them.
    pub(super) async fn publish_with_secret_files(
        &self,
        prepared: &Prepared,
        chosen: ChosenFiles,
        outcome: &mut Outcome,
    ) -> Result<Option<Candidate>, Error> {
        let Prepared {
            name,
            series,
            policy,
            ..
        } = prepared;
        let key = prepared.key.as_ref();
        let record = self.records.targets.get(name).cloned().unwrap_or_default();
        let today = self.todays_secret_sources(key);
        let is_seeded = *policy == ManagementPolicy::Seed && !outcome.wrote;
        let has_secret_files = !chosen.rendered.files().secret().is_empty();
        let mut candidate = Candidate {
            chosen,
            log: record.snapshots,
            secret_sources: Some(today.clone()),
        };

        let recorded = record.secret_sources.clone().unwrap_or_default();
        let change = recorded.change_to(&today);
        // Seed lets a rotation through, and holds the earlier files after any other change.
        let mut held_files = Vec::new();
        if is_seeded && change != SecretChange::Rotation {
            let Some(earlier) = self.active_secret_files(name).await? else {
                let message = "the Secret with the pods' secret files was deleted, and the spec has changed since it was \
                               made; switch the management policy from Seed to Enforce to have it made from today's spec";
                amend::report_unusable(outcome, Reason::SnapshotMissing, message);
                return Ok(None);
            };
            held_files = differing(&earlier, candidate.chosen.rendered.files().secret());
            if !held_files.is_empty() {
                let files = with_secret_files(candidate.chosen.rendered.files(), earlier)?;
                candidate.chosen.rendered = candidate.chosen.rendered.with_files(files);
                candidate.secret_sources = record.secret_sources;
            }
        }

        let mut key = key.cloned();
        if key.is_none() && !candidate.chosen.rendered.files().secret().is_empty() {
            // Today's spec has no secret files, but Seed holds earlier ones.
            let key_id = self.records.pass.key_id.as_deref();
            key = Some(self.occ.digest_key_expecting(key_id).await?);
        }
        self.publisher(series.clone(), key)
            .publish(candidate.chosen.rendered.files(), &mut candidate.log)
            .await?;
        if !held_files.is_empty() {
            secret_reports::report_held(outcome, change, &held_files);
        } else if has_secret_files {
            secret_reports::report_current(outcome, *policy == ManagementPolicy::Seed);
        }
        Ok(Some(candidate))
    }

    /// Comparing these with the recorded ones tells a rotated Secret from a changed spec.
    pub(super) fn todays_secret_sources(&self, key: Option<&DigestKey>) -> SecretSources {
        let generation = self.owner.generation;
        match key {
            Some(key) => SecretSources::new(generation, &self.secret_values(), key),
            None => SecretSources {
                generation,
                ..SecretSources::default()
            },
        }
    }

    /// Reports, under Observe, whether Enforce would give the pods other secret files.
    pub(super) async fn observe_secret_files(
        &mut self,
        name: &str,
        rendered: &Rendered,
        outcome: &mut Outcome,
    ) {
        let desired = rendered.files().secret();
        let active = self.active_snapshot(name);
        if desired.is_empty() && active.is_none_or(|active| active.secret.is_none()) {
            outcome.secrets = None;
            return;
        }
        if active.is_none() {
            return;
        }
        match self.active_secret_files(name).await {
            Ok(Some(present)) => {
                let files = differing(&present, desired);
                if files.is_empty() {
                    secret_reports::report_current(outcome, false);
                    // They match this spec, so under Seed a later change of a Secret counts as a rotation.
                    if let Some(sources) = &mut self.records.target_mut(name).secret_sources {
                        sources.generation = self.owner.generation;
                    }
                } else {
                    secret_reports::report_drifted(outcome, &files);
                }
            }
            // The missing snapshot is reported where the last good one is looked up.
            Ok(None) => secret_reports::report_blocked(outcome),
            Err(error) => {
                secret_reports::report_blocked(outcome);
                amend::report_unusable(outcome, error.reason(), error.to_string());
            }
        }
    }

    /// The secret files of the active snapshot, or `None` if their Secret was deleted.
    async fn active_secret_files(&self, name: &str) -> Result<Option<SecretFiles>, Error> {
        let active = self.active_snapshot(name);
        let Some(part) = active.and_then(|snapshot| snapshot.secret.as_ref()) else {
            return Ok(Some(SecretFiles::new()));
        };
        let secrets = self.objects::<Secret>();
        let Some(secret) = secrets.get(part.name.as_str()).await? else {
            return Ok(None);
        };
        let mut files = SecretFiles::new();
        for (key, content) in secret.data.into_iter().flatten() {
            files.insert(FileName::from_key(&key)?, SecretValue::new(content.0));
        }
        Ok(Some(files))
    }
}

fn with_secret_files(today: &FileSet, secret_files: SecretFiles) -> Result<FileSet, Error> {
    let mut files = FileSet::default();
    for (name, text) in today.public() {
        files.add_public(name.clone(), text)?;
    }
    for (name, content) in secret_files {
        files.add_secret(name, content)?;
    }
    Ok(files)
}

/// The names of the files that are not the same in both.
fn differing(left: &SecretFiles, right: &SecretFiles) -> Vec<String> {
    let names: BTreeSet<&FileName> = left.keys().chain(right.keys()).collect();
    let mut differing = Vec::new();
    for name in names {
        if left.get(name).map(SecretValue::expose) != right.get(name).map(SecretValue::expose) {
            differing.push(name.to_string());
        }
    }
    differing
}
