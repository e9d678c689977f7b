//! The traits' behaviour and the services over them, on the memory drivers.
#![cfg(test)]

mod abilities;
mod admission;
mod configurations;
mod conformance;
mod crashes;
mod layouts;
mod policies;
mod policy_properties;
mod samples;
mod schedule;
mod world;
