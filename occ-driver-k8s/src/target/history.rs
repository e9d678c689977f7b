//! A target's history: the files that were last applied, and the edits that were undone.
//!
//! It is a fixed set of ConfigMaps, called slots, so it needs the right to neither `list` nor `delete`.

use std::cmp::Reverse;

use async_trait::async_trait;
use futures::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use occ_core::management::{Revision, Version};
use occ_driver::{Error, ErrorKind, History, Marks};
use serde_json::Value;

use super::{ConfigMapTarget, document};
use crate::object::marks::{
    STAMP_ANNOTATION, annotation, mark, marks_of, new_metadata, with_extras,
};

const HISTORY_OF: &str = "occ.dev/history-of";
/// Counts the edits of a target, from 1.
const EDIT_NUMBER: &str = "occ.dev/edit-number";
/// The resourceVersion that the target had with the edit.
const EDIT_VERSION: &str = "occ.dev/edit-version";
const APPLIED: &str = "applied";

struct EditSlots {
    /// Latest first, with the blank ones last.
    usable: Vec<ConfigMap>,
    /// The error, if somebody else's object has the name of a slot.
    obstacle: Option<Error>,
}

impl ConfigMapTarget {
    pub(crate) fn history_marks(&self) -> Marks {
        self.marks().label(HISTORY_OF, self.name.to_label())
    }

    /// The stored object, or a blank one without a resourceVersion.
    async fn slot(&self, suffix: &str) -> Result<ConfigMap, Error> {
        let name = self.name.with_suffix(suffix)?;
        let marks = self.history_marks();
        let Some(object) = self.objects.get(name.as_str()).await? else {
            return Ok(ConfigMap {
                metadata: new_metadata(self.namespace.as_str(), name.as_str(), &marks),
                ..ConfigMap::default()
            });
        };
        let found = marks_of(&object.metadata);
        let is_another_target = found.annotations.contains_key(STAMP_ANNOTATION);
        let objection = if is_another_target {
            Some("it holds another configuration that an operator manages".to_owned())
        } else {
            marks.mismatch(&found)
        };
        match objection {
            None => Ok(object),
            Some(why) => {
                let message = format!(
                    "the operator needs the name of {}, but {why}; rename or delete it",
                    self.objects.describe(name.as_str())
                );
                Err(Error::new(ErrorKind::Foreign, message))
            }
        }
    }

    async fn edit_slots(&self) -> Result<EditSlots, Error> {
        let indexes = (0..self.settings.kept_edits).rev();
        let reads = indexes.map(async |index| self.slot(&format!("edit-{index}")).await);
        let mut slots = EditSlots {
            usable: Vec::new(),
            obstacle: None,
        };
        for slot in join_all(reads).await {
            match slot {
                Ok(slot) => slots.usable.push(slot),
                Err(error) if error.kind() == ErrorKind::Foreign => slots.obstacle = Some(error),
                Err(error) => return Err(error),
            }
        }
        slots.usable.sort_by_key(|slot| Reverse(edit_number(slot)));
        Ok(slots)
    }

    async fn fill(&self, mut slot: ConfigMap, files: &Value, marks: &Marks) -> Result<(), Error> {
        document::write(files, &mut slot)?;
        mark(&mut slot.metadata, &with_extras(marks, &self.extra_marks));
        self.objects.save(&slot).await.map(drop)
    }
}

fn edit_number(slot: &ConfigMap) -> u64 {
    annotation(&slot.metadata, EDIT_NUMBER)
        .and_then(|number| number.parse().ok())
        .unwrap_or_default()
}

#[async_trait]
impl History for ConfigMapTarget {
    async fn applied(&self) -> Result<Option<Value>, Error> {
        let slot = self.slot(APPLIED).await?;
        let exists = slot.metadata.resource_version.is_some();
        Ok(exists.then(|| document::read(&slot)))
    }

    async fn keep_applied(&self, files: &Value) -> Result<(), Error> {
        let slot = self.slot(APPLIED).await?;
        self.fill(slot, files, &self.history_marks()).await
    }

    async fn overwritten(&self) -> Result<Vec<Revision>, Error> {
        let mut edits = Vec::new();
        for slot in self.edit_slots().await?.usable {
            if let Some(version) = annotation(&slot.metadata, EDIT_VERSION) {
                edits.push(Revision::new(document::read(&slot), Version::new(version)));
            }
        }
        Ok(edits)
    }

    async fn keep_overwritten(&self, revision: &Revision) -> Result<(), Error> {
        let EditSlots {
            mut usable,
            obstacle,
        } = self.edit_slots().await?;
        let version = &revision.version().0;
        // An earlier pass may have kept this edit, and then failed to undo it.
        if let Some(latest) = usable.first()
            && annotation(&latest.metadata, EDIT_VERSION) != Some(version)
        {
            let number = edit_number(latest).saturating_add(1);
            let marks = self
                .history_marks()
                .annotation(EDIT_NUMBER, number.to_string())
                .annotation(EDIT_VERSION, version);
            let oldest = usable.pop().unwrap_or_default();
            self.fill(oldest, &revision.document, &marks).await?;
        }
        match obstacle {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}

/// Whether `name` is one that the history of the target `other` needs.
pub(crate) fn is_in_history_of(name: &str, other: &str) -> bool {
    let Some(suffix) = name
        .strip_prefix(other)
        .and_then(|rest| rest.strip_prefix('-'))
    else {
        return false;
    };
    suffix == APPLIED
        || suffix
            .strip_prefix("edit-")
            .is_some_and(|index| index.parse::<usize>().is_ok())
}
