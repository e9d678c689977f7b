//! Configurations as ConfigMaps.
//!
//! ```no_run
//! use occ_driver_k8s::configuration::{KubeConfigurations, Placement};
//! use occ_driver_k8s::{occ_core::serde_json::json, occ_driver::configuration::*};
//!
//! # async fn run(client: occ_driver_k8s::kube::Client) -> Result<(), occ_driver_k8s::Error> {
//! let layout = Layout::new("example.com", "shop", "shop.json", ["storefront"])?;
//! let driver = KubeConfigurations::new(client, layout, Placement::fixed("tenants".parse()?));
//!
//! let key = driver.layout().new_key("acme".parse()?)?;
//! driver.create(Configuration::new(key, "storefront".parse()?, json!({"theme": "dark"}))).await?;
//! # Ok(()) }
//! ```

mod connection;
mod placement;

use std::{fmt, sync::Arc};

use async_trait::async_trait;
pub use connection::ConnectionOptions;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use occ_core::{
    management::Version,
    model::{NamespaceName, ObjectName, TenantId},
};
use occ_driver::{
    Deadline, Error, ErrorKind, Marks,
    configuration::{ConfigurationDriver, Entry, Key, Layout, Put, PutMode, Removal, Stored},
};
pub use placement::Placement;
use placement::Purpose;
use tokio::{sync::OnceCell, time::Instant};

use crate::{
    api::{Objects, Server},
    marks::{marks_of, new_metadata},
};

/// The [`ConfigurationDriver`] for Kubernetes. It only creates, gets, updates and deletes ConfigMaps:
/// [`rbac::store_configurations`](crate::rbac::store_configurations) is its Role.
///
/// Making one sends no request, so access is checked on first use.
#[derive(Clone)]
#[must_use]
pub struct KubeConfigurations {
    client: Arc<OnceCell<Client>>,
    options: Option<ConnectionOptions>,
    layout: Layout,
    placement: Placement,
    deadline: Deadline,
}

impl KubeConfigurations {
    /// A driver that uses the caller's client.
    pub fn new(client: Client, layout: Layout, placement: Placement) -> Self {
        Self {
            client: Arc::new(client.into()),
            options: None,
            layout,
            placement,
            deadline: Deadline::default(),
        }
    }

    /// A driver that connects on first use. A failure to do so is not remembered.
    pub fn with_options(options: ConnectionOptions, layout: Layout, placement: Placement) -> Self {
        Self {
            client: Arc::default(),
            options: Some(options),
            layout,
            placement,
            deadline: Deadline::default(),
        }
    }

    /// How long each operation may take, with all its requests.
    pub fn deadline(self, deadline: impl Into<Deadline>) -> Self {
        Self {
            deadline: deadline.into(),
            ..self
        }
    }

    /// The namespace that holds a tenant's Configurations.
    pub async fn namespace_of(&self, tenant: &TenantId) -> Result<NamespaceName, Error> {
        self.locate(tenant, Purpose::Use)
            .await
            .map(|(_, namespace)| namespace)
    }

    async fn locate(
        &self,
        tenant: &TenantId,
        purpose: Purpose,
    ) -> Result<(Server, NamespaceName), Error> {
        let locate = async {
            let connect = || connection::connect(self.options.as_ref());
            let server = Server {
                deadline: self.deadline,
                ..Server::new(self.client.get_or_try_init(connect).await?.clone())
            };
            self.placement
                .find(&server, &self.layout, tenant, purpose)
                .await
                .map(|namespace| (server, namespace))
        };
        self.deadline
            .read("find the tenant's namespace", locate)
            .await
    }

    async fn begin(&self, key: &Key, purpose: Purpose) -> Result<Operation, Error> {
        let (start, name) = (Instant::now(), self.layout.object_name(&key.id)?);
        let (server, namespace) = self.locate(&key.tenant, purpose).await?;
        Ok(Operation {
            server,
            namespace,
            name,
            start,
        })
    }
}

/// The requests for one object, which share one deadline.
struct Operation {
    server: Server,
    namespace: NamespaceName,
    name: ObjectName,
    start: Instant,
}

/// A ConfigMap, with its content taken out into the entry.
struct Found {
    shell: ConfigMap,
    entry: Entry,
    version: Version,
}

impl From<ConfigMap> for Found {
    fn from(mut shell: ConfigMap) -> Self {
        let mut entry = Entry::new(
            marks_of(&shell.metadata),
            shell.data.take().unwrap_or_default(),
        );
        entry.has_binary_data = shell
            .binary_data
            .as_ref()
            .is_some_and(|data| !data.is_empty());
        Self {
            version: Version::new(shell.metadata.resource_version.clone().unwrap_or_default()),
            entry,
            shell,
        }
    }
}

fn parts(found: &Option<Found>) -> Option<(&Entry, &Version)> {
    found.as_ref().map(|found| (&found.entry, &found.version))
}

impl Operation {
    fn objects(&self) -> Objects<ConfigMap> {
        Server {
            deadline: self.server.deadline.less(self.start.elapsed()),
            ..self.server.clone()
        }
        .objects(self.namespace.as_str())
    }

    /// An object that only waits for someone's finalizer is gone for our purposes.
    async fn get(&self) -> Result<Option<Found>, Error> {
        let object = self.objects().get(self.name.as_str()).await?;
        Ok(object
            .filter(|object| object.metadata.deletion_timestamp.is_none())
            .map(Found::from))
    }

    async fn save(&self, entry: Entry, replaces: Option<Found>) -> Result<Option<Found>, Error> {
        let blank = || ConfigMap {
            metadata: new_metadata(self.namespace.as_str(), self.name.as_str(), &Marks::new()),
            ..ConfigMap::default()
        };
        let mut object = replaces.map_or_else(blank, |found| found.shell);
        (object.metadata.labels, object.metadata.annotations) =
            (Some(entry.marks.labels), Some(entry.marks.annotations));
        (object.data, object.binary_data) = (
            Some(entry.data),
            object.binary_data.filter(|_| entry.has_binary_data),
        );
        // The server keeps its own copy when none is sent.
        object.metadata.managed_fields = None;
        Ok(Some(self.objects().save(&object).await?.into()))
    }
}

#[async_trait]
impl ConfigurationDriver for KubeConfigurations {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    async fn read(&self, key: &Key) -> Result<Stored, Error> {
        self.layout.decode(
            key,
            parts(&self.begin(key, Purpose::Use).await?.get().await?),
        )
    }

    async fn put(&self, put: &Put) -> Result<Stored, Error> {
        let key = &put.configuration().metadata.key;
        let (operation, entry, found) = if *put.mode() == PutMode::Create {
            let entry = self.layout.encode(put, None)?;
            (self.begin(key, Purpose::Create).await?, entry, None)
        } else {
            let operation = self.begin(key, Purpose::Use).await?;
            let found = operation.get().await?;
            (operation, self.layout.encode(put, parts(&found))?, found)
        };
        match operation.save(entry, found).await {
            Err(doubt) if doubt.may_have_written() => {
                let now = operation
                    .get()
                    .await
                    .and_then(|found| self.layout.decode(key, parts(&found)));
                now.ok()
                    .filter(|stored| stored.is_result_of(put))
                    .ok_or(doubt)
            }
            saved => self.layout.decode_written(put, parts(&saved?)),
        }
    }

    async fn remove(&self, key: &Key, condition: &Removal) -> Result<(), Error> {
        let operation = self.begin(key, Purpose::Use).await?;
        let found = operation.get().await?;
        self.layout.check_removal(key, condition, parts(&found))?;
        let Some(found) = found else { return Ok(()) };
        match operation.objects().delete(&found.shell).await {
            Err(error) if error.is_not_found() => Ok(()),
            Err(doubt) if doubt.may_have_written() && matches!(operation.get().await, Ok(None)) => {
                Ok(())
            }
            deleted => deleted,
        }
    }

    async fn fence(&self, key: &Key, version: &Version) -> Result<(), Error> {
        let operation = self.begin(key, Purpose::Use).await?;
        let found = operation.get().await?;
        let Some(entry) = self.layout.fenced(key, version, parts(&found))? else {
            return Ok(());
        };
        match operation.save(entry, found).await {
            Err(error) if error.kind() != ErrorKind::Conflict => Err(error),
            _ => Ok(()),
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
