//! Judging one value, and finding what it means to the program.

use serde_json::Value;

use super::{
    Parameter, Units,
    parameter::ValueType,
    units::{Amount, BadAmount, BaseUnit},
};
use crate::{
    Finding,
    format::{Format, scalar_text},
};

/// Whether a value's type was the writer's choice, as in JSON, or every value is text, as in INI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Typing {
    Typed,
    AllText,
}

impl Parameter {
    /// Checks one text as the value of this setting, in a format without types. The setting must have no unit.
    ///
    /// # Errors
    ///
    /// Gives the finding that a file with this setting in its catalogue would get, without its place.
    pub fn check(&self, text: &str, format: &dyn Format) -> Result<(), Finding> {
        self.meaning_of(&text.into(), Typing::AllText, &Units::new(), format)?;
        Ok(())
    }

    /// The value in a form that is equal for all of its spellings, or why the program would refuse it.
    pub(super) fn meaning_of(
        &self,
        value: &Value,
        typing: Typing,
        units: &Units,
        format: &dyn Format,
    ) -> Result<Value, Finding> {
        if self.read_only {
            let message = "the program reports this setting, and does not let it be set";
            return Err(Finding::error("read-only-parameter", message, "remove it"));
        }
        let is_unset = value.is_null() || (typing == Typing::AllText && *value == "");
        if is_unset && self.nullable {
            return Ok(Value::Null);
        }
        // In a format without types, a list is a repeated key.
        if let (Value::Array(items), Typing::AllText) = (value, typing) {
            let meanings = items
                .iter()
                .map(|item| self.meaning_of(item, typing, units, format));
            return meanings.collect();
        }
        if !self.choices.is_empty() {
            return self.choice_in(value, typing);
        }
        if let Some(shape) = self.shape
            && !scalar_text(value).is_some_and(|text| (shape.fits)(&text))
        {
            return Err(wrong_type(format!("give {}", shape.description)));
        }
        let is_all_text = typing == Typing::AllText;
        match self.value_type {
            ValueType::Any => Ok(value.clone()),
            ValueType::Boolean => boolean_in(value, typing, format),
            ValueType::Integer | ValueType::Number => self.number_in(value, typing, units, format),
            ValueType::Text if value.is_string() => Ok(value.clone()),
            ValueType::Text => match scalar_text(value) {
                Some(text) if is_all_text => Ok(text.into()),
                _ => Err(wrong_type(
                    "give a text, in quotes if it looks like a number",
                )),
            },
            ValueType::List if value.is_array() || is_all_text => Ok(value.clone()),
            ValueType::List => Err(wrong_type("give a list")),
            ValueType::Map if value.is_object() => Ok(value.clone()),
            ValueType::Map => Err(wrong_type("give a map of settings")),
        }
    }

    fn choice_in(&self, value: &Value, typing: Typing) -> Result<Value, Finding> {
        if let Some(text) = scalar_text(value) {
            let is_meant = |word: &str| match typing {
                Typing::Typed => word == text,
                Typing::AllText => word.eq_ignore_ascii_case(&text),
            };
            if let Some(choice) = self.choices.iter().find(|choice| is_meant(choice)) {
                return Ok(choice.as_str().into());
            }
            for (alias, choice) in &self.choice_aliases {
                if is_meant(alias) {
                    return Ok(choice.as_str().into());
                }
            }
        }
        let message = "the value is not one of this setting's choices";
        let remedy = format!("give one of {}", self.choices.join(", "));
        Err(Finding::error("invalid-value", message, remedy))
    }

    fn number_in(
        &self,
        value: &Value,
        typing: Typing,
        units: &Units,
        format: &dyn Format,
    ) -> Result<Value, Finding> {
        let base = self.base_unit(units)?;
        let refuse =
            |message: &str| Finding::error("invalid-value", message, self.expected_number(base));
        let text = match scalar_text(value) {
            Some(text) if value.is_number() || typing == Typing::AllText || base.is_some() => text,
            _ => return Err(wrong_type(self.expected_number(base))),
        };

        let must_be_whole = self.value_type == ValueType::Integer;
        let amount = match units.read(&format.digits_of(&text), base, must_be_whole) {
            Ok(amount) => amount,
            Err(BadAmount::NotANumber) => return Err(refuse("the value is not a number")),
            Err(BadAmount::Fraction) => return Err(refuse("the value is not a whole number")),
            Err(BadAmount::UnknownUnit(None)) => {
                return Err(refuse("the program does not know the value's unit"));
            }
            Err(BadAmount::UnknownUnit(Some(meant))) => {
                let refusal = refuse("the program does not accept the unit in this spelling");
                return Err(refusal.with_remedy(format!("write the unit as `{meant}`")));
            }
        };

        let float = amount.as_float();
        if self.min.is_some_and(|min| float < min) || self.max.is_some_and(|max| float > max) {
            return Err(refuse("the value is out of range"));
        }
        Ok(match amount {
            Amount::Whole(whole) => whole.to_string().into(),
            Amount::Fractional(float) => float.to_string().into(),
        })
    }

    pub(super) fn base_unit<'a>(&self, units: &'a Units) -> Result<Option<BaseUnit<'a>>, Finding> {
        let Some(unit) = &self.unit else {
            return Ok(None);
        };
        match units.base(unit) {
            Some(base) => Ok(Some(base)),
            None => Err(Finding::error(
                "invalid-catalogue",
                format!("the operator's catalogue does not define the unit `{unit}`"),
                "give the catalogue `units` that include it",
            )),
        }
    }

    fn expected_number(&self, base: Option<BaseUnit<'_>>) -> String {
        let mut expected = match self.value_type {
            ValueType::Integer => "give a whole number".to_owned(),
            _ => "give a number".to_owned(),
        };
        if let Some(unit) = self.unit.as_ref().filter(|unit| !unit.is_empty()) {
            expected += &format!(" of {unit}");
        }
        if let Some(min) = self.min {
            expected += &format!(" from {}", bound_text(min));
        }
        if let Some(max) = self.max {
            expected += &format!(" up to {}", bound_text(max));
        }
        if let Some(base) = base {
            let mut names = base.names();
            names.retain(|name| !name.is_empty());
            expected += &format!(", or that amount in one of {}", names.join(", "));
        }
        expected
    }
}

/// Without an exponent, the largest float has 309 digits.
fn bound_text(bound: f64) -> String {
    if bound.fract() == 0.0 && bound.abs() < 1e20 {
        bound.to_string()
    } else {
        format!("{bound:?}")
    }
}

fn boolean_in(value: &Value, typing: Typing, format: &dyn Format) -> Result<Value, Finding> {
    if value.is_boolean() {
        return Ok(value.clone());
    }
    if typing == Typing::Typed {
        return Err(wrong_type("give true or false, without quotes"));
    }
    let text = scalar_text(value).unwrap_or_default();
    let mut usual_words = Vec::new();
    for meaning in [true, false] {
        let words = format.words_for(meaning);
        if words.iter().any(|word| word.eq_ignore_ascii_case(&text)) {
            return Ok(meaning.into());
        }
        usual_words.extend(words.first().copied());
    }
    Err(wrong_type(format!("give {}", usual_words.join(" or "))))
}

fn wrong_type(remedy: impl Into<String>) -> Finding {
    let message = "the value is not of this setting's type";
    Finding::error("invalid-value", message, remedy)
}
