//! The kinds whose pods occ follows: the three built-in ones, and those that the author adds.

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use kube::{Resource, api::DynamicObject};
use occ_core::format::decode;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    RolloutState, Workload,
    built_in::{self, Parts},
};
use crate::object::Kind;

/// What delivery needs of one workload, whatever its kind.
#[derive(Clone, Debug)]
pub(crate) struct WorkloadView {
    pub(crate) state: RolloutState,
    /// The pod template, with its `metadata` and `spec`.
    pub(crate) template: Value,
}

#[derive(Clone, Debug)]
pub(crate) struct FollowedKind {
    pub(crate) kind: Kind,
    read: fn(&Kind, &DynamicObject) -> Option<WorkloadView>,
    write: fn(&Kind, &mut DynamicObject, Value) -> Option<()>,
}

impl FollowedKind {
    pub(crate) fn built_in() -> Vec<Self> {
        let kinds = [
            Kind::of::<Deployment>(),
            Kind::of::<StatefulSet>(),
            Kind::of::<DaemonSet>(),
        ];
        kinds
            .map(|kind| Self {
                kind,
                read: view_of_built_in,
                write: set_template_of_built_in,
            })
            .into()
    }

    pub(crate) fn of<K>() -> Self
    where
        K: Workload + Resource<DynamicType = (), Scope: 'static> + Serialize + DeserializeOwned,
    {
        Self {
            kind: Kind::of::<K>(),
            read: view_through_the_trait::<K>,
            write: set_template_through_the_trait::<K>,
        }
    }

    /// It gives `None` if the object does not fit its type, or says nothing of its pods.
    pub(crate) fn view(&self, object: &DynamicObject) -> Option<WorkloadView> {
        (self.read)(&self.kind, object)
    }

    /// It gives `None` if the object or the template does not fit the type.
    pub(crate) fn with_template(
        &self,
        object: &DynamicObject,
        template: Value,
    ) -> Option<DynamicObject> {
        let mut object = object.clone();
        (self.write)(&self.kind, &mut object, template)?;
        Some(object)
    }

    /// How the status names a workload of this kind, as in `StatefulSet.apps/db`.
    pub(crate) fn id(&self, name: &str) -> String {
        let resource = &self.kind.resource;
        format!("{}.{}/{name}", resource.kind, resource.group)
    }

    /// The name in an id, if the id is of this kind.
    pub(crate) fn name_in<'a>(&self, id: &'a str) -> Option<&'a str> {
        id.strip_prefix(&self.id(""))
    }
}

/// This gives what the trait would, and saves every pass from reading each workload into its type.
fn view_of_built_in(kind: &Kind, object: &DynamicObject) -> Option<WorkloadView> {
    Some(WorkloadView {
        state: built_in::state_of(kind, &Parts::of(object))?,
        template: object.data["spec"]["template"].clone(),
    })
}

fn set_template_of_built_in(_: &Kind, object: &mut DynamicObject, template: Value) -> Option<()> {
    *object.data.pointer_mut("/spec/template")? = template;
    Some(())
}

fn view_through_the_trait<K>(kind: &Kind, object: &DynamicObject) -> Option<WorkloadView>
where
    K: Workload + DeserializeOwned,
{
    let mut workload: K = typed(kind, object)?;
    let state = workload.rollout()?;
    let (metadata, spec) = workload.pod_mut();
    let template = json!({"metadata": metadata, "spec": spec});
    Some(WorkloadView { state, template })
}

fn set_template_through_the_trait<K>(
    kind: &Kind,
    object: &mut DynamicObject,
    template: Value,
) -> Option<()>
where
    K: Workload + Serialize + DeserializeOwned,
{
    let mut workload: K = typed(kind, object)?;
    let (metadata, spec) = workload.pod_mut();
    *metadata = decode(&template["metadata"]).ok()?;
    *spec = decode(&template["spec"]).ok()?;
    object.data["spec"] = json!(workload)["spec"].take();
    Some(())
}

fn typed<K: DeserializeOwned>(kind: &Kind, object: &DynamicObject) -> Option<K> {
    let mut document = json!(object);
    document["apiVersion"] = kind.resource.api_version.as_str().into();
    document["kind"] = kind.resource.kind.as_str().into();
    serde_json::from_value(document).ok()
}
