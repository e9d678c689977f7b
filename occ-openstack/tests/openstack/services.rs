use occ_core::{Finding, Findings, format::FormatExt, json_patch};
use occ_openstack::{Manifest, Renderer, ServiceConfig};
use occ_render::Yaml;
use serde_json::{Value, json};
use testkit::openstack::{KINDS, PASSWORD, secrets, spec};

pub(crate) fn manifest(
    kind: &str,
    changes: Value,
    objects: &[Value],
) -> Result<Manifest, Findings> {
    let mut spec = spec(kind);
    json_patch::merge(&mut spec, &changes);
    let service =
        json!({"kind": kind, "metadata": {"name": "it", "namespace": "cloud"}, "spec": spec});
    Manifest::parse(
        &[service]
            .iter()
            .chain(&secrets())
            .chain(objects)
            .map(|object| format!("---\n{}", Yaml.print(object).unwrap()))
            .collect::<String>(),
    )
}

pub(crate) fn render(
    kind: &str,
    changes: Value,
    objects: &[Value],
) -> Result<ServiceConfig, Findings> {
    manifest(kind, changes, objects)?.render(&renderer())
}

/// The specs of the testkit use Ceph, and bring no `ceph.conf`.
pub(crate) fn renderer() -> Renderer {
    Renderer::new().already_mounted(["/etc/ceph/ceph.conf"])
}

pub(crate) fn warnings(kind: &str, changes: Value) -> Vec<Finding> {
    let config = render(kind, changes, &[]).unwrap();
    config.rendered().warnings.iter().cloned().collect()
}

pub(crate) fn only_warning(kind: &str, changes: Value) -> Finding {
    let mut warnings = warnings(kind, changes.clone());
    assert_eq!(warnings.len(), 1, "{changes}: {warnings:?}");
    warnings.remove(0)
}

pub(crate) fn overlay(service: &str, file: &str, text: &str) -> Value {
    json!({"kind": "ConfigMap", "metadata": {"name": format!("{service}-{}", file.len()), "labels": {"c5c3.io/config-overlay": service}}, "data": {file: text}})
}

pub(crate) fn secret(name: &str, data: Value) -> Value {
    json!({"kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

/// The text of a public or secret file.
pub(crate) fn text_of<'a>(config: &'a ServiceConfig, file: &str) -> &'a str {
    let files = config.rendered().files();
    files.public().get(file).map_or_else(
        || files.secret()[file].expose_text().unwrap(),
        String::as_str,
    )
}

/// The question for Python: what a service that is started on these files reads.
pub(crate) fn reading(config: &ServiceConfig, options: &Value) -> Value {
    let files = config.rendered().files();
    let secret = files
        .secret()
        .iter()
        .map(|(name, content)| (name, content.expose_text().unwrap()));
    let all: Value = files
        .public()
        .iter()
        .map(|(name, text)| (name, text.as_str()))
        .chain(secret)
        .map(|(name, text)| (config.path_of(name.as_str()), text))
        .collect();
    json!({"files": all, "args": config.args(), "options": options})
}

#[test]
#[ignore = "needs Python"]
fn with_python_each_service_reads_what_its_spec_says() {
    let encoded = "marked-p%40ss%20%24w%5C%24rd";
    let (database, bus) = (
        |name| format!("mysql+pymysql://svc:{encoded}@mariadb.cloud.svc:3306/{name}"),
        format!("rabbit://svc:{encoded}@a:5672,svc:{encoded}@[fd00::1]:5671/%2Fbus"),
    );
    let expected = [
        json!({"database.connection": database("keystone"), "fernet_tokens.max_active_keys": "4", "cache.memcache_servers": "memcached:11211"}),
        json!({
            "api_database.connection": database("nova_api"), "DEFAULT.transport_url": bus, "service_user.application_credential_secret": PASSWORD,
            "libvirt.images_rbd_pool": "pool$x", "conductor.workers": "5", "DEFAULT.osapi_compute_workers": "3", "oslo_limit.endpoint_id": "e1",
            "filter_scheduler.enabled_filters": "ComputeFilter,NUMATopologyFilter", "oslo_messaging_rabbit.rabbit_qos_prefetch_count": "10",
        }),
        json!({"ml2.type_drivers": "geneve,flat", "ovn.ovn_sb_connection": "ssl:a:6642,ssl:b:6642", "nova.auth_type": "v3applicationcredential"}),
        json!({"rbd.rbd_store_pool": "pool$x", "paste_deploy.flavor": "keystone", "DEFAULT.use_keystone_limits": "true"}),
        json!({"DEFAULT.enabled_backends": "Fast,array", "fast.rbd_pool": "pool$x", "array.san_password": PASSWORD, "array.san_ip": "10.0.0.9"}),
        json!({"placement_database.connection": database("placement"), "keystone_authtoken.memcached_servers": "memcached:11211"}),
    ];
    for (kind, expected) in KINDS.into_iter().zip(expected) {
        let (config, (names, values)): (_, (Vec<_>, Vec<_>)) = (
            render(kind, json!({}), &[]).unwrap(),
            expected
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| (name.split_once('.'), value))
                .unzip(),
        );
        assert_eq!(
            testkit::ask_python("read-options", &[reading(&config, &json!(names))]).unwrap()[0],
            json!(values),
            "{kind}"
        );
        assert!(
            !format!(
                "{}{config:?}{:?}",
                config.rendered().files().to_document(),
                config.explain()
            )
            .contains("marked-"),
            "{kind}"
        );
    }
}

#[test]
#[ignore = "needs Python"]
fn with_python_the_logging_file_loads_with_its_levels() {
    let config = render(
        "Nova",
        json!({"configOverrides": {"logging.conf": {"logger_root": {"level": "ERROR"}}}}),
        &[],
    )
    .unwrap();
    let text = config.rendered().files().public()["logging.conf"]
        .replace("oslo_log.formatters.JSONFormatter", "logging.Formatter");
    let levels = testkit::ask_python(
        "load-logging",
        &[json!({"file": text, "loggers": ["nova.api", "oslo.messaging", "other"]})],
    )
    .unwrap();
    assert_eq!(levels[0], json!(["DEBUG", "INFO", "ERROR"]));
}

#[test]
fn nova_has_its_cell0_url_and_keyring_as_secrets_and_lists_what_it_needs() {
    let manifest = manifest(
        "Nova",
        json!({"policyOverrides": {"configMapRef": {"name": "rules"}}}),
        &[],
    )
    .unwrap();
    let references = Renderer::new()
        .overlay_label("example.com/for")
        .references(manifest.service());
    assert!(
        references.secrets.iter().eq(["app", "ceph", "login"])
            && references.config_maps.iter().eq(["rules"])
    );
    assert!(
        references
            .labels
            .contains(&("example.com/for".into(), "nova".into()))
    );

    let config = render("Nova", json!({}), &[]).unwrap();
    let (secret, keyring) = (config.rendered().files().secret(), &config.keyrings()[0]);
    assert!(
        secret["cell0-url"]
            .expose_text()
            .unwrap()
            .ends_with("/nova_cell0")
    );
    assert_eq!(
        (
            keyring.path(),
            secret[keyring.file()].expose_text().unwrap()
        ),
        (
            "/etc/ceph/ceph.client.user.keyring",
            "[client.user]\nkey = marked-key\n"
        )
    );
}

#[test]
fn the_caller_resolves_clusters() {
    let renderer =
        Renderer::new().resolve_clusters(|_, _, name| Ok(vec![format!("{name}-primary:3307")]));
    let config = manifest("Placement", json!({}), &[])
        .unwrap()
        .render(&renderer)
        .unwrap();
    assert!(
        config.rendered().files().secret()["placement-secrets.conf"]
            .expose_text()
            .unwrap()
            .contains("@mariadb-primary:3307/")
    );
}

#[test]
fn a_mistaken_spec_is_refused_at_its_field() {
    let backend = |name| json!({"name": name, "backend": "vendor", "driver": "a.B"});
    let smuggling = |key: &str| json!({"name": "a", "backend": "vendor", "driver": "a.B", "secretOptions": {key: {"name": "ceph", "key": "key"}}});
    for (kind, changes, field) in [
        ("Nova", json!({"database": {"host": "db"}}), "spec.database"),
        (
            "Nova",
            json!({"messaging": {"hosts": ["a@evil/"]}}),
            "spec.messaging.hosts",
        ),
        (
            "Nova",
            json!({"apiDatabase": {"name": "x?host=evil"}}),
            "spec.apiDatabase.name",
        ),
        (
            "Nova",
            json!({"storage": {"rbdUser": "../x"}}),
            "spec.storage.rbdUser",
        ),
        (
            "Nova",
            json!({"schedulerFilters": ["a,b"]}),
            "spec.schedulerFilters",
        ),
        (
            "Nova",
            json!({"policyOverrides": {}}),
            "spec.policyOverrides",
        ),
        ("Nova", json!({"cache": {"hostt": "x"}}), "spec.cache.hostt"),
        (
            "Nova",
            json!({"database": {"secretRef": {"name": "absent"}}}),
            "spec.database.secretRef",
        ),
        (
            "Nova",
            json!({"messaging": {"vhost": "a#b"}}),
            "spec.messaging.vhost",
        ),
        (
            "Nova",
            json!({"database": {"parameters": {"host": "evil"}}}),
            "spec.database.parameters.host",
        ),
        (
            "Nova",
            json!({"database": {"parameters": {"charset": "a&host=evil"}}}),
            "spec.database.parameters.charset",
        ),
        (
            "Nova",
            json!({"database": {"tls": {"ca": {}}}}),
            "spec.database.tls.ca",
        ),
        (
            "Nova",
            json!({"storage": {"backend": "file"}}),
            "spec.storage.backend",
        ),
        (
            "Nova",
            json!({"storage": {"cephSecretRef": null}}),
            "spec.storage.cephSecretRef",
        ),
        (
            "Glance",
            json!({"storage": {"backend": "file"}}),
            "spec.storage",
        ),
        (
            "Glance",
            json!({"extraStores": {"database": {"backend": "file"}}}),
            "spec.extraStores.database",
        ),
        (
            "Glance",
            json!({"extraStores": {"a:b": {"backend": "file"}}}),
            "spec.extraStores.a:b",
        ),
        (
            "Keystone",
            json!({"fernet": {"maxActiveKeys": 2}}),
            "spec.fernet.maxActiveKeys",
        ),
        (
            "Keystone",
            json!({"fernet": {"keysSecretRef": {"name": "login"}}}),
            "spec.fernet.keysSecretRef",
        ),
        (
            "Neutron",
            json!({"ml2": {"tenantNetworkTypes": ["vlan"]}}),
            "spec.ml2.tenantNetworkTypes",
        ),
        (
            "Neutron",
            json!({"ml2": {"ovn": {"ovnNbConnection": "nb:6641"}}}),
            "spec.ml2.ovn.ovnNbConnection",
        ),
        (
            "Cinder",
            json!({"backends": [backend("SSD"), backend("ssd")]}),
            "spec.backends[1].name",
        ),
        (
            "Cinder",
            json!({"backends": [backend("Database")]}),
            "spec.backends[0].name",
        ),
        (
            "Cinder",
            json!({"backends": [smuggling("volume_driver")]}),
            "spec.backends[0].secretOptions.volume_driver",
        ),
        (
            "Cinder",
            json!({"backends": [smuggling("helper_command")]}),
            "spec.backends[0].secretOptions.helper_command",
        ),
        (
            "Cinder",
            json!({"backends": [{"name": "a", "backend": "rbd"}]}),
            "spec.backends[0]",
        ),
    ] {
        let refused = render(kind, changes, &[]).unwrap_err();
        assert_eq!(
            refused
                .iter()
                .find(|finding| finding.code() != "encoded-credential")
                .unwrap()
                .place(),
            Some(field),
            "{refused}"
        );
    }
}

#[test]
fn only_keystone_warns_of_a_password_that_needs_encoding_and_all_refuse_a_line_break() {
    let warns = |kind| {
        render(kind, json!({}), &[])
            .unwrap()
            .rendered()
            .warnings
            .iter()
            .any(|finding| finding.code() == "encoded-credential")
    };
    assert_eq!(KINDS.map(warns), [true, false, false, false, false, false]);
    let secret = json!({"kind": "Secret", "metadata": {"name": "echoed"}, "stringData": {"username": "a", "password": "hunter2\n"}});
    let refused = render(
        "Glance",
        json!({"database": {"secretRef": {"name": "echoed"}}}),
        &[secret],
    )
    .unwrap_err();
    assert!(refused[0].code() == "line-break" && !refused.to_string().contains("hunter2"));
}
