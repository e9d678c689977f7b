//! The values into which the program puts a secret, where it could show it, for example in a banner.

use std::collections::BTreeSet;

use super::{
    resolver::Resolver,
    values::{Values, referring_leaves},
};
use crate::{
    Finding, Findings,
    format::{Format, order::Side},
    merge::Locator,
    model::Pointer,
};

/// The values of one document that hold a secret, or may do so.
#[derive(Default)]
pub(in crate::merge) struct Exposures(Vec<Exposure>);

struct Exposure {
    place: Pointer,
    identity: Identity,
}

/// What makes two exposures the same, before and after a change.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    /// The place without its list indexes, which shift when a user adds an item.
    map_keys: Pointer,
    text: String,
    /// The secret's path. It is `None` if the value's references cannot be resolved for certain.
    secret: Option<Pointer>,
}

impl Exposures {
    /// The paths of the `secrets` may hold selectors.
    pub(in crate::merge) fn of(
        root: Side<'_>,
        secrets: &BTreeSet<Pointer>,
        format: &dyn Format,
    ) -> Self {
        let mut exposures = Self::default();
        if secrets.is_empty() {
            return exposures;
        }
        let starts = referring_leaves(root, &Pointer::root(), format);
        if starts.is_empty() {
            return exposures;
        }
        let mut locator = Locator::new(root.value, format);
        let mut places = Vec::new();
        for path in secrets {
            let place = locator.locate(path).unwrap_or_default();
            places.push(place.unwrap_or_else(|| path.clone()));
        }

        let values = Values::of(root, &places.iter().cloned().collect(), format);
        let mut resolver = Resolver::new(&values);
        for start in &starts {
            let reach = resolver.reach_of(start);
            let mut reached = Vec::new();
            for (path, place) in secrets.iter().zip(&places) {
                if is_reached(place, &reach.places, format) {
                    reached.push(Some(path.clone()));
                }
            }
            if reach.is_uncertain {
                reached.push(None);
            }
            for secret in reached {
                let identity = Identity {
                    map_keys: start.map_keys.clone(),
                    text: start.text.to_string(),
                    secret,
                };
                let place = start.place.clone();
                exposures.0.push(Exposure { place, identity });
            }
        }
        exposures
    }

    /// A refusal for each of these that was not there `before`, with the same text.
    pub(in crate::merge) fn refuse_those_not_in(self, before: &Self) -> Findings {
        let known: BTreeSet<&Identity> = before.0.iter().map(|known| &known.identity).collect();
        let mut findings = Findings::new();
        for exposure in self.0 {
            if !known.contains(&exposure.identity) {
                findings.push(refusal(exposure.identity.secret).at(exposure.place));
            }
        }
        findings
    }
}

fn refusal(secret: Option<Pointer>) -> Finding {
    let Some(secret) = secret else {
        let message =
            "nobody can tell where this value's references lead, and the file holds a secret";
        let remedy = "write each name out in full, and let fewer values refer to each other";
        return Finding::error("protected-reference", message, remedy);
    };
    let message = format!("the value's references lead to {secret}, which holds a secret");
    Finding::error("protected-reference", message, "remove the reference")
}

/// Where maps nest freely, some programs put a whole map in place of a reference to it.
fn is_reached(secret: &Pointer, places: &BTreeSet<Pointer>, format: &dyn Format) -> bool {
    if format.map_levels().is_some() {
        return places.contains(secret);
    }
    let mut place = Pointer::root();
    for key in secret.keys() {
        place.push(&key);
        if places.contains(&place) {
            return true;
        }
    }
    false
}
