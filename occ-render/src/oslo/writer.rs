//! Writes a file that oslo.config's parser reads back as the same document.

use occ_core::{
    Finding, Findings,
    format::{TextLayout, sorted_entries},
    model::Pointer,
};
use serde_json::Value;

use super::{OsloConfig, name::DEFAULT, reader::unquoted};
use crate::{
    sections::{as_map, values},
    text::{is_python_space, unwritable},
};

pub(super) fn write(document: &Value, layout: &TextLayout) -> Result<String, Findings> {
    // Where the layout gives no order, `DEFAULT` comes first and the others stay sorted by name.
    let mut sections = sorted_entries(as_map(document, "sections")?);
    sections.sort_by_cached_key(|(name, _)| (layout.key(name).position, *name != DEFAULT));

    let mut blocks = Vec::new();
    let mut findings = Findings::new();
    for (name, section) in sections {
        let place = Pointer::root().join(name);
        let options = match check_header(name).and(as_map(section, "options")) {
            Ok(options) => options,
            Err(finding) => {
                findings.push(finding.at(&place));
                continue;
            }
        };
        let mut block = format!("[{name}]\n");
        for (key, option) in layout.key(name).entries(options) {
            match option_lines(key, option) {
                Ok(lines) => block += &lines,
                Err(finding) => findings.push(finding.at(place.join(key))),
            }
        }
        blocks.push(block);
    }
    findings.into_warnings()?;
    Ok(blocks.join("\n"))
}

fn check_header(name: &str) -> Result<(), Finding> {
    if name.is_empty() || name.contains(['\n', '\r']) || OsloConfig::section_name(name) != name {
        return Err(unwritable(
            "oslo.config would read another section name",
            "use lower case, on one line",
        ));
    }
    Ok(())
}

/// One assignment for each of the option's values.
fn option_lines(key: &str, option: &Value) -> Result<String, Finding> {
    if !is_trimmed(key) || key.starts_with(['#', ';', '[']) || key.contains(['=', ':', '\n', '\r'])
    {
        return Err(unwritable(
            "oslo.config would read another key",
            "remove the spaces around it, and its punctuation",
        ));
    }
    let mut lines = String::new();
    for value in values(option)? {
        lines += &assignment(key, &value)?;
    }
    Ok(lines)
}

fn assignment(key: &str, value: &str) -> Result<String, Finding> {
    let mut lines = value.split('\n');
    let first_line = lines.next().unwrap_or_default();
    let further_lines: Vec<&str> = lines.collect();
    // Only the first line can be quoted. The parser trims the others, and an empty one ends the value.
    if value.contains('\r') || !further_lines.iter().all(|line| is_trimmed(line)) {
        return Err(unwritable(
            "oslo.config would not read these lines back",
            "put the value on one line",
        ));
    }

    let mut text = if first_line.is_empty() {
        format!("{key} =\n")
    } else if is_trimmed(first_line) && unquoted(first_line) == first_line {
        format!("{key} = {first_line}\n")
    } else {
        format!("{key} = \"{first_line}\"\n")
    };
    for line in further_lines {
        text += &format!("    {line}\n");
    }
    Ok(text)
}

/// Whether a text is not empty, and has no space at either end.
fn is_trimmed(text: &str) -> bool {
    !text.is_empty() && text.trim_matches(is_python_space) == text
}
