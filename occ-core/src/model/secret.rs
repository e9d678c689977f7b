//! Values that must not be shown.

use std::fmt;

use secrecy::{ExposeSecret, SecretSlice};

/// A password, a key or a whole secret file. It cannot be serialised or displayed, `Debug` hides it, and
/// its memory is wiped when it is dropped.
///
/// ```
/// use occ::model::SecretValue;
///
/// let password = SecretValue::new("s3cr3t");
/// assert_eq!(format!("{password:?}"), "SecretValue(..)");
/// assert_eq!(password.expose_text(), Some("s3cr3t"));
/// ```
#[derive(Clone)]
pub struct SecretValue(SecretSlice<u8>);

impl SecretValue {
    /// Wraps text or bytes.
    pub fn new(content: impl Into<Vec<u8>>) -> Self {
        Self(content.into().into())
    }

    /// The secret bytes.
    pub fn expose(&self) -> &[u8] {
        self.0.expose_secret()
    }

    /// The secret text, if it is UTF-8.
    pub fn expose_text(&self) -> Option<&str> {
        std::str::from_utf8(self.expose()).ok()
    }
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretValue(..)")
    }
}
