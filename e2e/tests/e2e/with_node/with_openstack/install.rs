//! Bringing up the six services as an administrator would. Every kind of connection has a hard password, and every
//! kind runs over TLS for some service.

use serde_json::{Value, json};
use testkit::Node;

use super::{cloud::Cloud, http::Request};

pub(super) const PASSWORD: &str = "p$a@s:s/w%41#r+d x";
/// oslo.messaging cannot take a slash.
const BUS_PASSWORD: &str = "p$a@s:sw%41#r+d x";
/// The kind of password that `openssl rand -base64` makes.
const BASE64_PASSWORD: &str = "ab+c/d==";

/// An administrator's token, and the address of each API.
pub(super) struct Apis {
    pub(super) token: String,
    pub(super) keystone: String,
    pub(super) placement: String,
    pub(super) glance: String,
    pub(super) cinder: String,
    pub(super) neutron: String,
    pub(super) nova: String,
}

pub(super) fn install(cloud: &Cloud) -> Apis {
    prepare_backends(cloud);
    cloud.create("Keystone", keystone_spec());
    let keystone = cloud.url_of("keystone-api");
    let identity = Identity::bootstrap(cloud, &keystone);
    let auth = json!({"authUrl": identity.url, "region": "one", "appCredentialRef": {"name": "application"}});

    // Glance needs the id of its endpoint before it has an address.
    let glance_endpoint = identity.add_service("image", "http://unknown");
    identity.limit_images(&glance_endpoint);
    cloud.apply(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "overlay", "labels": {"c5c3.io/config-overlay": "glance"}},
        "data": {"zz.conf": "[DEFAULT]\ndebug = true\n"},
    }));
    cloud.create("Placement", placement_spec(&auth));
    cloud.create("Glance", glance_spec(&auth, &glance_endpoint));
    cloud.create("Cinder", cinder_spec(&auth));
    cloud.create("Neutron", neutron_spec(&auth));

    // Nova's scheduler and conductor end at once if they find no Placement.
    let placement = cloud.url_of("placement-api");
    identity.add_service("placement", &placement);
    cloud.create("Nova", nova_spec(&auth));

    let cinder = cloud.url_of("cinder-api");
    identity.add_service("block-storage", &format!("{cinder}/v3"));
    let neutron = cloud.url_of("neutron-server");
    identity.add_service("network", &neutron);
    let glance = cloud.url_of("glance-api");
    let nova = cloud.url_of("nova-api");
    Apis {
        token: identity.token,
        keystone,
        placement,
        glance,
        cinder,
        neutron,
        nova,
    }
}

fn prepare_backends(cloud: &Cloud) {
    let sql = |statements: String| cloud.backends.sql(&statements).unwrap();
    for user in [
        "keystone",
        "placement",
        "glance",
        "cinder",
        "neutron",
        "nova",
    ] {
        sql(format!(
            "CREATE USER {user}; CREATE DATABASE {user}; GRANT ALL ON `{user}%`.* TO {user}"
        ));
        set_database_password(
            cloud,
            user,
            if user == "keystone" {
                BASE64_PASSWORD
            } else {
                PASSWORD
            },
        );
    }
    sql(
        "CREATE DATABASE nova_api; CREATE DATABASE nova_cell0; ALTER USER placement REQUIRE X509"
            .into(),
    );

    cloud
        .backends
        .rabbitmqctl(&["change_password", "openstack", BUS_PASSWORD])
        .unwrap();
    cloud.set_secret(
        "bus",
        json!({"username": "openstack", "password": BUS_PASSWORD}),
    );

    let pem = |name| cloud.backends.certificates().text(name).unwrap();
    cloud.set_secret(
        "tls",
        json!({"ca.crt": pem("ca.crt"), "tls.crt": pem("tls.crt"), "tls.key": pem("tls.key")}),
    );
    let key = |letter: &str| format!("{}A=\n", letter.repeat(42));
    cloud.set_secret("token-keys", json!({"0": key("a"), "1": key("b")}));
    cloud.set_secret("credential-keys", json!({"0": key("c"), "1": key("d")}));
}

pub(super) fn set_database_password(cloud: &Cloud, user: &str, password: &str) {
    cloud
        .backends
        .sql(&format!("ALTER USER {user} IDENTIFIED BY '{password}'"))
        .unwrap();
    cloud.set_secret(
        &format!("{user}-database"),
        json!({"username": user, "password": password}),
    );
}

/// Keystone, as its administrator.
struct Identity {
    url: String,
    token: String,
}

impl Identity {
    fn bootstrap(cloud: &Cloud, keystone: &str) -> Self {
        let url = format!("{keystone}/v3");
        let flags = [
            format!("--bootstrap-password={PASSWORD}"),
            format!("--bootstrap-public-url={url}"),
            format!("--bootstrap-internal-url={url}"),
        ];
        let command = [
            "keystone-manage",
            "bootstrap",
            "--bootstrap-region-id=one",
            &flags[0],
            &flags[1],
            &flags[2],
        ];
        cloud.exec("keystone-api", &command);

        let identity = Self {
            token: new_token(keystone),
            url,
        };
        let id_of = |kind: &str, name: &str| {
            let found = Request::get(&format!("{}/{kind}?name={name}", identity.url))
                .token(&identity.token)
                .expect(200);
            found[kind][0]["id"].as_str().unwrap().to_owned()
        };
        let (project, user, role) = (
            id_of("projects", "admin"),
            id_of("users", "admin"),
            id_of("roles", "service"),
        );
        let assignment = format!(
            "{}/projects/{project}/users/{user}/roles/{role}",
            identity.url
        );
        Request::new("PUT", &assignment)
            .token(&identity.token)
            .expect(204);

        // An application credential gets the roles of the token that makes it.
        let identity = Self {
            token: new_token(keystone),
            ..identity
        };
        let path = format!("users/{user}/application_credentials");
        let made = identity.create(
            &path,
            json!({"application_credential": {"name": "services", "secret": PASSWORD}}),
        );
        cloud.set_secret(
            "application",
            json!({"id": made["application_credential"]["id"], "secret": PASSWORD}),
        );
        cloud.set_secret("admin", json!({"username": "admin", "password": PASSWORD}));
        identity
    }

    fn create(&self, path: &str, body: Value) -> Value {
        Request::post(&format!("{}/{path}", self.url), body)
            .token(&self.token)
            .expect(201)
    }

    /// Gives the public endpoint.
    fn add_service(&self, kind: &str, url: &str) -> Value {
        let service = self.create("services", json!({"service": {"type": kind, "name": kind}}));
        let endpoint = json!({"service_id": service["service"]["id"], "interface": "public", "region_id": "one", "url": url});
        self.create("endpoints", json!({"endpoint": endpoint}))["endpoint"].take()
    }

    /// A project may have two images.
    fn limit_images(&self, endpoint: &Value) {
        let mut limits = Vec::new();
        for (resource, limit) in [
            ("image_count_total", 2),
            ("image_size_total", 9),
            ("image_stage_total", 9),
            ("image_count_uploading", 9),
        ] {
            limits.push(json!({
                "service_id": endpoint["service_id"],
                "region_id": "one",
                "resource_name": resource,
                "default_limit": limit,
            }));
        }
        self.create("registered_limits", json!({"registered_limits": limits}));
    }
}

pub(super) fn new_token(keystone: &str) -> String {
    let domain = json!({"id": "default"});
    let auth = json!({
        "identity": {"methods": ["password"], "password": {"user": {"name": "admin", "domain": domain, "password": PASSWORD}}},
        "scope": {"project": {"name": "admin", "domain": domain}},
    });
    let answer = Request::post(&format!("{keystone}/v3/auth/tokens"), json!({"auth": auth})).send();
    assert_eq!(answer.status, 201, "{answer:?}");
    answer.token
}

fn tls() -> Value {
    json!({"ca": {"secretKeyRef": {"name": "tls", "key": "ca.crt"}}, "clientSecretRef": {"name": "tls"}})
}

fn bus() -> Value {
    json!({"hosts": [Node::ADDRESS], "secretRef": {"name": "bus"}})
}

/// What all specs have, with `fields` merged in.
fn spec(service: &str, fields: Value) -> Value {
    let (repository, tag) = Node::MACHINE_IMAGE.split_once(':').unwrap();
    let mut spec = json!({
        "image": {"repository": repository, "tag": tag},
        "database": {"host": Node::ADDRESS, "name": service, "secretRef": {"name": format!("{service}-database")}},
        "cache": {"host": Node::ADDRESS},
    });
    occ_render::occ_core::json_patch::merge(&mut spec, &fields);
    spec
}

fn keystone_spec() -> Value {
    spec(
        "keystone",
        json!({
            "fernet": {"keysSecretRef": {"name": "token-keys"}, "credentialKeysSecretRef": {"name": "credential-keys"}},
            "cache": {"port": 11212, "tls": tls()},
            "workers": 2,
            "customConfig": "[DEFAULT]\ndebug = true\n[identity]\npassword_hash_rounds = 4\n",
        }),
    )
}

fn placement_spec(auth: &Value) -> Value {
    spec(
        "placement",
        json!({
            "keystoneAuth": auth,
            "database": {"tls": tls(), "parameters": {"charset": "utf8"}},
            "cache": {"port": 11212, "tls": tls()},
            "configOverrides": {"placement.conf": {"DEFAULT": {"debug": true}}},
        }),
    )
}

fn glance_spec(auth: &Value, endpoint: &Value) -> Value {
    spec(
        "glance",
        json!({
            "keystoneAuth": auth,
            "storage": {"backend": "file"},
            "extraStores": {"second": {"backend": "file"}},
            "limits": {"endpointId": endpoint["id"], "secretRef": {"name": "admin"}},
        }),
    )
}

fn cinder_spec(auth: &Value) -> Value {
    let mut messaging = bus();
    messaging["tls"] = tls();
    spec(
        "cinder",
        json!({
            "keystoneAuth": auth,
            "messaging": messaging,
            "backends": [{"name": "fake", "backend": "vendor", "driver": "cinder.tests.fake_driver.FakeLoggingVolumeDriver"}],
        }),
    )
}

fn neutron_spec(auth: &Value) -> Value {
    spec(
        "neutron",
        json!({
            "keystoneAuth": auth,
            "messaging": bus(),
            "ml2": {"typeDrivers": ["geneve"], "mechanismDrivers": ["ovn"], "tenantNetworkTypes": ["geneve"], "ovn": {
                "ovnNbConnection": format!("ssl:{}:6643", Node::ADDRESS),
                "ovnSbConnection": format!("ssl:{}:6644", Node::ADDRESS),
                "tls": tls(),
            }},
            "customConfig": "[ml2_type_geneve]\nvni_ranges = 500:500\n",
        }),
    )
}

fn nova_spec(auth: &Value) -> Value {
    spec(
        "nova",
        json!({
            "keystoneAuth": auth,
            "messaging": bus(),
            "apiDatabase": {"host": Node::ADDRESS, "name": "nova_api", "secretRef": {"name": "nova-database"}},
            "workers": {"api": 2},
            "extraFiles": {"/etc/nova/files/vendor.json": {"secretKeyRef": {"name": "admin", "key": "username"}}},
            "configOverrides": {"nova.conf": {"filter_scheduler": {"enabled_filters": ["ComputeFilter", "AllHostsFilter"]}}},
        }),
    )
}
