//! No accepted override, as text or as YAML values, changes a protected option of the file that is written.
#![no_main]

use occ_openstack::oslo::{OsloConfig, Protection};
use occ_render::{
    Yaml,
    occ_core::{
        files::{File, Files},
        format::FormatExt,
        merge::Layer,
    },
};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &str| occ_fuzz::check_at_each_size(input, property));

fn property(text: &str) {
    check_override(Layer::text("user", text));
    if let Ok(values) = Yaml.parse(text) {
        check_override(Layer::new("user", &values));
    }
}

fn check_override(layer: Layer) {
    let generated =
        json!({"database": {"connection": "ours"}, "keystone_authtoken": {"auth_url": "ours"}});
    let file = File::new("a.conf", OsloConfig).layer("spec", &generated);
    let file = Protection::standard().guard(file, &generated);
    let Ok(rendered) = Files::new().file(file.push(layer.overriding())).render() else {
        return;
    };
    let read = OsloConfig
        .parse(&rendered.files().public()["a.conf"])
        .unwrap();
    assert_eq!(read["database"]["connection"], "ours");
    assert_eq!(read["keystone_authtoken"]["auth_url"], "ours");
    assert!(read["database"]["connection_parameters"].is_null());
    assert!(read["DEFAULT"]["config_source"].is_null());
}
