//! The certificates and keys of a connection.

use super::extra_files::FileSource;
use crate::{blueprint::Blueprint, spec::LocalRef};

spec! {
    /// What a connection over TLS trusts and presents.
    pub struct Tls {
        /// The certificates of the authorities to trust, in PEM.
        pub ca: FileSource,
        /// A Secret with the keys tls.crt and tls.key, for a server that demands a client certificate.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub client_secret_ref: Option<LocalRef>,
    }
}

/// Where a connection's files are in the pod.
pub(crate) struct TlsPaths {
    pub(crate) ca: String,
    pub(crate) certificate: Option<String>,
    pub(crate) key: Option<String>,
}

impl Blueprint<'_> {
    /// Adds the files of the connection in `field`, in a folder named after it.
    pub(crate) fn tls_files(&mut self, field: &str, tls: &Tls) -> TlsPaths {
        let ca = format!("tls/{field}/ca.crt");
        self.add_file_from(&format!("{field}.tls.ca"), &ca, &tls.ca);
        let mut paths = TlsPaths {
            ca: self.path(&ca),
            certificate: None,
            key: None,
        };
        if let Some(secret) = &tls.client_secret_ref {
            paths.certificate = Some(self.add_client_file(field, secret, "tls.crt"));
            paths.key = Some(self.add_client_file(field, secret, "tls.key"));
        }
        paths
    }

    /// Adds one key of the client's Secret as a file, and returns its path.
    fn add_client_file(&mut self, field: &str, secret: &LocalRef, key: &str) -> String {
        let name = format!("tls/{field}/{key}");
        let content =
            self.read_secret_bytes(&format!("{field}.tls.clientSecretRef"), &secret.key(key));
        self.add_secret_file(&name, content);
        self.path(&name)
    }
}
