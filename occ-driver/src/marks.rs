//! The one test of whether a stored object is ours.

use std::collections::BTreeMap;

/// The object whose deletion also deletes ours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    /// Its group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its unique id.
    pub uid: String,
}

/// The labels, annotations and owner that show that a stored object is ours.
///
/// ```
/// use occ::driver::{Marks, Ownership};
///
/// let ours = Marks::default().label("app", "shop");
/// let found = Marks::default().label("app", "shop").label("team", "a");
/// assert_eq!(ours.ownership_of(&found), Ownership::Ours);
/// assert!(ours.mismatch(&Marks::default().label("app", "blog")).is_some());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Marks {
    /// Labels that it has.
    pub labels: BTreeMap<String, String>,
    /// Annotations that it has.
    pub annotations: BTreeMap<String, String>,
    /// Its controlling owner.
    pub owner: Option<Owner>,
}

/// Whose a stored object is. Each text says why it is not ours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// It is ours.
    Ours,
    /// It has our marks and has lost its owner, as after an orphaning delete or a restore. It may be adopted.
    Orphaned,
    /// It has no owner, and lacks a mark. It may be adopted only on other evidence that it is ours.
    Unmarked(String),
    /// Another owner or another's mark is on it.
    Foreign(String),
}

impl Marks {
    /// Adds a label.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Adds an annotation.
    pub fn annotation(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.annotations.insert(key.into(), value.into());
        self
    }

    /// Sets the owner.
    pub fn owned_by(self, owner: impl Into<Option<Owner>>) -> Self {
        Self {
            owner: owner.into(),
            ..self
        }
    }

    /// Whose an object with the marks `found` is, if these are ours. Every part of occ decides that here.
    ///
    /// The owner counts most: an object that has ours is ours whatever an edit did to its labels, and one that has
    /// another is not. Without an owner, it must have all of our labels and annotations, and may have more.
    pub fn ownership_of(&self, found: &Self) -> Ownership {
        if let Some(found_owner) = &found.owner {
            if self.has_same_owner(found) {
                return Ownership::Ours;
            }
            return Ownership::Foreign(self.describe_rival(found_owner));
        }
        match self.ownership_by_labels_and_annotations(found) {
            Ownership::Ours if self.owner.is_some() => Ownership::Orphaned,
            ownership => ownership,
        }
    }

    /// Why an object with the marks `found` is not ours, if it is not. It may have more labels and
    /// annotations, and may have outlived its owner.
    pub fn mismatch(&self, found: &Self) -> Option<String> {
        match self.ownership_of(found) {
            Ownership::Ours | Ownership::Orphaned => None,
            Ownership::Unmarked(why) | Ownership::Foreign(why) => Some(why),
        }
    }

    /// Whether an object with the marks `found` has all of these.
    pub fn are_all_in(&self, found: &Self) -> bool {
        let has_our_owner = self.owner.is_none() || self.has_same_owner(found);
        has_our_owner && self.ownership_by_labels_and_annotations(found) == Ownership::Ours
    }

    /// A mark with another value shows that the object is someone else's, so it counts for more than a missing one.
    fn ownership_by_labels_and_annotations(&self, found: &Self) -> Ownership {
        let by_labels = compare_marks("label", &self.labels, &found.labels);
        let by_annotations = compare_marks("annotation", &self.annotations, &found.annotations);
        match (&by_labels, &by_annotations) {
            (Ownership::Ours, _) | (Ownership::Unmarked(_), Ownership::Foreign(_)) => {
                by_annotations
            }
            _ => by_labels,
        }
    }

    fn describe_rival(&self, rival: &Owner) -> String {
        let whose = format!(
            "it belongs to the {} {} with the uid {}",
            rival.kind, rival.name, rival.uid
        );
        match &self.owner {
            Some(owner) if owner.name == rival.name && owner.kind != rival.kind => format!(
                "{whose}, whose name clashes with this {}'s; rename one of the two, or have the operator name \
                 what it makes after the kind too",
                owner.kind
            ),
            Some(owner) if owner.name == rival.name => {
                format!("{whose}, an earlier one of this name; wait until it is deleted")
            }
            _ => whose,
        }
    }

    /// Whether both have the same owner, or neither has one.
    pub(crate) fn has_same_owner(&self, other: &Self) -> bool {
        self.owner_uid() == other.owner_uid()
    }

    fn owner_uid(&self) -> Option<&str> {
        self.owner.as_ref().map(|owner| owner.uid.as_str())
    }
}

/// Compares labels or annotations. `noun` says which, for the message.
fn compare_marks(
    noun: &str,
    wanted: &BTreeMap<String, String>,
    found: &BTreeMap<String, String>,
) -> Ownership {
    for (key, value) in wanted {
        if let Some(other) = found.get(key)
            && other != value
        {
            return Ownership::Foreign(format!("its {noun} {key} says that it belongs to {other}"));
        }
    }
    for (key, value) in wanted {
        if !found.contains_key(key) {
            return Ownership::Unmarked(format!("it lacks the {noun} {key}={value}"));
        }
    }
    Ownership::Ours
}
