//! What a text says beyond its values: the order of its keys and the spelling of its scalars.

use std::{collections::BTreeMap, fmt};

use serde_json::{Map, Value};

use super::sorted_entries;
use crate::{
    Findings,
    model::{Pointer, value::same},
};

/// Whether a format writes keys in the order in which a text layer gave them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyOrder {
    /// Keys are sorted, so their order in a text means nothing.
    Sorted,
    /// A changed key keeps its place, and a new one goes last in its section.
    AsWritten,
}

/// How much of a text's [`TextLayout`] the caller of [`Format::read`](super::Format::read) needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Detail {
    /// None of it. A format may refuse a text whose meaning would be lost without it.
    Values,
    /// The spelling of keys and values. The layout must have no positions, since keys are to be sorted.
    Spelling,
    /// The spelling, and the position and line of each key.
    Positions,
}

/// A text that has been read: its values, their layout, and what was doubtful in it.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Parsed {
    /// What the text means.
    pub document: Value,
    /// How the text says it.
    pub layout: TextLayout,
    /// What was read, but perhaps not as its author meant.
    pub warnings: Findings,
}

impl Parsed {
    /// A document with its layout, and no warnings.
    pub fn new(document: Value, layout: TextLayout) -> Self {
        Self {
            document,
            layout,
            warnings: Findings::new(),
        }
    }
}

/// Shows no values, which may be passwords.
impl fmt::Debug for Parsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parsed")
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

/// Source text that a writer must repeat, since the program would read something else from the value alone.
///
/// Examples are YAML's bare `no`, and `$HOME` in a shell file.
#[derive(Clone, PartialEq)]
pub struct Spelling {
    /// The text as it was written.
    pub text: String,
    /// The scalar that the text stands for. It is `None` for a mark on a map or a list.
    meaning: Option<Value>,
    /// Whether the text has the program load a file or run code. Only the author's layers may hold such text.
    pub is_directive: bool,
    /// The places whose values the program puts into the text. If the text is protected, so are they.
    pub references: Vec<Pointer>,
}

impl Spelling {
    /// Says that `value` was written as `text`.
    pub fn new(text: impl Into<String>, value: &Value) -> Self {
        let is_scalar = !value.is_object() && !value.is_array();
        Self {
            text: text.into(),
            meaning: is_scalar.then(|| value.clone()),
            is_directive: false,
            references: Vec::new(),
        }
    }
}

/// Shows no text, which may be a password.
impl fmt::Debug for Spelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Spelling(..)")
    }
}

/// The order and spelling of one value of a document, and of all values below it.
///
/// A layout has the shape of its document, but leaves out every part about which there is nothing to say. The empty
/// layout stands for sorted keys and the format's own spelling.
///
/// ```
/// use occ::format::{Detail, TextLayout};
/// use serde_json::json;
///
/// let mut layout = TextLayout::default();
/// layout.set_key("zone", TextLayout::on_line(1, Detail::Positions));
/// layout.set_key("area", TextLayout::on_line(2, Detail::Positions));
///
/// let document = json!({"area": 1, "zone": 2});
/// let entries = layout.entries(document.as_object().unwrap());
/// assert_eq!(entries[0].0, "zone");
/// ```
#[derive(Clone, Debug, Default)]
pub struct TextLayout {
    /// A number that rises through the text, such as the line. Keys without one are written first, in sorted order.
    pub position: Option<usize>,
    /// The line on which the key or item stands in its own text, counted from 1.
    pub line: Option<usize>,
    /// The positions of a section's further headers, in rising order.
    pub reopened_at: Vec<usize>,
    /// How the key was written, where that differs from the document's key and means the same.
    pub key_text: Option<String>,
    /// Whether the key has the format's one mark that matters to the program, such as `export` in a shell file.
    pub key_is_marked: bool,
    /// How the value was written. Writers ask [`spelling_of`](Self::spelling_of).
    pub spelling: Option<Spelling>,
    /// The number of the secret text that takes this value's place when the file is written.
    pub(crate) secret_text: Option<usize>,
    /// The layouts of the values in a map.
    pub(crate) keys: BTreeMap<String, TextLayout>,
    /// The layouts of the items in a list. This is shorter than the list if the last items have no layout.
    pub(crate) items: Vec<TextLayout>,
}

static EMPTY: TextLayout = TextLayout::new();

impl TextLayout {
    /// Sorted keys, and the format's own spelling.
    pub(crate) const fn new() -> Self {
        Self {
            position: None,
            line: None,
            reopened_at: Vec::new(),
            key_text: None,
            key_is_marked: false,
            spelling: None,
            secret_text: None,
            keys: BTreeMap::new(),
            items: Vec::new(),
        }
    }

    /// The layout of what stands alone on this line, as far as `detail` asks for it.
    pub fn on_line(line: usize, detail: Detail) -> Self {
        let mut layout = Self::new();
        if detail == Detail::Positions {
            layout.position = Some(line);
            layout.line = Some(line);
        }
        layout
    }

    /// Whether this says nothing about the value.
    pub fn is_empty(&self) -> bool {
        self.position.is_none()
            && self.key_text.is_none()
            && !self.key_is_marked
            && self.spelling.is_none()
            && self.secret_text.is_none()
            && self.keys.is_empty()
            && self.items.is_empty()
    }

    /// The layout of the value under a key of this map.
    pub fn key(&self, key: &str) -> &Self {
        self.keys.get(key).unwrap_or(&EMPTY)
    }

    /// The layout of an item of this list.
    pub fn item(&self, index: usize) -> &Self {
        self.items.get(index).unwrap_or(&EMPTY)
    }

    /// The layout of the value under a key of this map, to be changed.
    pub(crate) fn key_mut(&mut self, key: &str) -> &mut Self {
        self.keys.entry(key.to_owned()).or_default()
    }

    /// The layout of an item of this list, to be changed.
    pub(crate) fn item_mut(&mut self, index: usize) -> &mut Self {
        if self.items.len() <= index {
            self.items.resize_with(index + 1, Self::new);
        }
        &mut self.items[index]
    }

    /// Sets the layout of the value under a key. An empty one takes no room.
    pub fn set_key(&mut self, key: &str, layout: Self) {
        if layout.is_empty() {
            self.keys.remove(key);
        } else {
            self.keys.insert(key.to_owned(), layout);
        }
    }

    /// Sets the layout of a list item. An empty one at the end takes no room.
    pub fn set_item(&mut self, index: usize, layout: Self) {
        if !layout.is_empty() || index < self.items.len() {
            *self.item_mut(index) = layout;
        }
    }

    /// How `value` was written, unless the spelling that is recorded here belongs to another value.
    pub fn spelling_of(&self, value: &Value) -> Option<&Spelling> {
        let spelling = self.spelling.as_ref()?;
        let fits = match &spelling.meaning {
            Some(meaning) => same(meaning, value),
            None => value.is_object() || value.is_array(),
        };
        fits.then_some(spelling)
    }

    /// The entries of this map in the order in which they are written.
    pub fn entries<'a>(&self, map: &'a Map<String, Value>) -> Vec<(&'a String, &'a Value)> {
        let mut entries = sorted_entries(map);
        if !self.keys.is_empty() {
            entries.sort_by_cached_key(|(key, _)| self.key(key).position);
        }
        entries
    }

    /// The line of each key and item. A repeated key has that of its last value.
    pub(crate) fn key_lines(&self) -> BTreeMap<Pointer, usize> {
        let mut lines = BTreeMap::new();
        let mut pending = vec![(Pointer::root(), self)];
        while let Some((place, layout)) = pending.pop() {
            let mut line = layout.line;
            for (key, below) in &layout.keys {
                pending.push((place.join(key), below));
            }
            for (index, item) in layout.items.iter().enumerate() {
                pending.push((place.join(&index.to_string()), item));
                line = line.max(item.line);
            }
            if let Some(line) = line {
                lines.insert(place, line);
            }
        }
        lines
    }

    /// The layout at a place below this one.
    pub(crate) fn at(&self, place: &Pointer) -> &Self {
        let mut layout = self;
        for key in place.keys() {
            layout = match key.parse() {
                Ok(index) if layout.keys.is_empty() => layout.item(index),
                _ => layout.key(&key),
            };
        }
        layout
    }

    /// The layout at a place of `document`, to be changed.
    pub(crate) fn at_mut(&mut self, place: &Pointer, document: &Value) -> &mut Self {
        let mut layout = self;
        let mut value = document;
        for key in place.keys() {
            match key.parse::<usize>() {
                Ok(index) if value.is_array() => {
                    layout = layout.item_mut(index);
                    value = &value[index];
                }
                _ => {
                    layout = layout.key_mut(&key);
                    value = &value[key.as_ref()];
                }
            }
        }
        layout
    }

    /// Takes the layout of a key out, and leaves none behind.
    pub fn take_key(&mut self, key: &str) -> Self {
        self.keys.remove(key).unwrap_or_default()
    }

    /// Takes the layout of an item out. The other items keep their indexes.
    pub fn take_item(&mut self, index: usize) -> Self {
        match self.items.get_mut(index) {
            Some(item) => std::mem::take(item),
            None => Self::new(),
        }
    }

    /// Takes the layout of another value for the same key. The key keeps its position, its text and its mark.
    pub(crate) fn replace_value(&mut self, mut given: Self) {
        for item in &mut given.items {
            item.position = None;
        }
        self.reopened_at.clear();
        self.spelling = given.spelling;
        self.secret_text = given.secret_text;
        self.keys = given.keys;
        self.items = given.items;
    }

    /// The position of this section's last header.
    pub(crate) fn last_header(&self) -> Option<usize> {
        self.reopened_at.last().copied().or(self.position)
    }

    /// The highest position here or below.
    pub(crate) fn last_position(&self) -> Option<usize> {
        let mut last = self.position.max(self.last_header());
        for below in self.keys.values().chain(&self.items) {
            last = last.max(below.last_position());
        }
        last
    }

    /// Adds `distance` to every position.
    pub(crate) fn shift(&mut self, distance: usize) {
        for position in self.position.iter_mut().chain(&mut self.reopened_at) {
            *position += distance;
        }
        for below in self.keys.values_mut().chain(&mut self.items) {
            below.shift(distance);
        }
    }

    /// Whether the program reads the same from `value` under both layouts, apart from the order of keys.
    pub(crate) fn spells_alike(&self, other: &Self, value: &Value) -> bool {
        if self.is_empty() && other.is_empty() {
            return true;
        }
        if self.key_is_marked != other.key_is_marked
            || self.spelling_of(value) != other.spelling_of(value)
        {
            return false;
        }
        match value {
            Value::Object(map) => map
                .iter()
                .all(|(key, value)| self.key(key).spells_alike(other.key(key), value)),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .all(|(index, item)| self.item(index).spells_alike(other.item(index), item)),
            _ => true,
        }
    }
}
