//! How a service reaches its database, message bus, cache and Keystone.

mod cache;
mod database;
mod keystone_auth;
mod messaging;
mod servers;
mod tls;

pub use cache::Cache;
pub use database::Database;
pub(super) use database::DatabaseUrl;
pub use keystone_auth::{KeystoneAuth, UnifiedLimits};
pub(super) use messaging::BusAddress;
pub use messaging::Messaging;
use occ_core::files::SecretKeyRef;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use servers::ClusterKind;
pub(super) use servers::{is_host, split_port};
pub use tls::Tls;

use super::Blueprint;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

spec! {
    /// An object in the same namespace.
    pub struct LocalRef {
        /// Its name.
        pub name: String,
    }
}

impl LocalRef {
    /// Refers to the object with this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }

    pub(super) fn is_unset(&self) -> bool {
        self.name.is_empty()
    }

    pub(super) fn key(&self, key: &str) -> SecretKeyRef {
        SecretKeyRef::new(&self.name, key)
    }
}

/// The two keys of a `secretRef`.
pub(super) struct Login {
    pub(super) username: String,
    pub(super) password: String,
}

impl Login {
    /// The part of a URL before its `@`.
    fn for_url(&self) -> String {
        format!(
            "{}:{}",
            percent_encoded(&self.username),
            percent_encoded(&self.password)
        )
    }
}

fn percent_encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

impl Blueprint<'_> {
    /// Reads the `secretRef` of a field. If that fails, it is reported and the result is `None`.
    fn read_login(&mut self, field: &str, secret: &LocalRef) -> Option<Login> {
        let field = format!("{field}.secretRef");
        let username = self.read_secret(&field, &secret.key("username"));
        let password = self.read_secret(&field, &secret.key("password"));
        Some(Login {
            username: username?.expose_text()?.to_owned(),
            password: password?.expose_text()?.to_owned(),
        })
    }
}
