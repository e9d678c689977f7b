//! Where one merged value came from.

use std::fmt;

use serde_json::Value;

use crate::{diagnostic::OneLine, format::Json, model::Pointer};

/// Where one value came from. It is displayed as one line, with the values in it.
///
/// ```
/// use occ::{files::File, format::Json};
/// use serde_json::json;
///
/// let merged = File::new("app.json", Json)
///     .layer("defaults", &json!({"port": 80}))
///     .layer("spec", &json!({"port": 8080}))
///     .merge()?;
/// let origin = merged.origin("/port").unwrap();
/// assert_eq!(origin.to_string(), "/port = 8080  (from spec; replaces 80 from defaults)");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Origin<'a> {
    /// The value's place.
    pub place: Pointer,
    /// The value.
    pub value: &'a Value,
    /// The layer that set it. For a map or list that several layers filled, this is the layer that began it.
    pub layer: &'a str,
    /// The earlier values of this place, latest first. Each pair is a layer's name and the value that it had set.
    pub replaced: Vec<(&'a str, &'a Value)>,
}

impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = OneLine(self.place.as_str());
        let value = Json::compact(self.value);
        write!(f, "{place} = {value}  (from {}", OneLine(self.layer))?;
        for (layer, value) in &self.replaced {
            let value = Json::compact(value);
            write!(f, "; replaces {value} from {}", OneLine(layer))?;
        }
        f.write_str(")")
    }
}
