//! The references between the rules of a policy.

use std::collections::{BTreeMap, BTreeSet};

use occ_core::{Finding, Findings, model::Pointer};

use super::language::Expression;

/// oslo.policy uses the rule with this name in place of any that is not defined.
pub(super) const DEFAULT_RULE: &str = "default";

/// Parsed rules, by name.
pub(super) type RuleSet<'a> = BTreeMap<&'a str, Expression>;

/// What a reference to a rule outside the set stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Undefined {
    /// The set has all the service's rules, so oslo.policy falls back on `default`.
    IsDefault,
    /// The service's code may define it, so nothing is known of it.
    IsUnknown,
}

pub(super) struct DependencyOrder<'a> {
    /// Each rule comes after those that it refers to.
    pub(super) names: Vec<&'a str>,
    /// An error for each reference that closes a cycle.
    pub(super) cycles: Findings,
}

/// A rule whose references are being followed.
struct Visit<'a> {
    rule: &'a str,
    remaining_references: std::vec::IntoIter<&'a str>,
}

/// Sorts the rules by a depth-first search. It keeps its own stack, since a chain of references can be as long as the file.
pub(super) fn dependency_order<'a>(
    rules: &'a RuleSet<'a>,
    undefined: Undefined,
) -> DependencyOrder<'a> {
    let visit_of = |rule: &'a str| Visit {
        rule,
        remaining_references: rules[rule].references().into_iter(),
    };
    let mut names = Vec::new();
    let mut started = BTreeSet::new();
    let mut finished = BTreeSet::new();
    let mut closing_references = BTreeSet::new();

    for &first in rules.keys() {
        if started.contains(first) {
            continue;
        }
        started.insert(first);
        let mut stack = vec![visit_of(first)];
        while let Some(visit) = stack.last_mut() {
            let Some(reference) = visit.remaining_references.next() else {
                names.push(visit.rule);
                finished.insert(visit.rule);
                stack.pop();
                continue;
            };
            let Some(target) = resolve(rules, reference, undefined) else {
                continue;
            };
            if !started.contains(target) {
                started.insert(target);
                stack.push(visit_of(target));
            } else if !finished.contains(target) {
                // The target is still on the stack, so this reference leads back to it.
                closing_references.insert((visit.rule, reference));
            }
        }
    }

    let mut cycles = Findings::new();
    for (rule, reference) in closing_references {
        let message = format!("the rule's reference to `{reference}` leads back to itself");
        let finding = Finding::error("policy-cycle", message, "remove one reference of the cycle");
        cycles.push(finding.at(place_of(rule)));
    }
    DependencyOrder { names, cycles }
}

/// The rule that a reference leads to.
fn resolve<'a>(rules: &RuleSet<'_>, reference: &'a str, undefined: Undefined) -> Option<&'a str> {
    if rules.contains_key(reference) {
        Some(reference)
    } else if undefined == Undefined::IsDefault && rules.contains_key(DEFAULT_RULE) {
        Some(DEFAULT_RULE)
    } else {
        None
    }
}

/// A rule's place in a policy file.
pub(super) fn place_of(rule: &str) -> Pointer {
    Pointer::root().join(rule)
}
