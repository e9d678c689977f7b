//! What holds against users' values, whether they come as overrides or as edits of the target.

use std::{collections::BTreeSet, fmt, panic::AssertUnwindSafe, sync::Arc};

use serde_json::Value;

use super::{
    Merged, Proposal,
    directives::Directives,
    fixed_ends::{Ends, FixedEnds},
    line_order::LineOrder,
    locate::Locator,
    placeholders::{self, Exposure},
    protection::{Precedence, Protection, violation},
    references::references_in,
    secret_holders::SecretHolders,
    twins::Settings,
};
use crate::{
    Finding, Findings,
    format::{Format, Layout, Parsed},
    model::{Pointer, value::same},
};

const PROTECTED_REFERENCE: &str = "protected-reference";

pub(super) type Check = dyn Fn(&Proposal<'_>) -> Findings + Send + Sync;

/// Everything that a user's change must pass: protection, the author's own checks, the fixed ends of lists, and the ban on
/// directives and on references to secrets.
#[derive(Clone)]
pub(crate) struct Guards {
    format: Arc<dyn Format>,
    pub(super) protection: Protection,
    checks: Vec<Arc<Check>>,
    fixed_ends: FixedEnds,
    /// Where the author has put secrets.
    secret_places: BTreeSet<Pointer>,
}

/// An override, or a file that was edited by hand.
pub(super) struct UsersChange<'a> {
    pub(super) values: &'a Value,
    pub(super) layout: &'a Layout,
    pub(super) removals: &'a [Pointer],
    /// Whether the values take the place of the whole document.
    pub(super) is_whole: bool,
}

impl UsersChange<'_> {
    /// Whether this is a whole new document that only repeats what is at this place already.
    fn repeats(&self, place: &Pointer, present: &Merged) -> bool {
        match (place.get(self.values), place.get(&present.document)) {
            (Some(theirs), Some(ours)) => self.is_whole && same(theirs, ours),
            _ => false,
        }
    }
}

impl Guards {
    pub(super) fn new(format: Arc<dyn Format>) -> Self {
        Self {
            protection: Protection::new(Arc::clone(&format)),
            format,
            checks: Vec::new(),
            fixed_ends: FixedEnds::default(),
            secret_places: BTreeSet::new(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.protection.is_empty() && self.checks.is_empty() && self.fixed_ends.is_empty()
    }

    /// Whether deleting the file would lose something that users may not change.
    pub(crate) fn guard_something_in(&self, merged: &Merged) -> bool {
        let protected = self.protection.values(&merged.document, &merged.layout);
        !protected.is_empty() || !self.fixed_ends.of(&merged.document).is_empty()
    }

    pub(super) fn add_check(&mut self, check: Arc<Check>) {
        self.checks.push(check);
    }

    pub(super) fn fix_ends(&mut self, path: &str, first: usize, last: usize) {
        self.fixed_ends.add(path, first, last);
    }

    pub(super) fn add_secret(&mut self, path: &Pointer) {
        let place = Locator::new(&Value::Null, &*self.format).respell(path);
        self.protection.deny_one(&place);
        self.secret_places.insert(place);
    }

    /// Protects all of these names of one setting against overrides, if one of them is protected.
    pub(super) fn protect_together(&mut self, names: &[Pointer]) {
        if names.iter().any(|name| self.protection.covers(name)) {
            for name in names {
                self.protection.deny_one(name);
            }
        }
    }

    /// Protects each value that the program puts into a protected one, as in `path = %(base)s/data`.
    pub(super) fn protect_references(&mut self, merged: &Merged) {
        let protected = self.protection.values(&merged.document, &merged.layout);
        let mut pending: Vec<Pointer> = protected.into_places().collect();
        let sources = placeholders::sources_of(&pending, &merged.document, &*self.format);
        for place in &sources.places {
            self.protection.deny_one(place);
        }
        for pattern in &sources.patterns {
            if self
                .protection
                .deny(pattern.as_str(), Precedence::Override)
                .is_err()
            {
                // The name is no pattern, so nothing says which keys it may become.
                self.protection.deny_one(&Pointer::root());
            }
        }
        if merged.layout.is_empty() {
            return;
        }
        let mut known: BTreeSet<Pointer> = pending.iter().cloned().collect();
        while let Some(place) = pending.pop() {
            let Some(value) = place.get(&merged.document) else {
                continue;
            };
            for reference in references_in(value, merged.layout.at(&place), &place) {
                let is_new = known.insert(reference.to.clone());
                if is_new {
                    self.protection.deny_one(&reference.to);
                    pending.push(reference.to);
                }
            }
        }
    }

    /// What is wrong with a change in itself, whatever its effect on the `present` values.
    pub(super) fn objections_to(&self, change: &UsersChange<'_>, present: &Merged) -> Findings {
        let proposal = Proposal {
            values: change.values,
            removals: change.removals,
            is_whole: change.is_whole,
            protection: AssertUnwindSafe(&self.protection),
        };
        let mut findings = Findings::new();
        for check in &self.checks {
            findings.extend(check(&proposal));
        }
        findings.extend(self.refuse_directives(change, present));
        findings.extend(self.refuse_lookalikes(change, present));
        findings.extend(self.refuse_references_to_secrets(change, present));
        findings
    }

    /// A whole new document may repeat the author's directives. No other change may hold any.
    fn refuse_directives(&self, change: &UsersChange<'_>, present: &Merged) -> Findings {
        let format = &*self.format;
        let mut directives = Directives::in_document(change.values, change.layout, format);
        if change.is_whole && !directives.is_empty() {
            let authors = Directives::in_document(&present.document, &present.layout, format);
            directives = directives.without(&authors);
        }
        directives.refusals()
    }

    fn refuse_lookalikes(&self, change: &UsersChange<'_>, present: &Merged) -> Findings {
        let mut findings = Findings::new();
        for place in self
            .protection
            .lookalikes_in(change.values, &present.document)
        {
            if !change.repeats(&place, present) {
                let message = "programs may take this for a key that the operator manages";
                let remedy = "remove it; if a field of the spec controls that key, use that";
                findings.push(Finding::error("protected-key", message, remedy).at(place));
            }
        }
        findings
    }

    fn refuse_references_to_secrets(&self, change: &UsersChange<'_>, present: &Merged) -> Findings {
        let mut findings = Findings::new();
        let references = references_in(change.values, change.layout, &Pointer::root());
        if references.is_empty() || self.secret_places.is_empty() {
            return findings;
        }
        let holders = SecretHolders::of(&self.secret_places, present, &*self.format);
        for reference in references {
            if let Some(holder) = holders.reached_by(&reference)
                && !change.repeats(&reference.from, present)
            {
                findings.push(reference_to(Some(holder)).at(reference.from));
            }
        }
        findings
    }

    /// Notes what a change could alter without naming it: by moving values, or by leading a placeholder elsewhere.
    pub(super) fn state_of(&self, document: &Value, layout: &Layout) -> StateBefore<'_> {
        StateBefore {
            guards: self,
            ends: self.fixed_ends.of(document),
            winners: self.protected_winners(document, layout),
            lines: self.line_order(document, layout),
            exposures: self.exposures_in(document),
        }
    }

    fn exposures_in(&self, document: &Value) -> Vec<Exposure> {
        placeholders::exposures_in(document, &self.secret_places, &*self.format)
    }

    fn line_order(&self, document: &Value, layout: &Layout) -> LineOrder {
        LineOrder::of(document, layout, &*self.format, &self.protection)
    }

    /// For each protected setting, the place that the program goes by.
    fn protected_winners(&self, document: &Value, layout: &Layout) -> BTreeSet<Pointer> {
        let mut winners = BTreeSet::new();
        for place in Settings::of(document, layout, &*self.format).winners() {
            if self.protection.covers(place) {
                winners.insert(place.clone());
            }
        }
        winners
    }

    /// Everything that is wrong with a file that was edited by hand.
    pub(crate) fn objections_to_edit(&self, edited: &Parsed, present: &Merged) -> Findings {
        let before = self.protection.values(&present.document, &present.layout);
        let after = self.protection.values(&edited.document, &edited.layout);
        let violations = before.changes(&after);
        let change = UsersChange {
            values: &edited.document,
            layout: &edited.layout,
            removals: &[],
            is_whole: true,
        };
        let state = self.state_of(&present.document, &present.layout);

        let mut findings: Findings = violations.iter().map(violation).collect();
        findings.extend(self.objections_to(&change, present));
        state.add_objections(&edited.document, &edited.layout, &violations, &mut findings);
        findings
    }
}

/// `secret` is `None` if the reference cannot be resolved.
fn reference_to(secret: Option<&Pointer>) -> Finding {
    let (message, remedy) = match secret {
        Some(secret) => (
            format!("the value refers to {secret}, which holds a secret"),
            "remove the reference",
        ),
        None => (
            "nobody can tell where this value's references lead, and the file holds a secret"
                .to_owned(),
            "write each name out in full, and let fewer values refer to each other",
        ),
    };
    Finding::error(PROTECTED_REFERENCE, message, remedy)
}

impl fmt::Debug for Guards {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guards")
            .field("protection", &self.protection)
            .finish_non_exhaustive()
    }
}

/// The order and the references that a document had before a user's change.
pub(super) struct StateBefore<'a> {
    guards: &'a Guards,
    ends: Vec<Ends>,
    /// For each protected setting, the place that the program went by.
    winners: BTreeSet<Pointer>,
    lines: LineOrder,
    exposures: Vec<Exposure>,
}

impl StateBefore<'_> {
    /// What has moved although it must not, and which secrets would newly show. If protected values were changed too, which is reported already, their order
    /// is not looked at.
    pub(super) fn add_objections(
        &self,
        document: &Value,
        layout: &Layout,
        violations: &BTreeSet<Pointer>,
        findings: &mut Findings,
    ) {
        for ends in &self.ends {
            findings.keep(ends.check(document));
        }
        let exposures = self.guards.exposures_in(document);
        let mut refused_already = BTreeSet::new();
        for finding in findings.iter() {
            if finding.code() == PROTECTED_REFERENCE {
                refused_already.extend(finding.place().map(str::to_owned));
            }
        }
        for exposure in placeholders::new_exposures(&self.exposures, exposures) {
            if refused_already.contains(exposure.place.as_str()) {
                continue;
            }
            findings.push(reference_to(exposure.secret.as_ref()).at(exposure.place));
        }
        if violations.is_empty() {
            let winners = self.guards.protected_winners(document, layout);
            findings.extend(winners.difference(&self.winners).map(violation));
            findings.extend(
                self.lines
                    .objections_to(&self.guards.line_order(document, layout)),
            );
        }
    }
}
