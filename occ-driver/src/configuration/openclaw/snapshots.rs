//! The names and marks that OpenClaw gives to snapshots.

use occ_core::{Finding, model::Digest};

use crate::configuration::{AdmittedRevision, Layout, SnapshotIdentity};

const NAME_DIGITS: usize = 12;

pub(super) fn identify(
    layout: &Layout,
    revision: &AdmittedRevision,
) -> Result<SnapshotIdentity, Finding> {
    let metadata = &revision.configuration.metadata;
    let agent = revision.consumer.as_str();

    let mut marks = layout
        .tenant_marks(&metadata.key.tenant)
        .label(layout.qualified("agent"), agent);
    for (name, value) in [
        ("agent-id", agent),
        ("configuration-id", metadata.key.id.as_str()),
        ("configuration-kind", metadata.kind.as_str()),
        ("configuration-generation", &metadata.generation.to_string()),
    ] {
        marks = marks.annotation(layout.qualified(name), value);
    }

    let agent_digest = Digest::of_bytes(agent).short(NAME_DIGITS);
    let revision_digest = Digest::of_bytes(revision.id.as_str()).short(NAME_DIGITS);
    let series = format!("gateway-{agent_digest}");
    let name = format!("{series}-rev-{revision_digest}");
    Ok(SnapshotIdentity {
        series: series.parse()?,
        name: name.parse()?,
        marks,
    })
}
