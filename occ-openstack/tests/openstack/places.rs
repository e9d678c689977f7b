//! Where the files go, and which further ones a spec can bring.

use occ_openstack::Renderer;
use serde_json::{Value, json};

use crate::{
    overrides::codes,
    services::{manifest, overlay, render, secret, text_of},
};

fn ceph_conf() -> Value {
    json!({"kind": "ConfigMap", "metadata": {"name": "ceph"}, "data": {"conf": "[global]\n"}})
}

fn extra_file(path: &str) -> Value {
    json!({"extraFiles": {path: {"configMapKeyRef": {"name": "ceph", "key": "conf"}}}})
}

#[test]
fn secrets_and_overlays_are_also_where_programs_look_by_themselves() {
    let glance = render("Glance", json!({}), &[]).unwrap();
    assert_eq!(
        glance.paths_of("glance-secrets.conf"),
        [
            "/etc/glance/glance-secrets.conf",
            "/etc/glance/glance.conf.d/~secrets.conf",
            "/etc/glance/glance-api.conf.d/~secrets.conf"
        ]
    );
    assert_eq!(
        glance.paths_of("glance-api.conf.d/a.conf"),
        [
            "/etc/glance/glance-api.conf.d/a.conf",
            "/etc/glance/glance.conf.d/a.conf"
        ]
    );
    let nova = render("Nova", json!({}), &[]).unwrap();
    assert_eq!(
        nova.paths_of("nova.conf.d/a.conf"),
        ["/etc/nova/nova.conf.d/a.conf"]
    );
}

#[test]
fn what_neutrons_main_file_sets_leaves_the_ml2_file() {
    let config = render(
        "Neutron",
        json!({"customConfig": "[ml2_type_geneve]\nvni_ranges = 5:6"}),
        &[],
    )
    .unwrap();
    let ml2 = text_of(&config, "ml2_conf.ini");
    assert!(
        !ml2.contains("vni_ranges") && ml2.contains("max_header_size = 38"),
        "{ml2}"
    );
}

#[test]
fn a_further_file_goes_only_where_it_can_do_no_harm() {
    let config = render("Nova", extra_file("/etc/ceph/ceph.conf"), &[ceph_conf()]).unwrap();
    assert_eq!(text_of(&config, "ceph/ceph.conf"), "[global]\n");
    assert_eq!(config.paths_of("ceph/ceph.conf"), ["/etc/ceph/ceph.conf"]);
    assert!(
        render(
            "Keystone",
            extra_file("/etc/keystone/domains/keystone.a.conf"),
            &[ceph_conf()]
        )
        .is_ok()
    );

    for path in [
        "/etc/nova/nova.conf.d/a.conf",
        "/etc/nova/api-paste.ini",
        "/etc/nova/files/../api-paste.ini",
        "/etc/nova/files/",
        "/etc/ceph/ceph.client.user.keyring",
        "ceph.conf",
    ] {
        let refused = render("Nova", extra_file(path), &[ceph_conf()]).unwrap_err();
        assert_eq!(
            refused[0].place().unwrap(),
            format!("spec.extraFiles[{path}]"),
            "{refused}"
        );
    }
}

#[test]
fn keystones_keys_become_secret_files() {
    let key = format!("{}A=", "a".repeat(42));
    let changes = json!({"fernet": {"maxActiveKeys": null, "keysSecretRef": {"name": "keys"}}});
    let config = render(
        "Keystone",
        changes.clone(),
        &[secret("keys", json!({"0": format!("{key}\n")}))],
    )
    .unwrap();
    assert_eq!(
        config.rendered().files().secret()["fernet-keys/0"]
            .expose_text()
            .unwrap(),
        key
    );
    for entries in [json!({}), json!({"0": "short"}), json!({"first": key})] {
        let refused = render("Keystone", changes.clone(), &[secret("keys", entries)]).unwrap_err();
        assert!(
            refused
                .iter()
                .any(|finding| finding.place() == Some("spec.fernet.keysSecretRef"))
        );
    }
}

#[test]
fn an_operator_that_mounts_nothing_else_hears_of_missing_files() {
    let missing = |kind: &str, changes: Value| {
        let config = manifest(kind, changes, &[ceph_conf()])
            .unwrap()
            .render(&Renderer::new().self_contained())
            .unwrap();
        let warnings = config
            .rendered()
            .warnings
            .iter()
            .filter(|warning| warning.code() == "incomplete-spec");
        warnings
            .map(|warning| warning.place().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        missing("Keystone", json!({})),
        [
            "spec.fernet.keysSecretRef",
            "spec.fernet.credentialKeysSecretRef"
        ]
    );
    assert_eq!(missing("Neutron", json!({})), ["spec.ml2.ovn.tls"]);
    assert_eq!(missing("Glance", json!({})), ["spec.storage"]);
    assert_eq!(
        missing("Glance", extra_file("/etc/ceph/ceph.conf")),
        [""; 0]
    );
}

#[test]
fn several_volume_managers_need_a_cluster_and_locks() {
    let mut changes = json!({"replicas": {"volume": 3}});
    assert_eq!(
        codes(render("Cinder", changes.clone(), &[])),
        ["incomplete-spec"]
    );
    changes["customConfig"] = "[DEFAULT]\ncluster = one".into();
    changes["secretOptions"] =
        json!({"coordination": {"backend_url": {"name": "ceph", "key": "key"}}});
    assert_eq!(codes(render("Cinder", changes, &[])), [""; 0]);
}

#[test]
fn glance_gets_an_overlay_whose_values_add_up_in_one_folder_only() {
    let notifications = overlay(
        "glance",
        "a.conf",
        "[oslo_messaging_notifications]\ndriver = log\n",
    );
    let glance = render("Glance", json!({}), &[notifications]).unwrap();
    assert_eq!(
        glance.paths_of("glance-api.conf.d/a.conf"),
        ["/etc/glance/glance.conf.d/a.conf"]
    );
    let secrets = glance.paths_of("glance-secrets.conf");
    assert!(
        !secrets
            .iter()
            .any(|path| path.contains("glance-api.conf.d"))
    );
}
