//! Where the API server finds the webhook.

use http::Uri;
use k8s_openapi::api::admissionregistration::v1::{ServiceReference, WebhookClientConfig};
use occ_core::{Finding, model::ObjectName};

/// Where the API server finds the webhook.
///
/// ```
/// use occ::admission::Endpoint;
///
/// let in_cluster = Endpoint::service("app-operator".parse()?, 443);
/// let on_a_laptop = Endpoint::url("https://127.0.0.1:9443")?;
/// assert!(Endpoint::url("http://127.0.0.1:9443").is_err());
/// # Ok::<(), occ::Finding>(())
/// ```
#[derive(Clone, Debug)]
pub struct Endpoint(Address);

#[derive(Clone, Debug)]
enum Address {
    Service { name: ObjectName, port: u16 },
    Url { url: String, host: String },
}

impl Endpoint {
    /// A port of a Service in the operator's own namespace, which selects every replica.
    pub fn service(name: ObjectName, port: u16) -> Self {
        Self(Address::Service { name, port })
    }

    /// A URL, for an operator that runs outside the cluster.
    ///
    /// # Errors
    ///
    /// Gives `invalid-field` unless it is an `https` URL without a user, a query or a fragment.
    pub fn url(url: &str) -> Result<Self, Finding> {
        let parsed: Uri = url.parse().unwrap_or_default();
        let is_plain = parsed.scheme_str() == Some("https") && !url.contains(['@', '?', '#']);
        match parsed.host() {
            Some(host) if is_plain && !host.is_empty() => Ok(Self(Address::Url {
                url: url.to_owned(),
                // An IPv6 address has brackets in a URL, and none in a certificate.
                host: host.trim_matches(['[', ']']).to_owned(),
            })),
            _ => Err(Finding::error(
                "invalid-field",
                "the API server cannot call a webhook at this URL",
                "write it as https://HOST:PORT/PATH, without a user, a query or a fragment",
            )),
        }
    }

    /// The name that the API server expects in the certificate.
    pub(super) fn host(&self, own_namespace: &str) -> String {
        match &self.0 {
            Address::Service { name, .. } => format!("{name}.{own_namespace}.svc"),
            Address::Url { host, .. } => host.clone(),
        }
    }

    /// `token` becomes the last part of the path.
    pub(super) fn client_config(&self, own_namespace: &str, token: &str) -> WebhookClientConfig {
        let mut config = WebhookClientConfig::default();
        match &self.0 {
            Address::Service { name, port } => {
                config.service = Some(ServiceReference {
                    namespace: own_namespace.to_owned(),
                    name: name.to_string(),
                    port: Some(i32::from(*port)),
                    path: Some(format!("/{token}")),
                });
            }
            Address::Url { url, .. } => {
                config.url = Some(format!("{}/{token}", url.trim_end_matches('/')))
            }
        }
        config
    }
}
