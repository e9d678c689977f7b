//! Configurations' metadata in memory.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use occ_core::model::{ConfigurationId, TenantId};
use occ_driver::{
    Error, ErrorKind,
    configuration::{Key, MetadataStore, Row},
};

use crate::faults::Faults;

type Rows = BTreeMap<Key, Row>;

/// A [`MetadataStore`]. Clones share the state. [`MemoryConfigurations`](crate::MemoryConfigurations) has an example.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MemoryMetadata {
    rows: Arc<Mutex<Rows>>,
    /// The faults planned for its calls. Give several drivers clones of one plan to count their calls together.
    pub faults: Faults,
}

impl MemoryMetadata {
    /// A store that holds no rows yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The first `limit` wanted rows, in the order of their keys.
    async fn select(
        &self,
        limit: usize,
        is_wanted: impl Fn(&Row) -> bool,
    ) -> Result<Vec<Row>, Error> {
        self.faults
            .read(&self.rows, |rows| {
                let wanted = rows.values().filter(|row| is_wanted(row));
                Ok(wanted.take(limit).cloned().collect())
            })
            .await
    }
}

fn check_token(rows: &Rows, key: &Key, expected: Option<&Row>) -> Result<(), Error> {
    if rows.get(key).map(|row| &row.token) == expected.map(|row| &row.token) {
        return Ok(());
    }
    let message = format!("the metadata of the Configuration {key} has changed; read it again");
    Err(Error::new(ErrorKind::Conflict, message))
}

fn put_row(rows: &mut Rows, row: Row, replaces: Option<&Row>) -> Result<(), Error> {
    let key = row.metadata.key.clone();
    check_token(rows, &key, replaces)?;
    if let Some(old) = rows.get(&key)
        && old.is_listed()
        && !old.metadata.is_same_configuration(&row.metadata)
    {
        let message =
            format!("the Configuration {key} cannot change its kind or creation time; keep both");
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    rows.insert(key, row);
    Ok(())
}

fn remove_row(rows: &mut Rows, row: &Row) -> Result<(), Error> {
    let key = &row.metadata.key;
    check_token(rows, key, Some(row))?;
    rows.remove(key);
    Ok(())
}

#[async_trait]
impl MetadataStore for MemoryMetadata {
    async fn get(&self, key: &Key) -> Result<Option<Row>, Error> {
        self.faults
            .read(&self.rows, |rows| Ok(rows.get(key).cloned()))
            .await
    }

    async fn put(&self, row: &Row, replaces: Option<&Row>) -> Result<(), Error> {
        let row = row.clone();
        let replaces = replaces.cloned();
        self.faults
            .write(&self.rows, move |rows| {
                put_row(rows, row, replaces.as_ref())
            })
            .await
    }

    async fn remove(&self, row: &Row) -> Result<(), Error> {
        let row = row.clone();
        self.faults
            .write(&self.rows, move |rows| remove_row(rows, &row))
            .await
    }

    async fn list(
        &self,
        tenant: &TenantId,
        after: Option<&ConfigurationId>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        self.select(limit, |row| {
            let key = &row.metadata.key;
            row.is_listed() && key.tenant == *tenant && after.is_none_or(|after| key.id > *after)
        })
        .await
    }

    async fn unsettled(&self, after: Option<&Key>, limit: usize) -> Result<Vec<Row>, Error> {
        self.select(limit, |row| {
            !row.is_settled() && after.is_none_or(|after| row.metadata.key > *after)
        })
        .await
    }
}
