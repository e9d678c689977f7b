//! Which of a controller's objects is reconciled next.
//!
//! kube's queue has no priorities, so this one takes its place. But an `Action` is opaque, and only kube's
//! `applier` can tell when it asks for the next reconcile. So the applier serves as an alarm clock. It is told of
//! each trigger and of each reconcile's action. It "rings" when an object is due, by calling
//! [`ReconcileQueue::ring`] in place of a reconcile function.
//!
//! An object goes through the [`Stage`]s in order, and back to the first.

use std::{
    collections::{BTreeMap, HashMap},
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::Ordering},
};

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use kube::runtime::{controller::Action, reflector::ObjectRef};
use tokio::sync::watch;

use super::{Reconciled, right_of_way::RightOfWay, status::QueueLength};
use crate::cache::{ObjectVersion, OwnWrites};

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
    /// The version whose event has caused it. If the object's own pass wrote that, the trigger is dropped.
    pub(super) cause: Option<ObjectVersion>,
}

/// A place in the queue. Tickets are compared by their fields in this order, and the lowest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    urgency: Urgency,
    round: u64,
    number: u64,
}

/// Namespaces take turns within one urgency, so that one tenant's many objects do not keep another's waiting.
#[derive(Default)]
struct Rounds {
    /// The round of the object that started last.
    current: u64,
    /// By namespace, the last round in which it has an object.
    booked: HashMap<Option<String>, u64>,
}

impl Rounds {
    fn book(&mut self, namespace: &Option<String>) -> u64 {
        let booked = self.booked.entry(namespace.clone()).or_default();
        *booked = self.current.max(*booked) + 1;
        *booked
    }

    fn advance_to(&mut self, round: u64) {
        if round > self.current {
            self.current = round;
            self.booked.retain(|_, booked| *booked > round);
        }
    }
}

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    /// The alarm clock has been told, and has not rung yet.
    Triggered(Urgency),
    /// It is due, and waits for a slot.
    Waiting(Ticket),
    Running {
        /// The triggers that came meanwhile. An event may arrive before the answer to the write that
        /// caused it, so only at the end is it known which of them the reconcile has caused itself.
        parked: Vec<Trigger>,
        /// The object has gone meanwhile.
        is_forgotten: bool,
    },
}

#[derive(Default)]
struct QueuedObject {
    stage: Stage,
    own_writes: OwnWrites,
    /// What its last reconcile has asked for, until the alarm clock has fetched that.
    action: Option<Action>,
    /// Its last reconcile has passed the time limit.
    is_slow: bool,
}

struct State<K: Reconciled> {
    objects: HashMap<ObjectRef<K>, QueuedObject>,
    waiting: BTreeMap<Ticket, ObjectRef<K>>,
    rounds: BTreeMap<Urgency, Rounds>,
    last_number: u64,
    /// How many reconciles may run at once.
    limit: usize,
    /// The reconciles that count against the limit, which overdue ones do not.
    running: usize,
    /// The reconciles that are overdue, or whose object's last one was.
    running_slow: usize,
    alarm_clock: UnboundedSender<ObjectRef<K>>,
}

#[derive(Clone)]
pub(super) struct ReconcileQueue<K: Reconciled> {
    state: Arc<Mutex<State<K>>>,
    slots: UnboundedSender<Slot<K>>,
    is_closed: watch::Sender<bool>,
    pub(super) right_of_way: RightOfWay,
    /// How many objects waited when slots were last given out.
    pub(super) length: QueueLength,
}

/// What comes out of a queue. Both streams end when it is closed.
pub(super) struct QueueOutputs<K: Reconciled> {
    pub(super) for_the_alarm_clock: UnboundedReceiver<ObjectRef<K>>,
    pub(super) slots: UnboundedReceiver<Slot<K>>,
}

/// The right to reconcile one object now. Dropping it lets the next one in.
pub(super) struct Slot<K: Reconciled> {
    queue: ReconcileQueue<K>,
    pub(super) reference: ObjectRef<K>,
    pub(super) urgency: Urgency,
    pub(super) own_writes: OwnWrites,
    /// The worker sets this when the reconcile has ended.
    pub(super) action: Action,
    counts_as_slow: bool,
    is_overdue: bool,
}

impl<K: Reconciled> ReconcileQueue<K> {
    pub(super) fn new(right_of_way: RightOfWay) -> (Self, QueueOutputs<K>) {
        let (alarm_clock, for_the_alarm_clock) = unbounded();
        let (slot_sender, slots) = unbounded();
        let state = State {
            objects: HashMap::new(),
            waiting: BTreeMap::new(),
            rounds: BTreeMap::new(),
            last_number: 0,
            limit: usize::MAX,
            running: 0,
            running_slow: 0,
            alarm_clock,
        };
        let queue = Self {
            state: Arc::new(Mutex::new(state)),
            slots: slot_sender,
            is_closed: watch::Sender::new(false),
            right_of_way,
            length: QueueLength::default(),
        };
        let outputs = QueueOutputs {
            for_the_alarm_clock,
            slots,
        };
        (queue, outputs)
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
        self.admit_waiters();
    }

    /// The alarm clock calls this when an object is due. The answer sets its next alarm for that object.
    pub(super) fn ring(&self, reference: &ObjectRef<K>) -> Action {
        let action = self.state().ring(reference);
        self.admit_waiters();
        action.unwrap_or_else(Action::await_change)
    }

    /// The object is gone, or is no longer ours.
    pub(super) fn forget(&self, reference: &ObjectRef<K>) {
        let state = &mut *self.state();
        match state
            .objects
            .get_mut(reference)
            .map(|object| &mut object.stage)
        {
            Some(Stage::Running {
                parked,
                is_forgotten,
            }) => {
                parked.clear();
                *is_forgotten = true;
                return;
            }
            Some(Stage::Waiting(ticket)) => {
                state.waiting.remove(ticket);
            }
            _ => {}
        }
        state.objects.remove(reference);
    }

    /// Lets no further reconcile start.
    pub(super) fn close(&self) {
        self.is_closed.send_replace(true);
        self.slots.close_channel();
        self.state().alarm_clock.close_channel();
    }

    pub(super) async fn closed(&self) {
        // This fails only without a sender, and we hold one.
        let _ = self
            .is_closed
            .subscribe()
            .wait_for(|is_closed| *is_closed)
            .await;
    }

    /// Gives out a slot for each waiting object that may start now.
    pub(super) fn admit_waiters(&self) {
        while !self.slots.is_closed() {
            let mut state = self.state();
            let Some((ticket, reference)) = state.take_next(self.right_of_way.is_claimed()) else {
                self.length.store(state.waiting.len(), Ordering::Relaxed);
                return;
            };
            let object = state.objects.entry(reference.clone()).or_default();
            object.stage = Stage::Running {
                parked: Vec::new(),
                is_forgotten: false,
            };
            let slot = Slot {
                queue: self.clone(),
                reference,
                urgency: ticket.urgency,
                own_writes: object.own_writes.clone(),
                action: Action::await_change(),
                counts_as_slow: object.is_slow,
                is_overdue: false,
            };
            state.running += 1;
            if slot.counts_as_slow {
                state.running_slow += 1;
            }
            // A slot that nobody takes is dropped, which needs the lock.
            drop(state);
            let _ = self.slots.unbounded_send(slot);
        }
    }
}

impl<K: Reconciled> State<K> {
    fn tell_alarm_clock(&self, reference: &ObjectRef<K>) {
        // This fails only once the queue is closed.
        let _ = self.alarm_clock.unbounded_send(reference.clone());
    }

    fn trigger(&mut self, reference: &ObjectRef<K>, mut trigger: Trigger) {
        let object = self.objects.entry(reference.clone()).or_default();
        if let Some(cause) = &trigger.cause
            && object.own_writes.take(cause)
        {
            return;
        }
        match &mut object.stage {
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
            }
            Stage::Waiting(ticket) if trigger.urgency < ticket.urgency => {
                self.waiting.remove(ticket);
                self.enqueue(reference, trigger.urgency);
            }
            Stage::Waiting(_) => {}
            Stage::Triggered(urgency) => {
                *urgency = trigger.urgency.min(*urgency);
                self.tell_alarm_clock(reference);
            }
            Stage::Idle => {
                object.stage = Stage::Triggered(trigger.urgency);
                self.tell_alarm_clock(reference);
            }
        }
    }

    fn ring(&mut self, reference: &ObjectRef<K>) -> Option<Action> {
        let object = self.objects.get_mut(reference)?;
        let action = object.action.take();
        match object.stage {
            Stage::Triggered(urgency) => self.enqueue(reference, urgency),
            // We woke the alarm clock only to hand it the last reconcile's action.
            Stage::Idle if action.is_some() => return action,
            // The time that an action has asked for is up.
            Stage::Idle => self.enqueue(reference, Urgency::Routine),
            Stage::Waiting(_) | Stage::Running { .. } => {}
        }
        None
    }

    fn enqueue(&mut self, reference: &ObjectRef<K>, urgency: Urgency) {
        self.last_number += 1;
        let rounds = self.rounds.entry(urgency).or_default();
        let ticket = Ticket {
            urgency,
            round: rounds.book(&reference.namespace),
            number: self.last_number,
        };
        self.objects.entry(reference.clone()).or_default().stage = Stage::Waiting(ticket);
        self.waiting.insert(ticket, reference.clone());
    }

    fn is_slow(&self, reference: &ObjectRef<K>) -> bool {
        self.objects
            .get(reference)
            .is_some_and(|object| object.is_slow)
    }

    /// Takes the first waiting object that may start. `gives_way` says that a user's change has the right of way.
    fn take_next(&mut self, gives_way: bool) -> Option<(Ticket, ObjectRef<K>)> {
        if self.running >= self.limit {
            return None;
        }
        // Slow objects get half of the slots at most, so that they cannot starve the others.
        let admits_slow = self.running_slow < self.limit.div_ceil(2);
        let (&ticket, _) = self
            .waiting
            .iter()
            .find(|(_, reference)| admits_slow || !self.is_slow(reference))?;
        // One may always run, so that a stream of changes starves nothing.
        if gives_way && ticket.urgency != Urgency::Change && self.running > 0 {
            return None;
        }
        self.rounds
            .entry(ticket.urgency)
            .or_default()
            .advance_to(ticket.round);
        self.waiting.remove_entry(&ticket)
    }

    fn end_run(&mut self, slot: &Slot<K>) {
        if !slot.is_overdue {
            self.running -= 1;
        }
        if slot.counts_as_slow {
            self.running_slow -= 1;
        }
        let Some(object) = self.objects.get_mut(&slot.reference) else {
            return;
        };
        let Stage::Running {
            parked,
            is_forgotten: false,
        } = mem::take(&mut object.stage)
        else {
            self.objects.remove(&slot.reference);
            return;
        };
        object.is_slow = slot.is_overdue;
        if slot.action != Action::await_change() {
            object.action = Some(slot.action.clone());
            self.tell_alarm_clock(&slot.reference);
        }
        for trigger in parked {
            self.trigger(&slot.reference, trigger);
        }
    }
}

impl<K: Reconciled> Slot<K> {
    /// The reconcile has passed its time limit. Another object may start, but this one not until the slot is dropped.
    pub(super) fn mark_overdue(&mut self) {
        let mut state = self.queue.state();
        if !self.is_overdue {
            state.running -= 1;
        }
        if !self.counts_as_slow {
            state.running_slow += 1;
        }
        drop(state);
        self.is_overdue = true;
        self.counts_as_slow = true;
        self.queue.admit_waiters();
    }
}

impl<K: Reconciled> Drop for Slot<K> {
    fn drop(&mut self) {
        self.queue.state().end_run(self);
        self.queue.admit_waiters();
    }
}

#[cfg(test)]
mod tests;
