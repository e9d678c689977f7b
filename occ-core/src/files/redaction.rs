//! Taking secrets out of what a program has printed.

use std::collections::HashSet;

use serde_json::Value;

use super::Rendered;
use crate::{format::FormatExt, model::SecretValue};

/// A program may quote only a part of a secret, or escape it. So any run of this many bytes of one is hidden.
const SHORTEST_PART: usize = 4;

impl Rendered {
    /// Every secret in these files. Of a secret file that has a format, only the values at its secrets' places count.
    pub fn secrets(&self) -> Vec<SecretValue> {
        let mut secrets = Vec::new();
        for (name, content) in self.files().secret() {
            secrets.extend(
                self.secrets_at_their_places(name.as_str(), content)
                    .unwrap_or_else(|| vec![content.clone()]),
            );
        }
        for (name, text) in self.files().public() {
            let Some(settings) = self.settings_in(name.as_str(), text.as_bytes()) else {
                continue;
            };
            let hidden = settings
                .by_name
                .values()
                .filter(|setting| setting.is_secret);
            secrets.extend(hidden.map(|setting| as_secret(&setting.value)));
        }
        secrets
    }

    fn secrets_at_their_places(
        &self,
        file: &str,
        content: &SecretValue,
    ) -> Option<Vec<SecretValue>> {
        let parts = self.structured.get(file)?;
        let parsed = parts
            .format
            .parse_with_layout(content.expose_text()?, &self.limits)
            .ok()?;
        let mut secrets = Vec::new();
        for place in &parts.secret_places {
            secrets.push(as_secret(place.get(&parsed.document)?));
        }
        let settings = self.settings_in(file, content.expose())?;
        let hidden = settings
            .by_name
            .values()
            .filter(|setting| setting.is_secret);
        secrets.extend(hidden.map(|setting| as_secret(&setting.value)));
        Some(secrets)
    }
}

fn as_secret(value: &Value) -> SecretValue {
    match value {
        Value::String(text) => SecretValue::new(text.as_str()),
        other => SecretValue::new(other.to_string()),
    }
}

impl SecretValue {
    /// The text with `(hidden)` in place of each word that holds a part of one of the secrets.
    pub fn hide_all(secrets: &[Self], text: &str) -> String {
        let mut parts: HashSet<&[u8]> = HashSet::new();
        for secret in secrets {
            for word in secret.expose().split(u8::is_ascii_whitespace) {
                if !word.is_empty() {
                    parts.extend(word.windows(word.len().min(SHORTEST_PART)));
                }
            }
        }
        let holds_a_part = |word: &str| {
            let mut lengths = 1..=SHORTEST_PART;
            lengths.any(|length| {
                word.as_bytes()
                    .windows(length)
                    .any(|part| parts.contains(part))
            })
        };
        let mut words = Vec::new();
        for word in text.split_whitespace() {
            words.push(if holds_a_part(word) { "(hidden)" } else { word });
        }
        words.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_whole_cut_escaped_or_word_by_word() {
        let secrets = [
            SecretValue::new("hunter2\"x\nopen sesame\n"),
            SecretValue::new("7q"),
        ];
        let printed = r#"bad "hunter2\"x" near hunt... and sesame; pin=7q in line 3"#;
        assert_eq!(
            SecretValue::hide_all(&secrets, printed),
            "bad (hidden) near (hidden) and (hidden) (hidden) in line 3"
        );
    }
}
