//! What the YAML reader accepts is written so that it reads back unchanged.
#![no_main]

use occ_render::{Yaml, occ_core::format::FormatExt};

libfuzzer_sys::fuzz_target!(|input: &str| occ_fuzz::check_at_each_size(input, property));

fn property(text: &str) {
    if let Ok(document) = Yaml.parse(text) {
        assert_eq!(
            Yaml.parse(&Yaml.print(&document).unwrap()).unwrap(),
            document
        );
    }
}
