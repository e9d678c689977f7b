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
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Server,
    errors::{self, absent_as_none, reclassify_absence},
    transport::Access,
};
use crate::cache::{Cached, KindCache, Labels, OpenRequest, Part};

const PAGE_SIZE: u32 = 500;

type BuiltRequest = Result<http::Request<Vec<u8>>, RequestError>;

/// The objects of one kind in one namespace, or of a cluster-scoped kind.
pub(crate) struct Objects<K> {
    pub(super) server: Server,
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

    /// An object as messages name it, such as `the ConfigMap shop/app-config`.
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

    /// The same objects, with reads that go past the cache.
    pub(crate) fn fresh(&self) -> Self {
        Self::new(
            self.server.fresh(),
            self.resource.clone(),
            self.namespace.as_deref(),
        )
    }

    /// The same objects, with writes that do not first ask whether the owner's spec is still the newest.
    pub(crate) fn without_spec_check(mut self) -> Self {
        self.server.spec_check = None;
        self
    }

    fn cache(&self) -> Option<KindCache> {
        let context = self.server.context.as_ref()?;
        Some(KindCache::new(
            context,
            &self.resource,
            self.namespace.as_deref(),
        ))
    }

    fn cache_to_read(&self) -> Option<KindCache> {
        if self.server.reads_fresh {
            None
        } else {
            self.cache()
        }
    }

    /// Whether a dry run on the object as it is now has lately had this result.
    pub(crate) fn has_tried(&self, name: &str, result: &str) -> bool {
        self.cache_to_read()
            .is_some_and(|cache| cache.has_dry_run(name, result))
    }

    /// Notes the result of a dry run, for [`has_tried`](Self::has_tried).
    pub(crate) fn remember_try(&self, name: &str, result: String) {
        if let Some(cache) = self.cache() {
            cache.add_dry_run(name, result);
        }
    }

    async fn send(
        &self,
        access: Access,
        what: &str,
        request: BuiltRequest,
        for_the_cache: Option<OpenRequest>,
    ) -> Result<Vec<u8>, Error> {
        let request = request.map_err(|error| {
            errors::convert(what, kube::Error::BuildRequest(error), access.in_doubt())
        })?;
        self.server.send(what, access, request, for_the_cache).await
    }

    /// A call that the cache learns nothing from.
    async fn call<T: DeserializeOwned>(
        &self,
        access: Access,
        verb: &str,
        name: &str,
        request: BuiltRequest,
    ) -> Result<T, Error> {
        let what = format!("{verb} {}", self.describe(name));
        let answer = self.send(access, &what, request, None).await?;
        parse(&answer, &what, access)
    }

    pub(super) async fn confirm_spec(&self) -> Result<(), Error> {
        match &self.server.spec_check {
            Some(check) => check.confirm().await,
            None => Ok(()),
        }
    }

    /// A write whose answer is the object.
    async fn write<T: DeserializeOwned>(
        &self,
        verb: &str,
        name: &str,
        request: BuiltRequest,
    ) -> Result<T, Error> {
        self.confirm_spec().await?;
        let what = format!("{verb} {}", self.describe(name));
        let open_write = self.cache().map(|cache| cache.open_write(name));
        let for_the_cache = open_write.as_ref().map(|write| write.request.clone());
        let answer = self
            .send(Access::Write, &what, request, for_the_cache)
            .await?;
        if let Some(open_write) = open_write {
            open_write.close();
        }
        parse(&answer, &what, Access::Write)
    }
}

fn parse<T: DeserializeOwned>(json: &[u8], what: &str, access: Access) -> Result<T, Error> {
    serde_json::from_slice(json)
        .map_err(|error| errors::malformed_answer(what, &error, access.in_doubt()))
}

impl<K: Resource + DeserializeOwned> Objects<K> {
    pub(crate) async fn get(&self, name: &str) -> Result<Option<K>, Error> {
        self.get_as(name).await
    }

    /// As [`get`](Self::get), for a caller who reads the object into a type of its own.
    pub(crate) async fn get_as<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let what = format!("read {}", self.describe(name));
        let part = if K::metadata_api() {
            Part::Metadata
        } else {
            Part::Whole
        };
        match self.cache_to_read().map(|cache| cache.get(name, part)) {
            Some(Cached::Json(json)) => return parse(&json, &what, Access::Read).map(Some),
            Some(Cached::Absent) => return Ok(None),
            Some(Cached::Unknown) | None => {}
        }

        let request = match part {
            Part::Metadata => self.requests().get_metadata(name, &GetParams::default()),
            Part::Whole => self.requests().get(name, &GetParams::default()),
        };
        let open_request = self.cache().map(|cache| cache.open_read(name, part));
        let sending = self.send(Access::Read, &what, request, open_request.clone());
        let answer = absent_as_none(sending.await)?;
        if answer.is_none()
            && let Some(open_request) = open_request
        {
            open_request.found_nothing();
        }
        answer
            .map(|json| parse(&json, &what, Access::Read))
            .transpose()
    }

    /// As [`get`](Self::get), but the server is asked if the cache knows no such object.
    pub(crate) async fn get_or_confirm_absence(&self, name: &str) -> Result<Option<K>, Error> {
        match self
            .cache_to_read()
            .map(|cache| cache.get(name, Part::Metadata))
        {
            Some(Cached::Absent) => self.fresh().get(name).await,
            _ => self.get(name).await,
        }
    }

    /// The objects that have all these labels, given as `KEY=VALUE` with commas between them.
    /// Past the cache, any selector will do.
    pub(crate) async fn list(&self, labels: &str) -> Result<Vec<K>, Error>
    where
        K: Clone,
    {
        let wanted: Vec<&str> = labels.split_terminator(',').collect();
        let Some(names) = self
            .cache_to_read()
            .and_then(|cache| cache.names_with(&wanted))
        else {
            return self.list_on_server(labels).await;
        };
        let mut all = Vec::new();
        for name in names {
            // The names include objects whose labels the cache is not sure of.
            if let Some(object) = self.get(&name).await?
                && Labels::of(object.meta()).has_all(&wanted)
            {
                all.push(object);
            }
        }
        Ok(all)
    }

    async fn list_on_server(&self, labels: &str) -> Result<Vec<K>, Error>
    where
        K: Clone,
    {
        let mut params = ListParams::default().limit(PAGE_SIZE);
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

    /// A JSON patch, whose fields then belong to this field manager.
    pub(crate) async fn patch_as(
        &self,
        field_manager: &str,
        name: &str,
        patch: json_patch::Patch,
    ) -> Result<K, Error> {
        let params = PatchParams {
            field_manager: Some(field_manager.to_owned()),
            ..PatchParams::default()
        };
        let request = self
            .requests()
            .patch(name, &params, &Patch::<()>::Json(patch));
        self.write("update", name, request).await
    }

    /// A merge patch.
    pub(crate) async fn merge(&self, name: &str, changes: &serde_json::Value) -> Result<K, Error> {
        let request = self
            .requests()
            .patch(name, &PatchParams::default(), &Patch::Merge(changes));
        self.write("update", name, request).await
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
        self.write("update the status of", name, request).await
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
        #[derive(Deserialize)]
        struct Answer {
            kind: Option<String>,
        }
        self.confirm_spec().await?;
        let open_write = self.cache().map(|cache| cache.open_write(name));
        let request = self.requests().delete(name, params);
        let answer: Answer = self.call(Access::Write, "delete", name, request).await?;
        // If the answer is the object, finalizers may still hold it.
        if let Some(open_write) = open_write
            && answer.kind.as_deref() == Some("Status")
        {
            open_write.request.found_nothing();
            open_write.close();
        }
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

    /// A dry run of [`save`](Self::save).
    pub(crate) async fn try_saving(&self, object: &K) -> Result<K, Error> {
        let params = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        self.save_with(object, &params).await
    }

    /// A server-side apply, which takes over fields that others own.
    pub(crate) async fn apply(&self, object: &K, field_manager: &str) -> Result<K, Error> {
        let name = object.name_any();
        let request = self.requests().patch(
            &name,
            &PatchParams::apply(field_manager).force(),
            &Patch::Apply(object),
        );
        self.write("apply", &name, request).await
    }

    /// A dry run of [`apply`](Self::apply).
    pub(crate) async fn try_applying(&self, object: &K, field_manager: &str) -> Result<K, Error> {
        let name = object.name_any();
        let params = PatchParams::apply(field_manager).force().dry_run();
        let request = self.requests().patch(&name, &params, &Patch::Apply(object));
        self.call(Access::Write, "apply", &name, request).await
    }

    async fn save_with(&self, object: &K, params: &PostParams) -> Result<K, Error> {
        let version = object.meta().resource_version.as_deref();
        if version.is_none_or(str::is_empty) {
            return self.post(object, params).await;
        }
        let name = object.name_any();
        let request = encode(object).and_then(|body| self.requests().replace(&name, params, body));
        let replaced = self.write_or_try("update", &name, params, request).await;
        // The object has been deleted since it was read.
        replaced.map_err(|error| reclassify_absence(error, ErrorKind::Conflict))
    }

    async fn write_or_try(
        &self,
        verb: &str,
        name: &str,
        params: &PostParams,
        request: BuiltRequest,
    ) -> Result<K, Error> {
        if params.dry_run {
            return self.call(Access::Write, verb, name, request).await;
        }
        self.write(verb, name, request).await
    }

    async fn post(&self, object: &K, params: &PostParams) -> Result<K, Error> {
        let request = encode(object).and_then(|body| self.requests().create(params, body));
        let created = self
            .write_or_try("create", &object.name_any(), params, request)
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
