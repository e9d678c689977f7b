//! The URLs and options of connections. The tests with real pods show that the services accept them.

use occ_openstack::NovaSpec;
use serde_json::{Value, json};

use crate::{
    overrides::codes,
    services::{render, secret, text_of},
};

fn login(password: &str) -> Value {
    secret("other", json!({"username": "svc", "password": password}))
}

#[test]
fn a_slash_in_the_bus_password_is_refused_without_showing_it() {
    let changes = json!({"messaging": {"secretRef": {"name": "other"}}});
    let refused = render("Nova", changes, &[login("marked/slash")]).unwrap_err();
    assert_eq!(refused[0].place(), Some("spec.messaging.secretRef"));
    assert!(!refused.to_string().contains("marked"));
}

#[test]
fn keystones_password_is_encoded_only_where_it_must_be() {
    let changes = json!({"database": {"secretRef": {"name": "other"}}});
    let config = render("Keystone", changes, &[login("ab+c/d==")]).unwrap();
    assert!(text_of(&config, "keystone-secrets.conf").contains("://svc:ab+c/d==@mariadb"));
    assert_eq!(codes(Ok(config)), [""; 0]);
}

#[test]
fn cell_urls_hold_no_credentials_that_nova_can_fill_in() {
    let config = render("Nova", json!({}), &[]).unwrap();
    assert_eq!(
        text_of(&config, NovaSpec::CELL1_DATABASE_URL_FILE),
        "mysql+pymysql://{username}:{password}@mariadb.cloud.svc:3306/nova"
    );
    assert_eq!(
        text_of(&config, NovaSpec::CELL1_TRANSPORT_URL_FILE),
        "rabbit://{username1}:{password1}@a:5672,{username1}:{password1}@[fd00::1]:5671/%2Fbus"
    );
    let cell0 =
        json!({"cell0Database": {"host": "db", "name": "zero", "secretRef": {"name": "other"}}});
    let config = render("Nova", cell0, &[login("{own}")]).unwrap();
    assert_eq!(
        text_of(&config, NovaSpec::CELL0_URL_FILE),
        "mysql+pymysql://svc:%7Bown%7D@db:3306/zero"
    );
}

#[test]
fn each_cache_client_gets_an_ipv6_address_in_its_own_form() {
    for (backend, servers) in [
        ("dogpile.cache.pymemcache", "[fd00::2]:11211"),
        ("oslo_cache.memcache_pool", "inet6:[fd00::2]:11211"),
    ] {
        let config = render(
            "Nova",
            json!({"cache": {"host": "fd00::2", "backend": backend}}),
            &[],
        )
        .unwrap();
        let text = text_of(&config, "nova.conf");
        assert!(
            text.contains(&format!("memcache_servers = {servers}\n")),
            "{text}"
        );
        assert!(
            text.contains("memcached_servers = inet6:[fd00::2]:11211\n"),
            "{text}"
        );
    }
}

#[test]
fn tls_that_the_spec_asks_for_cannot_be_turned_off_by_an_override() {
    let authority =
        json!({"kind": "ConfigMap", "metadata": {"name": "ca"}, "data": {"pem": "certificates"}});
    let mut changes =
        json!({"messaging": {"tls": {"ca": {"configMapKeyRef": {"name": "ca", "key": "pem"}}}}});
    let config = render("Nova", changes.clone(), std::slice::from_ref(&authority)).unwrap();
    assert_eq!(
        config.rendered().files().public()["tls/messaging/ca.crt"],
        "certificates"
    );
    assert!(text_of(&config, "nova-secrets.conf").contains("@a:5671,"));

    for option in ["ssl = false", "ssl_ca_file ="] {
        changes["customConfig"] = format!("[oslo_messaging_rabbit]\n{option}").into();
        assert_eq!(
            codes(render(
                "Nova",
                changes.clone(),
                std::slice::from_ref(&authority)
            )),
            ["protected-key"]
        );
    }
}

#[test]
fn limits_without_a_user_get_a_warning() {
    assert_eq!(
        codes(render(
            "Glance",
            json!({"limits": {"secretRef": null}}),
            &[]
        )),
        ["incomplete-spec"]
    );
}
