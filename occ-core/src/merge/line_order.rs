//! The lines whose order decides what the program makes of a protected value.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::protection::Protection;
use crate::{
    Finding, Findings,
    format::{Format, Json, Keys, Line, TextLayout, order::Side},
    model::Pointer,
};

/// Where a document's protected values stand among the lines that bear on them.
#[derive(Default)]
pub(super) struct LineOrder {
    /// The number of the last line of each protected value.
    protected: BTreeMap<Pointer, usize>,
    /// The number of the last line of each include.
    includes: BTreeMap<Include, usize>,
    /// The protected values that stand above a key which they refer to.
    early_references: BTreeSet<EarlyReference>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Include {
    key: String,
    argument: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct EarlyReference {
    from: Pointer,
    to: Pointer,
}

impl LineOrder {
    /// This is empty unless the format knows its keys.
    pub(super) fn of(
        document: &Value,
        layout: &TextLayout,
        format: &dyn Format,
        protection: &Protection,
    ) -> Self {
        let mut order = Self::default();
        let (Some(keys), Some(map)) = (format.keys(), document.as_object()) else {
            return order;
        };
        if protection.is_empty() {
            return order;
        }
        if format.text_key().is_some() {
            order.add_elements(document, layout, keys, protection);
            return order;
        }
        for (number, line) in layout.lines(map).into_iter().enumerate() {
            let Line::Entry(entry) = line else {
                continue;
            };
            if keys.is_include(entry.key, entry.value) {
                let include = Include {
                    key: entry.key.to_owned(),
                    argument: Json::compact(entry.value),
                };
                order.includes.insert(include, number);
                continue;
            }
            let place = entry.place();
            if !protection.covers(&place) {
                continue;
            }
            if let Some(spelling) = entry.value_layout.spelling_of(entry.value) {
                for to in &spelling.references {
                    // What a protected value refers to is protected too, so it is known here if it stands above.
                    if !order.protected.contains_key(to) {
                        order.early_references.insert(EarlyReference {
                            from: place.clone(),
                            to: to.clone(),
                        });
                    }
                }
            }
            order.protected.insert(place, number);
        }
        order
    }

    /// The same for a format of elements, where each value counts as a line.
    fn add_elements(
        &mut self,
        document: &Value,
        layout: &TextLayout,
        keys: &dyn Keys,
        protection: &Protection,
    ) {
        let protected: BTreeSet<Pointer> =
            protection.values(document, layout).into_places().collect();
        let mut pending = vec![(Pointer::root(), Side::new(document, layout))];
        let mut number = 0;
        while let Some((place, side)) = pending.pop() {
            if side.value.is_object() {
                pending.extend(children_in_order(&place, side).into_iter().rev());
                continue;
            }
            number += 1;
            let map_keys =
                Pointer::from_iter(place.keys().filter(|key| key.parse::<usize>().is_err()));
            if protected.contains(&place) {
                self.protected.insert(map_keys, number);
            } else if keys.is_for_authors_only(&map_keys, side.value) {
                let include = Include {
                    key: map_keys.to_string(),
                    argument: Json::compact(side.value),
                };
                self.includes.insert(include, number);
            }
        }
    }

    /// A finding for each protected value that may mean something else in the order `after`.
    pub(super) fn objections_to(&self, after: &Self) -> Findings {
        let mut findings = Findings::new();
        for (place, line_before) in &self.protected {
            let Some(line_after) = after.protected.get(place) else {
                continue;
            };
            let is_overtaken = self.includes.iter().any(|(include, include_before)| {
                let Some(include_after) = after.includes.get(include) else {
                    return false;
                };
                include_before < line_before && include_after > line_after
            });
            if is_overtaken {
                let message = "the operator manages this key, and an include that now follows it could set it again";
                let remedy = "put the include back above this key";
                findings.push(Finding::error("protected-key", message, remedy).at(place));
            }
        }
        for moved in self
            .early_references
            .symmetric_difference(&after.early_references)
        {
            let message = format!(
                "the operator manages this key, and it has changed places with {}, which it refers to",
                moved.to
            );
            let remedy = "put the two back in their earlier order";
            findings.push(Finding::error("protected-key", message, remedy).at(&moved.from));
        }
        findings
    }
}

/// The attributes and elements within one, with each item of a list by itself.
fn children_in_order<'a>(place: &Pointer, element: Side<'a>) -> Vec<(Pointer, Side<'a>)> {
    let mut children = Vec::new();
    for (key, value) in element.value.as_object().into_iter().flatten() {
        let child = Side::new(value, element.layout.key(key));
        let mut position = child.layout.position;
        let Value::Array(items) = value else {
            children.push((position, place.join(key), child));
            continue;
        };
        for (index, item) in items.iter().enumerate() {
            let item = Side::new(item, child.layout.item(index));
            position = item.layout.position.or(position);
            children.push((position, place.join(key).join(&index.to_string()), item));
        }
    }
    children.sort_by_key(|(position, ..)| *position);
    children
        .into_iter()
        .map(|(_, place, side)| (place, side))
        .collect()
}
