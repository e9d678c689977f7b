//! occ's [`MetadataStore`](occ_driver::configuration::MetadataStore) on PostgreSQL. It holds no configuration values.
//!
//! ```no_run
//! use occ::storage::{PostgresMetadata, ConfigurationDriver, Configurations, sqlx::PgPool};
//!
//! # async fn run(driver: impl ConfigurationDriver + 'static) -> Result<(), Box<dyn std::error::Error>> {
//! let store = PostgresMetadata::new(PgPool::connect("postgres://occ@localhost/occ").await?);
//! store.migrate().await?;
//! let configurations = Configurations::new(driver, store);
//! configurations.recover().await?;
//! # Ok(()) }
//! ```
//!
//! For TLS, enable one of sqlx's `tls-*` features in your binary.

mod errors;
mod migrations;
mod rows;
mod store;

pub use occ_core;
pub use occ_driver;
pub use sqlx;
pub use store::PostgresMetadata;
