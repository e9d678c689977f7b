use k8s_openapi::api::{batch::v1::CronJob, core::v1::PodTemplateSpec};
use occ_driver_k8s::{
    Mount, SnapshotObjects, Workload, annotate_with_digest,
    occ_core::{
        format::decode,
        model::{DigestKey, FileSet, SecretValue},
    },
    occ_driver::snapshot::{Series, Snapshot},
};
use serde_json::json;

fn snapshot(text: &str, secret: &str) -> Snapshot {
    let mut files = FileSet::default();
    files
        .add_public("conf.d/app.conf".parse().unwrap(), text)
        .unwrap();
    files
        .add_secret("token".parse().unwrap(), SecretValue::new(secret))
        .unwrap();
    Series::new("shop".parse().unwrap(), "web".parse().unwrap())
        .snapshot(files, Some(&DigestKey::new([1; 32]).unwrap()))
        .unwrap()
}

fn template() -> PodTemplateSpec {
    let side = json!({"name": "side", "volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    decode(&json!({"metadata": {}, "spec": {"initContainers": [{"name": "init"}], "containers": [{"name": "app"}, side]}}))
        .unwrap()
}

#[test]
fn chosen_containers_get_read_only_mounts_and_paths() {
    let (snapshot, mut template) = (snapshot("a", "hunter2"), template());
    let folder = Mount::folder(snapshot.reference(), "/etc/app").containers(["init", "app"]);
    folder
        .path_variable("CONFIG", "conf.d/app.conf")
        .apply_to(&mut template)
        .unwrap();
    Mount::file(snapshot.reference(), "token", "/run/token")
        .containers(["side"])
        .apply_to(&mut template)
        .unwrap();

    let pod = json!(template.spec);
    for container in [&pod["initContainers"][0], &pod["containers"][0]] {
        assert_eq!(
            container["volumeMounts"],
            json!([{"name": "web", "mountPath": "/etc/app", "readOnly": true}])
        );
        assert_eq!(
            container["env"],
            json!([{"name": "CONFIG", "value": "/etc/app/conf.d/app.conf"}])
        );
    }
    assert_eq!(
        pod["containers"][1]["volumeMounts"][1],
        json!({"name": "web", "mountPath": "/run/token", "subPath": "token", "readOnly": true})
    );
    let items = &pod["volumes"][0]["projected"]["sources"][0]["configMap"]["items"];
    assert_eq!(
        (pod["volumes"].as_array().unwrap().len(), items),
        (
            1,
            &json!([{"key": "conf.d..app.conf", "path": "conf.d/app.conf"}])
        )
    );

    let objects = SnapshotObjects::from(&snapshot);
    assert!(!format!("{objects:?}").contains("104, 117"));
    assert!(
        objects
            .config_map
            .unwrap()
            .data
            .unwrap()
            .contains_key("conf.d..app.conf")
            && objects.secret.unwrap().immutable.unwrap()
    );
}

#[test]
fn only_new_content_changes_the_template() {
    let ways: [fn(&Snapshot, &mut CronJob); 2] = [
        |snapshot, job| {
            Mount::folder(snapshot.reference(), "/etc/app")
                .apply_to(job)
                .unwrap()
        },
        |snapshot, job| {
            annotate_with_digest(
                job,
                &snapshot.files,
                Some(&DigestKey::new([1; 32]).unwrap()),
            )
            .unwrap()
        },
    ];
    for apply in ways {
        let mut job = CronJob::default();
        *job.pod_mut().1 = template().spec.unwrap();
        let states =
            [("a", "x"), ("a", "x"), ("b", "x"), ("a", "y"), ("a", "x")].map(|(text, secret)| {
                apply(&snapshot(text, secret), &mut job);
                json!(job).to_string()
            });
        assert_eq!(
            states.each_ref().map(|state| *state == states[0]),
            [true, true, false, false, true]
        );
    }
}

#[test]
fn a_mistaken_mount_changes_nothing() {
    let snapshot = snapshot("a", "x");
    let at = |path| Mount::folder(snapshot.reference(), path);
    for mount in [
        at("etc"),
        at("/data"),
        at("/etc").containers(["ap"]),
        at("/etc").path_variable("A", "missing"),
    ] {
        let mut changed = template();
        assert_eq!(
            (mount.apply_to(&mut changed).unwrap_err().code(), changed),
            ("invalid-mount", template())
        );
    }
}

#[test]
fn a_second_mount_keeps_the_mode_of_the_first() {
    let (snapshot, mut template) = (snapshot("a", "hunter2"), template());
    Mount::file(snapshot.reference(), "token", "/run/token")
        .mode(0o400)
        .apply_to(&mut template)
        .unwrap();
    Mount::folder(snapshot.reference(), "/etc/app")
        .apply_to(&mut template)
        .unwrap();
    assert_eq!(
        json!(template.spec)["volumes"][0]["projected"]["defaultMode"],
        0o400
    );
}
