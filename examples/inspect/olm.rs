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
    scope::{OlmChannel, Scope},
};
use serde_json::{Value, json};

use crate::{
    Answer,
    input::{in_file, unreadable},
};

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
    /// The manifests that OLM was installed from
    #[arg(long, value_enum, default_value = "experimental")]
    channel: Channel,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Channel {
    /// Takes spec.config
    Experimental,
    /// Takes no spec.config, and needs AllNamespaces
    Standard,
}

fn read_bundles(path: &Path) -> Result<Vec<Bundle>, Findings> {
    let file = File::open(path).map_err(|error| unreadable(error).in_file(path.display()))?;
    Bundle::read_all(BufReader::new(file), &Default::default())
        .map_err(|findings| in_file(findings, path))
}

pub(crate) fn modes(path: &Path) -> Result<Answer, Findings> {
    let bundles = read_bundles(path)?;
    let entries = bundles
        .iter()
        .map(|bundle| json!({"name": bundle.name, "modes": bundle.modes}));
    let mut answer = Answer::json(&entries.collect())?;
    if bundles.is_empty() {
        let warning = Finding::warning(
            "invalid-manifest",
            "the file holds no bundle",
            "give a ClusterServiceVersion, or the output of `opm render`",
        );
        answer.warnings.push(warning.in_file(path.display()));
    }
    Ok(answer)
}

pub(crate) fn scope(arguments: &ScopeArguments) -> Result<Answer, Findings> {
    let bundles = read_bundles(&arguments.file)?;
    let [bundle] = &bundles[..] else {
        let finding = Finding::error(
            "invalid-manifest",
            format!("the file holds {} bundles", bundles.len()),
            "give a file with exactly one, such as `opm render` prints for a bundle's image",
        );
        return Err(finding.in_file(arguments.file.display()).into());
    };
    let config = arguments.config.as_deref().map(parse_config).transpose()?;
    let channel = match arguments.channel {
        Channel::Experimental => OlmChannel::Experimental,
        Channel::Standard => OlmChannel::Standard,
    };

    let modes = bundle.installable_modes()?;
    let scope = modes.scope_on(channel, &arguments.install_namespace, config.as_ref())?;
    let namespaces = match scope {
        Scope::Only(names) => Some(names),
        _ => None,
    };
    Answer::json(&json!({"namespaces": namespaces}))
}

fn parse_config(text: &str) -> Result<Value, Findings> {
    Json.parse(text)
        .map_err(|findings| findings.map(|finding| finding.in_file("--config")))
}
