//! oslo's catalogue as a catalogue of parameters.

use occ_core::parameters::{Parameter, Parameters};

use super::{
    entry::{Entry, Kind},
    index::Catalogue,
};

impl Catalogue {
    /// The options as [`Parameters`], for a file in the format [`OsloConfig`](crate::oslo::OsloConfig). A `mutable`
    /// option reloads. Unknown options pass, since drivers and storage backends bring their own.
    pub fn parameters(&self) -> Parameters {
        let mut parameters = Parameters::new().allow_unknown();
        for (name, entry) in &self.options {
            parameters =
                parameters.with(name.pointer().as_str(), parameter_of(&name.section, entry));
        }
        parameters
    }
}

pub(super) fn parameter_of(section: &str, entry: &Entry) -> Parameter {
    let choices = entry.choice_texts();
    let mut parameter = match entry.kind {
        _ if !choices.is_empty() => Parameter::choice(choices),
        Kind::Boolean => Parameter::boolean(),
        Kind::Integer => Parameter::integer().optional(),
        Kind::Float => Parameter::number().optional(),
        Kind::Dict => {
            Parameter::shaped("pairs such as a:1,b:2", |text| text.contains(':')).optional()
        }
        Kind::Uri => Parameter::shaped("a URI", |text| text.contains("://")).optional(),
        Kind::BoundedList => {
            let is_in_brackets = |text: &str| text.starts_with('[') && text.ends_with(']');
            Parameter::shaped("a list in brackets, such as [a,b]", is_in_brackets).optional()
        }
        _ => Parameter::any(),
    };
    if let Some(min) = entry.min {
        parameter = parameter.min(min);
    }
    if let Some(max) = entry.max {
        parameter = parameter.max(max);
    }
    if entry.mutable {
        parameter = parameter.reloads();
    }
    if entry.secret {
        parameter = parameter.secret();
    }
    for former in entry.former_names(section) {
        parameter = parameter.alias(former.pointer().as_str());
    }
    parameter
}
