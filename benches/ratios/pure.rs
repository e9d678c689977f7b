//! Diffing, parsing, merging and digesting, each beside the plainest library that does the same job.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use criterion::Criterion;
use occ_openstack::oslo::OsloConfig;
use occ_render::occ_core::{
    drift::{Differ, Rule},
    format::{FormatExt, Formats},
    merge::Layer,
    model::Digest,
};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::compare;

pub(crate) const SMALL_BYTES: usize = 10 * 1024;
const LARGE_BYTES: usize = 1024 * 1024;

fn service(number: usize) -> Value {
    json!({
        "name": format!("service-{number}"),
        "image": format!("registry.example/team/service:{number}.0"),
        "replicas": number % 7,
        "enabled": true,
        "resources": {"cpu": "500m", "memory": "1Gi"},
        "env": [{"name": "MODE", "value": "production"}, {"name": "SHARD", "value": number.to_string()}],
    })
}

/// A document of about this many bytes of JSON.
pub(crate) fn document(bytes: usize) -> Value {
    let count = bytes / service(1000).to_string().len();
    let services: Vec<Value> = (1..=count).map(service).collect();
    json!({"services": services})
}

/// 2,000 keys in 50 sections. Each layer has other values.
fn sections(layer: usize) -> Value {
    let mut sections = json!({});
    for section in 0..50 {
        for key in 0..40 {
            let value = format!("value-{layer}-{section}-{key}");
            sections[format!("section_{section}")][format!("option_{key}")] = value.into();
        }
    }
    sections
}

pub(crate) fn measure(criterion: &mut Criterion) -> Result<()> {
    let strict = Differ::default();
    let small = document(SMALL_BYTES);
    let mut changed = small.clone();
    changed["services"][20]["resources"]["cpu"] = "2".into();
    compare(
        criterion,
        "diff-small",
        || strict.diff(&small, &changed).patch(),
        || json_patch::diff(&changed, &small),
    );

    let large = document(LARGE_BYTES);
    let equal = document(LARGE_BYTES);
    compare(
        criterion,
        "diff-floor",
        || strict.diff(&large, &equal).into_report(),
        || large == equal,
    );

    measure_rules(criterion)?;

    let text = OsloConfig.print(&sections(0))?;
    compare(
        criterion,
        "ini-read",
        || OsloConfig.parse(&text),
        || ini::Ini::load_from_str(&text),
    );

    measure_merge(criterion)?;

    compare(
        criterion,
        "digest",
        || Digest::of(&large),
        || serde_json::to_vec(&large).map(Sha256::digest),
    );
    Ok(())
}

const IGNORED_FIELDS: usize = 47;

/// Fifty rules, each of which forgives some difference, and one item that is missing at the head of the list.
fn measure_rules(criterion: &mut Criterion) -> Result<()> {
    let mut desired = document(LARGE_BYTES);
    let mut live = desired.clone();
    let services = live["services"].as_array_mut().context("no services")?;
    for (number, service) in services.iter_mut().enumerate() {
        service[format!("status-{}", number % IGNORED_FIELDS)] = "running".into();
        if number % 2 == 0 {
            service["resources"]["cpu"] = "0.5".into();
        } else if let Some(variables) = service["env"].as_array_mut() {
            variables.reverse();
        }
    }
    if let Some(services) = desired["services"].as_array_mut() {
        services.insert(0, service(0));
    }

    let mut rules = vec![
        Rule::keyed("/services", ["name"]),
        Rule::keyed("/services/*/env", ["name"]),
        Rule::quantity("/services/*/resources/*"),
    ];
    for number in 0..IGNORED_FIELDS {
        rules.push(Rule::ignore(format!("/services/*/status-{number}")));
    }
    // A rule that changed nothing would make the work look harder than it is.
    for left_out in 0..rules.len() {
        let mut others = rules.clone();
        others.remove(left_out);
        let differ = Differ::new(others, &Formats::default())?;
        ensure!(
            differ.diff(&desired, &live).patch()?.len() > 1,
            "rule {left_out} does nothing"
        );
    }
    let differ = Differ::new(rules, &Formats::default())?;
    ensure!(differ.diff(&desired, &live).patch()?.len() == 1);
    compare(
        criterion,
        "diff-rules",
        || differ.diff(&desired, &live).patch(),
        || json_patch::diff(&live, &desired),
    );
    Ok(())
}

type Sections = BTreeMap<String, BTreeMap<String, String>>;

/// Four typed layers, and a user's override of one key in each section. Both sides start from the typed values.
fn measure_merge(criterion: &mut Criterion) -> Result<()> {
    let mut layers: Vec<Sections> = Vec::new();
    for number in 0..4 {
        layers.push(serde_json::from_value(sections(number))?);
    }
    let mut changes: Sections = serde_json::from_value(sections(4))?;
    for options in changes.values_mut() {
        options.retain(|key, _| key == "option_7");
    }
    layers[0].insert(
        "database".into(),
        [("connection".into(), "ours".into())].into(),
    );

    let merge = || {
        let mut all = occ::files::File::new("app", occ::format::Json)
            .layer("defaults", &layers[0])
            .protect(["/database", "/*/password"]);
        for layer in &layers[1..] {
            all = all.layer("spec", layer);
        }
        all.push(Layer::new("overrides", &changes).overriding())
            .merge()
    };
    ensure!(merge()?.warnings.len() == changes.len());
    let merge_patches = || {
        let mut merged = json!(layers[0]);
        for layer in layers[1..].iter().chain([&changes]) {
            json_patch::merge(&mut merged, &json!(layer));
        }
        merged
    };
    compare(criterion, "merge", merge, merge_patches);
    Ok(())
}
