//! A ConfigMap of files as a target.

pub(crate) mod document;
pub(crate) mod history;
pub(crate) mod lock;

use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use occ_core::{
    Finding,
    management::{Revision, Stamp, Version, Write},
    model::{Digest, NamespaceName, ObjectName, OperatorName},
};
use occ_driver::{Error, ErrorKind, History, Marks, Owner, Ownership, Target, WriterLock};

use crate::{
    api::{Objects, Server},
    object::marks::{
        MANAGER_LABEL, STAMP_ANNOTATION, annotation, label, mark, marks_of, new_metadata,
        with_extras,
    },
};

/// The options that all targets of one operator share.
#[derive(Clone, Debug)]
pub(crate) struct TargetSettings {
    pub(crate) operator: OperatorName,
    /// Whether a ConfigMap that occ never wrote may become a target.
    pub(crate) adopts: bool,
    /// Whether targets get the writer lock.
    pub(crate) locks: bool,
    pub(crate) kept_edits: usize,
}

/// A ConfigMap as the one mutable copy of a program's public files. [`Occ::target`](crate::Occ::target) makes one.
///
/// Other people's labels, annotations and finalizers stay, and are no drift. The last applied files are kept
/// in `NAME-applied`, and overwritten edits in `NAME-edit-0` and up.
///
/// A pass makes its targets itself. Use one directly only where there is no resource to make a pass over:
///
/// ```
/// use occ::{Error, Occ, driver::Reconciler};
/// use occ::management::{Desired, ManagementPolicy, Record};
/// use serde_json::json;
///
/// async fn keep(occ: &Occ, record: &Record) -> Result<Record, Error> {
///     let target = occ.target("shop".parse()?, "app-config".parse()?);
///     let desired = Desired::new(json!({"app.conf": "workers = 2\n"}));
///     let reconciler = Reconciler::new("app-operator".parse()?);
///     let outcome = reconciler.reconcile(&target, ManagementPolicy::Enforce, &desired, record).await;
///     Ok(outcome.record().clone())
/// }
/// ```
#[derive(Debug)]
#[must_use]
pub struct ConfigMapTarget {
    objects: Objects<ConfigMap>,
    namespace: NamespaceName,
    name: ObjectName,
    /// The object whose deletion also deletes the target and its history.
    pub owner: Option<Owner>,
    settings: TargetSettings,
    /// The author's labels and annotations.
    extra_marks: Marks,
    /// The uid that the ConfigMap had when it was last known to be ours.
    known_uid: Option<String>,
    /// Saves a read before the write that follows it.
    last_read: Mutex<Option<ConfigMap>>,
}

impl ConfigMapTarget {
    pub(crate) fn new(
        server: &Server,
        settings: TargetSettings,
        namespace: NamespaceName,
        name: ObjectName,
    ) -> Self {
        Self {
            objects: server.objects(namespace.as_str()),
            namespace,
            name,
            owner: None,
            settings,
            extra_marks: Marks::default(),
            known_uid: None,
            last_read: Mutex::default(),
        }
    }

    pub(crate) fn with_extra_marks(self, extra_marks: Marks) -> Self {
        Self {
            extra_marks,
            ..self
        }
    }

    pub(crate) fn known_by_uid(self, known_uid: Option<String>) -> Self {
        Self { known_uid, ..self }
    }

    /// The ConfigMap as it was last seen, if it is ours.
    pub(crate) fn last_seen_as_ours(&self) -> Option<ConfigMap> {
        self.last_read()
            .clone()
            .filter(|object| self.why_not_ours(object).is_none())
    }

    fn last_read(&self) -> MutexGuard<'_, Option<ConfigMap>> {
        self.last_read
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The ConfigMap as messages name it.
    pub(crate) fn describe(&self) -> String {
        self.objects.describe(self.name.as_str())
    }

    fn marks(&self) -> Marks {
        Marks::default()
            .label(MANAGER_LABEL, self.settings.operator.as_str())
            .owned_by(self.owner.clone())
    }

    fn all_marks(&self) -> Marks {
        with_extras(&self.marks(), &self.extra_marks)
    }

    /// Why we must not write this ConfigMap, or `None` if we may. A hand edit may have dropped our label and
    /// owner, so our stamp or a known uid also shows that it is ours.
    fn why_not_ours(&self, object: &ConfigMap) -> Option<String> {
        let operator = self.settings.operator.as_str();
        let stamp = stamp_of(object);
        // A writer's id starts with its operator's name.
        let stamped_by = stamp
            .as_ref()
            .and_then(|stamp| stamp.writer.as_str().split('/').next());
        let other_operator = label(&object.metadata, MANAGER_LABEL)
            .or(stamped_by)
            .filter(|writer| *writer != operator);
        let has_known_uid = self.known_uid.is_some() && self.known_uid == object.metadata.uid;
        let has_evidence = stamped_by == Some(operator) || has_known_uid || self.settings.adopts;

        let found = marks_of(&object.metadata);
        let ownership = match self.marks().ownership_of(&found) {
            Ownership::Unmarked(_) if has_evidence => Ownership::Orphaned,
            ownership => ownership,
        };
        // An operator's own ConfigMap from before it used occ has our owner too, and may hold anything.
        let is_ours_to_write = has_evidence || found.labels.contains_key(MANAGER_LABEL);
        let problem = match (ownership, other_operator) {
            (Ownership::Foreign(why), _) if found.owner.is_some() => why,
            (_, Some(other)) => format!(
                "it belongs to the operator {other}; delete it if it is unused, or create this \
                 resource under another name"
            ),
            (Ownership::Ours | Ownership::Orphaned, None) if is_ours_to_write => return None,
            _ => format!(
                "{operator} never wrote it; delete it, or label it {MANAGER_LABEL}={operator}"
            ),
        };
        Some(format!(
            "{} is left alone, since {problem}",
            self.describe()
        ))
    }

    /// Gives the ConfigMap as a revision, and remembers it for the write that may follow.
    fn remember_as_revision(&self, object: ConfigMap) -> Revision {
        let version = Version::new(object.resource_version().unwrap_or_default());
        let mut revision =
            Revision::new(document::read(&object), version).last_stamped(stamp_of(&object));
        if let Some(why) = self.why_not_ours(&object) {
            revision.why_not_ours = Some(why);
        }
        *self.last_read() = Some(object);
        revision
    }

    /// The object as the write would leave it.
    async fn prepare(&self, write: &Write) -> Result<ConfigMap, Error> {
        let mut object = match write.replaces() {
            Some(version) => self.at_version(version).await?,
            None => ConfigMap {
                metadata: new_metadata(self.namespace.as_str(), self.name.as_str(), &self.marks()),
                ..ConfigMap::default()
            },
        };
        if let Some(why) = self.why_not_ours(&object) {
            return Err(Error::new(ErrorKind::Foreign, why));
        }
        if object.immutable == Some(true) && document::read(&object) != *write.document() {
            let message = format!("someone has made {} immutable", self.describe());
            let remedy = "delete it, and the operator makes it again";
            return Err(Finding::error("rejected", message, remedy).into());
        }
        document::write(write.document(), &mut object)?;
        let marks = self
            .all_marks()
            .annotation(STAMP_ANNOTATION, write.stamp().encode());
        mark(&mut object.metadata, &marks);
        Ok(object)
    }

    async fn at_version(&self, version: &Version) -> Result<ConfigMap, Error> {
        let remembered = self.last_read().clone();
        if let Some(object) = remembered
            && has_version(&object, version)
        {
            return Ok(object);
        }
        if let Some(object) = self.objects.get(self.name.as_str()).await?
            && has_version(&object, version)
        {
            return Ok(object);
        }
        let message = format!("{} has changed since it was read", self.describe());
        Err(Error::new(ErrorKind::Conflict, message))
    }
}

fn has_version(object: &ConfigMap, version: &Version) -> bool {
    object.metadata.resource_version.as_deref() == Some(&version.0)
}

fn stamp_of(object: &ConfigMap) -> Option<Stamp> {
    Stamp::decode(annotation(&object.metadata, STAMP_ANNOTATION)?)
}

#[async_trait]
impl Target for ConfigMapTarget {
    async fn read(&self) -> Result<Option<Revision>, Error> {
        let object = self.objects.get(self.name.as_str()).await?;
        *self.last_read() = None;
        Ok(object.map(|object| self.remember_as_revision(object)))
    }

    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        let object = self.prepare(write).await?;
        let stored = self.objects.save(&object).await?;
        Ok(self.remember_as_revision(stored))
    }

    async fn dry_run(&self, write: &Write) -> Result<(), Error> {
        let accepted = format!("accepted {}", Digest::of(write.document()).short(32));
        if !self.objects.has_tried(self.name.as_str(), &accepted) {
            let object = self.prepare(write).await?;
            self.objects.try_saving(&object).await?;
            self.objects.remember_try(self.name.as_str(), accepted);
        }
        Ok(())
    }

    fn description(&self) -> Option<String> {
        Some(self.describe())
    }

    fn history(&self) -> Option<&dyn History> {
        Some(self)
    }

    fn writer_lock(&self) -> Option<&dyn WriterLock> {
        // A lock from before the setting was turned off must still be released.
        let is_locked = self.last_read().as_ref().is_some_and(lock::is_locked);
        if self.settings.locks || is_locked {
            Some(self)
        } else {
            None
        }
    }
}
