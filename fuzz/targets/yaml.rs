//! What the YAML guard lets through is written so that it reads back unchanged.
#![no_main]

use occ_render::{
    Yaml,
    occ_core::format::{Format, FormatExt},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(document) = Yaml.parse(text) {
        assert_eq!(
            Yaml.parse(&Yaml.write(&document).unwrap()).unwrap(),
            document
        );
    }
});
