//! Drift rules as users write them, and their checked form.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::comparison::Comparison;
use crate::{
    Finding,
    diagnostic::suggest,
    format::{Format, Formats},
    model::Pointer,
};

/// How to compare the places that a path matches. Rules are data, so a CRD can carry them.
///
/// A path is a JSON Pointer in which `*` is any one key or index, `**` is any depth including none, and
/// `[name=api]` is the list item whose `name` is `api`. Paths continue into embedded documents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Where the rule applies: a JSON Pointer that may hold `*`, `**` and `[field=value]`.
    path: String,
    /// One of ignore, keyed, unordered, subset, default, emptyIsAbsent, scalarOrList, quantity, duration,
    /// embedded, secret, redacted and custom.
    rule: String,
    /// For keyed: the fields that identify an item, as keys or as JSON Pointers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    by: Option<Vec<String>>,
    /// For keyed: whether a changed order is drift.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ordered: Option<bool>,
    /// For default: the value that an absent key has.
    #[serde(
        default,
        deserialize_with = "null_is_a_value",
        skip_serializing_if = "Option::is_none"
    )]
    #[cfg_attr(
        feature = "schemars",
        schemars(schema_with = "crate::schema::any_value")
    )]
    value: Option<Value>,
    /// For embedded: the name of the format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    format: Option<String>,
    /// For redacted: what the target serves in place of a literal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mask: Option<String>,
    /// For custom: the name of a comparison that the operator has registered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    comparison: Option<String>,
}

fn null_is_a_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// Each kind of rule, with the fields that it takes.
const KINDS: [(&str, &[&str]); 13] = [
    ("ignore", &[]),
    ("keyed", &["by", "ordered"]),
    ("unordered", &[]),
    ("subset", &[]),
    ("default", &["value"]),
    ("emptyIsAbsent", &[]),
    ("scalarOrList", &[]),
    ("quantity", &[]),
    ("duration", &[]),
    ("embedded", &["format"]),
    ("secret", &[]),
    ("redacted", &["mask"]),
    ("custom", &["comparison"]),
];

/// What a rule does, once it has been checked.
#[derive(Clone, Debug)]
pub(super) enum Effect {
    Ignore,
    Keyed {
        by: Vec<String>,
        ordered: bool,
    },
    Unordered,
    Subset,
    Default(Value),
    EmptyIsAbsent,
    ScalarOrList,
    Quantity,
    Duration,
    Embedded(Arc<dyn Format>),
    /// As `Embedded`, for a file that occ has written, and whose whole order therefore counts.
    RenderedFile(Arc<dyn Format>),
    Secret,
    Redacted(String),
    Custom(Arc<dyn Comparison>),
}

impl Effect {
    /// The format of the embedded document, if this effect names one.
    pub(super) fn format(&self) -> Option<&dyn Format> {
        match self {
            Self::Embedded(format) | Self::RenderedFile(format) => Some(&**format),
            _ => None,
        }
    }
}

impl Rule {
    fn of_kind(rule: &str, path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            rule: rule.into(),
            by: None,
            ordered: None,
            value: None,
            format: None,
            mask: None,
            comparison: None,
        }
    }

    /// The value is not compared. A correction keeps the live value.
    pub fn ignore(path: impl Into<String>) -> Self {
        Self::of_kind("ignore", path)
    }

    /// List items match by these fields, in any order; by position if keys repeat or are missing.
    pub fn keyed(path: impl Into<String>, by: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            by: Some(by.into_iter().map(Into::into).collect()),
            ..Self::of_kind("keyed", path)
        }
    }

    /// Like [`keyed`](Self::keyed), but a changed order of the matched items is drift too.
    pub fn keyed_in_order(
        path: impl Into<String>,
        by: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            ordered: Some(true),
            ..Self::keyed(path, by)
        }
    }

    /// The list's items may be in any order. How often an item occurs still counts.
    pub fn unordered(path: impl Into<String>) -> Self {
        Self::of_kind("unordered", path)
    }

    /// Here and below, map keys that only live has are tolerated, unless the base shows that we wrote them.
    pub fn subset(path: impl Into<String>) -> Self {
        Self::of_kind("subset", path)
    }

    /// An absent key equals this value.
    pub fn default_value(path: impl Into<String>, value: impl Into<Value>) -> Self {
        Self {
            value: Some(value.into()),
            ..Self::of_kind("default", path)
        }
    }

    /// Here and below, `null`, `[]` and `{}` equal an absent key.
    pub fn empty_is_absent(path: impl Into<String>) -> Self {
        Self::of_kind("emptyIsAbsent", path)
    }

    /// A scalar equals the list of just that scalar.
    pub fn scalar_or_list(path: impl Into<String>) -> Self {
        Self::of_kind("scalarOrList", path)
    }

    /// Compares Kubernetes quantities by their exact amount, so `500m` equals `0.5`. Other values compare strictly.
    pub fn quantity(path: impl Into<String>) -> Self {
        Self::of_kind("quantity", path)
    }

    /// Compares Go durations by their exact length, so `90s` equals `1m30s`. Other values compare strictly.
    pub fn duration(path: impl Into<String>) -> Self {
        Self::of_kind("duration", path)
    }

    /// The string holds a document in the named format; compared as text if either side does not parse.
    pub fn embedded(path: impl Into<String>, format: impl Into<String>) -> Self {
        Self {
            format: Some(format.into()),
            ..Self::of_kind("embedded", path)
        }
    }

    /// Here and below, compared but never shown. The same strings are hidden wherever else they occur.
    pub fn secret(path: impl Into<String>) -> Self {
        Self::of_kind("secret", path)
    }

    /// Here and below, the target serves literals as `mask`, so they are unverifiable. A whole `${NAME}` is
    /// served as it is, and still compares.
    pub fn redacted(path: impl Into<String>, mask: impl Into<String>) -> Self {
        Self {
            mask: Some(mask.into()),
            ..Self::of_kind("redacted", path)
        }
    }

    /// Values that the [`Comparison`] with this name accepts are no drift.
    pub fn custom(path: impl Into<String>, comparison: impl Into<String>) -> Self {
        Self {
            comparison: Some(comparison.into()),
            ..Self::of_kind("custom", path)
        }
    }

    /// Where the rule applies.
    pub(crate) fn path(&self) -> &str {
        &self.path
    }

    /// The same rule below `to`, if it is at or below `from`.
    pub(crate) fn moved(&self, from: &Pointer, to: &Pointer) -> Option<Self> {
        let rest = self.path.strip_prefix(from.as_str())?;
        (rest.is_empty() || rest.starts_with('/')).then(|| Self {
            path: format!("{}{rest}", to.as_str()),
            ..self.clone()
        })
    }

    /// The kind of rule, such as `keyed`.
    pub(crate) fn kind(&self) -> &str {
        &self.rule
    }

    pub(super) fn compile(&self, formats: &Formats) -> Result<Effect, Finding> {
        self.check_fields()?;
        let effect = match self.rule.as_str() {
            "ignore" => Effect::Ignore,
            "keyed" => match &self.by {
                Some(by) if !by.is_empty() => Effect::Keyed {
                    by: by.clone(),
                    ordered: self.ordered.unwrap_or_default(),
                },
                _ => return Err(missing_field("by")),
            },
            "unordered" => Effect::Unordered,
            "subset" => Effect::Subset,
            "default" => Effect::Default(required(&self.value, "value")?.clone()),
            "emptyIsAbsent" => Effect::EmptyIsAbsent,
            "scalarOrList" => Effect::ScalarOrList,
            "quantity" => Effect::Quantity,
            "duration" => Effect::Duration,
            "embedded" => {
                let name = required(&self.format, "format")?;
                let Some(format) = formats.by_name.get(name) else {
                    return Err(unknown(
                        "format",
                        name,
                        formats.by_name.keys().map(String::as_str).collect(),
                    ));
                };
                Effect::Embedded(Arc::clone(format))
            }
            "secret" => Effect::Secret,
            "redacted" => Effect::Redacted(required(&self.mask, "mask")?.clone()),
            "custom" => {
                let name = required(&self.comparison, "comparison")?;
                let Some(comparison) = formats.comparisons.get(name) else {
                    let known = formats.comparisons.keys().map(String::as_str);
                    return Err(unknown("comparison", name, known.collect()));
                };
                Effect::Custom(Arc::clone(comparison))
            }
            other => return Err(unknown_kind(other)),
        };
        Ok(effect)
    }

    /// Refuses a field that belongs to another kind of rule.
    fn check_fields(&self) -> Result<(), Finding> {
        let Some((_, allowed)) = KINDS.iter().find(|(kind, _)| *kind == self.rule) else {
            return Err(unknown_kind(&self.rule));
        };
        for (field, is_given) in [
            ("by", self.by.is_some()),
            ("ordered", self.ordered.is_some()),
            ("value", self.value.is_some()),
            ("format", self.format.is_some()),
            ("mask", self.mask.is_some()),
            ("comparison", self.comparison.is_some()),
        ] {
            if is_given && !allowed.contains(&field) {
                let message = format!("this rule takes no `{field}`");
                return Err(Finding::error("invalid-rule", message, "remove that field"));
            }
        }
        Ok(())
    }
}

fn required<'a, T>(value: &'a Option<T>, field: &str) -> Result<&'a T, Finding> {
    value.as_ref().ok_or_else(|| missing_field(field))
}

fn missing_field(field: &str) -> Finding {
    Finding::error(
        "invalid-rule",
        format!("this rule needs `{field}`"),
        "add that field",
    )
}

fn unknown_kind(name: &str) -> Finding {
    unknown("rule", name, KINDS.iter().map(|(kind, _)| *kind).collect())
}

fn unknown(what: &str, name: &str, known: Vec<&str>) -> Finding {
    let remedy = suggest(name, &known);
    Finding::error(
        "invalid-rule",
        format!("there is no {what} `{name}`"),
        remedy,
    )
}
