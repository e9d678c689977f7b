use occ_render::{
    Ini, Properties, Toml, Yaml,
    occ_core::{
        files::{ConfigOverrides, File, FileOverride, Files},
        format::{Format, FormatExt, Json, TextLayout},
        model::SecretValue,
    },
    oslo::OsloConfig,
};
use proptest::{collection::btree_map, prelude::*};
use serde_json::{Value, json};
use testkit::arbitrary::{document, seeded, text};

#[test]
fn a_bom_crlf_or_a_missing_final_newline_changes_nothing() {
    let samples: [(&dyn Format, &str); 5] = [
        (&Yaml, "s:\n  a: |-\n    x\n    y\n"),
        (&Ini, "[s]\na = 1\nb = 2\n"),
        (&OsloConfig, "[s]\na = 1\n  more\n"),
        (&Toml, "[s]\na = \"\"\"x\ny\"\"\"\n"),
        (&Properties, "a = 1\\\n  2\nb = 3\n"),
    ];
    for (format, text) in samples {
        for variant in [
            format!("\u{feff}{text}"),
            text.replace('\n', "\r\n"),
            text.trim_end().into(),
        ] {
            assert_eq!(
                format.parse(&variant).unwrap(),
                format.parse(text).unwrap(),
                "{variant:?}"
            );
        }
    }
}

#[test]
fn bad_text_is_refused_with_its_line_and_without_its_values() {
    let samples: [(&dyn Format, &str, usize); 13] = [
        (&Yaml, "a: hunter2\na: hunter2\n", 2),
        (&Yaml, "a: 1\nb: !tag hunter2\n", 2),
        (&Yaml, "a: 1\nb: !!int hunter2\n", 2),
        (&Yaml, "a: 1\nb: .inf\n", 2),
        (&Ini, "[s]\nhunter2\nb = 2\n", 2),
        (&Ini, "[s]\n\na = hunter2\\\nb = 2\n", 3),
        (&Ini, "[s] hunter2\n", 1),
        (&OsloConfig, "# x\na = hunter2\n[s]\n", 2),
        (&OsloConfig, "[s]\ra = 1\r\r  hunter2\r", 4),
        (&OsloConfig, "[s]\n= hunter2\n", 2),
        (&Toml, "a = 1\nb = hunter2\n", 2),
        (&Toml, "a = 1\na = 'hunter2'\n", 2),
        (&Properties, "a = 1\nb = C:\\users\\hunter2\n", 2),
    ];
    for (format, text, line) in samples {
        let refused = format.parse(text).unwrap_err();
        assert_eq!(refused[0].line(), Some(line), "{text:?}: {refused}");
        assert!(!refused.to_string().contains("hunter2"), "{refused}");
    }
}

#[test]
fn yaml_merges_anchors_and_reads_one_document() {
    assert_eq!(
        Yaml.parse("a: &a {x: 1, y: 1}\nb: {<<: *a, y: 2}\n")
            .unwrap()["b"],
        json!({"x": 1, "y": 2})
    );
}

#[test]
fn yaml_may_expand_to_its_limit_and_not_past_it() {
    let copies = |count| {
        format!(
            "- &a {}\n{}",
            "x".repeat((1 << 20) - 40),
            "- *a\n".repeat(count)
        )
    };
    assert!(Yaml.parse(&copies(63)).is_ok());
    assert_eq!(Yaml.parse(&copies(64)).unwrap_err()[0].code(), "too-large");
    for deep in [
        "[".repeat(1 << 20),
        "[\"]\",".repeat(1 << 18),
        "- ".repeat(65),
    ] {
        assert_eq!(Yaml.parse(&deep).unwrap_err()[0].code(), "too-deep");
    }
}

#[test]
fn ini_holds_leading_keys_repeats_and_verbatim_values() {
    let document = json!({"top": "1", "s": {"a": ["\"x\" y", "c:\\d ; e"], "empty": ""}});
    let text = "top = 1\n\n[s]\na = \"x\" y\na = c:\\d ; e\nempty =\n";
    assert_eq!(
        (Ini.parse(text).unwrap(), Ini.print(&document).unwrap()),
        (document, text.into())
    );
    assert!(
        Ini.print(&json!({"s": {"path": "a", "Path": "b"}}))
            .is_err()
    );
}

#[test]
fn toml_keeps_dates_and_refuses_null() {
    let text = "at = 1979-05-27T07:32:00Z\n";
    assert_eq!(Toml.print(&Toml.parse(text).unwrap()).unwrap(), text);
    assert_eq!(
        Toml.print(&json!({"a": [null]})).unwrap_err()[0].place(),
        Some("/a/0")
    );
}

#[test]
fn properties_read_and_write_as_java_does() {
    let read = Properties
        .parse("! note\na.b\\ c : x\\\n   y\nbare\nspaced  z \ncrab=\\uD83E\\uDD80\\q\n")
        .unwrap();
    assert_eq!(
        read,
        json!({"a.b c": "xy", "bare": "", "spaced": "z ", "crab": "🦀q"})
    );
    assert_eq!(
        Properties.print(&json!({"k=": " é\n", "n": 1e6})).unwrap(),
        "k\\==\\ \\u00E9\\n\nn=1000000\n"
    );
}

#[test]
fn secrets_protection_lines_and_typed_reads_work_in_every_format() {
    let nested = json!({"s": {"port": 80, "data": "ours"}});
    let samples = [
        (
            File::new("f", Yaml).layer("defaults", &nested),
            "/s",
            "s:\n  data: theirs\n",
        ),
        (
            File::new("f", Toml).layer("defaults", &nested),
            "/s",
            "[s]\ndata = 'theirs'\n",
        ),
        (
            File::new("f", Ini).layer("defaults", &nested),
            "/s",
            "[s]\ndata = theirs\n",
        ),
        (
            File::new("f", OsloConfig).layer("defaults", &nested),
            "/s",
            "[S]\ndata = theirs\n",
        ),
        (
            File::new("f", Properties).layer("defaults", &nested["s"]),
            "",
            "\ndata = theirs\n",
        ),
    ];
    for (file, parent, replacement) in samples {
        let file = file
            .protect([format!("{parent}/data")])
            .secret(format!("{parent}/key"), Ok(SecretValue::new("hunter2")));
        let rendered = Files::new().file(file.clone()).render().unwrap();
        assert_eq!(
            rendered.get::<u16>("f", &format!("{parent}/port")).unwrap(),
            80
        );
        assert!(
            rendered.files().secret()["f"]
                .expose_text()
                .unwrap()
                .contains("hunter2")
        );
        assert!(rendered.explain().contains("/key = (hidden)"));

        let overrides = ConfigOverrides::new().with("f", FileOverride::new().replace(replacement));
        let refused = Files::new()
            .file(file)
            .overrides("user", &overrides)
            .render()
            .unwrap_err();
        assert_eq!(
            (refused[0].code(), refused[0].line()),
            ("protected-key", Some(2)),
            "{refused}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn what_is_written_reads_back(document in document(), flat in btree_map(text(), text(), 0..3), section in text()) {
        let (table, flat) = (json!({"root": document}), Value::from_iter(flat));
        for (format, document) in [(&Yaml as &dyn Format, &document), (&Toml, &table), (&Properties, &flat)] {
            prop_assert_eq!(&format.parse(&format.print(document)?)?, document);
        }
        let sections = json!({section: flat});
        for format in [&Ini as &dyn Format, &OsloConfig] {
            if let Ok(written) = format.write(&sections, &TextLayout::default()) {
                prop_assert_eq!(&format.parse(&written)?, &sections, "{:?}", written);
            }
        }
    }
}

#[test]
fn formats_can_be_chosen_by_name_for_a_file_and_within_it() {
    let formats = occ_render::formats();
    let file = File::new("f", formats.by_name.get("oslo").unwrap().clone())
        .layer("defaults", &json!({"S": {"extra": "{a: 1}"}}));
    let rules = [occ_render::occ_core::drift::Rule::embedded(
        "/f/s/extra",
        "yaml",
    )];
    let rendered = Files::new()
        .file(file)
        .formats(formats)
        .drift_rules(rules)
        .render()
        .unwrap();
    let (desired, live) = (
        rendered.files().to_document(),
        json!({"f": "[s]\nextra = { a : 1 }\n"}),
    );
    assert!(rendered.differ().diff(&desired, &live).report.is_in_sync());
}

#[test]
fn an_oslo_key_that_would_become_a_header_is_read_but_not_written() {
    let document = OsloConfig.parse("[s]\n\u{1e}[database:]\n").unwrap();
    assert_eq!(document, json!({"s": {"[database": "]"}}));
    assert_eq!(
        OsloConfig
            .write(&document, &TextLayout::default())
            .unwrap_err()[0]
            .code(),
        "unwritable"
    );
}

proptest! {
    #![proptest_config(seeded(3000))]

    /// The first release read with serde_yaml, and a value of another type would roll pods.
    #[test]
    fn a_yaml_scalar_has_the_type_that_serde_yaml_gives_it(
        scalar in "(!!str |!!int |!!float )?([-+]?(0[xob]?|\\.)?[0-9a-f._]{0,4}([eE][-+]?[0-9]{1,3})?|[Tt]rue|NULL|no|~|inf|[0-9]{18,42})"
    ) {
        let text = format!("[{scalar} ]");
        if let Ok(theirs) = serde_yaml::from_str::<Value>(&text) && let Ok(ours) = Yaml.parse(&text) {
            prop_assert_eq!(ours, theirs);
        } else if !scalar.starts_with('!') && scalar.len() < 18 && scalar != "-" {
            prop_assert!(false, "{} is refused", text);
        }
    }
}

#[test]
fn what_only_looks_like_json_is_refused_with_its_cause() {
    for (text, cause) in [
        ("", "is empty"),
        ("{\n  // the port\n  \"port\": 80\n}", "comment"),
        ("{\n  \"ratio\": NaN,\n  \"port\": 80\n}", "finite"),
        ("{\"port\": }", "correct the syntax"),
    ] {
        let findings = Json.parse(text).unwrap_err();
        assert!(findings[0].remedy().contains(cause), "{findings}");
    }
}

#[test]
fn what_a_web_page_has_left_in_a_text_is_named() {
    let cases: [(&dyn Format, &str); 3] = [
        (&Json, "{\"a\": 1,\n\"b\": 2}"),
        (&Yaml, "a: 1\nb: 2\n"),
        (&Toml, "a = 1\nb = 2\n"),
    ];
    for (format, text) in cases {
        let findings = format.parse(&format!("```\n{text}\n```")).unwrap_err();
        assert!(findings[0].remedy().contains("backticks"), "{findings}");
        let findings = format.parse(&text.replace(" 1", "\u{a0}1")).unwrap_err();
        let remedy = findings[0].remedy();
        assert!(remedy.contains("line 1 has a no-break space"), "{findings}");
    }
}
