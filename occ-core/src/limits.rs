//! Bounds on the size of inputs.

use serde_json::Value;

use crate::Finding;

const MIB: usize = 1 << 20;

/// How much input is accepted. Past a limit comes a quick error that names it.
///
/// ```
/// use occ::{Limits, format::{FormatExt, Json}};
///
/// let mut limits = Limits::default();
/// limits.nesting = 1;
/// assert!(Json.parse_within("[[]]", &limits).is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most bytes in a stored document, or in the files of one object. One less than 1 MiB by default.
    pub stored_bytes: usize,
    /// The most bytes of text given to a parser. 16 MiB by default.
    pub text_bytes: usize,
    /// The most bytes in an OLM catalog, whose documents are read one at a time. 512 MiB by default.
    pub catalog_bytes: usize,
    /// The deepest nesting of documents and of policy expressions. 64 by default.
    pub nesting: usize,
    /// The most bytes of YAML once aliases are expanded, where a value counts as its text plus 32.
    /// 64 MiB by default.
    pub expanded_bytes: usize,
    /// The longest average path of a document's values, in bytes of keys. 256 by default.
    ///
    /// Findings and reports name each value by its whole path, so one long key above many values would make them huge.
    /// The first MiB of a document's paths does not count.
    pub average_path_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            stored_bytes: MIB - 1,
            text_bytes: 16 * MIB,
            catalog_bytes: 512 * MIB,
            nesting: 64,
            expanded_bytes: 64 * MIB,
            average_path_bytes: 256,
        }
    }
}

impl Limits {
    /// No limits, for text that occ has just written from a document that was within its limits.
    pub(crate) fn none() -> Self {
        Self {
            stored_bytes: usize::MAX,
            text_bytes: usize::MAX,
            catalog_bytes: usize::MAX,
            nesting: usize::MAX,
            expanded_bytes: usize::MAX,
            average_path_bytes: usize::MAX,
        }
    }

    /// Refuses text that is too long to parse.
    ///
    /// # Errors
    ///
    /// Gives `too-large` past [`text_bytes`](Self::text_bytes).
    pub fn check_text(&self, bytes: usize) -> Result<(), Finding> {
        check_size(bytes, self.text_bytes, "text_bytes")
    }

    /// Refuses content that is too large to store.
    ///
    /// # Errors
    ///
    /// Gives `too-large` past [`stored_bytes`](Self::stored_bytes).
    pub fn check_stored(&self, bytes: usize) -> Result<(), Finding> {
        check_size(bytes, self.stored_bytes, "stored_bytes")
    }

    /// Refuses a level of nesting that is too deep. The outermost level is 1.
    ///
    /// # Errors
    ///
    /// Gives `too-deep` past [`nesting`](Self::nesting).
    pub fn check_level(&self, level: usize) -> Result<(), Finding> {
        if level <= self.nesting {
            return Ok(());
        }
        let message = format!(
            "nesting is deeper than the limit of {} levels",
            self.nesting
        );
        Err(Finding::error(
            "too-deep",
            message,
            "flatten it, or have the operator's author raise `Limits::nesting`",
        ))
    }

    /// Refuses a document that is nested too deeply, or that has very many values below a very long key.
    ///
    /// # Errors
    ///
    /// Gives `too-deep` past [`nesting`](Self::nesting), and `too-large` past
    /// [`average_path_bytes`](Self::average_path_bytes).
    pub fn check_nesting(&self, document: &Value) -> Result<(), Finding> {
        let mut paths = Paths::default();
        self.check_below(document, 1, 0, &mut paths)?;
        let allowance = paths.count.saturating_mul(self.average_path_bytes);
        if paths.bytes <= allowance.saturating_add(MIB) {
            return Ok(());
        }
        let message = format!(
            "the keys above its {} values are longer than the limit of {} bytes on average",
            paths.count, self.average_path_bytes
        );
        let remedy = "shorten the names of its sections or maps, or have the operator's author raise `Limits::average_path_bytes`";
        Err(Finding::error("too-large", message, remedy))
    }

    /// Checks the depth of a value, and adds what is below it to `paths`. The keys above it have `path_bytes` bytes.
    fn check_below(
        &self,
        value: &Value,
        level: usize,
        path_bytes: usize,
        paths: &mut Paths,
    ) -> Result<(), Finding> {
        match value {
            Value::Array(items) => {
                self.check_level(level)?;
                paths.add(items.len(), path_bytes);
                for item in items {
                    self.check_below(item, level + 1, path_bytes, paths)?;
                }
            }
            Value::Object(map) => {
                self.check_level(level)?;
                paths.add(map.len(), path_bytes);
                for (key, child) in map {
                    self.check_below(child, level + 1, path_bytes + key.len(), paths)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// How many values a document has, and how many bytes the keys above them have in total.
#[derive(Default)]
struct Paths {
    count: usize,
    bytes: usize,
}

impl Paths {
    fn add(&mut self, values: usize, path_bytes: usize) {
        self.count += values;
        self.bytes = self.bytes.saturating_add(values.saturating_mul(path_bytes));
    }
}

fn check_size(bytes: usize, limit: usize, field: &str) -> Result<(), Finding> {
    if bytes <= limit {
        return Ok(());
    }
    let message = format!("{bytes} bytes are more than the limit of {limit}");
    Err(Finding::error(
        "too-large",
        message,
        format!("make it smaller, or have the operator's author raise `Limits::{field}`"),
    ))
}
