use std::collections::BTreeMap;

/// The object whose deletion also deletes ours.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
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

impl Owner {
    /// An owner with these parts.
    pub fn new(
        api_version: impl Into<String>,
        kind: impl Into<String>,
        name: impl Into<String>,
        uid: impl Into<String>,
    ) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            name: name.into(),
            uid: uid.into(),
        }
    }
}

/// What shows that a stored object is ours.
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
#[non_exhaustive]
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

impl Ownership {
    /// Why the object must be left alone, if it must.
    pub fn objection(&self) -> Option<&str> {
        match self {
            Self::Ours | Self::Orphaned => None,
            Self::Unmarked(why) | Self::Foreign(why) => Some(why),
        }
    }

    /// Counts an unmarked object as orphaned, if something else shows that it is ours.
    #[must_use]
    pub fn vouched_for_if(self, has_evidence: bool) -> Self {
        match self {
            Self::Unmarked(_) if has_evidence => Self::Orphaned,
            other => other,
        }
    }
}

impl Marks {
    /// No marks.
    pub fn new() -> Self {
        Self::default()
    }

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
        if let Some(rival) = &found.owner {
            return match &self.owner {
                Some(owner) if owner.uid == rival.uid => Ownership::Ours,
                _ => Ownership::Foreign(self.describe_rival(rival)),
            };
        }
        match self.missing_from(found) {
            Some(missing) => missing,
            None if self.owner.is_some() => Ownership::Orphaned,
            None => Ownership::Ours,
        }
    }

    /// Why an object with the marks `found` is not ours, if it is not. It may have more labels and
    /// annotations, and may have outlived its owner.
    pub fn mismatch(&self, found: &Self) -> Option<String> {
        self.ownership_of(found).objection().map(str::to_owned)
    }

    /// Whether an object with the marks `found` has all of these.
    pub fn are_all_in(&self, found: &Self) -> bool {
        self.missing_from(found).is_none() && (self.owner.is_none() || self.has_same_owner(found))
    }

    fn missing_from(&self, found: &Self) -> Option<Ownership> {
        let mut unmarked = None;
        let kinds = [
            ("label", &self.labels, &found.labels),
            ("annotation", &self.annotations, &found.annotations),
        ];
        for (what, wanted, present) in kinds {
            for (key, value) in wanted {
                let problem = || format!("it lacks the {what} {key}={value}");
                match present.get(key) {
                    Some(present) if present == value => {}
                    Some(other) => {
                        let why = format!("its {what} {key} says that it belongs to {other}");
                        return Some(Ownership::Foreign(why));
                    }
                    None => _ = unmarked.get_or_insert_with(problem),
                }
            }
        }
        unmarked.map(Ownership::Unmarked)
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
    pub fn has_same_owner(&self, other: &Self) -> bool {
        self.owner.as_ref().map(|owner| &owner.uid) == other.owner.as_ref().map(|owner| &owner.uid)
    }
}
