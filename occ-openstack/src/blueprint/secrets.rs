//! Reading Secrets, and putting their values in secret options and files.

use occ_core::{Finding, files::SecretKeyRef, model::SecretValue};

use super::Blueprint;
use crate::oslo::{OptionName, OsloConfig};

impl Blueprint<'_> {
    /// Sets an option in the secret file, and protects it. With `None`, as after a failed
    /// [`read_secret`](Self::read_secret), it is only protected.
    pub fn set_secret(&mut self, section: &str, key: &str, value: Option<SecretValue>) {
        self.protect([format!("{section}.{key}")]);
        if let Some(value) = value {
            let option = OptionName::new(OsloConfig::section_name(section), key);
            self.secret_options.insert(option, value);
        }
    }

    /// Adds a secret file that oslo.config does not load. With `None` it does nothing.
    pub fn add_secret_file(&mut self, name: &str, content: Option<SecretValue>) {
        if let Some(content) = content {
            self.secret_files.insert(name.to_owned(), content);
        }
    }

    /// Sets an option to the text in a Secret. Only a multi-valued option may have several lines.
    pub(crate) fn set_option_from_secret(
        &mut self,
        field: &str,
        section: &str,
        key: &str,
        reference: &SecretKeyRef,
    ) {
        let value = if self.catalogues().is_multi_valued(section, key) {
            self.read_secret_text(field, reference)
        } else {
            self.read_secret(field, reference)
        };
        self.set_secret(section, key, value);
        self.note_controlling_field(field, &format!("{section}.{key}"));
    }

    /// Reads one line of text from a Secret. If that fails, it is reported and the result is `None`.
    pub fn read_secret(&mut self, field: &str, reference: &SecretKeyRef) -> Option<SecretValue> {
        let value = self.read_secret_text(field, reference)?;
        if value.expose_text()?.contains(['\n', '\r']) {
            let message = format!("{} holds a line break", describe(reference));
            let remedy =
                "remove the line break from the Secret, for example by creating it with `echo -n`";
            self.report(field, Finding::error("line-break", message, remedy));
            return None;
        }
        Some(value)
    }

    fn read_secret_text(&mut self, field: &str, reference: &SecretKeyRef) -> Option<SecretValue> {
        let value = self.read_secret_bytes(field, reference)?;
        if value.expose_text().is_none() {
            let message = format!("{} is not UTF-8 text", describe(reference));
            let remedy = "put text in the Secret, and check that its `data` is that text in base64";
            self.report(field, Finding::error("not-utf8", message, remedy));
            return None;
        }
        Some(value)
    }

    /// Reads a key of a Secret. If it is missing, that is reported and the result is `None`.
    pub(crate) fn read_secret_bytes(
        &mut self,
        field: &str,
        reference: &SecretKeyRef,
    ) -> Option<SecretValue> {
        self.refer_to_secret(&reference.name);
        let value = match self.inputs.secret(reference) {
            Ok(value) => value,
            Err(missing) => {
                self.report(field, missing);
                return None;
            }
        };
        // A username is often the service's own name, and an override that holds that name has leaked nothing.
        if reference.key != "username" {
            self.passwords.push(value.clone());
        }
        Some(value)
    }
}

fn describe(reference: &SecretKeyRef) -> String {
    format!(
        "the key `{}` of the Secret `{}`",
        reference.key, reference.name
    )
}
