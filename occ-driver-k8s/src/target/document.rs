//! A ConfigMap's data as a map from file names to text. A binary entry is `{"base64": …}`.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use occ_core::{Finding, Limits, model::Pointer};
use serde_json::{Value, json};

pub(crate) fn read(object: &ConfigMap) -> Value {
    let texts = object
        .data
        .iter()
        .flatten()
        .map(|(key, text)| (key, json!(text)));
    let blobs = object
        .binary_data
        .iter()
        .flatten()
        .map(|(key, bytes)| (key, json!({"base64": STANDARD.encode(&bytes.0)})));
    texts
        .chain(blobs)
        .map(|(key, content)| (key.replace("..", "/"), content))
        .collect()
}

pub(super) fn write(document: &Value, object: &mut ConfigMap) -> Result<(), Finding> {
    let not_files = || {
        Finding::error(
            "rejected",
            "a ConfigMap holds only named texts",
            "give a map from file names to text",
        )
    };
    let (mut texts, mut blobs) = (BTreeMap::new(), BTreeMap::new());
    for (name, content) in document.as_object().ok_or_else(not_files)? {
        let key = name.replace('/', "..");
        match (
            content,
            content["base64"].as_str().map(|text| STANDARD.decode(text)),
        ) {
            (Value::String(text), _) if key.replace("..", "/") == *name => {
                _ = texts.insert(key, text.clone())
            }
            (_, Some(Ok(bytes))) => _ = blobs.insert(key, ByteString(bytes)),
            _ => return Err(not_files().at(Pointer::root().join(name))),
        }
    }
    // What a person managed to store must fit in the history too, so this is the server's own limit.
    let mut limits = Limits::default();
    limits.stored_bytes += 1;
    limits.check_stored(
        texts
            .values()
            .map(String::len)
            .chain(blobs.values().map(|bytes| bytes.0.len()))
            .sum(),
    )?;
    (object.data, object.binary_data) =
        (Some(texts), Some(blobs).filter(|blobs| !blobs.is_empty()));
    Ok(())
}
