use std::fmt;

use super::{LabelSelector, Scope, Shard, items};
use crate::{
    Finding, Findings,
    model::{NamespaceName, ObjectName},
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
        let [namespaces, selector, config_map, allow, deny] =
            ["", "_SELECTOR", "_CONFIG_MAP", "_ALLOW", "_DENY"]
                .map(|suffix| format!("WATCH_NAMESPACE{suffix}"));
        Self {
            namespaces,
            selector,
            config_map,
            allow,
            deny,
            operator_id: "OPERATOR_ID".into(),
        }
    }
}

/// What an administrator asks an operator to watch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct ScopeSpec {
    fixed: Scope,
    selector: Option<LabelSelector>,
    config_map: Option<ObjectName>,
    allow: Vec<String>,
    deny: Vec<String>,
    shard: Shard,
}

impl From<Scope> for ScopeSpec {
    fn from(fixed: Scope) -> Self {
        let (selector, config_map, allow, deny, shard) = Default::default();
        Self {
            fixed,
            selector,
            config_map,
            allow,
            deny,
            shard,
        }
    }
}

impl ScopeSpec {
    /// Reads the variables through `get`. One name alone means exactly that namespace; with a list, a selector or
    /// a ConfigMap, the operator's own namespace `home` is included.
    pub fn from_variables(
        names: &Variables,
        home: &NamespaceName,
        get: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Findings> {
        let mut reader = Reader {
            get: &get,
            findings: Findings::new(),
        };
        let listed = reader.read(&names.namespaces, |text| {
            Ok((Scope::parse_list(text)?, text.contains([',', '\n'])))
        });
        let selector = reader.read(&names.selector, |text| Ok(text.parse()?));
        let config_map = reader.read(&names.config_map, |text| Ok(text.parse()?));
        let [allow, deny] =
            [&names.allow, &names.deny].map(|name| reader.read(name, patterns).unwrap_or_default());
        let shard = reader
            .read(&names.operator_id, |id| Ok(Shard::new(id)?))
            .unwrap_or_default();
        reader.findings.into_warnings()?;

        let fixed = match (listed, selector.is_some() || config_map.is_some()) {
            (None, false) => Scope::All,
            (Some((one, false)), false) => Scope::Only(one),
            (listed, _) => Scope::Only(
                listed
                    .into_iter()
                    .flat_map(|(names, _)| names)
                    .chain([home.clone()])
                    .collect(),
            ),
        };
        Ok(Self {
            fixed,
            selector,
            config_map,
            allow,
            deny,
            shard,
        })
    }

    /// Adds the namespaces with these labels. That turns "all" off.
    pub fn with_selector(self, selector: LabelSelector) -> Self {
        Self {
            selector: Some(selector),
            ..self.bounded()
        }
    }

    /// Adds the namespaces that this ConfigMap in the operator's namespace lists. That turns "all" off.
    pub fn with_config_map(self, name: ObjectName) -> Self {
        Self {
            config_map: Some(name),
            ..self.bounded()
        }
    }

    fn bounded(self) -> Self {
        Self {
            fixed: Scope::Only(self.fixed.namespaces().cloned().unwrap_or_default()),
            ..self
        }
    }

    /// Discovers only the namespaces that match one of these patterns, such as `team-*,shared`.
    pub fn with_allowed(self, list: &str) -> Result<Self, Findings> {
        Ok(Self {
            allow: patterns(list)?,
            ..self
        })
    }

    /// Never discovers the namespaces that match one of these patterns.
    pub fn with_denied(self, list: &str) -> Result<Self, Findings> {
        Ok(Self {
            deny: patterns(list)?,
            ..self
        })
    }

    /// Sets the shard.
    pub fn with_shard(self, shard: Shard) -> Self {
        Self { shard, ..self }
    }

    /// The namespaces that need no discovery.
    pub fn fixed(&self) -> &Scope {
        &self.fixed
    }

    /// The labels of more namespaces.
    pub fn selector(&self) -> Option<&LabelSelector> {
        self.selector.as_ref()
    }

    /// The ConfigMap that lists more namespaces.
    pub fn config_map(&self) -> Option<&ObjectName> {
        self.config_map.as_ref()
    }

    /// The objects that this instance handles.
    pub fn shard(&self) -> &Shard {
        &self.shard
    }

    /// Whether a discovered namespace is within the administrator's bounds. Deny beats allow.
    pub fn admits(&self, namespace: &NamespaceName) -> bool {
        let any = |patterns: &[String]| {
            patterns
                .iter()
                .any(|pattern| matches(pattern, namespace.as_str()))
        };
        (self.allow.is_empty() || any(&self.allow)) && !any(&self.deny)
    }

    /// Whether any namespaces are allowed or denied.
    pub fn has_bounds(&self) -> bool {
        !self.allow.is_empty() || !self.deny.is_empty()
    }

    /// Whether objects in a watched namespace may be reconciled: it is named in the fixed list, or within the bounds.
    pub fn permits(&self, namespace: &str) -> bool {
        let is_named = self
            .fixed
            .namespaces()
            .is_some_and(|names| names.contains(namespace));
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
            write!(f, " and those labelled {}", selector.as_str())?;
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

struct Reader<'a> {
    get: &'a dyn Fn(&str) -> Option<String>,
    findings: Findings,
}

impl Reader<'_> {
    /// `None` if the variable is unset, blank or refused.
    fn read<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, Findings>,
    ) -> Option<T> {
        let text = (self.get)(name).filter(|text| !text.trim().is_empty())?;
        self.findings
            .keep(parse(text.trim()).map_err(|findings| findings.map(|finding| finding.at(name))))
    }
}

fn patterns(text: &str) -> Result<Vec<String>, Findings> {
    let patterns: Vec<String> = items(text).map(str::to_owned).collect();
    let is_valid = |pattern: &String| NamespaceName::new(pattern.replace('*', "x")).is_ok();
    match !patterns.is_empty() && patterns.iter().all(is_valid) {
        true => Ok(patterns),
        false => Err(Finding::error(
            "invalid-name",
            "these are not patterns of namespace names",
            "write some such as `team-*,shared`",
        )
        .into()),
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, (middle, end))) = pattern
        .split_once('*')
        .map(|(start, rest)| (start, rest.rsplit_once('*').unwrap_or(("", rest))))
    else {
        return pattern == name;
    };
    let between = name
        .strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end));
    between
        .and_then(|rest| {
            middle
                .split('*')
                .try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}
