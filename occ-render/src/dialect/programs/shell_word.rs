//! Reading the value of a shell variable.

use occ_core::{Finding, format::Spelling, model::Pointer};

use crate::dialect::{
    ReadValue, ValueText,
    value::{malformed, unclosed_quote},
};

/// What a backslash can escape within double quotes.
const SPECIAL_IN_DOUBLE_QUOTES: &str = "$`\"\\";

pub(super) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_in_name)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn read(text: &mut ValueText<'_, '_>) -> Result<ReadValue, Finding> {
    let mut word = Word {
        rest: text.rest_of_line(),
        text,
        source: String::new(),
        value: String::new(),
        in_double_quotes: String::new(),
        references: Vec::new(),
        is_directive: false,
    };
    word.read_unquoted()?;

    let behind = word.rest.trim_start();
    let behind = behind.strip_prefix(';').unwrap_or(behind).trim_start();
    if !behind.is_empty() && !behind.starts_with('#') {
        let message = "the shell would take the rest of this line for a command";
        let remedy = "put the value in quotes, directly behind the `=`";
        return Err(malformed(message, remedy));
    }

    // Only the author's own text is ever repeated as it stands. Anyone else's is put together anew.
    if word.is_directive {
        let mut spelling = Spelling::new(&word.source, &word.source.as_str().into());
        let mut read = ReadValue::new(word.source);
        spelling.references = word.references;
        spelling.is_directive = true;
        read.spelling = Some(spelling);
        return Ok(read);
    }
    if word.references.is_empty() {
        return Ok(ReadValue::new(word.value));
    }
    let source = format!("\"{}\"", word.in_double_quotes);
    Ok(ReadValue::spelt(word.value, &source, word.references))
}

struct Word<'text, 'reader, 'a> {
    text: &'a mut ValueText<'text, 'reader>,
    /// What is left of the current line.
    rest: &'text str,
    /// All that has been read, as it was written.
    source: String,
    /// The word without its quotes, and with each variable as `${NAME}`.
    value: String,
    /// The same with the escapes that double quotes need.
    in_double_quotes: String,
    references: Vec<Pointer>,
    /// Whether the word holds more than text and plain variables.
    is_directive: bool,
}

impl<'text> Word<'text, '_, '_> {
    /// Takes the next character, which may be the line break before the next line.
    fn next(&mut self) -> Result<char, Finding> {
        let mut chars = self.rest.chars();
        let c = match chars.next() {
            Some(c) => {
                self.rest = chars.as_str();
                c
            }
            None => {
                self.rest = self.text.next_line().ok_or_else(unclosed_quote)?;
                '\n'
            }
        };
        self.source.push(c);
        Ok(c)
    }

    fn take(&mut self, bytes: usize) -> &'text str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        self.source += taken;
        taken
    }

    fn push_text(&mut self, c: char) {
        if SPECIAL_IN_DOUBLE_QUOTES.contains(c) {
            self.in_double_quotes.push('\\');
        }
        self.in_double_quotes.push(c);
        self.value.push(c);
    }

    fn push_variable(&mut self, name: &str) {
        self.value.extend(["${", name, "}"]);
        self.in_double_quotes.extend(["${", name, "}"]);
        self.references.push(Pointer::root().join(name));
    }

    /// Notes a reference to the variable whose name `text` starts with, if it starts with one.
    fn note_reference_at(&mut self, text: &str) {
        if let Some(name) = leading_name(text) {
            self.references.push(Pointer::root().join(name));
        }
    }

    fn read_unquoted(&mut self) -> Result<(), Finding> {
        let ends_word = |c: char| " \t;&|<>()".contains(c);
        // The shell expands `~` at the start of the value, and behind each `:` as in a search path.
        let mut starts_path = true;
        while !self.rest.is_empty() && !self.rest.starts_with(ends_word) {
            let c = self.next()?;
            match c {
                '\'' => self.read_single_quoted()?,
                '"' => self.read_double_quoted()?,
                '$' if self.rest.starts_with(['\'', '"']) => {
                    let message = "shells disagree on what `$` before a quote means";
                    return Err(malformed(message, "put the value in single quotes"));
                }
                '$' | '`' => self.read_expansion(c)?,
                '~' if starts_path => {
                    let ends_name = |c: char| c == '/' || c == ':' || ends_word(c);
                    if self.rest.is_empty() || self.rest.starts_with(ends_name) {
                        self.push_variable("HOME");
                    } else {
                        self.is_directive = true;
                    }
                }
                '\\' => match self.next()? {
                    '\n' => {}
                    escaped => self.push_text(escaped),
                },
                _ => self.push_text(c),
            }
            starts_path = c == ':';
        }
        Ok(())
    }

    fn read_single_quoted(&mut self) -> Result<(), Finding> {
        loop {
            match self.next()? {
                '\'' => return Ok(()),
                c => self.push_text(c),
            }
        }
    }

    fn read_double_quoted(&mut self) -> Result<(), Finding> {
        loop {
            match self.next()? {
                '"' => return Ok(()),
                c @ ('$' | '`') => self.read_expansion(c)?,
                '\\' => match self.next()? {
                    '\n' => {}
                    c if SPECIAL_IN_DOUBLE_QUOTES.contains(c) => self.push_text(c),
                    c => {
                        self.push_text('\\');
                        self.push_text(c);
                    }
                },
                c => self.push_text(c),
            }
        }
    }

    /// Reads what follows a `$` or a backtick.
    fn read_expansion(&mut self, start: char) -> Result<(), Finding> {
        if start == '`' {
            return self.skip_to('`');
        }
        if let Some(name) = leading_name(self.rest) {
            self.take(name.len());
            self.push_variable(name);
        } else if let Some(inner) = self.rest.strip_prefix('{') {
            match leading_name(inner) {
                Some(name) if inner[name.len()..].starts_with('}') => {
                    self.take(name.len() + 2);
                    self.push_variable(name);
                }
                // This is a compound expansion, such as `${NAME:-default}`.
                _ => {
                    self.note_reference_at(inner);
                    self.take(1);
                    self.skip_to('}')?;
                }
            }
        } else if self.rest.starts_with('(') {
            self.take(1);
            self.skip_to(')')?;
        } else if self
            .rest
            .starts_with(|c: char| c.is_ascii_digit() || "@*#?-$![\\".contains(c))
        {
            self.is_directive = true;
        } else {
            self.push_text('$');
        }
        Ok(())
    }

    /// Passes over a command or a compound expansion, up to the character that closes it.
    fn skip_to(&mut self, closing: char) -> Result<(), Finding> {
        self.is_directive = true;
        // These are the closing characters of all that is open, with the innermost last.
        let mut awaited = vec![closing];
        while let Some(&innermost) = awaited.last() {
            let c = self.next()?;
            match c {
                _ if c == innermost => {
                    awaited.pop();
                }
                // Within single quotes, nothing is special.
                _ if innermost == '\'' => {}
                '\\' => {
                    self.next()?;
                }
                '$' if self.rest.starts_with(['(', '{']) => {
                    let opening = self.next()?;
                    awaited.push(if opening == '(' { ')' } else { '}' });
                }
                '$' => self.note_reference_at(self.rest),
                // Within double quotes, further quotes and brackets are text.
                _ if innermost == '"' => {}
                '"' | '\'' | '`' => awaited.push(c),
                '(' => awaited.push(')'),
                _ => {}
            }
        }
        Ok(())
    }
}

pub(super) fn leading_name(text: &str) -> Option<&str> {
    let name = text.split(|c| !is_in_name(c)).next()?;
    is_name(name).then_some(name)
}
