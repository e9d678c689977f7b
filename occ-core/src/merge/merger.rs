//! Taking one layer after another into the document, and judging each against the guards.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{
    Layer, Merged,
    apply::Applier,
    edit::Edits,
    guards::{Guards, UsersChange},
    last_writers::LastWriters,
    log::Write,
    node::{Node, NodeMut},
    protection::{AffectedParts, Precedence, keeps_all_scalars, violation},
    remove::locate_removals,
    rules::MergeRule,
    spellings::{self, Settings},
};
use crate::{
    Finding, Findings, Limits,
    format::{
        Format, TextLayout, has_repeated_maps,
        order::{Positions, Side},
    },
    model::{Pointer, pattern::Patterns},
};

/// A merge that is under way.
pub(super) struct Merger<'a> {
    format: &'a dyn Format,
    limits: &'a Limits,
    rules: &'a Patterns<MergeRule>,
    merged: Merged,
    positions: Positions,
    last_writers: LastWriters,
}

/// All that one layer does. It has either `given` values or `edits`, since a layer with both is split in two.
struct Changes {
    removals: Vec<Pointer>,
    given: Option<Node>,
    edits: Edits,
    /// Whether the values take the place of the whole document.
    is_whole: bool,
}

static NO_LAYOUT: TextLayout = TextLayout::new();

impl Changes {
    /// What the layer sets, if anything.
    fn values(&self) -> Option<Side<'_>> {
        if let Some(given) = &self.given {
            return Some(Side::new(&given.value, &given.layout));
        }
        if self.edits.located.is_empty() {
            return None;
        }
        Some(Side::new(&self.edits.values, &NO_LAYOUT))
    }

    /// The places from which the layer takes away what was there.
    fn emptied_places(&self) -> Vec<Pointer> {
        let mut places = self.removals.clone();
        for edit in &self.edits.located {
            if !edit.adds_items() {
                places.push(edit.place.clone());
            }
        }
        places
    }
}

impl<'a> Merger<'a> {
    pub(super) fn new(
        format: &'a dyn Format,
        limits: &'a Limits,
        rules: &'a Patterns<MergeRule>,
        ordinary_layers: usize,
    ) -> Self {
        Self {
            format,
            limits,
            rules,
            merged: Merged::new(ordinary_layers, has_repeated_maps(format)),
            positions: Positions::default(),
            last_writers: LastWriters::default(),
        }
    }

    pub(super) fn merged(&self) -> &Merged {
        &self.merged
    }

    pub(super) fn into_merged(self) -> Merged {
        self.merged
    }

    /// Merges one more layer, and gives its findings. A layer that is refused is merged all the same, so that the
    /// layers above it can be judged too.
    pub(super) fn add(&mut self, mut layer: Layer, guards: &Guards) -> Findings {
        let mut findings = Findings::new();
        let changes = self.changes_of(&mut layer, &mut findings);
        let first_write = self.merged.log.len();

        let violations = if layer.is_override {
            self.apply_override(changes, guards, &mut findings)
        } else {
            let precedence = Precedence::Ordinary(self.merged.layers.len());
            let winners = self.winners_among(&changes);
            self.apply_protected(changes, &winners, precedence, guards, &mut findings)
        };
        findings.extend(violations.iter().map(violation));
        if layer.is_override && !layer.replaces_all {
            findings.extend(self.replacements_since(first_write, &violations));
        }

        // Finding the lines reads the text once more, so it is done only if they are needed.
        if !findings.is_empty() {
            findings = findings.on_lines(&layer.lines(self.format));
        }
        let findings = findings.map(|finding| finding.in_layer(&layer.name));
        self.merged.layers.push(layer.name);
        findings
    }

    fn changes_of(&mut self, layer: &mut Layer, findings: &mut Findings) -> Changes {
        let given = layer.take_values(self.format, self.limits, &mut self.positions, findings);
        let edits = std::mem::take(&mut layer.edits);
        let edits = Edits::locate(edits, &self.merged, self.format, self.limits, findings);
        if layer.is_override && !edits.located.is_empty() {
            findings.extend(self.format.doubts(&edits.values));
        }
        let document = &self.merged.document;
        Changes {
            removals: locate_removals(&layer.removals, document, self.format, findings),
            is_whole: layer.replaces_all && given.is_some(),
            given,
            edits,
        }
    }

    /// Applies a user's changes under all guards, and gives the protected places that they name or change.
    fn apply_override(
        &mut self,
        changes: Changes,
        guards: &Guards,
        findings: &mut Findings,
    ) -> BTreeSet<Pointer> {
        let no_values = Value::Object(Map::new());
        let values = changes
            .values()
            .unwrap_or(Side::new(&no_values, &NO_LAYOUT));
        let change = UsersChange {
            values: values.value,
            layout: values.layout,
            removals: &changes.emptied_places(),
            is_whole: changes.is_whole,
        };
        findings.extend(guards.objections_to(&change, &self.merged));

        findings
            .extend(Settings::of(values.value, values.layout, self.format).warnings_about_losers());

        let named = self.keys_that_may_become_lookalikes(&changes);
        let before = guards.state_of(&self.merged.document, &self.merged.layout, named);
        let winners = self.winners_among(&changes);
        let violations =
            self.apply_protected(changes, &winners, Precedence::Override, guards, findings);

        let document = &self.merged.document;
        let layout = &self.merged.layout;
        if !winners.is_empty() {
            findings.extend(
                self.format
                    .doubts_about_position(document, layout, &winners),
            );
        }
        before.add_objections(document, layout, &violations, findings);
        violations
    }

    /// Applies a layer's changes, and gives the protected places that they name or change.
    fn apply_protected(
        &mut self,
        changes: Changes,
        winners: &BTreeSet<Pointer>,
        precedence: Precedence,
        guards: &Guards,
        findings: &mut Findings,
    ) -> BTreeSet<Pointer> {
        let mut violations = BTreeSet::new();
        // Naming a protected key is refused even with today's value: that value may change, and some programs add up
        // repeated keys. A layer's list indexes are not the document's, so lists are judged by their effect alone.
        if let Some(values) = changes.values()
            && !changes.is_whole
        {
            violations.extend(guards.protection.places_named_by(precedence, values.value));
        }

        let parts = self.parts_affected_by(&changes, precedence, guards);
        let before = parts.protected_values(&self.merged.document, &self.merged.layout);
        self.apply(changes, findings);
        self.let_win(winners);
        let after = parts.protected_values(&self.merged.document, &self.merged.layout);
        violations.extend(before.changes(&after));
        violations
    }

    fn parts_affected_by<'g>(
        &self,
        changes: &Changes,
        precedence: Precedence,
        guards: &'g Guards,
    ) -> AffectedParts<'g> {
        let root = guards.protection.cursor_against(precedence);
        if !self.changes_only_what_it_names(changes) {
            return AffectedParts::whole_document(root);
        }
        let values = changes.values().map(|values| values.value);
        AffectedParts::named_by(root, &self.merged.document, values, &changes.removals)
    }

    /// Whether it is enough to look at the keys in a layer, which keeps the cost of a small layer small.
    fn changes_only_what_it_names(&self, changes: &Changes) -> bool {
        !self.replaces_document(changes)
            && changes.edits.located.is_empty()
            && !self.format.has_several_documents()
            // Such a format may remove the other spellings of a key.
            && self.format.keys().is_none()
            && !self.rules.root().can_reach(|rule| matches!(rule, MergeRule::ReplaceWhole))
    }

    /// The layer's own keys, or null if it can turn other keys into lookalikes too.
    fn keys_that_may_become_lookalikes(&self, changes: &Changes) -> Value {
        if let Some(given) = &changes.given
            && self.changes_only_what_it_names(changes)
            && changes.removals.is_empty()
            // An element's attributes decide which patterns hold for its other keys.
            && self.format.text_key().is_none()
            && keeps_all_scalars(&self.merged.document, &given.value)
        {
            return given.value.clone();
        }
        Value::Null
    }

    /// The first layer has nothing to be merged into, so it becomes the document too.
    fn replaces_document(&self, changes: &Changes) -> bool {
        changes.is_whole || self.merged.layers.is_empty()
    }

    /// The places that a layer sets and that must win over other spellings of their settings.
    fn winners_among(&self, changes: &Changes) -> BTreeSet<Pointer> {
        match changes.values() {
            Some(values) if !self.replaces_document(changes) => {
                let settings = Settings::of(values.value, values.layout, self.format);
                settings.winners().cloned().collect()
            }
            _ => BTreeSet::new(),
        }
    }

    fn apply(&mut self, changes: Changes, findings: &mut Findings) {
        let replaces_document = self.replaces_document(&changes);
        let mut root = NodeMut::new(&mut self.merged.document, &mut self.merged.layout);
        let mut applier = Applier {
            layer: self.merged.layers.len(),
            repeats_keys: self.format.repeats_keys(),
            text_key: self.format.text_key(),
            keys: self.format.keys(),
            log: &mut self.merged.log,
            findings,
        };

        applier.remove(root.reborrow(), &changes.removals);
        if let Some(given) = changes.given {
            let has_keys = root.value.as_object().is_some_and(|map| !map.is_empty());
            if replaces_document {
                *root.layout = given.layout;
                let replaced = std::mem::replace(root.value, given.value);
                applier.record(Pointer::root(), Some(replaced));
            } else if has_keys && !given.value.is_object() {
                let message = "this is a list or a single value, but the file consists of keys";
                let finding = Finding::error("invalid-layer", message, "give keys with values");
                applier.findings.push(finding);
            } else if self.format.has_several_documents() && given.value.is_object() {
                if given.value.as_object().is_some_and(|keys| !keys.is_empty()) {
                    let message = "this has keys, but the file is a list of documents";
                    let remedy = "name the document too, as in `0.server.port` under `setFlat`, or `/0/server` under `put`";
                    applier
                        .findings
                        .push(Finding::error("invalid-layer", message, remedy));
                }
            } else {
                applier.merge(root.reborrow(), given, Pointer::root(), &self.rules.root());
            }
        }
        applier.edit(root, changes.edits.located, self.rules, &mut self.positions);
    }

    /// Removes the other spellings of the settings at `winners`, and logs that.
    fn let_win(&mut self, winners: &BTreeSet<Pointer>) {
        if winners.is_empty() {
            return;
        }
        let layer = self.merged.layers.len();
        let root = NodeMut::new(&mut self.merged.document, &mut self.merged.layout);
        for other in spellings::let_win(winners, root, self.format, &mut self.positions) {
            self.merged
                .log
                .push(Write::new(other.place, layer, Some(other.value)));
        }
    }

    /// A warning for each value of an ordinary layer that the writes from `first_write` on have changed.
    fn replacements_since(&mut self, first_write: usize, refused: &BTreeSet<Pointer>) -> Findings {
        let merged = &self.merged;
        let (earlier_writes, new_writes) = merged.log.split_at(first_write);
        let mut replacements = Vec::new();
        for write in new_writes {
            let Some(place) = write.changed_place(&merged.document) else {
                continue;
            };
            self.last_writers.catch_up(earlier_writes);
            if let Some(layer) = self.last_writers.of(&place)
                && layer < merged.ordinary_layers
                && !refused.contains(&place)
            {
                let layer = &merged.layers[layer];
                replacements.push(Replacement { place, layer });
            }
        }
        replacements.sort_unstable();

        let mut warnings = Findings::new();
        for Replacement { place, layer } in replacements {
            let message = format!("this replaces a value that the layer `{layer}` set");
            let remedy = "remove it if that is not intended";
            let warning = Finding::warning("replaces-generated", message, remedy);
            // Users override defaults every day, so that deserves no event.
            let is_default = layer == "defaults" || layer == merged.layers[0];
            warnings.push(warning.at(place).routine_if(is_default));
        }
        warnings
    }
}

/// A value that an override has changed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Replacement<'a> {
    place: Pointer,
    /// The name of the ordinary layer that had set it.
    layer: &'a str,
}
