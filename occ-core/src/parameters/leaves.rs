//! Dividing a document into its settings.

use serde_json::{Value, json};

use super::{Parameters, catalogue::Listed, meaning::Typing, parameter::ValueType};
use crate::{
    Finding,
    format::{Format, FormatExt, TextLayout, has_repeated_maps},
    model::Pointer,
};

/// One setting in a document.
pub(crate) struct Leaf<'a> {
    pub(crate) place: Pointer,
    pub(crate) value: &'a Value,
    pub(crate) layout: &'a TextLayout,
    /// This is `None` if the catalogue lacks the setting.
    pub(crate) listed: Option<Listed<'a>>,
    /// Whether the map that holds the setting may have keys that the catalogue lacks.
    pub(super) may_be_unknown: bool,
    typing: Typing,
    format: &'a dyn Format,
}

impl Leaf<'_> {
    /// Whether the program loads another file for this.
    pub(crate) fn is_directive(&self) -> bool {
        let (_, key) = self.place.split_last().unwrap_or_default();
        let keys = self.format.keys();
        keys.is_some_and(|keys| keys.is_directive(&key, self.value))
    }
}

impl Parameters {
    /// The settings of a document, in the order in which they are written. A list is one setting, unless its maps
    /// are elements or documents.
    pub(crate) fn leaves<'a>(
        &'a self,
        document: &'a Value,
        layout: &'a TextLayout,
        format: &'a dyn Format,
    ) -> Vec<Leaf<'a>> {
        let typing = typing_of(format);
        let mut leaves = Vec::new();
        let mut pending = vec![Leaf {
            place: Pointer::root(),
            value: document,
            layout,
            listed: None,
            may_be_unknown: self.0.allows_unknown,
            typing,
            format,
        }];
        while let Some(leaf) = pending.pop() {
            let parameter = leaf.listed.map(|listed| listed.parameter);
            let is_one_value = parameter.is_some_and(|parameter| !parameter.is_map());
            if let Value::Array(items) = leaf.value
                && !is_one_value
                && has_repeated_maps(format)
                && (items.is_empty() || items.iter().any(Value::is_object))
            {
                for (index, value) in items.iter().enumerate().rev() {
                    pending.push(Leaf {
                        place: leaf.place.join(&index.to_string()),
                        value,
                        layout: leaf.layout.item(index),
                        ..leaf
                    });
                }
                continue;
            }
            let map = leaf.value.as_object();
            let Some(map) = map.filter(|map| !is_one_value && !map.is_empty()) else {
                leaves.push(leaf);
                continue;
            };
            let may_be_unknown = match parameter {
                Some(parameter) => parameter.allow_unknown,
                None => leaf.may_be_unknown,
            };
            for (key, value) in leaf.layout.entries(map).into_iter().rev() {
                let place = leaf.place.join(key);
                pending.push(Leaf {
                    listed: self.look_up(&place, format),
                    place,
                    value,
                    layout: leaf.layout.key(key),
                    may_be_unknown,
                    typing,
                    format,
                });
            }
        }
        // An empty document has no settings.
        leaves.retain(|leaf| !(leaf.place.as_str().is_empty() && leaf.value.is_object()));
        leaves
    }

    /// What a setting means to the program, in a form that is equal for all of its spellings. It is `None` if the
    /// catalogue cannot tell.
    pub(crate) fn meaning_of(&self, leaf: &Leaf<'_>) -> Result<Option<Value>, Finding> {
        let Some(Listed { parameter, .. }) = leaf.listed else {
            return Ok(None);
        };
        let typing = match leaf.layout.spelling_of(leaf.value) {
            // Only the program knows what it will put in place of a reference or a tag.
            Some(spelling) if spelling.is_directive || !spelling.references.is_empty() => {
                return Ok(None);
            }
            // A bare `yes` in YAML has no type until a program reads it.
            Some(_) => Typing::AllText,
            None => leaf.typing,
        };
        let meaning = parameter.meaning_of(leaf.value, typing, &self.0.units, leaf.format)?;
        let is_compared_as_written = parameter.choices.is_empty()
            && !matches!(
                parameter.value_type,
                ValueType::Boolean | ValueType::Integer | ValueType::Number
            );
        Ok(if is_compared_as_written {
            None
        } else {
            Some(meaning)
        })
    }
}

/// A format has types if a number that it writes reads back as one.
fn typing_of(format: &dyn Format) -> Typing {
    let probe = json!({"probe": 1});
    match format.print(&probe).and_then(|text| format.parse(&text)) {
        Ok(read_back) if read_back == probe => Typing::Typed,
        _ => Typing::AllText,
    }
}
