//! Running all controllers while this replica leads.

use std::fmt;

use futures::{
    Stream, StreamExt,
    future::{BoxFuture, join_all},
    stream::{self, BoxStream},
};
use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::Client;
use occ_core::{Findings, model::OperatorName, scope::Variables};
use occ_driver::Error as DriverError;
use tokio::sync::watch;

use super::{
    Cache, Discovery, Monitor,
    election::{Elector, LeaseTiming},
    object_tracker::AnyTracker,
    right_of_way::RightOfWay,
    scope_follower::follow_scope,
    scope_from_env,
};
use crate::Error;

/// Runs [controllers](Self::controller) that share one scope, one leader, their watches and a cache.
///
/// ```no_run
/// use std::sync::Arc;
/// use occ::{Occ, Error, Settings, rbac, retry, runtime::Manager};
/// use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
/// # use k8s_openapi::api::core::v1::Service as App;
/// # use kube::{Client, runtime::controller::Action};
/// # async fn reconcile(_: Arc<App>, _: Arc<Occ>) -> Result<Action, Error> { Ok(Action::await_change()) }
///
/// # async fn run(client: Client) -> Result<(), Error> {
/// let settings = Settings::new("app-operator")?;
/// let mut manager = Manager::from_env(client.clone())?
///     .require(rbac::merge([settings.rules::<App>(), rbac::apply::<Deployment>()]))
///     .elect_leader(settings.operator().clone());
/// manager
///     .controller::<App>()
///     .owns::<ConfigMap>()
///     .owns_workload::<Deployment>()
///     .run(reconcile, retry, Arc::new(Occ::new(client, settings)));
/// manager.run_until_signal().await?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct Manager {
    pub(super) discovery: Discovery,
    /// One for each controller.
    pub(super) trackers: Vec<Box<dyn AnyTracker>>,
    /// One for each controller. It runs that controller's reconciles.
    pub(super) tasks: Vec<BoxFuture<'static, ()>>,
    pub(super) is_leader: watch::Sender<bool>,
    pub(super) right_of_way: RightOfWay,
    leadership: Leadership,
    timing: LeaseTiming,
    monitor: Monitor,
    cache: Cache,
}

/// What tells a replica whether it leads.
enum Leadership {
    Lease(OperatorName),
    Signal(BoxStream<'static, bool>),
}

impl Manager {
    /// A manager that always leads, so run one replica of it.
    pub fn new(discovery: Discovery) -> Self {
        Self {
            discovery,
            trackers: Vec::new(),
            tasks: Vec::new(),
            is_leader: watch::Sender::new(false),
            right_of_way: RightOfWay::default(),
            leadership: Leadership::Signal(stream::iter([true]).boxed()),
            timing: LeaseTiming::default(),
            monitor: Monitor::default(),
            cache: Cache::default(),
        }
    }

    /// A manager whose scope and shard come from the default [`Variables`], such as `WATCH_NAMESPACE`.
    ///
    /// # Errors
    ///
    /// Fails as [`scope_from_env`] does.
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

    /// How long the Lease lasts, 15 seconds by default. The leader renews it every eighth of that, and stops working if it
    /// could not for two thirds of it, which is before anyone else may take over.
    pub fn lease_seconds(self, seconds: u16) -> Self {
        let timing = LeaseTiming::lasting_seconds(seconds);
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

    #[cfg(feature = "admission")]
    pub(crate) fn discovery(&self) -> &Discovery {
        &self.discovery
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
    ///
    /// # Errors
    ///
    /// Fails at once if the signal handler cannot be installed. Later failures are logged and retried.
    pub async fn run_until_signal(self) -> Result<(), Error> {
        #[cfg(unix)]
        let mut terminate =
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
                .map_err(DriverError::other)?;
        #[cfg(not(unix))]
        let mut terminate = tokio::signal::windows::ctrl_shutdown().map_err(DriverError::other)?;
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
            mut trackers,
            tasks,
            is_leader,
            leadership,
            timing,
            monitor,
            cache,
            right_of_way,
        } = self;
        let leader_flag = LeaderFlag {
            is_leader,
            monitor: monitor.clone(),
        };
        let mut leader_source = match leadership {
            Leadership::Lease(operator) => {
                let elector = Elector::new(
                    &discovery.server,
                    format!("{operator}-{}", discovery.spec.shard.id),
                    timing,
                    discovery.spec.to_string(),
                    monitor.clone(),
                );
                LeaderSource::Election(Box::new(elector))
            }
            Leadership::Signal(signal) => LeaderSource::Signal(signal),
        };
        let work = async {
            let leading = work_while_leading(
                &discovery,
                &mut trackers,
                &monitor,
                &cache,
                &right_of_way,
                leader_flag.is_leader.subscribe(),
            );
            tokio::select! {
                () = leading => {}
                () = shutdown => {}
            }
            // This closes the queues. Each controller's task ends once its running reconciles have.
            drop(trackers);
        };
        // The Lease is renewed until the last reconcile has ended.
        tokio::select! {
            biased;
            () = leader_source.follow(&leader_flag) => {}
            _ = futures::future::join(work, join_all(tasks)) => {}
        }
        leader_flag.set(false);
        if let LeaderSource::Election(elector) = leader_source {
            elector.resign().await;
        }
    }
}

/// Tells the controllers and the monitor whether this replica leads.
struct LeaderFlag {
    is_leader: watch::Sender<bool>,
    monitor: Monitor,
}

impl LeaderFlag {
    fn set(&self, leads: bool) {
        // Sending cancels the running reconciles, so a renewal must send nothing.
        if *self.is_leader.borrow() != leads {
            self.is_leader.send_replace(leads);
            tracing::info!(leads, "leadership changed");
        }
        self.monitor.update(|status| status.is_leader = leads);
    }
}

/// A [`Leadership`] that is ready to run.
enum LeaderSource {
    Election(Box<Elector>),
    Signal(BoxStream<'static, bool>),
}

impl LeaderSource {
    /// Keeps the flag up to date. It never returns: after a signal has ended, its last item holds.
    async fn follow(&mut self, flag: &LeaderFlag) {
        match self {
            Self::Election(elector) => elector.campaign(|leads| flag.set(leads)).await,
            Self::Signal(signal) => {
                while let Some(leads) = signal.next().await {
                    flag.set(leads);
                }
            }
        }
        std::future::pending().await
    }
}

async fn work_while_leading(
    discovery: &Discovery,
    trackers: &mut [Box<dyn AnyTracker>],
    monitor: &Monitor,
    cache: &Cache,
    right_of_way: &RightOfWay,
    mut is_leader: watch::Receiver<bool>,
) {
    loop {
        // Leadership may be lost and won again before this loop sees it. That has cancelled the running
        // reconciles too, so the watches start afresh after any change.
        let leads = *is_leader.borrow_and_update();
        tokio::select! {
            () = follow_scope(discovery.clone(), trackers, monitor, cache, right_of_way), if leads => {}
            changed = is_leader.changed() => if changed.is_err() { return },
        }
        for tracker in trackers.iter_mut() {
            tracker.evict(&None);
        }
    }
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manager")
            .field("discovery", &self.discovery)
            .finish_non_exhaustive()
    }
}
