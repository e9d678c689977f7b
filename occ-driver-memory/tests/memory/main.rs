//! The traits' behaviour and the services over them, on the memory drivers.
#![cfg(test)]

mod abilities;
mod admission;
mod configurations;
mod crashes;
mod policies;
mod policy_properties;
mod snapshots;
mod world;

use occ_driver::{
    Target,
    configuration::{ConfigurationDriver, Configurations, MetadataStore, openclaw},
    conformance,
    snapshot::SnapshotDriver,
};
use occ_driver_memory::{MemoryConfigurations, MemoryMetadata, MemorySnapshots, MemoryTarget};

fn driver() -> MemoryConfigurations {
    MemoryConfigurations::new(openclaw::layout().unwrap())
}

#[tokio::test]
async fn the_configuration_driver_conforms() {
    let fresh = async || {
        (
            Box::new(driver()) as Box<dyn ConfigurationDriver>,
            ["a", "b"].map(|tenant| tenant.parse().unwrap()),
        )
    };
    conformance::configurations(fresh).await.unwrap();
}

#[tokio::test]
async fn the_metadata_store_conforms() {
    conformance::metadata_store(async || Box::new(MemoryMetadata::new()) as Box<dyn MetadataStore>)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_configuration_conforms_as_a_target() {
    let fresh = async || {
        Box::new(
            Configurations::new(driver(), MemoryMetadata::new())
                .target(configurations::key("a"), configurations::agent()),
        ) as Box<dyn Target>
    };
    conformance::target(fresh).await.unwrap();
}

#[tokio::test]
async fn the_target_conforms() {
    conformance::target(async || Box::new(MemoryTarget::new()) as Box<dyn Target>)
        .await
        .unwrap();
}

#[tokio::test]
async fn the_snapshot_driver_conforms() {
    let fresh = async || {
        (
            Box::new(MemorySnapshots::new()) as Box<dyn SnapshotDriver>,
            "test".parse().unwrap(),
        )
    };
    conformance::snapshots(fresh).await.unwrap();
}
