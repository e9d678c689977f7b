//! A format that is chosen at run time is a format too.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::Format;
use crate::{Findings, Limits, model::Pointer};

macro_rules! forward {
    ($($pointer:ident),*) => {$(
        impl<F: Format + ?Sized> Format for $pointer<F> {
            fn name(&self) -> &str {
                F::name(self)
            }

            fn read(&self, text: &str, limits: &Limits) -> Result<Value, Findings> {
                F::read(self, text, limits)
            }

            fn write(&self, document: &Value) -> Result<String, Findings> {
                F::write(self, document)
            }

            fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
                F::normalize(self, layer)
            }

            fn literal(&self, text: &str) -> String {
                F::literal(self, text)
            }

            fn lines(&self, text: &str) -> BTreeMap<Pointer, usize> {
                F::lines(self, text)
            }

            fn repeats_keys(&self) -> bool {
                F::repeats_keys(self)
            }
        }
    )*};
}

forward!(Arc, Box);
