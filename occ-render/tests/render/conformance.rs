//! The conformance suite passes our formats, and fails a first attempt.

use occ_render::{
    Dialect, HadoopXml, Ini, Properties, Toml, Yaml,
    dialect::{Names, Quoting, Separator},
    formats,
    occ_core::{
        Finding, Findings, Limits,
        files::File,
        format::{Detail, Format, Json, Ordered, Parsed, TextLayout, conformance},
    },
};
use serde_json::{Value, json};

use crate::one_file::{file, refusal, text_after};

#[test]
fn every_format_conforms() {
    let flat = json!({"name": "a", "zone": "b"});
    let with_sections = json!({"main": flat, "other": {"name": "c"}});
    let formats = formats();
    for name in formats.by_name.keys().map(String::as_str) {
        let sample = match name {
            "pg-hba" => json!({"rules": ["local all app peer", "host all all all reject"]}),
            "oslo-policy" => json!({"name": "role:a", "zone": "role:b"}),
            "xml" => json!({"root": with_sections}),
            "yaml-documents" => json!([flat, with_sections]),
            "postgresql" | "rabbitmq" | "redis" | "env" | "hadoop-xml" | "properties" => {
                flat.clone()
            }
            _ => with_sections.clone(),
        };
        if let Err(findings) = conformance::check(formats.by_name.get(name).unwrap(), &sample) {
            panic!("{name}:\n{findings}");
        }
    }
    let ordered: [&dyn Format; 3] = [&Ordered(Json), &Ordered(Yaml), &Ordered(Properties)];
    for format in ordered {
        conformance::check(format, &flat).unwrap();
    }
    for format in [&Ini as &dyn Format, &Toml, &HadoopXml, &Dialect::new("own")] {
        conformance::check(format, &flat).unwrap();
    }
}

/// It escapes nothing, splits at line feeds alone, and quotes a bad line.
#[derive(Debug)]
struct FirstAttempt;

impl Format for FirstAttempt {
    fn name(&self) -> &str {
        "first-attempt"
    }

    fn read(&self, text: &str, _: &Limits, _: Detail) -> Result<Parsed, Findings> {
        let mut document = json!({});
        for line in text.split('\n').filter(|line| !line.is_empty()) {
            let Some((key, value)) = line.split_once('=') else {
                return Err(Finding::error("syntax", format!("bad line {line}"), "mend it").into());
            };
            document[key] = value.into();
        }
        Ok(Parsed::new(document, TextLayout::default()))
    }

    fn write(&self, document: &Value, _: &TextLayout) -> Result<String, Findings> {
        let mut text = String::new();
        for (key, value) in document.as_object().unwrap() {
            text += &format!("{key}={}\n", value.as_str().unwrap());
        }
        Ok(text)
    }
}

#[test]
fn the_suite_finds_each_mistake_of_a_first_attempt() {
    let findings = conformance::check(&FirstAttempt, &json!({"name": "a"})).unwrap_err();
    let broken_rules: Vec<&str> = findings.iter().flat_map(Finding::place).collect();
    assert_eq!(
        broken_rules,
        [
            "a value is read back or refused",
            "a key is read back or refused",
            "a value of another type is read back or refused",
            "line ends change nothing",
            "a malformed text gives a finding that quotes no value",
            "a typed layer and its text give the same document",
        ]
    );
}

#[test]
fn a_careless_writer_cannot_let_an_override_past_protection() {
    let protected = || file(FirstAttempt, "data=/data\n").protect(["/data"]);
    assert_eq!(
        text_after(protected(), json!({"set": {"x": "1"}})),
        "data=/data\nx=1\n"
    );
    for changes in [json!({"x=1\ndata": "/etc"}), json!({"x": "1\ndata=/etc"})] {
        assert_eq!(refusal(protected(), json!({"set": changes})), "unwritable");
    }
}

/// It writes a number, reads it back as text, and has no `normalize` that says so.
#[derive(Debug)]
struct WithoutNormalize;

impl Format for WithoutNormalize {
    fn name(&self) -> &str {
        "without-normalize"
    }

    fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        Properties.read(text, limits, detail)
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        Properties.write(document, layout)
    }
}

#[test]
fn the_suite_finds_a_missing_normalize_which_would_refuse_a_faithful_replacement() {
    let protected = File::new("file", WithoutNormalize)
        .layer("defaults", &json!({"port": 80}))
        .protect(["/port"]);
    assert_eq!(
        refusal(protected, json!({"replace": "port=80"})),
        "protected-key"
    );

    let findings = conformance::check(&WithoutNormalize, &json!({"name": "a"})).unwrap_err();
    let broken_rules: Vec<&str> = findings.iter().flat_map(Finding::place).collect();
    assert_eq!(
        broken_rules,
        ["a typed layer and its text give the same document"]
    );
}

#[test]
fn a_sample_that_the_format_refuses_fails_the_suite_with_the_cause() {
    let findings = conformance::check(&Dialect::mysql(), &json!({"port": "3306"})).unwrap_err();
    assert_eq!(
        findings[0].place(),
        Some("the sample is written and read back")
    );
    assert!(
        findings[0]
            .message()
            .contains("each key belongs to a section"),
        "{findings}"
    );
}

/// A dialect is only data, so its author could not mend what the suite finds in it.
#[test]
fn a_dialect_conforms_however_it_is_described() {
    let separators = [
        Separator::Equals,
        Separator::EqualsOrColon,
        Separator::EqualsOrSpace,
        Separator::EqualsAlone,
        Separator::Space,
    ];
    let quotings = [
        Quoting::new(),
        Quoting::new().comments(&['#', ';']),
        Quoting::new().quotes(&['"', '\'']).comments(&['#']),
        Quoting::new()
            .quotes(&['"'])
            .escapes(&[('n', '\n')])
            .required(),
    ];
    let flat = json!({"name": "a", "zone": "b"});
    for quoting in quotings {
        let lines = Dialect::new("own").values(quoting).list_of_lines("lines");
        if let Err(findings) = conformance::check(&lines, &json!({"lines": ["a", "b"]})) {
            panic!("{quoting:?}:\n{findings}");
        }
        for separator in separators {
            let plain = Dialect::new("own").values(quoting).separator(separator);
            let with_everything = plain
                .clone()
                .sections(Names::words())
                .flags()
                .key_mark("set");
            for (dialect, sample) in [
                (plain, flat.clone()),
                (with_everything, json!({"main": flat})),
            ] {
                if let Err(findings) = conformance::check(&dialect, &sample) {
                    panic!("{separator:?}, {quoting:?}:\n{findings}");
                }
            }
        }
    }
}
