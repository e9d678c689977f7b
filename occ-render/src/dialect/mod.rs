//! Formats with one setting on each line. One engine reads and writes them all, and a [`Dialect`] tells it how.
//!
//! Describe a program of your own the same way:
//!
//! ```
//! use occ::format::dialect::{Dialect, KeyTable, Names, Quoting};
//! use occ::format::{FormatExt, conformance};
//! use serde_json::json;
//!
//! let relay = Dialect::new("relay")
//!     .key_names(Names::words())
//!     .values(Quoting::new().quotes(&['\'']).comments(&['#']))
//!     .commands(&["include"])
//!     .known_keys(KeyTable::new().aliases(&[("motd", "banner")]));
//!
//! assert_eq!(relay.parse("user = app # for now")?, json!({"user": "app"}));
//! assert_eq!(relay.print(&json!({"banner": "a#b"}))?, "banner = 'a#b'\n");
//! conformance::check(&relay, &json!({"banner": "Ready", "user": "app"}))?;
//! # Ok::<(), occ::Findings>(())
//! ```

mod format;
mod key_table;
mod names;
mod normalize;
pub(crate) mod position;
mod programs;
mod quoting;
mod read;
mod value;
mod write;

use std::{fmt, sync::Arc};

pub use key_table::KeyTable;
pub use names::Names;
use occ_core::format::{Keys, Placeholders};
pub use quoting::Quoting;
pub use value::{ReadValue, ValueSyntax, ValueText};

/// The syntax of one program's file. It is a [`Format`](occ_core::format::Format) that keeps the order of keys.
///
/// A document is a flat map of texts, or a map of sections that hold texts. A key whose values all count is a list.
///
/// ```
/// use occ::{format::Dialect, files::{File, Files}, merge::Layer};
/// use serde_json::json;
///
/// let file = File::new("postgresql.conf", Dialect::postgresql())
///     .push(Layer::text("defaults", "work_mem = 4MB\nfsync = on"))
///     .layer("spec", &json!({"Work_Mem": "8MB"}));
/// let rendered = Files::new().file(file).render()?;
/// assert_eq!(rendered.files().public()["postgresql.conf"], "work_mem = '8MB'\nfsync = 'on'\n");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Dialect {
    name: &'static str,
    /// This is `None` in a file without sections.
    section_names: Option<Names>,
    key_names: Names,
    comments: &'static [char],
    separator: Separator,
    values: Arc<dyn ValueSyntax>,
    /// A typed layer's booleans become the first word of each list.
    words_for_true: Vec<&'static str>,
    words_for_false: Vec<&'static str>,
    known_keys: Arc<dyn Keys + Send + Sync>,
    refuses_repeats: bool,
    commands: &'static [&'static str],
    key_mark: Option<&'static str>,
    has_flags: bool,
    /// Whether a value can refer only to the keys above it, as in a shell.
    expands_line_by_line: bool,
    placeholders: Placeholders,
    list_of_lines: Option<&'static str>,
    longest_line: usize,
}

/// What stands between a key and its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Separator {
    /// `key = value`, with or without the spaces.
    Equals,
    /// `key = value` or `key: value`.
    EqualsOrColon,
    /// `key = value` or `key value`.
    EqualsOrSpace,
    /// `key=value`, where a space would mean something else.
    EqualsAlone,
    /// `key value`.
    Space,
}

impl Separator {
    fn signs(self) -> &'static [char] {
        match self {
            Self::Equals | Self::EqualsOrSpace | Self::EqualsAlone => &['='],
            Self::EqualsOrColon => &['=', ':'],
            Self::Space => &[],
        }
    }

    fn as_written(self) -> &'static str {
        match self {
            Self::Equals | Self::EqualsOrColon | Self::EqualsOrSpace => " = ",
            Self::EqualsAlone => "=",
            Self::Space => " ",
        }
    }
}

impl Dialect {
    /// A flat file of `key = value` lines and `#` comment lines, without quotes. The last of a repeated key wins.
    /// `name` is what `embedded` drift rules call the format.
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            section_names: None,
            key_names: Names::words(),
            comments: &['#'],
            separator: Separator::Equals,
            values: Arc::new(Quoting::new()),
            words_for_true: vec!["true", "on", "yes", "1"],
            words_for_false: vec!["false", "off", "no", "0"],
            known_keys: Arc::new(KeyTable::new()),
            refuses_repeats: false,
            commands: &[],
            key_mark: None,
            has_flags: false,
            expands_line_by_line: false,
            placeholders: Placeholders::Dollar,
            list_of_lines: None,
            longest_line: usize::MAX,
        }
    }

    /// Has each key stand under a `[section]` with such a name.
    pub fn sections(mut self, names: Names) -> Self {
        self.section_names = Some(names);
        self
    }

    /// Says which names a key may have, and which of them are the same.
    pub fn key_names(mut self, names: Names) -> Self {
        self.key_names = names;
        self
    }

    /// Sets the characters that make a whole line a comment. A comment behind a value is up to [`values`](Self::values).
    pub fn comments(mut self, starts: &'static [char]) -> Self {
        self.comments = starts;
        self
    }

    /// Says what stands between a key and its value.
    pub fn separator(mut self, separator: Separator) -> Self {
        self.separator = separator;
        self
    }

    /// Says how values are quoted. [`Quoting`] describes most programs.
    pub fn values(mut self, syntax: impl ValueSyntax) -> Self {
        self.values = Arc::new(syntax);
        self
    }

    /// Sets the words that a typed layer's booleans become.
    pub fn booleans(mut self, word_for_true: &'static str, word_for_false: &'static str) -> Self {
        self.words_for_true.insert(0, word_for_true);
        self.words_for_false.insert(0, word_for_false);
        self
    }

    /// Lists all words that the program takes for a boolean.
    fn boolean_words(mut self, for_true: &[&'static str], for_false: &[&'static str]) -> Self {
        self.words_for_true = for_true.to_vec();
        self.words_for_false = for_false.to_vec();
        self
    }

    /// Says which keys are aliases, lists or directives. [`KeyTable`] describes most programs.
    pub fn known_keys(mut self, keys: impl Keys + Send + Sync + 'static) -> Self {
        self.known_keys = Arc::new(keys);
        self
    }

    /// Refuses a text that repeats a section, or a key that is no list.
    pub fn refuse_repeats(mut self) -> Self {
        self.refuses_repeats = true;
        self
    }

    /// Sets the words that start a line such as `!include FILE`. The rest of such a line is kept as it is, under that
    /// word as its key. Only the author's layers may hold one.
    pub fn commands(mut self, words: &'static [&'static str]) -> Self {
        self.commands = words;
        self
    }

    /// Sets a word that may stand before a key, as `export` does. A new key gets it if all keys from text have it.
    pub fn key_mark(mut self, word: &'static str) -> Self {
        self.key_mark = Some(word);
        self
    }

    /// Lets a key stand alone on its line, which means true.
    pub fn flags(mut self) -> Self {
        self.has_flags = true;
        self
    }

    /// Says that a value can refer only to the keys above it, as in a shell. An override that sets a key below such a
    /// reference then gets a warning.
    pub(crate) fn expands_line_by_line(mut self) -> Self {
        self.expands_line_by_line = true;
        self
    }

    /// Says how one value refers to another. By default it may do so with `${name}`.
    pub(crate) fn placeholders(mut self, placeholders: Placeholders) -> Self {
        self.placeholders = placeholders;
        self
    }

    /// Says that lines have no keys. The document has them as a list under `key`.
    pub fn list_of_lines(mut self, key: &'static str) -> Self {
        self.list_of_lines = Some(key);
        self
    }

    /// Refuses to write a line of more bytes than the program reads at once.
    pub fn longest_line(mut self, bytes: usize) -> Self {
        self.longest_line = bytes;
        self
    }
}

impl fmt::Debug for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dialect").field(&self.name).finish()
    }
}
