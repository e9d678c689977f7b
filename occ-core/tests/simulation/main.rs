//! The delivery planner against a model of the workload controllers and the kubelet.
//!
//! `scripts/simulate` runs 10,000 stories, and plain `cargo test` the first 200 of them.
#![cfg(test)]

mod cluster;
mod disturbances;
mod files;
mod fleet;
mod gates;
mod holding;
mod narrow_cases;
mod operator;
mod planted_bugs;
mod rules;
mod run;

use occ_core::delivery::plan;
use proptest::prelude::*;
use testkit::arbitrary::seeded;

#[test]
fn the_rules_hold_in_every_story() {
    proptest!(seeded(200), |(story in disturbances::story())| {
        if let Err((violation, log)) = story.play(plan) {
            prop_assert!(false, "{:?}: {}\n{}", violation.rule, violation.what, log.join("\n"));
        }
    });
}
