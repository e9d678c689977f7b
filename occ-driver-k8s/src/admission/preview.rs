//! Saying what an update does to the files that the pods have now.

use std::collections::BTreeMap;

use occ_core::{
    Finding, Findings,
    files::{Preview, Rendered},
    management::ManagementPolicy,
    model::FileSet,
};

/// What is known about one target before the update.
#[derive(Debug, Default)]
pub(super) struct Before {
    /// The active snapshot, if there is one.
    pub(super) published: Option<Published>,
    /// The earlier spec's files with made-up secrets, if that spec is valid.
    pub(super) from_old_spec: Option<FileSet>,
}

/// What the webhook reads of a snapshot. It leaves the secret files unread.
#[derive(Debug)]
pub(super) struct Published {
    pub(super) public_files: FileSet,
    pub(super) has_secret_files: bool,
    /// Whether the pods mount a live copy. If not, every change restarts them, whatever the files say of reloading.
    pub(super) is_reloaded: bool,
    /// Whether the secret files were made from the spec that is now replaced. They were not if the management policy
    /// or a rollback has held that spec or a Secret back, or if no pass has seen it yet.
    pub(super) follows_old_spec: bool,
}

/// The lines that describe an update. `before` and `after` are by the targets' names.
///
/// It fails if the pass would refuse the change.
pub(super) fn describe_update(
    before: &BTreeMap<String, Before>,
    after: &BTreeMap<String, Rendered>,
    policy: ManagementPolicy,
) -> Result<Vec<String>, Findings> {
    let mut summaries = Vec::new();
    let mut details = Vec::new();
    let mut errors = Findings::new();
    let has_several_targets = after.len() > 1 || !before.keys().eq(after.keys());
    for (target, rendered) in after {
        let nothing_known = Before::default();
        let before = before.get(target).unwrap_or(&nothing_known);
        let lines = errors.keep(describe_target(before, rendered, policy));
        for (index, mut line) in lines.into_iter().flatten().enumerate() {
            if has_several_targets {
                line = format!("{target}: {line}");
            }
            if index == 0 {
                summaries.push(line);
            } else {
                details.push(line);
            }
        }
    }
    for target in before.keys() {
        if !after.contains_key(target) {
            summaries.push(format!("{target}: the spec no longer asks for these files"));
        }
    }
    errors.into_warnings()?;
    // The end may be cut off, so what happens to the pods comes first.
    summaries.extend(details);
    Ok(summaries)
}

fn describe_target(
    before: &Before,
    after: &Rendered,
    policy: ManagementPolicy,
) -> Result<Vec<String>, Findings> {
    let Some(published) = &before.published else {
        return match &before.from_old_spec {
            Some(old_files) => Ok(Preview::new(old_files, after, policy)?.lines()),
            None if policy == ManagementPolicy::Observe => {
                Ok(Preview::new(after.files(), after, policy)?.lines())
            }
            None => Ok(vec!["the pods will get their first files".to_owned()]),
        };
    };

    let lines_from = |old_files: &FileSet| {
        let mut preview = Preview::new(old_files, after, policy)?;
        preview.can_reload &= published.is_reloaded;
        Ok(preview.lines())
    };
    let mut old_files = published.public_files.clone();
    if !published.has_secret_files {
        return lines_from(&old_files);
    }
    if published.follows_old_spec
        && let Some(from_old_spec) = &before.from_old_spec
    {
        add_secret_files(&mut old_files, from_old_spec)?;
        return lines_from(&old_files);
    }

    // Comparing with the real secret files would tell whether a guess equals a Secret's value.
    add_secret_files(&mut old_files, after.files())?;
    let mut lines = lines_from(&old_files)?;
    if policy == ManagementPolicy::Enforce
        && let Some(summary) = lines.first_mut()
    {
        *summary += ", as far as the public files go; the secret files may change too, \
                     and cannot be compared since an earlier change has not reached the pods";
    }
    Ok(lines)
}

fn add_secret_files(files: &mut FileSet, source: &FileSet) -> Result<(), Finding> {
    for (name, content) in source.secret() {
        if !files.public().contains_key(name) {
            files.add_secret(name.clone(), content.clone())?;
        }
    }
    Ok(())
}
