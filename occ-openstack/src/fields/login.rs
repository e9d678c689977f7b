//! The username and password in a field's `secretRef`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{blueprint::Blueprint, spec::LocalRef};

/// Every character but those that a URL may hold anywhere.
const ENCODED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// It holds a password as plain text, so it must not implement `Debug`.
pub(crate) struct Login {
    pub(crate) username: String,
    pub(crate) password: String,
}

impl Login {
    /// The part of a URL before its `@`.
    pub(super) fn for_url(&self) -> String {
        format!(
            "{}:{}",
            percent_encoded(&self.username),
            percent_encoded(&self.password)
        )
    }
}

pub(super) fn percent_encoded(text: &str) -> String {
    utf8_percent_encode(text, ENCODED_IN_URLS).to_string()
}

impl Blueprint<'_> {
    /// Reads the `secretRef` of a field. If that fails, it is reported and the result is `None`.
    pub(super) fn read_login(&mut self, field: &str, secret: &LocalRef) -> Option<Login> {
        let field = format!("{field}.secretRef");
        // Both are read before either is used, so that both problems are reported.
        let username = self.read_secret(&field, &secret.key("username"));
        let password = self.read_secret(&field, &secret.key("password"));
        Some(Login {
            username: username?.expose_text()?.to_owned(),
            password: password?.expose_text()?.to_owned(),
        })
    }
}
