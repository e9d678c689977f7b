//! The history is a fixed set of ConfigMaps, so it needs neither `list` nor `delete`.

use std::cmp::Reverse;

use async_trait::async_trait;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use occ_core::management::{Revision, Version};
use occ_driver::{Error, ErrorKind, History, Marks};
use serde_json::Value;

use super::{ConfigMapTarget, document};
use crate::marks::{annotation, mark, marks_of, new_metadata};

const HISTORY_OF: &str = "occ.dev/history-of";
/// Counts the edits of a target, from 1.
const SEQUENCE: &str = "occ.dev/edit-number";
const VERSION: &str = "occ.dev/edit-version";
const APPLIED: &str = "applied";

impl ConfigMapTarget {
    fn history_marks(&self) -> Marks {
        self.marks().label(HISTORY_OF, self.name.to_label())
    }

    /// The stored object, or a blank one without a resourceVersion.
    async fn slot(&self, suffix: &str) -> Result<ConfigMap, Error> {
        let (name, marks) = (self.name.with_suffix(suffix)?, self.history_marks());
        let Some(object) = self.objects.get(name.as_str()).await? else {
            return Ok(ConfigMap {
                metadata: new_metadata(self.namespace.as_str(), name.as_str(), &marks),
                ..ConfigMap::default()
            });
        };
        match marks.mismatch(&marks_of(&object.metadata)) {
            None => Ok(object),
            Some(why) => {
                let message = format!(
                    "{} is needed for the history, but {why}",
                    self.objects.describe(name.as_str())
                );
                Err(Error::new(ErrorKind::Foreign, message))
            }
        }
    }

    /// Latest first, with the blank ones last.
    async fn edit_slots(&self) -> Result<Vec<ConfigMap>, Error> {
        let read = async |index| self.slot(&format!("edit-{index}")).await;
        let mut slots = try_join_all((0..self.settings.kept_edits).rev().map(read)).await?;
        slots.sort_by_key(|slot| Reverse(sequence(slot)));
        Ok(slots)
    }

    async fn fill(&self, mut slot: ConfigMap, files: &Value, marks: &Marks) -> Result<(), Error> {
        document::write(files, &mut slot)?;
        mark(&mut slot.metadata, marks);
        self.objects.save(&slot).await.map(drop)
    }
}

fn sequence(slot: &ConfigMap) -> u64 {
    annotation(&slot.metadata, SEQUENCE)
        .and_then(|number| number.parse().ok())
        .unwrap_or_default()
}

#[async_trait]
impl History for ConfigMapTarget {
    async fn applied(&self) -> Result<Option<Value>, Error> {
        let slot = self.slot(APPLIED).await?;
        Ok(slot
            .metadata
            .resource_version
            .is_some()
            .then(|| document::read(&slot)))
    }

    async fn keep_applied(&self, files: &Value) -> Result<(), Error> {
        self.fill(self.slot(APPLIED).await?, files, &self.history_marks())
            .await
    }

    async fn overwritten(&self) -> Result<Vec<Revision>, Error> {
        let edit = |slot: &ConfigMap| {
            Some(Revision::new(
                document::read(slot),
                Version::new(annotation(&slot.metadata, VERSION)?),
            ))
        };
        Ok(self.edit_slots().await?.iter().filter_map(edit).collect())
    }

    async fn keep_overwritten(&self, revision: &Revision) -> Result<(), Error> {
        let (mut slots, version) = (self.edit_slots().await?, revision.version().as_str());
        let Some(latest) = slots
            .first()
            .filter(|latest| annotation(&latest.metadata, VERSION) != Some(version))
        else {
            return Ok(());
        };
        let marks = self
            .history_marks()
            .annotation(SEQUENCE, sequence(latest).saturating_add(1).to_string())
            .annotation(VERSION, version);
        self.fill(slots.pop().unwrap_or_default(), revision.document(), &marks)
            .await
    }
}
