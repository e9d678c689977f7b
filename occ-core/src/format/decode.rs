use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::{Finding, diagnostic::suggest};

/// Decodes a document into any `Deserialize` type. An error names the field, as in `backends[1].port`,
/// and never quotes its value.
pub fn decode<T: DeserializeOwned>(document: &Value) -> Result<T, Finding> {
    serde_path_to_error::deserialize(document).map_err(|error| {
        let culprit = error
            .path()
            .iter()
            .try_fold(document, |value, segment| match segment {
                Segment::Seq { index } => value.get(index),
                Segment::Map { key } | Segment::Enum { variant: key } => value.get(key),
                Segment::Unknown => None,
            });
        let message = without_values(&error.inner().to_string());
        let finding = match (message.strip_prefix("unknown field "), culprit) {
            (Some(names), _) => unknown_field(names),
            (None, culprit) => {
                // A type's own message may quote its input, too.
                let quoted = culprit
                    .and_then(Value::as_str)
                    .filter(|text| text.len() > 3);
                let message = match quoted {
                    Some(text) if !message.contains(", expected ") => message
                        .replace(&format!("{text:?}"), "the value")
                        .replace(text, "the value"),
                    _ => message,
                };
                Finding::error("invalid-field", message, "correct the field")
            }
        };
        if error.path().iter().len() == 0 {
            finding
        } else {
            finding.at(error.path())
        }
    })
}

/// `names` is the rest of serde's message: the unknown name and then the known ones, each in backticks.
fn unknown_field(names: &str) -> Finding {
    let mut names = names.split('`').skip(1).step_by(2);
    let unknown = names.next().unwrap_or_default();
    let known: Vec<&str> = names.collect();
    let remedy = suggest(unknown, &known);
    Finding::error(
        "unknown-field",
        format!("there is no field `{unknown}`"),
        remedy,
    )
}

/// Cuts the offending value out of serde's standard messages.
pub(super) fn without_values(message: &str) -> String {
    let quoting = ["invalid type: ", "invalid value: ", "unknown variant "];
    let Some(start) = quoting
        .iter()
        .filter_map(|phrase| message.find(phrase))
        .min()
    else {
        return message.to_owned();
    };
    let (found, expected) = message[start..]
        .rsplit_once(", expected ")
        .unwrap_or((&message[start..], "another"));
    let kind = found
        .split(['`', '"'])
        .next()
        .unwrap_or_default()
        .trim_end();
    format!("{kind}, expected {expected}")
}
