//! How a pass begins.

use kube::{
    Resource,
    core::{ClusterResourceScope, NamespaceResourceScope},
    runtime::controller::Action,
};
use occ_core::{management::ManagementPolicy, model::NamespaceName};

use super::{Pass, retire};
use crate::{Error, Occ, object::marks::owner_of};

impl Occ {
    /// Makes one pass over an object, and stores its status however `work` ends: with success, an error or a panic.
    ///
    /// The targets, snapshots and applied objects are in the object's namespace. `work` is not called if the object
    /// is being deleted, or if its spec has changed since it was cached.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use k8s_openapi::api::apps::v1::Deployment;
    /// # use kube::runtime::controller::Action;
    /// # use occ::{Occ, Error};
    /// # use occ::{files::{File, Files}, format::Json, management::ManagementPolicy};
    /// # use k8s_openapi::api::core::v1::Service as App;
    /// # fn deployment(_: &App) -> Deployment { Deployment::default() }
    /// async fn reconcile(app: Arc<App>, occ: Arc<Occ>) -> Result<Action, Error> {
    ///     occ.reconcile(&*app, ManagementPolicy::Enforce, async |pass| {
    ///         let files = Files::new().file(File::new("app.json", Json).layer("spec", &app.spec));
    ///         let Some(config) = pass.sync("config", files.render()).await? else {
    ///             return Ok(());
    ///         };
    ///         let mut deployment = deployment(&app);
    ///         config.mount_at("/etc/app").apply_to(&mut deployment)?;
    ///         pass.apply(deployment).await?;
    ///         Ok(())
    ///     })
    ///     .await
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// It gives the error of `work`, or else the failure to read the object or to store its status.
    pub async fn reconcile<K>(
        &self,
        owner: &K,
        policy: ManagementPolicy,
        work: impl AsyncFnOnce(&mut Pass) -> Result<(), Error>,
    ) -> Result<Action, Error>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        let namespace = NamespaceName::new(owner.meta().namespace.as_deref().unwrap_or_default())?;
        let pass = Pass::begin(self, owner, namespace, policy).await?;
        pass.run(work).await
    }

    /// As [`reconcile`](Self::reconcile), for a cluster-scoped object whose targets and snapshots are in `namespace`.
    ///
    /// # Errors
    ///
    /// Fails as [`reconcile`](Self::reconcile) does.
    pub async fn reconcile_in<K>(
        &self,
        namespace: NamespaceName,
        owner: &K,
        policy: ManagementPolicy,
        work: impl AsyncFnOnce(&mut Pass) -> Result<(), Error>,
    ) -> Result<Action, Error>
    where
        K: Resource<DynamicType = (), Scope = ClusterResourceScope>,
    {
        let pass = Pass::begin(self, owner, namespace, policy).await?;
        pass.run(work).await
    }

    /// Deletes the cluster-scoped objects that were applied for `owner`, of the kinds that [`Settings::retire`](crate::Settings::retire) names.
    /// Call it from a finalizer: Kubernetes lets no namespaced object own them, so it never deletes them itself.
    ///
    /// # Errors
    ///
    /// Fails if `owner` lacks a name or a uid, or if an object cannot be listed or deleted, as without
    /// [`Settings::cluster_rules`](crate::Settings::cluster_rules).
    pub async fn clean_up<K: Resource<DynamicType = ()>>(&self, owner: &K) -> Result<(), Error> {
        Ok(retire::delete_cluster_scoped(self, &owner_of(owner)?).await?)
    }
}
