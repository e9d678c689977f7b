//! Keeping secrets out of reports: first by their place, then wherever else their text occurs.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{
    in_force::InForce,
    report::{Difference, DifferenceKind, ShownValues},
};
use crate::{format::scalar_text, model::Pointer};

const HIDDEN: &str = "(hidden)";
/// A text of fewer bytes occurs in others by chance.
const SHORTEST_DISTINCTIVE: usize = 6;

/// Both sides of a difference, with the places that rules mark as secret hidden.
pub(super) fn shown_values(
    desired: Option<&Value>,
    live: Option<&Value>,
    rules: &InForce<'_>,
) -> ShownValues {
    ShownValues {
        desired: desired.map(|value| shown_beside(value, live, rules)),
        live: live.map(|value| shown_beside(value, desired, rules)),
    }
}

/// If the other side holds secrets and this one has another shape, no rule says where this one's are. It is hidden whole.
fn shown_beside(value: &Value, other_side: Option<&Value>, rules: &InForce<'_>) -> Value {
    if let Some(other) = other_side
        && !value.is_null()
        && std::mem::discriminant(value) != std::mem::discriminant(other)
        && shown(other, rules) != *other
    {
        return HIDDEN.into();
    }
    shown(value, rules)
}

fn shown(value: &Value, rules: &InForce<'_>) -> Value {
    if rules.secret {
        return HIDDEN.into();
    }
    if rules.is_bare() {
        return value.clone();
    }
    match value {
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| (key.clone(), shown(value, &rules.key(key))))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| shown(item, &rules.item(Some(index), item)))
            .collect(),
        // Even parsed, a file may hold a secret where no path reaches, as in a comment.
        Value::String(_) if rules.embedded_format().is_some() && rules.may_hold_secret() => {
            HIDDEN.into()
        }
        _ => value.clone(),
    }
}

/// The text of every secret in some documents.
pub(super) struct Secrets {
    texts: BTreeSet<String>,
    /// `None` if there are too many to search for, in which case all text is hidden.
    search: Option<AhoCorasick>,
}

impl Secrets {
    pub(super) fn of<'a>(documents: impl Iterator<Item = &'a Value>, rules: &InForce<'_>) -> Self {
        let mut texts = BTreeSet::new();
        for document in documents {
            collect_secrets(document, rules, &mut texts);
        }
        let copies: BTreeSet<String> = texts.iter().flat_map(|text| copies_of(text)).collect();
        // The other kinds of automaton take quadratic time to build for a repetitive text.
        let search = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(copies)
            .ok();
        Self { texts, search }
    }

    /// Hides copies of the secrets in a difference's values and in its path.
    pub(super) fn hide_in(&self, difference: &mut Difference) {
        if let Some(value) = &mut difference.desired {
            self.hide(value);
        }
        if let Some(value) = &mut difference.live {
            self.hide(value);
        }
        // A short key that both sides have is structure, but one that only live has may be a pasted secret.
        let keys: Vec<_> = difference.path.keys().collect();
        let mut shown_path = Pointer::root();
        for (depth, key) in keys.iter().enumerate() {
            let is_only_in_live =
                difference.change == DifferenceKind::Unexpected && depth + 1 == keys.len();
            let may_be_secret = is_only_in_live || key.len() >= SHORTEST_DISTINCTIVE;
            if may_be_secret && self.is_revealed_by_key(key) {
                shown_path.push(HIDDEN);
            } else {
                shown_path.push(key);
            }
        }
        difference.path = shown_path;
    }

    /// Whether the text holds a copy of a secret that is at least this long.
    fn occur_in(&self, text: &str, least_bytes: usize) -> bool {
        // Programs differ in which characters they percent-encode, so the text is decoded and not the secret encoded.
        self.occur_in_bytes(text.as_bytes(), least_bytes)
            || self.occur_in_bytes(&percent_decoded(text), least_bytes)
            || self.occur_in_bytes(&percent_decoded(&text.replace('+', " ")), least_bytes)
    }

    fn occur_in_bytes(&self, bytes: &[u8], least_bytes: usize) -> bool {
        let Some(search) = &self.search else {
            return true;
        };
        search
            .find_overlapping_iter(bytes)
            .any(|found| found.len() >= least_bytes)
    }

    /// A very short secret occurs in ordinary keys by chance, which reveals nothing.
    fn is_revealed_by_key(&self, key: &str) -> bool {
        self.texts.contains(key) || self.occur_in(key, SHORTEST_DISTINCTIVE)
    }

    fn hide(&self, value: &mut Value) {
        let reveals_a_secret = match &*value {
            Value::String(text) => self.occur_in(text, 1),
            Value::Number(_) => {
                scalar_text(value).is_some_and(|text| self.texts.contains(text.as_ref()))
            }
            Value::Object(map) => map.keys().any(|key| self.is_revealed_by_key(key)),
            Value::Null | Value::Bool(_) | Value::Array(_) => false,
        };
        if reveals_a_secret {
            *value = HIDDEN.into();
        } else if let Value::Array(items) = value {
            for item in items {
                self.hide(item);
            }
        } else if let Value::Object(map) = value {
            for child in map.values_mut() {
                self.hide(child);
            }
        }
    }
}

/// The texts in which a secret may stand somewhere else.
fn copies_of(secret: &str) -> Vec<String> {
    let mut plain = vec![secret.to_owned()];
    if let Ok(bytes) = BASE64_STANDARD_NO_PAD.decode(secret.trim().trim_end_matches('='))
        && let Ok(decoded) = String::from_utf8(bytes)
    {
        plain.push(decoded);
    }
    for text in plain.clone() {
        plain.push(text.trim().to_owned());
    }

    let mut copies = Vec::new();
    for text in plain.into_iter().filter(|text| !text.is_empty()) {
        if text.len() >= SHORTEST_DISTINCTIVE {
            copies.push(BASE64_STANDARD_NO_PAD.encode(&text));
        }
        // A copy within JSON text, such as an annotation, is escaped.
        let quoted = Value::from(text.as_str()).to_string();
        copies.push(quoted[1..quoted.len() - 1].to_owned());
        copies.push(text);
    }
    copies
}

fn percent_decoded(text: &str) -> Vec<u8> {
    percent_decode_str(text).collect()
}

/// Adds the text of each value at a secret place, within embedded documents too.
fn collect_secrets(value: &Value, rules: &InForce<'_>, texts: &mut BTreeSet<String>) {
    if rules.is_bare() && !rules.secret {
        return;
    }
    match value {
        Value::Object(map) => {
            for (key, child) in map {
                collect_secrets(child, &rules.key(key), texts);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect_secrets(item, &rules.item(Some(index), item), texts);
            }
        }
        Value::Null | Value::Bool(_) => {}
        Value::Number(_) | Value::String(_) => {
            if rules.secret
                && !rules.is_mask(value)
                && let Some(text) = scalar_text(value)
                && !text.is_empty()
            {
                texts.insert(text.into_owned());
            }
            if let Some((document, inner_rules)) = rules.parse_embedded(value) {
                collect_secrets(&document, &inner_rules, texts);
            }
        }
    }
}
