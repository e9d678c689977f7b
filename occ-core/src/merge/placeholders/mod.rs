//! Placeholders such as `${name}`, followed to their end as a program would.
//!
//! A program reads what it has put in once more, so a reference can be built from parts, as in `${db.${part}}`. Only
//! expanding the text shows where it leads.

mod expansion;
mod values;

use std::collections::BTreeSet;

use serde_json::Value;

use self::{
    expansion::Resolver,
    values::{Leaf, Values, leaves_of},
};
use crate::{
    format::{Format, Placeholders},
    model::Pointer,
};

/// All that can change what the program reads for some values.
#[derive(Default)]
pub(super) struct Sources {
    /// These need not exist yet.
    pub(super) places: BTreeSet<Pointer>,
    /// Where a name depends on something outside the file, a `*` stands for that part.
    pub(super) patterns: BTreeSet<Pointer>,
}

/// The sources of the values at and below `places`.
pub(super) fn sources_of(places: &[Pointer], document: &Value, format: &dyn Format) -> Sources {
    let mut starts = Vec::new();
    for place in places {
        if let Some(value) = place.get(document) {
            starts.extend(leaves_with_placeholders(value, place, format));
        }
    }
    let mut sources = Sources::default();
    if starts.is_empty() {
        return sources;
    }
    let no_secrets = BTreeSet::new();
    let values = Values::of(document, &no_secrets, format);
    let mut resolver = Resolver::new(&values, format.placeholders());
    for start in &starts {
        let reach = resolver.reach_of(start);
        sources.places.extend(reach.places);
        sources.patterns.extend(reach.patterns);
    }
    sources
}

/// A value into which the program puts a secret, or may do so.
pub(super) struct Exposure {
    pub(super) place: Pointer,
    /// It is `None` if the value's references cannot be resolved for certain.
    pub(super) secret: Option<Pointer>,
    /// The place without its list indexes, which shift when a user adds an item.
    map_keys: Pointer,
    text: String,
}

/// The values of a document that hold one of the secrets.
pub(super) fn exposures_in(
    document: &Value,
    secrets: &BTreeSet<Pointer>,
    format: &dyn Format,
) -> Vec<Exposure> {
    let mut exposures = Vec::new();
    if secrets.is_empty() {
        return exposures;
    }
    let starts = leaves_with_placeholders(document, &Pointer::root(), format);
    if starts.is_empty() {
        return exposures;
    }
    let values = Values::of(document, secrets, format);
    let mut resolver = Resolver::new(&values, format.placeholders());
    for start in &starts {
        let reach = resolver.reach_of(start);
        let mut reached: Vec<Option<Pointer>> = Vec::new();
        for secret in secrets {
            if is_reached(secret, &reach.places, format) {
                reached.push(Some(secret.clone()));
            }
        }
        if reach.is_uncertain {
            reached.push(None);
        }
        for secret in reached {
            exposures.push(Exposure {
                place: start.place.clone(),
                secret,
                map_keys: start.map_keys.clone(),
                text: start.text.to_string(),
            });
        }
    }
    exposures
}

/// Where maps nest freely, some programs put a whole map in place of a reference to it.
fn is_reached(secret: &Pointer, places: &BTreeSet<Pointer>, format: &dyn Format) -> bool {
    if format.map_levels().is_some() {
        return places.contains(secret);
    }
    let mut place = Pointer::root();
    for key in secret.keys() {
        place.push(&key);
        if places.contains(&place) {
            return true;
        }
    }
    false
}

/// Those of `after` that were not there before, with the same text.
pub(super) fn new_exposures(before: &[Exposure], mut after: Vec<Exposure>) -> Vec<Exposure> {
    let mut known = BTreeSet::new();
    for exposure in before {
        known.insert((&exposure.map_keys, &exposure.text, &exposure.secret));
    }
    after.retain(|exposure| {
        !known.contains(&(&exposure.map_keys, &exposure.text, &exposure.secret))
    });
    after
}

fn leaves_with_placeholders<'a>(
    value: &'a Value,
    place: &Pointer,
    format: &dyn Format,
) -> Vec<Leaf<'a>> {
    let opener = match format.placeholders() {
        Placeholders::None => return Vec::new(),
        Placeholders::Dollar => "${",
        Placeholders::Percent => "%(",
    };
    // Most documents have none, and looking is much cheaper than naming each place.
    if !holds(value, opener) {
        return Vec::new();
    }
    let mut leaves = leaves_of(value, place);
    leaves.retain(|leaf| leaf.text.contains(opener));
    leaves
}

fn holds(value: &Value, part: &str) -> bool {
    match value {
        Value::String(text) => text.contains(part),
        Value::Array(items) => items.iter().any(|item| holds(item, part)),
        Value::Object(map) => map.values().any(|value| holds(value, part)),
        _ => false,
    }
}
