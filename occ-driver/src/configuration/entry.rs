//! The stored form of a Configuration, and the rules for changing it, for every backend.

use std::{collections::BTreeMap, fmt};

use occ_core::{
    Findings,
    format::{FormatExt, Json},
    management::{Stamp, Version},
    model::{Digest, Generation, Kind, WriterId},
};
use serde_json::{Value, json};

use super::{Authorship, Configuration, Key, Layout, Metadata, Put, PutMode, Removal, Stored};
use crate::{Error, ErrorKind, Marks};

const STAMP: &str = "occ.dev/stamp";
/// The stamp of the planner, when the Configuration is a target.
const TARGET_STAMP: &str = "occ.dev/target-stamp";
const FENCE: &str = "occ.dev/fence";
const WRITER: &str = "configuration-v1";
const KIND: &str = "configuration-kind";
const GENERATION: &str = "configuration-generation";
const CREATED_AT: &str = "configuration-created-at";

/// For drivers: a stored object, whatever the backend.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its labels and annotations.
    pub marks: Marks,
    /// Its text entries.
    pub data: BTreeMap<String, String>,
    /// Whether it has binary entries too.
    pub has_binary_data: bool,
}

impl Entry {
    /// An object without binary entries.
    pub fn new(marks: Marks, data: BTreeMap<String, String>) -> Self {
        Self {
            marks,
            data,
            has_binary_data: false,
        }
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.marks.annotations.get(key).map(String::as_str)
    }
}

/// Shows no document.
impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("marks", &self.marks)
            .finish_non_exhaustive()
    }
}

pub(super) fn error(kind: ErrorKind, key: &Key, problem: impl fmt::Display) -> Error {
    Error::new(kind, format!("the Configuration {key} {problem}"))
}

pub(super) fn not_found(key: &Key) -> Error {
    error(ErrorKind::NotFound, key, "does not exist")
}

pub(super) fn stale(key: &Key) -> Error {
    error(
        ErrorKind::Conflict,
        key,
        "has changed since it was read; read it again",
    )
}

pub(super) fn corrupt(key: &Key, problem: impl fmt::Display) -> Error {
    error(
        ErrorKind::Corrupt,
        key,
        format!("is corrupt: {problem}; repair it, or delete it as corrupt"),
    )
}

/// The text is hashed as it is, so a read need not walk the document again.
fn digest(metadata: &Metadata, text: &str, target_stamp: Option<&str>) -> Digest {
    Digest::of(&json!([
        metadata.kind,
        metadata.generation,
        metadata.created_at.as_millisecond(),
        target_stamp,
        Digest::of_bytes(text)
    ]))
}

impl Layout {
    fn owned<'a>(
        &self,
        key: &Key,
        found: Option<(&'a Entry, &'a Version)>,
    ) -> Result<(&'a Entry, &'a Version), Error> {
        let (entry, version) = found.ok_or_else(|| not_found(key))?;
        // A Configuration is ours by its labels and annotations, whoever has been made its owner.
        let found = entry.marks.clone().owned_by(None);
        match self.marks(key).mismatch(&found) {
            Some(why) => Err(error(
                ErrorKind::Foreign,
                key,
                format!("has an object that is not ours, since {why}"),
            )),
            None => Ok((entry, version)),
        }
    }

    /// For drivers: what a read gives, from the object and its version.
    pub fn decode(&self, key: &Key, found: Option<(&Entry, &Version)>) -> Result<Stored, Error> {
        self.decode_with(key, found, |_| None)
    }

    /// For drivers: the same for the object that `put` has just stored. If its stamp vouches for it, the
    /// document is not parsed again.
    pub fn decode_written(
        &self,
        put: &Put,
        found: Option<(&Entry, &Version)>,
    ) -> Result<Stored, Error> {
        let values = |stamp: &Stamp| {
            (stamp.operation() == put.operation).then(|| put.configuration.values.clone())
        };
        self.decode_with(&put.configuration.metadata.key, found, values)
    }

    /// `known` may give the values of a document that is still as its stamp describes it.
    fn decode_with(
        &self,
        key: &Key,
        found: Option<(&Entry, &Version)>,
        known: impl FnOnce(&Stamp) -> Option<Value>,
    ) -> Result<Stored, Error> {
        let (entry, version) = self.owned(key, found)?;
        let field = |name| entry.annotation(&self.qualified(name)).unwrap_or_default();
        let kind = Kind::new(field(KIND))
            .ok()
            .filter(|kind| self.kinds.contains(kind));
        let metadata = Metadata::new(
            key.clone(),
            kind.ok_or_else(|| corrupt(key, "its kind is not allowed"))?,
            field(GENERATION)
                .parse::<Generation>()
                .map_err(|_| corrupt(key, "its generation is malformed"))?,
            field(CREATED_AT)
                .parse()
                .map_err(|_| corrupt(key, "its creation time is malformed"))?,
        );
        let text = entry
            .data
            .get(&self.file().to_key())
            .filter(|_| entry.data.len() == 1 && !entry.has_binary_data);
        let text = text.ok_or_else(|| {
            corrupt(
                key,
                format!("its only entry must be the text {}", self.file()),
            )
        })?;
        self.limits
            .check_stored(text.len())
            .map_err(|large| corrupt(key, large.message()))?;

        let (stamp, target_stamp) = (
            entry.annotation(STAMP).map(Stamp::decode),
            entry.annotation(TARGET_STAMP),
        );
        let authorship = match &stamp {
            None => Authorship::Unstamped,
            Some(Some(stamp)) if stamp.digest() == digest(&metadata, text, target_stamp) => {
                Authorship::Ours
            }
            Some(_) => Authorship::Foreign,
        };
        let stamp = stamp.flatten();
        let values = match stamp
            .as_ref()
            .filter(|_| authorship == Authorship::Ours)
            .and_then(known)
        {
            Some(values) => values,
            None => self
                .parse(text)
                .map_err(|findings| corrupt(key, findings))?,
        };
        Ok(Stored {
            configuration: Configuration { metadata, values },
            version: version.clone(),
            operation: stamp.map(|stamp| stamp.operation().to_owned()),
            target_stamp: target_stamp
                .filter(|_| authorship == Authorship::Ours)
                .and_then(Stamp::decode),
            authorship,
        })
    }

    fn parse(&self, text: &str) -> Result<Value, Findings> {
        let values = Json.parse_within(text, &self.limits)?;
        self.check_values(&values).into_warnings().map(|_| values)
    }

    /// For drivers: the object to store in place of `found`, or why the write is refused. Marks that are not
    /// ours are carried over.
    pub fn encode(&self, put: &Put, found: Option<(&Entry, &Version)>) -> Result<Entry, Error> {
        let (text, metadata) = (
            self.validate(&put.configuration)?,
            &put.configuration.metadata,
        );
        let current = self.check_mode(put, found)?;

        let target_stamp = put.target_stamp.as_ref().map(Stamp::encode);
        let stamp = Stamp::new(
            WriterId::new(WRITER)?,
            &put.operation,
            digest(metadata, &text, target_stamp.as_deref()),
        );
        let mut marks = (found.map_or_else(
            || self.marks(&metadata.key),
            |(entry, _)| entry.marks.clone(),
        ))
        .annotation(self.qualified(KIND), metadata.kind.as_str())
        .annotation(self.qualified(GENERATION), metadata.generation.to_string())
        .annotation(STAMP, stamp.encode());
        // Other programs compare the time as text, so a spelling that is there stays.
        if current.is_none_or(|current| !current.is_same_configuration(metadata)) {
            marks = marks.annotation(
                self.qualified(CREATED_AT),
                format!("{:.3}", metadata.created_at),
            );
        }
        marks
            .annotations
            .retain(|key, _| key != TARGET_STAMP && key != FENCE);
        marks
            .annotations
            .extend(target_stamp.map(|stamp| (TARGET_STAMP.to_owned(), stamp)));
        Ok(Entry::new(marks, [(self.file().to_key(), text)].into()))
    }

    /// Gives the stored metadata, if it can be read.
    fn check_mode(
        &self,
        put: &Put,
        found: Option<(&Entry, &Version)>,
    ) -> Result<Option<Metadata>, Error> {
        let new = &put.configuration.metadata;
        let refuse = |kind, problem: &str| Err(error(kind, &new.key, problem));
        // The old values matter only if they may be corrupt, which those of an intact stamp are not.
        let unread = |_: &Stamp| (put.mode != PutMode::Repair).then_some(Value::Null);
        let stored = || {
            self.decode_with(&new.key, found, unread)
                .map(|stored| stored.configuration.metadata)
        };
        let (version, step) = match &put.mode {
            PutMode::Create if found.is_some() => {
                return refuse(ErrorKind::Conflict, "exists already");
            }
            PutMode::Create => return Ok(None),
            PutMode::Update(version) => (version, 1),
            PutMode::RollBack(version) => (version, -1),
            PutMode::Repair => {
                return match stored() {
                    Ok(old)
                        if old.is_same_configuration(new) && old.generation >= new.generation =>
                    {
                        refuse(ErrorKind::Conflict, "needs no repair")
                    }
                    Err(error) if error.kind() != ErrorKind::Corrupt => Err(error),
                    old => Ok(old.ok()),
                };
            }
        };
        if self.owned(&new.key, found)?.1 != version {
            return Err(stale(&new.key));
        }
        match stored()? {
            old if !old.is_same_configuration(new) => refuse(
                ErrorKind::Invalid,
                "cannot change its kind or creation time",
            ),
            old if old.generation.get().checked_add_signed(step) == Some(new.generation.get()) => {
                Ok(Some(old))
            }
            old => refuse(
                ErrorKind::Invalid,
                &format!(
                    "is at generation {}, which must move by exactly {step}",
                    old.generation
                ),
            ),
        }
    }

    /// For drivers: why the object may not be deleted, if it may not.
    pub fn check_removal(
        &self,
        key: &Key,
        condition: &Removal,
        found: Option<(&Entry, &Version)>,
    ) -> Result<(), Error> {
        match (condition, self.owned(key, found)?.1) {
            (Removal::IfIntact, _) => self.decode(key, found).map(drop),
            (Removal::AtVersion(wanted), version) if wanted != version => Err(stale(key)),
            _ => Ok(()),
        }
    }

    /// For drivers: the object to store so that its version changes, or `None` if it is past `fenced` already.
    pub fn fenced(
        &self,
        key: &Key,
        fenced: &Version,
        found: Option<(&Entry, &Version)>,
    ) -> Result<Option<Entry>, Error> {
        let Some(found) = found.filter(|(_, version)| *version == fenced) else {
            return Ok(None);
        };
        let entry = self.owned(key, Some(found))?.0.clone();
        Ok(Some(Entry {
            marks: entry.marks.annotation(FENCE, fenced.as_str()),
            ..entry
        }))
    }
}
