//! The YAML scanner takes time quadratic in the depth of `[[[[…`, and reads a whole document before the
//! guard sees any of it. So absurd depths are refused beforehand.

use occ_core::{Finding, Limits};

use crate::text::numbered_lines;

/// This scan also counts brackets in plain text, so it leaves the exact limit to the guard.
const SLACK: usize = 1000;

pub(super) fn check(text: &str, limits: &Limits) -> Result<(), Finding> {
    let mut depth = 0usize;
    for (number, line) in numbered_lines(text) {
        let (mut quote, mut previous, mut bytes) = (None, b' ', line.bytes());
        while let Some(byte) = bytes.next() {
            match (quote, byte) {
                (Some(b'"'), b'\\') => _ = bytes.next(),
                (Some(open), _) => quote = quote.filter(|_| byte != open),
                (None, b'"' | b'\'') if b" \t[{,:'".contains(&previous) => quote = Some(byte),
                (None, b'#') if previous.is_ascii_whitespace() => break,
                (None, b']' | b'}') => depth = depth.saturating_sub(1),
                (None, b'[' | b'{') => {
                    depth += 1;
                    limits.check_level(depth.saturating_sub(SLACK)).map_err(|deep| deep.on_line(number))?;
                }
                _ => {}
            }
            previous = byte;
        }
    }
    Ok(())
}
