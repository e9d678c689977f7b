//! Making chosen calls to the memory drivers fail.

use std::{
    fmt,
    sync::{Arc, Mutex},
    task::Poll,
};

use occ_driver::{Error, ErrorKind};

use crate::lock::lock;

/// One way for a call to go wrong. For a read, every fault but [`Stall`](Self::Stall) is simply unavailability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DriverFault {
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
///
/// ```
/// use occ::memory::driver::{DriverFault, MemoryMetadata, MemoryTarget};
///
/// let target = MemoryTarget::default();
/// let mut store = MemoryMetadata::new();
/// store.faults = target.faults.clone();
///
/// // Each write, to either of the two, is carried out and loses its answer.
/// target.faults.inject(|is_write| is_write.then_some(DriverFault::ReplyLost));
/// ```
#[derive(Clone, Default)]
pub struct Faults(Arc<Mutex<Plan>>);

#[derive(Default)]
struct Plan {
    choose: Option<Box<Chooser>>,
    late_calls: Vec<Box<dyn FnOnce() + Send>>,
}

type Chooser = dyn FnMut(bool) -> Option<DriverFault> + Send;

impl Faults {
    /// Has `choose` say of each further call what goes wrong with it, if anything. It is told whether the call is a write.
    pub fn inject(&self, choose: impl FnMut(bool) -> Option<DriverFault> + Send + 'static) {
        lock(&self.0).choose = Some(Box::new(choose));
    }

    /// Carries out the calls that got [`DriverFault::LandsLate`]. Their preconditions are checked now.
    pub fn land_late_calls(&self) {
        let late_calls = std::mem::take(&mut lock(&self.0).late_calls);
        for call in late_calls {
            call();
        }
    }

    async fn next_fault(&self, is_write: bool) -> Option<DriverFault> {
        // A real call lets other tasks run, which is what makes races show in tests.
        yield_once().await;
        lock(&self.0).choose.as_mut()?(is_write)
    }

    /// Runs a call that reads the state, unless a fault is planned for it.
    pub(crate) async fn read<S, T>(
        &self,
        state: &Mutex<S>,
        call: impl FnOnce(&S) -> Result<T, Error>,
    ) -> Result<T, Error> {
        match self.next_fault(false).await {
            None => call(&lock(state)),
            Some(DriverFault::Stall) => std::future::pending().await,
            Some(_) => Err(injected(ErrorKind::Unavailable)),
        }
    }

    /// Runs a call that changes the state, as far as its fault allows.
    pub(crate) async fn write<S: Send + 'static, T>(
        &self,
        state: &Arc<Mutex<S>>,
        call: impl FnOnce(&mut S) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let Some(fault) = self.next_fault(true).await else {
            return call(&mut lock(state));
        };
        match fault {
            DriverFault::Unavailable => return Err(injected(ErrorKind::Unavailable)),
            DriverFault::RequestLost => {}
            DriverFault::ReplyLost => {
                let _ = call(&mut lock(state));
            }
            DriverFault::LandsLate => {
                let state = Arc::clone(state);
                lock(&self.0).late_calls.push(Box::new(move || {
                    let _ = call(&mut lock(&state));
                }));
            }
            DriverFault::Stall => {
                let _ = call(&mut lock(state));
                std::future::pending::<()>().await;
            }
        }
        Err(injected(ErrorKind::OutcomeUnknown))
    }
}

/// Lets other tasks run once, under any async runtime.
async fn yield_once() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| {
        if has_yielded {
            return Poll::Ready(());
        }
        has_yielded = true;
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

fn injected(kind: ErrorKind) -> Error {
    Error::new(kind, "an injected fault")
}

impl fmt::Debug for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Faults").finish_non_exhaustive()
    }
}
