//! The end of a pass, however it comes: delivering, retiring, storing the status, pruning, and saying when to look again.

use std::{collections::BTreeMap, mem, panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use kube::runtime::controller::Action;
use occ_core::management::Event;
use occ_driver::{Error as DriverError, ErrorKind};

use super::{Pass, report::Report, verdict::Verdict};
use crate::Error;

/// How soon to try again if the cache had an outdated spec.
const CACHE_LAG: Duration = Duration::from_millis(500);
/// How soon to look again while the pass waits for something that no watch reports.
pub(super) const WHILE_IN_PROGRESS: Duration = Duration::from_secs(30);
/// How soon to look again after a problem that did not fail the pass.
pub(super) const AFTER_A_SIDE_PROBLEM: Duration = Duration::from_secs(60);
const NOT_PRUNED: &str = "old snapshots stay for now";
/// The status gets this in place of the panic's own message, which may hold a secret.
pub(crate) const PANIC_MESSAGE: &str = "the operator's code panicked; see the operator's log";

pub(crate) fn too_slow(time_limit: Duration) -> String {
    format!(
        "the operator's work on this object took longer than its limit of {time_limit:?}; see the operator's log"
    )
}

impl Pass {
    /// Does all that follows the author's code, and says when to look again.
    async fn finish(mut self, has_failed: bool) -> Result<Action, Error> {
        if self.owner.is_outdated() || self.has_found_spec_outdated() {
            return Ok(Action::requeue(CACHE_LAG));
        }
        if !self.owner.is_current() {
            // The owner is gone, or is being deleted.
            return Ok(Action::await_change());
        }
        let delivered = Box::pin(self.deliver(has_failed || self.has_late_call))
            .await
            .map_err(Error::from);
        if self.owner.is_outdated() {
            return Ok(Action::requeue(CACHE_LAG));
        }
        if let Err(error) = &delivered {
            self.draft().fail(error);
        }
        if let Err(error) = self.retire_or_report().await {
            self.fail(error);
        }
        #[cfg(feature = "metrics")]
        self.measure();
        self.send_events().await;
        if self.has_found_spec_outdated() {
            return Ok(Action::requeue(CACHE_LAG));
        }
        // A rollout that has just begun would hold the old snapshots anyway.
        if delivered.is_ok() && !self.has_written_a_template {
            self.store_verdict_and_prune().await?;
        } else {
            self.store_verdict().await?;
        }
        delivered?;
        if self.has_found_spec_outdated() {
            return Ok(Action::requeue(CACHE_LAG));
        }
        // Until the status says which parts are the operator's, the next pass must find that out again.
        if self.has_compared_all && self.owner.is_current() {
            self.occ.fleet.note_seen(&self.owner.id.uid);
        }
        Ok(Action::requeue(self.next_look()))
    }

    /// Runs the author's closure, and finishes the pass however that ends.
    pub(crate) async fn run(
        mut self,
        work: impl AsyncFnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<Action, Error> {
        let mut result = Ok(());
        if self.owner.is_current() {
            let time_limit = self.occ.settings.time_limit;
            if let Some(context) = &self.occ.server.context {
                context.pass_has_time_limit(time_limit);
            }
            let worked = AssertUnwindSafe(async { work(&mut self).await }).catch_unwind();
            result = match tokio::time::timeout(time_limit, worked).await {
                Ok(Ok(result)) => result,
                Ok(Err(_panic)) => Err(Error::other(PANIC_MESSAGE)),
                Err(_elapsed) => Err(Error::other(too_slow(time_limit))),
            };
        }
        if self.has_found_spec_outdated() {
            return Ok(Action::requeue(CACHE_LAG));
        }
        let Err(error) = result else {
            return self.finish(false).await;
        };
        self.draft().fail(&error);
        if let Err(unfinished) = self.finish(true).await {
            tracing::warn!(error = %unfinished, "the pass was not finished");
        }
        Err(error)
    }

    /// Whether a write was held back, since the cache had an older spec than the server.
    fn has_found_spec_outdated(&self) -> bool {
        let check = self.occ.server.spec_check.as_ref();
        check.is_some_and(|check| check.has_failed())
    }

    /// Stores the records before the author acts on them, so that a crash cannot take the next pass back behind them.
    /// If the spec has changed meanwhile, the pass is no longer current afterwards.
    pub(super) async fn store_records_ahead(&mut self) -> Result<(), DriverError> {
        let report = self.report(None);
        self.store(&report).await
    }

    async fn store(&mut self, report: &Report) -> Result<(), DriverError> {
        let version_before = self.owner.resource_version().cloned();
        self.owner.store(report).await?;
        // If that took a write, the answer has shown the newest spec.
        if self.owner.resource_version() != version_before.as_ref()
            && self.owner.is_current()
            && let Some(check) = &self.occ.server.spec_check
        {
            check.note_that_it_is_current();
        }
        Ok(())
    }

    /// Without a verdict the pass has not ended, and the author's conditions and fields are left out.
    fn report(&self, verdict: Option<Verdict>) -> Report {
        let draft = self.draft();
        let mut report = Report {
            generation: self.owner.generation,
            records: self.records.clone(),
            reports_ready: self.occ.settings.reports_ready,
            verdict,
            own_conditions: Vec::new(),
            own_fields: BTreeMap::new(),
        };
        if report.verdict.is_some() {
            report.own_conditions = draft.own_conditions.values().cloned().collect();
            report.own_fields = draft.own_fields.clone();
        }
        report
    }

    /// Sends the events that were noted, and one for the pass's errors unless the status has them already.
    async fn send_events(&self) {
        let mut events = mem::take(&mut self.draft().events);
        if let Some(failure) = self.draft().verdict.failure()
            && !self.owner.has_reported(&failure.message)
        {
            events.push(Event::warning(failure.reason, &failure.message));
        }
        self.owner.announce(&self.occ, events).await;
    }

    async fn store_verdict(&mut self) -> Result<(), DriverError> {
        let verdict = self.draft().verdict.clone();
        let mut report = self.report(Some(verdict));
        let Err(error) = self.store_checking_the_crd(&report).await else {
            return Ok(());
        };
        // The server refuses the whole status if one of the author's parts breaks the schema. So it is stored without
        // them, and says why.
        let has_authors_parts = !report.own_fields.is_empty() || !report.own_conditions.is_empty();
        if error.kind() == ErrorKind::Invalid && has_authors_parts {
            report.own_fields.clear();
            report.own_conditions.clear();
            self.store(&failed_with(&report, &error)).await?;
        }
        Err(error)
    }

    /// Stores the report, and fails if the CRD makes the server drop `status.occ`.
    ///
    /// Only a write shows that. If the last pass found the CRD unfit, the first write still says so. Otherwise the
    /// condition would flip in every pass.
    async fn store_checking_the_crd(&mut self, report: &Report) -> Result<(), DriverError> {
        let unfit = self.owner.unfit("has no field `status.occ`");
        if self.owner.has_reported(&unfit.to_string()) {
            self.store(&failed_with(report, &unfit)).await?;
            if self.owner.has_dropped(&report.records) {
                return Err(unfit);
            }
        }
        self.store(report).await?;
        if self.owner.has_dropped(&report.records) {
            self.store(&failed_with(report, &unfit)).await?;
            return Err(unfit);
        }
        Ok(())
    }

    /// The status goes first, since the user waits for it. A failure to prune is added to it, and holds nothing back.
    async fn store_verdict_and_prune(&mut self) -> Result<(), DriverError> {
        // A failure that lasts would otherwise leave the status and come back in every pass.
        let has_failed_before = self.owner.has_reported(NOT_PRUNED);
        if !has_failed_before {
            self.store_verdict().await?;
        }
        match self.prune().await {
            Ok(()) if !has_failed_before => return Ok(()),
            Ok(()) => {}
            Err(_) if self.has_found_spec_outdated() => return Ok(()),
            Err(error) => {
                let mut draft = self.draft();
                draft.verdict.remark(format!("{NOT_PRUNED}: {error}"));
                draft.look_within(AFTER_A_SIDE_PROBLEM);
            }
        }
        self.store_verdict().await
    }

    async fn prune(&mut self) -> Result<(), DriverError> {
        // The status must never name an active snapshot that has been deleted.
        if self.has_replaced_a_snapshot() {
            self.store_records_ahead().await?;
        }
        if !self.owner.is_current() {
            return Ok(());
        }
        for (name, published) in &self.published {
            let Some(record) = self.records.targets.get(name) else {
                continue;
            };
            let mut pinned = record.pinned_objects();
            // Pruning searches only the built-in kinds for what they mount.
            pinned.extend(
                self.applied()
                    .mounted
                    .iter()
                    .filter_map(|name| name.parse().ok()),
            );
            let publisher = self.publisher(published.series.clone(), None).pin(pinned);
            publisher.prune(&record.snapshots).await?;
        }
        Ok(())
    }

    /// Whether some target has another active snapshot than the stored status says.
    pub(super) fn has_replaced_a_snapshot(&self) -> bool {
        let stored = self.owner.records();
        self.published.iter().any(|(name, published)| {
            let active = stored.snapshots(name).and_then(|log| log.active());
            active.is_some_and(|active| *active != published.snapshot)
        })
    }

    fn next_look(&self) -> Duration {
        let mut draft = self.draft();
        draft.look_within(self.occ.settings.interval);
        if draft.verdict.is_waiting() {
            draft.look_within(WHILE_IN_PROGRESS);
        }
        draft.next_look.max(draft.retry_after).unwrap_or_default()
    }
}

/// The same report with one more error.
fn failed_with(report: &Report, error: &DriverError) -> Report {
    let mut report = report.clone();
    let verdict = report.verdict.get_or_insert_default();
    verdict.fail(error.reason(), error.to_string());
    report
}
