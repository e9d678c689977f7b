use std::collections::{BTreeMap, BTreeSet};

use occ_core::{
    Finding, Findings, Limits, authorization::PolicyRules, format::number_text, model::Pointer,
};
use serde_json::{Value, json};

use super::{
    checker::{Parsed, cycle, dependency_order},
    language::{Expression, parse},
    leaf::{Leaf, Piece, Template},
};

/// Rules that are ready to be evaluated as oslo.policy does. Scope types, which only a service's code
/// holds, play no part.
///
/// ```
/// use occ_render::{occ_core::authorization::PolicyRules, oslo::policy::{Policy, Request}};
///
/// let before = Policy::new(&PolicyRules::from_iter([("owner", "role:admin"), ("delete", "rule:owner")]))?;
/// let after = Policy::new(&PolicyRules::from_iter([("owner", "role:member"), ("delete", "rule:owner")]))?;
///
/// let member = Request::with_roles(["member"]);
/// assert_eq!(before.allows("delete", &member), Some(false));
/// assert_eq!(before.changes_to(&after, &member).opened, ["delete", "owner"]);
/// # Ok::<(), occ_render::occ_core::Findings>(())
/// ```
#[derive(Clone, Debug)]
pub struct Policy {
    /// Each rule comes after those that it refers to.
    rules: Vec<(String, Expression)>,
    names: BTreeSet<String>,
}

/// Who asks, and about what.
#[derive(Clone, Debug)]
pub struct Request {
    credentials: Value,
    target: Value,
}

/// What a change of policy means for one [`Request`]. Each list holds rule names, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccessChanges {
    /// Denied before, and allowed after.
    pub opened: Vec<String>,
    /// Allowed before, and denied after.
    pub closed: Vec<String>,
    /// Depends on a check that cannot be evaluated here.
    pub undecided: Vec<String>,
}

impl Request {
    /// Credentials such as `{"roles": ["member"], "project_id": "p"}`, and the flat map that `%(key)s` reads.
    pub fn new(mut credentials: Value, target: Value) -> Self {
        let scope = credentials
            .get("system_scope")
            .filter(|scope| scope.as_str().is_some_and(|scope| !scope.is_empty()));
        if let (Some(scope), Some(credentials)) = (scope.cloned(), credentials.as_object_mut()) {
            credentials.insert("system".into(), scope);
        }
        Self {
            credentials,
            target,
        }
    }

    /// A user with exactly these roles, acting on something of their own project.
    pub fn with_roles(roles: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let roles: Vec<String> = roles.into_iter().map(Into::into).collect();
        let own = json!({"project_id": "project", "tenant_id": "project", "user_id": "user"});
        let mut credentials = own.clone();
        credentials["is_admin"] = roles
            .iter()
            .any(|role| role.eq_ignore_ascii_case("admin"))
            .into();
        credentials["roles"] = roles.into();
        Self::new(credentials, own)
    }

    /// The outer `None` is "cannot be told here", the inner one a missing key.
    fn expand(&self, template: &Template) -> Option<Option<String>> {
        let mut text = String::new();
        for piece in &template.0 {
            match piece {
                Piece::Text(plain) => text += plain,
                Piece::Target(key) => match self.target.get(key) {
                    Some(value) => text += &python_text(value)?,
                    None => return Some(None),
                },
            }
        }
        Some(Some(text))
    }

    fn passes(&self, leaf: &Leaf) -> Option<bool> {
        let matches = |template, test: &dyn Fn(&str) -> Option<bool>| {
            self.expand(template)?
                .map_or(Some(false), |text| test(&text))
        };
        match leaf {
            Leaf::Constant(verdict) => Some(*verdict),
            Leaf::Role(role) => matches(role, &|role| {
                let mut held = self.credentials["roles"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str);
                Some(held.any(|held| held.to_lowercase() == role.to_lowercase()))
            }),
            Leaf::Literal(constant, value) => matches(value, &|value| Some(value == constant)),
            Leaf::Credential(path, value) => {
                matches(value, &|value| holds(&self.credentials, Some(path), value))
            }
            Leaf::Rule(_) | Leaf::Remote | Leaf::Foreign => None,
        }
    }
}

/// Whether the credential at a dotted path is `wanted`. In a list, any item may be.
fn holds(credential: &Value, path: Option<&str>, wanted: &str) -> Option<bool> {
    let Some(path) = path else {
        return python_text(credential).map_or(Some(false), |text| Some(text == wanted));
    };
    let (key, rest) = path
        .split_once('.')
        .map_or((path, None), |(key, rest)| (key, Some(rest)));
    let Some(found) = credential.as_object()?.get(key) else {
        return Some(false);
    };
    let items = found
        .as_array()
        .map_or(std::slice::from_ref(found), Vec::as_slice);
    items
        .iter()
        .map(|item| holds(item, rest, wanted))
        .find(|verdict| *verdict != Some(false))
        .unwrap_or(Some(false))
}

/// A scalar as Python's `str` spells it.
fn python_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some("None".into()),
        Value::Bool(flag) => Some(if *flag { "True" } else { "False" }.into()),
        Value::Number(number) => Some(number_text(number)),
        other => other.as_str().map(str::to_owned),
    }
}

impl Policy {
    /// Parses the rules that are in force: the service's own, with the overrides merged over them.
    pub fn new(rules: &PolicyRules) -> Result<Self, Findings> {
        let mut findings = Findings::new();
        let at = |name: &str, finding: Finding| finding.at(Pointer::root().join(name));
        let parsed: Parsed<'_> = (rules.iter())
            .filter_map(|(name, rule)| {
                Some((
                    name.as_str(),
                    findings.keep(parse(rule, &Limits::default()).map_err(|bad| at(name, bad)))?,
                ))
            })
            .collect();
        let (order, cycles) = dependency_order(&parsed, true);
        findings.extend(cycles.into_iter().map(cycle));
        findings.into_warnings()?;
        let ordered = order
            .into_iter()
            .map(|name| (name.to_owned(), parsed[name].clone()));
        Ok(Self {
            rules: ordered.collect(),
            names: rules.keys().cloned().collect(),
        })
    }

    /// Whether an action is allowed. `None` if that depends on an `http:` check or on one that a service adds.
    pub fn allows(&self, action: &str, request: &Request) -> Option<bool> {
        self.verdict(action, &self.verdicts(request))
    }

    /// Which actions another policy opens or closes.
    pub fn changes_to(&self, after: &Self, request: &Request) -> AccessChanges {
        let (ours, theirs, mut changes) = (
            self.verdicts(request),
            after.verdicts(request),
            AccessChanges::default(),
        );
        for action in self.names.union(&after.names) {
            match (self.verdict(action, &ours), after.verdict(action, &theirs)) {
                (Some(false), Some(true)) => changes.opened.push(action.clone()),
                (Some(true), Some(false)) => changes.closed.push(action.clone()),
                (None, _) | (_, None) => changes.undecided.push(action.clone()),
                _ => {}
            }
        }
        changes
    }

    fn verdicts(&self, request: &Request) -> BTreeMap<&str, Option<bool>> {
        let mut verdicts = BTreeMap::new();
        for (name, expression) in &self.rules {
            let verdict = expression.decide(&|leaf| match leaf {
                Leaf::Rule(name) => self.verdict(name, &verdicts),
                _ => request.passes(leaf),
            });
            verdicts.insert(name.as_str(), verdict);
        }
        verdicts
    }

    /// An undefined rule falls back on the one named `default`, and otherwise denies.
    fn verdict(&self, name: &str, verdicts: &BTreeMap<&str, Option<bool>>) -> Option<bool> {
        match [name, "default"]
            .into_iter()
            .find(|name| self.names.contains(*name))
        {
            Some(defined) => verdicts.get(defined).copied().flatten(),
            None => Some(false),
        }
    }
}
