use anyhow::{Result, ensure};
use criterion::Criterion;
use occ_render::{
    occ_core::{
        drift::{Differ, Rule},
        format::{Format, FormatExt, Formats},
        merge::{Layer, Layers},
        model::Digest,
    },
    oslo::OsloConfig,
};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::compare;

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
    json!({"services": (1..=bytes / service(1000).to_string().len()).map(service).collect::<Value>()})
}

/// 2,000 keys in 50 sections.
fn sections(layer: usize) -> Value {
    let options = |section| {
        (0..40)
            .map(|key| {
                (
                    format!("option_{key}"),
                    format!("value-{layer}-{section}-{key}"),
                )
            })
            .collect::<Value>()
    };
    (0..50)
        .map(|section| (format!("section_{section}"), options(section)))
        .collect()
}

pub(crate) fn measure(criterion: &mut Criterion) -> Result<()> {
    let (small, strict) = (document(10 << 10), Differ::default());
    let mut changed = small.clone();
    changed["services"][20]["resources"]["cpu"] = "2".into();
    compare(
        criterion,
        "diff-small",
        || strict.diff(&small, &changed).patch(),
        || json_patch::diff(&changed, &small),
    );

    let (large, equal) = (document(1 << 20), document(1 << 20));
    compare(
        criterion,
        "diff-floor",
        || strict.diff(&large, &equal).into_report(),
        || large == equal,
    );

    let mut longer = document(1 << 20);
    longer["services"]
        .as_array_mut()
        .into_iter()
        .for_each(|services| services.insert(0, service(0)));
    let keyed = [
        Rule::keyed("/services", ["name"]),
        Rule::keyed("/services/*/env", ["name"]),
        Rule::quantity("/services/*/resources/*"),
    ];
    let ruled = Differ::new(
        keyed
            .into_iter()
            .chain((0..47).map(|number| Rule::ignore(format!("/services/*/status-{number}")))),
        &Formats::new(),
    )?;
    ensure!(ruled.diff(&longer, &large).patch()?.len() == 1);
    compare(
        criterion,
        "diff-rules",
        || ruled.diff(&longer, &large).patch(),
        || json_patch::diff(&large, &longer),
    );

    let text = OsloConfig.write(&sections(0))?;
    compare(
        criterion,
        "ini-read",
        || OsloConfig.parse(&text),
        || ini::Ini::load_from_str(&text),
    );

    let mut layers = [0, 1, 2, 3].map(sections);
    layers[0]["database"] = json!({"connection": "ours"});
    let merge = || {
        let [lowest, higher @ ..] = layers
            .clone()
            .map(|values| Layer::from_value("layer", values));
        let protected = Layers::new()
            .push(lowest)
            .protect(["/database", "/*/password"]);
        higher.into_iter().fold(protected, Layers::push).merge()
    };
    merge()?;
    let merge_patches = || {
        let mut merged = layers[0].clone();
        layers[1..]
            .iter()
            .for_each(|layer| json_patch::merge(&mut merged, layer));
        merged
    };
    compare(criterion, "merge", merge, merge_patches);

    compare(
        criterion,
        "digest",
        || Digest::of(&large),
        || serde_json::to_vec(&large).map(Sha256::digest),
    );
    Ok(())
}
