//! A changed byte rolls pods. CI runs these under serde_json's `preserve_order` and `arbitrary_precision` too.

use std::{collections::BTreeSet, fs};

use occ_core::model::{Digest, DigestKey, FileSet};
use serde_json::json;

/// The samples of all rendered files are in one folder.
const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../occ-render/tests/golden");

fn golden(name: &str, text: &str) {
    testkit::golden(&format!("{SAMPLES}/{name}"), text).unwrap();
}

fn listing(files: &FileSet) -> String {
    let secret = files
        .secret()
        .iter()
        .map(|(name, content)| (name, content.expose_text().unwrap()));
    let all = files
        .public()
        .iter()
        .map(|(name, text)| (name, text.as_str()))
        .chain(secret)
        .map(|(name, text)| format!("==> {name}\n{text}\n"));
    let secret_digest = files
        .secret_digest(Some(&DigestKey::new([1; 32]).unwrap()))
        .unwrap();
    format!(
        "{}{}\n{secret_digest:?}\n",
        all.collect::<String>(),
        files.public_digest()
    )
}

/// The files of a spec that has only fields of format version 1.
fn listing_of(kind: &str) -> String {
    let mut changes = json!({"policyOverrides": {"rules": {"b": "role:b", "a": "!"}}});
    if ["Nova", "Glance"].contains(&kind) {
        changes["limits"] = json!({"secretRef": null});
    }
    listing(
        crate::services::render(kind, changes, &[])
            .unwrap()
            .rendered()
            .files(),
    )
}

/// Each line of a listing's files, after the names of its file and section.
fn located_lines(listing: &str) -> BTreeSet<String> {
    let mut lines: Vec<&str> = listing.lines().collect();
    // The two digests are last.
    lines.truncate(lines.len() - 2);
    let (mut file, mut section, mut located) = ("", "", BTreeSet::new());
    for line in lines {
        if let Some(name) = line.strip_prefix("==> ") {
            (file, section) = (name, "");
        } else if line.starts_with('[') {
            section = line;
        } else if !line.is_empty() {
            located.insert(format!("{file}{section} {line}"));
        }
    }
    located
}

#[test]
fn services_whose_bytes_were_right_keep_them() {
    for kind in ["Neutron", "Cinder", "Placement"] {
        golden(&format!("{}.txt", kind.to_lowercase()), &listing_of(kind));
    }
}

/// The manual lists these under "Upgrading".
#[test]
fn the_other_services_differ_from_format_version_1_only_where_it_was_wrong() {
    let mut corrections = String::new();
    for kind in ["Keystone", "Nova", "Glance"] {
        let stored = fs::read_to_string(format!("{SAMPLES}/{}.txt", kind.to_lowercase())).unwrap();
        let listing = listing_of(kind);
        let (old, new) = (located_lines(&stored), located_lines(&listing));
        corrections += &format!("==> {kind}\n");
        for line in old.difference(&new) {
            corrections += &format!("- {line}\n");
        }
        for line in new.difference(&old) {
            corrections += &format!("+ {line}\n");
        }
        corrections += &format!("{}\n", Digest::of_bytes(listing));
    }
    golden("corrections.txt", &corrections);
}
