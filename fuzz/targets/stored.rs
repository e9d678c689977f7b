//! A stored ConfigMap that reads can be updated, and then reads as ours. The input's lines are the generation, the
//! creation time, the stamp and the document.
#![no_main]

use occ_driver::{
    configuration::{Authorship, Configuration, Key, Put, PutMode, openclaw},
    occ_core::management::Version,
};

libfuzzer_sys::fuzz_target!(|input: &str| occ_fuzz::check_at_each_size(input, property));

const ANNOTATIONS: [&str; 3] = [
    "openclaw.dev/configuration-generation",
    "openclaw.dev/configuration-created-at",
    "occ.dev/stamp",
];

fn property(text: &str) {
    let layout = openclaw::layout().unwrap();
    let version = Version::new("1");
    let key = Key {
        tenant: "ns_a".parse().unwrap(),
        id: "cfg_a".parse().unwrap(),
    };
    let blank = Configuration::new(key.clone(), "agent".parse().unwrap(), serde_json::json!({}));
    let mut entry = layout
        .encode(&Put::new(blank, PutMode::Create), None)
        .unwrap();

    let mut lines = text.splitn(ANNOTATIONS.len() + 1, '\n');
    for name in ANNOTATIONS {
        if let Some(line) = lines.next() {
            entry.marks.annotations.insert(name.into(), line.into());
        }
    }
    if let Some(document) = lines.next() {
        entry.data.insert("openclaw.json".into(), document.into());
    }

    let Ok(stored) = layout.decode(&key, Some((&entry, &version))) else {
        return;
    };
    let Ok(next) = stored
        .configuration
        .next(stored.configuration.values.clone())
    else {
        return;
    };
    let update = Put::new(next.clone(), PutMode::Update(version.clone()));
    let updated = layout.encode(&update, Some((&entry, &version))).unwrap();
    let read = layout.decode(&key, Some((&updated, &version))).unwrap();
    assert_eq!(read.configuration, next);
    assert_eq!(read.authorship(), Authorship::Ours);
}
