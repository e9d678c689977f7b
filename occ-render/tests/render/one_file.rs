//! Rendering a single file, as most tests of formats do.

use occ_render::occ_core::{
    Findings,
    files::{ConfigOverrides, File, Files, Rendered},
    format::{Format, decode},
    merge::Layer,
};
use serde_json::Value;

pub(crate) const NAME: &str = "file";

/// A file with the author's text as its only layer.
pub(crate) fn file(format: impl Format, text: &str) -> File {
    File::new(NAME, format).push(Layer::text("defaults", text))
}

/// `changes` is one file's entry of `configOverrides`.
pub(crate) fn overrides(changes: Value) -> ConfigOverrides {
    ConfigOverrides::new().with(NAME, decode(&changes).unwrap())
}

pub(crate) fn render(file: File, changes: Value) -> Result<Rendered, Findings> {
    Files::new()
        .file(file)
        .overrides("user", &overrides(changes))
        .render()
}

/// The file's text, whether it is public or secret.
pub(crate) fn text_of(rendered: &Rendered) -> String {
    match rendered.files().secret().get(NAME) {
        Some(secret) => secret.expose_text().unwrap().to_owned(),
        None => rendered.files().public()[NAME].clone(),
    }
}

#[track_caller]
pub(crate) fn text_after(file: File, changes: Value) -> String {
    text_of(&render(file, changes).unwrap())
}

/// The code of the first error.
#[track_caller]
pub(crate) fn refusal(file: File, changes: Value) -> String {
    match render(file, changes.clone()) {
        Ok(rendered) => panic!("{changes} is accepted, and gives:\n{}", text_of(&rendered)),
        Err(findings) => {
            let first_line = findings.to_string();
            first_line["error[".len()..]
                .split(']')
                .next()
                .unwrap()
                .to_owned()
        }
    }
}

/// The codes of the warnings that are no routine.
#[track_caller]
pub(crate) fn warnings(file: File, changes: Value) -> Vec<String> {
    let surprises = render(file, changes).unwrap().warnings.surprises();
    surprises
        .iter()
        .map(|warning| warning.code().to_owned())
        .collect()
}
