//! The service over a driver and a store: its settings, and its reads. Its writes are in `changes` and `repair`.

use std::{fmt, sync::Arc, time::Duration};

use occ_core::{
    Findings,
    model::{ConfigurationId, TenantId},
};

use super::{
    backends::Backends,
    driver::ConfigurationDriver,
    errors,
    layout::Layout,
    model::{Configuration, Key, Metadata},
    row::Row,
    settling::{GiveUp, Settled, Settling},
    store::MetadataStore,
    stored::Stored,
};
#[cfg(doc)]
use crate::ErrorKind::{Corrupt, Foreign, NotFound, OutcomeUnknown, Unavailable};
use crate::{Deadline, Error};

const LONGEST_PAGE: usize = 1000;
const DEFAULT_GRACE: Duration = Duration::from_secs(30);
const DEFAULT_TOMBSTONE_LIFE: Duration = Duration::from_secs(24 * 3600);

type Validator = dyn Fn(&Configuration) -> Findings + Send + Sync;

/// Configurations over a driver, which holds their values, and a [`MetadataStore`], which lists them. Cloning is cheap.
///
/// ```
/// use occ::storage::{ConfigurationDriver, Configurations, MetadataStore};
/// use occ::driver::Error;
/// use serde_json::json;
///
/// async fn walk_through(
///     driver: impl ConfigurationDriver + 'static,
///     store: impl MetadataStore + 'static,
/// ) -> Result<(), Error> {
///     let service = Configurations::new(driver, store);
///     let key = service.layout().new_key("acme".parse()?)?;
///     let created = service.create(&key, &"storefront".parse()?, json!({"theme": "dark"})).await?;
///     let updated = service.update(&key, created.version(), json!({"theme": "light"})).await?;
///     service.delete(&key, Some(updated.version())).await
/// }
/// ```
///
/// After a crash, a timeout or a lost reply at any step, the next call finds the old state or the new, whole,
/// and no acknowledged write is lost. Call [`recover`](Self::recover) at start-up and now and then, to finish
/// what was interrupted and to remove orphaned objects.
///
/// Besides the errors that each method lists, any call may be [`Unavailable`], and any write [`OutcomeUnknown`].
#[derive(Clone)]
#[must_use]
pub struct Configurations {
    pub(super) backends: Backends,
    /// How long other calls wait before they cancel an unfinished write, 30 seconds by default. If this is too
    /// short, a slow writer has to try again, but nothing is lost.
    pub grace: Duration,
    /// How long the row of a deleted or abandoned Configuration is kept, a day by default. During that time, an
    /// object that a delayed create still makes is recognised and deleted.
    pub tombstone_life: Duration,
    validators: Vec<Arc<Validator>>,
}

/// Some of a tenant's Configurations, in the order of their ids.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Their metadata.
    pub items: Vec<Metadata>,
    /// The `after` that gives the next page, if there is one.
    pub next: Option<ConfigurationId>,
}

impl Configurations {
    /// The service over this driver and this store.
    pub fn new(
        driver: impl ConfigurationDriver + 'static,
        store: impl MetadataStore + 'static,
    ) -> Self {
        Self {
            backends: Backends {
                driver: Arc::new(driver),
                store: Arc::new(store),
                deadline: Deadline::default(),
            },

            grace: DEFAULT_GRACE,
            tombstone_life: DEFAULT_TOMBSTONE_LIFE,

            validators: Vec::new(),
        }
    }

    /// Adds the application's own rules for new writes. An error among their findings refuses a write before it
    /// starts. Unlike [`Layout::check_values_with`], they leave documents that are already stored readable.
    pub fn validate_with(
        mut self,
        rules: impl Fn(&Configuration) -> Findings + Send + Sync + 'static,
    ) -> Self {
        self.validators.push(Arc::new(rules));
        self
    }

    /// How long each call to the driver or the store may take.
    pub fn deadline(mut self, deadline: impl Into<Deadline>) -> Self {
        self.backends.deadline = deadline.into();
        self
    }

    /// The driver's layout.
    pub fn layout(&self) -> &Layout {
        self.backends.driver.layout()
    }

    /// Reads a Configuration.
    ///
    /// # Errors
    ///
    /// [`NotFound`] if it does not exist, and [`Foreign`] if its object has lost its marks. [`Corrupt`] if the object
    /// is malformed, or was deleted or set back without the service.
    pub async fn read(&self, key: &Key) -> Result<Stored, Error> {
        let settled = self.settle(key, GiveUp::AfterGrace).await?;
        settled.into_object().ok_or_else(|| errors::not_found(key))
    }

    /// A tenant's Configurations whose ids come after `after`. `limit` is brought into the range from 1 to 1,000.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be read. A corrupt object does not fail the list.
    pub async fn list(
        &self,
        tenant: &TenantId,
        after: Option<&ConfigurationId>,
        limit: usize,
    ) -> Result<Page, Error> {
        let limit = limit.clamp(1, LONGEST_PAGE);
        // One row more than the page holds tells whether there is a next page.
        let mut rows = self.backends.listed_rows(tenant, after, limit + 1).await?;
        let mut next = None;
        if rows.len() > limit {
            rows.truncate(limit);
            next = rows.last().map(|row| row.key().id.clone());
        }

        let mut items = Vec::new();
        for row in rows {
            if let Some(metadata) = self.current_metadata(row).await {
                items.push(metadata);
            }
        }
        Ok(Page { items, next })
    }

    /// A row in the middle of a change may be behind its object. Gives `None` if that change was a delete.
    async fn current_metadata(&self, row: Row) -> Option<Metadata> {
        if row.is_settled() {
            return Some(row.metadata);
        }
        match self.settle(row.key(), GiveUp::AfterGrace).await {
            Ok(settled) => Some(settled.into_object()?.configuration.metadata),
            Err(_) => Some(row.metadata),
        }
    }

    pub(super) async fn settle(&self, key: &Key, give_up: GiveUp) -> Result<Settled, Error> {
        let settling = Settling {
            backends: &self.backends,
            grace: self.grace,
            key,
            give_up,
        };
        settling.run().await
    }

    pub(super) fn validate(&self, configuration: &Configuration) -> Result<(), Findings> {
        self.layout().validate(configuration)?;
        let mut findings = Findings::new();
        for rules in &self.validators {
            findings.extend(rules(configuration));
        }
        findings.into_warnings()?;
        Ok(())
    }
}

impl fmt::Debug for Configurations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Configurations")
            .field("layout", self.layout())
            .finish_non_exhaustive()
    }
}
