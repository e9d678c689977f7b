//! The grammar of a rule.

use std::iter::Peekable;

use occ_core::{Finding, Limits};

use super::leaf::Leaf;
use crate::text::is_python_space;

#[derive(Clone, Debug)]
pub(super) enum Expression {
    Leaf(Leaf),
    Not(Box<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
}

impl Expression {
    /// Each leaf, and whether it stands under an odd number of `not`.
    pub(super) fn leaves(&self) -> Vec<(&Leaf, bool)> {
        let (mut leaves, mut pending) = (Vec::new(), vec![(self, false)]);
        while let Some((expression, negated)) = pending.pop() {
            match expression {
                Self::Leaf(leaf) => leaves.push((leaf, negated)),
                Self::Not(inner) => pending.push((inner, !negated)),
                Self::All(parts) | Self::Any(parts) => {
                    pending.extend(parts.iter().rev().map(|part| (part, negated)))
                }
            }
        }
        leaves
    }

    /// The verdict, given each leaf's. `None` is "it depends".
    pub(super) fn decide(&self, leaf: &impl Fn(&Leaf) -> Option<bool>) -> Option<bool> {
        let first = |parts: &[Self], decisive: bool| {
            let mut verdict = Some(!decisive);
            for part in parts {
                match part.decide(leaf) {
                    Some(found) if found == decisive => return Some(decisive),
                    found => verdict = verdict.and(found),
                }
            }
            verdict
        };
        match self {
            Self::Leaf(check) => leaf(check),
            Self::Not(inner) => inner.decide(leaf).map(|verdict| !verdict),
            Self::All(parts) => first(parts, false),
            Self::Any(parts) => first(parts, true),
        }
    }
}

/// Words split at whitespace; parentheses count only at their edges.
fn tokens(rule: &str) -> impl Iterator<Item = &str> {
    rule.split(is_python_space).flat_map(|word| {
        let opened = word.trim_start_matches('(');
        let bare = opened.trim_end_matches(')');
        let opening = std::iter::repeat_n("(", word.len() - opened.len());
        opening
            .chain(Some(bare).filter(|bare| !bare.is_empty()))
            .chain(std::iter::repeat_n(")", opened.len() - bare.len()))
    })
}

pub(super) fn is_single_check(text: &str) -> bool {
    tokens(text).eq([text]) && (text.contains(':') || text == "@" || text == "!")
}

pub(super) fn invalid(message: impl Into<String>, remedy: &str) -> Finding {
    Finding::error("policy-syntax", message, remedy)
}

pub(super) fn parse(rule: &str, limits: &Limits) -> Result<Expression, Finding> {
    if rule.is_empty() {
        return Ok(Expression::Leaf(Leaf::Constant(true)));
    }
    let mut parser = Parser {
        tokens: tokens(rule).peekable(),
        limits,
    };
    let expression = parser.any(0)?;
    match parser.tokens.next() {
        None => Ok(expression),
        Some(")") => Err(invalid("a `)` closes nothing", "remove it")),
        Some(_) => Err(invalid(
            "two checks have no `and` or `or` between them",
            "add one, or remove a stray space",
        )),
    }
}

struct Parser<'a, Tokens: Iterator> {
    tokens: Peekable<Tokens>,
    limits: &'a Limits,
}

impl<'t, Tokens: Iterator<Item = &'t str>> Parser<'_, Tokens> {
    fn takes(&mut self, word: &str) -> bool {
        self.tokens
            .next_if(|token| token.eq_ignore_ascii_case(word))
            .is_some()
    }

    fn any(&mut self, level: usize) -> Result<Expression, Finding> {
        self.joined("or", Expression::Any, |parser| {
            parser.joined("and", Expression::All, |parser| parser.unary(level))
        })
    }

    fn joined(
        &mut self,
        word: &str,
        join: fn(Vec<Expression>) -> Expression,
        part: impl Fn(&mut Self) -> Result<Expression, Finding>,
    ) -> Result<Expression, Finding> {
        let mut parts = vec![part(self)?];
        while self.takes(word) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 {
            parts.remove(0)
        } else {
            join(parts)
        })
    }

    fn unary(&mut self, level: usize) -> Result<Expression, Finding> {
        self.limits.check_level(level)?;
        if self.takes("not") {
            return Ok(Expression::Not(Box::new(self.unary(level + 1)?)));
        }
        if self.takes("(") {
            let inner = self.any(level + 1)?;
            return if self.takes(")") {
                Ok(inner)
            } else {
                Err(invalid("a `(` is not closed", "add its `)`"))
            };
        }
        match self.tokens.next().filter(|token| {
            ![")", "and", "or"]
                .iter()
                .any(|word| token.eq_ignore_ascii_case(word))
        }) {
            Some(check) => Leaf::parse(check).map(Expression::Leaf),
            None => Err(invalid(
                "a check is missing",
                "add one such as `role:admin`, or remove the operator",
            )),
        }
    }
}
