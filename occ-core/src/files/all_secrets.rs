//! Finding every secret in the files, so that it can be taken out of what a program prints.

use serde_json::Value;

use super::Rendered;
use crate::{format::FormatExt, model::SecretValue};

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
