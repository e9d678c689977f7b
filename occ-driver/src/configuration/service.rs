use std::{fmt, sync::Arc, time::Duration};

use occ_core::{
    Findings,
    jiff::Timestamp,
    management::{Stamp, Version},
    model::{ConfigurationId, Generation, Kind, TenantId},
};
use serde_json::Value;

use super::{
    Configuration, ConfigurationDriver, Key, Layout, Metadata, MetadataStore, Put, PutMode,
    Removal, Row, Stored,
    entry::{error, not_found, stale},
    row::State,
    settling::{Patience, Settled},
};
use crate::{Deadline, Error, ErrorKind};

const LONGEST_PAGE: usize = 1000;

type Validator = dyn Fn(&Configuration) -> Findings + Send + Sync;

/// Configurations over a driver and a [`MetadataStore`]. Cloning is cheap.
///
/// After a crash, a timeout or a lost reply at any step, the next call finds the old state or the new, whole,
/// and no acknowledged write is lost. Call [`recover`](Self::recover) at start-up and now and then, to finish
/// what was interrupted and to remove orphaned objects.
#[derive(Clone)]
#[must_use]
pub struct Configurations {
    pub(super) driver: Arc<dyn ConfigurationDriver>,
    pub(super) store: Arc<dyn MetadataStore>,
    validators: Vec<Arc<Validator>>,
    pub(super) deadline: Deadline,
    pub(super) grace: Duration,
    pub(super) tombstone_life: Duration,
    pub(super) clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

/// Some of a tenant's Configurations, in the order of their ids.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Their metadata.
    pub items: Vec<Metadata>,
    /// Where the next page starts, if there is one.
    pub next: Option<ConfigurationId>,
}

impl Configurations {
    /// The service over these two.
    pub fn new(
        driver: impl ConfigurationDriver + 'static,
        store: impl MetadataStore + 'static,
    ) -> Self {
        Self {
            driver: Arc::new(driver),
            store: Arc::new(store),
            validators: Vec::new(),
            deadline: Deadline::default(),
            grace: Duration::from_secs(30),
            tombstone_life: Duration::from_secs(24 * 3600),
            clock: Arc::new(Timestamp::now),
        }
    }

    /// Adds the application's own rules. An error among their findings refuses a write before it starts.
    pub fn validate_with(
        mut self,
        rules: impl Fn(&Configuration) -> Findings + Send + Sync + 'static,
    ) -> Self {
        self.validators.push(Arc::new(rules));
        self
    }

    /// How long each call to the driver or the store may take.
    pub fn deadline(self, deadline: impl Into<Deadline>) -> Self {
        Self {
            deadline: deadline.into(),
            ..self
        }
    }

    /// How long other calls leave an unfinished write alone, 30 seconds by default. Too short a time costs a
    /// slow writer a retry, and nothing else.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// How long to watch for the late object of an abandoned create, a day by default.
    pub fn tombstone_life(self, tombstone_life: Duration) -> Self {
        Self {
            tombstone_life,
            ..self
        }
    }

    /// Takes the time from `clock`, for tests.
    pub fn clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self {
            clock: Arc::new(clock),
            ..self
        }
    }

    /// The driver's layout.
    pub fn layout(&self) -> &Layout {
        self.driver.layout()
    }

    /// Stores a new Configuration. The caller picks the [key](Layout::new_key), so that it can look after an
    /// unknown outcome.
    pub async fn create(&self, key: &Key, kind: &Kind, values: Value) -> Result<Stored, Error> {
        self.create_stamped(key, kind, values, None).await
    }

    /// Reads a Configuration.
    pub async fn read(&self, key: &Key) -> Result<Stored, Error> {
        self.settle(key, Patience::Grace)
            .await?
            .live
            .ok_or_else(|| not_found(key))
    }

    /// Stores new values as the next generation of what was read at `version`.
    pub async fn update(
        &self,
        key: &Key,
        version: &Version,
        values: Value,
    ) -> Result<Stored, Error> {
        self.update_stamped(key, version, values, None).await
    }

    /// Deletes a Configuration, if it is at `version` or none is given.
    pub async fn delete(&self, key: &Key, version: Option<&Version>) -> Result<(), Error> {
        let (row, current) = self.announce(key, version, true, |_| Ok(())).await?;
        let condition = Removal::AtVersion(current.version.clone());
        match self
            .deadline
            .write(
                "delete the Configuration",
                self.driver.remove(key, &condition),
            )
            .await
        {
            Ok(()) => {
                self.follow(&row, &row.metadata, self.gone()).await;
                Ok(())
            }
            Err(doubt) if doubt.kind() == ErrorKind::OutcomeUnknown => {
                match self.settle(key, Patience::None).await {
                    Ok(Settled {
                        live: Some(live), ..
                    }) if live.metadata().is_same_configuration(&row.metadata) => {
                        Err(abandoned(key))
                    }
                    Ok(_) => Ok(()),
                    Err(_) => Err(doubt),
                }
            }
            Err(error) => Err(error),
        }
    }

    /// A tenant's Configurations after an id: `limit` of them, from 1 to 1,000.
    pub async fn list(
        &self,
        tenant: &TenantId,
        after: Option<&ConfigurationId>,
        limit: usize,
    ) -> Result<Page, Error> {
        let limit = limit.clamp(1, LONGEST_PAGE);
        let mut rows = self
            .deadline
            .read(
                "list the Configurations",
                self.store.list(tenant, after, limit + 1),
            )
            .await?;
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        let mut page = Page {
            items: Vec::new(),
            next: rows
                .last()
                .filter(|_| has_more)
                .map(|row| row.metadata.key.id.clone()),
        };
        for row in rows {
            // A row in the middle of a change may be behind its object.
            let settled = if row.is_settled() {
                None
            } else {
                self.settle(&row.metadata.key, Patience::Grace).await.ok()
            };
            page.items
                .extend(settled.map_or(Some(row.metadata), |settled| {
                    settled.live.map(|live| live.configuration.metadata)
                }));
        }
        Ok(page)
    }

    /// Gives a corrupt Configuration these values, as its next generation.
    pub async fn repair(&self, key: &Key, values: Value) -> Result<Stored, Error> {
        match self.read(key).await {
            Err(error) if error.kind() == ErrorKind::Corrupt => {}
            other => {
                return Err(other
                    .err()
                    .unwrap_or_else(|| error(ErrorKind::Conflict, key, "needs no repair")));
            }
        }
        let row = self
            .row(key)
            .await?
            .filter(Row::is_listed)
            .ok_or_else(|| not_found(key))?;
        let next = Configuration {
            metadata: row.metadata.clone(),
            values: Value::Null,
        }
        .next(values)?;
        self.validate(&next)?;
        let stored = match self
            .write(&put(&row, next.clone(), PutMode::Repair, None))
            .await
        {
            Err(error) if error.is_not_found() => {
                self.write(&put(&row, next, PutMode::Create, None)).await
            }
            result => result,
        }?;
        self.follow(&row, stored.metadata(), State::Live).await;
        Ok(stored)
    }

    /// Deletes a Configuration even if it is corrupt, or has lost its object.
    pub async fn delete_corrupt(&self, key: &Key) -> Result<(), Error> {
        let row = self
            .row(key)
            .await?
            .filter(Row::is_listed)
            .ok_or_else(|| not_found(key))?;
        match self
            .deadline
            .write(
                "delete the Configuration",
                self.driver.remove(key, &Removal::EvenIfCorrupt),
            )
            .await
        {
            Err(error) if !error.is_not_found() => Err(error),
            _ => self
                .advance(&row, &row.metadata, self.gone())
                .await
                .map(drop),
        }
    }

    /// Drops a Configuration's row or tombstone without looking for its object. It is for tenants whose namespace
    /// is gone, which no driver can tell from one that is still being provisioned.
    pub async fn forget(&self, key: &Key) -> Result<(), Error> {
        let row = self.row(key).await?.ok_or_else(|| not_found(key))?;
        self.deadline
            .write("delete the metadata", self.store.remove(&row))
            .await
    }

    pub(super) fn validate(&self, configuration: &Configuration) -> Result<(), Findings> {
        self.layout().validate(configuration)?;
        self.validators
            .iter()
            .flat_map(|rules| rules(configuration))
            .collect::<Findings>()
            .into_warnings()
            .map(drop)
    }

    pub(super) async fn create_stamped(
        &self,
        key: &Key,
        kind: &Kind,
        values: Value,
        stamp: Option<Stamp>,
    ) -> Result<Stored, Error> {
        let metadata = Metadata::new(key.clone(), kind.clone(), Generation::FIRST, (self.clock)());
        let configuration = Configuration {
            metadata: metadata.clone(),
            values,
        };
        self.validate(&configuration)?;
        let tombstone = self.settle(key, Patience::Grace).await?.row;
        if tombstone
            .as_ref()
            .is_some_and(|row| !matches!(row.progress.state, State::Gone { .. }))
        {
            return Err(error(ErrorKind::Conflict, key, "exists already"));
        }

        let origin = tombstone
            .clone()
            .unwrap_or_else(|| Row::first(metadata.clone()));
        let put = put(&origin, configuration, PutMode::Create, stamp);
        let row = origin.then(
            &metadata,
            State::Creating {
                operation: put.operation.clone(),
                since: (self.clock)(),
            },
        );
        self.store_row(&row, tombstone.as_ref())
            .await
            .map_err(nothing_written)?;

        match self.write(&put).await {
            Ok(stored) if self.advance(&row, &metadata, State::Live).await.is_ok() => Ok(stored),
            Err(refusal) if refusal.kind() != ErrorKind::OutcomeUnknown => {
                // If this fails, the row expires.
                let _ = match tombstone.is_some() || refusal.may_have_written() {
                    true => self.advance(&row, &metadata, self.gone()).await.map(drop),
                    false => {
                        self.deadline
                            .write("delete the metadata", self.store.remove(&row))
                            .await
                    }
                };
                Err(refusal)
            }
            _ => self.resolve_doubt(&put).await,
        }
    }

    pub(super) async fn update_stamped(
        &self,
        key: &Key,
        version: &Version,
        values: Value,
        stamp: Option<Stamp>,
    ) -> Result<Stored, Error> {
        let is_valid =
            |current: &Stored| Ok(self.validate(&current.configuration.next(values.clone())?)?);
        let (row, current) = self.announce(key, Some(version), false, is_valid).await?;
        let put = put(
            &row,
            current.configuration.next(values)?,
            PutMode::Update(version.clone()),
            stamp,
        );
        match self.write(&put).await {
            Ok(stored) => {
                self.follow(&row, stored.metadata(), State::Live).await;
                Ok(stored)
            }
            Err(doubt) if doubt.kind() == ErrorKind::OutcomeUnknown => {
                self.resolve_doubt(&put).await
            }
            Err(error) => Err(error),
        }
    }

    /// Records that a write from the current version may land. Writers that race share that record, and the
    /// object decides between them.
    async fn announce(
        &self,
        key: &Key,
        version: Option<&Version>,
        deletes: bool,
        check: impl Fn(&Stored) -> Result<(), Error>,
    ) -> Result<(Row, Stored), Error> {
        for _ in 0..3 {
            let Settled {
                row: Some(row),
                live: Some(current),
            } = self.settle(key, Patience::Endless).await?
            else {
                return Err(not_found(key));
            };
            if version.is_some_and(|version| *version != current.version) {
                break;
            }
            check(&current)?;
            let may_delete = deletes
                || matches!(
                    row.progress.state,
                    State::Changing {
                        may_delete: true,
                        ..
                    }
                );
            let state = State::Changing {
                from: current.version.clone(),
                may_delete,
                since: (self.clock)(),
            };
            match self.advance(&row, current.metadata(), state).await {
                Err(error) if error.is_conflict() => {}
                announced => return announced.map(|row| (row, current)).map_err(nothing_written),
            }
        }
        Err(stale(key))
    }

    async fn write(&self, put: &Put) -> Result<Stored, Error> {
        self.deadline
            .write("write the Configuration", self.driver.put(put))
            .await
    }

    /// Makes the outcome final, and tells it if the object still shows it.
    async fn resolve_doubt(&self, put: &Put) -> Result<Stored, Error> {
        let Metadata {
            key, generation, ..
        } = &put.configuration.metadata;
        let unknown = |why: &str| {
            error(
                ErrorKind::OutcomeUnknown,
                key,
                format!("may or may not have been written: {why}"),
            )
        };
        match self
            .settle(key, Patience::None)
            .await
            .map(|settled| settled.live)
        {
            Ok(Some(live)) if live.is_result_of(put) => Ok(live),
            Ok(Some(live)) if live.metadata().generation > *generation => {
                Err(unknown("it has been changed again since"))
            }
            Ok(None) if put.mode != PutMode::Create => Err(unknown("it has been deleted since")),
            Ok(_) => Err(abandoned(key)),
            Err(error) => Err(unknown(&error.to_string())),
        }
    }

    /// The object has decided, so a row that fails to follow is only behind, and says so.
    async fn follow(&self, row: &Row, metadata: &Metadata, state: State) {
        if self
            .advance(row, metadata, state)
            .await
            .is_err_and(|error| error.is_conflict())
        {
            let _ = self.settle(&metadata.key, Patience::Endless).await;
        }
    }
}

fn put(row: &Row, configuration: Configuration, mode: PutMode, target_stamp: Option<Stamp>) -> Put {
    let put = Put::new(configuration, mode);
    Put {
        operation: format!("{}/{}", row.progress.lineage, put.operation),
        target_stamp,
        ..put
    }
}

fn abandoned(key: &Key) -> Error {
    error(
        ErrorKind::Unavailable,
        key,
        "was not changed, since the backend did not answer in time; try again",
    )
}

/// A record of intent changes nothing for the tenant, whatever became of it.
fn nothing_written(error: Error) -> Error {
    if error.kind() == ErrorKind::OutcomeUnknown {
        Error::other(error)
    } else {
        error
    }
}

impl fmt::Debug for Configurations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Configurations")
            .field("layout", self.layout())
            .finish_non_exhaustive()
    }
}
