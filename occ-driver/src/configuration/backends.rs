//! The service's calls to its driver and its store, each under the deadline.

use std::sync::Arc;

use occ_core::{
    management::Version,
    model::{ConfigurationId, TenantId},
};

use super::{
    driver::ConfigurationDriver,
    model::{Key, Metadata},
    put::{Put, Removal},
    row::{Row, State},
    store::MetadataStore,
    stored::Stored,
};
use crate::{Deadline, Error};

/// The driver holds each Configuration's *object*, and the store holds its *row*.
#[derive(Clone)]
pub(super) struct Backends {
    pub(super) driver: Arc<dyn ConfigurationDriver>,
    pub(super) store: Arc<dyn MetadataStore>,
    pub(super) deadline: Deadline,
}

impl Backends {
    pub(super) async fn read_object(&self, key: &Key) -> Result<Stored, Error> {
        let what = format!("read the Configuration {key}");
        self.deadline.read(&what, self.driver.read(key)).await
    }

    pub(super) async fn write_object(&self, put: &Put) -> Result<Stored, Error> {
        let what = format!("write the Configuration {}", put.configuration.metadata.key);
        self.deadline.write(&what, self.driver.put(put)).await
    }

    pub(super) async fn remove_object(&self, key: &Key, condition: &Removal) -> Result<(), Error> {
        let what = format!("delete the Configuration {key}");
        let call = self.driver.remove(key, condition);
        self.deadline.write(&what, call).await
    }

    pub(super) async fn fence_object(&self, key: &Key, version: &Version) -> Result<(), Error> {
        let what = format!("cancel an unfinished write of the Configuration {key}");
        let call = self.driver.fence(key, version);
        self.deadline.write(&what, call).await
    }

    pub(super) async fn read_row(&self, key: &Key) -> Result<Option<Row>, Error> {
        let what = format!("read the metadata of the Configuration {key}");
        self.deadline.read(&what, self.store.get(key)).await
    }

    /// Whether nobody has changed the row since it was read.
    pub(super) async fn is_current(&self, row: &Row) -> Result<bool, Error> {
        let stored = self.read_row(row.key()).await?;
        Ok(stored.is_some_and(|stored| stored.token == row.token))
    }

    pub(super) async fn write_row(&self, row: &Row, replaces: Option<&Row>) -> Result<(), Error> {
        let what = format!("store the metadata of the Configuration {}", row.key());
        let call = self.store.put(row, replaces);
        self.deadline.write(&what, call).await
    }

    /// Replaces `row` unless someone else has changed it, and gives the new row.
    pub(super) async fn advance_row(
        &self,
        row: &Row,
        metadata: &Metadata,
        state: State,
    ) -> Result<Row, Error> {
        let next = row.successor(metadata, state);
        self.write_row(&next, Some(row)).await?;
        Ok(next)
    }

    pub(super) async fn remove_row(&self, row: &Row) -> Result<(), Error> {
        let what = format!("delete the metadata of the Configuration {}", row.key());
        self.deadline.write(&what, self.store.remove(row)).await
    }

    pub(super) async fn listed_rows(
        &self,
        tenant: &TenantId,
        after: Option<&ConfigurationId>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let what = format!("list the Configurations of {tenant}");
        let call = self.store.list(tenant, after, limit);
        self.deadline.read(&what, call).await
    }

    pub(super) async fn unsettled_rows(
        &self,
        after: Option<&Key>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let what = "list the unfinished changes of Configurations";
        let call = self.store.unsettled(after, limit);
        self.deadline.read(what, call).await
    }
}
