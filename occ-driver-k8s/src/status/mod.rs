//! Outcomes as standard Conditions and Events, and what a pass keeps in a resource's status.

pub(crate) mod records;
mod saved;
mod secret_sources;

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event as KubeEvent},
    apimachinery::pkg::apis::meta::v1::{Condition as KubeCondition, MicroTime, Time},
};
use kube::api::ObjectMeta;
use occ_core::{
    jiff::Timestamp,
    management::{Condition, Event},
};
use serde::{Deserialize, Serialize};

pub(crate) use self::records::Records;
pub use self::saved::SavedRecords;
pub(crate) use self::secret_sources::{SecretChange, SecretSources};

/// The API server's limit on a condition's message.
const MESSAGE_BYTES: usize = 32_768;
/// The API server's limit on an event's note.
const NOTE_BYTES: usize = 1024;
/// An event's name starts with so much of its object's, which leaves room for the server's suffix.
const NAME_PREFIX_BYTES: usize = 200;

/// A whole status, with the `observedGeneration` that kstatus, Helm and Flux read beside `Ready`. To add fields of your
/// own, flatten it into your status.
///
/// Its schema makes a new object start at the generation -1. With no status at all, those tools would take it for ready.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(description = "What the operator has found and done.", extend("default" = {"observedGeneration": -1})))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReadyStatus {
    /// The generation of the spec that the conditions are about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The resource's conditions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schemars", schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"])))]
    pub conditions: Vec<KubeCondition>,
    /// What the operator remembers from one reconcile to the next. Do not edit it.
    #[serde(default, skip_serializing_if = "SavedRecords::is_empty")]
    pub occ: SavedRecords,
}

/// Sets one condition in a list, and says whether that changed it. Conditions of other types stay, and
/// `lastTransitionTime` moves only with the status.
///
/// ```
/// use occ::{jiff::Timestamp, management::{Condition, ConditionKind, Reason}};
/// use occ::status::set_condition;
///
/// let applied = Condition::new(ConditionKind::ConfigApplied, true, Reason::Applied, "all is well");
/// let mut conditions = Vec::new();
/// assert!(set_condition(&mut conditions, &applied, Some(1), Timestamp::UNIX_EPOCH));
/// assert!(!set_condition(&mut conditions, &applied, Some(1), Timestamp::MAX));
/// ```
pub fn set_condition(
    list: &mut Vec<KubeCondition>,
    condition: &Condition,
    generation: Option<i64>,
    now: Timestamp,
) -> bool {
    put_condition(list, to_kube(condition, generation, now))
}

pub(crate) fn to_kube(
    condition: &Condition,
    generation: Option<i64>,
    now: Timestamp,
) -> KubeCondition {
    KubeCondition {
        type_: condition.kind.to_string(),
        status: spelt_for_kube(condition.status),
        reason: condition.reason.to_string(),
        message: condition.message.clone(),
        observed_generation: generation,
        last_transition_time: Time(now),
    }
}

pub(crate) fn put_condition(list: &mut Vec<KubeCondition>, mut wanted: KubeCondition) -> bool {
    wanted.message = cut(&wanted.message, MESSAGE_BYTES);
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
    let has_changed = *present != wanted;
    *present = wanted;
    has_changed
}

/// An event about an object, ready to be created. `reporter` names the operator.
pub(crate) fn event(
    event: &Event,
    regarding: &ObjectReference,
    reporter: &str,
    now: Timestamp,
) -> KubeEvent {
    let name = regarding.name.as_deref().unwrap_or(reporter);
    let prefix = name[..name.floor_char_boundary(NAME_PREFIX_BYTES)].trim_end_matches(['.', '-']);
    let event_type = if event.is_warning {
        "Warning"
    } else {
        "Normal"
    };
    KubeEvent {
        metadata: ObjectMeta {
            generate_name: Some(format!("{prefix}-")),
            namespace: Some(regarding.namespace.as_deref().unwrap_or("default").into()),
            ..ObjectMeta::default()
        },
        type_: Some(event_type.into()),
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

/// Shortens text to `limit` bytes, and marks the cut.
fn cut(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(limit - '…'.len_utf8());
    format!("{}…", &text[..end])
}

pub(crate) fn spelt_for_kube(status: Option<bool>) -> String {
    let text = match status {
        Some(true) => "True",
        Some(false) => "False",
        None => "Unknown",
    };
    text.to_owned()
}
