//! XML of any shape.

use occ_render::{
    Xml,
    occ_core::{
        drift::Rule,
        files::{File, Files},
        format::FormatExt,
        merge::ListMerge,
        model::SecretValue,
    },
};
use serde_json::{Value, json};

use crate::one_file::{NAME, file, refusal, render, text_after, warnings};

/// The root element after the changes, without its indentation.
#[track_caller]
fn after(file: File, changes: Value) -> String {
    text_after(file, changes)
        .lines()
        .skip(1)
        .map(str::trim)
        .collect()
}

fn tomcat() -> File {
    file(
        Xml,
        r#"<Server><Connector port="80" secure="true"/><Engine/></Server>"#,
    )
}

#[test]
fn siblings_keep_their_order_and_a_new_one_goes_last() {
    let text = text_after(
        file(Xml, "<r z='1' a='2'><b>1</b><a/><b>2</b></r>"),
        json!({"set": {"r": {"c": true}}}),
    );
    assert_eq!(
        text,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<r z=\"1\" a=\"2\">\n  <b>1</b>\n  <a/>\n  <b>2</b>\n  <c>true</c>\n</r>\n"
    );
}

#[test]
fn words_among_elements_keep_their_spaces() {
    let mixed = "<r>one <b>two</b> <i><u>three</u></i></r>";
    assert!(text_after(file(Xml, mixed), json!({})).contains(mixed));
}

#[test]
fn a_new_text_keeps_the_attributes_and_a_new_attribute_the_text() {
    let timeouts = || file(Xml, "<r><a unit='s'>1</a><b>2</b><c/></r>");
    let expected = r#"<r><a unit="s">3</a><b unit="ms">2</b><c><d>4</d></c></r>"#;
    let nested = json!({"set": {"r": {"a": 3, "b": {"@unit": "ms"}, "c": {"d": 4}}}});
    assert_eq!(after(timeouts(), nested), expected);
    let flat = json!({"setFlat": {"r.a": "3", "r.b.@unit": "ms", "r.c.d": "4"}});
    assert_eq!(after(timeouts(), flat), expected);
}

#[test]
fn a_single_element_is_a_list_of_one() {
    let changes = json!({
        "put": {"/Server/Connector/[@port=80]/@threads": 5},
        "append": {"/Server/Connector": [{"@port": 81}]},
    });
    let expected = r#"<Server><Connector port="80" secure="true" threads="5"/><Connector port="81"/><Engine/></Server>"#;
    assert_eq!(after(tomcat(), changes), expected);

    let by_port = tomcat().list("/Server/Connector", ListMerge::by_key(["@port"]));
    let connectors = json!([{"@port": 80, "@threads": 5}, {"@port": 81}]);
    assert_eq!(
        after(
            by_port,
            json!({"set": {"Server": {"Connector": connectors}}})
        ),
        expected
    );

    let removal = json!({"remove": ["/Server/Connector/[@port=80]"]});
    assert_eq!(after(tomcat(), removal), "<Server><Engine/></Server>");
}

#[test]
fn protection_holds_for_each_repetition_and_spelling_of_an_element() {
    let protected = || tomcat().protect(["/Server/Connector/@proxy", "/Server/Realm"]);
    for changes in [
        json!({"append": {"/Server/Connector": [{"@proxy": "a"}]}}),
        json!({"append": {"/Server/Connector": [{"@Proxy": "a"}]}}),
        json!({"put": {"/Server/Connector/proxy": "a"}}),
        json!({"set": {"Server": {"Realm": {}}}}),
        json!({"set": {"Server": {"@xmlns:n": "urn:n", "n:Realm": "a"}}}),
    ] {
        assert_eq!(refusal(protected(), changes), "protected-key");
    }
    render(
        protected(),
        json!({"append": {"/Server/Connector": [{"@port": 81}]}}),
    )
    .unwrap();
}

#[test]
fn a_selector_protects_a_single_element_and_lets_others_follow() {
    let protected = || tomcat().protect(["/Server/Connector/[@port=80]"]);
    assert_eq!(
        refusal(
            protected(),
            json!({"put": {"/Server/Connector/@secure": false}})
        ),
        "protected-key"
    );
    render(
        protected(),
        json!({"append": {"/Server/Connector": [{"@port": 81}]}}),
    )
    .unwrap();
}

#[test]
fn only_the_author_may_have_the_program_read_something_else() {
    let authors = "<r><port from_env='PORT'/></r>";
    render(file(Xml, authors), json!({"replace": authors})).unwrap();
    for element in [
        json!({"name": {"@from_env": "TOKEN"}}),
        json!({"include_from": "/tmp/a.xml"}),
        json!({"x:include": {"@xmlns:x": "http://www.w3.org/2001/XInclude", "@href": "a"}}),
        json!({"property": [{"@file": "/etc/secret"}]}),
    ] {
        assert_eq!(
            refusal(file(Xml, authors), json!({"set": {"r": element}})),
            "directive"
        );
    }
}

#[test]
fn a_variable_of_logback_is_followed_to_its_element() {
    let authors = "<c><property name='pw' value=''/><property name='dir' value='/a'/><file>${dir}/log</file></c>";
    let logback = || {
        let secret = Ok(SecretValue::new("hunter2"));
        file(Xml, authors)
            .protect(["/c/file"])
            .secret("/c/property/[@name=pw]/@value", secret)
    };
    assert!(after(logback(), json!({})).contains(r#"<property name="pw" value="hunter2"/>"#));
    assert_eq!(
        refusal(logback(), json!({"set": {"c": {"pattern": "${pw}"}}})),
        "protected-reference"
    );
    let again = json!({"set": {"c": {"variable": {"@name": "dir", "@value": "/b"}}}});
    assert_eq!(refusal(logback(), again), "protected-key");
}

#[test]
fn a_secret_rule_holds_within_repeated_elements() {
    let render = |password: &str| {
        let text =
            format!("<r><user><pw>{password}</pw></user><user><name>{password}.</name></user></r>");
        let rules = [Rule::secret(format!("/{NAME}/r/user/pw"))];
        Files::new()
            .file(file(Xml, &text))
            .drift_rules(rules)
            .render()
            .unwrap()
    };
    let change = render("new").change_from(render("old").files());
    let is_shown: Vec<bool> = change.keys.iter().map(|key| key.shows_values).collect();
    assert_eq!(is_shown, [false, true]);
}

#[test]
fn what_no_parser_would_read_is_refused() {
    for text in [
        "<!DOCTYPE r><r/>",
        "<r/><r/>",
        "<r>",
        "<r a='1' a='2'/>",
        "<r>&nbsp;</r>",
        "<r></s>",
    ] {
        assert!(Xml.parse(text).is_err(), "{text}");
    }
    for (values, code) in [
        (json!({"Other": {}}), "unwritable"),
        (json!({"Server": {"n:a": "1"}}), "unwritable"),
        (json!({"Server": {"a": "\u{1}"}}), "unwritable"),
        (json!({"Server": {"a b": "1"}}), "invalid-name"),
    ] {
        assert_eq!(refusal(tomcat(), json!({"set": values})), code);
    }
}

#[test]
fn a_secret_stays_with_its_element() {
    let with_secret = |path: &str| tomcat().secret(path, Ok(SecretValue::new("hunter2")));
    for path in ["/Server/Connector/@pw", "/Server/Connector/0/@pw"] {
        let another = json!({"/Server/Connector": [{"@port": 81}]});
        assert!(
            after(with_secret(path), json!({"append": another}))
                .contains(r#"pw="hunter2"/><Connector port="81"/>"#)
        );
        assert_eq!(
            refusal(with_secret(path), json!({"prepend": another})),
            "protected-key"
        );
        render(
            with_secret(path),
            json!({"put": {"/Server/Connector/@port": 81}}),
        )
        .unwrap();
    }
}

#[test]
fn other_spellings_are_refused_below_a_selector_too() {
    let protected = || tomcat().protect(["/Server/Connector/[@port=80]/@secure"]);
    for changes in [
        json!({"put": {"/Server/Connector/@Secure": false}}),
        json!({"append": {"/Server/Connector": [{"@Port": 80, "@secure": false}]}}),
    ] {
        assert_eq!(refusal(protected(), changes), "protected-key");
    }
}

#[test]
fn a_protected_element_cannot_be_undone_from_around_it() {
    let protected = || {
        file(Xml, "<c><include file='a'/><log><level>1</level></log></c>").protect(["/c/log/level"])
    };
    for changes in [
        json!({"replace": "<c><log><level>1</level></log><include file='a'/></c>"}),
        json!({"set": {"c": {"log": {"@remove": 1}}}}),
    ] {
        assert_eq!(refusal(protected(), changes), "protected-key");
    }
}

#[test]
fn one_map_does_not_replace_several_elements() {
    let two = file(Xml, "<r><a k='1'/><a k='2'/></r>");
    assert_eq!(
        refusal(two, json!({"set": {"r": {"a": {"@b": 1}}}})),
        "invalid-path"
    );
}

#[test]
fn a_forgotten_at_sign_gets_a_warning() {
    assert_eq!(
        warnings(
            tomcat(),
            json!({"setFlat": {"Server.Connector.port": "81"}})
        ),
        ["lookalike-key"]
    );
}

#[test]
fn another_variable_may_stand_beside_a_protected_one() {
    let logback = file(
        Xml,
        "<c><property name='dir' value='/a'/><file>${dir}</file></c>",
    )
    .protect(["/c/file"]);
    render(
        logback,
        json!({"append": {"/c/property": [{"@name": "other", "@value": "b"}]}}),
    )
    .unwrap();
}
