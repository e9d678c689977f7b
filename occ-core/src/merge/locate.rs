//! Finding the place that a user's path names in a document.

use foldhash::HashMap;
use serde_json::{Map, Value};

use crate::{
    Finding,
    format::Format,
    model::{
        Pointer,
        pattern::{Selector, selected_text},
    },
};

/// No format that respells keys nests them deeper than this.
const MOST_RESPELT_KEYS: usize = 8;

/// The indexes of a list's items, by the text that a selector sees in them.
type SelectorIndex = HashMap<String, Vec<usize>>;

/// A list, and the field by which a selector chooses among its items.
#[derive(PartialEq, Eq, Hash)]
struct SelectedField {
    list: Pointer,
    field: String,
}

/// Turns selectors into indexes, and spells keys as the format does.
pub(crate) struct Locator<'a> {
    document: &'a Value,
    format: &'a dyn Format,
    /// These are kept so that many paths into one list scan it only once.
    indexes: HashMap<SelectedField, SelectorIndex>,
}

impl<'a> Locator<'a> {
    pub(crate) fn new(document: &'a Value, format: &'a dyn Format) -> Self {
        Self {
            document,
            format,
            indexes: HashMap::default(),
        }
    }

    /// The place that a path names. Its last keys need not exist yet. It is `None` if the path names a list item that
    /// is not there.
    pub(crate) fn locate(&mut self, path: &Pointer) -> Result<Option<Pointer>, Finding> {
        let mut place = Pointer::root();
        let mut value = self.document;
        for key in self.respell(path).keys() {
            let is_repeated_key = self.is_list_of_one(value, &key);
            let items = match value {
                Value::Array(items) => items.as_slice(),
                // A key that is given once is a list of one item.
                only if is_repeated_key => std::slice::from_ref(only),
                // A list that is missing has no item that a selector could choose.
                Value::Null if matches!(Selector::parse(&key), Ok(Some(_))) => return Ok(None),
                _ => {
                    place.push(&key);
                    value = &value[key.as_ref()];
                    continue;
                }
            };
            let index = self.index_of(items, &place, &key);
            let Some(index) = index.map_err(|finding| finding.at(path))? else {
                return Ok(None);
            };
            if value.is_array() {
                place.push(&index.to_string());
            }
            value = &items[index];
        }
        Ok(Some(place))
    }

    /// Whether a value that is no list is taken for one, by a path that goes on with this key.
    fn is_list_of_one(&self, value: &Value, key: &str) -> bool {
        if value.is_null() || !self.format.repeats_keys() {
            return false;
        }
        match self.format.text_key() {
            Some(_) => key.starts_with('[') || key.parse::<usize>().is_ok(),
            None => !value.is_object(),
        }
    }

    /// The index of the item that `key` names, as a number or as a selector.
    fn index_of(
        &mut self,
        items: &[Value],
        list: &Pointer,
        key: &str,
    ) -> Result<Option<usize>, Finding> {
        let selector = Selector::parse(key).map_err(|malformed| {
            malformed.with_remedy(
                "write it as `[field=value]` or `[=value]`, with `~1` for each `/` in the value",
            )
        })?;
        let Some(Selector { field, value }) = selector else {
            let index = key.parse::<usize>().map_err(|_| {
                let remedy = "name an item by its index, as `[field=value]`, or as `[=value]`";
                Finding::error(
                    "invalid-path",
                    "the path names a key where the file has a list",
                    remedy,
                )
            })?;
            return Ok((index < items.len()).then_some(index));
        };
        let selected = SelectedField {
            list: list.clone(),
            field: field.clone(),
        };
        let index = self
            .indexes
            .entry(selected)
            .or_insert_with(|| index_by_field(items, &field));
        match index.get(&value).map(Vec::as_slice) {
            None => Ok(None),
            Some([only]) => Ok(Some(*only)),
            Some(_) => Err(Finding::error(
                "invalid-path",
                "several items of the list fit this selector",
                "name the item by its index, or by another field",
            )),
        }
    }

    /// The path with its keys spelt as in the format's documents.
    pub(crate) fn respell(&self, path: &Pointer) -> Pointer {
        let keys: Vec<String> = path.keys().map(String::from).collect();
        let most = self.format.map_levels().unwrap_or(MOST_RESPELT_KEYS);
        let (names, rest) = keys.split_at(keys.len().min(most));

        // The last name may be a key's or a section's, and a format may spell those differently. Both are tried.
        let mut candidates = Vec::new();
        for leaf in [Value::from("x"), Map::new().into()] {
            if let Some(mut spelt) = self.normalized_keys(names, leaf) {
                spelt.extend_from_slice(rest);
                candidates.push(Pointer::from_iter(spelt));
            }
        }
        let present = candidates
            .iter()
            .find(|place| place.get(self.document).is_some());
        // A name that the format refuses stays as it is. It is reported when its value is normalized.
        present.or(candidates.first()).unwrap_or(path).clone()
    }

    /// Has the format normalize a document with just these keys, and gives the keys that come out.
    fn normalized_keys(&self, keys: &[String], leaf: Value) -> Option<Vec<String>> {
        let mut probe = leaf;
        for key in keys.iter().rev() {
            probe = Value::from_iter([(key.as_str(), probe)]);
        }
        let Ok(Some(normalized)) = self.format.normalize(&probe) else {
            return None;
        };

        let mut spelt = Vec::new();
        let mut inner = &normalized;
        while let Some((key, below)) = inner.as_object().and_then(|map| map.iter().next()) {
            spelt.push(key.clone());
            inner = below;
        }
        (spelt.len() >= keys.len()).then_some(spelt)
    }
}

fn index_by_field(items: &[Value], field: &str) -> SelectorIndex {
    let mut index = SelectorIndex::default();
    for (at, item) in items.iter().enumerate() {
        if let Some(text) = selected_text(item, field) {
            index.entry(text.into_owned()).or_default().push(at);
        }
    }
    index
}

/// Parses a path that must name something below the root.
pub(super) fn parse_path(text: &str) -> Result<Pointer, Finding> {
    if text.is_empty() {
        let message = "an empty path stands for the whole file";
        return Err(Finding::error(
            "invalid-path",
            message,
            "name a key, as in `/server/port`",
        ));
    }
    text.parse()
}

pub(super) fn no_such_item(path: &Pointer) -> Finding {
    let remedy = "check the index or the selector against the generated file";
    Finding::error("invalid-path", "the list has no such item", remedy).at(path)
}
