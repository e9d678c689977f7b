//! Bringing a row in step with its object.
//!
//! An update or delete happens when the object changes, and the row follows. A create happens when the row
//! says so. The row is always read first and then written conditionally, so it never takes older news than it
//! holds. Clocks decide only when to give up on a writer, never what is true.

use std::time::Duration;

use occ_core::jiff::Timestamp;

use super::{
    Configurations, Key, Metadata, Removal, Row, Stored,
    entry::{corrupt, error},
    row::{Progress, State},
};
use crate::{Error, ErrorKind};

const ATTEMPTS: usize = 8;
const BATCH: usize = 100;

/// How long an unfinished write is left alone.
#[derive(Clone, Copy)]
pub(super) enum Patience {
    None,
    Grace,
    /// For writers, whose own write fences the others.
    Endless,
}

pub(super) struct Settled {
    pub(super) row: Option<Row>,
    pub(super) live: Option<Stored>,
}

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
    /// Settles every unfinished change that is past its grace, and deletes the objects of abandoned creates.
    /// It needs no right to list objects, and is safe beside other calls and other replicas.
    pub async fn recover(&self) -> Result<Recovery, Error> {
        let (mut recovery, mut after) = (Recovery::default(), None);
        loop {
            let rows = self
                .deadline
                .read(
                    "list unfinished changes",
                    self.store.unsettled(after.as_ref(), BATCH),
                )
                .await?;
            let Some(last) = rows.last() else {
                return Ok(recovery);
            };
            after = Some(last.metadata.key.clone());
            for Row {
                metadata: Metadata { key, .. },
                ..
            } in rows
            {
                recovery.examined += 1;
                recovery
                    .failed
                    .extend(self.recover_one(&key).await.err().map(|error| (key, error)));
            }
        }
    }

    async fn recover_one(&self, key: &Key) -> Result<(), Error> {
        match self.settle(key, Patience::Grace).await?.row {
            Some(row) if matches!(row.progress.state, State::Gone { since } if self.is_older(since, self.tombstone_life)) => {
                self.deadline
                    .write("delete the tombstone", self.store.remove(&row))
                    .await
            }
            Some(Row {
                progress:
                    Progress {
                        state: State::Changing { since, .. },
                        ..
                    },
                ..
            }) if self.is_older(since, self.grace) => {
                self.settle(key, Patience::None).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn settle(&self, key: &Key, patience: Patience) -> Result<Settled, Error> {
        for _ in 0..ATTEMPTS {
            let Some(row) = self.row(key).await? else {
                return Ok(Settled {
                    row: None,
                    live: None,
                });
            };
            let object = match self
                .deadline
                .read("read the Configuration", self.driver.read(key))
                .await
            {
                Err(error) if error.is_not_found() => None,
                // Without a live row, whatever has the name is simply not ours.
                Err(error) if error.kind() == ErrorKind::Foreign && !row.is_listed() => None,
                object => Some(object?),
            };
            let step = if row.is_listed() {
                self.step_listed(row, object, patience).await
            } else {
                self.step_unlisted(row, object, patience).await
            };
            match step {
                Ok(Some(settled)) => return Ok(settled),
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                    return Err(Error::other(error));
                }
                Err(error) if !error.is_conflict() && !error.is_not_found() => return Err(error),
                _ => {}
            }
        }
        Err(error(
            ErrorKind::Unavailable,
            key,
            "keeps changing; try again",
        ))
    }

    /// `None` means that something was done, or has changed, and both must be read again.
    async fn step_listed(
        &self,
        row: Row,
        object: Option<Stored>,
        patience: Patience,
    ) -> Result<Option<Settled>, Error> {
        let (known, key) = (&row.metadata, &row.metadata.key);
        let live = match (object, &row.progress.state) {
            (
                None,
                State::Changing {
                    may_delete: true, ..
                },
            ) => {
                return self.advance(&row, known, self.gone()).await.map(|_| None);
            }
            (Some(live), _)
                if live.metadata().is_same_configuration(known)
                    && live.metadata().generation >= known.generation =>
            {
                live
            }
            _ if !self.is_current(&row).await? => return Ok(None),
            (None, _) => return Err(corrupt(key, "its object was deleted")),
            (Some(_), _) => {
                return Err(corrupt(
                    key,
                    format!("its object is not generation {} or later", known.generation),
                ));
            }
        };
        let row = match &row.progress.state {
            State::Changing { from, since, .. }
                if *from == live.version && self.gives_up(*since, patience) =>
            {
                match self
                    .deadline
                    .write("fence the Configuration", self.driver.fence(key, from))
                    .await
                {
                    // Whatever refused the write may refuse the fence too, which must not keep readers out.
                    Err(_) if matches!(patience, Patience::Grace) => row,
                    fenced => return fenced.map(|()| None),
                }
            }
            State::Changing { from, .. } if *from == live.version => row,
            State::Live if live.metadata() == known => row,
            // The answer holds whether or not the row can be told.
            _ => self
                .advance(&row, live.metadata(), State::Live)
                .await
                .unwrap_or(row),
        };
        Ok(Some(Settled {
            row: Some(row),
            live: Some(live),
        }))
    }

    async fn step_unlisted(
        &self,
        row: Row,
        object: Option<Stored>,
        patience: Patience,
    ) -> Result<Option<Settled>, Error> {
        let written_by = object.as_ref().and_then(|object| object.operation.as_ref());
        match (&row.progress.state, &object) {
            (State::Creating { operation, .. }, _) if written_by == Some(operation) => self
                .advance(&row, &row.metadata, State::Live)
                .await
                .map(|_| None),
            // It is an orphan only if the row stood still while it was read.
            (_, Some(orphan))
                if written_by
                    .is_some_and(|operation| operation.starts_with(&row.progress.lineage)) =>
            {
                if self.is_current(&row).await? {
                    let condition = Removal::AtVersion(orphan.version.clone());
                    self.deadline
                        .write(
                            "delete an orphan",
                            self.driver.remove(&row.metadata.key, &condition),
                        )
                        .await?;
                }
                Ok(None)
            }
            (State::Creating { since, .. }, _) if self.gives_up(*since, patience) => self
                .advance(&row, &row.metadata, self.gone())
                .await
                .map(|_| None),
            _ => Ok(Some(Settled {
                row: Some(row),
                live: None,
            })),
        }
    }

    fn gives_up(&self, since: Timestamp, patience: Patience) -> bool {
        match patience {
            Patience::None => true,
            Patience::Grace => self.is_older(since, self.grace),
            Patience::Endless => false,
        }
    }

    fn is_older(&self, since: Timestamp, age: Duration) -> bool {
        (self.clock)().duration_since(since).unsigned_abs() >= age
    }

    pub(super) fn gone(&self) -> State {
        State::Gone {
            since: (self.clock)(),
        }
    }

    pub(super) async fn row(&self, key: &Key) -> Result<Option<Row>, Error> {
        self.deadline
            .read("read the metadata", self.store.get(key))
            .await
    }

    async fn is_current(&self, row: &Row) -> Result<bool, Error> {
        Ok(self
            .row(&row.metadata.key)
            .await?
            .is_some_and(|now| now.token() == row.token()))
    }

    pub(super) async fn store_row(&self, row: &Row, replaces: Option<&Row>) -> Result<(), Error> {
        self.deadline
            .write("store the metadata", self.store.put(row, replaces))
            .await
    }

    pub(super) async fn advance(
        &self,
        row: &Row,
        metadata: &Metadata,
        state: State,
    ) -> Result<Row, Error> {
        let next = row.then(metadata, state);
        self.store_row(&next, Some(row)).await.map(|()| next)
    }
}
