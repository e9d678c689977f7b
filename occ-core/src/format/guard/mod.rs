//! Reading a document through serde, within the limits.

mod path;
mod visitor;

use std::{cell::OnceCell, collections::BTreeSet};

use serde::de::{self, DeserializeSeed, Deserializer};

use self::{path::Path, visitor::ValueReader};
use super::{Detail, Parsed, TextLayout, decode::without_values};
use crate::{Finding, Limits, model::Pointer};

/// Reads a document from any serde deserializer, and refuses what would otherwise pass silently or
/// exhaust memory: duplicate keys, deep nesting, tags, and numbers that a document cannot hold.
///
/// Use it in [`Format::read`](super::Format::read) if your syntax has a serde crate.
///
/// ```
/// use occ::{Limits, format::{Detail, Guard}};
///
/// let text = "{\"port\": 80,\n \"port\": 81}";
/// let mut deserializer = serde_json::Deserializer::from_str(text);
/// let refused = Guard::new(text, &Limits::default(), Detail::Values)
///     .read(&mut deserializer, |error| Some(error.line()))
///     .unwrap_err();
/// assert_eq!(refused.code(), "duplicate-key");
/// assert_eq!(refused.line(), Some(2));
/// ```
#[derive(Debug)]
pub struct Guard<'a> {
    source: &'a str,
    limits: &'a Limits,
    /// Why the reading was stopped. It is kept here because serde's errors can carry only text.
    refusal: Option<Finding>,
    /// Each key in the order of the text. It is `None` unless the keys were asked for.
    seen_keys: Option<Vec<SeenKey>>,
    /// The source's integers of more than 18 digits, each as the bits of the float that it is rounded to.
    long_integers: OnceCell<BTreeSet<u64>>,
}

#[derive(Debug)]
struct SeenKey {
    place: Pointer,
    /// Where the key starts in the source. This is unknown for a key with escapes in it.
    offset: Option<usize>,
}

impl<'a> Guard<'a> {
    /// A guard for a deserializer that reads `source`.
    pub fn new(source: &'a str, limits: &'a Limits, detail: Detail) -> Self {
        Self {
            source,
            limits,
            refusal: None,
            seen_keys: (detail == Detail::Positions).then(Vec::new),
            long_integers: OnceCell::new(),
        }
    }

    /// Reads one document. `line_of` finds the line in the deserializer's own errors.
    ///
    /// # Errors
    ///
    /// Gives `syntax` for the deserializer's own errors and for a tag, `duplicate-key` for a key that is given twice,
    /// `invalid-number` for a number that a document cannot hold, and `too-deep` or `too-large` past a limit.
    pub fn read<'de, D: Deserializer<'de>>(
        mut self,
        deserializer: D,
        line_of: impl FnOnce(&D::Error) -> Option<usize>,
    ) -> Result<Parsed, Finding> {
        let error = match ValueReader::new(&mut self, Path::ROOT).deserialize(deserializer) {
            Ok(document) => {
                let layout = self.layout_of(&document);
                return Ok(Parsed::new(document, layout));
            }
            Err(error) => error,
        };
        let finding = self.refusal.take().unwrap_or_else(|| {
            let message = without_values(&error.to_string());
            Finding::error("syntax", message, "correct the syntax")
        });
        Err(finding.on_line(line_of(&error)))
    }

    fn layout_of(self, document: &serde_json::Value) -> TextLayout {
        let mut layout = TextLayout::default();
        let Some(seen_keys) = self.seen_keys else {
            return layout;
        };
        let mut line_breaks = Vec::new();
        for (offset, _) in self.source.match_indices('\n') {
            line_breaks.push(offset);
        }
        for (number, key) in seen_keys.into_iter().enumerate() {
            let key_layout = layout.at_mut(&key.place, document);
            key_layout.position = Some(number);
            if let Some(offset) = key.offset {
                let breaks_before = line_breaks.partition_point(|line_break| *line_break < offset);
                key_layout.line = Some(breaks_before + 1);
            }
        }
        layout
    }

    /// Whether the source has this float as an integer. Deserializers round one that has more than 64 bits.
    fn is_rounded_integer(&self, float: f64) -> bool {
        if float > i64::MIN as f64 && float < u64::MAX as f64 {
            return false;
        }
        let long_integers = self
            .long_integers
            .get_or_init(|| long_integers_in(self.source));
        long_integers.contains(&float.to_bits())
    }

    /// Notes the map key at the end of `path`, which starts at `offset` in the source.
    fn note_key(&mut self, path: &Path<'_>, offset: Option<usize>) {
        if let Some(seen_keys) = &mut self.seen_keys {
            let place = path.to_pointer();
            seen_keys.push(SeenKey { place, offset });
        }
    }

    /// Keeps the finding for [`read`](Self::read), and gives an error that stops the deserializer.
    fn refuse<E: de::Error>(&mut self, path: &Path<'_>, finding: Finding) -> E {
        self.refusal = Some(finding.at(path.to_pointer()));
        E::custom("refused")
    }

    /// Refuses a map or a list at this path if that is too deep.
    fn check_depth<E: de::Error>(&mut self, path: &Path<'_>) -> Result<(), E> {
        self.limits
            .check_level(path.length + 1)
            .map_err(|finding| self.refuse(path, finding))
    }
}

fn long_integers_in(source: &str) -> BTreeSet<u64> {
    let mut rounded = BTreeSet::new();
    for word in source.split(|c: char| !c.is_ascii_alphanumeric() && !"+-.\"".contains(c)) {
        let digits = word.trim_start_matches('-');
        if digits.len() > 18 && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            rounded.extend(word.parse().map(f64::to_bits));
        }
    }
    rounded
}
