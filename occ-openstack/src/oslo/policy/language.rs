//! The grammar of a rule.

use std::iter::Peekable;

use occ_core::{Finding, Limits};

use super::leaf::{Leaf, syntax_error};

/// A parsed rule.
#[derive(Clone, Debug)]
pub(super) enum Expression {
    Leaf(Leaf),
    Not(Box<Expression>),
    And(Vec<Expression>),
    Or(Vec<Expression>),
}

/// One leaf, where it stands in an expression.
pub(super) struct Occurrence<'a> {
    pub(super) leaf: &'a Leaf,
    /// Whether it stands under an odd number of `not`.
    pub(super) is_negated: bool,
}

impl Expression {
    /// Each leaf, from left to right.
    pub(super) fn leaves(&self) -> Vec<Occurrence<'_>> {
        let mut leaves = Vec::new();
        self.add_leaves(false, &mut leaves);
        leaves
    }

    fn add_leaves<'a>(&'a self, is_negated: bool, leaves: &mut Vec<Occurrence<'a>>) {
        match self {
            Self::Leaf(leaf) => leaves.push(Occurrence { leaf, is_negated }),
            Self::Not(inner) => inner.add_leaves(!is_negated, leaves),
            Self::And(parts) | Self::Or(parts) => {
                for part in parts {
                    part.add_leaves(is_negated, leaves);
                }
            }
        }
    }

    /// The names in its `rule:` checks.
    pub(super) fn references(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for occurrence in self.leaves() {
            if let Leaf::Rule(name) = occurrence.leaf {
                names.push(name.as_str());
            }
        }
        names
    }

    /// The verdict, given each leaf's. A verdict is `None` if it is not known.
    pub(super) fn decide(&self, decide_leaf: &impl Fn(&Leaf) -> Option<bool>) -> Option<bool> {
        match self {
            Self::Leaf(leaf) => decide_leaf(leaf),
            Self::Not(inner) => Some(!inner.decide(decide_leaf)?),
            Self::And(parts) => decide_parts(parts, false, decide_leaf),
            Self::Or(parts) => decide_parts(parts, true, decide_leaf),
        }
    }
}

/// One part with the `decisive` verdict decides the whole, even if others are not known: one false part of an `and`,
/// or one true part of an `or`.
fn decide_parts(
    parts: &[Expression],
    decisive: bool,
    decide_leaf: &impl Fn(&Leaf) -> Option<bool>,
) -> Option<bool> {
    let mut are_all_known = true;
    for part in parts {
        match part.decide(decide_leaf) {
            Some(verdict) if verdict == decisive => return Some(decisive),
            Some(_) => {}
            None => are_all_known = false,
        }
    }
    if are_all_known { Some(!decisive) } else { None }
}

/// Splits a rule as oslo.policy does: at whitespace, and with parentheses counting only at the edges of a word.
fn tokens(rule: &str) -> impl Iterator<Item = &str> {
    // Python also splits at the four separators among the control characters.
    let is_space = |c: char| c.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&c);
    rule.split(is_space).flat_map(|word| {
        let without_opening = word.trim_start_matches('(');
        let bare = without_opening.trim_end_matches(')');
        let opening = std::iter::repeat_n("(", word.len() - without_opening.len());
        let closing = std::iter::repeat_n(")", without_opening.len() - bare.len());
        opening
            .chain([bare])
            .chain(closing)
            .filter(|token| !token.is_empty())
    })
}

pub(super) fn parse(rule: &str, limits: &Limits) -> Result<Expression, Finding> {
    // oslo.policy lets an empty rule allow everyone.
    if rule.is_empty() {
        return Ok(Expression::Leaf(Leaf::Constant(true)));
    }
    let mut parser = Parser {
        tokens: tokens(rule).peekable(),
        limits,
    };
    let expression = parser.parse_or(0)?;
    match parser.tokens.next() {
        None => Ok(expression),
        Some(")") => Err(syntax_error("a `)` closes nothing", "remove it")),
        Some(_) => Err(syntax_error(
            "two checks have no `and` or `or` between them",
            "add one, or remove a stray space",
        )),
    }
}

/// A recursive-descent parser in which `not` binds tightest, and `or` loosest. Each `level` is the depth of nesting.
struct Parser<'a, Tokens: Iterator> {
    tokens: Peekable<Tokens>,
    limits: &'a Limits,
}

impl<'t, Tokens: Iterator<Item = &'t str>> Parser<'_, Tokens> {
    /// Skips the next token if it is this word, and says whether it did.
    fn skip(&mut self, word: &str) -> bool {
        self.tokens
            .next_if(|token| token.eq_ignore_ascii_case(word))
            .is_some()
    }

    fn parse_or(&mut self, level: usize) -> Result<Expression, Finding> {
        let mut parts = vec![self.parse_and(level)?];
        while self.skip("or") {
            parts.push(self.parse_and(level)?);
        }
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        Ok(Expression::Or(parts))
    }

    fn parse_and(&mut self, level: usize) -> Result<Expression, Finding> {
        let mut parts = vec![self.parse_operand(level)?];
        while self.skip("and") {
            parts.push(self.parse_operand(level)?);
        }
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        Ok(Expression::And(parts))
    }

    fn parse_operand(&mut self, level: usize) -> Result<Expression, Finding> {
        self.limits.check_level(level)?;
        if self.skip("not") {
            let inner = self.parse_operand(level + 1)?;
            return Ok(Expression::Not(Box::new(inner)));
        }
        if self.skip("(") {
            let inner = self.parse_or(level + 1)?;
            if !self.skip(")") {
                return Err(syntax_error("a `(` is not closed", "add its `)`"));
            }
            return Ok(inner);
        }
        match self.tokens.next() {
            Some(check) if !ends_operand(check) => Ok(Expression::Leaf(Leaf::parse(check)?)),
            _ => Err(syntax_error(
                "a check is missing",
                "add one such as `role:admin`, or remove the `and`, `or` or `not` beside it",
            )),
        }
    }
}

fn ends_operand(token: &str) -> bool {
    token == ")" || token.eq_ignore_ascii_case("and") || token.eq_ignore_ascii_case("or")
}
