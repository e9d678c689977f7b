//! Digests of documents and files, which are the same on every machine and in every release.

use std::{fmt, str::FromStr};

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::{
    SecretValue,
    value::{Exact, sorted_entries},
};
use crate::Finding;

/// A SHA-256 digest of a document or of files, written as 64 hex digits.
///
/// Equal documents have equal digests on any machine: key order does not count, and `2` equals `2.0`.
/// For anything that holds a secret, use a [`DigestKey`].
///
/// ```
/// use occ::model::Digest;
/// use serde_json::json;
///
/// assert_eq!(Digest::of(&json!({"workers": 2})), Digest::of(&json!({"workers": 2.0})));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    /// The digest of a document.
    pub fn of(document: &Value) -> Self {
        Self::compute(None, |encoder| encoder.value(document))
    }

    /// The plain SHA-256 of some bytes.
    pub fn of_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The first `digits` hex digits, for names.
    pub fn short(&self, digits: usize) -> String {
        let mut text = self.to_string();
        text.truncate(digits);
        text
    }

    pub(crate) fn compute(key: Option<&DigestKey>, encode: impl FnOnce(&mut Encoder<'_>)) -> Self {
        match key {
            None => {
                let mut hash = Sha256::new();
                Encoder::run(&mut |bytes| hash.update(bytes), encode);
                Self(hash.finalize().into())
            }
            Some(key) => {
                let mut mac = key.0.clone();
                Encoder::run(&mut |bytes| mac.update(bytes), encode);
                Self(mac.finalize().into_bytes().into())
            }
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Digest({self})")
    }
}

impl FromStr for Digest {
    type Err = Finding;

    fn from_str(text: &str) -> Result<Self, Finding> {
        let digits: Option<Vec<u32>> = text.chars().map(|digit| digit.to_digit(16)).collect();
        let Some(digits) = digits.filter(|digits| digits.len() == 64) else {
            return Err(Finding::error(
                "invalid-digest",
                "this is not a digest",
                "give 64 hexadecimal digits",
            ));
        };
        let mut bytes = [0; 32];
        for (byte, pair) in bytes.iter_mut().zip(digits.chunks(2)) {
            *byte = (pair[0] * 16 + pair[1]) as u8;
        }
        Ok(Self(bytes))
    }
}

impl TryFrom<String> for Digest {
    type Error = Finding;

    fn try_from(text: String) -> Result<Self, Finding> {
        text.parse()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

/// The key for digests of secret content (HMAC-SHA-256). Without the key, a digest in a name or a status
/// cannot be used to guess a password.
#[derive(Clone)]
pub struct DigestKey(Hmac<Sha256>);

impl DigestKey {
    /// A key from at least 32 random bytes. Replicas must share it; a new key changes every keyed digest.
    ///
    /// # Errors
    ///
    /// Gives `digest-key` if there are fewer than 32 bytes.
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self, Finding> {
        let bytes = bytes.as_ref();
        if bytes.len() >= 32
            && let Ok(mac) = Hmac::new_from_slice(bytes)
        {
            return Ok(Self(mac));
        }
        Err(Finding::error(
            "digest-key",
            "the digest key is too short",
            "use at least 32 random bytes",
        ))
    }

    /// The keyed digest of a document.
    pub fn digest(&self, document: &Value) -> Digest {
        Digest::compute(Some(self), |encoder| encoder.value(document))
    }

    /// The keyed digest of named secrets, in the order given.
    pub fn digest_secrets<'a>(
        &self,
        secrets: impl IntoIterator<Item = (&'a str, &'a SecretValue)>,
    ) -> Digest {
        let entries = secrets
            .into_iter()
            .map(|(name, value)| (name, value.expose()));
        Digest::compute(Some(self), |encoder| encoder.files(entries))
    }
}

impl fmt::Debug for DigestKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DigestKey(..)")
    }
}

/// Version 1 of the bytes that are hashed. Stored names depend on it; `docs/stored-formats.md` describes it.
pub(crate) struct Encoder<'a> {
    /// Hashing many small slices is slow, so they are gathered first.
    buffer: Vec<u8>,
    hash: &'a mut dyn FnMut(&[u8]),
}

impl Encoder<'_> {
    const BUFFER_BYTES: usize = 8192;

    fn run(hash: &mut dyn FnMut(&[u8]), encode: impl FnOnce(&mut Encoder<'_>)) {
        let mut encoder = Encoder {
            buffer: Vec::with_capacity(2 * Self::BUFFER_BYTES),
            hash,
        };
        encoder.buffer.extend(b"occ1");
        encode(&mut encoder);
        (encoder.hash)(&encoder.buffer);
    }

    pub(crate) fn files<'a>(&mut self, files: impl Iterator<Item = (&'a str, &'a [u8])>) {
        self.buffer.push(b'F');
        for (name, content) in files {
            self.bytes(name.as_bytes());
            self.bytes(content);
        }
    }

    pub(crate) fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.buffer.push(b'n'),
            Value::Bool(flag) => self.buffer.push(if *flag { b't' } else { b'f' }),
            Value::Number(number) => match Exact::of(number) {
                Exact::Whole(whole) => {
                    self.header(if whole < 0 { b'-' } else { b'+' }, whole.unsigned_abs())
                }
                Exact::FloatBits(bits) => self.header(b'd', bits.into()),
            },
            Value::String(text) => self.bytes(text.as_bytes()),
            Value::Array(items) => {
                self.header(b'l', items.len() as u128);
                for item in items {
                    self.value(item);
                }
            }
            Value::Object(map) => {
                self.header(b'm', map.len() as u128);
                // Most maps are sorted already, and then need no list of their entries.
                if map.keys().is_sorted() {
                    self.entries(map);
                } else {
                    self.entries(sorted_entries(map));
                }
            }
        }
    }

    fn entries<'a>(&mut self, entries: impl IntoIterator<Item = (&'a String, &'a Value)>) {
        for (key, value) in entries {
            self.bytes(key.as_bytes());
            self.value(value);
        }
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.header(b's', bytes.len() as u128);
        self.buffer.extend_from_slice(bytes);
    }

    /// A tag, then a number in LEB128.
    fn header(&mut self, tag: u8, mut number: u128) {
        if self.buffer.len() >= Self::BUFFER_BYTES {
            (self.hash)(&self.buffer);
            self.buffer.clear();
        }
        self.buffer.push(tag);
        while number >= 0x80 {
            self.buffer.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.buffer.push(number as u8);
    }
}
