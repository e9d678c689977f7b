//! New secrets reach the pods, and old ones do not stay.

use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use super::pool::{Pools, settings};

fn loaded_certificates(pools: &Pools) -> [String; 3] {
    ["a-0", "a-1", "a-2"]
        .map(|pod| pools.cluster.loaded_files(pod).unwrap()["/etc/app/certificate"].clone())
}

#[tokio::test]
async fn a_renewed_certificate_goes_out_with_the_last_good_values_while_the_spec_has_a_typo() {
    for reloads in [true, false] {
        let mut pools = Pools::new(settings(), json!({}));
        pools.reloads = reloads;
        pools.run(45).await;
        let pods = pools.uids();
        pools.change(json!({"image": "app:2", "settings": {"level": "debug", "data": "/etc"}}));
        pools.run(2).await;
        pools.renew_certificate("second");
        pools.run(20).await;
        assert_eq!(loaded_certificates(&pools), ["second"; 3]);
        assert_eq!(pools.loaded("level"), ["info"; 3]);
        assert_eq!(pools.uids() == pods, reloads);
        assert!(
            !json!(pools.cluster.list::<k8s_openapi::api::core::v1::Pod>())
                .to_string()
                .contains("app:2")
        );
        pools.expect("ConfigApplied", "False Invalid", &[]);
    }
}

#[tokio::test]
async fn by_default_only_the_last_earlier_secret_is_kept() {
    let pools = Pools::healthy(json!({})).await;
    for certificate in ["second", "third", "fourth"] {
        pools.renew_certificate(certificate);
        pools.run(15).await;
    }
    let mut kept = Vec::new();
    for secret in pools.cluster.list::<Secret>() {
        if secret.immutable == Some(true)
            && let Some(certificate) = secret.data.unwrap().remove("certificate")
        {
            kept.push(String::from_utf8(certificate.0).unwrap());
        }
    }
    kept.sort();
    assert_eq!(kept, ["fourth", "third"]);
}

#[tokio::test]
async fn going_back_with_a_bad_new_secret_costs_no_second_pod() {
    let pools = Pools::healthy(json!({"groups": ["a", "b"]})).await;
    pools.renew_certificate("corrupt");
    pools.set("level", "debug");
    assert_eq!(pools.fewest_ready_during(90).await, 5);

    pools.renew_certificate("second");
    assert!(pools.fewest_ready_during(60).await >= 5);
    assert_eq!(loaded_certificates(&pools), ["second"; 3]);
}

#[tokio::test]
async fn each_further_bad_secret_is_tried_on_the_pod_that_is_down() {
    let pools = Pools::healthy(json!({})).await;
    for certificate in ["corrupt 1", "corrupt 2", "corrupt 3"] {
        pools.renew_certificate(certificate);
        assert_eq!(pools.fewest_ready_during(25).await, 2);
    }
    pools.renew_certificate("second");
    assert!(pools.fewest_ready_during(60).await >= 2);
    assert_eq!(loaded_certificates(&pools), ["second"; 3]);
}

#[tokio::test]
async fn a_value_is_not_blamed_for_what_an_earlier_secret_did() {
    for reloads in [true, false] {
        let mut pools = Pools::new(settings(), json!({}));
        pools.reloads = reloads;
        pools.run(45).await;
        pools.renew_certificate("corrupt");
        pools.run(20).await;
        pools.set("level", "debug");
        assert_eq!(pools.fewest_ready_during(40).await, 2);
        pools.expect("Ready", "False", &["only secrets had changed"]);

        pools.renew_certificate("second");
        pools.run(60).await;
        assert_eq!(pools.loaded("level"), ["debug"; 3]);
        assert_eq!(pools.count_events("RolledBack"), 0);
    }
}
