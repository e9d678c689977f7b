use std::{collections::BTreeSet, time::Duration};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::api::{
    core::v1::{ConfigMap, Namespace},
    rbac::v1::PolicyRule,
};
use kube::{Client, ResourceExt, api::DynamicObject, core::PartialObjectMeta, runtime::watcher};
use occ_core::{
    model::NamespaceName,
    scope::{Scope, ScopeSpec},
};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep_until},
};

use super::{
    Partition,
    access::{Checks, Verdict, Verdicts},
    feed::{Change, Feed},
};
use crate::api::Server;

const CONFIG_MAP_KEY: &str = "namespaces";
/// Changes that keep coming are held back for this many debounce times at most.
const LONGEST_DEBOUNCE: u32 = 10;
const RETRY: Duration = Duration::from_secs(2);

/// Finds the namespaces that a [`ScopeSpec`] asks for and in which the operator has its rights.
#[derive(Clone, Debug)]
#[must_use]
pub struct Discovery {
    pub(super) server: Server,
    pub(super) spec: ScopeSpec,
    rules: Vec<PolicyRule>,
    /// The kinds that controllers reconcile.
    pub(super) reconciled: Vec<Feed>,
    debounce: Duration,
    recheck: Duration,
}

/// A running [`Discovery`], which stops when this is dropped.
#[derive(Debug)]
#[must_use = "discovery stops when this is dropped"]
pub struct ScopeWatch {
    /// `None` until the first result.
    pub(super) verdicts: watch::Receiver<Option<Verdicts>>,
    _task: JoinSet<()>,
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
        let mut verdicts = self.verdicts.clone();
        async move {
            loop {
                let scope = verdicts.borrow_and_update().as_ref().map(scope_of);
                match scope.filter(&is_wanted) {
                    Some(scope) => return scope,
                    None if verdicts.changed().await.is_err() => std::future::pending().await,
                    None => {}
                }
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

    /// How often rights are checked again, every 30 seconds by default.
    pub fn recheck_every(self, recheck: Duration) -> Self {
        Self { recheck, ..self }
    }

    /// Starts it on the current Tokio runtime.
    pub fn start(self) -> ScopeWatch {
        let ((sender, verdicts), mut task) = (watch::channel(None), JoinSet::new());
        task.spawn(self.run(sender));
        ScopeWatch {
            verdicts,
            _task: task,
        }
    }

    async fn run(self, results: watch::Sender<Option<Verdicts>>) {
        let (mut changes, mut found, mut checks) = (
            self.sources(),
            Found::default(),
            Checks::new(self.rules.clone(), &self.reconciled),
        );
        found.silent_sources.extend(
            self.spec
                .selector()
                .map(|_| Source::Labels)
                .into_iter()
                .chain(self.spec.config_map().map(|_| Source::ConfigMap)),
        );
        let (mut next_recheck, mut burst) = (Instant::now(), None::<(Instant, Instant)>);
        loop {
            let quiet_at = burst.map(|(first, last)| {
                (last + self.debounce).min(first + LONGEST_DEBOUNCE * self.debounce)
            });
            tokio::select! {
                Some((source, change)) = changes.next() => {
                    found.take(source, change);
                    burst = Some((burst.map_or_else(Instant::now, |(first, _)| first), Instant::now()));
                }
                () = sleep_until(quiet_at.unwrap_or(next_recheck)), if found.silent_sources.is_empty() => {
                    let is_recheck = Instant::now() >= next_recheck;
                    let (verdicts, is_complete) = checks.judge(&self.server, found.wanted(&self.spec), is_recheck).await;
                    results.send_replace(Some(verdicts));
                    burst = None;
                    if is_recheck || !is_complete {
                        next_recheck = Instant::now() + if is_complete { self.recheck } else { RETRY.min(self.recheck) };
                    }
                }
            }
        }
    }

    fn sources(&self) -> BoxStream<'static, (Source, Change)> {
        let (client, all) = (&self.server.client, watcher::Config::default());
        let labelled = self.spec.selector().map(|selector| {
            let changes = Feed::of::<PartialObjectMeta<Namespace>>().watch(
                client,
                &None,
                all.clone().labels(selector.as_str()),
            );
            changes.map(|change| (Source::Labels, change)).boxed()
        });
        let listed = self.spec.config_map().map(|name| {
            let changes = Feed::of::<ConfigMap>().watch(
                client,
                &client.default_namespace().parse().ok(),
                all.fields(&format!("metadata.name={name}")),
            );
            changes.map(|change| (Source::ConfigMap, change)).boxed()
        });
        stream::select_all(labelled.into_iter().chain(listed))
            .chain(stream::pending())
            .boxed()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Labels,
    ConfigMap,
}

/// The last good answer of each source.
#[derive(Default)]
struct Found {
    labelled: BTreeSet<NamespaceName>,
    listed: BTreeSet<NamespaceName>,
    silent_sources: BTreeSet<Source>,
}

impl Found {
    fn take(&mut self, source: Source, change: Change) {
        self.silent_sources.remove(&source);
        let entry = |object: &DynamicObject| object.name_any().parse::<NamespaceName>().ok();
        match (source, change) {
            (_, Change::Failed { problem, .. }) => {
                tracing::warn!(?source, problem, "the last good set of namespaces stays")
            }
            (Source::Labels, Change::Listed(all)) => {
                self.labelled = all.iter().filter_map(entry).collect()
            }
            (Source::Labels, Change::Applied(one)) => self.labelled.extend(entry(&one)),
            (Source::Labels, Change::Deleted(one)) => {
                _ = self.labelled.remove(one.name_any().as_str())
            }
            (Source::ConfigMap, Change::Listed(all)) => self.read_list(all.first()),
            (Source::ConfigMap, Change::Applied(one)) => self.read_list(Some(&one)),
            (Source::ConfigMap, Change::Deleted(_)) => self.read_list(None),
        }
    }

    fn read_list(&mut self, config_map: Option<&DynamicObject>) {
        match config_map
            .map_or(Some(""), |object| {
                object.data["data"][CONFIG_MAP_KEY].as_str()
            })
            .map(Scope::parse_list)
        {
            Some(Ok(names)) => self.listed = names,
            Some(Err(findings)) => {
                tracing::warn!(%findings, "the last good set of namespaces stays")
            }
            None => tracing::warn!(
                "the ConfigMap has no key `{CONFIG_MAP_KEY}`, so the last good set of namespaces stays"
            ),
        }
    }

    fn wanted(&self, spec: &ScopeSpec) -> BTreeSet<Partition> {
        let Scope::Only(fixed) = spec.fixed() else {
            return [None].into();
        };
        let discovered = self
            .labelled
            .iter()
            .chain(&self.listed)
            .filter(|name| spec.admits(name));
        fixed.iter().chain(discovered).cloned().map(Some).collect()
    }
}
