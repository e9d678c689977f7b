//! Taking secrets out of what a program has printed.

use std::collections::HashSet;

use occ_core::model::SecretValue;

/// A program may quote only a part of a secret, or escape it. So any run of this many bytes of one is hidden.
const SHORTEST_PART: usize = 4;

/// The text with `(hidden)` in place of each word that holds a part of one of the secrets.
pub(super) fn hide_secrets(secrets: &[SecretValue], text: &str) -> String {
    let mut parts: HashSet<&[u8]> = HashSet::new();
    for secret in secrets {
        for word in secret.expose().split(u8::is_ascii_whitespace) {
            if !word.is_empty() {
                parts.extend(word.windows(word.len().min(SHORTEST_PART)));
            }
        }
    }
    let holds_a_part = |word: &str| {
        let mut lengths = 1..=SHORTEST_PART;
        lengths.any(|length| {
            word.as_bytes()
                .windows(length)
                .any(|part| parts.contains(part))
        })
    };
    let mut words = Vec::new();
    for word in text.split_whitespace() {
        words.push(if holds_a_part(word) { "(hidden)" } else { word });
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_whole_cut_escaped_or_word_by_word() {
        let secrets = [
            SecretValue::new("hunter2\"x\nopen sesame\n"),
            SecretValue::new("7q"),
        ];
        let printed = r#"bad "hunter2\"x" near hunt... and sesame; pin=7q in line 3"#;
        assert_eq!(
            hide_secrets(&secrets, printed),
            "bad (hidden) near (hidden) and (hidden) (hidden) in line 3"
        );
    }
}
