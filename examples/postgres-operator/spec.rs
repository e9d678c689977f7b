//! The resource, and the files that follow from it. All of this is pure.

use std::{collections::BTreeMap, sync::LazyLock};

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::CustomResource;
use occ::{
    files::FileOverride,
    merge::ListMerge,
    model::SecretValue,
    parameters::{Parameter, Parameters},
    prelude::*,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Independent PostgreSQL servers.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "example.occ.dev",
    version = "v1",
    kind = "Postgres",
    plural = "postgreses",
    namespaced,
    status = "ReadyStatus"
)]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Config", "type": "string", "jsonPath": ".status.conditions[?(@.type=='ConfigApplied')].reason"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Pods", "type": "string", "jsonPath": ".status.conditions[?(@.type=='PodsCurrent')].message"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.storage == oldSelf.storage",
    "message": "storage cannot be changed; create a new object for that",
}]))]
#[serde(rename_all = "camelCase")]
pub(crate) struct PostgresSpec {
    /// Any image with initdb, postgres and psql on its PATH.
    pub(crate) image: String,
    /// A user that the image knows, other than root.
    #[serde(default = "user_of_the_official_image")]
    pub(crate) run_as_user: u32,
    /// The number of servers. They do not replicate.
    #[serde(default = "one")]
    pub(crate) instances: u16,
    /// Settings for postgresql.conf.
    #[serde(default)]
    #[schemars(schema_with = "map_of_any_values")]
    pub(crate) parameters: BTreeMap<String, Value>,
    /// Rules for pg_hba.conf. A connection that none of them matches needs a password.
    #[serde(default)]
    pub(crate) hba: Vec<String>,
    /// The size of each server's volume. It cannot be changed.
    #[serde(default = "one_gibibyte")]
    pub(crate) storage: Quantity,
    /// Gives the servers no volume, so that each restart loses the data.
    #[serde(default)]
    pub(crate) ephemeral: bool,
    /// Whether changes of this spec are applied to the files.
    #[serde(default)]
    pub(crate) management_policy: ManagementPolicy,
    /// When the servers may be restarted for a change.
    #[serde(default)]
    pub(crate) rollout: RolloutPolicy,
}

fn user_of_the_official_image() -> u32 {
    999
}

fn one_gibibyte() -> Quantity {
    Quantity("1Gi".to_owned())
}

fn one() -> u16 {
    1
}

fn map_of_any_values(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// With these, a user could lock the operator out, run a command, or move the data.
const PROTECTED: [&str; 14] = [
    "/listen_addresses",
    "/port",
    "/unix_socket_*",
    "/config_file",
    "/data_directory",
    "/hba_file",
    "/ident_file",
    "/external_pid_file",
    "/*_command",
    "/archive_library",
    "/dynamic_library_path",
    "/extension_control_path",
    "/logging_collector",
    "/log_directory",
];

static CATALOGUE: LazyLock<Result<Parameters, Findings>> = LazyLock::new(|| {
    let parameters = Parameters::from_pg_settings(include_str!("pg_settings.json"))?;
    // With a lower level than it has run on, a server that has replication slots does not start.
    let parameters = parameters.change("wal_level", Parameter::one_way)?;
    // It often holds a password.
    Ok(parameters.change("primary_conninfo", Parameter::secret)?)
});

impl PostgresSpec {
    pub(crate) fn files(
        &self,
        operators_defaults: &BTreeMap<String, String>,
        password: Result<SecretValue, Finding>,
    ) -> Result<Rendered, Findings> {
        let defaults = json!({
            "listen_addresses": "*",
            "unix_socket_directories": "/run/postgresql",
            "hba_file": "/etc/postgresql/pg_hba.conf",
        });
        let settings = File::new("postgresql.conf", Dialect::postgresql())
            .layer("defaults", &defaults)
            .protect(PROTECTED)
            .layer("--default", operators_defaults)
            .parameters(CATALOGUE.clone()?)
            .digest_at("/occ.digest");
        let own_rules = json!({"rules": [
            "local all all trust",
            "host postgres reloader all scram-sha-256",
            "host all all all scram-sha-256",
        ]});
        let rules = File::new("pg_hba.conf", Dialect::pg_hba())
            .layer("defaults", &own_rules)
            .list("/rules", ListMerge::Between { first: 2, last: 1 });

        let mut users_settings = FileOverride::new();
        for (name, value) in &self.parameters {
            users_settings = users_settings.set(name, value.clone());
        }
        let mut users_rules = FileOverride::new();
        if !self.hba.is_empty() {
            users_rules = users_rules.set("rules", self.hba.clone());
        }
        Files::new()
            .file(settings)
            .file(rules)
            .reloads(["pg_hba.conf"])
            .secret("password", password.and_then(refuse_empty))
            .overrides(
                "spec.parameters",
                &ConfigOverrides::new().with("postgresql.conf", users_settings),
            )
            .overrides(
                "spec.hba",
                &ConfigOverrides::new().with("pg_hba.conf", users_rules),
            )
            .render()
    }
}

/// PostgreSQL takes an empty password to mean that the role has none.
fn refuse_empty(password: SecretValue) -> Result<SecretValue, Finding> {
    if password.expose().is_empty() {
        let remedy = "put a password under the key `password` of the Secret NAME-password";
        return Err(Finding::error(
            "invalid-field",
            "the password is empty",
            remedy,
        ));
    }
    Ok(password)
}
