//! Limits how many clusters run at once, so that they do not starve each other of CPU.

use std::sync::{Condvar, Mutex, PoisonError};

const PLACES: usize = 2;

/// OpenStack keeps every core busy, and an etcd member that gets no CPU calls an election.
const TESTS_THAT_RUN_ALONE: [&str; 2] = ["::with_openstack::", "::etcd::"];

static FREE_PLACES: Mutex<usize> = Mutex::new(PLACES);
static PLACE_IS_FREED: Condvar = Condvar::new();

/// The right of one test to run a cluster, until it is dropped.
pub(super) struct Turn {
    places: usize,
}

impl Turn {
    pub(super) fn wait_for(test: &str) -> Self {
        let runs_alone = TESTS_THAT_RUN_ALONE.iter().any(|name| test.contains(name));
        let places = if runs_alone { PLACES } else { 1 };
        let free = FREE_PLACES.lock().unwrap_or_else(PoisonError::into_inner);
        let free = PLACE_IS_FREED.wait_while(free, |free| *free < places);
        *free.unwrap_or_else(PoisonError::into_inner) -= places;
        Self { places }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *FREE_PLACES.lock().unwrap_or_else(PoisonError::into_inner) += self.places;
        PLACE_IS_FREED.notify_all();
    }
}
