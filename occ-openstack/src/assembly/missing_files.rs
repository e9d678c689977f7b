//! Warnings about files that the service is told to read, and that nothing brings to its pods.

use std::path::Path;

use occ_core::Finding;

use crate::{
    blueprint::Blueprint, effective::EffectiveOptions, fields::extra_files::allowed_folders,
};

pub(super) fn warn(blueprint: &mut Blueprint<'_>, effective: &EffectiveOptions) {
    // These are the files that typed fields need.
    for (path, field) in std::mem::take(&mut blueprint.needed_files) {
        if !is_in_pods(blueprint, &path) {
            let message = format!("the service needs {path}, and the spec does not bring it");
            let warning = missing_file(blueprint, &path, &message);
            blueprint.report(&field, warning);
        }
    }
    // These are the files that overrides name.
    for origin in effective.origins() {
        if let Some(source) = effective.source_of(&origin)
            && source.is_from_user
            && let Some(key) = origin.place.keys().last()
            && let Some(path) = origin.value.as_str()
            && blueprint.names_file_outside_image(&key, path)
            && !is_in_pods(blueprint, path)
        {
            let warning = missing_file(blueprint, path, "the spec does not bring this file");
            blueprint
                .findings
                .push(source.locate(warning, &origin.place));
        }
    }
}

/// Whether the pods get this file, or a file in this folder.
fn is_in_pods(blueprint: &Blueprint<'_>, path: &str) -> bool {
    let mut mounted = blueprint.settings.mounted_paths.clone();
    mounted.extend_from_slice(&blueprint.extra_paths);
    for name in blueprint
        .secret_files
        .keys()
        .chain(blueprint.text_files.keys())
    {
        mounted.extend(blueprint.paths.paths_of(name));
    }
    mounted
        .iter()
        .any(|mounted| Path::new(mounted).starts_with(path) || Path::new(path).starts_with(mounted))
}

fn missing_file(blueprint: &Blueprint<'_>, path: &str, message: &str) -> Finding {
    let folders = allowed_folders(blueprint);
    let remedy = if folders.iter().any(|folder| path.starts_with(folder)) {
        "add it to spec.extraFiles".to_owned()
    } else {
        format!(
            "add it to spec.extraFiles in {}, and give that path here",
            folders.join(" or ")
        )
    };
    Finding::warning("incomplete-spec", message, remedy)
}
