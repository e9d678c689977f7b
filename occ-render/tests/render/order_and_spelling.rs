//! What a text says beyond its values survives merging, overrides and hand edits.

use occ_render::{
    Dialect, Ini, Properties, Toml, Yaml, YamlDocuments, formats,
    occ_core::{
        Limits,
        drift::{Differ, Rule},
        files::File,
        format::{Format, FormatExt, Ordered, TextLayout},
    },
};
use proptest::prelude::*;
use serde_json::json;
use testkit::arbitrary::{document, seeded};

use crate::one_file::{NAME, file, refusal, render, text_after, text_of, warnings};

const SECTIONS: &str = "[peaks]\nz = 1\na = 2\n\n[fallback]\nm = 3\n";

#[test]
fn a_changed_key_keeps_its_place_and_a_new_one_goes_last_in_its_section() {
    let changes = json!({"set": {"peaks": {"z": 9, "b": 4}, "added": {"k": 5}}});
    let expected = "[peaks]\nz = 9\na = 2\nb = 4\n\n[fallback]\nm = 3\n\n[added]\nk = 5\n";
    assert_eq!(text_after(file(Ini, SECTIONS), changes.clone()), expected);
    assert_eq!(text_after(file(Toml, SECTIONS), changes.clone()), expected);
    assert_eq!(
        text_after(file(Dialect::python_ini(), SECTIONS), changes),
        expected
    );
}

#[test]
fn a_replacement_and_a_hand_edit_keep_their_own_order() {
    let typed = || File::new(NAME, Ini).layer("defaults", &json!({"peaks": {"z": 1, "a": 2}}));
    assert_eq!(text_after(typed(), json!({})), "[peaks]\na = 2\nz = 1\n");
    assert_eq!(text_after(typed(), json!({"replace": SECTIONS})), SECTIONS);

    let rendered = render(typed(), json!({})).unwrap();
    let edited = rendered.with_live(&json!({NAME: format!("# mine\n{SECTIONS}")}), None);
    assert_eq!(text_of(&edited.unwrap()), SECTIONS);
}

#[test]
fn a_changed_order_is_drift_only_where_order_is_kept() {
    let is_in_sync = |file: File, live: &str| {
        let rendered = render(file, json!({})).unwrap();
        let (desired, live) = (rendered.files().to_document(), json!({NAME: live}));
        rendered.differ().diff(&desired, &live).report.is_in_sync()
    };
    assert!(is_in_sync(file(Ini, "z=1\na=2"), "# note\nz = 1\na = 2\n"));
    assert!(!is_in_sync(file(Ini, "z=1\na=2"), "a=2\nz=1"));
    assert!(is_in_sync(file(Yaml, "z: 1\na: 2"), "z: 1\na: 2"));
    assert!(!is_in_sync(file(Ordered(Yaml), "z: 1\na: 2"), "a: 2\nz: 1"));
    assert!(!is_in_sync(file(Yaml, "debug: no"), "debug: 'no'"));
}

#[test]
fn under_an_embedded_rule_only_the_order_of_sections_counts() {
    let differ = Differ::new([Rule::embedded("", "ini")], &formats()).unwrap();
    let is_in_sync = |live: &str| {
        differ
            .diff(&json!(SECTIONS), &json!(live))
            .report
            .is_in_sync()
    };
    assert!(is_in_sync("[peaks]\na = 2\nz = 1\n[fallback]\nm = 3\n"));
    assert!(!is_in_sync("[fallback]\nm = 3\n[peaks]\nz = 1\na = 2\n"));
}

#[test]
fn yaml_and_properties_are_sorted_unless_the_author_asks() {
    assert_eq!(
        text_after(file(Yaml, "z: 1\na: 2"), json!({})),
        "a: 2\nz: 1\n"
    );
    assert_eq!(
        text_after(file(Ordered(Yaml), "z: 1\na: 2"), json!({})),
        "z: 1\na: 2\n"
    );
    assert_eq!(
        text_after(file(Properties, "z=1\na=2"), json!({})),
        "a=2\nz=1\n"
    );
    assert_eq!(
        text_after(file(Ordered(Properties), "z=1\na=2"), json!({})),
        "z=1\na=2\n"
    );
}

#[test]
fn yaml_scalars_keep_their_spelling_until_they_are_set() {
    let text = "debug: no\nmode: 0644\nports:\n  80: http\nrooms: !include rooms.yaml\nversion: 1.10\nword: \"no\"\n";
    assert_eq!(text_after(file(Yaml, text), json!({})), text);
    let changed = text_after(file(Yaml, text), json!({"set": {"debug": "no"}}));
    assert_eq!(changed, text.replace("debug: no", "debug: \"no\""));
}

#[test]
fn a_flat_text_keeps_the_type_of_a_bare_yaml_scalar() {
    for (before, given, after) in [
        ("yes", "false", "false"),
        ("yes", "no", "no"),
        ("0644", "0600", "0600"),
        ("1.10", "1.20", "1.20"),
        ("yes", "maybe", "maybe"),
        ("yes", "!include a", "\"!include a\""),
        ("yes", "no # b", "\"no # b\""),
        ("'yes'", "false", "\"false\""),
    ] {
        let yaml = file(Yaml, &format!("a: {before}"));
        let text = text_after(yaml, json!({"setFlat": {"a": given}}));
        assert_eq!(text, format!("a: {after}\n"));
    }
}

#[test]
fn parts_that_readers_disagree_on_get_a_finding() {
    assert_eq!(
        warnings(file(Ini, "[app]\nneeds =\n  tool>=1\n"), json!({})),
        ["indented-line"]
    );
    assert_eq!(
        warnings(file(Ini, "[app]\nport = 80 # for now\n"), json!({})),
        ["inline-comment"]
    );
    let peers = "[Peer]\nKey = a\n\n[Peer]\nKey = b\n";
    assert_eq!(warnings(file(Ini, peers), json!({})), ["repeated-section"]);
    assert_eq!(text_after(file(Ini, peers), json!({})), peers);
    assert_eq!(
        warnings(file(Ini, ""), json!({"set": {"s": {"k": "a#b"}}})),
        ["ambiguous-value"]
    );
    assert_eq!(
        refusal(file(Properties, "a=1\n#---\na=2\n"), json!({})),
        "syntax"
    );
}

#[test]
fn a_stray_byte_order_mark_or_a_tab_is_named() {
    let joined = YamlDocuments.parse("a: 1\n---\n\u{feff}b: 2\nc: 3\n");
    match joined {
        Ok(documents) => assert_eq!(documents[1], json!({"b": 2, "c": 3})),
        Err(findings) => assert!(
            findings.to_string().contains("byte-order mark"),
            "{findings}"
        ),
    }
    let indented = Yaml.parse("a:\n\tb: 1\n").unwrap_err();
    assert!(indented.to_string().contains("tab"), "{indented}");
}

#[test]
fn a_toml_time_is_written_with_its_seconds() {
    assert_eq!(
        text_after(file(Toml, "at = 07:32\n"), json!({})),
        "at = 07:32:00\n"
    );
}

proptest! {
    #![proptest_config(seeded(1000))]

    /// The first release sorted every text, so one that was sorted already must keep its bytes.
    #[test]
    fn sorted_toml_keeps_its_bytes(document in document()) {
        let sorted = Toml.print(&json!({"root": document}))?;
        let parsed = Toml.parse_with_layout(&sorted, &Limits::default())?;
        prop_assert_eq!(&Toml.write(&parsed.document, &parsed.layout)?, &sorted);
        prop_assert_eq!(Toml.write(&parsed.document, &TextLayout::default())?, sorted);
    }
}
