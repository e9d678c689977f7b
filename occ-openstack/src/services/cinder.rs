//! Cinder's spec.

use std::collections::BTreeSet;

use occ_core::{Finding, management::ManagementPolicy};
use serde_json::json;

use super::{
    cinder_backend::CinderBackend,
    common_options::{Authentication, keep_state_in_var_lib},
    component::{Component, Deployable, HttpApi, Image, command, daemon},
    processes::{check_workers, process_count, warn_of_worker_option},
};
use crate::{
    blueprint::Blueprint,
    conditional_warning::When,
    fields::{keystone_auth::KeystoneAuth, messaging::Messaging},
    oslo::{OptionName, OsloConfig},
    service::Service,
};

/// Sections that Cinder and its libraries read for other purposes.
const RESERVED_SECTIONS: &str = "default backend backend_defaults barbican barbican_service_user cache coordination \
    cors database fc-zone-manager glance healthcheck key_manager keystone_authtoken nova paste_deploy cinder_sys_admin \
    profiler service_user ssl vault";

service_spec! {
    /// Cinder, the volume service.
    pub struct CinderSpec {
        /// The message bus.
        pub messaging: Messaging,
        /// How Cinder authenticates.
        pub keystone_auth: KeystoneAuth,
        /// The storage backends.
        #[cfg_attr(feature = "schemars", schemars(length(min = 1, max = 64), extend("x-kubernetes-validations" = [{
            "rule": "self.all(a, self.exists_one(b, a.name.lowerAscii() == b.name.lowerAscii()))",
            "message": "backend names must differ in more than case",
        }])))]
        pub backends: Vec<CinderBackend>,
        /// The type of volumes that ask for none. It must exist in Cinder.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub default_volume_type: Option<String>,
        /// How many pods run each component, 1 by default.
        #[serde(default)]
        pub replicas: CinderCounts,
        /// How many processes each API pod runs. By default, as many as there are replicas, up to 8.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub workers: Option<u16>,
        /// The scheduler's filters in order, if not Cinder's own choice.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub scheduler_filters: Vec<String>,
    }
}

spec! {
    /// A number for each of Cinder's components.
    pub struct CinderCounts {
        /// For the API.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub api: Option<u16>,
        /// For the scheduler.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub scheduler: Option<u16>,
        /// For the volume manager.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub volume: Option<u16>,
    }
}

impl Service for CinderSpec {
    fn name(&self) -> &str {
        "cinder"
    }

    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        keep_state_in_var_lib(blueprint);
        blueprint.defaults(json!({"DEFAULT": {"auth_strategy": "keystone"}}));
        blueprint.only_from_secrets(["DEFAULT.glance_api_servers", "DEFAULT.glance_api_insecure"]);
        blueprint.database("database", "database", &self.database);
        blueprint.messaging("messaging", &self.messaging);
        let authentication = Authentication {
            auth: &self.keystone_auth,
            cache: self.cache.as_ref(),
            clients: &["service_user", "nova"],
            limits: None,
        };
        authentication.configure(blueprint);

        self.configure_backends(blueprint);
        blueprint.set(
            "defaultVolumeType",
            json!({"DEFAULT": {"default_volume_type": self.default_volume_type}}),
        );

        check_workers(blueprint, "workers", self.workers);
        let count = process_count(self.workers, self.replicas.api);
        blueprint.set(
            "workers",
            json!({"DEFAULT": {"osapi_volume_workers": count}}),
        );
        warn_of_worker_option(blueprint, "osapi_volume_workers", "workers");
        if self.replicas.volume.is_some_and(|replicas| replicas > 1) {
            warn_unless_clustered(blueprint);
        }
        let filters = blueprint.comma_list("schedulerFilters", &self.scheduler_filters);
        blueprint.set(
            "schedulerFilters",
            json!({"DEFAULT": {"scheduler_default_filters": filters}}),
        );
        self.configure_shared(blueprint);
    }
}

impl CinderSpec {
    fn configure_backends(&self, blueprint: &mut Blueprint<'_>) {
        if self.backends.is_empty() {
            blueprint.refuse("backends", "the list is empty", "add a backend");
        }
        let mut names = Vec::new();
        let mut sections = BTreeSet::new();
        for (index, backend) in self.backends.iter().enumerate() {
            let field = format!("backends[{index}]");
            let name_field = format!("{field}.name");
            let section = backend.section();
            let is_taken = is_reserved_section(&section) || sections.contains(&section);
            if is_taken {
                let problem = format!(
                    "`{}` is the name of another section or backend, if case is ignored",
                    backend.name
                );
                blueprint.refuse(&name_field, problem, "choose another name");
            }
            if let Err(invalid) = OsloConfig::check_name(&backend.name) {
                blueprint.report(&name_field, invalid);
            } else if !is_taken {
                backend.configure(blueprint, &field);
            }
            names.push(backend.name.as_str());
            sections.insert(section);
        }
        blueprint.set(
            "backends",
            json!({"DEFAULT": {"enabled_backends": names.join(",")}}),
        );
    }
}

fn is_reserved_section(section: &str) -> bool {
    section.starts_with("oslo_")
        || section.starts_with("privsep")
        || RESERVED_SECTIONS
            .split_whitespace()
            .any(|reserved| reserved == section)
}

fn warn_unless_clustered(blueprint: &mut Blueprint<'_>) {
    let finding = Finding::warning(
        "incomplete-spec",
        "these pods have one host name and no common locks, so they can spoil each other's work",
        "run one, or set DEFAULT.cluster in configOverrides and coordination.backend_url in secretOptions",
    );
    let needed = vec![
        OptionName::new("DEFAULT", "cluster"),
        OptionName::new("coordination", "backend_url"),
    ];
    blueprint.warn_when(When::AnyIsUnset(needed), finding.at("spec.replicas.volume"));
}

impl Deployable for CinderSpec {
    fn image(&self) -> &Image {
        &self.image
    }

    fn components(&self) -> Vec<Component> {
        let processes = process_count(self.workers, self.replicas.api);
        let api = Component::new("api", self.replicas.api.unwrap_or(1));
        vec![
            api.serving(
                "cinder.wsgi.api",
                HttpApi::new(8776, "/healthcheck"),
                processes,
            ),
            daemon("cinder", "scheduler", self.replicas.scheduler),
            daemon("cinder", "volume", self.replicas.volume),
        ]
    }

    fn management_policy(&self) -> ManagementPolicy {
        self.management_policy
    }

    fn migration(&self) -> Option<Vec<String>> {
        Some(command("cinder-manage db sync"))
    }
}
