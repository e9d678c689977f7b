//! Which of a controller's objects is reconciled next.
//!
//! kube's applier keeps the timers and never runs one object twice at once, but it knows no priorities. So it gets no
//! limit, and each reconcile that it starts waits here for a slot.

use std::{
    collections::{BTreeMap, HashMap},
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::channel::mpsc::UnboundedSender;
use kube::runtime::reflector::ObjectRef;
use tokio::sync::{oneshot, watch};

use super::Reconciled;
use crate::cache::{OwnWrites, Sighting};

/// Beyond this many events during one reconcile, it no longer matters whose they are.
const MOST_PARKED: usize = 1024;

/// Why an object is reconciled, with the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// Somebody has changed something, and waits for the effect.
    Change,
    /// An object is found that was never reconciled, or a workload has made progress.
    Unfinished,
    /// Nothing is known to have changed.
    Routine,
}

#[derive(Clone, Debug)]
pub(super) struct Trigger {
    pub(super) urgency: Urgency,
    /// The event behind it, which is no news if the object's own pass has caused it.
    pub(super) cause: Option<Sighting>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    urgency: Urgency,
    number: u64,
}

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    /// The applier has been told, and has not asked for a slot yet.
    Triggered(Urgency),
    Waiting(Ticket),
    /// An event may overtake the answer to the write that caused it, so triggers are judged at the end.
    Running {
        parked: Vec<Trigger>,
        is_forgotten: bool,
    },
}

#[derive(Default)]
struct Member {
    stage: Stage,
    own_writes: OwnWrites,
    /// Its last reconcile has passed the time limit.
    is_slow: bool,
}

struct Waiter<K: Reconciled> {
    reference: ObjectRef<K>,
    is_slow: bool,
    admit: oneshot::Sender<Slot<K>>,
}

struct State<K: Reconciled> {
    members: HashMap<ObjectRef<K>, Member>,
    waiters: BTreeMap<Ticket, Waiter<K>>,
    last_number: u64,
    limit: usize,
    running: usize,
    running_slow: usize,
    applier: UnboundedSender<ObjectRef<K>>,
}

#[derive(Clone)]
pub(super) struct Lineup<K: Reconciled> {
    state: Arc<Mutex<State<K>>>,
    is_closed: watch::Sender<bool>,
}

/// The right to reconcile one object now. Dropping it lets the next one in.
pub(super) struct Slot<K: Reconciled> {
    lineup: Lineup<K>,
    reference: ObjectRef<K>,
    pub(super) own_writes: OwnWrites,
    counts_as_slow: bool,
    is_overdue: bool,
}

impl<K: Reconciled> Lineup<K> {
    pub(super) fn new(applier: UnboundedSender<ObjectRef<K>>) -> Self {
        let state = State {
            members: HashMap::new(),
            waiters: BTreeMap::new(),
            last_number: 0,
            limit: usize::MAX,
            running: 0,
            running_slow: 0,
            applier,
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            is_closed: watch::Sender::new(false),
        }
    }

    fn state(&self) -> MutexGuard<'_, State<K>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// 0 means no limit.
    pub(super) fn set_limit(&self, limit: u16) {
        self.state().limit = if limit == 0 { usize::MAX } else { limit.into() };
    }

    pub(super) fn trigger(&self, reference: &ObjectRef<K>, trigger: Trigger) {
        self.state().trigger(reference, trigger);
    }

    /// The object is gone, or is no longer ours.
    pub(super) fn forget(&self, reference: &ObjectRef<K>) {
        let state = &mut *self.state();
        match state
            .members
            .get_mut(reference)
            .map(|member| &mut member.stage)
        {
            Some(Stage::Running {
                parked,
                is_forgotten,
            }) => {
                parked.clear();
                *is_forgotten = true;
                return;
            }
            Some(Stage::Waiting(ticket)) => _ = state.waiters.remove(ticket),
            _ => {}
        }
        state.members.remove(reference);
    }

    /// Lets no further reconcile start. The applier ends with the last one that is running.
    pub(super) fn close(&self) {
        self.is_closed.send_replace(true);
        let mut state = self.state();
        state.applier.close_channel();
        state.waiters.clear();
    }

    pub(super) async fn closed(&self) {
        // This fails only without a sender, and we hold one.
        let _ = self
            .is_closed
            .subscribe()
            .wait_for(|is_closed| *is_closed)
            .await;
    }

    /// Takes a place in the line at once. The future gives `None` if the object is forgotten before its turn.
    pub(super) fn wait_for_slot(
        &self,
        reference: ObjectRef<K>,
    ) -> impl Future<Output = Option<Slot<K>>> + use<K> {
        let (admit, admitted) = oneshot::channel();
        if !*self.is_closed.borrow() {
            self.state().line_up(reference, admit);
            self.admit_waiters();
        }
        async { admitted.await.ok() }
    }

    fn admit_waiters(&self) {
        // The lock is not held for the sending, since a slot that nobody takes is dropped.
        loop {
            let Some((waiter, own_writes)) = self.state().start_next() else {
                return;
            };
            let _ = waiter.admit.send(Slot {
                lineup: self.clone(),
                reference: waiter.reference,
                own_writes,
                counts_as_slow: waiter.is_slow,
                is_overdue: false,
            });
        }
    }
}

impl<K: Reconciled> State<K> {
    fn trigger(&mut self, reference: &ObjectRef<K>, mut trigger: Trigger) {
        let member = self.members.entry(reference.clone()).or_default();
        if trigger
            .cause
            .as_ref()
            .is_some_and(|cause| member.own_writes.take(cause))
        {
            return;
        }
        match &mut member.stage {
            Stage::Running {
                parked,
                is_forgotten,
            } => {
                *is_forgotten = false;
                if parked.len() >= MOST_PARKED {
                    parked.clear();
                    trigger = Trigger {
                        urgency: Urgency::Change,
                        cause: None,
                    };
                }
                parked.push(trigger);
                return;
            }
            Stage::Waiting(ticket) => {
                if trigger.urgency < ticket.urgency
                    && let Some(waiter) = self.waiters.remove(ticket)
                {
                    self.last_number += 1;
                    *ticket = Ticket {
                        urgency: trigger.urgency,
                        number: self.last_number,
                    };
                    self.waiters.insert(*ticket, waiter);
                }
                return;
            }
            Stage::Triggered(urgency) => *urgency = trigger.urgency.min(*urgency),
            Stage::Idle => member.stage = Stage::Triggered(trigger.urgency),
        }
        // This fails only once the lineup is closed.
        let _ = self.applier.unbounded_send(reference.clone());
    }

    fn line_up(&mut self, reference: ObjectRef<K>, admit: oneshot::Sender<Slot<K>>) {
        let member = self.members.entry(reference.clone()).or_default();
        let urgency = match member.stage {
            Stage::Triggered(urgency) => urgency,
            _ => Urgency::Routine,
        };
        self.last_number += 1;
        let ticket = Ticket {
            urgency,
            number: self.last_number,
        };
        member.stage = Stage::Waiting(ticket);
        let is_slow = member.is_slow;
        self.waiters.insert(
            ticket,
            Waiter {
                reference,
                is_slow,
                admit,
            },
        );
    }

    /// Objects that are known to be slow get half of the slots at most, so that they cannot starve the others.
    fn start_next(&mut self) -> Option<(Waiter<K>, OwnWrites)> {
        if self.running >= self.limit {
            return None;
        }
        let admits_slow = self.running_slow < self.limit.div_ceil(2);
        let (&ticket, _) = self
            .waiters
            .iter()
            .find(|(_, waiter)| admits_slow || !waiter.is_slow)?;
        let waiter = self.waiters.remove(&ticket)?;
        self.running += 1;
        self.running_slow += usize::from(waiter.is_slow);
        let member = self.members.entry(waiter.reference.clone()).or_default();
        member.stage = Stage::Running {
            parked: Vec::new(),
            is_forgotten: false,
        };
        Some((waiter, member.own_writes.clone()))
    }

    fn end_run(&mut self, reference: &ObjectRef<K>, was_slow: bool) {
        let Some(member) = self.members.get_mut(reference) else {
            return;
        };
        member.is_slow = was_slow;
        match mem::take(&mut member.stage) {
            Stage::Running {
                is_forgotten: true, ..
            } => _ = self.members.remove(reference),
            Stage::Running { parked, .. } => {
                for trigger in parked {
                    self.trigger(reference, trigger);
                }
            }
            _ => {}
        }
    }
}

impl<K: Reconciled> Slot<K> {
    /// The reconcile has passed its time limit. Another object may start, but this one not until the slot is dropped.
    pub(super) fn mark_overdue(&mut self) {
        let mut state = self.lineup.state();
        state.running -= usize::from(!self.is_overdue);
        state.running_slow += usize::from(!self.counts_as_slow);
        drop(state);
        self.is_overdue = true;
        self.counts_as_slow = true;
        self.lineup.admit_waiters();
    }
}

impl<K: Reconciled> Drop for Slot<K> {
    fn drop(&mut self) {
        let mut state = self.lineup.state();
        state.running -= usize::from(!self.is_overdue);
        state.running_slow -= usize::from(self.counts_as_slow);
        state.end_run(&self.reference, self.is_overdue);
        drop(state);
        self.lineup.admit_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures::{
        FutureExt,
        channel::mpsc::{UnboundedReceiver, unbounded},
    };
    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;

    fn lineup_of(limit: u16) -> (Lineup<ConfigMap>, UnboundedReceiver<ObjectRef<ConfigMap>>) {
        let (sender, told) = unbounded();
        let lineup = Lineup::new(sender);
        lineup.set_limit(limit);
        (lineup, told)
    }

    fn slot_for(lineup: &Lineup<ConfigMap>, name: &str) -> Slot<ConfigMap> {
        lineup
            .wait_for_slot(ObjectRef::new(name))
            .now_or_never()
            .unwrap()
            .unwrap()
    }

    #[test]
    fn a_change_moves_a_waiting_object_to_the_front() {
        let (lineup, _told) = lineup_of(1);
        let running = slot_for(&lineup, "running");
        let mut routine = lineup.wait_for_slot(ObjectRef::new("routine")).boxed();
        let changed = lineup.wait_for_slot(ObjectRef::new("changed"));
        lineup.trigger(
            &ObjectRef::new("changed"),
            Trigger {
                urgency: Urgency::Change,
                cause: None,
            },
        );

        drop(running);
        assert!((&mut routine).now_or_never().is_none());
        drop(changed.now_or_never().unwrap());
        assert!(routine.now_or_never().is_some());
    }

    #[test]
    fn an_event_that_overtakes_the_answer_to_our_write_triggers_nothing() {
        let (lineup, mut told) = lineup_of(1);
        let event_of = |uid| Trigger {
            urgency: Urgency::Change,
            cause: Some(Sighting::of_deleted(uid)),
        };
        for (uid, is_news) in [("ours", false), ("theirs", true)] {
            let slot = slot_for(&lineup, "a");
            lineup.trigger(&ObjectRef::new("a"), event_of(uid));
            slot.own_writes.add(Sighting::of_deleted("ours"));
            drop(slot);
            assert_eq!(told.try_recv().is_ok(), is_news, "{uid}");
        }
    }

    #[test]
    fn slow_objects_leave_half_of_the_slots_to_the_others() {
        let (lineup, _told) = lineup_of(2);
        for name in ["slow-1", "slow-2"] {
            slot_for(&lineup, name).mark_overdue();
        }
        let first = slot_for(&lineup, "slow-1");
        let mut second = lineup.wait_for_slot(ObjectRef::new("slow-2")).boxed();
        drop(slot_for(&lineup, "quick"));
        assert!((&mut second).now_or_never().is_none());
        drop(first);
        assert!(second.now_or_never().is_some());
    }
}
