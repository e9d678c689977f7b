//! Warnings about an override's keys that may have no effect where they stand in the file.

use std::collections::BTreeSet;

use occ_core::{
    Finding, Findings,
    format::{Entry, Keys, Line},
    model::Pointer,
};

/// The keys of a file in the order in which they are written, and those of them that an override has set.
pub(crate) struct OverriddenKeys<'a> {
    entries: Vec<Entry<'a>>,
    overridden: &'a BTreeSet<Pointer>,
}

impl<'a> OverriddenKeys<'a> {
    pub(crate) fn new(lines: &[Line<'a>], overridden: &'a BTreeSet<Pointer>) -> Self {
        let mut entries = Vec::new();
        for line in lines {
            if let Line::Entry(entry) = line {
                entries.push(*entry);
            }
        }
        Self {
            entries,
            overridden,
        }
    }

    /// A warning for each key that stands above an include, since the included file may set it again.
    pub(crate) fn above_an_include(&self, keys: &dyn Keys) -> Findings {
        let mut warnings = Findings::new();
        let last_include = self
            .entries
            .iter()
            .rposition(|entry| keys.is_include(entry.key, entry.value));
        let Some(last_include) = last_include else {
            return warnings;
        };
        let include = &self.entries[last_include];
        for entry in &self.entries[..last_include] {
            if !self.overridden.contains(&entry.place()) {
                continue;
            }
            let message = format!(
                "this key is written above the file's `{}`, so an included file that sets it too wins",
                include.key
            );
            let remedy = if entry.section == include.section {
                "check the included files, or name the key under `remove` too, which has it written below them"
            } else {
                "check that the included files do not set it"
            };
            warnings.push(Finding::warning("include-follows", message, remedy).at(entry.place()));
        }
        warnings
    }

    /// A warning for each key that a value above it refers to. It is for programs that expand each line as they read it.
    pub(super) fn below_a_reference(&self) -> Findings {
        let mut warnings = Findings::new();
        let mut reported = BTreeSet::new();
        let mut written = BTreeSet::new();
        for entry in &self.entries {
            written.insert(entry.place());
            let Some(spelling) = entry.value_layout.spelling_of(entry.value) else {
                continue;
            };
            for place in &spelling.references {
                let comes_later = self.overridden.contains(place) && !written.contains(place);
                if comes_later && reported.insert(place) {
                    let message = format!(
                        "{} refers to this key but is written above it, and so does not get its value",
                        entry.key
                    );
                    let remedy = format!("set {} to its whole value as well", entry.key);
                    warnings.push(Finding::warning("set-too-late", message, remedy).at(place));
                }
            }
        }
        warnings
    }

    /// A warning for each new key that is written without a mark, such as `export`, that only some other keys have.
    pub(super) fn without_mark(&self, mark: &str) -> Findings {
        let mut warnings = Findings::new();
        let mut some_have_it = false;
        let mut some_lack_it = false;
        for entry in &self.entries {
            if is_from_text(entry) {
                some_have_it |= entry.key_layout.key_is_marked;
                some_lack_it |= !entry.key_layout.key_is_marked;
            }
        }
        if !some_have_it || !some_lack_it {
            return warnings;
        }
        for entry in &self.entries {
            if !is_from_text(entry) && self.overridden.contains(&entry.place()) {
                let message = format!(
                    "this new key is written without `{mark}`, since only some keys of the file have that"
                );
                let remedy = format!("if it needs `{mark}`, give the whole file under `replace`");
                warnings.push(Finding::warning("not-exported", message, remedy).at(entry.place()));
            }
        }
        warnings
    }
}

/// In a dialect with a mark, the reader notes the text of every key.
fn is_from_text(entry: &Entry<'_>) -> bool {
    entry.key_layout.key_text.is_some()
}
