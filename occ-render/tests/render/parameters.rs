//! Catalogues of parameters, and the changes that follow from them.

use std::process::Command;

use occ_render::Properties;
use occ_render::{
    Dialect, Yaml,
    occ_core::{
        Findings,
        files::{File, Files, Rendered},
        format::{Format, FormatExt},
        merge::Layer,
        model::{DigestKey, SecretValue},
        parameters::{Effect, Parameter, Parameters, Units},
    },
};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};
use testkit::{
    Postgres,
    arbitrary::{samples, seeded},
    output_of, program,
};

fn catalogue() -> Parameters {
    Parameters::new()
        .units(Units::postgresql())
        .with(
            "work_mem",
            Parameter::integer()
                .unit("kB")
                .min(64)
                .max(1 << 30)
                .reloads(),
        )
        .with(
            "shared_buffers",
            Parameter::integer().unit("8kB").alias("buffers"),
        )
        .with("fsync", Parameter::boolean().reloads())
        .with(
            "wal_level",
            Parameter::choice(["minimal", "replica"])
                .choice_alias("archive", "replica")
                .one_way(),
        )
        .with("Block_Size", Parameter::integer().fixed_once_set())
        .with("token", Parameter::text().secret().reloads())
        .with("*.*", Parameter::any())
}

fn render_in(
    format: impl Format,
    parameters: &Parameters,
    text: &str,
) -> Result<Rendered, Findings> {
    let file = File::new("conf", format).parameters(parameters.clone());
    Files::new()
        .file(file.push(Layer::text("spec", text)))
        .render()
}

fn render(text: &str) -> Rendered {
    render_in(Dialect::postgresql(), &catalogue(), text).unwrap()
}

fn remedies(result: Result<Rendered, Findings>) -> Vec<String> {
    let findings = result.map_or_else(|findings| findings, |rendered| rendered.warnings.clone());
    findings
        .iter()
        .map(|finding| finding.remedy().to_owned())
        .collect()
}

fn effect(old: &str, new: &str) -> Option<Effect> {
    render(new).change_from(render(old).files()).effect()
}

#[test]
fn a_wrong_value_is_refused_with_what_would_be_right() {
    let range = "give a whole number of kB from 64 up to 1073741824, or that amount in one of B, kB, MB, GB, TB";
    for (text, remedy) in [
        ("work_mem = 4mb", "write the unit as `MB`"),
        ("work_mem = 63", range),
        ("work_mem = 2TB", range),
        ("work_mem = 5s", range),
        ("sort_mem = much", range),
        ("block_size = 1kB", "give a whole number"),
        ("fsync = maybe", "give on or off"),
        ("wal_level = full", "give one of minimal, replica"),
        ("wrok_mem = 4MB", "did you mean `work_mem`?"),
        ("zzz = 1", "remove it"),
    ] {
        assert_eq!(
            remedies(render_in(Dialect::postgresql(), &catalogue(), text)),
            [remedy],
            "{text}"
        );
    }
    render("include = 'more.conf'\nextension.anything = 1");
}

#[test]
fn a_change_has_the_strongest_effect_of_its_keys() {
    for (old, new, expected) in [
        ("work_mem = 8MB", "work_mem = 8192kB", None),
        ("work_mem = 8MB", "SORT_MEM = 8192", Some(Effect::Reload)),
        (
            "shared_buffers = 1MB\nfsync = on",
            "fsync = true\nbuffers = 128",
            None,
        ),
        ("wal_level = ARCHIVE", "wal_level = replica", None),
        ("work_mem = 8MB", "", Some(Effect::Reload)),
        (
            "work_mem = 8MB",
            "work_mem = 9MB\nshared_buffers = 1MB",
            Some(Effect::Restart),
        ),
        ("a.b = 1", "a.b = 2", Some(Effect::Restart)),
        (
            "include = 'x'\nbuffers = 16",
            "buffers = 16\ninclude = 'x'",
            Some(Effect::Restart),
        ),
        (
            "include = 'x'\nfsync = on",
            "fsync = on\ninclude = 'x'",
            Some(Effect::Reload),
        ),
    ] {
        assert_eq!(effect(old, new), expected, "{old} to {new}");
    }
}

#[test]
fn a_fixed_setting_can_be_set_once() {
    let check = |old: &str, new: &str| render(new).change_from(render(old).files()).check_fixed();
    assert!(check("", "block_size = 8").is_ok());
    assert!(check("block_size = 8", "block_size = 0x8").is_ok());
    for new in ["block_size = 16", ""] {
        assert_eq!(
            check("block_size = 8", new).unwrap_err()[0].code(),
            "fixed-parameter"
        );
    }
}

#[test]
fn a_hand_edit_is_judged_too() {
    let findings = render("work_mem = 8MB")
        .with_live(&json!({"conf": "work_mem = 4mb"}), None)
        .unwrap_err();
    assert_eq!(
        (findings[0].code(), findings[0].line()),
        ("invalid-value", Some(1))
    );
}

#[test]
fn explain_gives_each_effect_and_no_secret() {
    let rendered = render("work_mem = 8MB\nblock_size = 8\ntoken = hunter2\na.b = 1");
    let expected = "conf
  /a.b = \"1\"  (from spec)  [needs a restart]
  /block_size = \"8\"  (from spec)  [is fixed once set]
  /token = (hidden)  (from spec)  [needs a reload]
  /work_mem = \"8MB\"  (from spec)  [needs a reload]
";
    assert_eq!(rendered.explain(), expected);
    let change = rendered.change_from(render("work_mem = 8MB\nblock_size = 8\na.b = 1").files());
    assert!(!change.keys[0].shows_values && change.keys[0].new.is_none());
}

#[test]
fn each_program_has_its_own_units() {
    let memory = |units: &str, unit: &str| {
        let entry = json!({"type": "integer", "unit": unit});
        Parameters::from_data(
            &json!({"units": units, "parameters": {"maxmemory": entry, "/mysqld/size": entry}}),
        )
    };
    let redis = |text: &str| render_in(Dialect::redis(), &memory("redis", "b").unwrap(), text);
    let differ = |old: Rendered, new: Rendered| new.change_from(old.files()).effect().is_some();
    assert!(!differ(
        redis("maxmemory 1K").unwrap(),
        redis("maxmemory 1000").unwrap()
    ));
    assert!(differ(
        redis("maxmemory 1k").unwrap(),
        redis("maxmemory 1kb").unwrap()
    ));
    assert!(redis("maxmemory 1.5gb").is_err());

    let mysql =
        |text: &str| render_in(Dialect::mysql(), &memory("mysql", "").unwrap(), text).unwrap();
    assert!(!differ(
        mysql("[mysqld]\nsize=1k"),
        mysql("[mysqld]\nSIZE=1024")
    ));
    assert!(differ(
        mysql("[mysqld]\nsize=1"),
        mysql("[mysqld]\nskip-size=1")
    ));
    assert_eq!(
        memory("redis", "kB/s").unwrap_err()[0].code(),
        "invalid-catalogue"
    );
}

#[test]
fn a_json_schema_is_imported() {
    let schema = json!({
        "additionalProperties": false,
        "properties": {
            "server": {"anyOf": [{"$ref": "#/$defs/Server"}, {"type": "null"}], "x-effect": "reload"},
            "limits": {"type": "object", "additionalProperties": {"type": "integer", "exclusiveMinimum": 0}},
        },
        "$defs": {"Server": {"type": "object", "properties": {
            "port": {"type": "integer", "maximum": 65535, "x-effect": "restart"},
            "level": {"oneOf": [{"const": "info"}, {"enum": ["debug"]}]},
            "fallback": {"$ref": "#/$defs/Server"},
        }}},
    });
    let parameters = Parameters::from_json_schema(&schema).unwrap();
    for (text, effect) in [
        ("server: {level: debug}", Effect::Reload),
        ("server: {port: 80}", Effect::Restart),
    ] {
        let before = render_in(Yaml, &parameters, "limits: {a: 1}").unwrap();
        let after = render_in(Yaml, &parameters, &format!("limits: {{a: 1}}\n{text}")).unwrap();
        assert_eq!(after.change_from(before.files()).effect(), Some(effect));
    }
    for (text, expected) in [
        (
            "server: {port: 80, level: debug, anything: 1}\nlimits: {a: 1}",
            &[][..],
        ),
        ("server: {port: '80'}", &["give a whole number up to 65535"]),
        (
            "server: {fallback: {level: Info}}",
            &["give one of info, debug"],
        ),
        ("server: {levle: info}", &["did you mean `level`?"]),
        ("server: 5", &["give a map of settings"]),
        ("limits: {a: 0}", &["give a whole number from 1"]),
        ("other: 1", &["remove it"]),
    ] {
        assert_eq!(
            remedies(render_in(Yaml, &parameters, text)),
            expected,
            "{text}"
        );
    }
    for broken in [json!({"$ref": "#"}), json!({"$ref": "other.json"})] {
        assert_eq!(
            Parameters::from_json_schema(&broken).unwrap_err()[0].code(),
            "invalid-catalogue"
        );
    }
}

#[test]
fn earlier_values_get_todays_secrets_or_none() {
    let render = |text: &str, path: &str, password: &str| {
        let file = File::new("db.yaml", Yaml)
            .push(Layer::text("spec", text))
            .secret(path, Ok(SecretValue::new(password)));
        Files::new()
            .file(file)
            .secret("token", Ok(SecretValue::new(password)))
            .render()
            .unwrap()
    };
    let go_back = |healthy: Rendered, today: Rendered| {
        today.with_earlier_values(healthy.files(), &healthy.secret_places())
    };

    let restored = go_back(
        render("host: good", "/password", "old"),
        render("host: bad", "/password", "new"),
    )
    .unwrap();
    let secret_files = restored.files().secret();
    assert_eq!(
        Yaml.parse(secret_files["db.yaml"].expose_text().unwrap())
            .unwrap(),
        json!({"host": "good", "password": "new"})
    );
    assert_eq!(secret_files["token"].expose(), b"new");
    assert_eq!(restored.get::<String>("db.yaml", "/host").unwrap(), "good");
    assert!(!restored.explain().contains("new"));

    assert!(
        go_back(
            render("a: 1", "/password", "old"),
            render("a: 1", "/key", "new")
        )
        .is_err()
    );
    let in_list = |host: &str| render(&format!("all: [{{host: {host}}}]"), "/all/0/password", host);
    assert!(go_back(in_list("ours"), in_list("theirs")).is_err());
}

proptest! {
    #![proptest_config(seeded(300))]

    /// The pods restart exactly if the digest that names their files changes.
    #[test]
    fn the_digests_agree_with_the_change(old in lines(), new in lines()) {
        let key = DigestKey::new([7; 32]).unwrap();
        let (old, new) = (render(&old), render(&new));
        let effect = new.change_from(old.files()).effect();
        for least in [Effect::Reload, Effect::Restart] {
            let differs = old.settings_digest(least, Some(&key)).unwrap() != new.settings_digest(least, Some(&key)).unwrap();
            prop_assert_eq!(differs, effect >= Some(least));
        }
    }
}

fn lines() -> impl Strategy<Value = String> {
    let line = select(vec![
        "work_mem = 1MB",
        "work_mem = 1024",
        "sort_mem = 2MB",
        "fsync = on",
        "fsync = 1",
        "buffers = 16",
        "shared_buffers = 128kB",
        "a.b = 1",
        "a.c = 1",
        "include = 'x'",
    ]);
    let text = vec(line, 0..4).prop_map(|lines| lines.join("\n"));
    text.prop_filter("a file with both names is refused", |text| {
        !(text.contains("buffers = 16") && text.contains("shared_buffers"))
    })
}

#[test]
#[ignore = "needs PostgreSQL"]
fn with_postgres_the_imported_catalogue_reads_values_as_the_server_does() {
    let server = Postgres::start().unwrap();
    let url = server.fresh_database().unwrap();
    let ask = |query: &str| {
        output_of(Command::new(program("psql").unwrap()).args([&url, "-qAtc", query]))
    };
    let parameters =
        Parameters::from_pg_settings(&ask("SELECT json_agg(s) FROM pg_settings s").unwrap())
            .unwrap();
    let [before, after] = ["", "shared_buffers = 16MB"]
        .map(|text| render_in(Dialect::postgresql(), &parameters, text).unwrap());
    assert_eq!(
        after.change_from(before.files()).effect(),
        Some(Effect::Restart)
    );
    let render = |name: &str, value: &Value| {
        let file = File::new("conf", Dialect::postgresql()).parameters(parameters.clone());
        Files::new()
            .file(file.layer("spec", &json!({name: value})))
            .render()
    };
    assert_eq!(
        render("block_size", &json!(8192)).unwrap_err()[0].code(),
        "read-only-parameter"
    );

    let name = select(vec![
        "work_mem",
        "temp_buffers",
        "lock_timeout",
        "vacuum_cost_delay",
        "join_collapse_limit",
    ]);
    let number = select(vec![
        "0",
        "1",
        "100",
        "0100",
        "0x40",
        "0X100",
        "\u{a0}100",
        "1.5",
        "1.0001",
        "-1",
        "99999999999",
        "1e2",
        "08",
        "x",
    ]);
    let unit = select(vec![
        "", "", "B", "kB", " MB", "GB", "mb", "us", "ms", "s", "min", "d", "m",
    ]);
    let amounts = samples((name, number, unit), 200)
        .into_iter()
        .map(|(name, number, unit)| (name, format!("{number}{unit}")));
    let words = [
        "on",
        "YES",
        "0",
        "t",
        "of",
        "o",
        "remote_apply",
        "Local",
        "debug",
        "info",
        "archive",
        "nope",
    ];
    let choices = [
        "synchronous_commit",
        "enable_sort",
        "client_min_messages",
        "session_replication_role",
    ]
    .into_iter()
    .flat_map(|name| words.map(|word| (name, word.to_owned())));
    let mut accepted = 0;
    for (name, value) in amounts.chain(choices) {
        let theirs = ask(&format!(
            "SET {name} = '{value}'; SELECT setting FROM pg_settings WHERE name = '{name}'"
        ));
        match (render(name, &json!(value)), theirs) {
            (Ok(ours), Ok(setting)) => {
                let same = render(name, &json!(setting.trim())).unwrap();
                assert_eq!(
                    ours.change_from(same.files()).effect(),
                    None,
                    "{name} = {value}"
                );
                accepted += 1;
            }
            (Err(_), Err(_)) => {}
            (ours, theirs) => panic!(
                "{name} = {value}: we say {:?}, and the server {theirs:?}",
                ours.err()
            ),
        }
    }
    assert!(accepted > 30, "{accepted}");
}

#[test]
fn a_boolean_takes_the_words_of_its_format() {
    fn is_accepted(format: impl Format, text: &str) -> bool {
        let catalogue = Parameters::new()
            .with("flag", Parameter::boolean())
            .with("/a/flag", Parameter::boolean());
        let file = File::new("conf", format)
            .parameters(catalogue)
            .push(Layer::text("defaults", text));
        Files::new().file(file).render().is_ok()
    }
    assert!(
        is_accepted(Dialect::redis(), "flag yes") && !is_accepted(Dialect::redis(), "flag true")
    );
    assert!(
        is_accepted(Dialect::mysql(), "[a]\nflag = 1")
            && !is_accepted(Dialect::mysql(), "[a]\nflag = yes")
    );
    assert!(is_accepted(Properties, "flag=True") && !is_accepted(Properties, "flag=yes"));
    assert!(is_accepted(
        Dialect::new("own").booleans("ja", "nein"),
        "flag = nein"
    ));
}
