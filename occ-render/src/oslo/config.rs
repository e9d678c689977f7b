//! oslo.config's files as a [`Format`].

use std::collections::BTreeMap;

use occ_core::{
    Finding, Findings, Limits,
    format::{Detail, Format, Parsed, Placeholders, TextLayout, sorted_entries},
    model::Pointer,
};
use serde_json::{Map, Value};

use super::{
    reader::{self, Item},
    writer,
};
use crate::sections::{append, as_map, one_line_values, option};

/// The INI dialect of oslo.config.
///
/// A document is a map of sections, whose names are in lower case except for `DEFAULT`. An option is a
/// string, or a list if its key repeats. `$name` keeps its meaning; [`literal`](Format::literal) escapes it.
/// The [module's example](super) reads and writes a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsloConfig;

impl Format for OsloConfig {
    fn name(&self) -> &str {
        "oslo"
    }

    fn read(&self, text: &str, _: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        let mut sections = Sections::default();
        reader::read(text, |line, item| {
            let layout = TextLayout::on_line(line, detail);
            match item {
                Item::Section(name) => sections.open(name.into_owned(), layout),
                Item::Option(key, value) => {
                    if !layout.is_empty() {
                        sections.open_layout.set_key(key, layout);
                    }
                    append(&mut sections.open_options, key, value);
                }
            }
        })?;
        sections.close();
        let document = sections.closed.into_iter().collect();
        Ok(Parsed::new(document, sections.layout))
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        writer::write(document, layout)
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        let mut sections: BTreeMap<String, Options> = BTreeMap::new();
        let mut findings = Findings::new();
        for (name, section) in sorted_entries(as_map(layer, "sections")?) {
            let place = Pointer::root().join(name);
            let options = match OsloConfig::check_name(name).and(as_map(section, "options")) {
                Ok(options) => options,
                Err(finding) => {
                    findings.push(finding.at(&place));
                    continue;
                }
            };
            let normalized = sections
                .entry(OsloConfig::section_name(name).into())
                .or_default();
            for (key, value) in sorted_entries(options) {
                if let Err(finding) = add_normalized(normalized, key, value) {
                    findings.push(finding.at(place.join(key)));
                }
            }
        }
        findings.into_warnings()?;
        Ok(Some(sections.into_iter().collect()))
    }

    /// oslo.config also reads `$$` as a `$`, but not if a backslash stands before it. `\$` works everywhere.
    fn literal(&self, text: &str) -> String {
        text.replace('$', "\\$")
    }

    fn repeats_keys(&self) -> bool {
        true
    }

    /// OpenStack's files have rules of their own for `$name`.
    fn placeholders(&self) -> Placeholders {
        Placeholders::None
    }

    /// Python allows underscores within a number.
    fn digits_of(&self, number: &str) -> String {
        number.replace('_', "")
    }

    fn map_levels(&self) -> Option<usize> {
        Some(2)
    }
}

/// The options of one section, by key.
type Options = Map<String, Value>;

/// The sections that have been read so far. The open one is kept apart, so that a long name is not looked up again for
/// each of its keys.
#[derive(Default)]
struct Sections {
    closed: BTreeMap<String, Options>,
    layout: TextLayout,
    open_name: Option<String>,
    open_options: Options,
    open_layout: TextLayout,
}

impl Sections {
    /// Starts a section, or goes on with one that was open before.
    fn open(&mut self, name: String, header: TextLayout) {
        self.close();
        self.open_layout = header;
        if let Some(options) = self.closed.remove(&name) {
            self.open_options = options;
            self.open_layout = self.layout.take_key(&name);
        }
        self.open_name = Some(name);
    }

    fn close(&mut self) {
        if let Some(name) = self.open_name.take() {
            self.layout
                .set_key(&name, std::mem::take(&mut self.open_layout));
            self.closed
                .insert(name, std::mem::take(&mut self.open_options));
        }
    }
}

/// Adds an option in the form that reading it from a file would give.
fn add_normalized(section: &mut Options, key: &str, value: &Value) -> Result<(), Finding> {
    OsloConfig::check_name(key)?;
    let earlier = section.insert(key.to_owned(), option(one_line_values(value)?));
    if earlier.is_some() {
        let message = "the option is also set in a section whose name differs only in case";
        return Err(Finding::error("duplicate-key", message, "keep one"));
    }
    Ok(())
}
