//! Keys that differ in the document, and are one setting to the program, such as `sort_mem` and
//! `work_mem` in postgresql.conf.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::Value;

use super::node::{NodeMut, take_key};
use crate::{
    Finding, Findings,
    format::{Format, Keys, Line, TextLayout, order::Positions},
    model::Pointer,
};

/// The places of each setting in a document, in the order in which they are written. Keys whose values all count
/// are left out, since none of their lines wins over another.
pub(super) struct Settings<'a> {
    keys: Option<&'a dyn Keys>,
    /// The key is what [`whole_setting_at`] gives.
    places: HashMap<Pointer, Vec<Pointer>>,
}

impl<'a> Settings<'a> {
    /// This is empty unless the format knows its keys.
    pub(super) fn of(document: &Value, layout: &TextLayout, format: &'a dyn Format) -> Self {
        let mut places: HashMap<Pointer, Vec<Pointer>> = HashMap::default();
        if let (Some(keys), Some(map)) = (format.keys(), document.as_object()) {
            for line in layout.lines(map) {
                if let Line::Entry(entry) = line
                    && !keys.adds_up(entry.key)
                {
                    let place = entry.place();
                    let setting = whole_setting_at(&place, keys);
                    places.entry(setting).or_default().push(place);
                }
            }
        }
        Self {
            keys: format.keys(),
            places,
        }
    }

    /// Each place of the setting at `place`. A second call for that setting gives none.
    pub(super) fn take_places_of(&mut self, place: &Pointer) -> Vec<Pointer> {
        let Some(keys) = self.keys else {
            return Vec::new();
        };
        let places = self.places.remove(&whole_setting_at(place, keys));
        places.unwrap_or_default()
    }

    /// A warning for each key that loses to another name of its setting in the same section.
    pub(super) fn warnings_about_losers(&self) -> Findings {
        let mut winner_of = BTreeMap::new();
        for places in self.places.values() {
            if let Some((winner, earlier)) = places.split_last() {
                for place in earlier {
                    if place != winner && place.parent() == winner.parent() {
                        winner_of.insert(place, winner);
                    }
                }
            }
        }
        let mut warnings = Findings::new();
        for (loser, winner) in winner_of {
            let message =
                format!("this has no effect, since {winner} is the same setting and wins");
            warnings
                .push(Finding::warning("repeated-key", message, "keep one of the two").at(loser));
        }
        warnings
    }

    /// For each setting, the place that the program goes by, since it is written last.
    pub(super) fn winners(&self) -> impl Iterator<Item = &Pointer> {
        self.places.values().filter_map(|places| places.last())
    }
}

/// The one place for all spellings of the setting at `place`.
pub(crate) fn setting_at(place: &Pointer, keys: &dyn Keys) -> Pointer {
    let mut setting = Pointer::root();
    for (depth, key) in place.keys().enumerate() {
        setting.push(&keys.setting(depth, &key));
    }
    setting
}

/// The same with the whole name for a shortened one. A catalogue does not go by this, since not every version of a
/// program takes short names.
fn whole_setting_at(place: &Pointer, keys: &dyn Keys) -> Pointer {
    let mut whole = Pointer::root();
    for (depth, setting) in setting_at(place, keys).keys().enumerate() {
        whole.push(keys.whole_name(depth, &setting).unwrap_or(&setting));
    }
    whole
}

/// A spelling that was removed, so that another spelling wins.
pub(super) struct RemovedSpelling {
    pub(super) place: Pointer,
    pub(super) value: Value,
}

/// Makes the program go by the values at `winners`, and gives the spellings that were removed for that.
///
/// Another spelling is removed if it is in the winner's section, or is written later. One in an earlier section stays, since some
/// programs may read only that section. So does one in a section that other programs share: the winner moves behind it.
pub(super) fn let_win<'a>(
    winners: impl IntoIterator<Item = &'a Pointer>,
    root: NodeMut<'_>,
    format: &dyn Format,
    positions: &mut Positions,
) -> Vec<RemovedSpelling> {
    let NodeMut {
        value: document,
        layout,
    } = root;
    let mut settings = Settings::of(document, layout, format);
    let mut removed = Vec::new();
    for winner in winners {
        let mut is_behind_winner = false;
        for other in settings.take_places_of(winner) {
            if other == *winner {
                is_behind_winner = true;
                continue;
            }
            if other.parent() != winner.parent() {
                if !is_behind_winner {
                    continue;
                }
                if is_in_shared_section(&other, format) && positions.has_order() {
                    move_behind(winner, &other, document, layout, positions);
                    continue;
                }
            }
            // A mark such as Hadoop's `<final>` belongs to the setting, under whichever name it is written.
            if layout.at(&other).key_is_marked {
                layout.at_mut(winner, document).key_is_marked = true;
            }
            if let Some(value) = take_key(document, layout, &other) {
                removed.push(RemovedSpelling {
                    place: other,
                    value,
                });
            }
        }
    }
    removed
}

/// Whether other programs read the section of this key too.
pub(super) fn is_in_shared_section(place: &Pointer, format: &dyn Format) -> bool {
    match (format.keys(), place.parent().keys().next()) {
        (Some(keys), Some(section)) => keys.is_shared_section(&section),
        _ => false,
    }
}

/// Has the winner written after another spelling. If its section ends before that one's, it is opened again at the end of the file.
fn move_behind(
    winner: &Pointer,
    other: &Pointer,
    document: &Value,
    layout: &mut TextLayout,
    positions: &mut Positions,
) {
    let others_header = layout.at(&other.parent()).last_header();
    let section = layout.at_mut(&winner.parent(), document);
    if section.last_header() < others_header {
        section.reopened_at.extend(positions.next());
    }
    layout.at_mut(winner, document).position = positions.next();
}
