//! Snapshots in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use occ_core::model::{NamespaceName, ObjectName};
use occ_driver::{
    Error, Marks,
    snapshot::{Series, Snapshot, SnapshotDriver, SnapshotPart, SnapshotRef},
};

use crate::{faults::Faults, lock::lock};

/// A [`SnapshotDriver`], with methods by which a test acts as the pod. Clones share the state.
///
/// ```
/// use occ::driver::snapshot::{Series, SnapshotDriver};
/// use occ::{memory::driver::MemorySnapshots, model::FileSet};
///
/// # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
/// let mut files = FileSet::default();
/// files.add_public("app.conf".parse()?, "workers = 4")?;
/// let snapshot = Series::new("shop".parse()?, "web".parse()?).snapshot(files, None)?;
///
/// let driver = MemorySnapshots::default();
/// driver.publish(&snapshot).await?;
/// assert!(driver.names().iter().eq(snapshot.reference().names()));
/// # Ok::<(), occ::driver::Error>(()) })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct MemorySnapshots {
    state: Arc<Mutex<State>>,
    /// The faults planned for its calls. Give several drivers clones of one plan to count their calls together.
    pub faults: Faults,
}

#[derive(Default)]
struct State {
    objects: BTreeMap<Address, Object>,
    mounted: BTreeSet<ObjectName>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Address {
    namespace: NamespaceName,
    name: ObjectName,
}

struct Object {
    marks: Marks,
    data: Data,
}

/// The bytes of each file, by its key.
type Data = BTreeMap<String, Vec<u8>>;

impl State {
    fn publish(&mut self, snapshot: &Snapshot) -> Result<(), Error> {
        if let Some(part) = &snapshot.reference().public {
            let mut data = Data::new();
            for (name, text) in snapshot.files.public() {
                data.insert(name.to_key(), text.as_bytes().to_vec());
            }
            self.publish_part(snapshot, part, data)?;
        }
        if let Some(part) = &snapshot.reference().secret {
            let mut data = Data::new();
            for (name, content) in snapshot.files.secret() {
                data.insert(name.to_key(), content.expose().to_vec());
            }
            self.publish_part(snapshot, part, data)?;
        }
        Ok(())
    }

    fn publish_part(
        &mut self,
        snapshot: &Snapshot,
        part: &SnapshotPart,
        data: Data,
    ) -> Result<(), Error> {
        let address = Address {
            namespace: snapshot.namespace.clone(),
            name: part.name.clone(),
        };
        let marks = snapshot.marks.clone();
        let stored = self
            .objects
            .entry(address)
            .or_insert(Object { marks, data });
        snapshot.accepts(part, &stored.marks, &stored.data)
    }

    fn prune(&mut self, series: &Series, keep: &[ObjectName]) -> Vec<ObjectName> {
        let deleted = self.objects.extract_if(.., |address, object| {
            address.namespace == series.namespace
                && series.includes(&object.marks)
                && !keep.contains(&address.name)
                && !self.mounted.contains(&address.name)
        });
        deleted.map(|(address, _)| address.name).collect()
    }
}

impl MemorySnapshots {
    /// The names of all stored objects.
    pub fn names(&self) -> Vec<ObjectName> {
        lock(&self.state)
            .objects
            .keys()
            .map(|address| address.name.clone())
            .collect()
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
        self.faults
            .write(&self.state, move |state| state.publish(&snapshot))
            .await
    }

    async fn prune(&self, series: &Series, keep: &[ObjectName]) -> Result<Vec<ObjectName>, Error> {
        let series = series.clone();
        let keep = keep.to_vec();
        self.faults
            .write(&self.state, move |state| Ok(state.prune(&series, &keep)))
            .await
    }
}

impl fmt::Debug for MemorySnapshots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemorySnapshots")
            .field("names", &self.names())
            .finish_non_exhaustive()
    }
}
