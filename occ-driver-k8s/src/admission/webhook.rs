//! Starting the server, the certificates and the registration together.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use occ_core::model::{ObjectName, OperatorName};
use occ_driver::{Error as DriverError, ErrorKind};
use rustls::{ServerConfig, crypto::CryptoProvider};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};
use tokio_rustls::TlsAcceptor;

use super::{
    Endpoint, Reviewer,
    caller::CallerToken,
    certificate::ServedCertificate,
    server,
    upkeep::{CertificateSource, Upkeep, UpkeepPlan},
};
use crate::Error;

const DEFAULT_LIFETIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// A certificate counts time in whole seconds, and a renewal has several stages.
const SHORTEST_LIFETIME: Duration = Duration::from_secs(10);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// Serves a [`Reviewer`] over TLS, keeps its certificates, and registers it with the API server. Start it in every
/// replica, whether that leads or not. The [module](super) has an example.
///
/// It needs [`rbac::register_webhook`](crate::rbac::register_webhook) across the cluster, and
/// [`rbac::keep_webhook_authority`](crate::rbac::keep_webhook_authority) in the operator's own namespace.
#[derive(Debug)]
#[must_use]
pub struct Webhook {
    plan: UpkeepPlan,
    /// How often the Secret and the registration are read again, every 30 seconds by default.
    pub recheck: Duration,
}

/// A running [`Webhook`], which stops when this is dropped. Its registration stays.
#[derive(Debug)]
#[must_use = "the webhook stops when this is dropped"]
pub struct RunningWebhook {
    /// The address that it listens on.
    pub address: SocketAddr,
    is_registered: watch::Receiver<bool>,
    _tasks: JoinSet<()>,
}

impl Webhook {
    /// `name` is that of the ValidatingWebhookConfiguration, and the authority is kept in the Secret `NAME-webhook`.
    /// Replicas share a name. Each shard and each installation in a cluster needs its own.
    pub fn new(name: OperatorName, reviewer: Reviewer, endpoint: Endpoint) -> Self {
        let plan = UpkeepPlan {
            name,
            reviewer,
            endpoint,
            source: CertificateSource::SharedAuthority {
                lifetime: DEFAULT_LIFETIME,
            },
        };
        Self {
            plan,
            recheck: Duration::from_secs(30),
        }
    }

    /// How long each of the webhook's own authorities is valid: a year by default, and ten seconds at least.
    pub fn authority_lifetime(mut self, lifetime: Duration) -> Self {
        self.plan.source = CertificateSource::SharedAuthority {
            lifetime: lifetime.max(SHORTEST_LIFETIME),
        };
        self
    }

    /// Makes no authority, and serves the certificate in this TLS Secret, such as one that cert-manager keeps. The
    /// Secret is in the operator's own namespace, where [`rbac::read_tls_secret`](crate::rbac::read_tls_secret) is
    /// needed.
    pub fn certificate_from(mut self, tls_secret: ObjectName) -> Self {
        self.plan.source = CertificateSource::TlsSecret(tls_secret);
        self
    }

    /// Listens on `address`, and goes on in the background.
    ///
    /// # Errors
    ///
    /// Fails if it cannot listen, or if the binary has no rustls provider. Failures to get a certificate or to register
    /// are logged and tried again, since the operator is safe without its webhook.
    pub async fn start(self, address: SocketAddr) -> Result<RunningWebhook, Error> {
        let provider = CryptoProvider::get_default().ok_or_else(no_provider)?;
        let certificate = Arc::new(ServedCertificate::default());
        let tls = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(DriverError::other)?
            .with_no_client_auth()
            .with_cert_resolver(certificate.clone());

        let cannot_listen = |error| {
            DriverError::other(format!(
                "the webhook cannot listen on {address}: {error}; choose another address"
            ))
        };
        let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;

        let (sender, is_registered) = watch::channel(false);
        let reviewer = self.plan.reviewer.clone();
        let mut tasks = JoinSet::new();
        let acceptor = TlsAcceptor::from(Arc::new(tls));
        let token = Arc::new(CallerToken::default());
        tasks.spawn(server::serve(listener, acceptor, reviewer, token.clone()));
        let recheck = self.recheck.max(SHORTEST_INTERVAL);
        tasks.spawn(
            Upkeep::new(self.plan, recheck, provider.clone(), certificate, token).run(sender),
        );
        Ok(RunningWebhook {
            address,
            is_registered,
            _tasks: tasks,
        })
    }
}

fn no_provider() -> DriverError {
    let message = "the webhook needs a rustls provider; enable kube's features `rustls-tls` and either `ring` or \
                   `aws-lc-rs`, or call `CryptoProvider::install_default` before starting it";
    DriverError::new(ErrorKind::Invalid, message)
}

impl RunningWebhook {
    /// Waits until this replica has a certificate and has seen the webhook registered.
    pub async fn registered(&self) {
        let mut is_registered = self.is_registered.clone();
        if is_registered.wait_for(|is_so| *is_so).await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}
