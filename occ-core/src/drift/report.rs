//! What differs, in a form that is safe to show.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;
use serde_json::Value;

use crate::{diagnostic::OneLine, format::Json, model::Pointer};

/// How one place differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum DifferenceKind {
    /// Both sides have a value, and they differ.
    Changed,
    /// Live lacks a key or list item.
    Missing,
    /// Only live has this key.
    Unexpected,
    /// Only live has an item of the list at this place.
    UnexpectedItem,
    /// The items of the list at this place, or the keys of the file, are in another order.
    Reordered,
    /// The target masks the value, so it may or may not differ. This is not drift.
    Unverifiable,
    /// The values are equal, but written so that the program may read them differently, as YAML's `no` and `"no"` are.
    Respelled,
}

/// Which side moved away from the last applied document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ChangedBy {
    /// The desired document changed, and live is still as we left it.
    Ours,
    /// Live changed.
    Theirs,
    /// Both changed.
    Both,
    /// The last applied document is not known.
    Unknown,
}

/// One place that differs, or may. It holds no secret.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Difference {
    /// The place. List indexes are those of the desired document.
    pub path: Pointer,
    /// How it differs.
    pub change: DifferenceKind,
    /// Which side changed.
    pub changed_by: ChangedBy,
    /// The object that rendered this part, if the document was [attributed](crate::management::Desired::attributed_to).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The desired value, with secrets hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired: Option<Value>,
    /// The live value, with secrets hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<Value>,
}

/// The two values of a [`Difference`], with secrets hidden. `None` is a side that has no value there.
#[derive(Default)]
pub(super) struct ShownValues {
    pub(super) desired: Option<Value>,
    pub(super) live: Option<Value>,
}

impl Difference {
    pub(super) fn new(
        path: Pointer,
        change: DifferenceKind,
        changed_by: ChangedBy,
        shown: ShownValues,
    ) -> Self {
        Self {
            path,
            change,
            changed_by,
            owner: None,
            desired: shown.desired,
            live: shown.live,
        }
    }

    /// Whether everything below the place differs, and not only the list at it.
    pub(crate) fn covers_subtree(&self) -> bool {
        matches!(
            self.change,
            DifferenceKind::Changed | DifferenceKind::Missing
        )
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let desired = value_text(self.desired.as_ref());
        let live = value_text(self.live.as_ref());
        write!(f, "{}: ", OneLine(describe(&self.path)))?;
        match self.change {
            DifferenceKind::Unverifiable => f.write_str("unverifiable, since the target masks it"),
            DifferenceKind::Respelled => write!(
                f,
                "{live} is written so that the program may read it otherwise"
            ),
            DifferenceKind::UnexpectedItem => write!(f, "only live has the item {live}"),
            DifferenceKind::Reordered => {
                write!(f, "in another order: desired {desired}, live {live}")
            }
            _ => write!(f, "desired {desired}, live {live}"),
        }?;
        f.write_str(match self.changed_by {
            ChangedBy::Ours => " (our change)",
            ChangedBy::Theirs => " (their change)",
            ChangedBy::Both => " (changed on both sides)",
            ChangedBy::Unknown => "",
        })?;
        if let Some(owner) = &self.owner {
            write!(f, " [{}]", OneLine(owner))?;
        }
        Ok(())
    }
}

fn value_text(value: Option<&Value>) -> String {
    value.map_or("absent".to_owned(), Json::compact)
}

/// A place in words, since the root's pointer is empty.
pub(crate) fn describe(place: &Pointer) -> &str {
    if place.as_str().is_empty() {
        "(the whole document)"
    } else {
        place.as_str()
    }
}

/// Every place that differs or cannot be verified. It is safe to show, log and serialise; it displays one
/// place a line.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The places, in the order of the document.
    pub differences: Vec<Difference>,
}

impl Report {
    /// Whether nothing has drifted. Unverifiable places are no drift.
    pub fn is_in_sync(&self) -> bool {
        self.drift().next().is_none()
    }

    /// The places that differ.
    pub fn drift(&self) -> impl Iterator<Item = &Difference> {
        self.differences
            .iter()
            .filter(|difference| difference.change != DifferenceKind::Unverifiable)
    }

    /// The places that the target masks.
    pub(crate) fn unverifiable(&self) -> impl Iterator<Item = &Difference> {
        self.differences
            .iter()
            .filter(|difference| difference.change == DifferenceKind::Unverifiable)
    }

    /// Names the owner of each difference.
    #[must_use]
    pub(crate) fn attributed(mut self, owners: &Owners) -> Self {
        for difference in &mut self.differences {
            difference.owner = owners.of(&difference.path).map(str::to_owned);
        }
        self
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.differences.is_empty() {
            return f.write_str("in sync");
        }
        let lines: Vec<String> = self.differences.iter().map(Difference::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

/// Which object rendered which part of a document.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Owners(pub(crate) BTreeMap<Pointer, String>);

impl Owners {
    /// The owner of the longest claimed prefix of `place`.
    pub(crate) fn of(&self, place: &Pointer) -> Option<&str> {
        place
            .ancestors()
            .find_map(|part| self.0.get(part))
            .map(String::as_str)
    }

    /// The owners of the parts below `place`.
    pub(crate) fn within(&self, place: &Pointer) -> impl Iterator<Item = &str> {
        let prefix = place.join("");
        let below = self.0.range(prefix.clone()..);
        below
            .take_while(move |(part, _)| part.as_str().starts_with(prefix.as_str()))
            .map(|(_, object)| object.as_str())
    }

    /// Each part and its owner.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Pointer, &str)> {
        self.0.iter().map(|(part, object)| (part, object.as_str()))
    }
}
