//! Six OpenStack services in real pods, on what `openstack-operator` renders.
//!
//! The cloud takes minutes to start, so one test runs every check on it.

mod cloud;
mod http;
mod install;

use std::{
    io::{self, Write},
    net::TcpStream,
    process::Command,
    time::Instant,
};

use cloud::Cloud;
use http::Request;
use install::{Apis, PASSWORD, install, new_token, set_database_password};
use occ_openstack::{Manifest, Renderer};
use serde_json::json;
use testkit::{
    Node, in_private_namespaces,
    openstack::{self, Certificates},
    output_of,
};

#[test]
#[ignore = "needs a node and OpenStack"]
fn a_cloud_starts_and_follows_its_specs() {
    in_private_namespaces(|| {
        let start = Instant::now();
        let cloud = Cloud::start();
        let apis = install(&cloud);
        let checks: &[fn(&Cloud, &Apis)] = &[
            every_api_wants_a_token,
            the_workers_consume_from_the_bus,
            an_image_is_stored_and_the_limit_holds,
            a_network_is_made_with_the_main_files_range,
            nova_runs_as_its_spec_says,
            debug_works_in_every_form_of_override,
            an_ipv6_cache_is_reached,
            the_cache_is_used_with_and_without_tls,
            no_pod_has_crashed,
            overrides_change_what_a_service_does,
            rotated_database_passwords_keep_working,
            a_slash_in_the_bus_password_reaches_no_pod,
            a_database_with_an_unknown_authority_is_refused,
        ];
        for (number, check) in checks.iter().enumerate() {
            eprintln!("Check {number} starts after {:.0?}.", start.elapsed());
            check(&cloud, &apis);
        }
    })
    .unwrap();
}

fn every_api_wants_a_token(_: &Cloud, apis: &Apis) {
    for url in [
        format!("{}/v3/projects", apis.keystone),
        format!("{}/resource_providers", apis.placement),
        format!("{}/v2/images", apis.glance),
        format!("{}/v3/volumes", apis.cinder),
        format!("{}/v2.0/networks", apis.neutron),
        format!("{}/v2.1/servers", apis.nova),
    ] {
        assert_eq!(
            Request::get(&url).token(&apis.token).send().status,
            200,
            "{url}"
        );
        assert_eq!(Request::get(&url).send().status, 401, "{url}");
        assert_eq!(
            Request::get(&url).token("wrong").send().status,
            401,
            "{url}"
        );
    }
}

/// A worker registers itself in the database even when it cannot reach the bus, so only the bus can tell.
fn the_workers_consume_from_the_bus(cloud: &Cloud, _: &Apis) {
    cloud.wait_until(|| {
        let consumed = cloud
            .backends
            .rabbitmqctl(&["list_consumers", "queue_name"])
            .unwrap();
        let queues = [
            "conductor",
            "scheduler",
            "cinder-scheduler",
            "cinder-volume",
            "q-plugin",
        ];
        queues
            .iter()
            .all(|queue| consumed.lines().any(|line| line == *queue))
    });
}

fn an_image_is_stored_and_the_limit_holds(_: &Cloud, apis: &Apis) {
    let images = format!("{}/v2/images", apis.glance);
    let create = || {
        Request::post(
            &images,
            json!({"name": "one", "disk_format": "raw", "container_format": "bare"}),
        )
        .token(&apis.token)
    };
    let content = "an image ".repeat(10_000);
    // OpenStack's clients upload in chunks.
    for header in ["X-Image-Meta-Store: second", "Transfer-Encoding: chunked"] {
        let file = format!(
            "{images}/{}/file",
            create().expect(201)["id"].as_str().unwrap()
        );
        let upload = Request::new("PUT", &file).body("application/octet-stream", &content);
        upload.header(header).token(&apis.token).expect(204);
        assert!(
            Request::get(&file).token(&apis.token).send().body == content,
            "{header}"
        );
    }
    create().expect(413);
}

fn a_network_is_made_with_the_main_files_range(_: &Cloud, apis: &Apis) {
    let request = Request::post(
        &format!("{}/v2.0/networks", apis.neutron),
        json!({"network": {"name": "one"}}),
    );
    let network = &request.token(&apis.token).expect(201)["network"];
    assert_eq!(network["provider:network_type"], "geneve");
    assert_eq!(network["provider:segmentation_id"], 500);
}

fn nova_runs_as_its_spec_says(cloud: &Cloud, _: &Apis) {
    let log = cloud.log_of("nova-api");
    assert!(
        log.contains("spawned uWSGI worker 2 ") && !log.contains("spawned uWSGI worker 3 "),
        "{log}"
    );
    assert_eq!(
        cloud.exec("nova-api", &["cat", "/etc/nova/files/vendor.json"]),
        "admin"
    );

    // Nova calls Cinder with its own credentials where it has no user's token.
    let script = "
from nova import conf, config, context, objects
objects.register_all()
config.parse_args(['nova'])
from nova.volume import cinder
print(cinder.cinderclient(context.get_admin_context()).volumes.list(), conf.CONF.filter_scheduler.enabled_filters)";
    assert_eq!(
        cloud.exec("nova-conductor", &["python", "-c", script]),
        "[] ['ComputeFilter', 'AllHostsFilter']\n"
    );
}

fn debug_works_in_every_form_of_override(cloud: &Cloud, _: &Apis) {
    for service in ["placement", "keystone", "glance"] {
        let log = cloud.log_of(&format!("{service}-api"));
        let line = log
            .lines()
            .find(|line| line.contains(&format!(" DEBUG {service}.")))
            .expect(&log);
        let timestamp: String = line
            .chars()
            .take(24)
            .map(|c| if c.is_ascii_digit() { '0' } else { c })
            .collect();
        assert_eq!(timestamp, "0000-00-00 00:00:00.000 ", "{line}");
    }
    assert!(!cloud.log_of("nova-api").contains(" DEBUG "));
}

/// The pods have no IPv6, so this gives the rendered address to the middleware's client library here.
fn an_ipv6_cache_is_reached(_: &Cloud, _: &Apis) {
    let mut spec = openstack::spec("Placement");
    spec["cache"]["host"] = "::1".into();
    let mut objects = openstack::secrets().to_vec();
    objects.push(json!({"kind": "Placement", "metadata": {"name": "placement"}, "spec": spec}));
    let manifest = Manifest::parse(&json!({"kind": "List", "items": objects}).to_string()).unwrap();
    let config = manifest.render(&Renderer::new()).unwrap();
    let options = config.rendered();
    let server: String = options
        .get("placement.conf", "/keystone_authtoken/memcached_servers")
        .unwrap();

    let mut python = Command::new(openstack::installation().unwrap().join("bin/python"));
    python.args([
        "-c",
        "import memcache, sys; print(memcache.Client(sys.argv[1:]).set('key', 'value'))",
        &server,
    ]);
    assert_eq!(output_of(&mut python).unwrap(), "True\n");
}

fn no_pod_has_crashed(cloud: &Cloud, _: &Apis) {
    let pods = cloud.get("pods");
    let pods = pods["items"].as_array().unwrap();
    assert_eq!(
        pods.len(),
        13 + 6,
        "there are 13 components and 6 migrations"
    );
    for pod in pods {
        let name = pod["metadata"]["name"].as_str().unwrap();
        let restarts = &pod["status"]["containerStatuses"][0]["restartCount"];
        assert_eq!(
            restarts,
            0,
            "{name}: {:?}",
            cloud.kubectl(&["logs", name, "--previous", "--tail=30"])
        );
    }
}

/// A service works on without its cache, so only the cache can tell. It keeps no connection whose handshake failed.
fn the_cache_is_used_with_and_without_tls(cloud: &Cloud, _: &Apis) {
    let mut memcached = TcpStream::connect((Node::ADDRESS, 11211)).unwrap();
    memcached.write_all(b"stats conns\r\nquit\r\n").unwrap();
    let connections = io::read_to_string(memcached).unwrap();
    for api in ["keystone-api", "placement-api", "glance-api"] {
        let address = cloud.exec(api, &["hostname", "-i"]);
        assert!(
            connections.contains(&format!(":addr tcp:{}:", address.trim())),
            "{api}: {connections}"
        );
    }
}

fn overrides_change_what_a_service_does(cloud: &Cloud, apis: &Apis) {
    let providers = || {
        Request::get(&format!("{}/resource_providers", apis.placement))
            .token(&apis.token)
            .send()
            .status
    };
    let nobody_may_list =
        json!({"policyOverrides": {"rules": {"placement:resource_providers:list": "!"}}});
    cloud.roll("placement-api", || {
        cloud.patch("placement", nobody_may_list)
    });
    assert_eq!(providers(), 403);
    cloud.roll("placement-api", || {
        cloud.patch("placement", json!({"policyOverrides": null}))
    });
    assert_eq!(providers(), 200);

    let roles = || {
        let answer = Request::get(&format!("{}/v3/roles", apis.keystone))
            .token(&apis.token)
            .expect(200);
        answer["roles"].as_array().unwrap().len()
    };
    assert!(roles() > 1);
    let one_per_list =
        json!({"configOverrides": {"keystone.conf": {"DEFAULT": {"list_limit": 1}}}});
    cloud.roll("keystone-api", || cloud.patch("keystone", one_per_list));
    assert_eq!(roles(), 1);
    cloud.patch("keystone", json!({"configOverrides": null}));
}

fn rotated_database_passwords_keep_working(cloud: &Cloud, apis: &Apis) {
    // The Deployment changes only once Keystone's migration has taken the new password, which must be encoded.
    let encoded = "keystone:p%24a%40s";
    set_database_password(cloud, "keystone", PASSWORD);
    cloud.wait_until(|| {
        let secrets = cloud.kubectl(&[
            "exec",
            "deployment/keystone-api",
            "--",
            "cat",
            "/etc/keystone/keystone-secrets.conf",
        ]);
        secrets.is_ok_and(|text| text.contains(encoded))
    });
    cloud.await_rollout("keystone-api", 0);
    let token = new_token(&apis.keystone);

    cloud.roll("nova-api", || {
        set_database_password(cloud, "nova", &format!("new {PASSWORD}"))
    });
    Request::get(&format!("{}/v2.1/servers", apis.nova))
        .token(&token)
        .expect(200);
    // Unlike the list of servers, this one has to read the main cell.
    let services = Request::get(&format!("{}/v2.1/os-services", apis.nova))
        .token(&token)
        .expect(200);
    assert!(
        services.to_string().contains("nova-conductor"),
        "{services}"
    );
    let cells = cloud
        .backends
        .sql("SELECT name FROM nova_api.cell_mappings ORDER BY name")
        .unwrap();
    assert_eq!(cells, "cell0\ncell1\n");
}

fn a_slash_in_the_bus_password_reaches_no_pod(cloud: &Cloud, _: &Apis) {
    let before = cloud.generation_of("cinder-api");
    cloud.set_secret(
        "bus",
        json!({"username": "openstack", "password": PASSWORD}),
    );
    cloud.wait_until(|| cloud.report_of("cinder").starts_with("Invalid"));
    assert!(
        cloud
            .report_of("cinder")
            .contains("the password holds a `/`")
    );
    assert_eq!(cloud.generation_of("cinder-api"), before);
}

fn a_database_with_an_unknown_authority_is_refused(cloud: &Cloud, _: &Apis) {
    let before = cloud.generation_of("placement-api");
    cloud.set_secret(
        "stranger",
        json!({"ca.crt": Certificates::new().unwrap().text("ca.crt").unwrap()}),
    );
    let without_retries = json!({"placement.conf": {"placement_database": {"max_retries": 0}}});
    cloud.patch("placement", json!({"configOverrides": without_retries, "database": {"tls": {"ca": {"secretKeyRef": {"name": "stranger"}}}}}));
    cloud.wait_until(|| {
        cloud
            .log_of("placement-migrate")
            .contains("CERTIFICATE_VERIFY_FAILED")
    });
    assert_eq!(cloud.generation_of("placement-api"), before);
}
