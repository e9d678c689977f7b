//! The rules of one policy, as text.

use std::collections::BTreeMap;

use occ_core::{
    Findings,
    format::{FormatExt, decode},
};
use serde::{Deserialize, Serialize};

use super::OsloPolicy;

/// Rules by name, each as text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct PolicyRules(BTreeMap<String, String>);

impl PolicyRules {
    /// The rules of a policy file. A [`PolicyChecker`](super::PolicyChecker) judges what they say.
    ///
    /// # Errors
    ///
    /// Fails if the text is not a map in YAML or JSON, repeats a name, or passes a [limit](occ_core::Limits). Gives
    /// `policy-syntax` for each rule that is neither text nor a list of lists of checks.
    pub fn parse(text: &str) -> Result<Self, Findings> {
        Ok(decode(&OsloPolicy.parse(text)?)?)
    }
}

impl std::ops::Deref for PolicyRules {
    type Target = BTreeMap<String, String>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Of several rules with one name, the last wins.
impl<N: Into<String>, R: Into<String>> FromIterator<(N, R)> for PolicyRules {
    fn from_iter<I: IntoIterator<Item = (N, R)>>(rules: I) -> Self {
        let mut by_name = BTreeMap::new();
        for (name, rule) in rules {
            by_name.insert(name.into(), rule.into());
        }
        Self(by_name)
    }
}
