//! Finding and exchanging the objects of one series in a document, such as a pod or a workload of any kind.

use occ_core::{delivery::Objects, model::ObjectName};
use occ_driver::snapshot::{SnapshotPart, SnapshotRef};
use serde_json::Value;

use crate::object::texts_in;

const CONFIG_MAP_FIELDS: [&str; 3] = ["configMap", "configMapRef", "configMapKeyRef"];
const SECRET_FIELDS: [&str; 3] = ["secret", "secretRef", "secretKeyRef"];

/// Whether this is the name of a snapshot of the series, or of one of its live copies.
pub(crate) fn is_of_series(name: &str, series: &ObjectName) -> bool {
    let Some((rest, digest)) = name.rsplit_once('-') else {
        return false;
    };
    if !digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return false;
    }
    let suffix = match digest.len() {
        16 if !rest.ends_with("-live") || series.as_str() == rest => digest.to_owned(),
        // A copy for files of their own has their digest after that of the settings for the start.
        16 | 24 => format!("live-{digest}"),
        _ => return false,
    };
    series
        .with_suffix(&suffix)
        .is_ok_and(|expected| expected.as_str() == name)
}

/// Whether an object of some series is a live copy, and not a snapshot.
pub(crate) fn is_live_copy(name: &str) -> bool {
    name.rsplit_once('-')
        .is_some_and(|(rest, _digest)| rest.ends_with("-live"))
}

/// The objects of the series that the document names anywhere.
pub(crate) fn objects_in(document: &Value, series: &ObjectName) -> Objects {
    let names = texts_in(document).filter(|text| is_of_series(text, series));
    names.map(str::to_owned).collect()
}

pub(crate) fn names_of(files: &SnapshotRef) -> Objects {
    files.names().map(ToString::to_string).collect()
}

/// Has the document name these objects in place of any others of their series. It gives the JSON pointer of each
/// reference that it has changed.
pub(crate) fn remount(document: &mut Value, files: &SnapshotRef) -> Vec<String> {
    let mut changed = Vec::new();
    match document {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                for path in remount(item, files) {
                    changed.push(format!("/{index}{path}"));
                }
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                let mut part = None;
                if CONFIG_MAP_FIELDS.contains(&key.as_str()) {
                    part = files.public.as_ref();
                } else if SECRET_FIELDS.contains(&key.as_str()) {
                    part = files.secret.as_ref();
                }
                if part.is_some_and(|part| point_at(field, part, &files.series)) {
                    changed.push(format!("/{key}"));
                    continue;
                }
                for path in remount(field, files) {
                    let key = key.replace('~', "~0").replace('/', "~1");
                    changed.push(format!("/{key}{path}"));
                }
            }
        }
        _ => {}
    }
    changed
}

/// Says whether the reference was to another object of the series.
fn point_at(reference: &mut Value, part: &SnapshotPart, series: &ObjectName) -> bool {
    let name_field = if reference["secretName"].is_string() {
        "secretName"
    } else {
        "name"
    };
    let Some(name) = reference[name_field].as_str() else {
        return false;
    };
    if name == part.name.as_str() || !is_of_series(name, series) {
        return false;
    }
    reference[name_field] = part.name.as_str().into();
    // A snapshot lacks the file in which a live copy has its digest.
    if let Some(Value::Array(items)) = reference.get_mut("items") {
        items.retain(|item| part.files.iter().any(|file| item["key"] == file.to_key()));
    }
    true
}

/// Wherever both documents name an object of the same series at the same place, this gives `document` the name in `model`.
pub(crate) fn mount_like(document: &mut Value, model: &Value, all_series: &[ObjectName]) {
    match (document, model) {
        (Value::Object(fields), _) => {
            for (key, field) in fields {
                mount_like(field, &model[key], all_series);
            }
        }
        (Value::Array(items), Value::Array(models)) => {
            for (item, model) in items.iter_mut().zip(models) {
                mount_like(item, model, all_series);
            }
        }
        (Value::String(name), Value::String(model)) if name != model => {
            let has_both = |series| is_of_series(name, series) && is_of_series(model, series);
            if all_series.iter().any(has_both) {
                name.clone_from(model);
            }
        }
        _ => {}
    }
}

/// Each list in the document under this key, such as `volumes`.
pub(crate) fn items_under<'a>(document: &'a Value, key: &str) -> Vec<&'a Value> {
    let mut found = Vec::new();
    let mut pending = vec![document];
    while let Some(value) = pending.pop() {
        match value {
            Value::Object(fields) => {
                found.extend(value[key].as_array().into_iter().flatten());
                pending.extend(fields.values());
            }
            Value::Array(items) => pending.extend(items),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use occ_core::format::decode;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_snapshots_and_live_copies_of_the_very_series_are_its_objects() {
        let series = ObjectName::new("db-config").unwrap();
        for name in [
            "db-config-0123456789abcdef",
            "db-config-live-0123456789abcdef",
            "db-config-live-0123456789abcdef01234567",
        ] {
            assert!(is_of_series(name, &series), "{name}");
        }
        for name in [
            "db-config",
            "db-config-applied",
            "db-config-2-0123456789abcdef",
            "db-config-0123456789abcdef01234567",
        ] {
            assert!(!is_of_series(name, &series), "{name}");
        }
    }

    #[test]
    fn remounting_changes_each_reference_to_the_series_and_nothing_else() {
        let files = decode(&json!({
            "series": "app",
            "public": {"name": "app-1111111111111111", "files": ["a"]},
            "secret": {"name": "app-2222222222222222", "files": ["b"]},
        }));
        let old = "app-live-0000000000000000";
        let mut pod = json!({"volumes": [
            {"configMap": {"name": old, "items": [{"key": "a"}, {"key": "digest"}]}},
            {"secret": {"secretName": old}},
            {"configMap": {"name": "other"}},
        ]});
        let changed = remount(&mut pod, &files.unwrap());
        assert_eq!(changed, ["/volumes/0/configMap", "/volumes/1/secret"]);
        let expected = json!({"volumes": [
            {"configMap": {"name": "app-1111111111111111", "items": [{"key": "a"}]}},
            {"secret": {"secretName": "app-2222222222222222"}},
            {"configMap": {"name": "other"}},
        ]});
        assert_eq!(pod, expected);
    }
}
