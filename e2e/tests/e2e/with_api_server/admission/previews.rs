//! What an update is answered with, and that the pass then does just that.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use occ::{driver::snapshot::SnapshotRef, prelude::*};
use proptest::{option, prelude::*, sample::select};
use serde_json::{Map, Value, json};
use testkit::arbitrary::samples;

use super::shop::{Shop, Shops, TOKEN, setting};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn an_operator_that_does_not_reload_promises_no_reload() {
    let shops = Shops::new().await;
    let _webhook = shops.start_webhook().await;
    shops.apply(json!({}));
    shops.pass_without_reloading().await;
    let said = shops.preview(setting(json!({"level": "debug"})));
    assert_eq!(said.warnings[0], "the pods will restart on their new files");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn a_dry_run_says_what_changes_and_what_the_pods_do() {
    let shops = Shops::new().await;
    let _webhook = shops.start_webhook().await;
    shops.apply(json!({}));
    shops.pass().await;

    assert_eq!(
        shops.preview(setting(json!({"level": "debug"}))).warnings,
        [
            "the pods will reload their files, and restart only if something else changes too, such as their image",
            "shop.yaml: level changes from \"info\" to \"debug\" (needs a reload)"
        ]
    );
    let both = shops.preview(setting(json!({"level": "debug", "workers": 4})));
    assert_eq!(
        both.warnings[..2],
        [
            "the pods will restart on their new files",
            "shop.yaml: workers changes from 2 to 4 (needs a restart)"
        ]
    );
    let said = shops.preview(setting(json!({"workers": 2})));
    said.assert_has("the pods stay as they are");
    for policy in ["Seed", "Observe"] {
        let mut spec = setting(json!({"workers": 4}));
        spec["policy"] = json!(policy);
        let said = shops.preview(spec);
        said.assert_has("nothing will be applied");
        said.assert_has(policy);
    }
    let stored: Shop = shops.space.get("s").await.unwrap();
    assert_eq!(stored.metadata.generation, Some(1));

    // The comparison is with what the pods have, which under Seed a person may have edited.
    shops.apply(json!({"policy": "Seed"}));
    shops.pass().await;
    let edit = json!({"data": {"free.json": "{\"a\": 7}"}});
    let edited = shops.space.patch::<ConfigMap>("s-config", edit);
    edited.await.unwrap();
    shops.pass().await;
    let said = shops.preview(json!({"policy": "Enforce"}));
    said.assert_has("free.json: a changes from 7 to 1");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn a_rotation_that_observe_has_held_back_is_not_previewed_as_no_change() {
    const CAVEAT: &str = "the secret files may change too";
    let shops = Shops::new().await;
    let _webhook = shops.start_webhook().await;
    let under = |policy: &str| json!({"policy": policy, "secret": "token"});
    shops.apply(under("Enforce"));
    let before = mounted_after_a_pass(&shops).await;
    shops.apply(under("Observe"));
    shops.pass().await;
    let said = shops.preview(under("Enforce"));
    said.assert_has("the pods stay as they are");
    assert!(!said.text.contains(CAVEAT), "{said:?}");

    let rotation = json!({"stringData": {"token": "a-new-token"}});
    let rotated = shops.space.patch::<Secret>("token", rotation);
    rotated.await.unwrap();
    shops.pass().await;
    shops.apply(under("Enforce")).assert_has(CAVEAT);
    let after = mounted_after_a_pass(&shops).await;
    assert_eq!(before.values["login.json: token"], TOKEN);
    assert_eq!(after.values["login.json: token"], "a-new-token");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn a_large_change_fits_the_servers_limits_and_says_what_is_left_out() {
    let shops = Shops::new().await;
    let _webhook = shops.start_webhook().await;
    shops.apply(json!({}));
    shops.pass().await;

    let mut keys = Map::new();
    keys.insert("b".repeat(300), json!("line\nbreak"));
    for number in 0..500 {
        keys.insert(format!("key{number:03}"), json!("ü".repeat(200)));
    }
    let said = shops.preview(json!({"overrides": {"free.json": {"set": keys}}}));
    let lines: Vec<&str> = said.text.lines().collect();
    let longest = lines.iter().map(|line| line.len()).max().unwrap();
    assert!(longest <= "Warning: ".len() + 256);
    assert_eq!(said.warnings[0], "the pods will restart on their new files");
    said.assert_has(r#"is set to "line\nbreak""#);
    let shown = said.text.matches("free.json: key").count();
    assert!(shown > 10);
    let rest = format!("and {} more lines", 500 - shown);
    assert!(said.warnings.last().unwrap().starts_with(&rest), "{said:?}");
}

fn any_spec() -> impl Strategy<Value = Value> {
    let policy = select(
        &[
            "Enforce", "Enforce", "Enforce", "Enforce", "Seed", "Observe",
        ][..],
    );
    let level = option::of(select(&["info", "debug", "warn"][..]));
    let workers = option::weighted(0.25, select(vec![json!(2), json!(3), json!("many")]));
    let encoding = option::weighted(0.1, select(&["utf8", "latin1"][..]));
    let free = option::weighted(0.15, 1..3);
    let user = option::weighted(0.15, select(&["shop", "admin"][..]));
    (policy, level, workers, encoding, free, user).prop_map(
        |(policy, level, workers, encoding, free, user)| {
            let mut overrides = json!({});
            for (file, key, value) in [
                ("shop.yaml", "level", json!(level)),
                ("shop.yaml", "workers", json!(workers)),
                ("shop.yaml", "encoding", json!(encoding)),
                ("free.json", "a", json!(free)),
                ("login.json", "user", json!(user)),
            ] {
                if !value.is_null() {
                    overrides[file]["set"][key] = value;
                }
            }
            json!({"policy": policy, "secret": "token", "overrides": overrides})
        },
    )
}

/// What pods would find in their volume.
#[derive(Debug)]
struct Mounted {
    objects: SnapshotRef,
    /// Each value, under the name that a preview gives its key.
    values: Map<String, Value>,
}

async fn mounted_after_a_pass(shops: &Shops) -> Mounted {
    let objects = shops.pass().await.unwrap().snapshot.clone();
    let public = objects.public.as_ref().unwrap().name.as_str();
    let secret = objects.secret.as_ref().unwrap().name.as_str();
    let config_map: ConfigMap = shops.space.get(public).await.unwrap();
    let mut texts = config_map.data.unwrap();
    let secret: Secret = shops.space.get(secret).await.unwrap();
    for (file, bytes) in secret.data.unwrap() {
        texts.insert(file, String::from_utf8(bytes.0).unwrap());
    }
    let mut values = Map::new();
    for (file, text) in texts {
        for (key, value) in Yaml.parse(&text).unwrap().as_object().unwrap() {
            if key != "digest" {
                values.insert(format!("{file}: {key}"), value.clone());
            }
        }
    }
    Mounted { objects, values }
}

/// The lines that a preview should have had, worked out from what the pass has done.
fn what_happened(before: &Mounted, after: &Mounted) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for (key, new) in &after.values {
        let old = &before.values[key];
        if old == new {
            continue;
        }
        if key.starts_with("login.json") {
            lines.insert(format!("{key} changes"));
        } else {
            lines.insert(format!("{key} changes from {old} to {new}"));
        }
    }
    lines
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn the_preview_of_a_change_equals_what_the_pass_then_does() {
    let shops = Shops::new().await;
    let _webhook = shops.start_webhook().await;
    shops.apply(json!({"secret": "token"}));
    let mut before = mounted_after_a_pass(&shops).await;
    let mut seen = BTreeSet::new();
    let mut was_enforced = true;

    for spec in samples(any_spec(), 60) {
        let said = shops.apply(spec.clone());
        if !said.is_accepted {
            assert_the_pass_refuses(&shops, &spec).await;
            seen.insert("refused");
            continue;
        }
        let after = mounted_after_a_pass(&shops).await;
        let mut happened = what_happened(&before, &after);
        let mut foretold = BTreeSet::new();
        for line in said.warnings.iter().filter(|line| line.contains("(needs")) {
            foretold.insert(line.split(" (needs").next().unwrap().to_owned());
        }
        // The webhook cannot know secret files that the earlier spec does not describe, and says so.
        let covers_secret_files = !said.text.contains("the secret files may change too");
        assert!(covers_secret_files || !was_enforced, "{said:?}");
        was_enforced = spec["policy"] == "Enforce";
        if !covers_secret_files && happened.remove("login.json: user changes") {
            assert_eq!(foretold, happened, "{spec}\n{said:?}");
            before = after;
            continue;
        }
        assert_eq!(foretold, happened, "{spec}\n{said:?}");

        // Other objects in the pod template restart the pods, and other content in the same objects reloads them.
        let action = if after.objects.names().ne(before.objects.names()) {
            "will restart"
        } else if happened.is_empty() {
            "stay"
        } else {
            "will reload"
        };
        let summary = said.warnings.first().map_or("", String::as_str);
        for promise in ["will restart", "will reload"] {
            assert_eq!(summary.contains(promise), action == promise, "{said:?}");
        }
        seen.insert(action);
        before = after;
    }
    assert_eq!(seen.len(), 4, "{seen:?}");
}

/// Gets the spec past the webhook as another shard's, has a pass judge it, and puts the earlier spec back.
async fn assert_the_pass_refuses(shops: &Shops, spec: &Value) {
    let api = shops.space.api::<Shop>();
    let earlier = api.get("s").await.unwrap();
    let mut shop = earlier.clone();
    shop.spec = decode(spec).unwrap();
    let annotations = shop.metadata.annotations.get_or_insert_default();
    annotations.insert("occ.dev/operator-id".into(), "unchecked".into());
    api.replace("s", &Default::default(), &shop).await.unwrap();
    shops.pass().await;

    let mut shop = api.get("s").await.unwrap();
    let conditions = &shop.status.as_ref().unwrap().conditions;
    let is_invalid = conditions
        .iter()
        .any(|condition| condition.reason == "Invalid");
    assert!(is_invalid, "{spec}: {conditions:?}");
    shop.spec = earlier.spec;
    shop.metadata.annotations = earlier.metadata.annotations;
    api.replace("s", &Default::default(), &shop).await.unwrap();
    shops.pass().await;
}
