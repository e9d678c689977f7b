//! Which values a reference's name may stand for.

use std::{borrow::Cow, collections::BTreeSet};

use foldhash::HashMap;
use serde_json::Value;

use super::expansion::Syntax;
use crate::{
    diagnostic::closest_name,
    format::{Format, TextLayout, order::Side},
    merge::spellings::setting_at,
    model::{Pointer, fits_glob, loose_names::letters, value::scalar_text},
};

/// logback and Log4j name a variable with this attribute of its element.
const NAME_ATTRIBUTE: &str = "@name";

/// One scalar of a document.
#[derive(Clone)]
pub(super) struct Leaf<'a> {
    pub(super) place: Pointer,
    /// The place without its list indexes.
    pub(super) map_keys: Pointer,
    pub(super) text: Cow<'a, str>,
    /// The references that the format has reported in it.
    pub(super) declared: &'a [Pointer],
}

/// The scalars at and below `place`.
fn leaves_of<'a>(side: Side<'a>, place: &Pointer) -> Vec<Leaf<'a>> {
    let mut leaves = Vec::new();
    let mut pending = vec![(side, place.clone(), place.clone())];
    while let Some((Side { value, layout }, place, map_keys)) = pending.pop() {
        match value {
            Value::Object(map) => {
                for (key, value) in map {
                    let below = Side::new(value, layout.key(key));
                    pending.push((below, place.join(key), map_keys.join(key)));
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let below = Side::new(item, layout.item(index));
                    pending.push((below, place.join(&index.to_string()), map_keys.clone()));
                }
            }
            _ => leaves.push(Leaf {
                place,
                map_keys,
                text: scalar_text(value).unwrap_or_default(),
                declared: layout
                    .spelling_of(value)
                    .map_or(&[], |spelling| &spelling.references),
            }),
        }
    }
    leaves.sort_by(|one, other| one.place.cmp(&other.place));
    leaves
}

/// The scalars at and below `place` that may refer to others.
pub(super) fn referring_leaves<'a>(
    side: Side<'a>,
    place: &Pointer,
    format: &dyn Format,
) -> Vec<Leaf<'a>> {
    let syntaxes = Syntax::all_of(format.placeholders());
    let has_placeholder = |text: &str| syntaxes.iter().any(|syntax| text.contains(syntax.opener()));
    // Most documents have none, and looking is much cheaper than naming each place.
    if !declares_references(side.layout) && !has_text(side.value, &has_placeholder) {
        return Vec::new();
    }
    let mut leaves = leaves_of(side, place);
    leaves.retain(|leaf| !leaf.declared.is_empty() || has_placeholder(&leaf.text));
    leaves
}

fn declares_references(layout: &TextLayout) -> bool {
    let spelling = layout.spelling.as_ref();
    spelling.is_some_and(|spelling| !spelling.references.is_empty())
        || layout
            .keys
            .values()
            .chain(&layout.items)
            .any(declares_references)
}

fn has_text(value: &Value, test: &impl Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => test(text),
        Value::Array(items) => items.iter().any(|item| has_text(item, test)),
        Value::Object(map) => map.values().any(|value| has_text(value, test)),
        _ => false,
    }
}

/// A document's scalars, by the loosest form of their whole paths.
pub(super) struct Values<'a> {
    format: &'a dyn Format,
    by_name: HashMap<String, Vec<Leaf<'a>>>,
    /// This is empty unless the format has sections.
    sections: BTreeSet<Pointer>,
}

impl<'a> Values<'a> {
    /// The secrets are not in the document yet, but will be in the file.
    pub(super) fn of(root: Side<'a>, secrets: &BTreeSet<Pointer>, format: &'a dyn Format) -> Self {
        let mut leaves = leaves_of(root, &Pointer::root());
        leaves.retain(|leaf| !secrets.contains(&leaf.place));
        for secret in secrets {
            leaves.push(Leaf {
                place: secret.clone(),
                map_keys: secret.clone(),
                text: "".into(),
                declared: &[],
            });
        }
        let mut values = Self {
            format,
            by_name: HashMap::default(),
            sections: BTreeSet::new(),
        };
        if values.has_sections() {
            let names = root.value.as_object().into_iter().flatten();
            values.sections = names.map(|(name, _)| Pointer::root().join(name)).collect();
            values.sections.extend(secrets.iter().map(Pointer::parent));
        }
        for leaf in leaves {
            if let Some(variable) = values.variable_set_by(&leaf.place, root.value) {
                let name = letters(variable).collect();
                values.by_name.entry(name).or_default().push(leaf.clone());
            }
            let name = values.name_of(&leaf.place);
            values.by_name.entry(name).or_default().push(leaf);
        }
        values
    }

    /// The `x` of `<property name="x" value="…"/>`, if the place is such an element's value or text.
    pub(super) fn variable_set_by(&self, place: &Pointer, document: &'a Value) -> Option<&'a str> {
        let text_key = self.format.text_key()?;
        let element = match place.get(document) {
            Some(element @ Value::Object(_)) => element,
            _ if ["@value", "value", text_key].contains(&&*place.last_key()) => {
                place.parent().get(document)?
            }
            _ => return None,
        };
        element.get(NAME_ATTRIBUTE)?.as_str()
    }

    /// The pattern for each element that would set the variable of this name.
    pub(super) fn elements_named(&self, name: &str) -> Option<Pointer> {
        self.format.text_key()?;
        Some(Pointer::from_iter([
            "**",
            &format!("[{NAME_ATTRIBUTE}={name}]"),
        ]))
    }

    fn setting_at(&self, place: &Pointer) -> Pointer {
        match self.format.keys() {
            Some(keys) => setting_at(place, keys),
            None => place.clone(),
        }
    }

    fn name_of(&self, place: &Pointer) -> String {
        let setting = self.setting_at(place);
        let mut keys = setting.keys().peekable();
        // All documents of a file share their names.
        if self.format.has_several_documents() {
            keys.next_if(|key| key.parse::<usize>().is_ok());
        }
        let mut name = String::new();
        for key in keys {
            name.extend(letters(&key));
        }
        name
    }

    /// The values that a program may take for the one at this place.
    pub(super) fn like(&self, place: &Pointer) -> &[Leaf<'a>] {
        self.by_name
            .get(&self.name_of(place))
            .map_or(&[], Vec::as_slice)
    }

    /// The values that the format knows to be the setting at this place.
    pub(super) fn at(&self, place: &Pointer) -> Vec<&Leaf<'a>> {
        let setting = self.setting_at(place);
        let mut leaves: Vec<_> = self.like(place).iter().collect();
        leaves.retain(|leaf| self.setting_at(&leaf.place) == setting);
        leaves
    }

    /// The values that a program may take for a place in whose keys a `*` stands for any text.
    pub(super) fn fitting(&self, pattern: &Pointer) -> Vec<&Leaf<'a>> {
        let glob = self.name_of(pattern);
        let mut fitting = Vec::new();
        for (name, leaves) in &self.by_name {
            if fits_glob(&glob, name) {
                fitting.extend(leaves);
            }
        }
        fitting
    }

    /// The name of another key that differs from `name` by one slip of the fingers.
    pub(super) fn one_slip_from(&self, name: &str, from: &Pointer) -> Option<String> {
        let mut known = BTreeSet::new();
        for leaf in self.by_name.values().flatten() {
            if leaf.place == *from {
                continue;
            }
            let mut keys: Vec<_> = leaf.map_keys.keys().collect();
            if self.has_sections() {
                keys = vec![leaf.map_keys.last_key()];
            }
            known.insert(keys.join("."));
        }
        known.retain(|other| other.len().abs_diff(name.len()) <= 1);
        let closest = closest_name(name, known.iter().map(String::as_str))?;
        (strsim::damerau_levenshtein(name, closest) == 1).then(|| closest.to_owned())
    }

    pub(super) fn name_count(&self) -> usize {
        self.by_name.len()
    }

    pub(super) fn section_count(&self) -> usize {
        self.sections.len()
    }

    pub(super) fn syntaxes(&self) -> &'static [Syntax] {
        Syntax::all_of(self.format.placeholders())
    }

    pub(super) fn has_sections(&self) -> bool {
        self.format.map_levels() == Some(2)
    }

    fn inherits(&self, heir: &Pointer, section: &Pointer) -> bool {
        let (name, heirs_name) = (section.last_key(), heir.last_key());
        let keys = self.format.keys();
        self.has_sections()
            && heir != section
            && keys.is_some_and(|keys| keys.also_sets(0, &name, &heirs_name))
    }

    /// The sections that have this one's keys too, as each has those of `[DEFAULT]`.
    pub(super) fn heirs_of(&self, section: &Pointer) -> Vec<Pointer> {
        let mut heirs = Vec::new();
        for other in &self.sections {
            if self.inherits(other, section) {
                heirs.push(other.clone());
            }
        }
        heirs
    }

    /// The program expands an inherited value as if it stood in the section that it was asked for.
    pub(super) fn as_seen_from(&self, section: &Pointer, place: &Pointer) -> Pointer {
        if self.inherits(section, &place.parent()) {
            return section.join(&place.last_key());
        }
        place.clone()
    }

    /// Where a program looks for a name in the value at `from`, in its order.
    pub(super) fn places_for(&self, name: &str, syntax: Syntax, from: &Pointer) -> Vec<Pointer> {
        if self.format.map_levels().is_none() {
            return vec![Pointer::from_iter(name.split('.'))];
        }
        if !self.has_sections() {
            return vec![Pointer::root().join(name)];
        }

        let mut places = Vec::new();
        if syntax == Syntax::Dollar
            && let Some((section, key)) = name.split_once([':', '.'])
        {
            places.push(Pointer::from_iter([section, key]));
        }
        places.push(from.parent().join(name));
        // The section `a.b` falls back on `a`.
        let own_section = from.parent().last_key().into_owned();
        let mut section = own_section.as_str();
        while let Some((parent, _)) = section.rsplit_once('.')
            && syntax == Syntax::Percent
        {
            places.push(Pointer::from_iter([parent, name]));
            section = parent;
        }
        let top_section = self.format.keys().and_then(|keys| keys.top_section());
        places.push(Pointer::from_iter([top_section.unwrap_or("DEFAULT"), name]));
        if top_section.is_none() {
            places.push(Pointer::root().join(name));
        }
        places
    }
}
