//! my.cnf, as MariaDB and MySQL read it.

use occ_core::Finding;

use super::mysql_keys::{MysqlKeys, has_switch_prefix, setting_of};
use crate::{
    dialect::{
        Dialect, Names, ReadValue, ValueSyntax, ValueText,
        value::{cut_by_comment, touches_comment},
    },
    text::unwritable,
};

const ON: &str = "ON";
const OFF: &str = "OFF";

/// The server reads 4,095 bytes at once, with the line break, and takes the rest for a line of its own.
const LONGEST_LINE: usize = 4094;

/// Words that look like booleans. MariaDB takes them for false, for true behind a prefix, and for nothing in a plugin's option.
const UNKNOWN_BOOLEANS: [&str; 8] = [
    "yes", "y", "no", "n", "enable", "enabled", "disable", "disabled",
];

/// The options that are no booleans, and have such a word among their choices.
const TAKE_SUCH_WORDS: [&str; 5] = [
    "event_scheduler",
    "secure_timestamp",
    "slave_run_triggers_for_rbr",
    "ssl_mode",
    "updatable_views_with_limit",
];

/// In these options, `skip_` is a part of the name.
const ONLY_WITH_SKIP: [&str; 6] = [
    "grant_tables",
    "name_resolve",
    "networking",
    "replica_start",
    "show_database",
    "slave_start",
];

const EMPTY_SWITCH: &str =
    "the server takes an empty value for true in some switches, and for false in others";

/// In each pair, the character behind a backslash comes before the one that it stands for.
const ESCAPES: [(char, char); 8] = [
    ('\\', '\\'),
    ('"', '"'),
    ('n', '\n'),
    ('r', '\r'),
    ('t', '\t'),
    ('b', '\u{8}'),
    ('s', ' '),
    ('\'', '\''),
];

impl Dialect {
    /// my.cnf of MariaDB and MySQL. The document is a map of groups, with names in lower case and `_` for `-` in keys. A
    /// key that stands alone is `ON`. `!include` and `!includedir` are directives.
    ///
    /// The server's groups are one section to protection, and so are an option's prefixed and shortened names.
    pub fn mysql() -> Self {
        Self::new("mysql")
            .sections(Names::words().ignoring_case())
            .key_names(Names::words().ignoring_case().dashes_as_underscores())
            .comments(&['#', ';'])
            .commands(&["!include", "!includedir"])
            .flags()
            .boolean_words(&[ON, "true", "1"], &[OFF, "false", "0"])
            .values(MysqlValues)
            .known_keys(MysqlKeys)
            .longest_line(LONGEST_LINE)
    }
}

struct MysqlValues;

/// Whether the option's value names a file, so that `ON` would name a file too.
fn names_a_log(key: &str) -> bool {
    matches!(setting_of(key), "log_bin" | "log_error")
}

/// Whether the option is switched on by standing alone, and may refuse or misread a value.
fn stands_alone_when_on(key: &str) -> bool {
    has_switch_prefix(key) || names_a_log(key)
}

impl ValueSyntax for MysqlValues {
    fn read(&self, text: &mut ValueText<'_, '_>) -> Result<ReadValue, Finding> {
        check_name(text.key())?;
        let stands_alone_when_on = stands_alone_when_on(text.key());
        if text.is_flag() && stands_alone_when_on {
            return Ok(ReadValue::new(ON));
        }
        // Other options are written with their `ON`, so one that stood alone keeps that as its spelling.
        if text.is_flag() {
            return Ok(ReadValue::spelt(ON, "", Vec::new()));
        }

        let line = text.rest_of_line();
        let before_comment = without_comment(line);
        if before_comment != line && touches_comment(before_comment) {
            text.warn(cut_by_comment());
        }
        let value = unescaped(without_outer_quotes(before_comment.trim()));
        if let Some(warning) = self.doubt(text.key(), &value) {
            text.warn(warning);
        }
        if value == ON && stands_alone_when_on {
            return Ok(ReadValue::spelt(ON, ON, Vec::new()));
        }
        Ok(ReadValue::new(value))
    }

    fn write(&self, key: &str, value: &str) -> Result<String, Finding> {
        if value == ON && stands_alone_when_on(key) {
            return Ok(String::new());
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:,*+@%".contains(c);
        if !value.is_empty() && value.chars().all(is_plain) {
            return Ok(value.to_owned());
        }
        let mut quoted = String::from('"');
        for c in value.chars() {
            match ESCAPES.iter().find(|(_, meant)| *meant == c) {
                Some((letter, _)) if c != ' ' && c != '\'' => quoted.extend(['\\', *letter]),
                _ => quoted.push(c),
            }
        }
        Ok(quoted + "\"")
    }

    fn normalize(&self, key: &str, value: &str) -> Result<String, Finding> {
        check_name(key)?;
        if !stands_alone_when_on(key) {
            return Ok(value.to_owned());
        }
        if is_an_empty_switch(key, value) {
            return Err(unwritable(EMPTY_SWITCH, "give true or false"));
        }
        if is_any_of(value, &[ON, "true"]) {
            return Ok(ON.to_owned());
        }
        if !is_any_of(value, &[OFF, "false", "0"]) {
            return Ok(value.to_owned());
        }
        if names_a_log(key) {
            return Err(no_log_name());
        }
        // MySQL takes 0 for true in this one option.
        if setting_of(key) == "name_resolve" {
            return Ok(OFF.to_owned());
        }
        // Behind a prefix, the server takes every value but 0 for true.
        Ok("0".to_owned())
    }

    fn doubt(&self, key: &str, value: &str) -> Option<Finding> {
        if is_an_empty_switch(key, value) {
            let remedy = "write the option alone on its line to switch it on";
            return Some(Finding::warning("ambiguous-value", EMPTY_SWITCH, remedy));
        }
        if value == "0" && setting_of(key) == "name_resolve" {
            let message = "MySQL takes 0 for true in this option";
            return Some(Finding::warning("ambiguous-value", message, "write OFF"));
        }
        if names_a_log(key) && !has_switch_prefix(key) && is_any_of(value, &[OFF, "false", "0"]) {
            return Some(no_log_name().into_warning());
        }
        if !is_any_of(value, &UNKNOWN_BOOLEANS) || TAKE_SUCH_WORDS.contains(&setting_of(key)) {
            return None;
        }
        let message = "MariaDB does not know this word as a boolean, so it may ignore the line or take it for the opposite";
        let remedy = "if the option is a switch, give 1 or 0";
        Some(Finding::warning("ambiguous-value", message, remedy))
    }
}

fn no_log_name() -> Finding {
    let message = "the server would take this for the name of the log's file";
    let remedy = "remove the key, or switch the log off with its `skip_` form set to true";
    unwritable(message, remedy)
}

fn is_an_empty_switch(key: &str, value: &str) -> bool {
    value.is_empty() && has_switch_prefix(key) && !setting_of(key).ends_with("_errors")
}

fn check_name(key: &str) -> Result<(), Finding> {
    let setting = setting_of(key);
    if ONLY_WITH_SKIP.contains(&setting) && !key.contains("skip_") {
        let message =
            "the server knows this option only with `skip_` before it, and would not start";
        let remedy = format!("set skip_{setting} to the opposite");
        return Err(Finding::error("invalid-name", message, remedy));
    }
    Ok(())
}

fn is_any_of(value: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(value))
}

fn without_comment(line: &str) -> &str {
    let mut open_quote = None;
    let mut is_escaped = false;
    for (offset, c) in line.char_indices() {
        match (c, open_quote) {
            ('#', None) => return &line[..offset],
            ('"' | '\'', None) => open_quote = Some(c),
            (_, Some(quote)) if c == quote && !is_escaped => open_quote = None,
            _ => {}
        }
        is_escaped = open_quote.is_some() && c == '\\' && !is_escaped;
    }
    line
}

fn without_outer_quotes(value: &str) -> &str {
    for quote in ['"', '\''] {
        if let Some(inner) = value
            .strip_prefix(quote)
            .and_then(|rest| rest.strip_suffix(quote))
        {
            return inner;
        }
    }
    value
}

/// An unknown escape keeps its backslash.
fn unescaped(value: &str) -> String {
    let mut text = String::new();
    let mut chars = value.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            text.push(c);
            continue;
        }
        let Some(escaped) = chars.next() else {
            text.push('\\');
            break;
        };
        match ESCAPES.iter().find(|(letter, _)| *letter == escaped) {
            Some((_, meant)) => text.push(*meant),
            None => text.extend(['\\', escaped]),
        }
    }
    text
}
