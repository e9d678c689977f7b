//! `inspect diff`.

use std::path::PathBuf;

use occ::{
    Findings,
    drift::{Differ, Difference, Rule},
    format::{decode, formats},
};
use serde_json::json;

use crate::{Answer, input};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    desired: PathBuf,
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
        None => Differ::default(),
        Some(path) => {
            let rules =
                decode::<Option<Vec<Rule>>>(&input::document(path)?).map_err(Findings::from);
            let differ = rules.and_then(|rules| Differ::new(rules.unwrap_or_default(), &formats()));
            differ.map_err(|findings| findings.map(|finding| finding.in_file(path.display())))?
        }
    };
    let (desired, live) = (
        input::document(&arguments.desired)?,
        input::document(&arguments.live)?,
    );
    let base = arguments.base.as_deref().map(input::document).transpose()?;

    let diff = differ.diff_since(&desired, &live, base.as_ref());
    let report = diff.report();
    let answer = if arguments.patch {
        Answer::json(&json!(diff.patch()?))?
    } else if arguments.json {
        let (paths, unverifiable) = (places(report.drift()), places(report.unverifiable()));
        Answer::json(&json!({"paths": paths, "unverifiable": unverifiable, "report": report}))?
    } else {
        Answer {
            text: format!("{report}\n"),
            ..Answer::default()
        }
    };
    Ok(Answer {
        found_drift: !report.is_in_sync(),
        ..answer
    })
}

fn places<'a>(differences: impl Iterator<Item = &'a Difference>) -> Vec<&'a str> {
    let mut places: Vec<&str> = differences
        .map(|difference| difference.path().as_str())
        .collect();
    places.dedup();
    places
}
