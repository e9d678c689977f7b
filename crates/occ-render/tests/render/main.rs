//! The formats and the OpenStack profile, through the public API.
#![cfg(test)]

mod formats;
mod formats_with_python;
mod golden;
#[cfg(target_os = "linux")]
mod limits;
mod olm;
mod overrides;
mod policy;
mod services;
