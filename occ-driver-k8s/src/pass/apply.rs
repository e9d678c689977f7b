//! Applying the objects that run on a configuration, for authors who have no applier of their own.

use std::fmt::Debug;

use kube::{Resource, ResourceExt, core::NamespaceResourceScope};
use occ_core::{
    drift::{Differ, Rule},
    format::Formats,
    model::Digest,
};
use occ_driver::{Error, ErrorKind, Marks};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::Pass;
use crate::marks::{MANAGER_LABEL, mark, marks_of};

/// A comparison cannot see a field that we have stopped setting, but this digest can.
const APPLIED_ANNOTATION: &str = "occ.dev/applied";

impl Pass {
    /// Applies an object server-side, in the owner's namespace and owned by it. It sends no write if the object
    /// is as it was last applied, and refuses one of that name that is not ours.
    ///
    /// It gives the object as the server has it, with its status, or `None` from a pass that does nothing.
    /// Secrets are refused: make them secret files. It needs [`rbac::apply`](crate::rbac::apply).
    pub async fn apply<K>(&self, mut object: K) -> Result<Option<K>, Error>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
            + Clone
            + Debug
            + Serialize
            + DeserializeOwned,
    {
        if K::group(&()).is_empty() && K::kind(&()) == "Secret" {
            let message = "a Secret cannot be applied, since its digest would show; add its content with `Files::secret`";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        if !self.subject.is_current() {
            return Ok(None);
        }
        let (operator, name) = (self.occ.settings.operator.as_str(), object.name_any());
        let marks = Marks::new()
            .label(MANAGER_LABEL, operator)
            .owned_by(self.subject.owner.clone());
        object.meta_mut().namespace = Some(self.namespace.to_string());
        mark(object.meta_mut(), &marks);
        let digest = Digest::of(&json!(object));
        object
            .annotations_mut()
            .insert(APPLIED_ANNOTATION.into(), digest.short(16));

        let objects = self.occ.server.objects::<K>(self.namespace.as_str());
        let Some(live) = objects.get(&name).await? else {
            return objects.apply(&object, operator).await.map(Some);
        };
        let found = marks_of(live.meta());
        if let Some(why) = marks
            .mismatch(&found)
            .filter(|_| !marks.has_same_owner(&found))
        {
            return Err(Error::new(
                ErrorKind::Foreign,
                format!("{} is left alone, since {why}", objects.describe(&name)),
            ));
        }
        let rules = [
            Rule::subset(""),
            Rule::empty_is_absent(""),
            Rule::quantity("/**/resources/*/*"),
            Rule::ignore("/status"),
        ];
        if Differ::new(rules, &Formats::new())?
            .diff(&json!(object), &json!(live))
            .report()
            .is_in_sync()
        {
            return Ok(Some(live));
        }
        // Another object may take the name meanwhile.
        object.meta_mut().uid = live.uid();
        objects.apply(&object, operator).await.map(Some)
    }
}
