//! Switches: on-off states that a target keeps beside its document, such as a pause.

use std::collections::BTreeMap;

use occ_core::management::{
    Condition, ConditionKind, Desired, Event, ManagementPolicy, Outcome, Reason,
};

use super::RETRY;

/// Which of a target's switches to set, and how that went. A switch is ours only under Enforce, and only
/// if the spec sets it.
#[derive(Debug)]
pub(super) struct SwitchPlan<'a> {
    switches: BTreeMap<&'a str, Switch>,
}

#[derive(Debug)]
struct Switch {
    wanted: Option<bool>,
    is_ours: bool,
    /// Whether it is on, or why that is not known.
    state: Result<bool, String>,
    /// Whether this pass has set it.
    was_set: bool,
}

impl Switch {
    fn condition(&self, name: &str) -> Condition {
        let kind = ConditionKind::SwitchedOn;
        let is_on = match &self.state {
            Ok(is_on) => *is_on,
            Err(problem) => return Condition::new(kind, None, Reason::Unavailable, problem),
        };
        let mut message = describe(name, is_on);
        if self.is_ours {
            return Condition::new(kind, is_on, Reason::Synced, message);
        }
        if self.wanted == Some(!is_on) {
            message +=
                ", although the spec says otherwise; only the management policy Enforce sets it";
        }
        Condition::new(kind, is_on, Reason::NotManaged, message)
    }
}

fn describe(name: &str, is_on: bool) -> String {
    format!("{name} is {}", if is_on { "on" } else { "off" })
}

/// The event for a switch that was just set. If we had left it so before, someone else has switched it.
fn event_for_setting(name: &str, is_on: bool, left_before: Option<bool>) -> Event {
    let state = describe(name, is_on);
    if left_before == Some(is_on) {
        let message =
            format!("someone else switched {name}; {state} again, so make the change in the spec");
        Event::warning(Reason::Drifted, message)
    } else {
        Event::normal(Reason::Synced, state)
    }
}

impl<'a> SwitchPlan<'a> {
    /// Compares the desired switches with the target's, or with why those could not be read. A switch that
    /// the target does not list is off.
    pub(super) fn new(
        policy: ManagementPolicy,
        desired: &'a Desired,
        live: &Result<BTreeMap<String, bool>, String>,
    ) -> Self {
        let mut switches = BTreeMap::new();
        for (name, wanted) in &desired.switches {
            let state = match live {
                Ok(live) => Ok(live.get(name) == Some(&true)),
                Err(problem) => Err(problem.clone()),
            };
            let switch = Switch {
                wanted: *wanted,
                is_ours: policy == ManagementPolicy::Enforce && wanted.is_some(),
                state,
                was_set: false,
            };
            switches.insert(name.as_str(), switch);
        }
        Self { switches }
    }

    /// The switches to set, each with its new state.
    pub(super) fn changes(&self) -> Vec<(&'a str, bool)> {
        let mut changes = Vec::new();
        for (name, switch) in &self.switches {
            if switch.is_ours
                && let Some(wanted) = switch.wanted
                && switch.state == Ok(!wanted)
            {
                changes.push((*name, wanted));
            }
        }
        changes
    }

    /// Notes the state of a switch after it was set, or why that failed.
    pub(super) fn set(&mut self, name: &str, state: Result<bool, String>) {
        if let Some(switch) = self.switches.get_mut(name) {
            switch.was_set = state.is_ok();
            switch.state = state;
        }
    }

    /// Adds the state of each switch.
    pub(super) fn report_in(self, outcome: &mut Outcome) {
        let earlier = std::mem::take(&mut outcome.record_mut().switches);
        for (name, switch) in self.switches {
            let left_before = earlier.get(name).copied();
            let last_known = match switch.state {
                Ok(is_on) => {
                    if switch.was_set {
                        outcome
                            .events
                            .push(event_for_setting(name, is_on, left_before));
                    }
                    Some(is_on)
                }
                Err(_) => {
                    outcome.next_look = outcome.next_look.min(RETRY);
                    left_before
                }
            };
            if switch.is_ours
                && let Some(is_on) = last_known
            {
                outcome.record_mut().switches.insert(name.to_owned(), is_on);
            }
            outcome
                .switches
                .insert(name.to_owned(), switch.condition(name));
        }
    }
}
