//! The service's create, update and delete.
//!
//! Each takes three steps: it announces the change in the row, changes the object, and updates the row. If it stops
//! between them, `settling` finishes or cancels the change.

use occ_core::{
    jiff::Timestamp,
    management::{Stamp, Version},
    model::{Generation, Kind},
};
use serde_json::Value;

use super::{
    errors,
    model::{Configuration, Key, Metadata},
    put::{Put, PutMode, Removal},
    row::{Row, State},
    service::Configurations,
    settling::{GiveUp, Listed, Settled, gone_now},
    stored::Stored,
};
use crate::{Error, ErrorKind};

/// How often an announcement is tried while other writers change the row.
const MOST_ANNOUNCEMENTS: usize = 3;

/// What a writer is about to do to an existing Configuration.
#[derive(Clone, Copy)]
enum Intent<'a> {
    Update(&'a Value),
    Delete,
}

impl Configurations {
    /// Stores a new Configuration. The caller picks the [key](super::Layout::new_key), so that it can read the
    /// Configuration after an unknown outcome.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if the layout or a [rule](Self::validate_with) refuses it, and
    /// [`Conflict`](ErrorKind::Conflict) if the key or its object's name is taken.
    pub async fn create(&self, key: &Key, kind: &Kind, values: Value) -> Result<Stored, Error> {
        self.create_stamped(key, kind, values, None).await
    }

    /// Stores new values as the next generation of what was read at `version`.
    ///
    /// # Errors
    ///
    /// Those of [`read`](Self::read). [`Conflict`](ErrorKind::Conflict) if the Configuration has another version, and
    /// [`Invalid`](ErrorKind::Invalid) if the layout or a [rule](Self::validate_with) refuses the values.
    pub async fn update(
        &self,
        key: &Key,
        version: &Version,
        values: Value,
    ) -> Result<Stored, Error> {
        self.update_stamped(key, version, values, None).await
    }

    /// Deletes a Configuration if it is at `version`. With `None`, it is deleted whatever its version.
    ///
    /// # Errors
    ///
    /// Those of [`read`](Self::read), and [`Conflict`](ErrorKind::Conflict) if the Configuration has another version
    /// or changes during the call.
    pub async fn delete(&self, key: &Key, version: Option<&Version>) -> Result<(), Error> {
        let Listed { row, object } = self.announce(key, version, Intent::Delete).await?;
        let condition = Removal::AtVersion(object.version);
        match self.backends.remove_object(key, &condition).await {
            Ok(()) => {
                let gone = gone_now();
                self.record_change(&row, &row.metadata, gone).await;
                Ok(())
            }
            Err(doubt) if doubt.kind() == ErrorKind::OutcomeUnknown => {
                self.find_out_if_deleted(&row.metadata, doubt).await
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn create_stamped(
        &self,
        key: &Key,
        kind: &Kind,
        values: Value,
        target_stamp: Option<Stamp>,
    ) -> Result<Stored, Error> {
        let now = Timestamp::now();
        let metadata = Metadata::new(key.clone(), kind.clone(), Generation::default(), now);
        let configuration = Configuration {
            metadata: metadata.clone(),
            values,
        };
        self.validate(&configuration)?;
        let tombstone = match self.settle(key, GiveUp::AfterGrace).await?.into_row() {
            Some(row) if !row.is_tombstone() => return Err(errors::exists_already(key)),
            tombstone => tombstone,
        };

        // The new row keeps a tombstone's lineage, so that late objects of earlier creates are still recognised.
        let predecessor = match &tombstone {
            Some(tombstone) => tombstone.clone(),
            None => Row::first(metadata.clone()),
        };
        let put = predecessor.new_put(configuration, PutMode::Create, target_stamp);
        let creating = State::Creating {
            operation: put.operation.clone(),
            since: Timestamp::now(),
        };
        let row = predecessor.successor(&metadata, creating);
        self.backends
            .write_row(&row, tombstone.as_ref())
            .await
            .map_err(failed_announcement)?;

        match self.backends.write_object(&put).await {
            Ok(stored) => match self
                .backends
                .advance_row(&row, &metadata, State::Live)
                .await
            {
                Ok(_) => Ok(stored),
                Err(_) => self.find_out_if_written(&put).await,
            },
            Err(doubt) if doubt.kind() == ErrorKind::OutcomeUnknown => {
                self.find_out_if_written(&put).await
            }
            Err(refusal) => {
                let object_may_appear = tombstone.is_some() || refusal.may_have_written();
                // If the row cannot be withdrawn now, it becomes a tombstone once its grace is over.
                if object_may_appear {
                    let gone = gone_now();
                    let _ = self.backends.advance_row(&row, &metadata, gone).await;
                } else {
                    let _ = self.backends.remove_row(&row).await;
                }
                Err(refusal)
            }
        }
    }

    pub(super) async fn update_stamped(
        &self,
        key: &Key,
        version: &Version,
        values: Value,
        target_stamp: Option<Stamp>,
    ) -> Result<Stored, Error> {
        let intent = Intent::Update(&values);
        let Listed { row, object } = self.announce(key, Some(version), intent).await?;
        let next = object.configuration.next(values)?;
        let put = row.new_put(next, PutMode::Update(version.clone()), target_stamp);
        match self.backends.write_object(&put).await {
            Ok(stored) => {
                self.record_change(&row, stored.metadata(), State::Live)
                    .await;
                Ok(stored)
            }
            Err(doubt) if doubt.kind() == ErrorKind::OutcomeUnknown => {
                self.find_out_if_written(&put).await
            }
            Err(error) => Err(error),
        }
    }

    /// Notes in the row that the object's current version is about to be replaced. Writers that race share that
    /// note, and the first to reach the object wins.
    async fn announce(
        &self,
        key: &Key,
        expected: Option<&Version>,
        intent: Intent<'_>,
    ) -> Result<Listed, Error> {
        for _ in 0..MOST_ANNOUNCEMENTS {
            let Settled::Listed(listed) = self.settle(key, GiveUp::Never).await? else {
                return Err(errors::not_found(key));
            };
            let Listed { row, object } = *listed;
            if expected.is_some_and(|expected| *expected != object.version) {
                return Err(errors::stale(key));
            }
            if let Intent::Update(values) = intent {
                self.validate(&object.configuration.next(values.clone())?)?;
            }

            let changing = State::Changing {
                from: object.version.clone(),
                // Another writer's delete of this version may still arrive.
                may_delete: matches!(intent, Intent::Delete) || row.expects_delete(),
                since: Timestamp::now(),
            };
            match self
                .backends
                .advance_row(&row, object.metadata(), changing)
                .await
            {
                Ok(row) => return Ok(Listed { row, object }),
                Err(error) if error.is_conflict() => continue,
                Err(error) => return Err(failed_announcement(error)),
            }
        }
        Err(errors::stale(key))
    }

    /// Updates the row after the object was changed. If this fails, the change still counts: the row stays
    /// `changing`, and the next call repairs it.
    pub(super) async fn record_change(&self, row: &Row, metadata: &Metadata, state: State) {
        let recorded = self.backends.advance_row(row, metadata, state).await;
        if recorded.is_err_and(|error| error.is_conflict()) {
            let _ = self.settle(&metadata.key, GiveUp::Never).await;
        }
    }

    /// Cancels a write without an answer in case it is still on its way, and then looks whether it had arrived.
    async fn find_out_if_written(&self, put: &Put) -> Result<Stored, Error> {
        let Metadata {
            key, generation, ..
        } = &put.configuration.metadata;
        let object = match self.settle(key, GiveUp::Now).await {
            Ok(settled) => settled.into_object(),
            Err(error) => return Err(outcome_unknown(key, &error.to_string())),
        };
        match object {
            Some(object) if object.operation.as_ref() == Some(&put.operation) => Ok(object),
            Some(object) if object.metadata().generation > *generation => {
                Err(outcome_unknown(key, "it has been changed again since"))
            }
            None if put.mode != PutMode::Create => {
                Err(outcome_unknown(key, "it has been deleted since"))
            }
            _ => Err(cancelled(key)),
        }
    }

    /// The same for a delete. `doubt` is its error, which stands if nothing more can be learnt.
    async fn find_out_if_deleted(&self, deleted: &Metadata, doubt: Error) -> Result<(), Error> {
        let Ok(settled) = self.settle(&deleted.key, GiveUp::Now).await else {
            return Err(doubt);
        };
        match settled.into_object() {
            Some(object) if object.metadata().is_same_configuration(deleted) => {
                Err(cancelled(&deleted.key))
            }
            _ => Ok(()),
        }
    }
}

fn cancelled(key: &Key) -> Error {
    let problem = "was not changed, since the storage did not answer in time; read it again, and repeat the change";
    errors::about(key, ErrorKind::Unavailable, problem)
}

fn outcome_unknown(key: &Key, cause: &str) -> Error {
    let problem = format!("may or may not have been written: {cause}; read it to see its state");
    errors::about(key, ErrorKind::OutcomeUnknown, problem)
}

/// An announcement alone changes nothing that the tenant sees. So even if it is unknown whether the row was written,
/// the caller can be told that the change did not happen.
fn failed_announcement(error: Error) -> Error {
    if error.kind() == ErrorKind::OutcomeUnknown {
        Error::other(error)
    } else {
        error
    }
}
