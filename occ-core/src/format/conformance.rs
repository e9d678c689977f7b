//! Tests for a [`Format`] of your own. They find the mistakes that a first attempt usually has.
//!
//! ```
//! use occ::format::{Json, conformance};
//! use serde_json::json;
//!
//! conformance::check(&Json, &json!({"server": {"name": "a", "zone": "b"}}))?;
//! # Ok::<(), occ::Findings>(())
//! ```

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

use super::{Format, FormatExt, KeyOrder, TextLayout, order, sorted_entries};
use crate::{
    Finding, Findings, Limits,
    model::{Pointer, value::same},
};

/// A word that no finding may repeat, since it stands for a password.
const CANARY: &str = "Canary7";

/// What some format gives a meaning to. Each is tried at the start, in the middle and at the end of a text.
const TRAPS: [&str; 32] = [
    "\n", "\r", "\r\n", "\t", " ", "  ", "\0", "\u{c}", "\u{85}", "\u{2028}", "\u{feff}", "é",
    "😀", "#", " #", ";", "=", ":", ",", "\"", "'", "`", "\\", "\\n", "[", "]", "<", "&", "%", "$",
    "${x}", "!",
];

/// A text is damaged at this many of its first characters, which keeps a long sample quick.
const MOST_DAMAGED_PLACES: usize = 400;

/// One rule that every format keeps.
struct Case {
    rule: &'static str,
    remedy: &'static str,
    /// Says how the format breaks the rule.
    run: fn(&Trial<'_>) -> Result<(), String>,
}

const CASES: [Case; 10] = [
    Case {
        rule: "the sample is written and read back",
        remedy: "make `read` the inverse of `write`, or give a sample that the format can hold",
        run: sample_is_read_back,
    },
    Case {
        rule: "a value is read back or refused",
        remedy: "quote or escape the value in `write`, or refuse it there",
        run: values_are_kept_or_refused,
    },
    Case {
        rule: "a key is read back or refused",
        remedy: "refuse such keys in `write`",
        run: keys_are_kept_or_refused,
    },
    Case {
        rule: "a value of another type is read back or refused",
        remedy: "refuse null, lists and maps where the format has none",
        run: shapes_are_kept_or_refused,
    },
    Case {
        rule: "line ends change nothing",
        remedy: "split the text with `str::lines`",
        run: line_ends_change_nothing,
    },
    Case {
        rule: "a malformed text gives a finding that quotes no value",
        remedy: "name the line or the key, and never the value",
        run: damaged_text_is_refused_quietly,
    },
    Case {
        rule: "equal documents give equal bytes",
        remedy: "go through maps with `sorted_entries`",
        run: bytes_are_stable,
    },
    Case {
        rule: "`normalize` changes a layer only once",
        remedy: "give the form that `read` gives",
        run: normalizing_settles,
    },
    Case {
        rule: "a typed layer and its text give the same document",
        remedy: "implement `normalize`, and have it give numbers and booleans as `read` does",
        run: typed_values_match_their_text,
    },
    Case {
        rule: "a format that keeps order writes in that order",
        remedy: "give each key a position in `read`, and follow `TextLayout::entries` in `write`",
        run: order_is_followed,
    },
];

/// Tries a format on variations of `sample`, a document that it can hold. The sample needs a text value, and should have
/// a second key beside it.
///
/// # Errors
///
/// Gives one finding for each rule that the format breaks, with an input that shows it.
pub fn check(format: &dyn Format, sample: &Value) -> Result<(), Findings> {
    let Some(place) = first_text(sample, Pointer::root()) else {
        let remedy = "give a document such as {\"name\": \"a\", \"zone\": \"b\"}";
        return Err(Finding::error("conformance", "the sample has no text value", remedy).into());
    };
    let trial = Trial {
        format,
        sample,
        place,
    };
    let mut findings = Findings::new();
    for case in CASES {
        let breach = match catch_unwind(AssertUnwindSafe(|| (case.run)(&trial))) {
            Ok(Ok(())) => continue,
            Ok(Err(breach)) => breach,
            Err(_panic) => "the format panics".to_owned(),
        };
        findings.push(Finding::error("conformance", breach, case.remedy).at(case.rule));
    }
    findings.into_warnings()?;
    Ok(())
}

/// The format under test, with the document that each case starts from.
struct Trial<'a> {
    format: &'a dyn Format,
    sample: &'a Value,
    /// The place of the text value that the cases vary.
    place: Pointer,
}

impl Trial<'_> {
    fn with_value(&self, value: Value) -> Value {
        let mut document = self.sample.clone();
        if let Some(slot) = document.pointer_mut(self.place.as_str()) {
            *slot = value;
        }
        document
    }

    /// The document as a typed layer would reach the writer.
    fn normalized(&self, document: &Value) -> Result<Value, Findings> {
        let normalized = self.format.normalize(document)?;
        Ok(normalized.unwrap_or_else(|| document.clone()))
    }

    /// Writes a document that the format must accept.
    fn text_of(&self, document: &Value) -> Result<String, String> {
        let normalized = self.normalized(document).map_err(refused_sample)?;
        self.format
            .write(&normalized, &TextLayout::default())
            .map_err(refused_sample)
    }

    fn expect_kept_or_refused(&self, document: &Value) -> Result<(), String> {
        let normalized = match self.normalized(document) {
            Ok(normalized) => normalized,
            Err(refusals) => return expect_no_canary(&refusals),
        };
        let text = match self.format.write(&normalized, &TextLayout::default()) {
            Ok(text) => text,
            Err(refusals) => return expect_no_canary(&refusals),
        };
        match self
            .format
            .write_checked(&normalized, &TextLayout::default())
        {
            Ok(_) => Ok(()),
            Err(_) => Err(format!(
                "{document} is written as {text:?}, which reads as something else"
            )),
        }
    }
}

fn refused_sample(findings: Findings) -> String {
    format!("the sample is refused: {findings}")
}

fn expect_no_canary(findings: &Findings) -> Result<(), String> {
    for finding in findings {
        if finding.message().contains(CANARY) || finding.remedy().contains(CANARY) {
            return Err(format!("this finding quotes a value: {finding}"));
        }
    }
    Ok(())
}

/// The place of the first text value, in key order.
fn first_text(value: &Value, place: Pointer) -> Option<Pointer> {
    match value {
        Value::String(_) => Some(place),
        Value::Array(items) => first_text(items.first()?, place.join("0")),
        Value::Object(map) => sorted_entries(map)
            .into_iter()
            .find_map(|(key, value)| first_text(value, place.join(key))),
        _ => None,
    }
}

fn texts_with_traps(word: &str) -> Vec<String> {
    let mut texts = vec![String::new()];
    for trap in TRAPS {
        texts.push(format!("{trap}{word}"));
        texts.push(format!("{word}{trap}x"));
        texts.push(format!("{word}{trap}"));
        texts.push(format!("{trap}{word}{trap}"));
    }
    texts
}

fn sample_is_read_back(trial: &Trial<'_>) -> Result<(), String> {
    trial.text_of(trial.sample)?;
    trial.expect_kept_or_refused(trial.sample)
}

fn values_are_kept_or_refused(trial: &Trial<'_>) -> Result<(), String> {
    let word = trial.place.get(trial.sample).and_then(Value::as_str);
    for word in [CANARY, word.unwrap_or_default()] {
        for text in texts_with_traps(word) {
            trial.expect_kept_or_refused(&trial.with_value(text.into()))?;
        }
    }
    Ok(())
}

fn keys_are_kept_or_refused(trial: &Trial<'_>) -> Result<(), String> {
    for place in trial.place.ancestors() {
        let Some((parent, _)) = place.rsplit_once('/') else {
            continue;
        };
        let value = trial.sample.pointer(place).cloned().unwrap_or_default();
        for key in texts_with_traps("key") {
            let mut document = trial.sample.clone();
            if let Some(Value::Object(map)) = document.pointer_mut(parent) {
                map.insert(key, value.clone());
                trial.expect_kept_or_refused(&document)?;
            }
        }
    }
    Ok(())
}

fn shapes_are_kept_or_refused(trial: &Trial<'_>) -> Result<(), String> {
    let shapes = [
        json!(null),
        json!(true),
        json!(-7),
        json!(0.5),
        json!([]),
        json!(["a"]),
        json!(["a", "b"]),
        json!([["a"]]),
        json!({"a": "b"}),
        json!({"a": {"b": "c"}}),
    ];
    for shape in shapes {
        trial.expect_kept_or_refused(&trial.with_value(shape))?;
    }
    Ok(())
}

fn line_ends_change_nothing(trial: &Trial<'_>) -> Result<(), String> {
    let text = trial.text_of(trial.sample)?;
    let variants = [
        text.replace('\n', "\r\n"),
        text.trim_end_matches('\n').to_owned(),
        format!("{text}\n\n"),
    ];
    for variant in variants {
        if trial.format.parse(&variant) != trial.format.parse(&text) {
            return Err(format!("{variant:?} is read otherwise than {text:?}"));
        }
    }
    Ok(())
}

fn damaged_text_is_refused_quietly(trial: &Trial<'_>) -> Result<(), String> {
    let with_canary = trial.text_of(&trial.with_value(CANARY.into()));
    let text = with_canary.or_else(|_| trial.text_of(trial.sample))?;
    for (offset, _) in text.char_indices().take(MOST_DAMAGED_PLACES) {
        let (start, rest) = text.split_at(offset);
        let mut damaged = vec![start.to_owned()];
        for trap in TRAPS {
            damaged.push(format!("{start}{trap}{rest}"));
        }
        for text in damaged {
            if let Err(findings) = trial.format.parse(&text) {
                expect_no_canary(&findings)?;
            }
        }
    }
    Ok(())
}

fn bytes_are_stable(trial: &Trial<'_>) -> Result<(), String> {
    let first = trial.text_of(trial.sample)?;
    // A writer that goes through a hash map may give the same order a few times by chance.
    for _ in 0..16 {
        let again = trial.text_of(&built_backwards(trial.sample))?;
        if again != first {
            return Err(format!("the sample gives both {first:?} and {again:?}"));
        }
    }
    Ok(())
}

/// An equal document. It has another order if some crate in the build turns on serde_json's `preserve_order`.
fn built_backwards(value: &Value) -> Value {
    let Value::Object(map) = value else {
        return value.clone();
    };
    let entries = map.iter().rev();
    entries
        .map(|(key, value)| (key.as_str(), built_backwards(value)))
        .collect()
}

fn normalizing_settles(trial: &Trial<'_>) -> Result<(), String> {
    let mut values = vec![json!(true), json!(7)];
    values.extend(texts_with_traps("word").into_iter().map(Value::from));
    for value in values {
        if let Ok(once) = trial.normalized(&trial.with_value(value))
            && trial.normalized(&once).as_ref() != Ok(&once)
        {
            return Err(format!("{once} is changed or refused a second time"));
        }
    }
    Ok(())
}

/// Protection compares the author's layers with users' text. If the one has `80` and the other `"80"`, a protected value
/// looks changed although it was only repeated.
fn typed_values_match_their_text(trial: &Trial<'_>) -> Result<(), String> {
    for value in [json!(true), json!(7)] {
        if let Ok(typed) = trial.normalized(&trial.with_value(value))
            && let Ok(text) = trial.format.write(&typed, &TextLayout::default())
            && let Ok(read) = trial.format.parse(&text)
            && !same(&typed, &read)
        {
            return Err(format!(
                "the layer {typed} is written as {text:?}, which reads as {read}"
            ));
        }
    }
    Ok(())
}

fn order_is_followed(trial: &Trial<'_>) -> Result<(), String> {
    if trial.format.key_order() == KeyOrder::Sorted {
        return Ok(());
    }
    let document = trial.normalized(trial.sample).map_err(refused_sample)?;
    let backwards = layout_backwards(&document, &mut 0);
    let text = trial.format.write(&document, &backwards);
    let text = text.map_err(|findings| findings.to_string())?;
    let read = trial.format.parse_with_layout(&text, &Limits::default());
    let read = read.map_err(|findings| findings.to_string())?;

    let asked = order::Side::new(&document, &backwards);
    let written = order::Side::of(&read);
    if read.layout.last_position().is_none() {
        return Err(format!("reading {text:?} gives no positions"));
    }
    match order::first_swap(asked, written, &|_| false) {
        Some(swap) => Err(format!(
            "{} should come before {} in {text:?}",
            swap.earlier, swap.later
        )),
        None => Ok(()),
    }
}

/// Keys in falling order, but scalars before maps, as sections demand.
fn layout_backwards(value: &Value, last_position: &mut usize) -> TextLayout {
    let mut layout = TextLayout::default();
    let mut entries = value.as_object().map(sorted_entries).unwrap_or_default();
    entries.reverse();
    entries.sort_by_key(|(_, value)| value.is_object());
    for (key, value) in entries {
        *last_position += 1;
        let position = Some(*last_position);
        let mut below = layout_backwards(value, last_position);
        below.position = position;
        layout.set_key(key, below);
    }
    layout
}
