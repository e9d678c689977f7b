//! Ready, the author's own parts, retiring, generated Secrets and Jobs.

use std::sync::Arc;

use k8s_openapi::api::{
    apps::v1::Deployment,
    batch::v1::Job,
    core::v1::{ConfigMap, Secret},
};
use kube::{
    ResourceExt,
    api::{ApiResource, DynamicObject},
    core::discovery::Scope,
    runtime::{controller::Action, finalizer::finalizer},
};
use serde_json::json;

use super::{
    gadget::{Gadget, password},
    ownership::job,
    world::{World, settings},
};
use crate::space::until;

pub(super) async fn ready_waits_for_the_files_and_the_rollout(world: World) {
    world.pass().await;
    world
        .expect("Ready", "False WorkloadsPending", &["/g-a"])
        .await;
    world.roll_out().await;
    world.pass().await;
    world.expect("Ready", "True", &[]).await;
    world.take_writes();
    world.pass().await;
    assert_eq!(world.take_writes(), [""; 0]);

    world.rotate("secret-2").await;
    world.pass().await;
    world.expect("Ready", "False WorkloadsPending", &[]).await;
    world.roll_out().await;
    world.change(json!({"invalid": ["a"]})).await;
    world
        .expect("Ready", "False FilesNotApplied", &["protected-key"])
        .await;
    assert_eq!(
        world.json::<Gadget>("g").await["status"]["observedGeneration"],
        2
    );
}

pub(super) async fn the_authors_conditions_and_fields_go_in_the_same_write(world: World) {
    let own_parts = world.pass_with(async |pass, gadget| {
        pass.set_condition("Ready", true, "Serving", "it answers");
        pass.set_condition("Backed", None, "NoBackupYet", "");
        pass.set_status("endpoint", "g.example")?;
        pass.set_status("occ", 1).unwrap_err();
        gadget.run(pass).await
    });
    own_parts.await;
    let mut status_writes = world.take_writes();
    status_writes.retain(|path| path.ends_with("/status"));
    assert_eq!(status_writes.len(), 1);
    world.expect("Backed", "Unknown NoBackupYet", &[]).await;

    // This pass says nothing of `Ready`, so nothing may make the author's look current.
    world.change(json!({"workers": 2})).await;
    let status = json!(world.gadget().await.status);
    let conditions = status["conditions"].as_array().unwrap();
    assert!(
        conditions
            .iter()
            .any(|condition| condition["type"] == "Ready" && condition["reason"] == "Serving")
    );
    assert_eq!(&status["endpoint"], &json!("g.example"));
    assert_eq!(&status["observedGeneration"], &json!(1));
}

pub(super) async fn the_authors_marks_reach_old_and_new_objects_and_roll_nothing(world: World) {
    world.pass().await;
    let template = world.json::<Deployment>("g-a").await["spec"]["template"].clone();
    world.set(json!({"groups": ["a", "b"]})).await;
    let marked = world.pass_with(async |pass, gadget| {
        pass.label("team", "blue");
        pass.annotate("note", "hello");
        pass.generate_password("admin").await?;
        gadget.run(pass).await
    });
    marked.await;

    let objects = world.metadata_of_all("g-").await;
    assert_eq!(objects.len(), 11);
    for metadata in objects {
        assert!(
            metadata["labels"]["team"] == "blue" && metadata["annotations"]["note"] == "hello",
            "{metadata}"
        );
    }
    assert_eq!(
        world.json::<Deployment>("g-a").await["spec"]["template"],
        template
    );
}

async fn remains_of_b(world: &World) -> Vec<String> {
    let mut names = [
        world.names::<ConfigMap>().await,
        world.names::<Secret>().await,
        world.names::<Deployment>().await,
    ]
    .concat();
    names.retain(|name| name.starts_with("g-b"));
    let records = world.gadget().await.status.unwrap().ready.occ;
    if json!(records).get("b").is_some() {
        names.push("its record".into());
    }
    names
}

pub(super) async fn only_a_successful_pass_retires(mut world: World) {
    world.restart(settings().retire_targets().retire::<Deployment>());
    world.change(json!({"groups": ["a", "b"]})).await;
    let all = remains_of_b(&world).await;
    assert_eq!(all.len(), 6, "{all:?}");

    world
        .change(json!({"groups": ["a"], "invalid": ["a"]}))
        .await;
    world
        .change(json!({"invalid": [], "policy": "Observe"}))
        .await;
    world
        .expect(
            "ConfigApplied",
            "False Drifted",
            &["Enforce would delete", "/g-b"],
        )
        .await;
    world.set(json!({"policy": "Enforce", "workers": 2})).await;
    world.reject_writes("deployments/g-a", 500);
    world.try_pass().await.unwrap_err();
    world.accept_writes();
    let waiting = world.pass_with(async |pass, _| {
        pass.wait("the database is starting");
        Ok(())
    });
    waiting.await;
    world
        .expect(
            "Ready",
            "False WorkloadsPending",
            &["the database is starting"],
        )
        .await;
    world.expect("ConfigApplied", "Unknown Blocked", &[]).await;
    assert_eq!(remains_of_b(&world).await, all);

    until(async || {
        world.pass().await;
        remains_of_b(&world).await.is_empty()
    })
    .await;
    assert!(world.app_file("a").await.contains("workers: 2"));
}

pub(super) async fn targets_that_belong_together_change_together(world: World) {
    let sync_both = async || {
        let synced = world.pass_with(async |pass, gadget| {
            let inputs = pass.resolve(&password()).await?;
            let configs = pass
                .sync_all(["a", "b"].map(|group| (group, gadget.files(group, &inputs))))
                .await?;
            for (group, config) in &configs {
                pass.apply(gadget.deployment(group, config)).await?;
            }
            Ok(())
        });
        synced.await;
        [world.app_file("a").await, world.app_file("b").await].concat()
    };
    let first = sync_both().await;
    world.set(json!({"workers": 2, "invalid": ["b"]})).await;
    assert_eq!(sync_both().await, first);
    world
        .expect(
            "ConfigApplied",
            "False Invalid: b: ",
            &["a: these files change only together"],
        )
        .await;

    world.set(json!({"invalid": []})).await;
    world.reject_writes("configmaps/g-b", 403);
    assert_eq!(sync_both().await, first);
    world.expect("ConfigApplied", "False Refused", &[]).await;
    world.accept_writes();
    assert_eq!(sync_both().await.matches("workers: 2").count(), 2);
}

pub(super) async fn a_secret_is_generated_once(world: World) {
    let generate = async || {
        let mut value = String::new();
        let passed = world.try_pass_with(async |pass, _| {
            value = pass
                .generate_password("admin")
                .await?
                .value("password")?
                .expose_text()
                .unwrap()
                .to_owned();
            Ok(())
        });
        passed.await.map(|_| value)
    };
    world.set(json!({"policy": "Observe"})).await;
    generate().await.unwrap_err();
    world
        .expect(
            "Ready",
            "False",
            &["switch the management policy to Enforce"],
        )
        .await;
    world.set(json!({"policy": "Enforce"})).await;
    let first = generate().await.unwrap();
    assert_eq!(first.len(), 32);
    assert_eq!(generate().await.unwrap(), first);

    world.delete::<Secret>("g-admin").await;
    generate().await.unwrap_err();
    world
        .expect("Ready", "False", &["g-admin was deleted", "`password`"])
        .await;
    world
        .create::<Secret>("g-admin", json!({"stringData": {"password": "mine"}}))
        .await;
    assert_eq!(generate().await.unwrap(), "mine");
    let theirs = world.get::<Secret>("g-admin").await.unwrap();
    assert!(theirs.owner_references().is_empty());
}

pub(super) async fn a_job_runs_once_for_each_content(world: World) {
    let run = async || {
        let mut is_done = false;
        let passed = world.pass_with(async |pass, gadget| {
            let inputs = pass.resolve(&password()).await?;
            let config = pass.sync("a", gadget.files("a", &inputs)).await?.unwrap();
            is_done = pass.run_job(job(&config)).await?;
            Ok(())
        });
        passed.await;
        is_done
    };
    let end_job = async |conditions: [&str; 2]| {
        let time = "2026-01-01T00:00:00Z";
        let completion_time = conditions.contains(&"Complete").then_some(time);
        let conditions =
            conditions.map(|kind| json!({"type": kind, "status": "True", "reason": "Ended"}));
        world.patch_status::<Job>("g-job", json!({"startTime": time, "completionTime": completion_time, "conditions": conditions})).await;
    };
    assert!(!run().await);
    world
        .expect("Ready", "False WorkloadsPending", &["g-job"])
        .await;
    end_job(["SuccessCriteriaMet", "Complete"]).await;
    assert!(run().await);
    world.expect("Ready", "True", &[]).await;

    world.delete::<Job>("g-job").await;
    assert!(run().await && world.get::<Job>("g-job").await.is_none());

    world.set(json!({"workers": 2})).await;
    assert!(!run().await);
    end_job(["FailureTarget", "Failed"]).await;
    assert!(!run().await);
    world
        .expect("Ready", "False WorkloadFailed", &["g-job has failed"])
        .await;
}

pub(super) async fn a_dynamic_object_is_applied_and_retired(mut world: World) {
    let resource = ApiResource::erase::<ConfigMap>(&());
    world.restart(settings().retire_dynamic(&resource, Scope::Namespaced));
    let applied = world.pass_with(async |pass, gadget| {
        let object = DynamicObject::new("extra", &resource).data(json!({"data": {"a": "1"}}));
        pass.apply_dynamic(&resource, Scope::Namespaced, object)
            .await?;
        gadget.run(pass).await
    });
    applied.await;
    let mut names = world.names::<ConfigMap>().await;
    assert_eq!(names.remove(0), "extra");
    world.pass().await;
    assert_eq!(world.names::<ConfigMap>().await, names);
}

pub(super) async fn a_panic_in_the_closure_is_a_failure_of_that_pass(world: World) {
    world
        .try_pass_with(async |_, _| panic!("secret-1"))
        .await
        .unwrap_err();
    world.expect("Ready", "False", &["panicked"]).await;
}

pub(super) async fn kubes_finalizer_holds_the_owner_until_it_has_cleaned_up(world: World) {
    let finalize = async || {
        let gadget = Arc::new(world.gadget().await);
        let done = async |_| Ok::<_, occ::Error>(Action::await_change());
        let _ = finalizer(&world.api(), "test.occ.dev/clean-up", gadget, done)
            .await
            .unwrap();
    };
    finalize().await;
    world.delete::<Gadget>("g").await;
    assert_eq!(world.gadget().await.finalizers(), ["test.occ.dev/clean-up"]);
    finalize().await;
    assert!(world.get::<Gadget>("g").await.is_none());
}
