//! Telling a person where each value of the rendered files came from.

use super::{rendered::Rendered, structured::Structured};
use crate::{
    model::Pointer,
    parameters::{Effect, Parameter},
};

impl Rendered {
    /// For people: each file's values, the layer that set each, and what it replaced. Where a file has a catalogue or
    /// reloads, it also says what a change of each value needs. It holds no secret.
    pub fn explain(&self) -> String {
        let mut text = String::new();
        for (name, file) in &self.structured {
            text += &format!("{name}\n");
            let file_effect = self.effect_of_file(name.as_str());
            for origin in file.merged.explain() {
                let place = &origin.place;
                if place.as_str().is_empty() || file.secret_places.contains(place) {
                    continue;
                }
                let note = effect_note(file, place, file_effect);
                let is_secret = parameter_at(file, place).is_some_and(|parameter| parameter.secret);
                if is_secret || self.hides(name.as_str(), place) {
                    let layer = origin.layer;
                    text += &format!("  {place} = (hidden)  (from {layer}){note}\n");
                } else {
                    text += &format!("  {origin}{note}\n");
                }
            }
            for place in &file.secret_places {
                let note = effect_note(file, place, file_effect);
                text += &format!("  {place} = (hidden)  (from a secret){note}\n");
            }
        }
        text
    }
}

/// Says what a change at `place` needs. It is empty if the author has said nothing about the file's effects.
fn effect_note(file: &Structured, place: &Pointer, file_effect: Effect) -> String {
    if file.parameters.is_none() && file_effect == Effect::Restart {
        return String::new();
    }
    let effect = parameter_at(file, place).map_or(file_effect, Parameter::effect);
    format!("  [{effect}]")
}

/// The catalogue's entry for a place, or for the list that it is a part of.
fn parameter_at<'a>(file: &'a Structured, place: &Pointer) -> Option<&'a Parameter> {
    let parameters = file.parameters.as_ref()?;
    let mut place = place.clone();
    while !place.as_str().is_empty() {
        if let Some(listed) = parameters.look_up(&place, &*file.format) {
            if listed.parameter.is_map() {
                return None;
            }
            return Some(listed.parameter);
        }
        place = place.parent();
    }
    None
}
