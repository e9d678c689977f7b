//! A target of your own: an HTTP service with ETags, a secret store, redaction and pauses.
//!
//! `cargo run --example http-target --features http`

mod service;
mod target;

use anyhow::Result;
use occ::{
    drift::{Differ, Owners, Rule},
    driver::Reconciler,
    format::Formats,
    management::{Desired, ManagementPolicy, Outcome, Planner, Record},
    model::{DigestKey, SecretValue},
};
use reqwest::Method;
use serde_json::json;
use target::HttpTarget;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    for (title, outcome) in story().await? {
        println!("{title}");
        outcome
            .conditions()
            .for_each(|condition| println!("  {condition}"));
        outcome
            .parts()
            .iter()
            .chain(outcome.switches())
            .for_each(|(name, condition)| println!("  {name}: {condition}"));
        outcome
            .events()
            .iter()
            .for_each(|event| println!("  event {}: {}", event.reason, event.message));
    }
    Ok(())
}

async fn story() -> Result<Vec<(&'static str, Outcome)>> {
    let target = HttpTarget::new(&service::start().await?)?;
    let mut owners = Owners::new();
    owners.insert("/workers/mail".parse()?, "Worker/mail");
    owners.insert("/workers/search".parse()?, "Worker/search");
    let document = json!({"env": {"MODE": "fast", "TOKEN": "${TOKEN}"}, "workers": {"mail": {"threads": 2}, "search": {"threads": 8}}});
    let desired = Desired::new(document.clone())
        .compared_by(Differ::new(
            [Rule::redacted("/env", service::MASK)],
            &Formats::new(),
        )?)
        .attributed_to(owners)
        .secret("TOKEN", SecretValue::new("example-token"))
        .switch("mail", Some(false));

    // A real key is random, and kept in a Secret.
    let reconciler = Reconciler::from(
        Planner::new("http-example".parse()?).digest_key(DigestKey::new([1; 32])?),
    );
    let (mut record, mut outcomes) = (Record::default(), Vec::new());
    let mut pass = async |title, policy| {
        let outcome = reconciler
            .reconcile(&target, policy, &desired, &record)
            .await;
        record = outcome.record().clone();
        outcomes.push((title, outcome));
    };
    pass("Enforce fills the service", ManagementPolicy::Enforce).await;

    let mut edited = document;
    edited["workers"]["mail"]["threads"] = 16.into();
    target
        .request(Method::PUT, &["document"])
        .json(&edited)
        .send()
        .await?;
    target
        .request(Method::PUT, &["secrets", "TOKEN"])
        .body("rotated-by-hand")
        .send()
        .await?;
    target
        .request(Method::PUT, &["pauses", "mail"])
        .json(&true)
        .send()
        .await?;
    pass(
        "Someone edits the document, a secret and a pause; Observe reports",
        ManagementPolicy::Observe,
    )
    .await;
    pass("Enforce undoes all three", ManagementPolicy::Enforce).await;
    Ok(outcomes)
}

#[cfg(test)]
mod tests {
    use occ::{
        driver::{Target, conformance},
        management::Reason::*,
    };

    use super::*;

    #[tokio::test]
    async fn conforms() {
        let fresh = async || {
            Box::new(HttpTarget::new(&service::start().await.unwrap()).unwrap()) as Box<dyn Target>
        };
        conformance::target(fresh).await.unwrap();
    }

    #[tokio::test]
    async fn enforce_undoes_what_observe_reports() {
        let outcomes = story().await.unwrap();
        let (observed, enforced) = (&outcomes[1].1, &outcomes[2].1);
        assert_eq!(
            [
                observed.parts()["Worker/mail"].reason,
                observed.parts()["Worker/search"].reason
            ],
            [Drifted, InRevision]
        );
        assert_eq!(
            observed
                .report()
                .unwrap()
                .unverifiable()
                .next()
                .unwrap()
                .path()
                .as_str(),
            "/env/MODE"
        );
        assert_eq!(
            [
                observed.switches()["mail"].status,
                enforced.switches()["mail"].status
            ],
            [Some(true), Some(false)]
        );
        assert_eq!(
            (enforced.applied().reason, enforced.events()[0].reason),
            (DriftCorrected, SecretOverwritten)
        );
    }
}
