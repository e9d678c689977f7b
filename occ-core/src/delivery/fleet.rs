//! The brake on changes that the operator itself causes: one object goes first, and then waves that double.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Timing, time_between};

/// The ledger names each object of a wave, so this keeps it small.
const LARGEST_WAVE: usize = 1024;

/// How far the operator's change has got across all of its objects. It displays as a sentence for administrators.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fleet {
    /// The number of the wave, from 1. The wave 0 has no room, and only waits for the objects of an earlier change.
    pub wave: u32,
    /// How many objects have passed in all waves.
    pub passed: usize,
    /// A short digest of each object that has the change, and has neither passed nor failed.
    pub trying: BTreeSet<String>,
    /// When an object failed on the change, since which no further one gets it.
    pub stopped_at: Option<Timestamp>,
    /// That object. Only those who may read the ledger see it, since it may be another tenant's.
    stopped_by: Option<String>,
    passed_in_this_wave: usize,
    /// When the newest operator that has a change began to work.
    operator_started: Timestamp,
    last_news: Timestamp,
}

impl Fleet {
    /// An operator that has started later may have another change, so the waves begin with one object again.
    pub(super) fn notice(&mut self, operator_started: Timestamp, now: Timestamp) {
        if operator_started > self.operator_started {
            self.operator_started = operator_started;
            self.begin_anew(now);
        }
    }

    /// An operator has shown that it no longer wants the change of an earlier one, which lifts that one's stop.
    pub(super) fn withdraw(&mut self, operator_started: Timestamp, now: Timestamp) {
        if self
            .stopped_at
            .take_if(|at| *at < operator_started)
            .is_some()
        {
            self.stopped_by = None;
            self.begin_anew(now);
        }
    }

    fn begin_anew(&mut self, now: Timestamp) {
        self.wave = 0;
        self.passed = 0;
        self.passed_in_this_wave = 0;
        self.last_news = now;
        self.move_on();
    }

    fn size_of_the_wave(&self) -> usize {
        match self.wave.checked_sub(1) {
            Some(doublings) => 2_usize.saturating_pow(doublings).min(LARGEST_WAVE),
            None => 0,
        }
    }

    fn move_on(&mut self) {
        if self.trying.is_empty() && self.passed_in_this_wave >= self.size_of_the_wave() {
            self.wave += 1;
            self.passed_in_this_wave = 0;
        }
    }

    /// Says whether an object that is well gets the change now, and notes it if so.
    pub(super) fn admit(&mut self, object: &str, now: Timestamp, timing: &Timing) -> bool {
        if self.stopped_at.is_some() {
            return false;
        }
        if self.trying.contains(object) {
            return true;
        }
        self.forget_the_silent(now, timing);
        if self.passed_in_this_wave + self.trying.len() >= self.size_of_the_wave() {
            return false;
        }
        self.trying.insert(object.to_owned());
        self.last_news = now;
        true
    }

    /// An object that was unwell before can show nothing, so it takes no place in a wave. It waits until another has
    /// passed, or until it is clear that no other is going to try.
    pub(super) fn admit_unwell(&mut self, now: Timestamp, timing: &Timing) -> bool {
        if self.stopped_at.is_some() {
            return false;
        }
        let is_nobody_trying =
            self.trying.is_empty() && time_between(self.last_news, now) >= timing.healthy_after;
        self.passed > 0 || is_nobody_trying || self.is_overdue(now, timing)
    }

    /// A pod fails within `ready_within`, so an object that is silent for twice as long has been deleted, or is stuck.
    fn is_overdue(&self, now: Timestamp, timing: &Timing) -> bool {
        time_between(self.last_news, now) >= 2 * timing.ready_within
    }

    fn forget_the_silent(&mut self, now: Timestamp, timing: &Timing) {
        if self.is_overdue(now, timing) {
            self.trying.clear();
            self.move_on();
        }
    }

    pub(super) fn pass(&mut self, object: &str, now: Timestamp) {
        if self.trying.remove(object) {
            if self.wave > 0 {
                self.passed += 1;
                self.passed_in_this_wave += 1;
            }
            self.last_news = now;
            self.move_on();
        }
    }

    /// The object has got another change, so it says nothing about this one.
    pub(super) fn leave(&mut self, object: &str) {
        if self.trying.remove(object) {
            self.move_on();
        }
    }

    pub(super) fn fail(&mut self, object: &str, description: &str, now: Timestamp) {
        self.trying.remove(object);
        self.stopped_at.get_or_insert(now);
        self.stopped_by
            .get_or_insert_with(|| description.to_owned());
    }
}

impl fmt::Display for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(at), Some(object)) = (self.stopped_at, &self.stopped_by) {
            let at = at.strftime("%FT%TZ");
            return write!(
                f,
                "Stopped at {at}, since {object} has failed on the operator's change."
            );
        }
        write!(
            f,
            "Wave {}. Objects that have passed: {}. Objects that are trying the operator's change: {}.",
            self.wave,
            self.passed,
            self.trying.len()
        )
    }
}
