//! The cache as a pass sees it: one kind in one namespace.

use std::collections::BTreeSet;

use kube::api::ApiResource;

use super::{
    ObjectVersion, ReconcileContext, WatchKey, covering,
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

pub(crate) struct KindCache<'a> {
    context: &'a ReconcileContext,
    watch: WatchKey,
}

/// A request that is under way. If it is a write and is dropped without an answer, the object is read from
/// the server next time.
pub(crate) struct OpenRequest<'a> {
    cache: KindCache<'a>,
    key: ObjectKey,
    sent_in: Option<Epoch>,
    /// The uid that the cache had for this name when the request was sent.
    known_uid: Option<String>,
    is_unanswered_write: bool,
}

impl<'a> KindCache<'a> {
    pub(crate) fn new(
        context: &'a ReconcileContext,
        resource: &ApiResource,
        namespace: Option<&str>,
    ) -> Self {
        Self {
            context,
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
        covering(&mut self.context.cache.state().tables, &self.watch).map(work)
    }

    pub(crate) fn get(&self, name: &str, part: Part) -> Cached {
        let state = &mut *self.context.cache.state();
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
    pub(crate) fn open_read(self, name: &str) -> OpenRequest<'a> {
        let key = self.key(name);
        let mut sent_in = None;
        let mut known_uid = None;
        self.with_table(|table| {
            sent_in = table.epoch();
            known_uid = table.uid_at(&key);
        });
        OpenRequest {
            cache: self,
            key,
            sent_in,
            known_uid,
            is_unanswered_write: false,
        }
    }

    /// Call it before a write is sent, and give it the answer.
    pub(crate) fn open_write(self, name: &str) -> OpenRequest<'a> {
        let mut request = self.open_read(name);
        request.is_unanswered_write = true;
        request
    }

    fn is_watched(&self) -> bool {
        covering(&mut self.context.cache.state().tables, &self.watch).is_some()
    }
}

impl OpenRequest<'_> {
    /// The server has answered with the object.
    pub(crate) fn found(mut self, json: &[u8], part: Part) {
        if !self.cache.is_watched() {
            return;
        }
        let Ok(metadata) = metadata_in(json) else {
            return;
        };
        let was_write = std::mem::take(&mut self.is_unanswered_write);
        if was_write {
            self.cache
                .context
                .own_writes
                .add(ObjectVersion::of(&metadata));
        }
        let state = &mut *self.cache.context.cache.state();
        let Some(table) = covering(&mut state.tables, &self.cache.watch) else {
            return;
        };
        table.server_shows(&metadata, self.sent_in);
        if part == Part::Whole
            && let (Some(uid), Some(version)) = (&metadata.uid, version_of(&metadata))
        {
            state.bodies.put(uid, version, json, &table.packers.bodies);
        }
    }

    /// The object does not exist, or has been deleted.
    pub(crate) fn found_nothing(mut self) {
        let was_write = std::mem::take(&mut self.is_unanswered_write);
        if was_write && let Some(uid) = &self.known_uid {
            self.cache
                .context
                .own_writes
                .add(ObjectVersion::of_deleted(uid));
        }
        let key = self.key.clone();
        self.cache
            .with_table(|table| table.server_lacks(key, self.known_uid.as_deref(), self.sent_in));
    }
}

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        if self.is_unanswered_write {
            self.cache.with_table(|table| table.doubt(self.key.clone()));
        }
    }
}
