use std::collections::BTreeMap;

use occ_core::{
    Finding, Findings, Limits,
    authorization::PolicyRules,
    format::{Format, FormatExt, Json, decode, sorted_entries},
    model::Pointer,
};
use serde_json::{Map, Value};

use super::language::is_single_check;
use crate::{
    Yaml,
    yaml::{quoted, yaml_key},
};

/// A policy file: a flat map from rule names to rules.
///
/// It reads YAML, JSON and the old lists of lists, and writes YAML with every name and rule in double
/// quotes. A rule that is not text is refused, since oslo.policy takes most of those as "allow everyone".
#[derive(Clone, Copy, Debug, Default)]
pub struct OsloPolicy;

impl OsloPolicy {
    /// The rules of a policy file. A [`PolicyChecker`](super::PolicyChecker) judges what they say.
    pub fn parse_rules(text: &str) -> Result<PolicyRules, Findings> {
        Ok(decode(&Self.parse(text)?)?)
    }

    /// A policy file with these rules.
    pub fn write_rules(rules: &PolicyRules) -> String {
        rules
            .iter()
            .map(|(name, rule)| format!("{} {}\n", yaml_key(&quoted(name), 0), quoted(rule)))
            .collect()
    }
}

impl Format for OsloPolicy {
    fn name(&self) -> &str {
        "oslo-policy"
    }

    fn read(&self, text: &str, limits: &Limits) -> Result<Value, Findings> {
        // Old JSON files are indented with tabs, which YAML forbids.
        let document = Json
            .read(text, limits)
            .or_else(|not_json| match not_json[0].code() {
                "syntax" => Yaml.read(text, limits),
                _ => Err(not_json),
            })?;
        limits.check_nesting(&document)?;
        let rules = self.normalize(&if document.is_null() {
            Map::new().into()
        } else {
            document
        });
        Ok(rules
            .map_err(|findings| findings.on_lines(&self.lines(text)))?
            .unwrap_or_default())
    }

    fn write(&self, document: &Value) -> Result<String, Findings> {
        Ok(Self::write_rules(&decode(
            &self.normalize(document)?.unwrap_or_default(),
        )?))
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        let not_a_map = || {
            Finding::error(
                "syntax",
                "a policy is a map",
                "write `\"name\": \"rule\"` on each line",
            )
        };
        let mut findings = Findings::new();
        let as_text = |(name, rule): (&String, &Value)| {
            let text = rule_text(rule).map_err(|finding| finding.at(Pointer::root().join(name)));
            Some((name.clone(), findings.keep(text)?))
        };
        let rules = sorted_entries(layer.as_object().ok_or_else(not_a_map)?)
            .into_iter()
            .filter_map(as_text)
            .collect();
        findings.into_warnings().map(|_| Some(rules))
    }

    fn lines(&self, text: &str) -> BTreeMap<Pointer, usize> {
        Yaml.lines(text)
            .into_iter()
            .chain(Json.lines(text))
            .collect()
    }
}

fn rule_text(rule: &Value) -> Result<String, Finding> {
    let alternatives = match rule {
        Value::String(text) => return Ok(text.clone()),
        Value::Array(alternatives) if alternatives.is_empty() => return Ok(String::new()),
        Value::Array(alternatives) => alternatives,
        _ => {
            let message =
                "the rule is not text, so oslo.policy would allow everyone or fail to load";
            return Err(Finding::error(
                "policy-syntax",
                message,
                "put it in double quotes; \"!\" allows nobody",
            ));
        }
    };
    let alternatives = alternatives
        .iter()
        .filter(|all| *all != "")
        .map(all_of)
        .collect::<Result<Vec<_>, _>>()?;
    let alternatives: Vec<_> = alternatives
        .into_iter()
        .filter(|checks| !checks.is_empty())
        .collect();
    let spell = |checks: &Vec<&str>| match checks.len() > 1 && alternatives.len() > 1 {
        true => format!("({})", checks.join(" and ")),
        false => checks.join(" and "),
    };
    Ok(if alternatives.is_empty() {
        "!".into()
    } else {
        alternatives
            .iter()
            .map(spell)
            .collect::<Vec<_>>()
            .join(" or ")
    })
}

fn all_of(checks: &Value) -> Result<Vec<&str>, Finding> {
    let checks = checks
        .as_array()
        .map_or(std::slice::from_ref(checks), Vec::as_slice);
    let checks: Option<_> = checks
        .iter()
        .map(|check| check.as_str().filter(|text| is_single_check(text)))
        .collect();
    checks.ok_or_else(|| {
        let message = "in the list form, each item must be one check such as `role:admin`";
        Finding::error("policy-syntax", message, "write the rule as text")
    })
}
