//! Reading what oslo's two generators print.

use std::collections::BTreeMap;

use occ_core::{
    Finding, Findings,
    format::{FormatExt, Json, decode, without_bom},
};
use serde::Deserialize;

use super::{entry::Entry, index::Catalogue};

/// What `oslo-config-generator --format json` prints.
#[derive(Deserialize)]
struct Listing {
    options: BTreeMap<String, Section>,
}

#[derive(Deserialize)]
struct Section {
    opts: Vec<Entry>,
}

impl Catalogue {
    /// Adds what `oslo-config-generator --format json` or `oslopolicy-sample-generator` printed.
    ///
    /// # Errors
    ///
    /// Fails if a text that starts with `{` is not such a listing of options, or if any other text holds no rule.
    pub fn with(mut self, generated: &str) -> Result<Self, Findings> {
        let text = without_bom(generated);
        if text.trim_start().starts_with('{') {
            self.add_options(text)?;
        } else {
            self.add_rules(text)?;
        }
        Ok(self)
    }

    fn add_options(&mut self, json: &str) -> Result<(), Findings> {
        let listing: Listing = decode(&Json.parse(json)?)?;
        for (name, section) in listing.options {
            for entry in section.opts {
                self.add_option(&name, entry);
            }
        }
        Ok(())
    }

    /// A sample has `#"name": "rule"` for each rule, and `# "old": "rule:new"` for each that was renamed.
    fn add_rules(&mut self, sample: &str) -> Result<(), Finding> {
        let mut new_rules = Vec::new();
        for line in sample.lines() {
            if let Some((name, rule)) = name_and_rule(line.strip_prefix('#').unwrap_or(line)) {
                new_rules.push((name.to_owned(), rule.to_owned()));
            } else if let Some((former_name, rule)) =
                line.strip_prefix("# ").and_then(name_and_rule)
            {
                let successors = self
                    .renamed_rules
                    .entry(former_name.to_owned())
                    .or_default();
                if let Some(successor) = rule.strip_prefix("rule:") {
                    successors.push(successor.to_owned());
                }
            }
        }
        if new_rules.is_empty() {
            return Err(Finding::error(
                "syntax",
                "the text lists neither options nor rules",
                "give the output of `oslo-config-generator --format json` or of `oslopolicy-sample-generator`",
            ));
        }
        let earlier_rules = self
            .rules
            .iter()
            .map(|(name, rule)| (name.clone(), rule.clone()));
        self.rules = earlier_rules.chain(new_rules).collect();
        Ok(())
    }
}

/// The two parts of a line of the form `"name": "rule"`.
fn name_and_rule(line: &str) -> Option<(&str, &str)> {
    let within_quotes = line.trim_end().strip_prefix('"')?.strip_suffix('"')?;
    within_quotes.split_once("\": \"")
}
