//! Which item of one list stands for which item of another.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde_json::Value;
use smallvec::SmallVec;

use super::{in_force::InForce, rule::Effect, walk::agree};
use crate::model::{Pointer, value::Identity};

/// Up to this length, comparing keys one by one is quicker than hashing them.
const SHORT_LIST: usize = 4;

/// The items of a list that are compared, each after its index.
pub(super) type Items<'a> = Vec<(usize, &'a Value)>;

pub(super) struct Pairing {
    /// For each of our items, the position of its partner among theirs.
    pub(super) partners: Vec<Option<usize>>,
    pub(super) order_counts: bool,
    pub(super) by_position: bool,
}

/// Leaves out the items that are ignored wherever they stand, so that they shift no other item.
pub(super) fn compared<'a>(list: &'a [Value], rules: &InForce<'_>) -> Items<'a> {
    let mut items: Items<'a> = list.iter().enumerate().collect();
    if rules.may_ignore_items() {
        items.retain(|(_, item)| !rules.item(None, item).ignores());
    }
    items
}

pub(super) fn pair(ours: &Items<'_>, theirs: &Items<'_>, rules: &InForce<'_>) -> Pairing {
    let paired = match rules
        .find(|effect| matches!(effect, Effect::Keyed { .. } | Effect::Unordered).then_some(effect))
    {
        Some(Effect::Keyed { by, ordered }) => {
            by_key(ours, theirs, by, rules).map(|partners| (partners, *ordered))
        }
        Some(_) => Some((as_multiset(ours, theirs, rules), false)),
        None => None,
    };
    let by_position = paired.is_none();
    let (partners, order_counts) = paired.unwrap_or_else(|| {
        (
            (0..ours.len())
                .map(|at| (at < theirs.len()).then_some(at))
                .collect(),
            true,
        )
    });
    Pairing {
        partners,
        order_counts,
        by_position,
    }
}

/// `None` if a key repeats, is missing or is masked.
fn by_key(
    ours: &Items<'_>,
    theirs: &Items<'_>,
    by: &[String],
    rules: &InForce<'_>,
) -> Option<Vec<Option<usize>>> {
    if rules.may_mask() {
        let has_masked_key =
            |&(_, item): &(usize, _)| by.iter().any(|field| is_masked(item, field, rules));
        if theirs.iter().any(has_masked_key) {
            return None;
        }
    }
    if ours.len().max(theirs.len()) <= SHORT_LIST {
        return by_key_without_a_table(ours, theirs, by);
    }

    let mut positions = HashMap::with_capacity_and_hasher(theirs.len(), Default::default());
    for (position, (_, item)) in theirs.iter().enumerate() {
        if positions
            .insert(Identity::by(by, item)?, Some(position))
            .is_some()
        {
            return None;
        }
    }
    // A key that we have used maps to `None`, which reveals a repeat on our side.
    let partner = |&(_, item): &(usize, _)| match positions.insert(Identity::by(by, item)?, None) {
        Some(None) => None,
        partner => Some(partner.flatten()),
    };
    ours.iter().map(partner).collect()
}

fn by_key_without_a_table<'a>(
    ours: &Items<'a>,
    theirs: &Items<'a>,
    by: &'a [String],
) -> Option<Vec<Option<usize>>> {
    let distinct_keys = |items: &Items<'a>| {
        let mut keys = SmallVec::<[Identity<'a>; SHORT_LIST]>::new();
        for (_, item) in items {
            let key = Identity::by(by, item).filter(|key| !keys.contains(key))?;
            keys.push(key);
        }
        Some(keys)
    };
    let their_keys = distinct_keys(theirs)?;
    let partner = |key| their_keys.iter().position(|theirs| theirs == key);
    Some(distinct_keys(ours)?.iter().map(partner).collect())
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

fn as_multiset(ours: &Items<'_>, theirs: &Items<'_>, rules: &InForce<'_>) -> Vec<Option<usize>> {
    let mut free: HashMap<Identity<'_>, VecDeque<usize>> = HashMap::default();
    for (position, (_, item)) in theirs.iter().enumerate() {
        free.entry(Identity::whole(item))
            .or_default()
            .push_back(position);
    }
    let twin = |&(_, item): &(usize, _)| free.get_mut(&Identity::whole(item))?.pop_front();
    let mut partners: Vec<_> = ours.iter().map(twin).collect();
    let is_lenient = |(_, item): &(usize, &Value)| !rules.item(None, item).is_strict_for(item);
    if partners.contains(&None) && ours.iter().any(is_lenient) {
        let (index, all) = (by_field(theirs), Vec::from_iter(0..theirs.len()));
        // A partner must agree in each field that no rule touches, so the rarest of those narrows the search.
        let candidates = |our: usize| {
            let (item, rules) = (ours[our].1, rules.item(None, ours[our].1));
            let strict =
                scalar_fields(item).filter(|(key, value)| rules.key(key).is_strict_for(value));
            let sharing = strict.map(|(key, value)| {
                index
                    .get(&(key, Identity::whole(value)))
                    .map_or(&[][..], Vec::as_slice)
            });
            sharing
                .min_by_key(|positions| positions.len())
                .unwrap_or(&all)
        };
        pair_leniently(&mut partners, theirs.len(), candidates, |our, their| {
            agree(ours[our].1, theirs[their].1, &rules.item(None, ours[our].1))
        });
    }
    partners
}

fn scalar_fields(item: &Value) -> impl Iterator<Item = (&String, &Value)> {
    item.as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| value.is_string() || value.is_number() || value.is_boolean())
}

fn by_field<'a>(items: &Items<'a>) -> HashMap<(&'a String, Identity<'a>), Vec<usize>> {
    let mut index: HashMap<_, Vec<_>> = HashMap::default();
    for (position, (_, item)) in items.iter().enumerate() {
        scalar_fields(item).for_each(|(key, value)| {
            index
                .entry((key, Identity::whole(value)))
                .or_default()
                .push(position)
        });
    }
    index
}

/// Under rules such as `subset` an item can fit several others, so the first fit may take another item's
/// only partner. This searches for augmenting paths, breadth first, until no more items can be paired.
fn pair_leniently<'a>(
    partners: &mut [Option<usize>],
    their_count: usize,
    candidates: impl Fn(usize) -> &'a [usize],
    fits: impl Fn(usize, usize) -> bool,
) {
    let mut holders = vec![None; their_count];
    for (our, their) in partners.iter().enumerate() {
        their.inspect(|their| holders[*their] = Some(our));
    }
    let mut free = holders.iter().filter(|holder| holder.is_none()).count();
    // What a failed search reached leads to no free item, now or later, so its marks stay.
    let mut reached_from: Vec<Option<usize>> = vec![None; their_count];
    for start in 0..partners.len() {
        if partners[start].is_some() || free == 0 {
            continue;
        }
        let (mut queue, mut marked) = (VecDeque::from([start]), Vec::new());
        while let Some(our) = queue.pop_front() {
            if let Some(&their) = candidates(our)
                .iter()
                .find(|their| holders[**their].is_none() && fits(our, **their))
            {
                free -= 1;
                let mut link = Some((our, their));
                while let Some((our, their)) = link {
                    holders[their] = Some(our);
                    link = partners[our]
                        .replace(their)
                        .and_then(|released| Some((reached_from[released]?, released)));
                }
                marked
                    .into_iter()
                    .for_each(|their: usize| reached_from[their] = None);
                break;
            }
            for &their in candidates(our) {
                if let Some(holder) =
                    holders[their].filter(|_| reached_from[their].is_none() && fits(our, their))
                {
                    reached_from[their] = Some(our);
                    marked.push(their);
                    queue.push_back(holder);
                }
            }
        }
    }
}
