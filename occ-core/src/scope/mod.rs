//! Which namespaces and objects an operator is responsible for.
//!
//! ```
//! use occ::scope::{Scope, ScopeSpec, Variables};
//!
//! let environment = |name: &str| (name == "WATCH_NAMESPACE").then(|| "team-a, team-b".to_owned());
//! let spec = ScopeSpec::from_variables(&Variables::default(), &"operator".parse()?, environment)?;
//! assert_eq!(spec.fixed.to_string(), "operator,team-a,team-b");
//! # Ok::<(), occ::Findings>(())
//! ```

mod deployment_config;
mod install_modes;
mod selector;
mod shard;
mod spec;

#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, fmt};

pub use install_modes::{InstallMode, InstallModes, OlmChannel};
pub use selector::LabelSelector;
pub use shard::Shard;
pub use spec::{ScopeSpec, Variables};

use crate::{Findings, model::NamespaceName};

/// The namespaces to watch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// Every one, through cluster-wide watches.
    All,
    /// Exactly these. An empty set means none.
    Only(BTreeSet<NamespaceName>),
}

impl Scope {
    /// The names in a list with commas or line breaks between them. An empty list means none.
    ///
    /// # Errors
    ///
    /// Gives `invalid-name` for each item that is not the name of a namespace.
    pub fn parse_list(text: &str) -> Result<BTreeSet<NamespaceName>, Findings> {
        let mut findings = Findings::new();
        let mut names = BTreeSet::new();
        for item in list_items(text) {
            if let Some(name) = findings.keep(NamespaceName::new(item)) {
                names.insert(name);
            }
        }
        findings.into_warnings()?;
        Ok(names)
    }

    /// Whether a namespace is in it.
    pub fn contains(&self, namespace: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.contains(namespace),
        }
    }
}

fn list_items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '\n'])
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all namespaces"),
            Self::Only(names) if names.is_empty() => f.write_str("no namespace"),
            Self::Only(names) => {
                let names: Vec<&str> = names.iter().map(NamespaceName::as_str).collect();
                f.write_str(&names.join(","))
            }
        }
    }
}
