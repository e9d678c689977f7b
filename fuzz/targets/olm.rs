//! A catalog reads the same however it arrives, and a config that is made for a bundle is accepted by it.
#![no_main]

use std::io::BufReader;

use occ_render::{occ_core::scope::Scope, olm::Bundle};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match str::from_utf8(bytes) {
    Ok(input) => occ_fuzz::check_at_each_size(input, |text| property(text.as_bytes())),
    Err(_) => property(bytes),
});

fn property(bytes: &[u8]) {
    let (bundles, home) = (Bundle::read_all(bytes), "home".parse().unwrap());
    assert_eq!(
        Bundle::read_all(BufReader::with_capacity(3, bytes)),
        bundles
    );
    for modes in bundles
        .iter()
        .flatten()
        .filter_map(|bundle| bundle.installable_modes().ok())
    {
        for wanted in [
            Scope::All,
            Scope::Only(Scope::parse_list("home").unwrap()),
            Scope::Only(Scope::parse_list("away").unwrap()),
        ] {
            if let Ok(config) = modes.config_for(&home, &wanted) {
                assert_eq!(modes.scope(&home, config.as_ref()).unwrap(), wanted);
            }
        }
    }
}
