//! Path patterns, compiled into one trie so that a walk of a document matches them all at once.
//!
//! A pattern is a JSON Pointer in which `*` is any one key or index, `**` is any depth including none,
//! `server.*` is any key that starts so, `[name=api]` is the list item whose `name` is `api`, and `[=api]` is the
//! list item `api`.

use std::{borrow::Cow, collections::BTreeSet};

use foldhash::HashMap;
use serde_json::Value;
use smallvec::SmallVec;

use super::{
    Pointer,
    loose_names::{are_loosely_same, loosely_fits_glob},
    pointer::unescape,
    value::scalar_text,
};
use crate::Finding;

/// Patterns, each with a payload. The first node is the root, and nodes refer to their children by index.
#[derive(Clone, Debug)]
pub(crate) struct Patterns<T> {
    nodes: Vec<Node<T>>,
}

#[derive(Clone, Debug)]
struct Node<T> {
    /// The payloads of the patterns that end here.
    payloads: Vec<T>,
    keys: HashMap<String, usize>,
    /// Keys with a `*` in them.
    globs: Vec<(String, usize)>,
    /// By field, and then by the field's value.
    selectors: HashMap<String, HashMap<String, usize>>,
    /// The child for `*`.
    any_one: Option<usize>,
    /// The child for `**`.
    any_depth: Option<usize>,
    /// This node was reached by `**`, so it stays active all the way down.
    repeats: bool,
}

/// Picks the list items that have a value in a field. An empty field stands for the item itself.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Selector {
    pub(crate) field: String,
    pub(crate) value: String,
}

/// The text that a selector of this field sees in an item.
pub(crate) fn selected_text<'a>(item: &'a Value, field: &str) -> Option<Cow<'a, str>> {
    if field.is_empty() {
        return scalar_text(item);
    }
    scalar_text(item.get(field)?)
}

/// Whether a key fits a pattern in which each `*` stands for any text.
pub(crate) fn fits_glob(glob: &str, key: &str) -> bool {
    let Some((start, after_start)) = glob.split_once('*') else {
        return glob == key;
    };
    let (middle, end) = after_start.rsplit_once('*').unwrap_or(("", after_start));
    let inner = key.strip_prefix(start);
    let Some(mut rest) = inner.and_then(|rest| rest.strip_suffix(end)) else {
        return false;
    };
    for part in middle.split('*') {
        match rest.split_once(part) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

impl<T> Node<T> {
    fn new(repeats: bool) -> Self {
        Self {
            payloads: Vec::new(),
            keys: HashMap::default(),
            globs: Vec::new(),
            selectors: HashMap::default(),
            any_one: None,
            any_depth: None,
            repeats,
        }
    }
}

impl<T> Default for Patterns<T> {
    fn default() -> Self {
        Self {
            nodes: vec![Node::new(false)],
        }
    }
}

impl<T> Patterns<T> {
    /// Adds a pattern, unless it is not a JSON Pointer or has a malformed selector.
    pub(crate) fn insert(&mut self, pattern: &str, payload: T) -> Result<(), Finding> {
        pattern.parse::<Pointer>()?;
        let mut at = 0;
        for token in pattern.split('/').skip(1) {
            let new_node = self.nodes.len();
            let node = &mut self.nodes[at];
            let key = unescape(token);
            let selector = Selector::parse(&key).map_err(|finding| finding.at(pattern))?;
            at = match (token, selector) {
                ("*", _) => *node.any_one.get_or_insert(new_node),
                ("**", _) if node.repeats => at,
                ("**", _) => *node.any_depth.get_or_insert(new_node),
                (_, Some(Selector { field, value })) => {
                    let by_value = node.selectors.entry(field).or_default();
                    *by_value.entry(value).or_insert(new_node)
                }
                (_, None) if key.contains('*') => {
                    node.globs.push((key.into_owned(), new_node));
                    new_node
                }
                (_, None) => *node.keys.entry(key.into_owned()).or_insert(new_node),
            };
            if at == new_node {
                self.nodes.push(Node::new(token == "**"));
            }
        }
        self.nodes[at].payloads.push(payload);
        Ok(())
    }

    /// Adds one place, in whose keys `*` is no wildcard. A key that is a whole selector still picks a list item.
    pub(crate) fn insert_exact(&mut self, place: &Pointer, payload: T) {
        let mut at = 0;
        for key in place.keys() {
            let new_node = self.nodes.len();
            let node = &mut self.nodes[at];
            at = *node.keys.entry(key.to_string()).or_insert(new_node);
            if let Ok(Some(Selector { field, value })) = Selector::parse(&key) {
                let by_value = node.selectors.entry(field).or_default();
                at = *by_value.entry(value).or_insert(at);
                node.keys.insert(key.to_string(), at);
            }
            if at == new_node {
                self.nodes.push(Node::new(false));
            }
        }
        self.nodes[at].payloads.push(payload);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.nodes.iter().all(|node| node.payloads.is_empty())
    }

    /// The cursor at a document's root.
    pub(crate) fn root(&self) -> Cursor<'_, T> {
        let mut cursor = Cursor {
            patterns: self,
            active: SmallVec::new(),
        };
        if self.nodes.len() > 1 || !self.nodes[0].payloads.is_empty() {
            cursor.enter(0);
        }
        cursor
    }
}

impl Selector {
    /// Gives `None` for an ordinary key.
    pub(crate) fn parse(key: &str) -> Result<Option<Self>, Finding> {
        let Some(inner) = key.strip_prefix('[') else {
            return Ok(None);
        };
        if let Some(inner) = inner.strip_suffix(']')
            && let Some((field, value)) = inner.split_once('=')
        {
            return Ok(Some(Self {
                field: field.into(),
                value: value.into(),
            }));
        }
        Err(Finding::error(
            "invalid-path",
            "a list selector is malformed",
            "write it as `[field=value]`",
        ))
    }
}

/// The patterns that can still match at or below one place in a document.
#[derive(Debug)]
pub(crate) struct Cursor<'a, T> {
    patterns: &'a Patterns<T>,
    active: SmallVec<[usize; 4]>,
}

impl<T> Clone for Cursor<'_, T> {
    fn clone(&self) -> Self {
        Self {
            patterns: self.patterns,
            active: self.active.clone(),
        }
    }
}

impl<'a, T> Cursor<'a, T> {
    /// No pattern matches here or below.
    pub(crate) fn is_dead(&self) -> bool {
        self.active.is_empty()
    }

    /// The payloads of the patterns that match exactly here.
    pub(crate) fn matches(&self) -> impl Iterator<Item = &'a T> {
        let nodes = &self.patterns.nodes;
        self.active.iter().flat_map(|node| &nodes[*node].payloads)
    }

    pub(crate) fn is_match(&self) -> bool {
        self.matches().next().is_some()
    }

    /// Whether the step into a list item depends on that item's content.
    pub(crate) fn has_selectors(&self) -> bool {
        self.active
            .iter()
            .any(|node| !self.patterns.nodes[*node].selectors.is_empty())
    }

    /// Whether some pattern that is still active has a payload that passes `test`.
    pub(crate) fn can_reach(&self, test: impl Fn(&T) -> bool) -> bool {
        let mut pending = SmallVec::<[usize; 16]>::from_slice(&self.active);
        while let Some(index) = pending.pop() {
            let node = &self.patterns.nodes[index];
            if node.payloads.iter().any(&test) {
                return true;
            }
            pending.extend(node.keys.values().copied());
            for by_value in node.selectors.values() {
                pending.extend(by_value.values().copied());
            }
            pending.extend(node.globs.iter().map(|(_, below)| *below));
            pending.extend(node.any_one);
            pending.extend(node.any_depth);
        }
        false
    }

    /// The only map keys that lead on from here, if no wildcard does and they are fewer than `limit`.
    pub(crate) fn only_keys(&self, limit: usize) -> Option<BTreeSet<&'a str>> {
        let nodes = &self.patterns.nodes;
        let mut count = 0;
        for &index in &self.active {
            let node = &nodes[index];
            if node.any_one.is_some() || node.repeats || !node.globs.is_empty() {
                return None;
            }
            count += node.keys.len();
        }
        if count >= limit {
            return None;
        }
        let keys = self
            .active
            .iter()
            .flat_map(|index| nodes[*index].keys.keys());
        Some(keys.map(String::as_str).collect())
    }

    pub(crate) fn key(&self, key: &str) -> Self {
        self.step(|node, next| next.follow_key(node, key))
    }

    /// Steps into a key, and also into each key of a pattern that `is_reached_too` accepts.
    pub(crate) fn key_and_others(&self, key: &str, is_reached_too: impl Fn(&str) -> bool) -> Self {
        self.step(|node, next| {
            next.follow_key(node, key);
            for (other, below) in &node.keys {
                if is_reached_too(other) {
                    next.enter(*below);
                }
            }
            for (glob, below) in &node.globs {
                if glob.split('*').next().is_some_and(&is_reached_too) {
                    next.enter(*below);
                }
            }
        })
    }

    /// Steps into each key that is [loosely](super::loose_names) the same as this one.
    pub(crate) fn key_loosely(&self, key: &str) -> Self {
        self.step(|node, next| {
            for (other, below) in &node.keys {
                if are_loosely_same(other, key) {
                    next.enter(*below);
                }
            }
            for (glob, below) in &node.globs {
                if loosely_fits_glob(glob, key) {
                    next.enter(*below);
                }
            }
        })
    }

    /// Adds the patterns that are active in another cursor of the same patterns.
    pub(crate) fn join(&mut self, other: &Self) {
        for node in &other.active {
            self.enter(*node);
        }
    }

    /// A cursor of the same patterns that matches nothing.
    pub(crate) fn dead(&self) -> Self {
        Self {
            patterns: self.patterns,
            active: SmallVec::new(),
        }
    }

    fn follow_key(&mut self, node: &Node<T>, key: &str) {
        if let Some(below) = node.keys.get(key) {
            self.enter(*below);
        }
        for (glob, below) in &node.globs {
            if fits_glob(glob, key) {
                self.enter(*below);
            }
        }
    }

    /// Steps down to a place of `document`, which need not exist.
    pub(crate) fn along(mut self, place: &Pointer, document: &Value) -> Self {
        let mut value = document;
        for key in place.keys() {
            match key.parse::<usize>() {
                Ok(index) if value.is_array() => {
                    value = &value[index];
                    self = self.item(Some(index), value);
                }
                _ => {
                    value = &value[key.as_ref()];
                    self = self.key(&key);
                }
            }
        }
        self
    }

    /// Steps into a list item. Without an index, only wildcards and selectors match.
    pub(crate) fn item(&self, index: Option<usize>, item: &Value) -> Self {
        self.step(|node, next| {
            // Most nodes have no keys, and then the index need not be turned into text.
            if let Some(index) = index
                && !node.keys.is_empty()
                && let Some(below) = node.keys.get(&index.to_string())
            {
                next.enter(*below);
            }
            for (field, by_value) in &node.selectors {
                if let Some(text) = selected_text(item, field)
                    && let Some(below) = by_value.get(text.as_ref())
                {
                    next.enter(*below);
                }
            }
        })
    }

    /// Steps into a list item by the selectors whose field it has under any spelling.
    pub(crate) fn item_loosely(&self, item: &Value) -> Self {
        self.step(|node, next| {
            for (field, by_value) in &node.selectors {
                for (key, value) in item.as_object().into_iter().flatten() {
                    if are_loosely_same(key.trim_start_matches('@'), field.trim_start_matches('@'))
                        && let Some(text) = scalar_text(value)
                        && let Some(below) = by_value.get(text.as_ref())
                    {
                        next.enter(*below);
                    }
                }
            }
        })
    }

    /// Steps into whichever list item a pattern names, and also stays here.
    pub(crate) fn here_and_in_any_item(&self) -> Self {
        let mut cursor = self.step(|node, next| {
            for (key, below) in &node.keys {
                if key.parse::<usize>().is_ok() {
                    next.enter(*below);
                }
            }
            for below in node.selectors.values().flat_map(HashMap::values) {
                next.enter(*below);
            }
        });
        cursor.join(self);
        cursor
    }

    /// Goes one level down. `follow` enters a node's children that depend on the key or item, and wildcards are entered here.
    fn step(&self, follow: impl Fn(&Node<T>, &mut Self)) -> Self {
        let mut next = self.dead();
        for &index in &self.active {
            let node = &self.patterns.nodes[index];
            follow(node, &mut next);
            if let Some(below) = node.any_one {
                next.enter(below);
            }
            if node.repeats {
                next.enter(index);
            }
        }
        next
    }

    fn enter(&mut self, node: usize) {
        if self.active.contains(&node) {
            return;
        }
        self.active.push(node);
        // `**` also matches no key at all, so its node is active at once.
        if let Some(below) = self.patterns.nodes[node].any_depth {
            self.enter(below);
        }
    }
}
