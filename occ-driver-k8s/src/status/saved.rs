//! The records as the author's status type holds them.

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error as _};
use serde_json::Value;

/// What one pass leaves for the next. It belongs at `status.occ`, and only a pass looks into it.
//
// A controller keeps a copy of each object, and as text the records take a tenth of the room that their parts would.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SavedRecords {
    json: Option<Box<str>>,
}

impl SavedRecords {
    pub(super) fn is_empty(&self) -> bool {
        self.json.is_none()
    }
}

/// Anything but a map counts as no records. Failing here would make the whole owner unreadable.
impl<'de> Deserialize<'de> for SavedRecords {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let records = Value::deserialize(deserializer)?;
        let has_entries = records
            .as_object()
            .is_some_and(|entries| !entries.is_empty());
        // Shrinking the text in place would leave a gap behind each object, so it is copied.
        Ok(Self {
            json: has_entries.then(|| records.to_string().as_str().into()),
        })
    }
}

impl Serialize for SavedRecords {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = self.json.as_deref().unwrap_or("{}");
        let records: Value = serde_json::from_str(json).map_err(S::Error::custom)?;
        records.serialize(serializer)
    }
}

/// The schema is open, so that a later release can add to it without a change of the CRD. It is atomic, or the server
/// would list each of its fields in `managedFields`, which makes the object larger and each write slower.
#[cfg(feature = "schemars")]
impl schemars::JsonSchema for SavedRecords {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Records".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic"})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::status::ReadyStatus;

    #[test]
    fn an_authors_status_gives_back_records_that_this_release_does_not_know() {
        let stored = json!({"config": {"target": {}, "fromALaterRelease": [1.5, null]}});
        let status: ReadyStatus = serde_json::from_value(json!({"occ": stored})).unwrap();
        assert_eq!(json!(status)["occ"], stored);
    }

    #[test]
    fn damaged_records_leave_the_status_readable() {
        for damaged in [json!("text"), json!([1]), json!(null), json!({})] {
            let status: ReadyStatus = serde_json::from_value(json!({"occ": damaged})).unwrap();
            assert_eq!(json!(status).get("occ"), None);
        }
    }
}
