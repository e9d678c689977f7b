//! Keys that differ in the document, but that many programs take for one.

use foldhash::HashMap;
use serde_json::Value;

use super::Merged;
use crate::{
    Finding, Findings,
    format::{Lookalikes, sorted_entries},
    model::Pointer,
};

/// The place as a program that confuses lookalikes sees it.
pub(super) fn folded(place: &Pointer, lookalikes: Lookalikes) -> Pointer {
    let mut folded = Pointer::root();
    for key in place.keys() {
        for part in lookalikes.fold(&key) {
            folded.push(&part);
        }
    }
    folded
}

/// A warning for each pair of lookalikes that different layers have set, since the higher one may not win.
pub(crate) fn warnings(merged: &Merged, lookalikes: Lookalikes) -> Findings {
    let mut findings = Findings::new();
    if lookalikes == Lookalikes::None || merged.layers.len() < 2 {
        return findings;
    }
    let mut places = Vec::new();
    collect_leaves(&merged.document, Pointer::root(), &mut places);

    // For each folded place, this has the first place that folds to it.
    let mut first_places: HashMap<Pointer, Pointer> = HashMap::default();
    for place in places {
        let first = first_places.entry(folded(&place, lookalikes));
        let first = first.or_insert_with(|| place.clone());
        if *first != place && layer_of(first, merged) != layer_of(&place, merged) {
            let message = format!(
                "programs may take this and {first} for one setting, and then either may win"
            );
            let warning = Finding::warning("lookalike-key", message, "use one spelling for both");
            findings.push(warning.at(&place));
        }
    }
    findings
}

fn layer_of<'a>(place: &Pointer, merged: &'a Merged) -> Option<&'a str> {
    merged.origin(place.as_str()).map(|origin| origin.layer)
}

/// Adds the place of each value that is no map.
pub(super) fn collect_leaves(value: &Value, place: Pointer, places: &mut Vec<Pointer>) {
    let Value::Object(map) = value else {
        places.push(place);
        return;
    };
    for (key, value) in sorted_entries(map) {
        collect_leaves(value, place.join(key), places);
    }
}
