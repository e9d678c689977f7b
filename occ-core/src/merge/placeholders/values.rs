//! Which values a placeholder's name may stand for.

use std::{borrow::Cow, collections::BTreeSet};

use foldhash::HashMap;
use serde_json::Value;

use crate::{
    format::Format,
    merge::twins::setting_at,
    model::{Pointer, fits_glob, loose_names::letters, value::scalar_text},
};

/// One scalar of a document.
pub(super) struct Leaf<'a> {
    pub(super) place: Pointer,
    /// The place without its list indexes.
    pub(super) map_keys: Pointer,
    pub(super) text: Cow<'a, str>,
}

/// The scalars at and below `place`, which has this value.
pub(super) fn leaves_of<'a>(value: &'a Value, place: &Pointer) -> Vec<Leaf<'a>> {
    let mut leaves = Vec::new();
    let mut pending = vec![(value, place.clone(), place.clone())];
    while let Some((value, place, map_keys)) = pending.pop() {
        match value {
            Value::Object(map) => {
                for (key, value) in map {
                    pending.push((value, place.join(key), map_keys.join(key)));
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    pending.push((item, place.join(&index.to_string()), map_keys.clone()));
                }
            }
            _ => {
                let text = scalar_text(value).unwrap_or_default();
                leaves.push(Leaf {
                    place,
                    map_keys,
                    text,
                });
            }
        }
    }
    leaves.sort_by(|one, other| one.place.cmp(&other.place));
    leaves
}

/// A document's scalars, by the loosest form of their whole paths.
pub(super) struct Values<'a> {
    format: &'a dyn Format,
    by_name: HashMap<String, Vec<Leaf<'a>>>,
}

impl<'a> Values<'a> {
    /// The secrets are not in the document yet, but will be in the file.
    pub(super) fn of(
        document: &'a Value,
        secrets: &BTreeSet<Pointer>,
        format: &'a dyn Format,
    ) -> Self {
        let mut leaves = leaves_of(document, &Pointer::root());
        leaves.retain(|leaf| !secrets.contains(&leaf.place));
        for secret in secrets {
            leaves.extend(leaves_of(&Value::Null, secret));
        }
        let mut values = Self {
            format,
            by_name: HashMap::default(),
        };
        for leaf in leaves {
            let name = values.name_of(&leaf.place);
            values.by_name.entry(name).or_default().push(leaf);
        }
        values
    }

    fn name_of(&self, place: &Pointer) -> String {
        let setting = match self.format.keys() {
            Some(keys) => setting_at(place, keys),
            None => place.clone(),
        };
        let mut name = String::new();
        for key in setting.keys() {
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

    pub(super) fn name_count(&self) -> usize {
        self.by_name.len()
    }

    /// Where a program looks for `${name}` in the value at `from`, in its order.
    pub(super) fn places_for_dollar(&self, name: &str, from: &Pointer) -> Vec<Pointer> {
        match self.format.map_levels() {
            None => vec![Pointer::from_keys(name.split('.'))],
            Some(1) => vec![Pointer::root().join(name)],
            Some(_) => match name.split_once([':', '.']) {
                Some((section, key)) => vec![
                    Pointer::from_keys([section, key]),
                    from.parent().join(name),
                    Pointer::root().join(name),
                ],
                None => vec![
                    from.parent().join(name),
                    Pointer::from_keys(["DEFAULT", name]),
                    Pointer::root().join(name),
                ],
            },
        }
    }

    /// Where a program looks for `%(name)s` in the value at `from`: in its section `a.b`, then in `a`, then at the top.
    pub(super) fn places_for_percent(&self, name: &str, from: &Pointer) -> Vec<Pointer> {
        let section = from.keys().next().unwrap_or_default();
        let mut section = section.as_ref();
        let mut places = vec![Pointer::from_keys([section, name])];
        while let Some((parent, _)) = section.rsplit_once('.') {
            places.push(Pointer::from_keys([parent, name]));
            section = parent;
        }
        if let Some(top) = self.format.keys().and_then(|keys| keys.top_section()) {
            places.push(Pointer::from_keys([top, name]));
        }
        places
    }
}
