use occ_core::{
    drift::{Differ, Rule},
    format::Formats,
    json_patch,
    model::Digest,
};
use proptest::{collection::vec, prelude::*};
use serde_json::json;
use testkit::arbitrary::{seeded, small_document};

fn rules() -> impl Strategy<Value = Vec<Rule>> {
    let rule =
        ("(/(a|b|0|\\*|\\*|\\*\\*|\\[id=1\\])){0,2}", 0..11).prop_map(|(path, kind)| match kind {
            0 => Rule::ignore(path),
            1 => Rule::keyed(path, ["id"]),
            2 => Rule::keyed_in_order(path, ["id"]),
            3 => Rule::unordered(path),
            4 => Rule::subset(path),
            5 => Rule::default_value(path, 1),
            6 => Rule::empty_is_absent(path),
            7 => Rule::scalar_or_list(path),
            8 => Rule::quantity(path),
            9 => Rule::secret(path),
            _ => Rule::redacted(path, "***"),
        });
    vec(rule, 0..4)
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn without_rules_a_patch_gives_the_desired_document(desired in small_document(), mut live in small_document()) {
        let patch = Differ::default().diff(&desired, &live).patch()?;
        json_patch::patch(&mut live, &patch)?;
        prop_assert_eq!(Digest::of(&live), Digest::of(&desired));
    }

    #[test]
    fn a_correction_leaves_no_drift(rules in rules(), desired in small_document(), mut live in small_document()) {
        let differ = Differ::new(rules, &Formats::new())?;
        let diff = differ.diff(&desired, &live);
        let (Ok(patch), Ok(corrected)) = (diff.patch(), diff.corrected()) else {
            prop_assert!(desired.to_string().contains("***"));
            return Ok(());
        };
        prop_assert_eq!(patch.is_empty(), diff.report().is_in_sync());
        json_patch::patch(&mut live, &patch)?;
        for result in [live, corrected] {
            let left = differ.diff(&desired, &result).into_report();
            prop_assert!(left.is_in_sync(), "{result}: {left}");
        }
    }

    #[test]
    fn a_patch_restores_the_order_of_a_keyed_list(
        ids in [0, 1].map(|_| proptest::sample::subsequence(Vec::from_iter(0..8), 0..=8).prop_shuffle()),
    ) {
        let [desired, mut live] = ids.map(|ids| json!(Vec::from_iter(ids.iter().map(|id| json!({"id": id})))));
        let patch = Differ::new([Rule::keyed_in_order("", ["id"])], &Formats::new())?.diff(&desired, &live).patch()?;
        json_patch::patch(&mut live, &patch)?;
        prop_assert_eq!(live, desired);
    }
}
