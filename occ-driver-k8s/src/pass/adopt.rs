//! Giving the owner, and the author's labels and annotations, to objects that exist without them.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Resource, ResourceExt, api::ObjectMeta, core::PartialObjectMeta};
use occ_core::{management::ManagementPolicy, model::Digest};
use occ_driver::{Error, ErrorKind, Marks, snapshot::Series};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{Pass, closing::AFTER_A_SIDE_PROBLEM};
use crate::{
    ConfigMapTarget,
    object::marks::{mark, marks_of, selector_of, with_extras},
};

impl Pass {
    /// Marks a target, its history and all of its snapshots. A failure is reported, and holds nothing back.
    pub(super) async fn adopt_earlier_objects(
        &mut self,
        name: &str,
        series: &Series,
        target: Option<&ConfigMapTarget>,
    ) {
        if self.policy == ManagementPolicy::Observe {
            return;
        }
        if let Err(error) = self.try_adopting(name, series, target).await {
            let mut draft = self.draft();
            draft.verdict.remark(format!(
                "the operator could not yet give its existing ConfigMaps and Secrets their owner reference \
                 and labels, and will try again: {error}"
            ));
            draft.look_within(AFTER_A_SIDE_PROBLEM);
        }
    }

    async fn try_adopting(
        &mut self,
        name: &str,
        series: &Series,
        target: Option<&ConfigMapTarget>,
    ) -> Result<(), Error> {
        if let Some(target) = target
            && let Some(object) = target.last_seen_as_ours()
        {
            self.add_missing_marks(object).await?;
        }

        // The status remembers for which owner and labels this was done, so it is not done in each pass.
        let Marks {
            labels,
            annotations,
            ..
        } = &self.extra_marks;
        let digest = Digest::of(&json!([self.owner.id.uid, labels, annotations])).short(8);
        if self.records.target_mut(name).marked.as_ref() == Some(&digest) {
            return Ok(());
        }
        if let Some(target) = target {
            self.mark_all::<ConfigMap>(&target.history_marks()).await?;
        }
        self.mark_all::<ConfigMap>(&series.marks).await?;
        if self.occ.settings.uses_secrets {
            self.mark_all::<Secret>(&series.marks).await?;
        }
        self.records.target_mut(name).marked = Some(digest);
        Ok(())
    }

    /// Adds what is missing to each object that `marks` shows to be ours.
    async fn mark_all<K>(&self, marks: &Marks) -> Result<(), Error>
    where
        K: Resource<DynamicType = ()> + Clone + Serialize + DeserializeOwned,
    {
        let wanted = with_extras(marks, &self.extra_marks);
        let metadata_only = self.objects::<PartialObjectMeta<K>>();
        let whole = self.objects::<K>();
        for listed in metadata_only.list(&selector_of(marks)).await? {
            // The object may change between the list and the read, so both are checked.
            if is_ours_but_lacks(&listed.metadata, marks, &wanted)
                && let Some(object) = whole.get(&listed.name_any()).await?
                && is_ours_but_lacks(object.meta(), marks, &wanted)
            {
                self.add_missing_marks(object).await?;
            }
        }
        Ok(())
    }

    /// Gives an object the owner and the labels that it lacks. The caller must have checked that it is ours.
    pub(super) async fn add_missing_marks<K>(&self, mut object: K) -> Result<(), Error>
    where
        K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
    {
        let wanted = with_extras(&self.marks(), &self.extra_marks);
        let found = marks_of(object.meta());
        if wanted.are_all_in(&found) {
            return Ok(());
        }
        if found.owner.is_none() {
            self.check_that_owner_may_adopt().await?;
        }
        mark(object.meta_mut(), &wanted);
        self.objects::<K>().save(&object).await?;
        Ok(())
    }

    /// If the owner has been deleted with `--cascade=orphan` since the pass began, adopting would have the garbage
    /// collector delete what its user wanted to keep.
    pub(super) async fn check_that_owner_may_adopt(&self) -> Result<(), Error> {
        if self.owner.is_still_current().await? {
            return Ok(());
        }
        let owner = &self.owner.id;
        let message = format!(
            "the {} {} has changed while the operator was working on it; the operator starts again",
            owner.kind, owner.name
        );
        Err(Error::new(ErrorKind::Conflict, message))
    }
}

/// Whether `ours` shows the object to be ours, and some of the `wanted` marks are missing from it.
fn is_ours_but_lacks(object: &ObjectMeta, ours: &Marks, wanted: &Marks) -> bool {
    let found = marks_of(object);
    ours.mismatch(&found).is_none() && !wanted.are_all_in(&found)
}
