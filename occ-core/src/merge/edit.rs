//! Changes at one path, which a merge of maps cannot express.

use std::cmp::Reverse;

use serde_json::Value;

use super::{
    ListMerge, Merged,
    apply::Applier,
    elements, flat,
    lists::InsertAt,
    locate::{Locator, no_such_item, parse_path},
    lone_value,
    node::{Node, NodeMut},
    rules::MergeRule,
};
use crate::{
    Finding, Findings, Limits,
    format::{
        Format,
        order::{Positions, Side},
    },
    model::{Pointer, pattern::Patterns},
};

/// One change, as its author gave it.
#[derive(Clone)]
pub(super) struct Edit {
    pub(super) path: String,
    pub(super) action: Action,
    pub(super) value: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Put,
    /// The value stands in for the secret text with this number.
    PutSecretText(usize),
    /// The path is a key of a flat map, and the value is text.
    PutFlat,
    Prepend,
    Append,
}

/// An edit whose path has become a place of the document, and whose value is spelt as the format does.
pub(super) struct LocatedEdit {
    pub(super) place: Pointer,
    action: Action,
    given: Node,
}

impl LocatedEdit {
    pub(super) fn adds_items(&self) -> bool {
        matches!(self.action, Action::Prepend | Action::Append)
    }

    /// Where the edit's items go, if it adds any. They stay within the ends that the author has fixed.
    fn insertion(&self, document: &Value, rules: &Patterns<MergeRule>) -> Option<InsertAt> {
        let rules = rules.root().along(&self.place, document);
        let (first, last) = match rules.matches().last() {
            Some(MergeRule::List(ListMerge::Between { first, last })) => (*first, *last),
            _ => (0, 0),
        };
        match self.action {
            Action::Prepend => Some(InsertAt::AfterFirst(first)),
            Action::Append => Some(InsertAt::BeforeLast(last)),
            _ => None,
        }
    }
}

/// A layer's edits, ready to be applied.
#[derive(Default)]
pub(super) struct Edits {
    pub(super) located: Vec<LocatedEdit>,
    /// All that they set as one document, for protection and checks. Its lists hold only the items that are touched.
    pub(super) values: Value,
}

impl Edits {
    /// Finds the place of each edit. An edit that is wrong is reported and left out.
    pub(super) fn locate(
        edits: Vec<Edit>,
        present: &Merged,
        format: &dyn Format,
        limits: &Limits,
        findings: &mut Findings,
    ) -> Self {
        let mut locator = Locator::new(&present.document, format);
        let mut all = Self::default();
        for edit in edits {
            if let Some(located) = findings.keep(locate(edit, &mut locator, present, format)) {
                findings.keep(all.add(located, &present.document, format, limits));
            }
        }
        all
    }

    /// Checks the edit's value against the limits, and has the format normalize it.
    fn add(
        &mut self,
        mut edit: LocatedEdit,
        document: &Value,
        format: &dyn Format,
        limits: &Limits,
    ) -> Result<(), Findings> {
        // The path is checked first, since wrapping the value nests as deep as the path is long.
        limits
            .check_level(edit.place.keys().count())
            .map_err(|finding| finding.at(&edit.place))?;
        let mut alone = lone_value::wrap(edit.given.value.clone(), &edit.place, document);
        limits
            .check_nesting(&alone)
            .map_err(|finding| finding.at(&edit.place))?;

        if let Some(normalized) = format.normalize(&alone)? {
            alone = normalized;
            edit.given.value = lone_value::value_in(&alone, &edit.place).clone();
        }
        add_values(&mut self.values, alone);
        self.located.push(edit);
        Ok(())
    }
}

fn locate(
    edit: Edit,
    locator: &mut Locator<'_>,
    present: &Merged,
    format: &dyn Format,
) -> Result<LocatedEdit, Finding> {
    let path = match edit.action {
        Action::PutFlat => flat::path_of(&edit.path, &present.document, format)?,
        Action::Prepend | Action::Append if format.has_several_documents() && edit.path == "/" => {
            Pointer::root()
        }
        _ => parse_path(&edit.path)?,
    };
    let mut place = locator.locate(&path)?.ok_or_else(|| no_such_item(&path))?;
    if matches!(edit.action, Action::PutFlat | Action::PutSecretText(_)) {
        place = elements::place_of_text(place, &present.document, format.text_key());
    }
    let given = match (edit.action, edit.value) {
        (Action::PutFlat, Value::String(text)) => {
            let replaced = Side {
                value: place.get(&present.document).unwrap_or(&Value::Null),
                layout: present.layout.at(&place),
            };
            flat::typed_like(&text, replaced, format).map_err(|finding| finding.at(&place))?
        }
        (_, value) => Node::from(value),
    };
    Ok(LocatedEdit {
        place,
        action: edit.action,
        given,
    })
}

/// Adds one edit's document to that of all edits. Maps are merged, and lists are joined.
fn add_values(all: &mut Value, more: Value) {
    match (all, more) {
        (Value::Object(all), Value::Object(more)) => {
            for (key, value) in more {
                add_values(all.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(all), Value::Array(more)) => all.extend(more),
        (all, more) => *all = more,
    }
}

impl Applier<'_> {
    pub(super) fn edit(
        &mut self,
        mut root: NodeMut<'_>,
        edits: Vec<LocatedEdit>,
        rules: &Patterns<MergeRule>,
        positions: &mut Positions,
    ) {
        // New items shift indexes, so they come last, and in inner lists first.
        let (mut additions, puts): (Vec<_>, Vec<_>) =
            edits.into_iter().partition(LocatedEdit::adds_items);
        additions.sort_by_key(|edit| Reverse(edit.place.keys().count()));
        for edit in puts.into_iter().chain(additions) {
            self.edit_one(root.reborrow(), edit, rules, positions);
        }
    }

    fn edit_one(
        &mut self,
        root: NodeMut<'_>,
        edit: LocatedEdit,
        rules: &Patterns<MergeRule>,
        positions: &mut Positions,
    ) {
        let insertion = edit.insertion(root.value, rules);
        let is_new = edit.place.get(root.value).is_none();
        let Some(mut present) =
            self.findings
                .keep(root.open(&edit.place, positions, self.text_key))
        else {
            return;
        };

        let mut layout = positions.for_typed(&edit.given.value);
        layout.spelling = edit.given.layout.spelling;
        if let Action::PutSecretText(number) = edit.action {
            layout.secret_text = Some(number);
        }
        let given = Node {
            value: edit.given.value,
            layout,
        };

        if is_new {
            present.replace(given);
            self.record(edit.place, None);
            return;
        }
        match insertion {
            None => self.replace(present, given, edit.place),
            Some(at) if self.is_list(present.value) => {
                self.insert_items(present, given, at, &edit.place);
            }
            Some(_) => {
                let message = "this is not a list, so no item can be added to it";
                let remedy = "name a list, or set the whole value";
                let finding = Finding::error("invalid-path", message, remedy);
                self.findings.push(finding.at(edit.place));
            }
        }
    }
}
