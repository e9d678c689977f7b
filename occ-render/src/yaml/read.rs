//! Building documents from the parser's events, within the limits.

use std::collections::HashMap;

use granit_parser::{
    ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, StrInput, StructureStyle, Tag,
};
use occ_core::{
    Finding, Limits,
    format::{Detail, Spelling, TextLayout},
    model::Pointer,
};
use serde_json::{Map, Value};

use super::{scalar, size::Size, spelling};

/// A layout takes the memory of about this many values.
const VALUES_PER_LAYOUT: usize = 7;

/// A value with its layout.
#[derive(Clone, Default)]
pub(super) struct Node {
    pub(super) value: Value,
    pub(super) layout: TextLayout,
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        let layout = TextLayout::default();
        Self { value, layout }
    }
}

/// The documents of a stream, without the empty ones. Where spellings are not kept, a tag such as `!include` is refused.
pub(super) fn documents(text: &str, limits: &Limits, detail: Detail) -> Result<Vec<Node>, Finding> {
    // Readers disagree on a last line that has only spaces and no line break. YAML itself reads it as any other.
    if text.ends_with(' ') && text.trim_end_matches(' ').ends_with('\n') {
        return Reader::new(&format!("{text}\n"), limits, detail).all_documents();
    }
    Reader::new(text, limits, detail).all_documents()
}

/// A value that aliases may copy.
struct Anchored {
    node: Node,
    size: Size,
    /// The levels of maps and lists in the value.
    height: usize,
}

/// One key of a map, with its value.
struct Pair {
    key: String,
    /// Whether the key is `<<`, whose value gives the map further keys.
    is_merge: bool,
    node: Node,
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
    /// This is counted apart from `size`, since each anchor holds a copy of its value and anchors can be nested.
    size_of_anchors: Size,
    keeps_spellings: bool,
    /// The position of the latest key. It is `None` unless the order was asked for.
    last_position: Option<usize>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, limits: &'a Limits, detail: Detail) -> Self {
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
            keeps_spellings: detail != Detail::Values,
            last_position: (detail == Detail::Positions).then_some(0),
        }
    }

    fn all_documents(&mut self) -> Result<Vec<Node>, Finding> {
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
                if !document.value.is_null() {
                    documents.push(document);
                }
            }
        }
    }

    fn locate(&self, finding: Finding) -> Finding {
        finding
            .at(Pointer::from_iter(&self.path))
            .on_line(self.line)
    }

    fn next_event(&mut self) -> Result<Event<'a>, Finding> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                match event {
                    // The parser gives `~` for a value that is left out, but a tag makes that the empty text.
                    Event::Scalar(_, style, anchor, Some(tag))
                        if is_left_out_text(&tag, style, span) =>
                    {
                        Ok(Event::Scalar("".into(), style, anchor, Some(tag)))
                    }
                    event => Ok(event),
                }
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

    fn value(&mut self, event: Event<'a>) -> Result<Node, Finding> {
        let size_before = self.size;
        if !self.keeps_spellings {
            scalar::refuse_local_tag(event.tag())?;
        }
        let mut node = match &event {
            Event::Alias(anchor) => return self.copy_of(*anchor),
            Event::Scalar(text, style, _, tag) => {
                let value = if self.keeps_spellings && is_infinite_number(&event) {
                    text.as_ref().into()
                } else {
                    scalar::value_of(text, *style, tag.as_deref())?
                };
                let size = Size::of_one(value.as_str().unwrap_or_default());
                self.size.grow(size, self.limits)?;
                Node::from(value)
            }
            Event::SequenceStart(..) => self.list()?,
            Event::MappingStart(style, ..) => self.map(*style)?,
            _ => return Err(Finding::error("syntax", "a value is missing", "add one")),
        };
        if self.keeps_spellings {
            node.layout.spelling = spelling_of(&event, &node.value);
        }
        if let Some(anchor) = event.anchor_id() {
            self.remember(anchor, &node, self.size.since(size_before))?;
        }
        Ok(node)
    }

    fn remember(&mut self, anchor: usize, node: &Node, mut size: Size) -> Result<(), Finding> {
        if !node.layout.is_empty() {
            size.values *= 1 + VALUES_PER_LAYOUT;
        }
        self.size_of_anchors.grow(size, self.limits)?;
        let anchored = Anchored {
            node: node.clone(),
            size,
            height: height_of(&node.value),
        };
        self.anchors.insert(anchor, anchored);
        Ok(())
    }

    fn copy_of(&mut self, anchor: usize) -> Result<Node, Finding> {
        let Some(anchored) = self.anchors.get(&anchor) else {
            let message = "an alias stands within the value that it names";
            return Err(Finding::error("syntax", message, "remove the alias"));
        };
        self.limits.check_level(self.path.len() + anchored.height)?;
        self.size.grow(anchored.size, self.limits)?;
        Ok(anchored.node.clone())
    }

    fn open_collection(&mut self) -> Result<(), Finding> {
        self.limits.check_level(self.path.len() + 1)?;
        self.size.grow(Size::of_one(""), self.limits)
    }

    fn list(&mut self) -> Result<Node, Finding> {
        self.open_collection()?;
        let mut items = Vec::new();
        let mut layout = TextLayout::default();
        loop {
            let event = self.next_event()?;
            if event == Event::SequenceEnd {
                let value = items.into();
                return Ok(Node { value, layout });
            }
            self.path.push(items.len().to_string());
            let item = self.value(event)?;
            layout.set_item(items.len(), item.layout);
            items.push(item.value);
            self.path.pop();
        }
    }

    fn map(&mut self, style: StructureStyle) -> Result<Node, Finding> {
        self.open_collection()?;
        let mut map = Map::new();
        let mut layout = TextLayout::default();
        let mut merged_nodes = Vec::new();
        loop {
            let event = self.next_event()?;
            if event == Event::MappingEnd {
                break;
            }
            let Pair {
                key,
                is_merge,
                node,
            } = self.pair(event, style, &map)?;
            if is_merge {
                merged_nodes.push(node);
            } else {
                layout.set_key(&key, node.layout);
                map.insert(key, node.value);
            }
        }
        for node in merged_nodes {
            add_missing_keys(&mut map, &mut layout, node)?;
        }
        let value = map.into();
        Ok(Node { value, layout })
    }

    /// Reads the key that starts with `event`, and its value. `siblings` are the keys before it in its map.
    fn pair(
        &mut self,
        event: Event<'a>,
        style: StructureStyle,
        siblings: &Map<String, Value>,
    ) -> Result<Pair, Finding> {
        let is_bare = matches!(event, Event::Scalar(_, ScalarStyle::Plain, _, None));
        let has_type = event
            .tag()
            .is_some_and(|tag| tag.core_suffix().is_some_and(|name| name != "str"));
        if has_type {
            let message = "a key's tag gives it another type than text";
            return Err(Finding::error("syntax", message, "remove the tag"));
        }
        let key = self.key(event)?;
        let key_line = self.line;
        let event = self.next_event()?;
        if style == StructureStyle::Flow && is_bare && key.contains(':') && is_left_out(&event) {
            // This is `{password:secret}`. The key is not named, since it holds what was meant as the value.
            let message = "a key has a colon in it and no value";
            let remedy = "put a space behind the colon, or the key in quotes";
            return Err(Finding::error("syntax", message, remedy));
        }

        let is_merge = is_bare && key == "<<";
        let is_repeated = !is_merge && siblings.contains_key(&key);
        self.path.push(key);
        if is_repeated {
            self.line = key_line;
            let message = "the key is given twice";
            return Err(Finding::error("duplicate-key", message, "keep one"));
        }
        self.last_position = self.last_position.map(|last| last + 1);
        let position = self.last_position;

        let mut node = self.value(event)?;
        let key = self.path.pop().unwrap_or_default();
        node.layout.position = position;
        node.layout.line = position.and(Some(key_line));
        node.layout.key_is_marked = self.keeps_spellings && is_bare && spelling::is_typed_key(&key);
        Ok(Pair {
            key,
            is_merge,
            node,
        })
    }

    /// A key is its text, whatever type that text would have as a value.
    fn key(&mut self, event: Event<'a>) -> Result<String, Finding> {
        let anchor = event.anchor_id();
        let Event::Scalar(text, _, _, tag) = event else {
            let value = self.value(event)?.value;
            let text = occ_core::format::scalar_text(&value).map(String::from);
            return text.ok_or_else(|| {
                Finding::error("syntax", "a key is not text", "put it in double quotes")
            });
        };
        scalar::refuse_local_tag(tag.as_deref())?;
        self.size.grow(Size::of_one(&text), self.limits)?;
        if let Some(anchor) = anchor {
            let node = Node::from(Value::from(text.as_ref()));
            self.remember(anchor, &node, Size::of_one(&text))?;
        }
        Ok(text.into_owned())
    }
}

/// What must be written again of the value that starts with `event`: its tag, or its text if readers disagree on it.
fn spelling_of(event: &Event<'_>, value: &Value) -> Option<Spelling> {
    match (event.tag(), event.scalar()) {
        (_, Some((text, _))) if is_infinite_number(event) => Some(Spelling::new(text, value)),
        (Some(tag), scalar) if tag.core_suffix().is_none() => {
            Some(spelling::of_tagged(tag, scalar, value))
        }
        (None, Some((text, ScalarStyle::Plain))) => spelling::of_bare_scalar(text, value),
        _ => None,
    }
}

/// A document's numbers are finite, so it holds such a one as text, whose spelling is kept.
fn is_infinite_number(event: &Event<'_>) -> bool {
    match (event.tag(), event.scalar()) {
        (None, Some((text, ScalarStyle::Plain))) => scalar::is_not_finite(text),
        (Some(tag), Some((text, _))) => {
            tag.core_suffix() == Some("float") && scalar::is_not_finite(text)
        }
        _ => false,
    }
}

fn is_left_out_text(tag: &Tag, style: ScalarStyle, span: Span) -> bool {
    tag.core_suffix() == Some("str") && style == ScalarStyle::Plain && span.is_empty()
}

/// The parser gives `~` for a value that the text leaves out.
fn is_left_out(event: &Event<'_>) -> bool {
    event.scalar() == Some(("~", ScalarStyle::Plain))
}

/// Merges the value of `<<`, which is a map or a list of maps.
fn add_missing_keys(
    map: &mut Map<String, Value>,
    layout: &mut TextLayout,
    mut merged: Node,
) -> Result<(), Finding> {
    let mut sources = Vec::new();
    match merged.value {
        Value::Array(values) if merged.layout.spelling.is_none() => {
            for (index, value) in values.into_iter().enumerate() {
                let layout = merged.layout.take_item(index);
                sources.push(Node { value, layout });
            }
        }
        _ => sources.push(merged),
    }
    for mut source in sources {
        let (Value::Object(values), None) = (source.value, &source.layout.spelling) else {
            let message = "`<<` can only merge maps";
            return Err(Finding::error(
                "syntax",
                message,
                "give it a map without a tag",
            ));
        };
        for (key, value) in values {
            if !map.contains_key(&key) {
                layout.set_key(&key, source.layout.take_key(&key));
                map.insert(key, value);
            }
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
