//! Jobs run on new files before any serving pod sees them, and only once.

use k8s_openapi::api::batch::v1::Job;
use occ::prelude::*;
use serde_json::json;

use super::pool::{FILE, Pool, Pools, settings};

async fn migrate_first(pass: &mut Pass, pool: &Pool) -> Result<(), Error> {
    let Some(config) = pool.sync(pass).await? else {
        return Ok(());
    };
    let spec = json!({"template": pool.template("migration"), "ttlSecondsAfterFinished": 0});
    let mut job: Job = decode(&json!({"metadata": {"name": "migration"}, "spec": spec}))?;
    config.mount_at("/etc/app").apply_to(&mut job)?;
    if pass.run_job(job).await? {
        pool.apply_groups(pass, &config).await?;
    }
    Ok(())
}

async fn migrated() -> Pools {
    let pools = Pools::new(settings(), json!({}));
    pools.run_with(45, migrate_first).await;
    pools.expect("Ready", "True", &[]);
    pools
}

fn time_to_live(pools: &Pools) -> serde_json::Value {
    json!(pools.cluster.get::<Job>("migration"))["spec"]["ttlSecondsAfterFinished"].clone()
}

#[tokio::test]
async fn a_job_runs_on_files_that_reload_before_any_pod_has_them_on_its_disk() {
    let pools = migrated().await;
    pools.set("level", "debug");
    pools.run_with(1, migrate_first).await;
    assert!(pools.cluster.files_in::<Job>("migration").unwrap()[FILE].contains("level: debug"));
    assert!(pools.on_disk("a-2").contains("level: info"));
    pools.run_with(20, migrate_first).await;
    assert_eq!(pools.loaded("level"), ["debug"; 3]);
}

#[tokio::test]
async fn no_job_starts_with_the_new_image_of_an_invalid_spec() {
    let pools = migrated().await;
    let pods = pools.uids();
    pools.cluster.delete::<Job>("migration").unwrap();
    pools.change(json!({"image": "app:2", "settings": {"data": "/etc"}}));
    pools.run_with(5, migrate_first).await;
    assert_eq!(pools.cluster.get::<Job>("migration"), None);
    assert_eq!(pools.uids(), pods);
}

#[tokio::test]
async fn a_job_can_expire_only_once_its_success_is_stored() {
    let pools = Pools::new(settings(), json!({}));
    pools.run_with(1, migrate_first).await;
    assert!(time_to_live(&pools).is_null());
    pools.run_with(1, migrate_first).await;
    assert_eq!(time_to_live(&pools), 0);

    pools.cluster.delete::<Job>("migration").unwrap();
    pools.run_with(5, migrate_first).await;
    assert_eq!(pools.cluster.get::<Job>("migration"), None);
}
