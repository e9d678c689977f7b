//! Splits a catalog into its documents, so that only one is in memory at a time.

use std::io::{BufRead, Read};

use occ_core::{
    Finding, Findings, Limits,
    format::{Detail, Format, Json, utf8, without_bom},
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
    /// How many of these bytes still belong to the document, if it ends among them.
    fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        for (at, byte) in bytes.iter().enumerate() {
            if self.escaped {
                self.escaped = false;
            } else if *byte == b'"' {
                self.in_string = !self.in_string;
            } else if self.in_string {
                self.escaped = *byte == b'\\';
            } else if matches!(byte, b'{' | b'[') {
                self.depth += 1;
            } else if matches!(byte, b'}' | b']') {
                self.depth = self.depth.saturating_sub(1);
                if self.depth == 0 {
                    return Some(at + 1);
                }
            }
        }
        None
    }
}

struct Splitter<'a, R> {
    stream: std::io::Take<R>,
    limits: &'a Limits,
    /// What has been read of the current document.
    text: Vec<u8>,
    /// How many lines came before the current document.
    lines_before: usize,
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
        let read = read.map_err(|error| {
            Finding::error(
                "unreadable",
                error.to_string(),
                "check that the catalog is a readable file",
            )
        })?;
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
        self.limits.check_text(self.text.len())?;
        Ok(read > 0)
    }

    /// Parses the first `length` bytes as a document, and drops them.
    fn take_document(&mut self, length: usize, format: &dyn Format) -> Result<Value, Findings> {
        let bytes: Vec<u8> = self.text.drain(..length).collect();
        let lines_before = self.lines_before;
        self.lines_before += bytes.iter().filter(|byte| **byte == b'\n').count();

        let parsed = match utf8(&bytes) {
            Ok(text) => format
                .read(without_bom(text), self.limits, Detail::Values)
                .map(|parsed| parsed.document),
            Err(finding) => Err(finding.into()),
        };
        // A parser counts lines from the document's start, and a reader from the stream's.
        parsed.map_err(|findings| {
            findings.map(|finding| {
                let line = finding.line().map(|line| line + lines_before);
                finding.on_line(line)
            })
        })
    }

    /// Whether the first two visible characters are `{"`. It reads no further than it must to tell.
    fn starts_as_json(&mut self) -> Result<bool, Finding> {
        Ok(self.read_visible_byte()? == Some(b'{') && self.read_visible_byte()? == Some(b'"'))
    }

    /// Reads up to the next byte that is neither white space nor part of a byte-order mark.
    fn read_visible_byte(&mut self) -> Result<Option<u8>, Finding> {
        while let Ok(&[byte, ..]) = self.stream.fill_buf() {
            self.read_until(byte)?;
            if byte.is_ascii_graphic() {
                return Ok(Some(byte));
            }
        }
        Ok(None)
    }

    /// Visits JSON objects that follow each other, with or without white space between them.
    fn split_json(
        &mut self,
        mut visit: impl FnMut(Value) -> Result<(), Findings>,
    ) -> Result<(), Findings> {
        let mut end = JsonEnd::default();
        let mut scanned = 0;
        while self.read_until(b'}')? {
            while let Some(length) = end.find(&self.text[scanned..]) {
                visit(self.take_document(scanned + length, &Json)?)?;
                scanned = 0;
            }
            scanned = self.text.len();
        }
        if self.text.trim_ascii().is_empty() {
            return Ok(());
        }
        visit(self.take_document(self.text.len(), &Json)?)
    }

    /// Visits YAML documents that have `---` between them.
    fn split_yaml(
        &mut self,
        mut visit: impl FnMut(Value) -> Result<(), Findings>,
    ) -> Result<(), Findings> {
        // The first line cannot end a document, and a part of it has been read already.
        self.read_until(b'\n')?;
        loop {
            let line_start = self.text.len();
            if !self.read_until(b'\n')? {
                return visit(self.take_document(line_start, &Yaml)?);
            }
            // After a directive such as `%YAML 1.2`, the marker belongs to the same document.
            let has_directive = self.text.starts_with(b"%");
            if is_document_marker(&self.text[line_start..]) && !has_directive {
                visit(self.take_document(line_start, &Yaml)?)?;
            }
        }
    }
}

fn is_document_marker(line: &[u8]) -> bool {
    line.strip_prefix(b"---")
        .is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
}

/// Visits each document of a JSON or YAML stream that is not empty.
pub(super) fn for_each_document(
    stream: impl BufRead,
    limits: &Limits,
    mut visit: impl FnMut(Value) -> Result<(), Findings>,
) -> Result<(), Findings> {
    let mut splitter = Splitter {
        // One byte past the limit tells a catalog that is too large from one that just fits.
        stream: stream.take((limits.catalog_bytes as u64).saturating_add(1)),
        limits,
        text: Vec::new(),
        lines_before: 0,
    };
    let visit_unless_empty = |document: Value| {
        if document.is_null() {
            Ok(())
        } else {
            visit(document)
        }
    };
    if splitter.starts_as_json()? {
        splitter.split_json(visit_unless_empty)
    } else {
        splitter.split_yaml(visit_unless_empty)
    }
}
