use std::{fmt, sync::Arc};

use occ_core::{
    Finding, Findings,
    format::Json,
    model::{ConsumerId, Digest, FileSet, NamespaceName, Pointer, RevisionId},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Authorship, Configuration, Layout, Stored, entry::error, layout::slug, openclaw};
use crate::{
    Error, ErrorKind,
    snapshot::{Series, Snapshot},
};

type Hook = dyn Fn(&Value) -> Result<Value, Findings> + Send + Sync;

/// One generation, frozen for one consumer. The caller keeps it; later edits never change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AdmittedRevision {
    id: RevisionId,
    consumer: ConsumerId,
    configuration: Configuration,
}

impl AdmittedRevision {
    /// A revision that another program admitted.
    pub fn from_parts(id: RevisionId, consumer: ConsumerId, configuration: Configuration) -> Self {
        Self {
            id,
            consumer,
            configuration,
        }
    }

    /// Its id.
    pub fn id(&self) -> &RevisionId {
        &self.id
    }

    /// What runs on it.
    pub fn consumer(&self) -> &ConsumerId {
        &self.consumer
    }

    /// The tenant's document as it was admitted, without the installation's values.
    pub fn configuration(&self) -> &Configuration {
        &self.configuration
    }
}

/// Admits revisions, and makes their snapshots.
#[derive(Clone)]
#[must_use]
pub struct Admission {
    layout: Layout,
    hooks: Vec<Arc<Hook>>,
}

impl Admission {
    /// Admission without values of the installation's own.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            hooks: Vec::new(),
        }
    }

    /// Adds installation-owned values to each snapshot, and to nothing else. `values` sees the tenant's
    /// document. A tenant's value that differs from one of these is refused.
    pub fn installation_values(
        mut self,
        values: impl Fn(&Value) -> Result<Value, Findings> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.push(Arc::new(values));
        self
    }

    /// Freezes what was read. It refuses a hand edit, and a document that could not become a snapshot.
    pub fn admit(&self, stored: &Stored, consumer: ConsumerId) -> Result<AdmittedRevision, Error> {
        if stored.authorship == Authorship::Foreign {
            let problem = "was edited by hand, so it is not the generation that it claims; update it to accept the edit";
            return Err(error(ErrorKind::Foreign, &stored.metadata().key, problem));
        }
        self.files(&stored.configuration)?;
        let id = format!("rev_{}", uuid::Uuid::new_v4()).parse()?;
        Ok(AdmittedRevision {
            id,
            consumer,
            configuration: stored.configuration.clone(),
        })
    }

    /// The snapshot of a revision, for a [`SnapshotDriver`](crate::snapshot::SnapshotDriver) to publish.
    pub fn snapshot(
        &self,
        revision: &AdmittedRevision,
        namespace: NamespaceName,
    ) -> Result<Snapshot, Error> {
        let files = self.files(&revision.configuration)?;
        match self.series(revision, namespace.clone())? {
            Some(series) => Ok(series.snapshot(files, None)?),
            None => Ok(openclaw::snapshot(
                &self.layout,
                revision,
                namespace,
                files,
            )?),
        }
    }

    /// The series of the consumer's snapshots, for pruning. `None` if the layout never prunes.
    pub fn series(
        &self,
        revision: &AdmittedRevision,
        namespace: NamespaceName,
    ) -> Result<Option<Series>, Error> {
        let (tenant, consumer) = (
            &revision.configuration.metadata.key.tenant,
            revision.consumer.as_str(),
        );
        let name = format!(
            "{}-{}",
            slug(consumer),
            Digest::of_bytes(format!("{tenant}/{consumer}")).short(12)
        );
        let series = Series::new(namespace, name.parse()?).limits(self.layout.limits);
        let series = self
            .layout
            .tenant_marks(tenant)
            .labels
            .into_iter()
            .fold(series, |series, (key, value)| series.label(key, value));
        Ok((!self.layout.is_openclaw).then_some(series))
    }

    fn files(&self, configuration: &Configuration) -> Result<FileSet, Findings> {
        self.layout.validate(configuration)?;
        let (mut values, mut findings) = (configuration.values.clone(), Findings::new());
        for hook in &self.hooks {
            findings
                .keep(hook(&configuration.values))
                .into_iter()
                .for_each(|owned| add(&mut values, owned, &Pointer::root(), &mut findings));
        }
        findings.into_warnings()?;
        let mut files = FileSet::new();
        files.add_public(self.layout.file().clone(), Json::compact(&values))?;
        files
            .check_size(&self.layout.limits)
            .map_err(|large| large.at("the snapshot, with the installation's values"))?;
        Ok(files)
    }
}

/// Unlike a merge of layers, this lets a tenant repeat a value, and keeps its nulls.
fn add(tenants: &mut Value, owned: Value, place: &Pointer, findings: &mut Findings) {
    match (tenants, owned) {
        (Value::Object(tenants), Value::Object(owned)) => {
            for (key, value) in owned {
                match tenants.get_mut(&key) {
                    Some(present) => add(present, value, &place.join(&key), findings),
                    None => _ = tenants.insert(key, value),
                }
            }
        }
        (tenants, owned) if Digest::of(tenants) == Digest::of(&owned) => {}
        _ => findings.push(conflict(place)),
    }
}

pub(super) fn conflict(place: impl fmt::Display) -> Finding {
    Finding::error(
        "protected-key",
        "the installation owns this value",
        "remove it",
    )
    .at(place)
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission")
            .field("layout", &self.layout)
            .finish_non_exhaustive()
    }
}
