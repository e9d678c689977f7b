//! The service's ways out of trouble: interrupted changes, corrupt objects, and tenants that are gone.

use serde_json::Value;

use super::{
    errors,
    model::{Configuration, Key},
    put::{PutMode, Removal},
    row::{Row, State},
    service::Configurations,
    settling::{GiveUp, gone_now, has_passed},
    stored::Stored,
};
use crate::{Error, ErrorKind};

const ROWS_PER_BATCH: usize = 100;

/// What [`Configurations::recover`] did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Recovery {
    /// How many unfinished changes and tombstones it has looked at.
    pub examined: usize,
    /// Those that it could not settle. The next run tries them again.
    pub failed: Vec<(Key, Error)>,
}

impl Configurations {
    /// Finishes or cancels every interrupted change whose [grace](Self::grace) is over, and deletes the objects of
    /// abandoned creates. It needs no right to list objects, and is safe beside other calls and other replicas.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot list the unfinished changes. A failure with one Configuration does not stop the
    /// run, and is in [`Recovery::failed`].
    pub async fn recover(&self) -> Result<Recovery, Error> {
        let mut recovery = Recovery::default();
        let mut last_key = None;
        loop {
            let batch = self
                .backends
                .unsettled_rows(last_key.as_ref(), ROWS_PER_BATCH)
                .await?;
            if batch.is_empty() {
                return Ok(recovery);
            }
            for row in batch {
                recovery.examined += 1;
                if let Err(error) = self.recover_one(row.key()).await {
                    recovery.failed.push((row.key().clone(), error));
                }
                last_key = Some(row.metadata.key);
            }
        }
    }

    async fn recover_one(&self, key: &Key) -> Result<(), Error> {
        let Some(row) = self.settle(key, GiveUp::AfterGrace).await?.into_row() else {
            return Ok(());
        };
        match *row.state() {
            State::Gone { since } if has_passed(self.tombstone_life, since) => {
                self.backends.remove_row(&row).await
            }
            // The first attempt hides a failure to cancel the write, as readers need. This one reports it.
            State::Changing { since, .. } if has_passed(self.grace, since) => {
                self.settle(key, GiveUp::Now).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Gives a corrupt Configuration these values, as its next generation.
    ///
    /// # Errors
    ///
    /// [`Conflict`](ErrorKind::Conflict) if it is not corrupt, and [`Invalid`](ErrorKind::Invalid) if the values are
    /// refused. Any other error of [`read`](Self::read) is passed on.
    pub async fn repair(&self, key: &Key, values: Value) -> Result<Stored, Error> {
        match self.read(key).await {
            Ok(_) => return Err(errors::needs_no_repair(key)),
            Err(error) if error.kind() == ErrorKind::Corrupt => {}
            Err(error) => return Err(error),
        }
        let row = self.require_listed_row(key).await?;
        let mut metadata = row.metadata.clone();
        metadata = metadata.next()?;
        let repaired = Configuration { metadata, values };
        self.validate(&repaired)?;

        let overwrite = row.new_put(repaired.clone(), PutMode::Repair, None);
        let stored = match self.backends.write_object(&overwrite).await {
            Err(error) if error.is_not_found() => {
                let create = row.new_put(repaired, PutMode::Create, None);
                self.backends.write_object(&create).await?
            }
            result => result?,
        };
        self.record_change(&row, stored.metadata(), State::Live)
            .await;
        Ok(stored)
    }

    /// Deletes a Configuration without reading it, so also one that is corrupt or has lost its object. It does not
    /// check that the Configuration is corrupt.
    ///
    /// # Errors
    ///
    /// [`NotFound`](ErrorKind::NotFound) if it does not exist, [`Foreign`](ErrorKind::Foreign) if its object is not
    /// ours, and [`Conflict`](ErrorKind::Conflict) if it changes during the call.
    pub async fn delete_corrupt(&self, key: &Key) -> Result<(), Error> {
        let row = self.require_listed_row(key).await?;
        let removed = self
            .backends
            .remove_object(key, &Removal::EvenIfCorrupt)
            .await;
        if let Err(error) = removed
            && !error.is_not_found()
        {
            return Err(error);
        }
        let gone = gone_now();
        self.backends.advance_row(&row, &row.metadata, gone).await?;
        Ok(())
    }

    /// Drops a Configuration's row or tombstone, and leaves its object alone if there still is one.
    ///
    /// Use it when a tenant's namespace is gone for good. The service cannot notice that by itself, since a
    /// namespace that is gone looks like one that is still being provisioned.
    ///
    /// # Errors
    ///
    /// [`NotFound`](ErrorKind::NotFound) if there is no row, and [`Conflict`](ErrorKind::Conflict) if it changes
    /// during the call.
    pub async fn forget(&self, key: &Key) -> Result<(), Error> {
        match self.backends.read_row(key).await? {
            Some(row) => self.backends.remove_row(&row).await,
            None => Err(errors::not_found(key)),
        }
    }

    async fn require_listed_row(&self, key: &Key) -> Result<Row, Error> {
        match self.backends.read_row(key).await? {
            Some(row) if row.is_listed() => Ok(row),
            _ => Err(errors::not_found(key)),
        }
    }
}
