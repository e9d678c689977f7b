//! Ways to change a protected setting without naming it, and to lose a value without noticing.

use occ_render::{
    Dialect,
    dialect::{KeyTable, Names},
    occ_core::{
        Findings,
        drift::Rule,
        files::{ConfigOverrides, File, Files, Rendered},
        format::{Json, decode},
        merge::Layer,
        model::SecretValue,
        parameters::{Parameter, Parameters},
    },
};
use serde_json::{Value, json};

fn render(file: File, changes: Value) -> Result<Rendered, Findings> {
    let overrides: ConfigOverrides = decode(&json!({"file": changes})).unwrap();
    Files::new()
        .file(file)
        .overrides("user", &overrides)
        .render()
}

fn protected(dialect: Dialect, text: &str, path: &str) -> File {
    File::new("file", dialect)
        .push(Layer::text("base", text))
        .protect([path])
}

#[track_caller]
fn assert_refused(file: File, changes: Value, code: &str) {
    let findings = render(file, changes).unwrap_err();
    assert!(
        findings.iter().any(|finding| finding.code() == code),
        "{findings}"
    );
}

#[test]
fn a_protected_value_cannot_be_moved_above_what_it_refers_to() {
    let file = protected(
        Dialect::shell_env(),
        "BASE=/srv\nDATA=$BASE/data\nA=1\n",
        "/DATA",
    );
    assert!(
        render(
            file.clone(),
            json!({"replace": "A=2\nBASE=/srv\nDATA=$BASE/data\n"})
        )
        .is_ok()
    );
    assert_refused(
        file,
        json!({"replace": "DATA=$BASE/data\nBASE=/srv\n"}),
        "protected-key",
    );
}

#[test]
fn an_include_cannot_be_moved_below_a_protected_key() {
    let file = protected(Dialect::redis(), "port 1\ninclude /a\ndir /data\n", "/dir");
    assert!(
        render(
            file.clone(),
            json!({"replace": "include /a\ndir /data\nport 2\n"})
        )
        .is_ok()
    );
    assert_refused(
        file,
        json!({"replace": "dir /data\ninclude /a\n"}),
        "protected-key",
    );

    let file = protected(
        Dialect::mysql(),
        "!include /a\n[mysqld]\nport = 1\n",
        "/mysqld/port",
    );
    assert_refused(
        file,
        json!({"replace": "[mysqld]\nport = 1\n!include /a\n"}),
        "protected-key",
    );
}

fn with_password(dialect: Dialect, text: &str, path: &str) -> File {
    File::new("file", dialect)
        .push(Layer::text("base", text))
        .secret(path, Ok(SecretValue::new("hunter2")))
}

#[test]
fn a_user_cannot_refer_to_a_secret_or_to_a_value_that_holds_it() {
    let authors = "PASSWORD=\nLOGIN=app:$PASSWORD\nDSN=db://$LOGIN@host\nNAME=shop\n";
    let file = with_password(Dialect::shell_env(), authors, "/PASSWORD");
    let banner = |value: &str| json!({"replace": format!("{authors}BANNER={value}\n")});

    render(file.clone(), banner("$NAME")).unwrap();
    for value in ["$PASSWORD", "$LOGIN", "${DSN}"] {
        assert_refused(file.clone(), banner(value), "protected-reference");
    }
}

#[test]
fn a_default_cannot_refer_to_the_secret_of_a_section_that_inherits_it() {
    let authors = "[db]\nuser = app\n";
    let file = with_password(Dialect::python_ini(), authors, "/db/password");
    let with_section = |section: &str, key: &str| json!({"replace": format!("[{section}]\nname = %({key})s\n{authors}")});

    render(file.clone(), with_section("DEFAULT", "user")).unwrap();
    render(file.clone(), with_section("web", "password")).unwrap();
    assert_refused(
        file,
        with_section("DEFAULT", "password"),
        "protected-reference",
    );
}

#[test]
fn a_plugins_option_is_protected_under_its_longer_name() {
    for path in ["/mysqld/innodb_buffer_pool_size", "/mysqld/innodb_*"] {
        let file = protected(Dialect::mysql(), "[mysqld]\nport = 1\n", path);
        let set = |name: &str| json!({"set": {"mysqld": {name: "1G"}}});
        assert!(render(file.clone(), set("plugin-dir")).is_ok());
        for name in [
            "plugin-innodb-buffer-pool-size",
            "loose-plugin-innodb-buffer-pool-size",
        ] {
            assert_refused(file.clone(), set(name), "protected-key");
        }
    }
}

#[test]
fn a_catalogues_aliases_are_one_setting() {
    let catalogue = Parameters::new().with("timeout", Parameter::integer().alias("tmo"));
    let file = File::new("file", Json).parameters(catalogue);
    assert_refused(
        file.clone().protect(["/timeout"]),
        json!({"set": {"tmo": 2}}),
        "protected-key",
    );
    assert_refused(
        file.layer("base", &json!({"tmo": 1})),
        json!({"set": {"timeout": 2}}),
        "duplicate-key",
    );
}

#[test]
fn a_key_table_may_spell_its_names_as_the_programs_manual_does() {
    let keys = KeyTable::new()
        .directives(&["Include"])
        .aliases(&[("KeepAlive", "TcpKeepAlive")]);
    let dialect = Dialect::new("own")
        .key_names(Names::words().ignoring_case())
        .known_keys(keys);
    let file = protected(dialect, "", "/TcpKeepAlive");
    assert_refused(file.clone(), json!({"set": {"include": "/x"}}), "directive");
    assert_refused(file, json!({"set": {"KEEPALIVE": "no"}}), "protected-key");
}

#[test]
fn an_override_with_two_names_of_one_setting_is_told_which_wins() {
    let file = File::new("file", Dialect::postgresql());
    let rendered = render(file, json!({"set": {"sort_mem": "3MB", "work_mem": "4MB"}})).unwrap();
    let warnings = rendered.warnings.to_string();
    assert!(
        warnings.contains("/sort_mem: this has no effect, since /work_mem"),
        "{warnings}"
    );
}

#[test]
fn a_secret_drift_rule_keeps_a_value_out_of_a_change() {
    let render = |value: &str| {
        let file = File::new("file", Json).layer("spec", &json!({"name": value, "token": value}));
        Files::new()
            .file(file)
            .drift_rules([Rule::secret("/file/token")])
            .render()
            .unwrap()
    };
    let change = render("new").change_from(render("old").files());
    let is_shown: Vec<bool> = change.keys.iter().map(|key| key.shows_values).collect();
    assert_eq!(is_shown, [true, false]);
}

#[test]
fn a_setting_that_is_no_switch_cannot_be_switched_off() {
    let log = json!({"set": {"mysqld": {"log_bin": 0}}});
    assert_refused(File::new("file", Dialect::mysql()), log, "unwritable");
    let findings = render(
        File::new("file", Dialect::redis()),
        json!({"set": {"save": false}}),
    );
    assert!(findings.unwrap_err().to_string().contains("no switch"));
}
