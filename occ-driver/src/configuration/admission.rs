//! Freezing a generation as a revision, and making the snapshot that a pod mounts.

use std::{fmt, sync::Arc};

use occ_core::{
    Finding, Findings,
    format::Json,
    model::{ConsumerId, Digest, FileSet, NamespaceName, Pointer},
};
use serde_json::Value;

use super::{
    errors,
    layout::Layout,
    model::Configuration,
    revision::AdmittedRevision,
    slug::slug,
    stored::{Authorship, Stored},
};
use crate::{
    Error, ErrorKind,
    snapshot::{Series, Snapshot},
};

const SERIES_DIGITS: usize = 12;

/// Gives the installation's values for one tenant's document.
type ValuesSource = dyn Fn(&Value) -> Result<Value, Findings> + Send + Sync;

/// Admits revisions, and makes their snapshots.
///
/// ```
/// use occ::storage::{Admission, Layout, Stored};
/// use occ::driver::{Error, snapshot::SnapshotDriver};
/// use serde_json::json;
///
/// async fn deploy(layout: Layout, stored: &Stored, snapshots: &dyn SnapshotDriver) -> Result<(), Error> {
///     let admission = Admission::new(layout).installation_values(|_| Ok(json!({"region": "eu"})));
///     let revision = admission.admit(stored, "web".parse()?)?;
///     snapshots.publish(&admission.snapshot(&revision, "acme".parse()?)?).await
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Admission {
    layout: Layout,
    installation_sources: Vec<Arc<ValuesSource>>,
}

impl Admission {
    /// Admission whose snapshots hold the tenant's document and nothing else.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            installation_sources: Vec::new(),
        }
    }

    /// Adds values that the installation owns to each snapshot. The stored Configuration and the revision do not get
    /// them. `values` sees the tenant's document. A tenant may repeat such a value, but one that differs is refused.
    pub fn installation_values(
        mut self,
        values: impl Fn(&Value) -> Result<Value, Findings> + Send + Sync + 'static,
    ) -> Self {
        self.installation_sources.push(Arc::new(values));
        self
    }

    /// Freezes what was read, for the program `consumer`.
    ///
    /// # Errors
    ///
    /// [`Foreign`](ErrorKind::Foreign) if the document was edited by hand. [`Invalid`](ErrorKind::Invalid) if it
    /// breaks a rule of the layout, conflicts with the installation's values, or is too large together with them.
    pub fn admit(&self, stored: &Stored, consumer: ConsumerId) -> Result<AdmittedRevision, Error> {
        if stored.authorship == Authorship::Foreign {
            let key = &stored.metadata().key;
            let problem = "was edited by hand, so its generation no longer describes it; update it, with the \
                           same values if you accept the edit";
            return Err(errors::about(key, ErrorKind::Foreign, problem));
        }
        // A revision whose snapshot cannot be made would be of no use.
        self.files(&stored.configuration)?;
        let id = format!("rev_{}", uuid::Uuid::new_v4()).parse()?;
        let configuration = stored.configuration.clone();
        Ok(AdmittedRevision {
            id,
            consumer,
            configuration,
        })
    }

    /// The snapshot of a revision, for a [`SnapshotDriver`](crate::snapshot::SnapshotDriver) to publish.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if [`admit`](Self::admit) would refuse the document today, or if the snapshot
    /// cannot be named.
    pub fn snapshot(
        &self,
        revision: &AdmittedRevision,
        namespace: NamespaceName,
    ) -> Result<Snapshot, Error> {
        let files = self.files(&revision.configuration)?;
        match self.layout.snapshot_identity(revision)? {
            Some(identity) => Ok(Snapshot::prescribed(
                namespace,
                identity.series,
                identity.name,
                identity.marks,
                files,
            )),
            None => {
                let series = self.consumers_series(revision, namespace)?;
                Ok(series.snapshot(files, None)?)
            }
        }
    }

    /// The series of the consumer's snapshots, for pruning. It is `None` if the layout
    /// [names snapshots itself](Layout::identify_snapshots_with), since those are never pruned.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if no object name can be made from the consumer's id.
    pub fn series(
        &self,
        revision: &AdmittedRevision,
        namespace: NamespaceName,
    ) -> Result<Option<Series>, Error> {
        if !self.layout.names_snapshots_by_content() {
            return Ok(None);
        }
        Ok(Some(self.consumers_series(revision, namespace)?))
    }

    fn consumers_series(
        &self,
        revision: &AdmittedRevision,
        namespace: NamespaceName,
    ) -> Result<Series, Finding> {
        let tenant = &revision.configuration.metadata.key.tenant;
        let consumer = revision.consumer.as_str();
        let digest = Digest::of_bytes(format!("{tenant}/{consumer}")).short(SERIES_DIGITS);
        let name = format!("{}-{digest}", slug(consumer));

        let mut series = Series::new(namespace, name.parse()?);
        series.limits = self.layout.limits;
        for (key, value) in self.layout.tenant_marks(tenant).labels {
            series.marks = series.marks.label(key, value);
        }
        Ok(series)
    }

    /// The snapshot's one file: the tenant's document with the installation's values.
    fn files(&self, configuration: &Configuration) -> Result<FileSet, Findings> {
        self.layout.validate(configuration)?;
        let mut document = configuration.values.clone();
        let mut findings = Findings::new();
        for source in &self.installation_sources {
            if let Some(values) = findings.keep(source(&configuration.values)) {
                add_installation_values(&mut document, values, &Pointer::root(), &mut findings);
            }
        }
        findings.into_warnings()?;

        let mut files = FileSet::default();
        files.add_public(self.layout.file.clone(), Json::compact(&document))?;
        files
            .check_size(&self.layout.limits)
            .map_err(|too_large| too_large.at("the snapshot, with the installation's values"))?;
        Ok(files)
    }
}

/// This is not a merge of layers: a tenant may repeat a protected value, and its nulls are kept.
fn add_installation_values(
    document: &mut Value,
    added: Value,
    place: &Pointer,
    findings: &mut Findings,
) {
    match (document, added) {
        (Value::Object(map), Value::Object(added)) => {
            for (key, value) in added {
                if let Some(present) = map.get_mut(&key) {
                    add_installation_values(present, value, &place.join(&key), findings);
                } else {
                    map.insert(key, value);
                }
            }
        }
        (present, added) => {
            // Digests are compared so that 2 equals 2.0.
            if Digest::of(present) != Digest::of(&added) {
                let message =
                    "the installation sets this key, and the Configuration has another value";
                let remedy = "remove the key from the Configuration";
                findings.push(Finding::error("protected-key", message, remedy).at(place));
            }
        }
    }
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission")
            .field("layout", &self.layout)
            .finish_non_exhaustive()
    }
}
