//! Compiles and runs the Rust in the manual. The tests against real services are in `tests`.
#![allow(unexpected_cfgs, reason = "`scripts/compat` sets `released_manual`")]

#[cfg(all(doctest, released_manual))]
#[doc = include_str!(env!("OCC_RELEASED_MANUAL"))]
struct ReleasedManual;

#[cfg(all(doctest, not(released_manual)))]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../CONTRIBUTING.md")]
#[doc = include_str!("../../docs/admission.md")]
#[doc = include_str!("../../docs/clustered.md")]
#[doc = include_str!("../../docs/controllers.md")]
#[doc = include_str!("../../docs/delivery.md")]
#[doc = include_str!("../../docs/drift.md")]
#[doc = include_str!("../../docs/drivers.md")]
#[doc = include_str!("../../docs/formats.md")]
#[doc = include_str!("../../docs/guide.md")]
#[doc = include_str!("../../docs/holds.md")]
#[doc = include_str!("../../docs/layers.md")]
#[doc = include_str!("../../docs/openstack.md")]
#[doc = include_str!("../../docs/own-format.md")]
#[doc = include_str!("../../docs/parameters.md")]
#[doc = include_str!("../../docs/pass.md")]
#[doc = include_str!("../../docs/scope.md")]
#[doc = include_str!("../../docs/snapshots.md")]
#[doc = include_str!("../../docs/storage.md")]
struct Manual;
