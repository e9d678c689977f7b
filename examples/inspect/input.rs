//! Reading the files that the arguments name.

use std::{fs::File, io::Read, path::Path};

use occ::{
    Finding, Findings, Limits,
    format::{FormatExt, Json, Yaml, utf8, without_bom},
};
use serde_json::Value;

pub(crate) fn unreadable(error: std::io::Error) -> Finding {
    Finding::error(
        "unreadable",
        error.to_string(),
        "check the path and its permissions",
    )
}

/// Parses a text file. Findings name the file.
pub(crate) fn read<T>(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, Findings>,
) -> Result<T, Findings> {
    let (limits, mut bytes) = (Limits::default(), Vec::new());
    let read_and_parse = || {
        File::open(path)
            .and_then(|file| {
                file.take(limits.text_bytes as u64 + 1)
                    .read_to_end(&mut bytes)
            })
            .map_err(unreadable)?;
        limits.check_text(bytes.len())?;
        parse(without_bom(utf8(&bytes)?))
    };
    read_and_parse().map_err(|findings| findings.map(|finding| finding.in_file(path.display())))
}

/// A JSON or YAML file.
pub(crate) fn document(path: &Path) -> Result<Value, Findings> {
    let is_json = path
        .extension()
        .is_some_and(|extension| extension == "json");
    read(path, |text| {
        Json.parse(text).or_else(|not_json| {
            if is_json {
                Err(not_json)
            } else {
                Yaml.parse(text)
            }
        })
    })
}
