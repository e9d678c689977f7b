//! The six services and oslo, through the public API.
#![cfg(test)]

mod backends;
mod catalogues;
mod connections;
mod domains;
mod golden;
#[cfg(target_os = "linux")]
mod limits;
mod logging;
mod missing_files;
mod overrides;
mod places;
mod policy;
mod routes;
mod services;
