//! A changed byte rolls pods. CI runs these under serde_json's `preserve_order` and `arbitrary_precision` too.

use occ_render::{
    Ini, Properties, Toml, Yaml,
    occ_core::{
        files::{File, Files},
        format::{FormatExt, Json},
        model::{Digest, DigestKey, FileSet},
    },
    oslo::OsloConfig,
};
use serde_json::{Value, json};
use testkit::{golden, openstack::KINDS};

fn listing(files: &FileSet) -> String {
    let secret = files.secret().iter().map(|(name, content)| (name, content.expose_text().unwrap()));
    let all = files
        .public()
        .iter()
        .map(|(name, text)| (name, text.as_str()))
        .chain(secret)
        .map(|(name, text)| format!("==> {name}\n{text}\n"));
    let secret_digest = files.secret_digest(Some(&DigestKey::new([1; 32]).unwrap())).unwrap();
    format!("{}{}\n{secret_digest:?}\n", all.collect::<String>(), files.public_digest())
}

#[test]
fn every_format_and_the_digest() {
    let text = r#"{"z": {"y": 1.10, "x": 1e21, "w": 2.0, "v": 9007199254740993, "u": "no", "t": true, "s": "é $a"}, "a": {"b": -1e-7}}"#;
    let (values, list) =
        (serde_json::from_str::<Value>(text).unwrap(), json!({"list": [{"b": "two\nlines\n", "a": []}, {}]}));
    let files = Files::new()
        .file(File::new("a.json", Json).layer("values", &values).layer("list", &list))
        .file(File::new("a.yaml", Yaml).layer("values", &values).layer("list", &list))
        .file(File::new("a.toml", Toml).layer("values", &values).layer("list", &list))
        .file(File::new("a.ini", Ini).layer("values", &values))
        .file(File::new("a.conf", OsloConfig).layer("values", &values))
        .file(File::new("a.properties", Properties).layer("values", &values["z"]));
    let digests =
        [values, Json.parse(text).unwrap(), Yaml.parse(text).unwrap()].map(|document| Digest::of(&document));
    assert_eq!(digests, [digests[0]; 3]);
    golden("formats.txt", &format!("{}{}\n", listing(files.render().unwrap().files()), digests[0])).unwrap();
}

#[test]
fn every_service() {
    for kind in KINDS {
        let config = crate::services::render(
            kind,
            json!({"policyOverrides": {"rules": {"b": "role:b", "a": "!"}}}),
            &[],
        )
        .unwrap();
        golden(&format!("{}.txt", kind.to_lowercase()), &listing(config.rendered().files())).unwrap();
    }
}
