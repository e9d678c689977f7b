//! What holds against users' values, whether they come as overrides or as edits of the target.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    panic::AssertUnwindSafe,
    sync::Arc,
};

use serde_json::Value;

use super::{
    Merged, Proposal,
    directives::Directives,
    fixed_ends::{Ends, FixedEnds},
    line_order::LineOrder,
    locate::Locator,
    protection::{Precedence, Protection, violation},
    references::{self, broken::Lookups, secrets::Exposures},
    secret_items::{self, IndexedItem},
    spellings::Settings,
};
use crate::{
    Finding, Findings,
    format::{Format, Parsed, TextLayout, order::Side},
    model::Pointer,
};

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
    /// For each of those, the path that leads to it whatever siblings users add.
    indexed_paths: BTreeMap<Pointer, Pointer>,
}

/// An override, or a file that was edited by hand.
pub(super) struct UsersChange<'a> {
    pub(super) values: &'a Value,
    pub(super) layout: &'a TextLayout,
    pub(super) removals: &'a [Pointer],
    /// Whether the values take the place of the whole document.
    pub(super) is_whole: bool,
}

impl Guards {
    pub(super) fn new(format: Arc<dyn Format>) -> Self {
        Self {
            protection: Protection::new(Arc::clone(&format)),
            format,
            checks: Vec::new(),
            fixed_ends: FixedEnds::default(),
            secret_places: BTreeSet::new(),
            indexed_paths: BTreeMap::new(),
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

    /// The path by which one of the author's secrets is put into the merged document.
    pub(crate) fn path_of_secret(&self, path: &Pointer) -> Pointer {
        self.indexed_paths.get(path).unwrap_or(path).clone()
    }

    /// Adds what follows from the author's merged layers, before any override is judged.
    pub(super) fn complete(&mut self, merged: &Merged) {
        for path in &self.secret_places {
            let indexed = secret_items::with_indexes(path, &merged.document, &*self.format);
            self.indexed_paths.insert(path.clone(), indexed);
        }
        let protected = self.protection.values(&merged.document, &merged.layout);
        let places: Vec<Pointer> = protected.into_places().collect();
        self.protect_sources_of(&places, merged);

        let mut conditions = BTreeSet::new();
        if let Some(keys) = self.format.keys() {
            for place in places.iter().chain(&self.secret_places) {
                conditions.extend(keys.conditions_of(place));
            }
        }
        for condition in conditions {
            self.protection.deny_in_its_document(&condition);
        }
    }

    /// Protects each value that the program puts into one of these, as in `path = %(base)s/data`.
    fn protect_sources_of(&mut self, places: &[Pointer], merged: &Merged) {
        let root = Side::new(&merged.document, &merged.layout);
        let sources = references::sources_of(places, root, &*self.format);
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
    }

    /// Which of the document's references lead somewhere.
    pub(super) fn lookups_in(&self, merged: &Merged) -> Lookups {
        let root = Side::new(&merged.document, &merged.layout);
        Lookups::of(root, &self.secret_places, &*self.format)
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

    /// Notes what a change could alter without naming it: by moving values, or by leading a placeholder elsewhere.
    /// `named` has the only keys at which the change can make a lookalike, or is null if it can make one anywhere.
    pub(super) fn state_of(
        &self,
        document: &Value,
        layout: &TextLayout,
        named: Value,
    ) -> StateBefore<'_> {
        let mut secret_items = Vec::new();
        for path in self.indexed_paths.values() {
            secret_items.extend(secret_items::indexed_items(path, document));
        }
        StateBefore {
            guards: self,
            secret_items,
            lookalikes: self.protection.lookalikes_in(document, &named),
            named,
            ends: self.fixed_ends.of(document),
            winners: self.protected_winners(document, layout),
            lines: self.line_order(document, layout),
            exposures: self.exposures_in(document, layout),
        }
    }

    fn exposures_in(&self, document: &Value, layout: &TextLayout) -> Exposures {
        Exposures::of(
            Side::new(document, layout),
            &self.indexed_paths.values().cloned().collect(),
            &*self.format,
        )
    }

    fn line_order(&self, document: &Value, layout: &TextLayout) -> LineOrder {
        LineOrder::of(document, layout, &*self.format, &self.protection)
    }

    /// For each protected setting, the place that the program goes by.
    fn protected_winners(&self, document: &Value, layout: &TextLayout) -> BTreeSet<Pointer> {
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
        let state = self.state_of(&present.document, &present.layout, Value::Null);

        let mut findings: Findings = violations.iter().map(violation).collect();
        findings.extend(self.objections_to(&change, present));
        state.add_objections(&edited.document, &edited.layout, &violations, &mut findings);
        findings
    }
}

fn lookalike(place: &Pointer) -> Finding {
    let message = "programs may take this for a key that the operator manages";
    let remedy = "remove it; if a field of the spec controls that key, use that";
    Finding::error("protected-key", message, remedy).at(place)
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
    secret_items: Vec<IndexedItem>,
    lookalikes: BTreeMap<Pointer, Value>,
    /// The keys among which lookalikes are searched for, or null for all.
    named: Value,
    /// For each protected setting, the place that the program went by.
    winners: BTreeSet<Pointer>,
    lines: LineOrder,
    exposures: Exposures,
}

impl StateBefore<'_> {
    /// Adds what has moved although it must not, and which secrets would newly show. If protected values were changed
    /// too, which is reported already, their order is not looked at.
    pub(super) fn add_objections(
        &self,
        document: &Value,
        layout: &TextLayout,
        violations: &BTreeSet<Pointer>,
        findings: &mut Findings,
    ) {
        for ends in &self.ends {
            findings.keep(ends.check(document));
        }
        for item in &self.secret_items {
            findings.keep(item.check(document));
        }
        // A change may name an item by its index, so only the merged document shows which patterns the item fits.
        for (place, value) in self.guards.protection.lookalikes_in(document, &self.named) {
            if self.lookalikes.get(&place) != Some(&value) {
                findings.push(lookalike(&place));
            }
        }
        let exposures = self.guards.exposures_in(document, layout);
        findings.extend(exposures.refuse_those_not_in(&self.exposures));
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
