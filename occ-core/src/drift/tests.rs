//! Each drift rule, and what a report shows.

use serde_json::{Value, json};

use crate::{
    diagnostic::errors,
    drift::{ChangedBy, Differ, Owners, Rule},
    format::{Formats, decode},
};

fn differ(rules: impl IntoIterator<Item = Rule>) -> Differ {
    Differ::new(rules, &Formats::default()).unwrap()
}

/// The places that differ when `/v` has these values.
fn drift(rules: impl IntoIterator<Item = Rule>, desired: Value, live: Value) -> String {
    let report = differ(rules)
        .diff(&json!({"v": desired}), &json!({"v": live}))
        .into_report();
    report
        .drift()
        .map(|difference| difference.path.as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn each_rule_forgives_what_it_names_and_nothing_else() {
    let (a, b) = (json!({"id": "a", "n": 1}), json!({"id": "b"}));
    let cases = [
        (
            Rule::ignore("/v/x"),
            json!({"x": 1}),
            json!({"x": 2}),
            json!({"y": 1}),
            "/v/y",
        ),
        (
            Rule::ignore("/v/[id=b]"),
            json!([a]),
            json!([b, a]),
            json!([b]),
            "/v/0",
        ),
        (
            Rule::keyed("/v", ["id"]),
            json!([a, b]),
            json!([b, a]),
            json!([b, {"id": "a", "n": 2}]),
            "/v/0/n",
        ),
        (
            Rule::keyed_in_order("/v", ["id"]),
            json!([a, b]),
            json!([{"id": "a", "n": 1.0}, b]),
            json!([b, a]),
            "/v",
        ),
        (
            Rule::unordered("/v"),
            json!([1, 1, 2]),
            json!([2, 1, 1]),
            json!([2, 1]),
            "/v/1",
        ),
        (
            Rule::subset("/v"),
            json!({"x": {"y": 0}}),
            json!({"x": {"y": 0, "z": 1}}),
            json!({"x": {}}),
            "/v/x/y",
        ),
        (
            Rule::default_value("/**/p", "TCP"),
            json!({}),
            json!({"p": "TCP"}),
            json!({"p": "UDP"}),
            "/v/p",
        ),
        (
            Rule::empty_is_absent("/v"),
            json!({"x": []}),
            json!({"y": null}),
            json!({"y": 0}),
            "/v/y",
        ),
        (
            Rule::scalar_or_list("/v"),
            json!(["x"]),
            json!("x"),
            json!("y"),
            "/v",
        ),
        (
            Rule::quantity("/*"),
            json!("1Ei"),
            json!("1152921504606846976"),
            json!("1152921504606846977"),
            "/v",
        ),
        (
            Rule::quantity("/v"),
            json!(0.1),
            json!("100m"),
            json!("100M"),
            "/v",
        ),
        (
            Rule::duration("/v"),
            json!("1.5h"),
            json!("1h30m0s"),
            json!("90"),
            "/v",
        ),
        (
            Rule::embedded("/v", "json"),
            json!(r#"{"x":1}"#),
            json!(r#"{ "x": 1.0 }"#),
            json!(r#"{"x":2}"#),
            "/v/x",
        ),
        (
            Rule::redacted("/v", "***"),
            json!(["x", "${A}"]),
            json!(["***", "${A}"]),
            json!(["***", "***"]),
            "/v/1",
        ),
    ];
    for (rule, desired, same, different, place) in cases {
        assert_eq!(drift([rule.clone()], desired.clone(), same), "", "{rule:?}");
        assert_eq!(drift([rule.clone()], desired, different), place, "{rule:?}");
        assert_eq!(decode::<Rule>(&json!(rule)).unwrap(), rule);
    }
}

#[test]
fn a_bad_rule_is_named() {
    let rules: Vec<Rule> = decode(&json!([{"path": "/a", "rule": "keyd"}, {"path": "a", "rule": "ignore"}, {"path": "/b", "rule": "keyed"}])).unwrap();
    let refused = Differ::new(rules, &Formats::default()).unwrap_err();
    let expected = [
        "invalid-rule rule 1 (keyd at /a)",
        "invalid-path rule 2 (ignore at a)",
        "invalid-rule rule 3 (keyed at /b)",
    ];
    assert_eq!(errors(&refused), expected);
}

#[test]
fn the_base_tells_whose_change_it_is() {
    let (base, desired, live) = (
        json!({"a": 0, "b": 0, "c": 0, "d": 0}),
        json!({"a": 1, "b": 0, "c": 1}),
        json!({"a": 0, "b": 2, "c": 2, "d": 0, "e": 0}),
    );
    let blame = |base| {
        let report = differ([Rule::subset("")])
            .diff_since(&desired, &live, base)
            .into_report();
        report
            .drift()
            .map(|difference| difference.changed_by)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        blame(Some(&base)),
        [
            ChangedBy::Ours,
            ChangedBy::Theirs,
            ChangedBy::Both,
            ChangedBy::Ours
        ]
    );
    assert_eq!(blame(None), [ChangedBy::Unknown; 3]);
}

#[test]
fn the_longest_prefix_owns_a_difference() {
    let parts = [("/a", "outer"), ("/a/b", "inner")];
    let owners = Owners(
        parts
            .map(|(part, owner)| (part.parse().unwrap(), owner.into()))
            .into(),
    );
    let desired = json!({"a": {"b": {"x": 1}, "bb": 1}, "z": 1});
    let report = differ([])
        .diff(&desired, &json!({"a": {"b": {}}}))
        .into_report()
        .attributed(&owners);
    assert_eq!(
        report
            .drift()
            .map(|difference| difference.owner.as_deref())
            .collect::<Vec<_>>(),
        [Some("inner"), Some("outer"), None]
    );
}

#[test]
fn one_insertion_in_a_keyed_list_is_one_operation() {
    let list = |from| (from..1000).map(|id| json!({"id": id})).collect::<Value>();
    let patch = differ([Rule::keyed("", ["id"])])
        .diff(&list(0), &list(1))
        .patch()
        .unwrap();
    assert_eq!(
        json!(patch),
        json!([{"op": "add", "path": "/0", "value": {"id": 0}}])
    );
}

#[test]
fn a_correction_keeps_ignored_values_within_an_embedded_file() {
    let differ = differ([Rule::embedded("/f", "json"), Rule::ignore("/f/replicas")]);
    let desired = json!({"f": r#"{"replicas": 1, "image": 2}"#});
    let corrected = differ
        .diff(&desired, &json!({"f": r#"{"replicas": 7, "image": 1}"#}))
        .corrected()
        .unwrap();
    assert_eq!(corrected["f"], "{\n  \"image\": 2,\n  \"replicas\": 7\n}\n");
}

#[test]
fn a_correction_never_holds_a_mask() {
    let (differ, desired) = (differ([Rule::redacted("", "***")]), json!({"a": "***"}));
    assert_eq!(
        errors(&differ.diff(&desired, &json!({})).patch().unwrap_err()),
        ["mask-in-desired /a"]
    );
}

#[test]
fn a_secret_never_shows() {
    let differ = differ([
        Rule::secret("/db/password"),
        Rule::embedded("/file", "json"),
        Rule::secret("/file/key"),
    ]);
    let desired = json!({"db": {"password": "hunter2"}, "file": r#"{"key": "hunter3"}"#});
    for live in [
        json!({}),
        json!({"db": {"password": "hunter4"}, "note": "was hunter2", "hunter2": 1}),
        json!({"db": ["hunter4"], "file": r#"{"key": "hunter5""#}),
    ] {
        let diff = differ.diff(&desired, &live);
        let shown = format!("{}{diff:?}{}", diff.report, json!(diff.report));
        assert!(
            !diff.report.is_in_sync() && !shown.contains("hunter"),
            "{shown}"
        );
    }
}

#[test]
fn a_long_list_differs_only_where_it_changed() {
    let list: Value = (0..40)
        .map(|number| json!({"n": number, "p": "***"}))
        .collect();
    let mut changed = list.clone();
    changed[39]["n"] = 0.into();
    assert_eq!(drift([], list.clone(), changed), "/v/39/n");
    assert_eq!(drift([], list.clone(), json!("text")), "/v");
    for rules in [vec![], vec![Rule::redacted("", "***")]] {
        let (differ, document) = (differ(rules), json!({"v": list}));
        let diff = differ.diff(&document, &document);
        assert_eq!(
            (diff.report.to_string(), diff.patch().unwrap().len()),
            (crate::drift::Report::default().to_string(), 0)
        );
    }
}

#[test]
fn an_ignored_key_in_a_list_with_broken_keys_takes_a_second_patch() {
    let differ = differ([Rule::keyed("", ["n"]), Rule::ignore("/[n=2]/*")]);
    let (desired, mut live) = (json!([{"n": 1}, {"n": 2}]), json!([{}, {"n": 3}]));
    for expected in [json!([{"n": 1}, {"n": 3}]), desired.clone()] {
        let patch = differ.diff(&desired, &live).patch().unwrap();
        crate::json_patch::patch(&mut live, &patch).unwrap();
        assert_eq!(live, expected);
    }
}

#[test]
fn a_list_is_keyed_by_a_nested_field_and_a_key_with_a_slash_is_still_a_key() {
    let nested = |name: &str| json!({"resource": {"name": name}});
    let slashed = |name: &str| json!({"/resource/name": name});
    for item in [nested, slashed] {
        let rule = Rule::keyed("/v", ["/resource/name"]);
        assert_eq!(
            drift(
                [rule],
                json!([item("a"), item("b")]),
                json!([item("b"), item("a")])
            ),
            ""
        );
    }
}

#[test]
fn a_secret_is_hidden_however_its_copy_is_encoded() {
    let cases = [
        ("bWFya2VkLTE=", "marked-1"),
        ("marked-1", "bWFya2VkLTE="),
        ("marked-1\n", "marked-1"),
        ("marked@1", "db://user:marked%401@host"),
        ("marked 1+", "?password=marked+1%2b"),
    ];
    for (secret, copy) in cases {
        let desired = json!({"secret": secret, "note": "plain", "on-both-sides": {copy: 1}});
        let live = json!({"secret": secret, "note": copy, copy: 1, "on-both-sides": {copy: 2}});
        let report = differ([Rule::secret("/secret")])
            .diff(&desired, &live)
            .into_report()
            .to_string();
        assert!(
            report.contains("plain") && !report.contains("marked") && !report.contains("bWFy"),
            "{report}"
        );
    }
}
