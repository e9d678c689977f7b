//! Under any rules, a patch applies and leaves no drift. The input is `[rules, desired, live]`.
#![no_main]

use occ_render::occ_core::{
    drift::{Differ, Rule},
    format::{FormatExt, Json, decode},
    json_patch,
};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok((rules, desired, mut live)) =
        decode::<(Vec<Rule>, Value, Value)>(&Json.parse(text).unwrap_or_default())
    else {
        return;
    };
    let Ok(differ) = Differ::new(rules, &occ_render::formats()) else { return };
    let Ok(patch) = differ.diff(&desired, &live).patch() else { return };
    json_patch::patch(&mut live, &patch).unwrap();
    let report = differ.diff(&desired, &live).into_report();
    assert!(report.is_in_sync(), "{report}");
});
