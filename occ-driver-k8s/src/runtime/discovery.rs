//! The namespaces that are wanted and in which the operator has its rights.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::Client;
use occ_core::scope::{Scope, ScopeSpec};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep_until},
};

use super::{
    rights_checks::{Permission, Permissions, RightsChecks},
    sources::Sources,
    watch_spec::WatchSpec,
    watches::WatchedKind,
};
use crate::{api::Server, rbac};

/// Changes that keep coming are held back for this many debounce times at most.
const LONGEST_DEBOUNCE: u32 = 10;

/// Finds the namespaces that a [`ScopeSpec`] asks for and in which the operator has its rights.
///
/// Give it to [`Manager::new`](super::Manager::new). With a plain kube `Controller`, start it yourself:
///
/// ```no_run
/// use occ::{scope::Variables, rbac, runtime::{Discovery, scope_from_env}};
/// use k8s_openapi::api::core::v1::ConfigMap;
///
/// # async fn run(client: kube::Client) -> Result<(), occ::Error> {
/// let spec = scope_from_env(&client, &Variables::default())?;
/// let watch = Discovery::new(client, spec).require(rbac::watch::<ConfigMap>()).start();
///
/// let scope = watch.current().await;
/// // Build your controller for `scope`, and give this to its `graceful_shutdown_on`.
/// let shutdown = async move {
///     watch.changed_from(scope).await;
/// };
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Discovery {
    pub(super) server: Server,
    pub(super) spec: ScopeSpec,
    rules: Vec<PolicyRule>,
    /// The kinds that controllers reconcile.
    reconciled: Vec<WatchSpec>,
    /// Whether the user of this discovery applies the allowed and denied namespaces itself while it
    /// watches all namespaces. A manager does.
    honours_bounds: bool,
    /// How long the namespaces must be quiet before a change is taken up, half a second by default.
    pub debounce: Duration,
    /// How often rights that are held are checked again, every 30 seconds by default.
    pub recheck: Duration,
}

/// A running [`Discovery`], which stops when this is dropped.
#[derive(Debug)]
#[must_use = "discovery stops when this is dropped"]
pub struct ScopeWatch {
    pub(super) discovered: watch::Receiver<Discovered>,
    _task: JoinSet<()>,
}

/// What a discovery has found so far.
#[derive(Debug, Default)]
pub(super) struct Discovered {
    pub(super) permissions: Permissions,
    /// Whether no namespace still waits for its first check.
    is_settled: bool,
}

/// Changes of the wanted namespaces that follow each other closely, and are taken up together.
#[derive(Clone, Copy)]
struct Burst {
    first: Instant,
    last: Instant,
}

impl Burst {
    fn ends_at(self, debounce: Duration) -> Instant {
        let quiet_at = self.last + debounce;
        let at_the_latest = self.first + LONGEST_DEBOUNCE * debounce;
        quiet_at.min(at_the_latest)
    }
}

impl ScopeWatch {
    /// The scope now. It waits for the first result.
    pub async fn current(&self) -> Scope {
        self.wait_for(|_| true).await
    }

    /// Resolves with the new scope once it differs from `known`. Shut a plain `Controller` down on this.
    pub fn changed_from(&self, known: Scope) -> impl Future<Output = Scope> + Send + Sync + use<> {
        self.wait_for(move |scope| *scope != known)
    }

    fn wait_for<F: Fn(&Scope) -> bool + Send + Sync>(
        &self,
        is_wanted: F,
    ) -> impl Future<Output = Scope> + Send + Sync + use<F> {
        let mut discovered = self.discovered.clone();
        async move {
            loop {
                let scope = discovered.borrow_and_update().settled_scope();
                if let Some(scope) = scope
                    && is_wanted(&scope)
                {
                    return scope;
                }
                // A discovery that has stopped brings no further scope.
                if discovered.changed().await.is_err() {
                    return std::future::pending().await;
                }
            }
        }
    }
}

impl Discovered {
    /// The namespaces in which the operator has its rights, once each has been checked.
    fn settled_scope(&self) -> Option<Scope> {
        if !self.is_settled {
            return None;
        }
        let mut namespaces = BTreeSet::new();
        for (partition, permission) in &self.permissions {
            if *permission == Permission::Granted {
                let Some(namespace) = partition else {
                    return Some(Scope::All);
                };
                namespaces.insert(namespace.clone());
            }
        }
        Some(Scope::Only(namespaces))
    }
}

impl Discovery {
    /// Discovery that asks for no rights yet.
    pub fn new(client: Client, spec: impl Into<ScopeSpec>) -> Self {
        Self {
            server: Server::new(client),
            spec: spec.into(),
            rules: Vec::new(),
            reconciled: Vec::new(),
            honours_bounds: false,
            debounce: Duration::from_millis(500),
            recheck: Duration::from_secs(30),
        }
    }

    /// Skips each namespace until the operator has these rights there.
    pub fn require(mut self, rules: impl IntoIterator<Item = PolicyRule>) -> Self {
        self.rules.extend(rules);
        self
    }

    /// Starts the discovery.
    ///
    /// # Panics
    ///
    /// Panics outside a Tokio runtime.
    pub fn start(self) -> ScopeWatch {
        let (sender, discovered) = watch::channel(Discovered::default());
        let mut task = JoinSet::new();
        task.spawn(self.run(sender));
        ScopeWatch {
            discovered,
            _task: task,
        }
    }

    #[cfg(feature = "admission")]
    pub(crate) fn spec(&self) -> &ScopeSpec {
        &self.spec
    }

    /// The same, for a user who applies the allowed and denied namespaces itself.
    pub(crate) fn honouring_bounds(mut self) -> Self {
        self.honours_bounds = true;
        self
    }

    /// The same, with what a manager needs in order to watch these kinds.
    pub(super) fn for_watching(mut self, kinds: &[WatchedKind]) -> Self {
        for kind in kinds
            .iter()
            .filter(|kind| !kind.watch_spec.is_cluster_scoped)
        {
            self.rules.push(kind.watch_spec.rule(&["list", "watch"]));
            if kind.is_primary {
                self.reconciled.push(kind.watch_spec.clone());
            }
        }
        self.honouring_bounds()
    }

    /// Whether the required rules include those with which a pass keeps targets and reports on this kind.
    pub(super) fn requires_reporting_on(&self, watch_spec: &WatchSpec) -> bool {
        let with_a_pass = [
            self.rules.clone(),
            rbac::report_on(&watch_spec.resource),
            rbac::keep_target(),
        ];
        // If they are included, adding them changes nothing.
        rbac::merge(with_a_pass) == rbac::merge([self.rules.clone()])
    }

    async fn run(self, results: watch::Sender<Discovered>) {
        self.warn_if_bounds_have_no_effect();
        let mut sources = Sources::watch(&self.server.client, self.spec.clone());
        let mut checks = RightsChecks::new(
            self.server.clone(),
            self.rules.clone(),
            &self.reconciled,
            self.recheck,
        );
        let mut burst: Option<Burst> = None;
        let mut is_first = true;
        loop {
            let take_up_at = match burst {
                Some(burst) => burst.ends_at(self.debounce),
                None => Instant::now(),
            };
            let has_news = sources.have_all_answered() && (is_first || burst.is_some());
            tokio::select! {
                () = sources.changed() => {
                    let now = Instant::now();
                    let first = burst.map_or(now, |burst| burst.first);
                    burst = Some(Burst { first, last: now });
                    continue;
                }
                () = sleep_until(take_up_at), if has_news => {
                    checks.want(sources.wanted());
                    burst = None;
                    is_first = false;
                }
                () = checks.next_change() => {}
            }
            results.send_replace(Discovered {
                permissions: self.all_or_some(checks.permissions()),
                is_settled: checks.is_settled(),
            });
        }
    }

    /// A ConfigMap that asks for all namespaces gets them only if the operator has its rights everywhere.
    fn all_or_some(&self, mut permissions: Permissions) -> Permissions {
        if self.spec.fixed == Scope::All {
            return permissions;
        }
        match permissions.remove(&None) {
            Some(Permission::Granted) => return [(None, Permission::Granted)].into(),
            Some(Permission::Denied { right, .. }) => tracing::warn!(
                "the ConfigMap of namespaces to watch asks for all namespaces, but {right} across the cluster; \
                 the earlier namespaces stay until a ClusterRoleBinding allows it"
            ),
            None => {}
        }
        permissions
    }

    fn warn_if_bounds_have_no_effect(&self) {
        if self.spec.allow.is_empty() && self.spec.deny.is_empty() {
            return;
        }
        let is_all = self.spec.fixed == Scope::All;
        if !is_all && self.spec.selector.is_none() && self.spec.config_map.is_none() {
            tracing::warn!(
                "the allowed and denied namespaces have no effect on a fixed list; take those out of the list instead"
            );
        } else if !self.honours_bounds && (is_all || self.spec.config_map.is_some()) {
            tracing::warn!(
                "the allowed and denied namespaces have no effect while this operator watches all namespaces; \
                 use a selector or a list"
            );
        }
    }
}
