//! What the webhook says, within the API server's limits.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::admission::AdmissionResponse;
use occ_core::Findings;

/// The API server may cut a warning that is longer.
const LONGEST_WARNING: usize = 256;
/// This much of a warning is kept free for the number that tells it from an equal one.
const ROOM_FOR_A_NUMBER: usize = " (999)".len();
/// The API server drops the warnings past this many characters in all.
const ALL_WARNINGS: usize = 4096;
/// This much is kept free for the line that counts what was left out, and for the API server's own warnings.
const RESERVE: usize = 400;
/// A refusal names findings up to this many bytes.
const LONGEST_REFUSAL: usize = 64 * 1024;
const CONTINUATION: &str = "... ";

/// The answer about one object.
#[derive(Debug, Default)]
pub(super) struct Answer {
    /// The object is refused if there are any.
    pub(super) errors: Findings,
    /// Lines for the user, the most important first.
    pub(super) warnings: Vec<String>,
}

impl Answer {
    /// Lets the object through, and says why nothing is known about it.
    pub(super) fn unchecked(why: impl std::fmt::Display) -> Self {
        let warning = format!(
            "this was not checked, since {why}; the object's conditions will show any problem"
        );
        Self {
            errors: Findings::new(),
            warnings: vec![warning],
        }
    }

    pub(super) fn refused(errors: impl Into<Findings>) -> Self {
        Self {
            errors: errors.into(),
            warnings: Vec::new(),
        }
    }

    /// Each line names the object, since kubectl does not say which object of a manifest a warning is about.
    pub(super) fn write_to(
        &self,
        mut response: AdmissionResponse,
        object: &str,
    ) -> AdmissionResponse {
        if !self.warnings.is_empty() {
            response.warnings = Some(fit_warnings(object, &self.warnings));
        }
        if !self.errors.is_empty() {
            response = response.deny(refusal(object, &self.errors));
        }
        response
    }
}

fn refusal(object: &str, errors: &Findings) -> String {
    let mut text = format!("{object} is invalid:");
    for (index, error) in errors.iter().enumerate() {
        if text.len() > LONGEST_REFUSAL {
            let left_out = errors.len() - index;
            text += &format!("\nand {left_out} more, which are shown once these are corrected");
            break;
        }
        let line = error.to_string();
        text.push('\n');
        text += &line[..line.floor_char_boundary(LONGEST_REFUSAL)];
    }
    text
}

/// Whole lines are kept for as long as they fit, and a last one counts the rest.
fn fit_warnings(object: &str, lines: &[String]) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut used = 0;
    let mut left_out = 0;
    let mut times_said = BTreeMap::new();
    let mut seen = BTreeSet::new();
    for line in lines.iter().filter(|line| seen.insert(*line)) {
        let mut pieces = split_long_line(&format!("{object}: {line}"));
        // The API server drops a warning that it has had before, and two findings often end in the same remedy.
        for piece in &mut pieces {
            let times = times_said.entry(piece.clone()).or_insert(0);
            *times += 1;
            if *times > 1 {
                *piece += &format!(" ({times})");
            }
        }
        let length: usize = pieces.iter().map(String::len).sum();
        if used + length > ALL_WARNINGS - RESERVE {
            left_out += 1;
        } else {
            used += length;
            warnings.extend(pieces);
        }
    }
    if left_out > 0 {
        warnings.push(format!(
            "and {left_out} more lines that do not fit; preview a smaller change to see them"
        ));
    }
    warnings
}

/// A finding ends with its remedy, so a long one is continued in the next warning instead of being cut.
fn split_long_line(line: &str) -> Vec<String> {
    // The API server drops a warning that holds a control character.
    let line = line.replace(char::is_control, " ");
    let mut pieces = Vec::new();
    let mut rest = line.as_str();
    let mut prefix = "";
    let longest = LONGEST_WARNING - ROOM_FOR_A_NUMBER;
    while prefix.len() + rest.len() > longest {
        let most = rest.floor_char_boundary(longest - prefix.len());
        let end = match rest[..most].rfind(' ') {
            Some(space) if space > most / 2 => space,
            _ => most,
        };
        pieces.push(format!("{prefix}{}", &rest[..end]));
        rest = rest[end..].trim_start();
        prefix = CONTINUATION;
    }
    pieces.push(format!("{prefix}{rest}"));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_long_warnings_that_end_alike_each_keep_their_remedy() {
        let line = |key: &str| {
            format!(
                "{key} {} use another value",
                "is very wrong, so ".repeat(13)
            )
        };
        let warnings = fit_warnings("app", &[line("a"), line("b")]);
        let as_the_server_keeps_them: BTreeSet<&String> = warnings.iter().collect();
        let remedies = as_the_server_keeps_them
            .iter()
            .filter(|warning| warning.contains("another value"));
        assert_eq!((warnings.len(), remedies.count()), (4, 2));
    }
}
