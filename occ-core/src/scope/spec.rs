//! The scope that an administrator asks for, and the environment variables that say it.

use std::{collections::BTreeSet, fmt};

use super::{LabelSelector, Scope, Shard, list_items};
use crate::{
    Finding, Findings,
    model::{NamespaceName, ObjectName, fits_glob},
};

/// The names of the environment variables that set a [`ScopeSpec`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variables {
    /// `WATCH_NAMESPACE`: empty for all, one name, or a list with commas.
    pub namespaces: String,
    /// `WATCH_NAMESPACE_SELECTOR`: adds the namespaces with these labels.
    pub selector: String,
    /// `WATCH_NAMESPACE_CONFIG_MAP`: adds those that this ConfigMap in the operator's namespace lists under `namespaces`.
    pub config_map: String,
    /// `WATCH_NAMESPACE_ALLOW`: patterns with `*`, one of which each namespace must match unless `WATCH_NAMESPACE` names it.
    pub allow: String,
    /// `WATCH_NAMESPACE_DENY`: patterns that no such namespace may match.
    pub deny: String,
    /// `OPERATOR_ID`: the shard.
    pub operator_id: String,
}

impl Default for Variables {
    fn default() -> Self {
        Self {
            namespaces: "WATCH_NAMESPACE".into(),
            selector: "WATCH_NAMESPACE_SELECTOR".into(),
            config_map: "WATCH_NAMESPACE_CONFIG_MAP".into(),
            allow: "WATCH_NAMESPACE_ALLOW".into(),
            deny: "WATCH_NAMESPACE_DENY".into(),
            operator_id: "OPERATOR_ID".into(),
        }
    }
}

/// What an administrator asks an operator to watch.
///
/// Read it with [`from_variables`](Self::from_variables), or build it from your own flags:
///
/// ```
/// use occ::scope::{Scope, ScopeSpec};
///
/// let spec = ScopeSpec::from(Scope::All).with_selector("cloud=yes".parse()?).with_allowed("team-*")?;
/// assert!(spec.permits("team-a"));
/// assert!(!spec.permits("kube-system"));
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct ScopeSpec {
    /// The namespaces that need no discovery.
    pub fixed: Scope,
    /// The labels of more namespaces.
    pub selector: Option<LabelSelector>,
    /// The ConfigMap in the operator's namespace that lists more namespaces.
    pub config_map: Option<ObjectName>,
    /// The patterns of [`with_allowed`](Self::with_allowed).
    pub allow: Vec<String>,
    /// The patterns of [`with_denied`](Self::with_denied).
    pub deny: Vec<String>,
    /// The objects that this instance handles.
    pub shard: Shard,
}

impl From<Scope> for ScopeSpec {
    fn from(fixed: Scope) -> Self {
        Self {
            fixed,
            selector: None,
            config_map: None,
            allow: Vec::new(),
            deny: Vec::new(),
            shard: Shard::default(),
        }
    }
}

impl ScopeSpec {
    /// Reads the variables through `get`. One name alone means exactly that namespace; with a list, a selector or
    /// a ConfigMap, the operator's own namespace `home` is included.
    ///
    /// # Errors
    ///
    /// Gives a finding for each malformed name, selector or pattern. Its place is the variable's name.
    pub fn from_variables(
        names: &Variables,
        home: &NamespaceName,
        get: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Findings> {
        let mut reader = VariableReader {
            get: &get,
            findings: Findings::new(),
        };
        let listed = reader.read(&names.namespaces, ListedNamespaces::parse);
        let selector = reader.read(&names.selector, |text| Ok(text.parse()?));
        let config_map = reader.read(&names.config_map, |text| Ok(text.parse()?));
        let allow = reader.read(&names.allow, parse_patterns);
        let deny = reader.read(&names.deny, parse_patterns);
        let shard = reader.read(&names.operator_id, |id| Ok(Shard::new(id)?));
        reader.findings.into_warnings()?;

        let discovers_more = selector.is_some() || config_map.is_some();
        let fixed = match listed {
            Some(mut listed) => {
                if listed.has_separator || discovers_more {
                    listed.names.insert(home.clone());
                }
                Scope::Only(listed.names)
            }
            None if discovers_more => Scope::Only([home.clone()].into()),
            None => Scope::All,
        };
        Ok(Self {
            fixed,
            selector,
            config_map,
            allow: allow.unwrap_or_default(),
            deny: deny.unwrap_or_default(),
            shard: shard.unwrap_or_default(),
        })
    }

    /// Adds the namespaces with these labels. A scope of all namespaces is narrowed to those.
    pub fn with_selector(self, selector: LabelSelector) -> Self {
        Self {
            selector: Some(selector),
            ..self.without_all()
        }
    }

    fn without_all(mut self) -> Self {
        if self.fixed == Scope::All {
            self.fixed = Scope::Only(BTreeSet::new());
        }
        self
    }

    /// Discovers only the namespaces that match one of these patterns, such as `team-*,shared`.
    ///
    /// # Errors
    ///
    /// Gives `invalid-name` if the list is empty, or a pattern is not a namespace's name with `*` in it.
    pub fn with_allowed(self, list: &str) -> Result<Self, Findings> {
        Ok(Self {
            allow: parse_patterns(list)?,
            ..self
        })
    }

    /// Never discovers the namespaces that match one of these patterns.
    ///
    /// # Errors
    ///
    /// Fails as [`with_allowed`](Self::with_allowed) does.
    pub fn with_denied(self, list: &str) -> Result<Self, Findings> {
        Ok(Self {
            deny: parse_patterns(list)?,
            ..self
        })
    }

    /// Whether a namespace passes the allow and deny patterns. Deny beats allow. This takes no account of the fixed
    /// list; to ask whether an object may be reconciled, use [`permits`](Self::permits).
    pub(crate) fn admits(&self, namespace: &NamespaceName) -> bool {
        let is_allowed = self.allow.is_empty() || fits_any(&self.allow, namespace);
        is_allowed && !fits_any(&self.deny, namespace)
    }

    /// Whether there are any allow or deny patterns.
    pub(crate) fn has_bounds(&self) -> bool {
        !self.allow.is_empty() || !self.deny.is_empty()
    }

    /// Whether objects in a watched namespace may be reconciled: it is named in the fixed list, or passes the patterns.
    pub fn permits(&self, namespace: &str) -> bool {
        let is_named = self.fixed != Scope::All && self.fixed.contains(namespace);
        is_named
            || !self.has_bounds()
            || NamespaceName::new(namespace).is_ok_and(|name| self.admits(&name))
    }
}

/// The namespaces in words, without the shard.
impl fmt::Display for ScopeSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.fixed)?;
        if let Some(selector) = &self.selector {
            write!(f, " and those labelled {}", selector)?;
        }
        if let Some(name) = &self.config_map {
            write!(f, " and those in the ConfigMap {name}")?;
        }
        if !self.allow.is_empty() {
            write!(f, ", allowing only {}", self.allow.join(","))?;
        }
        if !self.deny.is_empty() {
            write!(f, ", denying {}", self.deny.join(","))?;
        }
        Ok(())
    }
}

/// The value of `WATCH_NAMESPACE`.
struct ListedNamespaces {
    names: BTreeSet<NamespaceName>,
    /// With a separator even one name is a list, and a list includes the operator's own namespace.
    has_separator: bool,
}

impl ListedNamespaces {
    fn parse(text: &str) -> Result<Self, Findings> {
        Ok(Self {
            names: Scope::parse_list(text)?,
            has_separator: text.contains([',', '\n']),
        })
    }
}

/// Collects the findings of all variables, so that they are reported at once.
struct VariableReader<'a> {
    get: &'a dyn Fn(&str) -> Option<String>,
    findings: Findings,
}

impl VariableReader<'_> {
    /// `None` if the variable is unset, blank or refused.
    fn read<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, Findings>,
    ) -> Option<T> {
        let text = (self.get)(name).filter(|text| !text.trim().is_empty())?;
        let parsed =
            parse(text.trim()).map_err(|findings| findings.map(|finding| finding.at(name)));
        self.findings.keep(parsed)
    }
}

fn parse_patterns(text: &str) -> Result<Vec<String>, Findings> {
    let patterns: Vec<String> = list_items(text).map(str::to_owned).collect();
    let are_valid = patterns
        .iter()
        .all(|pattern| NamespaceName::new(pattern.replace('*', "x")).is_ok());
    if patterns.is_empty() || !are_valid {
        let finding = Finding::error(
            "invalid-name",
            "this is not a list of patterns of namespace names",
            "write names with commas between them, in which `*` is any text, such as `team-*,shared`",
        );
        return Err(finding.into());
    }
    Ok(patterns)
}

fn fits_any(patterns: &[String], namespace: &NamespaceName) -> bool {
    patterns
        .iter()
        .any(|pattern| fits_glob(pattern, namespace.as_str()))
}
