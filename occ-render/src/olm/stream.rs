//! Splits a catalog into its documents, so that only one is in memory at a time.

use std::io::{BufRead, Read};

use occ_core::{
    Finding, Findings, Limits,
    format::{Format, Json, utf8, without_bom},
};
use serde_json::Value;

use crate::Yaml;

/// Finds where a JSON document ends, over any number of calls.
#[derive(Default)]
struct JsonEnd {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl JsonEnd {
    fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        let closes = |byte: &u8| {
            match (std::mem::take(&mut self.escaped), self.in_string, byte) {
                (true, ..) => {}
                (_, true, b'\\') => self.escaped = true,
                (_, _, b'"') => self.in_string = !self.in_string,
                (_, false, b'{' | b'[') => self.depth += 1,
                (_, false, b'}' | b']') => {
                    self.depth = self.depth.saturating_sub(1);
                    return self.depth == 0;
                }
                _ => {}
            }
            false
        };
        bytes.iter().position(closes).map(|last| last + 1)
    }
}

struct Splitter<'a, R> {
    stream: std::io::Take<R>,
    limits: &'a Limits,
    /// What has been read of the current document.
    text: Vec<u8>,
    /// How many lines came before it.
    lines: usize,
}

impl<R: BufRead> Splitter<'_, R> {
    /// Reads up to and including `delimiter`, and says whether there was anything to read.
    fn read_until(&mut self, delimiter: u8) -> Result<bool, Finding> {
        let room = (self.limits.text_bytes as u64).saturating_add(1);
        let read = self
            .stream
            .by_ref()
            .take(room)
            .read_until(delimiter, &mut self.text);
        let read =
            read.map_err(|error| Finding::error("unreadable", error.to_string(), "try again"))?;
        if self.stream.limit() == 0 {
            let message = format!(
                "the catalog is larger than the limit of {} bytes",
                self.limits.catalog_bytes
            );
            return Err(Finding::error(
                "too-large",
                message,
                "render one package, or raise `Limits::catalog_bytes`",
            ));
        }
        self.limits.check_text(self.text.len()).map(|()| read > 0)
    }

    /// Parses the first `length` bytes, and drops them.
    fn take(&mut self, length: usize, format: &dyn Format) -> Result<Value, Findings> {
        let (text, before) = (self.text.drain(..length).collect::<Vec<_>>(), self.lines);
        self.lines += text.iter().filter(|byte| **byte == b'\n').count();
        let parsed = utf8(&text)
            .map_err(Findings::from)
            .and_then(|text| format.read(without_bom(text), self.limits));
        let in_stream = |finding: Finding| {
            let line = finding.line().map(|line| line + before);
            finding.on_line(line)
        };
        parsed.map_err(|findings| findings.map(in_stream))
    }

    /// JSON starts with a brace and a quoted key. Otherwise this reads no further than the first line's end.
    fn starts_as_json(&mut self) -> Result<bool, Finding> {
        let mut seen = Vec::new();
        while seen.len() < 2 && seen.first().is_none_or(|first| *first == b'{') {
            let Some(&byte) = self.stream.fill_buf().ok().and_then(<[u8]>::first) else {
                break;
            };
            self.read_until(byte)?;
            seen.extend(Some(byte).filter(|byte| byte.is_ascii_graphic()));
        }
        Ok(seen == b"{\"")
    }
}

pub(super) fn for_each_document(
    stream: impl BufRead,
    limits: &Limits,
    mut visit: impl FnMut(Value) -> Result<(), Findings>,
) -> Result<(), Findings> {
    let mut splitter = Splitter {
        stream: stream.take((limits.catalog_bytes as u64).saturating_add(1)),
        limits,
        text: Vec::new(),
        lines: 0,
    };
    let mut visit = |document: Value| {
        if document.is_null() {
            Ok(())
        } else {
            visit(document)
        }
    };
    if splitter.starts_as_json()? {
        let (mut end, mut scanned) = (JsonEnd::default(), 0);
        while splitter.read_until(b'}')? {
            while let Some(length) = end.find(&splitter.text[scanned..]) {
                visit(splitter.take(std::mem::take(&mut scanned) + length, &Json)?)?;
            }
            scanned = splitter.text.len();
        }
        let is_done = splitter.text.trim_ascii().is_empty();
        return if is_done {
            Ok(())
        } else {
            splitter.take(splitter.text.len(), &Json).and_then(visit)
        };
    }
    splitter.read_until(b'\n')?;
    loop {
        let line_start = splitter.text.len();
        if !splitter.read_until(b'\n')? {
            return visit(splitter.take(line_start, &Yaml)?);
        }
        let after_marker = splitter.text[line_start..].strip_prefix(b"---");
        if after_marker.is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
            && !splitter.text.starts_with(b"%")
        {
            visit(splitter.take(line_start, &Yaml)?)?;
        }
    }
}
