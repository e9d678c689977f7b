//! One check of a rule, such as `role:admin` or `project_id:%(project_id)s`.

use occ_core::Finding;

use super::language::invalid;

/// oslo.policy reads a check's kind as a Python expression, and raises on these.
const PYTHON_KEYWORDS: &str = "and as assert async await break class continue def del elif else except finally for \
    from global if import in is lambda nonlocal not or pass raise return try while with yield True False None";

#[derive(Clone, Debug)]
pub(super) enum Leaf {
    Constant(bool),
    Rule(String),
    Role(Template),
    /// Asks a server.
    Remote,
    /// A kind that a service adds.
    Foreign,
    /// A constant, as Python prints it, against the match.
    Literal(String, Template),
    /// The credential at a dotted path against the match.
    Credential(String, Template),
}

/// A match, in which `%(key)s` stands for a value of the target.
#[derive(Clone, Debug)]
pub(super) struct Template(pub(super) Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Piece {
    Text(String),
    Target(String),
}

impl Leaf {
    pub(super) fn parse(check: &str) -> Result<Self, Finding> {
        let Some((kind, value)) = check.split_once(':') else {
            let message =
                format!("`{check}` has no colon, so it is always false, and true under `not`");
            return match check {
                "@" | "!" => Ok(Self::Constant(check == "@")),
                _ => Err(invalid(
                    message,
                    "write a check such as `role:admin`; \"!\" allows nobody",
                )),
            };
        };
        if ['"', '\'']
            .iter()
            .any(|quote| check.starts_with(*quote) && check.ends_with(*quote))
        {
            return Err(invalid(
                "a whole check is in quotes, so the rule always fails",
                "remove the quotes",
            ));
        }
        match kind {
            "http" | "https" => return Ok(Self::Remote),
            "field" => return Ok(Self::Foreign),
            _ => {}
        }
        let template = Template::parse(value)?;
        Ok(match (kind, literal(kind)) {
            ("rule", _) => Self::Rule(value.to_owned()),
            ("role", _) => Self::Role(template),
            (_, Some(text)) => Self::Literal(text.to_owned(), template),
            _ if kind.split(['.', '-']).all(is_identifier) => {
                Self::Credential(kind.to_owned(), template)
            }
            _ => {
                let remedy = "use `role`, `rule`, a credential's name or a quoted text, and put spaces around operators";
                return Err(invalid(
                    format!("oslo.policy cannot evaluate the kind `{kind}`"),
                    remedy,
                ));
            }
        })
    }
}

fn literal(kind: &str) -> Option<&str> {
    let in_quotes = |quote| {
        kind.strip_prefix(quote)?
            .strip_suffix(quote)
            .filter(|text| !text.contains([quote, '\\', '\0']))
    };
    let is_plain = ["True", "False", "None"].contains(&kind)
        || kind
            .parse::<i64>()
            .is_ok_and(|whole| whole.to_string() == kind);
    in_quotes('\'')
        .or_else(|| in_quotes('"'))
        .or(is_plain.then_some(kind))
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !PYTHON_KEYWORDS
            .split_whitespace()
            .any(|keyword| keyword == name)
}

impl Template {
    fn parse(mut rest: &str) -> Result<Self, Finding> {
        let mut pieces = Vec::new();
        while let Some((text, after)) = rest.split_once('%') {
            let key = after
                .strip_prefix('(')
                .and_then(|inner| inner.split_once(")s"));
            let (piece, remainder) = match (after.strip_prefix('%'), key) {
                (Some(remainder), _) => (Piece::Text("%".into()), remainder),
                (_, Some((key, remainder))) if !key.contains(['(', ')']) => {
                    (Piece::Target(key.into()), remainder)
                }
                _ => {
                    return Err(invalid(
                        "a stray `%` makes oslo.policy raise",
                        "write `%(key)s`, or `%%` for a `%`",
                    ));
                }
            };
            pieces.extend([Piece::Text(text.into()), piece]);
            rest = remainder;
        }
        pieces.push(Piece::Text(rest.into()));
        if pieces
            .iter()
            .any(|piece| matches!(piece, Piece::Text(text) if text.contains(['(', ')'])))
        {
            return Err(invalid(
                "a parenthesis inside a check is taken as text",
                "put spaces around `and` and `or`",
            ));
        }
        Ok(Self(pieces))
    }

    /// The text, if nothing in it comes from the target.
    pub(super) fn constant(&self) -> Option<String> {
        self.0
            .iter()
            .map(|piece| {
                if let Piece::Text(text) = piece {
                    Some(text.as_str())
                } else {
                    None
                }
            })
            .collect()
    }
}
