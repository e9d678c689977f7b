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
    object::marks::new_metadata,
};

/// Says what the holder of a Lease watches.
const SCOPE_ANNOTATION: &str = "occ.dev/scope";

/// How long a Lease lasts, and the times that follow from that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LeaseTiming {
    seconds: u16,
}

impl Default for LeaseTiming {
    fn default() -> Self {
        Self::lasting_seconds(15)
    }
}

impl LeaseTiming {
    /// A Lease that lasts this long, and at least one second.
    pub(super) fn lasting_seconds(seconds: u16) -> Self {
        Self {
            seconds: seconds.max(1),
        }
    }

    fn duration(self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }

    fn renewal_interval(self) -> Duration {
        self.duration() / 8
    }

    /// How long a replica may work after it has sent a renewal that succeeds.
    fn working_time(self) -> Duration {
        self.duration() * 2 / 3
    }

    fn request_deadline(self) -> Duration {
        self.duration() / 3
    }
}

pub(super) struct Elector {
    leases: Objects<Lease>,
    /// What is created if there is no Lease.
    blank: Lease,
    name: String,
    identity: String,
    timing: LeaseTiming,
    /// What this replica would watch, in words.
    scope: String,
    monitor: Monitor,
}

/// The Lease as it was last seen. It counts for as long as it would last, even if it is deleted.
struct LastSeenLease {
    lease: Lease,
    unchanged_since: Instant,
}

impl LastSeenLease {
    fn is_held_by_another_than(&self, identity: &str) -> bool {
        let holder = holder_of(&self.lease);
        let spec = self.lease.spec.as_ref();
        let seconds = spec
            .and_then(|spec| spec.lease_duration_seconds)
            .unwrap_or_default();
        let has_expired = self.unchanged_since.elapsed().as_secs() >= seconds.unsigned_abs().into();
        !holder.is_empty() && holder != identity && !has_expired
    }
}

/// It is empty if nobody holds the Lease.
fn holder_of(lease: &Lease) -> &str {
    lease
        .spec
        .as_ref()
        .and_then(|spec| spec.holder_identity.as_deref())
        .unwrap_or_default()
}

impl Elector {
    pub(super) fn new(
        server: &Server,
        name: String,
        timing: LeaseTiming,
        scope: String,
        monitor: Monitor,
    ) -> Self {
        let namespace = server.client.default_namespace();
        let server = Server {
            deadline: timing.request_deadline().into(),
            ..server.clone()
        };
        let identity = format!(
            "{}_{}",
            std::env::var("HOSTNAME").unwrap_or_default(),
            uuid::Uuid::new_v4()
        );
        Self {
            leases: server.objects(namespace),
            blank: Lease {
                metadata: new_metadata(namespace, &name, &Marks::default()),
                spec: None,
            },
            name,
            identity,
            timing,
            scope,
            monitor,
        }
    }

    /// Claims or renews the Lease again and again, and says each time whether this replica leads. It
    /// never returns.
    pub(super) async fn campaign(&self, set_leader: impl Fn(bool)) {
        let mut last_seen = None;
        let mut leads_until = None;
        let mut pause = Duration::ZERO;
        loop {
            let attempt = self.claim_after(pause, &mut last_seen);
            let answer = match leads_until {
                // A leader must stop on time even if the server does not answer.
                Some(deadline) => timeout_at(deadline, attempt).await.unwrap_or(Ok(None)),
                None => attempt.await,
            };
            match answer {
                Ok(deadline) => leads_until = deadline,
                Err(error) => tracing::warn!(%error, "cannot claim the Lease"),
            }
            set_leader(leads_until.is_some_and(|deadline| Instant::now() < deadline));
            pause = self.timing.renewal_interval();
        }
    }

    /// Gives the time until which this replica may work, or `None` if another holds the Lease.
    async fn claim_after(
        &self,
        pause: Duration,
        last_seen: &mut Option<LastSeenLease>,
    ) -> Result<Option<Instant>, Error> {
        sleep(pause).await;
        let start = Instant::now();
        let found = self.leases.get(&self.name).await?;
        if let Some(found) = &found
            && last_seen
                .as_ref()
                .is_none_or(|seen| seen.lease.spec != found.spec)
        {
            *last_seen = Some(LastSeenLease {
                lease: found.clone(),
                unchanged_since: Instant::now(),
            });
        }
        if let Some(seen) = last_seen
            && seen.is_held_by_another_than(&self.identity)
        {
            self.stand_by_for(&seen.lease);
            return Ok(None);
        }

        let mut lease = found.unwrap_or_else(|| self.blank.clone());
        self.make_ours(&mut lease);
        self.leases.save(&lease).await?;
        self.monitor.update(|status| status.lease_holder = None);
        Ok(Some(start + self.timing.working_time()))
    }

    fn make_ours(&self, lease: &mut Lease) {
        let now = MicroTime(Timestamp::now());
        let takes_over = holder_of(lease) != self.identity;
        let spec = lease.spec.get_or_insert_default();
        if takes_over {
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = match spec.lease_transitions {
                Some(count) => Some(count.saturating_add(1)),
                None => Some(0),
            };
        }
        spec.holder_identity = Some(self.identity.clone());
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(self.timing.seconds.into());
        lease
            .annotations_mut()
            .insert(SCOPE_ANNOTATION.into(), self.scope.clone());
    }

    /// Says once for each holder why this replica does nothing.
    fn stand_by_for(&self, lease: &Lease) {
        let holder = holder_of(lease);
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
        if let Err(error) = self.release().await {
            tracing::warn!(%error, "cannot give the Lease up, so the next leader starts once it has expired");
        }
    }

    async fn release(&self) -> Result<(), Error> {
        if let Some(mut lease) = self.leases.get(&self.name).await?
            && holder_of(&lease) == self.identity
        {
            lease.spec.get_or_insert_default().holder_identity = None;
            self.leases.save(&lease).await?;
        }
        Ok(())
    }
}
