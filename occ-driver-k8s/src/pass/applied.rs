//! The objects that the author's code has applied in one pass.

use std::collections::BTreeSet;

use kube::api::DynamicObject;
use serde_json::Value;

use crate::{object::Kind, workload::FollowedKind};

#[derive(Debug, Default)]
pub(super) struct AppliedObjects {
    /// Any object that is not among these may be retired.
    pub(super) named: BTreeSet<ObjectId>,
    /// The workloads whose pods are followed, in the order in which they were applied.
    pub(super) workloads: Vec<AppliedWorkload>,
    /// The generation of each object, and how far its rollout has got.
    pub(super) states: BTreeSet<String>,
    /// The snapshots and live copies that they name on the server.
    pub(super) mounted: BTreeSet<String>,
}

#[derive(Debug)]
pub(super) struct AppliedWorkload {
    pub(super) kind: FollowedKind,
    /// The object as the server has it.
    pub(super) live: DynamicObject,
    /// The object as the author gave it. It is `None` while the spec is invalid, since it must not be written then.
    pub(super) wanted: Option<DynamicObject>,
    /// What the server would make of `wanted`, if that has another pod template. The plan says when it is written.
    pub(super) tried: Option<DynamicObject>,
    /// Whether it is yet to be created, once the program's check has passed. `live` is then what a dry run gave.
    pub(super) is_absent: bool,
}

impl AppliedWorkload {
    /// The pod template that it has, or is about to get.
    pub(super) fn next_template(&self) -> Option<Value> {
        Some(
            self.kind
                .view(self.tried.as_ref().unwrap_or(&self.live))?
                .template,
        )
    }
}

/// An applied object, in any version of its kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ObjectId {
    group: String,
    kind: String,
    name: String,
}

impl ObjectId {
    pub(super) fn new(kind: &Kind, name: &str) -> Self {
        Self {
            group: kind.resource.group.clone(),
            kind: kind.resource.kind.clone(),
            name: name.to_owned(),
        }
    }
}
