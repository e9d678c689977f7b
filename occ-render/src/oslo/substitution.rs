//! The `$name` references that oslo.config expands when an option is read.

use super::reader::DEFAULT;

/// Each section and key that a value in `section` may draw on. A bare name is looked up in its own
/// section, then in `DEFAULT`.
pub(super) fn references(section: &str, value: &str) -> Vec<(String, String)> {
    let value = value.replace("\\$", "$$");
    let (mut found, mut rest) = (Vec::new(), value.as_str());
    while let Some((_, after)) = rest.split_once('$') {
        rest = after.strip_prefix('$').unwrap_or(after);
        let name = after.strip_prefix('{').unwrap_or(after);
        let name = &name[..name
            .find(|c: char| !c.is_alphanumeric() && c != '_' && c != '.')
            .unwrap_or(name.len())];
        // Whether a name goes on past a non-ASCII letter depends on Python's case folding, so both count.
        let ascii = &name[..name.find(|c: char| !c.is_ascii()).unwrap_or(name.len())];
        for name in std::iter::once(name).chain((ascii != name).then_some(ascii)) {
            match name.split_once('.') {
                _ if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') => {}
                Some((section, key)) => found.push((section.to_owned(), key.to_owned())),
                None => found.extend(
                    [section, DEFAULT].map(|section| (section.to_owned(), name.to_owned())),
                ),
            }
        }
    }
    found
}
