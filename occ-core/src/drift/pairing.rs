//! Which item of a live list stands for which item of the desired one.

use std::collections::VecDeque;

use foldhash::{HashMap, HashMapExt};
use serde_json::Value;
use smallvec::SmallVec;

use super::{in_force::InForce, matching::pair_as_many_as_possible, rule::Effect};
use crate::model::{Pointer, value::Identity};

/// Up to this length, comparing keys one by one is quicker than hashing them.
pub(super) const SHORT_LIST: usize = 4;

/// An item that is compared, with its index in the whole list.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub(super) index: usize,
    pub(super) value: &'a Value,
}

/// Says whether no drift separates a desired and a live value. The walk supplies it.
pub(super) type Agree = fn(&Value, &Value, &InForce<'_>) -> bool;

/// For each desired item, the position of its partner among the live items.
type Partners = Vec<Option<usize>>;

pub(super) struct Pairing {
    pub(super) partners: Partners,
    pub(super) order_counts: bool,
    pub(super) is_by_position: bool,
}

/// Pairs items as the list's `keyed` or `unordered` rule says, and otherwise by position.
pub(super) fn pair(
    desired: &[Item<'_>],
    live: &[Item<'_>],
    rules: &InForce<'_>,
    agree: Agree,
) -> Pairing {
    match rules.pairing_rule() {
        Some(Effect::Keyed { by, ordered }) => match by_key(desired, live, by, rules) {
            Some(partners) => Pairing {
                partners,
                order_counts: *ordered,
                is_by_position: false,
            },
            None => by_position(desired, live),
        },
        Some(Effect::Unordered) => Pairing {
            partners: as_multiset(desired, live, rules, agree),
            order_counts: false,
            is_by_position: false,
        },
        _ => by_position(desired, live),
    }
}

fn by_position(desired: &[Item<'_>], live: &[Item<'_>]) -> Pairing {
    let partners = (0..desired.len()).map(|position| (position < live.len()).then_some(position));
    Pairing {
        partners: partners.collect(),
        order_counts: true,
        is_by_position: true,
    }
}

/// Gives `None` if a key repeats, is missing or is masked.
fn by_key(
    desired: &[Item<'_>],
    live: &[Item<'_>],
    fields: &[String],
    rules: &InForce<'_>,
) -> Option<Partners> {
    if rules.may_mask() {
        for item in live {
            if fields
                .iter()
                .any(|field| is_masked(item.value, field, rules))
            {
                return None;
            }
        }
    }
    if desired.len().max(live.len()) <= SHORT_LIST {
        by_key_in_short_lists(desired, live, fields)
    } else {
        by_key_in_long_lists(desired, live, fields)
    }
}

fn by_key_in_long_lists(
    desired: &[Item<'_>],
    live: &[Item<'_>],
    fields: &[String],
) -> Option<Partners> {
    /// Where a key was last seen.
    enum Seen {
        InLiveAt(usize),
        InDesired,
    }

    let mut seen = HashMap::with_capacity(live.len());
    for (position, item) in live.iter().enumerate() {
        let earlier = seen.insert(Identity::by(fields, item.value)?, Seen::InLiveAt(position));
        if earlier.is_some() {
            return None;
        }
    }
    let mut partners = Vec::with_capacity(desired.len());
    for item in desired {
        let earlier = seen.insert(Identity::by(fields, item.value)?, Seen::InDesired);
        match earlier {
            Some(Seen::InDesired) => return None,
            Some(Seen::InLiveAt(position)) => partners.push(Some(position)),
            None => partners.push(None),
        }
    }
    Some(partners)
}

fn by_key_in_short_lists<'a>(
    desired: &[Item<'a>],
    live: &[Item<'a>],
    fields: &'a [String],
) -> Option<Partners> {
    let live_keys = distinct_keys(live, fields)?;
    let desired_keys = distinct_keys(desired, fields)?;
    let partners = desired_keys
        .iter()
        .map(|key| live_keys.iter().position(|live_key| live_key == key));
    Some(partners.collect())
}

/// Gives `None` if a key repeats or is missing.
fn distinct_keys<'a>(
    items: &[Item<'a>],
    fields: &'a [String],
) -> Option<SmallVec<[Identity<'a>; SHORT_LIST]>> {
    let mut keys = SmallVec::new();
    for item in items {
        let key = Identity::by(fields, item.value)?;
        if keys.contains(&key) {
            return None;
        }
        keys.push(key);
    }
    Some(keys)
}

fn is_masked(item: &Value, field: &str, list_rules: &InForce<'_>) -> bool {
    let place = match field.parse::<Pointer>() {
        Ok(place) if field.starts_with('/') && item.get(field).is_none() => place,
        _ => Pointer::root().join(field),
    };
    let mut rules = list_rules.item(None, item);
    for key in place.keys() {
        rules = rules.key(&key);
    }
    place.get(item).is_some_and(|value| rules.is_mask(value))
}

/// Pairs the items that are strictly the same first, and then those that agree only under other rules.
fn as_multiset(
    desired: &[Item<'_>],
    live: &[Item<'_>],
    rules: &InForce<'_>,
    agree: Agree,
) -> Partners {
    let mut partners = pair_identical(desired, live);
    if !partners.contains(&None) {
        return partners;
    }
    let are_all_strict = desired
        .iter()
        .all(|item| rules.item(None, item.value).is_strict_for(item.value));
    if are_all_strict {
        return partners;
    }

    let index = FieldIndex::of(live);
    pair_as_many_as_possible(
        &mut partners,
        live.len(),
        |position| index.candidates(desired[position].value, rules),
        |position, live_position| {
            let item = desired[position].value;
            agree(item, live[live_position].value, &rules.item(None, item))
        },
    );
    partners
}

fn pair_identical(desired: &[Item<'_>], live: &[Item<'_>]) -> Partners {
    let mut unpaired: HashMap<Identity<'_>, VecDeque<usize>> = HashMap::default();
    for (position, item) in live.iter().enumerate() {
        unpaired
            .entry(Identity::whole(item.value))
            .or_default()
            .push_back(position);
    }
    desired
        .iter()
        .map(|item| unpaired.get_mut(&Identity::whole(item.value))?.pop_front())
        .collect()
}

/// Finds live items by the values of their scalar fields.
struct FieldIndex<'a> {
    /// The positions of the items, by a field's name and value.
    by_field: HashMap<(&'a String, Identity<'a>), Vec<usize>>,
    all_positions: Vec<usize>,
}

impl<'a> FieldIndex<'a> {
    fn of(items: &[Item<'a>]) -> Self {
        let mut by_field: HashMap<_, Vec<usize>> = HashMap::default();
        for (position, item) in items.iter().enumerate() {
            for (key, value) in scalar_fields(item.value) {
                by_field
                    .entry((key, Identity::whole(value)))
                    .or_default()
                    .push(position);
            }
        }
        Self {
            by_field,
            all_positions: (0..items.len()).collect(),
        }
    }

    /// The positions at which a desired item's partner can be. A partner must have the same value in each field that
    /// no rule touches, so the rarest of those values narrows the search.
    fn candidates(&self, item: &'a Value, list_rules: &InForce<'_>) -> &[usize] {
        let rules = list_rules.item(None, item);
        let mut fewest = self.all_positions.as_slice();
        for (key, value) in scalar_fields(item) {
            if !rules.key(key).is_strict_for(value) {
                continue;
            }
            match self.by_field.get(&(key, Identity::whole(value))) {
                None => return &[],
                Some(positions) if positions.len() < fewest.len() => fewest = positions,
                Some(_) => {}
            }
        }
        fewest
    }
}

fn scalar_fields(item: &Value) -> impl Iterator<Item = (&String, &Value)> {
    item.as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| value.is_string() || value.is_number() || value.is_boolean())
}
