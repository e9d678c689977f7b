//! Two lists with their items paired.
//!
//! An *index* counts all items of a list. A *position* counts only those that are compared.

use serde_json::Value;
use smallvec::SmallVec;

use super::{
    in_force::InForce,
    pairing::{Agree, Item, Pairing, SHORT_LIST, pair},
};

/// Most lists are short, and a document may have thousands of them.
type Items<'a> = SmallVec<[Item<'a>; SHORT_LIST]>;

/// To find out who changed an item, the base's list takes the place of either side.
pub(super) struct Alignment<'a> {
    /// The desired items that are compared.
    pub(super) desired: Items<'a>,
    /// The live items that are compared.
    pub(super) live: Items<'a>,
    pairing: Pairing,
}

impl<'a> Alignment<'a> {
    pub(super) fn new(
        desired: &'a [Value],
        live: &'a [Value],
        rules: &InForce<'_>,
        agree: Agree,
    ) -> Self {
        let desired = compared_items(desired, rules);
        let live = compared_items(live, rules);
        let pairing = pair(&desired, &live, rules, agree);
        Self {
            desired,
            live,
            pairing,
        }
    }

    /// The live partner of the desired item at this position.
    pub(super) fn partner(&self, position: usize) -> Option<Item<'a>> {
        self.pairing.partners[position].map(|partner| self.live[partner])
    }

    /// For each position in live, the desired partner.
    pub(super) fn partners_of_live(&self) -> Vec<Option<&'a Value>> {
        let mut partners = vec![None; self.live.len()];
        for (item, live_position) in self.desired.iter().zip(&self.pairing.partners) {
            if let Some(live_position) = live_position {
                partners[*live_position] = Some(item.value);
            }
        }
        partners
    }

    pub(super) fn has_unpaired_live_items(&self) -> bool {
        self.pairing.partners.iter().flatten().count() < self.live.len()
    }

    /// Whether the paired items are in the same order on both sides.
    pub(super) fn is_in_order(&self) -> bool {
        self.pairing.partners.iter().flatten().is_sorted()
    }

    /// Whether another order is drift.
    pub(super) fn order_counts(&self) -> bool {
        self.pairing.order_counts
    }

    pub(super) fn is_by_position(&self) -> bool {
        self.pairing.is_by_position
    }
}

/// Leaves out the items that are ignored wherever they stand, so that they shift no other item.
fn compared_items<'a>(list: &'a [Value], rules: &InForce<'_>) -> Items<'a> {
    let mut items: Items<'a> = list
        .iter()
        .enumerate()
        .map(|(index, value)| Item { index, value })
        .collect();
    if rules.may_ignore_items() {
        items.retain(|item| !rules.item(None, item.value).ignores());
    }
    items
}
