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

use crate::Faults;

type Rows = BTreeMap<Key, Row>;

/// A [`MetadataStore`]. Clones share the state.
#[derive(Clone, Debug, Default)]
pub struct MemoryMetadata {
    rows: Arc<Mutex<Rows>>,
    faults: Faults,
}

impl MemoryMetadata {
    /// No rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has its calls follow this plan, which other drivers may share.
    #[must_use]
    pub fn with_faults(self, faults: Faults) -> Self {
        Self { faults, ..self }
    }

    /// The faults planned for this driver's calls.
    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    async fn select(
        &self,
        limit: usize,
        is_wanted: impl Fn(&Key, &Row) -> bool,
    ) -> Result<Vec<Row>, Error> {
        let select = |rows: &Rows| {
            Ok(rows
                .iter()
                .filter(|(key, row)| is_wanted(key, row))
                .take(limit)
                .map(|(_, row)| row.clone())
                .collect())
        };
        self.faults.read(&self.rows, select).await
    }
}

fn check_token(rows: &Rows, key: &Key, expected: Option<&Row>) -> Result<(), Error> {
    match rows.get(key).map(Row::token) == expected.map(Row::token) {
        true => Ok(()),
        false => Err(Error::new(
            ErrorKind::Conflict,
            format!("the metadata of {key} has changed"),
        )),
    }
}

#[async_trait]
impl MetadataStore for MemoryMetadata {
    async fn get(&self, key: &Key) -> Result<Option<Row>, Error> {
        self.faults
            .read(&self.rows, |rows| Ok(rows.get(key).cloned()))
            .await
    }

    async fn put(&self, row: &Row, replaces: Option<&Row>) -> Result<(), Error> {
        let (row, replaces) = (row.clone(), replaces.cloned());
        let put = move |rows: &mut Rows| {
            let key = row.metadata().key.clone();
            check_token(rows, &key, replaces.as_ref())?;
            if rows.get(&key).is_some_and(|old| {
                old.is_listed() && !old.metadata().is_same_configuration(row.metadata())
            }) {
                return Err(Error::new(
                    ErrorKind::Invalid,
                    format!("the kind and creation time of {key} cannot change"),
                ));
            }
            rows.insert(key, row);
            Ok(())
        };
        self.faults.write(&self.rows, put).await
    }

    async fn remove(&self, row: &Row) -> Result<(), Error> {
        let (key, row) = (row.metadata().key.clone(), row.clone());
        self.faults
            .write(&self.rows, move |rows| {
                check_token(rows, &key, Some(&row)).map(|()| _ = rows.remove(&key))
            })
            .await
    }

    async fn list(
        &self,
        tenant: &TenantId,
        after: Option<&ConfigurationId>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        self.select(limit, |key, row| {
            key.tenant == *tenant && Some(&key.id) > after && row.is_listed()
        })
        .await
    }

    async fn unsettled(&self, after: Option<&Key>, limit: usize) -> Result<Vec<Row>, Error> {
        self.select(limit, |key, row| Some(key) > after && !row.is_settled())
            .await
    }
}
