//! Judging a whole document by a catalogue.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Leaf, Parameters};
use crate::{
    Finding, Findings,
    format::{Format, TextLayout},
    merge::setting_at,
    model::Pointer,
};

/// Each suggestion compares a name with the whole catalogue, so only this many unknown names get one.
const MOST_SUGGESTIONS: usize = 50;

impl Parameters {
    /// A finding for each setting that the program does not have, or whose value it would refuse.
    pub(crate) fn check(
        &self,
        document: &Value,
        layout: &TextLayout,
        format: &dyn Format,
    ) -> Findings {
        let mut findings = Findings::new();
        let mut unknown_count = 0;
        let leaves = self.leaves(document, layout, format);
        findings.extend(set_under_two_names(&leaves, format));
        for leaf in leaves {
            // A value from a Secret is not here yet, and a finding about it would tell something of it.
            let is_secret = leaf.layout.secret_text.is_some();
            let is_empty_section = leaf.value.as_object().is_some_and(|map| map.is_empty());
            if leaf.listed.is_some() {
                if !is_secret && let Err(finding) = self.meaning_of(&leaf) {
                    findings.push(finding.at(&leaf.place));
                }
            } else if !leaf.is_directive() && !is_empty_section {
                unknown_count += 1;
                findings.extend(self.unknown(&leaf, unknown_count <= MOST_SUGGESTIONS));
            }
        }
        findings
    }

    fn unknown(&self, leaf: &Leaf<'_>, may_suggest: bool) -> Option<Finding> {
        let mut suggestion = None;
        if may_suggest {
            suggestion = self.suggestion_for(&leaf.place);
        }
        let finding = if leaf.may_be_unknown {
            let message = "the operator does not know this setting, and passes it on unchecked";
            Finding::warning("unknown-parameter", message, suggestion?)
        } else {
            let remedy = suggestion.unwrap_or_else(|| "remove it".to_owned());
            Finding::error(
                "unknown-parameter",
                "the program has no such setting",
                remedy,
            )
        };
        Some(finding.at(&leaf.place))
    }
}

/// Merging lets the later layer win among the names that the format knows. It knows nothing of a catalogue's aliases.
fn set_under_two_names(leaves: &[Leaf<'_>], format: &dyn Format) -> Findings {
    let mut findings = Findings::new();
    let mut first_places: BTreeMap<&Pointer, &Pointer> = BTreeMap::new();
    for leaf in leaves {
        let Some(usual_name) = leaf.listed.and_then(|listed| listed.same_as) else {
            continue;
        };
        let first = *first_places.entry(usual_name).or_insert(&leaf.place);
        let is_known_to_format = match format.keys() {
            Some(keys) => setting_at(first, keys) == setting_at(&leaf.place, keys),
            None => *first == leaf.place,
        };
        if !is_known_to_format {
            let message = format!("this is the same setting as {first}, and both are set");
            let remedy = "use the name that the file has already, or remove that one";
            findings.push(Finding::error("duplicate-key", message, remedy).at(&leaf.place));
        }
    }
    findings
}
