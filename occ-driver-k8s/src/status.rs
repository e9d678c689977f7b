//! Outcomes as standard Conditions and Events, and what a pass keeps in a resource's status.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event as KubeEvent},
    apimachinery::pkg::apis::meta::v1::{Condition as KubeCondition, MicroTime, Time},
};
use kube::api::ObjectMeta;
use occ_core::{
    jiff::Timestamp,
    management::{Condition, Event, Record},
};
use occ_driver::snapshot::SnapshotLog;
use serde::{Deserialize, Serialize};

const MESSAGE_BYTES: usize = 32_768;
const NOTE_BYTES: usize = 1024;

/// A whole status for a resource that has no other. With a status of your own, give it these two fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ConfigStatus {
    /// The resource's conditions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schemars", schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"])))]
    pub conditions: Vec<KubeCondition>,
    /// What one pass leaves for the next.
    #[serde(default, skip_serializing_if = "Records::is_empty")]
    pub occ: Records,
}

/// What one pass leaves for the next, by target. It belongs at `status.occ`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Records(pub(crate) BTreeMap<String, TargetRecord>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TargetRecord {
    #[serde(default)]
    pub(crate) target: Record,
    #[serde(default, skip_serializing_if = "SnapshotLog::is_empty")]
    pub(crate) snapshots: SnapshotLog,
}

/// Open, so that a later release can add to it without a change of the CRD.
#[cfg(feature = "schemars")]
impl schemars::JsonSchema for Records {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Records".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}

impl Records {
    /// Whether there is nothing to keep.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The snapshots of one target.
    pub fn snapshots(&self, target: &str) -> Option<&SnapshotLog> {
        self.0.get(target).map(|record| &record.snapshots)
    }
}

/// Sets one condition in a list, and says whether that changed it. Conditions of other types stay, and
/// `lastTransitionTime` moves only with the status.
pub fn set_condition(
    list: &mut Vec<KubeCondition>,
    condition: &Condition,
    generation: Option<i64>,
    now: Timestamp,
) -> bool {
    let mut wanted = KubeCondition {
        type_: condition.kind.to_string(),
        status: condition.status_text().into(),
        reason: condition.reason.to_string(),
        message: cut(&condition.message, MESSAGE_BYTES),
        observed_generation: generation,
        last_transition_time: Time(now),
    };
    let Some(present) = list
        .iter_mut()
        .find(|present| present.type_ == wanted.type_)
    else {
        list.push(wanted);
        return true;
    };
    if present.status == wanted.status {
        wanted.last_transition_time = present.last_transition_time.clone();
    }
    std::mem::replace(present, wanted) != *present
}

/// An event about an object, ready to be created. `reporter` names the operator.
pub fn event(
    event: &Event,
    regarding: &ObjectReference,
    reporter: &str,
    now: Timestamp,
) -> KubeEvent {
    let name = regarding.name.as_deref().unwrap_or(reporter);
    KubeEvent {
        metadata: ObjectMeta {
            generate_name: Some(format!(
                "{}-",
                name[..name.floor_char_boundary(200)].trim_end_matches(['.', '-'])
            )),
            namespace: Some(regarding.namespace.as_deref().unwrap_or("default").into()),
            ..ObjectMeta::default()
        },
        type_: Some(
            if event.is_warning {
                "Warning"
            } else {
                "Normal"
            }
            .into(),
        ),
        reason: Some(event.reason.to_string()),
        note: Some(cut(&event.message, NOTE_BYTES)),
        action: Some("Reconcile".into()),
        regarding: Some(regarding.clone()),
        reporting_controller: Some(reporter.into()),
        reporting_instance: Some(reporter.into()),
        event_time: Some(MicroTime(now)),
        ..KubeEvent::default()
    }
}

fn cut(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        text.to_owned()
    } else {
        format!(
            "{}…",
            &text[..text.floor_char_boundary(limit - '…'.len_utf8())]
        )
    }
}
