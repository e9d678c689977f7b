//! Finding a secret that a user has typed into an override.

use serde_json::Value;

use crate::{
    Finding, Findings,
    format::sorted_entries,
    merge::Merged,
    model::{Pointer, SecretValue},
};

/// A secret of fewer bytes is not looked for, since other texts would hold it by chance.
const MIN_SECRET_LENGTH: usize = 6;

pub(super) struct KnownSecrets(Vec<SecretValue>);

impl KnownSecrets {
    pub(super) fn new(secrets: Vec<SecretValue>) -> Self {
        Self(secrets)
    }

    /// A warning if the text holds one of the secrets.
    pub(super) fn copy_in(&self, text: &str) -> Option<Finding> {
        if !self.0.iter().any(|secret| holds_secret(text, secret)) {
            return None;
        }
        let message = "this holds the value of a Secret, which anyone who may read the spec or the ConfigMap can now see";
        let remedy = "take the value out of the override, and then give the Secret a new value";
        Some(Finding::warning("secret-in-override", message, remedy))
    }

    /// A warning for each value that an override has set, and that holds one of the secrets.
    pub(super) fn copies_in(&self, merged: &Merged) -> Findings {
        let mut findings = Findings::new();
        if !self.0.is_empty() && merged.has_overrides() {
            self.search(&merged.document, Pointer::root(), merged, &mut findings);
        }
        findings
    }

    fn search(&self, value: &Value, place: Pointer, merged: &Merged, findings: &mut Findings) {
        match value {
            Value::Object(map) => {
                for (key, value) in sorted_entries(map) {
                    self.search(value, place.join(key), merged, findings);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.search(item, place.join(&index.to_string()), merged, findings);
                }
            }
            Value::String(text) => {
                if let Some(warning) = self.copy_in(text)
                    && let Some(layer) = merged.override_that_set(&place)
                {
                    findings.push(warning.in_layer(layer).at(place));
                }
            }
            _ => {}
        }
    }
}

fn holds_secret(text: &str, secret: &SecretValue) -> bool {
    let secret = secret.expose_text().unwrap_or_default().trim();
    secret.len() >= MIN_SECRET_LENGTH && text.contains(secret)
}
