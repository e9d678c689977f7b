//! `inspect render` and `inspect explain`.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use occ::{
    Finding, Findings,
    merge::Origin,
    openstack::{Manifest, Renderer, ServiceConfig},
    oslo::Catalogue,
};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::{Answer, input};

#[derive(clap::Args)]
pub(crate) struct Source {
    /// One service object, and the ConfigMaps and Secrets that it uses
    manifest: PathBuf,
    /// The output of `oslo-config-generator --format json` or `oslopolicy-sample-generator`; may be repeated
    #[arg(long, value_name = "FILE")]
    catalogue: Vec<PathBuf>,
    /// Warn if the spec leaves out a file that the service needs, as `openstack-operator` does
    #[arg(long)]
    self_contained: bool,
}

impl Source {
    fn render(&self) -> Result<ServiceConfig, Findings> {
        let catalogue = self
            .catalogue
            .iter()
            .try_fold(Catalogue::new(), |all, path| {
                input::read(path, |text| all.with(text))
            })?;
        let mut renderer = Renderer::new().catalogue(catalogue);
        if self.self_contained {
            renderer = renderer.self_contained();
        }
        let config = input::read(&self.manifest, Manifest::parse)?.render(&renderer)?;
        // An operator could not store more.
        config
            .rendered()
            .files()
            .check_size(config.rendered().limits())?;
        Ok(config)
    }
}

pub(crate) fn write(source: &Source, out: &Path) -> Result<Answer, Findings> {
    let config = source.render()?;
    let files = config.rendered().files();
    let public = files
        .public()
        .iter()
        .map(|(name, text)| (name, text.as_bytes(), false));
    let secret = files
        .secret()
        .iter()
        .map(|(name, content)| (name, content.expose(), true));
    let mut files = Vec::new();
    for (name, bytes, secret) in public.chain(secret) {
        for path in config.paths_of(name.as_str()) {
            files.push((path, bytes, secret));
        }
    }

    // Nothing is moved into place until every file is staged.
    let unwritable = |path: &Path, error: io::Error| {
        Finding::error("unwritable", error.to_string(), "choose another --out")
            .in_file(path.display())
    };
    let stage_one = |(path, bytes, secret): &(String, &[u8], bool)| {
        let path = out.join(path.trim_start_matches('/'));
        stage(&path, bytes, *secret)
            .map_err(|error| unwritable(&path, error))
            .map(|staged| (staged, path))
    };
    for (staged, path) in files.iter().map(stage_one).collect::<Result<Vec<_>, _>>()? {
        staged
            .persist(&path)
            .map_err(|failure| unwritable(&path, failure.error))?;
    }

    let listed: Vec<_> = files
        .iter()
        .map(|(path, _, secret)| json!({"path": path, "secret": secret}))
        .collect();
    let answer = Answer::json(&json!({"args": config.args(), "files": listed}))?;
    Ok(Answer {
        warnings: config.rendered().warnings().clone(),
        ..answer
    })
}

/// A temporary file is private to its owner, which is right for secrets.
fn stage(path: &Path, bytes: &[u8], is_secret: bool) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    if !is_secret {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
    }
    let mut staged = builder.tempfile_in(folder)?;
    staged.write_all(bytes).map(|()| staged)
}

pub(crate) fn explain(source: &Source, option: Option<&str>) -> Result<Answer, Findings> {
    let config = source.render()?;
    let others = ["logging.conf", "policy.yaml"]
        .into_iter()
        .filter_map(|file| config.rendered().merged(file));
    let origins = config
        .explain()
        .into_iter()
        .chain(others.flat_map(|merged| merged.explain()));
    let name = |origin: &Origin<'_>| origin.place().keys().collect::<Vec<_>>().join(".");
    let line = |origin: Origin<'_>| {
        let replaced = origin
            .replaced()
            .iter()
            .map(|(layer, value)| format!("    replaces {value} from {layer}\n"));
        format!(
            "{} = {}\n    from {}\n{}",
            name(&origin).escape_debug(),
            origin.value(),
            origin.layer(),
            replaced.collect::<String>()
        )
    };
    let text: String = origins
        .filter(|origin| option.is_none_or(|option| name(origin).eq_ignore_ascii_case(option)))
        .map(line)
        .collect();
    let text = if text.is_empty() {
        "No layer sets this option, so the service's own default holds.\n".into()
    } else {
        text
    };
    Ok(Answer {
        text,
        warnings: config.rendered().warnings().clone(),
        found_drift: false,
    })
}
