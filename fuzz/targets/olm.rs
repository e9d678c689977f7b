//! A catalog reads the same however it arrives, and a bundle that accepts a `watchNamespace` watches that alone.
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
    for bundle in bundles.unwrap_or_default() {
        let Ok(modes) = bundle.installable_modes() else {
            continue;
        };
        for namespace in ["home", "away"] {
            let config = serde_json::json!({"configType": "Inline", "inline": {"watchNamespace": namespace}});
            if let Ok(scope) = modes.scope_on(OlmChannel::Experimental, &home, Some(&config)) {
                assert_eq!(scope, Scope::Only(Scope::parse_list(namespace).unwrap()));
            }
        }
    }
}
