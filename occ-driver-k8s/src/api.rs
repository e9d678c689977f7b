//! Calls to the API server, each with a deadline and our own errors.

use std::fmt::Debug;

use kube::{
    Api, Client, Resource, ResourceExt,
    api::{
        ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams,
        Preconditions,
    },
    core::NamespaceResourceScope,
};
use occ_driver::{Deadline, Error, ErrorKind};
use serde::{Serialize, de::DeserializeOwned};

const PAGE: u32 = 500;

/// A client and its deadline.
#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) client: Client,
    pub(crate) deadline: Deadline,
}

impl Server {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            deadline: Deadline::default(),
        }
    }

    pub(crate) fn objects<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
        &self,
        namespace: &str,
    ) -> Objects<K> {
        self.wrap(
            Api::namespaced(self.client.clone(), namespace),
            &K::kind(&()),
            Some(namespace),
        )
    }

    pub(crate) fn dynamic(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
    ) -> Objects<DynamicObject> {
        let api = match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, resource),
            None => Api::all_with(self.client.clone(), resource),
        };
        self.wrap(api, &resource.kind, namespace)
    }

    pub(crate) fn wrap<K>(&self, api: Api<K>, kind: &str, namespace: Option<&str>) -> Objects<K> {
        let prefix = format!(
            "the {kind} {}",
            namespace
                .map(|namespace| format!("{namespace}/"))
                .unwrap_or_default()
        );
        Objects {
            api,
            deadline: self.deadline,
            prefix,
        }
    }
}

impl Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server")
            .field("deadline", &self.deadline)
            .finish_non_exhaustive()
    }
}

/// The objects of one kind in one namespace.
#[derive(Clone, Debug)]
pub(crate) struct Objects<K> {
    api: Api<K>,
    deadline: Deadline,
    prefix: String,
}

impl<K: Resource + Clone + Debug + Serialize + DeserializeOwned> Objects<K> {
    /// An object in words.
    pub(crate) fn describe(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub(crate) async fn get(&self, name: &str) -> Result<Option<K>, Error> {
        absent_as_none(self.read("read", name, self.api.get(name)).await)
    }

    pub(crate) async fn list(&self, labels: &str) -> Result<Vec<K>, Error> {
        let (mut all, mut params) = (Vec::new(), ListParams::default().limit(PAGE));
        params.label_selector = Some(labels.to_owned()).filter(|labels| !labels.is_empty());
        loop {
            let page = self.read("list", "*", self.api.list(&params)).await?;
            all.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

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
        let replaced = self
            .write("update", &name, self.api.replace(&name, params, object))
            .await;
        replaced.map_err(|error| reclassify_absence(error, ErrorKind::Conflict))
    }

    async fn post(&self, object: &K, params: &PostParams) -> Result<K, Error> {
        let created = self
            .write(
                "create",
                &object.name_any(),
                self.api.create(params, object),
            )
            .await;
        // What is missing is the namespace, which may still be on its way.
        created.map_err(|error| reclassify_absence(error, ErrorKind::Unavailable))
    }

    pub(crate) async fn apply(&self, object: &K, field_manager: &str) -> Result<K, Error> {
        let (name, params) = (object.name_any(), PatchParams::apply(field_manager).force());
        self.write(
            "apply",
            &name,
            self.api.patch(&name, &params, &Patch::Apply(object)),
        )
        .await
    }

    pub(crate) async fn patch_status(
        &self,
        name: &str,
        patch: occ_core::json_patch::Patch,
    ) -> Result<K, Error> {
        let (params, patch) = (PatchParams::default(), Patch::<()>::Json(patch));
        self.write(
            "update the status of",
            name,
            self.api.patch_status(name, &params, &patch),
        )
        .await
    }

    /// Deletes the very object that was read, in the very state.
    pub(crate) async fn delete(&self, object: &impl Resource) -> Result<(), Error> {
        let preconditions = Preconditions {
            uid: object.uid(),
            resource_version: object.resource_version(),
        };
        let (name, params) = (
            object.name_any(),
            DeleteParams::default().preconditions(preconditions),
        );
        self.write("delete", &name, self.api.delete(&name, &params))
            .await
            .map(drop)
    }

    async fn read<T>(
        &self,
        verb: &str,
        name: &str,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Error> {
        let what = format!("{verb} {}", self.describe(name));
        self.deadline
            .read(&what, async {
                Box::pin(call)
                    .await
                    .map_err(|error| convert(&what, error, ErrorKind::Unavailable))
            })
            .await
    }

    async fn write<T>(
        &self,
        verb: &str,
        name: &str,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Error> {
        let what = format!("{verb} {}", self.describe(name));
        self.deadline
            .write(&what, async {
                Box::pin(call)
                    .await
                    .map_err(|error| convert(&what, error, ErrorKind::OutcomeUnknown))
            })
            .await
    }
}

pub(crate) fn absent_as_none<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}

fn reclassify_absence(error: Error, kind: ErrorKind) -> Error {
    if error.is_not_found() {
        Error::new(kind, error.to_string())
    } else {
        error
    }
}

/// The failure of a kube call of your own, as occ's error, so that a reconcile function needs one error type.
/// A call that got no clear answer may have been a write, so its outcome is unknown.
pub fn kube_error(error: kube::Error) -> Error {
    convert("complete a request", error, ErrorKind::OutcomeUnknown)
}

/// `in_doubt` is the kind for a call that got no clear answer.
fn convert(what: &str, error: kube::Error, in_doubt: ErrorKind) -> Error {
    match error {
        kube::Error::Api(status) => {
            let kind = match status.code {
                400 | 413 | 422 => ErrorKind::Invalid,
                404 => ErrorKind::NotFound,
                409 => ErrorKind::Conflict,
                401..500 if status.code != 408 => ErrorKind::Unavailable,
                _ => in_doubt,
            };
            Error::new(kind, format!("cannot {what}: {}", status.message))
        }
        // serde would quote the content, which may be a Secret's.
        kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => {
            Error::new(in_doubt, format!("cannot {what}: the answer is malformed"))
        }
        other => Error::new(
            in_doubt,
            format!("cannot {what}: the API server cannot be reached"),
        )
        .caused_by(other),
    }
}
