//! What protection refuses has another route, which the remedy names.

use occ_openstack::{Renderer, oslo::Protection};
use serde_json::{Value, json};

use crate::services::{manifest, only_warning, render, secret, text_of, warnings};

fn remedy_for(kind: &str, section: &str, key: &str) -> String {
    let refused = render(
        kind,
        json!({"customConfig": format!("[{section}]\n{key} = x")}),
        &[],
    )
    .unwrap_err();
    refused
        .iter()
        .find(|finding| finding.code() == "protected-key")
        .unwrap()
        .remedy()
        .to_owned()
}

fn from_secret(section: &str, key: &str) -> Value {
    json!({"secretOptions": {section: {key: {"name": "ceph", "key": "key"}}}})
}

#[test]
fn an_option_that_the_spec_does_not_generate_can_come_from_a_secret() {
    for (kind, section, key) in [
        ("Neutron", "designate", "password"),
        ("Neutron", "designate", "auth_url"),
        ("Keystone", "ldap", "url"),
        ("Keystone", "auth", "methods"),
        ("Cinder", "coordination", "backend_url"),
        ("Nova", "database", "slave_connection"),
        ("Nova", "oslo_messaging_notifications", "transport_url"),
        ("Nova", "keystone_authtoken", "memcache_secret_key"),
    ] {
        assert!(
            remedy_for(kind, section, key)
                .ends_with(&format!("spec.secretOptions.{section}.{key}"))
        );
        let config = render(kind, from_secret(section, key), &[]).unwrap();
        let secrets = text_of(&config, &format!("{}-secrets.conf", kind.to_lowercase()));
        assert!(
            secrets.contains(&format!("{key} = marked-key\n")),
            "{section}.{key}"
        );
    }
}

#[test]
fn an_option_of_a_spec_field_or_one_that_loads_code_cannot() {
    for (kind, section, key, remedy) in [
        ("Nova", "database", "connection", "use spec.database"),
        ("Nova", "DEFAULT", "sql_connection", "use spec.database"),
        (
            "Nova",
            "api_database",
            "connection_parameters",
            "use spec.apiDatabase.tls or spec.apiDatabase.parameters",
        ),
        ("Nova", "DEFAULT", "transport_url", "use spec.messaging"),
        (
            "Nova",
            "oslo_messaging_rabbit",
            "ssl_key_file",
            "use spec.messaging.tls",
        ),
        ("Nova", "cache", "tls_keyfile", "use spec.cache.tls"),
        (
            "Nova",
            "keystone_authtoken",
            "memcache_tls_enabled",
            "use spec.cache.tls",
        ),
        ("Nova", "placement", "auth_url", "use spec.keystoneAuth"),
        ("Nova", "cinder", "auth_section", "use spec.keystoneAuth"),
        (
            "Nova",
            "keystone_authtoken",
            "insecure",
            "use spec.keystoneAuth.caFile",
        ),
        (
            "Nova",
            "service_user",
            "send_service_user_token",
            "use spec.keystoneAuth",
        ),
        ("Nova", "oslo_limit", "username", "use spec.limits"),
        (
            "Nova",
            "oslo_policy",
            "policy_dirs",
            "use spec.policyOverrides",
        ),
        ("Nova", "DEFAULT", "log_config_append", "use spec.logging"),
        (
            "Neutron",
            "ovn",
            "ovn_nb_private_key",
            "use spec.ml2.ovn.tls",
        ),
        (
            "Glance",
            "second",
            "rbd_store_user",
            "use spec.storage or spec.extraStores",
        ),
        (
            "Keystone",
            "credential",
            "key_repository",
            "use spec.fernet.credentialKeysSecretRef",
        ),
        (
            "Cinder",
            "array",
            "san_api_port",
            "use spec.backends[1].options",
        ),
        ("Nova", "wsgi", "api_paste_config", "no spec can set it"),
        ("Nova", "DEFAULT", "config_source", "no spec can set it"),
        ("Placement", "api", "auth_strategy", "no spec can set it"),
        ("Glance", "paste_deploy", "flavor", "no spec can set it"),
    ] {
        let found = remedy_for(kind, section, key);
        assert!(found.ends_with(remedy), "{section}.{key}: {found}");
        let refused = render(kind, from_secret(section, key), &[]).unwrap_err();
        assert!(
            refused
                .iter()
                .any(|finding| finding.remedy().ends_with(remedy)),
            "{refused}"
        );
    }
}

#[test]
fn what_the_author_protects_stays_closed_to_secrets_too() {
    let manifest = manifest("Neutron", from_secret("designate", "password"), &[]).unwrap();
    for protection in [
        Protection::standard().options(["designate.*"]),
        Protection::standard().allow_only(["quotas.*"]),
    ] {
        let refused = manifest
            .render(&Renderer::new().protection(protection))
            .unwrap_err();
        assert_eq!(
            refused[0].remedy(),
            "remove it; this operator lets no spec set it"
        );
    }
}

#[test]
fn keystones_public_url_has_a_field() {
    for key in ["www_authenticate_uri", "auth_uri"] {
        let remedy = remedy_for("Nova", "keystone_authtoken", key);
        assert!(remedy.ends_with("spec.keystoneAuth.publicUrl"), "{remedy}");
    }
    let public_url = |url: &str| json!({"keystoneAuth": {"publicUrl": url}});
    let config = render("Nova", public_url("https://public.example/v3"), &[]).unwrap();
    let text = text_of(&config, "nova.conf");
    assert!(text.contains("www_authenticate_uri = https://public.example/v3\n"));
    assert_eq!(text.matches("public.example").count(), 1);

    let refused = render("Nova", public_url("https://me:secret@public.example"), &[]).unwrap_err();
    assert_eq!(refused[0].place(), Some("spec.keystoneAuth.publicUrl"));
}

#[test]
fn a_multi_valued_option_takes_each_line_of_its_secret() {
    let remedy = remedy_for("Keystone", "federation", "trusted_dashboard");
    assert!(remedy.contains("one on each line"), "{remedy}");

    let render_lines = |section: &str, key: &str, text: &str| {
        let changes = json!({"secretOptions": {section: {key: {"name": "lines", "key": "all"}}}});
        render(
            "Keystone",
            changes,
            &[secret("lines", json!({"all": text}))],
        )
    };
    let lines = "https://marked-a/$x\r\n\n[marked-b]\n";
    let config = render_lines("federation", "trusted_dashboard", lines).unwrap();
    let secrets = text_of(&config, "keystone-secrets.conf");
    let expected =
        "[federation]\ntrusted_dashboard = https://marked-a/\\$x\ntrusted_dashboard = [marked-b]\n";
    assert!(secrets.ends_with(expected), "{secrets}");
    assert!(!format!("{config:?} {:?}", config.explain()).contains("marked-"));

    for (section, key, text) in [
        ("ldap", "url", lines),
        ("federation", "trusted_dashboard", "a\rb"),
    ] {
        let refused = render_lines(section, key, text).unwrap_err();
        assert!(refused.iter().any(|finding| finding.code() == "line-break"));
    }
}

#[test]
fn a_misspelt_name_in_secret_options_gets_a_warning() {
    let warning = only_warning(
        "Nova",
        from_secret("neutron", "metadata_proxy_shared_secert"),
    );
    assert_eq!(
        warning.place(),
        Some("spec.secretOptions.neutron.metadata_proxy_shared_secert")
    );
    assert_eq!(
        warning.remedy(),
        "did you mean `neutron.metadata_proxy_shared_secret`?"
    );
    let right = from_secret("neutron", "metadata_proxy_shared_secret");
    assert_eq!(warnings("Nova", right), []);
}

#[test]
fn a_refusal_does_not_claim_that_the_operator_sets_the_option() {
    let backend = json!({
        "name": "a", "backend": "vendor", "driver": "a.B",
        "secretOptions": {"rootwrap_config": {"name": "ceph", "key": "key"}},
    });
    for changes in [
        json!({"customConfig": "[coordination]\nbackend_url = a"}),
        from_secret("DEFAULT", "config_source"),
        json!({"backends": [backend]}),
    ] {
        let refused = render("Cinder", changes, &[]).unwrap_err();
        assert!(
            refused[0].message().starts_with("this option is protected"),
            "{refused}"
        );
    }
}
