//! What the line-based formats have in common.

use occ_core::Finding;

/// Each line after its number. A line ends at LF, CRLF or a lone CR.
pub(crate) fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text
        .split('\n')
        .flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'));
    (1..).zip(lines)
}

/// What Python's `str.strip` removes.
pub(crate) fn is_python_space(c: char) -> bool {
    c.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&c)
}

pub(crate) fn syntax(line: usize, message: &str, remedy: &str) -> Finding {
    Finding::error("syntax", message, remedy).on_line(line)
}

pub(crate) fn unwritable(message: &str, remedy: &str) -> Finding {
    Finding::error("unwritable", message, remedy)
}
