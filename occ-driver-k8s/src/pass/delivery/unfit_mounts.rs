//! Refusing objects in which files that reload would never be reloaded, or in which a pod would not find its own.

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::{ResourceExt, api::DynamicObject};
use occ_driver::{Error, ErrorKind};

use super::lineage::number_of_pods_in;
use crate::{
    Pass,
    object::{Kind, texts_in},
    workload::{POD_INDEX_VARIABLE, is_live_copy, items_under, objects_in},
};

impl Pass {
    /// Whether the object mounts files that differ by pod.
    pub(in crate::pass) fn has_files_for_each_pod(&self, object: &DynamicObject) -> bool {
        self.pods_with_files_in(object).is_some()
    }

    fn pods_with_files_in(&self, object: &DynamicObject) -> Option<usize> {
        let counts = self.published.values().filter_map(|published| {
            let count = number_of_pods_in(published.rendered.files())?;
            (!objects_in(&object.data, &published.snapshot.series).is_empty()).then_some(count)
        });
        counts.min()
    }

    pub(in crate::pass) fn refuse_pods_without_files(
        &self,
        kind: &Kind,
        object: &DynamicObject,
    ) -> Result<(), Error> {
        let Some(count) = self.pods_with_files_in(object) else {
            return Ok(());
        };
        let spec = &object.data["spec"];
        let needed = spec["replicas"].as_u64().unwrap_or(1)
            + spec["ordinals"]["start"].as_u64().unwrap_or(0);
        let has_ordinals = kind.is::<StatefulSet>();
        let problem = if has_ordinals && needed > count as u64 {
            format!(
                "has ordinals up to {}, but only {count} pods have values of their own",
                needed - 1
            )
        } else if !has_ordinals && texts_in(&object.data).any(|text| text == POD_INDEX_VARIABLE) {
            "is given a file that differs by pod, but only a StatefulSet's pods have ordinals"
                .to_owned()
        } else {
            return Ok(());
        };
        let message = format!(
            "the {} {} {problem}; the operator's author must correct the call of `layer_for_each_pod`",
            kind.resource.kind,
            object.name_any()
        );
        Err(Error::new(ErrorKind::Invalid, message))
    }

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
