//! Building a document from the parser's events.

use occ_core::{
    Finding, Limits,
    format::{Detail, Parsed, TextLayout},
};
use quick_xml::events::{BytesStart, Event};

use super::{
    TEXT,
    events::{Events, attributes_of, not_well_formed, resolved},
    is_blank,
    normalize::check_name,
};
use crate::collector::Table;

pub(super) fn document(text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Finding> {
    let mut reader = Reader {
        events: Events::of(text),
        limits,
        detail,
        last_position: 0,
    };
    let root = reader
        .read_root()
        .map_err(|finding| finding.on_line(reader.events.line()))?;
    Ok(Parsed::new(root.values.into(), root.layout))
}

struct Reader<'a> {
    events: Events<'a>,
    limits: &'a Limits,
    detail: Detail,
    last_position: usize,
}

/// The text between two tags.
struct TextRun {
    text: String,
    layout: TextLayout,
}

impl Reader<'_> {
    /// The layout of what comes next. Several things may share a line, so each gets a number of its own.
    fn next_layout(&mut self) -> TextLayout {
        let mut layout = TextLayout::default();
        if self.detail == Detail::Positions {
            self.last_position += 1;
            layout.position = Some(self.last_position);
            layout.line = Some(self.events.line());
        }
        layout
    }

    fn read_root(&mut self) -> Result<Table, Finding> {
        let mut root = Table::default();
        loop {
            match self.events.next()? {
                Event::Eof => return Ok(root),
                Event::Text(text) if is_blank(&text) => {}
                Event::Start(start) if root.values.is_empty() => {
                    self.read_element(&start, 1, &mut root)?;
                }
                _ => {
                    let message = "something stands outside the one root element";
                    let remedy = "remove it, or put it into that element";
                    return Err(Finding::error("syntax", message, remedy));
                }
            }
        }
    }

    /// Reads an element up to its end, and adds it to its parent.
    fn read_element(
        &mut self,
        start: &BytesStart<'_>,
        level: usize,
        parent: &mut Table,
    ) -> Result<(), Finding> {
        self.limits.check_level(level)?;
        let name = start.name().0;
        check_name(name)?;
        let mut element = Table {
            layout: self.next_layout(),
            ..Table::default()
        };
        self.read_attributes(start, &mut element)?;

        let mut runs = Vec::new();
        let mut has_children = false;
        loop {
            let layout = self.next_layout();
            let (text, child) = self.read_text()?;
            if !text.is_empty() {
                runs.push(TextRun { text, layout });
            }
            let Some(child) = child else {
                break;
            };
            has_children = true;
            self.read_element(&child, level + 1, &mut element)?;
        }

        if element.values.is_empty() {
            let text = runs.pop().map(|run| run.text).unwrap_or_default();
            parent.append(name, text.into(), element.layout);
            return Ok(());
        }
        // Space between child elements is only their indentation, unless there are words among them too.
        if !has_children || runs.iter().any(|run| !is_blank(&run.text)) {
            for run in runs {
                element.append(TEXT, run.text.into(), run.layout);
            }
        }
        parent.append(name, element.values.into(), element.layout);
        Ok(())
    }

    fn read_attributes(
        &mut self,
        start: &BytesStart<'_>,
        element: &mut Table,
    ) -> Result<(), Finding> {
        for attribute in attributes_of(start)? {
            check_name(&attribute.name)?;
            let key = format!("@{}", attribute.name);
            if element.values.contains_key(&key) {
                let message = format!("the attribute {} is given twice", attribute.name);
                return Err(Finding::error("duplicate-key", message, "keep one"));
            }
            element.set(&key, attribute.value.into(), self.next_layout());
        }
        Ok(())
    }

    /// The text up to the next tag, and that tag unless it ends the open element.
    fn read_text(&mut self) -> Result<(String, Option<BytesStart<'static>>), Finding> {
        let mut text = String::new();
        loop {
            match self.events.next()? {
                Event::Text(part) => text += &part.xml10_content(),
                Event::CData(part) => text += &part.xml10_content(),
                Event::GeneralRef(reference) => text += &resolved(&reference)?,
                Event::Start(child) => return Ok((text, Some(child.into_owned()))),
                Event::End(_) => return Ok((text, None)),
                _ => return Err(not_well_formed()),
            }
        }
    }
}
