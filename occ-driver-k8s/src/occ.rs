use std::sync::Arc;

use kube::{Client, Resource, core::NamespaceResourceScope};
use occ_core::{
    management::ManagementPolicy,
    model::{DigestKey, NamespaceName, ObjectName},
};
use occ_driver::Error;
use tokio::sync::OnceCell;

use crate::{ConfigMapTarget, KubeSnapshots, Pass, Settings, api::Server, digest_key};

/// An operator's handle on occ. Make one at start-up, and [`begin`](Self::begin) a pass in each reconcile.
/// Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Occ {
    pub(crate) server: Server,
    pub(crate) settings: Arc<Settings>,
    key: Arc<OnceCell<DigestKey>>,
}

impl Occ {
    /// Sends no request. The client's default namespace is taken for the operator's own.
    pub fn new(client: Client, settings: Settings) -> Self {
        let key = Arc::new(OnceCell::new_with(settings.key.clone()));
        Self {
            server: Server {
                client,
                deadline: settings.deadline,
            },
            settings: Arc::new(settings),
            key,
        }
    }

    /// The client.
    pub fn client(&self) -> &Client {
        &self.server.client
    }

    /// Begins a pass over an object, whose targets and snapshots are in its namespace.
    pub async fn begin<K>(&self, owner: &K, policy: ManagementPolicy) -> Result<Pass, Error>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        let namespace = NamespaceName::new(owner.meta().namespace.as_deref().unwrap_or_default())?;
        Pass::begin(self, owner, namespace, policy).await
    }

    /// Begins a pass over a cluster-scoped object, whose targets and snapshots are in `namespace`.
    pub async fn begin_in<K>(
        &self,
        namespace: NamespaceName,
        owner: &K,
        policy: ManagementPolicy,
    ) -> Result<Pass, Error>
    where
        K: Resource<DynamicType = (), Scope = kube::core::ClusterResourceScope>,
    {
        Pass::begin(self, owner, namespace, policy).await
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
        }
    }

    pub(crate) fn loaded_key(&self) -> Option<DigestKey> {
        self.key.get().cloned()
    }

    /// The key for digests of secrets. On first use it is read from, or created as, an immutable Secret in
    /// the operator's namespace, which replicas and shards share. Losing that Secret rolls pods once.
    pub async fn digest_key(&self) -> Result<DigestKey, Error> {
        let load = || {
            digest_key::load(
                &self.server,
                self.client().default_namespace(),
                &self.settings.operator,
            )
        };
        self.key.get_or_try_init(load).await.cloned()
    }
}
