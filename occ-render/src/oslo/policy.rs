//! Policy files as a [`Format`].

use std::collections::BTreeMap;

use occ_core::{
    Finding, Findings, Limits,
    format::{Detail, Format, FormatExt, Json, Parsed, TextLayout, decode, sorted_entries},
    model::Pointer,
};
use serde_json::{Map, Value};

use crate::{
    Yaml,
    text::is_python_space,
    yaml::{quoted, yaml_key},
};

/// A policy file: a flat map from rule names to rules.
///
/// It reads YAML, JSON and the old lists of lists, and writes YAML with every name and rule in double
/// quotes. A rule that is not text is refused, since oslo.policy takes most of those as "allow everyone".
#[derive(Clone, Copy, Debug, Default)]
pub struct OsloPolicy;

impl Format for OsloPolicy {
    fn name(&self) -> &str {
        "oslo-policy"
    }

    fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        let mut document = read_json_or_yaml(text, limits, Detail::Values)?.document;
        limits.check_nesting(&document)?;
        // A file with only comments has no rules.
        if document.is_null() {
            document = Map::new().into();
        }
        let rules = rules_as_text(&document).map_err(|findings| {
            let mut lines = Yaml.key_lines(text);
            lines.extend(Json.key_lines(text));
            findings.on_lines(&lines)
        })?;

        // A rule is always written in double quotes, so only its line is of use.
        let mut layout = TextLayout::default();
        if detail == Detail::Positions {
            let as_written = read_json_or_yaml(text, limits, detail)?.layout;
            for name in rules.as_object().into_iter().flat_map(Map::keys) {
                if let Some(line) = as_written.key(name).line {
                    layout.set_key(name, TextLayout::on_line(line, detail));
                }
            }
        }
        Ok(Parsed::new(rules, layout))
    }

    fn write(&self, document: &Value, _: &TextLayout) -> Result<String, Findings> {
        let rules: BTreeMap<String, String> = decode(&rules_as_text(document)?)?;
        let mut text = String::new();
        for (name, rule) in &rules {
            text += &format!("{} {}\n", yaml_key(&quoted(name), 0), quoted(rule));
        }
        Ok(text)
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        Ok(Some(rules_as_text(layer)?))
    }
}

/// JSON is tried first, because old JSON files are indented with tabs, which YAML forbids.
fn read_json_or_yaml(text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
    match Json.read(text, limits, detail) {
        Err(not_json) if not_json[0].code() == "syntax" => Yaml.read(text, limits, detail),
        as_json => as_json,
    }
}

/// The same policy with each rule as text.
fn rules_as_text(policy: &Value) -> Result<Value, Findings> {
    let Some(rules) = policy.as_object() else {
        let remedy = "write `\"name\": \"rule\"` on each line";
        return Err(Finding::error("syntax", "the policy is not a map", remedy).into());
    };
    let mut texts = Map::new();
    let mut findings = Findings::new();
    for (name, rule) in sorted_entries(rules) {
        match rule_text(rule) {
            Ok(text) => {
                texts.insert(name.clone(), text.into());
            }
            Err(finding) => findings.push(finding.at(Pointer::root().join(name))),
        }
    }
    findings.into_warnings()?;
    Ok(texts.into())
}

fn rule_text(rule: &Value) -> Result<String, Finding> {
    match rule {
        Value::String(text) => Ok(text.clone()),
        Value::Array(list) => list_as_text(list),
        _ => Err(syntax_error(
            "the rule is not text, so oslo.policy would allow everyone or fail to load",
            "put it in double quotes; \"!\" allows nobody",
        )),
    }
}

/// In the old form a rule is a list of alternatives, each of which is a list of checks that must all pass.
fn list_as_text(list: &[Value]) -> Result<String, Finding> {
    // oslo.policy lets an empty list allow everyone, as an empty text does. A list of empty lists allows nobody.
    if list.is_empty() {
        return Ok(String::new());
    }
    let mut alternatives = Vec::new();
    for alternative in list {
        let checks = checks_in(alternative)?;
        if !checks.is_empty() {
            alternatives.push(checks);
        }
    }
    if alternatives.is_empty() {
        return Ok("!".into());
    }

    let mut texts = Vec::new();
    for checks in &alternatives {
        let text = checks.join(" and ");
        if checks.len() > 1 && alternatives.len() > 1 {
            texts.push(format!("({text})"));
        } else {
            texts.push(text);
        }
    }
    Ok(texts.join(" or "))
}

/// The checks of one alternative. A single check needs no list around it.
fn checks_in(alternative: &Value) -> Result<Vec<&str>, Finding> {
    let items = match alternative {
        Value::Array(items) => items.as_slice(),
        Value::String(text) if text.is_empty() => &[],
        single => std::slice::from_ref(single),
    };
    let mut checks = Vec::new();
    for item in items {
        match item.as_str() {
            Some(check) if is_single_check(check) => checks.push(check),
            _ => {
                return Err(syntax_error(
                    "in the list form, each item must be one check such as `role:admin`",
                    "write the rule as text",
                ));
            }
        }
    }
    Ok(checks)
}

/// Whether the text stays one check when it is put into a rule, where spaces and outer parentheses have a meaning.
fn is_single_check(text: &str) -> bool {
    let is_one_word =
        !text.contains(is_python_space) && !text.starts_with('(') && !text.ends_with(')');
    is_one_word && (text.contains(':') || text == "@" || text == "!")
}

fn syntax_error(message: &str, remedy: &str) -> Finding {
    Finding::error("policy-syntax", message, remedy)
}
