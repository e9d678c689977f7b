//! A target of your own: an HTTP service with ETags, a secret store, redaction and pauses.
//!
//! `cargo run --example http-target --features http`

mod service;
mod target;

use anyhow::Result;
use occ::{
    drift::{Differ, Rule},
    driver::Reconciler,
    format::Formats,
    management::{Desired, ManagementPolicy, Outcome, Planner, Record},
    model::{DigestKey, SecretValue},
};
use reqwest::Method;
use serde_json::{Value, json};
use target::HttpTarget;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut operator = Operator::start().await?;
    let outcome = operator.pass(ManagementPolicy::Enforce).await;
    print("Enforce fills the service", &outcome);

    edit_by_hand(&operator.target).await?;
    let outcome = operator.pass(ManagementPolicy::Observe).await;
    print(
        "Someone edits the document, a secret and a pause; Observe reports",
        &outcome,
    );

    let outcome = operator.pass(ManagementPolicy::Enforce).await;
    print("Enforce undoes all three", &outcome);
    Ok(())
}

struct Operator {
    target: HttpTarget,
    reconciler: Reconciler,
    desired: Desired,
    /// What one pass leaves for the next. A real operator stores it in its object's status.
    record: Record,
}

impl Operator {
    async fn start() -> Result<Self> {
        // A real key is random, and kept in a Secret.
        let key = DigestKey::new([1; 32])?;
        let mut planner = Planner::new("http-example".parse()?);
        planner.digest_key = Some(key);
        Ok(Self {
            target: HttpTarget::new(&service::start().await?)?,
            reconciler: Reconciler::from(planner),
            desired: desired()?,
            record: Record::default(),
        })
    }

    async fn pass(&mut self, policy: ManagementPolicy) -> Outcome {
        let outcome = self
            .reconciler
            .reconcile(&self.target, policy, &self.desired, &self.record)
            .await;
        self.record = outcome.record().clone();
        outcome
    }
}

fn document() -> Value {
    json!({
        "env": {"MODE": "fast", "TOKEN": "${TOKEN}"},
        "workers": {"mail": {"threads": 2}, "search": {"threads": 8}},
    })
}

fn desired() -> Result<Desired> {
    // The service masks the literals below `env`, which must not count as drift.
    let differ = Differ::new([Rule::redacted("/env", service::MASK)], &Formats::default())?;

    // Each worker comes from an object of its own, which gets its own condition.
    let owners = [
        ("/workers/mail".parse()?, "Worker/mail"),
        ("/workers/search".parse()?, "Worker/search"),
    ];

    let mut desired = Desired::new(document()).attributed_to(owners);
    desired.differ = differ;
    desired
        .secrets
        .insert("TOKEN".into(), SecretValue::new("example-token"));
    desired.switches.insert("mail".into(), Some(false));
    Ok(desired)
}

/// Changes the document, a secret and a pause through the service's own API, as a person would.
async fn edit_by_hand(target: &HttpTarget) -> Result<()> {
    let mut edited = document();
    edited["workers"]["mail"]["threads"] = 16.into();
    for request in [
        target.request(Method::PUT, &["document"]).json(&edited),
        target
            .request(Method::PUT, &["secrets", "TOKEN"])
            .body("rotated-by-hand"),
        target.request(Method::PUT, &["pauses", "mail"]).json(&true),
    ] {
        request.send().await?.error_for_status()?;
    }
    Ok(())
}

fn print(title: &str, outcome: &Outcome) {
    println!("{title}");
    for condition in outcome.conditions() {
        println!("  {condition}");
    }
    for (name, condition) in outcome.parts.iter().chain(&outcome.switches) {
        println!("  {name}: {condition}");
    }
    for event in &outcome.events {
        println!("  event {}: {}", event.reason, event.message);
    }
}

#[cfg(test)]
mod tests {
    use occ::{
        driver::{
            Target,
            conformance::{self, Ability},
        },
        management::Reason,
    };

    use super::*;

    async fn fresh_target() -> Box<dyn Target> {
        let url = service::start().await.unwrap();
        Box::new(HttpTarget::new(&url).unwrap())
    }

    #[tokio::test]
    async fn conforms() {
        let abilities = [Ability::SecretStore, Ability::Switches];
        conformance::target_with(fresh_target, &abilities)
            .await
            .unwrap();
    }

    #[tokio::test]
    async fn enforce_undoes_what_observe_reports() {
        let mut operator = Operator::start().await.unwrap();
        let _ = operator.pass(ManagementPolicy::Enforce).await;
        edit_by_hand(&operator.target).await.unwrap();

        let observed = operator.pass(ManagementPolicy::Observe).await;
        assert_eq!(observed.parts["Worker/mail"].reason, Reason::Drifted);
        assert_eq!(observed.parts["Worker/search"].reason, Reason::InRevision);
        assert_eq!(observed.switches["mail"].status, Some(true));
        let report = observed.report.as_ref().unwrap();
        let masked = &report.differences[0];
        assert_eq!(masked.change, occ::drift::DifferenceKind::Unverifiable);
        assert_eq!(masked.path.as_str(), "/env/MODE");

        let enforced = operator.pass(ManagementPolicy::Enforce).await;
        assert_eq!(enforced.applied().reason, Reason::DriftCorrected);
        assert_eq!(enforced.events[0].reason, Reason::SecretOverwritten);
        assert_eq!(enforced.switches["mail"].status, Some(false));
    }
}
