use std::collections::BTreeMap;

use super::{
    Condition, ConditionKind, Desired, Event, Outcome, Planner, Reason, Record, Version,
    outcome::RETRY, planner::no_key, record::PushedSecret,
};
use crate::model::{Digest, SecretValue};

/// What to put in a target's secret store and take out of it, and how that went.
#[derive(Debug)]
#[doc(hidden)]
pub struct SecretPlan<'a> {
    desired: &'a Desired,
    puts: BTreeMap<&'a str, Put<'a>>,
    pushed: BTreeMap<String, PushedSecret>,
    events: Vec<Event>,
    problem: Option<(Reason, String)>,
}

#[derive(Debug)]
struct Put<'a> {
    value: &'a SecretValue,
    fingerprint: Digest,
    undoes_an_edit: bool,
}

impl Planner {
    /// Compares the desired secrets with the store, given the version of each entry that it holds, or why
    /// it could not be listed. A secret is put if its value changed, its entry is gone, or someone else wrote it.
    #[doc(hidden)]
    pub fn plan_secrets<'a>(
        &self,
        desired: &'a Desired,
        record: &Record,
        stored: Result<BTreeMap<String, Version>, String>,
    ) -> SecretPlan<'a> {
        let (puts, events, problem) = Default::default();
        let mut plan = SecretPlan {
            desired,
            puts,
            pushed: record.secrets.clone(),
            events,
            problem,
        };
        for (name, value) in &desired.secrets {
            let (key, stored) = match (&self.key, &stored) {
                (Some(key), Ok(stored)) => (key, stored),
                (None, _) => {
                    return SecretPlan {
                        problem: Some((Reason::Invalid, no_key().to_string())),
                        ..plan
                    };
                }
                (_, Err(problem)) => {
                    return SecretPlan {
                        problem: Some((Reason::Unavailable, problem.clone())),
                        ..plan
                    };
                }
            };
            let (fingerprint, pushed) = (
                key.digest_secrets([(name.as_str(), value)]),
                record.secrets.get(name),
            );
            let undoes_an_edit =
                pushed.is_some_and(|pushed| stored.get(name) != Some(&pushed.version));
            if undoes_an_edit || pushed.is_none_or(|pushed| pushed.fingerprint != fingerprint) {
                plan.puts.insert(
                    name,
                    Put {
                        value,
                        fingerprint,
                        undoes_an_edit,
                    },
                );
            }
        }
        plan
    }
}

impl<'a> SecretPlan<'a> {
    /// The secrets to put, before the document that refers to them is written.
    pub fn puts(&self) -> Vec<(&'a str, &'a SecretValue)> {
        self.puts
            .iter()
            .map(|(name, put)| (*name, put.value))
            .collect()
    }

    /// The entries that we put and no longer want. Delete them only once the target's document is ours
    /// and current, since an older one may refer to them.
    pub fn leftovers(&self) -> Vec<String> {
        self.pushed
            .keys()
            .filter(|name| !self.desired.secrets.contains_key(*name))
            .cloned()
            .collect()
    }

    /// Notes that a secret was put, and the version that the store gave it.
    pub fn stored(&mut self, name: &str, version: Version) {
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
        self.events.push(match put.undoes_an_edit {
            true => Event::warning(
                Reason::SecretOverwritten,
                format!("someone else changed the secret {name}"),
            ),
            false => Event::normal(Reason::Synced, format!("stored the secret {name}")),
        });
    }

    /// Notes that a leftover was deleted.
    pub fn deleted(&mut self, name: &str) {
        self.pushed.remove(name);
        self.events.push(Event::normal(
            Reason::Synced,
            format!("deleted the secret {name}"),
        ));
    }

    /// Notes that the store failed.
    pub fn failed(&mut self, problem: impl Into<String>) {
        self.problem = Some((Reason::Unavailable, problem.into()));
    }

    /// Why the store may lack a desired secret. No document should be written then.
    pub fn problem(&self) -> Option<&str> {
        self.problem.as_ref().map(|(_, problem)| problem.as_str())
    }
}

impl Outcome {
    /// Adds what became of the secrets.
    #[doc(hidden)]
    pub fn report_secrets(&mut self, plan: SecretPlan<'_>) {
        let condition = |holds, reason, message| {
            Condition::new(ConditionKind::SecretsSynced, holds, reason, message)
        };
        match plan.problem {
            Some((reason, problem)) => {
                self.secrets = Some(condition(false, reason, problem));
                self.look_within(RETRY);
            }
            // The outcome may say already that the policy leaves them alone, or that they cannot be known.
            None => {
                _ = self.secrets.get_or_insert(condition(
                    true,
                    Reason::Synced,
                    "the target has its secrets".into(),
                ))
            }
        }
        self.events.splice(0..0, plan.events);
        self.record.secrets = plan.pushed;
    }
}
