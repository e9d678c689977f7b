//! What a policy does with secret files. They never enter a target, so the target cannot decide it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Condition, ConditionKind, Outcome, Reason};
use crate::model::{Digest, DigestKey, SecretValue};

/// What some secret files were rendered from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct SecretSources {
    /// The generation of the spec.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// The keyed digest of the Secrets that were read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secrets: Option<Digest>,
    /// A short digest of which Secrets and keys those were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub names: Option<String>,
}

/// Why today's secret files differ from those that the pods have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum SecretChange {
    /// A Secret has changed, and the spec has not. This reaches the pods under Seed too.
    Rotation,
    /// The spec has changed, and no Secret has.
    Spec,
    /// Both have changed, and a rendered file does not show which did what.
    Both,
}

impl SecretSources {
    /// The sources of files from this generation of the spec, and from these values of Secrets.
    pub fn new(
        generation: Option<i64>,
        values: &BTreeMap<String, SecretValue>,
        key: &DigestKey,
    ) -> Self {
        let named_values = values.iter().map(|(name, value)| (name.as_str(), value));
        Self {
            generation,
            secrets: Some(key.digest_secrets(named_values)),
            names: Some(Digest::of(&values.keys().map(String::as_str).collect()).short(8)),
        }
    }

    /// Whether the very same Secrets have other values today. If the spec has come to name another Secret, its value
    /// may be meant for another server.
    pub fn are_rotated_in(&self, today: &Self) -> bool {
        self.names.is_some() && self.names == today.names && self.secrets != today.secrets
    }

    /// Explains a difference between files from these sources and files from `today`'s.
    pub fn change_to(&self, today: &Self) -> SecretChange {
        if self.generation.is_none() || self.generation == today.generation {
            SecretChange::Rotation
        } else if self.secrets.is_none() || self.secrets == today.secrets {
            SecretChange::Spec
        } else {
            SecretChange::Both
        }
    }
}

impl Outcome {
    /// Reports that the pods have today's secret files.
    #[doc(hidden)]
    pub fn report_secret_files_current(&mut self, under_seed: bool) {
        let mut message = "the secret files for the pods are up to date".to_owned();
        if under_seed {
            message += "; a rotated Secret reaches the pods although the management policy is Seed";
            self.applied.message += "; a rotated Secret still reaches the pods";
        }
        self.secrets = Some(Condition::new(
            ConditionKind::SecretsSynced,
            true,
            Reason::Synced,
            message,
        ));
    }

    /// Reports that Seed keeps these secret files as they are.
    #[doc(hidden)]
    pub fn report_secret_files_held(&mut self, change: SecretChange, files: &[String]) {
        let files = files.join(", ");
        let message = if change == SecretChange::Spec {
            format!(
                "the spec would change {files}, which Seed does not apply; switch the management \
                 policy to Enforce to apply it"
            )
        } else {
            format!(
                "both the spec and a Secret have changed, and {files} cannot take one change without the other, \
                 so the pods get neither; switch the management policy to Enforce to apply both"
            )
        };
        self.secrets = Some(Condition::new(
            ConditionKind::SecretsSynced,
            false,
            Reason::Held,
            &message,
        ));
        if change == SecretChange::Spec {
            self.applied.message += &format!("; {message}");
        } else {
            self.report_problem(Reason::Held, message);
        }
    }

    /// Reports, under Observe, that the pods have other secret files than these.
    #[doc(hidden)]
    pub fn report_secret_files_drifted(&mut self, files: &[String]) {
        let message = format!(
            "the spec and its Secrets would change the pods' secret files {}; switch the \
             management policy to Enforce to apply that",
            files.join(", ")
        );
        self.secrets = Some(Condition::new(
            ConditionKind::SecretsSynced,
            false,
            Reason::Drifted,
            &message,
        ));
        self.report_problem(Reason::Drifted, message);
    }

    /// Reports that today's secret files did not reach a snapshot.
    #[doc(hidden)]
    pub fn report_secret_files_blocked(&mut self) {
        self.secrets = Some(Condition::secrets_blocked());
    }

    /// Reports that the pods keep their last good values, and get each rotated Secret with them.
    #[doc(hidden)]
    pub fn report_secret_files_carried(&mut self) {
        let mut condition = Condition::secrets_blocked();
        condition.message =
            "a rotated Secret still reaches the pods, but no other change of the secret files \
                             does until the problem in the condition ConfigApplied is solved"
                .to_owned();
        self.secrets = Some(condition);
    }

    /// Makes no claim about secrets, for files that have none.
    #[doc(hidden)]
    pub fn report_no_secrets(&mut self) {
        self.secrets = None;
    }
}

impl Condition {
    /// `SecretsSynced` while nothing can be said of the secrets.
    pub(super) fn secrets_blocked() -> Self {
        let message = "the secrets are not updated until the problem in the condition ConfigApplied is solved";
        Self::new(ConditionKind::SecretsSynced, None, Reason::Blocked, message)
    }
}
