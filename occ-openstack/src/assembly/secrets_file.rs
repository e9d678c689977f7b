//! The file that holds the options whose values are secret.

use occ_core::{
    Findings, Limits,
    files::File,
    format::{Detail, Format, Parsed, Placeholders, TextLayout},
    model::Pointer,
};
use serde_json::Value;

use crate::{blueprint::Blueprint, oslo::OsloConfig};

/// The file, unless no option is secret.
pub(super) fn build(blueprint: &Blueprint<'_>) -> Option<File> {
    if blueprint.secret_options.is_empty() {
        return None;
    }
    let mut format = SecretsFormat::default();
    for option in blueprint.secret_options.keys() {
        if blueprint
            .catalogues()
            .is_multi_valued(&option.section, &option.key)
        {
            format.multi_valued.push(option.pointer());
        }
    }
    let mut file = File::new(blueprint.paths.secrets_file(), format);
    for (option, value) in &blueprint.secret_options {
        file = file.secret(option.pointer().as_str(), Ok(value.clone()));
    }
    Some(file)
}

/// [`OsloConfig`], except that each line of a multi-valued option is a value of its own. A secret is always one text,
/// so it has no other way to give several.
#[derive(Clone, Debug, Default)]
struct SecretsFormat {
    multi_valued: Vec<Pointer>,
}

impl SecretsFormat {
    fn with_lines_as_values(&self, document: &Value) -> Value {
        let mut document = document.clone();
        for place in &self.multi_valued {
            if let Some(option) = document.pointer_mut(place.as_str())
                && let Some(text) = option.as_str()
            {
                let lines: Vec<&str> = text.lines().filter(|line| !line.is_empty()).collect();
                *option = if lines.is_empty() {
                    Value::from("")
                } else {
                    Value::from(lines)
                };
            }
        }
        document
    }
}

impl Format for SecretsFormat {
    fn name(&self) -> &str {
        OsloConfig.name()
    }

    /// OpenStack's files have rules of their own for `$name`.
    fn placeholders(&self) -> Placeholders {
        Placeholders::None
    }

    fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        OsloConfig.read(text, limits, detail)
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        OsloConfig.write(&self.with_lines_as_values(document), layout)
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        OsloConfig.normalize(&self.with_lines_as_values(layer))
    }

    fn literal(&self, text: &str) -> String {
        OsloConfig.literal(text)
    }

    fn repeats_keys(&self) -> bool {
        OsloConfig.repeats_keys()
    }
}
