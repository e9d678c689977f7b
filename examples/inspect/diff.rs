//! `inspect diff`.

use std::path::{Path, PathBuf};

use occ::{
    Findings,
    drift::{Differ, Difference, DifferenceKind, Rule},
    format::{decode, formats},
};
use serde_json::json;

use crate::{Answer, input};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The document as it should be
    desired: PathBuf,
    /// The document as it is
    live: PathBuf,
    /// A list of drift rules
    #[arg(long)]
    rules: Option<PathBuf>,
    /// The document that was last applied
    #[arg(long)]
    base: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long, conflicts_with = "patch")]
    json: bool,
    /// Print the RFC 6902 patch that corrects LIVE. It may hold secrets
    #[arg(long)]
    patch: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Answer, Findings> {
    let differ = match &arguments.rules {
        Some(path) => read_rules(path).map_err(|findings| input::in_file(findings, path))?,
        None => Differ::default(),
    };
    let desired = input::document(&arguments.desired)?;
    let live = input::document(&arguments.live)?;
    let base = arguments.base.as_deref().map(input::document).transpose()?;

    let diff = differ.diff_since(&desired, &live, base.as_ref());
    let report = &diff.report;
    let mut answer = if arguments.patch {
        Answer::json(&json!(diff.patch()?))?
    } else if arguments.json {
        let unverifiable = report
            .differences
            .iter()
            .filter(|difference| difference.change == DifferenceKind::Unverifiable);
        Answer::json(&json!({
            "paths": places(report.drift()),
            "unverifiable": places(unverifiable),
            "report": report,
        }))?
    } else {
        Answer {
            text: format!("{report}\n"),
            ..Answer::default()
        }
    };
    answer.found_drift = !report.is_in_sync();
    Ok(answer)
}

fn read_rules(path: &Path) -> Result<Differ, Findings> {
    // An empty file holds null, and means no rules.
    let rules: Option<Vec<Rule>> = decode(&input::document(path)?)?;
    Differ::new(rules.unwrap_or_default(), &formats())
}

fn places<'a>(differences: impl Iterator<Item = &'a Difference>) -> Vec<&'a str> {
    let mut places: Vec<&str> = differences
        .map(|difference| difference.path.as_str())
        .collect();
    places.dedup();
    places
}
