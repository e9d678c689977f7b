//! What we write, as the programs that load it read it.

use occ_render::{
    Ini, Toml, Yaml,
    occ_core::format::{Format, FormatExt},
    oslo::OsloConfig,
};
use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};
use testkit::{
    arbitrary::{document, samples, text},
    ask_python,
};

/// Asserts that Python answers each input as expected, and that there were enough to mean something.
fn assert_answers(question: &str, cases: impl Iterator<Item = (Value, Value)>, at_least: usize) {
    let (inputs, expected): (Vec<_>, Vec<_>) = cases.unzip();
    assert!(
        inputs.len() >= at_least,
        "only {} inputs were accepted",
        inputs.len()
    );
    for ((input, expected), answer) in inputs
        .iter()
        .zip(expected)
        .zip(ask_python(question, &inputs).unwrap())
    {
        let answer = if answer.get("raised").is_some() {
            json!("refused")
        } else {
            answer
        };
        assert_eq!(answer, expected, "{input}");
    }
}

#[test]
#[ignore = "needs Python"]
fn pyyaml_reads_what_we_write() {
    let long_key = json!({"k".repeat(2000): {"a": ["b"]}});
    let documents = samples(document(), 2000)
        .into_iter()
        .chain(samples(text(), 3000).into_iter().map(Value::from))
        .chain([long_key]);
    assert_answers(
        "load-yaml",
        documents.map(|document| (Yaml.print(&document).unwrap().into(), document)),
        5000,
    );
}

#[test]
#[ignore = "needs Python"]
fn tomllib_reads_what_we_write() {
    let documents = samples(document(), 1000)
        .into_iter()
        .map(|document| json!({"root": document}));
    assert_answers(
        "load-toml",
        documents.map(|document| (Toml.print(&document).unwrap().into(), document)),
        1000,
    );
}

#[test]
#[ignore = "needs Python"]
fn configparser_reads_what_we_write() {
    let documents = samples(text(), 2000)
        .into_iter()
        .map(|value| json!({"s": {"a": value, "b": "next"}}));
    assert_answers(
        "load-ini",
        documents.filter_map(|document| Some((Ini.print(&document).ok()?.into(), document))),
        1000,
    );
}

#[test]
#[ignore = "needs Python"]
fn oslo_config_reads_a_literal_back_unchanged() {
    let case = |value: String| {
        let file = OsloConfig
            .print(&json!({"s": {"a": "trap", "key": OsloConfig.literal(&value), "z": "next"}}))
            .ok()?;
        let input = json!({"files": {"/a.conf": file}, "args": ["--config-file", "/a.conf"], "options": [["s", "key"], ["s", "a"], ["s", "z"]]});
        Some((input, json!([value, "trap", "next"])))
    };
    assert_answers(
        "read-options",
        samples(text(), 4000).into_iter().filter_map(case),
        3500,
    );
}

#[test]
#[ignore = "needs Python"]
fn we_parse_and_refuse_what_oslo_config_does() {
    let line = prop_oneof![
        4 => (text(), text()).prop_map(|(key, value)| format!("k{key}={value}")),
        2 => text().prop_map(|more| format!(" {more}")),
        2 => text().prop_map(|name| format!("[{name}]")),
        1 => text(),
    ];
    let as_lists = |options: &Value| -> Value {
        let list = |value: &Value| {
            if value.is_array() {
                value.clone()
            } else {
                json!([value])
            }
        };
        options
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, value)| (key.clone(), list(value)))
            .collect()
    };
    let case = |lines: Vec<String>| {
        let file = format!("[S]\n{}", lines.join("\n"));
        let sections = |parsed: Value| {
            parsed
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, options)| (name.clone(), as_lists(options)))
                .collect()
        };
        (
            json!(file),
            OsloConfig.parse(&file).map_or(json!("refused"), sections),
        )
    };
    assert_answers(
        "parse-oslo",
        samples(vec(line, 0..5), 5000).into_iter().map(case),
        5000,
    );
}
