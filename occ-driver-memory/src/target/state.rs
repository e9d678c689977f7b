//! What a memory target holds, and how each call changes it.

use std::collections::{BTreeMap, VecDeque};

use occ_core::{
    management::{Revision, Stamp, Version, Write},
    model::{Pointer, SecretValue},
};
use occ_driver::{Error, ErrorKind};
use serde_json::Value;

const KEPT_EDITS: usize = 10;

/// It may alter or reject each written document, as an admission webhook would.
type WriteHook = dyn Fn(&mut Value) -> Result<(), Error> + Send + Sync;

#[derive(Default)]
pub(super) struct State {
    pub(super) current: Option<StoredDocument>,
    last_version: u64,
    pub(super) applied: Option<Value>,
    pub(super) overwritten: VecDeque<Revision>,
    pub(super) locked: bool,
    pub(super) secrets: BTreeMap<String, StoredSecret>,
    pub(super) switches: BTreeMap<String, bool>,
    pub(super) redactions: Vec<Redaction>,
    pub(super) write_hook: Option<Box<WriteHook>>,
    pub(super) document_writes: usize,
}

#[derive(Clone)]
pub(super) struct StoredDocument {
    pub(super) document: Value,
    version: Version,
    /// An edit by someone else leaves none.
    stamp: Option<Stamp>,
}

pub(super) struct StoredSecret {
    pub(super) value: SecretValue,
    pub(super) version: Version,
}

pub(super) struct Redaction {
    pub(super) place: Pointer,
    pub(super) mask: String,
}

impl State {
    /// The revision that a read gives.
    pub(super) fn read(&self) -> Option<Revision> {
        Some(self.redacted(self.current.clone()?))
    }

    fn redacted(&self, mut stored: StoredDocument) -> Revision {
        for Redaction { place, mask } in &self.redactions {
            if let Some(value) = stored.document.pointer_mut(place.as_str()) {
                redact(value, mask);
            }
        }
        Revision::new(stored.document, stored.version).written_with(stored.stamp)
    }

    /// The document that this write would store.
    pub(super) fn check_write(&self, write: &Write) -> Result<Value, Error> {
        let version = self.current.as_ref().map(|stored| &stored.version);
        if version != write.replaces() {
            let message = "the target has changed since it was read";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let mut document = write.document().clone();
        if let Some(hook) = &self.write_hook {
            hook(&mut document)?;
        }
        Ok(document)
    }

    pub(super) fn write(&mut self, write: &Write) -> Result<Revision, Error> {
        let stored = StoredDocument {
            document: self.check_write(write)?,
            version: self.next_version(),
            stamp: Some(write.stamp().clone()),
        };
        self.current = Some(stored.clone());
        self.document_writes += 1;
        Ok(self.redacted(stored))
    }

    /// Stores someone else's document, or with `None` empties the target.
    pub(super) fn store_edit(&mut self, document: Option<Value>) {
        let version = self.next_version();
        self.current = document.map(|document| StoredDocument {
            document,
            version,
            stamp: None,
        });
    }

    pub(super) fn keep_overwritten(&mut self, revision: Revision) {
        self.overwritten
            .retain(|kept| kept.version() != revision.version());
        self.overwritten.push_front(revision);
        self.overwritten.truncate(KEPT_EDITS);
    }

    pub(super) fn put_secret(&mut self, name: String, value: SecretValue) -> Version {
        let version = self.next_version();
        let secret = StoredSecret {
            value,
            version: version.clone(),
        };
        self.secrets.insert(name, secret);
        version
    }

    pub(super) fn secret_versions(&self) -> BTreeMap<String, Version> {
        self.secrets
            .iter()
            .map(|(name, secret)| (name.clone(), secret.version.clone()))
            .collect()
    }

    fn next_version(&mut self) -> Version {
        self.last_version += 1;
        Version::new(self.last_version.to_string())
    }
}

fn redact(value: &mut Value, mask: &str) {
    match value {
        Value::Object(map) => {
            for value in map.values_mut() {
                redact(value, mask);
            }
        }
        Value::Array(items) => {
            for item in items {
                redact(item, mask);
            }
        }
        Value::Null => {}
        Value::String(text) if is_whole_variable(text) => {}
        literal => *literal = mask.into(),
    }
}

fn is_whole_variable(text: &str) -> bool {
    text.starts_with("${") && text.find('}') == Some(text.len() - 1)
}
