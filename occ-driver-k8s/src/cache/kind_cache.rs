//! The cache as a pass sees it: one kind in one namespace.

use std::collections::BTreeSet;

use kube::api::ApiResource;

use super::{
    Cache, ObjectVersion, OwnWrites, ReconcileContext, WatchKey, covering,
    entry::{ObjectKey, version_of},
    table::{Epoch, Lookup, Table},
};
use crate::object::metadata_in;

/// How much of an object is wanted, or was answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Metadata,
    Whole,
}

/// What the cache can say of one object.
pub(crate) enum Cached {
    /// Only the server can tell.
    Unknown,
    Absent,
    Json(Vec<u8>),
}

#[derive(Clone)]
pub(crate) struct KindCache {
    cache: Cache,
    own_writes: OwnWrites,
    watch: WatchKey,
}

/// A request that is under way, and whose answer the cache is to learn from.
#[derive(Clone)]
pub(crate) struct OpenRequest {
    kind: KindCache,
    key: ObjectKey,
    part: Part,
    is_write: bool,
    sent_in: Option<Epoch>,
    /// The uid that the cache had for this name when the request was sent.
    known_uid: Option<String>,
}

/// If this is dropped before the cache has learnt what came of the write, the object is read from the server next time.
pub(crate) struct OpenWrite {
    pub(crate) request: OpenRequest,
    is_learnt: bool,
}

impl KindCache {
    pub(crate) fn new(
        context: &ReconcileContext,
        resource: &ApiResource,
        namespace: Option<&str>,
    ) -> Self {
        Self {
            cache: context.cache.clone(),
            own_writes: context.own_writes.clone(),
            watch: WatchKey::new(resource, namespace),
        }
    }

    fn key(&self, name: &str) -> ObjectKey {
        ObjectKey {
            namespace: self.watch.namespace.clone().unwrap_or_default(),
            name: name.to_owned(),
        }
    }

    fn with_table<T>(&self, work: impl FnOnce(&mut Table) -> T) -> Option<T> {
        covering(&mut self.cache.state().tables, &self.watch).map(work)
    }

    pub(crate) fn get(&self, name: &str, part: Part) -> Cached {
        let state = &mut *self.cache.state();
        let Some(table) = covering(&mut state.tables, &self.watch) else {
            return Cached::Unknown;
        };
        let entry = match table.look_up(&self.key(name)) {
            Lookup::Unknown => return Cached::Unknown,
            Lookup::Absent => return Cached::Absent,
            Lookup::Present(entry) => entry,
        };
        let json = match part {
            Part::Metadata => table.packers.metadata.unpack(&entry.packed_metadata),
            Part::Whole => state
                .bodies
                .get(&entry.uid, entry.version, &table.packers.bodies),
        };
        json.map_or(Cached::Unknown, Cached::Json)
    }

    /// The objects that have, or may have, each of these labels. `None` if only the server can tell.
    pub(crate) fn names_with(&self, labels: &[&str]) -> Option<BTreeSet<String>> {
        let namespace = self.watch.namespace.as_deref().unwrap_or_default();
        self.with_table(|table| table.names_with(namespace, labels))?
    }

    /// Whether a dry run on the object as it is now has lately had this result.
    pub(crate) fn has_dry_run(&self, name: &str, result: &str) -> bool {
        let found = self.with_table(|table| match table.look_up(&self.key(name)) {
            Lookup::Present(entry) => entry.has_dry_run(result),
            _ => false,
        });
        found == Some(true)
    }

    pub(crate) fn add_dry_run(&self, name: &str, result: String) {
        self.with_table(|table| {
            if let Some(entry) = table.entry_mut(&self.key(name)) {
                entry.add_dry_run(result);
            }
        });
    }

    /// Call it before a read is sent, and give it the answer.
    pub(crate) fn open_read(self, name: &str, part: Part) -> OpenRequest {
        let key = self.key(name);
        let mut sent_in = None;
        let mut known_uid = None;
        self.with_table(|table| {
            sent_in = table.epoch();
            known_uid = table.uid_at(&key);
        });
        OpenRequest {
            kind: self,
            key,
            part,
            is_write: false,
            sent_in,
            known_uid,
        }
    }

    /// Call it before a write is sent, and give its request the answer.
    pub(crate) fn open_write(self, name: &str) -> OpenWrite {
        let mut request = self.open_read(name, Part::Whole);
        request.is_write = true;
        OpenWrite {
            request,
            is_learnt: false,
        }
    }

    fn is_watched(&self) -> bool {
        covering(&mut self.cache.state().tables, &self.watch).is_some()
    }
}

impl OpenRequest {
    /// The server has answered with the object.
    pub(crate) fn found(&self, json: &[u8]) {
        if !self.kind.is_watched() {
            return;
        }
        let Ok(metadata) = metadata_in(json) else {
            self.doubt();
            return;
        };
        if self.is_write {
            self.kind.own_writes.add(ObjectVersion::of(&metadata));
        }
        let state = &mut *self.kind.cache.state();
        let Some(table) = covering(&mut state.tables, &self.kind.watch) else {
            return;
        };
        table.server_shows(&metadata, self.sent_in);
        if self.part == Part::Whole
            && let (Some(uid), Some(version)) = (&metadata.uid, version_of(&metadata))
        {
            state.bodies.put(uid, version, json, &table.packers.bodies);
        }
    }

    /// The object does not exist, or has been deleted.
    pub(crate) fn found_nothing(&self) {
        let known_uid = self.known_uid.as_deref();
        if self.is_write
            && let Some(uid) = known_uid
        {
            self.kind.own_writes.add(ObjectVersion::of_deleted(uid));
        }
        self.kind
            .with_table(|table| table.server_lacks(self.key.clone(), known_uid, self.sent_in));
    }

    fn doubt(&self) {
        self.kind.with_table(|table| table.doubt(self.key.clone()));
    }
}

impl OpenWrite {
    /// Call it once the request has been given the answer.
    pub(crate) fn close(mut self) {
        self.is_learnt = true;
    }
}

impl Drop for OpenWrite {
    fn drop(&mut self) {
        if !self.is_learnt {
            self.request.doubt();
        }
    }
}
