//! Finding the mistakes in a policy's rules.

use std::collections::{BTreeMap, BTreeSet};

use occ_core::{Finding, Findings, Limits, diagnostic::closest_name};

use super::{
    language::{Expression, parse},
    leaf::{Leaf, Template, syntax_error},
    rule_set::{DEFAULT_RULE, RuleSet, Undefined, dependency_order, place_of},
};
use crate::oslo::{catalogue::Catalogue, policy::PolicyRules, suggest::Suggest};

/// Finds the rules that would fail open, or break when they are enforced. The [module's example](super) shows one in use.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PolicyChecker {
    defaults: Option<PolicyRules>,
    /// The rules that once had each name.
    renamed: BTreeMap<String, Vec<String>>,
    allows_remote_checks: bool,
    limits: Limits,
}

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
    pub fn catalogue(mut self, catalogue: &Catalogue) -> Self {
        if !catalogue.rules().is_empty() {
            self.defaults = Some(catalogue.rules().clone());
        }
        self.renamed = catalogue.renamed_rules.clone();
        self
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
        let mut findings = Findings::new();
        let all_rules = self.parse_with_defaults(rules, &mut findings);

        let undefined = match self.defaults {
            Some(_) => Undefined::IsDefault,
            None => Undefined::IsUnknown,
        };
        let order = dependency_order(&all_rules, undefined);
        findings.extend(order.cycles);
        let verdicts = constant_verdicts(&all_rules, &order.names);
        let referenced: BTreeSet<&str> = all_rules
            .values()
            .flat_map(Expression::references)
            .collect();

        for (&name, expression) in &all_rules {
            if !rules.contains_key(name) {
                continue;
            }
            let suggest = Suggest::after(findings.len());
            let mut found = self.judge_checks(expression, &all_rules, findings.len());
            if verdicts.get(name) == Some(&true) {
                found.push(Finding::warning(
                    "allows-everyone",
                    "this rule allows everyone",
                    "restrict it, unless that is intended",
                ));
            }
            // A rule that others refer to has an effect, whatever its name.
            if !referenced.contains(name) {
                found.extend(self.judge_name(name, suggest));
            }
            for finding in found {
                findings.push(finding.at(place_of(name)));
            }
        }
        findings
    }

    /// Like [`check`](Self::check), with warnings from a catalogue that may be of another release than the service.
    /// A checker that has defaults of its own ignores that catalogue.
    pub(crate) fn check_with_advice(
        &self,
        rules: &PolicyRules,
        advice: Option<&Catalogue>,
    ) -> Findings {
        let findings = self.check(rules);
        if self.defaults.is_some() || findings.iter().any(Finding::is_error) {
            return findings;
        }
        let Some(catalogue) = advice else {
            return findings;
        };
        let advised_checker = self.clone().catalogue(catalogue);
        advised_checker.check(rules).map(Finding::into_warning)
    }

    /// The user's rules, and the defaults that they do not replace. A malformed rule stays in the set with an unknown
    /// verdict, so that references to it get no findings of their own.
    fn parse_with_defaults<'a>(
        &'a self,
        rules: &'a PolicyRules,
        findings: &mut Findings,
    ) -> RuleSet<'a> {
        const UNKNOWN: Expression = Expression::Leaf(Leaf::Opaque);
        let mut all_rules = RuleSet::new();
        if let Some(defaults) = &self.defaults {
            for (name, rule) in defaults.iter() {
                if !rules.contains_key(name) {
                    all_rules.insert(name, parse(rule, &self.limits).unwrap_or(UNKNOWN));
                }
            }
        }
        for (name, rule) in rules.iter() {
            let parsed = if name.is_empty() {
                Err(syntax_error("a rule has no name", "give it one"))
            } else {
                parse(rule, &self.limits)
            };
            let expression = findings.keep(parsed.map_err(|finding| finding.at(place_of(name))));
            all_rules.insert(name, expression.unwrap_or(UNKNOWN));
        }
        all_rules
    }

    /// What is wrong with the single checks of one rule.
    fn judge_checks(
        &self,
        expression: &Expression,
        all_rules: &RuleSet<'_>,
        earlier_findings: usize,
    ) -> Vec<Finding> {
        let mut found = Vec::new();
        for check in expression.leaves() {
            match check.leaf {
                Leaf::Remote if !self.allows_remote_checks => found.push(Finding::error(
                    "remote-check",
                    "an `http:` check sends each request's credentials to a server",
                    "remove it, or have the operator allow remote checks",
                )),
                Leaf::Rule(name) if !all_rules.contains_key(name.as_str()) => {
                    let suggest = Suggest::after(earlier_findings + found.len());
                    let remedy = did_you_mean(name, all_rules.keys().copied(), suggest);
                    let remedy = remedy.as_deref().unwrap_or("define it");
                    found.push(self.undefined_rule(name, check.is_negated, remedy));
                }
                Leaf::Credential { path, wanted } => {
                    found.extend(never_matches(path, wanted, check.is_negated))
                }
                _ => {}
            }
        }
        found.dedup();
        found
    }

    fn undefined_rule(&self, name: &str, is_negated: bool, remedy: &str) -> Finding {
        let problem = format!("the rule refers to `{name}`, which is not defined");
        if self.defaults.is_none() {
            let message = format!("{problem} unless the service's code does so");
            Finding::warning("undefined-rule", message, remedy)
        } else if is_negated {
            let message = format!("{problem}, so `not` may allow everyone");
            Finding::error("undefined-rule", message, remedy)
        } else {
            Finding::warning("undefined-rule", problem, remedy)
        }
    }

    /// The warning for a rule that the service's code does not have, as far as that is known.
    fn judge_name(&self, name: &str, suggest: Suggest) -> Option<Finding> {
        let defaults = self.defaults.as_ref()?;
        if defaults.contains_key(name) || name == DEFAULT_RULE {
            return None;
        }
        if let Some(successors) = self.renamed.get(name) {
            return Some(Finding::warning(
                "deprecated-rule",
                "this is a former name, which also changes the rules that replaced it",
                format!("use {}", successors.join(", ")),
            ));
        }
        let remedy = did_you_mean(name, defaults.keys().map(String::as_str), suggest);
        Some(Finding::warning(
            "unknown-rule",
            "the service has no such rule, so this has no effect",
            remedy.as_deref().unwrap_or("remove it"),
        ))
    }
}

/// The finding for a check of a credential that no request can pass.
fn never_matches(path: &str, wanted: &Template, is_negated: bool) -> Option<Finding> {
    let problem;
    let remedy;
    if let Some(kind) = misspelt_kind(path) {
        problem = format!("there is no credential `{path}`");
        remedy = format!("did you mean `{kind}`?");
    } else if matches!(wanted.constant().as_deref(), Some("true" | "false")) {
        problem = "booleans are compared as Python spells them".to_owned();
        remedy = "write `True` or `False`".to_owned();
    } else {
        return None;
    }

    if is_negated {
        let message = format!("{problem}, so `not` allows everyone");
        Some(Finding::error("never-matches", message, remedy))
    } else {
        Some(Finding::warning("never-matches", problem, remedy))
    }
}

/// `role` or `rule`, if the name is close to one of them. oslo.policy takes any other kind for a credential.
fn misspelt_kind(name: &str) -> Option<&'static str> {
    // This one is a real credential.
    if name == "roles" {
        return None;
    }
    let name = name.to_lowercase();
    closest_name(&name, ["role"]).or_else(|| closest_name(&name, ["rule"]))
}

/// The remedy that names the known rule which the user probably meant.
fn did_you_mean<'a>(
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
    suggest: Suggest,
) -> Option<String> {
    if suggest == Suggest::No {
        return None;
    }
    let meant =
        closest_name(name, known.clone()).or_else(|| shortest_with_same_action(name, known))?;
    Some(format!("did you mean `{meant}`?"))
}

/// Renamed rules tend to keep their last part: Nova once called `os_compute_api:servers:create` just `compute:create`.
fn shortest_with_same_action<'a>(
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let action = &name[name.rfind(':')?..];
    known
        .filter(|known| known.ends_with(action))
        .min_by_key(|known| known.len())
}

/// The rules whose verdict does not depend on the request. `order` has each rule after those that it refers to.
fn constant_verdicts<'a>(rules: &RuleSet<'a>, order: &[&'a str]) -> BTreeMap<&'a str, bool> {
    let mut verdicts = BTreeMap::new();
    for &name in order {
        let verdict = rules[name].decide(&|leaf| match leaf {
            Leaf::Constant(verdict) => Some(*verdict),
            Leaf::Rule(name) => verdicts.get(name.as_str()).copied(),
            Leaf::Literal { text, wanted } => Some(wanted.constant()? == *text),
            // Nobody has a role without a name.
            Leaf::Role(role) if role.constant().as_deref() == Some("") => Some(false),
            _ => None,
        });
        if let Some(verdict) = verdict {
            verdicts.insert(name, verdict);
        }
    }
    verdicts
}
