//! The bundled catalogues.

use occ_core::{
    Findings,
    files::{File, Files, Rendered},
    merge::Layer,
    parameters::Effect,
};
use occ_openstack::oslo::{Catalogue, OsloConfig, Protection, policy::PolicyChecker};
use serde_json::{Value, json};
use testkit::openstack::KINDS;

use crate::{
    overrides::{codes, setting},
    services::{manifest, only_warning, overlay, render, renderer, text_of, warnings},
};

fn custom(text: &str) -> Value {
    json!({"customConfig": text})
}

#[test]
fn mistakes_get_a_warning_and_are_never_refused() {
    let rule = |name: &str, rule: &str| json!({"policyOverrides": {"rules": {name: rule}}});
    for (changes, code, remedy) in [
        (
            custom("[quota]\ncorse = 4"),
            "unknown-option",
            "did you mean `quota.cores`?",
        ),
        (
            custom("[quota]\ncores = 50# note"),
            "invalid-value",
            "give a whole number from -1",
        ),
        (
            custom("[DEFAULT]\nquota_cores = 4"),
            "deprecated-option",
            "use quota.cores",
        ),
        (
            custom("[DEFAULT]\ninstance_name_template = vm$id"),
            "unknown-reference",
            "write `\\$`",
        ),
        (
            custom("[neutron]\nmetadata_proxy_shared_secret = a"),
            "secret-option",
            "secretOptions",
        ),
        (
            custom("[DEFAULT]\nosapi_compute_workers = 3"),
            "ignored-option",
            "use spec.workers.api",
        ),
        (
            rule("compute:create", "role:a"),
            "unknown-rule",
            "`os_compute_api:servers:create`",
        ),
        (
            rule("os_compute_api:servers:create", "not rule:admin_apj"),
            "undefined-rule",
            "`admin_api`",
        ),
    ] {
        let config = render("Nova", changes.clone(), &[]).unwrap();
        let warning = config
            .rendered()
            .warnings
            .iter()
            .find(|warning| warning.code() == code);
        assert!(
            warning.is_some_and(|warning| warning.remedy().contains(remedy)),
            "{changes}: {warning:?}"
        );
    }
}

#[test]
fn a_warning_names_its_layer_file_and_line() {
    let config = render(
        "Nova",
        json!({}),
        &[overlay(
            "nova",
            "a.conf",
            "\u{feff}[quota]\r\n\r\ncorse = 4\r\n",
        )],
    )
    .unwrap();
    let [warning] = &config.rendered().warnings[..] else {
        panic!("{config:?}")
    };
    assert_eq!(
        (
            warning.layer(),
            warning.file(),
            warning.place(),
            warning.line()
        ),
        (
            Some("ConfigMap nova-6"),
            Some("nova.conf.d/a.conf"),
            Some("/quota/corse"),
            Some(3)
        )
    );
}

#[test]
fn what_is_right_gets_no_warning() {
    let plain_ovn = json!({"ml2": {"ovn": {"ovnSbConnection": "tcp:sb:6642"}}});
    assert_eq!(codes(render("Neutron", plain_ovn, &[])), [""; 0]);
    for kind in ["Nova", "Glance", "Cinder", "Placement"] {
        assert_eq!(codes(render(kind, json!({}), &[])), [""; 0], "{kind}");
    }
    for (kind, changes) in [
        (
            "Nova",
            custom("[DEFAULT]\ninstances_path = $state_path/vms\ninstance_name_template = \\$a$$b"),
        ),
        (
            "Nova",
            json!({"policyOverrides": {"rules": {"os_compute_api:servers:create": "rule:admin_api"}}}),
        ),
        ("Cinder", custom("[fast]\nrbd_max_clone_depth = 3")),
        ("Glance", custom("[rbd]\nrbd_store_chunk_size = 4")),
    ] {
        assert_eq!(
            codes(render(kind, changes.clone(), &[])),
            [""; 0],
            "{changes}"
        );
    }
}

#[test]
fn the_authors_own_catalogue_takes_their_place() {
    let own = Catalogue::new()
        .with(r#"{"options": {"quota": {"opts": [{"name": "corse"}]}}}"#)
        .unwrap();
    let manifest = manifest("Nova", custom("[quota]\ncorse = 4"), &[]).unwrap();
    assert_eq!(codes(manifest.render(&renderer().catalogue(own))), [""; 0]);
    assert_eq!(
        codes(manifest.render(&renderer().catalogue(Catalogue::new()))),
        ["unknown-option"]
    );
}

#[test]
fn a_list_is_written_as_its_option_is_read() {
    for (section, key, list, lines) in [
        (
            "filter_scheduler",
            "weight_classes",
            json!(["A", "B"]),
            "weight_classes = A,B\n",
        ),
        (
            "filter_scheduler",
            "weight_classes",
            json!(["A,B"]),
            "weight_classes = A,B\n",
        ),
        (
            "filter_scheduler",
            "weight_classes",
            json!([]),
            "weight_classes =\n",
        ),
        (
            "pci",
            "alias",
            json!(["a,b", "c"]),
            "alias = a,b\nalias = c\n",
        ),
    ] {
        let config = render("Nova", setting(section, key, list), &[]).unwrap();
        assert!(text_of(&config, "nova.conf").contains(lines), "{lines}");
    }
    let ambiguous = setting("filter_scheduler", "weight_classes", json!(["A,B", "C"]));
    assert_eq!(
        codes(Err(render("Nova", ambiguous, &[]).unwrap_err())),
        ["invalid-value"]
    );

    let bounded = json!({"configOverrides": {"glance-api.conf": {"DEFAULT": {"enabled_import_methods": ["a", "b"]}}}});
    assert!(
        text_of(&render("Glance", bounded, &[]).unwrap(), "glance-api.conf")
            .contains("methods = [a,b]\n")
    );
    let backend = json!({"name": "a", "backend": "vendor", "driver": "a.B", "options": {"pure_iscsi_cidr_list": ["x", "y"]}});
    let cinder = render("Cinder", json!({"backends": [backend]}), &[]).unwrap();
    assert!(text_of(&cinder, "cinder.conf").contains("pure_iscsi_cidr_list = x,y\n"));
}

#[test]
fn a_multi_valued_option_is_explained_with_the_values_of_every_file() {
    let mut changes = setting("pci", "alias", json!("replaced"));
    changes["customConfig"] = "[pci]\nalias = first".into();
    let config = render(
        "Nova",
        changes,
        &[overlay("nova", "a.conf", "[pci]\nalias = second")],
    )
    .unwrap();
    let origins = config.explain();
    let alias = origins
        .iter()
        .find(|origin| origin.place.as_str() == "/pci/alias")
        .unwrap();
    assert_eq!(alias.value, &json!(["first", "second"]));
    assert_eq!(
        alias.layer,
        "customConfig in nova.conf, and ConfigMap nova-6 in nova.conf.d/a.conf"
    );
}

/// The bundled catalogues never refuse, so the standard protection has to know these names itself.
#[test]
fn the_former_names_of_protected_options_are_protected() {
    let protection = Protection::standard();
    let (mut checked, mut open) = (0, Vec::new());
    for kind in KINDS {
        let path = format!("src/oslo/catalogue/bundled/{}.tsv", kind.to_lowercase());
        for record in std::fs::read_to_string(path).unwrap().lines() {
            let fields: Vec<&str> = record.split('\t').collect();
            let ["option", section, key, _, _, _, _, _, former_names] = fields[..] else {
                continue;
            };
            for former in former_names
                .split(' ')
                .filter(|_| protection.covers(section, key))
            {
                let (section, key) = former.rsplit_once('.').unwrap();
                checked += 1;
                if !protection.covers(section, key) {
                    open.push(former.to_owned());
                }
            }
        }
    }
    assert!(checked > 20 && open.is_empty(), "{open:?}");
}

#[test]
fn a_glance_store_in_a_section_of_its_own_is_known() {
    let store = "[volumes]\nstore_description = Fast\ncinder_volume_type = ssd\nfilesystem_store_datadir = /a\n";
    assert_eq!(warnings("Glance", custom(store)), []);
    let password = only_warning(
        "Glance",
        custom("[volumes]\ncinder_store_password = hunter2\n"),
    );
    assert_eq!(password.code(), "secret-option");
}

#[test]
fn very_many_mistakes_are_counted_and_only_the_first_get_a_suggestion() {
    let options: String = (0..500)
        .map(|number| format!("option_{number} = 1\n"))
        .collect();
    let unknown = warnings("Nova", custom(&format!("[DEFAULT]\n{options}")));
    assert_eq!(unknown.len(), 101);
    assert_eq!(
        unknown[100].message(),
        "there are 400 more findings of this kind"
    );

    let references: Vec<String> = (0..300)
        .map(|number| format!("rule:admin{number}"))
        .collect();
    let rules = [
        ("admin".to_owned(), "role:admin".to_owned()),
        ("a".to_owned(), references.join(" or ")),
    ];
    let undefined = PolicyChecker::new().check(&rules.into_iter().collect());
    let suggestions = undefined
        .iter()
        .filter(|finding| finding.remedy().starts_with("did you mean"));
    assert_eq!((undefined.len(), suggestions.count()), (300, 100));
}

fn render_with_parameters(text: &str) -> Result<Rendered, Findings> {
    let listing = json!({"options": {"DEFAULT": {"opts": [
        {"name": "debug", "type": "boolean value", "mutable": true},
        {"name": "workers", "type": "integer value", "min": 1, "deprecated_opts": [{"group": "api", "name": "threads"}]},
        {"name": "endpoint", "type": "uri value"},
    ]}}});
    let catalogue = Catalogue::new().with(&listing.to_string())?;
    let file = File::new("a.conf", OsloConfig).parameters(catalogue.parameters());
    Files::new()
        .file(file.push(Layer::text("spec", text)))
        .render()
}

#[test]
fn as_parameters_a_mutable_option_reloads_and_a_former_name_is_the_same_setting() {
    let old = render_with_parameters("[api]\nthreads = 2").unwrap();
    let new = render_with_parameters("[DEFAULT]\ndebug = yes\nworkers = 2").unwrap();
    assert_eq!(new.change_from(old.files()).effect(), Some(Effect::Reload));
}

#[test]
fn as_parameters_values_are_judged_as_in_a_service() {
    for accepted in ["workers = 1_000", "workers =", "endpoint = http://a"] {
        render_with_parameters(&format!("[DEFAULT]\n{accepted}")).unwrap();
    }
    for (refused, remedy) in [
        ("workers = 0", "give a whole number from 1"),
        ("endpoint = a", "give a URI"),
    ] {
        let findings = render_with_parameters(&format!("[DEFAULT]\n{refused}")).unwrap_err();
        assert_eq!(findings[0].remedy(), remedy);
    }
}
