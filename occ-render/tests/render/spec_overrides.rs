//! The kinds of override that real specs need.

use std::collections::BTreeMap;

use occ_render::occ_core::merge::Layer;
use occ_render::{
    Dialect, Ini, Properties, Toml, Yaml, formats,
    occ_core::{
        files::{ConfigOverrides, Environment, File, FileOverride, Files, Inputs, References},
        format::FormatExt,
        merge::ListMerge,
        model::SecretValue,
    },
};
use serde_json::json;

use crate::one_file::{NAME, file, overrides, refusal, render, text_after, text_of, warnings};

fn inputs() -> Inputs {
    Inputs::new().with_secret("db", [("password", "p@ss#word")])
}

#[test]
fn a_value_from_a_secret_makes_the_file_secret_in_any_format() {
    let formats = formats();
    for name in formats
        .by_name
        .keys()
        .map(String::as_str)
        .filter(|name| !["pg-hba", "oslo-policy"].contains(name))
    {
        let format = formats.by_name.get(name).unwrap();
        let mut file = File::new(NAME, format.clone());
        let place = if format.map_levels() == Some(1) {
            "/url"
        } else if format.has_several_documents() {
            file = file.push(Layer::text("defaults", "a: 1"));
            "/0/url"
        } else {
            "/main/url"
        };
        let changes =
            overrides(json!({"setSecret": {place: "a:{{db/password}}@b/{{db/password|url}}"}}));
        assert!(References::from(&changes).secrets.contains("db"));

        let files = Files::new().file(file).overrides("user", &changes);
        assert_eq!(
            files.clone().render().unwrap_err()[0].code(),
            "secrets-not-allowed"
        );
        let rendered = files.allow_secrets(&inputs()).render().unwrap();
        assert!(rendered.files().public().is_empty(), "{name}");
        assert!(!rendered.explain().contains("p@ss"), "{name}");
        let read = format.parse(&text_of(&rendered)).unwrap();
        assert_eq!(
            read.pointer(place).unwrap(),
            "a:p@ss#word@b/p%40ss%23word",
            "{name}"
        );
    }
}

#[test]
fn a_secret_reference_passes_neither_protection_nor_a_missing_key() {
    let with_secrets = |changes| {
        let file = file(Yaml, "data: /data").protect(["/data"]);
        let files = Files::new().file(file).allow_secrets(&inputs());
        let refused = files
            .overrides("user", &overrides(changes))
            .render()
            .unwrap_err();
        refused[0].code().to_owned()
    };
    assert_eq!(
        with_secrets(json!({"setSecret": {"/data": "{{db/password}}"}})),
        "protected-key"
    );
    assert_eq!(
        with_secrets(json!({"setSecret": {"/a": "{{db/user}}"}})),
        "missing-reference"
    );
    assert_eq!(
        with_secrets(json!({"setSecret": {"/a": "{{db}}"}})),
        "invalid-reference"
    );
}

#[test]
fn an_override_that_holds_a_known_password_gets_a_warning() {
    let rendered = Files::new()
        .file(file(Yaml, ""))
        .secret("password", Ok(SecretValue::new("p@ss#word\n")))
        .overrides("user", &overrides(json!({"set": {"url": "a:p@ss#word@b"}})))
        .render()
        .unwrap();
    let warning = &rendered.warnings[0];
    assert_eq!(
        (warning.code(), warning.place()),
        ("secret-in-override", Some("/url"))
    );
}

#[test]
fn null_can_be_set_and_is_never_dropped_in_silence() {
    let changes = json!({"setNull": ["/protocols/grpc"]});
    assert_eq!(
        text_after(file(Yaml, ""), changes.clone()),
        "protocols:\n  grpc: null\n"
    );
    assert_eq!(refusal(file(Toml, ""), changes), "unwritable");
    assert_eq!(
        warnings(file(Yaml, ""), json!({"set": {"grpc": null}})),
        ["null-sets-nothing"]
    );
}

#[test]
fn list_items_are_chosen_removed_and_put_first() {
    let jobs = || file(Yaml, "jobs: [{name: a}, {name: b, x: 1}]\nhosts: [h1, h2]");
    let changes = json!({
        "remove": ["/jobs/[name=a]", "/jobs/[name=b]/x", "/hosts/[=h1]"],
        "prepend": {"/hosts": ["h0"]},
        "append": {"/hosts": ["h3"]},
    });
    let with_secret = jobs().secret("/jobs/[name=b]/token", Ok(SecretValue::new("t")));
    assert_eq!(
        Yaml.parse(&text_after(with_secret, changes)).unwrap(),
        json!({"jobs": [{"name": "b", "token": "t"}], "hosts": ["h0", "h2", "h3"]})
    );
    assert_eq!(
        warnings(jobs(), json!({"remove": ["/jobs/[name=c]"]})),
        ["nothing-to-remove"]
    );
}

#[test]
fn users_rules_go_between_the_fixed_ones() {
    let rules = || {
        let file = file(
            Dialect::pg_hba(),
            "local all all peer\nhost all all all reject\n",
        );
        file.list("/rules", ListMerge::Between { first: 1, last: 1 })
    };
    assert_eq!(
        text_after(
            rules(),
            json!({"set": {"rules": ["host all app 192.0.2.0/24 md5"]}})
        ),
        "local all all peer\nhost all app 192.0.2.0/24 md5\nhost all all all reject\n"
    );
    let open = ["local all all trust"];
    let prepended = text_after(rules(), json!({"prepend": {"/rules": open}}));
    assert!(prepended.starts_with("local all all peer\nlocal all all trust\n"));
    for changes in [
        json!({"put": {"/rules": open}}),
        json!({"remove": ["/rules/1"]}),
        json!({"replace": open[0]}),
    ] {
        assert_eq!(refusal(rules(), changes), "protected-key");
    }
}

#[test]
fn a_map_is_replaced_whole_by_the_user_or_by_the_authors_rule() {
    let role = || file(Yaml, "auth: {basic: {user: a}}");
    let token = json!({"token": "t"});
    assert_eq!(
        text_after(role(), json!({"put": {"/auth": token}})),
        "auth:\n  token: t\n"
    );
    let group = role()
        .replace_whole(["/auth"])
        .layer("group", &json!({"auth": token}));
    assert_eq!(text_after(group, json!({})), "auth:\n  token: t\n");
}

#[test]
fn flat_keys_follow_the_shape_of_the_file() {
    let flat = |file: File, key: &str, value: &str| {
        let entries = BTreeMap::from([(key.to_owned(), value.to_owned())]);
        let overrides = ConfigOverrides::from_flat(&BTreeMap::from([(NAME.to_owned(), entries)]));
        let rendered = Files::new()
            .file(file)
            .overrides("user", &overrides)
            .render();
        rendered.map(|rendered| text_of(&rendered))
    };
    assert_eq!(
        flat(file(Yaml, "a: {b: 1}"), "a.b", "2").unwrap(),
        "a:\n  b: 2\n"
    );
    assert_eq!(flat(file(Properties, ""), "a.b", "2").unwrap(), "a.b=2\n");
    assert_eq!(
        flat(file(Ini, ""), "/a/b.c", "2").unwrap(),
        "[a]\nb.c = 2\n"
    );
    assert!(flat(file(Ini, ""), "a.b.c", "2").is_err());
    assert!(flat(file(Yaml, "a: {b: 1}"), "a.b", "many").is_err());
    assert!(flat(file(Yaml, "a: {b: 1}").protect(["/a/b"]), "a.b", "2").is_err());
}

#[test]
fn variables_are_layered_and_protected() {
    let merged = |users| {
        let defaults =
            Environment::new().layer("defaults", &json!({"LEVEL": "info", "WORKERS": 2}));
        defaults.protect(["LD_*"]).overrides("user", &users).merge()
    };
    let variables = merged(json!({"LEVEL": "debug"})).unwrap();
    assert_eq!(
        json!(variables.values),
        json!({"LEVEL": "debug", "WORKERS": "2"})
    );
    assert_eq!(
        merged(json!({"LD_PRELOAD": "x"})).unwrap_err()[0].code(),
        "protected-key"
    );
    assert_eq!(
        merged(json!({"A=B": "x"})).unwrap_err()[0].code(),
        "invalid-name"
    );
}

#[test]
fn only_the_slots_of_a_text_can_change() {
    let slotted = |changes: FileOverride| {
        let files = Files::new().text_with_slots(NAME, "http {\n{{http}}\n}\n", ["http"]);
        files
            .overrides("user", &ConfigOverrides::new().with(NAME, changes))
            .render()
    };
    let slot = |name: &str, text: &str| {
        let mut changes = FileOverride::new();
        changes.slots.insert(name.into(), text.into());
        changes
    };
    let filled = slotted(slot("http", "gzip on; # {{http}}")).unwrap();
    assert_eq!(text_of(&filled), "http {\ngzip on; # {{http}}\n}\n");
    assert_eq!(
        slotted(slot("htp", "")).unwrap_err()[0].code(),
        "unknown-slot"
    );
    assert_eq!(
        slotted(FileOverride::new().replace("")).unwrap_err()[0].code(),
        "protected-file"
    );

    assert!(
        filled
            .with_live(&json!({NAME: "http {\nsendfile on;\n}\n"}), None)
            .is_ok()
    );
    assert!(
        filled
            .with_live(&json!({NAME: "user root;\nhttp {\n\n}\n"}), None)
            .is_err()
    );
    assert!(render(file(Yaml, ""), json!({"slots": {"http": ""}})).is_err());
}
