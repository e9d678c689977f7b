//! Deciding whether a stored object may be changed, and what it becomes.

use std::collections::BTreeMap;

use occ_core::{
    management::{Stamp, Version},
    model::WriterId,
};

use super::{
    entry::{CREATED_AT, Entry, FENCE, GENERATION, KIND, STAMP, TARGET_STAMP, stamped_digest},
    errors,
    layout::Layout,
    model::{Key, Metadata},
    put::{Put, PutMode, Removal},
    stored::Authorship,
};
use crate::{Error, ErrorKind};

/// The writer in the driver's stamp, which names the version of the stored form.
const WRITER: &str = "configuration-v1";

impl Layout {
    /// For drivers: the object to store in place of `found`. Other people's labels and annotations are carried over.
    ///
    /// # Errors
    ///
    /// - [`Invalid`](ErrorKind::Invalid) if the Configuration breaks a rule of the layout, has the wrong
    ///   generation, or changes its kind or creation time.
    /// - [`Conflict`](ErrorKind::Conflict) if `found` does not meet the condition of the [`PutMode`].
    /// - Except for a create, an error of [`decode`](Self::decode). A repair accepts a corrupt object.
    pub fn encode(&self, put: &Put, found: Option<(&Entry, &Version)>) -> Result<Entry, Error> {
        let metadata = &put.configuration.metadata;
        let text = self.validate(&put.configuration)?;
        let old_metadata = self.check_mode(put, found)?;

        let target_stamp = put.target_stamp.as_ref().map(Stamp::encode);
        let digest = stamped_digest(metadata, &text, target_stamp.as_deref());
        let stamp = Stamp::new(WriterId::new(WRITER)?, &put.operation, digest);

        let mut marks = match found {
            Some((entry, _)) => entry.marks.clone(),
            None => self.configuration_marks(&metadata.key),
        };
        let annotations = &mut marks.annotations;
        annotations.insert(self.qualified(KIND), metadata.kind.to_string());
        annotations.insert(self.qualified(GENERATION), metadata.generation.to_string());
        annotations.insert(STAMP.to_owned(), stamp.encode());
        annotations.remove(FENCE);
        annotations.remove(TARGET_STAMP);
        if let Some(target_stamp) = target_stamp {
            annotations.insert(TARGET_STAMP.to_owned(), target_stamp);
        }
        // Other programs compare the creation time as text, so one that is already stored keeps its spelling.
        let has_creation_time = old_metadata.is_some_and(|old| old.is_same_configuration(metadata));
        if !has_creation_time {
            let created_at = format!("{:.3}", metadata.created_at);
            annotations.insert(self.qualified(CREATED_AT), created_at);
        }

        let data = BTreeMap::from([(self.file.to_key(), text)]);
        Ok(Entry {
            marks,
            data,
            has_binary_data: false,
        })
    }

    /// Checks the condition of the put's mode. Gives the stored metadata, unless there is no intact object.
    fn check_mode(
        &self,
        put: &Put,
        found: Option<(&Entry, &Version)>,
    ) -> Result<Option<Metadata>, Error> {
        let new = &put.configuration.metadata;
        match &put.mode {
            PutMode::Create if found.is_some() => Err(errors::exists_already(&new.key)),
            PutMode::Create => Ok(None),
            PutMode::Update(version) => {
                let old = self.metadata_at(&new.key, version, found)?;
                check_successor(&old, new, old.generation.get() + 1)?;
                Ok(Some(old))
            }
            PutMode::RollBack(version) => {
                let old = self.metadata_at(&new.key, version, found)?;
                check_successor(&old, new, old.generation.get() - 1)?;
                Ok(Some(old))
            }
            PutMode::Repair => self.check_repair(new, found),
        }
    }

    /// The metadata of an object that must be intact and at `version`.
    fn metadata_at(
        &self,
        key: &Key,
        version: &Version,
        found: Option<(&Entry, &Version)>,
    ) -> Result<Metadata, Error> {
        let object = self.require_owned(key, found)?;
        if object.version != version {
            return Err(errors::stale(key));
        }
        let unparsed = self.inspect(key, object)?;
        // A document that is as a driver wrote it was checked then. Any other may be corrupt.
        if unparsed.authorship != Authorship::Ours {
            self.parse_values(key, unparsed.text)?;
        }
        Ok(unparsed.metadata)
    }

    fn check_repair(
        &self,
        new: &Metadata,
        found: Option<(&Entry, &Version)>,
    ) -> Result<Option<Metadata>, Error> {
        let old = match self.decode(&new.key, found) {
            Ok(stored) => stored.configuration.metadata,
            Err(error) if error.kind() == ErrorKind::Corrupt => return Ok(None),
            Err(error) => return Err(error),
        };
        if old.is_same_configuration(new) && old.generation >= new.generation {
            return Err(errors::needs_no_repair(&new.key));
        }
        Ok(Some(old))
    }

    /// For drivers: checks that `found` may be deleted.
    ///
    /// # Errors
    ///
    /// [`NotFound`](ErrorKind::NotFound) if `found` is `None`, and [`Foreign`](ErrorKind::Foreign) if it is not
    /// ours. [`Conflict`](ErrorKind::Conflict) or [`Corrupt`](ErrorKind::Corrupt) if it fails the condition.
    pub fn check_removal(
        &self,
        key: &Key,
        condition: &Removal,
        found: Option<(&Entry, &Version)>,
    ) -> Result<(), Error> {
        let object = self.require_owned(key, found)?;
        match condition {
            Removal::IfIntact => self.decode(key, found).map(drop),
            Removal::AtVersion(version) if version != object.version => Err(errors::stale(key)),
            Removal::AtVersion(_) | Removal::EvenIfCorrupt => Ok(()),
        }
    }

    /// For drivers: the object to store for a [fence](super::ConfigurationDriver::fence) of the version `fenced`.
    /// It is `None` if there is nothing to do, since the object is gone or has another version.
    ///
    /// # Errors
    ///
    /// [`Foreign`](ErrorKind::Foreign) if the object has that version and is not ours.
    pub fn fenced(
        &self,
        key: &Key,
        fenced: &Version,
        found: Option<(&Entry, &Version)>,
    ) -> Result<Option<Entry>, Error> {
        if found.is_none_or(|(_, version)| version != fenced) {
            return Ok(None);
        }
        let mut entry = self.require_owned(key, found)?.entry.clone();
        entry.marks = entry.marks.annotation(FENCE, &fenced.0);
        Ok(Some(entry))
    }
}

/// Checks that `new` is the same Configuration as `old`, in the expected generation.
fn check_successor(old: &Metadata, new: &Metadata, expected_generation: u64) -> Result<(), Error> {
    if !old.is_same_configuration(new) {
        let problem = "cannot change its kind or creation time; keep both, or create a new one";
        return Err(errors::about(&new.key, ErrorKind::Invalid, problem));
    }
    if new.generation.get() != expected_generation {
        let problem = format!(
            "cannot go from generation {} to {}; an update must add 1, and a rollback subtract 1",
            old.generation, new.generation
        );
        return Err(errors::about(&new.key, ErrorKind::Invalid, problem));
    }
    Ok(())
}
