//! Input past a limit is refused before it takes much memory.

use occ_render::{
    Ini, Properties, Toml, Yaml,
    occ_core::{
        files::File,
        format::{Format, FormatExt, Json},
        merge::Layer,
    },
    olm::Bundle,
    oslo::{OsloConfig, OsloPolicy},
};
use serde_json::{Value, json};

use testkit::within_a_gibibyte;

const TEXT_LIMIT: usize = 16 << 20;

/// As many copies as the limit on text allows.
fn filled(start: &str, piece: &str) -> String {
    start.to_owned() + &piece.repeat((TEXT_LIMIT - start.len()) / piece.len())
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
            Bundle::read_all(text.as_bytes(), &Default::default()).unwrap_err()[0].code(),
            "too-large"
        );
    })
    .unwrap();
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
    })
    .unwrap();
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
    })
    .unwrap();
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
            let layers = File::new("app", format).layer("defaults", &json!({}));
            for layer in [Layer::text("user", &text), Layer::new("user", &document)] {
                let refused = layers.clone().push(layer.overriding()).merge().unwrap_err();
                assert_eq!(refused[0].code(), "too-large");
            }
        }
    })
    .unwrap();
}
