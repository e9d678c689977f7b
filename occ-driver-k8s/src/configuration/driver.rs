//! The driver that stores each Configuration as a ConfigMap.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use kube::Client;
use occ_core::{
    management::Version,
    model::{NamespaceName, TenantId},
};
use occ_driver::{
    Deadline, Error,
    configuration::{ConfigurationDriver, Entry, Key, Layout, Put, PutMode, Removal, Stored},
};
use tokio::{sync::OnceCell, time::Instant};

use super::{
    connection::ConnectionOptions,
    discovery::Purpose,
    operation::{Found, Operation},
    placement::Placement,
};
use crate::api::Server;

/// The [`ConfigurationDriver`] for Kubernetes. It only creates, gets, updates and deletes ConfigMaps:
/// [`rbac::store_configurations`](crate::rbac::store_configurations) is its Role. [The module](super) has an example.
///
/// Making one sends no request, so access is checked on first use.
#[derive(Clone)]
#[must_use]
pub struct KubeConfigurations {
    connection: Connection,
    layout: Layout,
    placement: Placement,
    /// How long each operation may take, with all its requests. A write may use three quarters of the time that is
    /// left. The rest is for reading it back if it gets no answer.
    pub deadline: Deadline,
}

#[derive(Clone)]
enum Connection {
    Given(Client),
    OnFirstUse {
        options: ConnectionOptions,
        client: Arc<OnceCell<Client>>,
    },
}

impl Connection {
    async fn client(&self) -> Result<Client, Error> {
        match self {
            Self::Given(client) => Ok(client.clone()),
            Self::OnFirstUse { options, client } => {
                client.get_or_try_init(|| options.connect()).await.cloned()
            }
        }
    }
}

impl KubeConfigurations {
    /// A driver that uses the caller's client. Turn off that client's `default_retry`, since a resent write can
    /// collide with its own first attempt.
    pub fn new(client: Client, layout: Layout, placement: Placement) -> Self {
        Self {
            connection: Connection::Given(client),
            layout,
            placement,
            deadline: Deadline::default(),
        }
    }

    /// A driver that connects on first use. If that fails, the next call tries again.
    pub fn with_options(options: ConnectionOptions, layout: Layout, placement: Placement) -> Self {
        Self {
            connection: Connection::OnFirstUse {
                options,
                client: Arc::default(),
            },
            layout,
            placement,
            deadline: Deadline::default(),
        }
    }

    /// The namespace that holds a tenant's Configurations.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](occ_driver::ErrorKind::Unavailable) if the API server cannot be used, or the tenant has no
    /// namespace that is ready. [`Foreign`](occ_driver::ErrorKind::Foreign) if two namespaces claim the tenant, or one
    /// that is not ours. [`Invalid`](occ_driver::ErrorKind::Invalid) if a [named](Placement::named) placement fails.
    pub async fn namespace_of(&self, tenant: &TenantId) -> Result<NamespaceName, Error> {
        Ok(self.locate(tenant, Purpose::Use).await?.namespace)
    }

    async fn locate(&self, tenant: &TenantId, purpose: Purpose) -> Result<Location, Error> {
        let search = async {
            let mut server = Server::new(self.connection.client().await?);
            server.deadline = self.deadline;
            let placement = &self.placement;
            let namespace = placement
                .find(&server, &self.layout, tenant, purpose)
                .await?;
            Ok(Location { server, namespace })
        };
        let what = format!("find the namespace of the tenant {tenant}");
        self.deadline.read(&what, search).await
    }

    async fn begin(&self, key: &Key, purpose: Purpose) -> Result<Operation, Error> {
        let start = Instant::now();
        let name = self.layout.object_name(&key.id)?;
        let Location { server, namespace } = self.locate(&key.tenant, purpose).await?;
        Ok(Operation {
            server,
            namespace,
            name,
            start,
        })
    }

    async fn get_and_decode(&self, operation: &Operation, key: &Key) -> Result<Stored, Error> {
        let found = operation.get().await?;
        self.layout.decode(key, found.as_ref().map(Found::parts))
    }

    /// Stores `entry`. If the answer leaves doubt, a read tells whether the write happened.
    async fn save(
        &self,
        operation: &Operation,
        put: &Put,
        entry: Entry,
        replaces: Option<Found>,
    ) -> Result<Stored, Error> {
        let key = &put.configuration.metadata.key;
        match operation.save(entry, replaces).await {
            Ok(saved) => self.layout.decode_written(put, Some(saved.parts())),
            Err(doubt) if doubt.may_have_written() => {
                match self.get_and_decode(operation, key).await {
                    Ok(stored) if stored.operation.as_ref() == Some(&put.operation) => Ok(stored),
                    _ => Err(doubt),
                }
            }
            Err(error) => Err(error),
        }
    }
}

/// Where a tenant's Configurations are.
struct Location {
    server: Server,
    namespace: NamespaceName,
}

#[async_trait]
impl ConfigurationDriver for KubeConfigurations {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    async fn read(&self, key: &Key) -> Result<Stored, Error> {
        let operation = self.begin(key, Purpose::Use).await?;
        self.get_and_decode(&operation, key).await
    }

    async fn put(&self, put: &Put) -> Result<Stored, Error> {
        let key = &put.configuration.metadata.key;
        if put.mode == PutMode::Create {
            // No read is needed, since the server itself refuses a name that is taken.
            let entry = self.layout.encode(put, None)?;
            let operation = self.begin(key, Purpose::Create).await?;
            return self.save(&operation, put, entry, None).await;
        }
        let operation = self.begin(key, Purpose::Use).await?;
        let found = operation.get().await?;
        let entry = self.layout.encode(put, found.as_ref().map(Found::parts))?;
        self.save(&operation, put, entry, found).await
    }

    async fn remove(&self, key: &Key, condition: &Removal) -> Result<(), Error> {
        let operation = self.begin(key, Purpose::Use).await?;
        let Some(found) = operation.get().await? else {
            return self.layout.check_removal(key, condition, None);
        };
        self.layout
            .check_removal(key, condition, Some(found.parts()))?;
        match operation.delete(&found).await {
            Err(error) if error.is_not_found() => Ok(()),
            Err(doubt) if doubt.may_have_written() => match operation.get().await {
                Ok(None) => Ok(()),
                _ => Err(doubt),
            },
            answer => answer,
        }
    }

    async fn fence(&self, key: &Key, version: &Version) -> Result<(), Error> {
        let operation = self.begin(key, Purpose::Use).await?;
        let found = operation.get().await?;
        let Some(entry) = self
            .layout
            .fenced(key, version, found.as_ref().map(Found::parts))?
        else {
            return Ok(());
        };
        match operation.save(entry, found).await {
            Ok(_) => Ok(()),
            // Someone else has changed the version, which is all that a fence is for.
            Err(error) if error.is_conflict() => Ok(()),
            Err(error) => Err(error),
        }
    }
}

impl fmt::Debug for KubeConfigurations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KubeConfigurations")
            .field("layout", &self.layout)
            .field("placement", &self.placement)
            .finish_non_exhaustive()
    }
}
