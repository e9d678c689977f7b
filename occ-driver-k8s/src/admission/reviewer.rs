//! The handler, which turns a request of the API server into its response.

use std::{fmt, sync::Arc, time::Duration};

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use kube::{
    Resource, ResourceExt,
    api::DynamicObject,
    core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use occ_core::{
    model::ObjectName,
    scope::{Scope, ScopeSpec},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::{
    Validator,
    answer::Answer,
    review::{AnyValidator, Submission},
};
use crate::{
    Occ,
    runtime::{Manager, ScopeWatch},
};

/// The API server waits five seconds. After this long, the object is let through with a warning that says why.
const TIME_LIMIT: Duration = Duration::from_secs(3);
/// A rendering that has run out of time cannot be stopped, so only this many may run at once.
const MOST_RENDERINGS: usize = 4;

/// Answers the API server's requests. A [`Webhook`](super::Webhook) serves it, or you call it from a server of your
/// own. Cloning is cheap.
///
/// ```
/// use occ::admission::{AdmissionReview, Reviewer};
///
/// async fn handle(reviewer: &Reviewer, body: &[u8]) -> serde_json::Result<Vec<u8>> {
///     let request: AdmissionReview<_> = serde_json::from_slice(body)?;
///     serde_json::to_vec(&reviewer.review(request).await)
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Reviewer {
    pub(super) occ: Occ,
    validators: Vec<Arc<dyn AnyValidator>>,
    watched: Option<Arc<Watched>>,
    renderings: Arc<Semaphore>,
}

/// The namespaces and the shard that the operator works in.
struct Watched {
    spec: ScopeSpec,
    namespaces: ScopeWatch,
}

impl Reviewer {
    /// A reviewer that knows no kind yet. It needs no right that a pass does not have.
    pub fn new(occ: &Occ) -> Self {
        Self {
            occ: occ.clone(),
            validators: Vec::new(),
            watched: None,
            renderings: Arc::new(Semaphore::new(MOST_RENDERINGS)),
        }
    }

    /// Checks the objects of the kind `K`.
    pub fn validate<K>(mut self, validator: Validator<K>) -> Self
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static,
    {
        self.validators.push(Arc::new(validator));
        self
    }

    /// Lets every object pass that is outside the manager's namespaces or its shard. It follows the namespaces by
    /// itself, so it also works while this replica stands by.
    ///
    /// # Panics
    ///
    /// Panics outside a Tokio runtime.
    pub fn within(mut self, manager: &Manager) -> Self {
        let discovery = manager.discovery().clone();
        self.watched = Some(Arc::new(Watched {
            spec: discovery.spec().clone(),
            namespaces: discovery.honouring_bounds().start(),
        }));
        self
    }

    /// The requests that this answers, for a registration of your own.
    pub(super) fn rules(&self) -> Vec<RuleWithOperations> {
        let mut rules = Vec::new();
        for validator in &self.validators {
            let resource = validator.resource();
            rules.push(RuleWithOperations {
                api_groups: Some(vec![resource.group]),
                api_versions: Some(vec![resource.version]),
                resources: Some(vec![resource.plural]),
                operations: Some(vec!["CREATE".to_owned(), "UPDATE".to_owned()]),
                scope: Some("*".to_owned()),
            });
        }
        rules
    }

    /// Answers one request, within three seconds. It writes nothing, so it may be called for a dry run.
    ///
    /// An object that cannot be checked, as when the API server does not answer, is let through with a warning.
    pub async fn review(
        &self,
        review: AdmissionReview<DynamicObject>,
    ) -> AdmissionReview<DynamicObject> {
        let request: AdmissionRequest<DynamicObject> = match review.try_into() {
            Ok(request) => request,
            Err(error) => return AdmissionResponse::invalid(error).into_review(),
        };
        let answer = match tokio::time::timeout(TIME_LIMIT, self.answer(&request)).await {
            Ok(answer) => answer,
            Err(_) => Answer::unchecked("the operator needed more than three seconds"),
        };
        let object = format!("{}/{}", request.kind.kind.to_lowercase(), request.name);
        let response = AdmissionResponse::from(&request);
        answer.write_to(response, &object).into_review()
    }

    async fn answer(&self, request: &AdmissionRequest<DynamicObject>) -> Answer {
        let (Some(validator), Some(object)) = (self.validator_for(request), &request.object) else {
            return Answer::default();
        };
        let old_object = request.old_object.as_ref();
        // Refusing either of these could keep a finalizer from being removed.
        let is_being_deleted = object.metadata.deletion_timestamp.is_some();
        let keeps_spec = old_object.is_some_and(|old| spec_of(old) == spec_of(object));
        if is_being_deleted || keeps_spec || !self.is_ours(object).await {
            return Answer::default();
        }
        if !has_valid_names(object) || !old_object.is_none_or(|old| is_same_object(old, object)) {
            return Answer::unchecked("the request does not name one valid object");
        }

        let submission = Submission { object, old_object };
        let review = validator.review(&self.occ.server, self.renderings.clone(), submission);
        match review.await {
            Ok(answer) => answer,
            Err(error) => {
                tracing::warn!(%error, object = object.name_any(), "an object was let through unchecked");
                Answer::unchecked(format_args!("the check has failed ({error})"))
            }
        }
    }

    fn validator_for(
        &self,
        request: &AdmissionRequest<DynamicObject>,
    ) -> Option<&Arc<dyn AnyValidator>> {
        self.validators.iter().find(|validator| {
            let resource = validator.resource();
            resource.group == request.kind.group
                && resource.version == request.kind.version
                && resource.kind == request.kind.kind
        })
    }

    async fn is_ours(&self, object: &DynamicObject) -> bool {
        let Some(watched) = &self.watched else {
            return true;
        };
        if !watched.spec.shard.owns(object.annotations()) {
            return false;
        }
        let Some(namespace) = object.metadata.namespace.as_deref() else {
            return true;
        };
        let scope = watched.namespaces.current().await;
        scope.contains(namespace) && watched.spec.permits(namespace)
    }

    /// The namespaces, if they are a list that cannot change while the operator runs.
    pub(super) fn fixed_namespaces(&self) -> Option<Vec<String>> {
        let spec = &self.watched.as_ref()?.spec;
        if spec.selector.is_some() || spec.config_map.is_some() {
            return None;
        }
        match &spec.fixed {
            Scope::Only(names) if !names.is_empty() => {
                Some(names.iter().map(ToString::to_string).collect())
            }
            _ => None,
        }
    }
}

/// All that a user says in an object. Some kinds have fields beside `spec`, or in place of it.
fn spec_of(object: &DynamicObject) -> Vec<(&String, &Value)> {
    let mut fields: Vec<_> = object.data.as_object().into_iter().flatten().collect();
    fields.retain(|(name, _)| *name != "status");
    fields.sort_by_key(|(name, _)| *name);
    fields
}

/// The names go into the URLs of our own requests.
fn has_valid_names(object: &DynamicObject) -> bool {
    let namespace = object.metadata.namespace.as_deref();
    ObjectName::new(object.name_any()).is_ok()
        && namespace.is_none_or(|namespace| ObjectName::new(namespace).is_ok())
}

fn is_same_object(old: &DynamicObject, new: &DynamicObject) -> bool {
    old.metadata.name == new.metadata.name && old.metadata.namespace == new.metadata.namespace
}

impl fmt::Debug for Reviewer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reviewer").finish_non_exhaustive()
    }
}
