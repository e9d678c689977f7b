//! The walk through the documents within two strings: first their values, then their spelling and order.

use serde_json::Value;

use super::Walk;
use crate::{
    Limits,
    drift::{
        conceal::shown_values,
        in_force::InForce,
        key_order::{may_move, sections_of},
        place::{Base, Place, Trail},
        report::{ChangedBy, Difference, DifferenceKind, ShownValues},
    },
    format::{
        Format, FormatExt, Lookalikes, Parsed,
        order::{self, Side, Swap},
    },
    model::{Pointer, value::same},
};

/// Each difference within an embedded document repeats the path to it. Below a longer path, strings are compared as text.
const LONGEST_PATH_TO_EMBEDDED: usize = 1024;

impl Walk {
    /// Compares the documents within two strings. It does nothing and gives false, unless a rule names their format
    /// and both parse.
    pub(super) fn try_compare_embedded(
        &mut self,
        desired_text: &Value,
        live_text: &Value,
        at: &Place<'_, '_>,
    ) -> bool {
        let Some(format) = at.rules.embedded_format() else {
            return false;
        };
        if at.trail.reported().as_str().len() > LONGEST_PATH_TO_EMBEDDED {
            return false;
        }
        let Some(desired) = parse(format, desired_text) else {
            return false;
        };
        let Some(live) = parse(format, live_text) else {
            return false;
        };
        let base = at.base.value().and_then(|text| parse(format, text));

        let root = Place {
            trail: Trail::Embedded(&at.trail),
            rules: at.rules.inside(format),
            base: match (&base, at.base) {
                (Some(base), _) => Base::Present(&base.document),
                (None, Base::Absent) => Base::Absent,
                (None, _) => Base::Unknown,
            },
        };
        // No patch can reach into a string, so the document gets a walk and a correction of its own.
        let mut inner = Walk {
            is_probe: self.is_probe,
            ..Walk::default()
        };
        if !same(&desired.document, &live.document) {
            inner.compare(&desired.document, &live.document, &root);
        }
        inner.compare_spelling(
            Side::of(&desired),
            Side::of(&live),
            base.as_ref().map(Side::of),
            &root,
        );
        let is_for_a_known_program =
            format.keys().is_some() && format.lookalikes() != Lookalikes::CaseAndDashes;
        if at.rules.is_rendered_file() || is_for_a_known_program {
            inner.compare_order(&desired, &live, base.as_ref(), &root);
        } else if !desired.layout.is_empty() {
            // Other programs rewrite the INI and TOML that a rule names, and rarely keep the order within a section.
            let base = base.as_ref().map(sections_of);
            inner.compare_order(
                &sections_of(&desired),
                &sections_of(&live),
                base.as_ref(),
                &root,
            );
        }

        self.differs |= inner.differs;
        self.differences.append(&mut inner.differences);
        if !self.is_probe {
            let rewritten =
                self.correction
                    .rewrite_embedded(inner.correction, desired, &live, format, at);
            if inner.differs {
                let text = rewritten.unwrap_or_else(|| desired_text.clone());
                self.correction.replace(at.trail.in_live(), text, at);
            }
        }
        true
    }

    /// Finds equal values that the program reads differently, such as YAML's `no` and `"no"`.
    fn compare_spelling(
        &mut self,
        desired: Side<'_>,
        live: Side<'_>,
        base: Option<Side<'_>>,
        at: &Place<'_, '_>,
    ) {
        if (desired.layout.is_empty() && live.layout.is_empty()) || at.rules.ignores() {
            return;
        }
        let is_collection = desired.value.is_object() || desired.value.is_array();
        if (is_collection || same(desired.value, live.value)) && !is_spelt_alike(desired, live) {
            let changed_by = match base {
                None => ChangedBy::Unknown,
                Some(base) if is_spelt_alike(base, live) => ChangedBy::Ours,
                Some(base) if is_spelt_alike(base, desired) => ChangedBy::Theirs,
                Some(_) => ChangedBy::Both,
            };
            let shown = shown_values(Some(desired.value), Some(live.value), &at.rules);
            self.record(|| {
                Difference::new(
                    at.trail.reported(),
                    DifferenceKind::Respelled,
                    changed_by,
                    shown,
                )
            });
        }

        if let Value::Object(map) = desired.value {
            for key in map.keys() {
                let (Some(desired_child), Some(live_child)) = (desired.key(key), live.key(key))
                else {
                    continue;
                };
                let child_at = Place {
                    trail: Trail::Key(&at.trail, key),
                    rules: at.rules.key(key),
                    base: Base::Unknown,
                };
                let base_child = base.and_then(|base| base.key(key));
                self.compare_spelling(desired_child, live_child, base_child, &child_at);
            }
        }
        if let Value::Array(items) = desired.value {
            for index in 0..items.len() {
                let (Some(desired_item), Some(live_item)) = (desired.item(index), live.item(index))
                else {
                    continue;
                };
                let item_at = Place {
                    trail: Trail::Item {
                        list: &at.trail,
                        desired: index,
                        live: index,
                    },
                    rules: at.rules.item(Some(index), desired_item.value),
                    base: Base::Unknown,
                };
                let base_item = base.and_then(|base| base.item(index));
                self.compare_spelling(desired_item, live_item, base_item, &item_at);
            }
        }
    }

    /// Finds keys that have changed places, in a format that keeps their order.
    fn compare_order(
        &mut self,
        desired: &Parsed,
        live: &Parsed,
        base: Option<&Parsed>,
        at: &Place<'_, '_>,
    ) {
        let order = OrderRules {
            desired: &desired.document,
            rules: &at.rules,
        };
        let Some(swap) = order.first_swap(desired, live) else {
            return;
        };
        let changed_by = match base {
            None => ChangedBy::Unknown,
            Some(base) if order.first_swap(base, live).is_none() => ChangedBy::Ours,
            Some(base) if order.first_swap(base, desired).is_none() => ChangedBy::Theirs,
            Some(_) => ChangedBy::Both,
        };
        let earlier = swap.earlier.as_str();
        let later = swap.later.as_str();
        let shown = ShownValues {
            desired: Some(vec![earlier, later].into()),
            live: Some(vec![later, earlier].into()),
        };
        self.record(|| {
            Difference::new(
                at.trail.reported(),
                DifferenceKind::Reordered,
                changed_by,
                shown,
            )
        });
    }
}

/// Says which keys may move. Rules pick list items by the desired document, whichever two are compared.
struct OrderRules<'a, 'r> {
    desired: &'a Value,
    rules: &'a InForce<'r>,
}

impl OrderRules<'_, '_> {
    fn first_swap(&self, first: &Parsed, second: &Parsed) -> Option<Swap> {
        order::first_swap(Side::of(first), Side::of(second), &|place: &Pointer| {
            may_move(place, self.desired, self.rules)
        })
    }
}

fn parse(format: &dyn Format, text: &Value) -> Option<Parsed> {
    format
        .parse_with_layout(text.as_str()?, &Limits::default())
        .ok()
}

fn is_spelt_alike(first: Side<'_>, second: Side<'_>) -> bool {
    first.layout.key_is_marked == second.layout.key_is_marked
        && first.layout.spelling_of(first.value) == second.layout.spelling_of(second.value)
}
