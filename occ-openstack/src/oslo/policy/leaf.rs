//! One check of a rule, such as `role:admin` or `project_id:%(project_id)s`.

use occ_core::Finding;

use crate::oslo::name::is_word;

/// oslo.policy reads a check's kind as a Python expression, and fails on these words.
const PYTHON_KEYWORDS: &str = "and as assert async await break class continue def del elif else except finally for \
    from global if import in is lambda nonlocal not or pass raise return try while with yield True False None";

/// A check is written `KIND:MATCH`, except for `@` and `!`.
#[derive(Clone, Debug)]
pub(super) enum Leaf {
    /// `@` allows everyone, and `!` nobody.
    Constant(bool),
    /// `rule:NAME` has the verdict of another rule.
    Rule(String),
    /// `role:NAME` asks whether the user has a role.
    Role(Template),
    /// `http:` and `https:` ask a server.
    Remote,
    /// A check whose verdict cannot be known here, such as Neutron's `field:`.
    Opaque,
    /// `'text':MATCH` compares a constant, as Python prints it, with the match.
    Literal { text: String, wanted: Template },
    /// `user_id:MATCH` compares the credential at a dotted path with the match.
    Credential { path: String, wanted: Template },
}

/// A match, in which `%(key)s` stands for a value of the target.
#[derive(Clone, Debug)]
pub(super) struct Template {
    pub(super) pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Piece {
    Text(String),
    /// The key in a `%(key)s`.
    Target(String),
}

pub(super) fn syntax_error(message: impl Into<String>, remedy: &str) -> Finding {
    Finding::error("policy-syntax", message, remedy)
}

impl Leaf {
    pub(super) fn parse(check: &str) -> Result<Self, Finding> {
        match check {
            "@" => return Ok(Self::Constant(true)),
            "!" => return Ok(Self::Constant(false)),
            _ => {}
        }
        let Some((kind, value)) = check.split_once(':') else {
            return Err(syntax_error(
                format!("`{check}` has no colon, so it is always false, and true under `not`"),
                "write a check such as `role:admin`; \"!\" allows nobody",
            ));
        };
        if between_quotes(check, '"').is_some() || between_quotes(check, '\'').is_some() {
            return Err(syntax_error(
                "a whole check is in quotes, so the rule always fails",
                "remove the quotes",
            ));
        }
        match kind {
            "http" | "https" => return Ok(Self::Remote),
            "field" => return Ok(Self::Opaque),
            _ => {}
        }

        let wanted = Template::parse(value)?;
        if kind == "rule" {
            Ok(Self::Rule(value.to_owned()))
        } else if kind == "role" {
            Ok(Self::Role(wanted))
        } else if let Some(text) = python_literal(kind) {
            let text = text.to_owned();
            Ok(Self::Literal { text, wanted })
        } else if kind.split(['.', '-']).all(is_identifier) {
            let path = kind.to_owned();
            Ok(Self::Credential { path, wanted })
        } else {
            Err(syntax_error(
                format!("oslo.policy cannot evaluate the kind `{kind}`"),
                "use `role`, `rule`, a credential's name or a quoted text, and put spaces around operators",
            ))
        }
    }
}

fn between_quotes(text: &str, quote: char) -> Option<&str> {
    text.strip_prefix(quote)?.strip_suffix(quote)
}

/// What Python prints for a kind that is a constant, such as `'text'`, `True` or `7`.
fn python_literal(kind: &str) -> Option<&str> {
    for quote in ['\'', '"'] {
        if let Some(text) = between_quotes(kind, quote)
            && !text.contains([quote, '\\', '\0'])
        {
            return Some(text);
        }
    }
    let is_plain_number = kind
        .parse::<i64>()
        .is_ok_and(|number| number.to_string() == kind);
    if is_plain_number || ["True", "False", "None"].contains(&kind) {
        return Some(kind);
    }
    None
}

fn is_identifier(name: &str) -> bool {
    let starts_with_digit = name.starts_with(|c: char| c.is_ascii_digit());
    let is_keyword = PYTHON_KEYWORDS
        .split_whitespace()
        .any(|keyword| keyword == name);
    is_word(name, "_") && !starts_with_digit && !is_keyword
}

impl Template {
    fn parse(mut rest: &str) -> Result<Self, Finding> {
        let mut pieces = Vec::new();
        while let Some((text, after_percent)) = rest.split_once('%') {
            pieces.push(Piece::Text(text.into()));
            if let Some(remainder) = after_percent.strip_prefix('%') {
                pieces.push(Piece::Text("%".into()));
                rest = remainder;
            } else if let Some(after_parenthesis) = after_percent.strip_prefix('(')
                && let Some((key, remainder)) = after_parenthesis.split_once(")s")
                && !key.contains(['(', ')'])
            {
                pieces.push(Piece::Target(key.into()));
                rest = remainder;
            } else {
                return Err(syntax_error(
                    "a stray `%` makes oslo.policy fail",
                    "write `%(key)s`, or `%%` for a `%`",
                ));
            }
        }
        pieces.push(Piece::Text(rest.into()));

        for piece in &pieces {
            if let Piece::Text(text) = piece
                && text.contains(['(', ')'])
            {
                return Err(syntax_error(
                    "a parenthesis inside a check is taken as text",
                    "put spaces around `and` and `or`",
                ));
            }
        }
        Ok(Self { pieces })
    }

    /// The text, if nothing in it comes from the target.
    pub(super) fn constant(&self) -> Option<String> {
        let mut whole = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => whole += text,
                Piece::Target(_) => return None,
            }
        }
        Some(whole)
    }
}
