//! What the oslo.config reader accepts is written so that it reads back unchanged.
#![no_main]

use occ_openstack::oslo::OsloConfig;
use occ_render::occ_core::format::FormatExt;

libfuzzer_sys::fuzz_target!(|input: &str| occ_fuzz::check_at_each_size(input, property));

fn property(text: &str) {
    let Ok(document) = OsloConfig.parse(text) else {
        return;
    };
    // After a control character, oslo.config reads a header or a comment as a key.
    let sections = document.as_object().unwrap().values();
    let has_odd_key = sections
        .flat_map(|section| section.as_object().unwrap().keys())
        .any(|key| key.starts_with(['[', '#', ';']));
    match OsloConfig.print(&document) {
        Ok(written) => assert_eq!(OsloConfig.parse(&written).unwrap(), document),
        Err(findings) => assert!(has_odd_key, "{findings}"),
    }
}
