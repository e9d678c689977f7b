//! Which options users may not set.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use occ_core::{Finding, Findings, files::File, merge::Proposal, model::Pointer};
use serde_json::Value;

use super::{
    catalogue::Catalogue, mistakes::likely_mistake, name::folded, substitution::references,
    suggest::Suggest,
};
use crate::oslo::{OsloConfig, document::values, options};

/// The keys that say where the service connects, how it authenticates and what it trusts, in whichever section they are.
const CONNECTIONS_EVERYWHERE: &str = "
    connection slave_connection asyncio_connection asyncio_slave_connection connection_parameters
    sql_connection transport_url backend_url connection_string
    auth_type auth_plugin auth_section auth_url token_auth_url auth_endpoint endpoint_override
    username user_name user_id password token trust_id system_scope
    application_credential_id application_credential_name application_credential_secret
    project_id project_name tenant_id tenant_name project_domain_id project_domain_name
    user_domain_id user_domain_name domain_id domain_name default_domain_name
    insecure keyfile certfile ssl_key_file tls_keyfile key_repository";

/// The options that say the same, but only in one section.
const CONNECTIONS: &str = "
    glance.api_servers vault.vault_url barbican.barbican_endpoint designate.url
    cache.backend_argument cache.config_prefix cache.memcache_servers
    cache.memcache_username cache.memcache_password cache.redis_server cache.redis_sentinels
    cache.redis_username cache.redis_password cache.valkey_server cache.valkey_sentinels";

/// The options that choose the code that the service runs, or the files that it loads.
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
/// use occ::oslo::Protection;
///
/// let protection = Protection::standard().options(["libvirt.rbd_user"]);
/// assert!(protection.covers("API_DATABASE", "connection") && protection.covers("libvirt", "rbd_user"));
/// assert!(!protection.covers("database", "max_pool_size"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Protection {
    /// No spec may set these, in any way.
    closed: Selection,
    /// These are closed to overrides, but a spec may take their values from Secrets.
    only_from_secrets: Selection,
    /// These are open, even if one of the two selections has them.
    exceptions: Names,
    /// If there is such a list, every option outside it is closed too.
    allow_list: Option<Names>,
    catalogue: Arc<Catalogue>,
}

/// Single options, and whole sections.
#[derive(Clone, Debug, Default)]
struct Selection {
    options: Names,
    /// For each whole section, the keys that are left out of it.
    sections: BTreeMap<String, BTreeSet<String>>,
}

impl Selection {
    fn add_section(&mut self, section: &str, left_out: impl IntoIterator<Item = impl AsRef<str>>) {
        let left_out = left_out
            .into_iter()
            .map(|key| folded(key.as_ref()))
            .collect();
        self.sections.insert(folded(section), left_out);
    }

    fn contains(&self, section: &str, key: &str) -> bool {
        if self.options.contains(section, key) {
            return true;
        }
        match self.sections.get(&folded(section)) {
            Some(left_out) => !left_out.contains(&folded(key)),
            None => false,
        }
    }
}

/// Folded names of the form `section.key`, where either part may be `*`.
#[derive(Clone, Debug, Default)]
struct Names(BTreeSet<String>);

impl Names {
    fn add(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        for name in names {
            let mut name = folded(name.as_ref());
            if !name.contains('.') {
                name.insert_str(0, "default.");
            }
            self.0.insert(name);
        }
    }

    fn contains(&self, section: &str, key: &str) -> bool {
        let patterns = [(section, key), ("*", key), (section, "*"), ("*", "*")];
        patterns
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
            allow_list: None,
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
        self.allow_list.get_or_insert_default().add(names);
        self
    }

    /// Judges the names and values of options by a catalogue. It also protects three more kinds of option: those that
    /// the catalogue marks as secret, the former names of protected options, and those that a protected option's
    /// default refers to.
    pub fn catalogue(self, catalogue: impl Into<Arc<Catalogue>>) -> Self {
        Self {
            catalogue: catalogue.into(),
            ..self
        }
    }

    /// Whether users are kept from setting this option.
    pub fn covers(&self, section: &str, key: &str) -> bool {
        self.is_denied(section, key) || self.is_outside_allow_list(section, key)
    }

    fn is_outside_allow_list(&self, section: &str, key: &str) -> bool {
        match &self.allow_list {
            Some(allowed) => !allowed.contains(section, key),
            None => false,
        }
    }

    /// Whether this option is sensitive, or setting it would change one that is.
    fn is_denied(&self, section: &str, key: &str) -> bool {
        let mut affected = self.catalogue.affected_by(section, key);
        self.is_sensitive(section, key)
            || affected.any(|other| self.is_sensitive(&other.section, &other.key))
    }

    fn is_sensitive(&self, section: &str, key: &str) -> bool {
        self.is_selected(section, key) || self.catalogue.is_secret(section, key)
    }

    /// Whether the standard protection or the author has named this option.
    fn is_selected(&self, section: &str, key: &str) -> bool {
        let is_in_selection =
            self.closed.contains(section, key) || self.only_from_secrets.contains(section, key);
        is_in_selection && !self.exceptions.contains(section, key)
    }

    /// Whether users may give this option a value from a Secret. A catalogue's mark as secret does not forbid that.
    pub(crate) fn allows_from_secret(&self, section: &str, key: &str) -> bool {
        if self.is_outside_allow_list(section, key) || self.is_closed(section, key) {
            return false;
        }
        let mut affected = self.catalogue.affected_by(section, key);
        !affected.any(|other| self.is_closed(&other.section, &other.key))
    }

    fn is_closed(&self, section: &str, key: &str) -> bool {
        self.closed.contains(section, key) && !self.exceptions.contains(section, key)
    }

    /// Guards a file in the [`OsloConfig`](super::OsloConfig) format against overrides and edits of the target.
    /// `generated` is what the file's own layers set.
    pub fn guard(&self, file: File, generated: &Value) -> File {
        // The merge engine guards the generated options, even against their removal. The check sees to all others.
        let mut protected_places = Vec::new();
        for (section, key, _) in options(generated) {
            if self.covers(section, key) {
                protected_places.push(Pointer::from_iter([section, key]).to_string());
            }
        }
        let protection = self.clone();
        let generated = generated.clone();
        file.protect(protected_places)
            .check(move |proposal| protection.judge_changes(proposal, &generated))
    }

    fn judge_changes(&self, proposal: &Proposal<'_>, generated: &Value) -> Findings {
        let mut findings = Findings::new();
        for (section, key, value) in options(proposal.values) {
            if generated[section].get(key) == Some(value) {
                continue;
            }
            let place = Pointer::from_iter([section, key]);
            if !proposal.is_protected(&place)
                && let Some(finding) =
                    self.judge(section, key, value, Suggest::after(findings.len()))
            {
                findings.push(finding.at(place));
            }
        }
        findings
    }

    /// The gravest thing that is wrong with a user's setting this option.
    fn judge(&self, section: &str, key: &str, value: &Value, suggest: Suggest) -> Option<Finding> {
        if let Err(invalid) = OsloConfig::check_name(section).and(OsloConfig::check_name(key)) {
            return Some(invalid);
        }
        if self.catalogue.is_secret(section, key) && !self.is_selected(section, key) {
            return Some(Finding::error(
                "secret-option",
                "this option is a secret, and would be stored in a ConfigMap",
                "put it in a Secret, and name that in secretOptions",
            ));
        }
        if self.covers(section, key) {
            return Some(Finding::error(
                "protected-key",
                "this option is protected, so it cannot be set here",
                "remove it; if a field of the spec controls it, use that",
            ));
        }
        for text in values(value) {
            for option in references(section, &text) {
                if self.is_denied(&option.section, &option.key) {
                    return Some(Finding::error(
                        "protected-reference",
                        format!("the value refers to the protected option {option}"),
                        "write `\\$` for a literal `$`",
                    ));
                }
            }
        }
        likely_mistake(section, key, value)
            .or_else(|| self.catalogue.judge(section, key, value, suggest))
    }
}
