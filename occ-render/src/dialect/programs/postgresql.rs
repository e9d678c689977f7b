//! postgresql.conf.

use crate::dialect::{Dialect, KeyTable, Names, Quoting, Separator};

const ESCAPES: &[(char, char)] = &[
    ('b', '\u{8}'),
    ('f', '\u{c}'),
    ('n', '\n'),
    ('r', '\r'),
    ('t', '\t'),
];

/// The server takes each start of a word that can mean only one thing.
const WORDS_FOR_TRUE: &[&str] = &["on", "1", "true", "tru", "tr", "t", "yes", "ye", "y"];
const WORDS_FOR_FALSE: &[&str] = &[
    "off", "of", "0", "false", "fals", "fal", "fa", "f", "no", "n",
];

const FORMER_NAMES: &[(&str, &str)] = &[
    ("sort_mem", "work_mem"),
    ("vacuum_mem", "maintenance_work_mem"),
    ("ssl_ecdh_curve", "ssl_groups"),
];

impl Dialect {
    /// postgresql.conf. The document is flat, with names in lower case. `include`, `include_dir` and
    /// `include_if_exists` are directives.
    pub fn postgresql() -> Self {
        let remedy = "use letters, digits and `_`, with at most one dot";
        let quoting = Quoting::new()
            .quotes(&['\''])
            .doubled_quotes()
            .escapes(ESCAPES)
            .octal_escapes()
            .comments(&['#'])
            .required();
        let keys = KeyTable::new().aliases(FORMER_NAMES).directives(&[
            "include",
            "include_dir",
            "include_if_exists",
        ]);
        Self::new("postgresql")
            .key_names(Names::new(is_name, remedy).ignoring_case())
            .separator(Separator::EqualsOrSpace)
            .values(quoting)
            .boolean_words(WORDS_FOR_TRUE, WORDS_FOR_FALSE)
            .known_keys(keys)
    }
}

fn is_name(name: &str) -> bool {
    let is_identifier = |part: &str| {
        part.starts_with(|c: char| !c.is_ascii_digit())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    name.splitn(2, '.').all(is_identifier)
}
