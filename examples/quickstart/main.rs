//! Renders a Nova configuration, stores it, catches a hand edit and undoes it.
//!
//! ```text
//! cargo run --example quickstart [-- MANIFEST]
//! cargo run --example quickstart --features kube -- --kube [MANIFEST]
//! ```

use std::{
    io::Write as _,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use occ::{
    driver::{Reconciler, Target},
    format::{FormatExt, utf8},
    management::{Desired, ManagementPolicy, Record, Stamp, Write},
    memory::driver::MemoryTarget,
    model::{Digest, WriterId},
    openstack::{Manifest, Renderer, ServiceConfig},
    oslo::OsloConfig,
};

/// Prints a line. Unlike `println!`, it does not panic when the output is a closed pipe, as with `| head`.
macro_rules! say {
    ($($text:tt)*) => { _ = writeln!(std::io::stdout(), $($text)*) };
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::from(2)
        }
    }
}

async fn run() -> Result<()> {
    let mut uses_cluster = false;
    let mut manifest_path = None;
    for argument in std::env::args_os().skip(1) {
        if argument == "--kube" {
            uses_cluster = true;
        } else if manifest_path.is_none() && !argument.as_encoded_bytes().starts_with(b"-") {
            manifest_path = Some(PathBuf::from(argument));
        } else {
            bail!("usage: quickstart [--kube] [MANIFEST]");
        }
    }

    let manifest = match manifest_path {
        Some(path) => read_manifest(&path).with_context(|| path.display().to_string())?,
        None => Manifest::parse(include_str!("nova.yaml"))?,
    };
    let config = manifest.render(&Renderer::new())?;
    show_files(&config);

    let main_file = manifest.service().main_file();
    if uses_cluster {
        show_drift_on_cluster(&config, &main_file).await
    } else {
        show_drift(&MemoryTarget::default(), &config, &main_file).await
    }
}

fn read_manifest(path: &Path) -> Result<Manifest> {
    Ok(Manifest::parse(utf8(&std::fs::read(path)?)?)?)
}

fn show_files(config: &ServiceConfig) {
    say!("1. The spec and its overrides are merged over the defaults");
    let files = config.rendered().files();
    for (name, text) in files.public() {
        say!(
            "   {:<38} {} lines",
            config.path_of(name.as_str()),
            text.lines().count()
        );
    }
    for name in files.secret().keys() {
        say!(
            "   {:<38} secret, so never in the target",
            config.path_of(name.as_str())
        );
    }
    for warning in config.rendered().warnings.surprises() {
        say!("   {warning}");
    }
}

/// Stores the files in the target, which is their one editable copy. Then it edits them there, and has the edit undone.
async fn show_drift(target: &dyn Target, config: &ServiceConfig, main_file: &str) -> Result<()> {
    let mut operator = Operator {
        reconciler: Reconciler::new(WriterId::new("quickstart")?),
        target,
        desired: Desired::from(config.rendered()),
        record: Record::default(),
    };

    say!("\n2. Enforce writes the files to the empty target");
    operator.reconcile(ManagementPolicy::Enforce).await;

    say!("\n3. Someone changes [DEFAULT] debug in {main_file}");
    edit_by_hand(target, main_file).await?;

    say!("\n4. Observe names the changed key");
    operator.reconcile(ManagementPolicy::Observe).await;

    say!("\n5. Enforce puts it back");
    operator.reconcile(ManagementPolicy::Enforce).await;

    say!("\n6. Enforce finds nothing to do");
    operator.reconcile(ManagementPolicy::Enforce).await;
    Ok(())
}

/// Stands in for an operator that looks after one target.
struct Operator<'a> {
    reconciler: Reconciler,
    target: &'a dyn Target,
    desired: Desired,
    /// What the last pass left for the next. A real operator keeps it in its resource's status.
    record: Record,
}

impl Operator<'_> {
    /// Makes one pass, and prints what it found and did.
    async fn reconcile(&mut self, policy: ManagementPolicy) {
        let outcome = self
            .reconciler
            .reconcile(self.target, policy, &self.desired, &self.record)
            .await;
        self.record = outcome.record().clone();

        say!("   {}", outcome.applied());
        if policy == ManagementPolicy::Observe
            && let Some(report) = outcome.report
        {
            for difference in report.drift() {
                say!("   {difference}");
            }
        }
        if outcome.wrote {
            say!("   The pass wrote the target.");
        } else {
            say!("   The pass wrote nothing.");
        }
    }
}

async fn edit_by_hand(target: &dyn Target, file: &str) -> Result<()> {
    let live = target.read().await?.context("the target is empty")?;
    let mut files = live.document.clone();
    let mut options = OsloConfig.parse(files[file].as_str().unwrap_or_default())?;
    let was_on = options["DEFAULT"]["debug"] == "true";
    options["DEFAULT"]["debug"] = (!was_on).into();
    files[file] = OsloConfig.print(&options)?.into();
    let stamp = Stamp::new(WriterId::new("someone")?, "hand-edit", Digest::of(&files));
    target
        .write(&Write::new(files, Some(live.version().clone()), stamp))
        .await?;
    Ok(())
}

#[cfg(not(feature = "kube"))]
async fn show_drift_on_cluster(_: &ServiceConfig, _: &str) -> Result<()> {
    bail!("--kube needs a feature: cargo run --example quickstart --features kube -- --kube")
}

/// Does the same with a ConfigMap in the current cluster, in a namespace that is deleted afterwards.
#[cfg(feature = "kube")]
async fn show_drift_on_cluster(config: &ServiceConfig, main_file: &str) -> Result<()> {
    use k8s_openapi::api::core::v1::Namespace;
    use kube::{Api, Client, ResourceExt};
    use occ::{Occ, Settings};

    let client = Client::try_default()
        .await
        .context("no cluster is set up; scripts/cluster starts a local one")?;
    let namespaces = Api::all(client.clone());
    let mut namespace = Namespace::default();
    namespace.metadata.generate_name = Some("occ-quickstart-".into());
    let name = namespaces
        .create(&Default::default(), &namespace)
        .await
        .context("cannot create a namespace")?
        .name_any();
    say!("\nThe target is the ConfigMap {name}/config");

    let occ = Occ::new(client, Settings::new("quickstart")?);
    let target = occ.target(name.parse()?, "config".parse()?);
    let result = show_drift(&target, config, main_file).await;
    namespaces.delete(&name, &Default::default()).await?;
    result
}
