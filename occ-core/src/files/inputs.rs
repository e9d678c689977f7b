//! The content of the Secrets and ConfigMaps that a spec names.

use std::collections::BTreeMap;

use super::references::{ConfigMapKeyRef, SecretKeyRef};
use crate::{
    Finding,
    format::utf8,
    model::{Digest, SecretValue},
};

/// The content of the Secrets and ConfigMaps that were fetched. Asking for one that is missing gives a
/// finding, which rendering reports with the others.
///
/// An operator gets these from `Pass::resolve`. A test makes them by hand:
///
/// ```
/// use occ::files::{Files, Inputs, SecretKeyRef};
///
/// let inputs = Inputs::new().with_secret("shop", [("token", "s3cr3t")]);
/// let render = |key| Files::new().secret("token", inputs.secret(&SecretKeyRef::new("shop", key))).render();
///
/// assert!(render("token").is_ok());
/// assert_eq!(render("password").unwrap_err()[0].code(), "missing-reference");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
#[non_exhaustive]
pub struct Inputs {
    /// The data of each Secret, by its name.
    pub secrets: BTreeMap<String, BTreeMap<String, SecretValue>>,
    /// The data of each ConfigMap, by its name.
    pub config_maps: BTreeMap<String, BTreeMap<String, Vec<u8>>>,
    /// The labels of each ConfigMap, by its name.
    pub labels: BTreeMap<String, BTreeMap<String, String>>,
    /// Has [`secret`](Self::secret) give a made-up value for each key that is missing, so that a change can be
    /// previewed without the Secrets. The value depends only on the names of the Secret and the key. To
    /// [`secret_keys`](Self::secret_keys), a missing Secret has the keys `0` and `1`.
    pub invents_missing_secrets: bool,
}

impl Inputs {
    /// Nothing was fetched.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a Secret.
    pub fn with_secret(
        mut self,
        name: impl Into<String>,
        data: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>,
    ) -> Self {
        let data = data
            .into_iter()
            .map(|(key, value)| (key.into(), SecretValue::new(value)));
        self.secrets.insert(name.into(), data.collect());
        self
    }

    /// [Invents](Self::invents_missing_secrets) the values of the keys that exist too. What is rendered
    /// from the result tells nothing about any Secret's values.
    pub fn inventing_all_secrets(mut self) -> Self {
        for (name, data) in &mut self.secrets {
            for (key, value) in data {
                *value = invented_secret(name, key);
            }
        }
        self.invents_missing_secrets = true;
        self
    }

    /// The value of a Secret's key.
    ///
    /// # Errors
    ///
    /// Fails if the Secret or the key is missing.
    pub fn secret(&self, reference: &SecretKeyRef) -> Result<SecretValue, Finding> {
        let SecretKeyRef { name, key } = reference;
        match look_up("Secret", &self.secrets, name, key) {
            Err(_) if self.invents_missing_secrets => Ok(invented_secret(name, key)),
            found => found.cloned(),
        }
    }

    /// The text of a ConfigMap's key.
    ///
    /// # Errors
    ///
    /// Fails if the ConfigMap or the key is missing, or if the value is not UTF-8.
    pub fn config_map(&self, reference: &ConfigMapKeyRef) -> Result<&str, Finding> {
        let ConfigMapKeyRef { name, key } = reference;
        let bytes = look_up("ConfigMap", &self.config_maps, name, key)?;
        utf8(bytes).map_err(|finding| finding.in_layer(format!("ConfigMap {name}")).in_file(key))
    }

    /// Each key of a Secret, for when the spec names none.
    ///
    /// # Errors
    ///
    /// Fails if the Secret is missing.
    pub fn secret_keys(&self, name: &str) -> Result<Vec<SecretKeyRef>, Finding> {
        if self.invents_missing_secrets && !self.secrets.contains_key(name) {
            return Ok(vec![
                SecretKeyRef::new(name, "0"),
                SecretKeyRef::new(name, "1"),
            ]);
        }
        let keys = data_of("Secret", &self.secrets, name)?.keys();
        Ok(keys.map(|key| SecretKeyRef::new(name, key)).collect())
    }
}

/// The value is 32 bytes in base64, which passes for a password and for most kinds of keys.
fn invented_secret(name: &str, key: &str) -> SecretValue {
    let digits = Digest::of_bytes(format!("{name}/{key}")).short(42);
    SecretValue::new(digits + "A=")
}

fn data_of<'a, T>(
    kind: &str,
    objects: &'a BTreeMap<String, T>,
    name: &str,
) -> Result<&'a T, Finding> {
    objects.get(name).ok_or_else(|| {
        let message = format!("the {kind} `{name}` does not exist");
        let remedy = "create it in the same namespace, or correct the name";
        Finding::error("missing-reference", message, remedy)
    })
}

fn look_up<'a, T>(
    kind: &str,
    objects: &'a BTreeMap<String, BTreeMap<String, T>>,
    name: &str,
    key: &str,
) -> Result<&'a T, Finding> {
    let data = data_of(kind, objects, name)?;
    data.get(key).ok_or_else(|| {
        let keys: Vec<&str> = data.keys().map(String::as_str).collect();
        let message = format!("the {kind} `{name}` has no key `{key}`");
        let remedy = format!(
            "add that key, or name another; the keys are [{}]",
            keys.join(", ")
        );
        Finding::error("missing-reference", message, remedy)
    })
}
