//! The status that a pass is going to store.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition as KubeCondition;
use occ_core::management::{Event, Reason};
use serde_json::Value;

use super::verdict::Verdict;
use crate::Error;

/// What a pass has to say so far. No step towards the pods is decided from it.
#[derive(Debug, Default)]
pub(super) struct StatusDraft {
    pub(super) verdict: Verdict,
    /// These are sent when the pass ends.
    pub(super) events: Vec<Event>,
    /// How many pods have proved a reload.
    pub(super) reloads: u64,
    /// The author's conditions, by their type.
    pub(super) own_conditions: BTreeMap<String, KubeCondition>,
    /// The author's fields of the status. Null removes a field.
    pub(super) own_fields: BTreeMap<String, Value>,
    /// The shortest wait that any part has asked for.
    pub(super) next_look: Option<Duration>,
    /// The longest pause that the API server has asked for.
    pub(super) retry_after: Option<Duration>,
}

impl StatusDraft {
    pub(super) fn fail(&mut self, error: &Error) {
        self.verdict.fail(error.reason(), error.to_string());
        self.look_within(error.pause());
        if error.reason() == Reason::Throttled {
            self.pause_for(Some(error.pause()));
        }
    }

    /// Has the next pass come after this time at the latest.
    pub(super) fn look_within(&mut self, wait: Duration) {
        if self.next_look.is_none_or(|earlier| wait < earlier) {
            self.next_look = Some(wait);
        }
    }

    /// Has the next pass come no sooner than the API server asks. This beats [`look_within`](Self::look_within).
    pub(super) fn pause_for(&mut self, retry_after: Option<Duration>) {
        self.retry_after = self.retry_after.max(retry_after);
    }
}
