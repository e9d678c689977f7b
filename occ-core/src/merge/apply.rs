//! The merge itself: one layer's values go into the document, and every write is logged.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{
    ListMerge, elements,
    lists::InsertAt,
    log::Write,
    node::{Node, NodeMut},
    rules::MergeRule,
};
use crate::{
    Finding, Findings,
    format::{Keys, TextLayout},
    model::{Pointer, pattern::Cursor},
};

/// Changes the document on behalf of one layer. It knows nothing of protection, which compares the document before and
/// after. Its methods for lists, edits and removals are in the modules of those names.
pub(super) struct Applier<'a> {
    /// The number of the layer, for the log.
    pub(super) layer: usize,
    /// Whether a scalar stands for a list of one item, as in INI.
    pub(super) repeats_keys: bool,
    /// The key of an element's text, in a format of elements.
    pub(super) text_key: Option<&'a str>,
    pub(super) keys: Option<&'a dyn Keys>,
    pub(super) log: &'a mut Vec<Write>,
    pub(super) findings: &'a mut Findings,
}

impl Applier<'_> {
    /// Logs that this layer has written a place, and what was there before.
    pub(super) fn record(&mut self, place: Pointer, replaced: Option<Value>) {
        self.log.push(Write::new(place, self.layer, replaced));
    }

    pub(super) fn replace(&mut self, mut present: NodeMut<'_>, given: Node, place: Pointer) {
        let replaced = present.replace(given);
        self.record(place, Some(replaced));
    }

    /// Merges a layer's value into the present one. `rules` has been moved to `place`.
    pub(super) fn merge(
        &mut self,
        mut present: NodeMut<'_>,
        mut given: Node,
        place: Pointer,
        rules: &Cursor<'_, MergeRule>,
    ) {
        let rule = rules.matches().last();
        if let (None, Some(text_key)) = (rule, self.text_key) {
            elements::make_both_maps(&mut present, &mut given, text_key);
        }
        match rule {
            None if self.text_key.is_some()
                && given.value.is_object()
                && has_several(present.value) =>
            {
                let message = "the file has several of these elements, and this would replace them all by one";
                let remedy = "name one of them in a path, as in `/[@name=a]/@level` under `put`, or give a list";
                self.findings
                    .push(Finding::error("invalid-path", message, remedy).at(place));
            }
            Some(MergeRule::ReplaceWhole) => self.replace(present, given, place),
            Some(MergeRule::List(how))
                if self.is_list(present.value) && self.is_list(&given.value) =>
            {
                self.merge_lists(present, given, how, place, rules);
            }
            _ => match (present.value, given.value) {
                (Value::Object(present_map), Value::Object(given_map)) => {
                    let maps = Maps {
                        present: present_map,
                        present_layout: present.layout,
                        given: given_map,
                        given_layout: given.layout,
                    };
                    self.merge_maps(maps, &Arc::new(place), rules);
                }
                (present_value, given_value) => {
                    let present = NodeMut::new(present_value, present.layout);
                    let given = Node {
                        value: given_value,
                        layout: given.layout,
                    };
                    self.replace(present, given, place);
                }
            },
        }
    }

    fn merge_lists(
        &mut self,
        present: NodeMut<'_>,
        given: Node,
        how: &ListMerge,
        place: Pointer,
        rules: &Cursor<'_, MergeRule>,
    ) {
        match how {
            ListMerge::Replace => self.replace(present, given, place),
            ListMerge::ByKey(fields) => self.merge_by_key(present, given, fields, place, rules),
            ListMerge::Append => self.insert_items(present, given, InsertAt::END, &place),
            ListMerge::Prepend => self.insert_items(present, given, InsertAt::START, &place),
            ListMerge::Between { last, .. } => {
                self.insert_items(present, given, InsertAt::BeforeLast(*last), &place);
            }
        }
    }

    /// Most keys hold scalars and have no layout, so those take a short way that builds no place and no cursor.
    fn merge_maps(&mut self, maps: Maps<'_>, place: &Arc<Pointer>, rules: &Cursor<'_, MergeRule>) {
        let Maps {
            present,
            present_layout,
            given,
            mut given_layout,
        } = maps;
        // The spelling of a map is its YAML tag.
        if given_layout.spelling.is_some() {
            present_layout.spelling = given_layout.spelling.take();
        }
        let has_layout = !present_layout.is_empty() || !given_layout.is_empty();
        let scalars_may_be_more =
            self.text_key.is_some() || (self.repeats_keys && !rules.is_dead());

        for (key, value) in given {
            let Some(present_value) = present.get_mut(&key) else {
                if has_layout {
                    present_layout.set_key(&key, given_layout.take_key(&key));
                }
                present.insert(key.clone(), value);
                self.log.push(Write::of_key(place, key, self.layer, None));
                continue;
            };

            if value.is_object() || value.is_array() || scalars_may_be_more {
                let mut key_layout = present_layout.take_key(&key);
                let present_node = NodeMut::new(present_value, &mut key_layout);
                let given_node = Node {
                    value,
                    layout: given_layout.take_key(&key),
                };
                self.merge(present_node, given_node, place.join(&key), &rules.key(&key));
                present_layout.set_key(&key, key_layout);
                continue;
            }

            if has_layout {
                let mut key_layout = present_layout.take_key(&key);
                key_layout.replace_value(given_layout.take_key(&key));
                present_layout.set_key(&key, key_layout);
            }
            let replaced = Some(std::mem::replace(present_value, value));
            self.log
                .push(Write::of_key(place, key, self.layer, replaced));
        }
    }
}

fn has_several(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.len() > 1)
}

/// A map of the document, and the one that a layer merges into it.
struct Maps<'a> {
    present: &'a mut Map<String, Value>,
    present_layout: &'a mut TextLayout,
    given: Map<String, Value>,
    given_layout: TextLayout,
}
