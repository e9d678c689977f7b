use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use occ_core::{Finding, Findings, files::File, model::Pointer};
use serde_json::Value;

use super::{
    Catalogue,
    catalogue::Suggest,
    config::{check_name, surprise},
    substitution::references,
};
use crate::sections::{options, values};

/// Where the service connects, how it authenticates and what it trusts, in every section.
const CONNECTIONS_EVERYWHERE: &str = "
    connection slave_connection asyncio_connection asyncio_slave_connection connection_parameters
    sql_connection transport_url backend_url connection_string
    auth_type auth_plugin auth_section auth_url token_auth_url auth_endpoint endpoint_override
    username user_name user_id password token trust_id system_scope
    application_credential_id application_credential_name application_credential_secret
    project_id project_name tenant_id tenant_name project_domain_id project_domain_name
    user_domain_id user_domain_name domain_id domain_name default_domain_name
    insecure keyfile certfile ssl_key_file tls_keyfile key_repository";

/// The same in one section.
const CONNECTIONS: &str = "
    glance.api_servers vault.vault_url barbican.barbican_endpoint designate.url
    cache.backend_argument cache.config_prefix cache.memcache_servers
    cache.memcache_username cache.memcache_password cache.redis_server cache.redis_sentinels
    cache.redis_username cache.redis_password cache.valkey_server cache.valkey_sentinels";

/// What chooses the code that the service runs, or the files that it loads.
const CODE: &str = "
    *.api_paste_config *.auth_strategy *.rootwrap_config *.root_helper *.root_helper_daemon *.helper_command
    *.policy_file *.policy_dirs *.policy_default_rule
    DEFAULT.config_source DEFAULT.config_dir DEFAULT.config_file DEFAULT.log_config_append DEFAULT.log_config
    DEFAULT.admin_token database.backend cache.proxies";

/// What may be tuned in `keystone_authtoken`, where an unknown option is more likely dangerous than not.
const TOKEN_MIDDLEWARE_TUNING: &str = "
    token_cache_time http_connect_timeout http_request_max_retries include_service_catalog interface
    service_type service_token_roles service_token_roles_required memcache_use_advanced_pool
    memcache_pool_conn_get_timeout memcache_pool_dead_retry memcache_pool_maxsize
    memcache_pool_socket_timeout memcache_pool_unused_timeout";

/// The oslo.config options that users may neither set nor refer to with `$`.
///
/// Options are named `section.key`, where either part may be `*`. Case and `-` for `_` make no difference.
///
/// ```
/// use occ_render::oslo::Protection;
///
/// let protection = Protection::standard().options(["libvirt.rbd_user"]);
/// assert!(protection.covers("API_DATABASE", "connection") && protection.covers("libvirt", "rbd_user"));
/// assert!(!protection.covers("database", "max_pool_size"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Protection {
    closed: Selection,
    /// These are closed to overrides, but a spec may take their values from Secrets.
    only_from_secrets: Selection,
    exceptions: Names,
    allowed: Option<Names>,
    catalogue: Arc<Catalogue>,
}

/// Single options, and whole sections.
#[derive(Clone, Debug, Default)]
struct Selection {
    options: Names,
    /// Each with the keys that are left out.
    sections: BTreeMap<String, BTreeSet<String>>,
}

impl Selection {
    fn add_section(&mut self, section: &str, left_out: impl IntoIterator<Item = impl AsRef<str>>) {
        self.sections.insert(
            folded(section),
            left_out
                .into_iter()
                .map(|key| folded(key.as_ref()))
                .collect(),
        );
    }

    fn holds(&self, section: &str, key: &str) -> bool {
        let left_out = self.sections.get(&folded(section));
        self.options.hold(section, key) || left_out.is_some_and(|keys| !keys.contains(&folded(key)))
    }
}

#[derive(Clone, Debug, Default)]
struct Names(BTreeSet<String>);

pub(crate) fn folded(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}

impl Names {
    fn add(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        let qualified = |name: String| {
            if name.contains('.') {
                name
            } else {
                format!("default.{name}")
            }
        };
        self.0.extend(
            names
                .into_iter()
                .map(|name| qualified(folded(name.as_ref()))),
        );
    }

    fn hold(&self, section: &str, key: &str) -> bool {
        let spellings = [(section, key), ("*", key), (section, "*"), ("*", "*")];
        spellings
            .iter()
            .any(|(section, key)| self.0.contains(&folded(&format!("{section}.{key}"))))
    }
}

/// The [standard](Protection::standard) protection.
impl Default for Protection {
    fn default() -> Self {
        Self::standard()
    }
}

impl Protection {
    /// Protects nothing.
    pub fn none() -> Self {
        Self {
            closed: Selection::default(),
            only_from_secrets: Selection::default(),
            exceptions: Names::default(),
            allowed: None,
            catalogue: Arc::default(),
        }
    }

    /// Protects connection strings, authentication, secret paths, and whatever loads other files or code.
    pub fn standard() -> Self {
        let mut protection = Self::none()
            .options(CODE.split_whitespace())
            .section_except("oslo_policy", ["enforce_new_defaults", "enforce_scope"])
            .section_except("paste_deploy", std::iter::empty::<&str>())
            .only_from_secrets(
                CONNECTIONS_EVERYWHERE
                    .split_whitespace()
                    .map(|key| format!("*.{key}")),
            )
            .only_from_secrets(CONNECTIONS.split_whitespace());
        let selection = &mut protection.only_from_secrets;
        selection.add_section(
            "keystone_authtoken",
            TOKEN_MIDDLEWARE_TUNING.split_whitespace(),
        );
        selection.add_section(
            "service_user",
            ["timeout", "collect_timing", "split_loggers"],
        );
        protection
    }

    /// Protects more options. A name without a dot is in `DEFAULT`.
    pub fn options(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.closed.options.add(names);
        self
    }

    /// Like [`options`](Self::options), but an OpenStack spec may still set these in its `secretOptions`.
    pub fn only_from_secrets(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.only_from_secrets.options.add(names);
        self
    }

    /// Protects every option of a section but these keys.
    pub fn section_except(
        mut self,
        section: &str,
        keys: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        self.only_from_secrets.sections.remove(&folded(section));
        self.closed.add_section(section, keys);
        self
    }

    /// Opens options that would otherwise be protected, such as the address of a key manager.
    pub fn except(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.exceptions.add(names);
        self
    }

    /// Lets users set only these options. Calls add up, and what is protected stays so.
    pub fn allow_only(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.allowed.get_or_insert_default().add(names);
        self
    }

    /// Also protects the options that a catalogue marks as secret, the former names of protected options and
    /// those that their defaults refer to; and judges the names and values of all others.
    pub fn catalogue(self, catalogue: impl Into<Arc<Catalogue>>) -> Self {
        Self {
            catalogue: catalogue.into(),
            ..self
        }
    }

    /// Whether users are kept from setting this option.
    pub fn covers(&self, section: &str, key: &str) -> bool {
        self.denies(section, key)
            || self
                .allowed
                .as_ref()
                .is_some_and(|allowed| !allowed.hold(section, key))
    }

    fn denies(&self, section: &str, key: &str) -> bool {
        let is_guarded = |section: &str, key: &str| {
            self.names(section, key) || self.catalogue.is_secret(section, key)
        };
        is_guarded(section, key)
            || self
                .catalogue
                .reached_from(section, key)
                .any(|(section, key)| is_guarded(section, key))
    }

    fn names(&self, section: &str, key: &str) -> bool {
        let is_selected =
            self.closed.holds(section, key) || self.only_from_secrets.holds(section, key);
        is_selected && !self.exceptions.hold(section, key)
    }

    /// Guards a file in the [`OsloConfig`](super::OsloConfig) format against overrides and edits of the target.
    /// `generated` is what the file's own layers set.
    pub fn guard(&self, file: File, generated: &Value) -> File {
        let covered = options(generated).filter(|(section, key, _)| self.covers(section, key));
        let file = file.protect(
            covered.map(|(section, key, _)| Pointer::from_keys([section, key]).to_string()),
        );
        let (protection, generated) = (Arc::new(self.clone()), generated.clone());
        file.check(move |proposal| {
            let is_new = |(section, key, value): &(&str, &str, &Value)| {
                generated[section].get(key) != Some(value)
                    && !proposal.is_protected(&Pointer::from_keys([section, key]))
            };
            let judge = |(section, key, value)| {
                protection
                    .judge(section, key, value)
                    .map(|finding| finding.at(Pointer::from_keys([section, key])))
            };
            options(proposal.values())
                .filter(is_new)
                .filter_map(judge)
                .collect::<Findings>()
        })
    }

    /// Whether users may give this option a value from a Secret, which a catalogue's mark does not forbid.
    #[cfg(feature = "openstack")]
    pub(crate) fn admits_secret(&self, section: &str, key: &str) -> bool {
        let is_closed = |section: &str, key: &str| {
            self.closed.holds(section, key) && !self.exceptions.hold(section, key)
        };
        self.allowed
            .as_ref()
            .is_none_or(|allowed| allowed.hold(section, key))
            && !is_closed(section, key)
            && !self
                .catalogue
                .reached_from(section, key)
                .any(|(section, key)| is_closed(section, key))
    }

    pub(crate) fn judge(&self, section: &str, key: &str, value: &Value) -> Option<Finding> {
        if let Err(invalid) = check_name(section).and(check_name(key)) {
            return Some(invalid);
        }
        if self.catalogue.is_secret(section, key) && !self.names(section, key) {
            let message = "this option is a secret, and would be stored in a ConfigMap";
            return Some(Finding::error(
                "secret-option",
                message,
                "put it in a Secret, and name that in secretOptions",
            ));
        }
        if self.covers(section, key) {
            let message = "this option is protected, so it cannot be set here";
            return Some(Finding::error(
                "protected-key",
                message,
                "remove it, or use the spec field that controls it",
            ));
        }
        let texts = values(value).unwrap_or_default();
        let mut referred = texts.iter().flat_map(|text| references(section, text));
        if let Some((section, key)) = referred.find(|(section, key)| self.denies(section, key)) {
            let message = format!("it refers to the protected option {section}.{key}");
            return Some(Finding::error(
                "protected-reference",
                message,
                "write `\\$` for a literal `$`",
            ));
        }
        surprise(section, key, value)
            .or_else(|| self.catalogue.judge(section, key, value, Suggest::Yes))
    }
}
