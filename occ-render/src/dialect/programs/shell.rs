//! Files of variables that a POSIX shell reads with `.`.

use occ_core::{Finding, format::Placeholders};

use super::shell_word;
use crate::{
    dialect::{Dialect, Names, ReadValue, Separator, ValueSyntax, ValueText},
    text::unwritable,
};

/// bash evaluates what is assigned to these as arithmetic, in which `a[$(command)]` runs the command.
const NUMERIC_VARIABLES: [&str; 9] = [
    "BASHPID",
    "BASH_SUBSHELL",
    "HISTCMD",
    "LINENO",
    "MAILCHECK",
    "OPTIND",
    "RANDOM",
    "SECONDS",
    "SRANDOM",
];

impl Dialect {
    /// A file of `NAME=value` lines for a POSIX shell, with or without `export`. The document is flat.
    ///
    /// A typed value is literal. In text, `$NAME` keeps its meaning. `.`, `source`, and anything else that the shell
    /// would expand or run are directives. Other commands, such as `set -a`, are refused, and so is setting a variable
    /// again once a value has referred to it.
    pub fn shell_env() -> Self {
        let remedy =
            "use letters, digits and `_`, start with no digit, and put no space before `=`";
        Self::new("env")
            .key_names(Names::new(shell_word::is_name, remedy))
            .separator(Separator::EqualsAlone)
            .key_mark("export")
            .commands(&[".", "source"])
            .expands_line_by_line()
            .placeholders(Placeholders::None)
            .values(ShellValues)
    }
}

struct ShellValues;

impl ValueSyntax for ShellValues {
    fn read(&self, text: &mut ValueText<'_, '_>) -> Result<ReadValue, Finding> {
        let read = shell_word::read(text)?;
        check_number(text.key(), &read.value)?;
        Ok(read)
    }

    fn write(&self, key: &str, value: &str) -> Result<String, Finding> {
        check_number(key, value)?;
        if value.contains('\r') {
            let message = "the value holds a carriage return, which looks like a Windows line end";
            return Err(unwritable(message, "remove it"));
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:,+@%=".contains(c);
        if value.chars().all(is_plain) {
            return Ok(value.to_owned());
        }
        Ok(format!("'{}'", value.replace('\'', r"'\''")))
    }

    fn doubt(&self, _key: &str, value: &str) -> Option<Finding> {
        if !value.split('$').skip(1).any(looks_like_a_variable) {
            return None;
        }
        let message =
            "the value is written in quotes, so the shell does not expand the `$NAME` in it";
        let remedy =
            "if it should, write the value out in full, or give the whole file under `replace`";
        Some(Finding::warning("ambiguous-value", message, remedy))
    }
}

fn check_number(key: &str, value: &str) -> Result<(), Finding> {
    if NUMERIC_VARIABLES.contains(&key) && !value.chars().all(|c| c.is_ascii_digit()) {
        let message =
            "the shell keeps this variable for itself, and would evaluate the value as arithmetic";
        return Err(unwritable(message, "give a number, or use another name"));
    }
    Ok(())
}

/// Passwords hold `$` too, so only `${NAME}` and a name of three or more capitals count.
fn looks_like_a_variable(behind_dollar: &str) -> bool {
    let inner = behind_dollar.strip_prefix('{');
    let Some(name) = shell_word::leading_name(inner.unwrap_or(behind_dollar)) else {
        return false;
    };
    inner.is_some() || (name.len() >= 3 && !name.contains(char::is_lowercase))
}
