//! Learning what a workload would come to if it were applied, without writing it.

use kube::{ResourceExt, api::DynamicObject};
use occ_driver::Error;

use super::Pass;
use crate::{
    api::Objects,
    workload::{FollowedKind, mount_like},
};

impl Pass {
    /// The workload as the server would have it after applying `desired`. That is `wanted`, the author's object, with
    /// our marks.
    pub(super) async fn try_workload(
        &self,
        kind: &FollowedKind,
        wanted: Option<&DynamicObject>,
        desired: &DynamicObject,
        live: &DynamicObject,
    ) -> Result<DynamicObject, Error> {
        let objects: Objects<DynamicObject> = self.objects_of_kind(&kind.kind);
        // After a failed write the server is asked first. Otherwise each pass would plan that write again, and store the
        // new plan in the status.
        let refusal = format!("cannot apply {}:", objects.describe(&live.name_any()));
        if !self.owner.has_reported(&refusal)
            && let Some(wanted) = wanted
            && let Some(foreseen) = self.with_only_other_files(kind, wanted, live)?
        {
            return Ok(foreseen);
        }
        // Only the server can say what the template comes to, with its defaults and other people's fields.
        objects
            .try_applying(desired, self.occ.settings.operator.as_str())
            .await
    }

    /// The live workload on the files that `wanted` mounts, if nothing else has changed since it was applied.
    /// The server has accepted all the rest already, so it need not be asked.
    fn with_only_other_files(
        &self,
        kind: &FollowedKind,
        wanted: &DynamicObject,
        live: &DynamicObject,
    ) -> Result<Option<DynamicObject>, Error> {
        let all_series = self.all_series();
        let mut on_present_files = wanted.clone();
        mount_like(&mut on_present_files.data, &live.data, &all_series);
        if !self.is_as_applied(&self.with_marks(&kind.kind, on_present_files), live)? {
            return Ok(None);
        }
        let mut foreseen = live.clone();
        mount_like(&mut foreseen.data, &wanted.data, &all_series);
        // The new generation shows that the status is still about the earlier template.
        foreseen.metadata.generation = live.metadata.generation.map(|present| present + 1);
        Ok(Some(foreseen))
    }
}
