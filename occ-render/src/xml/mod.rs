//! XML of any shape, such as ClickHouse's, Tomcat's and logback's.

pub(crate) mod events;
mod keys;
mod normalize;
mod read;
mod write;

use occ_core::{
    Findings, Limits,
    format::{Detail, Format, KeyOrder, Keys, Lookalikes, Parsed, TextLayout},
};
use serde_json::Value;

/// The key of an element's text, beside its attributes or children.
const TEXT: &str = "#text";

/// XML. The root element is the document's one key, a child element is a key of its parent, and an attribute is
/// `@name`. An element that has only text is that text, and any other has it under `#text`. A repeated element is a list.
///
/// Elements keep the order of a text layer, and names keep their prefixes. A DTD is refused. Includes, and attributes
/// that read a variable or a file, are directives.
///
/// ```
/// use occ::format::{Xml, FormatExt};
/// use serde_json::json;
///
/// let document = Xml.parse(r#"<server port="80"><host>a</host><host>b</host></server>"#)?;
/// assert_eq!(document, json!({"server": {"@port": "80", "host": ["a", "b"]}}));
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Xml;

impl Format for Xml {
    fn name(&self) -> &str {
        "xml"
    }

    fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        Ok(read::document(text, limits, detail)?)
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        // This finds every name and value that XML cannot hold. The layout belongs to the document as it is, though.
        normalize::document(document)?;
        Ok(write::document(document, layout)?)
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        normalize::document(layer).map(Some)
    }

    fn repeats_keys(&self) -> bool {
        true
    }

    fn key_order(&self) -> KeyOrder {
        KeyOrder::AsWritten
    }

    fn keys(&self) -> Option<&dyn Keys> {
        Some(&keys::XmlKeys)
    }

    fn lookalikes(&self) -> Lookalikes {
        Lookalikes::Attributes
    }

    fn text_key(&self) -> Option<&str> {
        Some(TEXT)
    }
}

/// Whether this key of an element stands for an element within it.
fn is_child(key: &str) -> bool {
    key != TEXT && !key.starts_with('@')
}

fn is_blank(text: &str) -> bool {
    text.chars().all(|c| " \t\r\n".contains(c))
}

/// The values of a key that may be repeated.
fn items_of(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        only => std::slice::from_ref(only),
    }
}
