//! Bringing a row in step with its object, after a writer may have stopped between the two.
//!
//! An update or a delete counts as done once the object has changed, and the row then follows. A create counts as
//! done once the row is live.
//!
//! The row is always read before the object, and is then written only if it has not changed. So it is never
//! overwritten with older facts. The clock decides only when to give up on a writer, never what is true.

use std::time::Duration;

use occ_core::jiff::Timestamp;

use super::{
    backends::Backends,
    errors,
    model::Key,
    put::Removal,
    row::{Row, State},
    stored::Stored,
};
use crate::{Error, ErrorKind};

const MOST_ROUNDS: usize = 8;

/// When to cancel a write that has been announced in the row, and has not reached the object.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum GiveUp {
    Now,
    AfterGrace,
    /// For a caller that is about to write. Its own write changes the object's version, which cancels the others.
    Never,
}

/// What there is under a key, once the row and the object agree.
pub(super) enum Settled {
    /// There is no row.
    Absent,
    /// The row is a tombstone, or that of a create which may still finish.
    Unlisted(Row),
    /// The Configuration exists.
    Listed(Box<Listed>),
}

pub(super) struct Listed {
    pub(super) row: Row,
    pub(super) object: Stored,
}

impl Settled {
    /// The Configuration, if it exists for its tenant.
    pub(super) fn into_object(self) -> Option<Stored> {
        match self {
            Self::Listed(listed) => Some(listed.object),
            Self::Absent | Self::Unlisted(_) => None,
        }
    }

    pub(super) fn into_row(self) -> Option<Row> {
        match self {
            Self::Absent => None,
            Self::Unlisted(row) => Some(row),
            Self::Listed(listed) => Some(listed.row),
        }
    }
}

/// How one comparison of the row with the object ended.
enum Round {
    Done(Settled),
    /// One of the two has changed, by our doing or someone else's.
    ReadAgain,
}

impl Round {
    fn listed(row: Row, object: Stored) -> Self {
        Self::Done(Settled::Listed(Box::new(Listed { row, object })))
    }
}

/// The state of a row that becomes a tombstone now.
pub(super) fn gone_now() -> State {
    State::Gone {
        since: Timestamp::now(),
    }
}

/// A time far in the future counts too, so that a replica with a wrong clock cannot hold a row for long.
pub(super) fn has_passed(span: Duration, since: Timestamp) -> bool {
    Timestamp::now().duration_since(since).unsigned_abs() >= span
}

/// One attempt to settle the row and the object of one key.
pub(super) struct Settling<'a> {
    pub(super) backends: &'a Backends,
    pub(super) grace: Duration,
    pub(super) key: &'a Key,
    pub(super) give_up: GiveUp,
}

impl Settling<'_> {
    pub(super) async fn run(self) -> Result<Settled, Error> {
        for _ in 0..MOST_ROUNDS {
            let Some(row) = self.backends.read_row(self.key).await? else {
                return Ok(Settled::Absent);
            };
            let object = self.read_object_of(&row).await?;
            let round = if row.is_listed() {
                self.compare_listed(row, object).await
            } else {
                self.compare_unlisted(row, object).await
            };
            match round {
                Ok(Round::Done(settled)) => return Ok(settled),
                Ok(Round::ReadAgain) => {}
                // Someone else has settled it first.
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                // The write in doubt was our own tidying up, not a change that the caller asked for.
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                    return Err(Error::other(error));
                }
                Err(error) => return Err(error),
            }
        }
        let problem = "keeps being changed by other writers; try again";
        Err(errors::about(self.key, ErrorKind::Unavailable, problem))
    }

    async fn read_object_of(&self, row: &Row) -> Result<Option<Stored>, Error> {
        match self.backends.read_object(self.key).await {
            Ok(object) => Ok(Some(object)),
            Err(error) if error.is_not_found() => Ok(None),
            // An unlisted row promises no object, so someone else's object of that name is no fault.
            Err(error) if error.kind() == ErrorKind::Foreign && !row.is_listed() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn compare_listed(&self, row: Row, object: Option<Stored>) -> Result<Round, Error> {
        let Some(object) = object else {
            if row.expects_delete() {
                return self.move_row_to(&row, gone_now()).await;
            }
            return self
                .report_corrupt(&row, "its stored object was deleted")
                .await;
        };
        let is_expected = object.metadata().is_same_configuration(&row.metadata)
            && object.metadata().generation >= row.metadata.generation;
        if !is_expected {
            let cause = format!(
                "its stored object was replaced, or set back to before generation {}",
                row.metadata.generation
            );
            return self.report_corrupt(&row, &cause).await;
        }

        match row.state() {
            State::Changing { from, since, .. } if *from == object.version => {
                if self.gives_up_on_write(*since) {
                    return self.cancel_write(row, object).await;
                }
                Ok(Round::listed(row, object))
            }
            State::Live if *object.metadata() == row.metadata => Ok(Round::listed(row, object)),
            _ => {
                // The object has moved on. It is the right answer even if the row cannot be updated just now.
                let caught_up = self
                    .backends
                    .advance_row(&row, object.metadata(), State::Live)
                    .await;
                Ok(Round::listed(caught_up.unwrap_or(row), object))
            }
        }
    }

    /// An object that contradicts its row is corrupt only if the row has not changed while the object was read.
    async fn report_corrupt(&self, row: &Row, cause: &str) -> Result<Round, Error> {
        if self.backends.is_current(row).await? {
            return Err(errors::corrupt(self.key, cause));
        }
        Ok(Round::ReadAgain)
    }

    async fn cancel_write(&self, row: Row, object: Stored) -> Result<Round, Error> {
        match self.backends.fence_object(self.key, &object.version).await {
            Ok(()) => Ok(Round::ReadAgain),
            // Whatever refused the write may refuse the fence too, and that must not keep readers out.
            Err(_) if self.give_up == GiveUp::AfterGrace => Ok(Round::listed(row, object)),
            Err(error) => Err(error),
        }
    }

    async fn compare_unlisted(&self, row: Row, object: Option<Stored>) -> Result<Round, Error> {
        if let Some(object) = &object {
            if let State::Creating { operation, .. } = row.state()
                && object.operation.as_ref() == Some(operation)
            {
                return self.move_row_to(&row, State::Live).await;
            }
            if row.has_written(object) {
                return self.remove_orphan(&row, object).await;
            }
        }
        if let State::Creating { since, .. } = row.state()
            && self.gives_up_on_write(*since)
        {
            return self.move_row_to(&row, gone_now()).await;
        }
        Ok(Round::Done(Settled::Unlisted(row)))
    }

    /// Deletes the object of a create that was given up, and arrived all the same.
    async fn remove_orphan(&self, row: &Row, orphan: &Stored) -> Result<Round, Error> {
        // If the row has changed meanwhile, the object may be that of a new create.
        if self.backends.is_current(row).await? {
            let condition = Removal::AtVersion(orphan.version.clone());
            self.backends.remove_object(self.key, &condition).await?;
        }
        Ok(Round::ReadAgain)
    }

    async fn move_row_to(&self, row: &Row, state: State) -> Result<Round, Error> {
        self.backends.advance_row(row, &row.metadata, state).await?;
        Ok(Round::ReadAgain)
    }

    fn gives_up_on_write(&self, announced_at: Timestamp) -> bool {
        match self.give_up {
            GiveUp::Now => true,
            GiveUp::AfterGrace => has_passed(self.grace, announced_at),
            GiveUp::Never => false,
        }
    }
}
