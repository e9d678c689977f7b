//! Leader election on a Lease. Only each replica's own monotonic clock counts, never the times in the Lease.

use std::time::Duration;

use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::ResourceExt;
use occ_core::jiff::Timestamp;
use occ_driver::{Error, Marks};
use tokio::time::{Instant, sleep, timeout_at};

use super::Monitor;
use crate::{
    api::{Objects, Server},
    marks::new_metadata,
};

/// Says what the holder of a Lease watches.
const SCOPE_ANNOTATION: &str = "occ.dev/scope";

/// How long a Lease lasts, 15 seconds by default. The leader renews it every eighth of that, and stops
/// working if it could not for two thirds of it, which is before anyone else may take over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeaseTiming {
    seconds: u16,
}

impl Default for LeaseTiming {
    fn default() -> Self {
        Self::lasting_seconds(15)
    }
}

impl LeaseTiming {
    /// A Lease that lasts this long, and at least one second.
    pub fn lasting_seconds(seconds: u16) -> Self {
        Self {
            seconds: seconds.max(1),
        }
    }

    fn duration(self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }
}

pub(super) struct Elector {
    leases: Objects<Lease>,
    blank: Lease,
    name: String,
    identity: String,
    timing: LeaseTiming,
    /// What this replica would watch, in words.
    scope: String,
    monitor: Monitor,
}

/// The Lease as it was last seen, and since when it has been so.
type Sighting = Option<(Lease, Instant)>;

impl Elector {
    pub(super) fn new(
        server: &Server,
        name: String,
        timing: LeaseTiming,
        scope: String,
        monitor: Monitor,
    ) -> Self {
        let namespace = server.client.default_namespace();
        let leases = Server {
            deadline: (timing.duration() / 3).into(),
            ..server.clone()
        }
        .objects(namespace);
        let identity = format!(
            "{}_{}",
            std::env::var("HOSTNAME").unwrap_or_default(),
            uuid::Uuid::new_v4()
        );
        Self {
            leases,
            blank: Lease {
                metadata: new_metadata(namespace, &name, &Marks::new()),
                spec: None,
            },
            name,
            identity,
            timing,
            scope,
            monitor,
        }
    }

    /// Never ends.
    pub(super) async fn campaign(&self, set_leader: impl Fn(bool)) {
        let (mut sighting, mut leads_until) = (None, None);
        let mut pause = Duration::ZERO;
        loop {
            let attempt = async {
                sleep(std::mem::replace(&mut pause, self.timing.duration() / 8)).await;
                let start = Instant::now();
                self.claim(&mut sighting)
                    .await
                    .map(|holds| holds.then(|| start + self.timing.duration() * 2 / 3))
            };
            let answer = match leads_until {
                Some(deadline) => timeout_at(deadline, attempt).await.unwrap_or(Ok(None)),
                None => attempt.await,
            };
            leads_until = answer
                .inspect_err(|error| tracing::warn!(%error, "cannot claim the Lease"))
                .unwrap_or(leads_until);
            set_leader(leads_until.is_some_and(|deadline| Instant::now() < deadline));
        }
    }

    fn holder(lease: &Lease) -> &str {
        lease
            .spec
            .as_ref()
            .and_then(|spec| spec.holder_identity.as_deref())
            .unwrap_or_default()
    }

    async fn claim(&self, sighting: &mut Sighting) -> Result<bool, Error> {
        let found = self.leases.get(&self.name).await?;
        if let Some(found) = found.clone().filter(|found| {
            sighting
                .as_ref()
                .is_none_or(|(seen, _)| seen.spec != found.spec)
        }) {
            *sighting = Some((found, Instant::now()));
        }
        // A Lease that was deleted still counts for as long as it would have lasted.
        let is_taken = |(seen, since): &(Lease, Instant)| {
            let seconds = seen
                .spec
                .as_ref()
                .and_then(|spec| spec.lease_duration_seconds)
                .unwrap_or_default();
            !["", &self.identity].contains(&Self::holder(seen))
                && since.elapsed().as_secs() < seconds.unsigned_abs().into()
        };
        if let Some((seen, _)) = sighting.as_ref().filter(|sighting| is_taken(sighting)) {
            self.stand_by_for(seen);
            return Ok(false);
        }
        let (mut lease, now) = (
            found.unwrap_or_else(|| self.blank.clone()),
            Some(MicroTime(Timestamp::now())),
        );
        let takes_over = Self::holder(&lease) != self.identity;
        let spec = lease.spec.get_or_insert_default();
        if takes_over {
            (spec.acquire_time, spec.lease_transitions) = (
                now.clone(),
                Some(
                    spec.lease_transitions
                        .map_or(0, |count| count.saturating_add(1)),
                ),
            );
        }
        (spec.holder_identity, spec.renew_time) = (Some(self.identity.clone()), now);
        spec.lease_duration_seconds = Some(self.timing.seconds.into());
        lease
            .annotations_mut()
            .insert(SCOPE_ANNOTATION.into(), self.scope.clone());
        self.leases.save(&lease).await?;
        self.monitor.update(|status| status.lease_holder = None);
        Ok(true)
    }

    /// Says once for each holder why this replica does nothing.
    fn stand_by_for(&self, lease: &Lease) {
        let holder = Self::holder(lease);
        let mut earlier_holder = None;
        self.monitor
            .update(|status| earlier_holder = status.lease_holder.replace(holder.to_owned()));
        if earlier_holder.as_deref() == Some(holder) {
            return;
        }
        match lease.annotations().get(SCOPE_ANNOTATION) {
            Some(theirs) if *theirs != self.scope => tracing::warn!(
                lease = self.name,
                holder,
                "standing by, although the holder of the Lease watches {theirs} and this instance would watch {}; \
                 if both are meant to run, give each a namespace or an OPERATOR_ID of its own",
                self.scope
            ),
            _ => tracing::info!(
                lease = self.name,
                holder,
                "standing by while another holds the Lease"
            ),
        }
    }

    /// Lets the next leader start at once.
    pub(super) async fn resign(&self) {
        let release = async {
            let Some(mut lease) = self
                .leases
                .get(&self.name)
                .await?
                .filter(|lease| Self::holder(lease) == self.identity)
            else {
                return Ok(());
            };
            lease.spec.get_or_insert_default().holder_identity = None;
            self.leases.save(&lease).await.map(drop)
        };
        release
            .await
            .unwrap_or_else(|error: Error| tracing::warn!(%error, "the Lease is left to expire"));
    }
}
