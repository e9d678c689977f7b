//! redis.conf.

use std::{borrow::Cow, collections::BTreeSet};

use occ_core::{Finding, Findings, format::Keys, model::Pointer};
use serde_json::Value;

use super::redis_words::{Word, joined, quoted_if_needed, words_of};
use crate::{
    dialect::{Dialect, Names, ReadValue, Separator, ValueSyntax, ValueText, value::malformed},
    text::unwritable,
};

const DIRECTIVES: [&str; 2] = ["include", "loadmodule"];

/// The settings of which every line counts.
const LISTS: [&str; 5] = [
    "client-output-buffer-limit",
    "rename-command",
    "save",
    "sentinel",
    "user",
];

/// The settings that take several arguments.
const WORD_LISTS: [&str; 13] = [
    "bind",
    "client-output-buffer-limit",
    "latency-tracking-info-percentiles",
    "loadmodule",
    "oom-score-adj-values",
    "rename-command",
    "replicaof",
    "save",
    "sentinel",
    "shutdown-on-sigint",
    "shutdown-on-sigterm",
    "slaveof",
    "user",
];

/// Parts of names that Redis or Valkey have replaced, while the old names still work.
const RENAMED: [(&str, &str); 5] = [
    ("slave", "replica"),
    ("ziplist", "listpack"),
    ("lua-time-limit", "busy-reply-threshold"),
    ("primaryauth", "masterauth"),
    ("primaryuser", "masteruser"),
];

impl Dialect {
    /// redis.conf. The document is flat, with names in lower case. A value is one argument, but for settings that take
    /// several, such as `save`, `bind` and `user`, it is the arguments as on the line. `include` and `loadmodule` are
    /// directives.
    pub fn redis() -> Self {
        Self::new("redis")
            .key_names(Names::words().ignoring_case())
            .separator(Separator::Space)
            .boolean_words(&["yes"], &["no"])
            .values(Redis)
            .known_keys(Redis)
    }
}

struct Redis;

impl ValueSyntax for Redis {
    fn read(&self, text: &mut ValueText<'_, '_>) -> Result<ReadValue, Finding> {
        let words = words_of(text.rest_of_line())?;
        check_words(text.key(), &words)?;
        if WORD_LISTS.contains(&text.key()) {
            return Ok(ReadValue::new(word_list(&words)));
        }
        if let [only] = words.as_slice() {
            return Ok(ReadValue::new(&only.text));
        }
        // A module or a later version may have more settings with several arguments. They must not be quoted as one.
        let arguments = joined(&words);
        Ok(ReadValue::spelt(&arguments, &arguments, Vec::new()))
    }

    fn write(&self, key: &str, value: &str) -> Result<String, Finding> {
        if !WORD_LISTS.contains(&key) || value.is_empty() {
            return Ok(quoted_if_needed(value));
        }
        self.normalize(key, value)
    }

    fn normalize(&self, key: &str, value: &str) -> Result<String, Finding> {
        if !WORD_LISTS.contains(&key) {
            return Ok(value.to_owned());
        }
        let words = words_of(value)?;
        check_words(key, &words)?;
        Ok(word_list(&words))
    }

    fn review(&self, document: &Value) -> Findings {
        let mut findings = Findings::new();
        for (key, what) in [("rename-command", "command"), ("user", "user")] {
            if names_something_twice(key, &document[key]) {
                let message =
                    format!("two of these lines name the same {what}, and Redis would not start");
                let finding = Finding::error("duplicate-key", message, "keep one of the two");
                findings.push(finding.at(Pointer::root().join(key)));
            }
        }
        findings
    }
}

fn names_something_twice(key: &str, lines: &Value) -> bool {
    let mut taken = BTreeSet::new();
    for line in lines.as_array().into_iter().flatten() {
        let mut words = words_of(line.as_str().unwrap_or_default()).unwrap_or_default();
        if key == "rename-command" {
            for word in &mut words {
                word.text.make_ascii_lowercase();
            }
            // Another command now has the new name, and may be renamed in its turn.
            if let Some(new_name) = words.get(1) {
                taken.remove(&new_name.text);
            }
        }
        if let Some(name) = words.into_iter().next()
            && !taken.insert(name.text)
        {
            return true;
        }
    }
    false
}

/// The arguments as a document holds them. One empty argument, as in `save ""`, is the empty text.
fn word_list(words: &[Word]) -> String {
    match words {
        [only] if only.text.is_empty() => String::new(),
        _ => joined(words),
    }
}

fn check_words(key: &str, words: &[Word]) -> Result<(), Finding> {
    let starts_comment = |word: &Word| {
        // In the rules of a user, `#` starts the hash of a password, which has 64 digits.
        let is_hash = key == "user" && word.text.len() == 65;
        !word.is_quoted && word.text.starts_with('#') && !is_hash
    };
    if words.iter().skip(1).any(starts_comment) {
        let message = "Redis has no comments behind a value, and would take this one for arguments";
        let remedy = "put the comment on a line of its own, or the value in double quotes";
        return Err(malformed(message, remedy));
    }
    let is_a_switch = |word: &Word| matches!(word.text.as_str(), "yes" | "no" | "true" | "false");
    if key == "save" && words.iter().any(is_a_switch) {
        let message = "`save` is no switch, and Redis would not start";
        let remedy = "give seconds and a number of changes, or the empty text to save nothing";
        return Err(malformed(message, remedy));
    }
    if let [first, _, ..] = words
        && first.text == "="
    {
        let message = "Redis would take the `=` for an argument";
        return Err(malformed(message, "write `name value`"));
    }
    Ok(())
}

impl Keys for Redis {
    fn setting<'a>(&self, _depth: usize, key: &'a str) -> Cow<'a, str> {
        for (old, new) in RENAMED {
            if key.contains(old) {
                return key.replace(old, new).into();
            }
        }
        key.into()
    }

    /// A user without a password lets anyone in, whatever `requirepass` says. Users may also come from an `aclfile`.
    fn also_sets(&self, _depth: usize, setting: &str, other: &str) -> bool {
        let affected: &[&str] = match setting {
            "user" => &["requirepass", "aclfile"],
            "aclfile" => &["requirepass", "user"],
            _ => &[],
        };
        // `other` may be only the start of a protected pattern.
        affected.iter().any(|name| name.starts_with(other))
    }

    fn adds_up(&self, key: &str) -> bool {
        LISTS.contains(&key) || DIRECTIVES.contains(&key)
    }

    fn is_directive(&self, key: &str, _value: &Value) -> bool {
        DIRECTIVES.contains(&key)
    }

    fn is_include(&self, key: &str, _value: &Value) -> bool {
        key == "include"
    }

    fn check_part(&self, key: &str, part: &str) -> Result<(), Finding> {
        let ends_argument = |c: char| c.is_whitespace() || "\"'\\".contains(c);
        if WORD_LISTS.contains(&key) && part.contains(ends_argument) {
            let message = "the secret holds a character that could end its argument";
            let remedy = "use a secret without spaces, quotes and backslashes";
            return Err(unwritable(message, remedy));
        }
        Ok(())
    }
}
