//! The rules in force at one place of a walk.

use serde_json::{Map, Value};

use super::rule::Effect;
use crate::{
    Limits,
    format::{Format, FormatExt, Keys, has_repeated_maps},
    model::{
        loose_names::are_loosely_same,
        pattern::{Cursor, Patterns},
    },
};

/// Strings within strings are parsed this many levels deep, which bounds the walk's stack.
const MAX_EMBEDDING: u8 = 8;

/// An effect with its rule's position in the list. Where rules disagree, the higher rank wins.
#[derive(Clone, Debug)]
pub(super) struct Ranked {
    pub(super) rank: usize,
    pub(super) effect: Effect,
}

fn is_secret(rule: &Ranked) -> bool {
    matches!(rule.effect, Effect::Secret)
}

/// The rules whose paths end at a place, and those from above that hold all the way down.
#[derive(Clone)]
pub(super) struct InForce<'r> {
    cursor: Cursor<'r, Ranked>,
    /// A `secret` rule also holds under other spellings of its path, which this cursor follows.
    loose: Cursor<'r, Ranked>,
    /// What the embedded format knows about its keys, and how many of them lead from its root to here.
    keys: Option<&'r dyn Keys>,
    depth: usize,
    /// In such a format a value can move from one item of a list to another, so a `secret` rule holds in all of them.
    has_repeated_maps: bool,
    subset: bool,
    /// A `subset` rule speaks of the keys within a map, so it is the parent's rule that tolerates a key.
    pub(super) parent_is_subset: bool,
    pub(super) empty_is_absent: bool,
    pub(super) secret: bool,
    /// True inside a format whose lists are repeated keys.
    pub(super) lists_are_values: bool,
    masks: Vec<&'r str>,
    /// How many embedded documents this place is within.
    embedding_depth: u8,
    /// True at the root of an embedded document, where the rule that named its format must not apply again.
    is_embedded_root: bool,
}

impl<'r> InForce<'r> {
    pub(super) fn root(rules: &'r Patterns<Ranked>) -> Self {
        let cursor = rules.root();
        let has_secrets = cursor.can_reach(is_secret);
        let root = Self {
            loose: if has_secrets {
                cursor.clone()
            } else {
                cursor.dead()
            },
            cursor,
            keys: None,
            depth: 0,
            has_repeated_maps: false,
            subset: false,
            parent_is_subset: false,
            empty_is_absent: false,
            secret: false,
            lists_are_values: false,
            masks: Vec::new(),
            embedding_depth: 0,
            is_embedded_root: false,
        };
        root.with_lasting_effects()
    }

    pub(super) fn key(&self, key: &str) -> Self {
        let mut below = self.moved(self.cursor.key(key), self.loosely_at(key));
        below.depth += 1;
        below
    }

    fn loosely_at(&self, key: &str) -> Cursor<'r, Ranked> {
        let mut loose = self.loose.key_loosely(key);
        if let Some(keys) = self.keys
            && !self.loose.is_dead()
        {
            let setting = keys.setting(self.depth, key);
            let is_same =
                |other: &str| are_loosely_same(&keys.setting(self.depth, other), &setting);
            loose.join(&self.loose.key_and_others(&setting, is_same));
            for other in keys.may_mean(self.depth, &setting) {
                loose.join(&self.loose.key_loosely(&other));
            }
        }
        if self.has_repeated_maps {
            if key.parse::<usize>().is_ok() {
                loose.join(&self.loose.here_and_in_any_item());
            }
            loose = loose.here_and_in_any_item();
        }
        loose
    }

    pub(super) fn item(&self, index: Option<usize>, item: &Value) -> Self {
        let loose = if self.has_repeated_maps {
            self.loose.here_and_in_any_item()
        } else {
            self.loose.item(index, item)
        };
        self.moved(self.cursor.item(index, item), loose)
    }

    fn moved(&self, cursor: Cursor<'r, Ranked>, loose: Cursor<'r, Ranked>) -> Self {
        let below = Self {
            cursor,
            loose,
            parent_is_subset: self.subset,
            masks: self.masks.clone(),
            is_embedded_root: false,
            ..*self
        };
        below.with_lasting_effects()
    }

    /// Takes on the effects at this place that also hold below it.
    fn with_lasting_effects(mut self) -> Self {
        self.secret |= self.loose.matches().any(is_secret);
        for rule in self.cursor.matches() {
            match &rule.effect {
                Effect::Subset => self.subset = true,
                Effect::EmptyIsAbsent => self.empty_is_absent = true,
                Effect::Redacted(mask) if !self.masks.contains(&mask.as_str()) => {
                    self.masks.push(mask)
                }
                _ => {}
            }
        }
        self
    }

    /// Of the effects at exactly this place that pass the test, the one whose rule comes last.
    fn last(&self, test: impl Fn(&Effect) -> bool) -> Option<&'r Effect> {
        let passing = self.cursor.matches().filter(|rule| test(&rule.effect));
        Some(&passing.max_by_key(|rule| rule.rank)?.effect)
    }

    /// Whether an effect at exactly this place passes the test.
    pub(super) fn has(&self, test: impl Fn(&Effect) -> bool) -> bool {
        self.cursor.matches().any(|rule| test(&rule.effect))
    }

    pub(super) fn ignores(&self) -> bool {
        self.has(|effect| matches!(effect, Effect::Ignore))
    }

    /// Whether the value is ignored, or is a map that holds only what is ignored.
    pub(super) fn ignores_all_of(&self, value: &Value) -> bool {
        if self.ignores() {
            return true;
        }
        match value {
            Value::Object(map) if !map.is_empty() && !self.is_bare() => map
                .iter()
                .all(|(key, value)| self.key(key).ignores_all_of(value)),
            _ => false,
        }
    }

    /// The value with only those of its keys that are ignored, or that lead to ignored ones.
    pub(super) fn ignored_part_of(&self, value: &Value) -> Option<Value> {
        if self.ignores() {
            return Some(value.clone());
        }
        if self.is_bare() {
            return None;
        }
        let mut part = Map::new();
        for (key, child) in value.as_object()? {
            if let Some(ignored) = self.key(key).ignored_part_of(child) {
                part.insert(key.clone(), ignored);
            }
        }
        (!part.is_empty()).then_some(Value::Object(part))
    }

    pub(super) fn equates_scalar_and_list(&self) -> bool {
        self.has(|effect| matches!(effect, Effect::ScalarOrList))
    }

    /// The `keyed` or `unordered` rule for the list here.
    pub(super) fn pairing_rule(&self) -> Option<&'r Effect> {
        self.last(|effect| matches!(effect, Effect::Keyed { .. } | Effect::Unordered))
    }

    /// Whether what is within the value here may stand in any order.
    pub(super) fn frees_order(&self) -> bool {
        self.has(|effect| {
            matches!(
                effect,
                Effect::Unordered | Effect::Keyed { ordered: false, .. }
            )
        })
    }

    /// Whether some item of the list here may be ignored wherever it stands.
    pub(super) fn may_ignore_items(&self) -> bool {
        !self.is_bare() && (self.cursor.has_selectors() || self.item(None, &Value::Null).ignores())
    }

    pub(super) fn default_value(&self) -> Option<&'r Value> {
        match self.last(|effect| matches!(effect, Effect::Default(_))) {
            Some(Effect::Default(value)) => Some(value),
            _ => None,
        }
    }

    pub(super) fn is_rendered_file(&self) -> bool {
        self.has(|effect| matches!(effect, Effect::RenderedFile(_)))
    }

    /// The format of the document that the string here holds, if a rule names one.
    pub(super) fn embedded_format(&self) -> Option<&'r dyn Format> {
        if self.is_embedded_root || self.embedding_depth >= MAX_EMBEDDING {
            return None;
        }
        self.last(|effect| effect.format().is_some())?.format()
    }

    /// The rules at the root of the document that is embedded here.
    pub(super) fn inside(&self, format: &'r dyn Format) -> Self {
        Self {
            keys: format.keys(),
            depth: 0,
            has_repeated_maps: has_repeated_maps(format),
            lists_are_values: format.repeats_keys() && !has_repeated_maps(format),
            embedding_depth: self.embedding_depth + 1,
            is_embedded_root: true,
            ..self.clone()
        }
    }

    /// The document embedded in `value` and the rules at its root, if there is one and it parses.
    pub(super) fn parse_embedded(&self, value: &Value) -> Option<(Value, Self)> {
        let format = self.embedded_format()?;
        let parsed = format.parse_with_layout(value.as_str()?, &Limits::default());
        Some((parsed.ok()?.document, self.inside(format)))
    }

    /// Whether no rule's path ends at this place or below it. Rules from above may still hold.
    pub(super) fn is_bare(&self) -> bool {
        self.cursor.is_dead() && self.loose.is_dead()
    }

    /// Whether `value` equals only what is strictly the same.
    pub(super) fn is_strict_for(&self, value: &Value) -> bool {
        if !self.masks.is_empty() {
            return false;
        }
        match value {
            Value::Bool(_) | Value::Number(_) | Value::String(_) => !self.cursor.is_match(),
            Value::Null | Value::Array(_) | Value::Object(_) => {
                self.is_bare() && !self.subset && !self.empty_is_absent
            }
        }
    }

    pub(super) fn may_hold_secret(&self) -> bool {
        self.secret || self.loose.can_reach(is_secret)
    }

    pub(super) fn may_mask(&self) -> bool {
        !self.masks.is_empty()
            || self
                .cursor
                .can_reach(|rule| matches!(rule.effect, Effect::Redacted(_)))
    }

    pub(super) fn is_mask(&self, value: &Value) -> bool {
        value
            .as_str()
            .is_some_and(|text| self.masks.contains(&text))
    }

    /// Whether a mask stands anywhere in `value`.
    pub(super) fn holds_mask(&self, value: &Value) -> bool {
        if self.is_bare() && self.masks.is_empty() {
            return false;
        }
        match value {
            Value::Object(map) => map
                .iter()
                .any(|(key, value)| self.key(key).holds_mask(value)),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .any(|(index, item)| self.item(Some(index), item).holds_mask(item)),
            _ => {
                self.is_mask(value)
                    || self
                        .parse_embedded(value)
                        .is_some_and(|(inner, rules)| rules.holds_mask(&inner))
            }
        }
    }
}
