//! The calls on the objects of one kind.

use std::{fmt, marker::PhantomData};

use kube::{
    Resource, ResourceExt,
    api::{
        ApiResource, DeleteParams, DynamicObject, GetParams, ListParams, ObjectList, Patch,
        PatchParams, PostParams, Preconditions,
    },
    core::{Request, request::Error as RequestError},
};
use occ_core::json_patch;
use occ_driver::{Error, ErrorKind};
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{
    Server,
    errors::{self, absent_as_none, reclassify_absence},
    transport::Access,
};

const PAGE: u32 = 500;

type BuiltRequest = Result<http::Request<Vec<u8>>, RequestError>;

/// The objects of one kind in one namespace, or of a cluster-scoped kind.
pub(crate) struct Objects<K> {
    server: Server,
    resource: ApiResource,
    namespace: Option<String>,
    read_as: PhantomData<fn() -> K>,
}

impl<K> Objects<K> {
    pub(super) fn new(server: Server, resource: ApiResource, namespace: Option<&str>) -> Self {
        Self {
            server,
            resource,
            namespace: namespace.map(str::to_owned),
            read_as: PhantomData,
        }
    }

    /// An object in words.
    pub(crate) fn describe(&self, name: &str) -> String {
        match &self.namespace {
            Some(namespace) => format!("the {} {namespace}/{name}", self.resource.kind),
            None => format!("the {} {name}", self.resource.kind),
        }
    }

    fn requests(&self) -> Request {
        Request::new(DynamicObject::url_path(
            &self.resource,
            self.namespace.as_deref(),
        ))
    }

    async fn call<T: DeserializeOwned>(
        &self,
        access: Access,
        verb: &str,
        name: &str,
        request: BuiltRequest,
    ) -> Result<T, Error> {
        let what = format!("{verb} {}", self.describe(name));
        let request = request.map_err(|error| {
            errors::convert(&what, kube::Error::BuildRequest(error), access.in_doubt())
        })?;
        let answer = self.server.send(&what, access, request).await?;
        serde_json::from_slice(&answer)
            .map_err(|_| errors::malformed_answer(&what, access.in_doubt()))
    }
}

impl<K: Resource + DeserializeOwned> Objects<K> {
    pub(crate) async fn get(&self, name: &str) -> Result<Option<K>, Error> {
        let request = if K::metadata_api() {
            self.requests().get_metadata(name, &GetParams::default())
        } else {
            self.requests().get(name, &GetParams::default())
        };
        absent_as_none(self.call(Access::Read, "read", name, request).await)
    }

    pub(crate) async fn list(&self, labels: &str) -> Result<Vec<K>, Error>
    where
        K: Clone,
    {
        let mut params = ListParams::default().limit(PAGE);
        if !labels.is_empty() {
            params = params.labels(labels);
        }
        let mut all = Vec::new();
        loop {
            let request = if K::metadata_api() {
                self.requests().list_metadata(&params)
            } else {
                self.requests().list(&params)
            };
            let page: ObjectList<K> = self.call(Access::Read, "list", "*", request).await?;
            all.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

    pub(crate) async fn patch(&self, name: &str, patch: json_patch::Patch) -> Result<K, Error> {
        let request =
            self.requests()
                .patch(name, &PatchParams::default(), &Patch::<()>::Json(patch));
        self.call(Access::Write, "update", name, request).await
    }

    pub(crate) async fn patch_status(
        &self,
        name: &str,
        patch: json_patch::Patch,
    ) -> Result<K, Error> {
        let request = self.requests().patch_subresource(
            "status",
            name,
            &PatchParams::default(),
            &Patch::<()>::Json(patch),
        );
        self.call(Access::Write, "update the status of", name, request)
            .await
    }

    /// Deletes the very object that was read, in the very state.
    pub(crate) async fn delete(&self, object: &impl Resource) -> Result<(), Error> {
        let preconditions = Preconditions {
            uid: object.uid(),
            resource_version: object.resource_version(),
        };
        self.delete_with(
            &object.name_any(),
            &DeleteParams::default().preconditions(preconditions),
        )
        .await
    }

    pub(crate) async fn delete_with(&self, name: &str, params: &DeleteParams) -> Result<(), Error> {
        let _: IgnoredAny = self
            .call(
                Access::Write,
                "delete",
                name,
                self.requests().delete(name, params),
            )
            .await?;
        Ok(())
    }
}

impl<K: Resource + Serialize + DeserializeOwned> Objects<K> {
    pub(crate) async fn create(&self, object: &K) -> Result<K, Error> {
        self.post(object, &PostParams::default()).await
    }

    /// The object that has this name, which is `object` unless there was one already.
    pub(crate) async fn get_or_create(&self, object: &K) -> Result<K, Error> {
        let name = object.name_any();
        if let Some(existing) = self.get(&name).await? {
            return Ok(existing);
        }
        match self.create(object).await {
            Err(error) if error.may_have_written() => self.get(&name).await?.ok_or(error),
            created => created,
        }
    }

    /// Replaces the object at its resourceVersion, or without one creates it. It never overwrites blindly.
    pub(crate) async fn save(&self, object: &K) -> Result<K, Error> {
        self.save_with(object, &PostParams::default()).await
    }

    pub(crate) async fn try_saving(&self, object: &K) -> Result<K, Error> {
        self.save_with(
            object,
            &PostParams {
                dry_run: true,
                ..PostParams::default()
            },
        )
        .await
    }

    pub(crate) async fn apply(&self, object: &K, field_manager: &str) -> Result<K, Error> {
        let name = object.name_any();
        let request = self.requests().patch(
            &name,
            &PatchParams::apply(field_manager).force(),
            &Patch::Apply(object),
        );
        self.call(Access::Write, "apply", &name, request).await
    }

    async fn save_with(&self, object: &K, params: &PostParams) -> Result<K, Error> {
        if object
            .meta()
            .resource_version
            .as_ref()
            .is_none_or(String::is_empty)
        {
            return self.post(object, params).await;
        }
        let name = object.name_any();
        let request = encode(object).and_then(|body| self.requests().replace(&name, params, body));
        let replaced = self.call(Access::Write, "update", &name, request).await;
        replaced.map_err(|error| reclassify_absence(error, ErrorKind::Conflict))
    }

    async fn post(&self, object: &K, params: &PostParams) -> Result<K, Error> {
        let request = encode(object).and_then(|body| self.requests().create(params, body));
        let created = self
            .call(Access::Write, "create", &object.name_any(), request)
            .await;
        // What is missing is the namespace, which may still be on its way.
        created.map_err(|error| reclassify_absence(error, ErrorKind::Unavailable))
    }
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>, RequestError> {
    serde_json::to_vec(object).map_err(RequestError::SerializeBody)
}

impl<K> Clone for Objects<K> {
    fn clone(&self) -> Self {
        Self::new(
            self.server.clone(),
            self.resource.clone(),
            self.namespace.as_deref(),
        )
    }
}

impl<K> fmt::Debug for Objects<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Objects").field(&self.describe("*")).finish()
    }
}
