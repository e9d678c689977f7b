use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use occ_core::model::{NamespaceName, ObjectName};
use occ_driver::{
    Error, Marks,
    snapshot::{Series, Snapshot, SnapshotDriver, SnapshotRef},
};

use crate::faults::{Faults, lock};

/// A [`SnapshotDriver`], with methods to play the pod. Clones share the state.
#[derive(Clone, Default)]
pub struct MemorySnapshots {
    state: Arc<Mutex<State>>,
    faults: Faults,
}

#[derive(Default)]
struct State {
    objects: BTreeMap<(NamespaceName, ObjectName), Object>,
    mounted: BTreeSet<ObjectName>,
}

struct Object {
    marks: Marks,
    data: BTreeMap<String, Vec<u8>>,
}

impl MemorySnapshots {
    /// No snapshots.
    pub fn new() -> Self {
        Self::default()
    }

    /// Shares a plan of faults with other drivers, so that their calls are counted together.
    #[must_use]
    pub fn with_faults(self, faults: Faults) -> Self {
        Self { faults, ..self }
    }

    /// The faults planned for this driver's calls.
    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    /// The names of all stored objects.
    pub fn names(&self) -> Vec<ObjectName> {
        lock(&self.state)
            .objects
            .keys()
            .map(|(_, name)| name.clone())
            .collect()
    }

    /// A file as a pod that mounts the snapshot reads it, if it is there and is text.
    pub fn read(&self, snapshot: &SnapshotRef, file: &str) -> Option<String> {
        let key = snapshot
            .files()
            .find(|name| name.as_str() == file)?
            .to_key();
        let state = lock(&self.state);
        let mut parts = state
            .objects
            .iter()
            .filter(|((_, name), _)| snapshot.names().any(|part| part == name));
        String::from_utf8(parts.find_map(|(_, object)| object.data.get(&key))?.clone()).ok()
    }

    /// Says which snapshots are mounted, so that pruning keeps them.
    pub fn set_mounted<'a>(&self, snapshots: impl IntoIterator<Item = &'a SnapshotRef>) {
        lock(&self.state).mounted = snapshots
            .into_iter()
            .flat_map(SnapshotRef::names)
            .cloned()
            .collect();
    }
}

#[async_trait]
impl SnapshotDriver for MemorySnapshots {
    async fn publish(&self, snapshot: &Snapshot) -> Result<(), Error> {
        let snapshot = snapshot.clone();
        let store = move |state: &mut State| {
            let (files, reference) = (snapshot.files(), snapshot.reference());
            let public = files
                .public()
                .iter()
                .map(|(name, text)| (name.to_key(), text.clone().into_bytes()))
                .collect();
            let secret = files
                .secret()
                .iter()
                .map(|(name, content)| (name.to_key(), content.expose().to_vec()))
                .collect();
            for (part, data) in [(&reference.public, public), (&reference.secret, secret)] {
                let Some(part) = part else { continue };
                let slot = state
                    .objects
                    .entry((snapshot.namespace().clone(), part.name.clone()));
                let object = slot.or_insert(Object {
                    marks: snapshot.marks().clone(),
                    data,
                });
                snapshot.accepts(part, &object.marks, &object.data)?;
            }
            Ok(())
        };
        self.faults.write(&self.state, store).await
    }

    async fn prune(&self, series: &Series, keep: &[ObjectName]) -> Result<Vec<ObjectName>, Error> {
        let (series, keep) = (series.clone(), keep.to_vec());
        let delete = move |State { objects, mounted }: &mut State| {
            let unused = objects.extract_if(.., |(namespace, name), object| {
                namespace == series.namespace()
                    && series.includes(&object.marks)
                    && !keep.contains(name)
                    && !mounted.contains(name)
            });
            Ok(unused.map(|((_, name), _)| name).collect())
        };
        self.faults.write(&self.state, delete).await
    }
}

impl fmt::Debug for MemorySnapshots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemorySnapshots")
            .field("names", &self.names())
            .finish_non_exhaustive()
    }
}
