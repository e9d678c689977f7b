//! Naming the Secrets and ConfigMaps that a spec needs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// One key of a Secret in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SecretKeyRef {
    /// The Secret's name.
    pub name: String,
    /// The key in its data.
    pub key: String,
}

impl SecretKeyRef {
    /// Refers to `key` in the Secret `name`.
    pub fn new(name: impl Into<String>, key: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            key: key.into(),
        }
    }
}

/// One key of a ConfigMap in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ConfigMapKeyRef {
    /// The ConfigMap's name.
    pub name: String,
    /// The key in its data.
    pub key: String,
}

/// The Secrets and ConfigMaps that a spec needs, so that an operator can fetch and watch them.
///
/// ```
/// use occ::files::{References, SecretKeyRef};
///
/// let token = SecretKeyRef::new("shop", "token");
/// let references = References::from(&token).config_map("shop-templates");
/// assert!(references.secrets.contains("shop"));
/// assert!(references.config_maps.contains("shop-templates"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct References {
    /// The names of the Secrets.
    pub secrets: BTreeSet<String>,
    /// The names of the ConfigMaps.
    pub config_maps: BTreeSet<String>,
    /// The labels, each with its value, that select more ConfigMaps.
    pub labels: BTreeSet<(String, String)>,
}

impl References {
    /// Nothing is needed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Needs a Secret.
    pub fn secret(mut self, name: impl Into<String>) -> Self {
        self.secrets.insert(name.into());
        self
    }

    /// Needs a ConfigMap.
    pub fn config_map(mut self, name: impl Into<String>) -> Self {
        self.config_maps.insert(name.into());
        self
    }

    /// Also needs all that `more` does.
    pub fn and(mut self, more: impl Into<Self>) -> Self {
        let more = more.into();
        self.secrets.extend(more.secrets);
        self.config_maps.extend(more.config_maps);
        self.labels.extend(more.labels);
        self
    }
}

impl From<&SecretKeyRef> for References {
    fn from(reference: &SecretKeyRef) -> Self {
        Self::new().secret(&reference.name)
    }
}

impl From<&ConfigMapKeyRef> for References {
    fn from(reference: &ConfigMapKeyRef) -> Self {
        Self::new().config_map(&reference.name)
    }
}
