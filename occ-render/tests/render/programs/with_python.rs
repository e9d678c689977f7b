use occ_render::{
    Dialect, Xml, Yaml, YamlDocuments,
    occ_core::{format::FormatExt, model::SecretValue},
};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};
use testkit::{
    arbitrary::{document, samples, text},
    ask_python,
};

use super::{lines_starting_with, with_value, written_anew};
use crate::one_file::{file, render, text_of};

#[test]
#[ignore = "needs Python"]
fn configparser_reads_each_value() {
    let (mut files, mut meant) = (Vec::new(), Vec::new());
    for value in samples(text(), 2000) {
        if let Some(text) = with_value(Dialect::python_ini(), "/app/note", &value) {
            files.push(text.into());
            meant.push(json!({"app": {"note": value}}));
        }
    }
    assert!(
        files.len() > 1200,
        "only {} values were accepted",
        files.len()
    );
    for ((read, meant), file) in ask_python("interpolate-ini", &files)
        .unwrap()
        .iter()
        .zip(&meant)
        .zip(&files)
    {
        assert_eq!(read, meant, "{file}");
    }
}

/// Asserts that each text which both we and Python accept means the same after we have written it anew.
fn assert_same_meaning(question: &str, texts: Vec<String>, write: fn(&str) -> Option<String>) {
    let (mut originals, mut ours) = (Vec::<Value>::new(), Vec::<Value>::new());
    for text in texts {
        if let Some(written) = write(&text) {
            originals.push(text.into());
            ours.push(written.into());
        }
    }
    let meant = ask_python(question, &originals).unwrap();
    let read = ask_python(question, &ours).unwrap();
    let mut compared = 0;
    for number in 0..ours.len() {
        if meant[number].get("raised").is_none() {
            assert_eq!(
                read[number], meant[number],
                "{} became {}",
                originals[number], ours[number]
            );
            compared += 1;
        }
    }
    assert!(compared > 800, "only {compared} texts were accepted");
}

#[test]
#[ignore = "needs Python"]
fn configparser_reads_a_text_as_before() {
    let texts = lines_starting_with("[app]\na = 1\nNote = ", 2000);
    assert_same_meaning("interpolate-ini", texts, |text| {
        written_anew(Dialect::python_ini(), text)
    });
}

#[test]
#[ignore = "needs Python"]
fn pyyaml_reads_bare_scalars_and_keys_as_before() {
    let number = "[-+]?(0[xob]?|\\.)?[0-9_]{1,4}([.:][0-9]{1,2})?([eE][-+]?[0-9])?";
    let word = "[yYnN]|[yY]es|NO|[oO]n|off|[tT]rue|null|~|2001-1[0-2]-1[0-9]|a";
    let scalar = prop_oneof![3 => number, 1 => word];
    let texts = samples((scalar.clone(), scalar), 1500).into_iter();
    let texts = texts
        .map(|(key, value)| format!("{key}: [{value}]\n"))
        .collect();
    assert_same_meaning("represent-yaml", texts, |text| written_anew(Yaml, text));
}

#[test]
#[ignore = "needs Python"]
fn no_accepted_override_changes_a_protected_value_for_configparser_or_shows_a_secret() {
    let authors = "[DEFAULT]\nroot = /srv\nbase = %(root)s/a\nlog = %(base)s/log\n[app]\ndir = %(base)s/data\n[web]\n";
    let keys = vec!["root", "ROOT", "base", "dir", "Dir", "log", "via", "note"];
    let values = vec![
        "x",
        "%(pw)s",
        "%(PW)s",
        "%(via)s",
        "%%(pw)s",
        "%(dir)s",
        "%",
        "(pw)s",
        "%(note)s%(via)s",
    ];
    let line = (
        select(vec!["DEFAULT", "app", "web"]),
        select(keys),
        select(values),
    );
    let mut accepted = Vec::new();
    for lines in samples(vec(line, 1..4), 3000) {
        let mut text = authors.to_owned();
        for (section, key, value) in lines {
            text = text.replace(
                &format!("[{section}]\n"),
                &format!("[{section}]\n{key} = {value}\n"),
            );
        }
        let app = file(Dialect::python_ini(), authors)
            .protect(["/app/dir", "/app/log"])
            .secret("/app/pw", Ok(SecretValue::new("hunter2")));
        if let Ok(rendered) = render(app, json!({"replace": text})) {
            accepted.push(Value::from(text_of(&rendered)));
        }
    }
    for (read, text) in ask_python("interpolate-each", &accepted)
        .unwrap()
        .iter()
        .zip(&accepted)
    {
        assert_eq!(
            (&read["app"]["dir"], &read["app"]["log"]),
            (&json!("/srv/a/data"), &json!("/srv/a/log")),
            "{text}"
        );
        assert_eq!(read.to_string().matches("hunter2").count(), 1, "{text}");
    }
    assert!(
        accepted.len() > 200,
        "only {} overrides were accepted",
        accepted.len()
    );
}

#[test]
#[ignore = "needs Python"]
fn an_xml_parser_reads_each_text_and_attribute() {
    let (mut files, mut meant) = (Vec::new(), Vec::new());
    for value in samples(text(), 1000) {
        if let Ok(text) = Xml.print(&json!({"root": {"@a": value, "#text": value}})) {
            files.push(text.into());
            meant.push(json!([value, value]));
        }
    }
    assert!(
        files.len() > 700,
        "only {} values were accepted",
        files.len()
    );
    assert_eq!(ask_python("xml-values", &files).unwrap(), meant);
}

#[test]
#[ignore = "needs Python"]
fn an_xml_parser_reads_a_text_as_before() {
    let parts = vec![
        "<a/>",
        "<b>1</b>",
        "<a k='&quot;' n:k=\"2\">x</a>",
        "<n:c><a/><b/><a/></n:c>",
        "<![CDATA[<&]]>",
        "word",
        "\n  ",
        "&#233;",
        "<!-- note -->",
        "<b xmlns='urn:b'>two <i>words</i> here</b>",
    ];
    let texts = samples(vec(select(parts), 0..7), 1000).into_iter();
    let texts = texts.map(|parts| format!("<root xmlns:n='urn:n'>{}</root>", parts.concat()));
    assert_same_meaning("canonical-xml", texts.collect(), |text| {
        written_anew(Xml, text)
    });
}

#[test]
#[ignore = "needs Python"]
fn pyyaml_reads_each_list_of_documents() {
    let documents = vec(
        document().prop_filter("null is refused", |value| !value.is_null()),
        0..4,
    );
    let lists: Vec<Value> = samples(documents, 200)
        .into_iter()
        .map(Value::from)
        .collect();
    let texts: Vec<Value> = lists
        .iter()
        .map(|list| YamlDocuments.print(list).unwrap().into())
        .collect();
    assert_eq!(ask_python("load-yaml-documents", &texts).unwrap(), lists);
}
