//! The formats and the OpenStack profile, through the public API.
#![cfg(test)]

mod backends;
mod catalogues;
mod conformance;
mod connections;
mod dialects;
mod domains;
mod formats;
mod formats_with_python;
mod golden;
mod indirect_changes;
#[cfg(target_os = "linux")]
mod limits;
mod logging;
mod loose_names;
mod misread_values;
mod missing_files;
mod olm;
mod one_file;
mod order_and_spelling;
mod overrides;
mod parameters;
mod placeholders;
mod places;
mod policy;
mod programs;
mod routes;
mod services;
mod spec_overrides;
mod xml;
mod yaml_documents;
