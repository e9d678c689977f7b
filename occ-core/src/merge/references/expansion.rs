//! Reading a text character by character, and cutting each placeholder out as it ends.
//!
//! A program reads what it has put in once more, so a reference can be built from parts, as in `${db.${part}}`. Only
//! expanding the text shows where it leads.

use std::{collections::BTreeSet, str::Chars};

use super::values::Leaf;
use crate::{format::Placeholders, model::Pointer};

/// This stands in a name for a part that comes from outside the file.
pub(super) const UNKNOWN: char = '*';

/// One way to write a placeholder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Dollar,
    Percent,
    Parentheses,
}

impl Syntax {
    pub(super) fn all_of(placeholders: Placeholders) -> &'static [Self] {
        match placeholders {
            Placeholders::None => &[],
            Placeholders::Dollar => &[Self::Dollar],
            Placeholders::Percent => &[Self::Percent],
            Placeholders::DollarOrPercent => &[Self::Dollar, Self::Percent],
            Placeholders::Parentheses => &[Self::Parentheses],
        }
    }

    pub(super) fn opener(self) -> &'static str {
        match self {
            Self::Dollar => "${",
            Self::Percent => "%(",
            Self::Parentheses => "$(",
        }
    }

    /// Spring writes a default as `name:default`, and Hadoop as `env.NAME:-default` or `env.NAME-default`. HOCON marks a
    /// name that may be missing with `?`.
    pub(super) fn name_and_default(self, whole: &str) -> (&str, Option<&str>) {
        match self {
            Self::Percent => return (whole, None),
            Self::Parentheses => return (whole.trim(), None),
            Self::Dollar => {}
        }
        if let Some(name) = whole.strip_prefix('?') {
            return (name, Some(""));
        }
        if let Some((name, default)) = whole.split_once(':') {
            return (name, Some(default.strip_prefix('-').unwrap_or(default)));
        }
        match whole.split_once('-') {
            Some((name, default)) if whole.starts_with("env.") => (name, Some(default)),
            _ => (whole, None),
        }
    }
}

/// A value whose text is being read.
struct Input<'a> {
    place: &'a Pointer,
    rest: Chars<'a>,
}

/// The state of one value's expansion.
pub(super) struct Expansion<'a> {
    pub(super) syntax: Syntax,
    /// The last of these was put in last.
    inputs: Vec<Input<'a>>,
    /// The places of the inputs.
    active: BTreeSet<&'a Pointer>,
    output: String,
    /// Where each placeholder that is still open starts in the output.
    open: Vec<usize>,
    /// What is left to read of a default that was put in, with its last character first.
    default: Vec<char>,
}

impl<'a> Expansion<'a> {
    pub(super) fn of(leaf: &'a Leaf<'a>, syntax: Syntax) -> Self {
        let mut expansion = Self {
            syntax,
            inputs: Vec::new(),
            active: BTreeSet::new(),
            output: String::new(),
            open: Vec::new(),
            default: Vec::new(),
        };
        expansion.put_in(leaf);
        expansion
    }

    pub(super) fn is_reading(&self, place: &Pointer) -> bool {
        self.active.contains(place)
    }

    /// Whether the latest character came from the value itself, and not from one that was put in.
    pub(super) fn is_in_own_text(&self) -> bool {
        self.inputs.len() == 1
    }

    pub(super) fn is_within_a_name(&self) -> bool {
        !self.open.is_empty()
    }

    pub(super) fn next_char(&mut self) -> Option<char> {
        if let Some(c) = self.default.pop() {
            return Some(c);
        }
        loop {
            let input = self.inputs.last_mut()?;
            if let Some(c) = input.rest.next() {
                return Some(c);
            }
            self.active.remove(input.place);
            self.inputs.pop();
        }
    }

    /// Adds a character to the output. If that ends a placeholder, this takes it out again and gives what stood within.
    pub(super) fn push(&mut self, c: char) -> Option<String> {
        let opener = self.syntax.opener();
        let is_end = match self.syntax {
            Syntax::Dollar => c == '}',
            Syntax::Parentheses => c == ')',
            Syntax::Percent => self.output.ends_with(')'),
        };
        if is_end && let Some(start) = self.open.pop() {
            // A name lasts until the first `)`, and is no placeholder without an `s` behind that.
            if self.syntax == Syntax::Percent && c == 's' {
                self.output.pop();
            }
            if self.syntax != Syntax::Percent || c == 's' {
                return Some(self.output.split_off(start)[opener.len()..].to_owned());
            }
        }
        self.output.push(c);
        let may_open = self.syntax == Syntax::Dollar || self.open.is_empty();
        if may_open && self.output.ends_with(opener) {
            self.open.push(self.output.len() - opener.len());
        }
        None
    }

    pub(super) fn put_in(&mut self, leaf: &'a Leaf<'a>) {
        self.active.insert(&leaf.place);
        self.inputs.push(Input {
            place: &leaf.place,
            rest: leaf.text.chars(),
        });
    }

    /// The value comes from outside the file, if from anywhere. Outside of a name, the default or nothing at all is the
    /// text with which a user could build the next placeholder.
    pub(super) fn put_in_unknown(&mut self, default: Option<&str>) {
        if self.is_within_a_name() {
            self.output.push(UNKNOWN);
        } else {
            self.default
                .extend(default.unwrap_or_default().chars().rev());
        }
    }
}
