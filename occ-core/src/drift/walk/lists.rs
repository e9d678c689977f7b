//! The walk through two lists.

use serde_json::Value;

use super::{Walk, agree};
use crate::{
    drift::{
        alignment::Alignment,
        conceal::shown_values,
        list_edits::{ListEdits, keep_ignored_items},
        pairing::Item,
        place::{Place, Trail, Unchanged},
        report::{Difference, DifferenceKind},
    },
    model::value::same,
};

/// The lists at one place, with their items paired.
struct Lists<'a> {
    desired: &'a [Value],
    live: &'a [Value],
    /// Empty if the base has no list here.
    base: &'a [Value],
    desired_to_live: Alignment<'a>,
    /// `None` if the base has no value here.
    desired_to_base: Option<Alignment<'a>>,
}

impl<'a> Lists<'a> {
    fn new(desired: &'a [Value], live: &'a [Value], at: &Place<'a, '_>) -> Self {
        let base_value = at.base.value();
        let base = base_value
            .and_then(Value::as_array)
            .map_or(&[][..], Vec::as_slice);
        Self {
            desired,
            live,
            base,
            desired_to_live: Alignment::new(desired, live, &at.rules, agree),
            desired_to_base: base_value.map(|_| Alignment::new(desired, base, &at.rules, agree)),
        }
    }

    /// The base's item for the desired one at this position.
    fn base_item(&self, position: usize) -> Option<&'a Value> {
        Some(self.desired_to_base.as_ref()?.partner(position)?.value)
    }

    /// This is seldom needed, so it is computed only on demand.
    fn base_to_live(&self, at: &Place<'_, '_>) -> Alignment<'a> {
        Alignment::new(self.base, self.live, &at.rules, agree)
    }
}

impl Walk {
    pub(super) fn compare_lists(&mut self, desired: &[Value], live: &[Value], at: &Place<'_, '_>) {
        let lists = Lists::new(desired, live, at);
        let alignment = &lists.desired_to_live;

        let add = self.compare_desired_items(&lists, at);
        if self.probe_is_done() {
            return;
        }
        let remove = self.find_unexpected_items(&lists, at);
        let reorder = alignment.order_counts() && !alignment.is_in_order();
        if reorder {
            self.record(|| reordered_list(&lists, at));
        }

        if !self.is_probe {
            let edits = ListEdits {
                remove,
                add,
                reorder,
            };
            edits.add_to(&mut self.correction, alignment, live.len(), at);
            if alignment.desired.len() < desired.len() || alignment.live.len() < live.len() {
                keep_ignored_items(&mut self.correction, desired, live, at);
            }
        }
    }

    /// Compares each desired item with its partner. Gives the positions of the items that must be added to live.
    fn compare_desired_items(&mut self, lists: &Lists<'_>, at: &Place<'_, '_>) -> Vec<usize> {
        let alignment = &lists.desired_to_live;
        // An item that is ignored by its index is added only if a later item needs its place to be filled.
        let last_missing = (0..alignment.desired.len()).rfind(|position| {
            let item = alignment.desired[*position];
            alignment.partner(*position).is_none()
                && !at.rules.item(Some(item.index), item.value).ignores()
        });

        let mut to_add = Vec::new();
        for (position, item) in alignment.desired.iter().enumerate() {
            let partner = alignment.partner(position);
            if partner.is_some_and(|partner| same(item.value, partner.value)) {
                continue;
            }
            if self.probe_is_done() {
                break;
            }
            let item_at = Place {
                trail: Trail::Item {
                    list: &at.trail,
                    desired: item.index,
                    live: partner.map_or(item.index, |partner| partner.index),
                },
                rules: at.rules.item(Some(item.index), item.value),
                base: at.base.descend(|_| lists.base_item(position)),
            };
            if let Some(partner) = partner {
                self.compare(item.value, partner.value, &item_at);
            } else if last_missing.is_some_and(|last| position <= last) {
                to_add.push(position);
                if !item_at.rules.ignores() {
                    self.record(|| missing_item(item.value, &item_at));
                }
            }
        }
        to_add
    }

    /// Records the items that only live has, and gives their indexes.
    fn find_unexpected_items(&mut self, lists: &Lists<'_>, at: &Place<'_, '_>) -> Vec<usize> {
        let alignment = &lists.desired_to_live;
        let mut to_remove = Vec::new();
        if !alignment.has_unpaired_live_items() {
            return to_remove;
        }
        let mut base_items = None;
        for (position, partner) in alignment.partners_of_live().into_iter().enumerate() {
            if partner.is_some() {
                continue;
            }
            let Item { index, value } = alignment.live[position];
            // Unless items are paired by position, an index in a rule's path names a desired item, and not this one.
            let rules = at
                .rules
                .item(alignment.is_by_position().then_some(index), value);
            // An item that is ignored by its index stays, unless an earlier removal would move it to another index.
            if rules.ignores() && to_remove.is_empty() {
                continue;
            }
            to_remove.push(index);
            self.record(|| {
                let changed_by = at.base.changed_by(|_| {
                    let base_items =
                        base_items.get_or_insert_with(|| lists.base_to_live(at).partners_of_live());
                    let base_item = base_items[position];
                    Unchanged {
                        desired: base_item.is_none(),
                        live: base_item.is_some_and(|base| agree(base, value, &rules)),
                    }
                });
                let shown = shown_values(None, Some(value), &rules);
                Difference::new(
                    at.trail.reported(),
                    DifferenceKind::UnexpectedItem,
                    changed_by,
                    shown,
                )
            });
        }
        to_remove
    }
}

fn missing_item(item: &Value, at: &Place<'_, '_>) -> Difference {
    let changed_by = at.base.changed_by(|base| Unchanged {
        desired: base.is_some_and(|base| agree(item, base, &at.rules)),
        live: base.is_none(),
    });
    let shown = shown_values(Some(item), None, &at.rules);
    Difference::new(
        at.trail.reported(),
        DifferenceKind::Missing,
        changed_by,
        shown,
    )
}

fn reordered_list(lists: &Lists<'_>, at: &Place<'_, '_>) -> Difference {
    let changed_by = at.base.changed_by(|_| Unchanged {
        desired: lists
            .desired_to_base
            .as_ref()
            .is_some_and(Alignment::is_in_order),
        live: lists.base_to_live(at).is_in_order(),
    });
    let shown = shown_values(
        Some(&lists.desired.into()),
        Some(&lists.live.into()),
        &at.rules,
    );
    Difference::new(
        at.trail.reported(),
        DifferenceKind::Reordered,
        changed_by,
        shown,
    )
}
