//! References from one value to another, such as `${name}`, followed to their end as a program would.
//!
//! A format reports them with each value's spelling, or says which placeholders its program expands in any text. The
//! `resolver` follows both kinds among a document's `values`. Its answer serves three questions: which `secrets` a value
//! shows, what a protected value takes in, and which references are `broken`.

pub(super) mod broken;
mod expansion;
mod resolver;
pub(super) mod secrets;
mod values;

use std::collections::BTreeSet;

use self::{
    resolver::Resolver,
    values::{Values, referring_leaves},
};
use crate::{
    format::{Format, order::Side},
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
pub(super) fn sources_of(places: &[Pointer], root: Side<'_>, format: &dyn Format) -> Sources {
    let mut starts = Vec::new();
    for place in places {
        if let Some(value) = place.get(root.value) {
            let side = Side::new(value, root.layout.at(place));
            starts.extend(referring_leaves(side, place, format));
        }
    }
    let mut sources = Sources::default();
    if starts.is_empty() {
        return sources;
    }
    let values = Values::of(root, &BTreeSet::new(), format);
    let mut resolver = Resolver::new(&values);
    for start in &starts {
        let reach = resolver.reach_of(start);
        for place in reach.places {
            // A pattern stands for each element of that name. Its place would stand for its siblings too.
            if values.variable_set_by(&place, root.value).is_none() {
                sources.places.insert(place);
            }
        }
        sources.patterns.extend(reach.patterns);
    }
    sources
}
