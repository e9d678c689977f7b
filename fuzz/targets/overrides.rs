//! No accepted override, as text or as YAML values, changes a protected option of the file that is written.
#![no_main]

use occ_render::{
    Yaml,
    occ_core::{
        files::{File, Files},
        format::FormatExt,
        merge::Layer,
    },
    oslo::{OsloConfig, Protection},
};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &str| occ_fuzz::check_at_each_size(input, property));

fn property(text: &str) {
    let generated =
        json!({"database": {"connection": "ours"}, "keystone_authtoken": {"auth_url": "ours"}});
    let layers = [
        Some(Layer::text("user", text)),
        Yaml.parse(text)
            .ok()
            .map(|values| Layer::new("user", &values)),
    ];
    for layer in layers.into_iter().flatten() {
        let file = Protection::standard().guard(
            File::new("a.conf", OsloConfig).layer("spec", &generated),
            &generated,
        );
        let Ok(rendered) = Files::new().file(file.push(layer.overriding())).render() else {
            continue;
        };
        let read = OsloConfig
            .parse(&rendered.files().public()["a.conf"])
            .unwrap();
        assert!(
            read["database"]["connection"] == "ours"
                && read["keystone_authtoken"]["auth_url"] == "ours"
        );
        assert!(
            read["database"]["connection_parameters"].is_null()
                && read["DEFAULT"]["config_source"].is_null()
        );
    }
}
