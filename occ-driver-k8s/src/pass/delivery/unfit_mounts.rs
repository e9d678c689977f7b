//! Refusing objects in which files that reload would never be reloaded.

use kube::{ResourceExt, api::DynamicObject};
use occ_driver::{Error, ErrorKind};

use crate::{
    Pass,
    object::Kind,
    workload::{is_live_copy, items_under, objects_in},
};

impl Pass {
    pub(in crate::pass) fn refuse_mounts_that_cannot_reload(
        &self,
        kind: &Kind,
        object: &DynamicObject,
    ) -> Result<(), Error> {
        let refuse = |problem: String| {
            let message = format!("the {} {} {problem}", kind.resource.kind, object.name_any());
            Err(Error::new(ErrorKind::Invalid, message))
        };
        for target in self.reloads.keys() {
            let series = self.object_name(target)?;
            for volume in items_under(&object.data, "volumes") {
                let objects = objects_in(volume, &series);
                if !objects.iter().any(|name| is_live_copy(name)) {
                    continue;
                }
                if self.occ.settings.followed(kind).is_none() {
                    return refuse(format!(
                        "mounts the files of `{target}`, which are to be reloaded, but the operator cannot find its \
                         pods; the operator's author must implement `Workload` for it and call `Settings::follow`"
                    ));
                }
                // A pod could report the new digest from one file while another stays as it was.
                for mount in items_under(&object.data, "volumeMounts") {
                    let is_single = ["subPath", "subPathExpr"]
                        .iter()
                        .any(|field| mount[field].as_str().is_some_and(|path| !path.is_empty()));
                    if is_single && mount["name"] == volume["name"] {
                        return refuse(format!(
                            "mounts {} as a single file, which never changes in a running pod and so cannot be \
                             reloaded; the operator's author must mount the whole folder",
                            mount["mountPath"].as_str().unwrap_or_default()
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}
