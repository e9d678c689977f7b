//! A changed byte rolls pods. CI runs these under serde_json's `preserve_order` and `arbitrary_precision` too.

use occ_render::{
    Ini, Properties, Toml, Yaml,
    occ_core::{
        files::{File, Files},
        format::{FormatExt, Json},
        model::{Digest, FileSet},
    },
    oslo::OsloConfig,
};
use serde_json::{Value, json};
use testkit::golden;

fn listing(files: &FileSet) -> String {
    let mut listing = String::new();
    for (name, text) in files.public() {
        listing += &format!("==> {name}\n{text}\n");
    }
    let secret_digest = files.secret_digest(None).unwrap();
    format!("{listing}{}\n{secret_digest:?}\n", files.public_digest())
}

#[test]
fn every_format_and_the_digest() {
    let text = r#"{"z": {"y": 1.10, "x": 1e21, "w": 2.0, "v": 9007199254740993, "u": "no", "t": true, "s": "é $a"}, "a": {"b": -1e-7}}"#;
    let (values, list) = (
        serde_json::from_str::<Value>(text).unwrap(),
        json!({"list": [{"b": "two\nlines\n", "a": []}, {}]}),
    );
    let files = Files::new()
        .file(
            File::new("a.json", Json)
                .layer("values", &values)
                .layer("list", &list),
        )
        .file(
            File::new("a.yaml", Yaml)
                .layer("values", &values)
                .layer("list", &list),
        )
        .file(
            File::new("a.toml", Toml)
                .layer("values", &values)
                .layer("list", &list),
        )
        .file(File::new("a.ini", Ini).layer("values", &values))
        .file(File::new("a.conf", OsloConfig).layer("values", &values))
        .file(File::new("a.properties", Properties).layer("values", &values["z"]));
    let digests = [values, Json.parse(text).unwrap(), Yaml.parse(text).unwrap()]
        .map(|document| Digest::of(&document));
    assert_eq!(digests, [digests[0]; 3]);
    golden(
        "formats.txt",
        &format!(
            "{}{}\n",
            listing(files.render().unwrap().files()),
            digests[0]
        ),
    )
    .unwrap();
}
