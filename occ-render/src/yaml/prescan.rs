//! serde_yaml buffers a whole document, at over 100 bytes a value, before the guard sees any of it, and its scanner
//! takes time quadratic in the depth of `[[[[…`. So text that is far past a limit is refused beforehand.
//!
//! This scan also counts punctuation in unquoted text, so it leaves the exact limits to the guard.

use occ_core::{Finding, Limits};

use crate::text::numbered_lines;

const SPARE_LEVELS: usize = 1000;
const SPARE_VALUES: usize = 100_000;

#[derive(Default)]
struct Tally {
    flow_depth: usize,
    values: usize,
}

pub(super) fn check(text: &str, limits: &Limits) -> Result<(), Finding> {
    let mut tally = Tally::default();
    numbered_lines(text)
        .try_for_each(|(number, line)| tally.add(line, limits).map_err(|past| past.on_line(number)))
}

impl Tally {
    fn add(&mut self, line: &str, limits: &Limits) -> Result<(), Finding> {
        let check_depth = |depth: usize| limits.check_level(depth.saturating_sub(SPARE_LEVELS));
        let mut block_depth = 0;
        for _ in line
            .split_ascii_whitespace()
            .take_while(|word| matches!(*word, "-" | "?" | ":"))
        {
            block_depth += 1;
            check_depth(block_depth)?;
        }
        self.values += block_depth;

        let (mut quote, mut previous, mut bytes) = (None, b' ', line.bytes().peekable());
        while let Some(byte) = bytes.next() {
            match (quote, byte) {
                (Some(b'"'), b'\\') => _ = bytes.next(),
                (Some(open), _) => quote = quote.filter(|_| byte != open),
                (None, b'"' | b'\'') if b" \t[{,:'".contains(&previous) => quote = Some(byte),
                (None, b'#') if previous.is_ascii_whitespace() => break,
                (None, b']' | b'}') => self.flow_depth = self.flow_depth.saturating_sub(1),
                (None, b'[' | b'{') => {
                    (self.flow_depth, self.values) = (self.flow_depth + 1, self.values + 1);
                    check_depth(self.flow_depth)?;
                }
                (None, b',') if self.flow_depth > 0 && !b"]}".contains(&previous) => {
                    self.values += 1
                }
                (None, b':') if bytes.peek().is_none_or(u8::is_ascii_whitespace) => {
                    self.values += 1
                }
                _ => {}
            }
            previous = byte;
        }
        limits.check_expanded(self.values.saturating_sub(SPARE_VALUES), 0)
    }
}
