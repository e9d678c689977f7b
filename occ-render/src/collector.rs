//! Building a document and its layout from the lines of a text.
//!
//! The reader of a line-based format opens each section as it meets it, and adds each key to the collector's current
//! table.

use occ_core::{
    Finding, Findings,
    format::{Detail, Parsed, TextLayout},
    model::Pointer,
};
use serde_json::{Map, Value};

/// Further warnings are dropped. So many doubtful lines have one common cause, which the first ones already show.
const MOST_WARNINGS: usize = 20;

/// The keys of one section, or those that stand before any section.
#[derive(Default)]
pub(crate) struct Table {
    pub(crate) values: Map<String, Value>,
    pub(crate) layout: TextLayout,
}

impl Table {
    /// Sets a key, in place of any earlier value.
    pub(crate) fn set(&mut self, key: &str, value: Value, layout: TextLayout) {
        self.values.insert(key.to_owned(), value);
        self.layout.set_key(key, layout);
    }

    /// Adds one more value to a key. The second value makes it a list.
    pub(crate) fn append(&mut self, key: &str, value: Value, mut layout: TextLayout) {
        let Some(present) = self.values.get_mut(key) else {
            self.set(key, value, layout);
            return;
        };
        let mut key_layout = self.layout.take_key(key);
        if !present.is_array() {
            // The first value becomes the list's first item, and takes all of its layout along but that of the key.
            *present = Value::Array(vec![present.take()]);
            let mut first_item = std::mem::take(&mut key_layout);
            key_layout.position = first_item.position;
            key_layout.line = first_item.line;
            key_layout.key_text = first_item.key_text.take();
            key_layout.key_is_marked = std::mem::take(&mut first_item.key_is_marked);
            key_layout.set_item(0, first_item);
        }
        if let Some(items) = present.as_array_mut() {
            // Every line of a repeated key is written with the key's first spelling.
            layout.key_text = None;
            key_layout.set_item(items.len(), layout);
            items.push(value);
        }
        self.layout.set_key(key, key_layout);
    }
}

struct OpenSection {
    name: String,
    table: Table,
}

/// The sections and keys that have been read so far.
pub(crate) struct Collector {
    detail: Detail,
    root: Table,
    /// The section that is being read. It is kept out of `root`, so that a long name is not looked up again for each key.
    open: Option<OpenSection>,
    warnings: Findings,
}

impl Collector {
    pub(crate) fn new(detail: Detail) -> Self {
        Self {
            detail,
            root: Table::default(),
            open: None,
            warnings: Findings::new(),
        }
    }

    /// The layout of what stands on this line.
    pub(crate) fn layout_at(&self, line: usize) -> TextLayout {
        TextLayout::on_line(line, self.detail)
    }

    /// The name of the section that is being read.
    pub(crate) fn section(&self) -> Option<&str> {
        self.open.as_ref().map(|open| open.name.as_str())
    }

    /// Whether a section with this name has been opened so far.
    pub(crate) fn has_section(&self, name: &str) -> bool {
        self.section() == Some(name) || self.root.values.get(name).is_some_and(Value::is_object)
    }

    /// Starts a section, or goes on with one that was open before. It fails if a key outside any section has this name.
    pub(crate) fn open_section(&mut self, name: &str, line: usize) -> Result<(), Finding> {
        self.close_section();
        let header = self.layout_at(line);
        let table = match self.root.values.remove(name) {
            None => Table {
                values: Map::new(),
                layout: header,
            },
            Some(Value::Object(values)) => {
                let mut layout = self.root.layout.take_key(name);
                layout.reopened_at.extend(header.position);
                Table { values, layout }
            }
            Some(_) => {
                let message = "both a key and a section have this name";
                let finding = Finding::error("duplicate-key", message, "rename one");
                return Err(finding.at(Pointer::root().join(name)));
            }
        };
        let name = name.to_owned();
        self.open = Some(OpenSection { name, table });
        Ok(())
    }

    fn close_section(&mut self) {
        if let Some(OpenSection { name, table }) = self.open.take() {
            self.root.set(&name, table.values.into(), table.layout);
        }
    }

    /// The table that the next key belongs to.
    pub(crate) fn table(&mut self) -> &mut Table {
        match &mut self.open {
            Some(open) => &mut open.table,
            None => &mut self.root,
        }
    }

    pub(crate) fn warn(&mut self, warning: Finding) {
        if self.warnings.len() < MOST_WARNINGS {
            self.warnings.push(warning);
        }
    }

    pub(crate) fn finish(mut self) -> Parsed {
        self.close_section();
        let mut parsed = Parsed::new(self.root.values.into(), self.root.layout);
        parsed.warnings = self.warnings;
        parsed
    }
}

/// The warning for a key whose earlier value is dropped.
pub(crate) fn repeated_key() -> Finding {
    let message = "an earlier line gives this key another value, and only one of them counts";
    Finding::warning("repeated-key", message, "remove one of the two lines")
}
