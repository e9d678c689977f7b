//! What the cache knows of every watched object, whether or not it holds the body.

use std::time::{Duration, Instant};

use kube::api::ObjectMeta;
use serde_json::json;

use super::packing::Packer;

/// How long the result of a dry run is trusted. It depends on admission policies too, which nobody watches.
const DRY_RUN_LASTS: Duration = Duration::from_secs(15 * 60);

/// An object within its kind. A cluster-scoped one has an empty namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectKey {
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl ObjectKey {
    pub(crate) fn of(metadata: &ObjectMeta) -> Self {
        Self {
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
        }
    }
}

/// A resource version, as a number. Kubernetes orders those of one kind, but an extension server need not.
pub(super) fn version_of(metadata: &ObjectMeta) -> Option<u128> {
    metadata.resource_version.as_deref()?.parse().ok()
}

/// Each label as `KEY=VALUE`.
pub(crate) fn labels_of(metadata: &ObjectMeta) -> Vec<String> {
    let labels = metadata.labels.iter().flatten();
    labels
        .map(|(key, value)| format!("{key}={value}"))
        .collect()
}

/// An object's labels, as `KEY=VALUE` with commas between them. Kubernetes allows no comma in either, and one text takes
/// much less room than one for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Labels(Box<str>);

impl Labels {
    pub(crate) fn of(metadata: &ObjectMeta) -> Self {
        Self(labels_of(metadata).join(",").into())
    }

    fn each(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator(',')
    }

    /// Each of `wanted` is given as `KEY=VALUE`.
    pub(crate) fn has_all(&self, wanted: &[&str]) -> bool {
        wanted
            .iter()
            .all(|wanted| self.each().any(|label| label == *wanted))
    }

    pub(super) fn to_vec(&self) -> Vec<String> {
        self.each().map(str::to_owned).collect()
    }
}

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) version: u128,
    pub(super) uid: String,
    pub(super) labels: Labels,
    /// The answer to a request for the metadata alone, without other people's annotations.
    pub(super) packed_metadata: Box<[u8]>,
    /// It is deleted, and the watch has not said so yet.
    pub(super) is_gone: bool,
    /// The labels that it had at the watch's last event, if an answer has changed them since.
    pub(super) watched_labels: Option<Labels>,
    dry_runs: Vec<DryRun>,
}

/// The result of a dry run on this version of the object.
#[derive(Debug)]
struct DryRun {
    result: String,
    made: Instant,
}

impl Entry {
    pub(super) fn new(metadata: &ObjectMeta, version: u128, packer: &Packer) -> Self {
        let mut kept = metadata.clone();
        if let Some(annotations) = &mut kept.annotations {
            annotations.retain(|key, _| key.starts_with("occ.dev/"));
        }
        Self {
            version,
            uid: metadata.uid.clone().unwrap_or_default(),
            labels: Labels::of(metadata),
            packed_metadata: packer.pack(json!({"metadata": kept}).to_string().as_bytes()),
            is_gone: false,
            watched_labels: None,
            dry_runs: Vec::new(),
        }
    }

    pub(super) fn into_watched_labels(self) -> Labels {
        self.watched_labels.unwrap_or(self.labels)
    }

    pub(super) fn has_dry_run(&self, result: &str) -> bool {
        self.dry_runs
            .iter()
            .any(|dry_run| dry_run.result == result && dry_run.made.elapsed() < DRY_RUN_LASTS)
    }

    pub(super) fn add_dry_run(&mut self, result: String) {
        self.dry_runs
            .retain(|dry_run| dry_run.made.elapsed() < DRY_RUN_LASTS);
        self.dry_runs.push(DryRun {
            result,
            made: Instant::now(),
        });
    }
}
