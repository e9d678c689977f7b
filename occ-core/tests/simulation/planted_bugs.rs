//! A planner with a bug against one rule is caught by that rule.

use std::time::Duration;

use occ_core::delivery::{Lead, Look, Plan, Step, plan};
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use testkit::arbitrary::seeded;

use crate::{disturbances::story, rules::Rule, run::Planner};

#[track_caller]
fn assert_caught(rule: Rule, planner: Planner) {
    let mut runner = TestRunner::new(seeded(1));
    for _ in 0..1000 {
        let story = story().new_tree(&mut runner).unwrap().current();
        if story
            .play(planner)
            .is_err_and(|(violation, _)| violation.rule == rule)
        {
            return;
        }
    }
    panic!("no story breaks {rule:?}");
}

fn plan_of_changed(look: &Look, change: impl FnOnce(&mut Look)) -> Plan {
    let mut look = look.clone();
    change(&mut look);
    plan(&look)
}

#[test]
fn asking_all_pods_at_once_is_caught() {
    assert_caught(Rule::ABadChangeCostsOnePod, |look| {
        let mut plan = plan(look);
        for step in plan.steps.clone() {
            let Step::Ask {
                target,
                note,
                insists,
                ..
            } = step
            else {
                continue;
            };
            for pod in look.workloads.iter().flat_map(|workload| &workload.pods) {
                let (target, pod, note) = (target.clone(), pod.name.clone(), note.clone());
                plan.steps.push(Step::Nudge {
                    target: target.clone(),
                    pod: pod.clone(),
                    note: note.clone(),
                });
                plan.steps.push(Step::Ask {
                    target,
                    pod,
                    note,
                    insists,
                });
            }
        }
        plan
    });
}

#[test]
fn rolling_all_workloads_at_once_is_caught() {
    assert_caught(Rule::ABadChangeCostsOnePod, |look| {
        plan_of_changed(look, |look| look.lead = Lead::Nobody)
    });
}

#[test]
fn deleting_a_ready_pod_is_caught() {
    assert_caught(Rule::ReadyPodsGoOneAtATimeByEviction, |look| {
        let mut plan = plan(look);
        for step in &mut plan.steps {
            if let Step::Evict { pod, why } = step.clone() {
                *step = Step::Delete { pod, why };
            }
        }
        plan
    });
}

#[test]
fn overlooking_a_hold_is_caught() {
    assert_caught(Rule::HoldsHold, |look| {
        plan_of_changed(look, |look| {
            for pod in look
                .workloads
                .iter_mut()
                .flat_map(|workload| &mut workload.pods)
            {
                pod.is_held = false;
            }
        })
    });
}

#[test]
fn taking_a_written_copy_for_a_loaded_one_is_caught() {
    assert_caught(Rule::TheStatusIsTrue, |look| {
        plan_of_changed(look, |look| look.timing.reload_within = Duration::ZERO)
    });
}

#[test]
fn leaving_a_stuck_pod_is_caught() {
    assert_caught(Rule::ItComesToRest, |look| {
        plan_of_changed(look, |look| {
            for workload in &mut look.workloads {
                workload.waits_for_unready_pods = false;
            }
        })
    });
}

#[test]
fn overlooking_a_pod_that_is_behind_is_caught() {
    assert_caught(Rule::TheProgramHasItsSay, |look| {
        plan_of_changed(look, |look| look.skips_gate = true)
    });
}

#[test]
fn leaving_out_the_check_is_caught() {
    assert_caught(Rule::NoPodGetsWhatTheCheckRefuses, |look| {
        plan_of_changed(look, |look| look.wanted_checks.clear())
    });
}

#[test]
fn clearing_a_change_without_its_approval_is_caught() {
    assert_caught(Rule::NoRestartWithoutApproval, |look| {
        plan_of_changed(look, |look| look.holds.policy = Default::default())
    });
}
