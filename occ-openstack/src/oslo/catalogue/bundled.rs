//! The catalogues that this crate ships. `scripts/catalogues` writes them, and
//! `testkit/openstack/catalogue.py` describes their records.

use std::sync::LazyLock;

use super::{
    entry::{Entry, FormerName, Kind},
    index::Catalogue,
};

static CINDER: LazyLock<Catalogue> = LazyLock::new(|| read(include_str!("bundled/cinder.tsv")));
static GLANCE: LazyLock<Catalogue> = LazyLock::new(|| read(include_str!("bundled/glance.tsv")));
static KEYSTONE: LazyLock<Catalogue> = LazyLock::new(|| read(include_str!("bundled/keystone.tsv")));
static NEUTRON: LazyLock<Catalogue> = LazyLock::new(|| read(include_str!("bundled/neutron.tsv")));
static NOVA: LazyLock<Catalogue> = LazyLock::new(|| read(include_str!("bundled/nova.tsv")));
static PLACEMENT: LazyLock<Catalogue> =
    LazyLock::new(|| read(include_str!("bundled/placement.tsv")));

impl Catalogue {
    /// The catalogue of Cinder, Glance, Keystone, Neutron, Nova or Placement in OpenStack 2025.2. `service` is the
    /// name in lower case.
    ///
    /// ```
    /// use occ::oslo::Catalogue;
    ///
    /// let nova = Catalogue::bundled("nova").unwrap();
    /// assert!(nova.is_mutable("DEFAULT", "debug"));
    /// assert!(nova.rules().contains_key("os_compute_api:servers:create"));
    /// ```
    pub fn bundled(service: &str) -> Option<&'static Self> {
        match service {
            "cinder" => Some(&CINDER),
            "glance" => Some(&GLANCE),
            "keystone" => Some(&KEYSTONE),
            "neutron" => Some(&NEUTRON),
            "nova" => Some(&NOVA),
            "placement" => Some(&PLACEMENT),
            _ => None,
        }
    }
}

fn read(records: &str) -> Catalogue {
    let mut catalogue = Catalogue::new();
    let mut rules = Vec::new();
    for record in records.lines() {
        // A record leaves out the empty fields at its end.
        let mut fields: Vec<&str> = record.split('\t').collect();
        fields.resize(9, "");
        match fields[..] {
            ["release", version, ..] => catalogue.release = Some(version.to_owned()),
            [
                "option",
                section,
                key,
                kind,
                flags,
                min,
                max,
                choices,
                former_names,
            ] => {
                let entry = Entry {
                    name: key.to_owned(),
                    kind: kind_named(kind),
                    choices: choices.split_terminator('|').map(Into::into).collect(),
                    min: min.parse().ok(),
                    max: max.parse().ok(),
                    secret: flags.contains("secret"),
                    mutable: flags.contains("mutable"),
                    deprecated_for_removal: flags.contains("deprecated_for_removal"),
                    deprecated_opts: former_names
                        .split_whitespace()
                        .filter_map(former_name)
                        .collect(),
                    ..Entry::default()
                };
                catalogue.add_option(section, entry);
            }
            ["rule", name, default, former_name, ..] => {
                rules.push((name.to_owned(), default.to_owned()));
                if !former_name.is_empty() {
                    catalogue
                        .renamed_rules
                        .entry(former_name.to_owned())
                        .or_default()
                        .push(name.to_owned());
                }
            }
            _ => {}
        }
    }
    catalogue.rules = rules.into_iter().collect();
    catalogue
}

fn kind_named(name: &str) -> Kind {
    match name {
        "boolean" => Kind::Boolean,
        "integer" => Kind::Integer,
        "floating point" => Kind::Float,
        "list" => Kind::List,
        "bounded list" => Kind::BoundedList,
        "dict" => Kind::Dict,
        "uri" => Kind::Uri,
        "multi" => Kind::MultiValued,
        _ => Kind::Text,
    }
}

fn former_name(name: &str) -> Option<FormerName> {
    let (section, key) = name.rsplit_once('.')?;
    Some(FormerName {
        group: Some(section.to_owned()),
        name: Some(key.to_owned()),
    })
}
