use std::collections::{BTreeMap, BTreeSet};

use occ_core::{
    Finding, Findings, Limits, authorization::PolicyRules, diagnostic::closest_name, model::Pointer,
};

use super::{
    language::{Expression, invalid, parse},
    leaf::Leaf,
};
use crate::oslo::Catalogue;

/// Finds the rules that would fail open, or break when they are enforced.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PolicyChecker {
    defaults: Option<PolicyRules>,
    renamed: BTreeMap<String, Vec<String>>,
    allows_remote_checks: bool,
    limits: Limits,
}

pub(super) type Parsed<'a> = BTreeMap<&'a str, Expression>;

/// Looking for a close name takes time linear in the rules, so only this many findings get one.
const SUGGESTIONS: usize = 100;

impl PolicyChecker {
    /// A checker that does not know the service's own rules, and refuses `http:` checks.
    pub fn new() -> Self {
        Self::default()
    }

    /// The rules in the service's code. With them, a name that nothing uses gets a warning, and an
    /// undefined reference under `not` is refused.
    pub fn defaults(self, defaults: PolicyRules) -> Self {
        Self {
            defaults: Some(defaults),
            ..self
        }
    }

    /// Takes the [defaults](Self::defaults) from a catalogue, if it has rules, and points former names to their successors.
    pub fn catalogue(self, catalogue: &Catalogue) -> Self {
        let defaults = Some(catalogue.rules().clone())
            .filter(|rules| !rules.is_empty())
            .or(self.defaults);
        Self {
            defaults,
            renamed: catalogue.renamed_rules.clone(),
            ..self
        }
    }

    /// Accepts `http:` and `https:` checks, which send each request's credentials to a server.
    pub fn allow_remote_checks(self) -> Self {
        Self {
            allows_remote_checks: true,
            ..self
        }
    }

    /// Changes the limit on the nesting of a rule.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Everything that is wrong with the rules of a policy file. Each finding's place is the JSON Pointer
    /// of its rule.
    pub fn check(&self, rules: &PolicyRules) -> Findings {
        let at = |name: &str| Pointer::root().join(name);
        let (mut findings, mut parsed) = (Findings::new(), Parsed::new());
        let defaults = self.defaults.iter().flat_map(|defaults| defaults.iter());
        for (name, rule) in defaults.filter(|(name, _)| !rules.contains_key(*name)) {
            parsed.insert(
                name,
                parse(rule, &self.limits).unwrap_or(Expression::Leaf(Leaf::Foreign)),
            );
        }
        for (name, rule) in rules.iter() {
            let unnamed = || Err(invalid("a rule has no name", "give it one"));
            let expression = if name.is_empty() {
                unnamed()
            } else {
                parse(rule, &self.limits)
            };
            let expression = findings.keep(expression.map_err(|finding| finding.at(at(name))));
            parsed.insert(name, expression.unwrap_or(Expression::Leaf(Leaf::Foreign)));
        }

        let (order, cycles) = dependency_order(&parsed, self.defaults.is_some());
        findings.extend(cycles.into_iter().map(cycle));
        let verdicts = constant_verdicts(&parsed, &order);
        let referenced: BTreeSet<&str> = parsed.values().flat_map(references).collect();
        for (name, expression) in parsed.iter().filter(|(name, _)| rules.contains_key(**name)) {
            let suggests = findings.len() < SUGGESTIONS;
            let leaves = expression.leaves().into_iter();
            let mut found: Vec<_> = leaves
                .filter_map(|(leaf, negated)| self.judge(leaf, negated, &parsed, suggests))
                .collect();
            found.dedup();
            if verdicts.get(name) == Some(&true) {
                found.push(Finding::warning(
                    "allows-everyone",
                    "this rule allows everyone",
                    "restrict it, unless that is intended",
                ));
            }
            found.extend(
                self.unknown_name(name, suggests)
                    .filter(|_| !referenced.contains(name)),
            );
            findings.extend(found.into_iter().map(|finding| finding.at(at(name))));
        }
        findings
    }

    /// Like [`check`](Self::check), with warnings from a catalogue that may be of another release than the service.
    /// A checker that has defaults of its own ignores that catalogue.
    #[cfg(feature = "openstack")]
    pub(crate) fn check_with_advice(
        &self,
        rules: &PolicyRules,
        advice: Option<&Catalogue>,
    ) -> Findings {
        let findings = self.check(rules);
        match advice {
            Some(catalogue) if self.defaults.is_none() && !findings.has_errors() => self
                .clone()
                .catalogue(catalogue)
                .check(rules)
                .map(Finding::into_warning),
            _ => findings,
        }
    }

    fn judge(
        &self,
        leaf: &Leaf,
        negated: bool,
        parsed: &Parsed<'_>,
        suggests: bool,
    ) -> Option<Finding> {
        match leaf {
            Leaf::Remote if !self.allows_remote_checks => {
                let message = "an `http:` check sends each request's credentials to a server";
                Some(Finding::error(
                    "remote-check",
                    message,
                    "remove it, or have the operator allow remote checks",
                ))
            }
            Leaf::Rule(name) if !parsed.contains_key(name.as_str()) => {
                let remedy = remedy_for(
                    name,
                    parsed.keys().copied().filter(|_| suggests),
                    "define it",
                );
                let undefined = format!("it refers to `{name}`, which is not defined");
                Some(match (&self.defaults, negated) {
                    (Some(_), true) => Finding::error(
                        "undefined-rule",
                        undefined + ", so `not` may allow everyone",
                        remedy,
                    ),
                    (Some(_), false) => Finding::warning("undefined-rule", undefined, remedy),
                    (None, _) => Finding::warning(
                        "undefined-rule",
                        undefined + " unless the service's code does so",
                        remedy,
                    ),
                })
            }
            Leaf::Credential(kind, value) => {
                let misspelt = ["role", "rule"].into_iter().find(|known| {
                    kind != "roles" && closest_name(&kind.to_lowercase(), [*known]).is_some()
                });
                let (message, remedy) = match (misspelt, value.constant().as_deref()) {
                    (Some(known), _) => (
                        format!("there is no credential `{kind}`"),
                        format!("did you mean `{known}`?"),
                    ),
                    (_, Some("true" | "false")) => (
                        "booleans are compared as Python spells them".into(),
                        "write `True` or `False`".into(),
                    ),
                    _ => return None,
                };
                Some(match negated {
                    true => Finding::error(
                        "never-matches",
                        message + ", so `not` allows everyone",
                        remedy,
                    ),
                    false => Finding::warning("never-matches", message, remedy),
                })
            }
            _ => None,
        }
    }

    fn unknown_name(&self, name: &str, suggests: bool) -> Option<Finding> {
        let defaults = self
            .defaults
            .as_ref()
            .filter(|defaults| !defaults.contains_key(name) && name != "default")?;
        if let Some(successors) = self.renamed.get(name) {
            let message = "this is a former name, which also changes the rules that replaced it";
            return Some(Finding::warning(
                "deprecated-rule",
                message,
                format!("use {}", successors.join(", ")),
            ));
        }
        let remedy = remedy_for(
            name,
            defaults.keys().map(String::as_str).filter(|_| suggests),
            "remove it",
        );
        Some(Finding::warning(
            "unknown-rule",
            "the service has no such rule, so this has no effect",
            remedy,
        ))
    }
}

fn remedy_for<'a>(
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
    otherwise: &str,
) -> String {
    // Nova once called `os_compute_api:servers:create` just `compute:create`.
    let action = name
        .rsplit_once(':')
        .map(|(_, action)| format!(":{action}"));
    let same_action = || {
        let candidates = known.clone().filter(|known| {
            action
                .as_ref()
                .is_some_and(|action| known.ends_with(action))
        });
        candidates.min_by_key(|known| known.len())
    };
    let close = closest_name(name, known.clone()).or_else(same_action);
    close.map_or(otherwise.to_owned(), |close| {
        format!("did you mean `{close}`?")
    })
}

pub(super) fn cycle((rule, target): (&str, &str)) -> Finding {
    let message = format!("its reference to `{target}` leads back to itself");
    Finding::error("policy-cycle", message, "remove one reference of the cycle")
        .at(Pointer::root().join(rule))
}

fn references(expression: &Expression) -> Vec<&str> {
    let leaves = expression.leaves().into_iter();
    leaves
        .filter_map(|(leaf, _)| {
            if let Leaf::Rule(name) = leaf {
                Some(name.as_str())
            } else {
                None
            }
        })
        .collect()
}

/// The rule that oslo.policy uses for a name.
fn resolve<'a>(parsed: &Parsed<'a>, name: &str) -> Option<&'a str> {
    parsed
        .get_key_value(name)
        .or_else(|| parsed.get_key_value("default"))
        .map(|(name, _)| *name)
}

/// The rules with each after those it refers to, and the references that close a cycle.
/// It keeps its own stack, since a chain of references can be as long as the file.
/// Unless `is_complete`, an undefined name may be defined in code, and so does not stand for `default`.
pub(super) fn dependency_order<'a>(
    parsed: &'a Parsed<'a>,
    is_complete: bool,
) -> (Vec<&'a str>, BTreeSet<(&'a str, &'a str)>) {
    let (mut order, mut cycles, mut is_finished) = (Vec::new(), BTreeSet::new(), BTreeMap::new());
    let mut stack = vec![(None, parsed.keys().copied().collect::<Vec<_>>().into_iter())];
    while let Some((rule, targets)) = stack.last_mut() {
        let Some(written) = targets.next() else {
            order.extend(rule.inspect(|rule| _ = is_finished.insert(*rule, true)));
            stack.pop();
            continue;
        };
        let Some(target) =
            resolve(parsed, written).filter(|target| is_complete || *target == written)
        else {
            continue;
        };
        match is_finished.get(target) {
            Some(true) => {}
            Some(false) => cycles.extend(rule.map(|rule| (rule, written))),
            None => {
                is_finished.insert(target, false);
                stack.push((Some(target), references(&parsed[target]).into_iter()));
            }
        }
    }
    (order, cycles)
}

/// The rules whose verdict does not depend on the request.
fn constant_verdicts<'a>(parsed: &Parsed<'a>, order: &[&'a str]) -> BTreeMap<&'a str, bool> {
    let mut verdicts = BTreeMap::new();
    for name in order {
        let verdict = parsed[name].decide(&|leaf| match leaf {
            Leaf::Constant(verdict) => Some(*verdict),
            Leaf::Rule(name) => verdicts.get(name.as_str()).copied(),
            Leaf::Literal(text, value) => value.constant().map(|value| value == *text),
            Leaf::Role(role) => role.constant().filter(String::is_empty).map(|_| false),
            _ => None,
        });
        verdicts.extend(verdict.map(|verdict| (*name, verdict)));
    }
    verdicts
}
