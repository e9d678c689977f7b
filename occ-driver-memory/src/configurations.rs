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

use crate::faults::{Faults, lock};

/// A [`ConfigurationDriver`], with methods to play the person who edits its objects. Clones share the state.
#[derive(Clone, Debug)]
pub struct MemoryConfigurations {
    layout: Layout,
    state: Arc<Mutex<State>>,
    faults: Faults,
}

#[derive(Debug, Default)]
struct State {
    objects: BTreeMap<Key, (Entry, Version)>,
    last_version: u64,
}

impl State {
    fn get(&self, key: &Key) -> Option<(&Entry, &Version)> {
        self.objects
            .get(key)
            .map(|(entry, version)| (entry, version))
    }

    fn store(&mut self, key: &Key, entry: Entry) {
        self.last_version += 1;
        self.objects.insert(
            key.clone(),
            (entry, Version::new(self.last_version.to_string())),
        );
    }
}

impl MemoryConfigurations {
    /// No Configurations.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            state: Arc::default(),
            faults: Faults::new(),
        }
    }

    /// Has its calls follow this plan, which other drivers may share.
    #[must_use]
    pub fn with_faults(self, faults: Faults) -> Self {
        Self { faults, ..self }
    }

    /// The faults planned for this driver's calls.
    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    /// The keys of all objects, orphans included.
    pub fn keys(&self) -> Vec<Key> {
        lock(&self.state).objects.keys().cloned().collect()
    }

    /// Edits an object as someone else would, if it exists.
    pub fn edit(&self, key: &Key, change: impl FnOnce(&mut Entry)) {
        let mut state = lock(&self.state);
        if let Some((mut entry, _)) = state.objects.get(key).cloned() {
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
        self.layout.object_name(&key.id)?;
        self.faults
            .read(&self.state, |state| self.layout.decode(key, state.get(key)))
            .await
    }

    async fn put(&self, put: &Put) -> Result<Stored, Error> {
        let put = put.clone();
        self.change(move |layout, state| {
            let key = &put.configuration().metadata.key;
            state.store(key, layout.encode(&put, state.get(key))?);
            layout.decode(key, state.get(key))
        })
        .await
    }

    async fn remove(&self, key: &Key, condition: &Removal) -> Result<(), Error> {
        let (key, condition) = (key.clone(), condition.clone());
        self.change(move |layout, state| {
            layout
                .check_removal(&key, &condition, state.get(&key))
                .map(|()| _ = state.objects.remove(&key))
        })
        .await
    }

    async fn fence(&self, key: &Key, version: &Version) -> Result<(), Error> {
        let (key, version) = (key.clone(), version.clone());
        self.change(move |layout, state| {
            layout
                .fenced(&key, &version, state.get(&key))?
                .into_iter()
                .for_each(|entry| state.store(&key, entry));
            Ok(())
        })
        .await
    }
}
