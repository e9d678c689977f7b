//! The values of changed settings, for a program that is given them one by one.

use std::{collections::BTreeSet, fmt};

use serde_json::Value;

use super::{Rendered, settings::FileBytes};
use crate::{
    model::{FileName, Pointer},
    parameters::Effect,
};

/// A setting that a running program may lack, with the value that it should have. It may be a secret.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct ChangedKey {
    /// The file's name.
    pub file: String,
    /// The setting, under its usual name in the catalogue.
    pub key: Pointer,
    /// It is `None` if the setting has been removed.
    pub value: Option<Value>,
}

impl Rendered {
    /// These settings of one file, as the pod with this ordinal has it. The root stands for all settings that reload.
    pub fn values_of(
        &self,
        file: &str,
        ordinal: Option<usize>,
        keys: &BTreeSet<Pointer>,
    ) -> Vec<ChangedKey> {
        let own_version = FileName::of_pod(ordinal.unwrap_or(0), file);
        let settings = [file, &own_version]
            .into_iter()
            .find_map(|name| self.settings_in(name, FileBytes::named(self.files(), name)?.bytes));
        let Some(settings) = settings else {
            return Vec::new();
        };

        let mut keys = keys.clone();
        if keys.remove(&Pointer::root()) {
            for (key, setting) in &settings.by_name {
                if setting.effect == Effect::Reload {
                    keys.insert(key.clone());
                }
            }
        }
        let mut changed = Vec::new();
        for key in keys {
            changed.push(ChangedKey {
                file: file.to_owned(),
                value: settings
                    .by_name
                    .get(&key)
                    .map(|setting| setting.value.clone()),
                key,
            });
        }
        changed
    }
}

/// Shows no value.
impl fmt::Debug for ChangedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ChangedKey({}, {})", self.file, self.key)
    }
}
