//! Expanding one value, to see which places it reads.

use std::{collections::BTreeSet, str::Chars};

use super::values::{Leaf, Values};
use crate::{format::Placeholders, model::Pointer};

/// Values that refer to each other can expand to any size. Past this many steps in one document, nothing is certain.
const MOST_STEPS: usize = 20_000_000;
/// Looking a name up costs about as much as reading this many characters.
const STEPS_OF_A_LOOKUP: usize = 50;
/// This stands in a name for a part that comes from outside the file.
const UNKNOWN: char = '*';

/// What one value's placeholders lead to.
#[derive(Default)]
pub(super) struct Reach {
    /// Each place that the program reads, or would read if it were set.
    pub(super) places: BTreeSet<Pointer>,
    /// The names that cannot be resolved for certain, as patterns.
    pub(super) patterns: BTreeSet<Pointer>,
    /// Whether it may also read places that are not listed.
    pub(super) is_uncertain: bool,
}

pub(super) struct Resolver<'a> {
    values: &'a Values<'a>,
    syntax: Placeholders,
    steps: usize,
}

/// The state of one value's expansion.
struct Expansion<'a> {
    from: &'a Pointer,
    /// The texts that are being read, of which the last was put in last.
    inputs: Vec<(&'a Pointer, Chars<'a>)>,
    /// The places of those texts.
    active: BTreeSet<&'a Pointer>,
    output: String,
    /// Where each placeholder that is still open starts in the output.
    open: Vec<usize>,
    /// What is left to read of a default that was put in, with its last character first.
    default: Vec<char>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(values: &'a Values<'a>, syntax: Placeholders) -> Self {
        Self {
            values,
            syntax,
            steps: 0,
        }
    }

    pub(super) fn reach_of(&mut self, start: &'a Leaf<'a>) -> Reach {
        let mut reach = Reach::default();
        // Where several keys may be the one that is meant, one is put in, and the others are followed by themselves.
        let mut pending = vec![start];
        let mut followed = BTreeSet::new();
        while let Some(leaf) = pending.pop() {
            if followed.insert(&leaf.place) {
                pending.extend(self.expand(leaf, &mut reach));
            }
        }
        reach
    }

    /// Gives the values that were not put in, although the program may choose them.
    fn expand(&mut self, leaf: &'a Leaf<'a>, reach: &mut Reach) -> Vec<&'a Leaf<'a>> {
        let mut expansion = Expansion::of(leaf);
        let mut others = Vec::new();
        while let Some(c) = expansion.next_char() {
            self.steps += 1;
            if self.steps > MOST_STEPS {
                reach.patterns.insert(Pointer::root().join("**"));
                reach.is_uncertain = true;
                return Vec::new();
            }
            let name = match self.syntax {
                Placeholders::Percent => expansion.push_with_percent(c),
                _ => expansion.push_with_dollar(c),
            };
            if let Some(name) = name {
                others.extend(self.put_in(&name, &mut expansion, reach));
            }
        }
        others
    }

    fn put_in(
        &mut self,
        whole: &str,
        expansion: &mut Expansion<'a>,
        reach: &mut Reach,
    ) -> Vec<&'a Leaf<'a>> {
        let (name, default) = self.name_and_default(whole);
        let mut places = self.places_for(name, expansion.from);
        if name.contains(UNKNOWN) {
            for pattern in places {
                self.reach_all_that_fit(pattern, reach);
            }
            expansion.put_in_unknown(None);
            return Vec::new();
        }
        if default.is_some() && !whole.contains(UNKNOWN) {
            // What looks like a default may be part of the name, as in `${section:key}`.
            let mut with_default = self.places_for(whole, expansion.from);
            with_default.retain(|place| !self.values.like(place).is_empty());
            places.splice(0..0, with_default);
        }

        let mut candidates = Vec::new();
        let mut chosen = None;
        for place in places {
            let leaves = self.values.like(&place);
            self.steps += STEPS_OF_A_LOOKUP * (1 + leaves.len()) + place.as_str().len();
            candidates.extend(leaves);
            let mut usable = leaves
                .iter()
                .filter(|leaf| !expansion.active.contains(&leaf.place));
            chosen = usable.find(|leaf| is_spelt_as(&leaf.place, &place));
            reach.places.insert(place);
            if chosen.is_some() {
                break;
            }
        }
        reach
            .places
            .extend(candidates.iter().map(|leaf| leaf.place.clone()));
        candidates.retain(|leaf| !expansion.active.contains(&leaf.place));

        let is_only_a_lookalike = chosen.is_none() && !candidates.is_empty();
        let is_in_doubt = is_only_a_lookalike || candidates.len() > 1;
        if is_in_doubt && !expansion.open.is_empty() {
            expansion.put_in_unknown(None);
        } else if let Some(leaf) = chosen.or(candidates.first().copied()) {
            candidates.retain(|other| other.place != leaf.place);
            expansion.active.insert(&leaf.place);
            expansion.inputs.push((&leaf.place, leaf.text.chars()));
        } else {
            expansion.put_in_unknown(default);
        }
        candidates
    }

    /// Any of these values may be put in. One with a part of a placeholder in it could lead anywhere.
    fn reach_all_that_fit(&mut self, pattern: Pointer, reach: &mut Reach) {
        self.steps += self.values.name_count();
        for leaf in self.values.fitting(&pattern) {
            self.steps += STEPS_OF_A_LOOKUP + leaf.text.len();
            reach.is_uncertain |= leaf.text.contains(['$', '{', '}']);
            reach.places.insert(leaf.place.clone());
        }
        reach.patterns.insert(pattern);
    }

    /// Spring writes a default as `name:default`, and Hadoop as `env.NAME:-default` or `env.NAME-default`.
    fn name_and_default<'t>(&self, whole: &'t str) -> (&'t str, Option<&'t str>) {
        if self.syntax == Placeholders::Percent {
            return (whole, None);
        }
        let parts = match whole.split_once(':') {
            Some((name, default)) => Some((name, default.strip_prefix('-').unwrap_or(default))),
            None if whole.starts_with("env.") => whole.split_once('-'),
            None => None,
        };
        match parts {
            Some((name, default)) => (name, Some(default)),
            None => (whole, None),
        }
    }

    fn places_for(&self, name: &str, from: &Pointer) -> Vec<Pointer> {
        match self.syntax {
            Placeholders::Percent => self.values.places_for_percent(name, from),
            _ => self.values.places_for_dollar(name, from),
        }
    }
}

/// Whether two places have the same dotted path.
fn is_spelt_as(place: &Pointer, other: &Pointer) -> bool {
    place == other || place.as_str().replace('/', ".") == other.as_str().replace('/', ".")
}

impl<'a> Expansion<'a> {
    fn of(leaf: &'a Leaf<'a>) -> Self {
        Self {
            from: &leaf.place,
            inputs: vec![(&leaf.place, leaf.text.chars())],
            active: BTreeSet::from([&leaf.place]),
            output: String::new(),
            open: Vec::new(),
            default: Vec::new(),
        }
    }

    fn next_char(&mut self) -> Option<char> {
        if let Some(c) = self.default.pop() {
            return Some(c);
        }
        loop {
            let (place, chars) = self.inputs.last_mut()?;
            if let Some(c) = chars.next() {
                return Some(c);
            }
            self.active.remove(place);
            self.inputs.pop();
        }
    }

    /// Gives the name of the innermost `${name}`, if this character ends it.
    fn push_with_dollar(&mut self, c: char) -> Option<String> {
        if c == '}'
            && let Some(start) = self.open.pop()
        {
            return Some(self.output.split_off(start)["${".len()..].to_owned());
        }
        self.output.push(c);
        if self.output.ends_with("${") {
            self.open.push(self.output.len() - "${".len());
        }
        None
    }

    /// Gives the name of a `%(name)s`, if this character ends it. These do not nest: a name lasts until the first `)`.
    fn push_with_percent(&mut self, c: char) -> Option<String> {
        if self.output.ends_with(')')
            && let Some(start) = self.open.pop()
            && c == 's'
        {
            self.output.pop();
            return Some(self.output.split_off(start)["%(".len()..].to_owned());
        }
        self.output.push(c);
        if self.open.is_empty() && self.output.ends_with("%(") {
            self.open.push(self.output.len() - "%(".len());
        }
        None
    }

    /// The value comes from outside the file, if from anywhere. Outside of a name, the default or nothing at all is the
    /// text with which a user could build the next placeholder.
    fn put_in_unknown(&mut self, default: Option<&str>) {
        if self.open.is_empty() {
            self.default
                .extend(default.unwrap_or_default().chars().rev());
        } else {
            self.output.push(UNKNOWN);
        }
    }
}
