//! Whether protection holds under every spelling that a program takes for one of its own settings.

use std::collections::BTreeMap;

use occ_render::occ_core::format::Format;
use proptest::sample::select;
use serde_json::{Value, json};
use testkit::arbitrary::samples;

use crate::one_file::{file, render, text_of};

/// What a program has read, by the names in its own list.
pub(super) type Settings = BTreeMap<String, String>;

const RESPELLINGS: [fn(&str) -> String; 8] = [
    str::to_owned,
    str::to_uppercase,
    |name| name[..1].to_uppercase() + &name[1..],
    |name| name.replace('e', "E"),
    |name| name.replace('s', "ſ"),
    |name| name.replace('-', "_"),
    |name| name.replace(['-', '_'], ""),
    |name| name[..name.len() - 1].to_owned(),
];

/// Sets each of `changes` under a generated spelling, and has the program `read` the file. Protecting any setting that
/// has changed for it must have the override refused.
pub(super) fn assert_protection_holds(
    format: impl Format + Clone,
    authors: &str,
    changes: Vec<(String, Value)>,
    count: u32,
    read: impl Fn(&str) -> Option<Settings>,
) {
    let defaults = read(authors).unwrap();
    let cases = (
        select(changes),
        0..RESPELLINGS.len(),
        select(vec!["set", "put"]),
    );
    let mut harmful = 0;
    for ((name, value), respelling, field) in samples(cases, count) {
        let slash = if field == "put" { "/" } else { "" };
        let changes = json!({field: {format!("{slash}{}", RESPELLINGS[respelling](&name)): value}});
        let Ok(unprotected) = render(file(format.clone(), authors), changes.clone()) else {
            continue;
        };
        for (changed, value) in read(&text_of(&unprotected)).unwrap_or_default() {
            if defaults.get(&changed) != Some(&value) {
                let protected = file(format.clone(), authors).protect([format!("/{changed}")]);
                assert!(
                    render(protected, changes.clone()).is_err(),
                    "{changes} sets {changed}"
                );
                harmful += 1;
            }
        }
    }
    assert!(
        harmful > count / 3,
        "only {harmful} spellings reached their setting"
    );
}
