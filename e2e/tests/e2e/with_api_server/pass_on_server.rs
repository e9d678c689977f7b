//! What only a real API server shows of the pass: field ownership, schemas, admission and scopes.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap, scheduling::v1::PriorityClass};
use kube::{
    Api, CustomResource, CustomResourceExt, ResourceExt,
    api::{Patch, PatchParams},
};
use occ_driver_k8s::{
    Occ,
    occ_core::{files::Files, management::ManagementPolicy},
    rbac,
    status::ReadyStatus,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::widget::Widget;
use crate::{
    scenarios::{
        gadget::{Gadget, password},
        world::{Backend, World, settings},
    },
    space::{Space, until},
};

fn space_of(world: &World) -> &Space {
    let Backend::Server(space) = &world.backend else {
        panic!("this world is in memory");
    };
    space
}

/// Makes a pass whose Deployment is first changed by `change`.
async fn pass_with_deployment(world: &World, change: impl FnOnce(&mut Value)) {
    let passed = world.pass_with(async |pass, gadget| {
        let inputs = pass.resolve(&password()).await?;
        let config = pass.sync("a", gadget.files("a", &inputs)).await?.unwrap();
        let mut deployment = json!(gadget.deployment("a", &config));
        change(&mut deployment);
        let deployment: Deployment = serde_json::from_value(deployment).unwrap();
        pass.apply(deployment).await.map(drop)
    });
    passed.await;
}

#[tokio::test]
#[ignore = "needs an API server and its controllers"]
async fn with_controllers_a_workload_converges_after_an_undo_across_another_set_of_files() {
    let world = World::on_server().await;
    let pod_after_pass = async |has_secret_file: bool| {
        if has_secret_file {
            world.pass().await;
        } else {
            let passed = world.pass_with(async |pass, gadget| {
                let files = Files::new().text("note", "hello").render();
                let config = pass.sync("a", files).await?.unwrap();
                let mut deployment = gadget.deployment("a", &config);
                config
                    .mount_file("note", "/note")
                    .apply_to(&mut deployment)?;
                pass.apply(deployment).await.map(drop)
            });
            passed.await;
        }
        world.roll_out().await;
        world.json::<Deployment>("g-a").await["spec"]["template"]["spec"].clone()
    };

    pod_after_pass(false).await;
    for has_secret_file in [true, false] {
        let wanted = pod_after_pass(has_secret_file).await;
        space_of(&world)
            .kubectl("rollout undo deployment g-a")
            .unwrap();
        world.roll_out().await;
        assert_eq!(pod_after_pass(has_secret_file).await, wanted);
    }
}

#[tokio::test]
#[ignore = "needs an API server and its controllers"]
async fn with_controllers_a_zero_that_the_server_omits_costs_no_write() {
    let world = World::on_server().await;
    let add_zeros = |deployment: &mut Value| {
        deployment["spec"]["minReadySeconds"] = 0.into();
        let pod = &mut deployment["spec"]["template"]["spec"];
        pod["hostNetwork"] = false.into();
        pod["containers"][0]["env"] = json!([{"name": "EMPTY", "value": ""}]);
    };
    pass_with_deployment(&world, add_zeros).await;
    world.roll_out().await;
    world.take_writes();
    pass_with_deployment(&world, add_zeros).await;
    let writes = world.take_writes();
    assert!(
        writes.iter().all(|path| path.ends_with("/status")),
        "{writes:?}"
    );

    let on_the_host = json!({"spec": {"template": {"spec": {"hostNetwork": true}}}});
    world.patch::<Deployment>("g-a", on_the_host).await;
    pass_with_deployment(&world, add_zeros).await;
    let deployment = world.json::<Deployment>("g-a").await;
    assert!(deployment["spec"]["template"]["spec"]["hostNetwork"].is_null());
}

#[tokio::test]
#[ignore = "needs an API server and its controllers"]
async fn with_controllers_apply_foresees_what_the_server_makes_of_other_files() {
    let world = World::on_server().await;
    world.pass().await;
    world.roll_out().await;
    let sidecar = json!({"spec": {"template": {"spec": {"initContainers": [{"name": "side", "image": "side"}]}}}});
    world.patch::<Deployment>("g-a", sidecar).await;
    world.roll_out().await;
    let before = world.json::<Deployment>("g-a").await;

    world.rotate("another").await;
    let mut foreseen = Value::Null;
    let passed = world.pass_with(async |pass, gadget| {
        let inputs = pass.resolve(&password()).await?;
        let config = pass.sync("a", gadget.files("a", &inputs)).await?.unwrap();
        foreseen = json!(pass.apply(gadget.deployment("a", &config)).await?);
        Ok(())
    });
    passed.await;

    let written = world.json::<Deployment>("g-a").await;
    assert_ne!(written["spec"], before["spec"]);
    assert_eq!(foreseen["spec"], written["spec"]);
    assert!(
        foreseen["metadata"]["generation"].as_i64()
            > foreseen["status"]["observedGeneration"].as_i64()
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn the_server_tracks_the_records_as_one_field() {
    let world = World::on_server().await;
    world.pass().await;
    let gadget = world.gadget().await;
    let mut entries = gadget.managed_fields().iter();
    let of_the_status = entries.find(|entry| entry.subresource.is_some()).unwrap();
    assert_eq!(
        json!(of_the_status.fields_v1)["f:status"]["f:occ"],
        json!({})
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn the_fields_of_a_former_manager_are_taken_over() {
    let mut world = World::on_server().await;
    let labels = json!({"app": "g-a"});
    let container = json!({"name": "app", "image": "app", "env": [{"name": "OLD", "value": "1"}]});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let earlier = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "g-a"},
        "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": template},
    });
    let as_before = PatchParams::apply("before-occ");
    let deployments = world.api::<Deployment>();
    deployments
        .patch("g-a", &as_before, &Patch::Apply(earlier))
        .await
        .unwrap();
    world.try_pass().await.unwrap_err();
    world.expect("ConfigApplied", "False NotOwned", &[]).await;

    // The new template is the operator's own change, for which the brake would ask a further pass.
    world.restart(
        settings()
            .former_field_manager("before-occ")
            .without_fleet_brake(),
    );
    // The Deployment's controller may write between the pass's read and its own write.
    until(async || world.try_pass().await.is_ok()).await;
    let deployment = world.json::<Deployment>("g-a").await;
    assert!(deployment["spec"]["template"]["spec"]["containers"][0]["env"].is_null());
    assert_eq!(deployment["metadata"]["ownerReferences"][0]["name"], "g");
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_refusal_by_an_admission_policy_is_reported_as_one() {
    let world = World::on_server().await;
    world.pass().await;
    let name = format!("freeze-{}", world.namespace);
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]});
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": world.namespace}});
    space_of(&world).apply(json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicy",
        "metadata": {"name": name},
        "spec": {
            "matchConstraints": {"resourceRules": [rule], "namespaceSelector": selector},
            "validations": [{"expression": "false", "reason": "Forbidden", "message": "there is a change freeze"}],
        },
    }));
    space_of(&world).apply(json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicyBinding",
        "metadata": {"name": name},
        "spec": {"policyName": name, "validationActions": ["Deny"]},
    }));
    let try_an_edit = "label configmap g-a edited=yes --dry-run=server";
    until(async || space_of(&world).kubectl(try_an_edit).is_err()).await;

    for policy in ["Enforce", "Observe"] {
        world.change(json!({"workers": 2, "policy": policy})).await;
        world
            .expect("ConfigApplied", "False Refused", &["change freeze"])
            .await;
    }
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn owners_of_two_kinds_with_one_name_are_told_of_the_clash() {
    let world = World::on_server().await;
    let space = space_of(&world);
    space.apply(Widget::crd());
    let widget = space.create::<Widget>("g", json!({"spec": {}})).await;
    let occ = Occ::new(world.admin.clone(), settings());
    let _ = occ
        .reconcile(&widget, ManagementPolicy::Enforce, async |pass| {
            pass.sync("a", super::widget::files(&widget)).await.unwrap();
            Ok(())
        })
        .await
        .unwrap();

    world.pass().await;
    world
        .expect("ConfigApplied", "False NotOwned", &["Widget", "rename"])
        .await;
}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[kube(
    group = "test.occ.dev",
    version = "v1",
    kind = "Region",
    status = "ReadyStatus"
)]
struct RegionSpec {}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_cluster_scoped_owner_that_moves_to_another_namespace_starts_anew_there() {
    let first = Space::new().await;
    let second = Space::new().await;
    first.apply(Region::crd());
    first
        .kubectl("wait --for condition=established crd/regions.test.occ.dev")
        .unwrap();
    let regions = Api::<Region>::all(first.admin.clone());
    let region = Region::new("north", RegionSpec {});
    let region = regions.create(&Default::default(), &region).await.unwrap();

    let occ = Occ::new(first.admin.clone(), settings().without_secrets());
    for space in [&first, &second] {
        let _ = occ
            .reconcile_in(
                space.namespace(),
                &region,
                ManagementPolicy::Seed,
                async |pass| {
                    let files = Files::new().text("note", "hello").render();
                    pass.sync("config", files).await.unwrap();
                    Ok(())
                },
            )
            .await
            .unwrap();
    }
    let status = regions.get("north").await.unwrap().status.unwrap();
    assert_eq!(status.conditions[0].reason, "Seeded");
    assert!(second.get::<ConfigMap>("north-config").await.is_some());
    let events = first
        .cluster
        .kubectl(&["events", "--namespace=default"])
        .unwrap();
    assert!(events.contains(&format!("from {} to {}", first.name, second.name)));
}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[kube(
    group = "test.occ.dev",
    version = "v1",
    kind = "Forgetful",
    namespaced,
    status = "OnlyConditions"
)]
struct ForgetfulSpec {}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
struct OnlyConditions {
    conditions: Vec<k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition>,
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_crd_that_drops_the_records_is_named_as_the_cause() {
    let space = Space::new().await;
    space.apply(Forgetful::crd());
    let object = space.create::<Forgetful>("f", json!({"spec": {}})).await;
    let occ = Occ::new(space.admin.clone(), settings().without_secrets());
    let _ = occ
        .reconcile(&object, ManagementPolicy::Enforce, async |pass| {
            let files = Files::new().text("note", "hello").render();
            pass.sync("config", files).await.unwrap();
            Ok(())
        })
        .await
        .unwrap_err();

    let status = space.get::<Forgetful>("f").await.unwrap().status.unwrap();
    let applied = &status.conditions[0];
    assert_eq!(applied.status, "False");
    assert!(applied.message.contains("has no field `status.occ`"));
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn cluster_scoped_objects_are_applied_retired_and_cleaned_up() {
    let mut world = World::on_server().await;
    let settings = settings().retire::<PriorityClass>();
    let rules = rbac::merge([settings.cluster_rules(), rbac::apply::<PriorityClass>()]);
    space_of(&world).bind_cluster_wide("operator", rules);
    world.restart(settings);
    let classes = Api::<PriorityClass>::all(world.admin.clone());
    let prefix = format!("{}-", world.namespace);
    let present = async || {
        let mut suffixes = Vec::new();
        for class in classes.list(&Default::default()).await.unwrap() {
            suffixes.extend(class.name_any().strip_prefix(&prefix).map(str::to_owned));
        }
        suffixes
    };
    let apply = async |suffixes: &[&str]| {
        let passed = world.try_pass_with(async |pass, _| {
            for suffix in suffixes {
                let class = json!({"metadata": {"name": format!("{prefix}{suffix}")}, "value": 1});
                pass.apply::<PriorityClass>(serde_json::from_value(class).unwrap())
                    .await?;
            }
            pass.retire_the_rest();
            Ok(())
        });
        passed.await.is_ok()
    };

    // The new rights take a moment to be in force.
    until(async || apply(&["high", "low"]).await).await;
    assert_eq!(present().await, ["high", "low"]);
    assert!(apply(&["low"]).await);
    assert_eq!(present().await, ["low"]);
    let gadget: Gadget = world.gadget().await;
    world.occ.clean_up(&gadget).await.unwrap();
    assert_eq!(present().await, [""; 0]);
}
