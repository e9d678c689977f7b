use std::collections::BTreeMap;

use super::{
    Condition, ConditionKind, Desired, Event, ManagementPolicy, Outcome, Reason, outcome::RETRY,
};

/// Which of a target's switches to set, and how that went. A switch is ours only under Enforce, and only
/// if the spec sets it.
#[derive(Debug)]
#[doc(hidden)]
pub struct SwitchPlan<'a> {
    switches: BTreeMap<&'a str, Switch>,
}

#[derive(Debug)]
struct Switch {
    wanted: Option<bool>,
    is_ours: bool,
    state: Result<bool, String>,
    was_set: bool,
}

impl<'a> SwitchPlan<'a> {
    /// Compares the desired switches with the target's, or with why those could not be read. A switch that
    /// the target does not list is off.
    pub fn new(
        policy: ManagementPolicy,
        desired: &'a Desired,
        live: &Result<BTreeMap<String, bool>, String>,
    ) -> Self {
        let switches = desired.switches.iter().map(|(name, wanted)| {
            let state = live
                .as_ref()
                .map(|live| live.get(name) == Some(&true))
                .map_err(String::clone);
            let is_ours = policy == ManagementPolicy::Enforce && wanted.is_some();
            (
                name.as_str(),
                Switch {
                    wanted: *wanted,
                    is_ours,
                    state,
                    was_set: false,
                },
            )
        });
        Self {
            switches: switches.collect(),
        }
    }

    /// The switches to set, each with its new state.
    pub fn changes(&self) -> Vec<(&'a str, bool)> {
        let ours = self.switches.iter().filter(|(_, switch)| switch.is_ours);
        ours.filter_map(|(name, switch)| {
            Some((
                *name,
                switch.wanted.filter(|wanted| switch.state == Ok(!wanted))?,
            ))
        })
        .collect()
    }

    /// Notes the state of a switch after it was set, or why that failed.
    pub fn set(&mut self, name: &str, state: Result<bool, String>) {
        if let Some(switch) = self.switches.get_mut(name) {
            (switch.was_set, switch.state) = (state.is_ok(), state);
        }
    }
}

impl Outcome {
    /// Adds the state of each switch.
    #[doc(hidden)]
    pub fn report_switches(&mut self, plan: SwitchPlan<'_>) {
        let left_before = std::mem::take(&mut self.record.switches);
        for (name, switch) in plan.switches {
            let condition = |status, reason, message| {
                Condition::new(ConditionKind::SwitchedOn, status, reason, message)
            };
            let left = switch
                .state
                .as_ref()
                .ok()
                .or(left_before.get(name))
                .filter(|_| switch.is_ours);
            self.record
                .switches
                .extend(left.map(|on| (name.to_owned(), *on)));
            let condition = match switch.state {
                Err(problem) => {
                    self.look_within(RETRY);
                    condition(None, Reason::Unavailable, problem)
                }
                Ok(on) => {
                    let state = format!("{name} is {}", if on { "on" } else { "off" });
                    self.events.extend(switch.was_set.then(|| {
                        match left_before.get(name) == Some(&on) {
                            true => Event::warning(
                                Reason::Drifted,
                                format!("someone else switched {name}; {state} again"),
                            ),
                            false => Event::normal(Reason::Synced, &state),
                        }
                    }));
                    match switch.wanted {
                        _ if switch.is_ours => condition(Some(on), Reason::Synced, state),
                        Some(wanted) if wanted != on => condition(
                            Some(on),
                            Reason::NotManaged,
                            format!("{state}, although the spec says otherwise"),
                        ),
                        _ => condition(Some(on), Reason::NotManaged, state),
                    }
                }
            };
            self.switches.insert(name.to_owned(), condition);
        }
    }
}
