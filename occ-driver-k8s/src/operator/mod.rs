//! The entry point, and what all passes of one operator share.

pub(crate) mod digest_key;
mod fleet;
#[cfg(feature = "metrics")]
pub(crate) mod meters;
mod settings;

use std::sync::Arc;

use kube::Client;
use occ_core::model::{DigestKey, NamespaceName, ObjectName};
use occ_driver::Error as DriverError;
use tokio::sync::Mutex;

use crate::{ConfigMapTarget, Error, KubeSnapshots, api::Server, snapshots::HeldSnapshots};

pub use settings::Settings;

/// An operator's handle on occ. Make one at start-up, and call [`reconcile`](Self::reconcile) in your reconcile
/// function. Cloning is cheap.
///
/// ```no_run
/// use std::sync::Arc;
/// use kube::Client;
/// use occ::{Occ, Error, Settings};
///
/// # async fn start() -> Result<(), Error> {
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
    pub(crate) fleet: Arc<fleet::SharedFleet>,
    #[cfg(feature = "metrics")]
    pub(crate) meters: Arc<meters::Meters>,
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
            fleet: Arc::default(),
            #[cfg(feature = "metrics")]
            meters: Arc::default(),
        }
    }

    /// The client that this was made with, for requests of your own.
    pub fn client(&self) -> &Client {
        &self.server.client
    }

    /// A ConfigMap as a target, for use without a pass.
    pub fn target(&self, namespace: NamespaceName, name: ObjectName) -> ConfigMapTarget {
        ConfigMapTarget::new(&self.server, self.settings.for_targets(), namespace, name)
    }

    /// The snapshot driver, for use without a pass.
    pub(crate) fn snapshots(&self) -> KubeSnapshots {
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
        Ok(self.digest_key_expecting(None).await?)
    }

    /// The digest key. `id` is that of the key with which an object was last handled.
    ///
    /// If that is not the key in memory, some replica may have made a new one. Reading the Secret
    /// again keeps the two from rolling the pods back and forth.
    pub(crate) async fn digest_key_expecting(
        &self,
        id: Option<&str>,
    ) -> Result<DigestKey, DriverError> {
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
