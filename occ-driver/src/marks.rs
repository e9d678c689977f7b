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

    /// Why an object with the marks `found` is not ours, if it is not. It may have more labels and
    /// annotations, and may have outlived its owner.
    pub fn mismatch(&self, found: &Self) -> Option<String> {
        let lacking =
            |what: &str, wanted: &BTreeMap<String, String>, found: &BTreeMap<String, String>| {
                let (key, value) = wanted
                    .iter()
                    .find(|(key, value)| found.get(*key) != Some(value))?;
                Some(format!("it lacks the {what} {key}={value}"))
            };
        let rival = found.owner.as_ref().filter(|_| !self.has_same_owner(found));
        (rival.map(|rival| {
            format!(
                "it belongs to the {} {} with the uid {}",
                rival.kind, rival.name, rival.uid
            )
        }))
        .or_else(|| lacking("label", &self.labels, &found.labels))
        .or_else(|| lacking("annotation", &self.annotations, &found.annotations))
    }

    /// Whether both have the same owner, or neither has one.
    pub fn has_same_owner(&self, other: &Self) -> bool {
        self.owner.as_ref().map(|owner| &owner.uid) == other.owner.as_ref().map(|owner| &owner.uid)
    }
}
