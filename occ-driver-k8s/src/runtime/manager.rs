use std::fmt;

use futures::{
    Stream, StreamExt,
    future::{BoxFuture, join_all},
    stream::{self, BoxStream},
};
use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::Client;
use occ_core::{Findings, model::OperatorName, scope::Variables};
use occ_driver::Error;
use tokio::sync::watch;

use super::{
    Cache, Discovery, LeaseTiming, Monitor, election::Elector, right_of_way::RightOfWay,
    router::Route, scope_from_env, supervisor::supervise,
};

/// Runs [controllers](Self::controller) that share one scope, one leader and their watches.
#[must_use]
pub struct Manager {
    pub(super) discovery: Discovery,
    pub(super) routes: Vec<Box<dyn Route>>,
    pub(super) tasks: Vec<BoxFuture<'static, ()>>,
    pub(super) is_leader: watch::Sender<bool>,
    pub(super) right_of_way: RightOfWay,
    leadership: Leadership,
    timing: LeaseTiming,
    monitor: Monitor,
    cache: Cache,
}

enum Leadership {
    Lease(OperatorName),
    Signal(BoxStream<'static, bool>),
}

impl Manager {
    /// A manager that always leads, so run one replica of it.
    pub fn new(discovery: Discovery) -> Self {
        let (routes, tasks, is_leader, timing, monitor) = Default::default();
        Self {
            discovery,
            leadership: Leadership::Signal(stream::iter([true]).boxed()),
            routes,
            tasks,
            is_leader,
            timing,
            monitor,
            cache: Cache::default(),
            right_of_way: RightOfWay::default(),
        }
    }

    /// A manager whose scope and shard come from the default [`Variables`].
    pub fn from_env(client: Client) -> Result<Self, Findings> {
        let spec = scope_from_env(&client, &Variables::default())?;
        Ok(Self::new(Discovery::new(client, spec)))
    }

    /// Skips each namespace until the operator has these rights there, besides those for its watches.
    pub fn require(self, rules: impl IntoIterator<Item = PolicyRule>) -> Self {
        Self {
            discovery: self.discovery.require(rules),
            ..self
        }
    }

    /// Works only while it holds the Lease `OPERATOR-SHARD` in the operator's namespace. It needs
    /// [`rbac::elect_leader`](crate::rbac::elect_leader) there.
    pub fn elect_leader(self, operator: OperatorName) -> Self {
        Self {
            leadership: Leadership::Lease(operator),
            ..self
        }
    }

    /// Changes how long the Lease lasts.
    pub fn lease_timing(self, timing: LeaseTiming) -> Self {
        Self { timing, ..self }
    }

    /// Works only while the last item of your own signal is true.
    pub fn lead_while(self, is_leader: impl Stream<Item = bool> + Send + 'static) -> Self {
        Self {
            leadership: Leadership::Signal(is_leader.boxed()),
            ..self
        }
    }

    /// How many bytes of objects the passes' [`Cache`] may hold, 64 MiB by default. Beyond that, those that were used
    /// longest ago are read from the API server again.
    pub fn cache_budget(self, bytes: usize) -> Self {
        self.cache.set_budget(bytes);
        self
    }

    /// A handle on the passes' cache.
    pub fn cache(&self) -> Cache {
        self.cache.clone()
    }

    /// A handle for health checks and metrics.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// Runs until SIGTERM or Ctrl-C, as [`run_until`](Self::run_until) does.
    pub async fn run_until_signal(self) -> Result<(), Error> {
        #[cfg(unix)]
        let mut terminate =
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
                .map_err(Error::other)?;
        #[cfg(not(unix))]
        let mut terminate = tokio::signal::windows::ctrl_shutdown().map_err(Error::other)?;
        let signal = async move {
            tokio::select! {
                _ = terminate.recv() => {}
                Ok(()) = tokio::signal::ctrl_c() => {}
            }
        };
        self.run_until(signal).await;
        Ok(())
    }

    /// Runs until `shutdown` resolves. Then it lets running reconciles finish, and gives the Lease up.
    /// A replica that loses leadership stops its work at once, and stands by.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) {
        let Self {
            discovery,
            mut routes,
            tasks,
            is_leader,
            leadership,
            timing,
            monitor,
            cache,
            right_of_way,
        } = self;
        let set_leader = |leads: bool| {
            is_leader
                .send_if_modified(|led| std::mem::replace(led, leads) != leads)
                .then(|| tracing::info!(leads, "leadership changed"));
            monitor.update(|status| status.is_leader = leads);
        };
        let (elector, signal) = match leadership {
            Leadership::Lease(operator) => (
                Some(Elector::new(
                    &discovery.server,
                    format!("{operator}-{}", discovery.spec.shard().id()),
                    timing,
                    discovery.spec.to_string(),
                    monitor.clone(),
                )),
                None,
            ),
            Leadership::Signal(signal) => (None, Some(signal)),
        };
        let follow_leadership = async {
            match &elector {
                Some(elector) => elector.campaign(set_leader).await,
                None => {
                    stream::iter(signal)
                        .flatten()
                        .for_each(async |leads| set_leader(leads))
                        .await
                }
            }
            std::future::pending().await
        };
        let work = async {
            tokio::select! {
                () = work_while_leading(&discovery, &mut routes, &monitor, &cache, &right_of_way, is_leader.subscribe()) => {}
                () = shutdown => {}
            }
            // This closes the queues, on which the controllers drain and end.
            drop(routes);
        };
        tokio::select! {
            biased;
            () = follow_leadership => {}
            _ = futures::future::join(work, join_all(tasks)) => {}
        }
        set_leader(false);
        if let Some(elector) = elector {
            elector.resign().await;
        }
    }
}

async fn work_while_leading(
    discovery: &Discovery,
    routes: &mut [Box<dyn Route>],
    monitor: &Monitor,
    cache: &Cache,
    right_of_way: &RightOfWay,
    mut is_leader: watch::Receiver<bool>,
) {
    loop {
        // Any change ends a term, even one that is undone before it is seen: its reconciles were cancelled.
        let leads = *is_leader.borrow_and_update();
        tokio::select! {
            () = supervise(discovery.clone(), routes, monitor, cache, right_of_way), if leads => {}
            changed = is_leader.changed() => if changed.is_err() { return },
        }
        routes.iter_mut().for_each(|route| _ = route.evict(&None));
    }
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manager")
            .field("discovery", &self.discovery)
            .finish_non_exhaustive()
    }
}
