//! A catalog reads the same however it arrives, and a config that is made for a bundle is accepted by it.
#![no_main]

use std::io::BufReader;

use occ_render::{
    occ_core::scope::{OlmChannel, Scope},
    olm::Bundle,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match str::from_utf8(bytes) {
    Ok(input) => occ_fuzz::check_at_each_size(input, |text| property(text.as_bytes())),
    Err(_) => property(bytes),
});

fn property(bytes: &[u8]) {
    let bundles = Bundle::read_all(bytes, &Default::default());
    let in_small_pieces = BufReader::with_capacity(3, bytes);
    assert_eq!(
        Bundle::read_all(in_small_pieces, &Default::default()),
        bundles
    );

    let home = "home".parse().unwrap();
    let scopes = [
        Scope::All,
        Scope::Only(Scope::parse_list("home").unwrap()),
        Scope::Only(Scope::parse_list("away").unwrap()),
    ];
    for bundle in bundles.unwrap_or_default() {
        let Ok(modes) = bundle.installable_modes() else {
            continue;
        };
        for wanted in &scopes {
            if let Ok(config) = modes.config_for(&home, wanted) {
                assert_eq!(
                    &modes
                        .scope_on(OlmChannel::Experimental, &home, config.as_ref())
                        .unwrap(),
                    wanted
                );
            }
        }
    }
}
