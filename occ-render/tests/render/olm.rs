use std::io::BufReader;

use base64::{Engine, engine::general_purpose::STANDARD};
use occ_render::{
    Yaml,
    occ_core::{Limits, format::FormatExt},
    olm::Bundle,
};
use serde_json::{Value, json};

fn catalog() -> [Value; 5] {
    let modes = json!([{"type": "OwnNamespace", "supported": false}, {"type": "OwnNamespace", "supported": true}, {"type": "AllNamespaces", "supported": false}]);
    let object = |text: String| json!({"type": "olm.bundle.object", "value": {"data": STANDARD.encode(text)}});
    let csv = Yaml
        .print(&json!({"kind": "ClusterServiceVersion", "spec": {"installModes": modes}}))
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
        .map(|document| format!("---\n{}", Yaml.print(&document).unwrap()))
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
        let bundles = Bundle::read_all(
            BufReader::with_capacity(7, text.as_bytes()),
            &Default::default(),
        )
        .unwrap();
        let modes: Value = bundles
            .iter()
            .map(|bundle| (bundle.name.as_str(), json!(bundle.modes)))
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
            Bundle::read_all(text.as_bytes(), &Default::default()).unwrap_err()[0].line(),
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
    assert!(Bundle::read_all(text.as_bytes(), &limits).is_ok());
    limits.catalog_bytes -= 1;
    assert_eq!(
        Bundle::read_all(text.as_bytes(), &limits).unwrap_err()[0].code(),
        "too-large"
    );
    assert_eq!(
        Bundle::read_all(BufReader::new(std::io::repeat(b'x')), &Default::default()).unwrap_err()
            [0]
        .code(),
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
        let spec = json!({"installModes": modes, "install": install(), "webhookdefinitions": [{"type": "ConversionWebhook", "deploymentName": "operator"}]});
        let csv = json!({"kind": "ClusterServiceVersion", "metadata": {"name": "x"}, "spec": spec})
            .to_string();
        Bundle::read_all(csv.as_bytes(), &Default::default()).unwrap()[0]
            .installable_modes()
            .is_ok()
    };
    assert!(
        is_installable(&["AllNamespaces"]) && !is_installable(&["AllNamespaces", "OwnNamespace"])
    );
}

fn install() -> Value {
    json!({"spec": {"deployments": [{"name": "operator"}]}})
}

#[test]
fn a_webhook_needs_its_deployment_and_must_leave_olm_alone() {
    for (deployment, group, resource, is_refused) in [
        ("operator", "example.com", "*", false),
        (
            "operator",
            "admissionregistration.k8s.io",
            "validatingadmissionpolicies",
            false,
        ),
        ("missing", "example.com", "apps", true),
        ("operator", "*", "apps", true),
        (
            "operator",
            "olm.operatorframework.io",
            "clusterextensions",
            true,
        ),
        (
            "operator",
            "admissionregistration.k8s.io",
            "MutatingWebhookConfigurations",
            true,
        ),
    ] {
        let rules = json!([{"apiGroups": [group], "resources": [resource]}]);
        let webhook = json!({"type": "ValidatingAdmissionWebhook", "deploymentName": deployment, "rules": rules});
        let spec = spec_with(json!({"install": install(), "webhookdefinitions": [webhook]}));
        let csv =
            json!({"kind": "ClusterServiceVersion", "metadata": {"name": "x.v1"}, "spec": spec});
        assert_eq!(refusal_of(&csv).is_some(), is_refused, "{csv}");
    }
}

/// The code with which the one bundle in this document is refused.
fn refusal_of(document: &Value) -> Option<String> {
    let bundles = Bundle::read_all(document.to_string().as_bytes(), &Default::default()).unwrap();
    assert!(bundles[0].modes.is_some(), "{document}");
    let refusal = bundles[0].installable_modes().err()?;
    assert_eq!(refusal.layer(), Some("x.v1"));
    Some(refusal.code().to_owned())
}

fn spec_with(mut fields: Value) -> Value {
    fields["installModes"] = json!([{"type": "AllNamespaces", "supported": true}]);
    fields
}

fn csv_with(fields: Value) -> Value {
    json!({"kind": "ClusterServiceVersion", "metadata": {"name": "x.v1"}, "spec": spec_with(fields)})
}

fn catalog_entry(properties: Value) -> Value {
    json!({"schema": "olm.bundle", "name": "x.v1", "properties": properties})
}

#[test]
fn a_bundle_that_owns_an_api_service_is_refused() {
    for (owned, expected) in [
        (
            json!([{"group": "metrics.example.com"}]),
            Some("unsupported-bundle"),
        ),
        (json!([]), None),
        (json!(null), None),
    ] {
        let csv = csv_with(json!({"apiservicedefinitions": {"owned": owned}}));
        let object = json!({"data": STANDARD.encode(csv.to_string())});
        let metadata = spec_with(json!({"apiServiceDefinitions": {"owned": owned}}));
        for document in [
            csv,
            catalog_entry(json!([{"type": "olm.bundle.object", "value": object}])),
            catalog_entry(json!([{"type": "olm.csv.metadata", "value": metadata}])),
        ] {
            assert_eq!(refusal_of(&document).as_deref(), expected, "{document}");
        }
    }
}

#[test]
fn a_bundle_with_a_dependency_is_refused() {
    for (kind, expected) in [
        ("olm.package.required", Some("unsupported-bundle")),
        ("olm.gvk.required", Some("unsupported-bundle")),
        ("olm.constraint", Some("unsupported-bundle")),
        ("olm.gvk", None),
    ] {
        let property = json!({"type": kind, "value": {}});
        let metadata = json!({"type": "olm.csv.metadata", "value": spec_with(json!({}))});
        let entry = catalog_entry(json!([metadata, property]));
        assert_eq!(refusal_of(&entry).as_deref(), expected, "{kind}");

        let mut csv = csv_with(json!({}));
        csv["metadata"]["annotations"] = json!({"olm.properties": json!([property]).to_string()});
        assert_eq!(refusal_of(&csv).as_deref(), expected, "{kind}");
    }
}

#[test]
fn the_apis_that_a_csv_requires_are_dependencies() {
    for field in ["customresourcedefinitions", "apiservicedefinitions"] {
        let csv = csv_with(json!({field: {"required": [{"kind": "Certificate"}]}}));
        assert_eq!(refusal_of(&csv).as_deref(), Some("unsupported-bundle"));
    }
    let owner = csv_with(
        json!({"customresourcedefinitions": {"owned": [{"kind": "Shop"}], "required": []}}),
    );
    assert_eq!(refusal_of(&owner), None);
}
