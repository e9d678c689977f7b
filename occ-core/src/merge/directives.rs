//! Values that have the program do more than read them: load a file, or run code.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    Finding, Findings,
    format::{Format, Json, Keys, TextLayout, sorted_entries},
    model::Pointer,
};

/// The includes, tags and commands in a document.
pub(super) struct Directives(Vec<Directive>);

struct Directive {
    place: Pointer,
    identity: Identity,
}

/// What makes two directives the same, in the author's document and in a user's copy of it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    /// The place without its list indexes, which shift when a user adds an item.
    map_keys: Pointer,
    spelling: Option<String>,
    /// The value as JSON, if it is a scalar. A tagged map or list may change within.
    argument: Option<String>,
}

impl Directives {
    pub(super) fn in_document(document: &Value, layout: &TextLayout, format: &dyn Format) -> Self {
        let mut search = Search {
            keys: format.keys(),
            found: Vec::new(),
        };
        search.visit(document, layout, &Pointer::root(), &Pointer::root());
        Self(search.found)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Leaves out those that `others` has too.
    pub(super) fn without(mut self, others: &Self) -> Self {
        let known: BTreeSet<&Identity> = others.0.iter().map(|other| &other.identity).collect();
        self.0
            .retain(|directive| !known.contains(&directive.identity));
        self
    }

    pub(super) fn refusals(&self) -> Findings {
        let mut findings = Findings::new();
        for directive in &self.0 {
            let message = "this would have the program load another file, act on a YAML tag, or evaluate or run something, \
                which only the operator may ask for";
            let remedy = "set the values themselves; if a value only looks like a directive, put it in quotes";
            findings.push(Finding::error("directive", message, remedy).at(&directive.place));
        }
        findings
    }
}

/// A walk that finds the directives.
struct Search<'a> {
    keys: Option<&'a dyn Keys>,
    found: Vec<Directive>,
}

impl Search<'_> {
    /// `map_keys` is the place without its list indexes.
    fn visit(&mut self, value: &Value, layout: &TextLayout, place: &Pointer, map_keys: &Pointer) {
        if self.keys.is_none() && layout.is_empty() {
            return;
        }
        let is_scalar = !value.is_object() && !value.is_array();
        let spelling = layout.spelling_of(value);
        let (_, key) = map_keys.split_last().unwrap_or_default();
        let is_by_spelling = spelling.is_some_and(|spelling| spelling.is_directive);
        let is_by_key = is_scalar
            && self.keys.is_some_and(|keys| {
                keys.is_directive(&key, value) || keys.is_for_authors_only(map_keys, value)
            });
        if is_by_spelling || is_by_key {
            let identity = Identity {
                map_keys: map_keys.clone(),
                spelling: spelling.map(|spelling| spelling.text.to_owned()),
                argument: is_scalar.then(|| Json::compact(value)),
            };
            self.found.push(Directive {
                place: place.clone(),
                identity,
            });
        }

        match value {
            Value::Object(map) => {
                for (key, value) in sorted_entries(map) {
                    self.visit(
                        value,
                        layout.key(key),
                        &place.join(key),
                        &map_keys.join(key),
                    );
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let below = place.join(&index.to_string());
                    self.visit(item, layout.item(index), &below, map_keys);
                }
            }
            _ => {}
        }
    }
}
