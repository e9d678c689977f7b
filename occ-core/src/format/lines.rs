//! The order of the lines in a file of sections and keys, such as INI.

use serde_json::{Map, Value};

use super::{TextLayout, sorted_entries};
use crate::model::Pointer;

/// One line of a file of sections and keys.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Line<'a> {
    /// The start of the section with this name.
    Header(&'a str),
    /// A key with one value.
    Entry(Entry<'a>),
}

/// A key with one value. A list gives one entry for each of its items.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// The section, or `None` before the first header.
    pub section: Option<&'a str>,
    /// The key.
    pub key: &'a str,
    /// The value, or one item of it.
    pub value: &'a Value,
    /// The layout of the key.
    pub key_layout: &'a TextLayout,
    /// The layout of the value or item.
    pub value_layout: &'a TextLayout,
}

impl Entry<'_> {
    /// The place of the key.
    pub fn place(&self) -> Pointer {
        Pointer::from_iter(self.section.into_iter().chain([self.key]))
    }
}

/// Lines are sorted by these fields, and otherwise keep the order of their keys.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Keys outside any section come before the first header.
    is_in_section: bool,
    /// The position of the header above the line.
    header_position: Option<usize>,
    /// This keeps sections apart whose headers have no position.
    section_number: usize,
    /// A header has none, and so comes before its keys.
    position: Option<usize>,
}

struct RankedLine<'a> {
    rank: Rank,
    line: Line<'a>,
}

impl TextLayout {
    /// The lines of a document in the order in which they are written. A map in the document is a section, and a list is
    /// a repeated key. A section that the text has opened twice is opened twice here.
    ///
    /// ```
    /// use occ::format::{TextLayout, Line};
    /// use serde_json::json;
    ///
    /// let document = json!({"server": {"listen": ["a", "b"]}});
    /// let mut text = String::new();
    /// for line in TextLayout::default().lines(document.as_object().unwrap()) {
    ///     match line {
    ///         Line::Header(name) => text += &format!("[{name}]\n"),
    ///         Line::Entry(entry) => text += &format!("{} = {}\n", entry.key, entry.value),
    ///         _ => {}
    ///     }
    /// }
    /// assert_eq!(text, "[server]\nlisten = \"a\"\nlisten = \"b\"\n");
    /// ```
    pub fn lines<'a>(&'a self, document: &'a Map<String, Value>) -> Vec<Line<'a>> {
        let mut lines = Vec::new();
        for (number, (name, value)) in sorted_entries(document).into_iter().enumerate() {
            let layout = self.key(name);
            match value {
                Value::Object(section) => {
                    lines.extend(lines_of_section(number, name, section, layout))
                }
                _ => lines.extend(lines_of_key(None, name, value, layout)),
            }
        }
        lines.sort_by_key(|ranked| ranked.rank);
        lines.into_iter().map(|ranked| ranked.line).collect()
    }
}

/// Each header of a section, and each of its keys under the last header that stands above it.
fn lines_of_section<'a>(
    section_number: usize,
    name: &'a str,
    section: &'a Map<String, Value>,
    layout: &'a TextLayout,
) -> Vec<RankedLine<'a>> {
    let mut headers = vec![layout.position];
    headers.extend(layout.reopened_at.iter().copied().map(Some));
    let rank_under = |header_position, position| Rank {
        is_in_section: true,
        header_position,
        section_number,
        position,
    };

    let mut lines = Vec::new();
    for header in &headers {
        lines.push(RankedLine {
            rank: rank_under(*header, None),
            line: Line::Header(name),
        });
    }
    for (key, value) in sorted_entries(section) {
        for mut line in lines_of_key(Some(name), key, value, layout.key(key)) {
            let position = line.rank.position;
            let headers_above = headers.partition_point(|header| *header <= position);
            line.rank = rank_under(headers[headers_above.saturating_sub(1)], position);
            lines.push(line);
        }
    }
    lines
}

/// One line for each value of a key, ranked by its position alone. An item that has none follows the item before it.
fn lines_of_key<'a>(
    section: Option<&'a str>,
    key: &'a str,
    value: &'a Value,
    layout: &'a TextLayout,
) -> Vec<RankedLine<'a>> {
    let line_at = |position, value, value_layout| RankedLine {
        rank: Rank {
            position,
            ..Rank::default()
        },
        line: Line::Entry(Entry {
            section,
            key,
            value,
            key_layout: layout,
            value_layout,
        }),
    };
    let Value::Array(items) = value else {
        return vec![line_at(layout.position, value, layout)];
    };

    let first_known = layout.items.iter().find_map(|item| item.position);
    let mut position = first_known.or(layout.position);
    let mut lines = Vec::new();
    for (index, item) in items.iter().enumerate() {
        position = position.max(layout.item(index).position);
        lines.push(line_at(position, item, layout.item(index)));
    }
    lines
}
