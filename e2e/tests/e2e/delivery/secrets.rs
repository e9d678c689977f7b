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
