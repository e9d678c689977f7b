//! Implements the driver traits for `Arc` and `Box`, so that a backend can be shared, or chosen at run time.

use std::sync::Arc;

use async_trait::async_trait;
use occ_core::model::ObjectName;
#[cfg(feature = "storage")]
use occ_core::{
    management::Version,
    model::{ConfigurationId, TenantId},
};

#[cfg(feature = "storage")]
use crate::configuration::{
    ConfigurationDriver, Key, Layout, MetadataStore, Put, Removal, Row, Stored,
};
use crate::{
    Error,
    snapshot::{Series, Snapshot, SnapshotDriver},
};

macro_rules! forward {
    ($($pointer:ident),*) => {$(
        #[cfg(feature = "storage")]
        #[async_trait]
        impl<T: ConfigurationDriver + ?Sized> ConfigurationDriver for $pointer<T> {
            fn layout(&self) -> &Layout {
                T::layout(self)
            }

            async fn read(&self, key: &Key) -> Result<Stored, Error> {
                T::read(self, key).await
            }

            async fn put(&self, put: &Put) -> Result<Stored, Error> {
                T::put(self, put).await
            }

            async fn remove(&self, key: &Key, condition: &Removal) -> Result<(), Error> {
                T::remove(self, key, condition).await
            }

            async fn fence(&self, key: &Key, version: &Version) -> Result<(), Error> {
                T::fence(self, key, version).await
            }
        }

        #[cfg(feature = "storage")]
        #[async_trait]
        impl<T: MetadataStore + ?Sized> MetadataStore for $pointer<T> {
            async fn get(&self, key: &Key) -> Result<Option<Row>, Error> {
                T::get(self, key).await
            }

            async fn put(&self, row: &Row, replaces: Option<&Row>) -> Result<(), Error> {
                T::put(self, row, replaces).await
            }

            async fn remove(&self, row: &Row) -> Result<(), Error> {
                T::remove(self, row).await
            }

            async fn list(
                &self,
                tenant: &TenantId,
                after: Option<&ConfigurationId>,
                limit: usize,
            ) -> Result<Vec<Row>, Error> {
                T::list(self, tenant, after, limit).await
            }

            async fn unsettled(&self, after: Option<&Key>, limit: usize) -> Result<Vec<Row>, Error> {
                T::unsettled(self, after, limit).await
            }
        }

        #[async_trait]
        impl<T: SnapshotDriver + ?Sized> SnapshotDriver for $pointer<T> {
            async fn publish(&self, snapshot: &Snapshot) -> Result<(), Error> {
                T::publish(self, snapshot).await
            }

            async fn prune(&self, series: &Series, keep: &[ObjectName]) -> Result<Vec<ObjectName>, Error> {
                T::prune(self, series, keep).await
            }
        }
    )*};
}

forward!(Arc, Box);
