//! The certificate authorities that the replicas share in a Secret.
//!
//! An authority lives for one lifetime. When half of that is over, its successor is made, and the API server is told
//! to trust both. Only when three quarters are over do the replicas use the successor. So no replica ever shows a
//! certificate that the API server does not know yet, or no longer accepts.

use std::time::Duration;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use occ_core::{jiff::Timestamp, model::OperatorName};
use occ_driver::{Error, ErrorKind, Marks};
use serde::{Deserialize, Serialize};

use super::signing::{KeyAndCertificate, new_authority};
use crate::{
    Occ,
    object::marks::{MANAGER_LABEL, new_metadata},
};

const ENTRY: &str = "authorities.json";

pub(crate) fn secret_name(webhook: &OperatorName) -> String {
    format!("{webhook}-webhook")
}

/// One authority, as it is stored.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Authority {
    pub(super) expires: Timestamp,
    #[serde(flatten)]
    pub(super) keys: KeyAndCertificate,
}

impl Authority {
    fn time_left(&self) -> Duration {
        let left = self.expires.duration_since(Timestamp::now());
        Duration::try_from(left).unwrap_or(Duration::ZERO)
    }
}

/// The authorities that have not expired.
pub(super) struct Authorities {
    /// The one that signs the replicas' certificates now.
    pub(super) signer: Authority,
    /// The certificates of them all, in PEM.
    pub(super) bundle: String,
}

/// Reads the Secret, and creates or renews it if that is due. If replicas do so together, all but one get a conflict.
pub(super) async fn load_and_renew(
    occ: &Occ,
    webhook: &OperatorName,
    lifetime: Duration,
) -> Result<Authorities, Error> {
    let namespace = occ.client().default_namespace();
    let secrets = occ.server.objects::<Secret>(namespace);
    let name = secret_name(webhook);
    let mut stored = Vec::new();
    let mut secret = match secrets.get(&name).await? {
        Some(secret) => {
            stored = authorities_in(&secret).ok_or_else(|| unreadable(&secrets.describe(&name)))?;
            secret
        }
        None => {
            let marks = Marks::default().label(MANAGER_LABEL, occ.settings.operator.as_str());
            Secret {
                metadata: new_metadata(namespace, &name, &marks),
                ..Secret::default()
            }
        }
    };

    let renewed = renew(&stored, lifetime)?;
    if renewed != stored {
        let json = serde_json::to_vec(&renewed).map_err(Error::other)?;
        let data = secret.data.get_or_insert_default();
        data.insert(ENTRY.to_owned(), ByteString(json));
        secrets.save(&secret).await?;
    }

    let mut bundle = String::new();
    for authority in &renewed {
        bundle += &authority.keys.certificate;
    }
    let signer = renewed
        .into_iter()
        .find(|authority| authority.time_left() > lifetime / 4)
        .ok_or_else(|| Error::other("the webhook's new certificate authority is old already"))?;
    Ok(Authorities { signer, bundle })
}

/// The oldest authority comes first.
fn renew(stored: &[Authority], lifetime: Duration) -> Result<Vec<Authority>, Error> {
    let mut authorities = stored.to_vec();
    authorities.retain(|authority| !authority.time_left().is_zero());
    let has_young_one = authorities
        .iter()
        .any(|authority| authority.time_left() > lifetime / 2);
    if !has_young_one {
        let expires = Timestamp::now()
            .checked_add(lifetime)
            .map_err(Error::other)?;
        authorities.push(Authority {
            expires,
            keys: new_authority(expires)?,
        });
    }
    Ok(authorities)
}

fn authorities_in(secret: &Secret) -> Option<Vec<Authority>> {
    let json = secret.data.as_ref()?.get(ENTRY)?;
    serde_json::from_slice(&json.0).ok()
}

fn unreadable(secret: &str) -> Error {
    let message = format!(
        "{secret} has no valid entry `{ENTRY}`; delete it so that the operator makes a new one, \
         or give the webhook another name if the Secret is not the operator's"
    );
    Error::new(ErrorKind::Corrupt, message)
}
