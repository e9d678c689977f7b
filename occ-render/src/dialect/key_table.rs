//! What is special about some keys, as data.

use std::borrow::Cow;

use occ_core::format::Keys;
use serde_json::Value;

/// The keys that a program treats specially. A name also stands for its lower case, which is how the documents of a
/// dialect that ignores case hold it.
///
/// ```
/// use occ::format::dialect::{Dialect, KeyTable};
/// use occ::format::FormatExt;
/// use serde_json::json;
///
/// let dialect = Dialect::new("app").known_keys(KeyTable::new().lists(&["listen"]));
/// assert_eq!(dialect.parse("listen = a\nlisten = b")?, json!({"listen": ["a", "b"]}));
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct KeyTable {
    aliases: &'static [(&'static str, &'static str)],
    lists: &'static [&'static str],
    directives: &'static [&'static str],
}

impl KeyTable {
    /// No key is special.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the other names of settings. In each pair, the alias comes before the usual name.
    pub fn aliases(mut self, pairs: &'static [(&'static str, &'static str)]) -> Self {
        self.aliases = pairs;
        self
    }

    /// Sets the keys that may repeat, since the program uses all of their values.
    pub fn lists(mut self, keys: &'static [&'static str]) -> Self {
        self.lists = keys;
        self
    }

    /// Sets the keys that load other files. They may repeat, and only the author's layers may hold them.
    pub fn directives(mut self, keys: &'static [&'static str]) -> Self {
        self.directives = keys;
        self
    }
}

impl Keys for KeyTable {
    fn setting<'a>(&self, _depth: usize, key: &'a str) -> Cow<'a, str> {
        for (alias, name) in self.aliases {
            if *alias == key {
                return (*name).into();
            }
            if is_in_lower_case(alias, key) {
                return name.to_ascii_lowercase().into();
            }
        }
        key.into()
    }

    fn adds_up(&self, key: &str) -> bool {
        is_among(self.lists, key) || is_among(self.directives, key)
    }

    fn is_directive(&self, key: &str, _value: &Value) -> bool {
        is_among(self.directives, key)
    }
}

fn is_among(names: &[&str], key: &str) -> bool {
    names
        .iter()
        .any(|name| *name == key || is_in_lower_case(name, key))
}

/// Whether `key` is `name` in lower case.
fn is_in_lower_case(name: &str, key: &str) -> bool {
    name.bytes()
        .map(|byte| byte.to_ascii_lowercase())
        .eq(key.bytes())
}
