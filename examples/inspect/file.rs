//! `inspect file`: one file from the author's text, users' overrides and secrets.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use occ::{
    Finding, Findings, Limits,
    diagnostic::suggest,
    files::{ConfigOverrides, File, FileOverride, Files, Rendered},
    format::{FormatExt, TextLayout, Yaml, decode, formats},
    merge::Layer,
    model::{Pointer, SecretValue},
};
use serde_json::Value;

use crate::{Answer, input};

/// The name that findings give the file.
const NAME: &str = "file";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// json, yaml, yaml-documents, toml, xml, properties, ini, ini-python, ini-go, postgresql, pg-hba, mysql, redis,
    /// rabbitmq, env or hadoop-xml
    format: String,
    /// The author's text
    #[arg(long, value_name = "FILE")]
    base: Option<PathBuf>,
    /// A path that overrides may not touch, such as /server/port
    #[arg(long, value_name = "PATH")]
    protect: Vec<String>,
    /// One file's entry of configOverrides, in JSON or YAML
    #[arg(long = "override", value_name = "FILE")]
    overrides: Vec<PathBuf>,
    /// A path, and the file whose bytes go there
    #[arg(long, num_args = 2, value_names = ["POINTER", "FILE"])]
    secret: Vec<String>,
    /// Where the file is written
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Answer, Findings> {
    let mut files = Files::new().file(authors_file(arguments)?);
    let mut warnings = Findings::new();
    for path in &arguments.overrides {
        let changes = override_in(path)?;
        warnings.extend(ambiguous_values_in(path)?);
        let overrides = ConfigOverrides::new().with(NAME, changes);
        files = files.overrides(path.display().to_string(), &overrides);
    }
    let rendered = files.render()?;
    write_whole(&arguments.out, bytes_of(&rendered)).map_err(|error| {
        let remedy = "check the folder and its permissions";
        Finding::error("unwritable", error.to_string(), remedy).in_file(arguments.out.display())
    })?;
    warnings.extend(rendered.warnings.clone());
    Ok(Answer {
        warnings,
        ..Answer::default()
    })
}

fn authors_file(arguments: &Arguments) -> Result<File, Findings> {
    let formats = formats();
    let Some(format) = formats.by_name.get(&arguments.format) else {
        let message = format!("there is no format `{}`", arguments.format);
        let known: Vec<&str> = formats.by_name.keys().map(String::as_str).collect();
        let remedy = suggest(&arguments.format, &known);
        return Err(Finding::error("unknown-format", message, remedy).into());
    };

    let mut file = File::new(NAME, format.clone());
    if let Some(path) = &arguments.base {
        let name = path.display().to_string();
        file = file.push(input::read(path, |text| Ok(Layer::text(name, text)))?);
    }
    for pair in arguments.secret.chunks_exact(2) {
        let (pointer, path) = (&pair[0], Path::new(&pair[1]));
        file = file.secret(pointer, Ok(SecretValue::new(input::bytes(path)?)));
    }
    Ok(file.protect(&arguments.protect))
}

fn override_in(path: &Path) -> Result<FileOverride, Findings> {
    let document = input::document(path)?;
    if document.is_null() {
        return Ok(FileOverride::new());
    }
    Ok(decode(&document).map_err(|finding| finding.in_file(path.display()))?)
}

/// A warning for each bare value of an override file on which YAML readers disagree, such as `no`, `0600` or `1.10`.
/// An override holds values and not their spelling, here as in a cluster.
fn ambiguous_values_in(path: &Path) -> Result<Findings, Findings> {
    input::read(path, |text| {
        let mut warnings = Findings::new();
        // The file has been read once already, so only JSON that is no YAML can fail here.
        if let Ok(parsed) = Yaml.parse_with_layout(text, &Limits::default()) {
            warn_of_spellings(
                &parsed.document,
                &parsed.layout,
                &Pointer::root(),
                &mut warnings,
            );
        }
        let warnings = warnings.on_lines(&Yaml.key_lines(text));
        Ok(warnings.map(|warning| warning.in_file(path.display())))
    })
}

fn warn_of_spellings(value: &Value, layout: &TextLayout, place: &Pointer, warnings: &mut Findings) {
    match value {
        Value::Object(map) => {
            for (key, value) in layout.entries(map) {
                warn_of_spellings(value, layout.key(key), &place.join(key), warnings);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let item_place = place.join(&index.to_string());
                warn_of_spellings(item, layout.item(index), &item_place, warnings);
            }
        }
        _ if layout.spelling_of(value).is_some() => {
            let message = if value.is_number() {
                "this value has no quotes, so it is read as a number and loses its spelling, such as a last zero"
            } else {
                "this value has no quotes and is taken as text, but kubectl may send it as a boolean or a number"
            };
            let remedy = "put it in quotes if it is text; otherwise write `true`, `false` or a plain decimal number";
            warnings.push(Finding::warning("ambiguous-value", message, remedy).at(place));
        }
        _ => {}
    }
}

fn bytes_of(rendered: &Rendered) -> &[u8] {
    let files = rendered.files();
    match (files.public().get(NAME), files.secret().get(NAME)) {
        (Some(text), _) => text.as_bytes(),
        (_, Some(secret)) => secret.expose(),
        _ => &[],
    }
}

/// Leaves the file either whole or as it was. Only its owner may read it, since it may hold secrets.
fn write_whole(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    // If standard output goes to a file, this path leads to that file, which must not be replaced.
    if path == Path::new("/dev/stdout") {
        return std::io::stdout().write_all(bytes);
    }
    // Nor must a device or a pipe.
    if path.exists() && !path.is_file() {
        return fs::write(path, bytes);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_value_that_would_lose_its_spelling_or_type_gets_a_warning() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let text = "set: {a: 1.10, b: no, c: [0600], d: '1.10', e: true, f: 1.5}";
        fs::write(&path, text).unwrap();
        let warnings = ambiguous_values_in(&path).unwrap();
        let places: Vec<&str> = warnings.iter().flat_map(Finding::place).collect();
        assert_eq!(places, ["/set/a", "/set/b", "/set/c/0"]);
    }
}
