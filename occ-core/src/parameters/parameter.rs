//! What a catalogue knows of one setting.

use std::{collections::BTreeMap, fmt};

use serde::Deserialize;

/// What it takes for a program to use a new value. The variants are in rising order of cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Effect {
    /// The file changes, and no pod is restarted or reloaded for it. Each gets the value when it next starts.
    NextStart,
    /// The running program takes the value when it reloads its files.
    Reload,
    /// The program must be restarted.
    #[default]
    Restart,
    /// Once the setting has a value, that cannot change.
    Fixed,
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NextStart => "waits for the next start",
            Self::Reload => "needs a reload",
            Self::Restart => "needs a restart",
            Self::Fixed => "is fixed once set",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum ValueType {
    #[default]
    Any,
    Text,
    Boolean,
    Integer,
    Number,
    List,
    /// Each of its keys is a setting of its own.
    Map,
}

/// What a text must look like.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) description: &'static str,
    pub(super) fits: fn(&str) -> bool,
}

/// One setting of a program. A change of it needs a restart, unless you say otherwise.
///
/// ```
/// use occ::parameters::Parameter;
///
/// let work_mem = Parameter::integer().unit("kB").min(64).alias("sort_mem").reloads();
/// let log_level = Parameter::choice(["debug", "info", "error"]).reloads();
/// let block_size = Parameter::integer().fixed_once_set();
/// ```
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[must_use]
pub struct Parameter {
    #[serde(rename = "type")]
    pub(super) value_type: ValueType,
    pub(super) unit: Option<String>,
    pub(super) min: Option<f64>,
    pub(super) max: Option<f64>,
    pub(super) choices: Vec<String>,
    /// Further words that the program accepts, each with the choice that it stands for.
    pub(super) choice_aliases: BTreeMap<String, String>,
    pub(super) aliases: Vec<String>,
    pub(super) nullable: bool,
    #[serde(skip)]
    pub(super) shape: Option<Shape>,
    /// Whether a map may have keys that the catalogue does not list.
    pub(super) allow_unknown: bool,
    pub(super) read_only: bool,
    pub(crate) effect: Effect,
    pub(crate) one_way: bool,
    pub(crate) secret: bool,
}

impl Parameter {
    pub(super) fn of_type(value_type: ValueType) -> Self {
        Self {
            value_type,
            ..Self::default()
        }
    }

    /// A setting whose value is not checked.
    pub fn any() -> Self {
        Self::of_type(ValueType::Any)
    }

    /// A setting that takes any text.
    pub fn text() -> Self {
        Self::of_type(ValueType::Text)
    }

    /// A setting that is on or off. A format without types says which [words](crate::format::Format::words_for) mean that.
    pub fn boolean() -> Self {
        Self::of_type(ValueType::Boolean)
    }

    /// A setting that takes a whole number.
    pub fn integer() -> Self {
        Self::of_type(ValueType::Integer)
    }

    /// A setting that takes any number.
    pub fn number() -> Self {
        Self::of_type(ValueType::Number)
    }

    /// A setting that takes one of these words. In a format without types, their case does not count.
    pub fn choice(choices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            choices: choices.into_iter().map(Into::into).collect(),
            ..Self::any()
        }
    }

    /// A setting that takes each text that `fits`. A refusal says "give" and then the description, such as `a URL`.
    pub fn shaped(description: &'static str, fits: fn(&str) -> bool) -> Self {
        Self {
            shape: Some(Shape { description, fits }),
            ..Self::text()
        }
    }

    /// Also accepts null, or in a format without types an empty value.
    pub fn optional(mut self) -> Self {
        self.nullable = true;
        self
    }

    /// Accepts another word for one of the choices.
    pub fn choice_alias(mut self, alias: impl Into<String>, choice: impl Into<String>) -> Self {
        self.choice_aliases.insert(alias.into(), choice.into());
        self
    }

    /// Sets the unit of the bounds and of a bare number, such as `ms` or `8kB`. It must be one of the catalogue's
    /// [`Units`](super::Units).
    pub fn unit(mut self, unit: impl Into<String>) -> Self {
        self.unit = Some(unit.into());
        self
    }

    /// Sets the lowest value that is allowed.
    pub fn min(mut self, min: impl Into<f64>) -> Self {
        self.min = Some(min.into());
        self
    }

    /// Sets the highest value that is allowed.
    pub fn max(mut self, max: impl Into<f64>) -> Self {
        self.max = Some(max.into());
        self
    }

    /// Adds another name of the same setting.
    pub fn alias(mut self, name: impl Into<String>) -> Self {
        self.aliases.push(name.into());
        self
    }

    /// Says that the running program takes a new value when it reloads.
    pub fn reloads(mut self) -> Self {
        self.effect = Effect::Reload;
        self
    }

    /// Says that running programs need not get a new value, as with a list of peers that is read only to join them.
    pub fn at_next_start(mut self) -> Self {
        self.effect = Effect::NextStart;
        self
    }

    /// Refuses to change or remove the value once it has been given to the pods.
    pub fn fixed_once_set(mut self) -> Self {
        self.effect = Effect::Fixed;
        self
    }

    /// Forbids a rollback across a change of this setting, as when a new value converts the program's data.
    pub fn one_way(mut self) -> Self {
        self.one_way = true;
        self
    }

    /// Keeps the value out of previews and explanations.
    pub fn secret(mut self) -> Self {
        self.secret = true;
        self
    }

    pub(crate) fn is_map(&self) -> bool {
        self.value_type == ValueType::Map
    }

    /// What it takes to change the setting.
    pub fn effect(&self) -> Effect {
        self.effect
    }
}
