//! The object that a pass is about: its status and its events.

use k8s_openapi::{
    api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::Condition as KubeCondition,
};
use kube::{
    Resource,
    api::{ApiResource, DynamicObject},
};
use occ_core::{
    Finding,
    format::decode,
    jiff::Timestamp,
    management::{Condition, Event},
};
use occ_driver::{Error, ErrorKind, Owner};
use serde_json::{Value, json};

use crate::{
    Occ,
    api::{Objects, absent_as_none},
    owner_of,
    status::{self, Records},
};

const ATTEMPTS: usize = 4;

pub(super) struct Subject {
    pub(super) owner: Owner,
    reference: ObjectReference,
    /// Of the spec that the author renders.
    generation: Option<i64>,
    objects: Objects<DynamicObject>,
    /// As the server has it. A cached status may lack what the previous pass stored.
    fresh: Option<DynamicObject>,
}

impl Subject {
    pub(super) async fn read<K: Resource<DynamicType = ()>>(
        occ: &Occ,
        cached: &K,
    ) -> Result<Self, Error> {
        let objects = occ.server.dynamic(
            &ApiResource::erase::<K>(&()),
            cached.meta().namespace.as_deref(),
        );
        let (owner, reference, generation) = (
            owner_of(cached)?,
            cached.object_ref(&()),
            cached.meta().generation,
        );
        let mut subject = Self {
            owner,
            reference,
            generation,
            objects,
            fresh: None,
        };
        if cached.meta().deletion_timestamp.is_none() {
            subject.refresh().await?;
        }
        Ok(subject)
    }

    async fn refresh(&mut self) -> Result<(), Error> {
        let is_alive = |object: &DynamicObject| {
            object.metadata.uid.as_ref() == Some(&self.owner.uid)
                && object.metadata.deletion_timestamp.is_none()
        };
        self.fresh = self.objects.get(&self.owner.name).await?.filter(is_alive);
        Ok(())
    }

    /// An outdated spec could enforce what has just been changed, or switched to Observe.
    pub(super) fn is_outdated(&self) -> bool {
        self.fresh
            .as_ref()
            .is_some_and(|fresh| fresh.metadata.generation != self.generation)
    }

    pub(super) fn is_current(&self) -> bool {
        self.fresh.is_some() && !self.is_outdated()
    }

    fn status(&self) -> &Value {
        self.fresh
            .as_ref()
            .map_or(&Value::Null, |fresh| &fresh.data["status"])
    }

    /// Records that cannot be read count as lost, which the stamp makes harmless.
    pub(super) fn records(&self) -> Records {
        decode(&self.status()["occ"]).unwrap_or_default()
    }

    pub(super) fn has_reported(&self, condition: &Condition) -> bool {
        let mut present = self.status()["conditions"].as_array().into_iter().flatten();
        present.any(|present| {
            present["message"]
                .as_str()
                .is_some_and(|message| message.contains(&condition.message))
        })
    }

    /// Events are advisory, so one that cannot be sent fails nothing.
    pub(super) async fn announce(&self, occ: &Occ, events: Vec<Event>) {
        for event in events {
            let event = status::event(
                &event,
                &self.reference,
                occ.settings.operator.as_str(),
                Timestamp::now(),
            );
            if let Err(error) = occ
                .server
                .objects(event.metadata.namespace.as_deref().unwrap_or_default())
                .create(&event)
                .await
            {
                tracing::warn!(%error, "an event was not sent");
            }
        }
    }

    pub(super) async fn store(
        &mut self,
        conditions: &[Condition],
        records: &Records,
    ) -> Result<(), Error> {
        for attempt in 1.. {
            let Some(patch) = self.patch(conditions, records) else {
                break;
            };
            match absent_as_none(
                self.objects
                    .patch_status(&self.owner.name, decode(&patch)?)
                    .await,
            ) {
                Err(error) if error.is_conflict() && attempt < ATTEMPTS => self.refresh().await?,
                Err(error) => return Err(error),
                Ok(Some(stored))
                    if records.is_empty() || !stored.data["status"]["occ"].is_null() =>
                {
                    break;
                }
                Ok(Some(_)) => return Err(self.unfit("has no field `status.occ`")),
                Ok(None) => {
                    self.refresh().await?;
                    return self
                        .fresh
                        .as_ref()
                        .map_or(Ok(()), |_| Err(self.unfit("has no status subresource")));
                }
            }
        }
        Ok(())
    }

    fn unfit(&self, problem: &str) -> Error {
        let message = format!("the CRD of {} {problem}", self.owner.kind);
        let remedy = "use `ConfigStatus` as its status, or give its status the same two fields";
        Error::new(
            ErrorKind::Invalid,
            Finding::error("invalid-field", message, remedy).to_string(),
        )
    }

    /// `None` if nothing would change. Other conditions are carried over as they are, whatever their shape.
    fn patch(&self, conditions: &[Condition], records: &Records) -> Option<Value> {
        let (version, status) = (
            &self.fresh.as_ref()?.metadata.resource_version,
            self.status(),
        );
        let mut list = status["conditions"].as_array().cloned().unwrap_or_default();
        let mut is_changed = *records != self.records();
        for condition in conditions {
            let position = list
                .iter()
                .position(|present| present["type"] == condition.kind.to_string());
            let mut ours: Vec<KubeCondition> = position
                .and_then(|at| decode(&list[at]).ok())
                .into_iter()
                .collect();
            is_changed |=
                status::set_condition(&mut ours, condition, self.generation, Timestamp::now());
            list.splice(
                position.map_or(list.len()..list.len(), |at| at..at + 1),
                ours.iter().map(|ours| json!(ours)),
            );
        }
        is_changed.then(|| {
            let set = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
            let changes = match status.is_object() {
                true => vec![
                    set("/status/conditions", list.into()),
                    set("/status/occ", json!(records)),
                ],
                false => vec![set("/status", json!({"conditions": list, "occ": records}))],
            };
            [
                vec![set("/metadata/resourceVersion", json!(version))],
                changes,
            ]
            .concat()
            .into()
        })
    }
}

/// Shows no spec, which may hold what its author should have put in a Secret.
impl std::fmt::Debug for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Subject")
            .field("owner", &self.owner)
            .finish_non_exhaustive()
    }
}
