//! Reading `metadata.managedFields`, which says which manager has set which field. There a field is
//! `f:NAME`, and an item of a keyed list is `k:` and its keys as JSON. An item of a set is `v:` and its
//! value.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry};
use serde_json::{Value, json};

/// `kubectl rollout undo` writes under these names, depending on its version.
const UNDO_MANAGERS: [&str; 2] = ["kubectl", "kubectl-rollout"];

/// The pass writes under this name when it changes only which files a template mounts. Its next apply takes those
/// fields back.
pub(super) const REMOUNT_MANAGER: &str = "occ-remount";

fn is_apply_of(entry: &ManagedFieldsEntry, manager: &str) -> bool {
    entry.manager.as_deref() == Some(manager)
        && entry.operation.as_deref() == Some("Apply")
        && entry.subresource.is_none()
}

/// The fields that `manager` has applied and still owns.
pub(super) fn owned_by<'a>(entries: &'a [ManagedFieldsEntry], manager: &str) -> &'a Value {
    let ours = entries.iter().find(|entry| is_apply_of(entry, manager));
    ours.and_then(|entry| entry.fields_v1.as_ref())
        .map_or(&Value::Null, |fields| &fields.0)
}

/// Removes from `desired` each `false`, `0` and `""` that `live` lacks although we own it. The server leaves out such
/// values of many fields. Had somebody else removed one, we would no longer own it.
pub(super) fn drop_omitted_zeros(desired: &mut Value, live: &Value, owned: &Value) {
    // An entry with nothing in it stands for a value that is owned as a whole.
    let is_whole = owned.as_object().is_some_and(serde_json::Map::is_empty);
    match desired {
        Value::Object(fields) => fields.retain(|name, value| {
            let owned = if is_whole {
                owned
            } else {
                &owned[format!("f:{name}")]
            };
            drop_omitted_zeros(value, &live[name], owned);
            let is_omitted_zero = is_zero(value) && live[name].is_null() && !owned.is_null();
            !is_omitted_zero
        }),
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let owned = if is_whole {
                    owned
                } else {
                    owned_item(owned, &live[index])
                };
                drop_omitted_zeros(item, &live[index], owned);
            }
        }
        _ => {}
    }
}

/// Removes from `live` the items that others have added to lists which several managers share, such as a sidecar.
/// An apply would leave them, so they are no reason for one.
pub(super) fn drop_items_of_others(live: &mut Value, owned: &Value) {
    match live {
        Value::Object(fields) => {
            for (name, value) in fields {
                drop_items_of_others(value, &owned[format!("f:{name}")]);
            }
        }
        Value::Array(items) if has_entry_starting_with(owned, "k:") => items.retain_mut(|item| {
            let owned = owned_item(owned, item);
            drop_items_of_others(item, owned);
            !owned.is_null()
        }),
        Value::Array(items) if has_entry_starting_with(owned, "v:") => {
            items.retain(|item| owned.get(format!("v:{item}")).is_some());
        }
        _ => {}
    }
}

fn has_entry_starting_with(owned: &Value, prefix: &str) -> bool {
    let mut entries = owned.as_object().into_iter().flatten();
    entries.any(|(entry, _)| entry.starts_with(prefix))
}

fn is_zero(value: &Value) -> bool {
    *value == false || *value == 0 || *value == ""
}

/// What we own of one item of a keyed list. It is null if the item is somebody else's.
fn owned_item<'a>(owned: &'a Value, item: &Value) -> &'a Value {
    for (entry, fields) in owned.as_object().into_iter().flatten() {
        if let Some(keys) = entry.strip_prefix("k:")
            && let Ok(Value::Object(keys)) = serde_json::from_str(keys)
            && keys.iter().all(|(key, value)| item[key] == *value)
        {
            return fields;
        }
    }
    &Value::Null
}

/// The entries with `manager` as the owner of what its former names wrote, and of a pod spec that
/// `kubectl rollout undo` restored. An apply removes only its own fields. `None` if there is nothing to take over.
pub(super) fn taken_over(
    entries: &[ManagedFieldsEntry],
    manager: &str,
    former_managers: &[String],
) -> Option<Vec<ManagedFieldsEntry>> {
    let mut taken = json!({});
    let mut api_version = None;
    let mut kept = Vec::new();
    for entry in entries {
        let mut entry = entry.clone();
        let name = entry.manager.clone().unwrap_or_default();
        if entry.subresource.is_some() || is_apply_of(&entry, manager) {
            kept.push(entry);
        } else if former_managers.contains(&name) || name == REMOUNT_MANAGER {
            unite(&mut taken, entry.fields_v1.unwrap_or_default().0);
            api_version = entry.api_version;
        } else {
            if UNDO_MANAGERS.contains(&name.as_str())
                && let Some(pod_spec) = take_pod_spec(&mut entry)
            {
                unite(
                    &mut taken,
                    json!({"f:spec": {"f:template": {"f:spec": pod_spec}}}),
                );
                api_version = entry.api_version.clone();
            }
            kept.push(entry);
        }
    }
    // Only an entry that was taken over sets this.
    let api_version = api_version?;

    match kept.iter_mut().find(|entry| is_apply_of(entry, manager)) {
        Some(ours) => unite(&mut ours.fields_v1.get_or_insert_default().0, taken),
        None => kept.push(ManagedFieldsEntry {
            manager: Some(manager.to_owned()),
            operation: Some("Apply".to_owned()),
            api_version: Some(api_version),
            fields_type: Some("FieldsV1".to_owned()),
            fields_v1: Some(FieldsV1(taken)),
            ..ManagedFieldsEntry::default()
        }),
    }
    Some(kept)
}

fn take_pod_spec(entry: &mut ManagedFieldsEntry) -> Option<Value> {
    let template = entry
        .fields_v1
        .as_mut()?
        .0
        .pointer_mut("/f:spec/f:template")?;
    template.as_object_mut()?.remove("f:spec")
}

/// Sets of fields are nested maps with no nulls, so a merge patch unites them.
fn unite(fields: &mut Value, more: Value) {
    if more.is_object() {
        occ_core::json_patch::merge(fields, &more);
    }
}
