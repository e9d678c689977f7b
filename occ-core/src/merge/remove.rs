//! Removing map keys and list items.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde_json::Value;

use super::{
    apply::Applier,
    locate::{Locator, parse_path},
    node::{NodeMut, take_key},
    spellings::{Settings, is_in_shared_section},
};
use crate::{
    Finding, Findings,
    format::{Format, TextLayout},
    model::Pointer,
};

/// The places that these paths remove. An index counts in the list as it is before any removal. A setting goes under
/// all of its spellings.
pub(super) fn locate_removals(
    paths: &[String],
    document: &Value,
    format: &dyn Format,
    findings: &mut Findings,
) -> Vec<Pointer> {
    if paths.is_empty() {
        return Vec::new();
    }
    let mut locator = Locator::new(document, format);
    let mut settings = Settings::of(document, &TextLayout::default(), format);
    let mut places = Vec::new();
    for path in paths {
        let Some(path) = findings.keep(parse_path(path)) else {
            continue;
        };
        let place = match locator.locate(&path) {
            Ok(Some(place)) => place,
            Ok(None) => {
                findings.push(nothing_to_remove(&path));
                continue;
            }
            Err(finding) => {
                findings.push(finding);
                continue;
            }
        };

        let spellings = settings.take_places_of(&place);
        for other in &spellings {
            if other.parent() != place.parent() && is_in_shared_section(other, format) {
                findings.push(removed_for_others_too(&place, other));
            }
        }
        if spellings.is_empty() {
            places.push(place);
        } else {
            places.extend(spellings);
        }
    }
    places
}

fn nothing_to_remove(place: &Pointer) -> Finding {
    let message = "the generated file has no such key or item, so nothing is removed";
    let remedy = "spell it as the generated file does, with `~1` for a `/` within a key or an item";
    Finding::warning("nothing-to-remove", message, remedy).at(place)
}

fn removed_for_others_too(place: &Pointer, other: &Pointer) -> Finding {
    let message = format!("this also removes {other}, which other programs read too");
    let remedy = "if they need the setting, set it in their own section, such as `client`";
    Finding::warning("shared-section", message, remedy).at(place)
}

impl Applier<'_> {
    pub(super) fn remove(&mut self, mut root: NodeMut<'_>, places: &[Pointer]) {
        // Removing an item shifts the indexes behind it, so the items of each list are removed together.
        let mut items_by_list: BTreeMap<Pointer, BTreeSet<usize>> = BTreeMap::new();
        for place in places {
            let parent = place.parent();
            let index = place.last_key().parse().ok();
            if let Some(index) = index
                && parent.get(root.value).is_some_and(Value::is_array)
            {
                items_by_list.entry(parent).or_default().insert(index);
            } else if let Some(removed) = take_key(root.value, root.layout, place) {
                self.record(place.clone(), Some(removed));
            } else {
                self.findings.push(nothing_to_remove(place));
            }
        }

        // An inner list goes first, while the indexes that lead to it still hold.
        let mut lists: Vec<_> = items_by_list.into_iter().collect();
        lists.sort_by_key(|(list, _)| Reverse(list.keys().count()));
        for (list, indexes) in lists {
            self.remove_items(root.reborrow(), list, &indexes);
        }
    }

    fn remove_items(&mut self, root: NodeMut<'_>, list: Pointer, indexes: &BTreeSet<usize>) {
        let Some(before) = list.get(root.value).cloned() else {
            return;
        };
        let layout = root.layout.at_mut(&list, root.value);
        let Some(value) = root.value.pointer_mut(list.as_str()) else {
            return;
        };
        let mut node = NodeMut::new(value, layout);
        let mut kept = Vec::new();
        for (index, item) in node.take_items().into_iter().enumerate() {
            if !indexes.contains(&index) {
                kept.push(item);
            }
        }
        if kept.is_empty() && self.repeats_keys {
            // A key that is repeated no times is not there.
            take_key(root.value, root.layout, &list);
        } else {
            self.put_items(node, kept);
        }
        self.record(list, Some(before));
    }
}
