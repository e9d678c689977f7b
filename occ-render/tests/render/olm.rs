use std::io::BufReader;

use base64::{Engine, engine::general_purpose::STANDARD};
use occ_render::{
    Yaml,
    occ_core::{Limits, format::Format},
    olm::Bundle,
};
use serde_json::{Value, json};

fn catalog() -> [Value; 5] {
    let modes = json!([{"type": "OwnNamespace", "supported": false}, {"type": "OwnNamespace", "supported": true}, {"type": "AllNamespaces", "supported": false}]);
    let object = |text: String| json!({"type": "olm.bundle.object", "value": {"data": STANDARD.encode(text)}});
    let csv = Yaml
        .write(&json!({"kind": "ClusterServiceVersion", "spec": {"installModes": modes}}))
        .unwrap();
    let bundle =
        |name, properties| json!({"schema": "olm.bundle", "name": name, "properties": properties});
    [
        json!({"schema": "olm.package", "description": "braces } in \" text {\n---\n"}),
        bundle(
            "object",
            json!([
                object(json!({"kind": "Role", "note": "ClusterServiceVersion"}).to_string()),
                object(csv)
            ]),
        ),
        bundle(
            "metadata",
            json!([{"type": "olm.csv.metadata", "value": {"installModes": modes}}]),
        ),
        bundle("none", json!([{"type": "olm.csv.metadata", "value": {}}])),
        bundle("unknown", json!([])),
    ]
}

#[test]
fn every_spelling_of_a_catalog_gives_the_same_bundles() {
    let yaml = catalog()
        .map(|document| format!("---\n{}", Yaml.write(&document).unwrap()))
        .concat();
    let indented = catalog().map(|document| format!("{document:#}\n")).concat();
    let compact = catalog().map(|document| document.to_string()).concat();
    for text in [
        format!("\u{feff}{}", indented.replace('\n', "\r\n")),
        yaml.replace('\n', "\r\n"),
        yaml[4..].trim_end().into(),
        indented,
        compact,
        json!(catalog()).to_string(),
    ] {
        let bundles = Bundle::read_all(BufReader::with_capacity(7, text.as_bytes())).unwrap();
        let modes: Value = bundles
            .iter()
            .map(|bundle| (bundle.name(), json!(bundle.modes())))
            .collect();
        assert_eq!(
            modes,
            json!({"object": ["OwnNamespace"], "metadata": ["OwnNamespace"], "none": [], "unknown": null})
        );
    }
}

#[test]
fn a_broken_catalog_is_refused_with_its_line() {
    for text in [
        "{\"a\": 1}\n{\"a\": 1}\n{\"a\": ",
        "{\"a\": 1}\n\n}",
        "a: 1\n---\na: [}\n",
    ] {
        assert_eq!(
            Bundle::read_all(text.as_bytes()).unwrap_err()[0].line(),
            Some(3),
            "{text}"
        );
    }
}

#[test]
fn a_catalog_may_reach_its_limit_and_not_pass_it() {
    let (text, mut limits) = (
        "{\"schema\": \"olm.package\"}\n".repeat(100),
        Limits::default(),
    );
    (limits.text_bytes, limits.catalog_bytes) = (30, text.len());
    assert!(Bundle::read_within(text.as_bytes(), &limits).is_ok());
    limits.catalog_bytes -= 1;
    assert_eq!(
        Bundle::read_within(text.as_bytes(), &limits).unwrap_err()[0].code(),
        "too-large"
    );
    assert_eq!(
        Bundle::read_all(BufReader::new(std::io::repeat(b'x'))).unwrap_err()[0].code(),
        "too-large"
    );
}

#[test]
fn a_conversion_webhook_needs_all_namespaces_alone() {
    let is_installable = |modes: &[&str]| {
        let modes: Value = modes
            .iter()
            .map(|mode| json!({"type": mode, "supported": true}))
            .collect();
        let spec =
            json!({"installModes": modes, "webhookdefinitions": [{"type": "ConversionWebhook"}]});
        let csv = json!({"kind": "ClusterServiceVersion", "metadata": {"name": "x"}, "spec": spec})
            .to_string();
        Bundle::read_all(csv.as_bytes()).unwrap()[0]
            .installable_modes()
            .is_ok()
    };
    assert!(
        is_installable(&["AllNamespaces"]) && !is_installable(&["AllNamespaces", "OwnNamespace"])
    );
}
