//! The entry point, and what all passes of one operator share.

use std::sync::Arc;

use kube::{
    Client, Resource,
    core::{ClusterResourceScope, NamespaceResourceScope},
    runtime::controller::Action,
};
use occ_core::{
    management::ManagementPolicy,
    model::{DigestKey, NamespaceName, ObjectName},
};
use occ_driver::Error;
use tokio::sync::Mutex;

use crate::{
    ConfigMapTarget, KubeSnapshots, Pass, ReconcileError, Settings, api::Server, digest_key,
    owner_of, pass::retire, snapshots::HeldSnapshots,
};

/// An operator's handle on occ. Make one at start-up, and call [`reconcile`](Self::reconcile) in your reconcile
/// function. Cloning is cheap.
///
/// ```no_run
/// use std::sync::Arc;
/// use occ_driver_k8s::{Occ, ReconcileError, Settings, kube::Client};
///
/// # async fn start() -> Result<(), ReconcileError> {
/// let client = Client::try_default().await?;
/// let settings = Settings::new("app-operator")?.prune_snapshots(3);
/// // Give this to your controller as its context.
/// let occ = Arc::new(Occ::new(client, settings));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Occ {
    pub(crate) server: Server,
    pub(crate) settings: Arc<Settings>,
    pub(crate) held_snapshots: HeldSnapshots,
    /// The digest key, once it is known. This is locked while the key is loaded, so that passes which start together send one request.
    key: Arc<Mutex<Option<DigestKey>>>,
}

impl Occ {
    /// Sends no request. The client's default namespace is taken for the operator's own.
    pub fn new(client: Client, settings: Settings) -> Self {
        Self {
            server: Server {
                deadline: settings.deadline,
                ..Server::new(client)
            },
            key: Arc::new(Mutex::new(settings.key.clone())),
            settings: Arc::new(settings),
            held_snapshots: HeldSnapshots::default(),
        }
    }

    /// The client that this was made with, for requests of your own.
    pub fn client(&self) -> &Client {
        &self.server.client
    }

    /// Makes one pass over an object, and stores its status however `work` ends: with success, an error or a panic.
    ///
    /// The targets, snapshots and applied objects are in the object's namespace. `work` is not called if the object
    /// is being deleted, or if its spec has changed since it was cached.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use occ_driver_k8s::{Occ, ReconcileError, k8s_openapi::api::apps::v1::Deployment, kube::runtime::controller::Action};
    /// # use occ_driver_k8s::occ_core::{files::{File, Files}, format::Json, management::ManagementPolicy};
    /// # use occ_driver_k8s::k8s_openapi::api::core::v1::Service as App;
    /// # fn deployment(_: &App) -> Deployment { Deployment::default() }
    /// async fn reconcile(app: Arc<App>, occ: Arc<Occ>) -> Result<Action, ReconcileError> {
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
        work: impl AsyncFnOnce(&mut Pass) -> Result<(), ReconcileError>,
    ) -> Result<Action, ReconcileError>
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
        work: impl AsyncFnOnce(&mut Pass) -> Result<(), ReconcileError>,
    ) -> Result<Action, ReconcileError>
    where
        K: Resource<DynamicType = (), Scope = ClusterResourceScope>,
    {
        let pass = Pass::begin(self, owner, namespace, policy).await?;
        pass.run(work).await
    }

    /// Deletes the cluster-scoped objects that were applied for `owner`, of the kinds that [`Settings::retire`] names.
    /// Call it from a finalizer: Kubernetes lets no namespaced object own them, so it never deletes them itself.
    ///
    /// # Errors
    ///
    /// Fails if `owner` lacks a name or a uid, or if an object cannot be listed or deleted, as without
    /// [`Settings::cluster_rules`].
    pub async fn clean_up<K: Resource<DynamicType = ()>>(&self, owner: &K) -> Result<(), Error> {
        retire::delete_cluster_scoped(self, &owner_of(owner)?).await
    }

    /// A ConfigMap as a target, for use without a pass.
    pub fn target(&self, namespace: NamespaceName, name: ObjectName) -> ConfigMapTarget {
        ConfigMapTarget::new(self, namespace, name)
    }

    /// The snapshot driver, for use without a pass.
    pub fn snapshots(&self) -> KubeSnapshots {
        KubeSnapshots {
            server: self.server.clone(),
            prunes_secrets: self.settings.uses_secrets,
            held: self.held_snapshots.clone(),
            ..KubeSnapshots::new(self.client().clone())
        }
    }

    /// The key for digests of secrets. On first use it is read from, or created as, an immutable Secret in
    /// the operator's namespace, which replicas and shards share. Losing that Secret rolls pods once.
    ///
    /// # Errors
    ///
    /// Fails if that Secret cannot be read or created, as without [`Settings::home_rules`], or if it holds no valid key.
    pub async fn digest_key(&self) -> Result<DigestKey, Error> {
        self.digest_key_expecting(None).await
    }

    /// The digest key. `id` is that of the key with which an object was last handled.
    ///
    /// If that is not the key in memory, some replica may have made a new one. Reading the Secret
    /// again keeps the two from rolling the pods back and forth.
    pub(crate) async fn digest_key_expecting(&self, id: Option<&str>) -> Result<DigestKey, Error> {
        let mut loaded = self.key.lock().await;
        if let Some(key) = &*loaded {
            let is_expected = id.is_none_or(|id| id == digest_key::id_of(key));
            if is_expected || self.settings.key.is_some() {
                return Ok(key.clone());
            }
        }
        let home = self.client().default_namespace();
        let key = digest_key::load(&self.server.fresh(), home, &self.settings.operator).await?;
        *loaded = Some(key.clone());
        Ok(key)
    }

    /// The key, if there is one that can be read. It creates none.
    pub(crate) async fn existing_digest_key(&self) -> Option<DigestKey> {
        let mut loaded = self.key.lock().await;
        if loaded.is_none() && self.settings.uses_secrets {
            let home = self.client().default_namespace();
            if let Ok(key) = digest_key::read(&self.server, home, &self.settings.operator).await {
                *loaded = key;
            }
        }
        loaded.clone()
    }
}
