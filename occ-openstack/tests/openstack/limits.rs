//! Input past a limit is refused before it takes much memory.

use occ_openstack::oslo::{
    likely_mistakes,
    policy::{PolicyChecker, PolicyRules},
};
use serde_json::json;
use testkit::within_a_gibibyte;

use crate::services::{manifest, overlay, render, renderer};

#[test]
fn too_much_nesting_in_a_rule() {
    within_a_gibibyte(|| {
        let rules = PolicyRules::from_iter([("a", "(".repeat(16 << 20))]);
        assert_eq!(PolicyChecker::new().check(&rules)[0].code(), "too-deep");
    })
    .unwrap();
}

#[test]
fn a_long_section_name_in_a_services_overrides() {
    within_a_gibibyte(|| {
        let section = "s".repeat(300_000);
        let keys: String = (0..9000).map(|key| format!("k{key} = v\n")).collect();
        let references = format!("k = {}", "$v ".repeat(9000));
        for options in [keys, references] {
            let text = format!("[{section}]\n{options}");
            assert!(likely_mistakes(&text).len() <= 1);
            let refused = render("Keystone", json!({"customConfig": text}), &[]).unwrap_err();
            assert!(refused.iter().any(|finding| finding.code() == "too-large"));
        }
    })
    .unwrap();
}

#[test]
fn more_options_than_an_operator_allows() {
    let changes = json!({"configOverrides": {"keystone.conf": {"a": {"b": 1}}}, "customConfig": "[a]\nc = 1"});
    let manifest = manifest(
        "Keystone",
        changes,
        &[overlay("keystone", "more.conf", "[a]\nd = 1")],
    )
    .unwrap();
    assert!(manifest.render(&renderer().option_limit(3)).is_ok());
    let refused = manifest
        .render(&renderer().option_limit(2))
        .unwrap_err()
        .to_string();
    assert!(
        refused.contains("more.conf") && refused.contains("limit of 2"),
        "{refused}"
    );
}
