//! The service over Configurations, when nothing crashes.

use std::time::Duration;

use occ_core::{
    Finding, Findings,
    management::{Desired, ManagementPolicy, Outcome, Reason, Record},
};
use occ_driver::{
    Error, ErrorKind, Reconciler,
    configuration::{
        Authorship, Configuration, ConfigurationDriver, ConfigurationDriverExt, Configurations,
        Entry, Key, Page, Removal, Stored, openclaw,
    },
};
use occ_driver_memory::MemoryMetadata;
use serde_json::{Value, json};

use crate::samples::{agent, driver, key, set_text};
use crate::schedule::Schedule;

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(answer: Result<T, Error>, kind: ErrorKind) {
    assert_eq!(answer.unwrap_err().kind(), kind);
}

fn generation(stored: Stored) -> u64 {
    stored.metadata().generation.get()
}

fn annotate(entry: &mut Entry, name: &str, value: &str) {
    entry
        .marks
        .annotations
        .insert(format!("openclaw.dev/configuration-{name}"), value.into());
}

#[test]
fn the_worked_names_match() {
    for (id, name) in [
        (
            "cfg_123e4567-e89b-42d3-a456-426614174000",
            "cfg-123e4567-e89b-42d3-a456-426614174000-2bbd369b5436",
        ),
        (
            "cfg_00000000-0000-4000-8000-000000000001",
            "cfg-00000000-0000-4000-8000-000000000001-20acec59e2ac",
        ),
        (
            "cfg_Upper.Case_and!punctuation",
            "cfg-upper-case-and-punctuation-0c6897c22a03",
        ),
        ("cfg_---", "cfg-config-ba44eeea771f"),
    ] {
        let found = openclaw::layout()
            .unwrap()
            .object_name(&id.parse().unwrap());
        assert_eq!(found.unwrap().as_str(), name);
    }
}

#[tokio::test]
async fn a_corrupt_object_fails_closed_until_it_is_repaired_or_deleted() {
    let damages: [fn(&mut Entry); 11] = [
        |entry| set_text(entry, r#"{"password": "hunter2""#),
        |entry| set_text(entry, "[]"),
        |entry| set_text(entry, r#"{"a": 1, "a": 2}"#),
        |entry| set_text(entry, r#"{"env": {"OPENAI_API_KEY": "hunter2"}}"#),
        |entry| set_text(entry, &(" ".repeat((1 << 20) - 2) + "{}")),
        |entry| _ = entry.data.insert("extra".into(), String::new()),
        |entry| entry.has_binary_data = true,
        |entry| annotate(entry, "kind", "other"),
        |entry| annotate(entry, "generation", "01"),
        |entry| annotate(entry, "generation", "9007199254740992"),
        |entry| annotate(entry, "created-at", "yesterday"),
    ];
    for (number, damage) in damages.into_iter().enumerate() {
        let driver = driver();
        let key = key("a");
        let service = Configurations::new(driver.clone(), MemoryMetadata::new());
        service.create(&key, &agent(), json!({})).await.unwrap();
        driver.edit(&key, damage);
        let error = service.read(&key).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt, "{number}: {error}");
        assert!(!error.to_string().contains("hunter2"), "{number}: {error}");
        assert_fails(driver.delete(&key).await, ErrorKind::Corrupt);

        service.repair(&key, json!({"v": 2})).await.unwrap();
        assert_eq!(generation(service.read(&key).await.unwrap()), 2);

        driver.edit(&key, damage);
        service.delete_corrupt(&key).await.unwrap();
        assert_fails(driver.read(&key).await, ErrorKind::NotFound);
        assert_fails(service.read(&key).await, ErrorKind::NotFound);
    }
}

#[tokio::test]
async fn an_object_that_was_deleted_or_rolled_back_behind_the_service_is_corrupt() {
    let driver = driver();
    let key = key("a");
    let service = Configurations::new(driver.clone(), MemoryMetadata::new());
    let first = service.create(&key, &agent(), json!({})).await.unwrap();
    let second = service
        .update(&key, first.version(), json!({}))
        .await
        .unwrap();

    let previous = first.configuration.clone();
    driver.roll_back(previous, second.version()).await.unwrap();
    assert_fails(service.read(&key).await, ErrorKind::Corrupt);
    let repaired = service.repair(&key, json!({})).await.unwrap();
    assert_eq!(generation(repaired), 3);

    driver.delete(&key).await.unwrap();
    assert_fails(service.read(&key).await, ErrorKind::Corrupt);
    let repaired = service.repair(&key, json!({})).await.unwrap();
    assert_eq!(generation(repaired), 4);
}

#[tokio::test]
async fn what_is_not_ours_is_neither_adopted_nor_deleted() {
    let driver = driver();
    let key = key("a");
    let configuration = Configuration::new(key.clone(), agent(), json!({"whose": "theirs"}));
    let theirs = driver.create(configuration.clone()).await.unwrap();
    let mut service = Configurations::new(driver.clone(), MemoryMetadata::new());
    service.grace = Duration::ZERO;
    service.tombstone_life = Duration::ZERO;

    let answer = service.create(&key, &agent(), json!({})).await;
    assert_fails(answer, ErrorKind::Conflict);
    service.recover().await.unwrap();
    assert_fails(service.read(&key).await, ErrorKind::NotFound);
    assert_eq!(driver.read(&key).await.unwrap(), theirs);

    driver.edit(&key, |entry| entry.marks.labels.clear());
    let answer = driver.remove(&key, &Removal::EvenIfCorrupt).await;
    assert_fails(answer, ErrorKind::Foreign);
    assert_fails(driver.repair(configuration).await, ErrorKind::Foreign);
}

async fn enforce(service: &Configurations, values: Value) -> Outcome {
    let reconciler = Reconciler::new("operator".parse().unwrap());
    let target = service.target(key("a"), agent());
    let desired = Desired::new(values);
    reconciler
        .reconcile(
            &target,
            ManagementPolicy::Enforce,
            &desired,
            &Record::default(),
        )
        .await
}

#[tokio::test]
async fn a_hand_edit_is_marked_and_enforce_undoes_it() {
    let driver = driver();
    let key = key("a");
    let service = Configurations::new(driver.clone(), MemoryMetadata::new());
    let _ = enforce(&service, json!({"v": 1})).await;
    driver.edit(&key, |entry| set_text(entry, r#"{"v": 2}"#));
    assert_eq!(
        service.read(&key).await.unwrap().authorship(),
        Authorship::Foreign
    );

    let outcome = enforce(&service, json!({"v": 1})).await;
    assert_eq!(outcome.applied().reason, Reason::DriftCorrected);
    let stored = service.read(&key).await.unwrap();
    assert_eq!(stored.authorship(), Authorship::Ours);
    assert_eq!(stored.configuration.values, json!({"v": 1}));
    assert_eq!(stored.metadata().generation.get(), 2);
}

fn no_debug(configuration: &Configuration) -> Findings {
    match configuration.values.get("debug") {
        Some(_) => Finding::error("no-debug", "debugging is off here", "remove it").into(),
        None => Findings::new(),
    }
}

/// A document with one model provider, which has these fields.
fn provider(fields: Value) -> Value {
    json!({"models": {"providers": {"p": fields}}})
}

#[tokio::test]
async fn validation_comes_before_any_call() {
    let (driver, mut store) = (driver(), MemoryMetadata::new());
    let faults = driver.faults.clone();
    store.faults = faults.clone();
    let schedule = Schedule::of(&faults);
    let service = Configurations::new(driver, store).validate_with(no_debug);
    for (values, code) in [
        (json!({"debug": true}), "no-debug"),
        (provider(json!({"apiKey": "hunter2"})), "inline-credential"),
        (
            provider(json!({"headers": {"X-Api-Key": "Bearer ${KEY}"}})),
            "inline-credential",
        ),
        (
            json!({"env": {"vars": {"ANTHROPIC_API_KEY": {"source": "env", "id": "K"}}}}),
            "inline-credential",
        ),
    ] {
        let error = service
            .create(&key("a"), &agent(), values)
            .await
            .unwrap_err();
        assert_eq!(error.http_status(), 400);
        assert_eq!(error.findings()[0].code(), code);
        assert_eq!(schedule.calls(), 0);
    }
    let references = provider(
        json!({"apiKey": {"source": "env", "provider": "default", "id": "K"}, "headers": {"Authorization": "Bearer ${KEY}"}}),
    );
    service
        .create(&key("a"), &agent(), references)
        .await
        .unwrap();
}

fn ids(page: &Page) -> Vec<&str> {
    page.items.iter().map(|item| item.key.id.as_str()).collect()
}

#[tokio::test]
async fn a_tenant_lists_its_own_in_pages() {
    let service = Configurations::new(
        Box::new(driver()),
        std::sync::Arc::new(MemoryMetadata::new()),
    );
    let stranger = Key {
        tenant: "ns_b".parse().unwrap(),
        id: key("x").id,
    };
    for key in ["d", "a", "c", "b", "e"].map(key).iter().chain([&stranger]) {
        service.create(key, &agent(), json!({})).await.unwrap();
    }
    service.delete(&key("b"), None).await.unwrap();
    let first = service.list(&key("a").tenant, None, 2).await.unwrap();
    let second = service
        .list(&key("a").tenant, first.next.as_ref(), 2)
        .await
        .unwrap();
    assert_eq!(ids(&first), ["cfg_a", "cfg_c"]);
    assert_eq!(ids(&second), ["cfg_d", "cfg_e"]);
    assert_eq!(second.next, None);
}
