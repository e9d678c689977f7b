use occ_core::{
    Finding, Findings,
    management::{Desired, ManagementPolicy, Reason, Record},
    model::Kind,
};
use occ_driver::{
    ErrorKind, Reconciler,
    configuration::{
        Authorship, Configuration, ConfigurationDriver, ConfigurationDriverExt, Configurations,
        Entry, Key, Removal, openclaw,
    },
};
use occ_driver_memory::{Faults, MemoryMetadata};
use serde_json::json;

use crate::driver;

pub(crate) fn key(id: &str) -> Key {
    Key::new(
        "ns_a".parse().unwrap(),
        format!("cfg_{id}").parse().unwrap(),
    )
}

pub(crate) fn agent() -> Kind {
    "agent".parse().unwrap()
}

pub(crate) fn set_text(entry: &mut Entry, text: &str) {
    entry.data.insert("openclaw.json".into(), text.into());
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
        assert_eq!(
            openclaw::layout()
                .unwrap()
                .object_name(&id.parse().unwrap())
                .unwrap()
                .as_str(),
            name
        );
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
        let (driver, key) = (driver(), key("a"));
        let service = Configurations::new(driver.clone(), MemoryMetadata::new());
        service.create(&key, &agent(), json!({})).await.unwrap();
        driver.edit(&key, damage);
        let error = service.read(&key).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Corrupt
                && !error.is_retryable()
                && !error.to_string().contains("hunter2"),
            "{number}: {error}"
        );
        assert_eq!(
            driver.delete(&key).await.unwrap_err().kind(),
            ErrorKind::Corrupt
        );

        service.repair(&key, json!({"v": 2})).await.unwrap();
        assert_eq!(
            service
                .read(&key)
                .await
                .unwrap()
                .metadata()
                .generation
                .get(),
            2
        );
        driver.edit(&key, damage);
        service.delete_corrupt(&key).await.unwrap();
        assert!(driver.keys().is_empty() && service.read(&key).await.unwrap_err().is_not_found());
    }
}

#[tokio::test]
async fn an_object_that_was_deleted_or_rolled_back_behind_the_service_is_corrupt() {
    let (driver, key) = (driver(), key("a"));
    let service = Configurations::new(driver.clone(), MemoryMetadata::new());
    let first = service.create(&key, &agent(), json!({})).await.unwrap();
    let second = service
        .update(&key, first.version(), json!({}))
        .await
        .unwrap();
    driver
        .roll_back(first.configuration().clone(), second.version())
        .await
        .unwrap();
    assert_eq!(
        service.read(&key).await.unwrap_err().kind(),
        ErrorKind::Corrupt
    );
    assert_eq!(
        service
            .repair(&key, json!({}))
            .await
            .unwrap()
            .metadata()
            .generation
            .get(),
        3
    );

    driver.delete(&key).await.unwrap();
    assert_eq!(
        service.read(&key).await.unwrap_err().kind(),
        ErrorKind::Corrupt
    );
    assert_eq!(
        service
            .repair(&key, json!({}))
            .await
            .unwrap()
            .metadata()
            .generation
            .get(),
        4
    );
}

#[tokio::test]
async fn what_is_not_ours_is_neither_adopted_nor_deleted() {
    let (driver, key) = (driver(), key("a"));
    let theirs = driver
        .create(Configuration::new(
            key.clone(),
            agent(),
            json!({"whose": "theirs"}),
        ))
        .await
        .unwrap();
    let service = Configurations::new(driver.clone(), MemoryMetadata::new())
        .grace(Default::default())
        .tombstone_life(Default::default());
    assert!(
        service
            .create(&key, &agent(), json!({}))
            .await
            .unwrap_err()
            .is_conflict()
    );
    service.recover().await.unwrap();
    assert!(
        service.read(&key).await.unwrap_err().is_not_found()
            && driver.read(&key).await.unwrap() == theirs
    );

    driver.edit(&key, |entry| entry.marks.labels.clear());
    assert_eq!(
        driver
            .remove(&key, &Removal::EvenIfCorrupt)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Foreign
    );
    assert_eq!(
        driver
            .repair(theirs.configuration().clone())
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Foreign
    );
}

#[tokio::test]
async fn a_hand_edit_is_marked_and_enforce_undoes_it() {
    let (driver, key) = (driver(), key("a"));
    let service = Configurations::new(driver.clone(), MemoryMetadata::new());
    let (target, desired) = (
        service.target(key.clone(), agent()),
        Desired::new(json!({"v": 1})),
    );
    let enforce = async || {
        Reconciler::new("operator".parse().unwrap())
            .reconcile(
                &target,
                ManagementPolicy::Enforce,
                &desired,
                &Record::default(),
            )
            .await
    };
    let _ = enforce().await;
    driver.edit(&key, |entry| set_text(entry, r#"{"v": 2}"#));
    assert_eq!(
        service.read(&key).await.unwrap().authorship(),
        Authorship::Foreign
    );

    assert_eq!(enforce().await.applied().reason, Reason::DriftCorrected);
    let stored = service.read(&key).await.unwrap();
    assert_eq!(
        (
            stored.authorship(),
            stored.values(),
            stored.metadata().generation.get()
        ),
        (Authorship::Ours, &json!({"v": 1}), 2)
    );
}

#[tokio::test]
async fn validation_comes_before_any_call() {
    let faults = Faults::new();
    let no_debug = |configuration: &Configuration| match configuration.values.get("debug") {
        Some(_) => Finding::error("no-debug", "debugging is off here", "remove it").into(),
        None => Findings::new(),
    };
    let service = Configurations::new(
        driver().with_faults(faults.clone()),
        MemoryMetadata::new().with_faults(faults.clone()),
    )
    .validate_with(no_debug);
    let provider = |fields| json!({"models": {"providers": {"p": fields}}});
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
        assert_eq!(
            (
                error.http_status(),
                error.findings()[0].code(),
                faults.calls()
            ),
            (400, code, 0)
        );
    }
    let references = provider(
        json!({"apiKey": {"source": "env", "provider": "default", "id": "K"}, "headers": {"Authorization": "Bearer ${KEY}"}}),
    );
    service
        .create(&key("a"), &agent(), references)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_tenant_lists_its_own_in_pages() {
    let service = Configurations::new(
        Box::new(driver()),
        std::sync::Arc::new(MemoryMetadata::new()),
    );
    let stranger = Key::new("ns_b".parse().unwrap(), key("x").id);
    for key in ["d", "a", "c", "b", "e"].map(key).iter().chain([&stranger]) {
        service.create(key, &agent(), json!({})).await.unwrap();
    }
    service.delete(&key("b"), None).await.unwrap();
    let first = service.list(&key("a").tenant, None, 2).await.unwrap();
    let second = service
        .list(&key("a").tenant, first.next.as_ref(), 2)
        .await
        .unwrap();
    assert!(
        first
            .items
            .iter()
            .chain(&second.items)
            .map(|item| item.key.clone())
            .eq(["a", "c", "d", "e"].map(key))
            && second.next.is_none()
    );
}
