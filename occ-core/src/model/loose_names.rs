//! The loosest way in which programs compare names: case and separators do not count.
//!
//! It serves only to refuse and to hide. Two keys that are loosely the same are never merged.

use super::fits_glob;

const SEPARATORS: [char; 6] = ['-', '_', '.', ' ', '[', ']'];

/// Going through upper case also catches letters such as `ſ`, which Go's readers take for `s`.
fn without_case(name: &str) -> impl Iterator<Item = char> {
    let upper = name.chars().flat_map(char::to_uppercase);
    upper.flat_map(char::to_lowercase)
}

/// The characters that count in a name.
pub(crate) fn letters(name: &str) -> impl Iterator<Item = char> {
    without_case(name).filter(|c| !SEPARATORS.contains(c))
}

pub(crate) fn are_loosely_same(name: &str, other: &str) -> bool {
    letters(name).eq(letters(other)) || is_an_item_of(name, other) || is_an_item_of(other, name)
}

/// To Spring, `hosts[0]` sets the list `hosts`.
fn is_an_item_of(item: &str, list: &str) -> bool {
    item.split_once('[')
        .is_some_and(|(name, _)| letters(name).eq(letters(list)))
}

/// A separator beside a `*` still ends a word, so `server.*` does not cover `serverName`.
pub(crate) fn loosely_fits_glob(glob: &str, key: &str) -> bool {
    if fits_glob(&with_one_separator(glob), &with_one_separator(key)) {
        return true;
    }
    let ends_a_word_with_a_dash = ["-*", "_*", "*-", "*_"]
        .iter()
        .any(|text| glob.contains(text));
    !ends_a_word_with_a_dash && fits_glob(&without_dashes(glob), &without_dashes(key))
}

fn with_one_separator(name: &str) -> String {
    without_case(name)
        .map(|c| if SEPARATORS.contains(&c) { '_' } else { c })
        .collect()
}

fn without_dashes(name: &str) -> String {
    without_case(name)
        .filter(|c| !matches!(c, '-' | '_'))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_separators_do_not_count_and_letters_do() {
        for name in ["dataDir", "DATA_DIR", "data.dir"] {
            assert!(are_loosely_same("data-dir", name));
        }
        assert!(are_loosely_same("ssl", "ſſl"));
        assert!(!are_loosely_same("dir", "dirs"));
    }

    #[test]
    fn a_separator_beside_a_star_ends_a_word() {
        assert!(loosely_fits_glob("log_*", "Log-Level"));
        assert!(loosely_fits_glob("data-dir.*", "dataDir.main"));
        assert!(!loosely_fits_glob("log_*", "login"));
        assert!(!loosely_fits_glob("server.*", "serverCnxnFactory"));
    }
}
