//! References that lead nowhere, or back to where they start.
//!
//! They only get warnings, since a program may find a name in its environment, or read the value raw.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    resolver::Resolver,
    values::{Values, referring_leaves},
};
use crate::{
    Finding, Findings,
    format::{Format, order::Side},
    model::Pointer,
};

/// Each search for a misspelt name goes through the whole document, so only this many are made.
const MOST_SEARCHES: usize = 20;

/// Whether each name that a document's values refer to is found in it.
#[derive(Default)]
pub(in crate::merge) struct Lookups {
    by_reference: BTreeMap<Reference, Lookup>,
    cycles: BTreeSet<Pointer>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Reference {
    /// The place of the value without its list indexes, which shift when a user adds an item.
    map_keys: Pointer,
    name: String,
}

struct Lookup {
    from: Pointer,
    is_found: bool,
    /// Whether the program looks for the name nowhere but in this file.
    must_be_found: bool,
    likely_meant: Option<String>,
}

impl Lookups {
    pub(in crate::merge) fn of(
        root: Side<'_>,
        secrets: &BTreeSet<Pointer>,
        format: &dyn Format,
    ) -> Self {
        let mut lookups = Self::default();
        let starts = referring_leaves(root, &Pointer::root(), format);
        if starts.is_empty() {
            return lookups;
        }
        let values = Values::of(root, secrets, format);
        let mut resolver = Resolver::new(&values);
        let mut searches = 0;
        for start in &starts {
            let reach = resolver.reach_of(start);
            if reach.has_cycle {
                lookups.cycles.insert(start.place.clone());
            }
            for (name, is_found) in reach.own_names {
                let mut likely_meant = None;
                if !is_found && searches < MOST_SEARCHES {
                    searches += 1;
                    likely_meant = values.one_slip_from(&name, &start.place);
                }
                let lookup = Lookup {
                    from: start.place.clone(),
                    is_found,
                    must_be_found: values.has_sections() && !start.declared.is_empty(),
                    likely_meant,
                };
                let map_keys = start.map_keys.clone();
                lookups
                    .by_reference
                    .insert(Reference { map_keys, name }, lookup);
            }
        }
        lookups
    }

    /// `authors` are the lookups before the overrides, if there are any. No warning repeats a name, which is a part of a
    /// value.
    pub(in crate::merge) fn warnings(self, authors: Option<&Self>) -> Findings {
        let mut warnings = Findings::new();
        for place in &self.cycles {
            let message =
                "the value's references lead back to itself, so the program cannot expand it";
            let remedy = "write one value of the cycle out in full";
            warnings.push(Finding::warning("unknown-reference", message, remedy).at(place));
        }
        for (reference, lookup) in &self.by_reference {
            if lookup.is_found {
                continue;
            }
            let earlier = authors.unwrap_or(&self).by_reference.get(reference);
            let remedy = match (&lookup.likely_meant, earlier) {
                (_, Some(earlier)) if earlier.is_found => {
                    "keep the key that an override has removed, or set this value too".to_owned()
                }
                (Some(meant), _) => format!("did you mean `{meant}`?"),
                (None, None) if lookup.must_be_found => {
                    "add that key, unless the program reads this value raw, as a log format"
                        .to_owned()
                }
                (None, _) => continue,
            };
            let message = "the value refers to a key that the file does not have";
            warnings.push(Finding::warning("unknown-reference", message, remedy).at(&lookup.from));
        }
        warnings
    }
}
