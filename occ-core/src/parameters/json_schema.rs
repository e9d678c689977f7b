//! Importing a JSON Schema.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Effect, Parameter, Parameters, Units, parameter::ValueType};
use crate::{
    Finding, Findings,
    format::{decode, scalar_text},
    model::Pointer,
};

/// References can make a small schema describe very many settings.
const MOST_SETTINGS: usize = 100_000;
/// A recursive schema has no end, so what lies deeper than this is not checked.
const DEEPEST: usize = 8;
const MOST_REFERENCES_IN_A_ROW: usize = 16;

/// The keywords that say something about one setting.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Keywords {
    minimum: Option<f64>,
    maximum: Option<f64>,
    exclusive_minimum: Option<f64>,
    exclusive_maximum: Option<f64>,
    nullable: bool,
    write_only: bool,
    #[serde(rename = "x-effect")]
    effect: Option<Effect>,
    #[serde(rename = "x-unit")]
    unit: Option<String>,
    #[serde(rename = "x-units")]
    units: Units,
    #[serde(rename = "x-aliases")]
    aliases: Vec<String>,
    #[serde(rename = "x-one-way")]
    one_way: bool,
}

/// A part of the schema that is still to be imported.
struct Pending {
    place: Pointer,
    schema: Value,
    /// The effect of the map that holds the setting.
    inherited_effect: Effect,
}

impl Parameters {
    /// Imports the types, bounds and choices of a JSON Schema, such as one that schemars derives. It follows local
    /// `$ref`s. Patterns and the items of lists are not checked.
    ///
    /// These keywords add what JSON Schema cannot say: `x-effect`, which a map's keys inherit; `x-unit`; `x-aliases`;
    /// `x-one-way`; and at the top, `x-units`. A setting that is `writeOnly` is [secret](Parameter::secret).
    ///
    /// ```
    /// use occ::parameters::{Effect, Parameters};
    /// use serde_json::json;
    ///
    /// let parameters = Parameters::from_json_schema(&json!({
    ///     "additionalProperties": false,
    ///     "properties": {"level": {"enum": ["info", "debug"], "x-effect": "reload"}},
    /// }))?;
    /// assert_eq!(parameters.get("level").unwrap().effect(), Effect::Reload);
    /// # Ok::<(), occ::Findings>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a keyword is malformed, if a `$ref` leads nowhere, or if there are more than 100,000 settings.
    pub fn from_json_schema(root: &Value) -> Result<Self, Findings> {
        let mut parameters = Self::new();
        let mut pending = vec![Pending {
            place: Pointer::root(),
            schema: root.clone(),
            inherited_effect: Effect::Restart,
        }];
        while let Some(part) = pending.pop() {
            let at_place = |finding: Finding| finding.at(&part.place);
            let schema = resolved(&part.schema, root).map_err(at_place)?;
            let keywords: Keywords = decode(&schema).map_err(at_place)?;
            let mut parameter = parameter_of(&schema, &keywords);
            parameter.effect = keywords.effect.unwrap_or(part.inherited_effect);

            if part.place.keys().count() < DEEPEST {
                pending.extend(children(&schema, &part.place, parameter.effect));
            } else {
                parameter.value_type = ValueType::Any;
            }
            if part.place.as_str().is_empty() {
                parameters = parameters.units(keywords.units);
                if parameter.allow_unknown {
                    parameters = parameters.allow_unknown();
                }
            } else {
                parameters = parameters.with_place(part.place, parameter);
            }
            if parameters.0.by_name.len() > MOST_SETTINGS {
                let message = format!("the schema describes more than {MOST_SETTINGS} settings");
                return Err(Finding::error("too-large", message, "import a part of it").into());
            }
        }
        parameters.checked()
    }
}

fn children(schema: &Value, place: &Pointer, inherited_effect: Effect) -> Vec<Pending> {
    let mut children = Vec::new();
    let mut add = |key: &str, schema: &Value| {
        children.push(Pending {
            place: place.join(key),
            schema: schema.clone(),
            inherited_effect,
        });
    };
    if schema["additionalProperties"].is_object() {
        add("*", &schema["additionalProperties"]);
    }
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        add(key, property);
    }
    children
}

/// The schema with what its `$ref` stands for. An `allOf` of one schema, or a choice between one schema and null,
/// is unwrapped in the same way.
fn resolved(schema: &Value, root: &Value) -> Result<Value, Finding> {
    let mut keywords = schema.as_object().cloned().unwrap_or_default();
    for _ in 0..MOST_REFERENCES_IN_A_ROW {
        let inner = match keywords.remove("$ref") {
            Some(reference) => follow(&reference, root)?.clone(),
            None => match take_only_alternative(&mut keywords) {
                Some(alternative) => alternative,
                None => return Ok(keywords.into()),
            },
        };
        for (keyword, value) in inner.as_object().into_iter().flatten() {
            keywords.entry(keyword).or_insert(value.clone());
        }
    }
    let message = "the schema's references go round in a circle";
    Err(Finding::error(
        "invalid-catalogue",
        message,
        "correct the `$ref`",
    ))
}

fn follow<'a>(reference: &Value, root: &'a Value) -> Result<&'a Value, Finding> {
    let path = reference.as_str().and_then(|text| text.strip_prefix('#'));
    path.and_then(|path| root.pointer(path)).ok_or_else(|| {
        let message = format!("the reference {reference} is not within this schema");
        Finding::error(
            "invalid-catalogue",
            message,
            "bundle the schema into one file",
        )
    })
}

fn take_only_alternative(keywords: &mut Map<String, Value>) -> Option<Value> {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let Some(Value::Array(all)) = keywords.get(keyword) else {
            continue;
        };
        let not_null: Vec<&Value> = all.iter().filter(|one| one["type"] != "null").collect();
        if let [only] = not_null[..] {
            let only = only.clone();
            if all.len() > 1 {
                keywords.insert("nullable".into(), true.into());
            }
            keywords.remove(keyword);
            return Some(only);
        }
    }
    None
}

fn parameter_of(schema: &Value, keywords: &Keywords) -> Parameter {
    let mut types: Vec<&str> = match &schema["type"] {
        Value::Array(types) => types.iter().filter_map(Value::as_str).collect(),
        one => one.as_str().into_iter().collect(),
    };
    let is_nullable = keywords.nullable || types.contains(&"null");
    types.retain(|name| *name != "null");
    let value_type = match types[..] {
        ["string"] if keywords.unit.is_some() => ValueType::Integer,
        ["string"] => ValueType::Text,
        ["boolean"] => ValueType::Boolean,
        ["integer"] => ValueType::Integer,
        ["number"] => ValueType::Number,
        ["array"] => ValueType::List,
        ["object"] => ValueType::Map,
        [] if schema["properties"].is_object() => ValueType::Map,
        _ => ValueType::Any,
    };

    let mut min = keywords.minimum;
    let mut max = keywords.maximum;
    let is_integer = value_type == ValueType::Integer;
    if let Some(bound) = keywords.exclusive_minimum {
        min = Some(if is_integer {
            bound.floor() + 1.0
        } else {
            bound.next_up()
        });
    }
    if let Some(bound) = keywords.exclusive_maximum {
        max = Some(if is_integer {
            bound.ceil() - 1.0
        } else {
            bound.next_down()
        });
    }
    Parameter {
        min,
        max,
        unit: keywords.unit.clone(),
        choices: choices_in(schema).unwrap_or_default(),
        aliases: keywords.aliases.clone(),
        nullable: is_nullable,
        allow_unknown: schema["additionalProperties"] != false,
        one_way: keywords.one_way,
        secret: keywords.write_only,
        ..Parameter::of_type(value_type)
    }
}

/// The scalars that a schema allows, if it allows nothing else. schemars writes an enum with documented variants as a
/// `oneOf` of constants.
fn choices_in(schema: &Value) -> Option<Vec<String>> {
    if let Some(constant) = schema.get("const") {
        return Some(vec![scalar_text(constant)?.into_owned()]);
    }
    let mut choices = Vec::new();
    if let Some(values) = schema["enum"].as_array() {
        for value in values.iter().filter(|value| !value.is_null()) {
            choices.push(scalar_text(value)?.into_owned());
        }
        return Some(choices);
    }
    for alternative in schema["oneOf"].as_array()? {
        choices.extend(choices_in(alternative)?);
    }
    Some(choices)
}
