//! What a program's format accepts is written so that it reads back unchanged, and stays so when written again.
//!
//! The first line of an input names the format.
#![no_main]

use std::sync::LazyLock;

use occ_render::occ_core::{
    Limits,
    format::{FormatExt, Formats},
};

static FORMATS: LazyLock<Formats> = LazyLock::new(occ_render::formats);

libfuzzer_sys::fuzz_target!(|input: &str| occ_fuzz::check_at_each_size(input, property));

fn property(input: &str) {
    let (name, text) = input.split_once('\n').unwrap_or_default();
    // These have targets of their own.
    if name.starts_with("oslo") {
        return;
    }
    let Some(format) = FORMATS.by_name.get(name) else {
        return;
    };
    let limits = Limits::default();
    let Ok(parsed) = format.parse_with_layout(text, &limits) else {
        return;
    };
    // A reader may accept what is not safe to write, such as a line that is too long.
    if format.write(&parsed.document, &parsed.layout).is_err() {
        return;
    }
    let written = format
        .write_checked(&parsed.document, &parsed.layout)
        .unwrap();
    let again = format.parse_with_layout(&written, &limits).unwrap();
    assert_eq!(
        format
            .write_checked(&again.document, &again.layout)
            .unwrap(),
        written
    );
}
