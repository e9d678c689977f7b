//! JSON.

use serde::{
    Serialize, Serializer,
    ser::{SerializeMap, SerializeSeq},
};
use serde_json::{Deserializer, Value};

use super::{Detail, Format, Guard, Lookalikes, Parsed, TextLayout};
use crate::{Finding, Findings, Limits};

/// JSON. Duplicate keys and integers beyond 64 bits are refused. The output is indented, with sorted keys.
///
/// ```
/// use occ::format::{FormatExt, Json};
///
/// let document = Json.parse(r#"{"zone": "a", "port": 80}"#)?;
/// assert_eq!(Json::compact(&document), r#"{"port":80,"zone":"a"}"#);
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Json;

impl Json {
    /// Writes a document on one line, with sorted keys.
    pub fn compact(document: &Value) -> String {
        // Serialising a `Value` into a string cannot fail.
        serde_json::to_string(&Canonical::new(document, &TextLayout::default())).unwrap_or_default()
    }
}

impl Format for Json {
    fn name(&self) -> &str {
        "json"
    }

    fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        let mut deserializer = Deserializer::from_str(text);
        let parsed = Guard::new(text, limits, detail)
            .read(&mut deserializer, |error| Some(error.line()))
            .map_err(|finding| with_likely_remedy(finding, text))?;
        deserializer.end().map_err(|error| {
            Finding::error("syntax", "text follows the document", "keep one document")
                .on_line(error.line())
        })?;
        Ok(parsed)
    }

    fn lookalikes(&self) -> Lookalikes {
        Lookalikes::DottedPaths
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        match serde_json::to_string_pretty(&Canonical::new(document, layout)) {
            Ok(text) => Ok(text + "\n"),
            Err(error) => {
                Err(Finding::error("unwritable", error.to_string(), "correct the value").into())
            }
        }
    }
}

/// The parser says only "expected value" of what people often take for JSON, so this looks at the line at fault.
fn with_likely_remedy(finding: Finding, text: &str) -> Finding {
    let ("syntax", Some(number)) = (finding.code(), finding.line()) else {
        return finding;
    };
    let line = text
        .lines()
        .nth(number.saturating_sub(1))
        .unwrap_or_default()
        .trim();
    let remedy = if text.trim().is_empty() {
        "the text is empty, so write `{}` for a document without keys"
    } else if line.starts_with(['#', '/']) {
        "remove the comment, since JSON has none"
    } else if ["NaN", "Infinity"]
        .iter()
        .any(|word| line.trim_end_matches(',').ends_with(word))
    {
        "give a finite number, since JSON has no other"
    } else {
        return finding;
    };
    finding.with_remedy(remedy)
}

/// A value that gives the same bytes whether or not some crate in the build enables serde_json's `preserve_order` or
/// `arbitrary_precision`.
struct Canonical<'a> {
    value: &'a Value,
    layout: &'a TextLayout,
}

impl<'a> Canonical<'a> {
    fn new(value: &'a Value, layout: &'a TextLayout) -> Self {
        Self { value, layout }
    }
}

impl Serialize for Canonical<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Array(items) => {
                let mut list = serializer.serialize_seq(Some(items.len()))?;
                for (index, item) in items.iter().enumerate() {
                    list.serialize_element(&Canonical::new(item, self.layout.item(index)))?;
                }
                list.end()
            }
            Value::Object(map) => {
                let mut object = serializer.serialize_map(Some(map.len()))?;
                for (key, value) in self.layout.entries(map) {
                    object.serialize_entry(key, &Canonical::new(value, self.layout.key(key)))?;
                }
                object.end()
            }
            // With `arbitrary_precision`, a float would keep the spelling that it was read with.
            Value::Number(number) if !number.is_i64() && !number.is_u64() => {
                match number.as_f64() {
                    Some(float) => serializer.serialize_f64(float),
                    None => number.serialize(serializer),
                }
            }
            scalar => scalar.serialize(serializer),
        }
    }
}
