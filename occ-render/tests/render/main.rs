//! The formats, through the public API.
#![cfg(test)]

mod conformance;
mod dialects;
mod formats;
mod formats_with_python;
mod golden;
mod indirect_changes;
#[cfg(target_os = "linux")]
mod limits;
mod loose_names;
mod misread_values;
mod olm;
mod one_file;
mod order_and_spelling;
mod parameters;
mod placeholders;
mod programs;
mod spec_overrides;
mod xml;
mod yaml_documents;
