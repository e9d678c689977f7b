//! Files in which some settings keep their earlier values, while the others and all secrets are today's.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::{
    KeyChange, Rendered, SecretPlaces,
    change::{changed_settings, is_of_a_later_pod},
    settings::FileBytes,
};
use crate::{
    Findings,
    format::{FormatExt, Parsed},
    model::{FileName, FileSet, Pointer, SecretValue},
    parameters::Effect,
};

impl Rendered {
    /// These files without the changes since `earlier` that `is_held` picks. A secret that has only got a new value is no
    /// change. A file whose changes cannot be taken apart keeps all of its earlier values.
    ///
    /// # Errors
    ///
    /// Fails if the name of a file that is kept clashes with that of another.
    pub fn holding_back(
        &self,
        earlier: &FileSet,
        places: &SecretPlaces,
        mut is_held: impl FnMut(&KeyChange) -> bool,
    ) -> Result<Self, Findings> {
        let earlier = self.renew_secrets_in(earlier, places)?;
        let changes = self.change_from(&earlier).keys;
        let mut held_by_file: BTreeMap<&str, Vec<&KeyChange>> = BTreeMap::new();
        for change in &changes {
            if is_held(change) {
                held_by_file.entry(&change.file).or_default().push(change);
            }
        }
        if held_by_file.is_empty() {
            return Ok(self.clone());
        }

        let mut rendered = self.clone();
        rendered.files = FileSet::default();
        for (name, today) in FileBytes::all_in(&self.files) {
            let is_of_a_new_pod =
                is_of_a_later_pod(name) && FileBytes::named(&earlier, name).is_none();
            if !held_by_file.contains_key(name) && !is_of_a_new_pod {
                rendered.add(name, today)?;
            }
        }
        for (name, held) in held_by_file {
            let Some(old) = FileBytes::named(&earlier, name) else {
                continue;
            };
            let file_name = FileName::new(name)?;
            let mut secret_places = places.get(name).cloned().unwrap_or_default();
            let mut text = None;
            if let Some(free) = self.keys_beside(&held, name, old)
                && let Some(today) = FileBytes::named(&self.files, name)
                && let Some(mixed) = self.transplant(name, &free, today, old)
            {
                let is_free = |place: &Pointer| {
                    place.ancestors().any(|key| free.contains(key)) || free.contains(place)
                };
                secret_places.retain(|place| !is_free(place));
                let todays_places = self.structured[name].secret_places.iter();
                secret_places.extend(todays_places.filter(|place| is_free(place)).cloned());
                text = Some(mixed);
            }
            let bytes = text.as_ref().map_or(old.bytes, |text| text.as_bytes());
            rendered.add(name, FileBytes { bytes, ..old })?;
            rendered.take_values(
                &file_name,
                str::from_utf8(bytes).unwrap_or_default(),
                &secret_places,
            );
        }
        self.add_files_of_new_pods(&mut rendered)?;
        rendered.forget_absent_files();
        Ok(rendered)
    }

    /// The earlier files with today's secrets. A file keeps its own if the spec no longer has one of them.
    fn renew_secrets_in(
        &self,
        earlier: &FileSet,
        places: &SecretPlaces,
    ) -> Result<FileSet, Findings> {
        let mut files = FileSet::default();
        for (name, text) in earlier.public() {
            files.add_public(name.clone(), text)?;
        }
        for (name, content) in earlier.secret() {
            let todays = self.files.secret().get(name);
            let renewed = match places.get(name) {
                Some(places) if todays.is_none_or(|todays| todays.expose() != content.expose()) => {
                    self.with_todays_secrets(name, content, places).ok()
                }
                _ => todays.cloned(),
            };
            files.add_secret(name.clone(), renewed.unwrap_or_else(|| content.clone()))?;
        }
        Ok(files)
    }

    /// The settings of one file that have changed and are not held. It gives `None` if there are none, or if the whole
    /// file is held.
    fn keys_beside(
        &self,
        held: &[&KeyChange],
        file: &str,
        old: FileBytes<'_>,
    ) -> Option<BTreeSet<Pointer>> {
        let mut keys = self.keys_that_differ(file, old, FileBytes::named(&self.files, file)?)?;
        for change in held {
            keys.remove(change.key.as_ref()?);
        }
        (!keys.is_empty()).then_some(keys)
    }

    fn keys_that_differ(
        &self,
        file: &str,
        left: FileBytes<'_>,
        right: FileBytes<'_>,
    ) -> Option<BTreeSet<Pointer>> {
        let left = self.settings_in(file, left.bytes)?;
        let right = self.settings_in(file, right.bytes)?;
        let changes = changed_settings(file, &left, &right, true);
        Some(
            changes
                .into_iter()
                .filter_map(|change| change.key)
                .collect(),
        )
    }

    /// Gives each pod that `other` has no file for today's, with the values that the pods share as `other` has them.
    pub(super) fn add_files_of_new_pods(&self, other: &mut Self) -> Result<(), Findings> {
        for (name, today) in FileBytes::all_in(&self.files) {
            let first = FileName::of_pod(0, FileName::split_off_pod(name).1);
            let is_missing =
                is_of_a_later_pod(name) && FileBytes::named(&other.files, name).is_none();
            let (true, Some(first_in_other)) = (is_missing, FileBytes::named(&other.files, &first))
            else {
                continue;
            };
            let text = self.with_shared_values_of(&first, first_in_other, today);
            let bytes = text.as_ref().map_or(today.bytes, |text| text.as_bytes());
            other.add(name, FileBytes { bytes, ..today })?;
        }
        Ok(())
    }

    fn with_shared_values_of(
        &self,
        first: &str,
        first_in_other: FileBytes<'_>,
        new_pods: FileBytes<'_>,
    ) -> Option<String> {
        let first_today = FileBytes::named(&self.files, first)?;
        let own_keys = self.keys_that_differ(first, first_today, new_pods)?;
        let settings = self.settings_in(first, first_today.bytes)?;
        let mut keys = self.keys_that_differ(first, first_today, first_in_other)?;
        keys.retain(|key| {
            let effect = settings.by_name.get(key).map(|setting| setting.effect);
            !own_keys.contains(key) && effect != Some(Effect::NextStart)
        });
        self.transplant(first, &keys, first_in_other, new_pods)
    }

    /// The text of `into`, with these settings as `from` has them. It gives `None` unless it reads back as just that.
    fn transplant(
        &self,
        file: &str,
        keys: &BTreeSet<Pointer>,
        from: FileBytes<'_>,
        into: FileBytes<'_>,
    ) -> Option<String> {
        let format = &self.structured.get(file)?.format;
        let parse = |file: FileBytes<'_>| {
            format
                .parse_with_layout(str::from_utf8(file.bytes).ok()?, &self.limits)
                .ok()
        };
        let donor = parse(from)?;
        let mut result = parse(into)?;
        let given = self.settings_in(file, from.bytes)?;
        let present = self.settings_in(file, into.bytes)?;
        for key in keys {
            let new_place = given.by_name.get(key).map(|setting| &setting.place);
            if let Some(old) = present.by_name.get(key)
                && new_place != Some(&old.place)
            {
                remove_setting(&old.place, &mut result.document, &donor.document);
            }
            if let Some(place) = new_place {
                copy_setting(place, &donor, &mut result)?;
            }
        }

        let text = format
            .write_checked(&result.document, &result.layout)
            .ok()?;
        let written = FileBytes {
            bytes: text.as_bytes(),
            ..into
        };
        let is_exact = from.is_secret == into.is_secret
            && self.keys_that_differ(file, into, written)? == *keys
            && self
                .keys_that_differ(file, from, written)?
                .is_disjoint(keys);
        is_exact.then_some(text)
    }

    fn add(&mut self, name: &str, file: FileBytes<'_>) -> Result<(), Findings> {
        let name = FileName::new(name)?;
        if file.is_secret {
            self.files.add_secret(name, SecretValue::new(file.bytes))?;
        } else {
            self.files
                .add_public(name, String::from_utf8_lossy(file.bytes))?;
        }
        Ok(())
    }
}

/// A map that this leaves empty goes too, unless the donor has it.
fn remove_setting(place: &Pointer, document: &mut Value, donor: &Value) {
    let parent = place.parent();
    if let Some(Value::Object(map)) = document.pointer_mut(parent.as_str()) {
        map.remove(&*place.last_key());
        if map.is_empty() && parent.get(donor).is_none() {
            remove_setting(&parent, document, donor);
        }
    }
}

/// A setting that is there already keeps its position, and a new one comes last.
fn copy_setting(place: &Pointer, donor: &Parsed, into: &mut Parsed) -> Option<()> {
    let mut value = &mut into.document;
    let mut layout = &mut into.layout;
    for key in place.keys() {
        let map = value.as_object_mut()?;
        layout = layout.key_mut(&key);
        if !map.contains_key(&*key) {
            layout.position = Some(usize::MAX);
        }
        value = map.entry(key).or_insert(Map::new().into());
    }
    *value = place.get(&donor.document)?.clone();
    let position = layout.position;
    *layout = donor.layout.at(place).clone();
    layout.position = position;
    Some(())
}
