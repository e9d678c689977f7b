//! The finished files of one program.

use std::{collections::BTreeMap, ops::Bound};

use serde_json::Value;

use super::{Digest, DigestKey, FileName, SecretValue};
use crate::{Finding, Limits};

/// The finished files of one program. Public files are text that anyone may read; secret files never
/// enter a ConfigMap, a log or an unkeyed digest.
///
/// ```
/// use occ::model::{FileSet, SecretValue};
///
/// let mut files = FileSet::default();
/// files.add_public("app.conf".parse()?, "workers = 2\n")?;
/// files.add_secret("password".parse()?, SecretValue::new("s3cr3t"))?;
/// assert_eq!(files.to_document(), serde_json::json!({"app.conf": "workers = 2\n"}));
/// # Ok::<(), occ::Finding>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct FileSet {
    public: BTreeMap<FileName, String>,
    secret: BTreeMap<FileName, SecretValue>,
}

impl FileSet {
    /// Adds a public file.
    ///
    /// # Errors
    ///
    /// Gives `duplicate-file` if another file has this path, or if one of the two would have to be the other's folder.
    pub fn add_public(&mut self, name: FileName, text: impl Into<String>) -> Result<(), Finding> {
        self.check_free(&name)?;
        self.public.insert(name, text.into());
        Ok(())
    }

    /// Adds a secret file.
    ///
    /// # Errors
    ///
    /// Fails as [`add_public`](Self::add_public) does.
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
    ///
    /// # Errors
    ///
    /// Gives `digest-key` if there are secret files and no key.
    pub fn secret_digest(&self, key: Option<&DigestKey>) -> Result<Option<Digest>, Finding> {
        if self.secret.is_empty() {
            return Ok(None);
        }
        let Some(key) = key else {
            return Err(Finding::error(
                "digest-key",
                "secret files need a keyed digest",
                "give a `DigestKey`",
            ));
        };
        let files = self
            .secret
            .iter()
            .map(|(name, content)| (name.as_str(), content));
        Ok(Some(key.digest_secrets(files)))
    }

    /// Refuses files that do not fit in one ConfigMap and one Secret.
    ///
    /// # Errors
    ///
    /// Gives `too-large` if the public files or the secret files together pass [`Limits::stored_bytes`], or if the
    /// public files hold so many control characters that a request could not carry them.
    pub fn check_size(&self, limits: &Limits) -> Result<(), Finding> {
        let public_bytes = self.public.values().map(String::len).sum();
        limits
            .check_stored(public_bytes)
            .map_err(|finding| finding.at("the public files"))?;

        let secret_bytes = self
            .secret
            .values()
            .map(|content| content.expose().len())
            .sum();
        limits
            .check_stored(secret_bytes)
            .map_err(|finding| finding.at("the secret files"))?;

        // An API server takes requests of three times the stored size. The files may fill two and a half of those.
        let bytes = self.public.values().flat_map(|text| text.bytes());
        let request_bytes: usize = bytes.map(most_bytes_in_json).sum();
        limits
            .check_stored(request_bytes * 2 / 5)
            .map_err(|finding| finding.at("the public files, with control characters escaped"))
    }

    fn check_free(&self, name: &FileName) -> Result<(), Finding> {
        let other =
            clash(&self.public, name.as_str()).or_else(|| clash(&self.secret, name.as_str()));
        let Some(other) = other else {
            return Ok(());
        };
        let finding = Finding::error(
            "duplicate-file",
            format!("its path is taken by the file {other}"),
            "give each file a path of its own",
        );
        Err(finding.in_file(name))
    }
}

/// JSON writes most control characters as `\u00XX`, and any other byte in at most two.
fn most_bytes_in_json(byte: u8) -> usize {
    if byte < b' ' && !b"\n\r\t".contains(&byte) {
        6
    } else {
        2
    }
}

/// A file that has this name, lies in a folder of this name, or has the name of one of its folders.
fn clash<'a, T>(files: &'a BTreeMap<FileName, T>, name: &str) -> Option<&'a FileName> {
    let folder = format!("{name}/");
    let from_folder_on = (Bound::Included(folder.as_str()), Bound::Unbounded);
    if let Some((next, _)) = files.range::<str, _>(from_folder_on).next()
        && next.as_str().starts_with(&folder)
    {
        return Some(next);
    }
    let mut path = name;
    loop {
        if let Some((other, _)) = files.get_key_value(path) {
            return Some(other);
        }
        (path, _) = path.rsplit_once('/')?;
    }
}
