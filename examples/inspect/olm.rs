//! `inspect modes` and `inspect scope`.

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
};

use occ::{
    Finding, Findings,
    format::{FormatExt, Json},
    model::NamespaceName,
    olm::Bundle,
};
use serde_json::json;

use crate::{Answer, input::unreadable};

#[derive(clap::Args)]
pub(crate) struct ScopeArguments {
    /// A file with one bundle
    file: PathBuf,
    /// The ClusterExtension's spec.namespace
    #[arg(long)]
    install_namespace: NamespaceName,
    /// Its spec.config
    #[arg(long, value_name = "JSON")]
    config: Option<String>,
}

fn bundles(path: &Path) -> Result<Vec<Bundle>, Findings> {
    let bundles = File::open(path)
        .map_err(|error| unreadable(error).into())
        .and_then(|file| Bundle::read_all(BufReader::new(file)));
    bundles.map_err(|findings| findings.map(|finding| finding.in_file(path.display())))
}

pub(crate) fn modes(path: &Path) -> Result<Answer, Findings> {
    let bundles = bundles(path)?;
    let answer = Answer::json(
        &bundles
            .iter()
            .map(|bundle| json!({"name": bundle.name(), "modes": bundle.modes()}))
            .collect(),
    )?;
    let none = Finding::warning(
        "invalid-manifest",
        "it holds no bundle",
        "give a CSV, or the output of `opm render`",
    )
    .in_file(path.display());
    Ok(Answer {
        warnings: bundles.is_empty().then_some(none).into_iter().collect(),
        ..answer
    })
}

pub(crate) fn scope(arguments: &ScopeArguments) -> Result<Answer, Findings> {
    let [bundle] = <[Bundle; 1]>::try_from(bundles(&arguments.file)?).map_err(|all| {
        Finding::error(
            "invalid-manifest",
            format!("it holds {} bundles", all.len()),
            "give one",
        )
        .in_file(arguments.file.display())
    })?;
    let config = arguments
        .config
        .as_deref()
        .map(|text| Json.parse(text))
        .transpose();
    let config = config.map_err(|findings| findings.map(|finding| finding.in_file("--config")))?;
    let scope = bundle
        .installable_modes()?
        .scope(&arguments.install_namespace, config.as_ref())?;
    Answer::json(&json!({"namespaces": scope.namespaces()}))
}
