use occ_core::Findings;
use occ_openstack::{
    ServiceConfig,
    oslo::{Catalogue, Protection},
};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};
use testkit::{
    arbitrary::{samples, text},
    ask_python,
};

use crate::services::{manifest, overlay, reading, render, renderer};

pub(crate) fn codes(result: Result<ServiceConfig, Findings>) -> Vec<String> {
    result
        .map_or_else(
            |refused| refused,
            |config| config.rendered().warnings.clone(),
        )
        .iter()
        .map(|finding| finding.code().to_owned())
        .collect()
}

pub(crate) fn setting(section: &str, key: &str, value: Value) -> Value {
    json!({"configOverrides": {"nova.conf": {section: {key: value}}}})
}

#[test]
fn three_kinds_of_override_rise_in_precedence_and_secrets_load_last() {
    let values = json!({"a": true, "b": 1e6, "c": ["x", " y"], "d": "$state_path/x", "e": "first", "f": "first"});
    let changes = json!({"configOverrides": {"nova.conf": {"S": values}}, "customConfig": "[s]\ne = second\nf = second\n"});
    let config = render(
        "Nova",
        changes,
        &[
            overlay("nova", "9.conf", "[S]\n# note\nf: third"),
            overlay("cinder", "10.conf", "[s]\nf = 0"),
        ],
    )
    .unwrap();
    let files = config.rendered().files().public();
    assert!(files["nova.conf"].contains(
        "[s]\na = true\nb = 1000000\nc = x\nc = \" y\"\nd = $state_path/x\ne = second\nf = second\n"
    ));
    assert_eq!(files["nova.conf.d/9.conf"], "[s]\nf = third\n");
    let args = "--config-file /etc/nova/nova.conf --config-dir /etc/nova/nova.conf.d --config-file /etc/nova/nova-secrets.conf";
    assert_eq!(config.args().join(" "), args);
}

#[test]
fn what_is_ignored_or_replaces_a_generated_value_gets_a_warning() {
    for (changes, objects, code) in [
        (
            setting("default", "host", json!("x")),
            vec![],
            "ignored-option",
        ),
        (
            json!({"customConfig": "[quota]\nram = 1  # for now"}),
            vec![],
            "inline-comment",
        ),
        (
            setting("quota", "key-pairs", json!(1)),
            vec![],
            "ignored-option",
        ),
        (
            setting("database", "max_retries", json!(1)),
            vec![],
            "replaces-generated",
        ),
        (
            json!({}),
            vec![overlay("nova", "a.conf", "[database]\nmax_retries = 1")],
            "replaces-generated",
        ),
        (
            json!({}),
            vec![overlay("nova", "a.ini", "")],
            "ignored-overlay",
        ),
    ] {
        assert_eq!(codes(render("Nova", changes, &objects)), [code]);
    }
}

#[test]
fn each_way_round_a_naive_check_is_closed() {
    let (x, custom) = (|| json!("x"), |text: &str| json!({"customConfig": text}));
    let attempts = [
        (
            custom("[\u{212a}eystone_authtoken]\nauth_url = x"),
            "protected-key",
        ),
        (setting("DATABASE", "connection", x()), "protected-key"),
        (setting("database", "connection\u{1c}", x()), "invalid-name"),
        (setting("database", "connection:x", x()), "invalid-name"),
        (custom("[keystone_authtoken]\n more"), "syntax"),
        (
            setting("quota", "ram", json!("1\r[database]")),
            "line-break",
        ),
        (
            json!({"storage": {"rbdPool": "a\n[database]"}}),
            "line-break",
        ),
        (custom("connection = x"), "syntax"),
        (setting("DEFAULT", "sql_connection", x()), "protected-key"),
        (setting("placement", "auth_plugin", x()), "protected-key"),
        (
            setting("keystone_authtoken", "auth_url", json!("")),
            "protected-key",
        ),
        (
            setting("quota", "ram", json!(["1", "${database.connection}"])),
            "protected-reference",
        ),
        (
            setting("quota", "ram", json!("$transport_url")),
            "protected-reference",
        ),
        (
            setting("keystone_authtoken", "auth_section", x()),
            "protected-key",
        ),
        (
            setting("api_database", "connection_parameters", x()),
            "protected-key",
        ),
        (setting("cache", "backend_argument", x()), "protected-key"),
        (setting("DEFAULT", "config_source", x()), "protected-key"),
        (setting("DEFAULT", "config_dir", x()), "protected-key"),
        (setting("oslo_policy", "policy_dirs", x()), "protected-key"),
        (
            json!({"configOverrides": {"nova-secrets.conf": {}}}),
            "unknown-file",
        ),
        (
            json!({"configOverrides": {"logging.conf": {"handler_stderr": {"args": "(1,)"}}}}),
            "protected-key",
        ),
        (
            json!({"configOverrides": {"logging.conf": {"database": {"connection": "x"}}}}),
            "protected-key",
        ),
        (setting("wsgi", "api_paste_config", x()), "protected-key"),
    ];
    for (changes, code) in attempts {
        assert_eq!(
            codes(Err(render("Nova", changes.clone(), &[]).unwrap_err())),
            [code],
            "{changes}"
        );
    }
    assert_eq!(
        codes(render(
            "Nova",
            json!({}),
            &[overlay(
                "nova",
                "logging.conf",
                "[database]\nconnection = x"
            )]
        )),
        ["protected-key"]
    );
    assert_eq!(
        codes(render(
            "Cinder",
            json!({"customConfig": "[backend_defaults]\nsan_api_port = 1"}),
            &[]
        )),
        ["protected-key"]
    );
    let found = render("Nova", json!({}), &[]).unwrap().check_environment([
        "OS_API_DATABASE__CONNECTION",
        "OS_QUOTA__RAM",
        "PATH",
    ]);
    assert!(
        found
            .iter()
            .map(|finding| finding.place())
            .eq([Some("OS_API_DATABASE__CONNECTION")])
    );
}

#[test]
fn a_hand_edit_meets_the_same_protection_and_policy_checks() {
    let config = render(
        "Nova",
        json!({"policyOverrides": {"rules": {"a": "role:a"}}}),
        &[],
    )
    .unwrap();
    for (file, addition, is_accepted) in [
        ("nova.conf", "[quota]\nram = 1", true),
        ("nova.conf", "[database]\nconnection = x", false),
        ("nova.conf", "[placement]\nauth_url = x", false),
        ("policy.yaml", "b: not admin", false),
    ] {
        let mut live = config.rendered().files().to_document();
        live[file] = format!("{}{addition}", live[file].as_str().unwrap()).into();
        assert_eq!(
            config.rendered().with_live(&live, None).is_ok(),
            is_accepted,
            "{addition}"
        );
    }
}

#[test]
fn the_policy_file_cannot_be_deleted_by_hand() {
    let config = render(
        "Nova",
        json!({"policyOverrides": {"rules": {"a": "role:a"}}}),
        &[],
    )
    .unwrap();
    let mut live = config.rendered().files().to_document();
    live.as_object_mut().unwrap().remove("policy.yaml");
    assert_eq!(
        config.rendered().with_live(&live, None).unwrap_err()[0].code(),
        "protected-file"
    );
}

#[test]
fn a_log_format_must_be_one_that_python_can_use() {
    for (format, is_valid) in [
        ("%(levelname)-8s 100%% %(message)s", true),
        ("%(message)", false),
        ("%(message)s %(x", false),
        ("plain", false),
    ] {
        assert_eq!(
            render(
                "Nova",
                json!({"configOverrides": {"logging.conf": {"formatter_default": {"format": format}}}}),
                &[]
            )
            .is_ok(),
            is_valid,
            "{format}"
        );
    }
}

#[test]
fn a_secret_option_goes_to_the_secret_file_unless_it_is_protected() {
    let with = |section: &str, key: &str| {
        render(
            "Nova",
            json!({"secretOptions": {section: {key: {"name": "ceph", "key": "key"}}}}),
            &[],
        )
    };
    let config = with("Neutron", "metadata_proxy_shared_secret").unwrap();
    assert!(
        config.rendered().files().secret()["nova-secrets.conf"]
            .expose_text()
            .unwrap()
            .contains("metadata_proxy_shared_secret = marked-key\n")
    );
    assert_eq!(codes(with("database", "connection")), ["protected-key"]);
}

#[test]
fn authors_can_protect_more_or_allow_only_some() {
    let with = |protection, key| {
        codes(
            manifest("Nova", setting("quota", key, json!(1)), &[])
                .unwrap()
                .render(&renderer().protection(protection)),
        )
        .len()
    };
    let (more, only) = (
        Protection::standard().options(["quota.ram"]),
        Protection::standard().allow_only(["quota.ram"]),
    );
    assert_eq!(with(more.clone().except(["quota.ram"]), "ram"), 0);
    assert_eq!(
        [
            with(more.clone(), "ram"),
            with(more, "cores"),
            with(only.clone(), "ram"),
            with(only, "cores")
        ],
        [1, 0, 0, 1]
    );
}

#[test]
fn the_policy_file_and_its_section_come_and_go_together() {
    let stored = json!({"kind": "ConfigMap", "metadata": {"name": "rules"}, "data": {"policy.yaml": "a: role:map\nb: '!'"}});
    let with = render(
        "Nova",
        json!({"policyOverrides": {"configMapRef": {"name": "rules"}, "rules": {"a": "role:inline"}}}),
        &[stored],
    )
    .unwrap();
    assert_eq!(
        with.rendered().files().public()["policy.yaml"],
        "\"a\": \"role:inline\"\n\"b\": \"!\"\n"
    );
    assert!(
        with.rendered().files().public()["nova.conf"]
            .contains("[oslo_policy]\npolicy_file = /etc/nova/policy.yaml\n")
    );
    assert!(
        !render("Nova", json!({}), &[])
            .unwrap()
            .rendered()
            .files()
            .to_document()
            .to_string()
            .contains("policy")
    );
}

#[test]
#[ignore = "needs Python"]
fn with_python_a_catalogue_from_the_real_generators_catches_mistakes() {
    let generated = ask_python("generate-catalogues", &[json!(null)])
        .unwrap()
        .remove(0);
    let catalogue = generated
        .as_array()
        .unwrap()
        .iter()
        .fold(Catalogue::new(), |all, text| {
            all.with(text.as_str().unwrap()).unwrap()
        });
    let renderer = renderer()
        .catalogue(catalogue)
        .protection(Default::default())
        .policy_checker(Default::default());
    let rule = |name: &str| json!({"policyOverrides": {"rules": {name: "role:a"}}});
    for (changes, expected) in [
        (setting("quota", "ram", json!(1)), ""),
        (setting("quota", "ram", json!("$mode")), ""),
        (
            setting("quota", "ram", json!("$other")),
            "unknown-reference",
        ),
        (
            setting("quota", "rams", json!(1)),
            "unknown-option: did you mean `quota.ram`?",
        ),
        (
            setting("qouta", "ram", json!(1)),
            "unknown-option: did you mean `quota.ram`?",
        ),
        (
            setting("DEFAULT", "quota_ram", json!(1)),
            "deprecated-option: use quota.ram",
        ),
        (
            setting("quota", "ram", json!("1e+06")),
            "invalid-value: give a whole number from -1",
        ),
        (
            setting("quota", "ram", json!(-2)),
            "invalid-value: give a whole number from -1",
        ),
        (
            setting("quota", "recheck", json!("y")),
            "invalid-value: give true or false",
        ),
        (
            setting("quota", "mode", json!("lax")),
            "invalid-value: give one of soft, hard",
        ),
        (setting("quota", "ram", json!([1, 2])), "ignored-option"),
        (setting("quota", "shared_key", json!("x")), "secret-option"),
        (
            setting("quota", "mode", json!("$shared_key")),
            "protected-reference",
        ),
        (setting("DEFAULT", "old_store", json!("x")), "protected-key"),
        (setting("DEFAULT", "key_home", json!("x")), "protected-key"),
        (
            rule("compute:create"),
            "unknown-rule: did you mean `os_compute_api:servers:create`?",
        ),
        (
            rule("servers:make"),
            "deprecated-rule: use os_compute_api:servers:create",
        ),
    ] {
        let result = manifest("Nova", changes.clone(), &[])
            .unwrap()
            .render(&renderer);
        let findings = result.map_or_else(
            |refused| refused,
            |config| config.rendered().warnings.clone(),
        );
        let found: String = findings
            .iter()
            .map(|finding| format!("{}: {}", finding.code(), finding.remedy()))
            .collect();
        assert!(
            found.starts_with(expected) && found.is_empty() == expected.is_empty(),
            "{changes}: {found}"
        );
    }
}

/// A name that is often protected, or becomes so once oslo.config has trimmed, split or folded it.
fn disguised(names: &'static [&'static str]) -> impl Strategy<Value = String> + Clone {
    prop_oneof![
        6 => select(names).prop_map(String::from),
        1 => select(names).prop_map(str::to_uppercase),
        1 => select(names).prop_map(|name| name.replace('k', "\u{212a}")),
        1 => (text(), select(names)).prop_map(|(before, name)| before + name),
        1 => (select(names), text()).prop_map(|(name, after)| format!("{name}{after}")),
    ]
}

#[test]
#[ignore = "needs Python"]
fn with_python_no_accepted_override_changes_or_reveals_a_protected_option() {
    let section = disguised(&[
        "DEFAULT",
        "database",
        "keystone_authtoken",
        "placement",
        "oslo_policy",
        "quota",
        "quota",
    ]);
    let key = disguised(&[
        "connection",
        "sql_connection",
        "auth_url",
        "auth_plugin",
        "policy_dirs",
        "transport_url",
        "w",
        "x",
        "probe",
        "probe",
        "probe",
    ]);
    let pieces = [
        "\n[database]\nconnection_parameters=x",
        "${database.connection}",
        "$transport_url",
        "$connection",
        "${DEFAULT.transport_url}",
        "$x",
        "\\",
        "$",
    ];
    let value = vec(
        prop_oneof![text(), select(pieces.to_vec()).prop_map(String::from)],
        0..3,
    )
    .prop_map(|pieces| pieces.concat());
    let protected = json!([
        [
            "database",
            "connection",
            ["DEFAULT", "sql_connection"],
            ["database", "sql_connection"]
        ],
        ["database", "connection_parameters"],
        ["DEFAULT", "transport_url"],
        ["keystone_authtoken", "auth_url"],
        ["keystone_authtoken", "application_credential_secret"],
        ["placement", "auth_type", ["placement", "auth_plugin"]],
        ["placement", "auth_url"],
        ["oslo_policy", "policy_dirs"],
    ]);
    let probes = ["DEFAULT", "database", "placement", "quota"]
        .into_iter()
        .flat_map(|section| [json!([section, "probe"]), json!([section, "x"])]);
    let options: Value = protected
        .as_array()
        .unwrap()
        .iter()
        .cloned()
        .chain(probes)
        .collect();

    let accepted = samples((section, key, value, 0..3), 4000)
        .into_iter()
        .filter_map(|(section, key, value, way)| {
            let raw = format!("[{section}]\n{key} = {value}\n");
            let (changes, objects) = match way {
                0 => (setting(&section, &key, value.into()), None),
                1 => (json!({"customConfig": raw}), None),
                _ => (json!({}), Some(overlay("nova", "a.conf", &raw))),
            };
            Some(reading(
                &render("Nova", changes, objects.as_slice()).ok()?,
                &options,
            ))
        });
    let inputs: Vec<_> =
        std::iter::once(reading(&render("Nova", json!({}), &[]).unwrap(), &options))
            .chain(accepted)
            .collect();
    let answers = ask_python("read-options", &inputs).unwrap();
    assert!(inputs.len() > 400, "only {} were accepted", inputs.len());
    for (input, answer) in inputs.iter().zip(&answers) {
        let (ours, probes) = answer.as_array().unwrap().split_at(8);
        assert!(
            ours == &answers[0].as_array().unwrap()[..8]
                && !json!(probes).to_string().contains("marked-"),
            "{input}"
        );
    }
}

#[test]
fn no_explanation_or_preview_shows_a_secret_option_or_an_unknown_one() {
    for (section, key, is_shown) in [
        ("libvirt", "cpu_model_extra_flags", true),
        ("vmware", "host_password", false),
        ("vendor", "pin", false),
    ] {
        let with = |value: &str| render("Nova", setting(section, key, json!(value)), &[]).unwrap();
        let config = with("marked");
        let change = config
            .rendered()
            .change_from(with("other").rendered().files());
        assert_eq!(change.keys[0].shows_values, is_shown, "{key}");
        for text in [
            format!("{:?}", config.explain()),
            config.rendered().explain(),
        ] {
            assert_eq!(text.contains("marked"), is_shown, "{key}");
        }
    }
}
