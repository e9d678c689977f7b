//! Collecting the layers of one document, and the rules for merging them.

use std::sync::Arc;

use serde::Serialize;

use super::{
    Layer, ListMerge, Merged, Proposal, guards::Guards, merger::Merger, protection::Precedence,
    rules::MergeRule,
};
use crate::{
    Findings, Limits,
    format::Format,
    model::{Pointer, pattern::Patterns},
};

/// Layers in rising precedence, and the rules for merging them.
///
/// Maps merge key by key; anything else replaces what was there. Paths are JSON Pointers in which `*` is any one key or
/// index or a part of a key, `**` any depth, and `[name=api]` the list item whose `name` is `api`.
///
/// The builder methods never fail. A mistake, such as a malformed path, is reported by [`merge`](Self::merge).
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Layers {
    pub(crate) format: Arc<dyn Format>,
    limits: Limits,
    guards: Guards,
    /// The ordinary layers. They all merge before the overrides.
    layers: Vec<Layer>,
    overrides: Vec<Layer>,
    rules: Patterns<MergeRule>,
    /// The mistakes in the calls so far.
    findings: Findings,
}

impl Layers {
    /// No layers yet. The format reads text layers, and gives typed layers its spelling of keys and values.
    pub(crate) fn new(format: impl Format) -> Self {
        let format: Arc<dyn Format> = Arc::new(format);
        Self {
            guards: Guards::new(Arc::clone(&format)),
            format,
            limits: Limits::default(),
            layers: Vec::new(),
            overrides: Vec::new(),
            rules: Patterns::default(),
            findings: Findings::new(),
        }
    }

    /// Adds a layer from any `Serialize` value, above those added so far.
    pub(crate) fn layer(self, name: impl Into<String>, values: &(impl Serialize + ?Sized)) -> Self {
        self.push(Layer::new(name, values))
    }

    /// Adds any kind of layer.
    pub(crate) fn push(mut self, layer: Layer) -> Self {
        if layer.is_override {
            self.overrides.extend(layer.split_off_edits());
        } else {
            self.layers.extend(layer.split_off_edits());
        }
        self
    }

    /// The position that the next ordinary layer gets.
    pub(crate) fn next_position(&self) -> usize {
        self.layers.len()
    }

    /// Puts a layer of plain values in the place of an earlier one.
    pub(crate) fn exchange(&mut self, position: usize, layer: Layer) {
        self.layers[position] = layer;
    }

    /// Protects these paths and all below them against layers added later, and against every override.
    ///
    /// They can be neither set nor lost by replacing or removing a parent. A protected list item also
    /// keeps its index.
    pub(crate) fn protect(mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let next_layer = Precedence::Ordinary(self.layers.len());
        for path in paths {
            self.findings
                .keep(self.guards.protection.deny(path.as_ref(), next_layer));
        }
        self
    }

    /// Protects the place of a secret against overrides. Its keys may look like wildcards.
    pub(crate) fn protect_secret(mut self, path: &Pointer) -> Self {
        self.guards.add_secret(path);
        self
    }

    /// Has the protection that one of these names has so far hold for all, since they are one setting.
    pub(crate) fn protect_together(mut self, names: &[Pointer]) -> Self {
        self.guards.protect_together(names);
        self
    }

    /// Lets overrides touch only these paths and what is below them. Calls add up, and
    /// [`protect`](Self::protect) still holds within them.
    pub(crate) fn allow_only(mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.guards.protection.allow_nothing_else();
        for path in paths {
            self.findings
                .keep(self.guards.protection.allow(path.as_ref()));
        }
        self
    }

    /// Runs a check of your own on each override. [`Proposal`] has an example.
    pub(crate) fn check(
        mut self,
        check: impl Fn(&Proposal<'_>) -> Findings + Send + Sync + 'static,
    ) -> Self {
        self.guards.add_check(Arc::new(check));
        self
    }

    /// Chooses how the lists at a path are merged.
    pub(crate) fn list(mut self, path: &str, merge: ListMerge) -> Self {
        if let ListMerge::Between { first, last } = merge {
            self.guards.fix_ends(path, first, last);
        }
        self.findings
            .keep(self.rules.insert(path, MergeRule::List(merge)));
        self
    }

    /// Has a higher layer's map at these paths replace the lower one whole. An enum needs that, since its variants
    /// would otherwise be merged into one map.
    pub(crate) fn replace_whole(
        mut self,
        paths: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        for path in paths {
            self.findings
                .keep(self.rules.insert(path.as_ref(), MergeRule::ReplaceWhole));
        }
        self
    }

    /// Changes the limits on each layer.
    pub(crate) fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    pub(crate) fn merge(self) -> Result<Merged, Findings> {
        let attempt = self.attempt();
        match attempt.refusal {
            Some(findings) => Err(findings),
            None => Ok(attempt.merged),
        }
    }

    /// Merges the layers even if some are refused, so that the caller can report its own findings with theirs.
    pub(crate) fn attempt(mut self) -> Attempt {
        let mut merger = Merger::new(&*self.format, &self.limits, &self.rules, self.layers.len());
        for layer in self.layers {
            self.findings.extend(merger.add(layer, &self.guards));
        }
        // Only now is it known what the protected values refer to.
        self.guards.complete(merger.merged());
        let has_overrides = !self.overrides.is_empty();
        let authors_lookups = has_overrides.then(|| self.guards.lookups_in(merger.merged()));
        for layer in self.overrides {
            self.findings.extend(merger.add(layer, &self.guards));
        }
        let mut merged = merger.into_merged();
        let lookups = self.guards.lookups_in(&merged);
        let mut of_the_whole = lookups.warnings(authors_lookups.as_ref());
        of_the_whole.extend(self.format.review(&merged.document));
        self.findings
            .extend(of_the_whole.map(|finding| merged.with_layer_of_value(finding)));
        let mut refusal = None;
        match self.findings.into_warnings() {
            Ok(warnings) => merged.warnings = warnings,
            Err(findings) => refusal = Some(findings),
        }
        Attempt {
            merged,
            guards: self.guards,
            refusal,
        }
    }
}

/// What has come of merging.
pub(crate) struct Attempt {
    /// It must not be used if there is a refusal, since it then holds the refused values too.
    pub(crate) merged: Merged,
    /// What hand edits of the result must pass.
    pub(crate) guards: Guards,
    /// All findings, if one of them is an error.
    pub(crate) refusal: Option<Findings>,
}
