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
        let mut catalogue = Catalogue::new();
        for path in &self.catalogue {
            catalogue = input::read(path, |text| catalogue.with(text))?;
        }
        let mut renderer = Renderer::new().catalogue(catalogue);
        if self.self_contained {
            renderer = renderer.self_contained();
        }
        let config = input::read(&self.manifest, Manifest::parse)?.render(&renderer)?;
        // An operator refuses files that do not fit in a ConfigMap and a Secret, so this does too.
        let rendered = config.rendered();
        rendered.files().check_size(&rendered.limits)?;
        Ok(config)
    }
}

/// One file at one of its paths in the pod.
struct PodFile<'a> {
    path: String,
    content: &'a [u8],
    is_secret: bool,
}

fn pod_files(config: &ServiceConfig) -> Vec<PodFile<'_>> {
    let files = config.rendered().files();
    let mut pod_files = Vec::new();
    for (name, text) in files.public() {
        for path in config.paths_of(name.as_str()) {
            pod_files.push(PodFile {
                path,
                content: text.as_bytes(),
                is_secret: false,
            });
        }
    }
    for (name, secret) in files.secret() {
        for path in config.paths_of(name.as_str()) {
            pod_files.push(PodFile {
                path,
                content: secret.expose(),
                is_secret: true,
            });
        }
    }
    pod_files
}

pub(crate) fn write(source: &Source, out: &Path) -> Result<Answer, Findings> {
    let config = source.render()?;
    let files = pod_files(&config);

    // Nothing is moved into place until every file is staged.
    let mut staged = Vec::new();
    for file in &files {
        let path = out.join(file.path.trim_start_matches('/'));
        let temporary = stage(&path, file).map_err(|error| unwritable(&path, &error))?;
        staged.push((temporary, path));
    }
    for (temporary, path) in staged {
        temporary
            .persist(&path)
            .map_err(|failure| unwritable(&path, &failure.error))?;
    }

    let listed: Vec<_> = files
        .iter()
        .map(|file| json!({"path": file.path, "secret": file.is_secret}))
        .collect();
    let mut answer = Answer::json(&json!({"args": config.args(), "files": listed}))?;
    answer.warnings = config.rendered().warnings.clone();
    Ok(answer)
}

fn unwritable(path: &Path, error: &io::Error) -> Finding {
    Finding::error("unwritable", error.to_string(), "choose another --out").in_file(path.display())
}

/// Writes a temporary file beside `path`. Only its owner can read it, unless it is public.
fn stage(path: &Path, file: &PodFile<'_>) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    if !file.is_secret {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
    }
    let mut staged = builder.tempfile_in(folder)?;
    staged.write_all(file.content)?;
    Ok(staged)
}

pub(crate) fn explain(source: &Source, option: Option<&str>) -> Result<Answer, Findings> {
    let config = source.render()?;
    let mut origins = config.explain();
    for file in ["logging.conf", "policy.yaml"] {
        if let Some(merged) = config.rendered().merged(file) {
            origins.extend(merged.explain());
        }
    }

    let mut text = String::new();
    for origin in &origins {
        let name = origin.place.keys().collect::<Vec<_>>().join(".");
        if option.is_none_or(|option| name.eq_ignore_ascii_case(option)) {
            text += &describe(&name, origin);
        }
    }
    if text.is_empty() {
        text += "No layer sets this option, so the service's own default holds.\n";
    }
    Ok(Answer {
        text,
        warnings: config.rendered().warnings.clone(),
        found_drift: false,
    })
}

fn describe(name: &str, origin: &Origin<'_>) -> String {
    let mut text = format!("{} = {}\n", name.escape_debug(), origin.value);
    text += &format!("    from {}\n", origin.layer);
    for (layer, value) in &origin.replaced {
        text += &format!("    replaces {value} from {layer}\n");
    }
    text
}
