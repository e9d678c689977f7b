//! Input past a limit is refused before it takes much memory.

use std::process::Command;

use occ_render::{
    Ini, Properties, Toml, Yaml,
    occ_core::{
        authorization::PolicyRules,
        format::{Format, FormatExt, Json},
        merge::{Layer, Layers},
    },
    olm::Bundle,
    oslo::{OsloConfig, OsloPolicy, policy::PolicyChecker},
};
use serde_json::{Value, json};

use crate::services::{manifest, overlay, render, renderer};

const TEXT_LIMIT: usize = 16 << 20;

/// As many copies as the limit on text allows.
fn filled(start: &str, piece: &str) -> String {
    start.to_owned() + &piece.repeat((TEXT_LIMIT - start.len()) / piece.len())
}

/// Runs `work` in a process of its own, in which an allocation past 1 GiB fails.
fn within_a_gibibyte(work: impl FnOnce()) {
    if std::env::var_os("OCC_CAPPED").is_some() {
        return work();
    }
    let output = Command::new("sh")
        .args(["-c", r#"ulimit -v 1048576 && exec "$0" --exact "$1""#])
        .arg(std::env::current_exe().unwrap())
        .arg(std::thread::current().name().unwrap())
        .env("OCC_CAPPED", "1")
        .output()
        .unwrap();
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"),
        "{output:?}"
    );
}

#[test]
fn too_much_text() {
    within_a_gibibyte(|| {
        let text = "\n".repeat(TEXT_LIMIT + 1);
        for format in [
            &Json as &dyn Format,
            &Yaml,
            &Toml,
            &Ini,
            &Properties,
            &OsloConfig,
            &OsloPolicy,
        ] {
            assert_eq!(format.parse(&text).unwrap_err()[0].code(), "too-large");
        }
        assert_eq!(
            Bundle::read_all(text.as_bytes()).unwrap_err()[0].code(),
            "too-large"
        );
    });
}

#[test]
fn too_much_nesting() {
    within_a_gibibyte(|| {
        let cases: [(&dyn Format, _); _] = [
            (&Json, filled("", "[")),
            (&Yaml, filled("", "{")),
            (&Yaml, filled("", "- ")),
            (&Yaml, filled("a: [x 'y, ", "[")),
            (&Yaml, filled("", "? - ")),
            (&Toml, filled("a = ", "[")),
            (&Toml, format!("a = {}{}", "[".repeat(64), "]".repeat(64))),
            (&Toml, format!("{}a = 1", "a.".repeat(1000))),
        ];
        for (format, text) in cases {
            assert_eq!(
                format.parse(&text).unwrap_err()[0].code(),
                "too-deep",
                "{}",
                &text[..9]
            );
        }
        let rules = PolicyRules::from_iter([("a", filled("", "("))]);
        assert_eq!(PolicyChecker::new().check(&rules)[0].code(), "too-deep");
    });
}

#[test]
fn too_many_yaml_values() {
    within_a_gibibyte(|| {
        let doubling = (1..40).map(|level| format!("- &a{level} [*a{0}, *a{0}]\n", level - 1));
        let aliases = format!(
            "- &a0 {{k: {}}}\n{}",
            "x".repeat(200),
            doubling.collect::<String>()
        );
        for text in [
            filled("[", "0,"),
            filled("[", "[],"),
            filled("", "-\n"),
            filled("", "- a:\n"),
            aliases,
        ] {
            assert_eq!(
                Yaml.parse(&text).unwrap_err()[0].code(),
                "too-large",
                "{}",
                &text[..9]
            );
        }
    });
}

#[test]
fn a_long_name_over_many_keys() {
    within_a_gibibyte(|| {
        let name = "n".repeat(300_000);
        let keys: Value = (0..9000).map(|key| (format!("k{key}"), "v")).collect();
        let document = json!({&name: keys});
        let lines = |separator: &str| -> String {
            (0..9000)
                .map(|key| format!("k{key}{separator}\"v\"\n"))
                .collect()
        };
        let section = format!("[{name}]\n{}", lines(" = "));
        let yaml = format!("? {name}\n: {{{}}}", lines(": ").replace('\n', ","));
        let texts: [(Box<dyn Format>, _); _] = [
            (Box::new(Json), document.to_string()),
            (Box::new(Yaml), yaml.clone()),
            (Box::new(OsloPolicy), yaml),
            (Box::new(Toml), section.clone()),
            (Box::new(Ini), section.clone()),
            (Box::new(OsloConfig), section),
        ];
        for (format, text) in texts {
            let layers = Layers::in_format(format).layer("defaults", &json!({}));
            for layer in [Layer::text("user", &text), Layer::new("user", &document)] {
                let refused = layers.clone().push(layer.overriding()).merge().unwrap_err();
                assert_eq!(refused[0].code(), "too-large");
            }
        }
    });
}

#[test]
fn a_long_section_name_in_a_services_overrides() {
    within_a_gibibyte(|| {
        let section = "s".repeat(300_000);
        let keys: String = (0..9000).map(|key| format!("k{key} = v\n")).collect();
        let references = format!("k = {}", "$v ".repeat(9000));
        for options in [keys, references] {
            let text = format!("[{section}]\n{options}");
            assert!(OsloConfig::warnings(&text).len() <= 1);
            let refused = render("Keystone", json!({"customConfig": text}), &[]).unwrap_err();
            assert!(refused.iter().any(|finding| finding.code() == "too-large"));
        }
    });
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
