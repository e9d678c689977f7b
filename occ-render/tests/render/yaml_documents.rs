//! YAML files with several documents.

use occ_render::{
    Yaml, YamlDocuments,
    occ_core::{
        drift::Rule,
        files::{File, Files},
        format::FormatExt,
        model::SecretValue,
        parameters::{Parameter, Parameters},
    },
};
use serde_json::json;

use crate::one_file::{NAME, file, overrides, refusal, render, text_after};

fn profiles() -> File {
    file(
        YamlDocuments,
        "server: {port: 80}\n---\nprofile: dev\nmode: 0644\n",
    )
}

#[test]
fn a_path_starts_with_the_index_of_its_document() {
    let changes =
        json!({"setFlat": {"0.server.port": "81"}, "put": {"/[profile=dev]/debug": true}});
    assert_eq!(
        text_after(profiles(), changes),
        "server:\n  port: 81\n---\ndebug: true\nmode: 0644\nprofile: dev\n"
    );
}

#[test]
fn keys_without_a_document_are_refused() {
    assert_eq!(
        refusal(profiles(), json!({"set": {"debug": true}})),
        "invalid-layer"
    );
}

#[test]
fn a_document_can_be_removed() {
    assert_eq!(
        text_after(profiles(), json!({"remove": ["/1"]})),
        "server:\n  port: 80\n"
    );
}

#[test]
fn plain_yaml_names_this_format_in_its_refusal() {
    assert!(
        Yaml.parse("a: 1\n---\nb: 2\n").unwrap_err()[0]
            .remedy()
            .contains("`yaml-documents`")
    );
}

#[test]
fn no_other_document_can_set_a_protected_key() {
    for path in ["/0/server/port", "/server/port", "/*/server/port"] {
        for place in ["/0/server/port", "/1/server/port", "/1/Server.Port"] {
            let changes = json!({"put": {place: 1}});
            assert_eq!(
                refusal(profiles().protect([path]), changes),
                "protected-key",
                "{path} {place}"
            );
        }
        render(
            profiles().protect([path]),
            json!({"put": {"/1/server/name": "a"}}),
        )
        .unwrap();
    }
}

#[test]
fn no_document_can_refer_to_the_secret_of_another() {
    let app = profiles().secret("/0/db/password", Ok(SecretValue::new("hunter2")));
    let changes = json!({"put": {"/1/banner": "${db.password}"}});
    assert_eq!(refusal(app, changes), "protected-reference");
}

#[test]
fn a_catalogue_holds_in_each_document() {
    let catalogue = Parameters::new()
        .allow_unknown()
        .with("/server/port", Parameter::integer().max(99));
    let app = profiles().parameters(catalogue);
    render(app.clone(), json!({"put": {"/1/server/port": 81}})).unwrap();
    assert_eq!(
        refusal(app, json!({"put": {"/1/server/port": 100}})),
        "invalid-value"
    );
}

#[test]
fn a_secret_rule_holds_in_each_document() {
    let rendered = Files::new()
        .file(profiles())
        .overrides("user", &overrides(json!({"put": {"/1/token": "hunter2"}})))
        .drift_rules([Rule::secret(format!("/{NAME}/0/token"))])
        .render()
        .unwrap();
    let explanation = rendered.explain();
    assert!(
        explanation.contains("/0/server/port = 80") && !explanation.contains("hunter2"),
        "{explanation}"
    );
}

#[test]
fn a_document_can_be_added_and_a_bare_scalar_stays_bare() {
    let changes = json!({"append": {"/": [{"profile": "test"}]}, "setFlat": {"1.mode": "0600"}});
    assert!(
        text_after(profiles(), changes).ends_with("mode: 0600\nprofile: dev\n---\nprofile: test\n")
    );
}

#[test]
fn no_override_has_spring_skip_a_protected_document_or_import_a_file() {
    let protected = || profiles().protect(["/server/port"]);
    let activation =
        |index: usize| json!({"put": {format!("/{index}/spring.config.activate.on-profile"): "a"}});
    assert_eq!(refusal(protected(), activation(0)), "protected-key");
    render(protected(), activation(1)).unwrap();
    assert_eq!(
        refusal(
            protected(),
            json!({"put": {"/1/spring/config/import": "file:/a"}})
        ),
        "directive"
    );
}

#[test]
fn no_override_moves_a_secret_to_another_document() {
    let app = profiles().secret("/0/token", Ok(SecretValue::new("hunter2")));
    assert_eq!(refusal(app, json!({"remove": ["/0"]})), "protected-key");
}

#[test]
fn a_lookalike_is_judged_in_the_document_that_it_is_put_into() {
    let protected = || profiles().protect(["/[profile=dev]/mode"]);
    assert_eq!(
        refusal(protected(), json!({"put": {"/1/Mode": "0777"}})),
        "protected-key"
    );
}
