//! Configurations as ConfigMaps.
//!
//! ```no_run
//! use occ::storage::{KubeConfigurations, Placement};
//! use occ::storage::*;
//! use serde_json::json;
//!
//! # async fn run(client: kube::Client) -> Result<(), occ::Error> {
//! let layout = Layout::new("example.com", "shop", "shop.json", ["storefront"])?;
//! let driver = KubeConfigurations::new(client, layout, Placement::fixed("tenants".parse()?));
//!
//! let key = driver.layout().new_key("acme".parse()?)?;
//! driver.create(Configuration::new(key, "storefront".parse()?, json!({"theme": "dark"}))).await?;
//! # Ok(()) }
//! ```

mod connection;
mod discovery;
mod driver;
mod kubeconfig;
mod mount;
#[cfg(feature = "openclaw")]
mod openclaw;
mod operation;
mod placement;

pub use connection::ConnectionOptions;
pub use discovery::NamespaceRules;
pub use driver::KubeConfigurations;
pub use placement::Placement;
