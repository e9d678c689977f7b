//! The URL of a database.

use std::collections::BTreeMap;

use occ_core::{diagnostic::suggest, model::SecretValue};

use super::{
    login::{Login, percent_encoded},
    servers::Location,
    tls::Tls,
};
use crate::{blueprint::Blueprint, oslo::is_word, settings::ClusterKind, spec::LocalRef};

/// The parameters that a spec may set. PyMySQL has others, which name another server, read local files or run SQL.
const PARAMETERS: [&str; 6] = [
    "charset",
    "collation",
    "connect_timeout",
    "read_timeout",
    "write_timeout",
    "binary_prefix",
];

spec! {
    /// A MariaDB or MySQL database.
    #[cfg_attr(feature = "schemars", schemars(extend("x-kubernetes-validations" = [
        {"rule": "has(self.clusterRef) != has(self.host)", "message": "give exactly one of clusterRef and host"},
    ])))]
    pub struct Database {
        /// The cluster that serves it, in place of a host.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cluster_ref: Option<LocalRef>,
        /// The server, in place of a cluster.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub host: Option<String>,
        /// The server's port, 3306 by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub port: Option<u16>,
        /// The database's name.
        pub name: String,
        /// A Secret with the keys username and password.
        pub secret_ref: LocalRef,
        /// Connects over TLS, and verifies the server.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub tls: Option<Tls>,
        /// The driver's charset, collation, connect_timeout, read_timeout, write_timeout and binary_prefix.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub parameters: BTreeMap<String, String>,
    }
}

/// A database's URL in parts, since programs need its credentials in different forms.
pub(crate) struct DatabaseUrl {
    pub(crate) login: Login,
    /// All that follows the `@`.
    address: String,
}

impl DatabaseUrl {
    /// The usual form, with percent-encoded credentials.
    pub(crate) fn encoded(&self) -> SecretValue {
        self.with_credentials(&self.login.for_url())
    }

    /// The form in which `credentials` stand before the `@` as they are.
    pub(crate) fn with_credentials(&self, credentials: &str) -> SecretValue {
        SecretValue::new(format!("mysql+pymysql://{credentials}@{}", self.address))
    }

    pub(crate) fn without_credentials(&self) -> String {
        format!("mysql+pymysql://{}", self.address)
    }

    /// The credentials in the form of oslo.db's `connection_parameters`.
    pub(crate) fn credentials_as_parameters(&self) -> String {
        let Login { username, password } = &self.login;
        format!(
            "user={}&password={}",
            percent_encoded(username),
            percent_encoded(password)
        )
    }
}

impl Blueprint<'_> {
    /// Sets `connection` in `section`.
    pub fn database(&mut self, field: &str, section: &str, database: &Database) {
        let url = self.database_url(field, database);
        self.set_database_url(field, section, url);
    }

    /// A database's URL, with its credentials. If the server or the credentials are missing, that is reported and the
    /// result is `None`.
    pub fn database_url(&mut self, field: &str, database: &Database) -> Option<SecretValue> {
        Some(self.database_url_parts(field, database)?.encoded())
    }

    /// Sets `connection` in `section`, and protects every option that could send the service to another database.
    pub(crate) fn set_database_url(
        &mut self,
        field: &str,
        section: &str,
        url: Option<SecretValue>,
    ) {
        self.set_secret(section, "connection", url);
        self.reserve(
            field,
            [
                format!("{section}.connection"),
                format!("{section}.sql_connection"),
            ],
        );
        if section == "database" {
            // These are the option's former names.
            self.reserve(field, ["DEFAULT.sql_connection", "sql.connection"]);
        }
        self.reserve(
            &format!("{field}.tls or spec.{field}.parameters"),
            [format!("{section}.connection_parameters")],
        );
    }

    /// Checks the field and reads its Secret. The result is `None` if the server or the credentials are missing.
    pub(crate) fn database_url_parts(
        &mut self,
        field: &str,
        database: &Database,
    ) -> Option<DatabaseUrl> {
        let location = Location {
            kind: ClusterKind::Database,
            cluster: database.cluster_ref.as_ref(),
            hosts: database.host.as_slice(),
            port: database.port,
            default_port: ClusterKind::Database.port(),
        };
        let servers = self.servers(field, &location);
        let name = &database.name;
        if !is_word(name, "_-") {
            let problem = "the database's name is empty, or holds a character that is not allowed";
            self.refuse(
                &format!("{field}.name"),
                problem,
                "use letters, digits, `_` and `-`",
            );
        }
        let query = self.database_query(field, database);
        let login = self.read_login(field, &database.secret_ref)?;
        Some(DatabaseUrl {
            login,
            address: format!("{}/{name}{query}", servers.first()?),
        })
    }

    /// The URL's parameters with their `?`, or nothing.
    fn database_query(&mut self, field: &str, database: &Database) -> String {
        let mut pairs = Vec::new();
        for (name, value) in &database.parameters {
            let field = format!("{field}.parameters.{name}");
            if !PARAMETERS.contains(&name.as_str()) {
                self.refuse(
                    &field,
                    "this parameter cannot be set",
                    &suggest(name, &PARAMETERS),
                );
            }
            if !is_word(value, "_-") {
                let problem = "the value is not a single word or number";
                self.refuse(&field, problem, "use letters, digits, `_` and `-`");
            }
            pairs.push(format!("{name}={value}"));
        }
        if let Some(tls) = &database.tls {
            let paths = self.tls_files(field, tls);
            pairs.push(format!("ssl_ca={}", paths.ca));
            if let (Some(certificate), Some(key)) = (paths.certificate, paths.key) {
                pairs.push(format!("ssl_cert={certificate}&ssl_key={key}"));
            }
        }
        if pairs.is_empty() {
            String::new()
        } else {
            format!("?{}", pairs.join("&"))
        }
    }
}
