use std::collections::BTreeMap;

use serde_json::Value;

use super::{Digest, DigestKey, FileName, SecretValue};
use crate::{Finding, Limits};

/// The finished files of one program. Public files are text that anyone may read; secret files never
/// enter a ConfigMap, a log or an unkeyed digest.
#[derive(Clone, Debug, Default)]
pub struct FileSet {
    public: BTreeMap<FileName, String>,
    secret: BTreeMap<FileName, SecretValue>,
}

impl FileSet {
    /// No files.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a public file, unless its path is taken.
    pub fn add_public(&mut self, name: FileName, text: impl Into<String>) -> Result<(), Finding> {
        self.check_free(&name)?;
        self.public.insert(name, text.into());
        Ok(())
    }

    /// Adds a secret file, unless its path is taken.
    pub fn add_secret(&mut self, name: FileName, content: SecretValue) -> Result<(), Finding> {
        self.check_free(&name)?;
        self.secret.insert(name, content);
        Ok(())
    }

    /// The public files, by name.
    pub fn public(&self) -> &BTreeMap<FileName, String> {
        &self.public
    }

    /// The secret files, by name.
    pub fn secret(&self) -> &BTreeMap<FileName, SecretValue> {
        &self.secret
    }

    /// The public files as a target holds them: a map from name to text.
    pub fn to_document(&self) -> Value {
        self.public
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str()))
            .collect()
    }

    /// The digest of the public files' names and bytes.
    pub fn public_digest(&self) -> Digest {
        let files = self
            .public
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_bytes()));
        Digest::compute(None, |encoder| encoder.files(files))
    }

    /// The keyed digest of the secret files' names and bytes. `None` if there are none, in which case no key is needed.
    pub fn secret_digest(&self, key: Option<&DigestKey>) -> Result<Option<Digest>, Finding> {
        let no_key = || {
            Finding::error(
                "digest-key",
                "secret files need a keyed digest",
                "give a `DigestKey`",
            )
        };
        let files = self
            .secret
            .iter()
            .map(|(name, content)| (name.as_str(), content));
        (!self.secret.is_empty())
            .then(|| Ok(key.ok_or_else(no_key)?.digest_secrets(files)))
            .transpose()
    }

    /// Refuses files that do not fit in one ConfigMap and one Secret.
    pub fn check_size(&self, limits: &Limits) -> Result<(), Finding> {
        limits
            .check_stored(self.public.values().map(String::len).sum())
            .map_err(|large| large.at("the public files"))?;
        let secret_bytes = self
            .secret
            .values()
            .map(|content| content.expose().len())
            .sum();
        limits
            .check_stored(secret_bytes)
            .map_err(|large| large.at("the secret files"))?;
        // An API server takes requests of three times the stored size, and JSON spends six bytes on a control character.
        let escaped = |byte: u8| {
            if byte < b' ' && !b"\n\r\t".contains(&byte) {
                6
            } else {
                2
            }
        };
        let wire_bytes: usize = self
            .public
            .values()
            .flat_map(|text| text.bytes())
            .map(escaped)
            .sum();
        limits
            .check_stored(wire_bytes * 2 / 5)
            .map_err(|large| large.at("the public files, with control characters escaped"))
    }

    fn check_free(&self, name: &FileName) -> Result<(), Finding> {
        match clash(&self.public, name.as_str()).or_else(|| clash(&self.secret, name.as_str())) {
            None => Ok(()),
            Some(other) => {
                let message = format!("its path is taken by the file {other}");
                Err(Finding::error(
                    "duplicate-file",
                    message,
                    "give each file a path of its own",
                )
                .in_file(name))
            }
        }
    }
}

/// A file with this name, or one that would have to be both a file and a folder beside it.
fn clash<'a, T>(files: &'a BTreeMap<FileName, T>, name: &str) -> Option<&'a FileName> {
    use std::ops::Bound::{Included, Unbounded};
    let folder = format!("{name}/");
    let below = files
        .range::<str, _>((Included(folder.as_str()), Unbounded))
        .next();
    let mut above = std::iter::successors(Some(name), |path| {
        path.rsplit_once('/').map(|(parent, _)| parent)
    });
    let below = below.filter(|(other, _)| other.as_str().starts_with(&folder));
    below
        .or_else(|| above.find_map(|path| files.get_key_value(path)))
        .map(|(other, _)| other)
}
