//! The secrets of a target that has a secret store of its own.

use std::collections::BTreeMap;

use occ_core::{
    management::{
        Condition, ConditionKind, Desired, Event, Outcome, PushedSecret, Reason, Version,
    },
    model::{Digest, SecretValue},
};

use super::{RETRY, inputs::Inputs};

/// What to put in a target's secret store and take out of it, and how that went.
#[derive(Debug)]
pub(super) struct SecretPlan<'a> {
    desired: &'a Desired,
    puts: BTreeMap<&'a str, Put<'a>>,
    /// What we have put in the store, as the next record will have it.
    pushed: BTreeMap<String, PushedSecret>,
    events: Vec<Event>,
    problem: Option<Problem>,
}

/// Why the store may lack a desired secret.
#[derive(Debug)]
struct Problem {
    reason: Reason,
    message: String,
}

/// A secret that is to be stored.
#[derive(Debug)]
struct Put<'a> {
    value: &'a SecretValue,
    fingerprint: Digest,
    undoes_an_edit: bool,
}

impl<'a> SecretPlan<'a> {
    /// Compares the desired secrets with the store, given the version of each entry that it holds, or why
    /// it could not be listed. A secret is put if its value changed, its entry is gone, or someone else wrote it.
    pub(super) fn new(
        inputs: &Inputs<'a>,
        stored: Result<BTreeMap<String, Version>, String>,
    ) -> Self {
        let Inputs {
            desired, record, ..
        } = inputs;
        let mut plan = Self {
            desired,
            puts: BTreeMap::new(),
            pushed: record.secrets.clone(),
            events: Vec::new(),
            problem: None,
        };
        if desired.secrets.is_empty() {
            return plan;
        }
        let Some(key) = &inputs.planner.digest_key else {
            plan.problem = Some(Problem {
                reason: Reason::Invalid,
                message: "the operator has no key to fingerprint the secrets with; its author must set `Planner::digest_key`".to_owned(),
            });
            return plan;
        };
        let stored = match stored {
            Ok(stored) => stored,
            Err(problem) => {
                plan.failed(problem);
                return plan;
            }
        };

        for (name, value) in &desired.secrets {
            let fingerprint = key.digest_secrets([(name.as_str(), value)]);
            let pushed = record.secrets.get(name);
            let is_new_value = pushed.is_none_or(|pushed| pushed.fingerprint != fingerprint);
            let undoes_an_edit =
                pushed.is_some_and(|pushed| stored.get(name) != Some(&pushed.version));
            if is_new_value || undoes_an_edit {
                let put = Put {
                    value,
                    fingerprint,
                    undoes_an_edit,
                };
                plan.puts.insert(name, put);
            }
        }
        plan
    }

    /// The secrets to put, before the document that refers to them is written.
    pub(super) fn puts(&self) -> Vec<(&'a str, &'a SecretValue)> {
        self.puts
            .iter()
            .map(|(name, put)| (*name, put.value))
            .collect()
    }

    /// The entries that we put and no longer want. Delete them only once the target's document is ours
    /// and current, since an older one may refer to them.
    pub(super) fn leftovers(&self) -> Vec<String> {
        self.pushed
            .keys()
            .filter(|name| !self.desired.secrets.contains_key(*name))
            .cloned()
            .collect()
    }

    /// Notes that a secret was put, and the version that the store gave it.
    pub(super) fn stored(&mut self, name: &str, version: Version) {
        let Some(put) = self.puts.remove(name) else {
            return;
        };
        self.pushed.insert(
            name.to_owned(),
            PushedSecret {
                fingerprint: put.fingerprint,
                version,
            },
        );
        let event = if put.undoes_an_edit {
            let message = format!(
                "someone else changed the secret {name}, and the operator has restored it; change \
                 it where the spec takes it from"
            );
            Event::warning(Reason::SecretOverwritten, message)
        } else {
            Event::normal(Reason::Synced, format!("stored the secret {name}"))
        };
        self.events.push(event);
    }

    /// Notes that a leftover was deleted.
    pub(super) fn deleted(&mut self, name: &str) {
        self.pushed.remove(name);
        self.events.push(Event::normal(
            Reason::Synced,
            format!("deleted the secret {name}, since the spec no longer asks for it"),
        ));
    }

    /// Notes that the store failed.
    pub(super) fn failed(&mut self, problem: impl Into<String>) {
        self.problem = Some(Problem {
            reason: Reason::Unavailable,
            message: problem.into(),
        });
    }

    /// Why the store may lack a desired secret. No document should be written then.
    pub(super) fn problem(&self) -> Option<&str> {
        self.problem
            .as_ref()
            .map(|problem| problem.message.as_str())
    }

    /// Adds what became of the secrets.
    pub(super) fn report_in(self, outcome: &mut Outcome) {
        let kind = ConditionKind::SecretsSynced;
        if let Some(problem) = self.problem {
            outcome.secrets = Some(Condition::new(kind, false, problem.reason, problem.message));
            outcome.next_look = outcome.next_look.min(RETRY);
        }
        // The outcome may also say already that the policy leaves them alone, or that they are blocked.
        if outcome.secrets.is_none() {
            let message = "the secrets that the spec asks for are stored";
            outcome.secrets = Some(Condition::new(kind, true, Reason::Synced, message));
        }
        // The secrets were stored before the document was written, so their events come first.
        outcome.events.splice(0..0, self.events);
        outcome.record_mut().secrets = self.pushed;
    }
}
