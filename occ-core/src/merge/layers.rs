use std::{collections::BTreeSet, fmt, sync::Arc};

use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    Layer, Merged, Proposal,
    apply::Applier,
    last_writers::LastWriters,
    protection::{OVERRIDE, Protection, violation},
};
use crate::{
    Finding, Findings, Limits,
    format::{Format, Json},
    model::{Pointer, pattern::Patterns},
};

/// How a layer's list combines with the one below it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ListMerge {
    /// The higher list replaces the lower.
    #[default]
    Replace,
    /// The higher list's items follow the lower's.
    Append,
    /// Items that agree in these fields are merged; the others are appended.
    ByKey(Vec<String>),
}

impl ListMerge {
    /// Merges the items that agree in these fields.
    pub fn by_key(fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::ByKey(fields.into_iter().map(Into::into).collect())
    }
}

type CheckFn = dyn Fn(&Proposal<'_>) -> Findings + Send + Sync;

#[derive(Clone)]
pub(crate) struct Check(Arc<CheckFn>);

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Check(..)")
    }
}

/// What holds against users' values, whether they come as overrides or as edits of the target.
#[derive(Clone, Debug, Default)]
pub(crate) struct Defences {
    pub(crate) protection: Protection,
    checks: Vec<Check>,
}

impl Defences {
    pub(crate) fn is_empty(&self) -> bool {
        self.protection.is_empty() && self.checks.is_empty()
    }

    pub(crate) fn check(&self, values: &Value, removals: &[Pointer], is_whole: bool) -> Findings {
        let proposal = Proposal {
            values,
            removals,
            is_whole,
            protection: &self.protection,
        };
        self.checks
            .iter()
            .flat_map(|check| check.0(&proposal))
            .collect()
    }
}

/// Layers in rising precedence, and the rules for merging them.
///
/// Maps merge key by key; anything else replaces what was there. Paths are JSON Pointers in which `*` is
/// any one key or index, `**` any depth, and `[name=api]` the list item whose `name` is `api`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Layers {
    pub(crate) format: Arc<dyn Format>,
    pub(crate) limits: Limits,
    pub(crate) defences: Defences,
    layers: Vec<Layer>,
    overrides: Vec<Layer>,
    lists: Patterns<ListMerge>,
    findings: Findings,
}

impl Default for Layers {
    fn default() -> Self {
        Self::in_format(Json)
    }
}

impl Layers {
    /// No layers yet. Text layers are read as JSON.
    pub fn new() -> Self {
        Self::default()
    }

    /// No layers yet. The format reads text layers, and gives typed layers its spelling of keys and values.
    pub fn in_format(format: impl Format) -> Self {
        let (limits, defences, layers, overrides, lists, findings) = Default::default();
        Self {
            format: Arc::new(format),
            limits,
            defences,
            layers,
            overrides,
            lists,
            findings,
        }
    }

    /// Adds a layer from any `Serialize` value, above those added so far.
    pub fn layer(self, name: impl Into<String>, values: &(impl Serialize + ?Sized)) -> Self {
        self.push(Layer::new(name, values))
    }

    /// Adds any kind of layer.
    pub fn push(mut self, layer: Layer) -> Self {
        if layer.is_override {
            &mut self.overrides
        } else {
            &mut self.layers
        }
        .push(layer);
        self
    }

    /// Protects these paths and all below them against layers added later, and against every override.
    ///
    /// They can be neither set nor lost by replacing or removing a parent. A protected list item also
    /// keeps its index.
    pub fn protect(mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for path in paths {
            self.findings.keep(
                self.defences
                    .protection
                    .denied
                    .insert(path.as_ref(), self.layers.len()),
            );
        }
        self
    }

    /// Protects one place, whose keys may look like wildcards, against overrides.
    pub(crate) fn protect_exact(mut self, place: &Pointer) -> Self {
        self.defences
            .protection
            .denied
            .insert_exact(place, OVERRIDE);
        self
    }

    /// Lets overrides touch only these paths and what is below them. Calls add up, and
    /// [`protect`](Self::protect) still holds within them.
    pub fn allow_only(mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let allowed = self.defences.protection.allowed.get_or_insert_default();
        for path in paths {
            self.findings.keep(allowed.insert(path.as_ref(), ()));
        }
        self
    }

    /// Runs a check of your own on each override.
    pub fn check(
        mut self,
        check: impl Fn(&Proposal<'_>) -> Findings + Send + Sync + 'static,
    ) -> Self {
        self.defences.checks.push(Check(Arc::new(check)));
        self
    }

    /// Chooses how the lists at a path are merged.
    pub fn list(mut self, path: &str, merge: ListMerge) -> Self {
        self.findings.keep(self.lists.insert(path, merge));
        self
    }

    /// Changes the limits on each layer.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Merges the layers, or reports everything that is wrong with all of them.
    pub fn merge(mut self) -> Result<Merged, Findings> {
        let mut findings = std::mem::take(&mut self.findings);
        let mut merged = Merged::new(Value::Object(Map::new()));
        let ordinary = self.layers.len();
        let mut last_writers = LastWriters::default();
        for mut layer in std::mem::take(&mut self.layers)
            .into_iter()
            .chain(std::mem::take(&mut self.overrides))
        {
            let found = self.apply(&mut layer, &mut merged, ordinary, &mut last_writers);
            let lines = if found.is_empty() {
                Default::default()
            } else {
                layer.lines(&*self.format)
            };
            findings.extend(
                found
                    .on_lines(&lines)
                    .map(|finding| finding.in_layer(&layer.name)),
            );
            merged.layers.push(layer.name);
        }
        merged.warnings = findings.into_warnings()?;
        Ok(merged)
    }

    fn apply(
        &self,
        layer: &mut Layer,
        merged: &mut Merged,
        ordinary: usize,
        last_writers: &mut LastWriters,
    ) -> Findings {
        let mut findings = Findings::new();
        let prepared = layer.prepare(&*self.format, &self.limits, &mut findings);
        let (index, first_write) = (merged.layers.len(), merged.log.len());
        let position = if layer.is_override { OVERRIDE } else { index };
        let mut reach = self.defences.protection.reach_of(position);
        if layer.replaces_all || index == 0 {
            reach.add_everything();
        } else {
            reach.add_changes(
                &merged.document,
                prepared.values.as_ref(),
                &prepared.removals,
            );
        }
        let before = reach.protected_values(&merged.document);

        let mut violations = BTreeSet::new();
        // Naming a protected key is refused even with today's value: that value may change, and some
        // programs add up repeated keys. A layer's list indexes are not the document's, so lists are
        // judged by their effect alone.
        if let Some(values) = prepared.values.as_ref().filter(|_| !layer.replaces_all) {
            violations.extend(
                self.defences
                    .protection
                    .values_for(position, values, false)
                    .into_places(),
            );
        }
        if layer.is_override {
            let (nothing, is_whole) = (
                Value::Object(Map::new()),
                layer.replaces_all && prepared.values.is_some(),
            );
            findings.extend(self.defences.check(
                prepared.values.as_ref().unwrap_or(&nothing),
                &prepared.removals,
                is_whole,
            ));
        }

        let mut applier = Applier {
            layer: index,
            log: &mut merged.log,
            findings: &mut findings,
        };
        prepared
            .removals
            .into_iter()
            .for_each(|place| applier.remove(&mut merged.document, place));
        match prepared.values {
            None => {}
            Some(values) if layer.replaces_all || index == 0 => {
                applier.replace(&mut merged.document, values, Pointer::root());
            }
            Some(values)
                if !values.is_object()
                    && merged
                        .document
                        .as_object()
                        .is_some_and(|map| !map.is_empty()) =>
            {
                findings.push(Finding::error(
                    "invalid-layer",
                    "the layer is not a map",
                    "give keys with values",
                ));
            }
            Some(values) => applier.merge(
                &mut merged.document,
                values,
                Pointer::root(),
                &self.lists.root(),
            ),
        }

        violations.extend(before.changes(&reach.protected_values(&merged.document)));
        findings.extend(violations.iter().map(violation));
        if layer.is_override && !layer.replaces_all {
            for (place, below) in merged.changed_since(first_write, ordinary, last_writers) {
                if !violations.contains(&place) {
                    let is_default = below == "defaults"
                        || merged.layers.first().is_some_and(|lowest| lowest == below);
                    let message = format!("this replaces a value that the layer `{below}` set");
                    let finding = Finding::warning(
                        "replaces-generated",
                        message,
                        "remove it if that is not intended",
                    );
                    findings.push(finding.at(place).routine_if(is_default));
                }
            }
        }
        findings
    }
}
