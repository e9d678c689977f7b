//! Faults for chosen calls.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use occ_driver_memory::{DriverFault, Faults};

/// Counts the calls to some drivers, and gives each the fault that was planned for it.
#[derive(Clone)]
pub(crate) struct Schedule(Arc<Mutex<Plan>>);

#[derive(Default)]
struct Plan {
    calls: usize,
    writes: usize,
    /// The key is the number of calls that come before the faulty one.
    by_call: BTreeMap<usize, DriverFault>,
    on_next_write: Option<DriverFault>,
    is_outage: bool,
}

impl Plan {
    fn take_fault(&mut self, is_write: bool) -> Option<DriverFault> {
        let mut fault = self.by_call.remove(&self.calls);
        self.calls += 1;
        self.writes += usize::from(is_write);
        if fault.is_none() && is_write {
            fault = self.on_next_write.take();
        }
        if self.is_outage {
            return Some(DriverFault::Unavailable);
        }
        fault
    }
}

impl Schedule {
    pub(crate) fn of(faults: &Faults) -> Self {
        let plan = Arc::new(Mutex::new(Plan::default()));
        let shared = plan.clone();
        faults.inject(move |is_write| shared.lock().unwrap().take_fault(is_write));
        Self(plan)
    }

    /// Lets `calls` more calls through, and gives the one after them this fault.
    pub(crate) fn after(&self, calls: usize, fault: DriverFault) {
        let mut plan = self.0.lock().unwrap();
        let position = plan.calls + calls;
        plan.by_call.insert(position, fault);
    }

    pub(crate) fn on_next_write(&self, fault: DriverFault) {
        self.0.lock().unwrap().on_next_write = Some(fault);
    }

    pub(crate) fn set_outage(&self, is_outage: bool) {
        self.0.lock().unwrap().is_outage = is_outage;
    }

    /// Forgets the planned faults, and ends an outage.
    pub(crate) fn clear(&self) {
        let mut plan = self.0.lock().unwrap();
        plan.by_call.clear();
        plan.on_next_write = None;
        plan.is_outage = false;
    }

    pub(crate) fn calls(&self) -> usize {
        self.0.lock().unwrap().calls
    }

    pub(crate) fn writes(&self) -> usize {
        self.0.lock().unwrap().writes
    }
}
