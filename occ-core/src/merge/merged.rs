//! The result of a merge, and the questions that it answers.

use std::{fmt, sync::OnceLock};

use foldhash::{HashMap, HashSet};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Origin, log::Write};
use crate::{
    Finding, Findings,
    format::{FormatExt, Json, Parsed, TextLayout, decode, sorted_entries},
    model::Pointer,
};

/// The result of a merge: a document in which every value knows its layer and what it replaced.
///
/// ```
/// use occ::{files::File, format::Json};
/// use serde_json::json;
///
/// let merged = File::new("app.json", Json).layer("defaults", &json!({"server": {"port": 80}})).merge()?;
/// assert_eq!(merged.document["server"]["port"], 80);
/// assert_eq!(merged.explain()[0].layer, "defaults");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone)]
pub struct Merged {
    /// The merged document.
    pub document: Value,
    pub(super) layout: TextLayout,
    /// The names of the layers, lowest first.
    pub(super) layers: Vec<String>,
    /// How many of the layers come before the overrides.
    pub(super) ordinary_layers: usize,
    /// Whether the maps in a list are explained key by key.
    has_repeated_maps: bool,
    pub(super) log: Vec<Write>,
    /// What was accepted but deserves a look.
    pub warnings: Findings,
    /// Built on first use, since most merges are never explained.
    index: OnceLock<LogIndex>,
}

/// For each place, the numbers of the log's writes to it.
type LogIndex = HashMap<Pointer, Vec<usize>>;

impl Merged {
    pub(super) fn new(ordinary_layers: usize, has_repeated_maps: bool) -> Self {
        Self {
            document: Value::Object(serde_json::Map::new()),
            layout: TextLayout::default(),
            layers: Vec::new(),
            ordinary_layers,
            has_repeated_maps,
            log: Vec::new(),
            warnings: Findings::new(),
            index: OnceLock::new(),
        }
    }

    /// The order and spelling that the text layers gave the document.
    pub(crate) fn layout(&self) -> &TextLayout {
        &self.layout
    }

    /// Decodes the value at a JSON Pointer. Formats without types hold numbers and booleans as text, so
    /// `"8080"` also reads as a `u16`. If `T` is an `Option`, a missing value is `None`.
    ///
    /// # Errors
    ///
    /// Fails if the pointer is malformed, if no layer sets the value, or if the value does not fit `T`.
    pub(crate) fn get<T: DeserializeOwned>(&self, pointer: &str) -> Result<T, Finding> {
        let place: Pointer = pointer.parse()?;
        let Some(origin) = self.origin(pointer) else {
            return decode(&Value::Null).map_err(|_| {
                let message = "the operator needs this key, and nothing sets it";
                Finding::error("missing-key", message, "set it").at(place)
            });
        };
        let finding = match decode(origin.value) {
            Ok(decoded) => return Ok(decoded),
            Err(finding) => finding,
        };
        if let Some(decoded) = decode_from_text(origin.value) {
            return Ok(decoded);
        }
        let place_and_field = match finding.place() {
            Some(field) => format!("{place} ({field})"),
            None => place.to_string(),
        };
        Err(finding.at(place_and_field).in_layer(origin.layer))
    }

    /// Where the value at a JSON Pointer came from, if there is one.
    pub fn origin(&self, pointer: &str) -> Option<Origin<'_>> {
        let place: Pointer = pointer.parse().ok()?;
        let value = place.get(&self.document)?;
        let writes = self.writes_to(&place);
        let last_write = writes.last()?;

        // A write keeps the value that it replaced, and that value came from the write before it.
        let mut replaced = Vec::new();
        for pair in writes.windows(2).rev() {
            let (earlier, later) = (pair[0], pair[1]);
            if let Some(earlier_value) = later.replaced_at(&place) {
                replaced.push((self.layers[earlier.layer].as_str(), earlier_value));
            }
        }
        Some(Origin {
            place,
            value,
            layer: &self.layers[last_write.layer],
            replaced,
        })
    }

    /// The origin of every value, in key order. A list counts as one value unless several layers filled it.
    pub fn explain(&self) -> Vec<Origin<'_>> {
        let mut written_into = HashSet::default();
        for place in self.index().keys() {
            written_into.extend(place.ancestors().skip(1));
        }
        let mut origins = Vec::new();
        self.explain_below(&self.document, Pointer::root(), &written_into, &mut origins);
        origins
    }

    /// `written_into` has the places of the maps and lists that some layer has changed only in part.
    fn explain_below<'a>(
        &'a self,
        value: &Value,
        place: Pointer,
        written_into: &HashSet<&str>,
        origins: &mut Vec<Origin<'a>>,
    ) {
        match value {
            Value::Object(map) if !map.is_empty() => {
                for (key, value) in sorted_entries(map) {
                    self.explain_below(value, place.join(key), written_into, origins);
                }
            }
            Value::Array(items)
                if written_into.contains(place.as_str())
                    || (self.has_repeated_maps && items.iter().any(Value::is_object)) =>
            {
                for (index, item) in items.iter().enumerate() {
                    self.explain_below(item, place.join(&index.to_string()), written_into, origins);
                }
            }
            _ => origins.extend(self.origin(place.as_str())),
        }
    }

    /// Names the layer that set the value which a finding is about.
    pub(crate) fn with_layer_of_value(&self, finding: Finding) -> Finding {
        match finding.place().and_then(|place| self.origin(place)) {
            Some(origin) => finding.in_layer(origin.layer),
            None => finding,
        }
    }

    pub(crate) fn has_overrides(&self) -> bool {
        self.layers.len() > self.ordinary_layers
    }

    /// The name of the layer that set a place, if it is an override.
    pub(crate) fn override_that_set(&self, place: &Pointer) -> Option<&str> {
        let layer = self.writes_to(place).last()?.layer;
        (layer >= self.ordinary_layers).then(|| self.layers[layer].as_str())
    }

    /// Puts a whole new document on top, as one more layer.
    pub(crate) fn replace_all(&mut self, layer: &str, parsed: Parsed) {
        self.layout = parsed.layout;
        let replaced = Some(std::mem::replace(&mut self.document, parsed.document));
        self.log
            .push(Write::new(Pointer::root(), self.layers.len(), replaced));
        self.layers.push(layer.to_owned());
        self.index = OnceLock::new();
    }

    fn index(&self) -> &LogIndex {
        self.index.get_or_init(|| {
            let mut index = LogIndex::default();
            for (number, write) in self.log.iter().enumerate() {
                index.entry(write.place()).or_default().push(number);
            }
            index
        })
    }

    /// The writes to a place or to one above it, earliest first.
    fn writes_to(&self, place: &Pointer) -> Vec<&Write> {
        let mut numbers: Vec<usize> = Vec::new();
        for ancestor in place.ancestors() {
            if let Some(writes) = self.index().get(ancestor) {
                numbers.extend(writes);
            }
        }
        numbers.sort_unstable();
        numbers
            .into_iter()
            .map(|number| &self.log[number])
            .collect()
    }
}

/// Shows no values, which may be passwords.
impl fmt::Debug for Merged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Merged")
            .field("layers", &self.layers)
            .finish_non_exhaustive()
    }
}

/// Decodes a number or a boolean that a format without types holds as text.
fn decode_from_text<T: DeserializeOwned>(value: &Value) -> Option<T> {
    let typed = Json.parse(value.as_str()?).ok()?;
    decode(&typed).ok()
}
