//! Merging and protecting layers.

use proptest::prelude::*;
use serde_json::{Value, json};
use testkit::arbitrary::{seeded, small_document};

use crate::{
    diagnostic::errors,
    merge::{Layer, Layers, ListMerge},
};

fn defaults() -> Layers {
    Layers::new(crate::format::Json).layer(
        "defaults",
        &json!({"db": {"url": "ours", "pool": 5}, "a.b": 1, "ports": [{"name": "http", "port": 80}]}),
    )
}

#[test]
fn maps_merge_null_is_unset_and_dots_are_literal() {
    let merged = defaults()
        .layer(
            "spec",
            &json!({"db": {"url": null, "pool": 9}, "a": {"b": 2}, "ports": []}),
        )
        .merge()
        .unwrap();
    assert_eq!(
        merged.document,
        json!({"db": {"url": "ours", "pool": 9}, "a.b": 1, "a": {"b": 2}, "ports": []})
    );
}

#[test]
fn deleting_is_explicit() {
    let merged = defaults()
        .push(Layer::empty("user").remove("/db/pool").remove("/typo"))
        .merge()
        .unwrap();
    assert_eq!(merged.document["db"], json!({"url": "ours"}));
    assert_eq!(merged.warnings[0].code(), "nothing-to-remove");
}

#[test]
fn lists_append_or_merge_by_key() {
    let spec = json!({"ports": [{"name": "admin", "port": 9}, {"name": "http", "tls": true}]});
    let ports = |how| {
        defaults()
            .list("/ports", how)
            .layer("spec", &spec)
            .merge()
            .unwrap()
            .document["ports"]
            .clone()
    };
    assert_eq!(ports(ListMerge::Append).as_array().unwrap().len(), 3);
    assert_eq!(
        ports(ListMerge::by_key(["name"])),
        json!([{"name": "http", "port": 80, "tls": true}, {"name": "admin", "port": 9}])
    );

    let keyless = defaults()
        .list("/ports", ListMerge::by_key(["name"]))
        .layer("spec", &json!({"ports": [{"port": 1}]}));
    assert_eq!(errors(&keyless.merge().unwrap_err()), ["list-key /ports"]);
}

#[test]
fn protection_holds_against_every_way_of_losing_a_value() {
    let attempts = [
        Layer::new("user", &json!({"db": {"url": "theirs"}})),
        Layer::new("user", &json!({"db": {"url": "ours"}})),
        Layer::new("user", &json!({"db": "flat"})),
        Layer::text("user", r#"{"db": null}"#),
        Layer::text("user", "{}").replacing(),
        Layer::empty("user").remove("/db"),
        Layer::empty("user").remove("/db/url"),
    ];
    for (number, attempt) in attempts.into_iter().enumerate() {
        let refused = defaults()
            .protect(["/db/url"])
            .push(attempt)
            .merge()
            .unwrap_err();
        assert_eq!(
            errors(&refused),
            ["protected-key /db/url"],
            "attempt {number}"
        );
    }
}

#[test]
fn a_protected_subtree_takes_no_new_key_and_all_findings_come_at_once() {
    let user = Layer::text("user", "{\n\"db\": {\"new\": 1},\n\"ports\": []}");
    let refused = defaults()
        .protect(["/db", "/ports/[name=http]/port"])
        .push(user)
        .merge()
        .unwrap_err();
    assert_eq!(
        errors(&refused),
        ["protected-key /db/new", "protected-key /ports/0/port"]
    );
    assert_eq!(
        (refused[0].layer(), refused[0].line()),
        (Some("user"), Some(2))
    );
}

#[test]
fn an_allow_list_closes_everything_else() {
    let with = |values| {
        defaults()
            .allow_only(["/db/pool"])
            .push(Layer::new("user", &values).overriding())
            .merge()
    };
    assert_eq!(
        with(json!({"db": {"pool": 1}})).unwrap().warnings[0].code(),
        "replaces-generated"
    );
    assert_eq!(
        errors(&with(json!({"other": 1})).unwrap_err()),
        ["protected-key /other"]
    );
}

#[test]
fn each_value_knows_its_layer_and_what_it_replaced() {
    let merged = defaults()
        .layer("role", &json!({"db": {"pool": 7}}))
        .layer("group", &json!({"db": {"pool": 9}}))
        .merge()
        .unwrap();
    let pool = merged.origin("/db/pool").unwrap();
    assert_eq!(
        (pool.layer, &pool.replaced[..]),
        ("group", &[("role", &json!(7)), ("defaults", &json!(5))][..])
    );
    assert_eq!(merged.origin("/db/url").unwrap().layer, "defaults");
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_accepted_layer_changes_a_protected_value(values in small_document(), replaces: bool, removal in "(/[ab]){0,2}") {
        let layer = Layer::text("user", &json!({"a": values}).to_string());
        let layer = if replaces { layer.replacing() } else { layer };
        let layer = if removal.is_empty() { layer } else { layer.remove(removal) };
        if let Ok(merged) = Layers::new(crate::format::Json).layer("defaults", &json!({"a": {"b": "ours"}})).protect(["/a/b"]).push(layer).merge() {
            prop_assert_eq!(merged.document.pointer("/a/b"), Some(&Value::from("ours")));
        }
    }
}

#[test]
fn an_override_that_turns_an_earlier_dotted_key_into_a_lookalike_is_refused() {
    let merge_with = |last: Layer| {
        Layers::new(crate::format::Json)
            .layer("defaults", &json!({"app": "web"}))
            .protect(["/app/tier"])
            .push(Layer::new("first", &json!({"app.tier": 1})).overriding())
            .push(last.overriding())
            .merge()
    };
    assert!(merge_with(Layer::new("last", &json!({"app": "api"}))).is_ok());

    let to_a_map = Layer::new("last", &json!({"app": {"name": "api"}}));
    let removal = Layer::empty("last").remove("/app");
    for last in [to_a_map, removal] {
        let refusal = merge_with(last).unwrap_err().to_string();
        assert!(
            refusal.contains("last: /app.tier: programs may take this"),
            "{refusal}"
        );
    }
}
