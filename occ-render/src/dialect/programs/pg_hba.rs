//! pg_hba.conf.

use std::{borrow::Cow, net::IpAddr};

use occ_core::{Finding, Findings, format::Keys};
use regex_syntax::ast::ErrorKind;
use serde_json::Value;

use super::{
    pg_hba_options,
    pg_hba_order::{Connections, EarlierRules},
};
use crate::{
    dialect::{
        Dialect, ReadValue, ValueSyntax, ValueText,
        value::{malformed, unclosed_quote},
    },
    text::{line_break, unwritable},
};

const INCLUDES: [&str; 3] = ["include", "include_dir", "include_if_exists"];
const HOST_TYPES: [&str; 5] = ["host", "hostssl", "hostnossl", "hostgssenc", "hostnogssenc"];
const METHODS: [&str; 15] = [
    "trust",
    "reject",
    "scram-sha-256",
    "md5",
    "password",
    "gss",
    "sspi",
    "ident",
    "peer",
    "ldap",
    "radius",
    "cert",
    "pam",
    "bsd",
    "oauth",
];

impl Dialect {
    /// pg_hba.conf. The document is `{"rules": ["local all all peer", …]}`, in which the first match wins. Each rule is
    /// checked. Includes and `@file` are directives.
    pub fn pg_hba() -> Self {
        Self::new("pg-hba")
            .list_of_lines("rules")
            // A backslash continues a comment too, so the rules' own reader must see those.
            .comments(&[])
            .values(Rules)
            .known_keys(Rules)
    }
}

struct Rules;

impl ValueSyntax for Rules {
    fn read(&self, text: &mut ValueText<'_, '_>) -> Result<ReadValue, Finding> {
        let mut line = text.rest_of_line().to_owned();
        while line.ends_with('\\') {
            line.pop();
            match text.next_line() {
                Some(more) if !more.is_empty() => line += more,
                _ => break,
            }
        }
        let fields = fields_of(&line)?;
        if !fields.is_empty() {
            check_rule(&fields)?;
        }
        Ok(ReadValue::new(joined(&fields)))
    }

    fn write(&self, key: &str, rule: &str) -> Result<String, Finding> {
        self.normalize(key, rule)
    }

    fn normalize(&self, _key: &str, rule: &str) -> Result<String, Finding> {
        // A rule in a YAML block ends in a line break.
        let rule = rule.trim();
        if rule.contains(['\n', '\r']) {
            return Err(line_break().with_remedy("give each rule as an item of its own"));
        }
        let fields = fields_of(rule)?;
        check_rule(&fields)?;
        let rule = joined(&fields);
        if rule.ends_with('\\') {
            let message = "the rule ends in a backslash, which would join the next one to it";
            return Err(unwritable(message, "put the value in double quotes"));
        }
        Ok(rule)
    }

    fn review(&self, document: &Value) -> Findings {
        let mut earlier = EarlierRules::default();
        let mut warnings = Findings::new();
        let rules = document["rules"].as_array().into_iter().flatten();
        for (index, rule) in rules.enumerate() {
            let fields = fields_of(rule.as_str().unwrap_or_default()).unwrap_or_default();
            if let Some(connections) = connections_of(&fields)
                && let Some(first) = earlier.add(index, &connections)
            {
                let message = format!(
                    "this rule can never match, since /rules/{first} matches the same connections first"
                );
                let remedy = "put it above that rule, or remove it";
                warnings.push(
                    Finding::warning("never-matches", message, remedy)
                        .at(format!("/rules/{index}")),
                );
            }
        }
        warnings
    }
}

/// It is `None` for an include, and for an address whose mask is a field of its own.
fn connections_of<'a>(fields: &'a [Field<'a>]) -> Option<Connections<'a>> {
    let [kind, databases, users, behind, ..] = fields else {
        return None;
    };
    let kind = only_word(Some(kind));
    let address = if kind == "local" {
        ""
    } else {
        only_word(Some(behind))
    };
    if address.parse::<IpAddr>().is_ok() {
        return None;
    }
    Some(Connections {
        kind,
        databases,
        users,
        address,
    })
}

/// From PostgreSQL 16 on, a name that starts with `/` is a regular expression. Its dialect has more than this parser
/// knows, so only the mistakes that both share are refused.
fn check_expression(name: &str) -> Result<(), Finding> {
    let name = name.replace('"', "");
    let Some(expression) = name.strip_prefix('/') else {
        return Ok(());
    };
    let Err(error) = regex_syntax::ast::parse::Parser::new().parse(expression) else {
        return Ok(());
    };
    let is_malformed = match error.kind() {
        ErrorKind::ClassUnclosed => !expression[error.span().start.offset..].contains(']'),
        ErrorKind::RepetitionMissing => {
            !expression.starts_with("***") && !expression.starts_with('{')
        }
        ErrorKind::GroupUnclosed
        | ErrorKind::GroupUnopened
        | ErrorKind::EscapeUnexpectedEof
        | ErrorKind::ClassRangeInvalid
        | ErrorKind::RepetitionCountInvalid => true,
        _ => false,
    };
    if is_malformed {
        let message = format!(
            "a name that starts with `/` is no valid regular expression: {}",
            error.kind()
        );
        return Err(malformed(
            &message,
            "correct the expression, and put it in double quotes",
        ));
    }
    Ok(())
}

impl Keys for Rules {
    fn setting<'a>(&self, _depth: usize, key: &'a str) -> Cow<'a, str> {
        key.into()
    }

    fn is_directive(&self, _key: &str, rule: &Value) -> bool {
        let fields = fields_of(rule.as_str().unwrap_or_default()).unwrap_or_default();
        let mut words = fields.iter().flatten().peekable();
        words.peek().is_some_and(|first| INCLUDES.contains(first))
            || words.any(|word| word.starts_with('@'))
    }

    fn check_part(&self, _key: &str, part: &str) -> Result<(), Finding> {
        if part.contains(|c: char| c.is_whitespace() || "\",#".contains(c)) {
            let message = "the secret holds a character that could end its field of the rule";
            let remedy = "use a secret without spaces, commas, `#` and double quotes";
            return Err(unwritable(message, remedy));
        }
        Ok(())
    }
}

/// The words that commas join, with their quotes.
type Field<'a> = Vec<&'a str>;

fn joined(fields: &[Field<'_>]) -> String {
    let fields: Vec<String> = fields.iter().map(|words| words.join(",")).collect();
    fields.join(" ")
}

fn fields_of(line: &str) -> Result<Vec<Field<'_>>, Finding> {
    let ends_word = |c: char| c.is_whitespace() || c == ',';
    let mut fields: Vec<Field<'_>> = Vec::new();
    let mut continues_field = false;
    let mut rest = line.trim_start_matches(ends_word);
    while !rest.is_empty() && !rest.starts_with('#') {
        let mut is_quoted = false;
        let mut end = rest.len();
        for (offset, c) in rest.char_indices() {
            if c == '"' {
                is_quoted = !is_quoted;
            } else if !is_quoted && (ends_word(c) || c == '#') {
                end = offset;
                break;
            }
        }
        if is_quoted {
            return Err(unclosed_quote());
        }
        let (word, behind) = rest.split_at(end);
        match fields.last_mut() {
            Some(field) if continues_field => field.push(word),
            _ => fields.push(vec![word]),
        }
        continues_field = behind.starts_with(',');
        rest = behind.trim_start_matches(ends_word);
    }
    Ok(fields)
}

fn check_rule(fields: &[Field<'_>]) -> Result<(), Finding> {
    let kind = only_word(fields.first());
    let from_method = match fields {
        [_, _file] if INCLUDES.contains(&kind) => return Ok(()),
        [_, _database, _user, rest @ ..] if kind == "local" => rest,
        [_, _database, _user, rest @ ..] if HOST_TYPES.contains(&kind) => behind_address(rest)?,
        _ => {
            let remedy =
                "write `local DATABASE USER METHOD` or `host DATABASE USER ADDRESS METHOD`";
            return Err(malformed("this is not a rule", remedy));
        }
    };

    for name in fields.iter().skip(1).take(2).flatten() {
        check_expression(name)?;
    }

    let method = only_word(from_method.first()).trim_matches('"');
    if !METHODS.contains(&method) {
        let remedy = format!("give one of {}", METHODS.join(", "));
        return Err(malformed(
            "the rule has no known method in its place",
            &remedy,
        ));
    }
    let fits_kind = match method {
        "peer" => kind == "local",
        "cert" => kind == "hostssl",
        "gss" => kind != "local",
        _ => true,
    };
    if !fits_kind {
        let remedy = "use `peer` with `local`, `cert` with `hostssl`, and `gss` with a host";
        return Err(malformed("the method does not fit the rule's type", remedy));
    }
    let options: Vec<&str> = from_method.iter().skip(1).flatten().copied().collect();
    pg_hba_options::check(kind, method, &options)
}

/// The fields behind the address, which is one field or an IP address and its mask.
fn behind_address<'a, 'b>(fields: &'a [Field<'b>]) -> Result<&'a [Field<'b>], Finding> {
    let address = only_word(fields.first()).trim_matches('"');
    let (is_valid, address_fields) = if let Some((ip, bits)) = address.split_once('/') {
        (is_range(ip, bits), 1)
    } else if let Ok(ip) = address.parse::<IpAddr>() {
        let mask = only_word(fields.get(1)).parse::<IpAddr>();
        (mask.is_ok_and(|mask| mask.is_ipv4() == ip.is_ipv4()), 2)
    } else {
        // This is a host name, or a word such as `all`.
        (!address.is_empty(), 1)
    };
    match fields.get(address_fields..) {
        Some(rest) if is_valid => Ok(rest),
        _ => Err(malformed(
            "the rule's address is malformed",
            "give one range such as `203.0.113.7/32`, a host name, or `all`",
        )),
    }
}

/// Whether `IP/BITS` is a range of addresses.
fn is_range(ip: &str, bits: &str) -> bool {
    // An IPv6 address may name its interface behind a `%`.
    let ip = ip.split('%').next().unwrap_or_default();
    match (ip.parse(), bits.parse::<u8>()) {
        (Ok(IpAddr::V4(_)), Ok(bits)) => bits <= 32,
        (Ok(IpAddr::V6(_)), Ok(bits)) => bits <= 128,
        _ => false,
    }
}

/// The field's word. This is empty if the field is missing or a list.
fn only_word<'a>(field: Option<&Field<'a>>) -> &'a str {
    match field.map(Vec::as_slice) {
        Some([word]) => word,
        _ => "",
    }
}
