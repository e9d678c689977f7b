//! A dialect as the rest of occ sees it.

use std::{borrow::Cow, collections::BTreeSet};

use occ_core::{
    Finding, Findings, Limits,
    format::{Detail, Format, KeyOrder, Keys, Line, Parsed, Placeholders, TextLayout},
    model::Pointer,
};
use serde_json::Value;

use super::{Dialect, normalize, position::OverriddenKeys, read, write};

impl Format for Dialect {
    fn name(&self) -> &str {
        self.name
    }

    fn read(&self, text: &str, _: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        Ok(read::text(self, text, detail)?)
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        normalize::layer(self, layer).map(Some)
    }

    fn repeats_keys(&self) -> bool {
        self.list_of_lines.is_none()
    }

    fn key_order(&self) -> KeyOrder {
        KeyOrder::AsWritten
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        write::document(self, document, layout)
    }

    fn keys(&self) -> Option<&dyn Keys> {
        Some(self)
    }

    fn placeholders(&self) -> Placeholders {
        self.placeholders
    }

    fn map_levels(&self) -> Option<usize> {
        Some(if self.section_names.is_some() { 2 } else { 1 })
    }

    fn words_for(&self, meaning: bool) -> Vec<&str> {
        if meaning {
            self.words_for_true.clone()
        } else {
            self.words_for_false.clone()
        }
    }

    fn review(&self, document: &Value) -> Findings {
        self.values.review(document)
    }

    fn doubts(&self, values: &Value) -> Findings {
        let mut warnings = Findings::new();
        let Some(values) = values.as_object() else {
            return warnings;
        };
        for line in TextLayout::default().lines(values) {
            if let Line::Entry(entry) = line
                && let Some(value) = entry.value.as_str()
                && let Some(warning) = self.values.doubt(entry.key, value)
            {
                warnings.push(warning.at(entry.place()));
            }
        }
        warnings
    }

    fn doubts_about_position(
        &self,
        document: &Value,
        layout: &TextLayout,
        overridden: &BTreeSet<Pointer>,
    ) -> Findings {
        let Some(document) = document.as_object() else {
            return Findings::new();
        };
        let keys = OverriddenKeys::new(&layout.lines(document), overridden);
        let mut warnings = keys.above_an_include(self);
        if self.expands_line_by_line {
            warnings.extend(keys.below_a_reference());
        }
        if let Some(mark) = self.key_mark {
            warnings.extend(keys.without_mark(mark));
        }
        warnings
    }
}

/// Adds what follows from the syntax to what the dialect knows about its keys.
impl Keys for Dialect {
    fn setting<'a>(&self, depth: usize, key: &'a str) -> Cow<'a, str> {
        let names = match (depth, &self.section_names) {
            (0, Some(section_names)) => section_names,
            (0, None) | (1, Some(_)) => &self.key_names,
            // Anything deeper is an index or a selector.
            _ => return key.into(),
        };
        match names.fold(key) {
            Cow::Borrowed(key) => self.known_keys.setting(depth, key),
            Cow::Owned(key) => self.known_keys.setting(depth, &key).into_owned().into(),
        }
    }

    fn also_sets(&self, depth: usize, setting: &str, other: &str) -> bool {
        self.known_keys.also_sets(depth, setting, other)
    }

    fn may_mean(&self, depth: usize, setting: &str) -> Vec<String> {
        self.known_keys.may_mean(depth, setting)
    }

    fn whole_name(&self, depth: usize, setting: &str) -> Option<&str> {
        self.known_keys.whole_name(depth, setting)
    }

    fn conditions_of(&self, place: &Pointer) -> Vec<Pointer> {
        self.known_keys.conditions_of(place)
    }

    fn adds_up(&self, key: &str) -> bool {
        self.is_command(key) || self.list_of_lines == Some(key) || self.known_keys.adds_up(key)
    }

    fn is_directive(&self, key: &str, value: &Value) -> bool {
        self.is_command(key) || self.known_keys.is_directive(key, value)
    }

    fn is_for_authors_only(&self, place: &Pointer, value: &Value) -> bool {
        self.known_keys.is_for_authors_only(place, value)
    }

    fn is_include(&self, key: &str, value: &Value) -> bool {
        self.is_command(key) || self.known_keys.is_include(key, value)
    }

    fn is_shared_section(&self, section: &str) -> bool {
        self.known_keys.is_shared_section(section)
    }

    fn top_section(&self) -> Option<&str> {
        self.known_keys.top_section()
    }

    fn check_part(&self, key: &str, part: &str) -> Result<(), Finding> {
        self.known_keys.check_part(key, part)
    }
}

impl Dialect {
    pub(super) fn is_command(&self, key: &str) -> bool {
        self.commands.contains(&key)
    }
}
