//! The owner as the server has it: reading and storing its status, and sending its events.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::{ApiResource, ObjectMeta};
use occ_core::{Finding, format::decode, jiff::Timestamp, management::Event};
use occ_driver::{Error, ErrorKind, Owner};
use serde_json::{Value, json};

use super::{
    delivery::{APPROVE_ANNOTATION, RETRY_ANNOTATION, SKIP_GATE_ANNOTATION},
    report::Report,
};
use crate::{
    Occ,
    api::{Objects, Server, SpecCheck, absent_as_none},
    object::{RawObject, marks::annotation},
    status::{self, Records},
};

/// How often a write of the status is tried when it conflicts.
const ATTEMPTS: usize = 4;

/// The owner of a pass, with what is needed to report on it.
#[derive(Clone)]
pub(super) struct OwnerState {
    pub(super) id: Owner,
    /// The generation of the spec that the author renders. The server may have a later one.
    pub(super) generation: Option<i64>,
    /// The annotation with which a user asks for another try of files that were rolled back.
    pub(super) retry: Option<String>,
    /// The id of the change that a user has approved.
    pub(super) approval: Option<String>,
    /// The id of the change for which a user has overruled the program.
    pub(super) skip_gate: Option<String>,
    reference: ObjectReference,
    objects: Objects<RawObject>,
    /// `None` if the object is gone, or is being deleted.
    stored: Option<OnServer>,
    /// The records of a write whose answer was lost. If the server turns out to have them, they are not another pass's.
    records_in_doubt: Option<Records>,
}

/// The object as the server has it. The author's copy may lack what the previous pass stored.
#[derive(Clone)]
struct OnServer {
    generation: Option<i64>,
    resource_version: Option<String>,
    status: Value,
    /// What that status has at `occ`.
    records: Records,
}

impl OwnerState {
    /// Reads the owner's status. `known` is the metadata of the copy that the author has.
    pub(super) async fn read(
        server: &Server,
        resource: &ApiResource,
        known: &ObjectMeta,
    ) -> Result<Self, Error> {
        let name = known.name.clone().unwrap_or_default();
        let uid = known.uid.clone().unwrap_or_default();
        let mut owner = Self {
            id: Owner {
                api_version: resource.api_version.clone(),
                kind: resource.kind.clone(),
                name,
                uid,
            },
            generation: known.generation,
            retry: annotation(known, RETRY_ANNOTATION).map(str::to_owned),
            approval: annotation(known, APPROVE_ANNOTATION).map(|id| id.trim().to_owned()),
            skip_gate: annotation(known, SKIP_GATE_ANNOTATION).map(|id| id.trim().to_owned()),
            reference: ObjectReference {
                api_version: Some(resource.api_version.clone()),
                kind: Some(resource.kind.clone()),
                name: known.name.clone(),
                namespace: known.namespace.clone(),
                uid: known.uid.clone(),
                ..ObjectReference::default()
            },
            objects: server.raw(resource, known.namespace.as_deref()),
            stored: None,
            records_in_doubt: None,
        };
        if known.deletion_timestamp.is_some() {
            return Ok(owner);
        }
        let cached = owner.objects.get(&owner.id.name).await?;
        owner.stored = cached.and_then(|object| owner.if_alive(object));
        let is_cache_behind = owner
            .stored
            .as_ref()
            .is_none_or(|stored| stored.generation < known.generation);
        if server.context.is_some() && is_cache_behind {
            owner.stored = owner.fetch().await?;
        }
        Ok(owner)
    }

    /// Reads the owner from the server, past any cache.
    async fn fetch(&self) -> Result<Option<OnServer>, Error> {
        let fresh = self.objects.fresh().get(&self.id.name).await?;
        Ok(fresh.and_then(|object| self.if_alive(object)))
    }

    pub(super) fn spec_check(&self, known: &ObjectMeta) -> SpecCheck {
        SpecCheck::new(&self.objects, known)
    }

    /// `None` if the object is being deleted, or is another one of the same name.
    fn if_alive(&self, object: RawObject) -> Option<OnServer> {
        if object.metadata.uid.as_ref() != Some(&self.id.uid)
            || object.metadata.deletion_timestamp.is_some()
        {
            return None;
        }
        let status: Value = object.status();
        Some(OnServer {
            records: Records::from_json(&status["occ"]),
            status,
            generation: object.metadata.generation,
            resource_version: object.metadata.resource_version,
        })
    }

    /// Whether the server has another spec than the author. Acting on the old one could undo what a user has just
    /// changed, or write although the policy is now Observe.
    pub(super) fn is_outdated(&self) -> bool {
        self.stored
            .as_ref()
            .is_some_and(|stored| stored.generation != self.generation)
    }

    /// Whether the pass may act: the owner exists, and its spec is the one that the author has.
    pub(super) fn is_current(&self) -> bool {
        self.stored.is_some() && !self.is_outdated()
    }

    /// Asks the server again, before a step that the next pass could not undo: deleting, or adopting what the garbage
    /// collector may just have orphaned.
    pub(super) async fn is_still_current(&self) -> Result<bool, Error> {
        let stored = self.fetch().await?;
        Ok(stored.is_some_and(|stored| stored.generation == self.generation))
    }

    /// The object by its kind, namespace and name, which outlast its uid.
    pub(super) fn identity(&self) -> String {
        let group = match self.id.api_version.rsplit_once('/') {
            Some((group, _version)) => group,
            None => "",
        };
        let namespace = self.reference.namespace.as_deref().unwrap_or_default();
        format!("{group}/{}/{namespace}/{}", self.id.kind, self.id.name)
    }

    /// The arguments that name the object in a command of kubectl.
    pub(super) fn name_for_kubectl(&self) -> String {
        let mut kind = self.id.kind.to_lowercase();
        if let Some((group, _version)) = self.id.api_version.rsplit_once('/') {
            kind += &format!(".{group}");
        }
        match &self.reference.namespace {
            Some(namespace) => format!("{kind}/{} --namespace {namespace}", self.id.name),
            None => format!("{kind}/{}", self.id.name),
        }
    }

    pub(super) fn resource_version(&self) -> Option<&String> {
        self.stored.as_ref()?.resource_version.as_ref()
    }

    pub(super) fn status(&self) -> &Value {
        self.stored
            .as_ref()
            .map_or(&Value::Null, |stored| &stored.status)
    }

    pub(super) fn records(&self) -> &Records {
        static NONE: LazyLock<Records> = LazyLock::new(Records::default);
        self.stored.as_ref().map_or(&NONE, |stored| &stored.records)
    }

    /// Whether the server has dropped the records that were just stored.
    pub(super) fn has_dropped(&self, records: &Records) -> bool {
        self.stored.is_some() && !records.is_empty() && self.status()["occ"].is_null()
    }

    fn conditions(&self) -> impl Iterator<Item = &Value> {
        self.status()["conditions"].as_array().into_iter().flatten()
    }

    /// Whether an earlier pass has reported on this very spec.
    pub(super) fn has_reported_this_generation(&self) -> bool {
        self.conditions()
            .any(|condition| condition["observedGeneration"].as_i64() == self.generation)
    }

    /// Whether some condition says this already.
    pub(super) fn has_reported(&self, message: &str) -> bool {
        self.conditions()
            .filter_map(|condition| condition["message"].as_str())
            .any(|reported| reported.contains(message))
    }

    /// Sends events about the owner. They are advisory, so one that cannot be sent is only logged.
    pub(super) async fn announce(&self, occ: &Occ, events: Vec<Event>) {
        for event in events {
            let event = status::event(
                &event,
                &self.reference,
                occ.settings.operator.as_str(),
                Timestamp::now(),
            );
            let namespace = event.metadata.namespace.as_deref().unwrap_or_default();
            if let Err(error) = occ.server.objects(namespace).create(&event).await {
                tracing::warn!(%error, "an event was not sent");
            }
        }
    }

    /// Writes the status if the report changes it.
    pub(super) async fn store(&mut self, report: &Report) -> Result<(), Error> {
        for _ in 1..ATTEMPTS {
            match self.try_storing(report).await {
                Err(error) if error.is_conflict() => self.catch_up().await?,
                result => return result,
            }
        }
        self.try_storing(report).await
    }

    async fn try_storing(&mut self, report: &Report) -> Result<(), Error> {
        let Some(stored) = &self.stored else {
            return Ok(());
        };
        let Some(status) = report.applied_to(&stored.status, &stored.records, Timestamp::now())
        else {
            return Ok(());
        };
        let patch = decode(&json!([
            {"op": "add", "path": "/metadata/resourceVersion", "value": stored.resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]))?;
        match absent_as_none(self.objects.patch_status(&self.id.name, patch).await) {
            Ok(Some(object)) => self.stored = self.if_alive(object),
            Ok(None) => {
                // The server answers 404 both for a deleted object and for a CRD without the subresource.
                self.stored = self.fetch().await?;
                if self.stored.is_some() {
                    return Err(self.unfit("has no status subresource"));
                }
            }
            Err(error) => {
                if error.kind() == ErrorKind::OutcomeUnknown {
                    self.records_in_doubt = Some(report.records.clone());
                }
                return Err(error);
            }
        }
        Ok(())
    }

    /// Reads the object after a conflict. It fails if another pass has stored records meanwhile, since ours are older.
    async fn catch_up(&mut self) -> Result<(), Error> {
        let fresh = self.fetch().await?;
        if let Some(fresh) = &fresh {
            let records = &fresh.records;
            if records != self.records() && Some(records) != self.records_in_doubt.as_ref() {
                let message = format!(
                    "the status of {} was written by another run of the operator meanwhile; the operator starts again",
                    self.objects.describe(&self.id.name)
                );
                return Err(Error::new(ErrorKind::Conflict, message));
            }
        }
        self.stored = fresh;
        Ok(())
    }

    /// The error for a CRD in which the status cannot be stored.
    pub(super) fn unfit(&self, problem: &str) -> Error {
        let message = format!("the CRD of {} {problem}", self.id.kind);
        let remedy = "apply the CRD that comes with this version of the operator; if that is the one, the operator's \
                      author must put `ReadyStatus` into its status";
        Error::new(
            ErrorKind::Invalid,
            Finding::error("invalid-field", message, remedy).to_string(),
        )
    }
}

/// This leaves out the status, since the author may keep anything there.
impl std::fmt::Debug for OwnerState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OwnerState")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
