//! The namespaces that are wanted and in which the operator has its rights.

use std::time::Duration;

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::Client;
use occ_core::scope::{Scope, ScopeSpec};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep_until},
};

use super::{
    checks::{Checks, Verdict, Verdicts},
    feed::Feed,
    sources::Sources,
    watches::WatchedKind,
};
use crate::{api::Server, rbac};

/// Changes that keep coming are held back for this many debounce times at most.
const LONGEST_DEBOUNCE: u32 = 10;

/// Finds the namespaces that a [`ScopeSpec`] asks for and in which the operator has its rights.
#[derive(Clone, Debug)]
#[must_use]
pub struct Discovery {
    pub(super) server: Server,
    pub(super) spec: ScopeSpec,
    rules: Vec<PolicyRule>,
    /// The kinds that controllers reconcile.
    reconciled: Vec<Feed>,
    /// Whether whoever watches all namespaces leaves out those that the spec does not permit.
    honours_bounds: bool,
    debounce: Duration,
    recheck: Duration,
}

/// A running [`Discovery`], which stops when this is dropped.
#[derive(Debug)]
#[must_use = "discovery stops when this is dropped"]
pub struct ScopeWatch {
    pub(super) judged: watch::Receiver<Judged>,
    _task: JoinSet<()>,
}

/// The verdicts so far.
#[derive(Debug, Default)]
pub(super) struct Judged {
    pub(super) verdicts: Verdicts,
    /// Whether no namespace still waits for its first check.
    is_settled: bool,
}

/// Changes of the sources that have not been taken up yet.
#[derive(Clone, Copy)]
struct Burst {
    first: Instant,
    last: Instant,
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
        let mut judged = self.judged.clone();
        async move {
            let is_result =
                |judged: &Judged| judged.is_settled && is_wanted(&scope_of(&judged.verdicts));
            let result = judged
                .wait_for(is_result)
                .await
                .map(|judged| scope_of(&judged.verdicts));
            match result {
                Ok(scope) => scope,
                Err(_stopped) => std::future::pending().await,
            }
        }
    }
}

fn scope_of(verdicts: &Verdicts) -> Scope {
    let usable = verdicts
        .iter()
        .filter(|(_, verdict)| **verdict == Verdict::Granted);
    usable
        .map(|(partition, _)| partition.clone())
        .collect::<Option<_>>()
        .map_or(Scope::All, Scope::Only)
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

    /// How long the namespaces must be quiet before a change is taken up, half a second by default.
    pub fn debounce(self, debounce: Duration) -> Self {
        Self { debounce, ..self }
    }

    /// How often rights that are held are checked again, every 30 seconds by default.
    pub fn recheck_every(self, recheck: Duration) -> Self {
        Self { recheck, ..self }
    }

    /// Starts it on the current Tokio runtime.
    pub fn start(self) -> ScopeWatch {
        let (sender, judged) = watch::channel(Judged::default());
        let mut task = JoinSet::new();
        task.spawn(self.run(sender));
        ScopeWatch {
            judged,
            _task: task,
        }
    }

    /// The same, with what a manager needs in order to watch these kinds.
    pub(super) fn for_watching(mut self, kinds: &[WatchedKind]) -> Self {
        self.honours_bounds = true;
        for kind in kinds.iter().filter(|kind| !kind.feed.is_cluster_scoped) {
            self.rules.push(kind.feed.rule(&["list", "watch"]));
            if kind.is_primary {
                self.reconciled.push(kind.feed.clone());
            }
        }
        self
    }

    /// Whether the required rules include those with which a pass keeps targets and reports on this kind.
    pub(super) fn requires_reporting_on(&self, feed: &Feed) -> bool {
        let with_a_pass = [
            self.rules.clone(),
            rbac::report_on(&feed.resource),
            rbac::keep_target(),
        ];
        rbac::merge(with_a_pass) == rbac::merge([self.rules.clone()])
    }

    async fn run(self, results: watch::Sender<Judged>) {
        self.warn_of_idle_bounds();
        let mut sources = Sources::watch(&self.server.client, self.spec.clone());
        let mut checks = Checks::new(
            self.server.clone(),
            self.rules.clone(),
            &self.reconciled,
            self.recheck,
        );
        let mut burst = None::<Burst>;
        let mut is_first = true;
        loop {
            let quiet_at = burst.map_or_else(Instant::now, |burst| {
                (burst.last + self.debounce).min(burst.first + LONGEST_DEBOUNCE * self.debounce)
            });
            let has_news = sources.have_all_answered() && (is_first || burst.is_some());
            tokio::select! {
                () = sources.changed() => {
                    let now = Instant::now();
                    burst.get_or_insert(Burst { first: now, last: now }).last = now;
                    continue;
                }
                () = sleep_until(quiet_at), if has_news => {
                    checks.want(sources.wanted());
                    burst = None;
                    is_first = false;
                }
                () = checks.next_news() => {}
            }
            results.send_replace(Judged {
                verdicts: self.all_or_some(checks.verdicts()),
                is_settled: checks.is_settled(),
            });
        }
    }

    /// A ConfigMap that asks for all namespaces gets them only if the operator has its rights everywhere.
    fn all_or_some(&self, mut verdicts: Verdicts) -> Verdicts {
        if *self.spec.fixed() == Scope::All {
            return verdicts;
        }
        match verdicts.remove(&None) {
            Some(Verdict::Granted) => return [(None, Verdict::Granted)].into(),
            Some(Verdict::Denied { right, .. }) => tracing::warn!(
                "the ConfigMap asks for all namespaces, but {right} across the cluster; \
                 the earlier namespaces stay until a ClusterRoleBinding allows it"
            ),
            None => {}
        }
        verdicts
    }

    fn warn_of_idle_bounds(&self) {
        if !self.spec.has_bounds() {
            return;
        }
        let is_all = *self.spec.fixed() == Scope::All;
        if !is_all && self.spec.selector().is_none() && self.spec.config_map().is_none() {
            tracing::warn!(
                "the allowed and denied namespaces have no effect on a fixed list; take those out of the list instead"
            );
        } else if !self.honours_bounds && (is_all || self.spec.config_map().is_some()) {
            tracing::warn!(
                "the allowed and denied namespaces have no effect while this operator watches all namespaces; \
                 use a selector or a list"
            );
        }
    }
}
