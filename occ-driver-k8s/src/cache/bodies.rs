//! The whole objects that passes use, within a budget of bytes.

use std::time::{Duration, Instant};

use hashlink::LinkedHashMap;

use super::packing::Packer;

/// Every object has a pass well within this time, so a body that none has read for so long is no longer in use.
const UNUSED_AFTER: Duration = Duration::from_secs(3600);

#[derive(Debug)]
struct Body {
    version: u128,
    /// The object's JSON.
    compressed: Box<[u8]>,
    last_used: Instant,
}

/// By uid, with the least recently used first.
#[derive(Debug)]
pub(super) struct Bodies {
    by_uid: LinkedHashMap<String, Body>,
    bytes: usize,
    budget: usize,
}

impl Bodies {
    pub(super) fn within(budget: usize) -> Self {
        Self {
            by_uid: LinkedHashMap::new(),
            bytes: 0,
            budget,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn get(&mut self, uid: &str, version: u128, packer: &Packer) -> Option<Vec<u8>> {
        self.evict();
        let body = self
            .by_uid
            .to_back(uid)
            .filter(|body| body.version == version)?;
        body.last_used = Instant::now();
        packer.unpack(&body.compressed)
    }

    pub(super) fn put(&mut self, uid: &str, version: u128, json: &[u8], packer: &Packer) {
        if self
            .by_uid
            .get(uid)
            .is_some_and(|known| known.version >= version)
        {
            return;
        }
        self.remove(uid);
        let body = Body {
            version,
            compressed: packer.pack(json),
            last_used: Instant::now(),
        };
        self.bytes += body.compressed.len();
        self.by_uid.insert(uid.to_owned(), body);
        self.evict();
    }

    pub(super) fn remove_if_older(&mut self, uid: &str, version: u128) {
        if self
            .by_uid
            .get(uid)
            .is_some_and(|known| known.version < version)
        {
            self.remove(uid);
        }
    }

    fn remove(&mut self, uid: &str) {
        if let Some(body) = self.by_uid.remove(uid) {
            self.bytes -= body.compressed.len();
        }
    }

    pub(super) fn clear(&mut self) {
        *self = Self::within(self.budget);
    }

    fn evict(&mut self) {
        while let Some((uid, oldest)) = self.by_uid.front() {
            if self.bytes <= self.budget && oldest.last_used.elapsed() < UNUSED_AFTER {
                return;
            }
            self.remove(&uid.clone());
        }
    }
}
