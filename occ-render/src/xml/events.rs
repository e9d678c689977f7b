//! The events of an XML parser, as the readers of all XML formats need them.

use occ_core::Finding;
use quick_xml::{
    XmlVersion,
    errors::IllFormedError,
    escape::resolve_xml_entity,
    events::{BytesRef, BytesStart, Event},
};

use crate::text::line_finder;

/// One text's events, without its comments and instructions.
pub(crate) struct Events<'a> {
    parser: quick_xml::Reader<&'a [u8]>,
    line_at: Box<dyn Fn(usize) -> usize>,
    /// Where the latest event starts.
    pub(crate) offset: usize,
}

impl<'a> Events<'a> {
    pub(crate) fn of(text: &'a str) -> Self {
        let mut parser = quick_xml::Reader::from_str(text);
        parser.config_mut().expand_empty_elements = true;
        Self {
            parser,
            line_at: Box::new(line_finder(text)),
            offset: 0,
        }
    }

    /// The line on which the latest event starts.
    pub(crate) fn line(&self) -> usize {
        (self.line_at)(self.offset)
    }

    pub(crate) fn next(&mut self) -> Result<Event<'a>, Finding> {
        loop {
            self.offset = usize::try_from(self.parser.buffer_position()).unwrap_or_default();
            // The parser's messages are left out, since they may quote a value.
            match self.parser.read_event().map_err(explain)? {
                Event::Comment(_) | Event::PI(_) | Event::Decl(_) => {}
                Event::DocType(_) => {
                    let message = "the file has a DOCTYPE, and no such declaration is read, since some load other files";
                    return Err(Finding::error("syntax", message, "remove it"));
                }
                event => return Ok(event),
            }
        }
    }
}

fn explain(error: quick_xml::Error) -> Finding {
    let quick_xml::Error::IllFormed(IllFormedError::MismatchedEndTag { .. }) = error else {
        return not_well_formed();
    };
    let remedy = "close the elements in the reverse order of their start, each with its own name";
    Finding::error(
        "syntax",
        "this end tag belongs to another element than the open one",
        remedy,
    )
}

pub(crate) struct Attribute {
    pub(crate) name: String,
    pub(crate) value: String,
}

pub(crate) fn attributes_of(element: &BytesStart<'_>) -> Result<Vec<Attribute>, Finding> {
    let mut attributes = Vec::new();
    // The check for repeated names costs the square of their number.
    for attribute in element.attributes().with_checks(false) {
        let attribute = attribute.map_err(|_| not_well_formed())?;
        let value = attribute.normalized_value(XmlVersion::Explicit1_0);
        let value = value.map_err(|_| not_well_formed())?;
        attributes.push(Attribute {
            name: attribute.key.0.to_owned(),
            value: value.into_owned(),
        });
    }
    Ok(attributes)
}

/// The text that `&amp;`, `&#38;` or their like stands for.
pub(crate) fn resolved(reference: &BytesRef<'_>) -> Result<String, Finding> {
    if let Ok(Some(c)) = reference.resolve_char_ref() {
        return Ok(c.into());
    }
    let Some(text) = resolve_xml_entity(reference) else {
        let message = "XML has no names for characters but amp, lt, gt, quot and apos";
        let remedy = "write the character itself, and a plain `&` as `&amp;`";
        return Err(Finding::error("syntax", message, remedy));
    };
    Ok(text.to_owned())
}

pub(crate) fn not_well_formed() -> Finding {
    let remedy = "close each element, put each attribute's value in straight quotes, and write `&` as `&amp;` and `<` as `&lt;`";
    Finding::error("syntax", "the XML is not well formed", remedy)
}

/// Whether XML 1.0 has no way to hold this character.
pub(crate) fn is_forbidden(c: char) -> bool {
    (c < ' ' && !"\t\n\r".contains(c)) || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// An element's text. A parser would turn a bare carriage return into a line feed.
pub(crate) fn escaped(text: &str) -> String {
    quick_xml::escape::partial_escape(text).replace('\r', "&#13;")
}
