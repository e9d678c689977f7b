//! Formats that hold another one: `Arc`, `Box` and [`Ordered`].

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

use super::{Detail, Format, KeyOrder, Keys, Lookalikes, Parsed, Placeholders, TextLayout};
use crate::{Findings, Limits, model::Pointer};

/// A format that keeps the order of a text layer's keys, where it would otherwise sort them.
///
/// The format within must report positions and follow them. If it does not, its keys stay sorted.
///
/// ```
/// use occ::{files::{File, Files}, format::{Json, Ordered}, merge::Layer};
///
/// let file = File::new("app.json", Ordered(Json)).push(Layer::text("defaults", r#"{"z": 1, "a": 2}"#));
/// let rendered = Files::new().file(file).render()?;
/// assert_eq!(rendered.files().public()["app.json"], "{\n  \"z\": 1,\n  \"a\": 2\n}\n");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Ordered<F>(pub F);

/// Every method but `key_order`, passed on to the format that `inner` gives.
macro_rules! forward_to_inner {
    () => {
        fn name(&self) -> &str {
            self.inner().name()
        }

        fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
            self.inner().read(text, limits, detail)
        }

        fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
            self.inner().write(document, layout)
        }

        fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
            self.inner().normalize(layer)
        }

        fn literal(&self, text: &str) -> String {
            self.inner().literal(text)
        }

        fn digits_of(&self, number: &str) -> String {
            self.inner().digits_of(number)
        }

        fn repeats_keys(&self) -> bool {
            self.inner().repeats_keys()
        }

        fn keys(&self) -> Option<&dyn Keys> {
            self.inner().keys()
        }

        fn lookalikes(&self) -> Lookalikes {
            self.inner().lookalikes()
        }

        fn placeholders(&self) -> Placeholders {
            self.inner().placeholders()
        }

        fn map_levels(&self) -> Option<usize> {
            self.inner().map_levels()
        }

        fn text_key(&self) -> Option<&str> {
            self.inner().text_key()
        }

        fn has_several_documents(&self) -> bool {
            self.inner().has_several_documents()
        }

        fn has_float_type(&self) -> bool {
            self.inner().has_float_type()
        }

        fn words_for(&self, meaning: bool) -> Vec<&str> {
            self.inner().words_for(meaning)
        }

        fn review(&self, document: &Value) -> Findings {
            self.inner().review(document)
        }

        fn doubts(&self, values: &Value) -> Findings {
            self.inner().doubts(values)
        }

        fn doubts_about_position(
            &self,
            document: &Value,
            layout: &TextLayout,
            overridden: &BTreeSet<Pointer>,
        ) -> Findings {
            self.inner()
                .doubts_about_position(document, layout, overridden)
        }
    };
}

/// Gives the macro one way to reach the format within.
trait Wrapper {
    type Inner: ?Sized;

    fn inner(&self) -> &Self::Inner;
}

impl<F> Wrapper for Ordered<F> {
    type Inner = F;

    fn inner(&self) -> &F {
        &self.0
    }
}

impl<F: ?Sized> Wrapper for Arc<F> {
    type Inner = F;

    fn inner(&self) -> &F {
        self
    }
}

impl<F: ?Sized> Wrapper for Box<F> {
    type Inner = F;

    fn inner(&self) -> &F {
        self
    }
}

impl<F: Format> Format for Ordered<F> {
    forward_to_inner!();

    fn key_order(&self) -> KeyOrder {
        KeyOrder::AsWritten
    }
}

impl<F: Format + ?Sized> Format for Arc<F> {
    forward_to_inner!();

    fn key_order(&self) -> KeyOrder {
        self.inner().key_order()
    }
}

impl<F: Format + ?Sized> Format for Box<F> {
    forward_to_inner!();

    fn key_order(&self) -> KeyOrder {
        self.inner().key_order()
    }
}
