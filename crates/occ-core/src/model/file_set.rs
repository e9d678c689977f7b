use std::collections::BTreeMap;

use serde_json::Value;

use super::{Digest, DigestKey, FileName, SecretValue};
use crate::Finding;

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
        self.public.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect()
    }

    /// The digest of the public files' names and bytes.
    pub fn public_digest(&self) -> Digest {
        let files = self.public.iter().map(|(name, text)| (name.as_str(), text.as_bytes()));
        Digest::compute(None, |encoder| encoder.files(files))
    }

    /// The keyed digest of the secret files' names and bytes.
    pub fn secret_digest(&self, key: &DigestKey) -> Digest {
        key.digest_secrets(self.secret.iter().map(|(name, content)| (name.as_str(), content)))
    }

    fn check_free(&self, name: &FileName) -> Result<(), Finding> {
        match clash(&self.public, name.as_str()).or_else(|| clash(&self.secret, name.as_str())) {
            None => Ok(()),
            Some(other) => {
                let message = format!("its path is taken by the file {other}");
                Err(Finding::error("duplicate-file", message, "give each file a path of its own")
                    .in_file(name))
            }
        }
    }
}

/// A file with this name, or one that would have to be both a file and a folder beside it.
fn clash<'a, T>(files: &'a BTreeMap<FileName, T>, name: &str) -> Option<&'a FileName> {
    use std::ops::Bound::{Included, Unbounded};
    let folder = format!("{name}/");
    let below = files.range::<str, _>((Included(folder.as_str()), Unbounded)).next();
    let mut above = std::iter::successors(Some(name), |path| path.rsplit_once('/').map(|(parent, _)| parent));
    let below = below.filter(|(other, _)| other.as_str().starts_with(&folder));
    below.or_else(|| above.find_map(|path| files.get_key_value(path))).map(|(other, _)| other)
}
