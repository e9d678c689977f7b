//! The Secret that holds an operator's digest key.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use occ_core::model::{DigestKey, OperatorName};
use occ_driver::{Error, ErrorKind, Marks};

use crate::{
    api::Server,
    object::marks::{MANAGER_LABEL, new_metadata},
};

const ENTRY: &str = "key";

pub(crate) fn secret_name(manager: &OperatorName) -> String {
    format!("{manager}-digest-key")
}

pub(crate) fn random() -> Result<Vec<u8>, Error> {
    let mut bytes = vec![0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::other(format!("cannot get random bytes: {error}")))?;
    Ok(bytes)
}

/// The key, which is made if there is none. If replicas start together, one creates the Secret and all use it.
pub(crate) async fn load(
    server: &Server,
    namespace: &str,
    manager: &OperatorName,
) -> Result<DigestKey, Error> {
    let secrets = server.objects::<Secret>(namespace);
    let name = secret_name(manager);
    let marks = Marks::default().label(MANAGER_LABEL, manager.as_str());
    let fresh = Secret {
        metadata: new_metadata(namespace, &name, &marks),
        data: Some([(ENTRY.to_owned(), ByteString(random()?))].into()),
        immutable: Some(true),
        ..Secret::default()
    };
    let stored = secrets.get_or_create(&fresh).await?;
    key_in(stored, &secrets.describe(&name))
}

/// The key, if it has been made.
pub(crate) async fn read(
    server: &Server,
    namespace: &str,
    manager: &OperatorName,
) -> Result<Option<DigestKey>, Error> {
    let secrets = server.objects::<Secret>(namespace);
    let name = secret_name(manager);
    match secrets.get(&name).await? {
        Some(secret) => key_in(secret, &secrets.describe(&name)).map(Some),
        None => Ok(None),
    }
}

/// Tells keys apart, and reveals nothing of them.
pub(crate) fn id_of(key: &DigestKey) -> String {
    key.digest(&"occ.dev/key-id".into()).short(8)
}

fn key_in(secret: Secret, description: &str) -> Result<DigestKey, Error> {
    let stored = secret.data.and_then(|mut data| data.remove(ENTRY));
    DigestKey::new(stored.unwrap_or_default().0).map_err(|_| {
        let message =
            format!(
            "{description} has no entry `{ENTRY}` of 32 bytes; restore it, or delete it so that the operator \
             makes a new one, which restarts the pods that mount secret files"
        );
        Error::new(ErrorKind::Corrupt, message)
    })
}
