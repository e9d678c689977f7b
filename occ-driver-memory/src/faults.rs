use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use occ_driver::{Error, ErrorKind};

/// One way for a call to go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The call fails, and does nothing.
    Unavailable,
    /// The call does nothing, and the caller cannot know that.
    RequestLost,
    /// The call is carried out, and the caller cannot know that.
    ReplyLost,
    /// The caller gives up, and the call is carried out later, at [`Faults::land_late_calls`].
    LandsLate,
    /// The call is carried out, and never answers. Drop the caller's future to simulate a crash.
    Stall,
}

/// Plans faults for the calls to memory drivers. Clones share the plan, so one can span several drivers.
#[derive(Clone, Default)]
pub struct Faults(Arc<Mutex<Plan>>);

#[derive(Default)]
struct Plan {
    calls: usize,
    by_call: BTreeMap<usize, Fault>,
    on_next_write: Option<Fault>,
    outage: bool,
    late: Vec<Box<dyn FnOnce() + Send>>,
}

/// A panic elsewhere cannot leave the state half changed, so a poisoned lock is still good.
pub(crate) fn lock<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Faults {
    /// No faults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets `calls` more calls through, and gives the one after them this fault.
    pub fn after(&self, calls: usize, fault: Fault) {
        let mut plan = lock(&self.0);
        let position = plan.calls + calls;
        plan.by_call.insert(position, fault);
    }

    /// Gives this fault to the next call that would change something.
    pub fn on_next_write(&self, fault: Fault) {
        lock(&self.0).on_next_write = Some(fault);
    }

    /// Starts or ends an outage, in which every call is [`Unavailable`](Fault::Unavailable).
    pub fn set_outage(&self, outage: bool) {
        lock(&self.0).outage = outage;
    }

    /// Forgets the planned faults, and ends an outage. Late calls stay on their way.
    pub fn clear(&self) {
        let mut plan = lock(&self.0);
        (plan.by_call, plan.on_next_write, plan.outage) = Default::default();
    }

    /// Carries out the calls that got [`Fault::LandsLate`]. Their preconditions are checked now.
    pub fn land_late_calls(&self) {
        let late = std::mem::take(&mut lock(&self.0).late);
        late.into_iter().for_each(|call| call());
    }

    /// How many calls there have been.
    pub fn calls(&self) -> usize {
        lock(&self.0).calls
    }

    async fn next(&self, writes: bool) -> Option<Fault> {
        // A real call lets other tasks run, which is what makes races show in tests.
        let mut yielded = false;
        std::future::poll_fn(|context| match std::mem::replace(&mut yielded, true) {
            true => std::task::Poll::Ready(()),
            false => {
                context.waker().wake_by_ref();
                std::task::Poll::Pending
            }
        })
        .await;
        let mut plan = lock(&self.0);
        let position = plan.calls;
        plan.calls += 1;
        let planned = plan
            .by_call
            .remove(&position)
            .or_else(|| plan.on_next_write.take_if(|_| writes));
        if plan.outage {
            Some(Fault::Unavailable)
        } else {
            planned
        }
    }

    pub(crate) async fn read<S, T>(
        &self,
        state: &Mutex<S>,
        call: impl FnOnce(&S) -> Result<T, Error>,
    ) -> Result<T, Error> {
        match self.next(false).await {
            None => call(&lock(state)),
            Some(Fault::Stall) => std::future::pending().await,
            Some(_) => Err(injected(ErrorKind::Unavailable)),
        }
    }

    pub(crate) async fn write<S: Send + 'static, T>(
        &self,
        state: &Arc<Mutex<S>>,
        call: impl FnOnce(&mut S) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        match self.next(true).await {
            None => return call(&mut lock(state)),
            Some(Fault::Unavailable) => return Err(injected(ErrorKind::Unavailable)),
            Some(Fault::RequestLost) => {}
            Some(Fault::ReplyLost) => _ = call(&mut lock(state)),
            Some(Fault::LandsLate) => {
                let state = Arc::clone(state);
                lock(&self.0)
                    .late
                    .push(Box::new(move || _ = call(&mut lock(&state))));
            }
            Some(Fault::Stall) => {
                _ = call(&mut lock(state));
                std::future::pending::<()>().await;
            }
        }
        Err(injected(ErrorKind::OutcomeUnknown))
    }
}

fn injected(kind: ErrorKind) -> Error {
    Error::new(kind, "an injected fault")
}

impl fmt::Debug for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Faults")
            .field("calls", &self.calls())
            .finish_non_exhaustive()
    }
}
