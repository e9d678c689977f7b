//! Dividing objects among several instances of an operator.

use std::collections::BTreeMap;

use crate::{Finding, model::OperatorName};

const DEFAULT_ID: &str = "default";

/// One of several instances of an operator. An object belongs to the shard whose id is in the object's annotation.
/// An object without the annotation belongs to the shard `default`.
///
/// ```
/// use std::collections::BTreeMap;
///
/// use occ::scope::Shard;
///
/// let annotations = BTreeMap::from([("occ.dev/operator-id".to_owned(), "blue".to_owned())]);
/// assert!(Shard::new("blue")?.owns(&annotations));
/// assert!(!Shard::default().owns(&annotations));
/// # Ok::<(), occ::Finding>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shard {
    /// Its id.
    pub id: String,
    /// The annotation that holds an object's shard. It is `occ.dev/operator-id` by default.
    pub annotation: String,
}

impl Default for Shard {
    fn default() -> Self {
        Self {
            id: DEFAULT_ID.into(),
            annotation: "occ.dev/operator-id".into(),
        }
    }
}

impl Shard {
    /// The shard with this id, a DNS label. An empty one is `default`.
    ///
    /// # Errors
    ///
    /// Gives `invalid-name` if the id is not a DNS label.
    pub fn new(id: &str) -> Result<Self, Finding> {
        Ok(Self {
            id: OperatorName::new(or_default(id))?.to_string(),
            ..Self::default()
        })
    }

    /// Whether an object with these annotations is this shard's.
    pub fn owns(&self, annotations: &BTreeMap<String, String>) -> bool {
        or_default(annotations.get(&self.annotation).map_or("", String::as_str)) == self.id
    }
}

fn or_default(id: &str) -> &str {
    let id = id.trim();
    if id.is_empty() { DEFAULT_ID } else { id }
}
