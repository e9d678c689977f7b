//! A stored ConfigMap that reads can be updated, and then reads as ours. The input's lines are the generation, the
//! creation time, the stamp and the document.
#![no_main]

use occ_driver::{
    configuration::{Authorship, Configuration, Key, Put, PutMode, openclaw},
    occ_core::management::Version,
};

libfuzzer_sys::fuzz_target!(|input: &str| occ_fuzz::check_at_each_size(input, property));

fn property(text: &str) {
    let (layout, version) = (openclaw::layout().unwrap(), Version::new("1"));
    let key = Key::new("ns_a".parse().unwrap(), "cfg_a".parse().unwrap());
    let blank = Configuration::new(key.clone(), "agent".parse().unwrap(), serde_json::json!({}));
    let (mut entry, mut lines) = (
        layout
            .encode(&Put::new(blank, PutMode::Create), None)
            .unwrap(),
        text.splitn(4, '\n').map(String::from),
    );
    let annotations = [
        "openclaw.dev/configuration-generation",
        "openclaw.dev/configuration-created-at",
        "occ.dev/stamp",
    ];
    entry
        .marks
        .annotations
        .extend(annotations.map(String::from).into_iter().zip(&mut lines));
    entry
        .data
        .extend(lines.map(|document| ("openclaw.json".into(), document)));

    let Ok(stored) = layout.decode(&key, Some((&entry, &version))) else {
        return;
    };
    let Ok(next) = stored.configuration().next(stored.values().clone()) else {
        return;
    };
    let updated = layout
        .encode(
            &Put::new(next.clone(), PutMode::Update(version.clone())),
            Some((&entry, &version)),
        )
        .unwrap();
    let read = layout.decode(&key, Some((&updated, &version))).unwrap();
    assert!(*read.configuration() == next && read.authorship() == Authorship::Ours);
}
