//! What a format knows about the names in its files.

use std::borrow::Cow;

use serde_json::Value;

use crate::{Finding, model::Pointer};

/// What a format knows about the keys of its program. Merging and protection ask it.
///
/// A `depth` of 0 means a key of the document's root, which is a section's name if the format has sections.
///
/// ```
/// use std::borrow::Cow;
///
/// use occ::format::Keys;
///
/// /// In this program's file, `no-color` switches off what `color` switches on.
/// struct Switches;
///
/// impl Keys for Switches {
///     fn setting<'a>(&self, _depth: usize, key: &'a str) -> Cow<'a, str> {
///         key.strip_prefix("no-").unwrap_or(key).into()
///     }
/// }
///
/// assert_eq!(Switches.setting(0, "no-color"), "color");
/// ```
pub trait Keys {
    /// The one name for all spellings of a section or setting, such as `local_infile` for `loose-local-infile`.
    fn setting<'a>(&self, depth: usize, key: &'a str) -> Cow<'a, str>;

    /// Whether `setting` may also change `other`: as a short form of its name, as a default for it, or as a side effect.
    ///
    /// `other` is the name of a protected setting. If a pattern such as `log_*` is protected, it is the text before the `*`.
    fn also_sets(&self, _depth: usize, _setting: &str, _other: &str) -> bool {
        false
    }

    /// The other settings that some version of the program may take this one for, such as the whole names of a short one.
    ///
    /// Protection refuses the key if it covers any of them, and a secret rule hides it. Merging keeps them apart.
    fn may_mean(&self, _depth: usize, _setting: &str) -> Vec<String> {
        Vec::new()
    }

    /// The setting that the program takes a shortened name for. A layer's key wins over both names.
    fn whole_name(&self, _depth: usize, _setting: &str) -> Option<&str> {
        None
    }

    /// The places that decide whether the program reads the one at `place` at all. They are protected along with it.
    fn conditions_of(&self, _place: &Pointer) -> Vec<Pointer> {
        Vec::new()
    }

    /// Whether the program uses every value of this key, and not only the last.
    fn adds_up(&self, _key: &str) -> bool {
        false
    }

    /// Whether this key, with this scalar, has the program load another file.
    fn is_directive(&self, _key: &str, _value: &Value) -> bool {
        false
    }

    /// Whether this is an ordinary setting that has the program run code or read a file. Overrides may not hold it, as they
    /// may not hold a directive. Unlike a directive, it is checked against the file's catalogue, and does not make the
    /// order of all other settings count. `place` has no list indexes.
    fn is_for_authors_only(&self, _place: &Pointer, _value: &Value) -> bool {
        false
    }

    /// Whether this directive loads further settings, which then win over the lines above it. By default each one does.
    fn is_include(&self, key: &str, value: &Value) -> bool {
        self.is_directive(key, value)
    }

    /// Whether other programs read this section too, as MariaDB's clients read `[client-server]`. Its keys are kept when
    /// a layer sets the same settings in another section.
    fn is_shared_section(&self, _section: &str) -> bool {
        false
    }

    /// The section that holds the keys which stand before any header.
    fn top_section(&self) -> Option<&str> {
        None
    }

    /// Checks a secret that is to stand within a longer value of this key.
    ///
    /// # Errors
    ///
    /// Fails if the program would take a part of the secret for something else, such as a further argument.
    fn check_part(&self, _key: &str, _part: &str) -> Result<(), Finding> {
        Ok(())
    }
}

/// Keys that differ in the document, but that many of a format's programs take for one.
///
/// Such a pair from two layers gets a warning. Protection does not depend on this: it ignores case and separators in
/// every format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lookalikes {
    /// Keys that differ are different settings.
    #[default]
    None,
    /// `path.data` may be `data` below `path`, as in Elasticsearch and Spring.
    DottedPaths,
    /// Case may not count, and `-` may be `_`.
    CaseAndDashes,
    /// An attribute may be a child element of the same name.
    Attributes,
}

impl Lookalikes {
    /// The keys that such a program sees in place of this one.
    pub(crate) fn fold(self, key: &str) -> Vec<Cow<'_, str>> {
        // A label such as `example.com/name` is no path in any program.
        let is_name = |c: char| c.is_alphanumeric() || "_-.*[]".contains(c);
        match self {
            Self::DottedPaths
                if key.chars().all(is_name) && key.contains(|c: char| !".[]".contains(c)) =>
            {
                let parts = key.split(['.', '[', ']']);
                parts
                    .filter(|part| !part.is_empty() || !key.contains('['))
                    .map(Cow::from)
                    .collect()
            }
            Self::CaseAndDashes => vec![key.to_lowercase().replace('-', "_").into()],
            Self::Attributes => vec![key.trim_start_matches('@').into()],
            _ => vec![key.into()],
        }
    }
}

/// How a format's programs put one value of a file into another.
///
/// An override may not lead a placeholder to a secret, or change a value that a protected one takes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placeholders {
    /// They do not, or the format reports its references in each [`Spelling`](super::Spelling).
    None,
    /// `${name}`, with a default or nested, as in Spring and Hadoop.
    Dollar,
    /// `%(name)s`, without an escape, as in go-ini.
    Percent,
    /// Either of those two, where the program is not known.
    DollarOrPercent,
    /// `$(name)`, without an escape, as in RabbitMQ.
    Parentheses,
}
