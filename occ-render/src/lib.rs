//! File formats for occ. Like `occ-core`, it has no I/O and no async.
//!
//! ```
//! use occ::{format::{Toml, Yaml}, files::{File, Files}};
//! use serde_json::json;
//!
//! let values = json!({"server": {"port": 8080, "tls": "off"}});
//! let rendered = Files::new()
//!     .file(File::new("app.yaml", Yaml).layer("defaults", &values))
//!     .file(File::new("app.toml", Toml).layer("defaults", &values))
//!     .render()?;
//!
//! assert_eq!(rendered.files().public()["app.yaml"], "server:\n  port: 8080\n  tls: \"off\"\n");
//! assert_eq!(rendered.files().public()["app.toml"], "[server]\nport = 8080\ntls = \"off\"\n");
//! # Ok::<(), occ::Findings>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `oslo` | The files of oslo.config and oslo.policy |
//! | `olm` | Reading OLM bundles and catalogs |

mod collector;
pub mod dialect;
mod hadoop;
mod ini;
#[cfg(feature = "olm")]
pub mod olm;
#[cfg(feature = "oslo")]
pub mod oslo;
mod properties;
mod sections;
mod text;
mod toml;
mod xml;
mod yaml;

pub use occ_core;
use occ_core::format::Formats;

pub use self::{
    dialect::Dialect,
    hadoop::HadoopXml,
    ini::Ini,
    properties::Properties,
    toml::Toml,
    xml::Xml,
    yaml::{Yaml, YamlDocuments},
};

/// Every format of this build, for the `embedded` drift rule.
pub fn formats() -> Formats {
    let formats = Formats::default()
        .with(Yaml)
        .with(YamlDocuments)
        .with(Xml)
        .with(Ini)
        .with(Toml)
        .with(Properties)
        .with(HadoopXml)
        .with(Dialect::postgresql())
        .with(Dialect::pg_hba())
        .with(Dialect::mysql())
        .with(Dialect::redis())
        .with(Dialect::rabbitmq())
        .with(Dialect::shell_env())
        .with(Dialect::python_ini())
        .with(Dialect::go_ini());
    #[cfg(feature = "oslo")]
    let formats = formats.with(oslo::OsloConfig).with(oslo::OsloPolicy);
    formats
}
