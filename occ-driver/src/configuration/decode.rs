//! Reading a Configuration out of its stored object.

use occ_core::{
    format::{FormatExt, Json},
    management::{Stamp, Version},
    model::Kind,
};
use serde_json::Value;

use super::{
    entry::{CREATED_AT, Entry, GENERATION, KIND, STAMP, TARGET_STAMP, stamped_digest},
    errors,
    layout::Layout,
    model::{Configuration, Key, Metadata},
    put::Put,
    stored::{Authorship, Stored},
};
use crate::{Error, ErrorKind};

/// A stored object that has the marks of the Configuration that was asked for.
#[derive(Clone, Copy)]
pub(super) struct OwnedObject<'a> {
    pub(super) entry: &'a Entry,
    pub(super) version: &'a Version,
}

/// All that a stored object says before its document is parsed, which is the costly part of a read.
pub(super) struct Unparsed<'a> {
    pub(super) metadata: Metadata,
    pub(super) text: &'a str,
    pub(super) authorship: Authorship,
    operation: Option<String>,
    target_stamp: Option<Stamp>,
    version: &'a Version,
}

impl Unparsed<'_> {
    fn with_values(self, values: Value) -> Stored {
        Stored {
            configuration: Configuration {
                metadata: self.metadata,
                values,
            },
            version: self.version.clone(),
            authorship: self.authorship,
            operation: self.operation,
            target_stamp: self.target_stamp,
        }
    }
}

impl Layout {
    /// For drivers: the result of a read, given the object that was found and its version.
    ///
    /// # Errors
    ///
    /// [`NotFound`](ErrorKind::NotFound) if `found` is `None`, [`Foreign`](ErrorKind::Foreign) if the object lacks
    /// this Configuration's marks, and [`Corrupt`](ErrorKind::Corrupt) if it is malformed or breaks the layout's rules.
    pub fn decode(&self, key: &Key, found: Option<(&Entry, &Version)>) -> Result<Stored, Error> {
        let unparsed = self.inspect(key, self.require_owned(key, found)?)?;
        let values = self.parse_values(key, unparsed.text)?;
        Ok(unparsed.with_values(values))
    }

    /// For drivers: like [`decode`](Self::decode), for the object that `put` has just stored. If the object is
    /// exactly what `put` wrote, the document is not parsed again.
    ///
    /// # Errors
    ///
    /// The same as those of [`decode`](Self::decode).
    pub fn decode_written(
        &self,
        put: &Put,
        found: Option<(&Entry, &Version)>,
    ) -> Result<Stored, Error> {
        let key = &put.configuration.metadata.key;
        let unparsed = self.inspect(key, self.require_owned(key, found)?)?;
        let is_as_written = unparsed.authorship == Authorship::Ours
            && unparsed.operation.as_ref() == Some(&put.operation);
        let values = if is_as_written {
            put.configuration.values.clone()
        } else {
            self.parse_values(key, unparsed.text)?
        };
        Ok(unparsed.with_values(values))
    }

    pub(super) fn require_owned<'a>(
        &self,
        key: &Key,
        found: Option<(&'a Entry, &'a Version)>,
    ) -> Result<OwnedObject<'a>, Error> {
        let (entry, version) = found.ok_or_else(|| errors::not_found(key))?;
        // Labels and annotations alone decide, since anyone may give the object an owner reference.
        let marks = entry.marks.clone().owned_by(None);
        if let Some(why) = self.configuration_marks(key).mismatch(&marks) {
            let name = self.object_name(&key.id)?;
            let problem = format!(
                "cannot use the stored object {name}, since {why}; if an edit caused that, undo it, and \
                 otherwise choose another id"
            );
            return Err(errors::about(key, ErrorKind::Foreign, problem));
        }
        Ok(OwnedObject { entry, version })
    }

    pub(super) fn inspect<'a>(
        &self,
        key: &Key,
        object: OwnedObject<'a>,
    ) -> Result<Unparsed<'a>, Error> {
        let entry = object.entry;
        let metadata = self.read_metadata(key, entry)?;
        let text = self.read_text(key, entry)?;

        let stamp = entry.annotation(STAMP).and_then(Stamp::decode);
        let target_stamp = entry.annotation(TARGET_STAMP);
        let authorship = match &stamp {
            Some(stamp) if stamp.digest == stamped_digest(&metadata, text, target_stamp) => {
                Authorship::Ours
            }
            None if entry.annotation(STAMP).is_none() => Authorship::Unstamped,
            // The stamp describes other content, or was itself edited.
            _ => Authorship::Foreign,
        };
        let target_stamp = match authorship {
            Authorship::Ours => target_stamp.and_then(Stamp::decode),
            Authorship::Unstamped | Authorship::Foreign => None,
        };
        Ok(Unparsed {
            metadata,
            text,
            authorship,
            operation: stamp.map(|stamp| stamp.operation().to_owned()),
            target_stamp,
            version: object.version,
        })
    }

    fn read_metadata(&self, key: &Key, entry: &Entry) -> Result<Metadata, Error> {
        let kind = self.read_annotation(key, entry, KIND, |text| {
            let kind = Kind::new(text).ok()?;
            self.kinds.contains(&kind).then_some(kind)
        })?;
        let generation = self.read_annotation(key, entry, GENERATION, |text| text.parse().ok())?;
        let created_at = self.read_annotation(key, entry, CREATED_AT, |text| text.parse().ok())?;
        Ok(Metadata::new(key.clone(), kind, generation, created_at))
    }

    fn read_annotation<T>(
        &self,
        key: &Key,
        entry: &Entry,
        name: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, Error> {
        let annotation = self.qualified(name);
        entry
            .annotation(&annotation)
            .and_then(parse)
            .ok_or_else(|| {
                let cause = format!("its annotation {annotation} is missing or invalid");
                errors::corrupt(key, cause)
            })
    }

    fn read_text<'a>(&self, key: &Key, entry: &'a Entry) -> Result<&'a str, Error> {
        let has_one_key = entry.data.len() == 1 && !entry.has_binary_data;
        let text = match entry.data.get(&self.file.to_key()) {
            Some(text) if has_one_key => text,
            _ => {
                let cause = format!("its data must be the text {} and nothing else", self.file);
                return Err(errors::corrupt(key, cause));
            }
        };
        self.limits
            .check_stored(text.len())
            .map_err(|too_large| errors::corrupt(key, too_large.message()))?;
        Ok(text)
    }

    pub(super) fn parse_values(&self, key: &Key, text: &str) -> Result<Value, Error> {
        let values = Json
            .parse_within(text, &self.limits)
            .map_err(|findings| errors::corrupt(key, findings))?;
        self.check_values(&values)
            .into_warnings()
            .map_err(|findings| errors::corrupt(key, findings))?;
        Ok(values)
    }
}
