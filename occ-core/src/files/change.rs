//! What differs between two renderings, and what it takes for a program to follow.

use std::{collections::BTreeSet, fmt};

use serde_json::{Value, json};

use super::{
    Rendered,
    settings::{FileBytes, FileSettings, Setting},
};
use crate::{
    Finding, Findings,
    diagnostic::OneLine,
    model::{Digest, DigestKey, FileName, FileSet, Pointer},
    parameters::Effect,
};

/// The settings that differ between two versions of a program's files. Equal values in other units do not.
///
/// ```
/// use occ::{files::{File, Files}, format::Json, parameters::{Effect, Parameter, Parameters}};
/// use serde_json::json;
///
/// let parameters = Parameters::new().with("level", Parameter::text().reloads());
/// let render = |level: &str| {
///     let file = File::new("app.json", Json).parameters(parameters.clone());
///     Files::new().file(file.layer("spec", &json!({"level": level}))).render()
/// };
///
/// let change = render("debug")?.change_from(render("info")?.files());
/// assert_eq!(change.effect(), Some(Effect::Reload));
/// assert_eq!(change.keys[0].to_string(), "app.json: level");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Change {
    /// What differs, by file and then by key.
    pub keys: Vec<KeyChange>,
}

/// One setting that differs, or one whole file. It displays as its name, without the values.
#[derive(Clone)]
#[non_exhaustive]
pub struct KeyChange {
    /// The file's name.
    pub file: String,
    /// The setting. It is `None` if the file is new, gone or opaque, or differs only in its order.
    pub key: Option<Pointer>,
    /// The value before the change, unless it was absent or is not shown.
    pub old: Option<Value>,
    /// The same for the value after it.
    pub new: Option<Value>,
    /// Whether the values are shown. They are not if they are secret, or if the change is to a whole file.
    pub shows_values: bool,
    /// What it takes for the program to follow.
    pub effect: Effect,
    /// Whether going back to the old value is forbidden.
    pub is_one_way: bool,
    was_set: bool,
    /// What the setting means after the change, or for a whole file a digest of its bytes. It may reveal a secret.
    outcome: Value,
    is_in_secret_file: bool,
}

impl Rendered {
    /// Compares earlier files with these, by the formats and catalogues of these.
    pub fn change_from(&self, earlier: &FileSet) -> Change {
        let old_files = FileBytes::all_in(earlier);
        let new_files = FileBytes::all_in(&self.files);
        let names: BTreeSet<&str> = old_files.keys().chain(new_files.keys()).copied().collect();
        let has_first_pod_in_both = |name: &str| {
            let first = FileName::of_pod(0, FileName::split_off_pod(name).1);
            old_files.contains_key(first.as_str()) && new_files.contains_key(first.as_str())
        };
        let mut keys = Vec::new();
        for name in names {
            if self
                .digest_file
                .as_ref()
                .is_some_and(|file| file.as_str() == name)
            {
                continue;
            }
            let (old, new) = (old_files.get(name).copied(), new_files.get(name).copied());
            match (old, new) {
                (Some(old), Some(new)) if old == new => {}
                (Some(old), Some(new)) => keys.extend(self.change_in_file(name, old, new)),
                _ if is_of_a_later_pod(name) && has_first_pod_in_both(name) => {
                    keys.push(KeyChange::of_file(name, new, Effect::NextStart))
                }
                // A pod's list of files is fixed when it starts.
                _ => keys.push(KeyChange::of_file(name, new, Effect::Restart)),
            }
        }
        Change { keys }
    }

    fn change_in_file(&self, file: &str, old: FileBytes<'_>, new: FileBytes<'_>) -> Vec<KeyChange> {
        let mut keys = Vec::new();
        if old.is_secret != new.is_secret {
            keys.push(KeyChange::of_file(file, Some(new), Effect::Restart));
        }
        let has_catalogue = self.catalogue_of(file).is_some();
        let old_settings = self.settings_in(file, old.bytes);
        let new_settings = self.settings_in(file, new.bytes);
        if let (Some(old_settings), Some(new_settings)) = (old_settings, new_settings) {
            let is_secret = old.is_secret || new.is_secret;
            keys.extend(changed_settings(
                file,
                &old_settings,
                &new_settings,
                is_secret,
            ));
            if let Some(effect) = effect_of_new_order(&old_settings, &new_settings) {
                keys.push(KeyChange::of_file(file, Some(new), effect));
            }
            // Without a catalogue, any other byte counts too.
            if has_catalogue {
                return keys;
            }
        } else if has_catalogue {
            return vec![KeyChange::of_file(file, Some(new), Effect::Restart)];
        }
        if keys.is_empty() {
            keys.push(KeyChange::of_file(
                file,
                Some(new),
                self.effect_of_file(file),
            ));
        }
        keys
    }
}

/// The first pod always has its version of a file, so only those of the others come and go with the pods.
pub(super) fn is_of_a_later_pod(file: &str) -> bool {
    FileName::split_off_pod(file).0 > Some(0)
}

pub(super) fn changed_settings(
    file: &str,
    old: &FileSettings,
    new: &FileSettings,
    is_secret_file: bool,
) -> Vec<KeyChange> {
    let names: BTreeSet<&Pointer> = old.by_name.keys().chain(new.by_name.keys()).collect();
    let mut keys = Vec::new();
    for name in names {
        let before = old.by_name.get(name);
        let after = new.by_name.get(name);
        let Some(setting) = after.or(before) else {
            continue;
        };
        if before.map(|setting| &setting.meaning) == after.map(|setting| &setting.meaning) {
            continue;
        }
        let shows_values = !is_secret_file && !setting.is_secret;
        let shown =
            |setting: Option<&Setting>| Some(setting.filter(|_| shows_values)?.value.clone());
        keys.push(KeyChange {
            file: file.to_owned(),
            key: Some(name.clone()),
            old: shown(before),
            new: shown(after),
            shows_values,
            effect: setting.effect,
            is_one_way: setting.is_one_way || setting.effect == Effect::Fixed,
            was_set: before.is_some(),
            outcome: after.map_or(Value::Null, |setting| setting.meaning.clone()),
            is_in_secret_file: is_secret_file,
        });
    }
    keys
}

/// What it takes if the settings that both versions have are in another order.
fn effect_of_new_order(old: &FileSettings, new: &FileSettings) -> Option<Effect> {
    let differs = |least: &Effect| shared_order(old, new, *least) != shared_order(new, old, *least);
    [Effect::Restart, Effect::Reload, Effect::NextStart]
        .into_iter()
        .find(differs)
}

/// The order of those settings of `ours` that are in the order of `theirs` too, and need at least this much.
fn shared_order<'a>(
    ours: &'a FileSettings,
    theirs: &FileSettings,
    least: Effect,
) -> Vec<&'a Pointer> {
    let in_theirs: BTreeSet<&Pointer> = theirs.order.iter().collect();
    let mut order = ours.order_of(least);
    order.retain(|name| in_theirs.contains(name));
    order
}

impl FileSettings {
    /// The order of the settings that need at least this much.
    pub(super) fn order_of(&self, least: Effect) -> Vec<&Pointer> {
        let mut order = Vec::new();
        for name in &self.order {
            if self
                .by_name
                .get(name)
                .is_some_and(|setting| setting.effect >= least)
            {
                order.push(name);
            }
        }
        order
    }
}

impl Change {
    /// The most that any key needs, or `None` if nothing differs.
    pub fn effect(&self) -> Option<Effect> {
        self.keys.iter().map(|key| key.effect).max()
    }

    /// Refuses the change if it changes or removes a setting that is fixed once set.
    ///
    /// # Errors
    ///
    /// Gives a finding for each such setting.
    pub fn check_fixed(&self) -> Result<(), Findings> {
        let mut findings = Findings::new();
        for change in &self.keys {
            if change.effect == Effect::Fixed && change.was_set {
                let message = "this setting cannot change once it has been set";
                let remedy =
                    "put its earlier value back, or create a new object with the new value";
                let finding = Finding::error("fixed-parameter", message, remedy);
                let place = change.key.clone().unwrap_or_default();
                findings.push(finding.in_file(&change.file).at(place));
            }
        }
        findings.into_warnings()?;
        Ok(())
    }
}

impl KeyChange {
    fn of_file(file: &str, new: Option<FileBytes<'_>>, effect: Effect) -> Self {
        Self {
            file: file.to_owned(),
            key: None,
            old: None,
            new: None,
            shows_values: false,
            effect,
            is_one_way: false,
            was_set: false,
            outcome: json!(new.map(|new| Digest::of_bytes(new.bytes))),
            is_in_secret_file: new.is_some_and(|new| new.is_secret),
        }
    }

    /// A short digest of the setting's name and its new value. Without a key, a secret file's value is left out.
    pub fn fingerprint(&self, key: Option<&DigestKey>) -> String {
        let name = self.to_string();
        let digest = match (self.is_in_secret_file, key) {
            (false, _) => Digest::of(&json!([name, self.outcome])),
            (true, Some(key)) => key.digest(&json!([name, self.outcome])),
            (true, None) => Digest::of_bytes(name),
        };
        digest.short(12)
    }
}

impl fmt::Display for KeyChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (pod, file) = FileName::split_off_pod(&self.file);
        write!(f, "{}", OneLine(file))?;
        match (&self.key, pod) {
            (Some(key), _) => write!(f, ": {}", OneLine(key.as_str().trim_start_matches('/'))),
            (None, Some(ordinal)) => write!(f, " of pod {ordinal}"),
            (None, None) => Ok(()),
        }
    }
}

/// Shows no value, since a user may have typed a password into a public file.
impl fmt::Debug for KeyChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeyChange({self}, {:?})", self.effect)
    }
}
