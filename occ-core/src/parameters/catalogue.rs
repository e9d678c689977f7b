//! The settings of one file, by name.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use serde_json::Value;

use super::{Effect, Parameter, Units};
use crate::{
    Finding, Findings,
    format::{Format, decode, has_repeated_maps},
    merge::setting_at,
    model::{Pointer, fits_glob},
};

/// The settings that one file may have. Give it to [`File::parameters`](crate::files::File::parameters). Cloning is
/// cheap, so build it once. The [module's page](super) has an example.
///
/// A name is a key of the file's top level, such as `work_mem`, or a path, such as `/server/port`. Within a key, `*`
/// stands for any text.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Parameters(pub(super) Arc<Tables>);

#[derive(Clone, Debug, Default)]
pub(super) struct Tables {
    pub(super) by_name: BTreeMap<Pointer, Parameter>,
    /// The setting that each name and alias stands for.
    names: BTreeMap<Pointer, Pointer>,
    /// The same in [loose spelling](loosely), for formats in which case or dashes do not count.
    loose_names: BTreeMap<String, Pointer>,
    /// The names that have a `*`.
    patterns: Vec<Pointer>,
    pub(super) units: Units,
    pub(super) allows_unknown: bool,
}

/// A catalogue's entry for a place in a document.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Listed<'a> {
    pub(crate) parameter: &'a Parameter,
    /// The setting's usual name, if the place is just another name for it. That is not so for a place that fits a
    /// pattern, or for `skip_name_resolve`, which sets `name_resolve` to the opposite.
    pub(crate) same_as: Option<&'a Pointer>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct CatalogueData {
    #[serde(default)]
    units: Units,
    #[serde(default)]
    allow_unknown: bool,
    parameters: BTreeMap<String, Parameter>,
}

impl Parameters {
    /// A catalogue with no settings yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a catalogue that is written as data.
    ///
    /// ```
    /// use occ::parameters::{Effect, Parameters};
    /// use serde_json::json;
    ///
    /// let parameters = Parameters::from_data(&json!({
    ///     "units": "redis",
    ///     "parameters": {"maxmemory": {"type": "integer", "unit": "b", "min": 0, "effect": "reload"}},
    /// }))?;
    /// assert_eq!(parameters.get("maxmemory").unwrap().effect(), Effect::Reload);
    /// # Ok::<(), occ::Findings>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a field is unknown or malformed, or if a setting has a unit that `units` lacks.
    pub fn from_data(data: &Value) -> Result<Self, Findings> {
        let data: CatalogueData = decode(data)?;
        let mut parameters = Self::new().units(data.units);
        parameters.tables().allows_unknown = data.allow_unknown;
        for (name, parameter) in data.parameters {
            parameters = parameters.with(&name, parameter);
        }
        parameters.checked()
    }

    /// Adds a setting, in place of any with that name.
    pub fn with(self, name: &str, parameter: Parameter) -> Self {
        self.with_place(place_of(name), parameter)
    }

    pub(super) fn with_place(mut self, place: Pointer, parameter: Parameter) -> Self {
        let tables = self.tables();
        if place.as_str().contains('*') && !tables.by_name.contains_key(&place) {
            tables.patterns.push(place.clone());
        }
        for alias in &parameter.aliases {
            // An alias is a key beside the setting, unless it is a path.
            let alias = alias.parse().unwrap_or_else(|_| place.parent().join(alias));
            tables
                .loose_names
                .entry(loosely(&alias))
                .or_insert(alias.clone());
            tables.names.entry(alias).or_insert(place.clone());
        }
        tables.loose_names.insert(loosely(&place), place.clone());
        tables.names.insert(place.clone(), place.clone());
        tables.by_name.insert(place, parameter);
        self
    }

    /// Changes a setting, as in `.change("wal_level", Parameter::one_way)`.
    ///
    /// # Errors
    ///
    /// Fails if the catalogue has no setting of that name.
    pub fn change(
        self,
        name: &str,
        change: impl FnOnce(Parameter) -> Parameter,
    ) -> Result<Self, Finding> {
        let place = place_of(name);
        let Some(parameter) = self.0.by_name.get(&place).cloned() else {
            let remedy = self.suggestion_for(&place);
            let remedy = remedy.unwrap_or_else(|| "add it with `with`".to_owned());
            let message = "the catalogue has no such setting";
            return Err(Finding::error("unknown-parameter", message, remedy).at(name));
        };
        Ok(self.with_place(place, change(parameter)))
    }

    /// Says which units the program accepts.
    pub fn units(mut self, units: Units) -> Self {
        self.tables().units = units;
        self
    }

    /// Accepts settings that the catalogue lacks. A change of one needs a restart, and a name that is close to a known
    /// one gets a warning.
    pub fn allow_unknown(mut self) -> Self {
        self.tables().allows_unknown = true;
        self
    }

    /// The setting with this name or alias.
    pub fn get(&self, name: &str) -> Option<&Parameter> {
        self.0.by_name.get(self.0.names.get(&place_of(name))?)
    }

    pub(crate) fn has_setting_for_the_next_start(&self) -> bool {
        let mut all = self.0.by_name.values();
        all.any(|parameter| parameter.effect == Effect::NextStart)
    }

    /// For each setting that has aliases, all of its names.
    pub(crate) fn names_of_settings_with_aliases(&self) -> Vec<Vec<Pointer>> {
        let mut by_usual_name: BTreeMap<&Pointer, Vec<Pointer>> = BTreeMap::new();
        for (name, usual_name) in &self.0.names {
            if name != usual_name {
                let names = by_usual_name
                    .entry(usual_name)
                    .or_insert_with(|| vec![usual_name.clone()]);
                names.push(name.clone());
            }
        }
        by_usual_name.into_values().collect()
    }

    fn tables(&mut self) -> &mut Tables {
        Arc::make_mut(&mut self.0)
    }

    /// Refuses an imported catalogue that could not judge a value.
    pub(super) fn checked(self) -> Result<Self, Findings> {
        let mut findings = Findings::new();
        for (name, parameter) in &self.0.by_name {
            if let Err(finding) = parameter.base_unit(&self.0.units) {
                findings.push(finding.at(name));
            }
        }
        findings.into_warnings()?;
        Ok(self)
    }

    /// Finds the entry for a place, under any spelling that the format takes for the same setting.
    pub(crate) fn look_up(&self, place: &Pointer, format: &dyn Format) -> Option<Listed<'_>> {
        if let Some(listed) = self.named(place) {
            return Some(listed);
        }
        let is_index = |key: &str| key.parse::<usize>().is_ok();
        if has_repeated_maps(format) && place.keys().any(|key| is_index(&key)) {
            let in_any_item = Pointer::from_iter(place.keys().filter(|key| !is_index(key)));
            if let Some(listed) = self.look_up(&in_any_item, format) {
                return Some(listed.under_its_own_name());
            }
        }
        if let Some(keys) = format.keys() {
            let setting = setting_at(place, keys);
            if let Some(name) = self.0.loose_names.get(&loosely(place))
                && setting_at(name, keys) == setting
            {
                return self.named(name);
            }
            if let Some(name) = self.0.loose_names.get(&loosely(&setting))
                && setting_at(name, keys) == setting
            {
                return self.named(name).map(Listed::under_its_own_name);
            }
        }
        let pattern = self
            .0
            .patterns
            .iter()
            .find(|pattern| fits(pattern, place))?;
        self.named(pattern).map(Listed::under_its_own_name)
    }

    fn named(&self, name: &Pointer) -> Option<Listed<'_>> {
        let usual_name = self.0.names.get(name)?;
        Some(Listed {
            parameter: self.0.by_name.get(usual_name)?,
            same_as: Some(usual_name),
        })
    }

    /// A remedy that names the setting which was likely meant.
    pub(super) fn suggestion_for(&self, place: &Pointer) -> Option<String> {
        let (parent, key) = place.split_last()?;
        let mut siblings = Vec::new();
        let mut namesake = None;
        for name in self.0.by_name.keys() {
            match name.split_last() {
                Some((its_parent, its_key)) if its_parent == parent => siblings.push(its_key),
                Some((_, its_key)) if its_key == key => namesake = Some(name),
                _ => {}
            }
        }
        let siblings = siblings.iter().map(AsRef::as_ref);
        match crate::diagnostic::closest_name(&key, siblings) {
            Some(close) => Some(format!("did you mean `{close}`?")),
            None => Some(format!("did you mean `{}`?", namesake?)),
        }
    }
}

impl Listed<'_> {
    fn under_its_own_name(mut self) -> Self {
        self.same_as = None;
        self
    }
}

fn place_of(name: &str) -> Pointer {
    name.parse().unwrap_or_else(|_| Pointer::root().join(name))
}

/// A name in lower case, with `_` for `-`.
fn loosely(name: &Pointer) -> String {
    name.as_str().to_lowercase().replace('-', "_")
}

fn fits(pattern: &Pointer, place: &Pointer) -> bool {
    let mut pairs = pattern.keys().zip(place.keys());
    pattern.keys().count() == place.keys().count()
        && pairs.all(|(glob, key)| fits_glob(&glob, &key))
}
