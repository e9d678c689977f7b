//! Properties of the differ. Its judges are the plain definitions at the end of this file, which share no code with it.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{select, subsequence},
};
use serde_json::{Map, Value, json};
use testkit::arbitrary::{seeded, small_document};

use crate::{
    drift::{Differ, Rule},
    format::Formats,
};

const MASK: &str = "***";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Ignore,
    Keyed,
    KeyedInOrder,
    Unordered,
    Subset,
    DefaultOfOne,
    EmptyIsAbsent,
    ScalarOrList,
    Quantity,
    Secret,
    Redacted,
}

const ALL_KINDS: &[Kind] = &[
    Kind::Ignore,
    Kind::Keyed,
    Kind::KeyedInOrder,
    Kind::Unordered,
    Kind::Subset,
    Kind::DefaultOfOne,
    Kind::EmptyIsAbsent,
    Kind::ScalarOrList,
    Kind::Quantity,
    Kind::Secret,
    Kind::Redacted,
];

/// A rule in a form that the judges can read.
#[derive(Clone, Debug)]
struct TestRule {
    kind: Kind,
    path: Vec<&'static str>,
}

impl TestRule {
    fn to_rule(&self) -> Rule {
        let path: String = self.path.iter().map(|step| format!("/{step}")).collect();
        match self.kind {
            Kind::Ignore => Rule::ignore(path),
            Kind::Keyed => Rule::keyed(path, ["id"]),
            Kind::KeyedInOrder => Rule::keyed_in_order(path, ["id"]),
            Kind::Unordered => Rule::unordered(path),
            Kind::Subset => Rule::subset(path),
            Kind::DefaultOfOne => Rule::default_value(path, 1),
            Kind::EmptyIsAbsent => Rule::empty_is_absent(path),
            Kind::ScalarOrList => Rule::scalar_or_list(path),
            Kind::Quantity => Rule::quantity(path),
            Kind::Secret => Rule::secret(path),
            Kind::Redacted => Rule::redacted(path, MASK),
        }
    }
}

fn differ(rules: &[TestRule]) -> Differ {
    Differ::new(rules.iter().map(TestRule::to_rule), &Formats::default()).unwrap()
}

prop_compose! {
    fn any_rule()(
        kind in select(ALL_KINDS),
        path in vec(select(&["a", "b", "0", "*", "*", "**", "[id=1]"][..]), 0..=2),
    ) -> TestRule {
        TestRule { kind, path }
    }
}

/// Lists of up to `most` items, which have different ids.
fn keyed_list(most: usize) -> impl Strategy<Value = Value> {
    let ids = subsequence(Vec::from_iter(0..most), 0..=most).prop_shuffle();
    ids.prop_map(|ids| ids.iter().map(|id| json!({"id": id})).collect())
}

/// Documents with the key `a` or without it. Its values are those on which the rules differ, and any others.
fn document_with_a() -> impl Strategy<Value = Value> {
    let telling_values = vec![
        json!(null),
        json!(1),
        json!("1000m"),
        json!(MASK),
        json!([]),
        json!([1]),
        json!([1, 2]),
        json!([2, 1]),
        json!({}),
        json!({"b": 1}),
        json!({"b": []}),
    ];
    let value = prop_oneof![3 => select(telling_values), 1 => keyed_list(3), 1 => small_document()];
    prop::option::weighted(0.9, value).prop_map(|value| match value {
        Some(value) => json!({"a": value}),
        None => json!({}),
    })
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn without_rules_a_patch_gives_the_desired_document(desired in small_document(), mut live in small_document()) {
        let patch = Differ::default().diff(&desired, &live).patch()?;
        json_patch::patch(&mut live, &patch)?;
        prop_assert!(are_equal(&desired, &live), "{live}");
    }

    #[test]
    fn one_rule_forgives_what_the_manual_says_and_no_more(
        kind in select(ALL_KINDS),
        desired in document_with_a(),
        live in document_with_a(),
    ) {
        // A desired document that holds the mask cannot be corrected, which the next property covers.
        if kind == Kind::Redacted && desired.to_string().contains(MASK) {
            return Ok(());
        }
        let differ = differ(&[TestRule { kind, path: vec!["a"] }]);
        let diff = differ.diff(&desired, &live);
        prop_assert_eq!(diff.report.is_in_sync(), agree_under(kind, desired.get("a"), live.get("a")));

        let mut patched = live.clone();
        json_patch::patch(&mut patched, &diff.patch()?)?;
        for result in [patched, diff.corrected()?] {
            prop_assert!(agree_under(kind, desired.get("a"), result.get("a")), "{result}");
        }
    }

    #[test]
    fn a_correction_leaves_no_drift(rules in vec(any_rule(), 0..4), desired in small_document(), live in small_document()) {
        let differ = differ(&rules);
        let diff = differ.diff(&desired, &live);
        let (Ok(patch), Ok(corrected)) = (diff.patch(), diff.corrected()) else {
            // The only correction that is refused is one that would write the mask.
            prop_assert!(rules.iter().any(|rule| rule.kind == Kind::Redacted));
            prop_assert!(desired.to_string().contains(MASK));
            return Ok(());
        };
        prop_assert_eq!(patch.is_empty(), diff.report.is_in_sync());

        let mut patched = live.clone();
        json_patch::patch(&mut patched, &patch)?;
        for result in [patched, corrected] {
            prop_assert!(agree_outside(&rules, &[], Some(&desired), Some(&result)), "{result}");
            let left = differ.diff(&desired, &result).into_report();
            prop_assert!(left.is_in_sync(), "{result}: {left}");
        }
    }

    #[test]
    fn a_patch_restores_the_order_of_a_keyed_list(desired in keyed_list(8), mut live in keyed_list(8)) {
        let differ = differ(&[TestRule { kind: Kind::KeyedInOrder, path: Vec::new() }]);
        let patch = differ.diff(&desired, &live).patch()?;
        json_patch::patch(&mut live, &patch)?;
        prop_assert_eq!(live, desired);
    }
}

/// Strict equality, except that 1 equals 1.0.
fn are_equal(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Number(desired), Value::Number(live)) => desired.as_f64() == live.as_f64(),
        (Value::Array(desired), Value::Array(live)) => agree_by_position(desired, live, are_equal),
        (Value::Object(desired), Value::Object(live)) => {
            desired.len() == live.len() && has_every_key(desired, live, are_equal)
        }
        _ => desired == live,
    }
}

type Agreement = fn(&Value, &Value) -> bool;

fn agree_by_position(desired: &[Value], live: &[Value], agree: Agreement) -> bool {
    desired.len() == live.len()
        && desired
            .iter()
            .zip(live)
            .all(|(desired, live)| agree(desired, live))
}

fn has_every_key(
    desired: &Map<String, Value>,
    live: &Map<String, Value>,
    agree: Agreement,
) -> bool {
    desired
        .iter()
        .all(|(key, desired)| live.get(key).is_some_and(|live| agree(desired, live)))
}

/// What one rule means for the value that it applies to. `None` is an absent key.
fn agree_under(kind: Kind, desired: Option<&Value>, live: Option<&Value>) -> bool {
    let one = json!(1);
    match (kind, desired, live) {
        (Kind::Ignore, _, _) | (_, None, None) => true,
        (Kind::DefaultOfOne, _, _) => are_equal(desired.unwrap_or(&one), live.unwrap_or(&one)),
        (Kind::EmptyIsAbsent, _, _) => agree_without_empties(desired, live),
        (_, None, _) | (_, _, None) => false,
        (_, Some(desired), Some(live)) => agree_when_present(kind, desired, live),
    }
}

fn agree_when_present(kind: Kind, desired: &Value, live: &Value) -> bool {
    if are_equal(desired, live) {
        return true;
    }
    match kind {
        Kind::Unordered => are_permutations(desired, live),
        Kind::Keyed => has_distinct_ids(desired) && are_permutations(desired, live),
        Kind::Subset => is_subset(desired, live),
        Kind::ScalarOrList => is_list_of_just(desired, live) || is_list_of_just(live, desired),
        Kind::Quantity => is_quantity_of_one(desired) && is_quantity_of_one(live),
        Kind::Redacted => agree_behind_mask(desired, live),
        _ => false,
    }
}

fn are_permutations(desired: &Value, live: &Value) -> bool {
    let (Some(desired), Some(live)) = (desired.as_array(), live.as_array()) else {
        return false;
    };
    desired.len() == live.len()
        && desired
            .iter()
            .all(|item| count_of(item, desired) == count_of(item, live))
}

fn count_of(wanted: &Value, items: &[Value]) -> usize {
    items.iter().filter(|item| are_equal(wanted, item)).count()
}

fn has_distinct_ids(list: &Value) -> bool {
    let Some(items) = list.as_array() else {
        return false;
    };
    let ids: Vec<Value> = items
        .iter()
        .filter_map(|item| item.get("id").cloned())
        .collect();
    ids.len() == items.len() && ids.iter().all(|id| count_of(id, &ids) == 1)
}

fn is_subset(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Array(desired), Value::Array(live)) => agree_by_position(desired, live, is_subset),
        (Value::Object(desired), Value::Object(live)) => has_every_key(desired, live, is_subset),
        _ => are_equal(desired, live),
    }
}

fn is_list_of_just(list: &Value, scalar: &Value) -> bool {
    !scalar.is_array() && !scalar.is_object() && are_equal(list, &json!([scalar]))
}

/// One is the only quantity that the generated documents spell in several ways.
fn is_quantity_of_one(value: &Value) -> bool {
    value.as_f64() == Some(1.0) || value == "1" || value == "1000m"
}

fn agree_without_empties(desired: Option<&Value>, live: Option<&Value>) -> bool {
    match (
        desired.and_then(without_empties),
        live.and_then(without_empties),
    ) {
        (Some(desired), Some(live)) => are_equal(&desired, &live),
        (desired, live) => desired.is_none() && live.is_none(),
    }
}

/// The value without the keys whose values are empty, or `None` if it is then empty itself.
fn without_empties(value: &Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Array(items) => Some(items.iter().map(without_empties).collect()),
        Value::Object(map) => {
            let mut kept = Map::new();
            for (key, value) in map {
                if let Some(value) = without_empties(value) {
                    kept.insert(key.clone(), value);
                }
            }
            (!kept.is_empty()).then_some(Value::Object(kept))
        }
        scalar => Some(scalar.clone()),
    }
}

fn agree_behind_mask(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Array(desired), Value::Array(live)) => {
            agree_by_position(desired, live, agree_behind_mask)
        }
        (Value::Object(desired), Value::Object(live)) => {
            desired.len() == live.len() && has_every_key(desired, live, agree_behind_mask)
        }
        // A target masks literals alone.
        (Value::Null | Value::Array(_) | Value::Object(_), _) => are_equal(desired, live),
        _ => live == MASK || are_equal(desired, live),
    }
}

/// Whether the two are equal wherever no rule could forgive a difference. `place` is the way from the root to them.
fn agree_outside(
    rules: &[TestRule],
    place: &[&str],
    desired: Option<&Value>,
    live: Option<&Value>,
) -> bool {
    if may_be_forgiven(rules, place) {
        return true;
    }
    match (desired, live) {
        (Some(Value::Object(desired)), Some(Value::Object(live))) => {
            desired.keys().chain(live.keys()).all(|key| {
                let place = [place, &[key]].concat();
                agree_outside(rules, &place, desired.get(key), live.get(key))
            })
        }
        // A map that holds only ignored keys equals an absent one.
        (Some(Value::Object(map)), None) | (None, Some(Value::Object(map))) if !map.is_empty() => {
            map.iter().all(|(key, value)| {
                let place = [place, &[key]].concat();
                agree_outside(rules, &place, Some(value), None)
            })
        }
        (Some(Value::Array(desired)), Some(Value::Array(live))) => {
            let place = [place, &[ANY_ITEM]].concat();
            let length = desired.len().max(live.len());
            (0..length)
                .all(|index| agree_outside(rules, &place, desired.get(index), live.get(index)))
        }
        (Some(desired), Some(live)) => are_equal(desired, live),
        _ => desired.is_none() && live.is_none(),
    }
}

/// The step to a list item. A rule for one item counts for all, since ignoring one shifts the others.
const ANY_ITEM: &str = "an item";

fn may_be_forgiven(rules: &[TestRule], place: &[&str]) -> bool {
    rules
        .iter()
        .any(|rule| rule.kind != Kind::Secret && path_matches(&rule.path, place))
}

fn path_matches(path: &[&str], place: &[&str]) -> bool {
    match (path, place) {
        ([], _) => place.is_empty(),
        (["**", rest @ ..], _) => {
            (0..=place.len()).any(|skipped| path_matches(rest, &place[skipped..]))
        }
        (_, []) => false,
        ([wanted, path @ ..], [step, place @ ..]) => {
            let fits = match *wanted {
                "*" => true,
                "0" | "[id=1]" => *step == ANY_ITEM,
                key => key == *step,
            };
            fits && path_matches(path, place)
        }
    }
}
