//! The `$name` references that oslo.config expands when an option is read.

use super::name::{DEFAULT, OptionName};

/// Each option that a value in `section` may refer to. A bare name is looked up in its own section, then in `DEFAULT`.
pub(super) fn references(section: &str, value: &str) -> Vec<OptionName> {
    // Both `\$` and `$$` are a literal `$`.
    let value = value.replace("\\$", "$$");
    let mut found = Vec::new();
    let mut rest = value.as_str();
    while let Some((_, after_dollar)) = rest.split_once('$') {
        if let Some(after_literal) = after_dollar.strip_prefix('$') {
            rest = after_literal;
            continue;
        }
        rest = after_dollar;

        let text = after_dollar.strip_prefix('{').unwrap_or(after_dollar);
        let name = leading(text, |c| c.is_alphanumeric() || c == '_' || c == '.');
        add_options_named(name, section, &mut found);
        // Whether a name goes on past a non-ASCII letter depends on Python's case folding, so both readings count.
        let ascii_name = leading(name, |c| c.is_ascii());
        if ascii_name != name {
            add_options_named(ascii_name, section, &mut found);
        }
    }
    found
}

/// The start of a text, up to its first character that is not wanted.
fn leading(text: &str, is_wanted: impl Fn(char) -> bool) -> &str {
    let end = text.find(|c| !is_wanted(c)).unwrap_or(text.len());
    &text[..end]
}

fn add_options_named(name: &str, own_section: &str, found: &mut Vec<OptionName>) {
    if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return;
    }
    if let Some((section, key)) = name.split_once('.') {
        found.push(OptionName::new(section, key));
    } else {
        found.push(OptionName::new(own_section, name));
        found.push(OptionName::new(DEFAULT, name));
    }
}
