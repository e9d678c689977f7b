//! Places in a document.

use std::{borrow::Cow, fmt, str::FromStr};

use json_patch::jsonptr;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Finding;

/// A place in a document, as an RFC 6901 JSON Pointer such as `/server/port`.
///
/// Only `/` separates keys, so dots are literal. Within a key, `~1` stands for `/` and `~0` for `~`.
///
/// ```
/// use occ::model::Pointer;
///
/// let place = Pointer::from_iter(["conf.d/app.yaml", "port"]);
/// assert_eq!(place.as_str(), "/conf.d~1app.yaml/port");
/// assert_eq!(place.keys().collect::<Vec<_>>(), ["conf.d/app.yaml", "port"]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Pointer(String);

impl Pointer {
    /// The whole document. It is written as the empty string.
    pub fn root() -> Self {
        Self::default()
    }

    /// The place of `key` below this one.
    #[must_use]
    pub fn join(&self, key: &str) -> Self {
        let mut pointer = Self(String::with_capacity(self.0.len() + key.len() + 1));
        pointer.0.push_str(&self.0);
        pointer.push(key);
        pointer
    }

    /// The root, with room for the keys that will be pushed.
    pub(crate) fn root_with_room() -> Self {
        Self(String::with_capacity(48))
    }

    pub(crate) fn push(&mut self, key: &str) {
        self.0.push('/');
        self.0.push_str(jsonptr::Token::new(key).encoded());
    }

    /// The keys that lead here, unescaped.
    pub fn keys(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.0.split('/').skip(1).map(unescape)
    }

    /// The pointer as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The value at this place.
    pub(crate) fn get<'a>(&self, document: &'a Value) -> Option<&'a Value> {
        document.pointer(&self.0)
    }

    /// The text of this place and of each one above it, ending with the root.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.as_str()), |text| {
            text.rsplit_once('/').map(|(parent, _)| parent)
        })
    }

    /// The place above this one. The root is its own parent.
    pub(crate) fn parent(&self) -> Self {
        let (parent, _) = self.0.rsplit_once('/').unwrap_or_default();
        Self(parent.to_owned())
    }

    /// The last key, which is empty for the root.
    pub(crate) fn last_key(&self) -> Cow<'_, str> {
        self.split_last().map(|(_, key)| key).unwrap_or_default()
    }

    /// The text of the parent, and the last key.
    pub(crate) fn split_last(&self) -> Option<(&str, Cow<'_, str>)> {
        self.0
            .rsplit_once('/')
            .map(|(parent, key)| (parent, unescape(key)))
    }
}

pub(crate) fn unescape(token: &str) -> Cow<'_, str> {
    if token.contains('~') {
        token.replace("~1", "/").replace("~0", "~").into()
    } else {
        token.into()
    }
}

impl FromStr for Pointer {
    type Err = Finding;

    fn from_str(text: &str) -> Result<Self, Finding> {
        text.to_owned().try_into()
    }
}

impl TryFrom<String> for Pointer {
    type Error = Finding;

    fn try_from(text: String) -> Result<Self, Finding> {
        if jsonptr::Pointer::parse(&text).is_ok() {
            return Ok(Self(text));
        }
        let remedy =
            "start each key with `/`, and within a key write `~1` for `/` and `~0` for `~`";
        Err(Finding::error("invalid-path", "this is not a JSON Pointer", remedy).at(text))
    }
}

impl std::borrow::Borrow<str> for Pointer {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// The place that these keys lead to.
impl<Key: AsRef<str>> FromIterator<Key> for Pointer {
    fn from_iter<Keys: IntoIterator<Item = Key>>(keys: Keys) -> Self {
        let mut pointer = Self::root();
        for key in keys {
            pointer.push(key.as_ref());
        }
        pointer
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
