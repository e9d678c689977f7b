//! The entry point: rules are compiled once, and then compare any number of documents.

use std::{fmt, sync::Arc};

use json_patch::Patch;
use serde_json::Value;

use super::{
    conceal::Secrets,
    correction::{Correction, mask_in_desired},
    in_force::{InForce, Ranked},
    place::{Base, Place},
    report::Report,
    rule::{Effect, Rule},
    walk::Walk,
};
use crate::{
    Findings,
    format::{Format, Formats},
    model::{Pointer, pattern::Patterns, value::same},
};

/// Compares a desired document with a live one, under some [`Rule`]s. Cloning is cheap.
///
/// With no rule, comparison is strict, lists go by position, and numbers compare by exact value.
///
/// ```
/// use occ::{drift::{ChangedBy, Differ, Rule}, format::Formats};
/// use serde_json::json;
///
/// let differ = Differ::new([Rule::unordered("/hosts")], &Formats::default())?;
/// let desired = json!({"hosts": ["a", "b"], "workers": 2});
/// let live = json!({"hosts": ["b", "a"], "workers": 8});
///
/// // The desired document is also the one that was last applied, so someone else made the change.
/// let report = differ.diff_since(&desired, &live, Some(&desired)).into_report();
/// let drift: Vec<_> = report.drift().map(|one| (one.path.as_str(), one.changed_by)).collect();
/// assert_eq!(drift, [("/workers", ChangedBy::Theirs)]);
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Differ {
    rules: Arc<Patterns<Ranked>>,
    has_secrets: bool,
}

impl Differ {
    /// Compiles rules against the formats and comparisons that they may name.
    ///
    /// # Errors
    ///
    /// Gives a finding for each rule that is malformed, or names something that `formats` lacks.
    pub fn new(rules: impl IntoIterator<Item = Rule>, formats: &Formats) -> Result<Self, Findings> {
        Self::with_embedded(rules, formats, Vec::new())
    }

    /// Also compares the text at each of these places as a document in that format.
    pub(crate) fn with_embedded(
        rules: impl IntoIterator<Item = Rule>,
        formats: &Formats,
        embedded: Vec<(Pointer, Arc<dyn Format>)>,
    ) -> Result<Self, Findings> {
        let mut patterns = Patterns::default();
        for (place, format) in embedded {
            // No rule can give a rendered file another format.
            let effect = Effect::RenderedFile(format);
            patterns.insert_exact(
                &place,
                Ranked {
                    rank: usize::MAX,
                    effect,
                },
            );
        }

        let mut findings = Findings::new();
        for (rank, rule) in rules.into_iter().enumerate() {
            let inserted = rule
                .compile(formats)
                .and_then(|effect| patterns.insert(rule.path(), Ranked { rank, effect }));
            if let Err(finding) = inserted {
                let place = format!("rule {} ({} at {})", rank + 1, rule.kind(), rule.path());
                findings.push(finding.at(place));
            }
        }
        findings.into_warnings()?;

        let has_secrets = InForce::root(&patterns).may_hold_secret();
        Ok(Self {
            rules: Arc::new(patterns),
            has_secrets,
        })
    }

    /// Compares two documents. The report does not say who caused a difference; [`diff_since`](Self::diff_since) does.
    pub fn diff<'a>(&'a self, desired: &'a Value, live: &Value) -> Diff<'a> {
        self.diff_since(desired, live, None)
    }

    /// Compares two documents. With `base`, the desired document that was last applied, the report also says
    /// [which side changed](super::ChangedBy).
    pub fn diff_since<'a>(
        &'a self,
        desired: &'a Value,
        live: &Value,
        base: Option<&Value>,
    ) -> Diff<'a> {
        let root = Place::root(
            InForce::root(&self.rules),
            base.map_or(Base::Unknown, Base::Present),
        );
        let mut walk = Walk::default();
        // Maps are scanned by the walk itself, and scanning them here too would double the work.
        if (desired.is_object() && live.is_object()) || !same(desired, live) {
            walk.compare(desired, live, &root);
        }
        if self.has_secrets && !walk.differences.is_empty() {
            let secrets = Secrets::of([desired, live].into_iter().chain(base), &root.rules);
            for difference in &mut walk.differences {
                secrets.hide_in(difference);
            }
        }
        Diff {
            differ: self,
            desired,
            report: Report {
                differences: walk.differences,
            },
            correction: walk.correction,
        }
    }

    /// Whether a `secret` rule may cover something of the setting at `place` in a rendered file.
    pub(crate) fn may_hide(&self, file: &str, place: &Pointer) -> bool {
        let mut rules = InForce::root(&self.rules).key(file);
        if let Some(format) = rules.embedded_format() {
            rules = rules.inside(format);
        }
        for key in place.keys() {
            rules = rules.key(&key);
        }
        rules.may_hold_secret()
    }

    /// Whether some rule is `secret`.
    pub(crate) fn has_secrets(&self) -> bool {
        self.has_secrets
    }
}

/// The result of comparing two documents: a [`Report`] to show, and the correction, which may hold secrets.
#[non_exhaustive]
pub struct Diff<'a> {
    differ: &'a Differ,
    desired: &'a Value,
    /// What differs, with secrets hidden.
    pub report: Report,
    correction: Correction,
}

impl Diff<'_> {
    /// The report alone.
    pub fn into_report(self) -> Report {
        self.report
    }

    /// The RFC 6902 patch that corrects live. It leaves ignored, tolerated and unverifiable values alone.
    ///
    /// # Errors
    ///
    /// Gives `mask-in-desired` if the patch would write a mask. Gives an embedded format's own findings if that format
    /// cannot write a live value that must be kept.
    pub fn patch(&self) -> Result<Patch, Findings> {
        self.correction.obstacles.clone().into_warnings()?;
        Ok(Patch(self.correction.operations.clone()))
    }

    /// The whole document to write: the desired one, with live's ignored and tolerated values. Where such
    /// a value is masked it cannot be carried over, and the desired one stands.
    ///
    /// # Errors
    ///
    /// Fails as [`patch`](Self::patch) does, and also if the desired document holds a mask at a place without drift.
    pub(crate) fn corrected(&self) -> Result<Value, Findings> {
        self.correction.obstacles.clone().into_warnings()?;
        let root = Place::root(InForce::root(&self.differ.rules), Base::Unknown);
        if let Some(obstacle) = mask_in_desired(self.desired, &root) {
            return Err(obstacle.into());
        }
        Ok(self.correction.with_kept_values(self.desired.clone()))
    }
}

/// Shows the report alone.
impl fmt::Debug for Diff<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Diff")
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}
