//! Kubernetes objects as values. Nothing here sends a request.

mod kind;
pub(crate) mod marks;
mod raw;

pub(crate) use kind::Kind;
#[cfg(feature = "storage")]
pub(crate) use raw::LeanMetadata;
pub(crate) use raw::{RawObject, metadata_in};
use serde_json::Value;

/// Every text in a document. A pod can name a snapshot in many places, and all of them count.
pub(crate) fn texts_in(document: &Value) -> impl Iterator<Item = &str> {
    let mut pending = vec![document];
    std::iter::from_fn(move || {
        while let Some(value) = pending.pop() {
            match value {
                Value::Object(map) => pending.extend(map.values()),
                Value::Array(items) => pending.extend(items),
                Value::String(text) => return Some(text.as_str()),
                _ => {}
            }
        }
        None
    })
}
