//! The real programs read what we write.

mod spellings;
mod with_api_server;
mod with_debian;
mod with_postgres;
mod with_python;
mod with_rabbitmq;

use std::sync::Arc;

use occ_render::occ_core::{files::File, format::Format, model::SecretValue};
use serde_json::json;
use testkit::{
    Scratch,
    arbitrary::{samples, text},
};

use crate::one_file::{NAME, render, text_of};

/// A program, and one setting of it that takes any text.
struct Judge {
    format: Arc<dyn Format>,
    /// The setting's place in the document.
    place: &'static str,
    /// What comes before the setting's value in a file.
    before_value: &'static str,
    /// The setting as the program reads it from the file at this path. It is `None` if the program refuses the file.
    read: fn(&Scratch, &str) -> Option<String>,
}

impl Judge {
    fn reading_of(&self, folder: &Scratch, text: &str) -> Option<String> {
        (self.read)(folder, &folder.write(NAME, text).unwrap())
    }

    /// Asserts that each value is refused or read exactly, and that most are not refused.
    fn assert_values_arrive(&self, count: u32) {
        let folder = Scratch::new().unwrap();
        let mut accepted = 0;
        for value in samples(text(), count) {
            if let Some(text) = with_value(self.format.clone(), self.place, &value) {
                assert_eq!(self.reading_of(&folder, &text), Some(value), "{text:?}");
                accepted += 1;
            }
        }
        assert!(
            accepted > count * 3 / 4,
            "only {accepted} values were accepted"
        );
    }

    /// Asserts that a line which both we and the program accept means the same after we have written it anew.
    fn assert_texts_keep_their_meaning(&self, count: u32) {
        let folder = Scratch::new().unwrap();
        let mut compared = 0;
        for original in lines_starting_with(self.before_value, count) {
            if let Some(text) = written_anew(self.format.clone(), &original)
                && let Some(meant) = self.reading_of(&folder, &original)
            {
                assert_eq!(
                    self.reading_of(&folder, &text),
                    Some(meant),
                    "{original:?} became {text:?}"
                );
                compared += 1;
            }
        }
        assert!(compared > count / 5, "only {compared} texts were accepted");
    }
}

/// The file with one secret in it, unless that is refused.
fn with_value(format: impl Format, place: &str, value: &str) -> Option<String> {
    let file = File::new(NAME, format).secret(place, Ok(SecretValue::new(value)));
    render(file, json!({})).ok().as_ref().map(text_of)
}

/// A user's text as it reaches the pod, unless it is refused.
fn written_anew(format: impl Format, text: &str) -> Option<String> {
    let rendered = render(File::new(NAME, format), json!({"replace": text}));
    rendered.ok().as_ref().map(text_of)
}

/// Lines whose values are bare, or within either kind of quotes.
fn lines_starting_with(start: &str, count: u32) -> Vec<String> {
    let mut lines = Vec::new();
    for (value, quote) in samples(text(), count)
        .into_iter()
        .zip(["", "'", "\""].iter().cycle())
    {
        // Whatever the program does, we take a carriage return for a line end, and a no-break space for a space.
        let value = value.replace(
            |c: char| c == '\r' || (c.is_whitespace() && !c.is_ascii()),
            "",
        );
        lines.push(format!("{start}{quote}{value}{quote}\n"));
    }
    lines
}
