//! The objects of one watch: what its events have shown, overlaid with what our own requests have shown since.

use std::collections::{BTreeMap, BTreeSet};

use kube::api::ObjectMeta;

use super::{
    entry::{Entry, ObjectKey, version_of},
    packing::Packer,
};

/// Tells whether a table has been listed anew while a request was under way. No two tables share one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epoch(pub(super) u64);

/// What the table can say of one object.
#[derive(Debug)]
pub(super) enum Lookup<'a> {
    /// Only the server can tell.
    Unknown,
    Absent,
    Present(&'a Entry),
}

/// What an event says of its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Exists,
    Deleted,
}

/// All tables of one kind share these.
#[derive(Clone, Debug, Default)]
pub(super) struct Packers {
    pub(super) metadata: Packer,
    pub(super) bodies: Packer,
}

#[derive(Debug, Default)]
pub(super) struct Table {
    pub(super) packers: Packers,
    /// `None` until the watch has listed, and again after each of its failures.
    epoch: Option<Epoch>,
    entries: BTreeMap<ObjectKey, Entry>,
    /// The list that is coming in.
    listing: BTreeMap<ObjectKey, Entry>,
    /// The objects that we may have changed in a way that their entry does not show. They are read from the server.
    doubts: BTreeSet<ObjectKey>,
    /// The doubted objects that a read then found absent. Such an answer has no version, so the next event of
    /// one may be older than the read, and brings the doubt back.
    seen_absent: BTreeSet<ObjectKey>,
    /// The highest version that the watch has shown.
    watched_version: u128,
}

impl Table {
    pub(super) fn new(packers: Packers) -> Self {
        Self {
            packers,
            ..Self::default()
        }
    }

    pub(super) fn epoch(&self) -> Option<Epoch> {
        self.epoch
    }

    pub(super) fn look_up(&self, key: &ObjectKey) -> Lookup<'_> {
        if self.epoch.is_none() || self.doubts.contains(key) {
            return Lookup::Unknown;
        }
        match self.entries.get(key) {
            Some(entry) if !entry.is_gone => Lookup::Present(entry),
            _ => Lookup::Absent,
        }
    }

    pub(super) fn entry_mut(&mut self, key: &ObjectKey) -> Option<&mut Entry> {
        self.entries.get_mut(key)
    }

    /// The names in a namespace that have all of these labels, or may have.
    pub(super) fn names_with(&self, namespace: &str, labels: &[&str]) -> Option<BTreeSet<String>> {
        // Before the first list, only the server can tell.
        self.epoch?;
        let first = ObjectKey {
            namespace: namespace.to_owned(),
            name: String::new(),
        };
        let mut names = BTreeSet::new();
        for (key, entry) in self.entries.range(&first..) {
            if key.namespace != namespace {
                break;
            }
            if !entry.is_gone && entry.labels.has_all(labels) {
                names.insert(key.name.clone());
            }
        }
        for key in self.doubts.range(&first..) {
            if key.namespace != namespace {
                break;
            }
            names.insert(key.name.clone());
        }
        Some(names)
    }

    /// The watch has failed, and its next list will be newer than all that is known.
    pub(super) fn watch_failed(&mut self) {
        *self = Self::new(self.packers.clone());
    }

    pub(super) fn watch_lists(&mut self, metadata: &ObjectMeta) {
        let Some(version) = version_of(metadata) else {
            self.doubts.insert(ObjectKey::of(metadata));
            return;
        };
        self.watched_version = self.watched_version.max(version);
        self.listing.insert(
            ObjectKey::of(metadata),
            Entry::new(metadata, version, &self.packers.metadata),
        );
    }

    /// The list is complete, and replaces the entries. Objects that we read or wrote meanwhile are in doubt,
    /// and stay so unless the list is at least as new as the answer.
    pub(super) fn watch_listed(&mut self, epoch: Epoch) {
        let answers = std::mem::take(&mut self.entries);
        self.entries = std::mem::take(&mut self.listing);
        for (key, answer) in answers {
            let listed_version = self.entries.get(&key).map(|listed| listed.version);
            if listed_version >= Some(answer.version) {
                self.doubts.remove(&key);
            }
        }
        self.epoch = Some(epoch);
    }

    /// Takes an event, and gives the labels that the object had at the one before.
    pub(super) fn watch_shows(&mut self, metadata: &ObjectMeta, presence: Presence) -> Vec<String> {
        let exists = presence == Presence::Exists;
        let key = ObjectKey::of(metadata);
        let Some(version) = version_of(metadata) else {
            self.doubts.insert(key);
            return Vec::new();
        };
        self.watched_version = self.watched_version.max(version);
        if exists && self.seen_absent.remove(&key) {
            self.doubts.insert(key.clone());
        }
        if let Some(known) = self.entries.get_mut(&key) {
            let is_same_object = metadata.uid.as_ref() == Some(&known.uid);
            let is_known_to_be_gone = known.is_gone && is_same_object;
            let is_deletion_of_it = !exists && is_same_object;
            let is_event_outdated = known.version >= version || is_known_to_be_gone;
            if is_event_outdated && !is_deletion_of_it {
                let earlier_labels = known.watched_labels.take();
                return earlier_labels.as_ref().unwrap_or(&known.labels).to_vec();
            }
        }
        let earlier = if exists {
            self.entries
                .insert(key, Entry::new(metadata, version, &self.packers.metadata))
        } else {
            self.entries.remove(&key)
        };
        earlier.map_or_else(Vec::new, |entry| entry.into_watched_labels().to_vec())
    }

    /// Takes the answer to a request that was sent in the epoch `sent_in`.
    pub(super) fn server_shows(&mut self, metadata: &ObjectMeta, sent_in: Option<Epoch>) {
        let key = ObjectKey::of(metadata);
        let Some(version) = version_of(metadata) else {
            self.doubt(key);
            return;
        };
        let known_version = self.entries.get(&key).map(|known| known.version);
        if self.epoch.is_none() {
            self.doubts.insert(key.clone());
        } else if self.epoch == sent_in {
            self.doubts.remove(&key);
            self.seen_absent.remove(&key);
        } else if known_version < Some(version) {
            // The list may have missed both this write and a later deletion.
            self.doubt(key);
            return;
        }
        // If the watch is past this version, the entry is at least as new, or the object has been deleted.
        let has_watch_passed = self.epoch.is_some() && version <= self.watched_version;
        if has_watch_passed || known_version >= Some(version) {
            return;
        }
        let mut entry = Entry::new(metadata, version, &self.packers.metadata);
        let earlier_labels = self.entries.remove(&key).map(Entry::into_watched_labels);
        entry.watched_labels = earlier_labels.filter(|labels| *labels != entry.labels);
        self.entries.insert(key, entry);
    }

    /// Takes the news that the object with this uid does not exist. `uid` is that of the entry when the request was sent.
    pub(super) fn server_lacks(
        &mut self,
        key: ObjectKey,
        uid: Option<&str>,
        sent_in: Option<Epoch>,
    ) {
        if self.epoch.is_none() || self.epoch != sent_in {
            self.doubt(key);
            return;
        }
        if let Some(entry) = self.entries.get_mut(&key)
            && Some(entry.uid.as_str()) == uid
        {
            entry.is_gone = true;
        }
        if self.doubts.remove(&key) {
            self.seen_absent.insert(key);
        }
    }

    /// Has the object read from the server next time.
    pub(super) fn doubt(&mut self, key: ObjectKey) {
        if self.epoch.is_none() {
            self.entries.remove(&key);
        }
        self.doubts.insert(key);
    }

    pub(super) fn uid_at(&self, key: &ObjectKey) -> Option<String> {
        self.entries.get(key).map(|entry| entry.uid.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use proptest::{collection::vec, prelude::*, sample::select};
    use testkit::arbitrary::seeded;

    use super::*;

    #[derive(Clone, Copy, Debug)]
    enum Step {
        OthersWrite,
        OthersDelete,
        WeWrite,
        AnswerArrives,
        AnswerIsLost,
        WeRead,
        WatchDelivers,
        WatchFails,
        ServerLists,
    }

    enum Message {
        Listed(Option<ObjectMeta>),
        Event { metadata: ObjectMeta, exists: bool },
    }

    /// One object on a server, a watch of it, and a table.
    #[derive(Default)]
    struct Model {
        table: Table,
        live: Option<ObjectMeta>,
        /// For each version, from 1, whether the object existed.
        history: Vec<bool>,
        /// `None` while there is no watch.
        undelivered: Option<VecDeque<Message>>,
        unanswered: Option<(ObjectMeta, Option<Epoch>)>,
        /// The version of our last write that has ended.
        written: usize,
        lists: u64,
    }

    fn key() -> ObjectKey {
        ObjectKey::of(&ObjectMeta::default())
    }

    impl Model {
        fn change(&mut self, exists: bool) -> ObjectMeta {
            self.history.push(exists);
            let version = Some(self.history.len().to_string());
            let mut metadata = self.live.take().unwrap_or_default();
            metadata.uid = metadata.uid.or(version.clone());
            metadata.resource_version = version;
            self.live = exists.then(|| metadata.clone());
            if let Some(undelivered) = &mut self.undelivered {
                let metadata = metadata.clone();
                undelivered.push_back(Message::Event { metadata, exists });
            }
            metadata
        }

        fn take(&mut self, step: Step) {
            match step {
                Step::OthersWrite => {
                    self.change(true);
                }
                Step::OthersDelete if self.live.is_some() => {
                    self.change(false);
                }
                Step::WeWrite if self.unanswered.is_none() => {
                    self.unanswered = Some((self.change(true), self.table.epoch()));
                }
                Step::AnswerArrives | Step::AnswerIsLost => self.end_write(step),
                Step::WeRead => match self.live.clone() {
                    Some(live) => self.table.server_shows(&live, self.table.epoch()),
                    None => {
                        let uid = self.table.uid_at(&key());
                        self.table
                            .server_lacks(key(), uid.as_deref(), self.table.epoch());
                    }
                },
                Step::WatchDelivers => self.deliver(),
                Step::WatchFails => {
                    self.undelivered = None;
                    self.table.watch_failed();
                }
                Step::ServerLists if self.undelivered.is_none() => {
                    self.undelivered = Some([Message::Listed(self.live.clone())].into());
                }
                _ => {}
            }
        }

        fn end_write(&mut self, step: Step) {
            let Some((answer, sent_in)) = self.unanswered.take() else {
                return;
            };
            self.written = version_of(&answer).unwrap() as usize;
            match step {
                Step::AnswerArrives => self.table.server_shows(&answer, sent_in),
                _ => self.table.doubt(key()),
            }
        }

        fn deliver(&mut self) {
            match self.undelivered.as_mut().and_then(VecDeque::pop_front) {
                Some(Message::Listed(listed)) => {
                    if let Some(metadata) = listed {
                        self.table.watch_lists(&metadata);
                    }
                    self.lists += 1;
                    self.table.watch_listed(Epoch(self.lists));
                }
                Some(Message::Event { metadata, exists }) => {
                    let presence = if exists {
                        Presence::Exists
                    } else {
                        Presence::Deleted
                    };
                    self.table.watch_shows(&metadata, presence);
                }
                None => {}
            }
        }

        fn check(&self) {
            let is_caught_up = self.undelivered.as_ref().is_some_and(VecDeque::is_empty);
            match self.table.look_up(&key()) {
                Lookup::Unknown => {}
                Lookup::Present(entry) => {
                    assert!(
                        entry.version as usize >= self.written,
                        "it is older than our write"
                    );
                    assert!(
                        !is_caught_up
                            || Some(entry.version) == self.live.as_ref().and_then(version_of)
                    );
                }
                Lookup::Absent => {
                    assert!(self.written == 0 || self.history[self.written..].contains(&false));
                    assert!(!is_caught_up || self.live.is_none());
                }
            }
        }
    }

    const STEPS: [Step; 11] = [
        Step::OthersWrite,
        Step::OthersDelete,
        Step::WeWrite,
        Step::AnswerArrives,
        Step::AnswerIsLost,
        Step::WeRead,
        Step::WatchDelivers,
        Step::WatchDelivers,
        Step::WatchDelivers,
        Step::WatchFails,
        Step::ServerLists,
    ];

    proptest! {
        #![proptest_config(seeded(5000))]

        #[test]
        fn it_is_never_older_than_our_write_and_ends_up_as_the_server_is(steps in vec(select(&STEPS[..]), 0..60)) {
            let mut model = Model::default();
            for step in steps {
                model.take(step);
                model.check();
            }
        }
    }
}
