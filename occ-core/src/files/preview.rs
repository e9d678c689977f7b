//! Telling a user what a change would do, before it is applied.

use std::{cmp::Reverse, collections::BTreeSet, fmt};

use serde_json::Value;

use super::{Change, KeyChange, Rendered};
use crate::{
    Findings, diagnostic::OneLine, format::Json, management::ManagementPolicy, model::FileSet,
    parameters::Effect,
};

/// A longer value is cut, so that both values and the key fit in one warning of kubectl.
const LONGEST_VALUE: usize = 72;

/// What a change of the files does to the pods. The variants are in rising order of cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum PodAction {
    /// They stay as they are.
    Stay,
    /// They reload the files.
    Reload,
    /// They are replaced.
    Restart,
}

/// What an operator would do with new files. It displays as lines for people, and shows no secret.
///
/// ```
/// use occ::{files::{File, Files, PodAction, Preview}, format::Json, management::ManagementPolicy};
/// use serde_json::json;
///
/// let render = |port: u16| Files::new().file(File::new("app.json", Json).layer("spec", &json!({"port": port}))).render();
///
/// let preview = Preview::new(render(80)?.files(), &render(8080)?, ManagementPolicy::Enforce)?;
/// assert_eq!(preview.pods(), PodAction::Restart);
/// assert!(preview.to_string().ends_with("app.json: port changes from 80 to 8080 (needs a restart)"));
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug)]
pub struct Preview {
    change: Change,
    policy: ManagementPolicy,
    /// Whether the pods reload where that is enough. It starts as true if the files have a place for their digest, so
    /// clear it if the operator does not reload them.
    pub can_reload: bool,
}

impl Preview {
    /// Compares the files that the pods have with the new ones. `policy` is that of the new spec.
    ///
    /// # Errors
    ///
    /// Fails if the operator would refuse the change, since a setting is fixed once set.
    pub fn new(old: &FileSet, new: &Rendered, policy: ManagementPolicy) -> Result<Self, Findings> {
        let change = new.change_from(old);
        if policy == ManagementPolicy::Enforce {
            change.check_fixed()?;
        }
        Ok(Self {
            change,
            policy,
            can_reload: new.can_be_reloaded(),
        })
    }

    /// What the files do to the pods. A change of the pod template, such as a new image, restarts them anyway.
    pub fn pods(&self) -> PodAction {
        match self.change.effect() {
            Some(effect) if self.policy == ManagementPolicy::Enforce => self.action_for(effect),
            _ => PodAction::Stay,
        }
    }

    fn action_for(&self, effect: Effect) -> PodAction {
        match effect {
            Effect::NextStart => PodAction::Stay,
            Effect::Reload if self.can_reload => PodAction::Reload,
            _ => PodAction::Restart,
        }
    }

    /// What happens to the pods, and then a line for each key. The keys that need a restart come first.
    pub fn lines(&self) -> Vec<String> {
        let mut keys: Vec<&KeyChange> = self.change.keys.iter().collect();
        keys.sort_by_key(|key| Reverse(key.effect.min(Effect::Restart)));
        let mut lines = vec![self.summary()];
        // The versions of a file for each pod mostly change alike.
        let mut said = BTreeSet::new();
        for key in keys {
            let consequence = match self.action_for(key.effect) {
                _ if self.policy != ManagementPolicy::Enforce => "not applied",
                PodAction::Reload => "needs a reload",
                PodAction::Restart => "needs a restart",
                PodAction::Stay => "waits for the next start",
            };
            let warning = if key.is_one_way {
                ", and cannot be rolled back"
            } else {
                ""
            };
            let line = format!("{key} {} ({consequence}{warning})", what_happens_to(key));
            if said.insert(line.clone()) {
                lines.push(line);
            }
        }
        lines
    }

    fn summary(&self) -> String {
        if self.policy != ManagementPolicy::Enforce {
            return format!(
                "nothing will be applied to the files, since the management policy is {}",
                self.policy
            );
        }
        match self.pods() {
            PodAction::Stay if !self.change.keys.is_empty() => {
                "each pod gets the change when it next starts, and none is restarted or reloaded for it"
            }
            PodAction::Stay => {
                "no setting changes, so the pods stay as they are unless something else changes, such as their image"
            }
            PodAction::Reload => {
                "the pods will reload their files, and restart only if something else changes too, such as their image"
            }
            PodAction::Restart => "the pods will restart on their new files",
        }
        .to_owned()
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines().join("\n"))
    }
}

fn what_happens_to(key: &KeyChange) -> String {
    match (&key.old, &key.new) {
        (Some(Value::Array(old)), Some(Value::Array(new))) => what_happens_to_list(old, new),
        (Some(old), Some(new)) => format!("changes from {} to {}", shown(old), shown(new)),
        (None, Some(new)) => format!("is set to {}", shown(new)),
        (Some(old), None) => format!("is removed, and was {}", shown(old)),
        (None, None) => "changes".to_owned(),
    }
}

/// Two long lists would look the same once they are cut, so only the items that differ are shown.
fn what_happens_to_list(old: &[Value], new: &[Value]) -> String {
    let gained = items_missing_from(old, new);
    let lost = items_missing_from(new, old);
    match (gained, lost) {
        (Some(gained), Some(lost)) => format!("gains {gained} and loses {lost}"),
        (Some(gained), None) => format!("gains {gained}"),
        (None, Some(lost)) => format!("loses {lost}"),
        (None, None) => "has the same items in another order or number".to_owned(),
    }
}

fn items_missing_from(list: &[Value], items: &[Value]) -> Option<String> {
    let present: BTreeSet<String> = list.iter().map(Json::compact).collect();
    let mut missing: Vec<String> = items.iter().map(Json::compact).collect();
    missing.retain(|item| !present.contains(item));
    if missing.is_empty() {
        return None;
    }
    Some(cut(&missing.join(", ")))
}

fn shown(value: &Value) -> String {
    cut(&Json::compact(value))
}

fn cut(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(LONGEST_VALUE)];
    let mark = if start.len() < text.len() { "..." } else { "" };
    format!("{}{mark}", OneLine(start))
}
