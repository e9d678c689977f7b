//! Deciding requests as oslo.policy would. Throughout this file, a verdict of `None` means that it cannot be known here.

use std::collections::{BTreeMap, BTreeSet};

use occ_core::{Findings, Limits, format::number_text};
use serde_json::{Value, json};

use super::{
    language::{Expression, parse},
    leaf::{Leaf, Piece, Template},
    rule_set::{DEFAULT_RULE, RuleSet, Undefined, dependency_order, place_of},
};
use crate::oslo::policy::PolicyRules;

/// Rules that are ready to be evaluated as oslo.policy does. Scope types, which only a service's code
/// holds, play no part.
///
/// ```
/// use occ::oslo::policy::{PolicyRules, Policy, Request};
///
/// let before = Policy::new(&PolicyRules::from_iter([("owner", "role:admin"), ("delete", "rule:owner")]))?;
/// let after = Policy::new(&PolicyRules::from_iter([("owner", "role:member"), ("delete", "rule:owner")]))?;
///
/// let member = Request::with_roles(["member"]);
/// assert_eq!(before.allows("delete", &member), Some(false));
/// assert_eq!(before.changes_to(&after, &member).opened, ["delete", "owner"]);
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug)]
pub struct Policy {
    /// Each rule comes after those that it refers to.
    rules: Vec<NamedRule>,
    names: BTreeSet<String>,
}

#[derive(Clone, Debug)]
struct NamedRule {
    name: String,
    expression: Expression,
}

/// The verdict of each rule for one request, by name.
type Verdicts<'a> = BTreeMap<&'a str, Option<bool>>;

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
        // oslo.policy also offers `system_scope` under the name `system`.
        if let Some(scope) = credentials["system_scope"].as_str()
            && !scope.is_empty()
        {
            credentials["system"] = Value::from(scope);
        }
        Self {
            credentials,
            target,
        }
    }

    /// A user with exactly these roles, acting on something of their own project.
    pub fn with_roles(roles: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let roles: Vec<String> = roles.into_iter().map(Into::into).collect();
        let is_admin = roles.iter().any(|role| role.eq_ignore_ascii_case("admin"));
        let target = json!({"project_id": "project", "tenant_id": "project", "user_id": "user"});
        let mut credentials = target.clone();
        credentials["is_admin"] = is_admin.into();
        credentials["roles"] = roles.into();
        Self::new(credentials, target)
    }

    fn passes(&self, leaf: &Leaf) -> Option<bool> {
        match leaf {
            Leaf::Constant(verdict) => Some(*verdict),
            Leaf::Role(role) => self.test_match(role, |role| Some(self.has_role(role))),
            Leaf::Literal { text, wanted } => {
                self.test_match(wanted, |wanted| Some(wanted == text))
            }
            Leaf::Credential { path, wanted } => self.test_match(wanted, |wanted| {
                credential_equals(&self.credentials, path, wanted)
            }),
            Leaf::Rule(_) | Leaf::Remote | Leaf::Opaque => None,
        }
    }

    /// Fills a check's match from the target, and gives the result to `test`. If the target lacks a key, the check fails.
    fn test_match(&self, template: &Template, test: impl Fn(&str) -> Option<bool>) -> Option<bool> {
        let mut filled = String::new();
        for piece in &template.pieces {
            match piece {
                Piece::Text(text) => filled += text,
                Piece::Target(key) => match self.target.get(key) {
                    Some(value) => filled += &python_text(value)?,
                    None => return Some(false),
                },
            }
        }
        test(&filled)
    }

    fn has_role(&self, wanted: &str) -> bool {
        let Some(roles) = self.credentials["roles"].as_array() else {
            return false;
        };
        let wanted = wanted.to_lowercase();
        roles
            .iter()
            .filter_map(Value::as_str)
            .any(|role| role.to_lowercase() == wanted)
    }
}

/// Whether the credential at a dotted path is `wanted`. Where the path meets a list, any of its items may be.
fn credential_equals(credentials: &Value, path: &str, wanted: &str) -> Option<bool> {
    let (key, rest_of_path) = match path.split_once('.') {
        Some((key, rest)) => (key, Some(rest)),
        None => (path, None),
    };
    let items = match credentials.as_object()?.get(key) {
        None => return Some(false),
        Some(Value::Array(items)) => items.as_slice(),
        Some(single) => std::slice::from_ref(single),
    };
    for item in items {
        let is_equal = match rest_of_path {
            Some(rest) => credential_equals(item, rest, wanted)?,
            None => python_text(item).as_deref() == Some(wanted),
        };
        if is_equal {
            return Some(true);
        }
    }
    Some(false)
}

/// A scalar as Python's `str` spells it.
fn python_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some("None".into()),
        Value::Bool(true) => Some("True".into()),
        Value::Bool(false) => Some("False".into()),
        Value::Number(number) => Some(number_text(number)),
        other => other.as_str().map(str::to_owned),
    }
}

impl Policy {
    /// Parses the rules that are in force: the service's own, with the overrides merged over them.
    ///
    /// # Errors
    ///
    /// Gives a finding for each rule that is malformed or nested too deeply, and `policy-cycle` for each reference that
    /// closes a cycle.
    pub fn new(rules: &PolicyRules) -> Result<Self, Findings> {
        let mut findings = Findings::new();
        let mut parsed = RuleSet::new();
        for (name, rule) in rules.iter() {
            match parse(rule, &Limits::default()) {
                Ok(expression) => {
                    parsed.insert(name, expression);
                }
                Err(finding) => findings.push(finding.at(place_of(name))),
            }
        }
        let order = dependency_order(&parsed, Undefined::IsDefault);
        findings.extend(order.cycles);
        findings.into_warnings()?;

        let mut ordered = Vec::new();
        for name in order.names {
            ordered.push(NamedRule {
                name: name.to_owned(),
                expression: parsed[name].clone(),
            });
        }
        Ok(Self {
            rules: ordered,
            names: rules.keys().cloned().collect(),
        })
    }

    /// Whether an action is allowed. `None` if that depends on an `http:` check or on one that a service adds.
    pub fn allows(&self, action: &str, request: &Request) -> Option<bool> {
        self.verdict(action, &self.verdicts(request))
    }

    /// Which actions another policy opens or closes.
    pub fn changes_to(&self, after: &Self, request: &Request) -> AccessChanges {
        let verdicts_before = self.verdicts(request);
        let verdicts_after = after.verdicts(request);
        let mut changes = AccessChanges::default();
        for action in self.names.union(&after.names) {
            let was_allowed = self.verdict(action, &verdicts_before);
            let is_allowed = after.verdict(action, &verdicts_after);
            match (was_allowed, is_allowed) {
                (Some(false), Some(true)) => changes.opened.push(action.clone()),
                (Some(true), Some(false)) => changes.closed.push(action.clone()),
                (None, _) | (_, None) => changes.undecided.push(action.clone()),
                _ => {}
            }
        }
        changes
    }

    fn verdicts(&self, request: &Request) -> Verdicts<'_> {
        let mut verdicts = Verdicts::new();
        for rule in &self.rules {
            let verdict = rule.expression.decide(&|leaf| match leaf {
                Leaf::Rule(name) => self.verdict(name, &verdicts),
                _ => request.passes(leaf),
            });
            verdicts.insert(&rule.name, verdict);
        }
        verdicts
    }

    /// An undefined rule falls back on the one named `default`, and otherwise denies.
    fn verdict(&self, name: &str, verdicts: &Verdicts<'_>) -> Option<bool> {
        if self.names.contains(name) {
            *verdicts.get(name)?
        } else if self.names.contains(DEFAULT_RULE) {
            *verdicts.get(DEFAULT_RULE)?
        } else {
            Some(false)
        }
    }
}
