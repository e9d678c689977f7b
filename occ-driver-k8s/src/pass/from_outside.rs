//! Reporting a failure when there is no pass to do it: the object is unreadable, or its reconcile hangs or panicked.

use std::collections::BTreeMap;

use kube::api::{ApiResource, ObjectMeta};
use occ_core::management::Reason;
use occ_driver::Error;

use super::{owner::OwnerState, report::Report, verdict::Verdict};
use crate::api::Server;

/// Stores a failure as a pass would, unless the object has changed since.
///
/// A controller may reconcile a kind whose status is somebody else's. So nothing is written unless the controller
/// `is_known_to_use_occ`, or the object's status shows that it does.
pub(crate) async fn report_failure(
    server: &Server,
    resource: &ApiResource,
    object: &ObjectMeta,
    is_known_to_use_occ: bool,
    reason: Reason,
    message: String,
) -> Result<(), Error> {
    let mut owner = OwnerState::read(server, resource, object).await?;
    let records = owner.records();
    let observed_generation = owner.status()["observedGeneration"].as_i64();
    // The schema of `ReadyStatus` makes a new object start at -1.
    let shows_use_of_occ = !records.is_empty() || observed_generation == Some(-1);
    if !owner.is_current() || !(is_known_to_use_occ || shows_use_of_occ) {
        return Ok(());
    }
    let mut verdict = Verdict::default();
    verdict.fail(reason, message);
    let report = Report {
        generation: owner.generation,
        records: records.clone(),
        reports_ready: observed_generation.is_some(),
        verdict: Some(verdict),
        own_conditions: Vec::new(),
        own_fields: BTreeMap::new(),
    };
    owner.store(&report).await
}
