//! The formats and the OpenStack profile, through the public API.
#![cfg(test)]

mod backends;
mod catalogues;
mod connections;
mod domains;
mod formats;
mod formats_with_python;
mod golden;
#[cfg(target_os = "linux")]
mod limits;
mod logging;
mod missing_files;
mod olm;
mod overrides;
mod places;
mod policy;
mod routes;
mod services;
