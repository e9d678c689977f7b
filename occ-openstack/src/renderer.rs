//! The entry point: a renderer is set up once, and then renders any number of specs.

use std::{fmt, sync::Arc};

use occ_core::{
    Finding, Findings,
    files::{Inputs, References},
    model::{NamespaceName, ObjectName},
};

use super::{
    assembly::assemble,
    blueprint::Blueprint,
    config::ServiceConfig,
    service::Service,
    settings::{ClusterKind, Settings},
};
use crate::oslo::{Catalogue, Protection, policy::PolicyChecker};

/// Turns a [`Service`]'s spec into its files.
///
/// ```
/// use occ::openstack::{KeystoneSpec, Renderer};
/// use occ::{files::Inputs, format::decode, oslo::Protection};
/// use serde_json::json;
///
/// let renderer = Renderer::new().protection(Protection::standard().options(["token.expiration"]));
///
/// let spec: KeystoneSpec = decode(&json!({
///     "image": {"repository": "keystone", "tag": "28.0.0"},
///     "database": {"host": "mariadb", "name": "keystone", "secretRef": {"name": "db"}},
///     "configOverrides": {"keystone.conf": {"token": {"expiration": 7200}}},
/// }))?;
/// // An operator fetches what `renderer.references(&spec)` names.
/// let inputs = Inputs::new().with_secret("db", [("username", "keystone"), ("password", "s3cr3t")]);
///
/// let refusal = renderer.render(&spec, &"openstack".parse()?, &inputs).unwrap_err();
/// assert_eq!(refusal[0].code(), "protected-key");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Renderer {
    settings: Settings,
}

impl Renderer {
    /// A renderer with the [standard](Protection::standard) protection.
    pub fn new() -> Self {
        Self::default()
    }

    /// Changes what is protected. The options in secret files always are.
    pub fn protection(mut self, protection: Protection) -> Self {
        self.settings.protection = protection;
        self.with_catalogue_applied()
    }

    /// Changes how policy rules are judged.
    pub fn policy_checker(mut self, policy_checker: PolicyChecker) -> Self {
        self.settings.policy_checker = policy_checker;
        self.with_catalogue_applied()
    }

    /// Judges overrides and policy rules by the catalogue of the image's own release, and refuses what is wrong.
    /// Without one, the [bundled](Catalogue::bundled) catalogues only warn.
    pub fn catalogue(mut self, catalogue: impl Into<Arc<Catalogue>>) -> Self {
        self.settings.catalogue = Some(catalogue.into());
        self.with_catalogue_applied()
    }

    /// Each of the three methods above ends with this, so that their order does not matter.
    fn with_catalogue_applied(self) -> Self {
        let mut settings = self.settings;
        if let Some(catalogue) = settings.catalogue.clone() {
            settings.policy_checker = settings.policy_checker.catalogue(&catalogue);
            settings.protection = settings.protection.catalogue(catalogue);
        }
        Self { settings }
    }

    /// Says that the pods get no files but the rendered ones. A spec that leaves out one that the service needs,
    /// such as Keystone's keys, then gets a warning.
    pub fn self_contained(mut self) -> Self {
        self.settings.is_self_contained = true;
        self
    }

    /// Names files or folders that the pods get from elsewhere, such as `/etc/ceph/ceph.conf`. A spec that needs
    /// one of them then gets no warning for leaving it out of `extraFiles`.
    pub fn already_mounted(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings
            .mounted_paths
            .extend(paths.into_iter().map(Into::into));
        self
    }

    /// Refuses a spec whose overrides and overlays together set more options than this. Each option takes a few
    /// kilobytes of memory while it is rendered, so set this if tenants share an operator. By default only the size of
    /// the files is limited.
    pub fn option_limit(mut self, option_limit: usize) -> Self {
        self.settings.option_limit = option_limit;
        self
    }

    /// Changes the label that marks a ConfigMap as an overlay. It is `c5c3.io/config-overlay` by default.
    pub fn overlay_label(mut self, label: impl Into<String>) -> Self {
        self.settings.overlay_label = label.into();
        self
    }

    /// Resolves each `clusterRef`, given its namespace and name, to servers as `host` or `host:port`. The
    /// default is `NAME.NAMESPACE.svc`.
    pub fn resolve_clusters(
        mut self,
        resolver: impl Fn(ClusterKind, &NamespaceName, &ObjectName) -> Result<Vec<String>, Finding>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.settings.resolve_cluster = Arc::new(resolver);
        self
    }

    /// The Secrets and ConfigMaps to fetch, and to watch, for a spec.
    pub fn references(&self, service: &dyn Service) -> References {
        self.blueprint_of(service, None, &Inputs::new()).references
    }

    /// Renders a spec. `inputs` holds the objects that [`references`](Self::references) names.
    ///
    /// # Errors
    ///
    /// Gives all findings at once if any of them is an error. The usual ones are an invalid field, a missing Secret or
    /// ConfigMap, an override that is malformed or sets a protected option, and a policy rule that would fail open.
    /// Passing the [`option_limit`](Self::option_limit) gives that finding alone.
    pub fn render(
        &self,
        service: &dyn Service,
        namespace: &NamespaceName,
        inputs: &Inputs,
    ) -> Result<ServiceConfig, Findings> {
        assemble(self.blueprint_of(service, Some(namespace), inputs))
    }

    fn blueprint_of<'a>(
        &'a self,
        service: &'a dyn Service,
        namespace: Option<&'a NamespaceName>,
        inputs: &'a Inputs,
    ) -> Blueprint<'a> {
        let mut blueprint = Blueprint::new(
            service.name(),
            service.main_file(),
            &self.settings,
            namespace,
            inputs,
        );
        service.configure(&mut blueprint);
        blueprint
    }
}

impl fmt::Debug for Renderer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renderer")
            .field("overlay_label", &self.settings.overlay_label)
            .finish_non_exhaustive()
    }
}
