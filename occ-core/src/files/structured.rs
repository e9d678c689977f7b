//! What is known about a file in a format, beyond its bytes.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    Finding, Findings, Limits,
    format::{
        Format, FormatExt, Parsed,
        order::{self, Side},
    },
    merge::{Guards, Merged},
    model::{Pointer, value::same},
    parameters::Parameters,
};

/// The layer that values read from the target are said to come from. Users see this name in findings.
pub(super) const STORED_LAYER: &str = "the stored configuration";

#[derive(Clone, Debug)]
pub(super) struct Structured {
    pub(super) format: Arc<dyn Format>,
    pub(super) merged: Merged,
    pub(super) guards: Guards,
    pub(super) secret_places: Vec<Pointer>,
    pub(super) is_required: bool,
    pub(super) parameters: Option<Parameters>,
    /// Where pods that reload get the digest of their files.
    pub(super) digest_place: Option<Pointer>,
    pub(super) hidden: Option<HiddenSettings>,
}

/// The author's test for the settings whose values a preview leaves out.
#[derive(Clone)]
pub(super) struct HiddenSettings(pub(super) Arc<dyn Fn(&Pointer) -> bool + Send + Sync>);

impl HiddenSettings {
    pub(super) fn contain(&self, place: &Pointer) -> bool {
        (self.0)(place)
    }
}

impl std::fmt::Debug for HiddenSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("HiddenSettings(..)")
    }
}

impl Structured {
    /// Whether the program is unsafe without this file.
    pub(super) fn is_needed(&self) -> bool {
        self.is_required || self.guards.guard_something_in(&self.merged)
    }

    /// Checks an edited text, takes its values, and gives the text for the pods: the edited values written anew, or
    /// `desired` if the edit means nothing to the program.
    ///
    /// `desired` is what the spec renders today, and `last_written` is what the operator last wrote to the target.
    pub(super) fn take_edit(
        &mut self,
        text: &str,
        desired: &str,
        last_written: Option<&str>,
        limits: &Limits,
    ) -> Result<String, Findings> {
        let edited = self.format.parse_with_layout(text, limits)?;
        if let Ok(parsed) = self.format.parse_with_layout(desired, limits)
            && mean_the_same(&parsed, &edited)
        {
            return Ok(desired.to_owned());
        }

        let mut findings = self.objections_to(&edited);
        if findings.has_errors()
            && let Some(written) = last_written
            && let Ok(written) = self.format.parse_with_layout(written, limits)
        {
            findings = self.caused_by_edit(&written, &edited, findings);
        }
        if findings.has_errors() {
            return Err(findings.on_lines(&self.format.key_lines(text)));
        }
        let text = self
            .format
            .write_checked(&edited.document, &edited.layout)?;
        self.merged.replace_all(STORED_LAYER, edited);
        Ok(text)
    }

    fn objections_to(&self, edited: &Parsed) -> Findings {
        let mut findings = self.guards.objections_to_edit(edited, &self.merged);
        findings.extend(self.format.review(&edited.document));
        if let Some(parameters) = &self.parameters {
            findings.extend(parameters.check(&edited.document, &edited.layout, &*self.format));
        }
        findings
    }

    /// Under Seed the spec moves on, so the file as it was written may break today's rules. That is not the editor's
    /// doing. So this leaves out each finding that `written` gets too, unless the value at its place was edited.
    fn caused_by_edit(&self, written: &Parsed, edited: &Parsed, findings: Findings) -> Findings {
        let earlier = self.objections_to(written);
        let earlier: BTreeSet<String> = earlier.iter().map(Finding::to_string).collect();
        let mut caused = Findings::new();
        for finding in findings {
            // A finding without a place is about the whole file.
            let place = finding.place().and_then(|place| place.parse().ok());
            let place: Pointer = place.unwrap_or_default();
            if differ_at(&place, written, edited) || !earlier.contains(&finding.to_string()) {
                caused.push(finding);
            }
        }
        caused
    }
}

/// Whether the value at a place, or its spelling, is not the same in both.
fn differ_at(place: &Pointer, written: &Parsed, edited: &Parsed) -> bool {
    let value = place.get(&edited.document);
    if value != place.get(&written.document) {
        return true;
    }
    let written_layout = written.layout.at(place);
    value.is_some_and(|value| !written_layout.spells_alike(edited.layout.at(place), value))
}

/// Whether the program gets the same from both: the same values, in the same spelling and order.
fn mean_the_same(ours: &Parsed, theirs: &Parsed) -> bool {
    same(&ours.document, &theirs.document)
        && ours.layout.spells_alike(&theirs.layout, &ours.document)
        && order::first_swap(Side::of(ours), Side::of(theirs), &|_| false).is_none()
}
