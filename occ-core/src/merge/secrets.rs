//! Putting secrets into a copy of the merged document, just before it is written.

use serde_json::Value;

use super::{
    Merged,
    directives::Directives,
    elements,
    locate::{Locator, no_such_item},
    lone_value,
    node::{Node, NodeMut},
    spellings,
};
use crate::{
    Findings,
    format::{Format, FormatExt, TextLayout, order::Positions},
    model::{Pointer, SecretValue},
};

/// A document that holds secrets. All that can be done with it is to write it.
pub(crate) struct WithSecrets<'a> {
    format: &'a dyn Format,
    document: Value,
    layout: TextLayout,
    positions: Positions,
    places: Vec<Pointer>,
    doubts: Findings,
}

impl<'a> WithSecrets<'a> {
    pub(crate) fn new(merged: &Merged, format: &'a dyn Format) -> Self {
        Self {
            format,
            document: merged.document.clone(),
            layout: merged.layout.clone(),
            positions: Positions::behind(&merged.layout),
            places: Vec::new(),
            doubts: Findings::new(),
        }
    }

    /// Puts a secret text at a path, which may hold selectors.
    pub(crate) fn put(&mut self, path: &Pointer, text: String) -> Result<(), Findings> {
        let place = Locator::new(&self.document, self.format).locate(path)?;
        let place = place.ok_or_else(|| no_such_item(path))?;
        let place = elements::place_of_text(place, &self.document, self.format.text_key());

        // The format judges the secret as it judges typed values, which may be stricter than its writer.
        let mut value = Value::String(text);
        let alone = lone_value::wrap(value.clone(), &place, &self.document);
        if let Some(normalized) = self.format.normalize(&alone)? {
            value = lone_value::value_in(&normalized, &place).clone();
        }
        let directives = Directives::in_document(&alone, &TextLayout::default(), self.format);
        directives.refusals().into_warnings()?;
        self.doubts.extend(self.format.doubts(&alone));

        let root = NodeMut::new(&mut self.document, &mut self.layout);
        root.open(&place, &mut self.positions, self.format.text_key())?
            .replace(Node::from(value));
        self.places.push(place);
        Ok(())
    }

    /// The places that hold a secret.
    pub(crate) fn places(&self) -> &[Pointer] {
        &self.places
    }

    /// Warnings about secrets that some programs would misread.
    pub(crate) fn doubts(&self) -> &Findings {
        &self.doubts
    }

    /// Writes the file. Each secret wins over the other spellings of its setting.
    pub(crate) fn write(mut self) -> Result<SecretValue, Findings> {
        let root = NodeMut::new(&mut self.document, &mut self.layout);
        spellings::let_win(&self.places, root, self.format, &mut self.positions);
        let text = self.format.write_checked(&self.document, &self.layout)?;
        Ok(SecretValue::new(text))
    }
}

impl Merged {
    /// The stand-ins of secret texts. Each pair is the number of a text and the place that it goes to.
    pub(crate) fn stand_ins(&self) -> Vec<(usize, Pointer)> {
        let mut found = Vec::new();
        collect_stand_ins(&self.layout, Pointer::root(), &mut found);
        found
    }
}

fn collect_stand_ins(layout: &TextLayout, place: Pointer, found: &mut Vec<(usize, Pointer)>) {
    for (key, below) in &layout.keys {
        collect_stand_ins(below, place.join(key), found);
    }
    for (index, below) in layout.items.iter().enumerate() {
        collect_stand_ins(below, place.join(&index.to_string()), found);
    }
    if let Some(number) = layout.secret_text {
        found.push((number, place));
    }
}
