//! Under any rules, a patch applies and leaves no drift. The input is `[rules, desired, live]`.
#![no_main]

use std::collections::HashSet;

use occ_render::occ_core::{
    drift::{Differ, Rule},
    format::{FormatExt, Json, decode},
    json_patch,
};
use serde_json::{Value, json};

/// A list whose keys a patch restores is paired anew, which may take another patch.
fn may_have_broken_keys(rule: &Rule, live: &Value) -> bool {
    let is_sound = |items: &Vec<Value>| {
        let (fields, mut seen) = (
            decode::<Vec<String>>(&json!(rule)["by"]).unwrap(),
            HashSet::new(),
        );
        items.iter().all(|item| {
            let key: Vec<_> = fields.iter().map(|field| &item[field]).collect();
            !key.contains(&&Value::Null) && seen.insert(key)
        })
    };
    json!(rule)["rule"] == "keyed"
        && !live
            .pointer(rule.path())
            .and_then(Value::as_array)
            .is_some_and(is_sound)
}

libfuzzer_sys::fuzz_target!(|input: &str| occ_fuzz::check_at_each_size(input, property));

fn property(text: &str) {
    let Ok((rules, desired, mut live)) =
        decode::<(Vec<Rule>, Value, Value)>(&Json.parse(text).unwrap_or_default())
    else {
        return;
    };
    let Ok(differ) = Differ::new(rules.clone(), &occ_render::formats()) else {
        return;
    };
    for _ in 0..=rules
        .iter()
        .filter(|rule| may_have_broken_keys(rule, &live))
        .count()
    {
        let Ok(patch) = differ.diff(&desired, &live).patch() else {
            return;
        };
        json_patch::patch(&mut live, &patch).unwrap();
    }
    let report = differ.diff(&desired, &live).into_report();
    assert!(report.is_in_sync(), "{report}");
}
