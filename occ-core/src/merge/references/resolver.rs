//! Following one value's references, to see which places it reads.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    expansion::{Expansion, Syntax, UNKNOWN},
    values::{Leaf, Values},
};
use crate::model::Pointer;

/// Values that refer to each other can expand to any size. Past this many steps in one document, nothing is certain.
const MOST_STEPS: usize = 20_000_000;
/// Looking a name up costs about as much as reading this many characters.
const STEPS_OF_A_LOOKUP: usize = 50;

/// What one value's references lead to.
#[derive(Default)]
pub(super) struct Reach {
    /// Each place that the program reads, or would read if it were set.
    pub(super) places: BTreeSet<Pointer>,
    /// The names that no single place stands for, as patterns.
    pub(super) patterns: BTreeSet<Pointer>,
    /// Whether it may also read places that are not listed.
    pub(super) is_uncertain: bool,
    /// The names in the value's own text that have no default, and whether the file has each.
    pub(super) own_names: BTreeMap<String, bool>,
    pub(super) has_cycle: bool,
}

pub(super) struct Resolver<'a> {
    values: &'a Values<'a>,
    steps: usize,
}

/// The search from one value, as the program reads it in one section.
struct Search<'a, 'r> {
    start: &'a Leaf<'a>,
    /// The section in which the program asks for the value.
    section: &'r Pointer,
    /// The values that the program may put in, and that are still to be followed.
    pending: Vec<&'a Leaf<'a>>,
    reach: &'r mut Reach,
}

impl Search<'_, '_> {
    fn note_name(&mut self, name: &str, is_found: bool) {
        *self.reach.own_names.entry(name.to_owned()).or_default() |= is_found;
    }
}

/// The values that a placeholder's name may stand for.
struct Candidates<'a> {
    all: Vec<&'a Leaf<'a>>,
    /// The one that has exactly that name.
    exact: Option<&'a Leaf<'a>>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(values: &'a Values<'a>) -> Self {
        Self { values, steps: 0 }
    }

    pub(super) fn reach_of(&mut self, start: &'a Leaf<'a>) -> Reach {
        let mut reach = Reach::default();
        let mut sections = vec![start.place.parent()];
        if self.steps <= MOST_STEPS {
            self.steps += self.values.section_count();
            sections.extend(self.values.heirs_of(&start.place.parent()));
        }
        for section in &sections {
            self.follow_all(&mut Search {
                start,
                section,
                pending: vec![start],
                reach: &mut reach,
            });
        }
        if self.steps > MOST_STEPS {
            reach.patterns.insert(Pointer::root().join("**"));
            reach.is_uncertain = true;
        }
        reach
    }

    fn follow_all(&mut self, search: &mut Search<'a, '_>) {
        let mut followed = BTreeSet::new();
        while let Some(leaf) = search.pending.pop()
            && self.steps <= MOST_STEPS
        {
            if !followed.insert(&leaf.place) {
                continue;
            }
            let seen_at = self.values.as_seen_from(search.section, &leaf.place);
            self.follow_declared(leaf, &seen_at, search);
            for syntax in self.values.syntaxes() {
                self.expand(Expansion::of(leaf, *syntax), leaf, &seen_at, search);
            }
        }
    }

    /// Follows the references that the format has reported.
    fn follow_declared(&mut self, leaf: &Leaf<'_>, seen_at: &Pointer, search: &mut Search<'a, '_>) {
        let is_start = leaf.place == search.start.place;
        // A shell gives `PATH=$PATH` the earlier value, and a program with placeholders has rules of its own.
        let can_have_cycles = self.values.has_sections() && self.values.syntaxes().is_empty();
        for target in leaf.declared {
            let name = target.last_key();
            let mut places = vec![target.clone()];
            if target.parent() == leaf.place.parent() && *seen_at != leaf.place {
                places.push(seen_at.parent().join(&name));
            }
            for place in places {
                self.steps += STEPS_OF_A_LOOKUP;
                let found = self.values.at(&place);
                if is_start {
                    search.note_name(&name, !found.is_empty());
                }
                for other in found {
                    search.reach.has_cycle |= can_have_cycles && other.place == search.start.place;
                    search.reach.places.insert(other.place.clone());
                    search.pending.push(other);
                }
                search.reach.places.insert(place);
            }
        }
    }

    fn expand(
        &mut self,
        mut expansion: Expansion<'a>,
        leaf: &Leaf<'_>,
        seen_at: &Pointer,
        search: &mut Search<'a, '_>,
    ) {
        while let Some(c) = expansion.next_char()
            && self.steps <= MOST_STEPS
        {
            self.steps += 1;
            let Some(placeholder) = expansion.push(c) else {
                continue;
            };
            let (name, default) = expansion.syntax.name_and_default(&placeholder);
            if name.contains(UNKNOWN) {
                for pattern in self.values.places_for(name, expansion.syntax, seen_at) {
                    self.reach_all_that_fit(pattern, search.reach);
                }
                expansion.put_in_unknown(None);
                continue;
            }

            let places = self.places_for(&placeholder, expansion.syntax, seen_at);
            let candidates = self.look_up(places, &expansion, search);
            search
                .reach
                .patterns
                .extend(self.values.elements_named(name));
            let is_own = leaf.place == search.start.place && expansion.is_in_own_text();
            if is_own && default.is_none() {
                search.note_name(name, !candidates.all.is_empty());
            }
            search
                .pending
                .extend(put_in_one_of(candidates, default, &mut expansion));
        }
    }

    /// Where the program looks for what stands within a placeholder, in its order.
    fn places_for(&self, placeholder: &str, syntax: Syntax, from: &Pointer) -> Vec<Pointer> {
        let (name, default) = syntax.name_and_default(placeholder);
        let mut places = Vec::new();
        if default.is_some() && !placeholder.contains(UNKNOWN) {
            // What looks like a default may be part of the name, as in `${section:key}`.
            places = self.values.places_for(placeholder, syntax, from);
            places.retain(|place| !self.values.like(place).is_empty());
        }
        places.extend(self.values.places_for(name, syntax, from));
        places
    }

    /// Tries the places in turn, up to the first one that is set.
    fn look_up(
        &mut self,
        places: Vec<Pointer>,
        expansion: &Expansion<'a>,
        search: &mut Search<'a, '_>,
    ) -> Candidates<'a> {
        let mut candidates = Candidates {
            all: Vec::new(),
            exact: None,
        };
        let mut names_the_start = false;
        for place in places {
            let leaves = self.values.like(&place);
            self.steps += STEPS_OF_A_LOOKUP * (1 + leaves.len()) + place.as_str().len();
            for leaf in leaves {
                candidates.all.push(leaf);
                search.reach.places.insert(leaf.place.clone());
                if !is_spelt_as(&leaf.place, &place) {
                    continue;
                }
                names_the_start |= leaf.place == search.start.place;
                if candidates.exact.is_none() && !expansion.is_reading(&leaf.place) {
                    candidates.exact = Some(leaf);
                }
            }
            search.reach.places.insert(place);
            if candidates.exact.is_some() {
                break;
            }
        }
        // `port: ${port}` alone is a common way to read a variable of the environment.
        search.reach.has_cycle |=
            names_the_start && candidates.exact.is_none() && !expansion.is_in_own_text();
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
}

/// Puts the likeliest value in, and gives the others, which the program may choose as well.
fn put_in_one_of<'a>(
    candidates: Candidates<'a>,
    default: Option<&str>,
    expansion: &mut Expansion<'a>,
) -> Vec<&'a Leaf<'a>> {
    let Candidates { mut all, exact } = candidates;
    all.retain(|leaf| !expansion.is_reading(&leaf.place));
    let is_only_a_lookalike = exact.is_none() && !all.is_empty();
    let is_in_doubt = is_only_a_lookalike || all.len() > 1;
    if is_in_doubt && expansion.is_within_a_name() {
        expansion.put_in_unknown(None);
    } else if let Some(leaf) = exact.or(all.first().copied()) {
        all.retain(|other| other.place != leaf.place);
        expansion.put_in(leaf);
    } else {
        expansion.put_in_unknown(default);
    }
    all
}

/// Whether two places have the same dotted path.
fn is_spelt_as(place: &Pointer, other: &Pointer) -> bool {
    place == other || place.as_str().replace('/', ".") == other.as_str().replace('/', ".")
}
