//! The walk over the desired and the live document, side by side.
//!
//! This file compares scalars and maps. Its two submodules compare lists and embedded documents, and call back here
//! for the values within those.

mod embedded;
mod lists;

use std::cmp::Ordering;

use serde_json::{Map, Value};

use super::{
    conceal::shown_values,
    correction::{Correction, Kept},
    in_force::InForce,
    place::{Base, Place, Trail, Unchanged},
    report::{ChangedBy, Difference, DifferenceKind, ShownValues},
    rule::Effect,
    units::{duration, quantity},
};
use crate::model::value::same;

/// From this length on, scanning a list twice costs more than pairing its items.
const LONG_LIST: usize = 16;

/// What the walk has found so far.
#[derive(Default)]
pub(super) struct Walk {
    /// A probe only asks whether anything differs. It builds no report and no correction, and stops early.
    is_probe: bool,
    differs: bool,
    pub(super) differences: Vec<Difference>,
    pub(super) correction: Correction,
}

impl Walk {
    /// Compares two values. Callers leave out those that are strictly the same, which is cheap to tell.
    pub(super) fn compare(&mut self, desired: &Value, live: &Value, at: &Place<'_, '_>) {
        let rules = &at.rules;
        if rules.ignores() {
            return self.keep_live(Some(live), at);
        }
        if rules.is_mask(live) && is_literal(desired) {
            return self.record_unverifiable(at);
        }
        if rules.has(|effect| matches!(effect, Effect::Custom(own) if own.agree(desired, live))) {
            return;
        }
        match (desired, live) {
            (Value::Object(desired), Value::Object(live)) => self.compare_maps(desired, live, at),
            (Value::Array(_), Value::Array(_)) if rules.lists_are_values => {
                self.compare_repeated_key(desired, live, at);
            }
            (Value::Array(desired), Value::Array(live)) => self.compare_lists(desired, live, at),
            (Value::Array(list), other) | (other, Value::Array(list))
                if list.len() == 1 && is_scalar(other) && rules.equates_scalar_and_list() =>
            {
                self.compare_scalar_and_list(desired, live, &list[0], at);
            }
            _ => {
                if self.try_compare_embedded(desired, live, at) {
                    return;
                }
                let are_equivalent = same_amount(desired, live, rules)
                    || (is_empty(desired, rules) && is_empty(live, rules));
                if !are_equivalent {
                    self.replace_whole(desired, live, at);
                }
            }
        }
    }

    /// The values of a repeated key are compared as a list, but reported and corrected as one value.
    fn compare_repeated_key(&mut self, desired: &Value, live: &Value, at: &Place<'_, '_>) {
        let mut as_list = at.rules.clone();
        as_list.lists_are_values = false;
        if !agree(desired, live, &as_list) {
            self.replace_whole(desired, live, at);
        }
    }

    /// One side is a scalar, and the other is the list of just `item`.
    fn compare_scalar_and_list(
        &mut self,
        desired: &Value,
        live: &Value,
        item: &Value,
        at: &Place<'_, '_>,
    ) {
        let item_rules = at.rules.item(Some(0), item);
        let desired_scalar = if desired.is_array() { item } else { desired };
        let live_scalar = if live.is_array() { item } else { live };
        if item_rules.is_mask(live_scalar) && is_literal(desired_scalar) {
            return self.record_unverifiable(at);
        }
        let are_equivalent = is_scalar(item)
            && (same_amount(desired_scalar, live_scalar, &at.rules)
                || agree(desired_scalar, live_scalar, &item_rules));
        if !are_equivalent {
            self.replace_whole(desired, live, at);
        }
    }

    fn compare_maps(
        &mut self,
        desired: &Map<String, Value>,
        live: &Map<String, Value>,
        at: &Place<'_, '_>,
    ) {
        for entry in entries_to_compare(desired, live, &at.rules) {
            if self.probe_is_done() {
                return;
            }
            let entry_at = Place {
                trail: Trail::Key(&at.trail, entry.key),
                rules: at.rules.key(entry.key),
                base: at.base.descend(|base| base.get(entry.key)),
            };
            match (entry.desired, entry.live) {
                (Some(desired), Some(live)) => self.compare(desired, live, &entry_at),
                (Some(desired), None) => self.key_only_in_desired(desired, &entry_at),
                (None, Some(live)) => self.key_only_in_live(live, &entry_at),
                (None, None) => {}
            }
        }
    }

    fn replace_whole(&mut self, desired: &Value, live: &Value, at: &Place<'_, '_>) {
        self.record(|| difference_in_value(Some(desired), Some(live), at));
        if !self.is_probe {
            self.correction
                .replace(at.trail.in_live(), desired.clone(), at);
        }
    }

    fn key_only_in_desired(&mut self, desired: &Value, at: &Place<'_, '_>) {
        if at.rules.ignores_all_of(desired) {
            return self.keep_live(None, at);
        }
        if equals_absent(desired, &at.rules) {
            return;
        }
        self.record(|| difference_in_value(Some(desired), None, at));
        if !self.is_probe {
            self.correction.add(at.trail.in_live(), desired.clone(), at);
        }
    }

    fn key_only_in_live(&mut self, live: &Value, at: &Place<'_, '_>) {
        // A key that the base has was written by us, so `subset` does not tolerate it.
        let is_tolerated = at.rules.parent_is_subset && at.base.value().is_none();
        if is_tolerated || at.rules.ignores_all_of(live) {
            return self.keep_live(Some(live), at);
        }
        let ignored_part = at.rules.ignored_part_of(live);
        if !equals_absent(live, &at.rules) {
            self.record(|| difference_in_value(None, Some(live), at));
            if !self.is_probe {
                self.correction
                    .remove_all_but(at.trail.in_live(), live, ignored_part.as_ref());
            }
        }
        if let Some(part) = &ignored_part {
            self.keep_live(Some(part), at);
        }
    }

    /// Notes drift. A probe does not build its description.
    fn record(&mut self, describe: impl FnOnce() -> Difference) {
        self.differs = true;
        if !self.is_probe {
            self.differences.push(describe());
        }
    }

    fn record_unverifiable(&mut self, at: &Place<'_, '_>) {
        if !self.is_probe {
            self.differences.push(Difference::new(
                at.trail.reported(),
                DifferenceKind::Unverifiable,
                ChangedBy::Unknown,
                ShownValues::default(),
            ));
        }
    }

    /// Has the correction keep what live has here. A value that holds a mask is not kept, since writing it back would
    /// store the mask.
    fn keep_live(&mut self, live: Option<&Value>, at: &Place<'_, '_>) {
        if self.is_probe {
            return;
        }
        let kept = match live {
            Some(value) if at.rules.holds_mask(value) => return,
            Some(value) => Kept::Value(value.clone()),
            None => Kept::Absence,
        };
        self.correction.keep(at.trail.in_desired(), kept);
    }

    fn probe_is_done(&self) -> bool {
        self.is_probe && self.differs
    }
}

/// One key of two maps.
struct Entry<'a> {
    key: &'a str,
    desired: Option<&'a Value>,
    live: Option<&'a Value>,
}

/// The entries of two maps that may differ, in the order of their keys.
fn entries_to_compare<'a>(
    desired: &'a Map<String, Value>,
    live: &'a Map<String, Value>,
    rules: &InForce<'_>,
) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    // Both maps are usually sorted, so reading them side by side saves a look-up for each key.
    let mut live_entries = live.iter().peekable();
    let mut passed_over = Vec::new();
    for (key, desired_value) in desired {
        let mut found_in_step = None;
        while let Some(&(live_key, live_value)) = live_entries.peek() {
            match live_key.cmp(key) {
                Ordering::Less => passed_over.extend(live_entries.next()),
                Ordering::Equal => {
                    found_in_step = Some(live_value);
                    live_entries.next();
                    break;
                }
                Ordering::Greater => break,
            }
        }
        let live_value = found_in_step.or_else(|| live.get(key));

        // The walk scans a list's items anyway, so a long one is not scanned here first.
        let is_long_list = desired_value
            .as_array()
            .is_some_and(|items| items.len() >= LONG_LIST);
        let is_left_to_walk = is_long_list && rules.key(key).is_strict_for(desired_value);
        if is_left_to_walk || !live_value.is_some_and(|live_value| same(desired_value, live_value))
        {
            entries.push(Entry {
                key,
                desired: Some(desired_value),
                live: live_value,
            });
        }
    }
    for (key, live_value) in passed_over.into_iter().chain(live_entries) {
        if !desired.contains_key(key) {
            entries.push(Entry {
                key,
                desired: None,
                live: Some(live_value),
            });
        }
    }
    entries.sort_by_key(|entry| entry.key);
    entries
}

fn difference_in_value(
    desired: Option<&Value>,
    live: Option<&Value>,
    at: &Place<'_, '_>,
) -> Difference {
    let rules = &at.rules;
    let change = match (desired, live) {
        (Some(_), Some(_)) => DifferenceKind::Changed,
        (Some(_), None) => DifferenceKind::Missing,
        (None, _) => DifferenceKind::Unexpected,
    };
    let changed_by = at.base.changed_by(|base| Unchanged {
        // Rules such as `subset` forgive in one direction only, so both are tried.
        desired: agree_if_present(desired, base, rules) && agree_if_present(base, desired, rules),
        live: agree_if_present(base, live, rules),
    });
    Difference::new(
        at.trail.reported(),
        change,
        changed_by,
        shown_values(desired, live, rules),
    )
}

/// Whether no drift separates two values under these rules.
fn agree(desired: &Value, live: &Value, rules: &InForce<'_>) -> bool {
    if same(desired, live) {
        return true;
    }
    let mut probe = Walk {
        is_probe: true,
        ..Walk::default()
    };
    probe.compare(desired, live, &Place::root(rules.clone(), Base::Unknown));
    !probe.differs
}

fn agree_if_present(desired: Option<&Value>, live: Option<&Value>, rules: &InForce<'_>) -> bool {
    match (desired, live) {
        (Some(desired), Some(live)) => agree(desired, live, rules),
        (Some(only), None) | (None, Some(only)) => equals_absent(only, rules),
        (None, None) => true,
    }
}

/// Whether having this value is as good as lacking the key.
fn equals_absent(value: &Value, rules: &InForce<'_>) -> bool {
    rules.ignores_all_of(value) || is_default(value, rules) || is_empty(value, rules)
}

fn is_default(value: &Value, rules: &InForce<'_>) -> bool {
    rules
        .default_value()
        .is_some_and(|default| agree(value, default, rules) && agree(default, value, rules))
}

/// Whether `emptyIsAbsent` is in force, and counts this value as empty.
fn is_empty(value: &Value, rules: &InForce<'_>) -> bool {
    if !rules.empty_is_absent {
        return false;
    }
    match value {
        Value::Object(map) => map
            .iter()
            .all(|(key, value)| equals_absent(value, &rules.key(key))),
        Value::Array(items) => items.is_empty(),
        scalar => scalar.is_null(),
    }
}

fn is_scalar(value: &Value) -> bool {
    !value.is_object() && !value.is_array()
}

/// Whether a redacting target would mask this value. It masks any scalar but null and a whole `${NAME}`.
fn is_literal(value: &Value) -> bool {
    is_scalar(value) && !value.is_null() && !value.as_str().is_some_and(is_reference)
}

fn is_reference(text: &str) -> bool {
    let Some(name) = text
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'))
    else {
        return false;
    };
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Whether a `quantity` or `duration` rule reads both values as one amount.
fn same_amount(desired: &Value, live: &Value, rules: &InForce<'_>) -> bool {
    rules.has(|effect| match effect {
        Effect::Quantity => quantity(desired).is_some_and(|amount| Some(amount) == quantity(live)),
        Effect::Duration => duration(desired).is_some_and(|amount| Some(amount) == duration(live)),
        _ => false,
    })
}
