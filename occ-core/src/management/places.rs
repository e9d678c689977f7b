//! Naming differences in a message, by their places and never by their values.

use crate::{
    diagnostic::OneLine,
    drift::{Difference, describe},
};

const MOST_NAMED: usize = 5;

/// The first few places, and a count of the rest.
pub(super) fn list_places<'d>(differences: impl IntoIterator<Item = &'d Difference>) -> String {
    let mut places: Vec<&str> = differences
        .into_iter()
        .map(|difference| describe(&difference.path))
        .collect();
    places.dedup();
    let unnamed = places.len().saturating_sub(MOST_NAMED);
    places.truncate(MOST_NAMED);
    let named = OneLine(&places.join(", ")).to_string();
    if unnamed == 0 {
        named
    } else {
        format!("{named} and {unnamed} more")
    }
}
