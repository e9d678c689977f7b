use std::collections::BTreeMap;

use occ_core::{
    Finding, Findings,
    authorization::PolicyRules,
    diagnostic::closest_name,
    format::{FormatExt, Json, decode, scalar_text, without_bom},
};
use serde::Deserialize;
use serde_json::Value;

use super::{reader::section_name, substitution::references};
use crate::sections::values;

/// A section and a key.
pub(super) type Name = (String, String);

/// The options and policy rules that one release of a service has.
///
/// ```
/// use occ_render::oslo::Catalogue;
///
/// let catalogue = Catalogue::new().with("# Create a server\n#\"os_compute_api:servers:create\": \"role:member\"\n")?;
/// assert_eq!(catalogue.rules()["os_compute_api:servers:create"], "role:member");
/// # Ok::<(), occ_render::occ_core::Findings>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    options: BTreeMap<Name, Entry>,
    /// By former name.
    successors: BTreeMap<Name, Vec<Name>>,
    /// The options whose defaults refer to each option.
    dependants: BTreeMap<Name, Vec<Name>>,
    rules: PolicyRules,
    pub(super) renamed_rules: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Listing {
    options: BTreeMap<String, Group>,
}

#[derive(Deserialize)]
struct Group {
    opts: Vec<Entry>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    dest: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    default: Value,
    /// Each is a value, or a value and its description.
    choices: Vec<Value>,
    min: Option<f64>,
    max: Option<f64>,
    secret: bool,
    deprecated_for_removal: bool,
    deprecated_opts: Vec<FormerName>,
}

#[derive(Clone, Debug, Deserialize)]
struct FormerName {
    group: Option<String>,
    name: Option<String>,
}

fn name(section: &str, key: &str) -> Name {
    (section_name(section).into_owned(), key.replace('-', "_"))
}

impl Catalogue {
    /// A catalogue that knows nothing, and so judges nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds what `oslo-config-generator --format json` or `oslopolicy-sample-generator` printed.
    pub fn with(mut self, generated: &str) -> Result<Self, Findings> {
        let text = without_bom(generated);
        if text.trim_start().starts_with('{') {
            self.add_options(decode(&Json.parse(text)?)?);
        } else {
            self.add_rules(text)?;
        }
        Ok(self)
    }

    /// The policy rules in the service's code.
    pub fn rules(&self) -> &PolicyRules {
        &self.rules
    }

    fn add_options(&mut self, listing: Listing) {
        for (section, entry) in listing
            .options
            .iter()
            .flat_map(|(section, group)| group.opts.iter().map(move |entry| (section, entry)))
        {
            let current = name(section, entry.dest.as_ref().unwrap_or(&entry.name));
            for former in &entry.deprecated_opts {
                let former = name(
                    former.group.as_ref().unwrap_or(section),
                    former.name.as_ref().unwrap_or(&entry.name),
                );
                self.successors.entry(former).or_default().push(current.clone());
            }
            for (section, key) in values(&entry.default)
                .unwrap_or_default()
                .iter()
                .flat_map(|text| references(&current.0, text))
            {
                self.dependants.entry(name(&section, &key)).or_default().push(current.clone());
            }
            self.options.insert(current, entry.clone());
        }
    }

    /// A sample has `#"name": "rule"` for each rule, and `# "old": "rule:new"` for each that was renamed.
    fn add_rules(&mut self, sample: &str) -> Result<(), Finding> {
        let pair = |line: &str| {
            let (name, rule) = line.trim_end().strip_prefix('"')?.strip_suffix('"')?.split_once("\": \"")?;
            Some((name.to_owned(), rule.to_owned()))
        };
        let rules: Vec<_> =
            sample.lines().filter_map(|line| pair(line.strip_prefix('#').unwrap_or(line))).collect();
        if rules.is_empty() {
            let remedy = "give the output of `oslo-config-generator --format json` or of `oslopolicy-sample-generator`";
            return Err(Finding::error("syntax", "this lists neither options nor rules", remedy));
        }
        self.rules =
            self.rules.iter().map(|(name, rule)| (name.clone(), rule.clone())).chain(rules).collect();
        for (former, rule) in sample.lines().filter_map(|line| pair(line.strip_prefix("# ")?)) {
            self.renamed_rules
                .entry(former)
                .or_default()
                .extend(rule.strip_prefix("rule:").map(str::to_owned));
        }
        Ok(())
    }

    /// A backend's section has a name of its own, and the options of one of the catalogue's templates.
    fn entry(&self, section: &str, key: &str) -> Option<&Entry> {
        let is_template =
            |section: &str| section.starts_with("backend") || section.starts_with("glance.store.");
        let from_template =
            || self.options.iter().find(|((section, known), _)| known == key && is_template(section));
        self.options
            .get(&name(section, key))
            .or_else(|| from_template().filter(|_| !self.has_section(section)).map(|(_, entry)| entry))
    }

    fn keys_of(&self, section: &str) -> impl Iterator<Item = &str> {
        let (section, _) = name(section, "");
        self.options
            .range((section.clone(), String::new())..)
            .take_while(move |((known, _), _)| *known == section)
            .map(|((_, key), _)| key.as_str())
    }

    fn has_section(&self, section: &str) -> bool {
        self.keys_of(section).next().is_some()
    }

    pub(super) fn is_secret(&self, section: &str, key: &str) -> bool {
        self.entry(section, key).is_some_and(|entry| entry.secret)
    }

    /// The options that setting this one would change: those that once had its name, and those whose defaults refer to it.
    pub(super) fn reached_from(&self, section: &str, key: &str) -> impl Iterator<Item = &Name> {
        let name = name(section, key);
        self.successors.get(&name).into_iter().chain(self.dependants.get(&name)).flatten()
    }

    pub(super) fn judge(&self, section: &str, key: &str, value: &Value) -> Option<Finding> {
        let Some(entry) = self.entry(section, key) else { return self.unknown(section, key) };
        let texts = values(value).unwrap_or_default();
        if let Some(expected) =
            texts.iter().filter(|text| !text.contains('$')).find_map(|text| entry.refuses(text))
        {
            return Some(Finding::error(
                "invalid-value",
                "the service would fail when it reads this value",
                format!("use {expected}"),
            ));
        }
        if texts.len() > 1 && entry.kind != "multi valued" {
            return Some(Finding::warning(
                "ignored-option",
                "only the last of its values counts",
                "give one, with commas if it is a list",
            ));
        }
        entry.deprecated_for_removal.then(|| {
            Finding::warning("deprecated-option", "this option is going to be removed", "do without it")
        })
    }

    fn unknown(&self, section: &str, key: &str) -> Option<Finding> {
        if let Some((section, key)) = self.successors.get(&name(section, key)).and_then(|all| all.first()) {
            return Some(Finding::warning(
                "deprecated-option",
                "this is a former name",
                format!("use {section}.{key}"),
            ));
        }
        let in_section = || closest_name(key, self.keys_of(section)).map(|key| format!("{section}.{key}"));
        let elsewhere = || {
            let homes =
                self.options.keys().filter(|(_, known)| known == key).map(|(section, _)| section.as_str());
            closest_name(section, homes.clone()).or(homes.min()).map(|section| format!("{section}.{key}"))
        };
        let anywhere = || {
            let last_word = key.rsplit('_').next();
            let kin = self.options.keys().filter(|(_, known)| known.rsplit('_').next() == last_word);
            kin.min_by_key(|(home, known)| (home != section, known.len()))
                .map(|(section, key)| format!("{section}.{key}"))
        };
        let remedy = elsewhere()
            .or_else(in_section)
            .or_else(anywhere)
            .map_or("remove it".to_owned(), |name| format!("did you mean `{name}`?"));
        (!self.options.is_empty()).then(|| {
            Finding::warning("unknown-option", "the service has no such option, so it is ignored", remedy)
        })
    }
}

impl Entry {
    /// What is expected, if `text` is not that.
    fn refuses(&self, text: &str) -> Option<String> {
        let choices: Vec<_> =
            self.choices.iter().filter_map(|choice| scalar_text(choice.get(0).unwrap_or(choice))).collect();
        // The catalogue does not say which choices ignore case.
        if !choices.is_empty() && !choices.iter().any(|choice| choice.eq_ignore_ascii_case(text)) {
            return Some(format!("one of {}", choices.join(", ")));
        }
        let digits = text.trim().replace('_', "");
        let (what, number) = match self.kind.as_str() {
            "boolean value" => {
                let is_boolean = ["true", "false", "yes", "no", "on", "off", "1", "0"]
                    .iter()
                    .any(|word| word.eq_ignore_ascii_case(text));
                return (!is_boolean).then(|| "true or false".into());
            }
            _ if text.is_empty() => return None,
            "integer value" | "port" | "port value" => {
                ("a whole number", digits.parse::<i128>().ok().map(|whole| whole as f64))
            }
            "floating point value" => ("a number", digits.parse::<f64>().ok()),
            "dict value" => return (!text.contains(':')).then(|| "pairs such as a:1,b:2".into()),
            "uri value" => return (!text.contains("://")).then(|| "a URI".into()),
            _ => return None,
        };
        let fits = number.is_some_and(|number| {
            self.min.is_none_or(|min| number >= min) && self.max.is_none_or(|max| number <= max)
        });
        let bound =
            |word, bound: Option<f64>| bound.map(|bound| format!(" {word} {bound}")).unwrap_or_default();
        (!fits).then(|| format!("{what}{}{}", bound("from", self.min), bound("up to", self.max)))
    }
}
