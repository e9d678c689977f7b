//! Telling an object's users of a failure that no pass can report.

use std::time::Duration;

use kube::api::{ApiResource, ObjectMeta};
use occ_core::management::Reason;
use tokio::sync::watch;

use crate::{
    api::Server,
    cache::{PassesSeen, ReconcileContext},
    pass::report_failure,
};

const RETRY: Duration = Duration::from_secs(10);

/// Writes to the status of one controller's objects.
#[derive(Clone)]
pub(super) struct Reporter {
    pub(super) server: Server,
    pub(super) resource: ApiResource,
    pub(super) passes_seen: watch::Sender<PassesSeen>,
}

impl Reporter {
    /// Reports a reconcile that has panicked or hangs. It is tried once, since the reconcile will be retried.
    pub(super) async fn report_failed_reconcile(
        &self,
        context: ReconcileContext,
        object: &ObjectMeta,
        message: String,
    ) {
        let server = Server {
            context: Some(context),
            ..self.server.clone()
        };
        let uses_occ = self.passes_seen.borrow().any;
        let reported = report_failure(
            &server,
            &self.resource,
            object,
            uses_occ,
            Reason::Unavailable,
            message,
        );
        if let Err(error) = reported.await {
            tracing::warn!(%error, "cannot report the failure in the object's status");
        }
    }

    /// Reports an object that is not reconciled at all. It tries again until the status is stored.
    pub(super) async fn report_unreadable(
        self,
        object: ObjectMeta,
        reason: Reason,
        message: String,
    ) {
        let mut passes_seen = self.passes_seen.subscribe();
        loop {
            let uses_occ = passes_seen.borrow_and_update().any;
            let reported = report_failure(
                &self.server,
                &self.resource,
                &object,
                uses_occ,
                reason,
                message.clone(),
            );
            match reported.await {
                Ok(()) if uses_occ => return,
                Err(error) if uses_occ => {
                    tracing::warn!(%error, "cannot report the failure in the object's status");
                    tokio::time::sleep(RETRY).await;
                }
                // A pass over some other object may yet show that this kind has our conditions.
                _ => {
                    let _ = passes_seen.wait_for(|seen| seen.any).await;
                }
            }
        }
    }
}
