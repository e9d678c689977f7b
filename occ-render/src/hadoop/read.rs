//! Reading properties from the events of an XML parser.

use occ_core::{
    Finding, Limits,
    format::{Detail, Parsed, Spelling, TextLayout},
    model::Pointer,
};
use quick_xml::events::{BytesStart, Event};
use serde_json::Value;

use crate::{
    collector::{Collector, repeated_key},
    xml::events::{Events, attributes_of, not_well_formed, resolved},
};

/// The key under which a document holds the files that it includes.
pub(super) const INCLUDE: &str = "xi:include";

pub(super) fn text(text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Finding> {
    let mut reader = Reader {
        events: Events::of(text),
        limits,
        collector: Collector::new(detail),
    };
    match reader.read_configurations() {
        Ok(()) => Ok(reader.collector.finish()),
        Err(finding) => Err(finding.on_line(reader.events.line())),
    }
}

/// The name in each `${name}` that Hadoop would expand.
pub(super) fn referenced_names(value: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for behind_dollar in value.split('$').skip(1) {
        if let Some((name, _)) = behind_dollar
            .strip_prefix('{')
            .and_then(|rest| rest.split_once('}'))
            && !name.is_empty()
            && !name.contains(' ')
        {
            names.push(name);
        }
    }
    names
}

struct Reader<'a> {
    events: Events<'a>,
    limits: &'a Limits,
    collector: Collector,
}

#[derive(Default)]
struct Property {
    name: String,
    value: String,
    is_final: bool,
}

impl Property {
    /// Takes a child element or an attribute. It gives false if Hadoop knows none of that name.
    fn take_field(&mut self, field: &str, text: String) -> bool {
        match field {
            "name" => self.name = text.trim().to_owned(),
            "value" => self.value = text,
            "final" => self.is_final = text == "true",
            "description" | "source" | "tag" => {}
            _ => return false,
        }
        true
    }
}

impl<'a> Reader<'a> {
    /// The layout of the latest element. Several may share a line, so its position is its offset.
    fn layout_of_latest(&self) -> TextLayout {
        let mut layout = self.collector.layout_at(self.events.line());
        layout.position = layout.position.and(Some(self.events.offset));
        layout
    }

    /// The next child of the open element, or `None` at its end.
    fn next_child(&mut self) -> Result<Option<BytesStart<'a>>, Finding> {
        loop {
            match self.events.next()? {
                Event::Start(element) => return Ok(Some(element)),
                Event::End(_) => return Ok(None),
                Event::Text(text) if text.trim().is_empty() => {}
                Event::Eof => return Err(not_well_formed()),
                _ => return Err(misplaced()),
            }
        }
    }

    fn read_configurations(&mut self) -> Result<(), Finding> {
        loop {
            match self.events.next()? {
                Event::Eof => return Ok(()),
                Event::Text(text) if text.trim().is_empty() => {}
                Event::Start(element) if element.local_name().as_ref() == "configuration" => {
                    self.read_configuration()?;
                }
                _ => return Err(misplaced()),
            }
        }
    }

    /// Hadoop reads a configuration within another as a part of it.
    fn read_configuration(&mut self) -> Result<(), Finding> {
        let mut depth = 1;
        while depth > 0 {
            let Some(element) = self.next_child()? else {
                depth -= 1;
                continue;
            };
            match element.local_name().as_ref() {
                "configuration" => depth += 1,
                "property" => self.read_property(&element)?,
                "include" => self.read_include(&element)?,
                _ => return Err(misplaced()),
            }
            self.limits.check_level(depth)?;
        }
        Ok(())
    }

    fn read_include(&mut self, element: &BytesStart<'_>) -> Result<(), Finding> {
        let layout = self.layout_of_latest();
        let attributes = attributes_of(element)?;
        let href = attributes
            .into_iter()
            .find(|attribute| attribute.name == "href");
        let has_fallback = self.next_child()?.is_some();
        if let Some(href) = href
            && !has_fallback
        {
            self.collector
                .table()
                .append(INCLUDE, href.value.into(), layout);
            return Ok(());
        }
        let message = "an include lacks its `href`, or has a fallback";
        Err(Finding::error(
            "syntax",
            message,
            "write `<xi:include href=\"FILE\"/>`",
        ))
    }

    fn read_property(&mut self, element: &BytesStart<'_>) -> Result<(), Finding> {
        let layout = self.layout_of_latest();
        let first_line = self.events.line();
        let mut property = Property::default();
        for attribute in attributes_of(element)? {
            property.take_field(&attribute.name, attribute.value);
        }
        while let Some(child) = self.next_child()? {
            let line = self.events.line();
            let field = child.local_name();
            let text = self.read_text(matches!(field.as_ref(), "name" | "value"))?;
            if field.as_ref() == "final" && text != "true" && text != "false" {
                let message = "Hadoop takes anything but exactly `true` in `<final>` for false";
                let remedy = "write `<final>true</final>`, in lower case and without spaces";
                let warning = Finding::warning("ambiguous-value", message, remedy);
                self.collector.warn(warning.on_line(line));
            }
            if !property.take_field(field.as_ref(), text) {
                let message = "Hadoop ignores this element of the property";
                let remedy = "use `<name>`, `<value>`, `<final>` or `<description>`";
                let warning = Finding::warning("ignored-option", message, remedy);
                self.collector.warn(warning.on_line(line));
            }
        }
        if property.name.is_empty() || property.name == INCLUDE {
            let remedy = "give it a `<name>`";
            return Err(Finding::error("syntax", "a property has no name", remedy));
        }
        self.add(property, layout, first_line);
        Ok(())
    }

    /// The text up to the end of the open element. Unless it `must_be_plain`, it may hold markup, as descriptions do.
    fn read_text(&mut self, must_be_plain: bool) -> Result<String, Finding> {
        let mut text = String::new();
        let mut depth = 1;
        while depth > 0 {
            match self.events.next()? {
                Event::Text(part) => text += &part.xml10_content(),
                Event::CData(part) => text += &part.xml10_content(),
                Event::GeneralRef(reference) => text += &resolved(&reference)?,
                Event::Start(_) if !must_be_plain => depth += 1,
                Event::End(_) => depth -= 1,
                _ => return Err(not_well_formed()),
            }
            self.limits.check_level(depth)?;
        }
        Ok(text)
    }

    fn add(&mut self, property: Property, mut layout: TextLayout, line: usize) {
        let Property {
            name,
            value,
            is_final,
        } = property;
        let table = self.collector.table();
        if let Some(earlier) = table.values.get(&name) {
            // A final property cannot be set again, and an empty value sets nothing.
            let earlier_stays = table.layout.key(&name).key_is_marked || value.is_empty();
            if *earlier != value {
                let warning = repeated_key().at(Pointer::root().join(&name));
                self.collector.warn(warning.on_line(line));
            }
            if earlier_stays {
                let properties = &mut self.collector.table().layout;
                let mut stored = properties.take_key(&name);
                stored.key_is_marked |= is_final;
                properties.set_key(&name, stored);
                return;
            }
        }

        layout.key_is_marked = is_final;
        let mut references = Vec::new();
        for name in referenced_names(&value) {
            references.push(Pointer::root().join(name));
        }
        if !references.is_empty() {
            let mut spelling = Spelling::new(&value, &value.as_str().into());
            spelling.references = references;
            layout.spelling = Some(spelling);
        }
        self.collector
            .table()
            .set(&name, Value::String(value), layout);
    }
}

fn misplaced() -> Finding {
    let message = "this is neither a configuration nor a property";
    let remedy = "put `<property>` elements with `<name>` and `<value>` into one `<configuration>`";
    Finding::error("syntax", message, remedy)
}
