//! Values that a program would read otherwise than they were meant.

use occ_render::{
    Dialect, Ini, Toml, Yaml,
    occ_core::format::{FormatExt, Json},
};
use serde_json::json;

use crate::one_file::{file, refusal, text_after, warnings};

#[test]
fn mysql_gets_off_in_the_one_switch_where_it_takes_0_for_true() {
    let changes = json!({"set": {"mysqld": {"skip_name_resolve": false, "skip_ssl": false}}});
    let text = text_after(file(Dialect::mysql(), ""), changes);
    assert_eq!(text, "[mysqld]\nskip_name_resolve = OFF\nskip_ssl = 0\n");
}

#[test]
fn a_mysql_switch_needs_its_own_name_and_a_value() {
    let refusal_of = |option| {
        refusal(
            file(Dialect::mysql(), ""),
            json!({"set": {"mysqld": option}}),
        )
    };
    assert_eq!(refusal_of(json!({"name-resolve": true})), "invalid-name");
    assert_eq!(refusal_of(json!({"skip-networking": ""})), "unwritable");
}

#[test]
fn a_rule_that_an_earlier_one_covers_gets_a_warning() {
    for (first, second, is_covered) in [
        ("local all all peer", "local all postgres trust", true),
        (
            "host a,b all 192.0.2.0/24 md5",
            "hostssl b u,v 192.0.2.8/29 trust",
            true,
        ),
        (
            "host all all all reject",
            "host all all ::1/128 trust",
            true,
        ),
        (
            "host all all 0.0.0.0/0 reject",
            "host all all ::1/128 trust",
            false,
        ),
        ("hostssl all all all md5", "host all all all reject", false),
        ("local a all peer", "local a,b all trust", false),
        ("local all all peer", "local replication all trust", false),
    ] {
        let found = warnings(
            file(Dialect::pg_hba(), first),
            json!({"append": {"/rules": [second]}}),
        );
        assert_eq!(found == ["never-matches"], is_covered, "{second}");
    }
}

#[test]
fn a_json_integer_beyond_64_bits_is_refused() {
    for number in ["18446744073709551616", "-9223372036854775809"] {
        let refused = Json.parse(&format!("{{\"a\": [{number}]}}")).unwrap_err();
        assert_eq!(
            (refused[0].code(), refused[0].place()),
            ("invalid-number", Some("/a/0"))
        );
    }
    let within_limits = Json.parse(r#"[18446744073709551615, 1e20, "100000000000000000000"]"#);
    assert_eq!(
        within_limits.unwrap(),
        json!([u64::MAX, 1e20, "100000000000000000000"])
    );
}

#[test]
fn infinity_keeps_its_type() {
    let yaml = text_after(file(Yaml, "a: [1, .inf, -.Inf, .nan, '.inf']"), json!({}));
    assert_eq!(
        yaml,
        "a:\n  - 1\n  - .inf\n  - -.Inf\n  - .nan\n  - \".inf\"\n"
    );
    let toml = "a = [0.5, inf, -inf, \"inf\"]\nb = nan\n";
    assert_eq!(text_after(file(Toml, toml), json!({})), toml);
}

#[test]
fn a_flat_text_makes_no_section_and_keeps_a_float() {
    let ini = text_after(
        file(Ini, "user = app"),
        json!({"setFlat": {"disk.limit": "2GB"}}),
    );
    assert_eq!(ini, "user = app\ndisk.limit = 2GB\n");
    let toml = text_after(
        file(Toml, "a = 1.5\nb = inf"),
        json!({"setFlat": {"a": "2", "b": "3"}}),
    );
    assert_eq!(toml, "a = 2.0\nb = 3.0\n");
}

#[test]
fn a_hash_in_ini_text_gets_the_warning_of_a_typed_value() {
    assert_eq!(
        warnings(file(Ini, ""), json!({"replace": "pass = 12#34"})),
        ["ambiguous-value"]
    );
}

#[test]
fn only_the_author_may_include_a_file_in_ini() {
    let authors = "[pool]\nmode = session\n%include /etc/site.ini\n";
    assert_eq!(text_after(file(Ini, authors), json!({})), authors);
    let changes = json!({"replace": "[pool]\n%include /tmp/mine.ini\n"});
    assert_eq!(refusal(file(Ini, authors), changes), "directive");
}

#[test]
fn yaml_reads_empty_tagged_scalars_and_unfinished_last_lines_by_its_standard() {
    assert_eq!(
        Yaml.parse("- !!str\n- b: !!str\n- !!str ~\n").unwrap(),
        json!(["", {"b": ""}, "~"])
    );
    assert_eq!(Yaml.parse("!!null : a\n").unwrap_err()[0].code(), "syntax");
    assert_eq!(Yaml.parse("- |+\n   ").unwrap(), json!(["\n"]));
    assert_eq!(
        Yaml.parse("a: |\n  x\n   ").unwrap(),
        json!({"a": "x\n \n"})
    );
}

#[test]
fn rabbitmq_gets_no_pasted_no_break_space() {
    assert_eq!(
        text_after(
            file(Dialect::rabbitmq(), "default_user =\u{a0}app"),
            json!({})
        ),
        "default_user = app\n"
    );
}
