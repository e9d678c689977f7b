//! What the oslo.config reader accepts is written so that it reads back unchanged.
#![no_main]

use occ_render::{
    occ_core::format::{Format, FormatExt},
    oslo::OsloConfig,
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(document) = OsloConfig.parse(text) {
        assert_eq!(OsloConfig.parse(&OsloConfig.write(&document).unwrap()).unwrap(), document);
    }
});
