//! Secrets that are made once.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use occ_core::{
    Finding,
    files::{Inputs, SecretKeyRef},
    management::ManagementPolicy,
    model::{Digest, SecretValue},
};
use occ_driver::{Error as DriverError, ErrorKind, Ownership};

use super::Pass;
use crate::{
    Error,
    object::marks::{marks_of, new_metadata, with_extras},
    operator::digest_key,
};

/// A Secret that [`Pass::generate_secret`] has made or found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GeneratedSecret {
    /// The Secret's name, for a pod's `secretKeyRef`.
    pub name: String,
    /// `None` if Observe has kept it from being generated.
    content: Option<Inputs>,
}

impl GeneratedSecret {
    /// The value of a key, in the form that `Files::secret` takes.
    ///
    /// # Errors
    ///
    /// The key or the Secret is missing, as when the policy has been Observe from the start.
    pub fn value(&self, key: &str) -> Result<SecretValue, Finding> {
        let Some(content) = &self.content else {
            let message = format!(
                "the Secret {} does not exist, and is not generated while the management policy is Observe",
                self.name
            );
            let remedy = format!(
                "switch the management policy to Enforce, or create it with the key `{key}`"
            );
            return Err(Finding::error("missing-reference", message, remedy));
        };
        content.secret(&SecretKeyRef::new(&self.name, key))
    }
}

/// A password of 32 hexadecimal digits, which no program or URL needs to escape.
fn random_password() -> Result<SecretValue, Error> {
    Ok(SecretValue::new(
        Digest::of_bytes(digest_key::random()?).short(32),
    ))
}

impl Pass {
    /// [Generates](Self::generate_secret) the Secret `OWNER-NAME`, with 32 random hexadecimal digits under the key `password`.
    ///
    /// ```
    /// # use occ::{Pass, Error, files::Files};
    /// # async fn work(pass: &mut Pass) -> Result<(), Error> {
    /// let admin = pass.generate_password("admin").await?;
    /// let files = Files::new().secret("admin-password", admin.value("password"));
    /// pass.sync("config", files.render()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Fails as [`generate_secret`](Self::generate_secret) does.
    pub async fn generate_password(&mut self, name: &str) -> Result<GeneratedSecret, Error> {
        self.generate_secret(name, || Ok([("password", random_password()?)]))
            .await
    }

    /// Gives the Secret `OWNER-NAME`, and stores what `generate` gives only if it has never existed. It is
    /// never replaced or retired, and is deleted with its owner. Observe generates nothing.
    ///
    /// A Secret of that name which a person has made is used as it is, and stays theirs.
    ///
    /// # Errors
    ///
    /// Fails if the Secret has been deleted, since a program may still hold the old value, or if it belongs to
    /// another object. It also fails if `name` makes no valid object name, if `generate` fails, or if a request does.
    pub async fn generate_secret<Entries, Key>(
        &mut self,
        name: &str,
        generate: impl FnOnce() -> Result<Entries, Error>,
    ) -> Result<GeneratedSecret, Error>
    where
        Entries: IntoIterator<Item = (Key, SecretValue)>,
        Key: Into<String>,
    {
        let name = self.object_name(name)?.to_string();
        let secret = self
            .find_or_generate(&name, || Ok(secret_data(generate()?)))
            .await;
        let Some(secret) = secret? else {
            return Ok(GeneratedSecret {
                name,
                content: None,
            });
        };
        let entries = secret.data.into_iter().flatten();
        let content = Inputs::new().with_secret(&name, entries.map(|(key, bytes)| (key, bytes.0)));
        self.note_secret_values(&content);
        Ok(GeneratedSecret {
            name,
            content: Some(content),
        })
    }

    /// `None` if the Secret does not exist and this pass may not write.
    async fn find_or_generate(
        &mut self,
        name: &str,
        generate: impl FnOnce() -> Result<BTreeMap<String, ByteString>, DriverError>,
    ) -> Result<Option<Secret>, DriverError> {
        let secrets = self.objects::<Secret>();
        let may_write = self.owner.is_current() && self.policy != ManagementPolicy::Observe;
        let secret = match secrets.get(name).await? {
            Some(secret) => secret,
            None if self.records.pass.generated.contains(name) => {
                let keys: Vec<String> = generate()?.into_keys().collect();
                let message = format!(
                    "{} was deleted, and is generated only once, since a program may still hold the old value; \
                     restore it, or create it with values of your choice under `{}`",
                    secrets.describe(name),
                    keys.join("`, `")
                );
                return Err(DriverError::new(ErrorKind::Invalid, message));
            }
            None if !may_write => return Ok(None),
            None => {
                let marks = with_extras(&self.marks(), &self.extra_marks);
                let new = Secret {
                    metadata: new_metadata(self.namespace.as_str(), name, &marks),
                    data: Some(generate()?),
                    ..Secret::default()
                };
                secrets.get_or_create(&new).await?
            }
        };

        match self.marks().ownership_of(&marks_of(&secret.metadata)) {
            Ownership::Foreign(why) => {
                let message = format!("{} is not used, since {why}", secrets.describe(name));
                return Err(DriverError::new(ErrorKind::Foreign, message));
            }
            Ownership::Ours | Ownership::Orphaned if may_write => {
                self.add_missing_marks(secret.clone()).await?
            }
            _ => {}
        }
        if may_write && !self.records.pass.generated.contains(name) {
            // The status must remember the Secret before any program gets its value.
            self.records.pass.generated.insert(name.to_owned());
            self.store_records_ahead().await?;
        }
        Ok(Some(secret))
    }
}

fn secret_data<Key: Into<String>>(
    entries: impl IntoIterator<Item = (Key, SecretValue)>,
) -> BTreeMap<String, ByteString> {
    let mut data = BTreeMap::new();
    for (key, value) in entries {
        data.insert(key.into(), ByteString(value.expose().to_vec()));
    }
    data
}
