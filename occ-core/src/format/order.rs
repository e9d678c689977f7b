//! Giving keys their positions, and comparing the order of two texts.

use serde_json::Value;

use super::{Parsed, TextLayout, sorted_entries};
use crate::model::Pointer;

/// Hands out positions behind all that the layers so far have used.
#[derive(Clone, Debug, Default)]
pub(crate) struct Positions {
    /// This is `None` until a text layer has brought an order. Until then, keys stay sorted.
    last: Option<usize>,
}

impl Positions {
    /// Goes on after the last position of a layout.
    pub(crate) fn behind(layout: &TextLayout) -> Self {
        Self {
            last: layout.last_position(),
        }
    }

    /// Whether the document has an order of its own. If not, its keys are sorted.
    pub(crate) fn has_order(&self) -> bool {
        self.last.is_some()
    }

    /// The position of one more key, or `None` if keys stay sorted.
    pub(crate) fn next(&mut self) -> Option<usize> {
        self.last = self.last.map(|last| last + 1);
        self.last
    }

    /// Moves the positions of a text behind those that were handed out.
    pub(crate) fn place_last(&mut self, layout: &mut TextLayout) {
        if let Some(last) = self.last {
            layout.shift(last + 1);
        }
        self.last = self.last.max(layout.last_position());
    }

    /// The layout of typed values, whose keys go last in sorted order.
    pub(crate) fn for_typed(&mut self, value: &Value) -> TextLayout {
        let mut layout = TextLayout::default();
        if self.last.is_none() {
            return layout;
        }
        match value {
            Value::Object(map) => {
                for (key, value) in sorted_entries(map) {
                    let position = self.next();
                    let mut below = self.for_typed(value);
                    below.position = position;
                    layout.set_key(key, below);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    layout.set_item(index, self.for_typed(item));
                }
            }
            _ => {}
        }
        layout
    }
}

/// A value with its layout, usually one of two that are compared.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub(crate) value: &'a Value,
    pub(crate) layout: &'a TextLayout,
}

impl<'a> Side<'a> {
    pub(crate) fn new(value: &'a Value, layout: &'a TextLayout) -> Self {
        Self { value, layout }
    }

    pub(crate) fn of(parsed: &'a Parsed) -> Self {
        Self::new(&parsed.document, &parsed.layout)
    }

    pub(crate) fn key(self, key: &str) -> Option<Self> {
        Some(Self {
            value: self.value.as_object()?.get(key)?,
            layout: self.layout.key(key),
        })
    }

    pub(crate) fn item(self, index: usize) -> Option<Self> {
        Some(Self {
            value: self.value.as_array()?.get(index)?,
            layout: self.layout.item(index),
        })
    }
}

/// A key or item that both texts have.
struct Shared {
    place: Pointer,
    our_position: usize,
    their_position: usize,
}

/// Two places that our text has in this order, and theirs the other way round.
pub(crate) struct Swap {
    pub(crate) earlier: Pointer,
    pub(crate) later: Pointer,
}

/// The first two places that the texts have in different orders. What only one text has does not count.
pub(crate) fn first_swap(
    ours: Side<'_>,
    theirs: Side<'_>,
    is_ignored: &dyn Fn(&Pointer) -> bool,
) -> Option<Swap> {
    let mut shared = Vec::new();
    collect_shared(ours, theirs, &Pointer::root(), &mut shared);
    shared.retain(|entry| !is_ignored(&entry.place));
    shared.sort_by_key(|entry| (entry.our_position, entry.their_position));
    let pair = shared
        .windows(2)
        .find(|pair| pair[0].their_position > pair[1].their_position)?;
    Some(Swap {
        earlier: pair[0].place.clone(),
        later: pair[1].place.clone(),
    })
}

fn collect_shared(ours: Side<'_>, theirs: Side<'_>, place: &Pointer, shared: &mut Vec<Shared>) {
    if ours.layout.is_empty() || theirs.layout.is_empty() {
        return;
    }
    let shared_before = shared.len();
    for key in ours.layout.keys.keys() {
        if let (Some(ours), Some(theirs)) = (ours.key(key), theirs.key(key)) {
            collect_shared(ours, theirs, &place.join(key), shared);
        }
    }
    for index in 0..ours.layout.items.len() {
        if let (Some(ours), Some(theirs)) = (ours.item(index), theirs.item(index)) {
            collect_shared(ours, theirs, &place.join(&index.to_string()), shared);
        }
    }

    // A section or a repeated key may be spread over the text, so only the lines within it are compared.
    let is_leaf = shared.len() == shared_before;
    if is_leaf
        && let Some(our_position) = ours.layout.position
        && let Some(their_position) = theirs.layout.position
    {
        shared.push(Shared {
            place: place.clone(),
            our_position,
            their_position,
        });
    }
}
