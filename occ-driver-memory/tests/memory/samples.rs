//! What the tests of Configurations share.

use occ_core::model::Kind;
use occ_driver::configuration::{Entry, Key, openclaw};
use occ_driver_memory::MemoryConfigurations;

pub(crate) fn driver() -> MemoryConfigurations {
    MemoryConfigurations::new(openclaw::layout().unwrap())
}

pub(crate) fn key(id: &str) -> Key {
    let id = format!("cfg_{id}");
    Key {
        tenant: "ns_a".parse().unwrap(),
        id: id.parse().unwrap(),
    }
}

pub(crate) fn agent() -> Kind {
    "agent".parse().unwrap()
}

/// Replaces the document in an object of [`driver`].
pub(crate) fn set_text(entry: &mut Entry, text: &str) {
    entry.data.insert("openclaw.json".into(), text.into());
}
