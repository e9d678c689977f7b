//! A ConfigMap of files as a target.

mod document;
mod history;
pub(crate) mod lock;

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use occ_core::{
    management::{Revision, Stamp, Version, Write},
    model::{NamespaceName, ObjectName},
};
use occ_driver::{Error, ErrorKind, History, Marks, Owner, Target, WriterLock};

use crate::{
    Occ, Settings,
    api::Objects,
    marks::{MANAGER_LABEL, STAMP_ANNOTATION, annotation, label, mark, marks_of, new_metadata},
};

/// A ConfigMap as the one mutable copy of a program's public files. [`Occ::target`](crate::Occ::target) makes one.
///
/// Other people's labels, annotations and finalizers stay, and are no drift. The last applied files are kept
/// in `NAME-applied`, and overwritten edits in `NAME-edit-0` and up.
#[derive(Debug)]
#[must_use]
pub struct ConfigMapTarget {
    objects: Objects<ConfigMap>,
    namespace: NamespaceName,
    name: ObjectName,
    owner: Option<Owner>,
    settings: Arc<Settings>,
    /// Saves a read before the write that follows it.
    last_read: Mutex<Option<ConfigMap>>,
}

impl ConfigMapTarget {
    pub(crate) fn new(occ: &Occ, namespace: NamespaceName, name: ObjectName) -> Self {
        let (objects, settings) = (occ.server.objects(namespace.as_str()), occ.settings.clone());
        Self {
            objects,
            namespace,
            name,
            owner: None,
            settings,
            last_read: Mutex::default(),
        }
    }

    /// Has the target and its history deleted with their owner.
    pub fn owned_by(self, owner: impl Into<Option<Owner>>) -> Self {
        Self {
            owner: owner.into(),
            ..self
        }
    }

    fn marks(&self) -> Marks {
        Marks::new()
            .label(MANAGER_LABEL, self.settings.operator.as_str())
            .owned_by(self.owner.clone())
    }

    /// A hand edit may drop some of our marks, so the label or the stamp will do.
    fn why_not_ours(&self, object: &ConfigMap) -> Option<String> {
        let (ours, found) = (
            Marks::new().owned_by(self.owner.clone()),
            marks_of(&object.metadata),
        );
        let stamp = stamp_of(object);
        let stamped_by = stamp
            .as_ref()
            .and_then(|stamp| stamp.writer().as_str().split('/').next());
        let problem = match label(&object.metadata, MANAGER_LABEL).or(stamped_by) {
            _ if found.owner.is_some() && !ours.has_same_owner(&found) => ours.mismatch(&found)?,
            Some(manager) if manager == self.settings.operator.as_str() => return None,
            Some(manager) => format!("it belongs to {manager}"),
            None if self.settings.adopts => return None,
            None => format!(
                "{} never wrote it; delete it, or label it {MANAGER_LABEL}={0}",
                self.settings.operator
            ),
        };
        Some(format!(
            "{} is left alone, since {problem}",
            self.objects.describe(self.name.as_str())
        ))
    }

    fn revision(&self, object: ConfigMap) -> Revision {
        let version = Version::new(object.resource_version().unwrap_or_default());
        let revision =
            Revision::new(document::read(&object), version).last_stamped(stamp_of(&object));
        let revision = self
            .why_not_ours(&object)
            .into_iter()
            .fold(revision, Revision::not_ours);
        *self
            .last_read
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(object);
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
        document::write(write.document(), &mut object)?;
        mark(
            &mut object.metadata,
            &self
                .marks()
                .annotation(STAMP_ANNOTATION, write.stamp().encode()),
        );
        Ok(object)
    }

    async fn at_version(&self, version: &Version) -> Result<ConfigMap, Error> {
        let is_wanted = |object: &ConfigMap| {
            object.metadata.resource_version.as_deref() == Some(version.as_str())
        };
        let remembered = self
            .last_read
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
            .filter(is_wanted);
        let object = match remembered {
            None => self
                .objects
                .get(self.name.as_str())
                .await?
                .filter(is_wanted),
            remembered => remembered,
        };
        let changed = || {
            format!(
                "{} has changed since it was read",
                self.objects.describe(self.name.as_str())
            )
        };
        object.ok_or_else(|| Error::new(ErrorKind::Conflict, changed()))
    }
}

fn stamp_of(object: &ConfigMap) -> Option<Stamp> {
    Stamp::decode(annotation(&object.metadata, STAMP_ANNOTATION)?)
}

#[async_trait]
impl Target for ConfigMapTarget {
    async fn read(&self) -> Result<Option<Revision>, Error> {
        Ok(self
            .objects
            .get(self.name.as_str())
            .await?
            .map(|object| self.revision(object)))
    }

    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        Ok(self.revision(self.objects.save(&self.prepare(write).await?).await?))
    }

    async fn dry_run(&self, write: &Write) -> Result<(), Error> {
        self.objects
            .try_saving(&self.prepare(write).await?)
            .await
            .map(drop)
    }

    fn history(&self) -> Option<&dyn History> {
        Some(self)
    }

    fn writer_lock(&self) -> Option<&dyn WriterLock> {
        // A lock from before the setting was turned off must still be released.
        let last_read = self
            .last_read
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        (self.settings.locks || last_read.as_ref().is_some_and(lock::is_locked)).then_some(self)
    }
}
