//! Importing PostgreSQL's own list of its settings.

use serde::Deserialize;

use super::{Parameter, Parameters, Units};
use crate::{
    Finding, Findings,
    format::{FormatExt, Json, decode},
};

/// The words that the server accepts for a choice, but leaves out of `enumvals`. Each comes before its choice.
const HIDDEN_CHOICES: [(&str, &str); 7] = [
    ("true", "on"),
    ("yes", "on"),
    ("1", "on"),
    ("false", "off"),
    ("no", "off"),
    ("0", "off"),
    ("debug", "debug2"),
];

/// The same for single settings: each setting's name, its word, and what that stands for.
const OWN_HIDDEN_CHOICES: [(&str, &str, &str); 3] = [
    ("client_min_messages", "info", "info"),
    ("wal_level", "archive", "replica"),
    ("wal_level", "hot_standby", "replica"),
];

#[derive(Deserialize)]
struct Row {
    name: String,
    vartype: String,
    context: String,
    unit: Option<String>,
    min_val: Option<String>,
    max_val: Option<String>,
    enumvals: Option<Vec<String>>,
}

impl Parameters {
    /// Imports what this command prints. Other columns of `pg_settings` do no harm.
    ///
    /// ```sh
    /// psql -Atc "SELECT json_agg(s) FROM (SELECT name, vartype, context, unit, min_val, max_val, enumvals FROM pg_settings) s"
    /// ```
    ///
    /// A setting of the context `postmaster` needs a restart, an `internal` one is refused, and all others reload.
    /// A name with a dot belongs to an extension, so it passes unchecked, and needs a restart.
    ///
    /// # Errors
    ///
    /// Fails if the text is not such a list, or has a type or a unit that PostgreSQL does not.
    pub fn from_pg_settings(json: &str) -> Result<Self, Findings> {
        let rows: Vec<Row> = decode(&Json.parse(json)?)?;
        let mut parameters = Self::new()
            .units(Units::postgresql())
            .with("*.*", Parameter::any());
        for row in rows {
            let parameter = parameter_of(&row).map_err(|finding| finding.at(&row.name))?;
            parameters = parameters.with(&row.name, parameter);
        }
        parameters.checked()
    }
}

fn parameter_of(row: &Row) -> Result<Parameter, Finding> {
    let mut parameter = match row.vartype.as_str() {
        "bool" => Parameter::boolean(),
        "integer" => Parameter::integer(),
        "real" => Parameter::number(),
        "string" => Parameter::text(),
        "enum" => Parameter::choice(row.enumvals.iter().flatten()),
        _ => {
            let message = "`vartype` is not one of PostgreSQL's types";
            let remedy = "give the rows as `pg_settings` has them";
            return Err(Finding::error("invalid-catalogue", message, remedy));
        }
    };
    for (alias, choice) in HIDDEN_CHOICES {
        if parameter.choices.iter().any(|listed| listed == choice) {
            parameter = parameter.choice_alias(alias, choice);
        }
    }
    for (name, alias, choice) in OWN_HIDDEN_CHOICES {
        if name == row.name {
            parameter = parameter.choice_alias(alias, choice);
        }
    }
    parameter.unit = row.unit.clone().filter(|unit| !unit.is_empty());
    parameter.min = row.min_val.as_ref().and_then(|text| text.parse().ok());
    parameter.max = row.max_val.as_ref().and_then(|text| text.parse().ok());
    match row.context.as_str() {
        "internal" => parameter.read_only = true,
        "postmaster" => {}
        _ => parameter = parameter.reloads(),
    }
    Ok(parameter)
}
