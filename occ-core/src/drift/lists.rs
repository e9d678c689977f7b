//! Comparing two lists, and turning the live one into the desired one with few operations.

use serde_json::Value;

use super::{
    Change, Difference,
    conceal::shown_pair,
    correction::Kept,
    in_force::InForce,
    index_set::IndexSet,
    pairing::{Items, Pairing, compared, pair},
    walk::{Place, Trail, Walk, agree},
};
use crate::model::{Pointer, value::same};

/// Two lists with their items paired by index.
struct Aligned<'a> {
    desired: Items<'a>,
    live: Items<'a>,
    /// For each compared desired item, the position of its partner in `live`.
    partners: Vec<Option<usize>>,
    order_counts: bool,
    /// Otherwise an index in a rule's path names a desired item, and none that only live has.
    by_position: bool,
}

impl<'a> Aligned<'a> {
    fn new(desired: &'a [Value], live: &'a [Value], rules: &InForce<'_>) -> Self {
        let (desired, live) = (compared(desired, rules), compared(live, rules));
        let Pairing {
            partners,
            order_counts,
            by_position,
        } = pair(&desired, &live, rules);
        Self {
            desired,
            live,
            partners,
            order_counts,
            by_position,
        }
    }

    fn partner(&self, position: usize) -> Option<(usize, &'a Value)> {
        self.partners[position].map(|partner| self.live[partner])
    }

    /// For each compared live item, its desired partner.
    fn holders(&self) -> Vec<Option<&'a Value>> {
        let mut holders = vec![None; self.live.len()];
        for ((_, item), partner) in self.desired.iter().zip(&self.partners) {
            partner.inspect(|partner| holders[*partner] = Some(*item));
        }
        holders
    }

    fn in_order(&self) -> bool {
        self.partners.iter().flatten().is_sorted()
    }
}

/// What must happen to the live list.
#[derive(Default)]
struct Edits {
    /// Live indexes.
    remove: Vec<usize>,
    /// Positions in `Aligned::desired`.
    add: Vec<usize>,
    reorder: bool,
}

impl Walk {
    pub(super) fn lists(&mut self, desired: &[Value], live: &[Value], at: &Place<'_, '_>) {
        let aligned = Aligned::new(desired, live, &at.rules);
        let base = at
            .base
            .value()
            .and_then(Value::as_array)
            .map_or(&[][..], Vec::as_slice);
        let from_base = at
            .base
            .value()
            .map(|_| Aligned::new(desired, base, &at.rules));
        let base_to_live = || Aligned::new(base, live, &at.rules);
        let mut edits = Edits::default();

        // An item that is ignored by its index is only added, or removed, if others need its place.
        let last_needed = (0..aligned.desired.len()).rfind(|position| {
            let (index, item) = aligned.desired[*position];
            aligned.partners[*position].is_none() && !at.rules.item(Some(index), item).ignores()
        });
        for (position, &(index, item)) in aligned.desired.iter().enumerate() {
            let partner = aligned.partner(position);
            if partner.is_some_and(|(_, live)| same(item, live)) {
                continue;
            }
            let item_at = Place {
                trail: Trail::Item {
                    list: &at.trail,
                    desired: index,
                    live: partner.map_or(index, |(live, _)| live),
                },
                rules: at.rules.item(Some(index), item),
                base: at
                    .base
                    .then(|_| Some(from_base.as_ref()?.partner(position)?.1)),
            };
            match partner {
                _ if self.probing && self.differs => return,
                Some((_, live)) => self.compare(item, live, &item_at),
                None if Some(position) <= last_needed => {
                    edits.add.push(position);
                    if !item_at.rules.ignores() {
                        self.missing_item(item, &item_at);
                    }
                }
                None => {}
            }
        }

        let mut written_by_us = None;
        for (position, holder) in aligned.holders().into_iter().enumerate() {
            let (index, item) = aligned.live[position];
            if holder.is_some() {
                continue;
            }
            let rules = at.rules.item(aligned.by_position.then_some(index), item);
            if rules.ignores() && edits.remove.is_empty() {
                continue;
            }
            edits.remove.push(index);
            self.record(|| {
                let changed_by = at.base.blame(|_| {
                    let ours =
                        written_by_us.get_or_insert_with(|| base_to_live().holders())[position];
                    (
                        ours.is_none(),
                        ours.is_some_and(|ours| agree(ours, item, &rules)),
                    )
                });
                Difference::new(
                    at.trail.reported(),
                    Change::UnexpectedItem,
                    changed_by,
                    shown_pair(None, Some(item), &rules),
                )
            });
        }

        if aligned.order_counts && !aligned.in_order() {
            edits.reorder = self.record(|| {
                let in_order = |_| {
                    (
                        from_base.as_ref().is_some_and(Aligned::in_order),
                        base_to_live().in_order(),
                    )
                };
                let shown = shown_pair(Some(&desired.into()), Some(&live.into()), &at.rules);
                Difference::new(
                    at.trail.reported(),
                    Change::Reordered,
                    at.base.blame(in_order),
                    shown,
                )
            });
        }
        if !self.probing {
            self.edit_list(&aligned, &edits, live.len(), at);
            self.keep_ignored_items(&aligned, desired, live, at);
        }
    }

    fn missing_item(&mut self, item: &Value, at: &Place<'_, '_>) {
        self.record(|| {
            let changed_by = at.base.blame(|base| {
                (
                    base.is_some_and(|base| agree(item, base, &at.rules)),
                    base.is_none(),
                )
            });
            Difference::new(
                at.trail.reported(),
                Change::Missing,
                changed_by,
                shown_pair(Some(item), None, &at.rules),
            )
        });
    }

    /// Removes, then moves, then adds, so that each operation's index is right when its turn comes.
    fn edit_list(
        &mut self,
        aligned: &Aligned<'_>,
        edits: &Edits,
        live_length: usize,
        at: &Place<'_, '_>,
    ) {
        if edits.remove.is_empty() && edits.add.is_empty() && !edits.reorder {
            return;
        }
        let list = at.trail.in_live();
        let item_at = |index: usize| list.join(&index.to_string());
        edits
            .remove
            .iter()
            .rev()
            .for_each(|index| self.correction.remove(item_at(*index)));

        let after_removal =
            |index: usize| index - edits.remove.partition_point(|removed| *removed < index);
        let partners = (0..aligned.desired.len()).filter_map(|position| aligned.partner(position));
        let wanted: Vec<usize> = partners.map(|(index, _)| after_removal(index)).collect();
        let mut slots = wanted.clone();
        slots.sort_unstable();
        let length = live_length - edits.remove.len();
        if edits.reorder {
            let mut arrangement: Vec<usize> = (0..length).collect();
            slots
                .iter()
                .zip(&wanted)
                .for_each(|(slot, index)| arrangement[*slot] = *index);
            self.move_items(&arrangement, item_at);
        }

        for (added, &position) in edits.add.iter().enumerate() {
            let (index, item) = aligned.desired[position];
            let paired_before = position - added;
            let index = match aligned.order_counts {
                true => {
                    added
                        + paired_before
                            .checked_sub(1)
                            .map_or(0, |last| slots[last] + 1)
                }
                false => index.min(length + added),
            };
            let trail = Trail::Item {
                list: &at.trail,
                desired: aligned.desired[position].0,
                live: index,
            };
            self.correction.add(
                item_at(index),
                item.clone(),
                &Place {
                    trail,
                    rules: at.rules.item(None, item),
                    base: at.base,
                },
            );
        }
    }

    /// Moves items until the one that had index `arrangement[n]` has index `n`.
    fn move_items(&mut self, arrangement: &[usize], item_at: impl Fn(usize) -> Pointer) {
        let mut placed = IndexSet::below(arrangement.len());
        for (to, &index) in arrangement.iter().enumerate() {
            let ahead = index - placed.count_below(index);
            placed.insert(index);
            if ahead > 0 {
                self.correction.move_item(item_at(to + ahead), item_at(to));
            }
        }
    }

    fn keep_ignored_items(
        &mut self,
        aligned: &Aligned<'_>,
        desired: &[Value],
        live: &[Value],
        at: &Place<'_, '_>,
    ) {
        if aligned.desired.len() == desired.len() && aligned.live.len() == live.len() {
            return;
        }
        let ignored = |item: &Value| at.rules.item(None, item).ignores();
        let theirs: Vec<_> = live
            .iter()
            .cloned()
            .enumerate()
            .filter(|(_, item)| ignored(item))
            .collect();
        if !theirs
            .iter()
            .any(|(_, item)| at.rules.item(None, item).holds_mask(item))
        {
            let ours = desired.iter().map(ignored).collect();
            self.correction.kept.push((
                at.trail.in_desired(),
                Kept::Items {
                    drop: ours,
                    insert: theirs,
                },
            ));
        }
    }
}
