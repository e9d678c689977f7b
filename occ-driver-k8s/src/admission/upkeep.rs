//! Keeping the certificate fresh and the webhook registered. Every replica does this.

use std::{sync::Arc, time::Duration};

use occ_core::model::{ObjectName, OperatorName};
use occ_driver::{Error, ErrorKind};
use rustls::{crypto::CryptoProvider, sign::CertifiedKey};
use tokio::{sync::watch, time::sleep};

use super::{
    Endpoint, Reviewer, authority,
    caller::CallerToken,
    certificate::{self, ServedCertificate, read_tls_secret},
    registration::Registration,
    signing::{KeyAndCertificate, new_server_certificate},
};

/// How long the API server is given to learn of a new authority, and the pause after a failure.
const SHORT_PAUSE: Duration = Duration::from_secs(2);

/// Where the certificate comes from.
#[derive(Clone, Debug)]
pub(super) enum CertificateSource {
    SharedAuthority { lifetime: Duration },
    TlsSecret(ObjectName),
}

/// All that the upkeep works from.
#[derive(Debug)]
pub(super) struct UpkeepPlan {
    pub(super) name: OperatorName,
    pub(super) reviewer: Reviewer,
    pub(super) endpoint: Endpoint,
    pub(super) source: CertificateSource,
}

pub(super) struct Upkeep {
    plan: UpkeepPlan,
    recheck: Duration,
    provider: Arc<CryptoProvider>,
    served: Arc<ServedCertificate>,
    token: Arc<CallerToken>,
    /// What the served certificate was made from: its authority, or the content of the TLS Secret.
    served_origin: Option<KeyAndCertificate>,
}

/// What the source asks for now.
struct Wanted {
    origin: KeyAndCertificate,
    /// This is `None` if the served certificate is still right.
    new_certificate: Option<CertifiedKey>,
    bundle: String,
}

impl Upkeep {
    pub(super) fn new(
        plan: UpkeepPlan,
        recheck: Duration,
        provider: Arc<CryptoProvider>,
        served: Arc<ServedCertificate>,
        token: Arc<CallerToken>,
    ) -> Self {
        Self {
            plan,
            recheck,
            provider,
            served,
            token,
            served_origin: None,
        }
    }

    /// Never returns. A failure is logged and tried again, since the operator works without its webhook.
    pub(super) async fn run(mut self, is_registered: watch::Sender<bool>) {
        let interval = self.interval();
        let mut pause_after_failure = SHORT_PAUSE;
        loop {
            let Err(error) = self.refresh().await else {
                is_registered.send_replace(true);
                pause_after_failure = SHORT_PAUSE;
                sleep(interval).await;
                continue;
            };
            // A conflict means that another replica has just done the same work.
            if !error.is_conflict() {
                tracing::error!(%error, "cannot keep the webhook up to date, so applies may go through unchecked");
            }
            sleep(pause_after_failure.min(interval)).await;
            pause_after_failure = pause_after_failure.saturating_mul(2);
        }
    }

    /// Several turns must fit into each stage of an authority's life.
    fn interval(&self) -> Duration {
        match self.plan.source {
            CertificateSource::SharedAuthority { lifetime } => self.recheck.min(lifetime / 24),
            CertificateSource::TlsSecret(_) => self.recheck,
        }
    }

    async fn refresh(&mut self) -> Result<(), Error> {
        // The registration is read first, so that a bundle from an older Secret cannot replace a newer one.
        let registration = Registration::read(&self.plan.reviewer, &self.plan.name).await?;
        let token = self.token.follow(registration.path())?;
        let mut wanted = self.wanted(&registration).await?;
        if self.served_origin.is_none() {
            self.serve(&mut wanted);
        }
        let bundle = wanted.bundle.clone();
        registration
            .store(&self.plan.reviewer, &self.plan.endpoint, &token, bundle)
            .await?;
        if wanted.new_certificate.is_some() {
            sleep(SHORT_PAUSE.min(self.interval())).await;
            self.serve(&mut wanted);
        }
        Ok(())
    }

    fn serve(&mut self, wanted: &mut Wanted) {
        if let Some(certificate) = wanted.new_certificate.take() {
            self.served.replace(certificate);
            self.served_origin = Some(wanted.origin.clone());
        }
    }

    async fn wanted(&self, registration: &Registration) -> Result<Wanted, Error> {
        match &self.plan.source {
            CertificateSource::SharedAuthority { lifetime } => {
                self.wanted_by_authority(*lifetime).await
            }
            CertificateSource::TlsSecret(name) => {
                self.wanted_by_tls_secret(name, registration).await
            }
        }
    }

    async fn wanted_by_authority(&self, lifetime: Duration) -> Result<Wanted, Error> {
        let occ = &self.plan.reviewer.occ;
        let authorities = authority::load_and_renew(occ, &self.plan.name, lifetime).await?;
        let signer = authorities.signer;
        let mut new_certificate = None;
        if self.served_origin.as_ref() != Some(&signer.keys) {
            let host = self.plan.endpoint.host(occ.client().default_namespace());
            let keys = new_server_certificate(&signer.keys, &host, signer.expires)?;
            let parsed = certificate::parse(&keys, &self.provider);
            new_certificate = Some(parsed.map_err(Error::other)?);
        }
        Ok(Wanted {
            origin: signer.keys,
            new_certificate,
            bundle: authorities.bundle,
        })
    }

    async fn wanted_by_tls_secret(
        &self,
        name: &ObjectName,
        registration: &Registration,
    ) -> Result<Wanted, Error> {
        let secret = read_tls_secret(&self.plan.reviewer.occ, name.as_str()).await?;
        let mut new_certificate = None;
        if self.served_origin.as_ref() != Some(&secret.keys) {
            // The cause is left out, since a parser may quote the key.
            let parsed = certificate::parse(&secret.keys, &self.provider).map_err(|_| {
                let message = format!(
                    "`tls.crt` and `tls.key` in the Secret {name} are not a certificate and its key in PEM; \
                     have them issued again"
                );
                Error::new(ErrorKind::Corrupt, message)
            })?;
            new_certificate = Some(parsed);
        }
        Ok(Wanted {
            bundle: registration.bundle_with_earlier(&secret.authority),
            origin: secret.keys,
            new_certificate,
        })
    }
}
