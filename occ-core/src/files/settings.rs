//! A file's text as the settings that its program gets from it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Rendered;
use crate::{
    format::{FormatExt, KeyOrder, TextLayout},
    model::{FileName, FileSet, Pointer},
    parameters::{Effect, Leaf, Parameters},
};

/// One file of a [`FileSet`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FileBytes<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) is_secret: bool,
}

impl<'a> FileBytes<'a> {
    pub(super) fn named(files: &'a FileSet, name: &str) -> Option<Self> {
        if let Some(text) = files.public().get(name) {
            return Some(Self {
                bytes: text.as_bytes(),
                is_secret: false,
            });
        }
        Some(Self {
            bytes: files.secret().get(name)?.expose(),
            is_secret: true,
        })
    }

    pub(super) fn all_in(files: &'a FileSet) -> BTreeMap<&'a str, Self> {
        let mut all = BTreeMap::new();
        for (name, text) in files.public() {
            let file = Self {
                bytes: text.as_bytes(),
                is_secret: false,
            };
            all.insert(name.as_str(), file);
        }
        for (name, content) in files.secret() {
            let file = Self {
                bytes: content.expose(),
                is_secret: true,
            };
            all.insert(name.as_str(), file);
        }
        all
    }
}

/// The settings of one file. They may hold secrets.
pub(super) struct FileSettings {
    pub(super) by_name: BTreeMap<Pointer, Setting>,
    /// The settings whose order may matter to the program, as they are written.
    pub(super) order: Vec<Pointer>,
}

pub(super) struct Setting {
    /// Where the file has it, which may be under another of its names.
    pub(super) place: Pointer,
    pub(super) value: Value,
    /// This is equal for two values exactly if the program takes them for the same.
    pub(super) meaning: Value,
    pub(super) effect: Effect,
    pub(super) is_one_way: bool,
    pub(super) is_secret: bool,
}

impl Rendered {
    /// What a change in a file needs, where no catalogue says otherwise.
    pub(super) fn effect_of_file(&self, file: &str) -> Effect {
        if self
            .reloadable_files
            .contains(FileName::split_off_pod(file).1)
        {
            Effect::Reload
        } else {
            Effect::Restart
        }
    }

    /// Whether the author's test or a drift rule keeps the value at this place from being shown.
    pub(super) fn hides(&self, file: &str, place: &Pointer) -> bool {
        let test = self
            .structured
            .get(file)
            .and_then(|parts| parts.hidden.as_ref());
        test.is_some_and(|hidden| hidden.contain(place)) || self.differ.may_hide(file, place)
    }

    /// Reads any version of one of the files. It gives `None` if the file is opaque, or if its format refuses the text.
    pub(super) fn settings_in(&self, file: &str, bytes: &[u8]) -> Option<FileSettings> {
        let parts = self.structured.get(file)?;
        let format = &*parts.format;
        let text = str::from_utf8(bytes).ok()?;
        let parsed = format.parse_with_layout(text, &self.limits).ok()?;
        let parameters = parts.parameters.clone().unwrap_or_default();

        let mut leaves = parameters.leaves(&parsed.document, &parsed.layout, format);
        leaves.retain(|leaf| Some(&leaf.place) != parts.digest_place.as_ref());
        // An included file may set anything, so it matters which settings come after it.
        let has_directive = leaves.iter().any(Leaf::is_directive);
        let mut settings = FileSettings {
            by_name: BTreeMap::new(),
            order: Vec::new(),
        };
        for leaf in leaves {
            let usual_name = leaf.listed.and_then(|listed| listed.same_as);
            let name = usual_name.unwrap_or(&leaf.place).clone();
            let order_matters = has_directive || usual_name.is_none();
            if order_matters && format.key_order() == KeyOrder::AsWritten {
                settings.order.push(name.clone());
            }
            let mut setting = Setting::of(&leaf, &parameters, self.effect_of_file(file));
            setting.is_secret |= self.hides(file, &leaf.place);
            settings.by_name.insert(name, setting);
        }
        Some(settings)
    }
}

impl Setting {
    fn of(leaf: &Leaf<'_>, parameters: &Parameters, effect_of_file: Effect) -> Self {
        let meaning = match parameters.meaning_of(leaf) {
            Ok(Some(meaning)) => json!({"means": meaning, "marked": leaf.layout.key_is_marked}),
            _ => as_written(leaf.value, leaf.layout),
        };
        let parameter = leaf.listed.map(|listed| listed.parameter);
        Self {
            place: leaf.place.clone(),
            value: leaf.value.clone(),
            meaning,
            effect: parameter.map_or(effect_of_file, |parameter| parameter.effect),
            is_one_way: parameter.is_some_and(|parameter| parameter.one_way),
            is_secret: parameter.is_some_and(|parameter| parameter.secret),
        }
    }
}

/// A value together with all of its spelling and order that the program can see.
fn as_written(value: &Value, layout: &TextLayout) -> Value {
    let content = match value {
        Value::Array(items) => {
            let mut written = Vec::new();
            for (index, item) in items.iter().enumerate() {
                written.push(as_written(item, layout.item(index)));
            }
            json!({"items": written})
        }
        Value::Object(map) if !map.is_empty() => {
            let mut written = Vec::new();
            for (key, value) in layout.entries(map) {
                written.push(json!([key, as_written(value, layout.key(key))]));
            }
            json!({"entries": written})
        }
        scalar => scalar.clone(),
    };
    let spelling = layout.spelling_of(value).map(|spelling| &spelling.text);
    json!([content, spelling, layout.key_is_marked])
}
