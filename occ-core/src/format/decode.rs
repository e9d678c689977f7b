//! Turning a document into a Rust type, with errors that quote no value.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::{Path, Segment};

use crate::{Finding, diagnostic::suggest};

/// How serde starts the messages that quote the offending value.
const QUOTING_PHRASES: [&str; 3] = ["invalid type: ", "invalid value: ", "unknown variant "];

/// A shorter text may be part of a message by chance, so it is not cut out.
const SHORTEST_HIDDEN_TEXT: usize = 4;

/// Decodes a document into any `Deserialize` type.
///
/// ```
/// use occ::format::decode;
/// use serde_json::json;
///
/// #[derive(Debug, serde::Deserialize)]
/// struct Server {
///     ports: Vec<u16>,
/// }
///
/// assert_eq!(decode::<Server>(&json!({"ports": [80]}))?.ports, [80]);
/// let refused = decode::<Server>(&json!({"ports": [80, "http"]})).unwrap_err();
/// assert_eq!(refused.place(), Some("ports[1]"));
/// # Ok::<(), occ::Finding>(())
/// ```
///
/// # Errors
///
/// Gives `unknown-field` for a field that `T` denies, and `invalid-field` for any other mismatch. The finding names the
/// field, as in `backends[1].port`, and never quotes its value.
pub fn decode<T: DeserializeOwned>(document: &Value) -> Result<T, Finding> {
    let error = match serde_path_to_error::deserialize(document) {
        Ok(decoded) => return Ok(decoded),
        Err(error) => error,
    };
    let message = without_values(&error.inner().to_string());
    let finding = match message.strip_prefix("unknown field ") {
        Some(names) => unknown_field(names),
        None => invalid_field(message, value_at(document, error.path())),
    };
    let is_at_root = error.path().iter().next().is_none();
    if is_at_root {
        return Err(finding);
    }
    Err(finding.at(error.path()))
}

fn value_at<'a>(document: &'a Value, path: &Path) -> Option<&'a Value> {
    let mut value = document;
    for segment in path {
        value = match segment {
            Segment::Seq { index } => value.get(index)?,
            Segment::Map { key } | Segment::Enum { variant: key } => value.get(key)?,
            Segment::Unknown => return None,
        };
    }
    Some(value)
}

fn invalid_field(mut message: String, value: Option<&Value>) -> Finding {
    // Serde's own messages have lost their value by now, but a type with a message of its own may still quote it.
    let is_from_serde = message.contains(", expected ");
    if !is_from_serde
        && let Some(Value::String(text)) = value
        && text.len() >= SHORTEST_HIDDEN_TEXT
    {
        message = message
            .replace(&format!("{text:?}"), "the value")
            .replace(text, "the value");
    }
    Finding::error("invalid-field", message, "correct the field")
}

/// `names` is the rest of serde's message: the unknown name and then the known ones, each in backticks.
fn unknown_field(names: &str) -> Finding {
    let mut within_backticks = names.split('`').skip(1).step_by(2);
    let unknown = within_backticks.next().unwrap_or_default();
    let known: Vec<&str> = within_backticks.collect();
    let message = format!("there is no field `{unknown}`");
    Finding::error("unknown-field", message, suggest(unknown, &known))
}

/// Cuts the offending value out of serde's standard messages. For example, `invalid type: string "x", expected u16`
/// becomes `invalid type: string, expected u16`.
pub(super) fn without_values(message: &str) -> String {
    let phrase_offsets = QUOTING_PHRASES
        .iter()
        .filter_map(|phrase| message.find(phrase));
    let Some(start) = phrase_offsets.min() else {
        return message.to_owned();
    };
    let message = &message[start..];
    let (found, expected) = message
        .rsplit_once(", expected ")
        .unwrap_or((message, "another"));
    let before_value = found.split(['`', '"']).next().unwrap_or_default();
    format!("{}, expected {expected}", before_value.trim_end())
}
