//! Under any rules, a patch applies and leaves no drift. The input is `[rules, desired, live]`.
#![no_main]

use std::collections::HashSet;

use occ_render::occ_core::{
    drift::{Differ, Rule},
    format::{FormatExt, Json, decode},
    json_patch,
};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &str| occ_fuzz::check_at_each_size(input, property));

fn property(text: &str) {
    let input = Json.parse(text).unwrap_or_default();
    let Ok((rules, desired, mut live)) = decode::<(Vec<Rule>, Value, Value)>(&input) else {
        return;
    };
    let Ok(differ) = Differ::new(rules.clone(), &occ_render::formats()) else {
        return;
    };
    // A list whose keys a patch restores is paired anew, which may take another patch.
    let further_patches = rules
        .iter()
        .filter(|rule| may_have_broken_keys(rule, &live))
        .count();
    for _ in 0..1 + further_patches {
        let Ok(patch) = differ.diff(&desired, &live).patch() else {
            return;
        };
        json_patch::patch(&mut live, &patch).unwrap();
    }
    let report = differ.diff(&desired, &live).into_report();
    assert!(report.is_in_sync(), "{report}");
}

/// Whether this is a `keyed` rule whose list may have an item without a key, or two items with the same key.
fn may_have_broken_keys(rule: &Rule, live: &Value) -> bool {
    let rule_as_json = json!(rule);
    if rule_as_json["rule"] != "keyed" {
        return false;
    }
    let Some(Value::Array(items)) = live.pointer(rule_as_json["path"].as_str().unwrap_or_default())
    else {
        return true;
    };
    let fields: Vec<String> = decode(&rule_as_json["by"]).unwrap();
    let mut seen_keys = HashSet::new();
    for item in items {
        let key: Vec<&Value> = fields.iter().map(|field| &item[field]).collect();
        if key.iter().any(|part| part.is_null()) || seen_keys.contains(&key) {
            return true;
        }
        seen_keys.insert(key);
    }
    false
}
