//! TOML, read and written with the toml crate.

mod convert;
mod order;

use occ_core::{
    Finding, Findings, Limits,
    format::{Detail, Format, KeyOrder, Parsed, TextLayout},
    model::Pointer,
};
use serde_json::Value;
use toml::de::DeTable;
use toml_parser::lexer::TokenKind;

use self::convert::{from_toml, to_toml, with_all_seconds};
use crate::{
    sections::as_map,
    text::{line_finder, unwritable},
};

/// The parser itself refuses deeper nesting than this.
const PARSER_DEPTH: usize = 80;

/// TOML. A date or time is the map `{"$datetime": "1979-05-27"}` in the document. Null is refused. Keys and
/// tables keep the order of a text layer, and its `inf` and `nan` are texts that keep their spelling.
///
/// ```
/// use occ::format::{Toml, FormatExt};
/// use serde_json::json;
///
/// let document = Toml.parse("[server]\nsince = 1979-05-27")?;
/// assert_eq!(document, json!({"server": {"since": {"$datetime": "1979-05-27"}}}));
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Toml;

impl Format for Toml {
    fn name(&self) -> &str {
        "toml"
    }

    fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        // The parser would keep CRLF within multi-line strings.
        let text = &text.replace("\r\n", "\n");
        check_brackets(text, limits)?;
        let table: toml::Table = text
            .parse()
            .map_err(|error| explain(&error, text, limits))?;
        let mut layout = TextLayout::default();
        if detail == Detail::Positions {
            let (root, _errors) = DeTable::parse_recoverable(text);
            layout = order::layout_of(root.get_ref(), &line_finder(text));
        }
        let document = from_toml(table.into(), &mut layout);
        Ok(Parsed::new(document, layout))
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        Ok(with_all_seconds(layer))
    }

    fn key_order(&self) -> KeyOrder {
        KeyOrder::AsWritten
    }

    fn has_float_type(&self) -> bool {
        true
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        as_map(document, "keys")?;
        let mut findings = Findings::new();
        let root = to_toml(document, layout, &Pointer::root(), &mut findings);
        findings.into_warnings()?;
        if let Some(toml::Value::Table(root)) = &root
            && !layout.is_empty()
        {
            return Ok(order::write(root, layout));
        }
        toml::to_string(&root)
            .map_err(|error| unwritable(&error.to_string(), "correct the value").into())
    }
}

/// The parser's error as a finding that quotes no value.
fn explain(error: &toml::de::Error, text: &str, limits: &Limits) -> Finding {
    // What follows a backtick may be the value.
    let before_backtick = error.message().split('`').next().unwrap_or_default();
    let cause = before_backtick.trim_end_matches(", expected ").trim_end();
    let line = error.span().map(|span| line_finder(text)(span.start));

    // The parser has no error kinds. Its messages about depth speak of recursing or recursion.
    if cause.contains("recurs")
        && let Err(too_deep) = limits.check_level(PARSER_DEPTH + 1)
    {
        return too_deep.on_line(line);
    }
    Finding::error("syntax", cause, "correct the syntax").on_line(line)
}

/// Refuses deep nesting before the parser runs, since that first buffers 48 bytes for each token of the text.
fn check_brackets(text: &str, limits: &Limits) -> Result<(), Finding> {
    let mut depth = 0usize;
    for token in toml_parser::Source::new(text).lex() {
        match token.kind() {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => depth += 1,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                depth = depth.saturating_sub(1);
            }
            _ => {}
        }
        if let Err(too_deep) = limits.check_level(depth) {
            let line = line_finder(text)(token.span().start());
            return Err(too_deep.on_line(line));
        }
    }
    Ok(())
}
