//! Configurations in memory.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use occ_core::management::Version;
use occ_driver::{
    Error,
    configuration::{ConfigurationDriver, Entry, Key, Layout, Put, Removal, Stored},
};

use crate::{faults::Faults, lock::lock};

/// A [`ConfigurationDriver`], with methods by which a test acts as someone who edits its objects. Clones share
/// the state.
///
/// ```
/// use occ::storage::{Configurations, Layout};
/// use occ::memory::driver::{MemoryConfigurations, MemoryMetadata};
///
/// let layout = Layout::new("example.com", "shop", "shop.json", ["storefront"])?;
/// let service = Configurations::new(MemoryConfigurations::new(layout), MemoryMetadata::new());
/// # Ok::<(), occ::Finding>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MemoryConfigurations {
    layout: Layout,
    state: Arc<Mutex<State>>,
    /// The faults planned for its calls. Give several drivers clones of one plan to count their calls together.
    pub faults: Faults,
}

#[derive(Debug, Default)]
struct State {
    objects: BTreeMap<Key, Object>,
    last_version: u64,
}

#[derive(Debug)]
struct Object {
    entry: Entry,
    version: Version,
}

impl State {
    /// An object in the form that a layout takes.
    fn get(&self, key: &Key) -> Option<(&Entry, &Version)> {
        let object = self.objects.get(key)?;
        Some((&object.entry, &object.version))
    }

    fn store(&mut self, key: &Key, entry: Entry) {
        self.last_version += 1;
        let version = Version::new(self.last_version.to_string());
        self.objects.insert(key.clone(), Object { entry, version });
    }
}

impl MemoryConfigurations {
    /// A driver that holds no Configurations yet.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            state: Arc::default(),
            faults: Faults::default(),
        }
    }

    /// Edits an object as someone else would, if it exists.
    pub fn edit(&self, key: &Key, change: impl FnOnce(&mut Entry)) {
        let mut state = lock(&self.state);
        if let Some(object) = state.objects.get(key) {
            let mut entry = object.entry.clone();
            change(&mut entry);
            state.store(key, entry);
        }
    }

    async fn change<T>(
        &self,
        call: impl FnOnce(&Layout, &mut State) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let layout = self.layout.clone();
        self.faults
            .write(&self.state, move |state| call(&layout, state))
            .await
    }
}

#[async_trait]
impl ConfigurationDriver for MemoryConfigurations {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    async fn read(&self, key: &Key) -> Result<Stored, Error> {
        // A real driver refuses an id that it cannot name, so this one does too.
        self.layout.object_name(&key.id)?;
        self.faults
            .read(&self.state, |state| self.layout.decode(key, state.get(key)))
            .await
    }

    async fn put(&self, put: &Put) -> Result<Stored, Error> {
        let put = put.clone();
        self.change(move |layout, state| {
            let key = &put.configuration.metadata.key;
            let entry = layout.encode(&put, state.get(key))?;
            state.store(key, entry);
            layout.decode(key, state.get(key))
        })
        .await
    }

    async fn remove(&self, key: &Key, condition: &Removal) -> Result<(), Error> {
        let key = key.clone();
        let condition = condition.clone();
        self.change(move |layout, state| {
            layout.check_removal(&key, &condition, state.get(&key))?;
            state.objects.remove(&key);
            Ok(())
        })
        .await
    }

    async fn fence(&self, key: &Key, version: &Version) -> Result<(), Error> {
        let key = key.clone();
        let version = version.clone();
        self.change(move |layout, state| {
            if let Some(entry) = layout.fenced(&key, &version, state.get(&key))? {
                state.store(&key, entry);
            }
            Ok(())
        })
        .await
    }
}
