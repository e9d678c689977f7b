//! Building documents from the parser's events, within the limits.

use std::collections::{BTreeMap, HashMap};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput};
use occ_core::{Finding, Limits, model::Pointer};
use serde_json::{Map, Value};

use super::scalar;

/// The documents of a stream, without the empty ones.
pub(super) fn documents(text: &str, limits: &Limits) -> Result<Vec<Value>, Finding> {
    Reader::new(text, limits).all_documents()
}

/// The line of each key.
pub(super) fn lines(text: &str) -> BTreeMap<Pointer, usize> {
    let limits = Limits::default();
    let mut reader = Reader::new(text, &limits);
    reader.key_lines = Some(BTreeMap::new());
    // After an error, the keys before it still have their lines.
    let _ = reader.all_documents();
    reader.key_lines.unwrap_or_default()
}

/// How much a part of a document holds once its aliases are expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    text_bytes: usize,
}

impl Size {
    fn of_one(text: &str) -> Self {
        Self {
            values: 1,
            text_bytes: text.len(),
        }
    }

    fn since(self, earlier: Self) -> Self {
        Self {
            values: self.values - earlier.values,
            text_bytes: self.text_bytes - earlier.text_bytes,
        }
    }

    fn grow(&mut self, more: Self, limits: &Limits) -> Result<(), Finding> {
        self.values += more.values;
        self.text_bytes += more.text_bytes;
        limits.check_expanded(self.values, self.text_bytes)
    }
}

struct Anchored {
    value: Value,
    size: Size,
    /// The levels of maps and lists in the value.
    height: usize,
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    limits: &'a Limits,
    /// The line of the latest event.
    line: usize,
    /// The keys and indexes that lead to the value that is being read.
    path: Vec<String>,
    size: Size,
    anchors: HashMap<usize, Anchored>,
    /// Each anchor holds a copy, and anchors can be nested.
    size_of_anchors: Size,
    key_lines: Option<BTreeMap<Pointer, usize>>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, limits: &'a Limits) -> Self {
        let options = granit_parser::options! {
            emit_comments: false,
            // As libyaml and PyYAML read it.
            block_scalar_eof_without_line_feed: true,
            flow_nesting_limit: limits.nesting.saturating_add(1),
            block_nesting_limit: limits.nesting.saturating_add(1),
        };
        Self {
            parser: Parser::new_from_str_with_options(text, options),
            limits,
            line: 1,
            path: Vec::new(),
            size: Size::default(),
            anchors: HashMap::new(),
            size_of_anchors: Size::default(),
            key_lines: None,
        }
    }

    fn all_documents(&mut self) -> Result<Vec<Value>, Finding> {
        let mut documents = Vec::new();
        loop {
            let event = self
                .next_event()
                .map_err(|finding| finding.on_line(self.line))?;
            if event == Event::StreamEnd {
                return Ok(documents);
            }
            if event.is_node() {
                let document = self.value(event).map_err(|finding| self.locate(finding))?;
                if !document.is_null() {
                    documents.push(document);
                }
            }
        }
    }

    fn locate(&self, finding: Finding) -> Finding {
        finding
            .at(Pointer::from_keys(&self.path))
            .on_line(self.line)
    }

    fn next_event(&mut self) -> Result<Event<'a>, Finding> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => {
                self.line = error.marker().line();
                // Where the parser looks ahead, the path may not be that of the error.
                self.path.clear();
                Err(self.explain(&error))
            }
            None => Ok(Event::StreamEnd),
        }
    }

    fn explain(&self, error: &ScanError) -> Finding {
        if *error.kind() == ErrorKind::RecursionLimitExceeded
            && let Err(too_deep) = self.limits.check_level(usize::MAX)
        {
            return too_deep;
        }
        let remedy = match error.kind() {
            ErrorKind::TabNotAllowed
            | ErrorKind::TabInBlockIndentation
            | ErrorKind::TabAtBlockScalarStart
            | ErrorKind::TabInIndentation
            | ErrorKind::TabInPlainScalar => "indent with spaces, since YAML allows no tab there",
            ErrorKind::BomInsideDocument => "remove the byte-order mark from that line",
            _ => "correct the syntax",
        };
        let message = format!("{} at column {}", error.info(), error.marker().col() + 1);
        Finding::error("syntax", message, remedy)
    }

    fn value(&mut self, event: Event<'a>) -> Result<Value, Finding> {
        let size_before = self.size;
        let anchor = event.anchor_id();
        let value = match event {
            Event::Alias(anchor) => return self.copy_of(anchor),
            Event::Scalar(text, style, _, tag) => {
                let value = scalar::value_of(&text, style, tag.as_deref())?;
                let size = Size::of_one(value.as_str().unwrap_or_default());
                self.size.grow(size, self.limits)?;
                value
            }
            Event::SequenceStart(_, _, tag) => {
                scalar::refuse_local_tag(tag.as_deref())?;
                self.list()?
            }
            Event::MappingStart(_, _, tag) => {
                scalar::refuse_local_tag(tag.as_deref())?;
                self.map()?
            }
            _ => return Err(Finding::error("syntax", "a value is missing", "add one")),
        };
        if let Some(anchor) = anchor {
            self.remember(anchor, &value, self.size.since(size_before))?;
        }
        Ok(value)
    }

    fn remember(&mut self, anchor: usize, value: &Value, size: Size) -> Result<(), Finding> {
        self.size_of_anchors.grow(size, self.limits)?;
        let anchored = Anchored {
            value: value.clone(),
            size,
            height: height_of(value),
        };
        self.anchors.insert(anchor, anchored);
        Ok(())
    }

    fn copy_of(&mut self, anchor: usize) -> Result<Value, Finding> {
        let Some(anchored) = self.anchors.get(&anchor) else {
            let message = "an alias stands within the value that it names";
            return Err(Finding::error("syntax", message, "remove the alias"));
        };
        self.limits.check_level(self.path.len() + anchored.height)?;
        self.size.grow(anchored.size, self.limits)?;
        Ok(anchored.value.clone())
    }

    fn open_collection(&mut self) -> Result<(), Finding> {
        self.limits.check_level(self.path.len() + 1)?;
        self.size.grow(Size::of_one(""), self.limits)
    }

    fn list(&mut self) -> Result<Value, Finding> {
        self.open_collection()?;
        let mut items = Vec::new();
        loop {
            let event = self.next_event()?;
            if event == Event::SequenceEnd {
                return Ok(items.into());
            }
            self.path.push(items.len().to_string());
            items.push(self.value(event)?);
            self.path.pop();
        }
    }

    fn map(&mut self) -> Result<Value, Finding> {
        self.open_collection()?;
        let mut map = Map::new();
        let mut merged_maps = Vec::new();
        loop {
            let event = self.next_event()?;
            if event == Event::MappingEnd {
                break;
            }
            let is_merge = event.scalar() == Some(("<<", ScalarStyle::Plain));
            let key = self.key(event)?;
            let is_repeated = !is_merge && map.contains_key(&key);
            self.path.push(key);
            if is_repeated {
                return Err(Finding::error(
                    "duplicate-key",
                    "the key is given twice",
                    "keep one",
                ));
            }
            if let Some(lines) = &mut self.key_lines {
                lines.insert(Pointer::from_keys(&self.path), self.line);
            }

            let event = self.next_event()?;
            let value = self.value(event)?;
            let key = self.path.pop().unwrap_or_default();
            match value {
                Value::Array(maps) if is_merge => merged_maps.extend(maps),
                value if is_merge => merged_maps.push(value),
                value => _ = map.insert(key, value),
            }
        }
        add_missing_keys(&mut map, merged_maps)?;
        Ok(map.into())
    }

    /// A key is its text, whatever type that text would have as a value.
    fn key(&mut self, event: Event<'a>) -> Result<String, Finding> {
        let anchor = event.anchor_id();
        let Event::Scalar(text, _, _, tag) = event else {
            let value = self.value(event)?;
            let text = occ_core::format::scalar_text(&value).map(String::from);
            return text.ok_or_else(|| {
                Finding::error("syntax", "a key is not text", "put it in double quotes")
            });
        };
        scalar::refuse_local_tag(tag.as_deref())?;
        self.size.grow(Size::of_one(&text), self.limits)?;
        if let Some(anchor) = anchor {
            self.remember(anchor, &text.as_ref().into(), Size::of_one(&text))?;
        }
        Ok(text.into_owned())
    }
}

fn add_missing_keys(map: &mut Map<String, Value>, sources: Vec<Value>) -> Result<(), Finding> {
    for source in sources {
        let Value::Object(source) = source else {
            return Err(Finding::error(
                "syntax",
                "`<<` can only merge maps",
                "give it a map",
            ));
        };
        for (key, value) in source {
            map.entry(key).or_insert(value);
        }
    }
    Ok(())
}

fn height_of(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height_of).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(height_of).max().unwrap_or(0),
        _ => 0,
    }
}
