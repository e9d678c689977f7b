//! Reading a text line by line.

use std::collections::BTreeSet;

use occ_core::{
    Finding,
    format::{Detail, Keys, Parsed, TextLayout},
    model::Pointer,
};
use serde_json::Value;

use super::{
    Dialect, Names, ReadValue, Separator, ValueText,
    value::{Lines, malformed},
};
use crate::{
    collector::{Collector, repeated_key},
    text::{is_python_space, numbered_lines},
};

pub(super) fn text(dialect: &Dialect, text: &str, detail: Detail) -> Result<Parsed, Finding> {
    let lines: Box<dyn Iterator<Item = _>> = Box::new(numbered_lines(text));
    let mut reader = Reader {
        dialect,
        lines: lines.peekable(),
        number: 0,
        collector: Collector::new(detail),
        referenced: BTreeSet::new(),
    };
    while let Some((number, line)) = reader.lines.next() {
        reader.number = number;
        reader
            .read_line(line)
            .map_err(|finding| finding.on_line(number))?;
    }
    Ok(reader.collector.finish())
}

/// What a key means that stands alone on its line.
pub(super) fn flag(dialect: &Dialect, key: &str) -> Result<ReadValue, Finding> {
    let no_lines: Box<dyn Iterator<Item = _>> = Box::new(std::iter::empty());
    dialect.values.read(&mut ValueText {
        section: None,
        key,
        rest_of_line: None,
        indent: 0,
        lines: &mut no_lines.peekable(),
        warning: None,
    })
}

struct Reader<'a> {
    dialect: &'a Dialect,
    lines: Lines<'a>,
    /// The number of the line on which the current setting starts.
    number: usize,
    collector: Collector,
    /// The places whose values the program has put into others by this line.
    referenced: BTreeSet<Pointer>,
}

/// A line that has been cut at its separator.
struct Assignment<'a> {
    key: &'a str,
    /// This is `None` if the key stands alone.
    rest_of_line: Option<&'a str>,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, indented: &'a str) -> Result<(), Finding> {
        let line = indented.trim_start_matches(is_python_space);
        if line.is_empty() || line.starts_with(self.dialect.comments) {
            return Ok(());
        }
        if let Some(key) = self.dialect.list_of_lines {
            return self.read_list_item(key, line);
        }
        if let (Some(header), Some(names)) = (line.strip_prefix('['), &self.dialect.section_names) {
            return self.read_header(header, names);
        }

        let (first_word, arguments) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        let arguments = arguments.trim();
        if self.dialect.is_command(first_word) && !arguments.is_empty() {
            let layout = self.collector.layout_at(self.number);
            let table = self.collector.table();
            table.append(first_word, arguments.into(), layout);
            return Ok(());
        }
        let is_marked = self.dialect.key_mark == Some(first_word);
        if is_marked && self.mark_earlier_keys(arguments) {
            return Ok(());
        }

        let indent = indented.chars().take_while(|c| is_python_space(*c)).count();
        let setting = if is_marked {
            line[first_word.len()..].trim_start()
        } else {
            line
        };
        self.read_setting(self.split(setting)?, indent, is_marked)
    }

    fn read_header(&mut self, header: &str, names: &Names) -> Result<(), Finding> {
        let malformed_header = || {
            let remedy = "write `[name]` alone on its line";
            malformed("the section header is malformed", remedy)
        };
        let (name, behind) = header.split_once(']').ok_or_else(malformed_header)?;
        let behind = behind.trim();
        if !behind.is_empty() && !behind.starts_with(self.dialect.comments) {
            return Err(malformed_header());
        }
        let name = names.accept(name)?;
        if self.dialect.refuses_repeats && self.collector.has_section(&name) {
            let message = "the section is given twice, which the program refuses";
            return Err(Finding::error("duplicate-key", message, "join the two"));
        }
        self.collector.open_section(&name, self.number)
    }

    fn read_list_item(&mut self, key: &str, line: &'a str) -> Result<(), Finding> {
        let read = self.read_value(key, Some(line), 0)?;
        if read.value.is_empty() {
            return Ok(());
        }
        let mut layout = self.collector.layout_at(self.number);
        layout.spelling = read.spelling;
        let table = self.collector.table();
        if !table.values.contains_key(key) {
            let mut list_layout = TextLayout::default();
            list_layout.position = layout.position;
            table.set(key, Value::Array(Vec::new()), list_layout);
        }
        table.append(key, read.value.into(), layout);
        Ok(())
    }

    /// Reads a line such as `export A B`. It gives false unless all of the names are keys already.
    fn mark_earlier_keys(&mut self, names: &str) -> bool {
        let comments = self.dialect.comments;
        let names = names.split_whitespace();
        let names: Vec<&str> = names
            .take_while(|name| !name.starts_with(comments))
            .collect();
        let table = self.collector.table();
        if !names.iter().all(|name| table.values.contains_key(*name)) {
            return false;
        }
        for name in names {
            let mut layout = table.layout.take_key(name);
            layout.key_is_marked = true;
            table.layout.set_key(name, layout);
        }
        true
    }

    fn split(&self, line: &'a str) -> Result<Assignment<'a>, Finding> {
        let Dialect {
            separator,
            has_flags,
            comments,
            ..
        } = *self.dialect;
        let space_suffices = matches!(separator, Separator::Space | Separator::EqualsOrSpace);
        let ends_key = |c: char| {
            separator.signs().contains(&c)
                || (space_suffices && c.is_whitespace())
                || (has_flags && comments.contains(&c))
        };
        let (mut key, behind) = line.split_at(line.find(ends_key).unwrap_or(line.len()));
        if separator != Separator::EqualsAlone {
            key = key.trim_end_matches(is_python_space);
        }

        let rest_of_line = match behind.trim_start().strip_prefix(separator.signs()) {
            Some(rest) => Some(rest),
            None if space_suffices && !behind.trim().is_empty() => Some(behind),
            None if has_flags => None,
            None => {
                let remedy = format!(
                    "write `key{}value`, or start a comment with `{}`",
                    separator.as_written(),
                    comments.first().unwrap_or(&'#')
                );
                return Err(malformed("the line is not a key with a value", &remedy));
            }
        };
        Ok(Assignment { key, rest_of_line })
    }

    fn read_setting(
        &mut self,
        assignment: Assignment<'a>,
        indent: usize,
        is_marked: bool,
    ) -> Result<(), Finding> {
        let key = self.dialect.key_names.accept(assignment.key)?;
        if self.dialect.is_command(&key) {
            let remedy = "put a space and its argument behind the word";
            return Err(malformed("the directive is malformed", remedy));
        }
        self.open_top_section()?;
        let read = self.read_value(&key, assignment.rest_of_line, indent)?;

        let mut layout = self.collector.layout_at(self.number);
        // The writer gives the mark only to keys that have no text of their own.
        if key != assignment.key || self.dialect.key_mark.is_some() {
            layout.key_text = Some(assignment.key.to_owned());
        }
        layout.key_is_marked = is_marked;
        if let Some(spelling) = &read.spelling {
            self.referenced.extend(spelling.references.iter().cloned());
        }
        layout.spelling = read.spelling;
        if self.dialect.adds_up(&key) {
            let table = self.collector.table();
            table.append(&key, read.value.into(), layout);
            return Ok(());
        }
        self.set_only_value(&key, read.value.into(), layout)
    }

    /// Gives a key that stands before any header its section, if the program has one for such keys.
    fn open_top_section(&mut self) -> Result<(), Finding> {
        if self.dialect.section_names.is_none() || self.collector.section().is_some() {
            return Ok(());
        }
        let Some(top_section) = self.dialect.top_section() else {
            let remedy = "put a `[section]` line above it";
            return Err(malformed("a key comes before any section", remedy));
        };
        self.collector.open_section(top_section, 0)
    }

    fn read_value(
        &mut self,
        key: &str,
        rest_of_line: Option<&'a str>,
        indent: usize,
    ) -> Result<ReadValue, Finding> {
        let mut text = ValueText {
            section: self.collector.section(),
            key,
            rest_of_line,
            indent,
            lines: &mut self.lines,
            warning: None,
        };
        let read = self.dialect.values.read(&mut text)?;
        if let Some(warning) = text.warning {
            let place = self.place_of(key);
            self.collector.warn(warning.at(place).on_line(self.number));
        }
        Ok(read)
    }

    /// Sets a key of which only the last line counts.
    fn set_only_value(
        &mut self,
        key: &str,
        value: Value,
        mut layout: TextLayout,
    ) -> Result<(), Finding> {
        let table = self.collector.table();
        if let Some(earlier) = table.values.get(key) {
            let differs = *earlier != value;
            layout.key_is_marked |= table.layout.key(key).key_is_marked;
            let place = self.place_of(key);
            if self.dialect.refuses_repeats {
                let message = "the key is given twice, which the program refuses";
                return Err(Finding::error("duplicate-key", message, "keep one").at(place));
            }
            if self.referenced.contains(&place) {
                let message = "the key is set again after a value has referred to it";
                let remedy = "give each value a key of its own, or join the two lines";
                return Err(Finding::error("duplicate-key", message, remedy).at(place));
            }
            if differs {
                self.collector
                    .warn(repeated_key().at(place).on_line(self.number));
            }
        }
        self.collector.table().set(key, value, layout);
        Ok(())
    }

    fn place_of(&self, key: &str) -> Pointer {
        Pointer::from_iter(self.collector.section().into_iter().chain([key]))
    }
}
